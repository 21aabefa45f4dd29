"""What this process has seen of the runs that are under way. In the agent's state, it would be streamed and saved."""

import uuid
from collections.abc import Sequence
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any, TypeVar

from langchain_core.messages import BaseMessage

from pgmemory.agents.latest import Latest
from pgmemory.integrations.runs import Block

T = TypeVar("T")

# How many of an input's last messages are noted. Those before them are taken to be the caller's.
INPUT_MESSAGES = 100


# By its id, when a model or a tool made a message. It is stored a step or so later.
times: Latest[datetime] = Latest(10_000)
# The ids of the messages that each run was given.
inputs: Latest[list[str | None]] = Latest(1_000)
# By the id of its request, the invocation that has resumed a run.
resumed: Latest[object] = Latest(1_000)
# By a request, its run's input and the block for it. The same block keeps a provider's cache in a tool loop.
blocks: Latest[tuple[object, Block]] = Latest(1_000)


def note_input(messages: Sequence[BaseMessage]) -> str:
    inputs.put(key := uuid.uuid4().hex, [message.id for message in messages[-INPUT_MESSAGES:]])
    return key


def note_made(result: T, state: Any) -> T:
    """Note the new messages of a model's response, a tool's result or a tool's Command."""
    update = getattr(result, "update", None)
    made = update.get("messages") if isinstance(update, dict) else getattr(result, "result", [result])
    known = {message.id for message in state["messages"]} if update else ()
    for message in made if isinstance(made, list) else [made]:
        if isinstance(message, BaseMessage) and (message.id is None or message.id not in known):
            message.id = message.id or str(uuid.uuid4())
            times.put(message.id, datetime.now(UTC))
    return result


# While a tool runs: the user that the middleware found for its run.
tool_user: ContextVar[str | None] = ContextVar("pgmemory_tool_user", default=None)
