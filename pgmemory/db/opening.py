"""The first connection: what the server offers, and whether its schema is current."""

import re
from dataclasses import dataclass

from psycopg import errors, sql

from pgmemory.db.pool import Pool
from pgmemory.db.session import VectorNames
from pgmemory.db.target import Location, open_target
from pgmemory.db.translate import DRIVER_ERRORS, cause_of, translate, unwrap
from pgmemory.errors import SchemaOutdated, Unavailable
from pgmemory.schema import migrate as migrations

MIN_POSTGRES = 15
MIN_PGVECTOR = (0, 8)

_SERVER = """
SELECT current_setting('server_version_num')::int / 10000, current_setting('server_encoding'),
       current_user::text, current_database()::text, pg_backend_pid(),
       (SELECT extversion FROM pg_extension WHERE extname = 'vector'),
       (SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'),
       EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
               WHERE n.nspname = 'pgmemory' AND c.relname = 'schema_version')
"""


@dataclass(frozen=True)
class Server:
    major: int
    encoding: str
    role: str
    database: str
    behind_pooler: bool
    pgvector: str | None
    pgvector_schema: str | None
    revision: str | None


def open_pool(location: Location, *, migrate: bool) -> Pool:
    """Connect, check the server, and migrate if need be. With a current schema, no DDL runs."""
    pool = Pool(open_target(location))
    try:
        server = inspect(pool)
        require_supported(server)
        if not migrations.is_current(server.revision):
            if not migrate:
                raise SchemaOutdated(
                    f"the pgmemory schema in database {server.database!r} is "
                    f"{f'at revision {server.revision}' if server.revision else 'missing'}; have its owner run "
                    "`pgmemory migrate`, or the script that `pgmemory migrate --sql` prints"
                )
            _upgrade(pool, server)
            server = inspect(pool)
            require_supported(server)
    except BaseException:
        pool.close()
        raise
    pool.vector = VectorNames(str(server.pgvector_schema).replace("%", "%%"))
    pool.prepare = not server.behind_pooler
    pool.established = True
    return pool


def inspect(pool: Pool) -> Server:
    with pool.session() as session:
        [(major, encoding, role, database, pid, pgvector, schema, versioned)] = session.script(_SERVER)
        revision = None
        if versioned:
            [(revision,)] = session.script("SELECT max(version_num) FROM pgmemory.schema_version")
        # A pooler makes up the process id that it gives its client.
        behind_pooler = pid != session.connection.info.backend_pid
    return Server(major, _text(encoding), role, database, behind_pooler, pgvector, schema, revision)


def version_tuple(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def require_supported(server: Server) -> None:
    if server.major < MIN_POSTGRES:
        raise Unavailable(f"this server is PostgreSQL {server.major}; upgrade it to {MIN_POSTGRES} or newer")
    if server.encoding != "UTF8":
        raise Unavailable(
            f"this database's encoding is {server.encoding}; pgmemory needs one made with "
            "CREATE DATABASE name ENCODING 'UTF8' TEMPLATE template0"
        )
    if server.pgvector and version_tuple(server.pgvector) < MIN_PGVECTOR:
        raise Unavailable(
            f"pgvector {server.pgvector} is too old; have an administrator install 0.8 or newer, then run "
            f"in database {server.database!r}: ALTER EXTENSION vector UPDATE;"
        )


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value  # as SQL_ASCII connections give it


def _upgrade(pool: Pool, server: Server) -> None:
    if server.pgvector is None:
        _require_pgvector_on_offer(pool, server)
    try:
        migrations.upgrade(pool.target.engine)
    except DRIVER_ERRORS as wrapped:
        error = unwrap(wrapped)
        if not isinstance(error, errors.InsufficientPrivilege):
            raise translate(wrapped) from error
        role = sql.Identifier(server.role).as_string()
        needed = "CREATE EXTENSION IF NOT EXISTS vector; " if server.pgvector is None else ""
        if server.pgvector_schema not in (None, "public"):
            needed += f"GRANT USAGE ON SCHEMA {server.pgvector_schema} TO {role}; "
        raise Unavailable(
            f"role {role} may not create pgmemory's schema ({cause_of(error)}); have an administrator run "
            f"in database {server.database!r}: {needed}CREATE SCHEMA IF NOT EXISTS pgmemory; "
            f"GRANT ALL ON SCHEMA pgmemory TO {role};"
        ) from error


def _require_pgvector_on_offer(pool: Pool, server: Server) -> None:
    offered = pool.read("SELECT default_version FROM pg_available_extensions WHERE name = 'vector'", {})
    if not offered or version_tuple(offered[0][0]) < MIN_PGVECTOR:
        found = f"only pgvector {offered[0][0]}" if offered else "no pgvector"
        raise Unavailable(
            f"this server has {found}; have an administrator install pgvector 0.8 or newer, then run in "
            f"database {server.database!r}: CREATE EXTENSION vector;"
        )
