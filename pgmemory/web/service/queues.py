"""The routes of a worker."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from pgmemory.models import checks
from pgmemory.repositories import serving
from pgmemory.repositories.serving import LEASE_SECONDS
from pgmemory.web.service.bodies import Body, Message, Name, PathId, Reply
from pgmemory.web.service.callers import Writing
from pgmemory.web.service.route import Route, in_turn

routes = APIRouter(route_class=Route, tags=["queues"])

MAX_WAIT = 30
Lease = Annotated[
    float, Field(gt=0, le=checks.MAX_SECONDS, description="Seconds until another worker may take it.")
]


class Claiming(Body):
    lease: Lease = LEASE_SECONDS
    max_attempts: int = Field(5, ge=1, le=checks.MAX_ROWS, description="After so many, it is a dead letter.")
    retry_after: float = Field(1, ge=0, le=checks.MAX_SECONDS, description="Seconds, which double each time.")
    wait: float = Field(0, ge=0, le=MAX_WAIT, description="Seconds to wait for a message.")
    thread_id: Name | None = Field(None, description="Only this thread's.")


class Claimed(Reply):
    message: Message | None
    receipt: str | None


class Held(Body):
    receipt: str = Field(max_length=2000)


class Failure(Held):
    error: str | None = None


class Extension(Held):
    lease: Lease = LEASE_SECONDS


@routes.post("/queues/{consumer}/claim", response_model=Claimed)
async def claim(consumer: PathId, request: Request, store: Writing, body: Claiming | None = None) -> object:
    """Lease the oldest waiting message whose send_to names the consumer. Both fields are null if there is none."""
    body, receipts = body or Claiming.model_validate({}), serving.receipts(store, consumer)
    claiming = receipts.claiming(body.thread_id, **body.given("thread_id"))
    found = await run_in_threadpool(receipts.take, claiming)
    while found is None and (pause := claiming.pause()) is not None:
        await request.state.held.aclose()  # a worker that waits must not keep others from their turn
        await asyncio.sleep(pause)
        if await request.is_disconnected():
            break
        await request.state.held.enter_async_context(in_turn(request, writes=True))
        found = await run_in_threadpool(receipts.take, claiming)
    receipt, message = found or (None, None)
    return {"message": message, "receipt": receipt}


@routes.post("/queues/{consumer}/ack", status_code=204)
def ack(consumer: PathId, body: Held, store: Writing) -> None:
    """It is done. This can be repeated. A 409 if it is no longer this worker's."""
    serving.receipts(store, consumer).ack(body.receipt)


@routes.post("/queues/{consumer}/fail", status_code=204)
def fail(consumer: PathId, body: Failure, store: Writing) -> None:
    """Give it back, to come again later or to be a dead letter."""
    serving.receipts(store, consumer).fail(body.receipt, body.error)


@routes.post("/queues/{consumer}/extend", status_code=204)
def extend(consumer: PathId, body: Extension, store: Writing) -> None:
    """Make its lease end this long from now."""
    serving.receipts(store, consumer).extend(body.receipt, body.lease)
