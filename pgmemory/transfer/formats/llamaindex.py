"""LlamaIndex's messages: {role, blocks, additional_kwargs}, alone or in a SimpleChatStore."""

from collections.abc import Iterator, Mapping

from pgmemory.transfer.chats import Chat, Turn, build_chat
from pgmemory.transfer.formats import openai, values
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import Reading


def store(record: Fields) -> Mapping[str, object] | None:
    """The conversations by key, of a chat store or of the memory buffer around one."""
    holder = record.get("chat_store", record)
    found = holder.get("store") if isinstance(holder, Mapping) else None
    if not isinstance(found, Mapping) or not all(isinstance(listed, list) for listed in found.values()):
        return None
    has_messages = any(isinstance(m, Mapping) and "role" in m for listed in found.values() for m in listed)
    return found if has_messages or holder.get("class_name") == "SimpleChatStore" else None


def conversations(record: Fields, line: int, reading: Reading) -> Iterator[Chat]:
    for key, listed in (store(record) or {}).items():
        with reading.record(line):
            messages = map(values.fields, values.items(listed, key))
            found = (turn for message in messages for turn in turns(message, reading))
            # A label, since every memory buffer's key is "chat_history" by default.
            if chat := build_chat(reading, line, found, label=key, user_id=values.user_id(dict(record))):
                yield chat


def turns(message: Fields, reading: Reading) -> Iterator[Turn]:
    extra = values.optional_fields(message.pop("additional_kwargs", None), "additional_kwargs")
    calls, parts = [], []
    for value in values.items(message.pop("blocks", None), "blocks"):
        block = values.fields(value, "a block")
        if values.kind(block.get("block_type")) == "tool_call":
            calls.append(
                {
                    "id": block.get("tool_call_id"),
                    "name": block.get("tool_name"),
                    "arguments": block.get("tool_kwargs", {}),
                }
            )
        else:
            parts.append(value)
    # Older versions have the calls only here; newer ones can have them in both places.
    older_calls = extra.pop("tool_calls", None)
    known = {
        "content": parts or message.get("content"),
        "tool_calls": calls or older_calls,
        "tool_call_id": extra.pop("tool_call_id", None),
        "name": extra.pop("name", None),
        "user_id": values.user_id(extra),
        "additional_kwargs": extra,
    }
    yield from openai.turns(message | values.filled(known), reading)
