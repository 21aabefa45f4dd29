"""Conversations that are a plain list of messages: OpenAI's, Anthropic's, ShareGPT's and the frameworks'."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.transfer.chats import Chat, Turn, build_chat
from pgmemory.transfer.formats import blocks, langchain, llamaindex, openai, responses, sharegpt, values
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import Reading

LISTS = ("messages", "conversations", "conversation")
# These count only where they hold what are clearly messages.
OTHER_LISTS = ("input", "output", "items", "contents", "history", "chat_history", "chat", "turns", "memory")
THREAD_KEYS = ("thread_id", "conversation_id", "session_id")

_SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systeminstruction")
# A logged request has these beside its messages.
_CREDENTIALS = ("api_key", "apikey", "authorization", "headers", "extra_headers")


def _sender_turns(message: Fields, reading: Reading) -> Iterator[Turn]:
    role, name = values.speaker(message)
    return openai.turns({"name": name} | message | {"role": role}, reading)


_READERS: dict[str, Callable[[Fields, Reading], Iterator[Turn]]] = {
    "openai": openai.turns,
    "responses": responses.turns,
    "sharegpt": sharegpt.turns,
    "langchain": langchain.turns,
    "llamaindex": llamaindex.turns,
    "messages": _sender_turns,
}


def message_format(message: Fields) -> str | None:
    if "type" in message and isinstance(message.get("data", message.get("kwargs")), dict):
        return "langchain"
    if "role" in message:
        return "llamaindex" if "blocks" in message and not message.keys() & {"content", "text"} else "openai"
    if "from" in message:
        return "sharegpt"
    if values.known_role(values.kind(message.get("type"))):
        return "langchain"
    if responses.is_item(message):
        return "responses"
    return "messages" if message.keys() & {*values.SENDERS, values.BY_USER} else None


def turns(messages: Iterable[Any], reading: Reading) -> Iterator[Turn]:
    for value in messages:
        message = values.fields(value)
        if (found := message_format(message)) is None:
            raise InvalidInput("it has no role; give it one, such as user or assistant")
        reading.format = reading.format or found
        yield from _READERS[found](message, reading)


def with_text(found: Iterable[Turn]) -> Iterator[Turn]:
    """Refuses a conversation whose messages would all be empty, because their text is under unknown keys."""
    unknown: set[str] = set()
    says_something = False
    for turn in found:
        if not says_something:
            parts = [part for part in turn.rest.get("parts", []) if isinstance(part, Mapping)]
            # An object in place of the content is a part only if it says of which type.
            has_parts = any(not turn.written or "type" in part for part in parts)
            says_something = bool(turn.content or turn.calls or has_parts)
            unknown.update(turn.rest.keys() - {"parts"}, *parts)
        yield turn
    if unknown and not says_something:
        raise InvalidInput(
            f"no message has text; rename the key that holds it ({', '.join(sorted(unknown)):.200}) to content"
        )


def _reply(record: Fields) -> list[Any]:
    """Pop the first choice of a chat completion that was logged with its request."""
    for holder in (each for each in (record, record.get("response")) if isinstance(each, dict)):
        choices = holder.get("choices")
        if (
            choices
            and isinstance(choices, list)
            and isinstance(choices[0], dict)
            and choices[0].get("message")
        ):
            reply = values.fields(choices[0].pop("message"), "the reply")
            return [values.filled({key: holder.get(key) for key in ("model", "usage")}) | reply]
    return []


def conversation(record: Fields, key: str, line: int, reading: Reading) -> Chat | None:
    """{key: [messages]}. The keys beside the list become the thread's metadata."""
    messages = list(values.items(record.pop(key), key))
    # A request to the Responses API, with its response.
    if key == "input" and isinstance(record.get("output"), list):
        messages += record.pop("output")
    elif key == "output" and isinstance(record.get("input"), str):
        messages.insert(0, {"role": "user", "content": record.pop("input")})
    messages += _reply(record)
    system_key = next((name for name in _SYSTEM_KEYS if blocks.system(record.get(name))), "system")
    system = blocks.system(record.get(system_key))
    label = values.name(values.first(record, *THREAD_KEYS, "id"))
    title, user_id = values.text(record.pop("title", None)), values.user_id(record)
    reading.skip("API keys and request headers", sum(bool(record.pop(name, None)) for name in _CREDENTIALS))
    return build_chat(
        reading,
        line,
        chain(system, with_text(turns(messages, reading))),
        label=label,
        title=title,
        user_id=user_id,
        metadata=values.filled(record | ({system_key: None} if system else {})),
    )
