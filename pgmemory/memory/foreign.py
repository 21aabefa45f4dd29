"""Taking MetaGPT's own messages in, and giving them back as they came."""

import sys
from importlib import import_module
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.models.message import Message

# Imported only once a MetaGPT message has been met, since it needs MetaGPT.
_CODEC = "pgmemory.integrations.metagpt.codec"


def ours(message: object) -> Message:
    if isinstance(message, Message):
        return message
    schema = sys.modules.get("metagpt.schema")
    if schema is not None and isinstance(message, schema.Message):
        converted: Message = import_module(_CODEC).to_message(message)
        return converted
    raise InvalidInput(
        f"expected a Message, not a {type(message).__name__}; make one with Message(content=...)"
    )


def theirs(message: Message) -> Any:
    """MetaGPT's message, if that is what was stored and MetaGPT is in use; else the message itself."""
    if "metagpt.schema" in sys.modules and isinstance(message.payload, dict) and "metagpt" in message.payload:
        return import_module(_CODEC).from_message(message)
    return message
