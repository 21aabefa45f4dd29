"""The doctor's checks that the schema and its row security are still as they were made."""

import shlex
from collections.abc import Iterator

from sqlalchemy.schema import CreateIndex

from pgmemory.admin.finding import Finding
from pgmemory.db.opening import Server
from pgmemory.db.pool import Pool
from pgmemory.queries.base.access import ONE_NAMESPACE, TABLES, WITHOUT_POLICY
from pgmemory.schema import tables, views

VIEWS_AND_FUNCTIONS = frozenset(
    {*views.__all__, "add_message", "keyword_search", "lexemes", "similar_to_message", "similar_to_vector"}
    | {"ack", "claim", "extend", "fail", "remember", "search"}
)

_AS_OWNER = "have the schema's owner run:"
_OBJECTS = """
SELECT relname::text FROM pg_class LEFT JOIN pg_index ON indexrelid = oid
WHERE relnamespace = 'pgmemory'::regnamespace AND indisvalid IS NOT false
UNION ALL SELECT proname::text FROM pg_proc WHERE pronamespace = 'pgmemory'::regnamespace
UNION ALL SELECT conname::text FROM pg_constraint WHERE connamespace = 'pgmemory'::regnamespace AND contype = 'f'"""
# These keep the search path of their migration, which held pgvector's schema at that time.
_MISLED_FUNCTIONS = """
SELECT format('ALTER FUNCTION pgmemory.%%I SET search_path = %%s, pg_temp;', proname, extnamespace::regnamespace)
FROM pg_proc, pg_extension, unnest(proconfig) setting
WHERE pronamespace = 'pgmemory'::regnamespace AND extname = 'vector'
  AND proname IN ('add_message', 'remember', 'search', 'similar_to_message', 'similar_to_vector')
  AND setting ^@ 'search_path='
  AND setting <> format('search_path=%%s, pg_temp', extnamespace::regnamespace)
ORDER BY 1"""
_UNSECURED = f"""
SELECT relname::text FROM ({TABLES}) t
WHERE NOT relrowsecurity AND EXISTS (SELECT FROM pg_policy WHERE polrelid = t.oid AND polname ^@ '{ONE_NAMESPACE}')
ORDER BY 1"""
_OLD_STATISTICS = """
SELECT string_agg(format('DELETE FROM pg_statistic WHERE starelid = %%s AND staattnum = %%s;', c.oid, attnum), ' ')
FROM pg_class c JOIN pg_attribute a ON attrelid = c.oid
JOIN pg_stats s ON (schemaname, tablename, s.attname) = ('pgmemory', relname, a.attname)
WHERE relnamespace = 'pgmemory'::regnamespace AND attstattarget = 0 AND attnum > 0"""
_BLINDED = f"""
SELECT DISTINCT role, has_table_privilege(role, 'pgmemory.messages', 'INSERT')
FROM ({WITHOUT_POLICY}) r WHERE secured ORDER BY 1"""


def present_objects(pool: Pool) -> set[str]:
    return {name for (name,) in pool.read(_OBJECTS, {})}


def lost_tables(present: set[str]) -> Finding | None:
    if lost := sorted({table.name for table in tables.metadata.tables.values()} - present):
        return Finding(
            "schema", "fault", f"tables are missing: {', '.join(lost)}", "restore them from a backup"
        )
    return None


def schema_findings(pool: Pool, server: Server, present: set[str]) -> Iterator[Finding]:
    faults = [*_views_and_functions(pool, present), *_foreign_keys(present)]
    yield from faults or [Finding("schema", "ok", f"at revision {server.revision}")]
    yield from _indexes(pool, present)


def security_findings(pool: Pool) -> Iterator[Finding]:
    if unsecured := [name for (name,) in pool.read(_UNSECURED, {})]:
        enable = " ".join(f"ALTER TABLE pgmemory.{name} ENABLE ROW LEVEL SECURITY;" for name in unsecured)
        message = f"row security is off on {', '.join(unsecured)}, so tenants reach every namespace there"
        yield Finding("tenants", "fault", message, f"{_AS_OWNER} {enable}")
    if statements := pool.read(_OLD_STATISTICS, {})[0][0]:
        message = (
            "the planner's statistics from before the upgrade quote users' text, which erasing cannot remove"
        )
        yield Finding("erasing", "warning", message, f"have a superuser run: {statements}")
    for role, writes in pool.read(_BLINDED, {}):
        command = f"pgmemory grant {shlex.quote(role)}{'' if writes else ' --read-only'}"
        yield Finding(
            "privileges",
            "warning",
            f"role {role!r} has privileges on the tables, but row security shows it no rows",
            f"have the schema's owner run `{command}` with --namespace NAME or --all-namespaces",
        )


def _views_and_functions(pool: Pool, present: set[str]) -> Iterator[Finding]:
    if lost := sorted(VIEWS_AND_FUNCTIONS - present):
        fix = "have the schema's owner run their CREATE statements from `pgmemory migrate --sql`"
        yield Finding("schema", "fault", f"views or functions are missing: {', '.join(lost)}", fix)
    if statements := [statement for (statement,) in pool.read(_MISLED_FUNCTIONS, {})]:
        message = "pgvector has moved to another schema, where the SQL functions do not look"
        yield Finding("schema", "fault", message, f"{_AS_OWNER} {' '.join(statements)}")


def _foreign_keys(present: set[str]) -> Iterator[Finding]:
    for table in tables.metadata.sorted_tables:
        for key in table.foreign_key_constraints:
            if key.name not in present:
                columns = ", ".join(key.column_keys)
                targets = ", ".join(element.column.name for element in key.elements)
                add = (
                    f"ALTER TABLE {table.fullname} ADD CONSTRAINT {key.name} FOREIGN KEY ({columns}) "
                    f"REFERENCES {key.referred_table.fullname} ({targets}) ON DELETE {key.ondelete}"
                )
                message = f"foreign key {key.name} is missing, so deleting leaves rows in {table.name}"
                yield Finding("schema", "fault", message, f"{_AS_OWNER} {add};")


def _indexes(pool: Pool, present: set[str]) -> Iterator[Finding]:
    for table in tables.metadata.sorted_tables:
        for index in sorted(table.indexes, key=lambda index: str(index.name)):
            if index.name not in present:
                # Writes rely on the unique ones. maintain() builds the others, and blocks nobody meanwhile.
                message = f"index {index.name} is missing or invalid"
                if index.unique:
                    create = CreateIndex(index).compile(dialect=pool.target.engine.dialect)
                    fix = f"{_AS_OWNER} DROP INDEX IF EXISTS pgmemory.{index.name}; {create};"
                    yield Finding("indexes", "fault", message, fix)
                else:
                    yield Finding(
                        "indexes", "warning", message, f"{_AS_OWNER} pgmemory maintain --embedder none"
                    )
