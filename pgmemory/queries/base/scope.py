"""The scope of a query: its database, namespace, owner and embedding model."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from types import EllipsisType
from typing import Any
from zoneinfo import ZoneInfo

from pgmemory.db.bounded import BoundedDatabase
from pgmemory.db.pool import Pool
from pgmemory.db.restricted import RestrictedDatabase
from pgmemory.db.session import Database, Session
from pgmemory.db.shares import Shared
from pgmemory.embedders.encoder import Encoder
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import EmbeddingError, InvalidInput, logger
from pgmemory.models import checks
from pgmemory.models.references import Reminder
from pgmemory.queries.base import embedding_model
from pgmemory.queries.base.estimates import Estimates
from pgmemory.queries.base.owner import OPERATOR, Owner

_TIMES = ("created_at", "valid_from", "as_of", "since", "until")


@dataclass(frozen=True)
class Scope:
    """A namespace of a database, whose rows in it are in reach, and the model that embeds for it."""

    database: Database
    namespace: str
    # `...` where the client named none: `with_model` then looks up the namespace's.
    embedder: Encoder | EllipsisType | None
    # The store's own connections, even when `database` is a caller's transaction.
    pool: Pool
    estimates: Estimates = field(default_factory=Estimates)
    owner: Owner = OPERATOR
    # The user's days are this zone's.
    timezone: ZoneInfo | None = None
    # Messages are written without their vectors, which upkeep adds.
    defer_embedding: bool = False
    # What the replies that are about to be written were reminded of.
    reminder: Reminder | None = field(default=None, compare=False)
    # The vectors of texts that are about to be written.
    embedded: Mapping[str, Floats | None] = field(default_factory=dict, compare=False)
    queues: bool = field(default=True, compare=False)
    # A read that would give more is refused.
    max_bytes: int | None = field(default=None, compare=False)
    # What an async handle, which is made without waiting, left for its first call to do.
    setup: Callable[[], None] | None = field(default=None, compare=False)

    def __deepcopy__(self, memo: object) -> "Scope":
        return self  # frameworks copy the objects that hold a store

    @property
    def db(self) -> Database:
        """Where statements run."""
        if self.setup is not None:
            self.setup()
        database = self.database
        if self.queues and database is self.pool:
            lanes = self.pool.lanes
            database = Shared(lanes.main, lanes.shares, self.namespace, self.owner.key)
        if self.max_bytes is not None:
            database = BoundedDatabase(database, self.max_bytes)
        return RestrictedDatabase(database) if self.owner.restricted else database

    @property
    def unqueued(self) -> "Scope":
        """For a reader or a background loop, whose writes do not queue behind a tenant's that wait for a lock."""
        return replace(self, queues=False)

    @property
    def params(self) -> dict[str, Any]:
        return {"namespace": self.namespace, **self.owner.params}

    @property
    def unrestricted(self) -> "Scope":
        """The operator's scope, for reads such as the namespace's size. Rows read through it must not reach a user."""
        return self.as_owner(OPERATOR)

    def as_owner(self, owner: Owner) -> "Scope":
        return self if owner == self.owner else replace(self, owner=owner)

    def for_user(self, user_id: object) -> "Scope":
        """The scope that a `user_id` argument asks for."""
        return self.as_owner(self.owner.for_user(user_id))

    def in_zone(self, timezone: object) -> "Scope":
        """The scope that a `timezone` argument asks for. None changes nothing."""
        return self if timezone is None else replace(self, timezone=checks.optional_zone(timezone))

    def local(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments, with each date, and each time that is a text with no offset, read in the scope's zone."""
        times = [name for name in _TIMES if self.timezone and arguments.get(name) is not None]
        return {**arguments, **{name: checks.moment(arguments[name], name, self.timezone) for name in times}}

    def within(self, session: Session) -> "Scope":
        """The same scope, in a transaction that is under way."""
        return replace(self, database=session)

    def writing(self, *what: Hashable) -> AbstractContextManager[None]:
        """Queue behind this process's other writers of a thread, a fact or the like.

        Not in a transaction, which may hold its lock.
        """
        return (
            self.pool.lanes.shares.turn((self.namespace, *what))
            if self.database is self.pool
            else nullcontext()
        )

    def require_own_transactions(self, what: str) -> None:
        if self.database is not self.pool:
            raise InvalidInput(
                f"{what} commits as it goes, so it cannot run in using(); use the store itself"
            )

    def with_model(self) -> "Scope":
        """The scope with its model fixed, so that one operation never uses two."""
        if self.embedder is not ...:
            return self
        name = self.estimates.models.get(self.namespace)
        if name is None and (name := embedding_model.of(self.database, self.namespace)):
            self.estimates.models.put(self.namespace, name)
        return replace(self, embedder=embedding_model.built_in(name, self.namespace))

    def with_vectors(self, texts: Sequence[str]) -> "Scope":
        """The scope with these texts embedded already, so that writing them under a lock does not wait for a model."""
        if not texts:
            return self
        scope = self.with_model()
        return replace(scope, embedded=dict(zip(texts, scope.vectors_for_write(texts), strict=True)))

    @property
    def encoder(self) -> Encoder | None:
        assert self.embedder is not ..., "with_model() comes first"
        return self.embedder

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
            if self.embedded and all(text in self.embedded for text in texts):
                return [self.embedded[text] for text in texts]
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
