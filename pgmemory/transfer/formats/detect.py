"""Telling the formats apart, by content."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import PurePath
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.models import json_values
from pgmemory.transfer.chats import Chat, Turn, build_chat
from pgmemory.transfer.formats import (
    aistudio,
    chatgpt,
    claude,
    claude_code,
    codex,
    document,
    grok,
    librechat,
    listed,
    llamaindex,
    mem0,
    metagpt,
    native,
    open_webui,
    sessions,
    values,
)
from pgmemory.transfer.formats.interleaved import Interleaved
from pgmemory.transfer.formats.table import Table
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.json_stream import JsonStream, Record, looks_like_json
from pgmemory.transfer.reading import Reading
from pgmemory.transfer.storage.incoming import IncomingContext, IncomingFact, Spent
from pgmemory.transfer.text import Unreadable, Unrecognised

Item = Chat | IncomingFact | IncomingContext | native.Settings | native.Removed | Spent

_CONVERSATIONS = {
    "chatgpt": chatgpt.conversation,
    "claude": claude.conversation,
    "metagpt": metagpt.conversation,
    "open-webui": open_webui.conversation,
    "librechat": librechat.conversation,
    "grok": grok.conversation,
    "ai-studio": aistudio.conversation,
}
_LOGS = {"claude-code": claude_code.conversations, "codex": codex.conversations}
# As an import's summary names them.
FORMATS = (*_CONVERSATIONS, *_LOGS, *listed.READERS, "mem0", "csv", document.FORMAT, native.FORMAT)
_THREAD_KEYS = (*listed.THREAD_KEYS, "threadid", "conversationid", "sessionid")
# How many records or messages may be faulty before the first that shows the format.
_LOOKED_AT = 100
_TEXT_KEYS = {
    "content",
    "text",
    "value",
    "parts",
    "blocks",
    "message",
    "data",
    "kwargs",
    "tool_calls",
    "function_call",
}
_JSON_BELOW = re.compile(r'.*\n+\{"')
_WRAPPERS = ("results", "memories", "conversations", "data")
_UNKNOWN = "this JSON is not in a format that pgmemory reads; `pgmemory import --help` lists them"


def is_export(name: str, format_: str) -> bool:
    """Whether a program saved the file, perhaps with what had been uploaded to its chats."""
    is_apps = format_ in (*_CONVERSATIONS, *_LOGS) and format_ != "metagpt"
    return is_apps or (format_ != "csv" and PurePath(name).name.startswith("conversations"))


def read(reading: Reading) -> Iterator[Item]:
    text = reading.text
    if not text.head.strip() and len(text.head) < 100_000:
        raise Unrecognised(f"{text.name} is empty; export or copy it again")
    if reading.options.format == "csv" and not (reading.found and looks_like_json(text)):
        yield from Table(reading).chats()
        return
    if text.head.strip() and not looks_like_json(text):
        try:
            table = Table(reading)
        except Unrecognised:
            # JSON under a line of something else is best told as an error on that line.
            if not _JSON_BELOW.match(text.head):
                raise
        else:
            yield from table.chats()
            return
    try:
        for group in JsonStream(text).groups():
            yield from _group(group, reading)
    except RecursionError:
        raise Unreadable(f"{text.name} is nested too deeply; the limit is 100") from None


def _group(records: Iterator[Record], reading: Reading) -> Iterator[Item]:
    """The first record that is in some format decides, so a fault before it is reported as one after it is."""
    opening: list[Record] = []
    found = None
    for record in records:
        if isinstance(record.value, InvalidInput) and not opening:
            reading.refuse(*record)
            continue
        opening.append(record)
        if (found := _group_format(record.value, reading)) or len(opening) == _LOOKED_AT:
            break
    if len(opening) > 1 and found not in (None, "wrapper"):
        reading.format = reading.format or ("openai" if found in ("listed", "message") else found)
    records = chain(opening, records)
    if found == native.FORMAT:
        reading.format = found
        for line, _ in opening[:-1]:
            reading.refuse(line, "the record comes before the export's header")
        yield from native.read(islice(records, len(opening) - 1, None), reading)
    elif found in _LOGS:
        reading.format = found
        yield from _LOGS[found](_finished(records, reading), reading)
    elif found == "message":
        yield from _messages(records, reading)
    else:
        for line, value in records:
            yield from _record(line, value, reading)


def _finished(records: Iterator[Record], reading: Reading) -> Iterator[Record]:
    """A log's lines, less a last one that its agent is still writing. The next import reads that one."""
    for record, following in pairwise(chain(records, [None])):
        if following is None and record and isinstance(record.value, InvalidInput):
            reading.skip("unfinished last lines")
        elif record:
            yield record


