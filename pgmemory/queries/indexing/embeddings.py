"""Keeping the vectors of messages and facts in step with their text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import tenacity

from pgmemory.db import cancel
from pgmemory.db.session import Row, Session
from pgmemory.embedders.encoder import MAX_EMBEDDED_CHARACTERS
from pgmemory.embedders.failures import RateLimited
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import EmbeddingError, logger
from pgmemory.queries.base import embedding_model, fragments, rows
from pgmemory.queries.base.bulk import in_batches, insert_rows
from pgmemory.queries.base.scope import Scope

BATCH = 128
DELETE_BATCH = 20_000


@dataclass(frozen=True)
class Embedded:
    """A table of texts `m`, the table of their vectors `e`, and the key that they share after the namespace."""

    texts: str
    vectors: str
    key: tuple[str, ...]
    vector_key: tuple[str, ...]
    key_types: tuple[str, ...]

    @property
    def columns(self) -> str:
        return ", ".join(f"m.{column}" for column in self.key)

    @property
    def lacks_vector(self) -> str:
        same_key = " AND ".join(f"e.{e} = m.{m}" for e, m in zip(self.vector_key, self.key, strict=True))
        return f"""{fragments.live()} AND NOT EXISTS (
            SELECT FROM {self.vectors} e WHERE e.namespace = %(namespace)s AND {same_key}
            AND e.model = %(model)s AND e.dimensions IN (0, %(dimensions)s::int) OFFSET 0)"""

    def placeholders(self, prefix: str, suffix: str = "") -> str:
        return ", ".join(f"%({prefix}{i})s::{kind}{suffix}" for i, kind in enumerate(self.key_types))


MESSAGES = Embedded(
    "pgmemory.messages", "pgmemory.embeddings", ("thread_id", "seq"), ("thread_id", "seq"), ("text", "bigint")
)
FACTS = Embedded("pgmemory.facts", "pgmemory.fact_embeddings", ("id",), ("fact_id",), ("text",))

EMBEDDED_TEXT = f"left(m.content, {MAX_EMBEDDED_CHARACTERS})"


class EmbeddingWriter:
    """`patience` is how many seconds to wait for a rate limit that lets nothing through."""

    def __init__(self, scope: Scope, table: Embedded, *, patience: float = 0) -> None:
        self._scope = scope
        self._table = table
        self._patience = patience

    def insert(self, session: Session, entries: Sequence[tuple[Row, Floats | None]]) -> None:
        """Store the vectors of the texts with these keys. The caller holds their rows."""
        scope = self._scope
        values = [
            (scope.namespace, *key, scope.require_encoder().name, *row)
            for key, vectors in entries
            for row in rows.vector_values(vectors)
        ]
        columns = ("namespace", *self._table.vector_key, "model", "dimensions", "chunk", "embedding")
        if self._table is MESSAGES:  # facts are few enough to measure them all
            values, columns = rows.signed(values), (*columns, "signature")
        insert_rows(session, self._table.vectors, columns, values, "ON CONFLICT DO NOTHING")

    def count_missing(self) -> int:
        """How many live texts lack a vector of the current model."""
        table = self._table
        statement = (
            f"SELECT count(*) FROM {table.texts} m WHERE m.namespace = %(namespace)s AND {table.lacks_vector}"
        )
        return int(self._scope.db.read(statement, self._params())[0][0])

    def backfill(self, thread_id: str | None = None) -> Iterator[int]:
        """Embed what lacks a vector, committing batch by batch, and yield how many each batch got."""
        for batch in self._missing(thread_id):
            for part, vectors in self.encode(batch):
                yield self.store(part, vectors)

    def mark_facts(self) -> None:
        """Note which facts have their vector by now, so that the loop need not look at them again."""
        has_vector = """needs_vector AND (expires_at <= statement_timestamp() OR EXISTS (
            SELECT FROM pgmemory.fact_embeddings e WHERE e.namespace = %(namespace)s AND e.fact_id = facts.id
            AND e.model = %(model)s AND e.dimensions IN (0, %(dimensions)s::int) OFFSET 0))"""
        change = "UPDATE pgmemory.facts SET needs_vector = false"
        sum(in_batches(self._scope, change, "pgmemory.facts", has_vector, DELETE_BATCH, self._params()))

    def drop_other_models(self) -> Iterator[int]:
        """Delete, batch by batch, the other models' vectors of each text that has one from the current model."""
        scope, table, params = self._scope, self._table.vectors, self._params()
        stale = "NOT (model = %(model)s AND dimensions IN (0, %(dimensions)s::int))"
        same_key = " AND ".join(f"e.{column} = {table}.{column}" for column in self._table.vector_key)
        replaced = f"""dimensions = 0 OR EXISTS (
            SELECT FROM {table} e WHERE e.namespace = %(namespace)s AND {same_key}
            AND e.model = %(model)s AND e.dimensions = %(dimensions)s::int OFFSET 0)"""
        yield from in_batches(
            scope, f"DELETE FROM {table}", table, f"{stale} AND ({replaced})", DELETE_BATCH, params
        )
        left = f"SELECT count(*) FROM {table} WHERE namespace = %(namespace)s AND {stale} AND chunk = 0"
        if kept := scope.db.read(left, params)[0][0]:
            logger.warning(
                "%d old vector(s) in namespace %r were kept, because %s has given none for their text.",
                kept,
                scope.namespace,
                params["model"],
            )

    def _params(self) -> dict[str, Any]:
        encoder = self._scope.require_encoder()
        dimensions = self._waiting()(encoder.dimensions)
        return {"namespace": self._scope.namespace, "model": encoder.name, "dimensions": dimensions}

    def _missing(self, thread_id: str | None) -> Iterator[list[Row]]:
        """Batches of (*key, text), in key order, so that the table is read once."""
        table = self._table
        params = self._params() | {"thread_id": thread_id}
        where = "m.namespace = %(namespace)s" + (" AND m.thread_id = %(thread_id)s" if thread_id else "")
        after = ""
        while True:
            statement = f"""
                SELECT {table.columns}, {EMBEDDED_TEXT} FROM {table.texts} m
                WHERE {where} {after} AND {table.lacks_vector} ORDER BY {table.columns}
                LIMIT (SELECT {BATCH})"""
            if not (batch := self._scope.db.read(statement, params)):
                return
            yield batch
            after = f"AND ({table.columns}) > ({table.placeholders('after')})"
            params |= numbered("after", batch[-1][:-1])

    def encode(self, batch: list[Row]) -> Iterator[tuple[list[Row], list[Floats]]]:
        """The rows (*key, text) with their vectors, part by part.

        A text that the model rejects is left out, and does not hold up the rest. A model that is down is an error.
        """
        encoder = self._scope.require_encoder()
        while batch:
            texts = [row[-1] for row in batch]
            vectors, error = self._encode_leading(texts)
            if vectors:
                yield batch[: len(vectors)], vectors
                batch = batch[len(vectors) :]
            if isinstance(error, RateLimited):
                if not vectors or (wait := error.wait or 1) > self._patience:
                    raise error
                cancel.sleep(wait)
            elif error and not vectors:
                self._waiting()(encoder.encode, ["Is the model answering?"])
                if len(batch) > 1:
                    yield from self.encode(batch[: len(batch) // 2])
                    yield from self.encode(batch[len(batch) // 2 :])
                else:
                    logger.warning("One text is left without a vector. %s", error)
                return

    def _encode_leading(self, texts: list[str]) -> tuple[list[Floats], EmbeddingError | None]:
        """The vectors of as many of the first texts as can be had, and the error that stopped the rest."""
        encoder = self._scope.require_encoder()
        try:
            for attempt in self._waiting(until=lambda: encoder.count_paid_for(texts[:1]) > 0):
                with attempt:
                    # Halve the batch after each minute of waiting: it may be larger than the limit for a minute.
                    minutes = int(attempt.retry_state.idle_for // 60)
                    vectors = encoder.encode(texts[: len(texts) >> minutes or 1])
        except EmbeddingError as error:
            return encoder.encode(texts[: encoder.count_paid_for(texts)]), error
        return vectors, None

    def _waiting(self, until: Callable[[], bool] = lambda: False) -> tenacity.Retrying:
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(RateLimited),
            stop=lambda state: until() or state.idle_for + _pause(state) > self._patience,
            wait=_pause,
            sleep=cancel.sleep,
            reraise=True,
        )

    def store(self, batch: list[Row], vectors: Sequence[Floats]) -> int:
        """Give the texts these vectors, unless they have been edited since. Counts those that got one."""
        embedding_model.keep(
            self._scope.unrestricted.db, self._scope.namespace, self._scope.require_encoder().name
        )
        return self._scope.db.transaction(
            lambda session: self._insert_if_unchanged(session, batch, vectors), idempotent=True
        )

    def _insert_if_unchanged(self, session: Session, batch: list[Row], vectors: Sequence[Floats]) -> int:
        # The row lock delays an edit until the vector is stored, so the edit's trigger deletes it. Rows that are
        # being edited are skipped, so this waits for no writer.
        table = self._table
        names = ", ".join(table.key)
        same_key = " AND ".join(f"m.{column} = k.{column}" for column in table.key)
        statement = f"""
            SELECT held.* FROM unnest({table.placeholders("keys", "[]")}) k ({names}), LATERAL (
                SELECT {table.columns}, {EMBEDDED_TEXT} FROM {table.texts} m
                WHERE m.namespace = %(namespace)s AND {same_key} FOR SHARE SKIP LOCKED
            ) held"""
        keys = [list(column) for column in zip(*(row[:-1] for row in batch), strict=True)]
        unchanged = set(
            session.read(statement, {"namespace": self._scope.namespace} | numbered("keys", keys))
        )
        entries = [(row[:-1], found) for row, found in zip(batch, vectors, strict=True) if row in unchanged]
        self.insert(session, entries)
        return len(entries)


def _pause(state: tenacity.RetryCallState) -> float:
    """The server's Retry-After, or else a second that doubles. A Retry-After that keeps failing is backed off too."""
    error = state.outcome and state.outcome.exception()
    asked = error.wait if isinstance(error, RateLimited) else None
    return max(asked or 0, tenacity.wait_exponential(0.01 if asked else 1, max=60)(state))


def numbered(prefix: str, values: Sequence[Any]) -> dict[str, Any]:
    return {f"{prefix}{i}": value for i, value in enumerate(values)}
