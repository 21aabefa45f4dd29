"""The first connection: what the server offers, and whether its schema is current."""

import re
import shlex
from dataclasses import dataclass
from typing import NamedTuple

from psycopg import errors, sql

from pgmemory.db.pool import Pool
from pgmemory.db.session import VectorNames
from pgmemory.db.target import Location, open_target, open_temporary
from pgmemory.db.translate import DRIVER_ERRORS, cause_of, translate, unwrap
from pgmemory.db.url import is_direct_neon
from pgmemory.errors import Conflict, PgMemoryError, SchemaOutdated, Unavailable
from pgmemory.schema import migrate as migrations

MIN_POSTGRES = 15
MIN_PGVECTOR = (0, 8)

_SERVER = """
WITH vector AS (SELECT extversion, extnamespace FROM pg_extension WHERE extname = 'vector'), version AS (
    -- Revision 0001 has the second name.
    SELECT c.* FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = 'pgmemory' AND c.relkind = 'r' AND c.relname IN ('alembic_version', 'schema_version')
    ORDER BY c.relname LIMIT 1
)
SELECT current_setting('server_version_num')::int / 10000, current_setting('server_encoding'),
       current_user::text, current_database()::text, pg_backend_pid(),
       EXISTS (SELECT FROM pg_extension WHERE extname = 'citus'),
       (SELECT extversion FROM vector), (SELECT extnamespace::regnamespace::text FROM vector),
       (SELECT has_schema_privilege(extnamespace, 'USAGE') FROM vector),
       (SELECT has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(oid, 'SELECT') FROM version),
       (SELECT relname::text FROM version)
"""


@dataclass(frozen=True)
class Server:
    major: int
    encoding: str
    role: str
    database: str
    behind_pooler: bool
    has_citus: bool
    pgvector: str | None
    pgvector_schema: str | None
    revision: str | None
    # Each is None where there is nothing to use yet.
    may_use_pgvector: bool | None
    may_use_schema: bool | None

    @property
    def quoted_role(self) -> str:
        return sql.Identifier(self.role).as_string()

    def administer(self, statements: str) -> str:
        return f"have an administrator run in database {self.database!r}: {statements}"


class SetupProblem(NamedTuple):
    """Why the store cannot be used, and what to do about it."""

    subject: str
    cause: str
    fix: str

    def __str__(self) -> str:
        return f"{self.cause}; {self.fix}"


def open_pool(location: Location, *, migrate: bool, temporary: bool = False) -> Pool:
    """Connect, check the server, and migrate if need be. With a current schema, no DDL runs."""
    pool = Pool(open_temporary() if temporary else open_target(location))
    try:
        server = _usable(pool)
        if server.revision != migrations.REVISION:
            if not migrate or (server.revision or "") > migrations.REVISION:
                raise SchemaOutdated(str(outdated(server)))
            _upgrade(pool, server)
            server = _usable(pool)
    except BaseException:
        pool.close()
        raise
    establish(pool, server)
    return pool


def establish(pool: Pool, server: Server) -> None:
    """Make the pool ready for a store's statements."""
    pool.vector = VectorNames(str(server.pgvector_schema).replace("%", "%%"))
    pool.prepare = not server.behind_pooler
    pool.sharded = server.has_citus
    pool.established = True


def inspect(pool: Pool) -> Server:
    try:
        return _inspect(pool)
    except PgMemoryError as error:
        if getattr(error.__cause__, "sqlstate", None) != errors.ObjectNotInPrerequisiteState.sqlstate:
            raise
        return _inspect(pool)  # another client's migration renamed the version table meanwhile


def _inspect(pool: Pool) -> Server:
    with pool.session() as session:
        [(major, encoding, role, database, pid, citus, pgvector, schema, usable, readable, table)] = (
            session.script(_SERVER)
        )
        revision = None
        if readable:
            [(revision,)] = session.script(f"SELECT max(version_num) FROM pgmemory.{table}")
        # A pooler makes up the process id that it gives its client. So does Neon's proxy, pooling or not.
        info = session.connection.info
        pooled = pid != info.backend_pid and not is_direct_neon(info.host, info.options)
    return Server(
        major, encoding, role, database, pooled, citus, pgvector, schema, revision, usable, readable
    )


