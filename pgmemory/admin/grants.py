"""Giving roles access to namespaces, and taking it away, by changing the policies that access.py reads."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from psycopg import errors, sql

from pgmemory.db.pool import Pool
from pgmemory.db.session import Session
from pgmemory.errors import Conflict, InvalidInput, NotFound, Unavailable
from pgmemory.models import checks
from pgmemory.queries.base.access import ALL_NAMESPACES, ONE_NAMESPACE, TABLES, WITHOUT_POLICY, policy_prefix
from pgmemory.schema import locks

T = TypeVar("T")

# CASE keeps the planner from using the test as an index condition. It would, for a namespace newer than the
# statistics, and then read all of the namespace to find one id, on every append.
_ONLY = sql.SQL("CASE WHEN namespace = {} THEN true ELSE false END")

# Any other view would read with its owner's rights.
_VIEWS = """
SELECT relname::text FROM pg_class c, pg_options_to_table(reloptions) o
WHERE relnamespace = 'pgmemory'::regnamespace
  AND CASE WHEN o.option_name = 'security_invoker' THEN o.option_value::boolean END"""
_FUNCTIONS = """
SELECT format('pgmemory.%I(%s)', proname, pg_get_function_identity_arguments(oid)) FROM pg_proc
WHERE pronamespace = 'pgmemory'::regnamespace AND pg_has_role(proowner, 'USAGE')
  AND (NOT prosecdef OR proname = '_revoke_keys')"""

_OWNER = """
SELECT pg_get_userbyid(relowner)::text, pg_has_role(relowner, 'USAGE') FROM pg_class
WHERE oid = 'pgmemory.messages'::regclass"""
_POLICIES = f"""
SELECT p.polname::text, t.relname::text, p.polcmd <> 'r' FROM pg_policy p JOIN ({TABLES}) t ON t.oid = p.polrelid
WHERE p.polroles = ARRAY[%(role)s::oid]
  AND (starts_with(p.polname, '{ONE_NAMESPACE}') OR starts_with(p.polname, '{ALL_NAMESPACES}'))"""

_OPEN_TO_PUBLIC = f"""
SELECT FROM ({TABLES}) t
WHERE NOT t.relrowsecurity AND (has_table_privilege('public', t.oid, 'DELETE')
                                OR has_any_column_privilege('public', t.oid, 'SELECT, INSERT, UPDATE'))"""

# What would take a role past its policies, in itself or in a role that it can become.
_WAYS_AROUND = f"""
WITH tables AS ({TABLES}), reasons AS (
    SELECT r.oid, r.rolname, CASE
        WHEN r.rolsuper THEN 'is a superuser'
        WHEN r.rolbypassrls THEN 'has BYPASSRLS'
        WHEN r.rolreplication THEN 'has REPLICATION'
        WHEN r.rolcreaterole AND current_setting('server_version_num')::int < 160000 THEN 'has CREATEROLE'
        WHEN r.oid IN (SELECT relowner FROM tables) THEN 'owns the tables'
        WHEN r.oid = (SELECT nspowner FROM pg_namespace WHERE nspname = 'pgmemory') THEN 'owns the schema'
        WHEN r.rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program')
            THEN 'can reach the server''s files'
        WHEN EXISTS (SELECT FROM tables t WHERE has_table_privilege(r.oid, t.oid, 'TRUNCATE, TRIGGER, REFERENCES'))
            THEN 'has TRUNCATE, TRIGGER or REFERENCES on the tables'
        WHEN EXISTS (SELECT FROM pg_policy p JOIN tables t ON t.oid = p.polrelid
                     WHERE p.polpermissive AND p.polroles && ARRAY[0, r.oid]::oid[]
                       AND NOT starts_with(p.polname, '{ONE_NAMESPACE}'))
            THEN 'has a policy that is not limited to one namespace'
        WHEN has_any_column_privilege(r.oid, 'pgmemory.api_keys', 'SELECT, INSERT, UPDATE')
             OR has_table_privilege(r.oid, 'pgmemory.api_keys', 'DELETE, TRUNCATE, TRIGGER')
            THEN 'has privileges on pgmemory.api_keys'
        END AS reason
    FROM pg_roles r WHERE pg_has_role(%(role)s::oid, r.oid, 'MEMBER')
)
SELECT rolname::text, reason FROM reasons WHERE reason IS NOT NULL
ORDER BY (oid = %(role)s::oid) = (reason = 'is a superuser') DESC LIMIT 1"""
# The role's groups that open a namespace to it, by a policy or by privileges on an unsecured table.
_THROUGH_GROUPS = f"""
SELECT g.rolname::text FROM pg_roles g, pg_class t
WHERE t.oid = 'pgmemory.messages'::regclass
  AND g.oid <> %(role)s::oid AND pg_has_role(%(role)s::oid, g.oid, 'MEMBER')
  AND CASE WHEN t.relrowsecurity THEN EXISTS (
      SELECT FROM pg_policy p WHERE p.polrelid = t.oid AND g.oid = ANY(p.polroles)
        AND (p.polcmd <> 'r' OR NOT %(writing)s)
        AND (p.polname ^@ ANY(%(prefixes)s::text[]) OR NOT p.polname ^@ '{ONE_NAMESPACE}'))
      ELSE has_table_privilege(g.oid, t.oid, CASE WHEN %(writing)s THEN 'INSERT' ELSE 'SELECT' END) END
