"""MemoryStorage: a role's long-lived messages, found by meaning."""

import copy
import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import chain, groupby
from typing import Any

from pgmemory.embedders.resolve import resolve
from pgmemory.errors import Conflict, EmbeddingError, InvalidInput, logger
from pgmemory.models import checks
from pgmemory.models.message import Message, equal_but_for_id
from pgmemory.queries.base import rows
from pgmemory.queries.base.fragments import STORAGE_PREFIX
from pgmemory.queries.base.owner import GENERAL, Owner
from pgmemory.queries.filters.filters import Filters, message_filters
from pgmemory.queries.indexing.embeddings import MESSAGES, EmbeddingWriter
from pgmemory.queries.messages.appending import Appender
from pgmemory.queries.messages.derived import as_stored_now, copy_ids, original_id
from pgmemory.queries.messages.messages import MessageQueries
from pgmemory.queries.messages.threads import ThreadKey, without_visitors
from pgmemory.repositories.default import default_store
from pgmemory.repositories.foreign import from_metagpt, to_metagpt
from pgmemory.repositories.mirror import on_worker
from pgmemory.repositories.store import Store
from pgmemory.repositories.thread import Thread
from pgmemory.repositories.tracing import traced
from pgmemory.search.vector import VectorSearch

DEFAULT_THRESHOLD = 0.1


@dataclass
class _Role:
    """The role that is open. A storage shares it with the copies that keep it to one user."""

    id: str | None = None
    thread: ThreadKey | None = None


