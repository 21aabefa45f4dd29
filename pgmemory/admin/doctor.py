"""What `pgmemory doctor` checks. It changes nothing in the database."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import replace
from types import EllipsisType

from pgmemory.admin import integrity
from pgmemory.admin.finding import Finding, Status
from pgmemory.db import opening
from pgmemory.db.opening import Server, SetupProblem
from pgmemory.db.pool import Pool
from pgmemory.db.target import locate, open_target
from pgmemory.embedders.encoder import Encoder
from pgmemory.errors import InvalidInput, PgMemoryError
from pgmemory.queries.base.access import table_access
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.indexing.embeddings import FACTS, MESSAGES, Embedded
from pgmemory.queries.indexing.namespaces import NamespaceQueries
from pgmemory.schema import migrate
from pgmemory.upkeep import indexes, retention

_SETTINGS = """
SELECT current_setting('server_version'), pg_is_in_recovery(),
       current_setting('fsync')::boolean, current_setting('autovacuum')::boolean"""
_MAY_MIGRATE = """
SELECT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user),
       coalesce((SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = 'pgmemory'),
                has_database_privilege(current_database(), 'CREATE'))"""

_HERE = "namespace = %(namespace)s"
_SPENT = f"SELECT sum(call_count), sum(input_tokens), sum(output_tokens) FROM pgmemory.learning_usage WHERE {_HERE}"
_BACKLOG = f"SELECT coalesce(sum(message_count), 0), count(*) FROM pgmemory.learning_backlog WHERE {_HERE}"
_FAILED = f"""
SELECT thread_id, attempts, is_parked, error, count(*) OVER () FROM pgmemory.learning_backlog
WHERE {_HERE} AND error IS NOT NULL ORDER BY attempts DESC, thread_id LIMIT 10"""


def diagnose(
    location: str | None, namespace: str, encoder: Encoder | EllipsisType | None, *, all_namespaces: bool
) -> Iterator[Finding]:
    """The findings, up to the first fault that makes further checks pointless."""
    try:
        place = locate(location)
        if not isinstance(place, str) and place.status().version is None:
            fix = f"check the location, or create it: pgmemory migrate --url {shlex.quote(str(place.folder))}"
            # A folder that was named, and is not there, is more likely a slip than a first run.
            named = location is not None or os.environ.get("PGMEMORY_URL")
            status: Status = "fault" if named and not place.folder.exists() else "warning"
            yield Finding("connection", status, f"there is no store in {place.folder} yet", fix)
            return
        pool = Pool(open_target(location))
        try:
            yield from _examine(Scope(pool, namespace, encoder, pool), all_namespaces)
        finally:
            pool.close()
    except PgMemoryError as error:
        yield _from_error("connection", "fault", error, "or name another --url or PGMEMORY_URL")


def _examine(scope: Scope, all_namespaces: bool) -> Iterator[Finding]:
    pool = scope.pool
    server = opening.inspect(pool)
    through = ", through a pooler" if server.behind_pooler else ""
    yield Finding("connection", "ok", f"database {server.database!r} as role {server.role!r}{through}")
    if problem := opening.setup_problem(server):
        yield _fault(problem)
        return
    yield from _versions(pool, server)
    if server.revision != migrate.REVISION:
        yield from _before_migrating(pool, server)
        return
    opening.establish(pool, server)
    present = integrity.present_objects(pool)
    if lost := integrity.lost_tables(present):
        yield lost
        return
    yield from integrity.schema_findings(pool, server, present)
    yield from integrity.security_findings(pool)
    names = NamespaceQueries(scope).all() if all_namespaces else [scope.namespace]
    for name in names:
        yield from _namespace(replace(scope, namespace=name), server)


def _fault(problem: SetupProblem) -> Finding:
    return Finding(problem.subject, "fault", problem.cause, problem.fix)


def _from_error(check: str, status: Status, error: PgMemoryError, alternative: str) -> Finding:
    """Most errors read "cause; fix"."""
    cause, _, fix = str(error).rpartition("; ")
    if not cause:
        cause, fix = fix, "do as that says"
    return Finding(check, status, cause, f"{fix}, {alternative}")


def _versions(pool: Pool, server: Server) -> Iterator[Finding]:
    [(version, standby, fsync, autovacuum)] = pool.read(_SETTINGS, {})
    yield Finding("server", "ok", f"PostgreSQL {version}{', a read-only standby' if standby else ''}")
    for setting, is_on, risk in (
        ("fsync", fsync, "a power cut can corrupt the database"),
        ("autovacuum", autovacuum, "tables grow and searches slow down"),
    ):
        if not is_on:
            fix = server.administer(f"ALTER SYSTEM SET {setting} = on; SELECT pg_reload_conf();")
            yield Finding("server", "warning", f"{setting} is off, so {risk}", fix)
    if server.pgvector:
        yield Finding("pgvector", "ok", f"{server.pgvector}, in schema {server.pgvector_schema}")


def _before_migrating(pool: Pool, server: Server) -> Iterator[Finding]:
    [(superuser, may_create)] = pool.read(_MAY_MIGRATE, {})
    if server.pgvector is None and (problem := opening.pgvector_not_on_offer(pool, server)):
        yield _fault(problem)
    elif server.revision is None and not (superuser or (may_create and server.pgvector)):
        lacking = "the schema" if server.pgvector else "pgvector and the schema"
        message = f"role {server.quoted_role} may be unable to create {lacking}"
        yield Finding("privileges", "warning", message, opening.preparation(server))
    yield _fault(opening.outdated(server))


def _namespace(scope: Scope, server: Server) -> Iterator[Finding]:
    here, option = f"namespace {scope.namespace!r}", f"--namespace {shlex.quote(scope.namespace)}"
    access = table_access(scope.db, scope.namespace)
    grant = f"have the schema's owner run: pgmemory grant {shlex.quote(server.role)} {option}"
    if unreadable := [table for table, reads, _ in access if not reads]:
        what = "" if len(unreadable) == len(access) else f"{', '.join(unreadable)} in "
        yield Finding("privileges", "fault", f"this role cannot read {what}{here}", grant)
        return
    unwritable = [table for table, _, writes in access if not writes]
    if 0 < len(unwritable) < len(access):
        yield Finding(
            "privileges", "fault", f"this role cannot write {', '.join(unwritable)} in {here}", grant
        )
    else:
        yield Finding("privileges", "ok", f"{'reads' if unwritable else 'reads and writes'} {here}")

    yield from _vectors(scope, here, option)
    yield from _learning(scope, here, option)
    yield _retention(scope, here, option)
    # Fewer cost a search under three milliseconds.
    if (unsigned := indexes.count_unsigned(scope)) >= 1000:
        message = f"{unsigned} vectors in {here} are not indexed yet, so searches are slower"
        yield Finding("indexes", "warning", message, f"run: pgmemory maintain {option} --embedder none")
    elif NamespaceQueries(scope).has_stale_words():
        message = (
            f"an older version indexed the words in {here}, so a search misses some, such as tool calls'"
        )
        yield Finding("indexes", "warning", message, f"run: pgmemory maintain {option} --embedder none")
    else:
        yield Finding("indexes", "ok", f"the vectors in {here} are indexed")


def _learning(scope: Scope, here: str, option: str) -> Iterator[Finding]:
    """Nothing where no learner has run."""
    [(calls, read, written)] = scope.db.read(_SPENT, scope.params)
    if not calls:
        return
    [(messages, threads)] = scope.db.read(_BACKLOG, scope.params)
    spent = f"{calls:,} call(s) have cost {read:,} input and {written:,} output tokens"
    yield Finding(
        "learning", "ok", f"{messages:,} message(s) in {threads:,} thread(s) of {here} wait; {spent}"
    )
    for thread_id, attempts, is_parked, error, total in scope.db.read(_FAILED, scope.params):
        among = f" (one of {total:,})" if total > 1 else ""
        state = f"{'is parked' if is_parked else 'will be tried again'} after {attempts} failure(s)"
        yield Finding(
            "learning",
            "warning",
            f"a batch of thread {thread_id!r}{among} {state if attempts else 'waits for the model'}: {error}",
            f"mend the cause, then run: pgmemory maintain {option} --retry",
        )


def _retention(scope: Scope, here: str, option: str) -> Finding:
    if (policy := retention.policy_of(scope)) is None:
        return Finding("retention", "ok", f"conversations in {here} are kept until they are deleted")
    # A thread that goes on is swept only once a day.
    if late := retention.count_due(scope, retention.Policy(policy.days + 2, keep_facts=True)).messages:
        message = f"in {here}, {policy}, but {late:,} message(s) are over two days past that"
        return Finding(
            "retention", "warning", message, f"keep this running: pgmemory maintain {option} --every 1"
        )
    return Finding("retention", "ok", f"in {here}, {policy}")


def _vectors(scope: Scope, here: str, option: str) -> Iterator[Finding]:
    try:
        scope = scope.with_model()
    except InvalidInput as error:
        yield Finding("vectors", "warning", *str(error).split("; ", 1))
        return
    if scope.encoder is None:
        yield Finding("vectors", "ok", "not checked, as there is no embedder")
        return
    model = scope.encoder.name
    stored = scope.db.read(
        " UNION ".join(
            f"SELECT model, dimensions FROM {table.vectors} WHERE namespace = %(namespace)s AND dimensions > 0"
            for table in (MESSAGES, FACTS)
        ),
        {"namespace": scope.namespace},
    )
    # The stored width spares loading the model, and perhaps downloading it.
    widths = [width for name, width in stored if name == model]
    try:
        width = scope.encoder.dimensions() if len(widths) > 1 else max(widths, default=0)
    except PgMemoryError as error:
        yield _from_error("vectors", "warning", error, "or name another --embedder")
        return
    messages, facts = (_lacking(scope, table, model, width) for table in (MESSAGES, FACTS))
    if not messages and not facts:
        yield Finding("vectors", "ok", f"nothing in {here} lacks a vector from {model}")
        return
    fix = f"with this embedder, run: pgmemory maintain {option}"
    if others := sorted({name for name, _ in stored} - {model}):
        fix = f"if your application uses {' or '.join(others)}, name that with --embedder; otherwise, {fix}"
    message = f"{messages} message(s) and {facts} fact(s) in {here} have no vector from {model}"
    yield Finding("vectors", "warning", message, fix)


def _lacking(scope: Scope, table: Embedded, model: str, width: int) -> int:
    statement = (
        f"SELECT count(*) FROM {table.texts} m WHERE m.namespace = %(namespace)s AND {table.lacks_vector}"
    )
    return int(
        scope.db.read(statement, {"namespace": scope.namespace, "model": model, "dimensions": width})[0][0]
    )
