"""Facts by subject; one fact with its sources and history; and putting it right."""

from datetime import UTC, datetime
from itertools import groupby
from typing import Annotated

from fastapi import APIRouter, Form, Response

from pgmemory.errors import Conflict, NotFound
from pgmemory.models.results import Fact
from pgmemory.web.dashboard import choices
from pgmemory.web.dashboard.visit import Visit, Visiting

routes = APIRouter()

SUBJECTS_A_PAGE = 24
VERSIONS_IN_A_CARD = 4
VERSIONS_A_PAGE = 50
SOURCES = 50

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
_SHOWN = """f.id, f.subject, f.user_id, f.agent_id, f.application_id, f.key, f.pinned, f.state,
    f.space_id, f.visitor_thread_id,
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


@routes.get("/facts")
def listing(visit: Visiting) -> Response:
    filters = choices.names(visit, "facts", "user_id", "space_id", "agent_id") | {"q": choices.part(visit)}
    paging = visit.paging(SUBJECTS_A_PAGE)
    found = visit.query(_SUBJECTS, **filters, limit=paging.limit, offset=paging.offset)
    return visit.render(
        "facts.html",
        page=paging.of([list(versions) for _, versions in groupby(found, lambda fact: fact["subject"])]),
        filtered=any(filters.values()),
        offered=choices.offered(visit, "facts", "user_id", "space_id", "agent_id"),
    )


@routes.get("/fact")
def show(visit: Visiting) -> Response:
    fact = _asked(visit)
    owner = {"user_id": fact.user_id, "space_id": fact.space_id, "agent_id": fact.agent_id}
    return visit.render(
        "fact.html",
        fact=fact,
        has_ended=_has_ended(fact),
        sources=visit.store.facts.sources(fact.id)[-SOURCES:],
        page=visit.page(visit.paging(VERSIONS_A_PAGE), _HISTORY, id=fact.id, **owner),
    )


@routes.post("/fact/correct")
def correct(visit: Visiting, content: Annotated[str, Form()]) -> Response:
    """The correction supersedes it, and keeps its owner, key, pin, metadata and expiry."""
    fact, content = _asked(visit), content.replace("\r\n", "\n").strip()
    if _has_ended(fact):
        raise Conflict("that fact has been superseded since the page was opened; correct the current one")
    if content == fact.content:
        return visit.redirect("/fact", id=fact.id)
    ttl = fact.expires_at - max(datetime.now(UTC), fact.valid_from) if fact.expires_at else None
    new = visit.store.facts.remember(content, replaces=fact.id, metadata=fact.metadata, ttl=ttl)
    return visit.redirect("/fact", id=new.id, done="corrected")


@routes.post("/fact/pin")
def pin(visit: Visiting, pinned: Annotated[bool, Form()]) -> Response:
    return visit.redirect("/fact", id=visit.store.facts.pin(_asked(visit).id, pinned).id)


@routes.post("/fact/forget")
def forget(visit: Visiting, restore: Annotated[bool, Form()] = False) -> Response:
    fact = _asked(visit)
    visit.store.facts.forget(fact.id, restore=restore)
    return visit.redirect("/facts", user_id=fact.user_id, space_id=fact.space_id, done="forgotten")


def _asked(visit: Visit) -> Fact:
    fact_id = visit.given.get("id", "")
    try:
        return visit.store.facts.get(fact_id)
    except NotFound:
        raise NotFound(f"this namespace has no fact {fact_id!r:.200}; it may have been forgotten") from None


def _has_ended(fact: Fact) -> bool:
    return fact.valid_to is not None and fact.valid_to <= max(datetime.now(UTC), fact.valid_from)
