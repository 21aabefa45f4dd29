"""The routes of facts and contexts."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field

from pgmemory.errors import NotFound
from pgmemory.repositories.serving import page_of_contexts, page_of_facts
from pgmemory.web.service.bodies import (
    Body,
    Count,
    Distance,
    Fact,
    Limit,
    Name,
    Object,
    PathId,
    Reply,
    Seconds,
    Time,
)
from pgmemory.web.service.callers import Reading, Writing
from pgmemory.web.service.problems import BadField
from pgmemory.web.service.route import Route

routes = APIRouter(route_class=Route)


class Source(Body):
    thread_id: Name
    message_id: Name


class NewFact(Body):
    content: str
    key: Name | None = Field(None, description="A fact supersedes its owner's earlier one with this key.")
    replaces: Name | None = Field(None, description="The id of a fact that it supersedes.")
    source: Source | None = Field(None, description="The message that it came from.")
    pinned: bool | None = Field(None, description="It is in every recall.")
    valid_from: Time | None = None
    ttl: Seconds | None = None
    metadata: Object | None = None
    agent_id: Name | None = None
    application_id: Name | None = None


class FactQuery(Body, strict=False):
    history: bool = Field(False, description="Superseded facts too.")
    limit: Count | None = None
    offset: Count = 0
    as_of: Time | None = None
    key: Name | None = None
    agent_id: Name | None = None
    application_id: Name | None = None


class FactSearch(Body):
    query: str
    limit: Limit = 10
    max_distance: Distance | None = None
    as_of: Time | None = None
    metadata: Object | None = None
    agent_id: Name | None = None
    application_id: Name | None = None


class Facts(Reply):
    facts: list[Fact]


class NewContext(Body):
    value: Any
    expected_version: Count | None = Field(
        None, description="A 409 unless this is the latest; 0 if it must be new."
    )


class Context(Reply):
    name: str
    version: int
    value: Any
    user_id: str | None
    space_id: str | None
    agent_id: str | None
    created_at: datetime


class ContextNames(Reply):
    names: list[str]


@routes.post("/facts", response_model=Fact, tags=["facts"])
def remember(body: NewFact, store: Writing) -> object:
    """Store a fact. The same one again adds nothing."""
    source = store.thread(body.source.thread_id).get(body.source.message_id) if body.source else None
    return store.facts.remember(**body.given("source"), source=source)


@routes.get("/facts", response_model=Facts, tags=["facts"])
def list_facts(query: Annotated[FactQuery, Query()], store: Reading) -> object:
    """What holds now, or held at `as_of`, oldest first."""
    if query.history and query.as_of is not None:
        raise BadField("as_of", "it does not go with history")
    return {"facts": page_of_facts(store, **query.given())}


@routes.post("/facts/search", response_model=Facts, tags=["facts"])
def search_facts(body: FactSearch, store: Reading) -> object:
    return {"facts": store.facts.search(**body.given())}


@routes.get("/facts/{fact_id}", response_model=Fact, tags=["facts"])
def get_fact(fact_id: PathId, store: Reading) -> object:
    return store.facts.get(fact_id)


@routes.delete("/facts/{fact_id}", status_code=204, tags=["facts"])
def forget(
    fact_id: PathId,
    store: Writing,
    restore: Annotated[bool, Query(description="What it superseded holds again.")] = False,
) -> None:
    if not store.facts.forget(fact_id, restore=restore):
        raise NotFound("there is no such fact")


@routes.get("/contexts", response_model=ContextNames, tags=["contexts"])
def list_contexts(
    store: Reading, agent_id: Name | None = None, limit: Count | None = None, offset: Count = 0
) -> object:
    return {"names": page_of_contexts(store, agent_id, limit, offset)}


@routes.put("/contexts/{name}", response_model=Context, tags=["contexts"])
def save_context(name: PathId, body: NewContext, store: Writing, agent_id: Name | None = None) -> object:
    """Add a version of a JSON document."""
    return store.contexts.save(name, body.value, agent_id=agent_id, expected_version=body.expected_version)


@routes.get("/contexts/{name}", response_model=Context, tags=["contexts"])
def load_context(
    name: PathId, store: Reading, agent_id: Name | None = None, version: Count | None = None
) -> object:
    return store.contexts.load(name, agent_id=agent_id, version=version)


@routes.delete("/contexts/{name}", status_code=204, tags=["contexts"])
def delete_context(name: PathId, store: Writing, agent_id: Name | None = None) -> None:
    if not store.contexts.delete(name, agent_id=agent_id):
        raise NotFound("there is no such context")
