"""A conversation for an agent's loop, which another process can resume."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any, Self

from pgmemory.agents import turns
from pgmemory.agents.conversations import Conversation
from pgmemory.agents.handles import async_store, async_thread, served_store
from pgmemory.agents.memory_provider import MemoryProvider
from pgmemory.agents.providers import AggregateContextProvider, ContextProvider
from pgmemory.agents.reminders import latest_request
from pgmemory.agents.turns import Messages
from pgmemory.aio import AsyncStore, AsyncThread
from pgmemory.errors import InvalidInput
from pgmemory.interfaces import MessageStoreInterface
from pgmemory.models import checks
from pgmemory.models.conversion import as_messages, to_messages
from pgmemory.models.message import STANDING, Message, new_id
from pgmemory.models.references import is_reply
from pgmemory.repositories.default import default_store
from pgmemory.repositories.serving import is_for_visitors, reminded_of
from pgmemory.repositories.store import Store
from pgmemory.repositories.thread import Thread


class ChatMessageStore:
    """The messages of a thread, blocking or async. With none, of a new thread in the default store."""

    def __init__(self, thread: Thread | AsyncThread | None = None) -> None:
        self.thread = async_thread(default_store().thread() if thread is None else thread)

    @property
    def messages(self) -> list[Message]:
        """A copy of the messages, read now. It blocks; async code awaits `list_messages()`."""
        return self.thread.sync.messages(metadata=STANDING)

    async def add_messages(self, messages: Messages) -> None:
        """Append one message or several, all or none."""
        values = turns.listed(messages)
        as_messages(values)  # which refuses what `given` would replace with a placeholder
        turn = await turns.with_twins(self.thread, turns.given(values), by_provider=False)
        await self.thread.add_many([item.message for item in turn], enqueue=False)

    async def list_messages(self) -> list[Message]:
        """Every message that stands, oldest first. Another user's thread is a Conflict."""
        return await self.thread.messages(metadata=STANDING)


class AgentThread:
    """A conversation whose history is in a `message_store`, or with a model's service under its own id.

    With neither, the first message starts a thread in the default store. A MemoryProvider given as
    `context_provider`, alone or in an aggregate, stores its turns in this same thread.
    """

    def __init__(
        self,
        *,
        service_thread_id: str | None = None,
        message_store: MessageStoreInterface | None = None,
        context_provider: ContextProvider | None = None,
    ) -> None:
        if not isinstance(context_provider, ContextProvider | None):
            raise InvalidInput(
                f"context_provider must be a ContextProvider, not {type(context_provider).__name__}; "
                "for several, give an AggregateContextProvider"
            )
        # Chosen now, since a provider may be given the first turn before this thread is.
        self._conversation = Conversation(new_id())
        self._request: int | None = None
        self._service_thread_id: str | None = None
        self._message_store: MessageStoreInterface | None = None
        self.context_provider = context_provider
        self._set(service_thread_id, message_store)

    @property
    def service_thread_id(self) -> str | None:
        """The id under which a model's service keeps the history, if it does."""
        return self._service_thread_id

    @service_thread_id.setter
    def service_thread_id(self, service_thread_id: str | None) -> None:
        self._set(service_thread_id, self._message_store)

    @property
    def message_store(self) -> MessageStoreInterface | None:
        """Where the history is kept, unless a service keeps it."""
        return self._message_store

    @message_store.setter
    def message_store(self, message_store: MessageStoreInterface | None) -> None:
        self._set(self._service_thread_id, message_store)

    @property
    def id(self) -> str | None:
        """The id of the stored thread or of the service's, if there is one yet."""
        if isinstance(self._message_store, ChatMessageStore):
            return self._message_store.thread.id
        return self._service_thread_id

    async def on_new_messages(self, new_messages: Messages) -> None:
        """Store one message or several. It does nothing if the service keeps the history."""
        one = isinstance(new_messages, Message | str | Mapping)
        # A message store of the caller's own may take only lists, and of its own kind of message.
        messages: list[Any] = [new_messages] if one else list(new_messages)
        providers = list(_memory_providers(self.context_provider))
        if self._message_store is None and self._service_thread_id is None:
            store = providers[0]._store if providers else default_store()
            self.message_store = ChatMessageStore(store.thread(self._conversation.thread_id))
        texts = (m.get("content") if isinstance(m, Mapping) else getattr(m, "content", m) for m in messages)
        self._conversation.unanswered.extend(text for text in texts if isinstance(text, str))
        for provider in providers:
            provider._conversations.tell(self._conversation, self)
        if isinstance(history := self._message_store, ChatMessageStore):
            # As the providers' user and agent. Otherwise, in a thread that agents share, all would write as the first.
            history = copy.copy(history)
            thread, turn = (
                served_thread(history.thread, *providers),
                [item.message for item in turns.given(messages)],
            )
            self._request = latest_request(turn) or self._request
            given = []
            for reminders in (each._reminders for each in providers):
                pending = reminders.get(thread.id, self._request)
                if pending and pending.is_stored and latest_request(turn):  # it was for an earlier asking
                    reminders.drop(thread.id, self._request)
                elif pending and pending.references is not None:
                    given.append(pending)
            references = [one for each in given for one in each.references or ()] if given else None
            history.thread = AsyncThread(reminded_of(thread.sync, references))
            await history.add_messages(messages)
            for each in given:
                each.is_stored |= any(map(is_reply, turn))
        elif history is not None:
            await history.add_messages(
                [each for m in messages for each in (to_messages(m) if isinstance(m, str | Mapping) else [m])]
            )

    async def serialize(self) -> dict[str, Any]:
        """A small JSON-ready pointer to the conversation. It holds no message, URL or password."""
        pointer = None
        if isinstance(self._message_store, ChatMessageStore):
            thread = self._message_store.thread.sync
            pointer = {
                "namespace": thread.namespace,
                "thread_id": thread.id,
                "user_id": thread.user_id,
                "agent_id": thread.agent_id,
            } | ({"space_id": thread.space_id} if thread.space_id else {})
            if is_for_visitors(thread):  # begun now, or whoever resumes it could begin it as a general thread
                await self._message_store.thread.set()
        elif self._message_store is not None:
            raise InvalidInput("only a thread whose message_store is a ChatMessageStore can be serialised")
        return {"service_thread_id": self._service_thread_id, "chat_message_store_state": pointer}

    @classmethod
    async def deserialize(
        cls,
        serialized_thread_state: Mapping[str, Any],
        store: Store | AsyncStore | None = None,
        *,
        context_provider: ContextProvider | None = None,
    ) -> Self:
        """Resume from `serialize()`'s pointer, in `store`: by default the provider's, else the default store."""
        state = serialized_thread_state
        if not isinstance(state, Mapping) or not state.keys() & {
            "service_thread_id",
            "chat_message_store_state",
        }:
            raise InvalidInput("expected the dict that AgentThread.serialize() gave; if it is JSON, parse it")
        message_store = None
        if (pointer := state.get("chat_message_store_state")) is not None:
            provider = next(_memory_providers(context_provider), None)
            if store is None:
                store = provider._store if provider else default_store()
            message_store = ChatMessageStore(_pointed_at(async_store(store), pointer, provider))
        resumed = cls(
            service_thread_id=state.get("service_thread_id"),
            message_store=message_store,
            context_provider=context_provider,
        )
        if message_store is not None:
            await served_thread(message_store.thread, context_provider).messages(last=1)  # whose is it?
        return resumed

    def _set(self, service_thread_id: str | None, message_store: MessageStoreInterface | None) -> None:
        if service_thread_id is not None and message_store is not None:
            raise InvalidInput(
                "the history is kept in one place; give a service_thread_id or a message_store"
            )
        if message_store is not None and not hasattr(message_store, "add_messages"):
            raise InvalidInput(
                f"message_store must be like ChatMessageStore(thread), not a {type(message_store).__name__}"
            )
        self._service_thread_id = checks.optional_identifier(service_thread_id, "service_thread_id")
        self._message_store = message_store
        self._conversation.thread_id = self.id or self._conversation.thread_id
        self._conversation.handle = (
            message_store.thread if isinstance(message_store, ChatMessageStore) else None
        )
        for provider in _memory_providers(self.context_provider):
            provider._conversations.tell(self._conversation, self)