ORDER BY 1"""
_PGVECTOR = """
SELECT extnamespace::regnamespace::text, has_schema_privilege(%(role)s::oid, extnamespace, 'USAGE'),
       has_schema_privilege(extnamespace, 'USAGE WITH GRANT OPTION')
FROM pg_extension WHERE extname = 'vector'"""
_MAY_GRANT_SCHEMA = """
SELECT has_schema_privilege('pgmemory', 'USAGE WITH GRANT OPTION'),
       has_schema_privilege(%(role)s::oid, 'pgmemory', 'USAGE')"""

# Everybody queues behind a change of policy that is waiting for its lock, so it does not wait for long.
_LOCK = f"""
SELECT {locks.acquire(locks.GRANTS)};
SET LOCAL lock_timeout = '3s'; SET LOCAL enable_seqscan TO DEFAULT; SET LOCAL jit = off"""


@dataclass(frozen=True)
class Granted:
    # Other roles that had privileges before row security was turned on, and still see every namespace.
    unrestricted: list[str]
    # Whether the role could see every namespace until now.
    narrowed: bool
    # After a read-only grant, the roles whose membership still lets it write there.
    groups: list[str]


@dataclass(frozen=True)
class Revoked:
    had_grant: bool
    # The roles whose membership still lets it in.
    groups: list[str]


def grant(pool: Pool, role: str, namespaces: Sequence[str] | None, *, read_only: bool) -> Granted:
    """Set the role's access to these namespaces, and keep it out of those it was not granted. None means all."""
    return _change(pool, role, lambda access: access.grant(_checked(namespaces), read_only))


def revoke(pool: Pool, role: str, namespaces: Sequence[str] | None) -> Revoked:
    """End the role's access to these namespaces, or with None to all."""
    return _change(pool, role, lambda access: access.revoke(_checked(namespaces)))


def _checked(namespaces: Sequence[str] | None) -> list[str] | None:
    return None if namespaces is None else [checks.identifier(name, "namespace") for name in set(namespaces)]


def _change(pool: Pool, role: str, change: Callable[["_Access"], T]) -> T:
    def work(session: Session) -> T:
        try:
            session.script(_LOCK)
            return change(_Access(session, checks.identifier(role, "the role")))
        except errors.LockNotAvailable as error:
            raise Conflict(
                "a long transaction or an index build is using pgmemory's tables, so nothing was changed; "
                "try again when it has ended"
            ) from error

    return pool.transaction(work, idempotent=True)


