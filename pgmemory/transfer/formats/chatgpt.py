"""ChatGPT's data export: a tree of nodes for each conversation."""

from collections.abc import Iterator, Mapping
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.transfer.chats import Call, Chat, Turn, build_chat
from pgmemory.transfer.formats import values
from pgmemory.transfer.formats.branches import OFF_BRANCH, branch
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import HIDDEN, Reading

_NOT_TURNS = ("user_editable_context", "model_editable_context", "thoughts", "reasoning_recap")


def conversation(record: Fields, line: int, reading: Reading) -> Chat | None:
    nodes = record.get("mapping") or {}
    if not isinstance(nodes, Mapping):
        raise InvalidInput("mapping must be a JSON object")
    return build_chat(
        reading,
        line,
        _turns(nodes, values.name(record.get("current_node")), reading),
        thread_id=values.name(values.first(record, "id", "conversation_id")),
        title=values.text(record.get("title")),
        time=reading.time(record.get("create_time")),
        user_id=values.user_id(record),
    )


def _turns(nodes: Mapping[str, Any], leaf: str | None, reading: Reading) -> Iterator[Turn]:
    def node(key: str) -> Fields:
        return values.optional_fields(nodes[key], "a node")

    def parent(key: str) -> str | None:
        return values.name(node(key).get("parent"))

    def last_time(key: str | None) -> float:
        """Of the node, or of a near ancestor, since some nodes have none."""
        for _ in range(20):
            if key is None or key not in nodes:
                break
            message = values.optional_fields(node(key).get("message"), "a message")
            if time := reading.time(message.get("create_time")):
                return time.timestamp()
            key = parent(key)
        return 0

    if leaf is None or leaf not in nodes:
        parents = set(map(parent, nodes))
        leaves = ((last_time(key), i, key) for i, key in enumerate(nodes) if key not in parents)
        leaf = max(leaves, default=(0, 0, next(iter(nodes), None)))[2]

    off_branch = sum(1 for key in nodes if node(key).get("message"))
    call_id = None
    for key in branch(leaf, nodes, parent):
        if not (message := node(key).get("message")):
            continue
        off_branch -= 1
        if (turn := _turn(key, values.fields(message), reading)) is None:
            reading.skip(HIDDEN)
            continue
        # A call can have several results.
        if turn.role == "tool":
            turn.answers = call_id
        else:
            call_id = turn.calls[0].id if turn.calls else None
        yield turn
    reading.skip(OFF_BRANCH, off_branch)


def _turn(key: str, message: Fields, reading: Reading) -> Turn | None:
    author = values.optional_fields(message.get("author"), "author")
    metadata = values.optional_fields(message.get("metadata"), "metadata")
    given = message.get("content")
    content = values.fields(given) if isinstance(given, Mapping) else {"parts": given}
    kind = values.kind(content.pop("content_type", None))
    if metadata.get("is_visually_hidden_from_conversation") or kind in _NOT_TURNS:
        return None
    role = values.role(author.get("role"))
    content = values.filled(content)
    words, parts = (values.output if role == "tool" else values.content)(
        values.first(content, "parts", "text", "result")
    )
    turn = Turn(
        role,
        words,
        id=values.name(message.get("id")) or key,
        time=reading.time(message.get("create_time")),
        name=values.name(author.get("name")),
        user_id=values.user_id(message),
        rest=values.filled(content | {"parts": parts, "attachments": metadata.get("attachments")}),
        more=values.cost({"model": metadata.get("model_slug")}),
    )
    recipient = values.name(message.get("recipient"))
    if role == "assistant" and recipient and values.kind(recipient) != "all":
        turn.calls = [Call(turn.id, recipient, words)]
    # Every conversation opens with an empty system message.
    return None if role == "system" and not words and not turn.rest else turn
