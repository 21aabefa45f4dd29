"""Alembic's entry point. It touches neither logging nor any schema but pgmemory's."""

from typing import Any

from alembic import context
from sqlalchemy import Connection

from pgmemory.schema import tables
from pgmemory.schema.migrate import LOCK_AND_PREPARE, begin_migration


def _is_ours(name: str | None, kind: str, parents: Any) -> bool:
    return kind != "schema" or name == tables.metadata.schema


def _run(**options: Any) -> None:
    context.configure(
        target_metadata=tables.metadata,
        version_table_schema=tables.metadata.schema,
        include_schemas=True,
        include_name=_is_ours,
        **options,
    )
    with context.begin_transaction():
        if "destination_rev" in context.get_context().opts:  # `current` and `check` change nothing
            context.execute(LOCK_AND_PREPARE)
        context.run_migrations()


def _run_from_command_line() -> None:
    from pgmemory.db.target import open_target

    target = open_target(context.config.get_main_option("sqlalchemy.url"))
    try:
        with begin_migration(target.engine) as connection:
            _run(connection=connection)
    finally:
        target.engine.dispose()


if context.is_offline_mode():
    _run(dialect_name="postgresql", dialect_opts={"paramstyle": "named"}, literal_binds=True)
elif isinstance(given := context.config.attributes.get("connection"), Connection):
    _run(connection=given)
else:
    _run_from_command_line()