def _group_format(value: Any, reading: Reading) -> str | None:
    record = _fields(value)
    if values.kind(record.get("format")) == native.FORMAT:
        return native.FORMAT
    if claude_code.is_line(record):
        return "claude-code"
    if codex.is_line(record):
        return "codex"
    if _is_message(record, reading):
        return "message"
    if _holds_messages(value, reading):
        return "listed"
    if _by_id(value, reading):
        return "wrapper"
    return _format(record, reading) or (None if _wrapped(record) is None else "wrapper")


def _record(line: int, value: Any, reading: Reading) -> Iterator[Item]:
    record = _fields(value)
    keyed = _by_id(value, reading)
    found = None if keyed else _format(record, reading)
    if found is None and (inner := keyed or _wrapped(record)) is not None:
        if isinstance(record.get("relations"), list):
            reading.skip("relations of mem0's graph", len(record["relations"]))
        if any(mem0.is_memory(_fields(item), reading) for item in islice(inner, 100)):
            reading.format = reading.format or "mem0"
        options = reading.options
        with reading.record(line):
            reading.options = replace(options, user_id=values.user_id(record) or options.user_id)
            yield from _group((Record(line, item) for item in inner), reading)
        reading.options = options
        return
    bare_list = _holds_messages(value, reading)
    skippable = reading.options.skip_invalid and not reading.found
    if found is None and not bare_list and reading.format is None and not skippable:
        raise Unrecognised(f"{reading.text.name}, line {line}: {_UNKNOWN}")
    with reading.record(line):
        item: Item | None
        if bare_list:
            item = build_chat(reading, line, listed.with_text(listed.turns(value, reading)))
        elif found == "llamaindex":
            reading.format, item = reading.format or found, None
            yield from llamaindex.conversations(record, line, reading)
        elif found == "listed" and (key := _list_key(record, reading)):
            item = listed.conversation(record, key, line, reading)
            reading.format = reading.format or "openai"
        elif found is None:
            values.fields(value, "the record")
            raise InvalidInput(
                f"the record is not in the {reading.format} format, as the others are"
                if reading.format
                else _UNKNOWN
            )
        else:
            reading.format = reading.format or found
            item = (
                mem0.fact(record, reading)
                if found == "mem0"
                else _CONVERSATIONS[found](record, line, reading)
            )
        if item is not None:
            yield item


def _format(record: Fields, reading: Reading) -> str | None:
    """Of a record that is a whole conversation, or a fact."""
    if "mapping" in record or "current_node" in record:
        return "chatgpt"
    if "chat_messages" in record:
        return "claude"
    if "roles" in _fields(record.get("env")):
        return "metagpt"
    if mem0.is_memory(record, reading):
        return "mem0"
    if open_webui.is_chat(record):
        return "open-webui"
    if "chunkedprompt" in record:
        return "ai-studio"
    if "responses" in record and isinstance(record.get("conversation"), Mapping):
        return "grok"
    if "messagestree" in record or any(
        values.BY_USER in message and "role" not in message
        for message in islice(_first(record.get("messages")), 2)
    ):
        return "librechat"
    if llamaindex.store(record) is not None:
        return "llamaindex"
    if key := _list_key(record, reading):
        is_wrapper = any(_format(item, reading) for item in islice(_first(record[key]), 2))
        # Among other files, only a list of what are clearly messages makes this one a chat.
        is_unclear = reading.in_doubt and record[key] != [] and not _holds_messages(record[key], reading)
        return None if is_wrapper or is_unclear else "listed"
    # A conversation that lacks its messages. Other files of these exports look much the same.
    if not reading.in_doubt or PurePath(reading.text.name).name.startswith("conversations"):
        if "title" in record and (
            "create_time" in record or reading.format == "chatgpt" or record.keys() == {"id", "title"}
        ):
            return "chatgpt"
        if {"uuid", "name"} <= record.keys() and "docs" not in record:
            return "claude"
    return None


