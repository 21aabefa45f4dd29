"""Middleware for LangChain's `create_agent`: it records the messages, and recalls before each call to the model."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from typing import Annotated, Any, NotRequired, TypeVar

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import BaseMessage, HumanMessage
from langgraph.channels import UntrackedValue
from langgraph.config import get_config
from langgraph.runtime import Runtime, get_runtime

from pgmemory.agents.handles import Spaces
from pgmemory.aio import AsyncStore
from pgmemory.errors import InvalidInput
from pgmemory.integrations.langgraph import messages as lc
from pgmemory.integrations.langgraph import recent
from pgmemory.integrations.runs import Runs, UserSource, ZoneSource
from pgmemory.models.message import STANDING
from pgmemory.repositories import Store, serving
from pgmemory.transcripts.planning import Mode
from pgmemory.transcripts.turns import Node

T = TypeVar("T")

# A tool is running, so an agent that begins now has a model's prompt.
_in_tool: ContextVar[bool] = ContextVar("pgmemory_in_tool", default=False)


class _State(AgentState[Any]):
    # The key of the run's input in `recent.inputs`. No checkpoint has it, so a run that is resumed has none.
    pgmemory_input: NotRequired[Annotated[str | None, UntrackedValue, PrivateStateAttr]]
    # The user, the spaces, the thread and the request that the run began with, until it ends.
    pgmemory_caller: NotRequired[Annotated[dict[str, Any] | None, PrivateStateAttr]]
    # In checkpoints of version 0.2, the id of the last message that it stored. It kept no other record of deletions.
    pgmemory_saved: NotRequired[Annotated[str | None, PrivateStateAttr]]


class PgMemoryMiddleware(AgentMiddleware[_State, Any, Any]):
    """Pass it in `create_agent(..., middleware=[...])`. The conversation goes in the thread of the run's `thread_id`.

    Args:
        user_id: An id, or a function from the run's `Runtime` to one. By default the store's user, or else the
            `user_id` of the run's context or of its `configurable`.
        spaces: The spaces that it also recalls from: names, or a function from the `Runtime` to them.
        timezone: The user's, as for `store.for_user`, or a function from the `Runtime` to it.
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
        timezone: ZoneSource = None,
        shared: bool = False,
        agent_id: str | None = None,
        application_id: str | None = None,
        max_tokens: int = 1000,
    ) -> None:
        self._runs = Runs(
            store,
            user_id=user_id,
            spaces=spaces,
            timezone=timezone,
            shared=shared,
            agent_id=agent_id,
            application_id=application_id,
            max_tokens=max_tokens,
        )

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        hooks, messages = _other_hooks(self.name), state["messages"]
        user_id, spaces, zone = self._caller(runtime, {})
        store = self._runs.store(user_id, spaces, zone)
        caller = {
            "user_id": store.user_id,
            "spaces": list(spaces),
            "timezone": zone,
            "request": lc.request_id(messages),
        }
        if _configurable().get("thread_id") is None:
            caller["thread_id"] = store.thread(_continued(store, messages)).id
        update = {"pgmemory_input": recent.note_input(messages), "pgmemory_caller": caller}
        # A summary may drop part of the input before the model is called. Any other hook may redact it first.
        if hooks == {"SummarizationMiddleware.before_model"}:
            self._record({**state, **update}, Mode.RESENT)
        return update

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return await self._runs.off_loop(self.before_agent, state, runtime)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], T]) -> T:
        return recent.note_made(handler(self._with_memories(request)), request.state)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[T]]
    ) -> T:
        told = await self._runs.off_loop(self._with_memories, request)
        return recent.note_made(await handler(told), request.state)

    def wrap_tool_call(self, request: Any, handler: Callable[[Any], T]) -> T:
        """The call is stored before its tool runs, since a tool that raises or hands over ends the run."""
        store, _ = self._record(request.state, Mode.APPEND)
        with _running_tool(store.user_id):
            return recent.note_made(handler(request), request.state)

    async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[T]]) -> T:
        store, _ = await self._runs.off_loop(self._record, request.state, Mode.APPEND)
        with _running_tool(store.user_id):
            return recent.note_made(await handler(request), request.state)

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        # A hook that ended the run has skipped those after it, which might have redacted what no model has seen.
        self._record(state, Mode.APPEND, only_replies=bool(_other_hooks(self.name)))
        return {"pgmemory_caller": None}

    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return await self._runs.off_loop(self.after_agent, state, runtime)

    def _with_memories(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        store, thread_id = self._record(request.state, Mode.PROMPT)
        run, key = request.state.get("pgmemory_input"), self._key(store, thread_id, request.state)
        if run is None or (known := recent.blocks.get(key)) is None or known[0] != run:
            recent.blocks.put(
                key, known := (run, self._runs.recall(store, thread_id, lc.texts(request.messages)))
            )
        if not (block := known[1].text):
            return request
        at = lc.before_request(request.messages, _request_id(request.state))
        return request.override(
            messages=[*request.messages[:at], HumanMessage(block), *request.messages[at:]]
        )

    def _key(self, store: Store, thread_id: str, state: Any) -> tuple[object, ...]:
        return id(self), store.user_id, thread_id, _request_id(state)

    def _record(self, state: Any, mode: Mode, *, only_replies: bool = False) -> tuple[Store, str]:
        """Record the state's messages, which the hooks before this point have redacted. Gives where."""
        messages, began, config = state["messages"], state.get("pgmemory_caller") or {}, _configurable()
        store = self._runs.store(*self._caller(get_runtime(), began if _is_same_run(state, began) else {}))
        *graphs, _ = (task.partition(":") for task in config.get("checkpoint_ns", "").split("|"))
        calls = [task_id for node, _, task_id in graphs if node == "tools"]
        if (thread_id := config.get("thread_id")) is None:
            thread = self._runs.thread(store, began.get("thread_id"))
        else:
            thread = self._runs.thread(store, "/".join([str(thread_id), *calls[-1:]]))
        agent = get_config().get("metadata", {}).get("lc_agent_name")
        conversation = lc.conversation(
            messages,
            recent.inputs.get(state.get("pgmemory_input")),
            request=began.get("request"),
            saved=state.get("pgmemory_saved"),
            agent=agent,
            is_nested=bool(calls) or _in_tool.get(),
            only_replies=only_replies,
        )
        name = "/".join(filter(None, [*(node for node, _, _ in graphs if not node.isdigit()), agent]))
        step = config.get("checkpoint_map", {}).get("", "") if graphs else ""
        node = Node(name, step, "/".join(task_id for _, _, task_id in graphs))
        known = recent.blocks.get(self._key(store, thread.id, state))
        thread = serving.reminded_of(thread, known[1].references if known else None)
        serving.record(thread, conversation, mode, node=node if name else None)
        return store, thread.id

    def _caller(
        self, runtime: Runtime[Any], began: dict[str, Any]
    ) -> tuple[object, Sequence[str], str | None]:
        """The run's user, spaces and zone. A run that is resumed with no user keeps those that it `began` with."""
        user_id: object = None
        # Resuming is often done with no context, which the application's function then cannot read.
        with (
            suppress(AttributeError, LookupError, TypeError)
            if began and runtime.context is None
            else nullcontext()
        ):
            user_id = self._runs.user(runtime, runtime.context, _configurable())
        if began and user_id in (None, ...):
            return began["user_id"] or ..., began["spaces"], began.get("timezone")
        return user_id, self._runs.spaces.of(runtime), self._runs.timezone.of(runtime)


def _request_id(state: Any) -> str | None:
    """That of the run's own request, though a tool may have added another."""
    began = state.get("pgmemory_caller") or {}
    return (began.get("request") if began and _is_same_run(state, began) else None) or lc.request_id(
        state["messages"]
    )


def _configurable() -> dict[str, Any]:
    return get_config().get("configurable", {})


def _channels() -> Mapping[str, object]:
    """The graph's channels, which are made anew for each invocation."""
    channels: Mapping[str, object] = _configurable()["__pregel_read"].args[1]
    return channels


def _is_same_run(state: Any, began: dict[str, Any]) -> bool:
    """Input can also come by a Command, which skips `before_agent`. A new request is not the last caller's."""
    request, invocation = began.get("request"), _channels()["pgmemory_input"]
    if "pgmemory_input" in state or recent.resumed.get(request) is invocation:
        return True
    if any(each != request and not recent.times.get(each) for each in lc.unanswered(state["messages"])):
        return False
    recent.resumed.put(request, invocation)  # what comes from now on is a tool's or a hook's
    return True


def _other_hooks(own: str) -> set[str]:
    """The agent's other nodes that run before its model. Refuses an order in which its last reply could still change.

    LangChain does not tell a middleware of the others, so this reads the names of the graph's channels.
    """
    nodes = [name.removeprefix("branch:to:") for name in _channels() if name.startswith("branch:to:")]
    last = next(name for name in nodes if name.endswith(".after_agent")).rpartition(".")[0]
    if last != own:
        raise InvalidInput(
            f"list {own} before {last}: after_agent hooks run in reverse, so {last} could change or redact "
            "a reply that has been stored"
        )
    return {name for name in nodes if name.endswith((".before_agent", ".before_model"))} - {
        f"{own}.before_agent"
    }


def _continued(store: Store, messages: Sequence[BaseMessage]) -> str | None:
    """With no thread_id, a caller sends the conversation again. Gives the thread that it goes on from, if any."""
    said = [each for each in lc.texts(messages[-100:]) if each.role in ("user", "assistant") and each.content]
    while said and said[-1].role != "assistant":
        said.pop()
    # Each thread that ends with that reply may be it. The one that has the same words before it is.
    for candidate in (
        store.messages(role="assistant", contains=said[-1].content, last=20)[::-1] if said else ()
    ):
        stored = store.thread(candidate.thread_id).messages(
            role=["user", "assistant"], metadata=STANDING, last=20
        )
        tail = [each.content for each in stored if each.content][-min(len(said), 3) :]
        if tail and tail == [each.content for each in said[-len(tail) :]]:
            return candidate.thread_id
    return None


@contextmanager
def _running_tool(user_id: str | None) -> Iterator[None]:
    in_tool, user = _in_tool.set(True), recent.tool_user.set(user_id)
    try:
        yield
    finally:
        _in_tool.reset(in_tool)
        recent.tool_user.reset(user)
