"""The framework's messages as stored ones, and back."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import agent_framework as af

from pgmemory.models import checks, json_values, parts, verbatim
from pgmemory.models.message import Message, MessageFields, ToolCall
from pgmemory.transcripts.turns import storable

# In the payload, which other adapters use too.
_KEY = "agent_framework"
# In the metadata of a row that holds more of the message in the row before it.
_CONTINUES = "continues_previous"


def to_rows(message: af.Message, noted: MessageFields) -> list[Message]:
    """A row; for a message with several tool results, a row for each, since a row answers one call.

    `noted` has further fields. The rows after the first have its id with a number.
    """
    whole, fields = _as_json(message), MessageFields(**noted)
    groups: list[list[dict[str, Any]]] = [[]]
    for content in whole.get("contents", []):
        if content["type"] == "function_result" and _of_type("function_result", groups[-1]):
            groups.append([])
        groups[-1].append(content)
    rows: list[Message] = []
    for number, group in enumerate(groups):
        rows.append(_row(whole | {"contents": group}, fields, continues=number > 0))
        fields |= {"usage": None, "id": f"{rows[0].id}.{number + 1}"}
    return rows


def to_storable_rows(message: af.Message, noted: MessageFields) -> list[Message]:
    """With a placeholder for what cannot be stored. Each call that it answered still needs a result."""
    calls = [content.call_id for content in message.contents if content.type == "function_result"]
    rows = storable(lambda: to_rows(message, noted), **({"role": message.role} | noted))
    if rows[0].payload is not None or not calls:
        return rows
    return [
        rows[0].model_copy(
            update={"id": f"{rows[0].id}.{number}" if number else rows[0].id, "tool_call_id": call}
        )
        for number, call in enumerate(calls)
    ]


def _as_json(message: af.Message) -> dict[str, Any]:
    """A message's own `to_dict` drops the values that are not plain JSON, where a content's keeps them."""
    whole = message.to_dict(exclude={"contents", "additional_properties"})
    whole["contents"] = [content.to_dict() for content in message.contents]
    whole["additional_properties"] = message.additional_properties
    exact: dict[str, Any] = json_values.exactly(whole, "a message")
    return exact


def from_rows(rows: Iterable[Message]) -> list[af.Message]:
    messages: list[af.Message] = []
    for row in rows:
        message = _message(row)
        if row.metadata.get(_CONTINUES) and messages and messages[-1].role == message.role:
            messages[-1].contents += message.contents
        else:
            messages.append(message)
    return messages


def to_texts(messages: Iterable[af.Message]) -> list[Message]:
    """Only who said what, which is cheap even where the messages hold images."""
    texts = []
    for message in messages:
        calls = [
            ToolCall(
                name=c.name or "",
                arguments=verbatim.for_column(c.to_dict().get("arguments", {}), "arguments"),
            )
            for c in message.contents
            if c.type == "function_call"
        ]
        texts.append(Message(message.text, role=message.role, tool_calls=calls))
        texts += [
            Message(_result(c.result), role=message.role)
            for c in message.contents
            if c.type == "function_result"
        ]
    return texts


def _row(payload: dict[str, Any], noted: MessageFields, *, continues: bool) -> Message:
    results = _of_type("function_result", payload["contents"])
    author = payload.get("author_name")
    fields = MessageFields(
        role=noted.get("role") or payload["role"],
        sent_from=checks.storable(author) if author else noted.get("sent_from"),
        tool_calls=[
            ToolCall(
                id=call.get("call_id") or "",
                name=call.get("name") or "",
                arguments=verbatim.for_column(call.get("arguments", {}), "a call's arguments"),
            )
            for call in _of_type("function_call", payload["contents"])
        ],
        tool_call_id=results[0].get("call_id") if results else None,
        metadata={_CONTINUES: True} if continues else None,
        is_error=any(result.get("exception") or result.get("status") == "failed" for result in results),
        payload={_KEY: verbatim.pack(payload)},
    )
    return Message(_content(payload), **(noted | fields))


def _content(payload: Mapping[str, Any]) -> str | list[parts.Part]:
    """Its text; or, if it has an image, audio or a file, that text and those."""
    found = [
        parts.media(each["uri"], each.get("media_type"), each.get("name"))
        for content in payload["contents"]
        for each in (content, *(content.get("items") or ()))
        if each.get("type") in ("data", "uri") and each.get("uri")
    ]
    return parts.content(_text(payload), found)


def _message(row: Message) -> af.Message:
    """The original; or one from the columns, if something else wrote the row or its content was edited."""
    if isinstance(row.payload, dict) and _KEY in row.payload:
        original = verbatim.unpack(row.payload[_KEY])
        if verbatim.EDITED not in original and checks.storable(_text(original)) == row.content:
            return af.Message.from_dict(original)
    contents = []
    for part in row.parts or [parts.text(row.content)]:
        if found := parts.location(part):
            contents.append(af.Content.from_uri(found[0], media_type=found[1]))
        elif part["type"] == "file":
            contents.append(
                af.Content.from_hosted_file(part["file"].get("file_id") or part["file"]["file_data"])
            )
        elif words := parts.text_of([part]):
            contents.append(af.Content.from_text(words))
    if row.tool_call_id is not None:
        failure = row.content or "failed" if row.is_error else None
        result = contents if parts.attachments(row.parts) else row.content
        contents = [af.Content.from_function_result(row.tool_call_id, result=result, exception=failure)]
    for call in row.tool_calls:
        contents.append(af.Content.from_function_call(call.id, call.name, arguments=call.arguments))
    return af.Message(row.role, contents, author_name=row.sent_from)


def _text(payload: Mapping[str, Any]) -> str:
    texts = [
        content.get("text") if content["type"] == "text" else _result(content.get("result"))
        for content in payload["contents"]
        if content["type"] in ("text", "function_result")
    ]
    return " ".join(filter(None, texts))


def _result(result: object) -> str:
    if result is None or isinstance(result, str):
        return result or ""
    return json.dumps(result, ensure_ascii=False, default=str)


def _of_type(kind: str, contents: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [content for content in contents if content["type"] == kind]
