"""Searching messages, and why each hit ranked. With no query, the newest messages that pass the filters."""

import json
import re
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from flask import Blueprint, render_template

from pgmemory.errors import InvalidInput
from pgmemory.models import checks
from pgmemory.models.message import Message, searched_text
from pgmemory.models.results import Hit, elided
from pgmemory.web.dashboard import params
from pgmemory.web.dashboard.params import Page, Paging

routes = Blueprint("search", __name__)

HITS_A_PAGE = 20
MAX_HITS = 100
EXCERPT_CHARACTERS = 400

_FILTERS = (
    "thread_id", "user_id", "agent_id", "role", "cause_by", "sent_from", "contains", "since", "until", "metadata",
)  # fmt: skip
# Letters and digits with their marks, which `\w` leaves out. Where words have no spaces, each character is one.
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_UNSPACED = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_WORD = re.compile(rf"([{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[{_MARKS}])+(?:#|\+\+)?)")

_LANGUAGE = "coalesce((SELECT language FROM pgmemory.namespaces WHERE namespace = :namespace), 'english')"
# The index's own stemming decides, so "hotels" is marked for "hotel", and "the" never is.
_MATCHING = f"""
SELECT word FROM unnest(:words::text[]) word
WHERE tsvector_to_array(pgmemory.lexemes(word, {_LANGUAGE}))
   && (SELECT tsvector_to_array(pgmemory.lexemes(:query, {_LANGUAGE})))"""

_TITLES = """
SELECT id, left(title, 200) AS title FROM pgmemory.threads
WHERE namespace = :namespace AND id = ANY(:threads) AND title <> ''"""


@dataclass(frozen=True)
class Found:
    message: Message
    hit: Hit | None
    excerpt: list[tuple[str, bool]]  # pieces of text, and whether each matches the query


@routes.get("/search")
def show() -> tuple[str, int]:
    query = (params.arguments("q")["q"] or "").strip()
    given = {name: value for name, value in params.arguments(*_FILTERS).items() if value is not None}
    page, problem = None, None
    try:
        filters = _parsed(given)
        page = _best(query, filters) if query else _newest(filters)
    except InvalidInput as error:  # shown beside the form, where it can be put right
        problem = str(error)
    threads = [found.message.thread_id for found in page.items] if page else []
    titles = {row["id"]: row["title"] for row in params.query(_TITLES, threads=threads)}
    html = render_template(
        "search.html", query=query, filters=given, page=page, titles=titles, problem=problem, most=MAX_HITS
    )
    return html, 400 if problem else 200


def _parsed(given: dict[str, str]) -> dict[str, Any]:
    if "metadata" not in given:
        return given
    try:
        return given | {"metadata": json.loads(given["metadata"])}
    except (ValueError, RecursionError):
        raise InvalidInput('metadata must be JSON, such as {"priority": {"$gte": 2}}') from None


def _best(query: str, filters: dict[str, Any]) -> Page[Found]:
    paging = Paging.asked(HITS_A_PAGE)
    # Scores depend on the limit once it passes MAX_HITS. One limit for all pages keeps them one ranking.
    hits = params.store().search(query, limit=MAX_HITS, **filters)[paging.offset :][: paging.limit]
    words = {word for hit in hits for word in _WORD.findall(hit.passage)}
    rows = params.query(_MATCHING, words=list(words), query=query.replace("\x00", " "))
    matching = {row["word"] for row in rows}
    return paging.of([Found(hit.message, hit, _marked(hit.excerpt, matching)) for hit in hits])


def _newest(filters: dict[str, Any]) -> Page[Found]:
    paging = Paging.asked(HITS_A_PAGE)
    messages = params.store().messages(
        last=paging.limit, offset=min(paging.offset, checks.MAX_ROWS), **filters
    )[::-1]
    return paging.of([Found(message, None, _opening(message)) for message in messages])


def _marked(text: str, matching: set[str]) -> list[tuple[str, bool]]:
    pieces = groupby(filter(None, _WORD.split(text)), matching.__contains__)
    return [("".join(run), matches) for matches, run in pieces]


def _opening(message: Message) -> list[tuple[str, bool]]:
    text = searched_text(message)
    return [(elided(text[:EXCERPT_CHARACTERS], text), False)] if text else []
