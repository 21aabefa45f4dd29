"""Taking MetaGPT's own messages in, and giving them back as they came."""

import sys
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.models.message import Message


def from_metagpt(message: object) -> Message:
    if isinstance(message, Message):
        return message
    schema = sys.modules.get("metagpt.schema")
    if schema is not None and isinstance(message, schema.Message):
        from pgmemory.models.metagpt.codec import to_message  # only now, since it needs MetaGPT

        return to_message(message)
    raise InvalidInput(
        f"expected a Message, not a {type(message).__name__}; make one with Message(content=...)"
    )


def to_metagpt(message: Message) -> Any:
    """MetaGPT's message, if that is what was stored and MetaGPT is in use; else the message itself."""
    if "metagpt.schema" in sys.modules and isinstance(message.payload, dict) and "metagpt" in message.payload:
        from pgmemory.models.metagpt.codec import from_message

        return from_message(message)
    return message
