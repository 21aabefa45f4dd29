"""The queue operations that a store and a thread share."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import timedelta
from functools import partial
from typing import Any, cast

from pgmemory.db.target import POOL_SIZE
from pgmemory.models import checks
from pgmemory.models.message import Message
from pgmemory.models.results import DeadLetter
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.queue import deliveries
from pgmemory.queries.queue.claims import Claim
from pgmemory.queries.queue.leases import LEASE_SECONDS
from pgmemory.repositories.mirror import Mirror, mirror, mirror_write, on_worker

Seconds = float | timedelta


class Queue:
    """Each message goes to one worker of each consumer that its `send_to` names."""

    _scope: Scope
    _thread_id: str | None

    @contextmanager
    def claim(
        self,
        consumer: str,
        *,
        lease: Seconds = LEASE_SECONDS,
        max_attempts: int = 5,
        retry_after: Seconds = 1,
        wait: Seconds = 0,
    ) -> Iterator[Message | None]:
        """`with` the consumer's oldest waiting message, or None. It is acknowledged if the block succeeds.

        Args:
            lease: It is renewed while this worker lives, and lapses this many seconds after it dies.
            max_attempts: An exception or a lapsed lease is one attempt, and a shutdown is none. After this many, it is
                a dead letter.
            retry_after: The seconds before the second attempt. They double for each further one.
            wait: The seconds to wait for a message.

        Raises:
            Conflict: At the end of the block, if another worker has the message, or it was edited or deleted.

        Examples:
            >>> _ = store.thread("jobs").add("Write the intro", send_to="writer")
            >>> with store.claim("writer", wait=30) as task:
            ...     task.content
            'Write the intro'
        """
        options = {"lease": lease, "max_attempts": max_attempts, "retry_after": retry_after, "wait": wait}
        claim = Claim(self._scope, self._thread_id, consumer, **options)
        try:
            while (message := claim.take()) is None and (pause := claim.pause()) is not None:
                time.sleep(pause)
            yield message
        except BaseException as error:
            claim.finish(error)
            raise
        claim.finish(None)

    def dead_letters(self, consumer: str | None = None, *, limit: int | None = None) -> list[DeadLetter]:
        """The messages that have used up their attempts, oldest first: one consumer's, or everyone's."""
        name = checks.optional_identifier(consumer, "the consumer's name")
        return deliveries.dead_letters(
            self._scope, self._thread_id, name, checks.optional_whole_number(limit, "limit")
        )

    def retry(self, consumer: str, message: Message | DeadLetter) -> bool:
        """Put a dead letter back into the queue, with all its attempts. False if the message is not one."""
        name = checks.identifier(consumer, "the consumer's name")
        return deliveries.retry(self._scope, self._thread_id, name, message)


class AsyncQueue:
    dead_letters = mirror(Queue.dead_letters)
    retry = mirror_write(Queue.retry)

    @asynccontextmanager
    async def claim(
        self,
        consumer: str,
        *,
        lease: Seconds = LEASE_SECONDS,
        max_attempts: int = 5,
        retry_after: Seconds = 1,
        wait: Seconds = 0,
    ) -> AsyncIterator[Message | None]:
        """`claim`, for `async with`. It holds no thread while it waits."""
        handle = cast(Mirror[Any], self)
        options = {"lease": lease, "max_attempts": max_attempts, "retry_after": retry_after, "wait": wait}
        scope = handle.sync._scope
        claim, ends = (
            Claim(scope, handle.sync._thread_id, consumer, **options),
            ((scope.namespace, "acks"), POOL_SIZE),
        )
        try:
            while (message := await handle._run(claim.take)) is None and (pause := claim.pause()) is not None:
                await asyncio.sleep(pause)
            yield message
        except BaseException as error:
            await asyncio.shield(on_worker(scope, partial(claim.finish, error), ends))
            raise
        # The work is done, so a cancellation does not stop this.
        await asyncio.shield(on_worker(scope, partial(claim.finish, None), ends))
