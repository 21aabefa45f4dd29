"""Building and dropping the HNSW indexes that large namespaces get."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from pgmemory.db import cancel
from pgmemory.db.opening import version_tuple
from pgmemory.db.session import Session
from pgmemory.errors import PgMemoryError
from pgmemory.repositories.scope import Scope, logger
from pgmemory.repositories.similarity import INDEX_THRESHOLD, SimilarityRepository
from pgmemory.search.nearest import INDEX_PREFIX, VectorSpace, index_prefix

# Every insert of a vector tests each index's predicate, in whichever namespace it is.
MAX_INDEXES = 24
MAX_INDEXED_DIMENSIONS = 4000
# From this size, pgvector's 16 links for each vector leave about 1% of them out of any search's reach.
DENSE_GRAPH = 100_000
LINKS, DENSE_LINKS = 16, 32
MAX_BUILD_KB = 1024 * 1024

Report = Callable[[int, int], None]

_SPACES = """
SELECT model, dimensions, count(*) FROM pgmemory.embeddings
WHERE namespace = %(namespace)s AND dimensions > 0 GROUP BY 1, 2"""
_INDEXES = f"""
SELECT c.relname::text, i.indisvalid, c.reltuples, 'm={LINKS}' = ANY(c.reloptions)
FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
WHERE i.indrelid = 'pgmemory.embeddings'::regclass AND starts_with(c.relname, '{INDEX_PREFIX}')"""
_MAY_BUILD = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'pgmemory.embeddings'::regclass"
_BUILDS = """
FROM pg_stat_progress_create_index WHERE datname = current_database() AND relid = 'pgmemory.embeddings'::regclass"""
# A killed client's build goes on in the server, so that is waited for too.
_TRY_TURN = f"""
BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 0;
SELECT pg_try_advisory_xact_lock(hashtextextended('pgmemory indexes', 0)) AND NOT EXISTS (SELECT {_BUILDS})"""
_BUILD_SETTINGS = """
SELECT set_config('statement_timeout', '0', false), set_config('lock_timeout', '5min', false),
       set_config('maintenance_work_mem', greatest(setting::bigint, {kilobytes})::text, false)
