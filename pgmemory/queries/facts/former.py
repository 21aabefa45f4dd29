"""What a message keeps of its facts that no longer hold, so that learning it again after an edit revives none."""

import hashlib
import json
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, Self

from pgmemory.db.session import Session
from pgmemory.errors import InvalidInput
from pgmemory.models import checks
from pgmemory.queries.base import fragments

_NOTE = f"""
UPDATE pgmemory.messages m SET former_facts = coalesce(former_facts, '[]') || %(former)s::jsonb
WHERE {fragments.has_id("%(id)s")}"""
_SET = f"""
UPDATE pgmemory.messages m SET former_facts = nullif(%(former)s::jsonb, '[]')
WHERE {fragments.IN_THREAD} AND m.seq = %(seq)s::bigint"""


class Former(NamedTuple):
    """A fact that was forgotten, or else ended: by a message, if one is named."""

    digest: str
    ended_at: datetime | None = None
    thread_id: str | None = None
    message_id: str | None = None

    @classmethod
    def of(
        cls,
        content: str,
        ended_at: datetime | None = None,
        thread_id: str | None = None,
        message_id: str | None = None,
    ) -> Self:
        return cls(digest(content), ended_at, thread_id, message_id)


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
            checks.identifier(each.get("digest"), "a former fact's digest"),
            checks.optional_moment(each.get("ended_at"), "ended_at"),
            *(checks.optional_identifier(each.get(name), name) for name in ("thread_id", "message_id")),
        )
        for each in listed
    ]


def dump(former: Sequence[Former]) -> str:
    return json.dumps([each._asdict() for each in former], default=datetime.isoformat)


def note(
    session: Session, namespace: str, thread_id: str | None, message_id: str | None, former: Former
) -> None:
    params = {"namespace": namespace, "thread_id": thread_id, "id": message_id, "former": dump([former])}
    session.change(_NOTE, params)


def replace(session: Session, namespace: str, thread_id: str, seq: int, former: Sequence[Former]) -> None:
    session.change(_SET, {"namespace": namespace, "thread_id": thread_id, "seq": seq, "former": dump(former)})
