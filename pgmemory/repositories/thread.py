"""The handle on one thread."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterable, Mapping
from contextlib import AbstractContextManager, asynccontextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any, TypedDict, Unpack, cast

from pydantic import BaseModel

from pgmemory.errors import InvalidInput
from pgmemory.models import checks
from pgmemory.models.checks import UserId
from pgmemory.models.conversion import as_messages, to_messages
from pgmemory.models.message import Content, Message, MessageFields
from pgmemory.models.references import references_of
from pgmemory.models.results import Recalled, Summary, ThreadInfo
from pgmemory.models.window import TokenCounter, estimate_tokens, newest_that_fit, whole_exchanges
from pgmemory.queries.base.owner import OPERATOR
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.learning_state import read_summary
from pgmemory.queries.messages.appending import Appender
from pgmemory.queries.messages.messages import MessageQueries
from pgmemory.queries.messages.recording import Recorder
from pgmemory.queries.messages.threads import ThreadKey, ThreadQueries, check_handle
from pgmemory.queries.queue.cursors import Consumer, Follower
from pgmemory.queries.queue.leases import LEASE_SECONDS
from pgmemory.repositories.facts import AsyncFacts, Facts
from pgmemory.repositories.mirror import Mirror, mirror, mirror_write
from pgmemory.repositories.queue import AsyncQueue, Queue
from pgmemory.repositories.reader import AsyncReader, Reader
from pgmemory.repositories.tracing import traced
from pgmemory.transcripts import turns
from pgmemory.transcripts.planning import Mode

MessageLike = Message | str | Mapping[str, Any]


class _MessageChanges(MessageFields, total=False):
    content: Content


class _ThreadChanges(TypedDict, total=False):
    title: str | None
    metadata: Mapping[str, Any] | None
    user_id: str


class Thread(Reader, Queue):
    """An ordered list of messages, from `store.thread()`. The handle holds nothing, and any thread may use it."""

    def __init__(self, scope: Scope, key: ThreadKey) -> None:
        check_handle(scope.owner, key.id)
        super().__init__(scope, key.id)
        self._key = key

    def __repr__(self) -> str:
        return f"<Thread {self.id!r} in {self._scope.namespace!r}>"

    def __eq__(self, other: object) -> bool:
        """Whether they are handles on one thread, whoever they write as."""
        return isinstance(other, Thread) and self._place == other._place

    def __hash__(self) -> int:
        return hash(self._place)

    @property
    def _place(self) -> tuple[str, str, str]:
        return self._scope.pool.target.url, self._scope.namespace, self.id

    @property
    def id(self) -> str:
        """Unique in its namespace."""
        return self._key.id

    @property
    def user_id(self) -> str | None:
        """The user whose handle this is."""
        return self._scope.owner.user_id

    @property
    def space_id(self) -> str | None:
        """The space whose handle this is."""
        return self._scope.owner.space_id

    @property
    def agent_id(self) -> str | None:
        """The agent that this handle writes as."""
        return self._key.agent_id

    @property
    def namespace(self) -> str:
        """The tenant's name."""
        return self._scope.namespace

    def narrowed(
        self,
        *,
        user_id: UserId = ...,
        ownerless: bool = False,
        agent_id: str | None = None,
        application_id: str | None = None,
    ) -> "Thread":
        """A handle on this thread that is kept to a user, or to the rows that have none, as a store can be.

        It writes as `agent_id` and `application_id` unless this handle has its own. If this handle is another
        user's, it is a Conflict.
        """
        owner = self._scope.owner.shared_with(
            OPERATOR.as_visitor() if ownerless else OPERATOR.for_user(user_id)
        )
        key = ThreadKey(
            self.id,
            self.agent_id or checks.optional_identifier(agent_id, "agent_id"),
            self._key.application_id or checks.optional_identifier(application_id, "application_id"),
        )
        return Thread(self._scope.as_owner(owner), key)

    @property
    def facts(self) -> Facts:
        """The facts that this handle's owner reaches. One that is stored through it is the thread's owner's."""
        return Facts(self._scope.as_owner(self._scope.owner.visiting(self.id)), self._key)

    @traced("create_memory")
    def add(
        self,
        content: MessageLike | Content = "",
        *,
        ttl: float | timedelta | None = None,
        recalled: Recalled | None = None,
        **fields: Unpack[MessageFields],
    ) -> Message:
        """Append a Message, or a text or content parts with a Message's fields, and give it back as stored.

        Adding the same message again changes nothing. `ttl` is in seconds. Tool results that come as blocks
        are stored as a message each, and the last is given back. A reply keeps references to the memories
        in `recalled`, for the view `recalled_memories`.

        Raises:
            InvalidInput: A field is invalid or over its limit.
            Conflict: The id has other content, or the thread is another user's or stayed locked.

        Examples:
            >>> store.thread("trip").add("Found three", role="assistant", metadata={"stars": 4}).seq
            1
        """
        fields = cast(MessageFields, self._scope.local(fields))
        if content is None or isinstance(content, str):
            messages = [Message(content, **fields)]
        elif isinstance(content, list | tuple):
            messages = to_messages({"content": content, "role": "user", **fields})
        else:
            messages = to_messages(
                {**dict(content), **fields}
                if fields and isinstance(content, Mapping | BaseModel)
                else content
            )
        lifetime = checks.optional_duration(ttl, "ttl")
        scope = self._scope
        if recalled is not None:  # whatever its role
            references = references_of(recalled)
            scope = replace(scope, reminder=lambda message: references if message is messages[-1] else None)
        return Appender(scope, self._key).add(messages, ttl=lifetime, enqueue=True).messages[-1]

    @traced("create_memory")
    def add_many(
        self,
        messages: Iterable[MessageLike],
        *,
        ttl: float | timedelta | None = None,
        replacing: Iterable[str] = (),
        enqueue: bool = True,
        recalled: Recalled | None = None,
    ) -> list[Message]:
        """Append all of the messages or none, and give each back as stored.

        The messages whose ids are in `replacing` are deleted first, in the same transaction.
        `enqueue=False` is for a transcript: its `send_to` is a record, and gives `claim` nothing.
        `recalled` is for the replies after the last request, as in `add`.

        Raises:
            InvalidInput: A message is invalid. The error gives its place in the list.
            Conflict: As for `add`.

        Examples:
            >>> [message.seq for message in store.thread("trip").add_many(["Hello", "Book a hotel"])]
            [1, 2]
        """
        gone = [_id(each) for each in ([replacing] if isinstance(replacing, str) else replacing)]
        lifetime = checks.optional_duration(ttl, "ttl")
        return (
            Appender(self._reminded(recalled), self._key)
            .add(as_messages(messages), ttl=lifetime, replacing=gone, enqueue=enqueue)
            .messages
        )

    @traced("upsert_memory")
    def record(
        self,
        conversation: Iterable[MessageLike],
        *,
        ttl: float | timedelta | None = None,
        recalled: Recalled | None = None,
    ) -> list[Message]:
        """Make the thread hold a conversation as its client has it now, and give the messages that were added.

        It takes Messages, or dicts as OpenAI, Anthropic or the Vercel AI SDK write them. What is stored already
        is recognised by its id, or else by its role and words. Turns that were edited away or regenerated are
        withdrawn, those that were trimmed stay, and those that were removed do not come back. `recalled` is as for
        `add_many`.

        Raises:
            InvalidInput: No message can be stored. If only some cannot, a placeholder stands for each.
            Conflict: The thread is another user's, or stayed locked.

        Examples:
            >>> chat = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
            >>> len(store.thread("trip").record(chat)), len(store.thread("trip").record([*chat, "Book a hotel"]))
            (2, 1)
        """
        lifetime = checks.optional_duration(ttl, "ttl")
        return (
            Recorder(self._reminded(recalled), self._key)
            .record(turns.conversation(conversation), Mode.RESENT, ttl=lifetime)
            .added
        )

    def _reminded(self, recalled: Recalled | None) -> Scope:
        return self._scope if recalled is None else replace(self._scope, reminder=references_of(recalled))

    def get(self, message_id: str) -> Message:
        """The message with this id, or NotFound."""
        return MessageQueries(self._scope).get(self._key, _id(message_id))

    @traced("update_memory")
    def update(
        self, message_id: str, *, ttl: float | timedelta | None = None, **changes: Unpack[_MessageChanges]
    ) -> Message:
        """Replace fields of a message, which keeps its place. New content gets a new vector.

        Raises:
            NotFound: The thread has no such message.

        Examples:
            >>> trip = store.thread("trip")
            >>> trip.update(trip.add("Rome").id, content="Oslo").content
            'Oslo'
        """
        lifetime = checks.optional_duration(ttl, "ttl")
        return MessageQueries(self._scope).update(self._key, _id(message_id), changes, lifetime)

    @traced("delete_memory")
    def remove(self, message_id: str) -> bool:
        """Delete a message. False if there was none."""
        return MessageQueries(self._scope).remove(self._key, [_id(message_id)]) > 0

    @traced("delete_memory")
    def pop(self) -> Message | None:
        """Delete the newest message that stands and give it back; None if there is none."""
        return MessageQueries(self._scope).pop(self._key)

    @traced("delete_memory")
    def truncate(self, *, after: Message | str | int) -> int:
        """Delete what follows a message, given as itself, its id or its seq, and count that. For edit and regenerate.

        The facts that came from those turns alone go too. NotFound if the message is not in the thread.

        Examples:
            >>> trip = store.thread("trip")
            >>> trip.truncate(after=trip.add_many(["Question", "Answer"])[0])
            1
        """
        return MessageQueries(self._scope).truncate(self._key, after)

    @traced("delete_memory")
    def clear(self, *, facts: bool = False) -> int:
        """Delete every message and the summary, and count the messages. The thread stays, and its `seq` goes on.

        The facts that came from it stay too, unless `facts` is true.
        """
        return MessageQueries(self._scope).clear(self._key, facts=facts)

    def summary(self) -> Summary | None:
        """What a learner has made of the thread so far, if anything."""
        return read_summary(self._scope, self.id)

    def window(
        self,
        *,
        last: int | None = None,
        max_tokens: int | None = None,
        count_tokens: TokenCounter = estimate_tokens,
    ) -> list[Message]:
        """The newest standing messages that fit both bounds, oldest first. A tool call stays with its results.

        Examples:
            >>> _ = store.thread("trip").add_many(["a", "b", "c"])
            >>> [message.content for message in store.thread("trip").window(last=2, max_tokens=100)]
            ['b', 'c']
        """
        max_tokens = checks.optional_whole_number(max_tokens, "max_tokens")
        newest = MessageQueries(self._scope).newest_first(
            self._filters({}), checks.optional_whole_number(last, "last"), max_tokens
        )
        return newest_that_fit(newest, max_tokens, count_tokens)

    def exchanges(self, max_tokens: int, count_tokens: TokenCounter = estimate_tokens) -> list[Message]:
        """The whole exchanges that fit, oldest first, as a prompt needs them. Each begins with a user's request.

        Whatever their size, it also gives the leading system and developer messages, the latest request, and the
        newest message with its tool call.
        """
        anchors: list[Message] = []
        max_tokens = checks.whole_number(max_tokens, "max_tokens")
        newest = MessageQueries(self._scope).newest_first(self._filters({}), None, max_tokens, anchors)
        return whole_exchanges(newest, anchors, max_tokens, count_tokens)

    def info(self) -> ThreadInfo:
        """The thread's owner, title, metadata, times and size; NotFound before its first write."""
        return ThreadQueries(self._scope).info(self._key)

    def set(self, **changes: Unpack[_ThreadChanges]) -> None:
        """Replace the `title` or the `metadata`. `user_id` hands a visitor's thread, with its facts, to a user."""
        if unknown := changes.keys() - _ThreadChanges.__annotations__:
            raise InvalidInput(f"a thread has a title, metadata and a user_id to set, but no {min(unknown)}")
        ThreadQueries(self._scope).set(self._key, changes)

    @traced("delete_memory")
    def delete(self, *, facts: bool = False) -> bool:
        """Delete the thread with all that it holds, and with `facts` also what came from it alone.

        False if there was none.
        """
        return ThreadQueries(self._scope).delete(self._key, facts=facts)

    def consume(
        self, consumer: str, *, limit: int = 100, lease: float | timedelta = LEASE_SECONDS
    ) -> AbstractContextManager[list[Message]]:
        """`with` the consumer's unread messages. Its cursor moves only if the block succeeds.

        The list is empty while another worker of that name holds a batch. A worker's lease is renewed as
        long as it lives, and lapses `lease` seconds after it dies.

        Raises:
            Conflict: At the end of the block, if its lease lapsed and another worker took the batch.

        Examples:
            >>> _ = store.thread("jobs").add("Book it", send_to="booker")
            >>> with store.thread("jobs").consume("booker") as unread:
            ...     unread[0].content
            'Book it'
        """
        return Consumer(self._scope, self.id, consumer, lease).batch(limit)

    def follow(
        self,
        consumer: str,
        *,
        timeout: float | timedelta | None = None,
        lease: float | timedelta = LEASE_SECONDS,
    ) -> Generator[Message, None, None]:
        """The consumer's messages as they arrive, until `timeout` idle seconds.

        Each is acknowledged when the next is asked for.
        """
        return _follow(Follower(Consumer(self._scope, self.id, consumer, lease), timeout))