class _Access:
    """One role's policies and privileges, within a transaction."""

    def __init__(self, session: Session, role: str) -> None:
        self._session = session
        self._name = role
        self._role = _quoted(role)
        [(owner, is_owner)] = session.script(_OWNER)
        if not is_owner:
            raise Unavailable(f"only the owner of pgmemory's tables can do this; connect as {_quoted(owner)}")
        found = session.read("SELECT oid FROM pg_roles WHERE rolname::text = %(name)s", {"name": role})
        if not found:
            raise NotFound(f"there is no role {self._role}; make it with CREATE ROLE {self._role} LOGIN")
        self._params = {"role": found[0][0]}
        self._secured = {row[1]: row[4] for row in session.script(f"{TABLES} ORDER BY c.oid")}
        self._owns = session.read(
            "SELECT pg_has_role(%(role)s::oid, %(owner)s::name, 'USAGE')", self._params | {"owner": owner}
        )[0][0]

    def grant(self, namespaces: list[str] | None, read_only: bool) -> Granted:
        if self._name == "pg_read_all_data" and not read_only:
            raise InvalidInput("every member of pg_read_all_data would be able to write; add --read-only")
        if self._owns:
            self._require_confined()
        others = [] if namespaces is None else self._turn_on_row_security()
        narrowed = self._drop_policies("" if namespaces is None else ALL_NAMESPACES)
        for namespace in [None] if namespaces is None else namespaces:
            self._drop_policies(policy_prefix(namespace))
            for table in self._secured:
                self._create_policy(self._name, table, namespace, read_only)
        self._set_privileges()
        self._open_schemas()
        if namespaces is not None:
            self._require_confined()
        return Granted(
            unrestricted=[name for name in others if name != self._name],
            narrowed=narrowed and namespaces is not None,
            groups=self._groups(namespaces, writing=True) if read_only else [],
        )

    def revoke(self, namespaces: list[str] | None) -> Revoked:
        if self._owns:
            self._require_confined()
        names = [name for name, _, _ in self._session.read(_POLICIES, self._params)]
        if namespaces is not None:
            unsecured = not all(self._secured.values()) and self._may_read()
            if unsecured or any(name.startswith(ALL_NAMESPACES) for name in names):
                raise InvalidInput(
                    f"role {self._role} can use every namespace; grant it those that it should keep, "
                    "or revoke with --all-namespaces"
                )
        had = namespaces is None and self._may_read()
        for prefix in [""] if namespaces is None else map(policy_prefix, namespaces):
            had = self._drop_policies(prefix) or had
        if had:
            self._set_privileges()
        return Revoked(had, self._groups(namespaces, writing=False))

    def _groups(self, namespaces: list[str] | None, *, writing: bool) -> list[str]:
        prefixes = [""] if namespaces is None else [policy_prefix(name) for name in namespaces]
        params = self._params | {"prefixes": prefixes, "writing": writing}
        return [name for (name,) in self._session.read(_THROUGH_GROUPS, params)]

    def _may_read(self) -> bool:
        query = "SELECT has_table_privilege(%(role)s::oid, 'pgmemory.messages', 'SELECT')"
        return bool(self._session.read(query, self._params)[0][0])

    def _turn_on_row_security(self) -> list[str]:
        """Names the roles that would have lost sight of every row, and so get a policy for all namespaces."""
        session = self._session
        if session.script(_OPEN_TO_PUBLIC):
            raise InvalidInput(
                "every role may use pgmemory's tables, so none can be kept to a namespace; run REVOKE ALL ON ALL "
                "TABLES IN SCHEMA pgmemory FROM PUBLIC, and grant each role what it needs"
            )
        exposed = session.script(f"{WITHOUT_POLICY} AND NOT t.relrowsecurity")
        for role, table, _ in exposed:
            # Its privileges still decide whether it writes.
            self._create_policy(role, table, None, read_only=role == "pg_read_all_data")
        for table, secured in self._secured.items():
            if not secured:
                session.script(f"ALTER TABLE {_ours(table)} ENABLE ROW LEVEL SECURITY")
        return sorted({role for role, _, _ in exposed})

    def _create_policy(self, role: str, table: str, namespace: str | None, read_only: bool) -> None:
        # The name says nothing of the role, which may be renamed.
        name = policy_prefix(namespace) + secrets.token_hex(8)
        rows = "true" if namespace is None else _ONLY.format(namespace).as_string()
        self._session.script(
            f"CREATE POLICY {name} ON {_ours(table)} FOR {'SELECT' if read_only else 'ALL'} "
            f"TO {_quoted(role)} USING ({rows})"
        )

    def _drop_policies(self, prefix: str) -> bool:
        found = [row for row in self._session.read(_POLICIES, self._params) if row[0].startswith(prefix)]
        for name, table, _ in found:
            self._session.script(f"DROP POLICY {_quoted(name)} ON {_ours(table)}")
        return bool(found)

    def _set_privileges(self) -> None:
        """Exactly those that its policies call for. Never TRUNCATE, which no policy limits."""
        session, role = self._session, self._role
        writes = [writes for _, _, writes in session.read(_POLICIES, self._params)]
        tables = ", ".join(map(_ours, self._secured))
        readable = ", ".join(_ours(name) for (name,) in [("alembic_version",), *session.script(_VIEWS)])
        functions = ", ".join(name for (name,) in session.script(_FUNCTIONS))
        session.script(f"REVOKE ALL ON {tables}, {readable}, pgmemory.api_keys FROM {role}")
        if not writes:
            session.script(f"REVOKE ALL ON FUNCTION {functions} FROM {role}")
            session.script(f"REVOKE ALL ON SCHEMA pgmemory FROM {role}")
            return
        session.script(f"GRANT SELECT ON {tables}, {readable} TO {role}")
        session.script(f"GRANT EXECUTE ON FUNCTION {functions} TO {role}")
        if any(writes):
            session.script(f"GRANT INSERT, UPDATE, DELETE ON {tables} TO {role}")

    def _open_schemas(self) -> None:
        session = self._session
        [(may_grant, may_use)] = session.read(_MAY_GRANT_SCHEMA, self._params)
        for schema, usable, grantable in [
            ("pgmemory", may_use, may_grant),
            *session.read(_PGVECTOR, self._params),
        ]:
            statement = f"GRANT USAGE ON SCHEMA {schema} TO {self._role};"
            if not usable and not grantable:
                raise Unavailable(
                    f"role {self._role} needs schema {schema}, which this role cannot open to it; have an "
                    f"administrator run: {statement}"
                )
            if not usable:
                session.script(statement)

    def _require_confined(self) -> None:
        for name, reason in self._session.read(_WAYS_AROUND, self._params):
            who = "it" if name == self._name else f"it is a member of {_quoted(name)}, which"
            raise InvalidInput(
                f"the access of role {self._role} cannot be limited, as {who} {reason}; take that away, or use "
                "a role of its own, made by CREATE ROLE name LOGIN"
            )


def _quoted(name: str) -> str:
    return sql.Identifier(name).as_string()


def _ours(name: str) -> str:
    return f"pgmemory.{_quoted(name)}"