class MemoryStorage:
    """MetaGPT's MemoryStorage. Call `recover_memory(role_id)` first.

    Args:
        mem_ttl: Seconds until a message expires; by default never.
        embedding: A model; by default the store's.
        store: By default what `connect()` gives. On a user's store, it reaches only that user's messages.
        threshold: The cosine distance below which messages are similar; by default 0.1.

    Examples:
        >>> storage = pgmemory.MemoryStorage(store=store)
        >>> _ = storage.recover_memory("manager")
        >>> storage.add(pgmemory.Message("Write a game"))
        True
    """

    def __init__(
        self,
        mem_ttl: float | timedelta | None = None,
        embedding: Any = None,
        *,
        store: Store | None = None,
        threshold: float | None = None,
    ) -> None:
        if store is not None and not isinstance(store, Store):
            raise InvalidInput(f"store must come from pgmemory.connect(), not be a {type(store).__name__}")
        checks.optional_duration(mem_ttl, "mem_ttl")
        threshold = checks.optional_distance(threshold, "threshold")
        self.mem_ttl = mem_ttl
        self.threshold = DEFAULT_THRESHOLD if threshold is None else threshold
        self._scope = replace((store or default_store())._scope, defer_embedding=False)  # it compares at once
        if embedding is not None:
            self._scope = replace(self._scope, embedder=resolve(embedding))
        self._role = _Role()

    @property
    def role_id(self) -> str | None:
        """The role whose storage is open, if one is."""
        return self._role.id

    @property
    def is_initialized(self) -> bool:
        """Whether `recover_memory` has opened a role."""
        return self._role.thread is not None

    def recover_memory(self, role_id: str) -> list[Message]:
        """Open a role's storage, and give what it holds, oldest first."""
        name = checks.identifier(role_id, "role_id")
        checks.within(name, "role_id", checks.MAX_ID_BYTES - len(STORAGE_PREFIX))
        key = ThreadKey(STORAGE_PREFIX + name)
        messages = MessageQueries(self._scope).read(self._filters(key))
        if messages and self._scope.embedder:
            # maintain() knows only the store's model, and this storage may have its own.
            try:
                sum(EmbeddingWriter(self._scope.unrestricted.with_model(), MESSAGES).backfill(key.id))
            except EmbeddingError as error:
                logger.warning("Some messages of role %r may lack a vector. %s", name, error)
        self._role.id, self._role.thread = name, key
        return [to_metagpt(_as_added(message)) for message in messages]

    def add(self, message: Message) -> bool:
        """Store the message. False if it was here already."""
        added = from_metagpt(message)
        if GENERAL.reaches(added) and not self._scope.owner.restricted:
            stored = as_stored_now(self._scope, added)
            added = rows.as_stored(
                added,
                thread_id=stored.thread_id,
                user_id=stored.user_id,
                space_id=stored.space_id,
                expires_at=stored.expires_at,
            )
        if not without_visitors(self._scope, [added]):
            raise InvalidInput(
                "a visitor's message stays in its thread; in a storage, other visitors would find it"
            )
        return self._add([added]) > 0

    async def search_similar(self, message: Message, k: int = 4) -> list[Message]:
        """Up to `k` messages nearer than the threshold, nearest first. The same text always matches.

        For a user's message, it leaves out other users'.
        """
        asked = from_metagpt(message)
        found = await on_worker(self._scope, lambda: self._similar(asked, k))
        return [to_metagpt(each) for each in found]

    def persist(self) -> None:
        """Nothing to do: `add` has already committed."""

    def clean(self) -> None:
        """Delete the role's messages. `recover_memory` is needed again afterwards."""
        if self._role.id is None or self._role.thread is not None:
            thread = Thread(self._scope.unrestricted, self._open)
            self._clear() if self._scope.owner.restricted else thread.delete()
        self._role.thread = None

    @property
    def _open(self) -> ThreadKey:
        if self._role.thread is None:
            raise InvalidInput("this MemoryStorage has no role open; call recover_memory(role_id) first")
        return self._role.thread

    def _for(self, owner: Owner) -> "MemoryStorage":
        """This storage, kept to an owner's messages."""
        if (owner := owner.shared_with(self._scope.owner)) == self._scope.owner:
            return self
        narrowed = copy.copy(self)
        narrowed._scope = self._scope.as_owner(owner)
        return narrowed

    def _filters(self, key: ThreadKey) -> Filters:
        """Every user's copies are in one thread, so each message's own user decides, as it does across threads."""
        return message_filters(self._scope.namespace, self._scope.owner, {"thread_id": key.id})

    def _copy(self, messages: list[Message]) -> None:
        self._add(messages, from_threads=True)

    @traced("create_memory")
    def _add(self, messages: list[Message], *, from_threads: bool = False) -> int:
        owner, everyone = self._scope.owner, self._scope.unrestricted
        messages = [rows.as_stored(message, user_id=message.user_id or owner.user_id) for message in messages]
        for message in messages:
            owner.require_author(message.user_id)
            message.space_id = owner.space_id if owner.restricted else message.space_id
        ttl, appender = checks.optional_duration(self.mem_ttl, "mem_ttl"), Appender(everyone, self._open)

        def expires_first(message: Message) -> bool:
            return bool(ttl and message.expires_at and message.expires_at < datetime.now(UTC) + ttl)

        def append(copies: list[Message]) -> int:
            """A copy never outlives its message."""
            runs = groupby(copies, expires_first)
            return sum(appender.add(list(run), ttl=None if sooner else ttl).added for sooner, run in runs)

        added, tried = 0, None
        # Until nothing changes, since another user may take an id at the same moment.
        while (copies := self._with_free_ids(messages, from_threads)) != tried:
            tried = copies
            try:
                added += append(copies)
            except Conflict:
                if self._with_free_ids(messages, from_threads) == copies:
                    raise
            if added == len(copies):
                break
        return added

    def _with_free_ids(self, messages: list[Message], from_threads: bool) -> list[Message]:
        """Each under an id that no other user's copy has; if `from_threads`, that no other message's copy has."""
        ids = [each for message in messages for each in copy_ids(message)]
        taken = {m.id: m for m in MessageQueries(self._scope.unrestricted).having(self._open, "id", ids)}

        def is_own(message: Message, stored: Message) -> bool:
            same_owner = (stored.user_id, stored.space_id) == (message.user_id, message.space_id)
            return same_owner and (not from_threads or equal_but_for_id(stored, message))

        def choose(message: Message) -> str:
            choices = copy_ids(message)
            own = (each for each in choices if each in taken and is_own(message, taken[each]))
            return next(chain(own, (each for each in choices if each not in taken)), choices[-1])

        return [rows.as_stored(message, id=choose(message)) for message in messages]

    def _remove(self, message: Message) -> None:
        """Delete the message's copies."""
        for stored in MessageQueries(self._scope).read(self._of_user(message).with_content(message.content)):
            is_copy = original_id(stored) == message.id or stored.created_at == message.created_at
            if is_copy and equal_but_for_id(stored, message) and self._scope.owner.may_change(stored):
                MessageQueries(self._scope.unrestricted).remove(self._open, [stored.id])

    def _clear(self) -> None:
        MessageQueries(self._scope.unrestricted).clear(self._open, of=self._scope.owner)

    def _of_user(self, message: Message) -> Filters:
        """The copies that a message is compared with."""
        filters = self._filters(self._open)
        if self._scope.owner.space_id is None and message.user_id is not None:
            self._scope.owner.require_author(message.user_id)
        return filters if self._scope.owner.restricted else filters.beside(message)

    @traced("search_memory")
    def _similar(self, message: Message, k: int) -> list[Message]:
        scope = self._scope.with_model()
        filters, content, encoder = self._of_user(message), message.content, scope.encoder
        k = checks.whole_number(k, "k", checks.MAX_HITS)
        found = {m.id: m for m in MessageQueries(self._scope).read(filters.with_content(content), limit=k)}
        # Embedded as a stored text is, not as a query, and compared whole: two documents that only begin
        # alike are not similar.
        if encoder and len(found) < k and len(vectors := encoder.encode([content])[0]):
            below = math.nextafter(self.threshold, -math.inf)
            for row in VectorSearch(scope).nearest(
                vectors[0], filters, limit=k, max_distance=below, whole=True
            ):
                found.setdefault(row[1], rows.read_message(row[1:]))
        return [_as_added(each) for each in found.values()][:k]


def _as_added(stored: Message) -> Message:
    return rows.as_stored(stored, id=original_id(stored))
