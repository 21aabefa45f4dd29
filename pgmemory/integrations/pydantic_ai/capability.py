"""The capability, and what it keeps for one run."""

import asyncio
import copy
from abc import ABC
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any, Self, cast

from pydantic_ai import AgentRunResult, CallToolsNode, RunContext
from pydantic_ai import messages as pai
from pydantic_ai._run_context import CALLER_BLOCK_RUN_VAR, get_current_run_context
from pydantic_ai.capabilities import (
    AbstractCapability,
    CapabilityOrdering,
    Hooks,
    ProcessHistory,
    WrapRunHandler,
)
from pydantic_ai.models import ModelRequestContext

from pgmemory.agents.handles import Spaces
from pgmemory.aio import AsyncStore
from pgmemory.integrations.pydantic_ai.messages import has_results, prompts, rows, unanswered, with_block
from pgmemory.integrations.runs import Block, Runs, UserSource, ZoneSource
from pgmemory.models.message import Message
from pgmemory.repositories import Store, serving
from pgmemory.transcripts.planning import Mode
from pgmemory.transcripts.turns import Conversation, Turn


class PgMemoryCapability(AbstractCapability[Any]):
    """Pass it in `Agent(..., capabilities=[...])`. The turns go in the thread of the run's `conversation_id`.

    Args:
        user_id: An id, or a function from the `RunContext` to one. By default the store's user, or else the run's
            `user_id`, or else that of its `deps`.
        spaces: The spaces that it also recalls from: names, or a function from the `RunContext` to them.
        timezone: The user's, as for `store.for_user`, or a function from the `RunContext` to it.
        shared: Runs with no user share the general memory. Otherwise they are refused, unless the store is
            `store.ownerless()`, which makes each such thread a visitor's.
        agent_id: As for `store.recall`.
        application_id: See `agent_id`.
        max_tokens: The budget for what is recalled.
    """

    def __init__(
        self,
        store: Store | AsyncStore,
        *,
        user_id: UserSource = ...,
        spaces: Spaces = None,
        timezone: ZoneSource = None,
        shared: bool = False,
        agent_id: str | None = None,
        application_id: str | None = None,
        max_tokens: int = 1000,
    ) -> None:
        super().__init__()
        self._runs = Runs(
            store,
            user_id=user_id,
            spaces=spaces,
            timezone=timezone,
            shared=shared,
            agent_id=agent_id,
            application_id=application_id,
            max_tokens=max_tokens,
        )
        self._state: _Run | None = None

    @classmethod
    def get_serialization_name(cls) -> None:
        """It holds a store, so no spec can describe it."""

    def get_ordering(self) -> CapabilityOrdering:
        """It stores a request as the model gets it, after the others have redacted it."""
        return CapabilityOrdering(position="innermost", wrapped_by=[cast(Any, _Other)])

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        own, outer = copy.copy(self), get_current_run_context()
        own._state = _Run(self._runs, None if CALLER_BLOCK_RUN_VAR.get() else outer)
        return own

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        """What was said and spent is stored however the run ends."""
        assert self._state is not None
        self._state.begin(ctx)
        try:
            return await handler()
        finally:
            await asyncio.shield(self._runs.off_loop(self._state.record_replies, ctx))

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        """A history processor may drop a step before the next request."""
        if self._state and isinstance(node, CallToolsNode) and node.model_response.tool_calls:
            await self._runs.off_loop(self._state.record_replies, ctx)
        return node

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        assert self._state is not None
        messages = await self._runs.off_loop(self._state.with_memories, ctx, request_context.messages)
        return replace(request_context, messages=messages)


class _Other(ABC):  # noqa: B024
    """Stands for every capability but ours, two of which could not each be inside the other."""

    @classmethod
    def __subclasshook__(cls, kind: type) -> bool:
        return not issubclass(kind, PgMemoryCapability)


