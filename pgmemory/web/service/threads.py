"""The routes of threads and their messages."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field

import pgmemory
from pgmemory.errors import InvalidInput, NotFound
from pgmemory.models.conversion import to_messages
from pgmemory.web.service.bodies import (
    Body,
    Count,
    Message,
    Name,
    Names,
    Object,
    Objects,
    PathId,
    Reply,
    Seconds,
    Time,
)
from pgmemory.web.service.callers import Reading, Writing
from pgmemory.web.service.problems import BadField
from pgmemory.web.service.route import Route

routes = APIRouter(route_class=Route, tags=["threads"])

MAX_BATCH = 1000


class NewMessage(Body):
    content: str | Objects | None = Field(
        None, description="A text, or content parts as OpenAI's API has them."
    )
    name: str | None = Field(None, description="OpenAI's word for sent_from.")
    refusal: str | None = Field(None, description="With no content, it is the text.")
    annotations: Objects | None = None
    id: Name | None = Field(None, description="Give one, and a retry adds nothing.")
    role: str = "user"
    cause_by: str | None = None
    sent_from: str | None = None
    send_to: Names | None = None
    instruct_content: Any = None
    tool_calls: Objects | None = None
    tool_call_id: str | None = None
    is_error: bool | None = None
    model: Name | None = None
    usage: Object | None = None
    metadata: Object | None = None
    payload: Any = None
    agent_id: Name | None = None
    created_at: Time | None = None
    expires_at: Time | None = None


class NewMessages(Body):
    messages: list[NewMessage] = Field(max_length=MAX_BATCH, fail_fast=True)
    ttl: Seconds | None = None
    agent_id: Name | None = None
    application_id: Name | None = None


class MessageChanges(Body):
    content: str | Objects | None = None
    metadata: Object | None = None


class ThreadChanges(Body):
    title: str | None = None
    metadata: Object | None = None


class MessageQuery(Body, strict=False):
    last: Count | None = Field(None, description="Only the newest, in order.")
    after: Count | None = Field(None, description="Only those past this seq.")
    before: Count | None = None
    limit: Count | None = None
    role: Name | None = None
    sent_from: Name | None = None
    cause_by: Name | None = None
    since: Time | None = None
    until: Time | None = None


class ThreadQuery(Body, strict=False):
    limit: Count | None = None
    offset: Count = 0
    agent_id: Name | None = None
    application_id: Name | None = None


class Messages(Reply):
    messages: list[Message]


class Thread(Reply):
    id: str
    title: str | None
    metadata: Object
    user_id: str | None
    space_id: str | None
    agent_id: str | None
    application_id: str | None
    message_count: int
    last_seq: int
    created_at: datetime
    updated_at: datetime


class Threads(Reply):
    threads: list[Thread]


@routes.post("/threads/{thread_id}/messages", response_model=Messages)
def add_messages(thread_id: PathId, body: NewMessages, store: Writing) -> object:
    """Store them all or none. The first write creates the thread."""
    messages = [
        each for at, given in enumerate(body.messages) for each in _messages(given, f"messages[{at}]")
    ]
    thread = store.thread(thread_id, agent_id=body.agent_id, application_id=body.application_id)
    return {"messages": thread.add_many(messages, ttl=body.ttl)}


def _messages(given: NewMessage, place: str) -> list[pgmemory.Message]:
    fields = given.given()
    if not given.model_fields_set & {"content", "refusal", "tool_calls"}:
        raise BadField(f"{place}.content", "Field required")
    try:
        return to_messages(fields)
    except InvalidInput as error:
        cause = error
    for name, value in fields.items():
        try:
            to_messages({name: value})
        except InvalidInput as error:
            raise BadField(f"{place}.{name}", error) from None
    raise BadField(place, cause)


@routes.get("/threads/{thread_id}/messages", response_model=Messages)
def list_messages(thread_id: PathId, query: Annotated[MessageQuery, Query()], store: Reading) -> object:
    """In order. A thread that does not exist has none."""
    return {"messages": store.thread(thread_id).messages(**query.given())}


@routes.get("/threads/{thread_id}/messages/{message_id}", response_model=Message)
def get_message(thread_id: PathId, message_id: PathId, store: Reading) -> object:
    return store.thread(thread_id).get(message_id)


@routes.patch("/threads/{thread_id}/messages/{message_id}", response_model=Message)
def update_message(thread_id: PathId, message_id: PathId, body: MessageChanges, store: Writing) -> object:
    """Replace the fields that are given."""
    return store.thread(thread_id).update(message_id, **body.given())


@routes.delete("/threads/{thread_id}/messages/{message_id}", status_code=204)
def delete_message(thread_id: PathId, message_id: PathId, store: Writing) -> None:
    if not store.thread(thread_id).remove(message_id):
        raise NotFound("there is no such message")


@routes.get("/threads", response_model=Threads)
def list_threads(query: Annotated[ThreadQuery, Query()], store: Reading) -> object:
    """The most recently active first."""
    return {"threads": store.thread_infos(**query.given())}


@routes.get("/threads/{thread_id}", response_model=Thread)
def get_thread(thread_id: PathId, store: Reading) -> object:
    return store.thread(thread_id).info()


@routes.patch("/threads/{thread_id}", response_model=Thread)
def update_thread(thread_id: PathId, body: ThreadChanges, store: Writing) -> object:
    """Replace the fields that are given, and create the thread if need be. A null clears one."""
    thread = store.thread(thread_id)
    thread.set(**body.model_dump(exclude_unset=True))
    return thread.info()


@routes.delete("/threads/{thread_id}", status_code=204)
def delete_thread(
    thread_id: PathId,
    store: Writing,
    facts: Annotated[bool, Query(description="Also forget the facts that came from it.")] = False,
) -> None:
    if not store.thread(thread_id).delete(facts=facts):
        raise NotFound("there is no such thread")