def _wrapped(record: Fields) -> Any:
    """The list in {"results": [...]} and the like."""
    return next((record[key] for key in _WRAPPERS if isinstance(record.get(key), list)), None)


def _by_id(value: object, reading: Reading, *, may_nest: bool = True) -> list[Fields]:
    """The conversations of {"ID": conversation, ...}, which may stand under one more key. Each gets its id."""
    if not isinstance(value, Mapping):
        return []
    record = _fields(value)
    if (found := _format(record, reading)) and not (
        found == "listed" and isinstance(record.get(_list_key(record, reading) or ""), Mapping)
    ):
        return []

    def is_chat(each: object) -> bool:
        if isinstance(each, list):
            return _holds_messages(each, reading)
        fields = _fields(each)
        key = _list_key(fields, reading)
        return _format(fields, reading) in _CONVERSATIONS or bool(
            key and _holds_messages(fields[key], reading)
        )

    def is_empty(each: object) -> bool:
        return not each or any(_fields(each).get(key) == [] for key in listed.LISTS)

    opening = list(islice(value.values(), _LOOKED_AT))
    if (
        _wrapped(record) is None
        and any(map(is_chat, opening))
        and all(is_chat(each) or is_empty(each) for each in opening)
    ):
        return [
            {"id": key} | (each if isinstance(each, dict) else {"messages": each})
            for key, each in value.items()
            if each
        ]
    nested = [chats for each in opening if may_nest and (chats := _by_id(each, reading, may_nest=False))]
    return nested[0] if len(nested) == 1 else []


def _list_key(record: Fields, reading: Reading) -> str | None:
    """Where a conversation has its messages. A message can have a history of its own, and is still a message."""
    keys = [key for key in listed.LISTS if key in record]
    if not keys and not listed.message_format(record):
        keys = [key for key in listed.OTHER_LISTS if _holds_messages(record.get(key), reading)]
    return next(iter(keys), None)


def _first(value: object) -> Iterator[Fields]:
    """The first items, if it is a list."""
    return map(_fields, value[:_LOOKED_AT] if isinstance(value, list) else [])


def _holds_messages(value: object, reading: Reading) -> bool:
    return any(_is_message(item, reading) for item in _first(value))


def _is_message(record: Fields, reading: Reading) -> bool:
    if (found := listed.message_format(record)) is None or _format(record, reading):
        return False
    # Commits and reviews have an author and a text too, and staff have a role.
    if found in ("messages", "openai", "sharegpt") and reading.in_doubt:
        senders = (values.kind(record.get(key)) for key in ("role", "from", *values.SENDERS))
        if values.BY_USER not in record and not any(map(values.known_role, senders)):
            return False
    return found == "responses" or bool(record.keys() & _TEXT_KEYS) or record.keys() == {"role"}


def _messages(records: Iterator[Record], reading: Reading) -> Iterator[Chat]:
    """A record a message. Any of them may say which conversation it is in, or whose it is."""
    rows, is_session, current = Interleaved(), False, 0
    began = reading.text.position
    for line, value in records:
        reading.text.check_held(reading.text.position - began)
        thread = ""
        try:
            value = json_values.clean(values.fields(value), "the message")
            is_session = is_session or "session_id" in value or "sessionid" in value
            thread = values.name(values.first(value, *_THREAD_KEYS)) or ""
        except InvalidInput as error:
            value = InvalidInput(str(error))  # it spoils the conversation that has no id, if there is one
        rows.add(line, thread, "", value)

    def turns(thread: str) -> Iterator[Turn]:
        nonlocal current
        for current, message in rows.rows(thread):  # noqa: B007
            yield from listed.turns([message], reading)

    def checked_turns(thread: str) -> Iterator[Turn]:
        return listed.with_text(turns(thread))

    for thread, line in rows.threads():
        try:
            yield from sessions.chats(
                reading, line, thread, partial(checked_turns, thread), is_session=is_session
            )
        except Unreadable:
            raise
        except InvalidInput as error:
            reading.refuse(current, error)


def _fields(value: object) -> Fields:
    try:
        return values.fields(value) if isinstance(value, Mapping) else {}
    except InvalidInput:
        return {}
