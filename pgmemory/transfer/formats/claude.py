"""Claude's data export. One of its messages can hold several rounds of calls and results."""

from pgmemory.transfer.chats import Chat, Turn, build_chat
from pgmemory.transfer.formats import blocks, branches, values
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import Reading


def conversation(record: Fields, line: int, reading: Reading) -> Chat | None:
    nodes = map(_node, values.items(record.get("chat_messages"), "chat_messages"))
    shown = branches.shown(nodes, values.name(record.get("current_leaf_message_uuid")), reading)
    return build_chat(
        reading,
        line,
        (turn for node in shown for turn in _turns(node, reading)),
        thread_id=values.name(record.get("uuid")),
        title=values.text(record.get("name")),
        time=reading.time(record.get("created_at")),
        metadata=values.filled({"summary": record.get("summary")}),
        user_id=values.user_id(record),
    )


def _node(value: object) -> branches.Node:
    message = values.fields(value)
    uuid, parent = values.name(message.get("uuid")), values.name(message.get("parent_message_uuid"))
    return branches.Node(uuid, parent, message.get("created_at"), message)


def _turns(node: branches.Node, reading: Reading) -> list[Turn]:
    message = node.message
    role, content = values.role(message.get("sender")), message.get("content")
    parts = values.items([content] if isinstance(content, str) else content, "content")
    turns = blocks.turns(role, parts) or [Turn(role, "")]
    # `text` repeats the blocks' words, where they have any.
    if not any(turn.content for turn in turns if turn.role != "tool"):
        turns[0].content = turns[0].content or values.content(message.get("text"))[0]
    return blocks.as_one_message(
        role,
        turns,
        message_id=node.id,
        time=reading.time(node.time),
        user_id=values.user_id(message),
        attached={"attachments": message.get("attachments"), "files": message.get("files")},
    )