def _follow(follower: Follower) -> Generator[Message, None, None]:
    try:
        while True:
            if (message := follower.step()) is not None:
                yield message
            elif (pause := follower.pause()) is not None:
                time.sleep(pause)
            else:
                return
    finally:
        follower.consumer.release()


def _id(message_id: str) -> str:
    return checks.identifier(message_id, "the message's id")


class AsyncThread(Mirror[Thread], AsyncReader, AsyncQueue):
    """A Thread whose operations are awaited."""

    add = mirror_write(Thread.add)
    add_many = mirror_write(Thread.add_many)
    record = mirror_write(Thread.record)
    get = mirror(Thread.get)
    update = mirror_write(Thread.update)
    remove = mirror_write(Thread.remove)
    pop = mirror_write(Thread.pop)
    truncate = mirror_write(Thread.truncate)
    clear = mirror_write(Thread.clear)
    summary = mirror(Thread.summary)
    window = mirror(Thread.window)
    exchanges = mirror(Thread.exchanges)
    info = mirror(Thread.info)
    set = mirror_write(Thread.set)
    delete = mirror_write(Thread.delete)

    @property
    def id(self) -> str:
        return self.sync.id

    @property
    def user_id(self) -> str | None:
        return self.sync.user_id

    @property
    def space_id(self) -> str | None:
        return self.sync.space_id

    @property
    def agent_id(self) -> str | None:
        return self.sync.agent_id

    @property
    def namespace(self) -> str:
        return self.sync.namespace

    @property
    def facts(self) -> AsyncFacts:
        return AsyncFacts(self.sync.facts)

    def narrowed(
        self,
        *,
        user_id: UserId = ...,
        ownerless: bool = False,
        agent_id: str | None = None,
        application_id: str | None = None,
    ) -> "AsyncThread":
        return AsyncThread(
            self.sync.narrowed(
                user_id=user_id, ownerless=ownerless, agent_id=agent_id, application_id=application_id
            )
        )

    @asynccontextmanager
    async def consume(
        self, consumer: str, *, limit: int = 100, lease: float | timedelta = LEASE_SECONDS
    ) -> AsyncIterator[list[Message]]:
        """`Thread.consume`, for `async with`."""
        worker = Consumer(self.sync._scope, self.id, consumer, lease)
        try:
            yield await self._run(worker.claim, checks.positive(limit, "limit"))
            await self._write(worker.acknowledge)
        finally:
            await asyncio.shield(self._run(worker.release))

    async def follow(
        self,
        consumer: str,
        *,
        timeout: float | timedelta | None = None,
        lease: float | timedelta = LEASE_SECONDS,
    ) -> AsyncGenerator[Message, None]:
        """`Thread.follow`, for `async for`. It holds no thread while it waits."""
        follower = Follower(Consumer(self.sync._scope, self.id, consumer, lease), timeout)
        try:
            while True:
                if (message := await self._run(follower.step)) is not None:
                    yield message
                elif (pause := follower.pause()) is not None:
                    await asyncio.sleep(pause)
                else:
                    return
        finally:
            await asyncio.shield(self._run(follower.consumer.release))
