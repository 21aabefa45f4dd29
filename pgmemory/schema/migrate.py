"""Running the migrations. Alembic is imported only when one has to run."""

import io
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import DDL, Connection, Engine, text

from pgmemory.errors import InvalidInput
from pgmemory.schema import locks

if TYPE_CHECKING:
    from alembic.config import Config

REVISION = "0003"

# The version table lives in the schema, so the schema comes first. CREATE SCHEMA IF NOT EXISTS would
# need the right to create one even where an administrator has already made it.
# Other locks are waited for only briefly: their holder may be the very caller, in a migration of its own.
LOCK_AND_PREPARE = f"""\
DO $$
BEGIN
    PERFORM {locks.acquire(locks.MIGRATION)};
    IF pg_catalog.current_setting('lock_timeout') = '0' THEN
        SET LOCAL lock_timeout = '10s';
    END IF;
    IF NOT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = 'pgmemory') THEN
        CREATE SCHEMA pgmemory;
    END IF;
    -- Revision 0001 knows the version table as schema_version, and comments on it. Where 0001 is yet to run, it
    -- finds a stand-in, which 0002 drops.
    IF pg_catalog.to_regclass('pgmemory.alembic_version') IS NOT NULL THEN
        RETURN;
    ELSIF pg_catalog.to_regclass('pgmemory.schema_version') IS NULL THEN
        CREATE TABLE pgmemory.schema_version (version_num text);
    ELSE
        ALTER TABLE pgmemory.schema_version RENAME TO alembic_version;
        ALTER TABLE pgmemory.alembic_version RENAME CONSTRAINT schema_version_pkc TO alembic_version_pkc;
    END IF;
END
$$"""

# Shards get the tables' SET STATISTICS 0, which keeps users' text out of the catalog. Citus runs this on connections of
# its own, so it has to follow the migration's commit.
_SHARDS_STATISTICS = """\
DO $$
BEGIN
    IF pg_catalog.to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        PERFORM pg_catalog.run_command_on_shards(c.oid,
            'ALTER TABLE %s ' || string_agg('ALTER COLUMN ' || quote_ident(a.attname) || ' SET STATISTICS 0', ', '))
        FROM pg_catalog.pg_dist_partition AS p JOIN pg_catalog.pg_class AS c ON c.oid = p.logicalrelid
        JOIN pg_catalog.pg_attribute AS a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
        WHERE c.relnamespace = pg_catalog.to_regnamespace('pgmemory') AND a.attstattarget = 0 GROUP BY c.oid;
    END IF;
END
$$"""

# Citus passes a statement's whole text on to its workers, so each is sent alone. In the scripts, a statement begins
# at the margin with one of these words, and a function's body is indented.
_STATEMENT_END = re.compile(r";\n+(?=(?:--.*\n+)*(?:ALTER|COMMENT|CREATE|DO|DROP|GRANT|INSERT|SET|UPDATE) )")

# Alembic keeps the running migration in module globals.
_alembic_lock = threading.Lock()


def _renew_lock() -> None:
    global _alembic_lock
    _alembic_lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


@contextmanager
def begin_migration(engine: Engine) -> Iterator[Connection]:
    # READ COMMITTED, so that whoever waited for the lock sees what its holder did.
    with engine.connect().execution_options(isolation_level="READ COMMITTED") as connection:
        with connection.begin():
            yield connection
        with connection.begin():
            connection.execute(text(_SHARDS_STATISTICS))


def upgrade(engine: Engine) -> None:
    """Bring the schema up to date in one transaction. Any number of processes may do so at once."""
    with _borrowed_alembic(), begin_migration(engine) as connection:
        from alembic import command

        config = _config()
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def run_scripts(folder: Path) -> None:
    """For a revision: run the folder's SQL files in name order."""
    from alembic import op

    for script in sorted(folder.glob("*.sql")):
        for statement in _STATEMENT_END.split(script.read_text(encoding="utf-8").strip().removesuffix(";")):
            # DDL, unlike text(), leaves colons alone; it takes % as its own, though.
            op.execute(DDL(statement.replace("%", "%%")))  # type: ignore[no-untyped-call]


def upgrade_sql(start: str | None = None) -> str:
    """The script that brings a schema up to date from a revision, or creates it in an empty database."""
    from alembic import command

    earlier = [f"{number:04}" for number in range(1, int(REVISION))]
    if start is not None and start not in earlier:
        raise InvalidInput(
            f"an upgrade to revision {REVISION} starts from {' or '.join(earlier)}, not {start!r}"
        )
    config = _config()
    config.output_buffer = script = io.StringIO()
    with _borrowed_alembic():
        command.upgrade(config, f"{start}:head" if start else "head", sql=True)
    return f"{script.getvalue()}{_SHARDS_STATISTICS};\n"


@contextmanager
def _borrowed_alembic() -> Iterator[None]:
    """Alembic clears its globals after a run, which would break a host's env.py or migration that called us."""
    with _alembic_lock:
        from alembic import context, op

        saved = [(vars(module), dict(vars(module))) for module in (context, op)]
        try:
            yield
        finally:
            for names, before in saved:
                names.update(before)


def _config() -> "Config":
    from alembic.config import Config

    package = Path(__file__).parents[1]
    in_wheel, in_checkout = package / "_migrations", package.parent / "migrations"
    config = Config()
    folder = in_wheel if in_wheel.is_dir() else in_checkout
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config
