"""The routes that search."""

from fastapi import APIRouter
from pydantic import Field

from pgmemory.errors import InvalidInput
from pgmemory.transcripts.turns import conversation
from pgmemory.web.service.bodies import (
    Body,
    Conversation,
    Count,
    Distance,
    Fact,
    Limit,
    Message,
    Name,
    Names,
    Object,
    Reply,
    Time,
)
from pgmemory.web.service.callers import Reading
from pgmemory.web.service.problems import BadField
from pgmemory.web.service.route import Route

routes = APIRouter(route_class=Route, tags=["search"])


class Search(Body):
    query: str
    limit: Limit = 10
    max_distance: Distance | None = None
    thread_id: Names | None = None
    space_id: Names | None = None
    agent_id: Names | None = None
    role: Names | None = None
    cause_by: Names | None = None
    sent_from: Names | None = None
    contains: str | None = Field(None, description="Exact text.")
    since: Time | None = None
    until: Time | None = None
    metadata: Object | None = Field(None, examples=[{"priority": {"$gte": 2}}])


class Recall(Body):
    query: str | Conversation = Field(description="A text, or the messages that the model is about to see.")
    earlier: Conversation | None = Field(
        None, description="Turns before those, which only explain a follow-up."
    )
    unmarked: bool | None = Field(None, description="With no user, also what has no agent or application.")
    explain: bool | None = Field(None, description="Also fill `considered`.")
    limit: Limit = 20
    max_tokens: Count = 1000
    max_distance: Distance | None = None
    agent_id: Name | None = None
    application_id: Name | None = None
    within: Name | None = Field(None, description="Only this thread.")
    outside: Name | None = Field(None, description="Not this thread, which is in the prompt already.")


class Hit(Reply):
    message: Message
    score: float = Field(description="Higher is better. Scores compare only within one query.")
    distance: float | None
    passage: str = Field(description="The stretch of the message that matched.")


class Hits(Reply):
    hits: list[Hit]


class RecalledHit(Hit):
    outdated: bool = Field(description="A fact from the message no longer holds.")


class Considered(Reply):
    text: str
    included: bool
    reason: str
    distance: float | None
    fact_id: str | None
    thread_id: str | None
    seq: int | None


class Recalled(Reply):
    hits: list[RecalledHit]
    facts: list[Fact]
    text: str = Field(description="A block for a prompt, or the empty string.")
    considered: list[Considered] = Field(
        description="With `explain`: what is in the block and the near misses."
    )


@routes.post("/search", response_model=Hits)
def search(body: Search, store: Reading) -> object:
    """The best messages by words and meaning, among those that pass every filter."""
    return {"hits": store.search(**body.given())}


@routes.post("/recall", response_model=Recalled)
def recall(body: Recall, store: Reading) -> object:
    """The pinned facts, the owner's best ones, and the facts and messages that bear on the query."""
    for name, value in (("query", body.query), ("earlier", body.earlier)):
        try:
            conversation(value if isinstance(value, list) else [])
        except InvalidInput as error:
            place, _, cause = str(error).partition(": ")
            raise BadField(place.replace("messages", name), cause) from None
    return store.recall(**body.given())
