"""A capability for Pydantic AI: it recalls before a run, and stores the turn after it."""

import asyncio
import copy
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Self

from pgmemory.agents.handles import Spaces
from pgmemory.aio import AsyncStore
from pgmemory.extras import needs
from pgmemory.integrations.runs import Runs, UserSource
from pgmemory.models import parts, verbatim
from pgmemory.models.message import Message, new_id
from pgmemory.repositories import Store

with needs("pydantic-ai-slim", extra="pydantic-ai"):
    from pydantic_ai import AgentRunResult, RunContext
    from pydantic_ai import messages as pai
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.models import ModelRequestContext

__all__ = ["PgMemoryCapability"]


class PgMemoryCapability(AbstractCapability[Any]):
    """Pass it in `Agent(..., capabilities=[...])`. The turns go in the thread of the run's `conversation_id`.

    Args:
        user_id: An id, or a function from the `RunContext` to one. By default the store's user, or else the run's
            `user_id`, or else that of its `deps`.
        spaces: The spaces that it also recalls from: names, or a function from the `RunContext` to them.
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
            shared=shared,
            agent_id=agent_id,
            application_id=application_id,
            max_tokens=max_tokens,
        )
        self._run_store: Store | None = None
        self._memories: str | None = None
        self._history: list[pai.ModelMessage] = []
        self._request: pai.ModelMessage | None = None

    @classmethod
    def get_serialization_name(cls) -> None:
        """It holds a store, so no spec can describe it."""

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        return copy.copy(self)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._history = ctx.messages  # the run's own list, which goes on growing
        if self._memories is None:
            self._request = ctx.messages[-1]
            prompt = list(_rows(request_context.messages, None))
            self._memories = await asyncio.to_thread(
                self._runs.recall, self._store(ctx), ctx.conversation_id, prompt
            )
        if not self._memories:
            return request_context
        # In a message of this request alone. Instructions would be recorded in the run's history.
        *earlier, last = request_context.messages
        assert isinstance(last, pai.ModelRequest)
        at = next(
            (n for n in range(len(earlier), -1, -1) if _is_request(request_context.messages[n])), len(earlier)
        )
        asked: Any = request_context.messages[at]
        place = next(
            (n for n, part in enumerate(asked.parts) if isinstance(part, pai.UserPromptPart)),
            len(asked.parts),
        )
        told = replace(
            asked, parts=[*asked.parts[:place], pai.SystemPromptPart(self._memories), *asked.parts[place:]]
        )
        return replace(
            request_context,
            messages=[*request_context.messages[:at], told, *request_context.messages[at + 1 :]],
        )

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        await self._save(ctx, result.new_messages())
        return result

    async def on_run_error(self, ctx: RunContext[Any], *, error: BaseException) -> AgentRunResult[Any]:
        """What was said and spent before an error or a cancellation is stored all the same."""
        if self._memories is not None:
            await asyncio.shield(
                self._save(ctx, [each for each in self._history if each.run_id == ctx.run_id])
            )
        raise error

    def _store(self, ctx: RunContext[Any]) -> Store:
        if self._run_store is None:
            user_id = self._runs.user(
                ctx, None if ctx.user_id is None else {"user_id": ctx.user_id}, ctx.deps
            )
            self._run_store = self._runs.store(user_id, self._runs.spaces.of(ctx))
        return self._run_store

    async def _save(self, ctx: RunContext[Any], messages: list[pai.ModelMessage]) -> None:
        # A web adapter puts the user's words in the history, where they do not count as new.
        if self._request is not None and not (messages and isinstance(messages[0], pai.ModelRequest)):
            messages = [self._request, *messages]
        rows, run_id = list(_rows(messages, ctx.agent.name if ctx.agent else None)), ctx.run_id or new_id()
        for number, row in enumerate(rows):
            row.id = f"{run_id}-{number}"
        await asyncio.to_thread(self._runs.thread(self._store(ctx), ctx.conversation_id).add_many, rows)


def _is_request(message: pai.ModelMessage) -> bool:
    return any(isinstance(part, pai.UserPromptPart) for part in message.parts)


def _rows(messages: Iterable[pai.ModelMessage], agent: str | None) -> Iterator[Message]:
    """System prompts and reasoning are left out."""
    for message in messages:
        if isinstance(message, pai.ModelResponse):
            yield _reply(message, agent)
        for part in message.parts:
            if isinstance(part, pai.UserPromptPart):
                given = [part.content] if isinstance(part.content, str) else part.content
                words = (each.content if isinstance(each, pai.TextContent) else each for each in given)
                text = "\n".join(each for each in words if isinstance(each, str))
                yield Message(parts.content(text, map(_media, given)), created_at=part.timestamp)
            elif isinstance(part, pai.BaseToolReturnPart):
                content = parts.content(part.model_response_str(wrap_if_error=False), map(_media, part.files))
                failed = part.outcome in ("failed", "retried")
                yield Message(
                    content,
                    role="tool",
                    tool_call_id=part.tool_call_id,
                    is_error=failed,
                    created_at=part.timestamp,
                )
            elif isinstance(part, pai.RetryPromptPart) and part.tool_name is not None:
                text = part.model_response()
                yield Message(
                    text,
                    role="tool",
                    tool_call_id=part.tool_call_id,
                    is_error=True,
                    created_at=part.timestamp,
                )


def _reply(response: pai.ModelResponse, agent: str | None) -> Message:
    usage, began, took = response.usage, response.request_timestamp, response.duration
    tokens = {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cached_tokens": usage.cache_read_tokens,
    }
    return Message(
        parts.content(response.text or "", map(_media, response.files)),
        role="assistant",
        sent_from=agent,
        model=response.model_name or None,
        usage=tokens if any(tokens.values()) else None,
        tool_calls=[
            {
                "id": part.tool_call_id,
                "name": part.tool_name,
                "arguments": verbatim.for_column(part.args or {}, "args"),
            }
            for part in response.parts
            if isinstance(part, pai.BaseToolCallPart)
        ],
        # A streamed response's own time is that of its beginning.
        created_at=began + took if began and took else response.timestamp,
    )


def _media(item: object) -> parts.Part | None:
    if isinstance(item, pai.BinaryContent):
        return parts.media(item.data_uri, item.media_type)
    if isinstance(item, pai.FileUrl):
        return parts.media(item.url, "image/*" if isinstance(item, pai.ImageUrl) else None)
    return None
