"""One message in full, and its images."""

import base64
import binascii

from fastapi import APIRouter, Response

from pgmemory.errors import NotFound
from pgmemory.models import parts
from pgmemory.web.dashboard import formats
from pgmemory.web.dashboard.visit import Page, Visiting

routes = APIRouter()

CHARACTERS_A_PAGE = 200_000
# Never SVG, which can hold a script.
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")

# As PostgreSQL writes them, so that every digit stays.
_MESSAGE = """
SELECT seq, content, to_json(m)::text AS fields FROM pgmemory.live_messages m
WHERE namespace = :namespace AND thread_id = :thread_id AND id = :id"""
_THREAD = """
SELECT metadata::text AS fields FROM pgmemory.threads
WHERE namespace = :namespace AND id = :thread_id AND kind = 'conversation'"""


@routes.get("/message")
def whole(visit: Visiting) -> Response:
    """Its text, or with `fields` every field as JSON. With no `id`, the thread's metadata."""
    asked = visit.arguments("thread_id", "id")
    if not (found := visit.query(_MESSAGE if asked["id"] else _THREAD, **asked)):
        raise NotFound("there is no such message; it may have been deleted, or have expired")
    is_json = "fields" in visit.given or not asked["id"]
    text, number = found[0]["fields" if is_json else "content"], visit.number("page") or 1
    is_json = is_json or formats.is_json(text)
    text = (
        formats.readable(text) if len(text) <= CHARACTERS_A_PAGE or not is_json else formats.unescaped(text)
    )
    end = number * CHARACTERS_A_PAGE
    return visit.render(
        "message.html",
        thread_id=asked["thread_id"],
        seq=found[0].get("seq"),
        is_json=is_json,
        page=Page([text[end - CHARACTERS_A_PAGE : end]], number, end < len(text)),
        pages=-(-len(text) // CHARACTERS_A_PAGE),
    )


@routes.get("/image")
def image(visit: Visiting) -> Response:
    """A part that holds its own data. One that names another host is never fetched."""
    message = visit.store.thread(visit.given.get("thread_id", "")).get(visit.given.get("id", ""))
    place = visit.number("part") or 0
    for part in (message.parts or [])[place : place + 1]:
        source, media_type = parts.location(part) or ("", None)
        if media_type in IMAGE_TYPES:
            try:
                return Response(base64.b64decode(source.partition(",")[2]), media_type=media_type)
            except (binascii.Error, ValueError):
                break
    raise NotFound("that part of the message is not an image that can be shown")
