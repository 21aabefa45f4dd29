"""Claude Code's logs: a line for each block of a reply, each result, and much that is no message."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from pgmemory.prompts.quoting import without_memories
from pgmemory.transfer.chats import Chat, Turn, build_chat
from pgmemory.transfer.formats import blocks, values
from pgmemory.transfer.formats.branches import OFF_BRANCH
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.json_stream import Record
from pgmemory.transfer.reading import HIDDEN, Reading

_SPEAKERS = ("user", "assistant")
_HIDING = ("ismeta", "iscompactsummary", "isapierrormessage")
# What the program writes in the user's name.
_INJECTED = re.compile(
    r"\s*(?:<(local-command-\w+|system-reminder|task-notification|ide_\w+|[\w-]+-hook)>(?:(?!</\1>).)*+</\1>"
    r"|\[Request interrupted by user[^]]*\])\s*",
    re.DOTALL,
)
_COMMAND = re.compile(r"<command-(name|args)>(.*?)</command-\1>", re.DOTALL)


@dataclass
class _Line:
    number: int
    id: str
    parent: str | None
    session: str | None
    fields: Fields
    # Empty for a line that is no message.
    role: str
    message: Fields
    content: list[Fields]

    @property
    def is_prompt(self) -> bool:
        """The user typed it at the prompt, and not while a reply was being written."""
        is_result = any(block.get("type") == "tool_result" for block in self.content)
        return self.role == "user" and "attachment" not in self.fields and not is_result


def is_line(record: Fields) -> bool:
    kind = values.kind(record.get("type"))
    if kind in _SPEAKERS:
        return isinstance(record.get("message"), Mapping)
    return kind in ("file-history-snapshot", "queue-operation") or (
        kind == "summary" and "leafuuid" in record
    )


def conversations(records: Iterable[Record], reading: Reading) -> Iterator[Chat]:
    """A thread for each session. The file is read first, since a later line can withdraw earlier ones."""
    lines: dict[str, _Line] = {}
    began, session = reading.text.position, None
    for number, value in records:
        reading.text.check_held(reading.text.position - began)
        with reading.record(number):
            line = _line(len(lines), number, values.fields(value, "the record"), session, reading)
            session = lines.setdefault(line.id, line).session  # a resumed session repeats lines

    # A subagent's lines are left out of its session. Newer versions give them a file of their own.
    spoken = [line for line in lines.values() if line.role]
    only_subagent = all(map(_is_subagents, spoken))
    own = [line for line in lines.values() if only_subagent or not _is_subagents(line)]
    reading.skip("messages of subagents", 0 if only_subagent else sum(map(_is_subagents, spoken)))
    abandoned = _abandoned(own)
    sessions: dict[str | None, list[_Line]] = defaultdict(list)
    for line in own:
        if line.role and line.id in abandoned:
            reading.skip(OFF_BRANCH)
        elif line.role:
            agent = f"/agent-{line.fields.get('agentid') or spoken[0].id}" if only_subagent else ""
            sessions[line.session and line.session + agent].append(line)
    for thread_id, said in sessions.items():
        first = said[0]
        with reading.record(first.number):
            chat = build_chat(
                reading,
                first.number,
                _turns(said, reading),
                thread_id=thread_id,
                title=_title(lines, first.session),
                metadata=values.filled({"cwd": first.fields.get("cwd")}),
                is_log=True,
            )
            if chat:
                chat.folder = values.text(first.fields.get("cwd")) or None
                yield chat


def _line(position: int, number: int, fields: Fields, session: str | None, reading: Reading) -> _Line:
    role = values.kind(fields.get("type"))
    attachment = values.optional_fields(fields.get("attachment"), "attachment")
    message: Fields = {}
    if _is_queued_prompt(attachment):
        role, message = "user", {"content": attachment.get("prompt")}
    elif role in _SPEAKERS:
        message = values.fields(fields.get("message"), "its message")
    content = blocks.of(message.get("content"))
    if role == "user":
        content = [_as_typed(b) for b in content if not _INJECTED.fullmatch(values.text(b.get("text")))]
        content = [block for block in content if block.get("text") != ""]
    if role not in _SPEAKERS:
        reading.skip("log lines that are no message")
        role = ""
    elif not content or any(map(fields.get, _HIDING)):
        reading.skip(HIDDEN)
        role = ""
    fields.pop("tooluseresult", None)  # a second copy of the result, and often most of the file
    return _Line(
        number,
        values.name(fields.get("uuid")) or f"line {position}",
        values.name(fields.get("parentuuid") or fields.get("logicalparentuuid")),
        values.name(fields.get("sessionid") or fields.get("session_id")) or session,
        fields,
        role,
        message,
        content,
    )


def _is_queued_prompt(attachment: Fields) -> bool:
    """The user typed it during a reply. Other agents and background tasks use the same queue."""
    return (
        attachment.get("type") == "queued_command"
        and attachment.get("commandmode", "prompt") == "prompt"
        and values.optional_fields(attachment.get("origin"), "origin").get("kind", "human") == "human"
    )


def _as_typed(block: Fields) -> Fields:
    """A slash command is logged as tags. Recalled memories, which may be forgotten later, are not the user's words."""
    words = values.text(block.get("text"))
    if not words.startswith("<command-") or "name" not in (tags := dict(_COMMAND.findall(words))):
        return block | {"text": without_memories(words)} if words else block
    return {"type": "text", "text": f"{tags['name']} {tags.get('args', '')}".strip(), "is_command": True}


