"""Claude's data export. One of its messages can hold several rounds of calls and results."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from pgmemory.transfer.chats import Chat, Turn, build_chat
from pgmemory.transfer.formats import openai, values
from pgmemory.transfer.formats.branches import OFF_BRANCH, branch
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import Reading

_ROOT = "00000000-0000-4000-8000-000000000000"


def conversation(record: Fields, line: int, reading: Reading) -> Chat | None:
    messages = values.items(record.get("chat_messages"), "chat_messages")
    shown = _shown(messages, values.name(record.get("current_leaf_message_uuid")), reading)
    return build_chat(
        reading,
        line,
        (turn for message in shown for turn in _turns(message, reading)),
        thread_id=values.name(record.get("uuid")),
        title=values.text(record.get("name")),
        time=reading.time(record.get("created_at")),
        metadata=values.filled({"summary": record.get("summary")}),
        user_id=values.user_id(record),
    )


def _shown(messages: Iterable[Any], leaf: str | None, reading: Reading) -> Iterator[Fields]:
    """The branch that ends at the leaf, or else at the newest message; all, if they are not linked."""
    links: dict[str, tuple[int, str | None, str | None]] = {}
    by_key: dict[str, Fields] = {}
    parents: Counter[str] = Counter()
    previous, count = None, 0
    for count, message in enumerate(map(values.fields, messages), 1):
        key = values.name(message.get("uuid")) or str(count)
        parent = values.name(message.get("parent_message_uuid"))
        links[key], by_key[key] = (count, parent, previous), message
        parents[parent or previous or ""] += 1
        previous = key
    if len(links) != count or not any(parent in links for _, parent, _ in links.values()):
        yield from map(values.fields, messages)
        return

    if leaf is None or leaf not in links:
        leaves = (
            (reading.time(by_key[key].get("created_at")) or reading.began, links[key][0], key)
            for key in links
            if key not in parents
        )
        leaf = max(leaves, default=(None, 0, previous))[2]

    def parent_of(key: str) -> str | None:
        # Messages from before there were branches name no parent, or one that the export left out.
        _, parent, before = links[key]
        return parent if parent and (parent == _ROOT or parent in links or parents[parent] > 1) else before

    for key in branch(leaf, links, parent_of):
        count -= 1
        yield by_key[key]
    reading.skip(OFF_BRANCH, count)


def _turns(message: Fields, reading: Reading) -> list[Turn]:
    role = values.role(message.get("sender"))
    content = message.get("content")
    turns: list[Turn] = []
    others = []
    for part in values.items([content] if isinstance(content, str) else content, "content"):
        block = {"text": part} if isinstance(part, str) else values.fields(part, "a content block")
        kind, words = values.kind(block.get("type")), values.text(block.get("text"))
        if kind == "tool_result":
            turns.append(openai.result(block))
        elif kind == "tool_use" or words:
            if not turns or turns[-1].role == "tool":
                turns.append(Turn(role, ""))
            if kind == "tool_use":
                turns[-1].calls.append(openai.call(block))
            else:
                turns[-1].content += f"\n{words}" if turns[-1].content else words
        elif kind != "text":
            others.append(part)
    turns = turns or [Turn(role, "")]
    # `text` repeats the blocks' words, where they have any.
    if not any(turn.content for turn in turns if turn.role != "tool"):
        turns[0].content = turns[0].content or values.text(message.get("text"))
    attached = {"parts": others, "attachments": message.get("attachments"), "files": message.get("files")}
    turns[0].rest = {**turns[0].rest, **values.filled(attached)}
    uuid, time = values.name(message.get("uuid")), reading.time(message.get("created_at"))
    user_id = values.user_id(message)
    for position, turn in enumerate(turns):
        turn.user_id = user_id
        turn.id, turn.time = uuid and (f"{uuid}.{position}" if position else uuid), time
    return turns
