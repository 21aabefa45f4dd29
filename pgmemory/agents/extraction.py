"""Turning a stored turn into facts, with the caller's extractor."""

import asyncio
import hashlib
import inspect
import re
from collections.abc import AsyncIterable, Callable, Iterable, Mapping
from typing import Any
from urllib.parse import quote

from pgmemory.aio import AsyncFacts
from pgmemory.errors import InvalidInput, PgMemoryError, logger
from pgmemory.models import checks
from pgmemory.models.message import DOCUMENT_ROLE, Message
from pgmemory.prompts.quoting import without_memories

Extractor = Callable[[list[Message]], Any]

_FIELDS = ("content", "key", "valid_from", "metadata", "ttl")
_WORD = re.compile(r"\w+")


async def extract_facts(
    facts: AsyncFacts,
    extractor: Extractor,
    turn: list[Message],
    *,
    agent_id: str | None,
    application_id: str | None,
    within: str | None,
) -> None:
    """Remember what the extractor finds. Its failures are logged: the turn is safe already."""
    if not (turn := [message for message in turn if message.role != DOCUMENT_ROLE]):
        return
    shown = [message.model_copy(update={"content": without_memories(message.content)}) for message in turn]
    try:
        # A blocking extractor is likely to call a model, which must not stall the event loop.
        found = await asyncio.to_thread(lambda: _listed(extractor(shown)))
        if inspect.isawaitable(found):
            found = _listed(await found)
        if isinstance(found, AsyncIterable):
            found = [fact async for fact in found]
    except Exception:
        logger.exception("The extractor failed. The turn is stored, but no facts from it.")
        return
    for fact in found:
        try:
            fields = _fields(fact, within)
            source = _source(str(fields["content"]), turn)
            await facts.remember(**fields, agent_id=agent_id, application_id=application_id, source=source)
        except PgMemoryError as error:
            logger.error("A fact from the extractor was not stored: %s", error)


def _source(fact: str, turn: list[Message]) -> Message:
    """The user's message that shares most words with the fact, and of equals the latest."""
    words = set(_WORD.findall(fact.casefold()))
    said = [message for message in reversed(turn) if message.role == "user"] or turn[-1:]
    return max(said, key=lambda message: len(words.intersection(_WORD.findall(message.content.casefold()))))


def _listed(found: Any) -> Any:
    if inspect.isawaitable(found) or isinstance(found, AsyncIterable):
        return found
    if found is None:
        return []
    one = isinstance(found, str | Mapping) or hasattr(found, "content") or not isinstance(found, Iterable)
    return [found] if one else list(found)


def _fields(fact: object, within: str | None) -> dict[str, Any]:
    """Only these fields: whose fact it is, is not for an extractor's model to say."""
    if isinstance(fact, str):
        fact = {"content": fact}
    fields = {
        name: fact.get(name) if isinstance(fact, Mapping) else getattr(fact, name, None) for name in _FIELDS
    }
    if fields["content"] is None:
        raise InvalidInput(f"it must be a text, or have a content; this {type(fact).__name__} has none")
    # Facts supersede and repeat each other by owner and key, so a provider's one thread goes into the key.
    if within is not None:
        digest = hashlib.sha256(checks.text(fields["content"], "its content").encode()).hexdigest()[:16]
        fields["key"] = "/".join(
            [quote(within, safe=""), checks.optional_identifier(fields["key"], "key") or digest]
        )
    return fields
