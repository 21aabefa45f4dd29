"""What every repository works within."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pgmemory.db.pool import Pool
from pgmemory.db.restricted import RestrictedDatabase
from pgmemory.db.session import Database, Params, Session
from pgmemory.embedders.encoder import Encoder
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import EmbeddingError, InvalidInput, logger
from pgmemory.queries.owner import OPERATOR, Owner


@dataclass(frozen=True)
class Scope:
    """A namespace of a database, whose rows in it are in reach, and the model that embeds for it."""

    database: Database
    namespace: str
    encoder: Encoder | None
    # The store's own connections, even when `database` is a caller's transaction.
    pool: Pool
    # What has been looked up about the database lately; shared by every scope of the pool.
    notes: dict[Any, Any] = field(default_factory=dict)
    owner: Owner = OPERATOR

    def __deepcopy__(self, memo: object) -> "Scope":
        return self  # frameworks copy the objects that hold a store

    @property
    def db(self) -> Database:
        """Where statements run."""
        return RestrictedDatabase(self.database) if self.owner.restricted else self.database

    @property
    def params(self) -> dict[str, Any]:
        return {"namespace": self.namespace, "owner": self.owner.user_id}

    @property
    def unrestricted(self) -> "Scope":
        """For what is about the whole namespace, such as its size. What it reads must not reach a user."""
        return self.as_owner(OPERATOR)

    def as_owner(self, owner: Owner) -> "Scope":
        return self if owner == self.owner else replace(self, owner=owner)

    def for_user(self, user_id: object) -> "Scope":
        """The scope that a `user_id` argument asks for."""
        return self.as_owner(self.owner.for_user(user_id))

    def within(self, session: Session) -> "Scope":
        """The same scope, in a transaction that is under way."""
        return replace(self, database=session)

    def is_sharded(self) -> bool:
        """Whether Citus is here. It has to see a statement's namespace, to ask only that one's node."""
        return self.pool.sharded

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

    def vector_for_search(self, query: str) -> Floats | None:
        """The query's vector, or None where there is no model or it fails: the search goes on by words."""
        try:
            return self.encoder.encode_query(query) if self.encoder else None
        except EmbeddingError as error:
            logger.warning("Searching by words alone, because the query could not be embedded. %s", error)
            return None

    def in_batches(self, change: str, table: str, where: str, size: int, params: Params) -> Iterator[int]:
        """Apply `change` (a DELETE FROM, or an UPDATE with its SET) to the namespace's rows that pass `where`.

        It commits each batch, yields its size, and skips rows that are locked, so it waits for no writer.
        """
        # By physical address, and in a collation that no index has, so that it is never planned as a join:
        # where the planner expects few rows, that takes time quadratic in their real number.
        statement = f"""
            {change} WHERE namespace = %(namespace)s COLLATE "POSIX" AND ctid = ANY(ARRAY(
                SELECT ctid FROM {table} WHERE namespace = %(namespace)s AND {where}
                LIMIT {size} FOR UPDATE SKIP LOCKED))"""
        params = {**params, "namespace": self.namespace}
        while changed := self.db.transaction(
            lambda session: session.change(statement, params), idempotent=True
        ):
            yield changed
