"""What row-level security lets a role do, read from the catalog, which is the only record.

A role has one policy for each namespace and table, with the namespace as a literal, since Citus allows no
subquery there. A policy's name begins with a digest of its namespace.
"""

import hashlib

from pgmemory.db.session import Database
from pgmemory.db.translate import may_not_write

ONE_NAMESPACE = "pgmemory_one_"
ALL_NAMESPACES = "pgmemory_all_"

# The tenants' tables, from the catalog, so that one that a later revision adds is covered. api_keys is not a tenant's.
TABLES = """
SELECT c.oid, c.relname, c.relowner, c.relacl, c.relrowsecurity FROM pg_class c
WHERE c.relnamespace = 'pgmemory'::regnamespace AND c.relkind IN ('r', 'p') AND c.relname <> 'api_keys'
  AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = 'namespace')"""

# Roles with privileges on a table, and no policy there: row security hides every row from them.
WITHOUT_POLICY = f"""
WITH tables AS ({TABLES}), privileged AS (
    SELECT t.oid, grantee FROM tables t, aclexplode(t.relacl)
    UNION SELECT t.oid, grantee FROM tables t JOIN pg_attribute ON attrelid = t.oid, aclexplode(attacl)
    UNION SELECT t.oid, roleid FROM tables t, pg_auth_members
    WHERE roleid IN ('pg_read_all_data'::regrole, 'pg_write_all_data'::regrole)
)
SELECT r.rolname::text AS role, t.relname::text AS name, t.relrowsecurity AS secured
FROM privileged g JOIN tables t USING (oid) JOIN pg_roles r ON r.oid = g.grantee
WHERE NOT r.rolbypassrls AND NOT pg_has_role(r.oid, t.relowner, 'USAGE') AND NOT EXISTS (
    SELECT FROM pg_policy p, unnest(p.polroles) member
    WHERE p.polrelid = t.oid AND CASE member WHEN 0 THEN true ELSE pg_has_role(r.oid, member, 'USAGE') END)"""

_ACCESS = f"""
WITH policies AS (
    SELECT polrelid, polcmd FROM pg_policy, unnest(polroles) member
    WHERE polpermissive AND CASE member WHEN 0 THEN true ELSE pg_has_role(member, 'USAGE') END
      AND (starts_with(polname, %(prefix)s) OR NOT starts_with(polname, '{ONE_NAMESPACE}'))
)
SELECT relname::text,
       has_table_privilege(oid, 'SELECT')
           AND (NOT row_security_active(oid) OR oid IN (SELECT polrelid FROM policies)),
       has_table_privilege(oid, 'INSERT') AND has_table_privilege(oid, 'UPDATE')
           AND has_table_privilege(oid, 'DELETE')
           AND (NOT row_security_active(oid) OR oid IN (SELECT polrelid FROM policies WHERE polcmd <> 'r'))
FROM ({TABLES}) t ORDER BY 1"""
_UNDER_ROW_SECURITY = "SELECT row_security_active('pgmemory.threads')"


def policy_prefix(namespace: str | None) -> str:
    if namespace is None:
        return ALL_NAMESPACES
    return f"{ONE_NAMESPACE}{hashlib.sha256(namespace.encode()).hexdigest()[:32]}_"


def table_access(db: Database, namespace: str) -> list[tuple[str, bool, bool]]:
    """Each table, and whether this role may read and may write the namespace's rows there."""
    return db.read(_ACCESS, {"prefix": policy_prefix(namespace)})


def require_write_access(db: Database, namespace: str) -> None:
    """Call it when a write found no row: row security hides rows from UPDATE and DELETE, and raises no error."""
    if db.read(_UNDER_ROW_SECURITY, {})[0][0] and not any(row[2] for row in table_access(db, namespace)):
        raise may_not_write(repr(namespace))