def _is_subagents(line: _Line) -> bool:
    return bool(line.fields.get("issidechain") or line.fields.get("parent_tool_use_id"))


def _abandoned(lines: list[_Line]) -> set[str]:
    """The lines that a rewind or a retry withdrew.

    Following parents up from the last line would lose too much, since parallel calls and hooks fork the tree as
    well. The only rivals are two prompts after one message, or two replies to one prompt.
    """
    if not any(line.parent for line in lines):
        return set()
    last_below: dict[str | None, int] = {}
    for position, line in reversed(list(enumerate(lines))):
        last = last_below.setdefault(line.id, position)
        last_below[line.parent] = max(last, last_below.get(line.parent, 0))

    # For each line, the nearest message or compaction at or above it.
    nearest: dict[str | None, str | None] = {}
    prompts: set[str | None] = set()
    rivals: dict[object, list[_Line]] = defaultdict(list)
    for line in lines:
        after = nearest.get(line.parent, line.parent)
        compacts = line.fields.get("iscompactsummary") or line.fields.get("subtype") == "compact_boundary"
        nearest[line.id] = line.id if line.role or compacts else after
        # A local command can be logged with no parent in the middle of a session.
        is_aside = after is None and any(block.get("is_command") for block in line.content)
        if line.is_prompt and not is_aside:
            prompts.add(line.id)
            rivals[line.session, after, "user"].append(line)
        elif line.role == "assistant" and after in prompts:
            rivals[line.session, after, "assistant"].append(line)

    abandoned: set[str] = set()
    for group in rivals.values():
        kept = max(group, key=lambda line: last_below[line.id])
        abandoned.update(line.id for line in group if _reply_id(line) != _reply_id(kept))
    for line in lines:
        if line.parent in abandoned:
            abandoned.add(line.id)
    return abandoned


def _reply_id(line: _Line) -> str:
    """The lines of one reply share it."""
    return str(line.message.get("id") or line.id) if line.role == "assistant" else line.id


def _turns(lines: list[_Line], reading: Reading) -> Iterator[Turn]:
    messages: dict[tuple[int, str], list[_Line]] = defaultdict(list)
    prompts = 0
    for line in lines:
        prompts += line.is_prompt
        messages[prompts, _reply_id(line)].append(line)
    for first, *others in messages.values():
        content = [block for line in (first, *others) for block in line.content]
        yield from blocks.as_one_message(
            first.role,
            blocks.turns(first.role, blocks.without_reasoning(content, reading)),
            message_id=first.fields.get("uuid"),
            time=reading.time(first.fields.get("timestamp")),
            user_id=values.user_id(first.fields),
            model=first.message.get("model"),
            # Each line of a reply has its count so far. One that a fork copied was paid for where it came from.
            usage=None if first.fields.get("forkedfrom") else (first, *others)[-1].message.get("usage"),
        )


def _title(lines: Mapping[str, _Line], session: str | None) -> object:
    """The user's title, else the program's. A file also holds the summaries of other sessions."""
    titles: Fields = {}
    for line in lines.values():
        about = lines.get(str(line.fields["leafuuid"])) if "leafuuid" in line.fields else line
        if about and about.session == session and not line.role:
            titles |= line.fields
    return values.first(titles, "customtitle", "aititle", "summary")
