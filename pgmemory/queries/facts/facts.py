"""Facts' rows: filtering and reading them. `f` is pgmemory.facts."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC
from typing import Any

from pgmemory.db.session import Row
from pgmemory.models import checks
from pgmemory.models.results import Fact, Source
from pgmemory.queries.base import fragments, rows
from pgmemory.queries.base.owner import Owner
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.filters import metadata_filters
from pgmemory.queries.filters.filters import Names, OwnerFilters, given_filters, one_of

FACT_COLUMNS = (
    "f.id, f.content, f.key, f.user_id, f.agent_id, f.metadata::text, f.source_thread_id, "
    "f.source_message_id, f.source_user_id, f.valid_from, f.valid_to, f.created_at, f.expires_at, f.application_id, "
    "f.pinned, f.space_id, f.visitor_thread_id"
)


class FactFilters(OwnerFilters, total=False):
    """The filters of `facts.current`, `history` and `search`."""

    application_id: str | Iterable[str | None] | None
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
    params: dict[str, Any] = {"namespace": namespace, **owner.params}
    conditions = ["f.namespace = %(namespace)s", owner.facts, fragments.live("f")]
    if not any_time:
        # The clock, not the statement's start: a fact that committed since then has closed the one before it.
        moment = "(SELECT clock_timestamp())"
        if as_of is not None:
            moment, params["as_of"] = "%(as_of)s", checks.moment(as_of, "as_of")
        conditions.append(f"tstzrange(f.valid_from, f.valid_to) @> {moment}")
    for name, value in given_filters(owner, arguments, FactFilters.__annotations__).items():
        if name == "metadata":
            conditions += metadata_filters.conditions("f.metadata", metadata_filters.parse(value), params)
        else:
            conditions.append(one_of("f", name, value, params))
    return " AND ".join(conditions), params


def read_fact(row: Row) -> Fact:
    """From the columns of FACT_COLUMNS."""
    (
        id_, content, key, user_id, agent_id, metadata, thread_id, message_id, source_user_id,
        valid_from, valid_to, created, expires, application_id, pinned, space_id, visitor_thread_id,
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
        space_id=space_id,
        visitor_thread_id=visitor_thread_id,
    )


def list_facts(
    scope: Scope, where: str, params: dict[str, Any], limit: int | None = None, offset: int = 0
) -> list[Fact]:
    """The facts that pass `fact_filters`, oldest first."""
    statement = f"""
        SELECT {FACT_COLUMNS} FROM pgmemory.facts f WHERE {where} ORDER BY f.valid_from, f.created_at, f.id
        LIMIT %(limit)s::bigint OFFSET %(offset)s::bigint"""
    return [read_fact(row) for row in scope.db.read(statement, params | {"limit": limit, "offset": offset})]


def get_fact(scope: Scope, fact_id: str) -> Fact | None:
    """Current or not."""
    where, params = fact_filters(scope.namespace, scope.owner, {}, any_time=True)
    return next(iter(list_facts(scope, f"{where} AND f.id = %(id)s", params | {"id": fact_id})), None)


def read_sources(scope: Scope, ids: list[str]) -> list[Source]:
    """A fact with no assertion has its source in its own row. Ids can be reused, so the user and seq must fit too."""
    statement = f"""
        SELECT s.*, {fragments.MESSAGE_COLUMNS} FROM (
            SELECT f.id AS fact_id, coalesce(a.source_thread_id, f.source_thread_id) AS source_thread_id,
                   CASE WHEN a.id IS NULL THEN f.source_message_id ELSE a.source_message_id END AS source_id,
                   coalesce(a.said_at, f.valid_from) AS said_at, coalesce(a.ends, false),
                   CASE WHEN a.id IS NULL THEN f.source_user_id ELSE a.source_user_id END AS source_user_id,
                   a.source_seq
            FROM pgmemory.facts f LEFT JOIN pgmemory.assertions a ON a.namespace = f.namespace AND a.fact_id = f.id
            WHERE f.namespace = %(namespace)s AND f.id = ANY(%(ids)b::text[]) AND {scope.owner.facts}
              AND {fragments.live("f")}
        ) s LEFT JOIN LATERAL (
            SELECT * FROM pgmemory.messages m
            WHERE m.id = s.source_id AND m.namespace = %(namespace)s COLLATE "POSIX"
              AND m.thread_id = s.source_thread_id COLLATE "POSIX" AND {fragments.live()}
              AND {scope.owner.messages()}
              AND m.user_id IS NOT DISTINCT FROM s.source_user_id AND coalesce(m.seq = s.source_seq, true) OFFSET 0
        ) m ON true
        WHERE s.source_id IS NOT NULL AND s.source_thread_id IS NOT NULL ORDER BY s.said_at, s.source_seq"""
    return [
        Source(
            fact_id=row[0],
            thread_id=row[1],
            message_id=row[2],
            said_at=row[3].astimezone(UTC),
            ends=row[4],
            message=None if row[7] is None else rows.read_message(row[7:]),
        )
        for row in scope.db.read(statement, scope.params | {"ids": ids})
    ]


def mark_as_operators(scope: Scope, fact_id: str) -> None:
    statement = """
        UPDATE pgmemory.facts SET by_operator = true WHERE namespace = %(namespace)s AND id = %(id)s RETURNING id"""
    scope.db.write(statement, scope.params | {"id": fact_id})
