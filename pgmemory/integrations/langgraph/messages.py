"""LangChain's messages as turns."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import dropwhile, takewhile
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from pgmemory.integrations.langgraph import recent
from pgmemory.models import checks, parts, verbatim
from pgmemory.models.message import INSTRUCTION_ROLES, NOTIFICATION_ROLE, Message
from pgmemory.transcripts.turns import Conversation, Turn, storable

_ROLES = {"human": "user", "ai": "assistant", "HumanMessageChunk": "user", "AIMessageChunk": "assistant"}


def conversation(
    messages: Sequence[BaseMessage],
    given: list[str | None] | None,
    *,
    request: str | None,
    saved: str | None,
    agent: str | None,
    is_nested: bool,
    only_replies: bool,
) -> Conversation:
    """`given` has the ids of the run's input, unless it has been resumed, and `request` that of its latest request.

    The messages up to the id `saved` have been stored, so one that the thread lacks was deleted.
    No person wrote the prompt of an agent that `is_nested` in a tool. With `only_replies`, no request is added, nor a
    result that a reply follows. Without a checkpointer, ids change with each run.
    """
    now, latest = datetime.now(UTC), messages[-recent.INPUT_MESSAGES :]
    ids = [message.id for message in latest]
    if given is None:
        after = ids.index(request) + 1 if request in ids else 0
        # A tool's messages follow its result.
        before_results = takewhile(lambda message: message.type != "tool", _since_reply(latest))
        added = set(ids[after:]) - {message.id for message in before_results}
    else:  # a hook that redacts the request may have given it another id
        added = set(ids) - {*given, None if request in ids else request_id(latest)}
    closing = {message.id for message in takewhile(lambda each: each.type == "tool", reversed(latest))}
    settled = _ids_through(messages, saved) if saved else set()

    def convert(message: BaseMessage | Turn) -> Iterator[Turn]:
        if isinstance(message, Turn):
            yield message
        elif not _is_summary(message):
            role, made = _role(message), recent.times.get(message.id)
            is_context = only_replies and role != "assistant" and message.id not in closing
            if role == "user" and (is_nested or made or message.id in added):
                role = "assistant" if is_nested else NOTIFICATION_ROLE
            known = {"id": message.id, "role": role, "tool_call_id": getattr(message, "tool_call_id", None)}
            for row in storable(lambda: [_row(message, agent, created_at=made or now, **known)], **known):
                yield Turn(row, is_new=made is not None, is_context=is_context or message.id in settled)

    items: list[BaseMessage | Turn] = list(messages)
    if (
        given
        and request in ids
        and request in given[1:]
        and (before := given[given.index(request) - 1]) not in ids
    ):
        # A hook has trimmed what the request follows. Without that, the request would look like an edit.
        anchor = Turn(Message(id=before, role="assistant"), is_context=True)
        items.insert(len(items) - len(ids) + ids.index(request), anchor)
    return Conversation(items, convert)


def _ids_through(messages: Sequence[BaseMessage], last: str) -> set[str | None]:
    return {message.id for message in dropwhile(lambda each: each.id != last, reversed(messages))}


def unanswered(messages: Sequence[BaseMessage]) -> list[str | None]:
    """The ids of the user messages since the model's last reply."""
    return [each.id for each in _since_reply(messages) if _role(each) == "user"]


def _since_reply(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return list(takewhile(lambda message: message.type != "ai", reversed(messages)))[::-1]


def texts(messages: Sequence[BaseMessage]) -> list[Message]:
    """Only who said what, which is all that a recall needs."""
    return [
        row for message in messages if not _is_summary(message) for row in storable(partial(_said, message))
    ]


def _said(message: BaseMessage) -> list[Message]:
    calls = [{"name": call["name"], "arguments": call["args"]} for call in getattr(message, "tool_calls", ())]
    return [Message(message.text[: checks.MAX_CONTENT_BYTES // 4], role=_role(message), tool_calls=calls)]


def request_id(messages: Sequence[BaseMessage]) -> str | None:
    return next((message.id for message in reversed(messages) if _role(message) == "user"), None)


def before_request(messages: Sequence[BaseMessage], request: str | None) -> int:
    """The place of that request, or of the latest, or else the first after the instructions."""
    places = range(len(messages))
    opening = next((at for at in places if _role(messages[at]) not in INSTRUCTION_ROLES), len(messages))
    asked = [at for at in places if _role(messages[at]) == "user"]
    return max([at for at in asked if messages[at].id == request] or asked, default=opening)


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
