"""Facts by subject; one fact with its sources and history; and putting it right."""

from contextlib import suppress
from datetime import UTC, datetime
from itertools import groupby
from typing import Annotated

from fastapi import APIRouter, Form, Response

from pgmemory.errors import Conflict, InvalidInput, NotFound
from pgmemory.models.results import Fact
from pgmemory.repositories import operating
from pgmemory.web.dashboard import choices
from pgmemory.web.dashboard.visit import Record, Visit, Visiting

routes = APIRouter()

SUBJECTS_A_PAGE = 24
VERSIONS_IN_A_CARD = 4
VERSIONS_A_PAGE = 50
SOURCES = REPLIES = 50

_LIVE = "(f.expires_at IS NULL OR f.expires_at > statement_timestamp())"

# A subject is an owner's key, or a chain. A fact with neither is a subject of its own.
_FACTS = f"""
facts AS (
    SELECT f.*,
           json_build_array(user_id, space_id, visitor_thread_id, agent_id, application_id,
                            CASE WHEN chain_id IS NULL THEN key END,
                            coalesce(chain_id, CASE WHEN key IS NULL THEN id END))::text AS subject,
           CASE WHEN valid_to <= greatest(valid_from, statement_timestamp()) THEN 'superseded'
                WHEN valid_from > statement_timestamp() THEN 'upcoming' ELSE 'current' END AS state
    FROM pgmemory.facts f
    WHERE namespace = :namespace AND {_LIVE}
      AND (:user_id::text IS NULL OR user_id = :user_id) AND (:agent_id::text IS NULL OR agent_id = :agent_id)
      AND (:space_id::text IS NULL OR space_id = :space_id)
)"""
_SHOWN = """f.id, f.subject, f.user_id, f.agent_id, f.application_id, f.key, f.pinned, f.by_operator,
    CASE WHEN f.state = 'superseded' AND NOT EXISTS (
        SELECT FROM facts next WHERE next.subject = f.subject AND next.valid_from = f.valid_to AND next.id <> f.id
    ) THEN 'ended' ELSE f.state END AS state, f.space_id, f.visitor_thread_id,
    left(f.content, 601) AS content, f.valid_from, f.valid_to, f.expires_at, f.source_thread_id,
    (SELECT seq FROM pgmemory.live_messages m WHERE m.namespace = :namespace
     AND m.thread_id = f.source_thread_id AND m.id = f.source_message_id) AS source_seq"""

_SUBJECTS = f"""
WITH {_FACTS}, page AS (
    SELECT subject, max(valid_from) AS changed_at, count(*) AS versions FROM facts GROUP BY subject
    HAVING :q::text IS NULL OR bool_or(strpos(lower(concat(key, ' ', content) COLLATE "default"), lower(:q)) > 0)
    ORDER BY changed_at DESC, subject LIMIT :limit OFFSET :offset
), versions AS (
    SELECT *, row_number() OVER (PARTITION BY subject ORDER BY valid_from DESC, created_at DESC) AS age
    FROM facts JOIN page USING (subject)
)
SELECT {_SHOWN}, f.versions FROM versions f WHERE age <= {VERSIONS_IN_A_CARD} OR state = 'current'
ORDER BY changed_at DESC, subject, age"""

_HISTORY = f"""
WITH {_FACTS}
SELECT {_SHOWN} FROM facts f WHERE subject = (SELECT subject FROM facts WHERE id = :id)
ORDER BY valid_from DESC, created_at DESC, id LIMIT :limit OFFSET :offset"""

# The fact itself, and the newest of its subject that has not ended.
_STANDING = f"""
WITH {_FACTS}, own AS (SELECT * FROM facts WHERE subject = (SELECT subject FROM facts WHERE id = :id))
SELECT {_SHOWN} FROM own f
WHERE id = :id OR id = (SELECT id FROM own WHERE state <> 'superseded' ORDER BY state, valid_from DESC LIMIT 1)"""

_REPLIES = f"""
SELECT m.thread_id, m.seq, m.created_at, left(m.content, 201) AS content, count(*) OVER () AS out_of
FROM pgmemory.recalls r JOIN pgmemory.live_messages m USING (namespace, thread_id, seq)
WHERE namespace = :namespace AND r.memories @> to_jsonb(:id::text) AND {{}}
ORDER BY m.created_at DESC, m.thread_id, m.seq DESC LIMIT {REPLIES}"""
_IN_USERS_THREADS = """r.thread_id IN (
    SELECT thread_id FROM pgmemory.messages WHERE namespace = :namespace AND user_id = :user_id)"""

Text = Annotated[str, Form()]


@routes.get("/facts")
def listing(visit: Visiting) -> Response:
    return _listing(visit)


def _listing(visit: Visit, typed: dict[str, str] | None = None, problem: str | None = None) -> Response:
    filters = choices.names(visit, "facts", "user_id", "space_id", "agent_id") | {"q": choices.part(visit)}
    paging = visit.paging(SUBJECTS_A_PAGE)
    found = visit.query(_SUBJECTS, **filters, limit=paging.limit, offset=paging.offset)
    return visit.render(
        "facts.html",
        400 if problem else 200,
        typed=typed or filters,
        problem=problem,
        page=paging.of([list(versions) for _, versions in groupby(found, lambda fact: fact["subject"])]),
        filtered=any(filters.values()),
        offered=choices.offered(visit, "facts", "user_id", "space_id", "agent_id"),
    )


