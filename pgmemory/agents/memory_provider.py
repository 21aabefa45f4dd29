"""The context provider that remembers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pgmemory.agents import turns
from pgmemory.agents.conversations import Conversation, Conversations
from pgmemory.agents.extraction import Extractor, extract_facts
from pgmemory.agents.handles import RunSpaces, Spaces, Zone, served_store
from pgmemory.agents.providers import Context, ContextProvider
from pgmemory.agents.reminders import Reminders, latest_request
from pgmemory.agents.turns import PROVIDER_PREFIX, Given, Messages
from pgmemory.aio import AsyncStore, AsyncThread
from pgmemory.errors import Conflict, InvalidInput
from pgmemory.models import checks
from pgmemory.models.checks import UserId
from pgmemory.models.message import INSTRUCTION_ROLES, STANDING, Message
from pgmemory.models.references import references_of
from pgmemory.models.results import Recalled
from pgmemory.models.window import TokenCounter, estimate_tokens, is_request
from pgmemory.prompts.intent import is_follow_up
from pgmemory.repositories import serving
from pgmemory.repositories.store import Store
from pgmemory.transcripts import turns as transcript
from pgmemory.transcripts.planning import Mode


class MemoryProvider(ContextProvider):
    """Recalls facts and past messages before a run, and stores the turn after it. It needs no LLM.

    Give a user's or a space's store, `store.ownerless()` for visitors, or at least one of `user_id`, `agent_id` and
    `application_id`. With only the last two, what it stores is general.

    Args:
        spaces: The spaces that it also recalls from: names, or a function from `invoking`'s keyword arguments to them.
        timezone: The user's, as for `store.for_user`.
        scope_to_per_operation_thread_id: Recall from the current thread alone.
        extractor: A function, sync or async, from a turn's messages to facts: texts, or dicts with a
            `content` and optionally a `key`, `valid_from`, `metadata` and `ttl`.
        max_tokens: The budget for what is recalled.
        count_tokens: See `max_tokens`.
        max_distance: The cosine distance beyond which a text is unrelated. By default, the model's own.

    Examples:
        >>> memory = pgmemory.agents.MemoryProvider(store, user_id="ana")
        >>> asyncio.run(memory.invoked("I need a hotel", "Noted."))
        >>> "hotel" in asyncio.run(memory.invoking("Which hotel?")).instructions
        True
    """

    def __init__(
        self,
        store: Store | AsyncStore,
        *,
        user_id: UserId = ...,
        spaces: Spaces = None,
        timezone: Zone = None,
        agent_id: str | None = None,
        application_id: str | None = None,
        scope_to_per_operation_thread_id: bool = False,
        extractor: Extractor | None = None,
        max_tokens: int = 1000,
        count_tokens: TokenCounter = estimate_tokens,
        max_distance: float | None = None,
    ) -> None:
        self._store = served_store(store, user_id, timezone=timezone)
        self._spaces = RunSpaces(spaces)
        self._has_owner = bool(self._store.user_id or self._store.space_id)
        if (
            not (self._has_owner or serving.is_for_visitors(self._store.sync))
            and agent_id is None
            and application_id is None
        ):
            raise InvalidInput(
                "whose memory is it? Give at least one of user_id, agent_id and application_id, "
                "or a space's store, or store.ownerless() for visitors"
            )
        if extractor is not None and not callable(extractor):
            raise InvalidInput("extractor must be a function from a list of messages to facts")
        if not callable(count_tokens):
            raise InvalidInput("count_tokens must be a function from a text to its number of tokens")
        self._agent_id = checks.optional_identifier(agent_id, "agent_id")
        self._application_id = checks.optional_identifier(application_id, "application_id")
        self._one_thread = scope_to_per_operation_thread_id
        self._extractor = extractor
        self._max_tokens = checks.whole_number(max_tokens, "max_tokens")
        self._count_tokens = count_tokens
        self._max_distance = checks.optional_distance(max_distance, "max_distance")
        self._reminders = Reminders()
        self._conversations = Conversations(of_visitors=serving.is_for_visitors(self._store.sync))

    async def thread_created(self, thread_id: str | None) -> None:
        """Make it the current thread, and this owner's. With None, turns go to a new thread."""
        if thread_id is None:
            self._conversations.tell(Conversation())
            return
        conversation = Conversation(checks.identifier(thread_id, "thread_id"))
        if self._conversations.is_callers(known := self._conversations.named(conversation.thread_id)):
            conversation.handle = known.handle
        # Current even if it is refused, so that its turns are too, and are not put in the last thread.
        self._conversations.tell(conversation)
        await self._thread(conversation).set()

    async def invoking(
        self,
        messages: Messages,
        *,
        thread_id: str | None = None,
        max_tokens: int | None = None,
        count_tokens: TokenCounter | None = None,
        **kwargs: Any,
    ) -> Context:
        """Memories that bear on the latest user message, as `instructions`, less whatever `messages` has.

        `thread_id` replaces the current thread for this call, and `max_tokens` can lower the budget.
        """
        prompt = transcript.without_blocks(turns.listed(messages))
        budget = checks.optional_whole_number(max_tokens, "max_tokens")
        run = {"thread_id": thread_id, **kwargs}
        if self._one_thread:
            thread_id = self._conversation(thread_id, prompt[-1:]).thread_id
        elif thread_id is None and (_lacks_context(prompt) or not self._has_owner):
            with suppress(Conflict):  # it only helps
                thread_id = self._conversation(None, prompt[-1:]).thread_id
        found = await self._recall(
            prompt,
            checks.optional_identifier(thread_id, "thread_id"),
            run,
            budget=budget,
            count_tokens=count_tokens,
        )
        if thread_id is None:
            with suppress(Conflict):
                thread_id = self._conversation(None, prompt[-1:]).thread_id
        is_named = run["thread_id"] is not None
        self._reminders.put(thread_id, latest_request(prompt), references_of(found), is_named=is_named)
        return Context(found.text or None)

    async def invoked(
        self,
        request_messages: Messages,
        response_messages: Messages | None = None,
        invoke_exception: Exception | None = None,
        *,
        thread_id: str | None = None,
        **kwargs: Any,
    ) -> None:
        """Store whatever of the turn is not stored yet, then extract facts. System messages are left out.

        A response that is plain text is the assistant's. It is a Conflict if the provider serves several
        conversations, `thread_id` is not given, and nothing shows which one the turn belongs to.
        """
        requests = _spoken(turns.given(request_messages))
        turn = requests + _spoken(turns.given(response_messages, text_role="assistant"))
        if not turn:
            return
        latest = turn[max(len(requests) - 1, 0) :]
        held: list[Message] = []
        if thread_id is None and not self._one_thread:
            held = await self._held([item.message for item in latest if item.has_id])
            thread_id = self._holder(held)
        conversation = self._conversation(thread_id, [item.message for item in latest])
        thread = self._thread(conversation)
        stored = [each for each in held if (each.thread_id, each.user_id) == (thread.id, thread.user_id)]
        pending = self._reminders.get(
            thread.id, request := latest_request([item.message for item in requests])
        )
        if len(turn) > len(requests):  # a run that failed may be tried again with the same context
            self._reminders.drop(thread.id, request)
        added: list[Message] = []
        if stored != [item.message for item in turn]:
            reminded = serving.reminded_of(thread.sync, pending.references if pending else None)
            stored, added = await self._save(AsyncThread(reminded), turn, len(requests))
        if (
            pending and pending.references is not None and not pending.is_stored
        ):  # another writer may have stored the reply without
            await serving.anote_reminded(
                thread, [each for each in stored if each not in added], pending.references
            )
        if self._application_id is not None and not any(
            each.id.startswith(PROVIDER_PREFIX) for each in stored
        ):
            await thread.set()  # which marks it, where another writer stored the turn
        for place, message in enumerate(stored):
            if self._agent_id is not None and message.agent_id is None:
                stored[place] = await thread.update(message.id, agent_id=self._agent_id)
        conversation.unanswered.clear()
        await self._extract(stored, thread)

    def _conversation(self, thread_id: str | None, said: Sequence[Message]) -> Conversation:
        if thread_id is not None:
            return self._conversations.named(checks.identifier(thread_id, "thread_id"))
        return self._conversations.of([message.content for message in said])

    async def _held(self, messages: Sequence[Message]) -> list[Message]:
        """An AgentThread may have stored the turn, in a thread that this provider was not told of."""
        times = {message.id: message.created_at for message in messages}
        # Ids are unique only within a thread; with its time as well, it is the very message.
        return [
            stored
            for stored in (await self._store.messages(id=list(times)) if times else [])
            if stored.created_at == times[stored.id]
            and not str(stored.thread_id).startswith(PROVIDER_PREFIX)
            and (self._agent_id is None or stored.agent_id in (None, self._agent_id))
        ]

    def _holder(self, messages: Sequence[Message]) -> str | None:
        holders = {str(message.thread_id) for message in messages}
        if len(holders) > 1 and (current := self._conversation(None, messages).thread_id) in holders:
            return current
        if len(holders) > 1:
            raise Conflict("several threads hold this turn's messages; pass thread_id=thread.id")
        return next(iter(holders), None)

    def _thread(self, conversation: Conversation) -> AsyncThread:
        """Where its turns go. Only an AgentThread's own caller may write through that thread's handle."""
        handle = conversation.handle
        if handle is None or not self._conversations.is_callers(conversation):
            handle = self._store.thread(conversation.thread_id)
        return self._narrowed(handle)

    def _narrowed(self, thread: AsyncThread) -> AsyncThread:
        """The handle, as this provider's."""
        served = AsyncThread(serving.served_thread(thread.sync, self._store.sync))
        return served.narrowed(agent_id=self._agent_id, application_id=self._application_id)

    async def _recall(
        self,
        prompt: Sequence[Message],
        thread_id: str | None,
        run: object,
        *,
        thread_in_prompt: bool = False,
        budget: int | None = None,
        count_tokens: TokenCounter | None = None,
    ) -> Recalled:
        max_tokens = self._max_tokens if budget is None else min(budget, self._max_tokens)
        if not max_tokens:
            return Recalled([], [], "")
        lacking = thread_id is not None and _lacks_context(prompt)
        store = serving.served(self._store.sync, spaces=self._spaces.of(run))
        return await serving.in_visit(store, thread_id).aio.recall(
            prompt,
            earlier=await self._turns_before(prompt, str(thread_id)) if lacking else (),
            agent_id=self._agent_id,
            application_id=self._application_id,
            within=thread_id if self._one_thread else None,
            outside=thread_id if thread_in_prompt else None,
            max_tokens=max_tokens,
            count_tokens=count_tokens or self._count_tokens,
            max_distance=self._max_distance,
        )

    async def _turns_before(self, prompt: Sequence[Message], thread_id: str) -> list[Message]:
        stored = await self._store.messages(thread_id=thread_id, last=4, metadata=STANDING)
        return stored[:-1] if stored and stored[-1].content == prompt[-1].content else stored

    async def _save(
        self, thread: AsyncThread, turn: list[Given], requests: int
    ) -> tuple[list[Message], list[Message]]:
        """Its first `requests` messages may begin with the conversation so far. Gives the rest, and the new ones."""
        start = _turn_start([item.message for item in turn[:requests]])
        has_history = not all(is_request(item.message) for item in turn[:requests])
        # A request that the thread ends with is being retried. Without a history, a reply is new whatever its words.
        fresh = len(turn) if has_history else requests if requests < len(turn) else 0
        turn = [*turn[:start], *await turns.with_twins(thread, turn[start:], by_provider=True)]
        signed = [_signed(replace(item, is_new=place >= fresh)) for place, item in enumerate(turn)]
        mode = Mode.RESENT if has_history else Mode.APPEND
        done = await serving.arecord(thread, transcript.Conversation(signed, lambda item: [item]), mode)
        known = done.stored | {message.id: message for message in done.added}
        return [known[item.message.id] for item in signed[start:] if item.message.id in known], done.added

    async def _extract(self, turn: list[Message], thread: AsyncThread) -> None:
        if self._extractor is not None and turn:
            await extract_facts(
                thread.facts,
                self._extractor,
                turn,
                agent_id=self._agent_id,
                application_id=self._application_id,
                within=thread.id if self._one_thread else None,
            )


def _lacks_context(prompt: Sequence[Message]) -> bool:
    """It is a follow-up, and nothing before it says to what."""
    spoken = [message for message in prompt if message.role not in INSTRUCTION_ROLES]
    return len(spoken) == 1 and is_follow_up(spoken[0].content)


def _turn_start(requests: list[Message]) -> int:
    """Where the user's latest words begin. The extractor has seen any conversation that precedes them."""
    asked = max((at for at, message in enumerate(requests) if message.role == "user"), default=0)
    return max((at + 1 for at in range(asked) if requests[at].role == "assistant"), default=0)


def _spoken(turn: list[Given]) -> list[Given]:
    return [item for item in turn if item.message.role not in INSTRUCTION_ROLES]


def _signed(item: Given) -> Given:
    if item.has_id:
        return item
    return replace(item, message=item.message.model_copy(update={"id": PROVIDER_PREFIX + item.message.id}))
