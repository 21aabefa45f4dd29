"""Run hooks that tell a PgSession what the SDK's items do not say: agents, usage, errors and times."""

from collections import OrderedDict
from collections.abc import Hashable
from datetime import UTC, datetime, timedelta
from typing import Any
from weakref import WeakValueDictionary

from agents import Agent, FunctionTool, ModelResponse, RunContextWrapper, RunHooks, Tool
from agents.tool import (
    ToolErrorFunction,
    default_tool_error_function,
    default_tool_timeout_error_message,
    resolve_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tracing import get_current_span

from pgmemory.errors import InvalidInput
from pgmemory.integrations.openai_agents.items import Item, is_output, name_of, text_of
from pgmemory.models import checks
from pgmemory.models.message import MessageFields

# Notes on items that were never stored, as after a guardrail, are dropped beyond this.
_MOST_NOTES = 1000
# The views take two times that are closer than this for one.
_RESOLUTION = timedelta(milliseconds=1)
# The contexts of the tool calls that have failed, by their id().
_failed: "WeakValueDictionary[int, RunContextWrapper[Any]]" = WeakValueDictionary()


class Notes:
    """What hooks have seen of items that the session is yet to be given."""

    def __init__(self) -> None:
        self.is_hooked = False
        self.run_began: datetime | None = None
        self._fields: OrderedDict[Hashable, MessageFields] = OrderedDict()

    def of(self, item: Item) -> MessageFields:
        """To add to."""
        if len(self._fields) > _MOST_NOTES:
            self._fields.popitem(last=False)
        return self._fields.setdefault(_key(item), {})

    def take(self, item: Item) -> MessageFields:
        return self._fields.pop(_key(item), {})


def _key(item: Item) -> Hashable:
    """Not its id: the SDK gives all items of a chat completion the same one."""
    if call_id := item.get("call_id"):
        return is_output(item), str(call_id)
    return (
        str(item.get("role") or item.get("type")),
        text_of(item),
        str(item.get("id") if "role" not in item else ""),
    )


class PgRunHooks(RunHooks[Any]):
    """Pass it as `Runner.run(..., session=session, hooks=PgRunHooks(session))`.

    Each item is then stored with its agent's name, its model, its usage, whether it failed, and its true time.
    To add hooks of your own, subclass it and call `super()`.

    model: the name to record. By default the agent's, since hooks cannot see a `RunConfig`'s or the SDK's default.
    """

    def __init__(self, session: Any, *, model: str | None = None) -> None:
        if not isinstance(notes := getattr(session, "_notes", None), Notes):
            raise InvalidInput(f"PgRunHooks takes the run's PgSession, not a {type(session).__name__}")
        self._notes, notes.is_hooked = notes, True
        self._model = checks.optional_identifier(model, "model")

    async def on_llm_start(self, context: Any, agent: Any, system_prompt: Any, input_items: Any) -> None:
        self._notes.run_began = datetime.now(UTC)

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        model = self._model or name_of(getattr(agent.model, "model", agent.model)) or None
        seen = MessageFields(sent_from=name_of(agent.name), model=model, created_at=datetime.now(UTC))
        items = [item.model_dump(exclude_unset=True, warnings=False) for item in response.output]
        for item in items:
            self._notes.take(item)
            self._notes.of(item).update(seen)
        usage = response.usage
        if items and (usage.input_tokens or usage.output_tokens):
            self._notes.of(items[-1])["usage"] = {
                "input_tokens": usage.input_tokens,
                "output_tokens": usage.output_tokens,
                "input_tokens_details": usage.input_tokens_details,
                "output_tokens_details": usage.output_tokens_details,
            }

    async def on_tool_start(self, context: RunContextWrapper[Any], agent: Any, tool: Tool) -> None:
        if isinstance(tool, FunctionTool):
            _watch_failures(tool)
        if call_id := getattr(context, "tool_call_id", None):
            self._notes.of({"call_id": call_id})["created_at"] = datetime.now(UTC)

    async def on_tool_end(
        self, context: RunContextWrapper[Any], agent: Any, tool: Tool, result: object
    ) -> None:
        if call_id := getattr(context, "tool_call_id", None):
            now, began = datetime.now(UTC), self._notes.of({"call_id": call_id}).get("created_at")
            self._notes.of({"type": "_output", "call_id": call_id}).update(
                {
                    "created_at": max(now, began + _RESOLUTION) if isinstance(began, datetime) else now,
                    "is_error": _has_failed(context, tool, result),
                }
            )


class _Watched:
    """A tool's own `failure_error_function`, which notes each call that it handles. No hook is told of those."""

    def __init__(self, function: ToolErrorFunction) -> None:
        self._function = function

    def __call__(self, context: RunContextWrapper[Any], error: Exception) -> Any:
        _failed[id(context)] = context
        return self._function(context, error)


def _watch_failures(tool: FunctionTool) -> None:
    function = resolve_function_tool_failure_error_function(tool)
    if (
        function is not None
        and function is not default_tool_error_function
        and not isinstance(function, _Watched)
    ):
        set_function_tool_failure_error_function(tool, _Watched(function))


def _has_failed(context: RunContextWrapper[Any], tool: Tool, result: object) -> bool:
    texts = [default_tool_error_function(context, Exception())]
    if seconds := getattr(tool, "timeout_seconds", None):
        texts.append(default_tool_timeout_error_message(tool_name=tool.name, timeout_seconds=seconds))
    traced = getattr(get_current_span(), "error", None)
    return id(context) in _failed or traced is not None or (isinstance(result, str) and result in texts)