FROM pg_settings WHERE name = 'maintenance_work_mem'"""


@dataclass(frozen=True)
class _Changes:
    drop: list[str]
    build: list[tuple[VectorSpace, int]]
    outgrown: list[tuple[VectorSpace, int]]


class IndexRepository:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def missing(self) -> list[VectorSpace]:
        """The namespace's spaces that have no index, and that `reconcile` would give one."""
        return [space for space, _ in self._changes(self._sizes()).build]

    def reconcile(self, report: Report | None = None) -> tuple[int, int]:
        """Give the namespace the indexes that it should have. Counts those built and those dropped."""
        sizes = self._sizes()
        changes = self._changes(sizes)
        if not (changes.drop or changes.build or changes.outgrown) or not self._may_build():
            return 0, 0
        with self._turn() as session:
            changes = self._changes(sizes)  # another maintain() may have had its turn meanwhile
            self._drop(session, changes.drop)
            for space, size in changes.build:
                self._build(session, space.index_name, space, size, report)
            for space, size in changes.outgrown:
                self._replace(session, space, size, report)
        replaced = len(changes.outgrown)
        return len(changes.build) + replaced, len(changes.drop) + replaced

    def drop_orphans(self, namespaces: list[str]) -> int:
        """Drop the indexes of namespaces other than these."""
        prefixes = tuple(map(index_prefix, namespaces))
        orphans = [name for name, *_ in self._scope.db.read(_INDEXES, {}) if not name.startswith(prefixes)]
        # A role that does not own the table may not see every namespace either.
        if not orphans or not self._scope.db.read(_MAY_BUILD, {})[0][0]:
            return 0
        with self._turn() as session:
            self._drop(session, orphans)
        return len(orphans)

    def _sizes(self) -> dict[VectorSpace, int]:
        namespace = self._scope.namespace
        found = self._scope.db.read(_SPACES, {"namespace": namespace})
        return {
            VectorSpace(namespace, model, width): n
            for model, width, n in found
            if width <= MAX_INDEXED_DIMENSIONS
        }

    def _changes(self, sizes: dict[VectorSpace, int]) -> _Changes:
        # An index stays until its namespace has halved, or one twice its size needs the place, so that
        # none is built and dropped over and over.
        ours = index_prefix(self._scope.namespace)
        worth_keeping = {space.index_name for space, size in sizes.items() if size >= INDEX_THRESHOLD / 2}
        drop, kept, sparse = [], {}, set()
        for name, valid, rows, few_links in self._scope.db.read(_INDEXES, {}):
            if valid and (name in worth_keeping or not name.startswith(ours)):
                kept[name] = rows
                if few_links:
                    sparse.add(name)
            else:
                drop.append(name)  # an invalid one is what an interrupted build leaves
        build = []
        for space, size in sorted(sizes.items(), key=lambda item: -item[1]):
            if size < INDEX_THRESHOLD or space.index_name in kept:
                continue
            if len(kept) >= MAX_INDEXES:
                smallest = min(kept, key=kept.__getitem__)
                if size < 2 * max(kept[smallest], INDEX_THRESHOLD):
                    continue
                drop.append(smallest)
                del kept[smallest]
            build.append((space, size))
            kept[space.index_name] = size
        sparse.difference_update(drop)
        outgrown = [
            (space, n) for space, n in sizes.items() if n >= DENSE_GRAPH and space.index_name in sparse
        ]
        return _Changes(drop, build, outgrown)

    def _may_build(self) -> bool:
        [(may,)] = self._scope.db.read(_MAY_BUILD, {})
        if not may:
            logger.warning(
                "Only the owner of pgmemory's tables can change indexes; run maintain as that role."
            )
        return bool(may)

    @contextmanager
    def _turn(self) -> Iterator[Session]:
        """A connection on which nobody else is changing indexes: two concurrent builds would deadlock.

        A concurrent build cannot run in a transaction, and a pooler rules out a session's lock, so a second
        connection holds the lock. It polls, since a build waits for every statement older than itself.
        """
        pool = self._scope.pool
        with pool.session(dedicated=True) as guard:
            while not guard.script(_TRY_TURN)[0][0]:
                guard.script("ROLLBACK")
                cancel.sleep(0.2)
            try:
                with pool.session(dedicated=True) as session:
                    yield session
            finally:
                SimilarityRepository(self._scope).forget_indexes()

    def _drop(self, session: Session, names: list[str]) -> None:
        for name in names:
            session.script(
                f'DROP INDEX CONCURRENTLY IF EXISTS pgmemory."{name.replace(chr(34), 2 * chr(34))}"'
            )

    def _replace(self, session: Session, space: VectorSpace, size: int, report: Report | None) -> None:
        """The old index serves until the new one is whole. The next run drops what an interruption leaves."""
        name = space.index_name
        self._build(session, f"{name}_new", space, size, report)
        with session.connection.transaction():  # one at a time, since Citus forwards a statement's whole text
            session.script(f"ALTER INDEX pgmemory.{name} RENAME TO {name}_old")
            session.script(f"ALTER INDEX pgmemory.{name}_new RENAME TO {name}")
        self._drop(session, [f"{name}_old"])

    def _build(
        self, session: Session, name: str, space: VectorSpace, size: int, report: Report | None
    ) -> None:
        logger.info("Building an index on %d vectors of namespace %r.", size, space.namespace)
        links = DENSE_LINKS if size >= DENSE_GRAPH else LINKS
        if self._scope.pool.prepare:  # no pooler: the settings end with this connection
            # A graph that does not fit in memory builds many times slower.
            kilobytes = min(size * (2 * space.dimensions + 64 * links) // 1024, MAX_BUILD_KB)
            session.script(_BUILD_SETTINGS.format(kilobytes=kilobytes))
        [(pgvector,)] = session.script("SELECT extversion FROM pg_extension WHERE extname = 'vector'")
        serial = version_tuple(pgvector) < (0, 8, 2)  # which mended a flaw in parallel builds
        if serial:
            session.script("ALTER TABLE pgmemory.embeddings SET (parallel_workers = 0)")
        vector = session.vector
        with self._reporting(report, size):
            session.change(
                f"CREATE INDEX CONCURRENTLY {name} ON pgmemory.embeddings "
                f"USING hnsw ((embedding::{vector.type}({space.dimensions})) {vector.opclass}) "
                f"WITH (m = {links}) WHERE {space.predicate}",
                {},
            )
        if serial:
            session.script("ALTER TABLE pgmemory.embeddings RESET (parallel_workers)")
        # The planner takes the index only if it knows that the namespace is large.
        session.script("ANALYZE pgmemory.embeddings, pgmemory.messages")

    @contextmanager
    def _reporting(self, report: Report | None, size: int) -> Iterator[None]:
        if report is None:
            yield
            return
        finished = threading.Event()

        def poll() -> None:
            while not finished.wait(0.5):
                with suppress(PgMemoryError):
                    for (done,) in self._scope.pool.read(
                        f"SELECT tuples_done {_BUILDS} AND tuples_done > 0", {}
                    ):
                        report(min(done, size), size)

        report(0, size)
        poller = threading.Thread(target=poll, daemon=True)
        poller.start()
        try:
            yield
        finally:
            finished.set()
            poller.join()
        report(size, size)
