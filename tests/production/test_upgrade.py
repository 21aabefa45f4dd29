"""A store that a release's own code wrote is upgraded whole."""

import asyncio
import json
import subprocess

import psycopg
import pytest

import pgmemory
from pgmemory import SchemaOutdated
from pgmemory.embedded.binaries import installed_bin
from pgmemory.integrations.openai_agents import PgSession
from pgmemory.transfer import import_files
from tests.production.servers import run_sql
from tests.releases.support import ROOT, release
from tests.support import WordEmbedder, contents, finish, start_python, wait_until

WRITE = """
import asyncio, sys, pgmemory
from pgmemory.agents import MemoryProvider
from pgmemory.transfer import export

async def talk(store, application):
    facts = [{"content": f"Pays {application} monthly", "key": "plan"}, f"Likes {application}"]
    provider = MemoryProvider(store, user_id="ana", application_id=application, extractor=lambda messages: facts)
    await provider.thread_created(application)
    await provider.invoked(f"A quince for {application}", "Noted")

for namespace in ("acme", "globex"):
    with pgmemory.connect(sys.argv[1], namespace=namespace, embedder=None) as store:
        for application in ("shop", "café/2"):
            asyncio.run(talk(store, application))
        export(store, sys.argv[2])
"""
CONNECT = (
    "import sys, pgmemory; store = pgmemory.connect(sys.argv[1], embedder=None); print('open', flush=True)"
)


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return release("9e6db45", tmp_path_factory.mktemp("0.1"))


@pytest.fixture(scope="module")
def previous(tmp_path_factory):
    return release("58d7573", tmp_path_factory.mktemp("0.2"))


@pytest.fixture
def written(old, empty_url, tmp_path):
    finish(old("-c", WRITE, empty_url, tmp_path / "export.jsonl"))
    with psycopg.connect(empty_url) as db:
        assert db.execute("TABLE pgmemory.schema_version").fetchall() == [("0001",)]
    return empty_url


def check_applications(store):
    assert {(info.id, info.application_id, *info.metadata) for info in store.thread_infos()} == {
        ("shop", "shop"),
        ("café/2", "café/2"),
    }
    for name in ("shop", "café/2"):
        facts = store.facts.current(application_id=name)
        assert {(fact.key, fact.content, *fact.metadata) for fact in facts} == {
            ("plan", f"Pays {name} monthly"),
            (None, f"Likes {name}"),
        }
    store.facts.remember("Pays yearly", key="plan", user_id="ana", application_id="shop")
    assert sorted(contents(store.facts.current(key="plan"))) == ["Pays café/2 monthly", "Pays yearly"]
    recalled = store.recall("quince", user_id="ana", application_id="shop").text
    assert "A quince for shop" in recalled
    assert "café" not in recalled


def test_applications_become_a_column_in_the_store_and_from_its_export(written, tmp_path):
    with pgmemory.connect(written, namespace="acme", embedder=None) as store:
        check_applications(store)
        import_files(copy := store.with_namespace("copy"), tmp_path / "export.jsonl")
        check_applications(copy)


