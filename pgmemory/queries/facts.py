"""Facts' rows: filtering them, and placing a new one in its history. `f` is pgmemory.facts."""

import json
from collections.abc import Mapping
from datetime import UTC, timedelta
from typing import Any

from pgmemory.db.session import Row, Session
from pgmemory.models import checks
from pgmemory.models.results import Fact
from pgmemory.queries import fragments, rows
from pgmemory.queries.access import require_write_access
from pgmemory.queries.filters import Names, OwnerFilters, given_filters, metadata_conditions, one_of
from pgmemory.queries.owner import Owner
from pgmemory.schema import locks

FACT_COLUMNS = (
    "f.id, f.content, f.key, f.user_id, f.agent_id, f.metadata::text, f.source_thread_id, "
    "f.source_message_id, f.source_user_id, f.valid_from, f.valid_to, f.created_at, f.expires_at, f.application_id, "
    "f.pinned"
)
_LOCK = f"SELECT {locks.acquire()}, clock_timestamp()"
_CLOSE = (
    "UPDATE pgmemory.facts SET valid_to = %(valid_from)s WHERE namespace = %(namespace)s AND id = %(old)s"
)
_RENEW = f"""
UPDATE pgmemory.facts f SET expires_at = %(expires_at)s, metadata = metadata || %(metadata)s::jsonb,
    pinned = coalesce(%(pinned)s, pinned)
WHERE namespace = %(namespace)s AND id = %(id)s RETURNING {FACT_COLUMNS}"""
_INSERT = f"""
INSERT INTO pgmemory.facts AS f (namespace, id, user_id, agent_id, key, content, metadata, source_thread_id,
    source_message_id, source_user_id, valid_from, valid_to, expires_at, language, application_id, pinned)
VALUES (%(namespace)s, %(id)s, %(owner)s, %(agent_id)s, %(key)s, %(content)s, %(metadata)s, %(source_thread)s,
    %(source_message)s, %(source_user)s, %(valid_from)s, %(valid_to)s, %(expires_at)s, %(language)s, %(application_id)s,
    coalesce(%(pinned)s, false))
RETURNING {FACT_COLUMNS}"""


class FactFilters(OwnerFilters, total=False):
    """The filters of `facts.current`, `history` and `search`."""

    application_id: Names | None
    key: Names | None
    metadata: Mapping[str, Any] | None


def fact_filters(
    namespace: str,
    owner: Owner,
    arguments: Mapping[str, Any],
    *,
    as_of: object = None,
    any_time: bool = False,
) -> tuple[str, dict[str, Any]]:
    """A condition on `f`, and its parameters."""
    params: dict[str, Any] = {"namespace": namespace, "owner": owner.user_id}
    conditions = ["f.namespace = %(namespace)s", owner.rows("f"), fragments.live("f")]
    if not any_time:
        # The clock, not the statement's start: a fact that committed since then has closed the one before it.
        moment = "(SELECT clock_timestamp())"
        if as_of is not None:
            moment, params["as_of"] = "%(as_of)s", checks.moment(as_of, "as_of")
        conditions.append(f"tstzrange(f.valid_from, f.valid_to) @> {moment}")
    for name, value in given_filters(owner, arguments, FactFilters.__annotations__).items():
        if name == "metadata":
            conditions += metadata_conditions("f.metadata", value, params)
        else:
            conditions.append(one_of("f", name, value, params))
    return " AND ".join(conditions), params


def place(
    session: Session, owner: Owner, params: dict[str, Any], lifetime: timedelta | None
) -> tuple[Fact, bool]:
    """Put the fact into its subject's history, unless it is what holds at that time already."""
    keyed = params["key"] is not None
    names = ("namespace", "owner", "agent_id", "application_id", "key")
    subject = locks.fact(*(params[name] for name in names), None if keyed else params["content"])
    [(_, now)] = session.read(_LOCK, {"lock": subject})
    expires_at = min(filter(None, [lifetime and now + lifetime, params["source_expiry"]]), default=None)
    params = params | {"valid_from": params["valid_from"] or now, "expires_at": expires_at}

    same = " AND ".join(
        f"f.{name} IS NULL" if params[name] is None else f"f.{name} = %({name})s"
        for name in names
        if name != "owner"
    )
    # The fact that holds at that time, or else the next one to begin.
    statement = f"""
        SELECT {fragments.live("f")}, {FACT_COLUMNS} FROM pgmemory.facts f
        WHERE {owner.rows("f")} AND {same} {"" if keyed else f"AND f.content = %(content)s AND {fragments.live('f')}"}
          AND (f.valid_to IS NULL OR f.valid_to > greatest(f.valid_from, %(valid_from)s))
        ORDER BY f.valid_from LIMIT 1"""
    valid_to = None
    for live, *row in session.read(statement, params):
        neighbour = read_fact(tuple(row))
        if neighbour.valid_from > params["valid_from"]:
            valid_to = neighbour.valid_from
        elif live and neighbour.content == params["content"]:
            return _renewed(session, neighbour, params), False
        else:
            valid_to = neighbour.valid_to
            if params["pinned"] is None:
                params["pinned"] = live and neighbour.pinned
            session.change(_CLOSE, params | {"old": neighbour.id})
    [(language,)] = session.read(f"SELECT {fragments.LANGUAGE}", params)
    return read_fact(session.write(_INSERT, params | {"valid_to": valid_to, "language": language})[0]), True


def _renewed(session: Session, fact: Fact, params: dict[str, Any]) -> Fact:
    """The fact, said again: it lasts at least as long as was asked this time, and takes any new metadata."""
    asked = params["expires_at"]
    expires_at = fact.expires_at and asked and max(fact.expires_at, asked)
    same = expires_at == fact.expires_at and params["pinned"] in (None, fact.pinned)
    if same and json.loads(params["metadata"]).items() <= fact.metadata.items():
        return fact
    if renewed := session.write(_RENEW, params | {"id": fact.id, "expires_at": expires_at}):
        return read_fact(renewed[0])
    require_write_access(session, params["namespace"])
    return fact  # it has been forgotten meanwhile


def read_fact(row: Row) -> Fact:
    """From the columns of FACT_COLUMNS."""
    (
        id_, content, key, user_id, agent_id, metadata, thread_id, message_id, source_user_id,
        valid_from, valid_to, created, expires, application_id, pinned,
    ) = row  # fmt: skip
    return Fact(
        id=id_,
        content=content,
        key=key,
        user_id=user_id,
        agent_id=agent_id,
        application_id=application_id,
        metadata=json.loads(metadata),
        source_thread_id=thread_id,
        source_message_id=message_id,
        source_user_id=source_user_id,
        valid_from=valid_from.astimezone(UTC),
        valid_to=rows.utc(valid_to),
        created_at=created.astimezone(UTC),
        expires_at=rows.utc(expires),
        pinned=pinned,
    )
