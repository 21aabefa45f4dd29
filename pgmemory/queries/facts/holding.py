"""Locking all of an owner's facts, before a change to more than one chain. `schema.locks` has the order of locks."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from pgmemory.db.session import Session
from pgmemory.models.results import Fact

# PostgreSQL has room for a few thousand locks. For more owners than this, the whole namespace is held.
MOST_OWNERS = 1000

_NAMESPACE = "pgmemory._facts_lock(%(namespace)s, '', '', '')"
_OWNERS = """(
    SELECT place, pgmemory._facts_lock(%(namespace)s, user_id, space_id, visit) AS key
    FROM unnest(%(users)b::text[], %(spaces)b::text[], %(visits)b::text[])
        WITH ORDINALITY AS owners (user_id, space_id, visit, place)
    ORDER BY key OFFSET 0) sorted"""
_HOLD = f"""
SELECT pg_advisory_xact_lock(key) FROM (SELECT pg_advisory_xact_lock_shared({_NAMESPACE}) OFFSET 0) shared, {_OWNERS}"""
_BUSY = f"""
SELECT place FROM {_OWNERS}
WHERE NOT (pg_try_advisory_xact_lock_shared({_NAMESPACE}) AND pg_try_advisory_xact_lock(key))"""


class FactOwner(NamedTuple):
    user_id: str | None = None
    space_id: str | None = None
    visit: str | None = None

    @classmethod
    def of(cls, fact: Fact) -> Self:
        return cls(fact.user_id, fact.space_id, fact.visitor_thread_id)


def hold(session: Session, namespace: str, owners: Iterable[FactOwner]) -> None:
    """Until the transaction ends, nobody else changes these owners' facts."""
    if listed := list(owners):
        session.read(_HOLD, as_arrays(namespace, listed))


def hold_free(session: Session, namespace: str, owners: Iterable[FactOwner]) -> set[FactOwner]:
    """`hold`, without waiting. Gives the owners that another transaction has."""
    listed = list(owners)
    if len(listed) > MOST_OWNERS:
        [(is_held,)] = session.read(
            f"SELECT pg_try_advisory_xact_lock({_NAMESPACE})", {"namespace": namespace}
        )
        return set() if is_held else set(listed)
    busy = session.read(_BUSY, as_arrays(namespace, listed)) if listed else []
    return {listed[place - 1] for (place,) in busy}


def hold_namespace(session: Session, namespace: str) -> None:
    session.read(f"SELECT pg_advisory_xact_lock({_NAMESPACE})", {"namespace": namespace})


def as_arrays(namespace: str, owners: list[FactOwner]) -> dict[str, object]:
    users, spaces, visits = map(list, zip(*owners, strict=True))
    return {"namespace": namespace, "users": users, "spaces": spaces, "visits": visits}