def served_thread(thread: AsyncThread, *providers: object) -> AsyncThread:
    """The handle, as these providers'. A handle and a provider of two users are a Conflict."""
    members = [each for given in providers for each in _memory_providers(given)]
    for provider in sorted(
        members,
        key=lambda each: (
            each._store.space_id is None,
            each._store.user_id is None,
            not is_for_visitors(each._store.sync),
        ),
    ):
        thread = provider._narrowed(thread)
    return thread


def _memory_providers(provider: object) -> Iterator[MemoryProvider]:
    if isinstance(provider, MemoryProvider):
        yield provider
    elif isinstance(provider, AggregateContextProvider):
        for member in provider.providers:
            yield from _memory_providers(member)


def _pointed_at(store: AsyncStore, pointer: object, provider: MemoryProvider | None) -> AsyncThread:
    if not isinstance(pointer, Mapping) or not pointer.get("thread_id"):
        raise InvalidInput("this state names no thread; pass the dict that AgentThread.serialize() gave")
    # A pointer may have been through a browser, so it never chooses the tenant.
    if pointer.get("namespace") != store.namespace:
        raise InvalidInput(
            f"the thread is in namespace {pointer.get('namespace')!r:.80}, and the store in "
            f"{store.namespace!r}; pass a store of the thread's namespace"
        )
    # Nor does it choose a space that the provider's user is not in, or a user for a visitor.
    if (
        provider
        and store.user_id is None
        and store.space_id is None
        and is_for_visitors(provider._store.sync)
    ):
        store = store.ownerless()
    elif provider and provider._store.user_id and store.space_id is None and pointer.get("space_id"):
        spaces = provider._spaces.of({"thread_id": pointer["thread_id"]})
        store = served_store(provider._store.with_namespace(store.namespace), spaces=spaces)
    store = store.space(pointer["space_id"]) if pointer.get("space_id") else store
    thread = store.thread(pointer["thread_id"], agent_id=pointer.get("agent_id"))
    return thread.narrowed(user_id=pointer.get("user_id") or ...)