@routes.post("/facts")
def add(
    visit: Visiting, content: Text = "", key: Text = "", user_id: Text = "", space_id: Text = ""
) -> Response:
    typed = {"content": content, "key": key, "user_id": user_id, "space_id": space_id}
    try:
        if user_id.strip() and space_id.strip():
            raise InvalidInput("a fact is a user's or a space's; give one of the two")
        store = visit.store.space(space_id.strip()) if space_id.strip() else visit.store
        fact = operating.state(
            store.facts, _tidied(content), user_id=user_id.strip() or ..., key=key.strip() or None
        )
    except InvalidInput as error:
        return _listing(visit, typed, str(error))
    return visit.redirect("/fact", id=fact.id, done="stated")


@routes.get("/fact")
def show(visit: Visiting) -> Response:
    return _page(visit, _asked(visit))


def _page(
    visit: Visit, fact: Fact, status: int = 200, typed: str | None = None, problem: str | None = None
) -> Response:
    shown, current = _standing(visit, fact)
    return visit.render(
        "fact.html",
        status,
        fact=fact,
        shown=shown,
        current=current,
        has_ended=_has_ended(fact),
        typed=typed,
        problem=problem,
        sources=visit.store.facts.sources(fact.id)[-SOURCES:],
        replies=visit.query(
            _REPLIES.format(_IN_USERS_THREADS if fact.user_id else "true"), id=fact.id, user_id=fact.user_id
        ),
        page=visit.page(visit.paging(VERSIONS_A_PAGE), _HISTORY, **_of(fact)),
    )


@routes.post("/fact/correct")
def correct(visit: Visiting, content: Text = "") -> Response:
    """The correction supersedes it, and keeps its owner, key, pin, metadata and expiry."""
    content, status, problem = _tidied(content), 409, "this fact has changed since the page was opened"
    try:
        fact = _asked(visit)
    except NotFound as error:
        return _listing(visit, {"content": content}, str(error))
    if not _has_ended(fact):
        if content == fact.content:
            return visit.redirect("/fact", id=fact.id)
        try:
            with suppress(Conflict):
                new = operating.state(visit.store.facts, content, replaces=fact.id, **_kept(fact))
                return visit.redirect("/fact", id=new.id, done="corrected")
        except InvalidInput as error:
            status, problem = 400, str(error)
    _, current = _standing(visit, fact)
    if current and visit.store.facts.get(current["id"]).content == content:  # a second click
        return visit.redirect("/fact", id=current["id"], done="corrected")
    return _page(visit, _asked(visit), status, content, problem)


@routes.post("/fact/restore")
def restore(visit: Visiting, content: Text = "") -> Response:
    """A fact that has ended holds again, as it was or reworded, in place of any that has followed it."""
    fact = _asked(visit)
    _, current = _standing(visit, fact)
    try:
        new = operating.state(
            visit.store.facts,
            _tidied(content),
            replaces=current["id"] if current else fact.id,
            pinned=fact.pinned,
            **_kept(fact),
        )
    except InvalidInput as error:
        return _page(visit, fact, 400, content, str(error))
    return visit.redirect("/fact", id=new.id, done="stated")


@routes.post("/fact/pin")
def pin(visit: Visiting, pinned: Annotated[bool, Form()]) -> Response:
    return visit.redirect("/fact", id=visit.store.facts.pin(_asked(visit).id, pinned).id)


@routes.post("/fact/forget")
def forget(visit: Visiting, restore: Annotated[bool, Form()] = False) -> Response:
    """A second click finds it gone, which is no failure."""
    visit.store.facts.forget(visit.given.get("id", ""), restore=restore)
    return visit.redirect("/facts", **visit.arguments("user_id", "space_id"), done="forgotten")


def _standing(visit: Visit, fact: Fact) -> tuple[Record, Record | None]:
    """Its row, and that of another which holds in its place."""
    rows = {row["id"]: row for row in visit.query(_STANDING, **_of(fact))}
    if (own := rows.pop(fact.id, None)) is None:
        raise NotFound("that fact has just been forgotten, or has expired")
    return own, next(iter(rows.values()), None)


def _of(fact: Fact) -> Record:
    return {"id": fact.id, "user_id": fact.user_id, "space_id": fact.space_id, "agent_id": fact.agent_id}


def _kept(fact: Fact) -> Record:
    ttl = fact.expires_at - max(datetime.now(UTC), fact.valid_from) if fact.expires_at else None
    return {"metadata": fact.metadata, "ttl": ttl}


def _tidied(content: str) -> str:
    return content.replace("\r\n", "\n").strip()


def _asked(visit: Visit) -> Fact:
    fact_id = visit.given.get("id", "")
    try:
        return visit.store.facts.get(fact_id)
    except NotFound:
        raise NotFound(f"this namespace has no fact {fact_id!r:.200}; it may have been forgotten") from None


def _has_ended(fact: Fact) -> bool:
    return fact.valid_to is not None and fact.valid_to <= max(datetime.now(UTC), fact.valid_from)