def version_tuple(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def setup_problem(server: Server) -> SetupProblem | None:
    """The first thing that migrating would not mend."""
    if server.major < MIN_POSTGRES:
        cause = f"this server is PostgreSQL {server.major}"
        return SetupProblem("server", cause, f"upgrade it to {MIN_POSTGRES} or newer")
    if server.encoding != "UTF8":
        return SetupProblem(
            "server",
            f"this database's encoding is {server.encoding}",
            "pgmemory needs one made with CREATE DATABASE name ENCODING 'UTF8' TEMPLATE template0",
        )
    if server.pgvector and version_tuple(server.pgvector) < MIN_PGVECTOR:
        fix = server.administer("ALTER EXTENSION vector UPDATE;")
        return SetupProblem(
            "pgvector", f"pgvector {server.pgvector} is too old", f"install 0.8 or newer, then {fix}"
        )
    if server.may_use_schema is False:
        return SetupProblem(
            "privileges",
            f"role {server.quoted_role} may not use the pgmemory schema",
            f"have its owner run `pgmemory grant {shlex.quote(server.role)}` with --namespace NAME or "
            "--all-namespaces",
        )
    if server.may_use_pgvector is False:
        # The role that is about to create the schema will have to let others in.
        option = " WITH GRANT OPTION" if server.revision is None else ""
        return SetupProblem(
            "privileges",
            f"role {server.quoted_role} may not use schema {server.pgvector_schema}, where pgvector is",
            server.administer(
                f"GRANT USAGE ON SCHEMA {server.pgvector_schema} TO {server.quoted_role}{option};"
            ),
        )
    return None


def outdated(server: Server) -> SetupProblem:
    state = f"at revision {server.revision}" if server.revision else "missing"
    start = f" --from {server.revision}" if server.revision else ""
    fix = f"have its owner run `pgmemory migrate`, or the script that `pgmemory migrate --sql{start}` prints"
    if (server.revision or "") > migrations.REVISION:
        fix = f"upgrade pgmemory, as this version needs revision {migrations.REVISION}"
    return SetupProblem("schema", f"the pgmemory schema in database {server.database!r} is {state}", fix)


def pgvector_not_on_offer(pool: Pool, server: Server) -> SetupProblem | None:
    offered = pool.read("SELECT default_version FROM pg_available_extensions WHERE name = 'vector'", {})
    if offered and version_tuple(offered[0][0]) >= MIN_PGVECTOR:
        return None
    return SetupProblem(
        "pgvector",
        f"this server has {f'only pgvector {offered[0][0]}' if offered else 'no pgvector'}",
        f"install pgvector 0.8 or newer, then {server.administer('CREATE EXTENSION vector;')}",
    )


def preparation(server: Server) -> str:
    """What an administrator runs so that this role can create the schema."""
    extension = "CREATE EXTENSION IF NOT EXISTS vector; " if server.pgvector is None else ""
    # With the option, so that it can go on to give other roles access.
    return server.administer(
        f"{extension}CREATE SCHEMA IF NOT EXISTS pgmemory; "
        f"GRANT ALL ON SCHEMA pgmemory TO {server.quoted_role} WITH GRANT OPTION;"
    )


def _usable(pool: Pool) -> Server:
    server = inspect(pool)
    if found := setup_problem(server):
        raise Unavailable(str(found))
    return server


def _upgrade(pool: Pool, server: Server) -> None:
    if server.pgvector is None and (found := pgvector_not_on_offer(pool, server)):
        raise Unavailable(str(found))
    try:
        migrations.upgrade(pool.target.engine)
    except DRIVER_ERRORS as wrapped:
        error = unwrap(wrapped)
        cause = cause_of(error)
        match error:
            case errors.InsufficientPrivilege() if server.revision:
                raise SchemaOutdated(str(outdated(server))) from error
            case errors.InsufficientPrivilege():
                raise Unavailable(
                    f"role {server.quoted_role} may not create pgmemory's schema ({cause}); {preparation(server)}"
                ) from error
            case errors.InvalidSchemaName() if server.pgvector is None:
                fix = server.administer("CREATE EXTENSION vector SCHEMA public;")
                raise Unavailable(f"the search path has no schema to put pgvector in; {fix}") from error
            case errors.ObjectInUse():  # each revision's 00_older_clients.sql
                raise SchemaOutdated(cause) from error
            case errors.DependentObjectsStillExist():
                raise SchemaOutdated(
                    f"an object of your own is in the way of the upgrade ({error.diag.message_detail}); "
                    "drop it, run `pgmemory migrate`, and create it again"
                ) from error
            case errors.LockNotAvailable():
                raise Conflict(
                    "another transaction, such as a migration of your own, holds a lock that pgmemory's "
                    "migration needs; commit it, then connect again"
                ) from error
        raise translate(wrapped) from error
