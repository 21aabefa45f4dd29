"""LangChain's messages as turns."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from pgmemory.models import checks, parts, verbatim
from pgmemory.models.message import INSTRUCTION_ROLES, NOTIFICATION_ROLE, Message
from pgmemory.transcripts.turns import Conversation, Turn, storable

_ROLES = {"human": "user", "ai": "assistant", "HumanMessageChunk": "user", "AIMessageChunk": "assistant"}


def conversation(
    messages: Sequence[BaseMessage],
    *,
    agent: str | None,
    is_nested: bool,
    last_input: str | None,
    times: Mapping[str, datetime],
) -> Conversation:
    """A person wrote no message after `last_input`, and none at all if the agent `is_nested` in a tool.

    `times` has the messages that a model or a tool has just made. Without a checkpointer, ids change with each run.
    """
    now = datetime.now(UTC)
    later = next(
        (at for at in reversed(range(len(messages))) if messages[at].id == last_input), len(messages)
    )
    made_in_run = {message.id for message in messages[later + 1 :]}

    def convert(message: BaseMessage) -> Iterator[Turn]:
        if _is_summary(message):
            return
        role, made = _role(message), times.get(message.id or "")
        if role == "user" and (is_nested or message.id in made_in_run):
            role = "assistant" if is_nested else NOTIFICATION_ROLE
        known = {"id": message.id, "role": role, "tool_call_id": getattr(message, "tool_call_id", None)}
        for row in storable(lambda: [_row(message, agent, created_at=made or now, **known)], **known):
            yield Turn(row, is_new=made is not None)

    return Conversation(messages, convert)


def texts(messages: Sequence[BaseMessage]) -> list[Message]:
    """Only who said what, which is all that a recall needs."""
    return [
        Message(message.text[: checks.MAX_CONTENT_BYTES // 4], role=_role(message))
        for message in messages
        if not _is_summary(message)
    ]


def request_id(messages: Sequence[BaseMessage]) -> str | None:
    return next((message.id for message in reversed(messages) if _role(message) == "user"), None)


def before_request(messages: Sequence[BaseMessage]) -> int:
    """The place of the latest request, or else the first after the instructions."""
    places = range(len(messages))
    opening = next((at for at in places if _role(messages[at]) not in INSTRUCTION_ROLES), len(messages))
    return next((at for at in reversed(places) if _role(messages[at]) == "user"), opening)


def _is_summary(message: BaseMessage) -> bool:
    """It repeats what is stored already."""
    return message.additional_kwargs.get("lc_source") == "summarization"


def _role(message: BaseMessage) -> str:
    role = str(getattr(message, "role", None) or _ROLES.get(message.type, message.type))
    return NOTIFICATION_ROLE if role == "user" and message.additional_kwargs.get("lc_source") else role


def _row(message: BaseMessage, agent: str | None, **fields: Any) -> Message:
    fields["sent_from"] = message.name
    if isinstance(message, AIMessage):
        about = message.response_metadata
        fields |= {
            "sent_from": message.name or agent,
            "model": about.get("model_name") or about.get("model") or None,
            "usage": message.usage_metadata,
            "tool_calls": [
                {
                    "id": call["id"] or "",
                    "name": call["name"] or "",
                    "arguments": verbatim.for_column(call["args"], "args"),
                }
                for call in [*message.tool_calls, *message.invalid_tool_calls]
            ],
        }
    elif isinstance(message, ToolMessage):
        fields["is_error"] = message.status == "error"
    blocks = message.content if isinstance(message.content, list) else []
    return Message(parts.content(message.text, map(parts.converted, blocks)), **fields)