@pytest.mark.parametrize("way", ["connect", "script"])
def test_grants_and_a_users_own_view_are_kept(old, written, new_role, command, way):
    role, as_tenant = new_role(written)
    finish(old("-m", "pgmemory", "grant", role, "--namespace", "acme", "--url", written))
    run_sql(written, "CREATE VIEW mine AS SELECT s.* FROM pgmemory.thread_stats s, pgmemory.current_facts f")
    run_sql(written, "ALTER VIEW pgmemory.current_facts SET (security_barrier = true)")
    with pytest.raises(SchemaOutdated, match="--sql --from 0001"):
        pgmemory.connect(as_tenant, embedder=None)
    if way == "connect":
        pgmemory.connect(written, embedder=None).close()
    else:
        psql = [installed_bin() / "psql", "-X", "-q", "-v", "ON_ERROR_STOP=1", written]
        subprocess.run(
            psql, input=command(written, "migrate", "--sql", "--from", "0001"), text=True, check=True
        )
    with pgmemory.connect(as_tenant, namespace="acme", embedder=WordEmbedder()) as store:
        check_applications(store)
        store.thread("new", user_id="bo").add("A pear")
        assert contents(store.for_user("bo").search("pear")) == ["A pear"]
        assert store.namespaces() == ["acme"]
        assert store.with_namespace("globex").count() == 0
    with psycopg.connect(written) as db:
        assert db.execute("SELECT count(*) > 0 FROM mine").fetchone() == (True,)
        [(options,)] = db.execute("SELECT reloptions FROM pg_class WHERE relname = 'current_facts'")
        assert sorted(options) == ["security_barrier=true", "security_invoker=true"]


def test_an_old_client_holds_up_the_upgrade_and_is_then_kept_out(old, written, command):
    client = old("-c", f"{CONNECT}; sys.stdin.read()", written)
    assert client.stdout.readline() == "open\n"
    with pytest.raises(SchemaOutdated, match=r"older pgmemory are connected \(1 of role .*pgmemory migrate"):
        pgmemory.connect(written, embedder=None)
    assert "older pgmemory are connected" in command(written, "migrate", status=1)
    script = command(written, "migrate", "--sql", "--from", "0001")
    psql = [installed_bin() / "psql", "-X", "-q", written]
    refusal = subprocess.run(psql, input=script, text=True, capture_output=True).stderr
    assert "older pgmemory are connected (1 of role" in refusal
    assert run_sql(written, "TABLE pgmemory.schema_version") == [("0001",)]
    finish(client)
    pgmemory.connect(written, embedder=None).close()
    assert "upgrade pgmemory" in old("-c", CONNECT, written).communicate()[1]


def test_a_client_of_the_last_release_holds_up_the_upgrade_and_is_then_kept_out(previous, empty_url):
    client = previous("-c", f"{CONNECT}; sys.stdin.read()", empty_url)
    assert client.stdout.readline() == "open\n"
    with pytest.raises(SchemaOutdated, match="older pgmemory are connected"):
        pgmemory.connect(empty_url, embedder=None)
    finish(client)
    pgmemory.connect(empty_url, embedder=None).close()
    assert "upgrade pgmemory" in previous("-c", CONNECT, empty_url).communicate()[1]


@pytest.mark.parametrize("name", ["pgmemory", "pgmemory 0002"])
def test_a_new_schema_is_created_whoever_is_connected(empty_url, name):
    with psycopg.connect(empty_url, application_name=name):
        pgmemory.connect(empty_url, embedder=None).close()


def test_a_migration_that_is_killed_leaves_the_old_store_usable(old, written, tmp_path):
    waiting = "SELECT pid FROM pg_locks WHERE NOT granted"
    with psycopg.connect(written) as holder:
        holder.execute("LOCK pgmemory.thread_stats IN ACCESS SHARE MODE")
        migrating = start_python(CONNECT, written)
        wait_until(lambda: holder.execute(waiting).fetchall())
        migrating.kill()
        migrating.communicate()
    finish(old("-c", WRITE, written, tmp_path / "again.jsonl"))
    with pgmemory.connect(written, namespace="acme", embedder=None) as store:
        assert store.count() == 8


def test_a_table_that_a_revision_adds_gets_the_grants_and_policies(url, new_role, command):
    role, as_tenant = new_role(url)
    command(url, "grant", role, "--namespace", "acme")
    with psycopg.connect(url) as db:
        db.execute("CREATE TABLE pgmemory.novel AS SELECT unnest(ARRAY['acme', 'globex']) AS namespace")
        db.execute((ROOT / "migrations/sql/0002/90_extend_access.sql").read_text())
    with psycopg.connect(as_tenant) as tenant:
        assert tenant.execute("TABLE pgmemory.novel").fetchall() == [("acme",)]


