"""From a format's turns to a thread that is ready to store: ids, times, and calls paired with results."""

import hashlib
import json
import unicodedata
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.models import checks, json_values
from pgmemory.models import parts as content_parts
from pgmemory.models.message import Content, Message, MessageFields, ToolCall
from pgmemory.transfer.entries import Entries
from pgmemory.transfer.reading import Reading
from pgmemory.transfer.storage.incoming import Entry, IncomingThread
from pgmemory.transfer.text import Unreadable

_encode = json.JSONEncoder(ensure_ascii=False, sort_keys=True).encode


@dataclass
class Call:
    id: str | None
    name: str
    arguments: Any


@dataclass
class Turn:
    """A message as a file has it. What the file does not say is None."""

    role: str
    content: str
    id: str | None = None
    time: datetime | None = None
    # It overrides `time`, and takes no part in the id.
    said_at: datetime | None = None
    name: str | None = None
    calls: list[Call] = field(default_factory=list)
    answers: str | None = None
    user_id: str | None = None
    # Of its conversation, where the file repeats that on each row.
    title: str = ""
    # What has no column of its own. It is kept in the payload, but for those of its "parts" that are images or files.
    rest: Mapping[str, Any] = field(default_factory=dict)
    more: MessageFields = field(default_factory=MessageFields)
    # From OpenAI's codec, for the payload.
    form: dict[str, Any] = field(default_factory=dict)
    # Where the file has its text inside an object: that object as JSON, which its id is made from.
    written: str | None = None
    # It is no message, and is counted under this name. It still takes part in the ids of those after it.
    left_out: str = ""


@dataclass
class Chat:
    """A conversation that has been read whole, and whose thread may still have to be named."""

    line: int
    thread: IncomingThread
    # For a conversation with no id that can be trusted: the name it would have if it ended at each message.
    names: list[str] | None = None
    # The file has other users' conversations under the same id.
    shares_id: bool = False
    # Where a coding agent ran. Its project is the thread's application, unless the import names one.
    folder: str | None = None


def digest(*parts: object) -> str:
    """Stored ids are made of this, so a change to it would make every old file look new."""
    text = unicodedata.normalize("NFC", _encode(parts))
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=12).hexdigest()


def unique(name: str, taken: Counter[str]) -> str:
    """Take the name; its first repeat gets `name~2`."""
    taken[name] += 1
    return name if taken[name] == 1 else unique(f"{name}~{taken[name]}", taken)


def build_chat(
    reading: Reading,
    line: int,
    turns: Iterable[Turn],
    *,
    thread_id: str | None = None,
    label: str | None = None,
    title: object = None,
    time: datetime | None = None,
    metadata: Mapping[str, Any] | None = None,
    user_id: str | None = None,
    is_log: bool = False,
) -> Chat | None:
    """None if it has no turns. `thread_id` says which thread it is; a `label`, such as "1", only may.

    The thread is `user_id`'s; else that of the one user whom its turns name; else, if they name none, the import's.
    """
    options = reading.options
    thread_id = thread_id or (None if label else options.thread_id)
    stem = options.thread_prefix + (f"{label}~" if label else "chat-")
    entries = Entries()
    beginnings: list[str] = []
    users: set[str] = set()
    messages = _Messages(reading, time)
    try:
        for turn in turns if time else _dated(turns):
            entry = messages.next(turn)
            if turn.left_out:
                reading.skip(turn.left_out)
            else:
                entries.append(entry)
            title = title or turn.title
            users.update(filter(None, [turn.user_id]))
            if thread_id is None:
                beginnings.append(messages.so_far)
    except Unreadable:
        raise
    except InvalidInput as error:
        raise InvalidInput(f"message {entries.count + 1}: {error}") from None
    if not entries.count:
        reading.skip("conversations with no messages")
        return None
    if not user_id and len(users) < 2:
        user_id = users.pop() if users else options.user_id
    user_id = checks.optional_identifier(user_id, "user_id")
    place = [options.space_id, options.application_id] if options.space_id or options.application_id else []
    names = [stem + digest(user_id, beginning, *place)[:16] for beginning in beginnings]
    given = thread_id or label
    thread = IncomingThread(
        id=checks.identifier(options.thread_prefix + given, "the thread's id") if given else "",
        user_id=user_id,
        space_id=options.space_id,
        agent_id=options.agent_id,
        application_id=options.application_id,
        title=checks.text(str(title), "title", checks.MAX_METADATA_BYTES) if title else None,
        metadata=json_values.dump_jsonb(metadata or {}),
        created_at=time or next(iter(entries)).message.created_at,
        updated_at=entries.last.message.created_at,
        last_seq=entries.count,
        entries=entries,
        size=entries.size,
        is_log=is_log,
    )
    return Chat(line, thread, None if thread_id else names)


