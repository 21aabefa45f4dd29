"""A conversation exported from LibreChat, with its messages in a list or nested in `messagesTree`."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from pgmemory.transfer.chats import Chat, Turn, build_chat
from pgmemory.transfer.formats import blocks, branches, values
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import Reading

_NO_PARENT = "00000000-0000-0000-0000-000000000000"


def conversation(record: Fields, line: int, reading: Reading) -> Chat | None:
    options = values.optional_fields(record.get("options"), "options")
    shown = branches.shown(_nodes(record.get("messagestree") or record.get("messages")), None, reading)
    return build_chat(
        reading,
        line,
        chain(
            blocks.system(options.get("promptprefix")),
            (turn for node in shown for turn in _turns(node, reading)),
        ),
        thread_id=values.name(record.get("conversationid")),
        title=values.text(record.get("title")),
        user_id=values.user_id(record),
    )


def _nodes(roots: Any) -> Iterator[branches.Node]:
    """Without recursion, since a tree is as deep as its conversation is long."""
    waiting: list[tuple[str | None, Any]] = []

    def add(parent: str | None, children: Any) -> None:
        listed = [children] if isinstance(children, Mapping) else list(values.items(children, "messages"))
        waiting.extend((parent, child) for child in reversed(listed))

    add(None, roots)
    while waiting:
        above, value = waiting.pop()
        message = values.fields(value)
        key, parent = values.name(message.get("messageid")), values.name(message.get("parentmessageid"))
        parent = above or (branches.ROOT if parent == _NO_PARENT else parent)
        yield branches.Node(key, parent, message.get("createdat"), message)
        add(key, message.get("children"))


def _turns(node: branches.Node, reading: Reading) -> list[Turn]:
    message = node.message
    role, name = values.speaker(message)
    content = blocks.without_reasoning(blocks.of(message.get("content")), reading)
    parts = [block for part in content for block in _blocks(part)]
    # `text` repeats the content's words, where that has any.
    if not any(part.get("text") for part in parts):
        parts += blocks.of(message.get("text"))
    turns = blocks.as_one_message(
        role,
        blocks.turns(role, parts) or [Turn(role, "")],
        message_id=node.id,
        time=reading.time(node.time),
        user_id=values.user_id(message),
        model=message.get("model"),
        attached={"files": message.get("files"), "attachments": message.get("attachments")},
    )
    for turn in turns:
        turn.name = name if turn.role == role else turn.name
    return turns


def _blocks(part: Fields) -> list[Fields]:
    """A tool_call part holds both the call and its output."""
    if values.kind(part.get("type")) != "tool_call":
        return [part]
    call = values.fields(part.get("tool_call"), "a tool call")
    kind = values.kind(call.get("type"))
    if isinstance(call.get(kind), Mapping):  # as in {"type": "function", "function": {...}}
        call |= values.fields(call[kind])
    name, output = call.get("name") or kind, values.first(call, "output", "outputs")
    use = blocks.tool_use(call.get("id"), name, values.first(call, "args", "arguments", "input"))
    return [use, blocks.tool_result(call.get("id"), name, output)]
