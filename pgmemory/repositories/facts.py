"""Facts: long-term knowledge that can be superseded, and asked about as of any time."""

import json
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Any, Unpack

from pgmemory.db.session import HalfVec, Row, Session
from pgmemory.errors import InvalidInput
from pgmemory.models import checks, json_values
from pgmemory.models.checks import UserId
from pgmemory.models.message import Message, new_id
from pgmemory.models.results import Fact
from pgmemory.repositories import rows
from pgmemory.repositories.access import require_write_access
from pgmemory.repositories.embeddings import FACTS, EmbeddingRepository
from pgmemory.repositories.scope import Scope
from pgmemory.search import fragments
from pgmemory.search.fact_search import FACT_COLUMNS, FactFilters, fact_filters, ranked_facts
from pgmemory.search.hybrid import shortened
from pgmemory.search.owner import Owner

Moment = datetime | date | str

_TAKE_TURN = "SELECT pg_advisory_xact_lock(hashtextextended(%(subject)s, 0)), clock_timestamp()"
_CLOSE = (
    "UPDATE pgmemory.facts SET valid_to = %(valid_from)s WHERE namespace = %(namespace)s AND id = %(old)s"
)
_SOURCE = f"SELECT m.user_id, m.expires_at FROM pgmemory.messages m WHERE {fragments.has_id('%(id)s')}"
_RENEW = f"""
UPDATE pgmemory.facts f SET expires_at = %(expires_at)s, metadata = metadata || %(metadata)s::jsonb
WHERE namespace = %(namespace)s AND id = %(id)s RETURNING {FACT_COLUMNS}"""
_INSERT = f"""
INSERT INTO pgmemory.facts AS f (namespace, id, user_id, agent_id, key, content, metadata, source_thread_id,
    source_message_id, source_user_id, valid_from, valid_to, expires_at, language)
VALUES (%(namespace)s, %(id)s, %(owner)s, %(agent_id)s, %(key)s, %(content)s, %(metadata)s, %(source_thread)s,
    %(source_message)s, %(source_user)s, %(valid_from)s, %(valid_to)s, %(expires_at)s, %(language)s)
RETURNING {FACT_COLUMNS}"""


class Facts:
    """`store.facts`. A fact belongs to a `(user_id, agent_id)` pair, either of which may be absent.

    Reads take the filters `user_id`, `agent_id` and `key` (each one value or several) and `metadata`.
    """

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def remember(
        self,
        content: str,
        *,
        user_id: UserId = ...,
        agent_id: str | None = None,
        key: str | None = None,
        valid_from: Moment | None = None,
        metadata: Mapping[str, Any] | None = None,
        source: Message | None = None,
        ttl: float | timedelta | None = None,
    ) -> Fact:
        """Store a fact, which supersedes its owner's fact of the same key. Repeating one adds nothing.

        With `valid_from` it takes its place in the key's history at that time, past or future. With a `source`
        it has that message's user, unless another is named, and expires no later than it.
        """
        if not (content := checks.text(content, "a fact's content")).strip():
            raise InvalidInput("a fact's content must not be blank")
        if source is not None and not isinstance(source, Message):
            raise InvalidInput(
                f"source must be the Message that the fact came from, not a {type(source).__name__}"
            )
        source_user, source_expiry = self._as_stored(source) if source else (None, None)
        owner = self._scope.owner.for_user(user_id)
        if not owner.restricted:
            owner = Owner.of(source_user)
        params = {
            **self._scope.as_owner(owner).params,
            "id": new_id(),
            "agent_id": checks.optional_identifier(agent_id, "agent_id"),
            "key": checks.optional_identifier(key, "key"),
            "content": content,
            "metadata": json_values.dump_jsonb(json_values.clean_object(metadata, "metadata")),
            "source_thread": source and source.thread_id,
            "source_message": source and source.id,
            "source_user": source_user,
            "source_expiry": source_expiry,
            "valid_from": checks.optional_moment(valid_from, "valid_from"),
        }
        lifetime = checks.optional_duration(ttl, "ttl")
        [vectors] = self._scope.vectors_for_write([content])

        def work(session: Session) -> Fact:
            fact, is_new = _place(session, owner, params, lifetime)
            if is_new:
                EmbeddingRepository(self._scope, FACTS).insert(session, [((fact.id,), vectors)])
            return fact

        return self._scope.db.transaction(work, idempotent=True)

    def current(self, *, as_of: Moment | None = None, **filters: Unpack[FactFilters]) -> list[Fact]:
        """The facts that hold now, or that held at `as_of`; oldest first."""
        return self._list(*fact_filters(self._scope.namespace, self._scope.owner, filters, as_of=as_of))

    def history(self, **filters: Unpack[FactFilters]) -> list[Fact]:
        """Every fact, superseded or not; oldest first."""
        return self._list(*fact_filters(self._scope.namespace, self._scope.owner, filters, any_time=True))

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        max_distance: float | None = None,
        as_of: Moment | None = None,
        **filters: Unpack[FactFilters],
    ) -> list[Fact]:
        """Current facts by meaning and words, best first.

        With `max_distance`, a fact must be that near in meaning or share a word with the query.
        """
        where, params = fact_filters(self._scope.namespace, self._scope.owner, filters, as_of=as_of)
        limit = checks.whole_number(limit, "limit", checks.MAX_HITS)
        max_distance = checks.optional_distance(max_distance, "max_distance")
        return search_facts(self._scope, where, params, checks.text(query, "query"), limit, max_distance)

    def forget(self, fact_id: str) -> bool:
        """Delete a fact for good. What it superseded stays superseded."""
        params = self._scope.params | {"id": checks.identifier(fact_id, "the fact's id")}
        this = f"m.namespace = %(namespace)s AND m.id = %(id)s AND {self._scope.owner.rows('m')}"
        statement = fragments.counted_delete("pgmemory.facts", this)
        [(count,)] = self._scope.db.transaction(lambda session: session.write(statement, params))
        if not count:
            require_write_access(self._scope.db, self._scope.namespace)
        return bool(count)

    def _as_stored(self, source: Message) -> tuple[str | None, datetime | None]:
        """Its user and expiry. One that was read with no user may have been handed to one since."""
        user_id, expires_at = source.user_id, source.expires_at
        if user_id is None and source.thread_id is not None:
            params = self._scope.params | {"thread_id": source.thread_id, "id": source.id}
            user_id, expires_at = next(
                iter(self._scope.unrestricted.db.read(_SOURCE, params)), (None, expires_at)
            )
        if user_id is not None:
            self._scope.owner.require_author(user_id)
        return user_id, expires_at

    def _list(self, where: str, params: dict[str, Any]) -> list[Fact]:
        statement = f"""
            SELECT {FACT_COLUMNS} FROM pgmemory.facts f WHERE {where} ORDER BY f.valid_from, f.created_at, f.id"""
        return [read_fact(row) for row in self._scope.db.read(statement, params)]


