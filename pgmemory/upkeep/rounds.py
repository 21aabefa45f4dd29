"""One round of the background loop. It goes by marks and indexes, so an idle one is one statement at any size."""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from pgmemory.db.session import Row
from pgmemory.errors import EmbeddingError, InvalidInput, PgMemoryError
from pgmemory.queries.base import embedding_model, fragments
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.indexing import backlog
from pgmemory.queries.indexing.backlog import Backlog
from pgmemory.queries.indexing.embeddings import (
    BATCH,
    EMBEDDED_TEXT,
    FACTS,
    MESSAGES,
    Embedded,
    EmbeddingWriter,
)
from pgmemory.queries.indexing.namespaces import NamespaceQueries
from pgmemory.queries.indexing.words import WordStatistics
from pgmemory.queries.queue.leases import Lease
from pgmemory.upkeep import indexes, retention
from pgmemory.upkeep.maintenance import Maintenance
from pgmemory.upkeep.sweeping import sweep_expired

# A step that reads much is not run again until this many times its duration has passed.
_REST = 100
_SLOW_SECONDS = 60
# How long a text that the model rejects is left alone.
_REJECTED_SECONDS = 3600
# How often the retention policy is applied to all that is old, and not only to what has just become so.
_RETENTION_SECONDS = 3600
# So that a large backlog in one namespace does not hold up the others.
_BATCHES_A_ROUND = 8

_HERE = "namespace = %(namespace)s"
_THREADS = f"FROM pgmemory.threads WHERE {_HERE} AND kind = 'conversation'"
_PROBE = f"""
SELECT coalesce(least((SELECT min(expires_at) FROM pgmemory.messages WHERE {_HERE}),
                      (SELECT min(expires_at) FROM pgmemory.facts WHERE {_HERE})) <= statement_timestamp(), false),
       EXISTS (SELECT FROM pgmemory.namespaces WHERE {_HERE} AND stale_words),
       EXISTS (SELECT {indexes.UNSIGNED}),
       (SELECT min(id) FROM pgmemory.facts WHERE {_HERE} AND needs_vector) IS NOT NULL,
       (SELECT max(created_at) FROM pgmemory.messages m WHERE {_HERE} AND {fragments.conversation()}),
       (SELECT counted_at FROM pgmemory.namespaces WHERE {_HERE}),
       {retention.NEWEST_OLD},
       ARRAY[(SELECT min(caught_up_with) {_THREADS}), (SELECT max(caught_up_with) {_THREADS}),
             (SELECT model FROM pgmemory.namespaces WHERE {_HERE})]"""

_NOT_REJECTED = "ROW({})::text <> ALL(%(rejected)s::text[])"
_MESSAGES = f"""
SELECT lacking.* FROM ({backlog.behind(one_thread=False)}) t, LATERAL (
    SELECT ROW(m.thread_id, m.seq)::text, m.thread_id, m.seq, {EMBEDDED_TEXT} FROM pgmemory.messages m
    WHERE m.{_HERE} AND m.thread_id = t.id AND m.seq > t.through AND {MESSAGES.lacks_vector}
      AND {_NOT_REJECTED.format(MESSAGES.columns)} ORDER BY m.seq OFFSET 0) lacking
LIMIT {BATCH}"""
_FACTS = f"""
SELECT ROW(m.id)::text, m.id, {EMBEDDED_TEXT} FROM pgmemory.facts m
WHERE m.{_HERE} AND m.needs_vector AND {FACTS.lacks_vector} AND {_NOT_REJECTED.format(FACTS.columns)} LIMIT {BATCH}"""
_IS_BEHIND = f"SELECT 1 WHERE {backlog.any_behind(one_thread=False)}"


class _Due(NamedTuple):
    expired: bool
    stale_words: bool
    unsigned: bool
    facts: bool
    newest: datetime | None
    counted_at: datetime | None
    newest_old: datetime | None
    models: list[str | None]  # the first and last of those that its threads have caught up with, and its own


