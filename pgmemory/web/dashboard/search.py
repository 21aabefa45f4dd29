"""Searching messages, and why each hit ranked. With no query, the newest messages that pass the filters."""

import json
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any

from fastapi import APIRouter, Response

from pgmemory.errors import InvalidInput
from pgmemory.models import checks
from pgmemory.models.message import Message, is_withdrawn, searched_text
from pgmemory.models.results import Hit
from pgmemory.repositories.operating import search_withdrawn_too
from pgmemory.web.dashboard import choices, excerpts, formats
from pgmemory.web.dashboard.visit import Page, Visit, Visiting

routes = APIRouter()

HITS_A_PAGE = 20
MAX_HITS = 100

_NAMES = ("thread_id", "user_id", "space_id", "agent_id", "sent_from", "role", "cause_by")

_TITLES = """
SELECT id, left(title, 200) AS title FROM pgmemory.threads
WHERE namespace = :namespace AND id = ANY(:threads) AND title <> ''"""


@dataclass(frozen=True)
class Found:
    message: Message
    hit: Hit | None
    excerpt: excerpts.Marked
    match: tuple[int, int] | None  # where it is in a long message
    is_withdrawn: bool


@routes.get("/search")
def show(visit: Visiting) -> Response:
    query, paging = choices.part(visit), visit.paging(HITS_A_PAGE)
    page: Page[Found] | None = None
    filters: dict[str, Any] = {}
    problem, hits = None, []
    try:
        filters = _filters(visit)
        if query:
            # Scores depend on the limit once it passes MAX_HITS. One limit for all pages keeps them one ranking.
            hits = search_withdrawn_too(visit.store, query, MAX_HITS, filters)
            shown: list[tuple[Message, Hit | None]] = [(hit.message, hit) for hit in hits[paging.offset :]]
        else:
            newest = visit.store.messages(
                last=paging.limit, offset=min(paging.offset, checks.MAX_ROWS), **filters
            )
            shown = [(message, None) for message in reversed(newest)]
        page = paging.of(_found(visit, shown[: paging.limit], query, filters.get("contains")))
    except InvalidInput as error:  # shown beside the form, where it can be put right
        problem = str(error)
    threads = [found.message.thread_id for found in page.items] if page else []
    return visit.render(
        "search.html",
        400 if problem else 200,
        query=query,
        filtered=sum(name in visit.given for name in (*_NAMES, *choices.DATES, "exact", "metadata")),
        dates={name: _date_input(filters.get(name), visit.given.get(name)) for name in choices.DATES},
        offered=choices.offered(visit, "live_messages", *_NAMES),
        page=page,
        titles={row["id"]: row["title"] for row in visit.query(_TITLES, threads=threads)},
        problem=problem,
        most=MAX_HITS,
        full_bar=max([1, *(hit.score for hit in hits)]),
        any_word=any(hit.why and hit.why.keyword for hit in hits),
    )


def _filters(visit: Visit) -> dict[str, Any]:
    filters: dict[str, Any] = choices.names(visit, "live_messages", *_NAMES) | {
        "contains": visit.given.get("exact")
    }
    filters |= {name: choices.moment(visit.given.get(name), label) for name, label in choices.DATES.items()}
    if filters["since"] and filters["until"] and filters["since"] >= filters["until"]:
        raise InvalidInput("“From” must be earlier than “Before”, whose own day is left out")
    if filters["cause_by"]:
        filters["cause_by"] = choices.actions(visit, filters["cause_by"])
    try:
        filters["metadata"] = json.loads(visit.given.get("metadata", "").strip() or "null")
    except (ValueError, RecursionError):
        raise InvalidInput('“Metadata” must be JSON, such as {"priority": {"$gte": 2}}') from None
    return {name: value for name, value in filters.items() if value is not None}


def _date_input(moment: datetime | None, typed: str | None) -> tuple[str, str]:
    """The type and the value of its input. What could not be read stays as it was typed."""
    if moment is None:
        return ("text", typed) if typed else ("date", "")
    moment = moment.replace(tzinfo=None)
    if moment.time() == time():
        return "date", moment.date().isoformat()
    return "datetime-local", moment.isoformat(timespec="seconds")


def _found(
    visit: Visit, shown: list[tuple[Message, Hit | None]], query: str | None, exact: str | None
) -> list[Found]:
    texts = [
        hit.excerpt
        if hit and (exact or "") in hit.passage
        else excerpts.around(searched_text(message), exact)
        for message, hit in shown
    ]
    escaped = (formats.is_json(message.content) and message.role != "user" for message, _ in shown)
    read = [
        formats.unescaped(text) if is_json else text for text, is_json in zip(texts, escaped, strict=True)
    ]
    return [
        Found(message, hit, excerpt, _place(message.content, text, excerpt), is_withdrawn(message))
        for (message, hit), text, excerpt in zip(
            shown, texts, excerpts.marked(visit, read, query, exact), strict=True
        )
    ]


def _place(content: str, text: str, excerpt: excerpts.Marked) -> tuple[int, int] | None:
    """Of the excerpt's first marked word, or else of all of it."""
    if len(content) <= 2 * excerpts.CHARACTERS or (start := content.find(text := text.strip("…"))) < 0:
        return None
    word = next((piece for piece, matches in excerpt if matches and piece in text), text)
    return start + text.find(word), start + text.find(word) + len(word)
