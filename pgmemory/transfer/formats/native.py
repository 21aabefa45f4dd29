"""pgmemory's own export, as docs/reference/export.md specifies it. Every released version must stay readable."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from pgmemory.db.session import HalfVec
from pgmemory.errors import InvalidInput
from pgmemory.models import checks, json_values
from pgmemory.models.message import Message, MessageFields
from pgmemory.models.references import Reference, References
from pgmemory.models.results import Fact
from pgmemory.queries.base.fragments import STORAGE_PREFIX
from pgmemory.queries.facts import former
from pgmemory.queries.projects import Project
from pgmemory.transfer.chats import Chat
from pgmemory.transfer.entries import Entries
from pgmemory.transfer.formats import values
from pgmemory.transfer.formats.upgrading import upgrade
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.json_stream import Record
from pgmemory.transfer.reading import INVALID, Reading
from pgmemory.transfer.storage.incoming import (
    Assertion,
    Cursor,
    Delivery,
    Entry,
    IncomingContext,
    IncomingFact,
    IncomingThread,
    Learning,
    Spent,
    StoredSummary,
    Vector,
)
from pgmemory.transfer.text import Unreadable
from pgmemory.upkeep.retention import Policy

FORMAT = "pgmemory"
VERSION = 3
RECORD_TYPES = ("thread", "message", "fact", "context")

_MAX_SEQ = 2**62
_MESSAGE_FIELDS = MessageFields.__annotations__.keys() - {"seq", "thread_id", "tool_calls", "send_to"}


@dataclass(frozen=True)
class Settings:
    """What the header says of the namespace."""

    language: str
    projects: list[Project]
    retention: Policy | None


@dataclass(frozen=True)
class Removed:
    """Digests of deleted messages."""

    digests: list[bytes]


def read(
    records: Iterator[Record], reading: Reading
) -> Iterator[Chat | IncomingFact | IncomingContext | Settings | Removed | Spent]:
    line, header = next(records)
    header = values.fields(header)
    version = _version(header, line, reading)
    yield _settings(header, line, reading)
    counts: Counter[str] = Counter()
    invalid_before = reading.skipped[INVALID]
    thread: _Thread | None = None
    for line, value in records:
        if thread and not (isinstance(value, Mapping) and "type" in values.fields(value)):
            thread.spoiled = True  # the line may have been one of its messages
        with reading.record(line):
            record = values.fields(value)
            counts[kind := values.kind(record.get("type"))] += 1
            upgrade(record, kind, version)
            if kind == "message":
                if thread is None:
                    raise InvalidInput("a message must follow its thread's record")
                thread.add(record)
                continue
            if kind not in (*RECORD_TYPES, "removed", "spent", "end"):
                if not kind:
                    raise InvalidInput("the record has no type")
                reading.skip("records of a type that this version does not know")
                continue
            # Only now is the thread known to be whole.
            if thread is not None:
                finished, thread = thread, None
                yield from finished.chat()
            if kind == "thread":
                thread = _Thread(record, line, reading)
            elif kind == "fact":
                yield from _fact(record, reading)
            elif kind == "context":
                yield _context(record)
            elif kind == "removed":
                yield _removed(record)
            elif kind == "spent":
                yield _spent(record)
            else:
                if reading.skipped[INVALID] == invalid_before:
                    _check_counts(record, counts, line, reading)
                if (extra := next(records, None)) is not None:
                    raise reading.text.error(extra.line, "there is more after the end record; split the file")
                return
    raise reading.text.error(
        line, "the export has no end record, so it was cut short; export or copy it again"
    )


def _version(header: Fields, line: int, reading: Reading) -> int:
    version = header.get("version")
    if (number := str(version).removesuffix(".0")) not in map(str, range(1, VERSION + 1)):
        raise reading.text.error(
            line,
            f"the export is in version {version!r:.20} of the format, and this pgmemory reads up to version "
            f"{VERSION}; upgrade pgmemory",
        )
    return int(number)


def _settings(header: Fields, line: int, reading: Reading) -> Settings:
    options = reading.options
    if any([options.user_id, options.space_id, options.agent_id, options.application_id, options.thread_id]):
        raise Unreadable(
            f"{reading.text.name} is a pgmemory export, which names its own threads and owners; leave out "
            "--user, --space, --agent, --application and --thread"
        )
    projects, policy = [], None
    with reading.record(line):
        kept = values.optional_fields(header.get("retention"), "retention")
        policy = Policy.of(kept.get("days"), kept.get("keep_facts", False))
        for each in map(values.fields, values.items(header.get("projects"), "projects")):
            name, path = (checks.identifier(each.get(key), key) for key in ("application_id", "path_digest"))
            projects.append(
                Project(name, checks.optional_identifier(each.get("first_commit"), "first_commit"), path)
            )
    return Settings(values.kind(header.get("language")) or "english", projects, policy)


def _check_counts(end: Fields, counts: Counter[str], line: int, reading: Reading) -> None:
    for kind in RECORD_TYPES:
        if (expected := end.get(f"{kind}s", counts[kind])) != counts[kind]:
            raise reading.text.error(
                line,
                f"the end record counts {expected!r:.20} {kind}s, but the file has {counts[kind]}; export or "
                "copy it again, or correct the count if you edited the file",
            )


class _Thread:
    def __init__(self, record: Fields, line: int, reading: Reading) -> None:
        self.spoiled = False
        self._line, self._reading = line, reading
        self._id = checks.identifier(record.get("id"), "the thread's id")
        self._entries = Entries()
        self._ids: set[str] = set()
        self._seq = 0
        title, is_visitor = record.get("title"), record.get("is_visitor") is True
        _require_one_owner(record.get("user_id"), record.get("space_id"), is_visitor)
        self._thread = IncomingThread(
            id=_prefixed(self._id, reading),
            user_id=checks.optional_identifier(
                record.get("author_id" if record.get("space_id") else "user_id"), "user_id"
            ),
            space_id=checks.optional_identifier(record.get("space_id"), "space_id"),
            is_visitor=is_visitor,
            timezone=getattr(checks.optional_zone(record.get("timezone")), "key", None),
            agent_id=checks.optional_identifier(record.get("agent_id"), "agent_id"),
            application_id=_application(record, reading),
            title=None if title is None else checks.text(title, "title", checks.MAX_METADATA_BYTES),
            metadata=json_values.dump_jsonb(json_values.clean_object(record.get("metadata"), "metadata")),
            created_at=_time(record, "created_at"),
            updated_at=_time(record, "updated_at"),
            last_seq=checks.whole_number(record.get("last_seq"), "last_seq", _MAX_SEQ),
            entries=self._entries,
            size=0,
            cursors=[
                _cursor(values.fields(c, "a cursor")) for c in values.items(record.get("cursors"), "cursors")
            ],
            learn_from=checks.optional_whole_number(record.get("learn_from", 1), "learn_from", _MAX_SEQ),
            learning=_learning(values.optional_fields(record.get("learning"), "learning")),
            summary=_summary(values.optional_fields(record.get("summary"), "summary")),
            rewound_through=checks.whole_number(
                record.get("rewound_through", 0), "rewound_through", _MAX_SEQ
            ),
            exact=True,
        )

    def add(self, record: Fields) -> None:
        was_spoiled, self.spoiled = self.spoiled, True
        if record.get("thread_id") != self._id:
            raise InvalidInput("a message must follow its thread's record")
        seq = checks.whole_number(record.get("seq"), "seq", _MAX_SEQ)
        message_id = checks.identifier(record.get("id"), "id")
        if seq <= self._seq or message_id in self._ids:
            raise InvalidInput("a thread's messages must have ids of their own, and a rising seq")
        self._seq = seq
        self._ids.add(message_id)
        given: dict[str, Any] = {key: record[key] for key in _MESSAGE_FIELDS if key in record}
        given |= {
            "seq": seq,
            "cause_by": record.get("cause_by"),
            "created_at": _time(record, "created_at"),
            "send_to": list(values.items(record.get("send_to"), "send_to")),
            "tool_calls": list(values.items(record.get("tool_calls"), "tool_calls")),
        }
        message = Message(record.get("content"), **given)
        if not self._reading.skip_if_expired(message.expires_at):
            queued = map(_delivery, map(values.fields, values.items(record.get("deliveries"), "deliveries")))
            deliveries = list({each.consumer: each for each in queued}.values())
            done = {
                checks.identifier(name, "acknowledged")
                for name in values.items(record.get("acknowledged"), "acknowledged")
            }
            entry = Entry.of(message, vectors=_vectors(record))
            entry.values["is_edited"] = (
                edited if isinstance(edited := record.get("is_edited"), bool) else None
            )
            entry.values["is_forgotten"] = record.get("is_forgotten") is True
            if ended := former.read(record.get("former_facts")):
                entry.values["former_facts"] = former.dump(
                    [
                        each._replace(thread_id=each.thread_id and _prefixed(each.thread_id, self._reading))
                        for each in ended
                    ]
                )
            self._entries.append(
                replace(
                    entry,
                    deliveries=deliveries,
                    acknowledged=sorted(done),
                    recalled=_recalled(record, self._reading),
                )
            )
        self.spoiled = was_spoiled

    def chat(self) -> Iterator[Chat]:
        if self.spoiled:
            self._reading.skip("threads with an invalid record")
        else:
            last_seq = max(self._thread.last_seq, self._seq)
            yield Chat(self._line, replace(self._thread, last_seq=last_seq, size=self._entries.size))


def _require_one_owner(*owners: object) -> None:
    if sum(map(bool, owners)) > 1:
        raise InvalidInput(
            "a thread or a fact belongs to a user, a space or a visitor, and this one names several"
        )


def _cursor(record: Fields) -> Cursor:
    return Cursor(
        checks.identifier(record.get("consumer"), "consumer"),
        checks.whole_number(record.get("seq"), "a cursor's seq", _MAX_SEQ),
        _time(record, "updated_at"),
    )


def _delivery(record: Fields) -> Delivery:
    error, is_last = record.get("error"), record.get("is_last") is True
    return Delivery(
        consumer=checks.identifier(record.get("consumer"), "consumer"),
        enqueued_at=_time(record, "enqueued_at"),
        attempts=checks.whole_number(record.get("attempts"), "attempts"),
        is_last=is_last,
        lease_until=_time(record, "lease_until") if is_last else None,
        error=None if error is None else checks.text(error, "error"),
    )


def _learning(record: Fields) -> Learning | None:
    if not record:
        return None
    return Learning(
        checks.whole_number(record.get("learned_through"), "learned_through", _MAX_SEQ),
        [
            checks.whole_number(seq, "edited", _MAX_SEQ)
            for seq in values.items(record.get("edited"), "edited")
        ],
        record.get("is_rebuilding") is True,
    )


def _summary(record: Fields) -> StoredSummary | None:
    if not record:
        return None
    first, last = (checks.whole_number(record.get(key), key, _MAX_SEQ) for key in ("from_seq", "through_seq"))
    return StoredSummary(
        checks.text(record.get("content"), "the summary"), first, last, _time(record, "updated_at")
    )


def _fact(record: Fields, reading: Reading) -> Iterator[IncomingFact]:
    def optional(key: str) -> str | None:
        return checks.optional_identifier(record.get(key), key)

    source, space_id, visit = map(optional, ("source_thread_id", "space_id", "visitor_thread_id"))
    _require_one_owner(record.get("user_id"), space_id, visit)
    fact = Fact(
        id=checks.identifier(record.get("id"), "the fact's id"),
        content=checks.text(record.get("content"), "the fact's content"),
        key=optional("key"),
        user_id=None if space_id or visit else optional("user_id") or optional("source_user_id"),
        space_id=space_id,
        visitor_thread_id=visit and _prefixed(visit, reading),
        agent_id=optional("agent_id"),
        application_id=_application(record, reading),
        metadata=json_values.clean_object(record.get("metadata"), "metadata"),
        source_thread_id=source and _prefixed(source, reading),
        source_message_id=optional("source_message_id"),
        source_user_id=optional("source_user_id"),
        valid_from=_time(record, "valid_from"),
        valid_to=checks.optional_moment(record.get("valid_to"), "valid_to"),
        created_at=_time(record, "created_at"),
        expires_at=checks.optional_moment(record.get("expires_at"), "expires_at"),
        pinned=record.get("pinned") is True,
    )
    if not reading.skip_if_expired(fact.expires_at):
        said = [
            _assertion(values.fields(each), reading)
            for each in values.items(record.get("assertions"), "assertions")
        ]
        yield IncomingFact(
            fact,
            json_values.dump_jsonb(fact.metadata),
            _vectors(record),
            optional("chain_id"),
            said,
            record.get("by_operator") is True,
        )


def _assertion(record: Fields, reading: Reading) -> Assertion:
    thread_id = checks.optional_identifier(record.get("source_thread_id"), "source_thread_id")
    given = record.get("metadata")
    return Assertion(
        id=checks.identifier(record.get("id"), "an assertion's id"),
        said_at=_time(record, "said_at"),
        lasts_until=checks.optional_moment(record.get("lasts_until"), "lasts_until"),
        source_thread_id=thread_id and _prefixed(thread_id, reading),
        source_message_id=checks.optional_identifier(record.get("source_message_id"), "source_message_id"),
        source_seq=checks.optional_whole_number(record.get("source_seq"), "source_seq", _MAX_SEQ),
        source_user_id=checks.optional_identifier(record.get("source_user_id"), "source_user_id"),
        source_expires_at=checks.optional_moment(record.get("source_expires_at"), "source_expires_at"),
        created_at=_time(record, "created_at"),
        ends=record.get("ends") is True,
        author_id=checks.optional_identifier(record.get("author_id"), "author_id"),
        metadata=None
        if given is None
        else json_values.dump_jsonb(json_values.clean_object(given, "metadata")),
    )


def _context(record: Fields) -> IncomingContext:
    return IncomingContext(
        user_id=checks.optional_identifier(record.get("user_id"), "user_id") or "",
        space_id=checks.optional_identifier(record.get("space_id"), "space_id") or "",
        agent_id=checks.optional_identifier(record.get("agent_id"), "agent_id") or "",
        name=checks.identifier(record.get("name"), "the context's name"),
        version=checks.whole_number(record.get("version"), "version", _MAX_SEQ),
        value=json_values.dump(record.get("value"), "the context"),
        created_at=_time(record, "created_at"),
    )


def _removed(record: Fields) -> Removed:
    return Removed(list(map(_digest, values.items(record.get("digests"), "digests"))))


def _digest(value: object) -> bytes:
    if not (isinstance(value, str) and re.fullmatch("[0-9a-f]{32}", value)):
        raise InvalidInput("a digest must be 32 hex digits")
    return bytes.fromhex(value)


def _spent(record: Fields) -> Spent:
    fields: list[Any] = [_digest(record.get("digest")), _time(record, "day").date()]
    fields += [checks.optional_identifier(record.get(name), name) for name in Spent._fields[2:6]]
    return Spent(
        *fields, *(checks.whole_number(record.get(name), name, _MAX_SEQ) for name in Spent._fields[6:])
    )


def _recalled(record: Fields, reading: Reading) -> References | None:
    def reference(value: object) -> Reference:
        if isinstance(value, list) and len(value) == 3:
            thread_id, message_id = (checks.identifier(each, "an id in recalled") for each in value[:2])
            return _prefixed(thread_id, reading), message_id, checks.moment(value[2], "a time in recalled")
        return checks.optional_identifier(value, "an id in recalled")

    given = record.get("recalled")
    return None if given is None else list(map(reference, values.items(given, "recalled")))


def _vectors(record: Fields) -> list[Vector]:
    vectors = []
    for vector in map(values.fields, values.items(record.get("vectors"), "vectors")):
        model = checks.identifier(vector.get("model"), "a vector's model")
        chunk = checks.whole_number(vector.get("chunk"), "a vector's chunk")
        if (numbers := vector.get("embedding")) is None:
            vectors.append(Vector(model, 0, chunk, None))
            continue
        try:
            with np.errstate(over="ignore"):
                array = np.array(list(numbers), dtype=np.float32)
        except (TypeError, ValueError, OverflowError):
            array = np.empty(0, dtype=np.float32)
        if array.ndim != 1 or not 0 < len(array) <= 16_000 or not 0.9 < np.linalg.norm(array) < 1.1:
            raise InvalidInput("an embedding must be a list of numbers, of unit length")
        vectors.append(Vector(model, len(array), chunk, HalfVec.of(array)))
    return vectors


def _application(record: Fields, reading: Reading) -> str | None:
    name = checks.optional_identifier(record.get("application_id"), "application_id")
    return name and reading.renamed.get(name, name)


def _time(record: Fields, key: str) -> datetime:
    return checks.moment(record.get(key), key)


def _prefixed(thread_id: str, reading: Reading) -> str:
    kind = STORAGE_PREFIX if thread_id.startswith(STORAGE_PREFIX) else ""
    name = kind + reading.options.thread_prefix + thread_id.removeprefix(kind)
    return checks.identifier(name, "the thread's id")
