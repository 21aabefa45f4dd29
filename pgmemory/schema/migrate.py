"""Running the migrations. Alembic is imported only when one has to run."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, Engine

if TYPE_CHECKING:
    from alembic.config import Config

REVISION = "0001"

# The version table lives in the schema, so the schema comes first. CREATE SCHEMA IF NOT EXISTS would
# need the right to create one even where an administrator has already made it.
LOCK_AND_PREPARE = """\
DO $$
BEGIN
    PERFORM pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtextextended('pgmemory migration', 0));
    IF NOT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = 'pgmemory') THEN
        CREATE SCHEMA pgmemory;
    END IF;
END
$$"""

# Alembic keeps the running migration in module globals.
_alembic_lock = threading.Lock()


def is_current(revision: str | None) -> bool:
    """Whether this version can use a schema at that revision. A newer one is accepted."""
    return revision is not None and revision >= REVISION


@contextmanager
def begin_migration(engine: Engine) -> Iterator[Connection]:
    # READ COMMITTED, so that whoever waited for the lock sees what its holder did.
    with (
        engine.connect().execution_options(isolation_level="READ COMMITTED") as connection,
        connection.begin(),
    ):
        yield connection


def upgrade(engine: Engine) -> None:
    """Bring the schema up to date in one transaction. Any number of processes may do so at once."""
    with _alembic_lock, begin_migration(engine) as connection:
        from alembic import command

        config = _config()
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def upgrade_sql() -> str:
    """The script that creates the schema in an empty database."""
    from alembic import command

    config = _config()
    config.output_buffer = script = io.StringIO()
    with _alembic_lock:
        command.upgrade(config, "head", sql=True)
    return script.getvalue()


def _config() -> "Config":
    from alembic.config import Config

    package = Path(__file__).parents[1]
    in_wheel, in_checkout = package / "_migrations", package.parent / "migrations"
    config = Config()
    folder = in_wheel if in_wheel.is_dir() else in_checkout
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config
