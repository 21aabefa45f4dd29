"""Telling the formats apart, by content."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import PurePath
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.models import json_values
from pgmemory.queries.incoming import IncomingContext, IncomingFact
from pgmemory.transfer.chats import Chat, Turn, build_chat
from pgmemory.transfer.formats import chatgpt, claude, listed, mem0, metagpt, native, sessions, values
from pgmemory.transfer.formats.interleaved import Interleaved
from pgmemory.transfer.formats.table import Table
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.json_stream import JsonStream, Record, looks_like_json
from pgmemory.transfer.reading import Reading
from pgmemory.transfer.text import Unreadable, Unrecognised

Item = Chat | IncomingFact | IncomingContext | native.Language

_CONVERSATIONS = {
    "chatgpt": chatgpt.conversation,
    "claude": claude.conversation,
    "metagpt": metagpt.conversation,
}
_JSON_BELOW = re.compile(r'.*\n+\{"')
_WRAPPERS = ("results", "memories", "conversations", "data")
_UNKNOWN = "this JSON is not in a format that pgmemory reads; `pgmemory import --help` lists them"


def read(reading: Reading) -> Iterator[Item]:
    text = reading.text
    if not text.head.strip() and len(text.head) < 100_000:
        raise Unrecognised(f"{text.name} is empty; export or copy it again")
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
    first = next(records, None)
    while first is not None and isinstance(first.value, InvalidInput):
        reading.refuse(*first)
        first = next(records, None)
    if first is None:
        return
    opening = _fields(first.value)
    records = chain([first], records)
    if values.kind(opening.get("format")) == native.FORMAT:
        reading.format = native.FORMAT
        yield from native.read(records, reading)
    elif _is_message(opening, reading):
        yield from _messages(records, reading)
    else:
        for line, value in records:
            yield from _record(line, value, reading)


def _record(line: int, value: Any, reading: Reading) -> Iterator[Item]:
    record = _fields(value)
    found = _format(record, reading)
    if found is None and (inner := _wrapped(record)) is not None:
        if isinstance(record.get("relations"), list):
            reading.skip("relations of mem0's graph", len(record["relations"]))
        if any("memory" in _fields(item) for item in islice(inner, 100)):
            reading.format = reading.format or "mem0"
        options = reading.options
        with reading.record(line):
            reading.options = replace(options, user_id=values.user_id(record) or options.user_id)
            yield from _group((Record(line, item) for item in inner), reading)
        reading.options = options
        return
    bare_list = isinstance(value, list) and _is_message(_fields(next(iter(value), None)), reading)
    skippable = reading.options.skip_invalid and not reading.found
    if found is None and not bare_list and reading.format is None and not skippable:
        raise Unrecognised(f"{reading.text.name}, line {line}: {_UNKNOWN}")
    with reading.record(line):
        item: Item | None
        if bare_list:
            item = build_chat(reading, line, listed.turns(value, reading))
        elif found == "listed":
            item = listed.conversation(record, line, reading)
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
    if "memory" in record and not isinstance(record["memory"], Mapping):
        return "mem0"
    if key := next((key for key in listed.LISTS if key in record), None):
        opening = _fields(next(iter(record[key]), None)) if isinstance(record[key], list) else {}
        if _format(opening, reading):  # a wrapper around conversations
            return None
        # Among other files, only a list of what are clearly messages makes this one a chat.
        doubtful = reading.found and reading.format is None and record[key] != []
        return None if doubtful and not listed.message_format(opening) else "listed"
    # A conversation that lacks its messages. Other files of these exports look much the same.
    if not reading.found or PurePath(reading.text.name).name.startswith("conversations"):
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


def _is_message(record: Fields, reading: Reading) -> bool:
    if listed.message_format(record) is None or _format(record, reading):
        return False
    said = {"content", "text", "value", "parts", "message", "data", "kwargs", "tool_calls", "function_call"}
    return bool(record.keys() & said) or record.keys() == {"role"}


def _messages(records: Iterator[Record], reading: Reading) -> Iterator[Chat]:
    """A record a message. Any of them may say which conversation it is in, or whose it is."""
    rows, is_session, current = Interleaved(), False, 0
    began = reading.text.position
    for line, value in records:
        reading.text.check_held(reading.text.position - began)
        thread = ""
        try:
            value = json_values.clean(values.fields(value), "the message")
            is_session = is_session or "session_id" in value
            thread = values.name(values.first(value, *listed.THREAD_KEYS)) or ""
        except InvalidInput as error:
            value = InvalidInput(str(error))  # it spoils the conversation that has no id, if there is one
        rows.add(line, thread, "", value)

    def turns(thread: str) -> Iterator[Turn]:
        nonlocal current
        for current, message in rows.rows(thread):  # noqa: B007
            yield from listed.turns([message], reading)

    for thread, line in rows.threads():
        try:
            yield from sessions.chats(reading, line, thread, partial(turns, thread), is_session=is_session)
        except Unreadable:
            raise
        except InvalidInput as error:
            reading.refuse(current, error)


def _fields(value: object) -> Fields:
    try:
        return values.fields(value) if isinstance(value, Mapping) else {}
    except InvalidInput:
        return {}
