"""Conversations that are a plain list of messages: OpenAI's, ShareGPT's and LangChain's."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.transfer.chats import Chat, Turn, build_chat
from pgmemory.transfer.formats import langchain, openai, sharegpt, values
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import Reading

LISTS = ("messages", "conversations", "conversation")
THREAD_KEYS = ("thread_id", "conversation_id", "session_id")

_READERS: dict[str, Callable[[Fields, Reading], Iterator[Turn]]] = {
    "openai": openai.turns,
    "sharegpt": sharegpt.turns,
    "langchain": langchain.turns,
}


def message_format(message: Fields) -> str | None:
    if "type" in message and isinstance(message.get("data", message.get("kwargs")), dict):
        return "langchain"
    if "role" in message:
        return "openai"
    if "from" in message:
        return "sharegpt"
    return "langchain" if values.known_role(values.kind(message.get("type"))) else None


def turns(messages: Iterable[Any], reading: Reading) -> Iterator[Turn]:
    for value in messages:
        message = values.fields(value)
        if (found := message_format(message)) is None:
            raise InvalidInput("it has no role; give it one, such as user or assistant")
        reading.format = reading.format or found
        yield from _READERS[found](message, reading)


def conversation(record: Fields, line: int, reading: Reading) -> Chat | None:
    """{messages: [...]}. The keys beside the list become the thread's metadata."""
    key = next(key for key in LISTS if key in record)
    messages = values.items(record.pop(key), key)
    system = record.pop("system") if isinstance(record.get("system"), str) else None

    def all_turns() -> Iterator[Turn]:
        if system:
            yield Turn("system", system)
        yield from turns(messages, reading)

    return build_chat(
        reading,
        line,
        all_turns(),
        label=values.name(values.first(record, *THREAD_KEYS, "id")),
        title=values.text(record.pop("title", None)),
        user_id=values.user_id(record),
        metadata=values.filled(record),
    )
