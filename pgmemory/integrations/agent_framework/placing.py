"""Putting the block of memories into a run's prompt."""

from collections.abc import Awaitable, Callable
from typing import Any

import agent_framework as af


def place(block: str, source_id: str, agent: Any, context: af.SessionContext) -> None:
    """As a user's message before the latest request, so that what precedes it can be read from a provider's cache."""
    client = getattr(agent, "client", None)
    if client is None or _service_stores(
        agent, context
    ):  # it would keep every block, also once that is forgotten
        context.extend_instructions(source_id, block)
    elif isinstance(client, af.ChatMiddlewareLayer):
        context.extend_middleware(source_id, _BeforeRequest(block, source_id))
    else:  # such a client ignores middleware
        context.extend_messages(source_id, [af.Message("user", [block])])


def _service_stores(agent: Any, context: af.SessionContext) -> bool:
    given = {name: value for name, value in context.options.items() if value is not None}
    options = {**getattr(agent, "default_options", {}), **given}
    stores = options.get("store")
    by_default = stores is None and getattr(agent.client, "STORES_BY_DEFAULT", False)
    return bool(stores or by_default or context.service_session_id or options.get("conversation_id"))


class _BeforeRequest(af.ChatMiddleware):
    """It sees the messages in their final order."""

    def __init__(self, block: str, source_id: str) -> None:
        self._block, self._source_id = block, source_id
        self._request: af.Message | None = None

    async def process(self, context: af.ChatContext, call_next: Callable[[], Awaitable[None]]) -> None:
        messages = context.messages
        opening = next((at for at, each in enumerate(messages) if each.role != "system"), len(messages))
        requests = [at for at, each in enumerate(messages) if _is_request(each)]
        # It stays before the run's own request, though a tool may add another.
        own = [at for at in requests if self._request and messages[at].contents == self._request.contents]
        at = max(own or requests, default=opening)
        self._request = messages[at] if requests else None
        # A history provider takes a message with no source for the run's input, and stores it.
        source = {"_attribution": {"source_id": self._source_id}}
        block = af.Message("user", [self._block], additional_properties=source)
        context.messages = [*messages[:at], block, *messages[at:]]
        await call_next()


def _is_request(message: af.Message) -> bool:
    """An approval is the user's too, but nothing may come between it and its call."""
    return message.role == "user" and not any(each.type.startswith("function_") for each in message.contents)
