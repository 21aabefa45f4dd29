"""Writing one fact: storing it by pgmemory.remember, as extractors and learners do too, and pinning it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self

from pgmemory.db.session import Session
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import InvalidInput
from pgmemory.models import checks, json_values
from pgmemory.models.message import Message
from pgmemory.models.results import Fact
from pgmemory.queries.base.access import require_write_access
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.facts import FACT_COLUMNS, read_fact
from pgmemory.queries.indexing.embeddings import FACTS, EmbeddingWriter

_REMEMBER = """
SELECT pgmemory.remember(
    %(namespace)s, %(content)s, coalesce(%(owner)s, pgmemory._anyone()), %(agent_id)s, %(application_id)s, %(key)s,
    %(replaces)s, %(source)s::jsonb, %(valid_from)s::timestamptz, %(ttl)s::interval, %(pinned)s::boolean,
    %(metadata)s::jsonb, NULL, NULL, coalesce(%(space_id)s, pgmemory._anyone()),
    coalesce(%(visitor_thread_id)s, pgmemory._anyone()))"""
_BY_OTHERS = """
SELECT FROM pgmemory.facts f WHERE f.namespace = %(namespace)s AND f.id = %(id)s AND f.space_id = %(space)s AND (
    SELECT bool_and(a.author_id IS NOT DISTINCT FROM %(owner)s) FROM pgmemory.assertions a
    WHERE a.namespace = %(namespace)s AND a.fact_id = %(id)s AND NOT a.ends) IS NOT TRUE"""
_SUPERSEDED = """
SELECT older.id FROM pgmemory.facts f JOIN pgmemory.facts older ON older.namespace = %(namespace)s
  AND older.space_id = %(space)s AND older.key = f.key AND older.valid_to = f.valid_from
WHERE f.namespace = %(namespace)s AND f.id = %(id)s"""
_READ = f"SELECT {FACT_COLUMNS} FROM pgmemory.facts f WHERE f.namespace = %(namespace)s AND f.id = %(id)s"


@dataclass(frozen=True, kw_only=True)
class Statement:
    """The arguments of `remember`. They are checked here too, so that a fault costs no call to the embedder."""

    content: str
    user_id: str | None  # in a space, the author
    space_id: str | None
    visitor_thread_id: str | None
    agent_id: str | None
    application_id: str | None
    key: str | None
    replaces: str | None
    valid_from: datetime | None
    metadata: str
    source: Message | None
    ttl: timedelta | None
    pinned: bool | None

    @classmethod
    def of(cls, content: object, *, source: Message | None, pinned: object, **given: Any) -> Self:
        if not (text := checks.text(content, "a fact's content")).strip():
            raise InvalidInput("a fact's content must not be blank")
        pinned = None if pinned is None else checks.flag(pinned, "pinned")
        names = ("user_id", "space_id", "visitor_thread_id", "agent_id", "application_id", "key", "replaces")
        return cls(
            content=text,
            **{name: checks.optional_identifier(given[name], name) for name in names},
            valid_from=checks.optional_moment(given["valid_from"], "valid_from"),
            metadata=json_values.dump_jsonb(json_values.clean_object(given["metadata"], "metadata")),
            source=source,
            ttl=checks.optional_duration(given["ttl"], "ttl"),
            pinned=pinned,
        )


def write_fact(scope: Scope, session: Session, said: Statement, vectors: Floats | None) -> Fact:
    """The fact that this assertion is part of, which a later one may have superseded already."""
    params = vars(said) | {"namespace": scope.namespace, "owner": said.user_id, "source": _cited(said.source)}
    [(fact_id,)] = session.write(_REMEMBER, params)
    EmbeddingWriter(scope, FACTS).insert(session, [((fact_id,), vectors)])
    return read_fact(session.read(_READ, params | {"id": fact_id})[0])


def require_own_fact(scope: Scope, session: Session, fact_id: str) -> None:
    """A member of a space changes only a fact that nobody else has stated."""
    if scope.owner.is_member and session.read(_BY_OTHERS, scope.params | {"id": fact_id}):
        raise scope.owner.not_the_author(f"fact {fact_id!r}")


def give_key(scope: Scope, session: Session, fact_id: str) -> str:
    """Give a keyless fact a key of its own, by which another application's fact can prevail over it."""
    statement = f"""
        UPDATE pgmemory.facts f SET key = f.id
        WHERE f.namespace = %(namespace)s AND f.id = %(id)s AND f.key IS NULL AND {scope.owner.facts}"""
    session.change(statement, scope.params | {"id": fact_id})
    return fact_id


def set_pinned(scope: Scope, fact_id: str, pinned: bool) -> None:
    statement = f"""
        UPDATE pgmemory.facts f SET pinned = %(pinned)s
        WHERE f.namespace = %(namespace)s AND f.id = %(id)s AND {scope.owner.facts}"""

    def work(session: Session) -> None:
        require_own_fact(scope, session, fact_id)
        if not session.change(statement, scope.params | {"id": fact_id, "pinned": pinned}):
            require_write_access(session, scope.namespace)

    scope.db.transaction(work, idempotent=True)


def may_end_predecessors(scope: Scope, session: Session, fact_id: str) -> bool:
    """Otherwise a member could delete anyone's fact, by superseding it and forgetting her own."""
    return not scope.owner.is_member or not any(
        session.read(_BY_OTHERS, scope.params | {"id": older})
        for (older,) in session.read(_SUPERSEDED, scope.params | {"id": fact_id})
    )


def _cited(source: Message | None) -> str | None:
    if source is None:
        return None
    described = (
        ()
        if source.seq is not None and source.thread_id
        else ("user_id", "space_id", "created_at", "expires_at")
    )
    return json_values.dump(
        {name: getattr(source, name) for name in ("thread_id", "id", *described)}, "source"
    )
