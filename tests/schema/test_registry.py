"""What the code says of the schema is what the database has."""

from sqlalchemy import Table, select

from pgmemory import tables
from pgmemory.queries import spending
from pgmemory.schema.registry import TABLES

RELATIONS = """
SELECT c.relname::text, array_agg(a.attname::text ORDER BY a.attnum) FROM pg_class c
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE c.relnamespace = 'pgmemory'::regnamespace AND c.relkind = %s AND c.relname !~ '_version$|_[0-9]+$'
GROUP BY 1"""


def test_the_registry_has_every_table_with_its_owner_and_expiry(db):
    stored = dict(db.execute(RELATIONS, ["r"]))
    assert {entry.table.name for entry in TABLES} == stored.keys()
    for entry in TABLES:
        # A delivery's user is a copy, and goes with its message.
        assert (entry.owner == "user_id" or entry.table in (*spending.TABLES, tables.deliveries)) == (
            "user_id" in stored[entry.table.name]
        )
        assert (entry.expiry == "expires_at") == ("expires_at" in stored[entry.table.name])


def test_every_view_is_a_core_table_with_the_same_columns(db, store):
    for name, columns in db.execute(RELATIONS, ["v"]):
        view = getattr(tables, name)
        assert isinstance(view, Table)
        assert sorted(view.c.keys()) == sorted(columns)
        assert store.sql(select(view).where(view.c.namespace == store.namespace)) == []
