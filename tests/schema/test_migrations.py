import os
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
import sqlalchemy
from alembic.script import ScriptDirectory

import pgmemory
from pgmemory import SchemaOutdated, Unavailable
from pgmemory.schema.migrate import REVISION
from tests.schema.dump import SCHEMA, dump

ROOT = Path(__file__).parents[2]

OURS = "c.relnamespace = 'pgmemory'::regnamespace AND c.relkind = 'r' AND c.relname <> 'alembic_version'"
CATALOG = [
    f"SELECT relname, obj_description(oid) FROM pg_class c WHERE {OURS}",
    f"""SELECT relname, attnum, attname, format_type(atttypid, atttypmod), attnotnull, attgenerated,
            attcollation::regcollation::text, pg_get_expr(adbin, adrelid), col_description(c.oid, attnum)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        LEFT JOIN pg_attrdef ON (adrelid, adnum) = (c.oid, attnum) WHERE {OURS} AND attnum > 0""",
    f"SELECT pg_get_indexdef(indexrelid) FROM pg_class c JOIN pg_index ON indrelid = c.oid WHERE {OURS}",
    f"""SELECT conname, pg_get_constraintdef(k.oid) FROM pg_class c JOIN pg_constraint k ON conrelid = c.oid
        WHERE {OURS}""",
]


def catalog(url):
    with psycopg.connect(url) as connection:
        return [sorted(connection.execute(query), key=str) for query in CATALOG]


def test_the_migrated_schema_equals_the_declared_one(new_database):
    migrated, declared = new_database(), new_database()
    pgmemory.connect(migrated).close()
    with psycopg.connect(declared) as connection:
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector; CREATE SCHEMA pgmemory")
        connection.execute((ROOT / "migrations/sql/0001/10_lexemes.sql").read_text())
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(declared))
    pgmemory.tables.metadata.create_all(engine)
    engine.dispose()
    assert all(catalog(migrated))
    assert catalog(migrated) == catalog(declared)


def test_schema_sql_is_the_migrated_schema(new_database):
    """A dump's text depends on the server's version, and on whether it has been loaded before. So both are loaded."""

    def reloaded(script):
        with psycopg.connect(url := new_database()) as connection:
            connection.execute(script)
        return dump(url).splitlines()

    pgmemory.connect(migrated := new_database()).close()
    assert reloaded(SCHEMA.read_text("utf-8")) == reloaded(dump(migrated)), "it is stale; run `make schema`"


def test_the_code_names_the_newest_revision():
    assert ScriptDirectory(str(ROOT / "migrations")).get_heads() == [REVISION]


def test_alembic_upgrades_from_a_checkout(empty_url):
    command = [sys.executable, "-m", "alembic", "upgrade", "head"]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"PGMEMORY_URL": empty_url}, check=True)
    with pgmemory.connect(empty_url, embedder=None, migrate=False) as store:
        assert store.thread("t").add("x").seq == 1


def test_the_printed_script_makes_the_same_schema(new_database, cli):
    scripted, migrated = new_database(), new_database()
    with psycopg.connect(scripted, autocommit=True) as connection:
        connection.execute(cli("migrate", "--sql").stdout)
    assert REVISION in cli("migrate", "--url", migrated).stdout
    assert catalog(scripted) == catalog(migrated)
    functions = (
        "SELECT prosrc, proconfig FROM pg_proc WHERE pronamespace = 'pgmemory'::regnamespace ORDER BY 1"
    )
    with psycopg.connect(scripted) as one, psycopg.connect(migrated) as other:
        assert one.execute(functions).fetchall() == other.execute(functions).fetchall()
    pgmemory.connect(scripted, migrate=False).close()


def test_without_migrating_a_missing_schema_names_the_command(empty_url):
    with pytest.raises(SchemaOutdated, match="pgmemory migrate"):
        pgmemory.connect(empty_url, migrate=False)


def test_a_newer_schema_is_refused(empty_url):
    pgmemory.connect(empty_url).close()
    with psycopg.connect(empty_url) as connection:
        connection.execute("UPDATE pgmemory.alembic_version SET version_num = '0099'")
    with pytest.raises(SchemaOutdated, match="revision 0099; upgrade pgmemory"):
        pgmemory.connect(empty_url)


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_is_not_utf8_is_refused(new_database, encoding):
    with pytest.raises(Unavailable, match=f"encoding is {encoding}"):
        pgmemory.connect(
            new_database(f"ENCODING {encoding} LOCALE_PROVIDER libc LOCALE 'C' TEMPLATE template0")
        )
