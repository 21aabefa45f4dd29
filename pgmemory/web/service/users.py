"""The routes that take all of a user's or a space's rows: to give them, or to erase them."""

import tempfile
from functools import partial

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import StreamingResponse

from pgmemory.models.checks import MIB
from pgmemory.repositories.fairness import turn
from pgmemory.repositories.serving import erase_but_keys
from pgmemory.repositories.store import Store
from pgmemory.transfer import export as write_export
from pgmemory.web.service.bodies import Body, Reply
from pgmemory.web.service.callers import Reading, Writing
from pgmemory.web.service.problems import BadField
from pgmemory.web.service.route import Route

routes = APIRouter(route_class=Route, tags=["users"])

# Each takes a connection that is not the pool's.
_EXPORTS_AT_ONCE = 2


class Erasure(Body):
    """It has no fields, so that one which is meant to narrow it is refused."""


class Erased(Reply):
    threads: int
    messages: int
    facts: int
    contexts: int


class Lines(StreamingResponse):
    media_type = "application/x-ndjson"


@routes.get("/export", response_class=Lines)
async def export(request: Request, store: Reading) -> Lines:
    """All that /erase would delete, as JSON Lines in the format of `pgmemory export`."""
    _require_one_owner(request, store)
    # By way of a file, so that a slow client holds no connection and a failure is no half of a reply.
    file = request.state.held.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    async with turn("exports", (store.namespace, 1), (None, _EXPORTS_AT_ONCE)):
        await run_in_threadpool(write_export, store, file)
    size = file.tell()
    file.seek(0)
    return Lines(iter(partial(file.read, MIB), b""), headers={"Content-Length": str(size)})


@routes.post("/erase", response_model=Erased)
def erase(request: Request, store: Writing, body: Erasure | None = None) -> object:
    """Delete everything of the user, or else of the space in X-Space-Id, in one transaction.

    A backend's key also revokes that user's keys.
    """
    _require_one_owner(request, store)
    return erase_but_keys(store) if request.state.caller.has_users_key else store.erase()


def _require_one_owner(request: Request, store: Store) -> None:
    if (store.user_id is not None) == ("X-Space-Id" in request.headers):
        field = "X-User-Id" if store.user_id is None else "X-Space-Id"
        raise BadField(field, "this takes either a user, or a space in X-Space-Id with a backend's key")