class _Run:
    """`outer` is the run whose tool, output function or hook started it, if any. No person then wrote its prompt."""

    def __init__(self, runs: Runs, outer: RunContext[Any] | None) -> None:
        self._runs, self._outer = runs, outer
        self._store: Store | None = None
        self._memories: Block | None = None
        self._history: list[pai.ModelMessage] = []
        # The times of the prompts that came from the run's caller. Tools and capabilities add others.
        self._asked: set[datetime] = set()
        self._recorded: set[str] = set()
        # The history that the run was given, up to its last reply, and the times of the parts of that.
        self._earlier: list[pai.ModelMessage] = []
        self._earlier_times: set[datetime] = set()

    def begin(self, ctx: RunContext[Any]) -> None:
        self._earlier = ctx.messages[: len(ctx.messages) - len(unanswered(ctx.messages))]
        self._earlier_times = {part.timestamp for part in prompts(self._earlier)}
        self._asked = {
            part.timestamp for each in ctx.messages if not has_results(each) for part in prompts([each])
        }

    def with_memories(self, ctx: RunContext[Any], sent: list[pai.ModelMessage]) -> list[pai.ModelMessage]:
        """Record the messages of a request, and give them with the block."""
        self._history = ctx.messages  # the run's own list, which goes on growing
        if self._store is None:
            given = None if ctx.user_id is None else {"user_id": ctx.user_id}
            runs = self._runs
            self._store = runs.store(
                runs.user(ctx, given, ctx.deps), runs.spaces.of(ctx), runs.timezone.of(ctx)
            )
        if self._memories is None:
            self._note_prompt(ctx, sent)
        self._record(
            ctx, self._store, sent, Mode.PROMPT if self._memories is None else Mode.APPEND, is_request=True
        )
        if self._memories is None:
            prompt = [row for each in sent for row, _ in self._turns(ctx, each)]
            self._memories = self._runs.recall(self._store, self._thread_id(ctx), prompt)
        return with_block(sent, self._memories.text, self._asked) if self._memories.text else sent

    def record_replies(self, ctx: RunContext[Any]) -> None:
        """Record what has come since the last request. Before the first, nothing has been redacted yet."""
        if self._store is not None and self._memories is not None:
            self._record(ctx, self._store, list(self._history), Mode.APPEND, is_request=False)

    def _note_prompt(self, ctx: RunContext[Any], sent: list[pai.ModelMessage]) -> None:
        kept, shown = prompts(unanswered(ctx.messages)), prompts(unanswered(sent))
        if ctx.prompt is not None and kept and shown:
            own = next((part for part in reversed(kept) if part.content == ctx.prompt), kept[-1]).timestamp
            self._asked |= {own, own if own in [part.timestamp for part in shown] else shown[-1].timestamp}

    def _thread_id(self, ctx: RunContext[Any]) -> str | None:
        if self._outer and self._outer.conversation_id == ctx.conversation_id:
            return f"{ctx.conversation_id}/{ctx.run_id}"
        return ctx.conversation_id

    def _record(
        self,
        ctx: RunContext[Any],
        store: Store,
        messages: list[pai.ModelMessage],
        mode: Mode,
        *,
        is_request: bool,
    ) -> None:
        """Earlier runs stored their own messages, which may have been shortened since, so those are only context."""
        if mode is Mode.PROMPT:
            messages = self._with_last_reply(messages)
        # A result is redacted on its way to the model, so if anything here may do that, it waits for that request.
        results_wait = not is_request and any(map(_changes_requests, ctx.capabilities.values()))
        replies = [at for at, each in enumerate(messages) if isinstance(each, pai.ModelResponse)]
        own_from = max((at + 1 for at in replies if messages[at].run_id != ctx.run_id), default=0)
        if not is_request:  # the history has the originals of what was redacted for one request only
            own_from = max([own_from, *replies[-1:]])
        kept = {part.timestamp for part in prompts(ctx.messages[-len(messages) :])}

        def convert(at: int) -> Iterator[Turn]:
            for message, is_prompt in self._turns(ctx, messages[at]):
                if is_prompt and message.created_at not in self._asked | kept:
                    continue  # it was added for this request only
                is_settled = message.id in self._recorded and (message.role == "tool" or not is_request)
                is_earlier = at < own_from or (is_prompt and message.created_at in self._earlier_times)
                is_own = not (is_earlier or is_settled or (results_wait and at > own_from))
                yield Turn(message, is_context=not is_own, is_new=is_own and not is_prompt)

        thread = self._runs.thread(store, self._thread_id(ctx))
        thread = serving.reminded_of(thread, self._memories.references if self._memories else None)
        done = serving.record(thread, Conversation(range(len(messages)), convert), mode)
        self._recorded |= {message.id for message in done.added}

    def _with_last_reply(self, sent: list[pai.ModelMessage]) -> list[pai.ModelMessage]:
        """If what the prompt follows has been trimmed, put it back: the prompt would look like an edit."""
        last = self._earlier[-1:]
        if not last or any(each.timestamp == last[0].timestamp for each in sent):
            return sent
        own = (
            at
            for at, each in enumerate(sent)
            if {p.timestamp for p in prompts([each])} & self._asked - self._earlier_times
        )
        at = next(own, len(sent))
        return [*sent[:at], *last, *sent[at:]]

    def _turns(self, ctx: RunContext[Any], message: pai.ModelMessage) -> Iterator[tuple[Message, bool]]:
        agent, role = ctx.agent.name if ctx.agent else None, "assistant" if self._outer else "user"
        return rows(message, agent, self._asked, role)


def _changes_requests(capability: AbstractCapability[Any]) -> bool:
    """Of the framework's own capabilities, only those that run the application's functions may redact."""
    if type(capability).__module__.startswith(("pydantic_ai.", __name__)):
        return isinstance(capability, ProcessHistory | Hooks)
    hooks = ("process_history", "before_model_request", "prepare_model_request")
    return any(getattr(type(capability), hook) is not getattr(AbstractCapability, hook) for hook in hooks)
