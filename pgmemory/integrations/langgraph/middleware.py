"""Middleware for LangChain's `create_agent`: it recalls before each call to the model, and stores each message once."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, NotRequired, TypeVar

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage
from langgraph.channels import UntrackedValue
from langgraph.config import get_config
from langgraph.runtime import Runtime

from pgmemory.agents.handles import Spaces
from pgmemory.aio import AsyncStore
from pgmemory.integrations.runs import Runs, UserSource
from pgmemory.models import parts, verbatim
from pgmemory.models.message import Message
from pgmemory.repositories import Store, Thread

T = TypeVar("T")

_ROLES = {"human": "user", "ai": "assistant"}


@dataclass
class _Run:
    store: Store
    thread: Thread
    # What the run was given. Another middleware may summarise it away before the model is called.
    given: list[BaseMessage]
    # By id: the text that is stored, if it was read.
    stored: dict[str | None, str | None]
    # The agent is being used as a tool, so a model wrote its prompt.
    is_nested: bool
    caller: dict[str, Any]
    times: dict[str | None, datetime] = field(default_factory=dict)
    memories: str | None = None


class _State(AgentState[Any]):
    # Never in a checkpoint, so a run that is resumed makes it again.
    pgmemory_run: NotRequired[Annotated[Any, UntrackedValue, PrivateStateAttr]]
    # The id of the last message saved. One up to it that the thread lacks was deleted, and must not come back.
    pgmemory_saved: NotRequired[Annotated[str | None, PrivateStateAttr]]
    # The user and the spaces that the run began with. Only a run that is resumed reads it.
    pgmemory_caller: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]


class PgMemoryMiddleware(AgentMiddleware[_State, Any, Any]):
    """Pass it in `create_agent(..., middleware=[...])`. The conversation goes in the thread of the run's `thread_id`.

    Args:
        user_id: An id, or a function from the run's `Runtime` to one. By default the store's user, or else the
            `user_id` of the run's context or of its `configurable`.
        spaces: The spaces that it also recalls from: names, or a function from the `Runtime` to them.
        shared: Runs with no user share the general memory. Otherwise they are refused, unless the store is
            `store.ownerless()`, which makes each such thread a visitor's.
        agent_id: As for `store.recall`.
        application_id: See `agent_id`.
        max_tokens: The budget for what is recalled.
    """

    state_schema = _State

    def __init__(
        self,
        store: Store | AsyncStore,
        *,
        user_id: UserSource = ...,
        spaces: Spaces = None,
        shared: bool = False,
        agent_id: str | None = None,
        application_id: str | None = None,
        max_tokens: int = 1000,
    ) -> None:
        self._runs = Runs(
            store,
            user_id=user_id,
            spaces=spaces,
            shared=shared,
            agent_id=agent_id,
            application_id=application_id,
            max_tokens=max_tokens,
        )

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        run = self._begin(state, runtime)
        run.times = dict.fromkeys((message.id for message in run.given), datetime.now(UTC))
        return {"pgmemory_run": run, "pgmemory_caller": run.caller}

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return await asyncio.to_thread(self.before_agent, state, runtime)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], T]) -> T:
        return _timed(request.state, handler(self._with_memories(request)))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[T]]
    ) -> T:
        return _timed(request.state, await handler(await asyncio.to_thread(self._with_memories, request)))

    def wrap_tool_call(self, request: Any, handler: Callable[[Any], T]) -> T:
        return _timed(request.state, handler(request))

    async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[T]]) -> T:
        return _timed(request.state, await handler(request))

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        self._save(state, runtime)
        return {"pgmemory_saved": next((message.id for message in reversed(state["messages"])), None)}

    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return await asyncio.to_thread(self.after_agent, state, runtime)

    def _with_memories(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        # Here, and not before the agent: by now other middleware has redacted what must not be kept.
        run = self._save(request.state, request.runtime)
        if run.memories is None:
            prompt = [
                Message(each.text, role=_role(each)) for each in request.messages if not _is_summary(each)
            ]
            run.memories = self._runs.recall(run.store, run.thread.id, prompt)
        if not run.memories:
            return request
        system = request.system_message or SystemMessage("")
        old = system.content
        content = (
            "\n\n".join(filter(None, [old, run.memories]))
            if isinstance(old, str)
            else [*old, parts.text(run.memories)]
        )
        return request.override(system_message=system.model_copy(update={"content": content}))

    def _caller(self, runtime: Runtime[Any], began: dict[str, Any]) -> tuple[object, Sequence[str]]:
        """The run's user and spaces. A run that is resumed with no user keeps those that it `began` with."""
        user_id: object = None
        # Resuming is often done with no context, which the application's function then cannot read.
        with (
            suppress(AttributeError, LookupError, TypeError)
            if began and runtime.context is None
            else nullcontext()
        ):
            user_id = self._runs.user(runtime, runtime.context, get_config().get("configurable", {}))
        if began and user_id in (None, ...):
            return began["user_id"] or ..., began["spaces"]
        return user_id, self._runs.spaces.of(runtime)

    def _begin(self, state: Any, runtime: Runtime[Any], began: dict[str, Any] | None = None) -> _Run:
        messages, config = list(state["messages"]), get_config().get("configurable", {})
        user_id, spaces = self._caller(runtime, began or {})
        store, ids = self._runs.store(user_id, spaces), [message.id for message in messages]
        calls = re.findall(r"(?:^|\|)tools:([^|]+)\|", config.get("checkpoint_ns", ""))
        stored: dict[str | None, str | None] = {}
        if (thread_id := config.get("thread_id")) is None:
            thread_id, known = _continued(store, messages)
            thread = self._runs.thread(store, thread_id)
        else:
            thread = self._runs.thread(store, "/".join([str(thread_id), *calls[-1:]]))
            stored = {message.id: message.content for message in thread.messages(id=list(filter(None, ids)))}
            saved = state.get("pgmemory_saved")
            known = ids.index(saved) + 1 if saved in ids else 0 if stored else _resent(thread, messages)
        return _Run(
            store,
            thread,
            messages,
            dict.fromkeys(ids[:known]) | stored,
            bool(calls),
            {"user_id": store.user_id, "spaces": list(spaces)},
        )

    def _save(self, state: Any, runtime: Runtime[Any]) -> _Run:
        run: _Run = state.get("pgmemory_run") or self._begin(state, runtime, state.get("pgmemory_caller"))
        latest = {message.id: message for message in [*run.given, *state["messages"]]}
        new = [each for each in latest.values() if each.id not in run.stored and not _is_summary(each)]
        agent, now = get_config().get("metadata", {}).get("lc_agent_name"), datetime.now(UTC)
        rows = [_row(message, agent, run.times.get(message.id, now)) for message in new]
        for row in rows:
            if run.is_nested and row.role == "user":
                row.role, row.cause_by = "assistant", None
        run.thread.add_many(rows)
        # Only the latest request: other middleware redacts that one, and not the history that comes with it.
        for request in [each for each in state["messages"] if each.type == "human"][-1:]:
            edited = _row(request, agent, now)
            if run.stored.get(request.id) not in (None, edited.content):
                run.thread.update(edited.id, content=edited.parts or edited.content)
        run.stored = dict.fromkeys([*run.stored, *latest])
        run.given = []
        return run


