"""The routes of an agent's turn: recording a conversation, and making a prompt of it."""

import asyncio
from typing import Any

from fastapi import APIRouter
from pydantic import Field

from pgmemory.agents import Context, ContextProvider, build_prompt
from pgmemory.agents.turns import Messages as Said
from pgmemory.agents.turns import listed
from pgmemory.repositories.store import Store
from pgmemory.web.service.bodies import Body, Conversation, Count, Name, Object, PathId, Reply, Seconds
from pgmemory.web.service.callers import Reading, Writing
from pgmemory.web.service.route import Route
from pgmemory.web.service.threads import Messages

routes = APIRouter(route_class=Route, tags=["threads"])

_MEMORY_TOKENS = 1000


class Recording(Body):
    messages: Conversation
    ttl: Seconds | None = None
    agent_id: Name | None = None
    application_id: Name | None = None


class Prompting(Body):
    max_tokens: int = Field(ge=0, le=2_000_000)
    instructions: str | None = None
    agent_id: Name | None = Field(None, description="Recall nothing of other agents.")
    application_id: Name | None = None


class Prompt(Reply):
    messages: list[Object] = Field(description="As OpenAI's chat API takes them.")


class Truncation(Body):
    after: Name | Count = Field(description="The id or the seq of the last message to keep.")


class Truncated(Reply):
    deleted: int


class Summary(Reply):
    text: str | None = None
    through_seq: int | None = None


class _Memories(ContextProvider):
    """Unlike a MemoryProvider, it also serves a caller who has no user and no agent."""

    def __init__(self, store: Store, body: Prompting) -> None:
        self._store, self._marks = store, body.given("max_tokens", "instructions")

    async def invoking(self, messages: Said, **run: Any) -> Context:
        budget = min(run["max_tokens"], _MEMORY_TOKENS)
        return Context(self._store.recall(listed(messages), max_tokens=budget, **self._marks).text or None)


@routes.post("/threads/{thread_id}/record", response_model=Messages)
def record(thread_id: PathId, body: Recording, store: Writing) -> object:
    """Make the thread hold the conversation as the client has it now. It gives the messages that were added."""
    thread = store.thread(thread_id, agent_id=body.agent_id, application_id=body.application_id)
    return {"messages": thread.record(body.messages, ttl=body.ttl)}


@routes.post("/threads/{thread_id}/prompt", response_model=Prompt)
def prompt(thread_id: PathId, body: Prompting, store: Reading) -> object:
    """The instructions, the newest turns that fit, and the caller's memories. Store the new request first."""
    # On a loop of its own, since a long history takes the processor for a while.
    building = build_prompt(
        store.thread(thread_id),
        max_tokens=body.max_tokens,
        instructions=body.instructions,
        memory=_Memories(store, body),
    )
    return {"messages": asyncio.run(building)}


@routes.post("/threads/{thread_id}/truncate", response_model=Truncated)
def truncate(thread_id: PathId, body: Truncation, store: Writing) -> object:
    """Delete what follows a message, and the facts that came from that alone."""
    return {"deleted": store.thread(thread_id).truncate(after=body.after)}


@routes.get("/threads/{thread_id}/summary", response_model=Summary)
def get_summary(thread_id: PathId, store: Reading) -> object:
    """What a learner has made of the thread. Both fields are null if there is none."""
    return store.thread(thread_id).summary() or {}
