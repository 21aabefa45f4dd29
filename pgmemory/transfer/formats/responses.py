"""The items of OpenAI's Responses API that have no role: calls, their outputs and reasoning."""

from collections.abc import Iterator

from pgmemory.transfer.chats import Call, Turn
from pgmemory.transfer.formats import values
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import REASONING, Reading

_OUTPUTS = ("_call_output", "_call_result", "tool_search_output")
_BOOKKEEPING = (
    "item_reference",
    "compaction",
    "compaction_trigger",
    "additional_tools",
    "mcp_list_tools",
    "mcp_approval_request",
    "mcp_approval_response",
)


def is_item(record: Fields) -> bool:
    kind = values.kind(record.get("type"))
    return kind.endswith(("_call", *_OUTPUTS)) or kind in ("reasoning", *_BOOKKEEPING)


def turns(item: Fields, reading: Reading) -> Iterator[Turn]:
    kind = values.kind(item.pop("type"))
    if kind == "reasoning" or kind in _BOOKKEEPING:
        yield Turn(
            "assistant", "", left_out=REASONING if kind == "reasoning" else "items that are no message"
        )
        return
    item_id, call_id = values.name(item.pop("id", None)), values.name(values.first(item, "call_id", "callid"))
    name, user_id = values.name(item.pop("name", None)), values.user_id(item)
    time = reading.time(values.first(item, "created_at", "timestamp", "time"))
    is_output = kind.endswith(_OUTPUTS)
    if not is_output:
        arguments = values.first(
            item, "arguments", "input", "action", "actions", "operation", "queries", "code"
        )
        call = Call(call_id or item_id, name or kind.removesuffix("_call"), arguments or {})
        yield Turn("assistant", "", id=item_id, time=time, calls=[call], user_id=user_id)
    # A tool that OpenAI runs itself has no call_id, and its call holds its outcome.
    if is_output or not (call_id or kind in ("function_call", "tool_call")):
        failed = item.get("status") == "failed" or bool(item.get("error"))
        words, parts = values.output(values.first(item, "output", "outputs", "results", "error"))
        item.pop("status", None)
        yield Turn(
            "tool",
            words,
            id=item_id if is_output else item_id and f"{item_id}.1",
            time=time,
            name=name,
            answers=call_id if is_output else item_id,
            user_id=user_id,
            rest=values.filled(item | {"parts": parts}),
            more={"is_error": failed},
        )
