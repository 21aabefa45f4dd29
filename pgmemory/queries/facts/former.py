"""What a message keeps of the facts that it no longer has, so that learning it again neither revives nor loses any."""

import hashlib
import json
from collections.abc import Sequence
from datetime import datetime
from difflib import SequenceMatcher
from typing import NamedTuple

from pgmemory.db.session import Params, Session
from pgmemory.errors import InvalidInput
from pgmemory.models import checks
from pgmemory.queries.base import fragments

_NOTE = f"""
UPDATE pgmemory.messages m SET former_facts = coalesce(former_facts, '[]') || %(former)s::jsonb
WHERE {fragments.has_id("%(id)s")}"""
_SET = f"""
UPDATE pgmemory.messages m SET former_facts = nullif(%(former)s::jsonb, '[]')
WHERE {fragments.IN_THREAD} AND m.seq = %(seq)s::bigint"""


_MARK_REWRITTEN = """
UPDATE pgmemory.messages m SET former_facts = former_facts || '[{{"digest": ""}}]'
WHERE {} AND former_facts IS NOT NULL"""


class Former(NamedTuple):
    """A fact that was forgotten, or that an edit or a withdrawal took back. With no digest: the text was rewritten."""

    digest: str
    is_forgotten: bool = False
    pinned: bool = False
    chain_id: str | None = None
    lasts_until: datetime | None = None
    # When it had ended, and by which message, if that is one that stays.
    ended_at: datetime | None = None
    thread_id: str | None = None
    message_id: str | None = None


def digest(content: str) -> str:
    """Of its letters and digits, since a model may word the rest otherwise."""
    return hashlib.sha256("".join(filter(str.isalnum, content.casefold())).encode()).hexdigest()[:16]


def read(stored: object) -> list[Former]:
    """From the column's JSON, which an import may have brought."""
    listed = [] if stored is None else stored
    if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
        raise InvalidInput("former_facts must be a list of objects")
    return [
        Former(
            checks.text(each.get("digest"), "a former fact's digest", 64),
            each.get("is_forgotten") is True,
            each.get("pinned") is True,
            checks.optional_identifier(each.get("chain_id"), "chain_id"),
            checks.optional_moment(each.get("lasts_until"), "lasts_until"),
            checks.optional_moment(each.get("ended_at"), "ended_at"),
            checks.optional_identifier(each.get("thread_id"), "thread_id"),
            checks.optional_identifier(each.get("message_id"), "message_id"),
        )
        for each in listed
    ]


def dump(former: Sequence[Former]) -> str:
    given = [
        {name: value for name, value in each._asdict().items() if value or name == "digest"}
        for each in former
    ]
    return json.dumps(given, default=datetime.isoformat)


def note(
    session: Session, namespace: str, thread_id: str | None, message_id: str | None, former: Former
) -> None:
    params = {"namespace": namespace, "thread_id": thread_id, "id": message_id, "former": dump([former])}
    session.change(_NOTE, params)


def note_edit(session: Session, messages: str, params: Params, old: str, new: str) -> None:
    """Unless the edit only mends spelling, the turn's next facts may be others than its former ones."""
    before, after = old.casefold().split(), new.casefold().split()
    changed = ((a[:50], b[:50]) for a, b in zip(before, after, strict=False) if a != b)
    if len(before) != len(after) or any(SequenceMatcher(None, a, b).ratio() < 2 / 3 for a, b in changed):
        session.change(_MARK_REWRITTEN.format(messages), params)


def replace(session: Session, namespace: str, thread_id: str, seq: int, former: Sequence[Former]) -> None:
    session.change(_SET, {"namespace": namespace, "thread_id": thread_id, "seq": seq, "former": dump(former)})
