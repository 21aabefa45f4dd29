"""Open WebUI's export of one chat or of all: a tree of messages in each chat's `history`."""

import html
import json
import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from pgmemory.transfer.chats import Chat, Turn, build_chat
from pgmemory.transfer.formats import blocks, branches, responses, values
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import Reading

# How a reply's text holds its reasoning and its calls. No match passes the next opening, so the search is linear.
_DETAILS = re.compile(
    r'<details type="(reasoning|tool_calls)"([^<>]*)>\s*(?:<summary>[^<]*</summary>)?'
    r'((?:(?!<details type=").)*?)</details>',
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r'\b(\w+)="([^"]*)"')


def is_chat(record: Fields) -> bool:
    chat = record.get("chat", record)
    if not isinstance(chat, Mapping):
        return False
    history = chat.get("history")
    is_tree = isinstance(history, Mapping) and isinstance(history.get("messages"), Mapping)
    return is_tree or (chat is not record and isinstance(chat.get("messages"), list))


def conversation(record: Fields, line: int, reading: Reading) -> Chat | None:
    chat = values.fields(record.get("chat", record), "chat")
    history = values.optional_fields(chat.get("history"), "history")
    params = values.optional_fields(chat.get("params"), "params")
    shown = branches.shown(_nodes(chat, history), values.name(history.get("currentid")), reading)
    return build_chat(
        reading,
        line,
        chain(
            blocks.system(params.get("system") or chat.get("system")),
            (turn for node in shown for turn in _turns(node, reading)),
        ),
        thread_id=values.name(record.get("id") or chat.get("id")),
        title=values.text(record.get("title") or chat.get("title")),
        time=reading.time(record.get("created_at")),
        metadata=values.filled({"tags": values.optional_fields(record.get("meta"), "meta").get("tags")}),
        user_id=values.user_id(record),
    )


def _nodes(chat: Fields, history: Fields) -> Iterator[branches.Node]:
    tree = history.get("messages")
    keyed: list[tuple[str | None, Any]] = list(tree.items()) if isinstance(tree, Mapping) else []
    for key, value in keyed or [(None, value) for value in values.items(chat.get("messages"), "messages")]:
        message = values.fields(value)
        parent = values.name(message.get("parentid")) or (branches.ROOT if "parentid" in message else None)
        yield branches.Node(key or values.name(message.get("id")), parent, message.get("timestamp"), message)


def _turns(node: branches.Node, reading: Reading) -> list[Turn]:
    message = node.message
    role, content = values.role(message.get("role")), message.get("content")
    # Newer versions keep a reply as Responses items too, and its content is only their rendering.
    if role == "assistant" and isinstance(output := message.get("output"), list) and output:
        parts = [block for item in blocks.of(output) for block in _item_blocks(item, reading)]
    elif role == "assistant" and isinstance(content, str) and _DETAILS.search(content):
        parts = list(_rendered_blocks(content))
    else:
        parts = blocks.of(content)
    return blocks.as_one_message(
        role,
        blocks.turns(role, blocks.without_reasoning(parts, reading)) or [Turn(role, "")],
        message_id=node.id,
        time=reading.time(node.time),
        user_id=values.user_id(message),
        model=message.get("model"),
        usage=message.get("usage"),
        attached={"files": message.get("files"), "sources": message.get("sources")},
    )


def _item_blocks(item: Fields, reading: Reading) -> Iterator[Fields]:
    kind = values.kind(item.get("type"))
    if kind == "message":
        yield from blocks.of(item.get("content"))
    elif kind == "reasoning" or not responses.is_item(item):
        yield item
    else:
        for turn in responses.turns(item, reading):
            yield from (blocks.tool_use(call.id, call.name, call.arguments) for call in turn.calls)
            if turn.role == "tool":
                yield blocks.tool_result(turn.answers, turn.name, [turn.content, *turn.rest.get("parts", [])])


def _rendered_blocks(content: str) -> Iterator[Fields]:
    end = 0
    for found in _DETAILS.finditer(content):
        yield {"type": "text", "text": content[end : found.start()].strip()}
        end = found.end()
        if found[1] == "reasoning":
            yield {"type": "reasoning"}
            continue
        call = {name: html.unescape(value) for name, value in _ATTRIBUTE.findall(found[2])}
        output = call.get("result") or html.unescape(found[3].strip())
        yield blocks.tool_use(call.get("id"), call.get("name"), _unquoted(call.get("arguments", "")))
        yield blocks.tool_result(call.get("id"), call.get("name"), _unquoted(output))
    yield {"type": "text", "text": content[end:].strip()}


def _unquoted(written: str) -> str:
    """Arguments and results are written as JSON, so text has quotes around it."""
    try:
        return str(json.loads(written)) if written.startswith('"') else written
    except ValueError:
        return written
