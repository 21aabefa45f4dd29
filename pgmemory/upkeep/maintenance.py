"""The work of `maintain()`. Every step commits in small batches, so running it again resumes it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypedDict

from pgmemory.errors import EmbeddingError, PgMemoryError, logger
from pgmemory.queries.base import embedding_model
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.indexing.backlog import Backlog
from pgmemory.queries.indexing.embeddings import FACTS, MESSAGES, EmbeddingWriter
from pgmemory.queries.indexing.namespaces import NamespaceQueries
from pgmemory.queries.indexing.words import WordStatistics
from pgmemory.upkeep import indexes, retention
from pgmemory.upkeep.sweeping import sweep_expired

# A limit by the minute is waited out, and one by the day is not.
RATE_LIMIT_SECONDS = 600

# Called with a step's description, how much of it is done, and its total if that is known.
Progress = Callable[[str, int, int | None], None]


class Maintained(TypedDict):
    """What `maintain()` did."""

    expired: int
    embedded: int
    vectors_dropped: int
    indexes_built: int
    indexes_dropped: int


class Maintenance:
    def __init__(self, scope: Scope, progress: Progress | None) -> None:
        self._scope = scope
        self._progress = progress
        self._done = Maintained(expired=0, embedded=0, vectors_dropped=0, indexes_built=0, indexes_dropped=0)
        self._errors: list[PgMemoryError] = []

    def run(self, *, all_namespaces: bool, drop_old_vectors: bool) -> Maintained:
        scope = self._scope
        if drop_old_vectors and scope.embedder is None:
            scope.require_encoder()
        namespaces = NamespaceQueries(scope).all() if all_namespaces else [scope.namespace]
        for namespace in namespaces:
            self._maintain(replace(scope, namespace=namespace), drop_old_vectors)
        with self._carrying_on():
            self._done["indexes_built"], self._done["indexes_dropped"] = indexes.build_missing(scope.pool)
        with self._carrying_on():
            indexes.vacuum(scope.pool)
        scope.estimates.vectors.clear()  # upkeep follows a large load
        if self._errors:
            for error in self._errors[1:]:
                logger.warning("Another step of maintain() failed too: %s", error)
            raise self._errors[0]
        return self._done

    def _maintain(self, scope: Scope, drop_old_vectors: bool) -> None:
        name = scope.namespace
        with self._carrying_on():
            self._done["expired"] += self._step(f"Deleting what expired in {name}", sweep_expired(scope))
        with self._carrying_on():
            self._done["expired"] += self._step(
                f"Deleting old conversations in {name}", retention.enforce(scope)
            )
        with self._carrying_on():
            self._step(f"Indexing words in {name}", NamespaceQueries(scope).restem())
            self._step(f"Indexing words again in {name}", NamespaceQueries(scope).reindex())
        with self._carrying_on():
            WordStatistics(scope).refresh()
        model_is_down = any(isinstance(error, EmbeddingError) for error in self._errors)
        if scope.embedder is not None and not model_is_down:
            with self._carrying_on():
                scope.estimates.models.clear()
                self.embed(scope.with_model(), drop_old_vectors)
        with self._carrying_on():
            if unsigned := indexes.count_unsigned(scope):
                self._step(f"Indexing vectors in {name}", indexes.sign(scope), unsigned)

    @contextmanager
    def _carrying_on(self) -> Iterator[None]:
        """A step that fails holds up no other. Its error is raised last, unless the server is gone."""
        try:
            yield
        except PgMemoryError as error:
            self._scope.db.read("SELECT 1", {})
            self._errors.append(error)

    def embed(self, scope: Scope, drop_old_vectors: bool = False) -> int:
        """It looks at every text, whatever the marks say. Gives the count embedded so far."""
        for what, table in (("messages", MESSAGES), ("facts", FACTS)):
            embeddings = EmbeddingWriter(scope, table, patience=RATE_LIMIT_SECONDS)
            if missing := embeddings.count_missing():
                step = f"Embedding {what} in {scope.namespace}"
                self._done["embedded"] += self._step(step, embeddings.backfill(), missing)
            if table is MESSAGES:
                Backlog(scope).mark(overrule=True)
            else:
                embeddings.mark_facts()
            if drop_old_vectors:
                step = f"Dropping old vectors of {what} in {scope.namespace}"
                self._done["vectors_dropped"] += self._step(step, embeddings.drop_other_models())
        embedding_model.record(scope.db, scope.namespace, scope.require_encoder().name)
        return self._done["embedded"]

    def _step(self, description: str, batches: Iterable[int], total: int | None = None) -> int:
        count = 0
        for batch in batches:
            count += batch
            if self._progress:
                self._progress(description, count, total and max(total, count))
        return count
