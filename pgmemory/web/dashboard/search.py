"""Searching messages, and why each hit ranked. With no query, the newest messages that pass the filters."""

import json
import re
from dataclasses import dataclass
from typing import Any

from flask import Blueprint, render_template

from pgmemory.errors import InvalidInput
from pgmemory.models import checks
from pgmemory.models.message import Message
from pgmemory.models.results import Hit
from pgmemory.web.dashboard import params
from pgmemory.web.dashboard.params import Page, Paging

routes = Blueprint("search", __name__)

HITS_A_PAGE = 20
MAX_HITS = 100
SCANNED_CHARACTERS = 5000
EXCERPT_CHARACTERS = 400

_FILTERS = (
    "thread_id", "user_id", "agent_id", "role", "cause_by", "sent_from", "contains", "since", "until", "metadata",
)  # fmt: skip
_WORD = re.compile(r"([^\W_]+)")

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
    words = {word for hit in hits for word in _WORD.findall(hit.message.content[:SCANNED_CHARACTERS])}
    rows = params.query(_MATCHING, words=list(words), query=query.replace("\x00", " "))
    matching = {row["word"] for row in rows}
    return paging.of([Found(hit.message, hit, _excerpt(hit.message, matching)) for hit in hits])


def _newest(filters: dict[str, Any]) -> Page[Found]:
    paging = Paging.asked(HITS_A_PAGE)
    messages = params.store().messages(
        last=paging.limit, offset=min(paging.offset, checks.MAX_ROWS), **filters
    )[::-1]
    return paging.of([Found(message, None, _excerpt(message, set())) for message in messages])


def _excerpt(message: Message, matching: set[str]) -> list[tuple[str, bool]]:
    """Some of the text, from just before its first match."""
    text = message.content
    words = _WORD.finditer(text[:SCANNED_CHARACTERS])
    first = next((word.start() for word in words if word[0] in matching), 0)
    start = 0 if first < EXCERPT_CHARACTERS // 2 else text.find(" ", first - 80, first) + 1 or first
    end = start + EXCERPT_CHARACTERS
    shown = ("… " if start else "") + text[start:end] + (" …" if end < len(text) else "")
    return [(piece, piece in matching) for piece in _WORD.split(shown) if piece]