def _resent(thread: Thread, messages: Sequence[BaseMessage]) -> int:
    """How many are stored already, of a conversation that is sent again with new ids: those up to a stored reply."""
    replies = [
        (count, each.text) for count, each in enumerate(messages, 1) if each.type == "ai" and each.text
    ]
    stored = {each.content for each in thread.messages(role="assistant", last=100)} if replies else set()
    return max((count for count, text in replies if text in stored), default=0)


def _continued(store: Store, messages: Sequence[BaseMessage]) -> tuple[str | None, int]:
    """With no thread_id, a caller sends the conversation again. Gives its thread, if any, and how many are stored."""
    said = [
        message
        for message in messages
        if message.type in _ROLES and message.text and not _is_summary(message)
    ]
    while said and said[-1].type != "ai":
        said.pop()
    # Each thread that ends with that reply may be it. The one that has the same words before it is.
    for candidate in store.messages(role="assistant", contains=said[-1].text, last=20)[::-1] if said else ():
        thread = store.thread(candidate.thread_id)
        tail = [each for each in thread.messages(role=list(_ROLES.values()), last=20) if each.content][-3:]
        size = min(len(tail), len(said))
        if [each.content for each in tail[-size:]] == [each.text for each in said[-size:]]:
            return thread.id, list(messages).index(said[-1]) + 1
    return None, 0


def _timed(state: Any, result: T) -> T:
    if run := state.get("pgmemory_run"):
        for message in getattr(result, "result", [result]):
            if isinstance(message, BaseMessage):
                message.id = message.id or Message().id
                run.times[message.id] = datetime.now(UTC)
    return result


def _is_summary(message: BaseMessage) -> bool:
    """It repeats what is stored already, in a user's name."""
    return message.additional_kwargs.get("lc_source") == "summarization"


def _role(message: BaseMessage) -> str:
    return str(getattr(message, "role", None) or _ROLES.get(message.type, message.type))


def _row(message: BaseMessage, agent: str | None, created_at: datetime) -> Message:
    blocks = message.content if isinstance(message.content, list) else []
    fields: dict[str, Any] = {"sent_from": message.name}
    if isinstance(message, AIMessage):
        calls = [*message.tool_calls, *message.invalid_tool_calls]
        fields = {
            "role": "assistant",
            "sent_from": message.name or agent,
            "model": message.response_metadata.get("model_name")
            or message.response_metadata.get("model")
            or None,
            "usage": message.usage_metadata,
            "tool_calls": [
                {
                    "id": call["id"] or "",
                    "name": call["name"] or "",
                    "arguments": verbatim.for_column(call["args"], "args"),
                }
                for call in calls
            ],
        }
    elif isinstance(message, ToolMessage):
        fields |= {"tool_call_id": message.tool_call_id, "is_error": message.status == "error"}
    content = parts.content(message.text, map(parts.converted, blocks))
    return Message(content, id=message.id, created_at=created_at, **{"role": _role(message), **fields})
