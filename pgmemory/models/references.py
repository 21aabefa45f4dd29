"""What a reply keeps of the memories that it was given: where they are, and none of their text."""

import json
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from hashlib import sha256

from pgmemory.errors import InvalidInput
from pgmemory.models.message import Message
from pgmemory.models.results import Recalled
from pgmemory.models.window import is_request, is_speech

# A fact's id, or a message's thread, id and time. None stands for a message that is gone.
Reference = str | tuple[str, str, datetime] | None
References = Sequence[Reference]
# For the replies to the latest request, or else for each message that a function gives some for.
Reminder = References | Callable[[Message], References | None]


def references_of(found: Recalled) -> References:
    if not isinstance(found, Recalled):
        raise InvalidInput(f"recalled must be what recall() gave, not {type(found).__name__}")
    return [
        *(fact.id for fact in found.facts),
        *((str(hit.message.thread_id), hit.message.id, hit.message.created_at) for hit in found.hits),
    ]


def is_reply(message: Message) -> bool:
    return message.role == "assistant" and is_speech(message)


def reminded(messages: Sequence[Message], reminder: Reminder | None) -> dict[int, str]:
    """By their places, the messages that were reminded, each with its `stored` references."""
    if reminder is None:
        return {}
    if callable(reminder):
        return {
            at: stored(given) for at, each in enumerate(messages) if (given := reminder(each)) is not None
        }
    asked = max(
        (at for at, each in enumerate(messages) if each.role == "user" and is_request(each)), default=-1
    )
    return {at: stored(reminder) for at, each in enumerate(messages) if at > asked and is_reply(each)}


def stored(references: References) -> str:
    """As the table recalls has them."""
    return json.dumps([_of_message(*each) if isinstance(each, tuple) else each for each in references])


def _of_message(thread_id: str, message_id: str, created_at: datetime) -> tuple[str, str]:
    """The digest is that of pgmemory._source_digest."""
    microseconds = (created_at - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
    return sha256(f"{thread_id} {microseconds}".encode()).hexdigest()[:16], message_id
