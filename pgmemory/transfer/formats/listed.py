"""Conversations that are a plain list of messages: OpenAI's, Anthropic's, ShareGPT's and the frameworks'."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from itertools import chain
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.transfer.chats import Chat, Turn, build_chat
from pgmemory.transfer.formats import blocks, langchain, llamaindex, openai, responses, sharegpt, values
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import Reading
from pgmemory.transfer.times import is_start

LISTS = ("messages", "conversations", "conversation")
# These count only where they hold what are clearly messages.
OTHER_LISTS = ("input", "output", "items", "contents", "history", "chat_history", "chat", "turns", "memory")
THREAD_KEYS = ("thread_id", "conversation_id", "session_id")

_SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systeminstruction")
_TIME_KEYS = (
    "created_at", "createdat", "create_time", "createtime", "timestamp", "started_at", "startedat", "start_time",
    "sent_at", "created", "ts", "date",
)  # fmt: skip
_REPLY_KEYS = ("output", "response", "completion", "reply")
# A logged request has these beside its messages.
_CREDENTIALS = ("api_key", "apikey", "authorization", "headers", "extra_headers")


def _sender_turns(message: Fields, reading: Reading) -> Iterator[Turn]:
    role, name = values.speaker(message)
    return openai.turns({"name": name} | message | {"role": role}, reading)


READERS: dict[str, Callable[[Fields, Reading], Iterator[Turn]]] = {
    "openai": openai.turns,
    "responses": responses.turns,
    "sharegpt": sharegpt.turns,
    "langchain": langchain.turns,
    "llamaindex": llamaindex.turns,
    "messages": _sender_turns,
}


def message_format(message: Fields) -> str | None:
    if langchain.is_wrapped(message):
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
        time = _time(message, reading)
        for turn in READERS[found](message, reading):
            turn.said_at = None if turn.time else time
            yield turn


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


def _time(record: Fields, reading: Reading) -> datetime | None:
    """When it says that it began. A small number is a duration or a count."""
    for holder in (each for each in (record, record.get("metadata")) if isinstance(each, dict)):
        others = (value for key, value in holder.items() if is_start(key, value))
        for value in chain(map(holder.get, _TIME_KEYS), others):
            if (
                value
                and not (isinstance(value, int | float) and value < 10**8)
                and (time := reading.time(value))
            ):
                return time
    return None


def _reply(record: Fields, reading: Reading) -> list[Any]:
    """Pop the reply that was logged beside its request: a text, messages, or a provider's whole response."""
    if reply := _first_choice(record):
        return [reply]
    for key in filter(record.get, _REPLY_KEYS):
        given = record[key]
        if isinstance(given, dict):
            if reply := _first_choice(given):
                return [reply]
            if "role" not in given:
                given = next(
                    filter(None, map(given.get, ("messages", "message", "output", "content", "text"))), given
                )
        found = given if isinstance(given, list) else [given]
        if all(isinstance(each, dict) and message_format(values.fields(each)) for each in found):
            del record[key]
            return found
        if values.content(given)[0]:
            del record[key]
            return [{"role": "assistant", "content": given}]
        reading.skip("replies in an unknown shape, which stay in their thread's metadata")
    return []


def _first_choice(response: Fields) -> Fields | None:
    """Pop the message of a chat completion, or of Gemini's response."""
    for listing, key in (("choices", "message"), ("candidates", "content")):
        choices = response.get(listing)
        if choices and isinstance(choices, list) and isinstance(choices[0], dict) and choices[0].get(key):
            given = values.fields(response)
            cost = {
                "model": values.first(given, "model", "modelversion", "model_version"),
                "usage": values.first(given, "usage", "usagemetadata", "usage_metadata"),
            }
            return (
                {"role": "assistant"} | values.filled(cost) | values.fields(choices[0].pop(key), "the reply")
            )
    return None


def _repeats(reply: Any, messages: list[Any]) -> bool:
    """Some logs have the reply in the list as well, and some the whole list again as their output."""
    said = [
        (each.get("role"), each.get("content")) for each in (reply, *messages[-1:]) if isinstance(each, dict)
    ]
    return reply in messages or (len(said) == 2 and said[0] == said[1] and bool(said[0][1]))


def conversation(record: Fields, key: str, line: int, reading: Reading) -> Chat | None:
    """{key: [messages]}. The keys beside the list become the thread's metadata."""
    messages = list(values.items(record.pop(key), key))
    # A request to the Responses API, with its response.
    if key == "input" and isinstance(record.get("output"), list):
        messages += record.pop("output")
    elif key == "output" and isinstance(record.get("input"), str):
        messages.insert(0, {"role": "user", "content": record.pop("input")})
    messages += [reply for reply in _reply(record, reading) if not _repeats(reply, messages)]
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
        time=_time(record, reading),
        user_id=user_id,
        metadata=values.filled(record | ({system_key: None} if system else {})),
    )