def test_old_words_are_found_at_once_and_all_after_maintain(old, written):
    call = "store.with_namespace('acme').thread().add('Ask IT', tool_calls=[{'name': 'book_flight'}])"
    finish(old("-c", f"{CONNECT}; {call}", written))
    with pgmemory.connect(written, namespace="acme", embedder=None) as store:
        keyed = contents(store.facts.search("plan"))
        assert len(keyed) == 2
        assert store.search("ask")
        assert not store.search("flight IT")
        store.maintain()
        assert contents(store.search("flight")) == contents(store.search("IT")) == ["Ask IT"]
        assert contents(store.facts.search("plan")) == keyed
        assert store.sql("SELECT namespace FROM pgmemory.namespaces WHERE stale_words") == [
            {"namespace": "globex"}
        ]


TEXTS = [
    ["a", "", "b\n\nc"],
    ["", "nul \x00 🙂"],
    ["", '"\\u0000" NaN'],
    ["caf\udce9", ""],
    ["", ""],
    ["a\n", "b"],
]
ITEMS = [
    {"type": "reasoning", "content": [], "summary": ["", "x", {"text": 5}], "score": float("inf")},
    *(
        {"type": "function_call_output", "call_id": "c", "output": [{"stdout": text} for text in texts]}
        for texts in [*TEXTS, ["", "secret"]]
    ),
]
WRITE_ITEMS = """
import asyncio, json, sys, pgmemory
from pgmemory.integrations.openai_agents import PgSession
from pgmemory.transfer import export

class Ones:
    name = "ones"
    embed = staticmethod(lambda texts: [[1.0, 1.0]] * len(texts))

with pgmemory.connect(sys.argv[1], embedder=Ones()) as store:
    asyncio.run(PgSession("s", store).add_items(json.loads(sys.argv[2])))
    store.thread("s").update(store.messages()[-1].id, content="\\nredacted")
    export(store, sys.argv[3])
"""


def test_session_items_with_empty_parts_come_back_as_they_were_stored(old, empty_url, tmp_path):
    finish(old("-c", WRITE_ITEMS, empty_url, json.dumps(ITEMS), tmp_path / "export.jsonl"))
    with pgmemory.connect(empty_url, embedder=None) as store:
        assert store.sql("SELECT count(*) FROM pgmemory.embeddings") == [{"count": len(ITEMS)}]
        assert import_files(store, tmp_path / "export.jsonl")["messages"] == 0
        import_files(copy := store.with_namespace("copy"), tmp_path / "export.jsonl")
        for each in (store, copy):
            *whole, edited = asyncio.run(PgSession("s", each).get_items())
            assert (whole, edited["output"]) == (ITEMS[:-1], "\nredacted")


def test_the_changelogs_step_makes_the_last_releases_visitors_private(previous, empty_url):
    write = """
for name in ("visit-1", "faq"):
    store.facts.remember(f"kiwi fact {name}", source=store.ownerless().thread(name).add(f"kiwi {name}"))"""
    finish(previous("-c", CONNECT + write, empty_url))
    run_sql(empty_url, "CREATE VIEW mine AS SELECT content FROM pgmemory.keyword_search('default', 'kiwi')")
    with pgmemory.connect(empty_url, embedder=None) as store:
        assert len(store.recall("kiwi").hits) == len(run_sql(empty_url, "TABLE mine")) == 2
        for statement in (
            (ROOT / "CHANGELOG.md").read_text().split("```sql\n")[1].split("```")[0].split(";")[:-1]
        ):
            run_sql(empty_url, statement)
        found = store.recall("kiwi")
        assert contents([*found.facts, *found.hits]) == ["kiwi fact faq", "kiwi faq"]
        store.thread("visit-1").set(user_id="ana")
        assert contents(store.for_user("ana").facts.current()) == ["kiwi fact visit-1"]
