"""The rules of docs/developing.md that import-linter cannot check."""

import ast
import re
from pathlib import Path

import pytest

import pgmemory

PACKAGE = Path(pgmemory.__file__).parent
# A keyword, a placeholder, a condition on an alias, or the name of a table, view or function.
SQL = re.compile(
    r"\b(SELECT|INSERT|UPDATE|DELETE|WHERE|FROM|JOIN|BEGIN|COMMIT|GRANT|COPY|ORDER BY|IS NULL|AND|OR)\b|%\(\w+\)[sb]"
    r"|^\s*select .* from |\b[a-z]\.[a-z_]+\b|\bpgmemory\.(?!connect\b)[a-z_]"
)


def sql_in(source):
    """Its strings, but for docstrings, that look like SQL, and its calls that run a statement."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    strings = [n.value for n in nodes if isinstance(n, ast.Constant) and n not in docstrings]
    calls = [ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)]
    return [text for text in strings if isinstance(text, str) and SQL.search(text)] + [
        call
        for call in calls
        if re.search(r"(db|database|pool|session)\.(read|write)$|\.(change|script|execute)$", call)
    ]


@pytest.mark.parametrize(
    "line",
    [
        'f"SELECT {columns}"',
        '"m.user_id = %(author)s"',
        '"pgmemory.live_messages"',
        'f"{where} AND f.pinned"',
        "connection.execute(statement)",
        "db.transaction(lambda s: s.change(statement, {}))",
        "self._scope.db.read(statement, {})",
    ],
)
def test_sql_is_recognised(line):
    assert sql_in(f"found = {line}")


def test_the_repositories_hold_no_sql():
    found = {path.name: sql_in(path.read_text("utf-8")) for path in (PACKAGE / "repositories").rglob("*.py")}
    assert "store.py" in found
    assert {name: sql for name, sql in found.items() if sql} == {}


@pytest.mark.parametrize("package", ["agents", "integrations", "web"])
def test_the_upper_layers_use_only_the_repositories_public_names(package):
    for path in (PACKAGE / package).rglob("*.py"):
        assert not re.findall(r"(?<!self)\._(?:scope|key|run)\b", path.read_text(encoding="utf-8")), path
