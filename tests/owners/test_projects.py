"""Projects stay apart, and one project has one name wherever it is checked out."""

import json
import subprocess

import pytest

from pgmemory.repositories.projects import project_name
from pgmemory.transfer import export, import_files
from tests.integrations.test_mcp import caller, texts


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *identity, "-C", folder, *map(str, arguments)], check=True, capture_output=True)


def repository(folder, *, commit=True):
    (folder / "src").mkdir(parents=True, exist_ok=True)
    git(folder, "init")
    if commit:
        git(folder, "commit", "--allow-empty", "-m", folder)
    return folder


@pytest.fixture
def name(store):
    return lambda folder, store=store: project_name(store._scope, str(folder))


def test_a_subfolder_a_clone_a_worktree_and_a_link_are_the_same_project(name, tmp_path):
    root = repository(tmp_path / "acme/backend")
    git(tmp_path, "clone", root, "clone")
    git(root, "worktree", "add", tmp_path / "feature")
    (tmp_path / "link").symlink_to(root)
    assert {name(each) for each in (root / "src", *(tmp_path / n for n in ("clone", "feature", "link")))} == {
        "backend"
    }


def test_a_worktree_that_comes_first_has_the_main_ones_name(name, tmp_path):
    git(root := repository(tmp_path / "backend"), "worktree", "add", tmp_path / "feature")
    assert [name(tmp_path / "feature"), name(root)] == ["backend", "backend"]


@pytest.mark.parametrize("make", [repository, lambda folder: folder])
def test_the_first_to_use_a_name_keeps_it_also_through_an_export(store, name, tmp_path, make):
    first, second = make(tmp_path / "acme/backend"), make(tmp_path / "globex/backend")
    names = name(first), name(second)
    assert names[0] == "backend" != names[1]
    store.facts.remember("Uses tabs", application_id=names[0])
    export(store, tmp_path / "all.jsonl")
    import_files(copy := store.with_namespace(store.namespace + "-copy"), tmp_path / "all.jsonl")
    assert (name(second, copy), name(first, copy)) == names[::-1]


def test_a_project_keeps_its_name_when_it_gets_its_first_commit(name, tmp_path):
    root = repository(tmp_path / "shop", commit=False)
    assert name(root) == "shop"
    assert name(repository(root)) == "shop"
    git(tmp_path, "clone", root, "clone")
    assert name(tmp_path / "clone") == "shop"


def test_a_log_belongs_to_the_project_that_it_ran_in(store, name, tmp_path):
    roots = [repository(tmp_path / client / "backend") for client in ("acme", "globex")]
    for number, root in enumerate(roots):
        line = {
            "type": "user",
            "sessionId": f"s{number}",
            "cwd": str(root / "src"),
            "uuid": "u",
            "parentUuid": None,
            "message": {"role": "user", "content": f"Deploy to {root.parent.name}"},
        }
        (log := tmp_path / f"{number}.jsonl").write_text(json.dumps(line))
        import_files(store, log, user_id="dev")
    for root in roots:
        found = caller(store, user_id="dev", application_id=name(root))("recall", query="Deploy")
        assert texts(found["messages"]) == [f"Deploy to {root.parent.name}"]


@pytest.mark.parametrize("by", ["key", "replaces"])
def test_a_projects_remember_changes_nothing_for_other_projects(store, cli, by):
    shop, billing = (caller(store, user_id="dev", application_id=name) for name in ("shop", "billing"))
    old = shop("remember", content="Indent with spaces", key="indent", everywhere=True)
    billing("remember", content="Indent with tabs", **{by: old["key" if by == "key" else "id"]})
    assert texts(shop("list_facts")["facts"]) == ["Indent with spaces"]
    assert texts(billing("recall", query="indent")["facts"]) == ["Indent with tabs"]
    [listed] = json.loads(cli("facts", "--application", "billing", "--json").stdout)
    assert listed["content"] == "Indent with tabs"


@pytest.mark.parametrize("newcomer", ["init", "shallow"])
def test_another_project_at_a_used_path_is_another(name, tmp_path, newcomer):
    names, place = [name(repository(tmp_path / "work"))], tmp_path / "work"
    for client in ("acme", "globex")[: 1 + (newcomer == "shallow")]:
        place.rename(tmp_path / f"before-{client}")
        if newcomer == "shallow":
            git(repository(tmp_path / client), "commit", "--allow-empty", "-m", "second")
            git(tmp_path, "clone", "--depth", 1, (tmp_path / client).as_uri(), place)
        else:
            repository(place, commit=False)
        names.append(name(place))
    assert len(set(names)) == len(names)


def test_a_project_keeps_its_name_when_its_history_is_rewritten(name, tmp_path):
    root = repository(tmp_path / "shop")
    assert name(root) == "shop"
    git(root, "commit", "--allow-empty", "--amend", "-m", "reworded")
    assert name(root) == "shop"


def test_an_export_gives_each_projects_memory_to_that_project(store, name, tmp_path):
    acme, globex = (repository(tmp_path / client / "backend") for client in ("acme", "globex"))
    laptop = store.with_namespace(store.namespace + "-laptop")
    laptop.facts.remember("Deploys to acme", application_id=name(acme, laptop))
    assert name(globex) == "backend"
    export(laptop, tmp_path / "laptop.jsonl")
    import_files(store, tmp_path / "laptop.jsonl")
    assert [fact.application_id for fact in store.facts.current()] == [name(acme)] != ["backend"]


def test_a_folder_that_is_gone_does_not_take_a_name_that_has_facts(store, name, tmp_path):
    store.facts.remember("Uses tabs", application_id="shop")
    assert name(tmp_path / "old/shop") != "shop" == name(repository(tmp_path / "shop"))
