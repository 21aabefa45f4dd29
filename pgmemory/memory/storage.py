"""MemoryStorage: a role's long-lived messages, found by meaning."""

import math
from dataclasses import replace
from datetime import timedelta
from typing import Any

from pgmemory.embedders.resolve import resolve
from pgmemory.errors import EmbeddingError, InvalidInput
from pgmemory.memory.default import default_store
from pgmemory.memory.foreign import ours, theirs
from pgmemory.models import checks
from pgmemory.models.message import Message
from pgmemory.repositories import rows
from pgmemory.repositories.appending import Appender
from pgmemory.repositories.embeddings import MESSAGES, EmbeddingRepository
from pgmemory.repositories.messages import MessageRepository
from pgmemory.repositories.scope import logger
from pgmemory.repositories.similarity import SimilarityRepository
from pgmemory.repositories.threads import ThreadKey
from pgmemory.search.fragments import STORAGE_PREFIX
from pgmemory.store import Store
from pgmemory.thread import Thread

DEFAULT_THRESHOLD = 0.1


class MemoryStorage:
    """MetaGPT's MemoryStorage. Call `recover_memory(role_id)` first.

    mem_ttl: seconds until a message expires; by default never.
    embedding: a model; by default the store's.
    store: by default what `connect()` gives.
    threshold: the cosine distance below which messages are similar; by default 0.1.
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
        self.role_id: str | None = None
        self._scope = (store or default_store())._scope
        if embedding is not None:
            self._scope = replace(self._scope, encoder=resolve(embedding))
        self._recovered: Thread | None = None

    @property
    def is_initialized(self) -> bool:
        return self._recovered is not None

    def recover_memory(self, role_id: str) -> list[Message]:
        """Open a role's storage, and give what it holds, oldest first."""
        name = checks.identifier(role_id, "role_id")
        checks.within(name, "role_id", checks.MAX_ID_BYTES - len(STORAGE_PREFIX))
        thread = Thread(self._scope, ThreadKey(STORAGE_PREFIX + name))
        messages = thread.messages()
        if messages and self._scope.encoder:
            # maintain() knows only the store's model, and this storage may have its own.
            try:
                sum(EmbeddingRepository(self._scope, MESSAGES).backfill(thread.id))
            except EmbeddingError as error:
                logger.warning("Some messages of role %r may lack a vector. %s", name, error)
        self.role_id, self._recovered = name, thread
        return [theirs(message) for message in messages]

    def add(self, message: Message) -> bool:
        """Store the message. False if it was here already."""
        return self._add([ours(message)]) > 0

    async def search_similar(self, message: Message, k: int = 4) -> list[Message]:
        """Up to `k` messages nearer than the threshold, nearest first. The same text always matches."""
        content = ours(message).content
        return [
            theirs(found) for found in await self._scope.pool.workers.run(lambda: self._similar(content, k))
        ]

    def persist(self) -> None:
        """Nothing to do: `add` has already committed."""

    def clean(self) -> None:
        """Delete the role's messages. `recover_memory` is needed again afterwards."""
        if self.role_id is None or self._recovered is not None:
            self._thread.delete()
        self._recovered = None

    @property
    def _thread(self) -> Thread:
        if self._recovered is None:
            raise InvalidInput("this MemoryStorage has no role open; call recover_memory(role_id) first")
        return self._recovered

    def _add(self, messages: list[Message]) -> int:
        ttl = checks.optional_duration(self.mem_ttl, "mem_ttl")
        return Appender(self._scope, self._thread._key).add(messages, ttl=ttl).added

    def _similar(self, content: str, k: int, user_id: str | None = None) -> list[Message]:
        """With a user, other users' messages are left out."""
        thread, encoder = self._thread, self._scope.encoder
        k = checks.whole_number(k, "k", checks.MAX_HITS)
        filters = thread._filters({})
        if user_id is not None:
            filters = filters.narrowed("user_id", "coalesce(m.user_id = %(owner)s, true)", owner=user_id)
        found = {m.id: m for m in MessageRepository(self._scope).read(filters.with_content(content), limit=k)}
        # Embedded as a stored text is, not as a query, and compared whole: two documents that only begin
        # alike are not similar.
        if encoder and len(found) < k and len(vectors := encoder.encode([content])[0]):
            below = math.nextafter(self.threshold, -math.inf)
            for row in SimilarityRepository(self._scope).nearest(
                vectors[0], filters, limit=k, max_distance=below, whole=True
            ):
                found.setdefault(row[1], rows.read_message(row[1:]))
        return list(found.values())[:k]
