"""What a run knows about its messages that they do not say themselves."""

from datetime import datetime
from typing import Any

import agent_framework as af
from agent_framework._sessions import _DEFERRED_RUN_PERSISTENCE

from pgmemory.models import checks
from pgmemory.models.message import NOTIFICATION_ROLE, MessageFields

_COUNTS = {
    "input_token_count": "input_tokens",
    "output_token_count": "output_tokens",
    "cache_read_input_token_count": "cached_tokens",
}


def notes(
    agent: Any, context: af.SessionContext, began: datetime, *, askers_role: str
) -> dict[int, MessageFields]:
    """Fields for each message, by its `id()`. The framework adds up a run's usage, so the last reply carries it."""
    noted = {id(message): MessageFields(created_at=began) for message in context.input_messages}
    for message in context.input_messages:
        if message.role == "user":
            noted[id(message)]["role"] = askers_role
    if (response := context.response) is None:
        return noted
    name, model = getattr(agent, "name", None), _model(agent, context, response)
    replies = [message for message in response.messages if message.role == "assistant"]
    noted |= {id(message): MessageFields(id=None) for message in response.messages}
    for message in [*context.get_messages(), *response.messages]:
        if message.role == "user":  # a provider or a tool added it
            noted[id(message)] = MessageFields(id=None, role=NOTIFICATION_ROLE)
    for reply in replies:
        noted[id(reply)] |= {"sent_from": name and checks.storable(name), "model": model}
    usage = {
        _COUNTS.get(key, key): count
        for key, count in (response.usage_details or {}).items()
        if count is not None
    }
    if replies and usage.keys() & {"input_tokens", "output_tokens"}:
        noted[id(replies[-1])]["usage"] = usage
    return noted


def _model(agent: Any, context: af.SessionContext, response: af.AgentResponse[Any]) -> str | None:
    """The one that the service says it used, or else the one that was asked for."""
    raw = response.raw_representation
    names = [
        *(getattr(each, "model", None) for each in (raw if isinstance(raw, list) else [raw])),
        (context.options or {}).get("model"),
        getattr(agent, "default_options", {}).get("model"),
        getattr(getattr(agent, "client", None), "model", None),
    ]
    return next((name for name in names if name and isinstance(name, str)), None)


def is_inside_tool() -> bool:
    """The framework does not tell an agent that it is being used as a tool, but sets this to None while one runs."""
    return _DEFERRED_RUN_PERSISTENCE.get(...) is None
