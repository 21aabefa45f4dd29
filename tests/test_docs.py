"""The manual's examples print what it shows, and its reference lacks no public name."""

import asyncio
import doctest
import importlib
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sqlalchemy import Table
from starlette.testclient import TestClient

import pgmemory
from pgmemory import tables
from pgmemory.cli.app import COMMANDS
from pgmemory.web.service.app import create_app
from tests import manual
from tests.manual import DOCS, PAGES, ROOT
from tests.support import program

PROGRAMS = Path(sys.executable).parent
# tests/metagpt runs its page in MetaGPT's own environment, and test_installing.py runs the tutorial.
IN_PYTHON = [page for page in PAGES if manual.examples(page, "python") and page.name != "metagpt.md"]
IN_SHELL = [
    DOCS / page
    for page in (
        "reference/cli.md",
        "how-to/import.md",
        "how-to/other-languages.md",
        "how-to/coding-agent.md",
    )
]

CORE = [
    "",
    ".agents",
    ".aio",
    ".embedders",
    ".interfaces",
    ".learning",
    ".repositories",
    ".testing",
    ".transfer",
]
ADAPTERS = ["adk", "agent_framework", "anthropic", "langgraph", "mcp", "openai_agents", "pydantic_ai"]
SOURCE = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "pgmemory").rglob("*.py"))


def name(page):
    return str(page.relative_to(ROOT))


def reference(page):
    return (DOCS / "reference" / page).read_text()


def public(modules):
    """Each public object, by its dotted name."""
    imported = [importlib.import_module(f"pgmemory{module}") for module in modules]
    return {
        f"{module.__name__}.{each}": getattr(module, each) for module in imported for each in module.__all__
    }


def documented():
    """The public functions and classes, and those classes' public methods and properties."""
    found = {value for value in public(CORE).values() if inspect.isclass(value) or inspect.isfunction(value)}
    for kind in [
        each for each in found if inspect.isclass(each) and each.__module__ != "pgmemory.interfaces"
    ]:
        members = (getattr(kind, each, None) for each in dir(kind) if not each.startswith(("_", "model_")))
        found |= {
            each for each in members if isinstance(each, property) and not kind.__name__.startswith("Async")
        }
        found |= {each for _, each in inspect.getmembers(kind, inspect.isfunction) if each.__name__[0] != "_"}
    return [each for each in found if getattr(each, "fget", each).__module__.startswith("pgmemory")]


@pytest.mark.parametrize("page", IN_PYTHON, ids=name)
def test_the_python_examples_print_what_is_shown(page, tmp_path, empty_url):
    manual.check(page, "python", tmp_path, PROGRAMS, empty_url)


@pytest.mark.parametrize("page", IN_SHELL, ids=name)
def test_the_commands_print_what_is_shown(page, tmp_path, empty_url):
    manual.check(page, "sh", tmp_path, PROGRAMS, empty_url)


def test_the_coding_agents_hooks_recall_and_import(store, tmp_path):
    hooks = json.loads(manual.example("json", "SessionStart"))["hooks"]
    shutil.copy(ROOT / "tests/transfer/files/claude-code.jsonl", log := tmp_path / "a session.jsonl")
    store.facts.remember("Prefers small commits", user_id="ana")
    settings = {"PGMEMORY_URL": store.url, "PGMEMORY_NAMESPACE": store.namespace, "PGMEMORY_EMBEDDER": "none"}
    started, _ = (
        subprocess.check_output(
            hooks[event][0]["hooks"][0]["command"],
            shell=True,
            cwd=tmp_path,
            env=os.environ | settings | {"PATH": f"{PROGRAMS}:{Path(program('jq')).parent}:{os.defpath}"},
            input=json.dumps({"hook_event_name": event, "transcript_path": str(log)}),
            text=True,
        )
        for event in ("SessionStart", "SessionEnd")
    )
    assert '"Prefers small commits"' in started
    assert store.for_user("ana").thread("code-1").messages()[0].content == "How many café recipes?"


def test_the_docstrings_examples_print_what_is_shown(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner, texts = (
        doctest.DocTestRunner(),
        {each.__doc__ for each in documented() if ">>>" in (each.__doc__ or "")},
    )
    for number, text in enumerate(texts):
        names = {"pgmemory": pgmemory, "asyncio": asyncio, "Path": Path}
        names["store"] = store.with_namespace(f"{store.namespace}-{number}")
        runner.run(doctest.DocTestParser().get_doctest(text, names, text[:40], None, 0))
    assert (runner.failures, runner.tries > 50) == (0, True)


def test_the_reference_has_every_public_name():
    names = public(CORE + [f".integrations.{adapter}" for adapter in ADAPTERS])
    listed = [names.get(each) for each in re.findall(r"^::: (\S+)", reference("python.md"), re.MULTILINE)]
    assert [each for each, value in names.items() if value not in listed] == []
    bare = [getattr(each, "fget", each).__qualname__ for each in documented() if not inspect.getdoc(each)]
    assert [each for each in bare if not each.startswith("Async")] == []  # those are as their blocking twins


def test_the_reference_has_every_command_variable_route_view_and_function(store, db):
    routes = TestClient(create_app(store)).get("/openapi.json").json()["paths"]
    functions = db.execute(
        "SELECT proname FROM pg_proc WHERE pronamespace = 'pgmemory'::regnamespace AND proname !~ '^_'"
    )
    relations = [value.name for value in vars(tables).values() if isinstance(value, Table)]
    for page, names in {
        "cli.md": [f"| `{command}" for command in COMMANDS],
        "settings.md": re.findall(r"PGMEMORY_[A-Z_]+", SOURCE),
        "http.md": [f" {path}`" for path in routes],
        "sql.md": relations + [function for (function,) in functions],
    }.items():
        assert [each for each in names if each not in reference(page)] == [], page


def test_troubleshooting_quotes_the_errors_own_words():
    section = (DOCS / "troubleshooting.md").read_text().split("\n## ")[1]
    said = SOURCE + "".join(path.read_text(encoding="utf-8") for path in (ROOT / "migrations").rglob("*.sql"))
    said = re.sub(r'"\n\s+f?"', "", said)
    assert [
        words for words in re.findall(r"^\| `(.+?)` \|", section, re.MULTILINE) if words not in said
    ] == []


def test_the_readmes_links_lead_somewhere():
    """`make docs` checks the other pages'."""
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", (ROOT / "README.md").read_text())
    assert [target for target in targets if not (ROOT / target).exists()] == []
