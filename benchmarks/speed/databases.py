"""The benchmark's databases on one server: made once and kept, or copied for one measurement."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import psycopg
from psycopg.conninfo import conninfo_to_dict

from pgmemory.embedded import EmbeddedServer


def execute(url: str, *statements: str) -> list[tuple[Any, ...]]:
    """Run statements outside a transaction, and give the rows of the last."""
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            cursor = connection.execute(statement.encode())
        return cursor.fetchall() if cursor.description else []


def warmed(url: str) -> str:
    """Read a database into the server's cache, and give its URL back."""
    execute(
        url,
        "CREATE EXTENSION IF NOT EXISTS pg_prewarm",
        "SELECT pg_prewarm(oid) FROM pg_class WHERE relkind IN ('r', 'i', 't') AND oid >= 16384",
    )
    return url


@contextmanager
def server(folder: Path) -> Iterator[str]:
    """The URL of an embedded server with a cache so large that no contender evicts another's data."""
    embedded = EmbeddedServer(folder)
    try:
        url = embedded.start()
        if execute(url, "SHOW shared_buffers") != [("6GB",)]:
            execute(url, "ALTER SYSTEM SET shared_buffers = '6GB'")
            embedded.stop()
            url = embedded.start()
        yield url
    finally:
        embedded.stop()


class Databases:
    """Makes and drops databases whose names start with `prefix`, and touches no others."""

    def __init__(self, server_url: str, prefix: str) -> None:
        self._prefix = prefix
        self.server_url = server_url

    def url(self, name: str) -> str:
        parts = conninfo_to_dict(self.server_url)
        parts.pop("dbname", None)
        return f"postgresql:///{self._prefix}{name}?{urlencode(parts, quote_via=quote)}"

    def names(self) -> list[str]:
        rows = execute(self.server_url, f"SELECT datname FROM pg_database WHERE datname ^@ '{self._prefix}'")
        return [name.removeprefix(self._prefix) for (name,) in rows]

    def drop(self, name: str) -> None:
        execute(self.server_url, f"DROP DATABASE IF EXISTS {self._prefix}{name} WITH (FORCE)")

    def kept(self, name: str, fill: Callable[[str], object], *, copy_of: str | None = None) -> str:
        """The URL of a database that `fill` fills on first use. An interrupted fill starts again."""
        if name not in self.names():
            print(f"loading {name}", flush=True)
            unfinished = f"{name}_unfinished"
            url = self._create(unfinished, copy_of)
            fill(url)
            execute(url, "VACUUM ANALYZE")
            execute(
                self.server_url, f"ALTER DATABASE {self._prefix}{unfinished} RENAME TO {self._prefix}{name}"
            )
        return self.url(name)

    def configure(self, url: str, parameters: Iterable[str]) -> None:
        """Make these the only settings of a database's new connections."""
        alter = f"ALTER DATABASE {conninfo_to_dict(url)['dbname']}"
        execute(self.server_url, f"{alter} RESET ALL", *(f"{alter} SET {setting}" for setting in parameters))

    @contextmanager
    def scratch(self, name: str, *, copy_of: str | None = None) -> Iterator[str]:
        """The URL of a new database, which is dropped afterwards."""
        try:
            yield self._create(f"scratch_{name}", copy_of)
        finally:
            self.drop(f"scratch_{name}")

    def _create(self, name: str, copy_of: str | None) -> str:
        self.drop(name)
        template = f" TEMPLATE {self._prefix}{copy_of} STRATEGY FILE_COPY" if copy_of else ""
        execute(self.server_url, f"CREATE DATABASE {self._prefix}{name}{template}")
        return self.url(name)