def search_facts(
    scope: Scope, where: str, params: dict[str, Any], query: str, limit: int, max_distance: float | None
) -> list[Fact]:
    """The best of the facts `f` that pass `where`."""
    # Many owners have no facts, and embedding the query costs more than asking.
    if not scope.db.read(f"SELECT 1 FROM pgmemory.facts f WHERE {where} LIMIT 1", params):
        return []
    query = shortened(query)
    vector = scope.vector_for_search(query)
    params = params | {
        "query": query,
        "limit": limit,
        "max_distance": 2.0 if max_distance is None else max_distance,
        "model": scope.encoder and scope.encoder.name,
        "dimensions": None if vector is None else len(vector),
        "vector": None if vector is None else HalfVec.of(vector),
    }
    return [read_fact(row) for row in scope.db.read(ranked_facts(scope.db.vector, where), params)]


def _place(
    session: Session, owner: Owner, params: dict[str, Any], lifetime: timedelta | None
) -> tuple[Fact, bool]:
    """Put the fact into its subject's history, unless it is what holds at that time already."""
    keyed = params["key"] is not None
    names = ("namespace", "owner", "agent_id", "key")
    subject = json.dumps([params[name] for name in names] + ([] if keyed else [params["content"]]))
    [(_, now)] = session.read(_TAKE_TURN, {"subject": subject})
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
            session.change(_CLOSE, params | {"old": neighbour.id})
    [(language,)] = session.read(f"SELECT {fragments.LANGUAGE}", params)
    return read_fact(session.write(_INSERT, params | {"valid_to": valid_to, "language": language})[0]), True


def _renewed(session: Session, fact: Fact, params: dict[str, Any]) -> Fact:
    """The fact, said again: it lasts at least as long as was asked this time, and takes any new metadata."""
    asked = params["expires_at"]
    expires_at = fact.expires_at and asked and max(fact.expires_at, asked)
    if expires_at == fact.expires_at and json.loads(params["metadata"]).items() <= fact.metadata.items():
        return fact
    if renewed := session.write(_RENEW, params | {"id": fact.id, "expires_at": expires_at}):
        return read_fact(renewed[0])
    require_write_access(session, params["namespace"])
    return fact  # it has been forgotten meanwhile


def read_fact(row: Row) -> Fact:
    """From the columns of FACT_COLUMNS."""
    (
        id_, content, key, user_id, agent_id, metadata, thread_id, message_id, source_user_id,
        valid_from, valid_to, created, expires,
    ) = row  # fmt: skip
    return Fact(
        id=id_,
        content=content,
        key=key,
        user_id=user_id,
        agent_id=agent_id,
        metadata=json.loads(metadata),
        source_thread_id=thread_id,
        source_message_id=message_id,
        source_user_id=source_user_id,
        valid_from=valid_from.astimezone(UTC),
        valid_to=rows.utc(valid_to),
        created_at=created.astimezone(UTC),
        expires_at=rows.utc(expires),
    )