def _dated(turns: Iterable[Turn]) -> Iterator[Turn]:
    """Leading turns with no time, such as a system prompt, get the first time that follows."""
    remaining, leading = iter(turns), []
    try:
        for turn in remaining:
            leading.append(turn)
            if time := turn.said_at or turn.time:
                for earlier in leading:
                    earlier.more.setdefault("created_at", time)
                break
    except InvalidInput:
        yield from leading  # so that the error gets its message's number
        raise
    yield from leading
    yield from remaining


def _content(turn: Turn, rest: dict[str, Any]) -> tuple[Content, dict[str, Any]]:
    """The turn's text or parts, and what is left for the payload."""
    blocks = rest.pop("parts", [])
    if "parts" in turn.more:
        return "", rest
    if others := [block for block in blocks if not content_parts.converted(block)]:
        rest["parts"] = others
    return content_parts.content(turn.content, map(content_parts.converted, blocks)), rest


class _Messages:
    """Makes one conversation's messages, in order. The same turns always get the same ids."""

    def __init__(self, reading: Reading, began: datetime | None) -> None:
        self.so_far = ""
        self._time = began or reading.began
        self._agent_id = reading.options.agent_id
        self._ids: Counter[str] = Counter()
        self._calls_made = 0
        self._unanswered: deque[ToolCall] = deque(maxlen=1000)

    def next(self, turn: Turn) -> Entry:
        calls = [self._call(call) for call in turn.calls]
        words = turn.written or turn.content
        said = [turn.role, turn.name, words, [[call.name, call.arguments] for call in calls]]
        rest = json_values.clean(turn.rest, "the message") if turn.rest else None
        parts = None if turn.written else (rest or {}).get("parts")
        own = digest(said, turn.time and turn.time.isoformat(), parts)
        self.so_far = digest(self.so_far, own)
        # A time tells one "yes" from another, so overlapping logs merge. Without it, what came before must.
        message_id = turn.id or (own if turn.time else self.so_far)
        message_id = unique(message_id, self._ids)
        self._time = turn.said_at or turn.time or self._time
        content, rest = _content(turn, rest or {})
        fields = MessageFields(
            id=message_id,
            role=turn.role,
            sent_from=turn.name,
            tool_calls=calls,
            tool_call_id=self._answered(turn, calls),
            payload=({"imported": rest} if rest else {}) | turn.form or None,
            created_at=self._time,
            user_id=turn.user_id,
            agent_id=self._agent_id,
        )
        message = Message(content, **(fields | turn.more))
        return Entry.of(message, id_is_digest=turn.id is None)

    def _call(self, call: Call) -> ToolCall:
        self._calls_made += 1
        return ToolCall(id=call.id or f"call_{self._calls_made}", name=call.name, arguments=call.arguments)

    def _answered(self, turn: Turn, calls: list[ToolCall]) -> str | None:
        """A result that names no call answers the oldest open one, of its tool if it names that."""
        waiting = self._unanswered
        if turn.role != "tool":
            if not calls:
                waiting.clear()
            waiting.extend(calls)
            return turn.answers
        if turn.answers:
            fitting = [call for call in waiting if call.id == turn.answers]
        else:
            fitting = [call for call in waiting if call.name == turn.name] or list(waiting)
        if not fitting:
            return turn.answers
        waiting.remove(fitting[0])
        return fitting[0].id
