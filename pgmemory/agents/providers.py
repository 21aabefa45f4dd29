"""Context providers: what runs before and after each call of a model."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Iterable, Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from pgmemory.agents.handles import require_one_space
from pgmemory.agents.turns import Messages
from pgmemory.aio import AsyncStore
from pgmemory.errors import InvalidInput
from pgmemory.models.message import Message

T = TypeVar("T")


@dataclass
class Context:
    """What a provider adds to one run."""

    instructions: str | None = None
    messages: list[Message] = field(default_factory=list)
    tools: list[Any] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.messages = list(self.messages or ())
        self.tools = list(self.tools or ())


class ContextProvider(ABC):
    """Subclass it and define `invoking`. Each hook takes one message or several."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        return None

    async def thread_created(self, thread_id: str | None) -> None:
        """Call it when a conversation begins or resumes."""
        return

    @abstractmethod
    async def invoking(self, messages: Messages, **kwargs: Any) -> Context:
        """Call it before a run, with what the model is about to see."""

    async def invoked(
        self,
        request_messages: Messages,
        response_messages: Messages | None = None,
        invoke_exception: Exception | None = None,
        **kwargs: Any,
    ) -> None:
        """Call it after a run, with its new messages."""
        return


class AggregateContextProvider(ContextProvider):
    """Several providers as one. They run at once, and their contexts are joined in the order given.

    If one fails, the others still finish before its error is raised.
    """

    def __init__(self, context_providers: ContextProvider | Iterable[ContextProvider] | None = None) -> None:
        self.providers: list[ContextProvider] = []
        self._entered: list[AsyncExitStack] = []
        if context_providers is not None:
            for provider in (
                context_providers if isinstance(context_providers, Iterable) else [context_providers]
            ):
                self.add(provider)

    def add(self, context_provider: ContextProvider) -> None:
        """Add a provider after the others."""
        if not isinstance(context_provider, ContextProvider):
            raise InvalidInput(f"expected a ContextProvider, not {type(context_provider).__name__}")
        require_one_space(_stores([*self.providers, context_provider]))
        self.providers.append(context_provider)

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            for provider in self.providers:
                await stack.enter_async_context(provider)
            self._entered.append(stack.pop_all())
        return self

    async def __aexit__(self, *error: Any) -> None:
        await self._entered.pop().__aexit__(*error)

    async def thread_created(self, thread_id: str | None) -> None:
        # In turn, and in the caller's own task, for which this thread becomes the current one.
        errors = []
        for provider in self.providers:
            try:
                await provider.thread_created(thread_id)
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]

    async def invoking(self, messages: Messages, **kwargs: Any) -> Context:
        contexts = await _all(provider.invoking(messages, **kwargs) for provider in self.providers)
        return Context(
            "\n\n".join(context.instructions for context in contexts if context.instructions) or None,
            [message for context in contexts for message in context.messages],
            [tool for context in contexts for tool in context.tools],
        )

    async def invoked(
        self,
        request_messages: Messages,
        response_messages: Messages | None = None,
        invoke_exception: Exception | None = None,
        **kwargs: Any,
    ) -> None:
        if invoke_exception is not None:
            kwargs["invoke_exception"] = invoke_exception
        await _all(p.invoked(request_messages, response_messages, **kwargs) for p in self.providers)


def _stores(providers: Iterable[ContextProvider]) -> Iterator[AsyncStore]:
    for provider in providers:
        if isinstance(provider, AggregateContextProvider):
            yield from _stores(provider.providers)
        elif isinstance(store := getattr(provider, "_store", None), AsyncStore):
            yield store


async def _all(calls: Iterable[Awaitable[T]]) -> list[T]:
    results = []
    for result in await asyncio.gather(*calls, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        results.append(result)
    return results
