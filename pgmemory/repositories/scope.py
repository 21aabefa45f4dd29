"""What every repository works within."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pgmemory.db.pool import Pool
from pgmemory.db.session import Database, Params, Session
from pgmemory.embedders.encoder import Encoder
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import EmbeddingError, InvalidInput

logger = logging.getLogger("pgmemory")


@dataclass(frozen=True)
class Scope:
    """A namespace of a database, and the model that embeds for it."""

    db: Database
    namespace: str
    encoder: Encoder | None
    # The store's own connections, even when `db` is a caller's transaction.
    pool: Pool
    # What has been looked up about the database lately; shared by every scope of the pool.
    notes: dict[Any, Any] = field(default_factory=dict)

    def __deepcopy__(self, memo: object) -> "Scope":
        return self  # frameworks copy the objects that hold a store

    def within(self, session: Session) -> "Scope":
        """The same scope, in a transaction that is under way."""
        return replace(self, db=session)

    def require_encoder(self) -> Encoder:
        if self.encoder is None:
            raise InvalidInput(
                "this store has no embedder, so it cannot compare meanings; connect with one, "
                "or use search(), which also goes by words"
            )
        return self.encoder

    def vectors_for_write(self, texts: Sequence[str]) -> Sequence[Floats | None]:
        """Each text's vectors, or None for each where there is no model or it fails: the write goes on."""
        if self.encoder is not None:
            try:
                return self.encoder.encode(texts)
            except EmbeddingError as error:
                logger.warning(
                    "Storing %d text(s) without a vector; maintain() adds it later. %s", len(texts), error
                )
        return [None] * len(texts)

    def in_batches(self, statement: str, params: Params) -> Iterator[int]:
        """Run a statement that changes a batch of rows, committing each time, until it finds none."""
        while changed := self.db.transaction(
            lambda session: session.change(statement, params), idempotent=True
        ):
            yield changed
