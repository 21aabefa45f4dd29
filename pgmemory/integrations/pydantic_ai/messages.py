"""Pydantic AI's messages as rows, and the block's place among them."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import takewhile
from typing import Any

from pydantic_ai import messages as pai
from pydantic_ai.ui._utils import get_ui_message_id

from pgmemory.models import parts, verbatim
from pgmemory.models.message import NOTIFICATION_ROLE, Message
from pgmemory.transcripts.turns import storable


def rows(
    message: pai.ModelMessage, agent: str | None, asked: set[datetime], askers_role: str
) -> Iterator[tuple[Message, bool]]:
    """Each row, and whether it is a prompt. Only the prompts whose times are in `asked` are the caller's.

    System prompts, reasoning and replies that are still to be continued are left out.
    """

    def row(make: Callable[..., Message], time: datetime, *key: object, **known: Any) -> Message:
        # They have no ids, but for those that a web client sent, whose times change with each request.
        lasting = get_ui_message_id(message) if known["role"] == askers_role == "user" else None
        digest = hashlib.sha256(repr((lasting or time.timestamp(), key)).encode())
        known |= {"id": digest.hexdigest()[:24], "created_at": time}
        return storable(lambda: [make(**known)], **known)[0]

    if isinstance(message, pai.ModelResponse):
        if message.state == "suspended":
            return
        calls = [call.tool_call_id for call in message.tool_calls]
        yield (
            row(partial(_reply, message, agent), message.timestamp, message.run_id, *calls, role="assistant"),
            False,
        )
    for part in message.parts:
        if isinstance(part, pai.UserPromptPart):
            role = (
                askers_role
                if part.timestamp in asked
                else "tool"
                if has_results(message)
                else NOTIFICATION_ROLE
            )
            place = prompts([message]).index(part) if get_ui_message_id(message) else None
            yield row(partial(_prompt, part), part.timestamp, place, role=role), True
        elif isinstance(part, pai.BaseToolReturnPart):
            call_id = part.tool_call_id
            yield (
                row(partial(_result, part), part.timestamp, call_id, role="tool", tool_call_id=call_id),
                False,
            )


def prompts(messages: Iterable[pai.ModelMessage]) -> list[pai.UserPromptPart]:
    return [part for message in messages for part in message.parts if isinstance(part, pai.UserPromptPart)]


def unanswered(messages: list[pai.ModelMessage]) -> list[pai.ModelMessage]:
    return list(takewhile(lambda each: isinstance(each, pai.ModelRequest), reversed(messages)))[::-1]


def has_results(message: pai.ModelMessage) -> bool:
    return any(isinstance(part, pai.BaseToolReturnPart) for part in message.parts)


def with_block(messages: list[pai.ModelMessage], block: str, asked: set[datetime]) -> list[pai.ModelMessage]:
    """The block is a prompt of its own, before the latest one; with none, it ends the last request."""
    requests = [(at, each) for at, each in enumerate(messages) if isinstance(each, pai.ModelRequest)]
    places = [
        (part.timestamp in asked, at, place)
        for at, request in requests
        for place, part in enumerate(request.parts)
        if isinstance(part, pai.UserPromptPart)
    ]
    _, at, place = max(places, default=(False, requests[-1][0], len(requests[-1][1].parts)))
    request = dict(requests)[at]
    told = replace(request, parts=[*request.parts[:place], pai.UserPromptPart(block), *request.parts[place:]])
    return [*messages[:at], told, *messages[at + 1 :]]


def _prompt(part: pai.UserPromptPart, **known: Any) -> Message:
    given = [part.content] if isinstance(part.content, str) else part.content
    words = (each.content if isinstance(each, pai.TextContent) else each for each in given)
    text = "\n".join(each for each in words if isinstance(each, str))
    return Message(parts.content(text, map(_media, given)), **known)


def _result(part: pai.BaseToolReturnPart, **known: Any) -> Message:
    content = parts.content(part.model_response_str(wrap_if_error=False), map(_media, part.files))
    return Message(content, is_error=part.outcome in ("failed", "retried"), **known)


def _reply(response: pai.ModelResponse, agent: str | None, **known: Any) -> Message:
    usage, began, took = response.usage, response.request_timestamp, response.duration
    tokens = {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cached_tokens": usage.cache_read_tokens,
    }
    calls = [
        {
            "id": part.tool_call_id,
            "name": part.tool_name,
            "arguments": verbatim.for_column(part.args or {}, "args"),
        }
        for part in response.parts
        if isinstance(part, pai.BaseToolCallPart)
    ]
    if began and took:  # a streamed response's own time is that of its beginning
        known["created_at"] = began + took
    return Message(
        parts.content(response.text or "", map(_media, response.files)),
        sent_from=agent,
        model=response.model_name or None,
        usage=tokens if any(tokens.values()) else None,
        tool_calls=calls,
        **known,
    )


def _media(item: object) -> parts.Part | None:
    if isinstance(item, pai.BinaryContent):
        return parts.media(item.data_uri, item.media_type)
    if isinstance(item, pai.FileUrl):
        return parts.media(item.url, "image/*" if isinstance(item, pai.ImageUrl) else None)
    return None
