"""The context provider that remembers."""

from collections.abc import Sequence
from typing import Any

from pgmemory.agents import turns
from pgmemory.agents.extraction import Extractor, extract_facts
from pgmemory.agents.handles import async_store
from pgmemory.agents.owner import Owner
from pgmemory.agents.providers import Context, ContextProvider
from pgmemory.agents.quoting import memories_block
from pgmemory.agents.recall import question, recall
from pgmemory.agents.turns import INSTRUCTION_ROLES, PROVIDER_PREFIX, Given, Messages
from pgmemory.aio import AsyncStore
from pgmemory.errors import InvalidInput
from pgmemory.models import checks
from pgmemory.models.message import Message, new_id
from pgmemory.models.window import TokenCounter, estimate_tokens
from pgmemory.repositories.messages import MessageRepository
from pgmemory.store import Store


class MemoryProvider(ContextProvider):
    """Recalls facts and past messages before a run, and stores the turn after it. It needs no LLM.

    Give at least one of `user_id`, `agent_id` and `application_id`.

    scope_to_per_operation_thread_id: recall from the current thread alone.
    extractor: a function, sync or async, from a turn's messages to facts: texts, or dicts with a `content`
        and optionally a `key`, `valid_from`, `metadata` and `ttl`.
    max_tokens, count_tokens: the budget for what is recalled.
    max_distance: recall only what is this near in meaning, or shares a word. By default, the best that fit.
    """

    def __init__(
        self,
        store: Store | AsyncStore,
        *,
        user_id: str | None = None,
        agent_id: str | None = None,
        application_id: str | None = None,
        scope_to_per_operation_thread_id: bool = False,
        extractor: Extractor | None = None,
        max_tokens: int = 1000,
        count_tokens: TokenCounter = estimate_tokens,
        max_distance: float | None = None,
    ) -> None:
        if user_id is None and agent_id is None and application_id is None:
            raise InvalidInput(
                "whose memory is it? Give at least one of user_id, agent_id and application_id"
            )
        if extractor is not None and not callable(extractor):
            raise InvalidInput("extractor must be a function from a list of messages to facts")
        if not callable(count_tokens):
            raise InvalidInput("count_tokens must be a function from a text to its number of tokens")
        self._store = async_store(store)
        self._owner = Owner(
            checks.optional_identifier(user_id, "user_id"),
            checks.optional_identifier(agent_id, "agent_id"),
            checks.optional_identifier(application_id, "application_id"),
        )
        self._one_thread = scope_to_per_operation_thread_id
        self._extractor = extractor
        self._max_tokens = checks.whole_number(max_tokens, "max_tokens")
        self._count_tokens = count_tokens
        self._max_distance = checks.optional_distance(max_distance, "max_distance")
        self._thread_id = PROVIDER_PREFIX + new_id()

    async def thread_created(self, thread_id: str | None) -> None:
        """Make it the current thread, and this owner's. With None, turns go to a new thread."""
        if thread_id is None:
            self._thread_id = PROVIDER_PREFIX + new_id()
        else:
            # Current even if the claim fails, so that its turns are refused and not put in the last thread.
            self._thread_id = thread_id = checks.identifier(thread_id, "thread_id")
            await self._claim(thread_id)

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
        prompt = [item.message for item in turns.given(messages)]
        budget = checks.optional_whole_number(max_tokens, "max_tokens")
        block = await self._recall(prompt, self._thread(thread_id), budget=budget, count_tokens=count_tokens)
        return Context(block)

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

        A response that is plain text is the assistant's.
        """
        requests = _spoken(turns.given(request_messages))
        turn = requests + _spoken(turns.given(response_messages, text_role="assistant"))
        if not turn:
            return
        certain = thread_id is not None or self._one_thread
        stored = await self._store._run(self._save, turn, len(requests), self._thread(thread_id), certain)
        await self._extract(stored[_turn_start(stored[: len(requests)]) :])

    def _thread(self, thread_id: str | None) -> str:
        return self._thread_id if thread_id is None else checks.identifier(thread_id, "thread_id")

    async def _claim(self, thread_id: str) -> None:
        await self._store._run(self._owner.claim, self._store.sync._scope, thread_id)

    async def _recall(
        self,
        prompt: Sequence[Message],
        thread_id: str,
        *,
        thread_in_prompt: bool = False,
        budget: int | None = None,
        count_tokens: TokenCounter | None = None,
    ) -> str | None:
        max_tokens = self._max_tokens if budget is None else min(budget, self._max_tokens)
        if not (query := question(prompt)) or not max_tokens:
            return None

        def work() -> str | None:
            facts, messages = recall(
                self._store.sync._scope,
                self._owner,
                query,
                prompt,
                within=thread_id if self._one_thread else None,
                outside=thread_id if thread_in_prompt else None,
                max_distance=self._max_distance,
            )
            return memories_block(facts, messages, query, max_tokens, count_tokens or self._count_tokens)

        return await self._store._run(work)

    def _save(self, turn: list[Given], requests: int, thread_id: str, certain: bool) -> list[Message]:
        store, owner = self._store.sync, self._owner
        if not certain:
            # An AgentThread may have stored the turn in a thread that this provider was not told of.
            latest = [item.message for item in turn[max(requests - 1, 0) :] if item.has_id]
            holders = owner.threads_holding(store._scope, latest)
            thread_id = holders[0] if holders and thread_id not in holders else thread_id
        thread = store.thread(thread_id, user_id=owner.user_id, agent_id=owner.agent_id)
        messages = turns.identified(thread, turn, by_provider=True, requests=requests)
        ids = [message.id for message in messages]
        owner.claim(store._scope, thread_id, ids)
        # Adding them again would change nothing, but would embed them first.
        known = {m.id: m for m in MessageRepository(store._scope).having(thread._key, "id", ids)}
        known |= {m.id: m for m in thread.add_many([m for m in messages if known.get(m.id) != m])}
        return [known[id_] for id_ in ids]

    async def _extract(self, turn: list[Message]) -> None:
        if self._extractor is not None and turn:
            within = turn[0].thread_id if self._one_thread else None
            await extract_facts(self._store, self._owner, self._extractor, turn, within=within)


def _turn_start(requests: list[Message]) -> int:
    """Where the user's latest words begin. The extractor has seen any conversation that precedes them."""
    asked = max((at for at, message in enumerate(requests) if message.role == "user"), default=0)
    return max((at + 1 for at in range(asked) if requests[at].role == "assistant"), default=0)


def _spoken(turn: list[Given]) -> list[Given]:
    return [item for item in turn if item.message.role not in INSTRUCTION_ROLES]