class Rounds:
    """It remembers what it has lately done, so one of it serves a loop."""

    def __init__(
        self, scope: Scope, on_error: Callable[[PgMemoryError], None], *, all_namespaces: bool
    ) -> None:
        self._scope, self._on_error, self._all_namespaces = scope, on_error, all_namespaces
        self._names = [scope.namespace]
        self._not_before: dict[Hashable, float] = {}
        self._rejected: dict[str, dict[str, float]] = {}
        # By namespace: the newest message when its words were last looked at. None if it has changed otherwise.
        self._counted: dict[str, datetime | None] = {}
        # By namespace: the newest old message that the retention policy left, such as a document.
        self._spared: dict[str, datetime] = {}
        # By namespace: `_Due.models`, when no thread was behind.
        self._caught_up: dict[str, list[str | None]] = {}

    def namespaces(self) -> list[str]:
        if self._all_namespaces and self._is_due("namespaces"):
            with self._paced("namespaces"):
                self._names = NamespaceQueries(self._scope).all()
        return self._names

    def run(self) -> Counter[str]:
        done = Counter[str]()
        for name, *due in NamespaceQueries(self._scope).in_each(self.namespaces(), _PROBE, {}):
            with self._carrying_on():
                self._namespace(replace(self._scope, namespace=name), _Due(*due), done)
        if self._is_due("indexes"):
            with self._carrying_on(), self._paced("indexes", _SLOW_SECONDS, rest=1):
                done["indexes_built"], done["indexes_dropped"] = indexes.build_missing(self._scope.pool)
                indexes.vacuum(self._scope.pool)
        return done

    def _namespace(self, scope: Scope, due: _Due, done: Counter[str]) -> None:
        name = scope.namespace
        if due.expired and self._is_due(("sweep", name)):
            with self._carrying_on():
                done["expired"] += (count := sum(sweep_expired(scope)))
                self._counted[name] = None
                # Nothing went if a user's own foreign key holds the rows, which was logged.
                self._not_before["sweep", name] = time.monotonic() + (0 if count else _SLOW_SECONDS)
        if due.newest_old is not None:
            with self._carrying_on():
                self._retain(scope, due.newest_old, done)
        may_lack_vectors = due.facts or (due.newest and due.models != self._caught_up.get(name))
        if scope.embedder is not None and may_lack_vectors and self._is_due(("embed", name)):
            with self._carrying_on(), self._paced(("embed", name), rest=0, after_error=5):
                self._embed(scope.with_model(), due, done)
        if due.unsigned:
            sum(indexes.sign(scope))
        if due.stale_words:
            sum(NamespaceQueries(scope).reindex())
        is_counted = due.counted_at and due.newest and due.newest <= due.counted_at
        counted = self._counted.setdefault(name, due.newest if is_counted else None)
        if counted != due.newest and self._is_due(("words", name)):
            with self._paced(("words", name)):
                WordStatistics(scope).refresh()
                self._counted[name] = due.newest

    def _retain(self, scope: Scope, newest_old: datetime, done: Counter[str]) -> None:
        name, spared = scope.namespace, self._spared.get(scope.namespace)
        if spared is None or self._is_due(("retention", name)):
            with self._paced(("retention", name), _RETENTION_SECONDS):
                count = sum(retention.enforce(scope))
        elif newest_old != spared:
            count = sum(retention.enforce(scope, since=spared))
        else:
            return
        self._spared[name] = retention.newest_left(scope, newest_old) if count else newest_old
        if count:
            done["expired"] += count
            self._counted[name] = None

    def _embed(self, scope: Scope, due: _Due, done: Counter[str]) -> None:
        encoder = scope.require_encoder()
        params = scope.params | {
            "model": encoder.name,
            "dimensions": encoder.dimensions(),
            "mark": encoder.identity,
        }
        is_behind = scope.db.transaction(lambda session: session.read(_IS_BEHIND, params), idempotent=True)
        if not is_behind and due.models[0] == due.models[1] == encoder.identity:
            self._caught_up[scope.namespace] = due.models
        lease = Lease(scope, "embed")  # several loops would each pay for the same vectors
        if not (is_behind or due.facts) or not lease.take():
            return
        try:
            if embedding_model.of(scope.db, scope.namespace) not in (None, encoder.name):
                done["embedded"] += Maintenance(scope, None).embed(scope)
            done["embedded"] += self._fill(scope, MESSAGES, _MESSAGES, params) + self._fill(
                scope, FACTS, _FACTS, params
            )
            Backlog(scope).mark(overrule=True)
            EmbeddingWriter(scope, FACTS).mark_facts()
        finally:
            lease.release()

    def _fill(self, scope: Scope, table: Embedded, statement: str, params: dict[str, object]) -> int:
        now, count, embeddings = time.monotonic(), 0, EmbeddingWriter(scope, table)
        rejected = {
            key: until for key, until in self._rejected.get(scope.namespace, {}).items() if until > now
        }
        self._rejected[scope.namespace] = rejected
        for _ in range(_BATCHES_A_ROUND):
            found = scope.db.read(statement, params | {"rejected": list(rejected)})
            left: dict[Row, str] = {row[1:]: row[0] for row in found}
            for part, vectors in embeddings.encode(list(left)):
                count += embeddings.store(part, vectors)
                for row in part:
                    del left[row]
            rejected |= dict.fromkeys(left.values(), now + _REJECTED_SECONDS)
            if len(found) < BATCH:
                break
        return count

    def _is_due(self, step: Hashable) -> bool:
        return time.monotonic() >= self._not_before.get(step, 0)

    @contextmanager
    def _paced(
        self, step: Hashable, seconds: float = 0, *, rest: float = _REST, after_error: float = 0
    ) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        except (EmbeddingError, InvalidInput):  # the second is a model that this client lacks
            seconds = after_error
            raise
        finally:
            now = time.monotonic()
            self._not_before[step] = now + max(seconds, min(rest * (now - began), 600))

    @contextmanager
    def _carrying_on(self) -> Iterator[None]:
        """A step that fails holds up no other, unless the server is gone."""
        try:
            yield
        except PgMemoryError as error:
            self._scope.db.read("SELECT 1", {})
            self._on_error(error)
