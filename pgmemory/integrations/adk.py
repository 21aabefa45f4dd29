"""A memory service for Google's Agent Development Kit."""

import base64
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote

from pgmemory.agents.handles import RunSpaces, Spaces, async_store, served_store
from pgmemory.aio import AsyncStore, AsyncThread
from pgmemory.errors import InvalidInput
from pgmemory.extras import needs
from pgmemory.models import checks, parts, verbatim
from pgmemory.models.message import WITHDRAWN, Message, speaker
from pgmemory.models.results import Fact
from pgmemory.repositories import Store

with needs("google-adk", extra="adk"):
    from google.adk.events import Event
    from google.adk.memory.base_memory_service import BaseMemoryService, SearchMemoryResponse
    from google.adk.memory.memory_entry import MemoryEntry
    from google.adk.sessions import Session
    from google.genai import types

__all__ = ["PgMemoryService"]

# Its result is recalled text, which must not be remembered again.
_RECALLING_TOOL = "load_memory"
_INVOCATION = "invocation_id"


class PgMemoryService(BaseMemoryService):
    """Pass it as `Runner(..., memory_service=...)`. ADK's user is the `user_id`, and its app the `application_id`.

    Args:
        spaces: The spaces that a search also reads: names, or a function from an object with the search's
            `app_name` and `user_id` to them.
        max_tokens: The budget for what one search gives.
    """

    def __init__(self, store: Store | AsyncStore, *, spaces: Spaces = None, max_tokens: int = 2000) -> None:
        self._spaces = RunSpaces(spaces)
        self._store = async_store(store)
        self._max_tokens = checks.whole_number(max_tokens, "max_tokens")

    def thread(self, *, app_name: str, user_id: str, session_id: str | None) -> AsyncThread:
        """Where a session's events are. ADK's session ids are unique only for one app and user."""
        store = served_store(self._store, checks.user_id(user_id))
        place = ("adk", app_name, user_id, session_id or "", *filter(None, [store.space_id]))
        name = "/".join(quote(each, safe="") for each in place)
        name = (
            name if len(name) <= checks.MAX_ID_BYTES else f"adk/{hashlib.sha256(name.encode()).hexdigest()}"
        )
        return store.thread(name, application_id=app_name)

    async def add_session_to_memory(self, session: Session) -> None:
        """Adding a session again adds only its new events."""
        await self.add_events_to_memory(
            app_name=session.app_name, user_id=session.user_id, events=session.events, session_id=session.id
        )

    async def add_events_to_memory(
        self,
        *,
        app_name: str,
        user_id: str,
        events: Sequence[Event],
        session_id: str | None = None,
        custom_metadata: Mapping[str, object] | None = None,
    ) -> None:
        """Partial events and thoughts are left out. An event that rewinds takes back the turns since then."""
        thread = self.thread(app_name=app_name, user_id=user_id, session_id=session_id)
        rows: dict[str, Message] = {}
        for event in events:
            if rewound := event.actions.rewind_before_invocation_id:
                rows = await _rewind(thread, rows, rewound, event.timestamp)
            elif not event.partial:
                rows |= {row.id: row for row in _rows(event, custom_metadata or {})}
        stored = {message.id for message in await thread.messages(id=list(rows))}
        await thread.add_many([row for row in rows.values() if row.id not in stored])

    async def add_memory(
        self,
        *,
        app_name: str,
        user_id: str,
        memories: Sequence[MemoryEntry],
        custom_metadata: Mapping[str, object] | None = None,
    ) -> None:
        """Each becomes a fact. One that has an `id` supersedes the earlier one with that id."""
        texts = [_text(memory.content) for memory in memories]
        if blank := [place for place, text in enumerate(texts) if not text.strip()]:
            raise InvalidInput(f"memories[{blank[0]}] has no text, so none was stored")
        for memory, text in zip(memories, texts, strict=True):
            metadata = {**(custom_metadata or {}), **memory.custom_metadata}
            await served_store(self._store, user_id).facts.remember(
                text, application_id=app_name, key=memory.id, metadata=metadata
            )

    async def search_memory(self, *, app_name: str, user_id: str, query: str) -> SearchMemoryResponse:
        """What `store.recall` gives: the user's facts, then past messages."""
        spaces = self._spaces.of(SimpleNamespace(app_name=app_name, user_id=user_id))
        found = await served_store(self._store, user_id, spaces).recall(
            query, application_id=app_name, max_tokens=self._max_tokens
        )
        entries = [_entry(fact, fact.content, None, fact.valid_from) for fact in found.facts]
        for hit in found.hits:
            said = hit.message
            entries.append(_entry(said, hit.excerpt, speaker(said) or said.role, said.created_at))
        return SearchMemoryResponse(memories=entries)

    async def delete_memory(self, *, app_name: str, user_id: str, memory_id: str | None = None) -> None:
        """By the id that a search gave. An event leaves an empty row, so that it is not added again."""
        if not memory_id:
            return
        store = served_store(self._store, user_id)
        for fact in await store.facts.current(application_id=[app_name, None]):
            if memory_id == fact.id or (memory_id, app_name) == (fact.key, fact.application_id):
                await store.facts.forget(fact.id)
        for message in await store.messages(id=memory_id):
            thread = store.thread(message.thread_id)
            if (await thread.info()).application_id in (app_name, None):
                await thread.update(memory_id, content="", tool_calls=[], metadata={WITHDRAWN: True})


async def _rewind(
    thread: AsyncThread, rows: dict[str, Message], invocation_id: str, when: float
) -> dict[str, Message]:
    """Remove what was said from that invocation until `when`. Gives those of the new rows that stay."""
    first = await thread.messages(metadata={_INVOCATION: invocation_id}, limit=1)
    for message in first:
        undone = await thread.messages(after=(message.seq or 1) - 1, until=datetime.fromtimestamp(when, UTC))
        await thread.add_many([], replacing=[each.id for each in undone])
    new = list(rows.values())
    places = (at for at, row in enumerate(new) if row.metadata[_INVOCATION] == invocation_id)
    return {row.id: row for row in new[: next(places, 0 if first else len(new))]}


def _entry(row: Fact | Message, text: str, author: str | None, when: datetime) -> MemoryEntry:
    metadata = row.metadata | ({"space_id": row.space_id} if row.space_id else {})
    content = types.Content(
        role="user" if isinstance(row, Fact) or author in ("user", row.user_id) else "model",
        parts=[types.Part(text=text)],
    )
    return MemoryEntry(
        id=row.id, content=content, author=author, timestamp=when.isoformat(), custom_metadata=metadata
    )


def _text(content: types.Content) -> str:
    return "\n".join(part.text for part in content.parts or () if part.text and not part.thought)


def _rows(event: Event, metadata: Mapping[str, object]) -> Iterator[Message]:
    """One for its text and calls, and one for each tool's result."""
    if event.content is None:
        return
    shared: dict[str, Any] = {
        "created_at": datetime.fromtimestamp(event.timestamp, UTC),
        "metadata": {**metadata, _INVOCATION: event.invocation_id},
    }
    content = parts.content(_text(event.content), map(_media, event.content.parts or ()))
    calls = [
        {
            "id": call.id or call.name or "",
            "name": call.name or "",
            "arguments": verbatim.for_column(call.args or {}, "args"),
        }
        for call in event.get_function_calls()
    ]
    if event.author == "user" and content:
        yield Message(content, id=event.id, **shared)
    elif content or calls:
        own: dict[str, Any] = {
            "sent_from": event.author,
            "model": event.model_version or None,
            "usage": _usage(event),
            "tool_calls": calls,
        }
        yield Message(content, id=event.id, role="assistant", **(shared | own))
    for number, result in enumerate(event.get_function_responses(), 1):
        response = verbatim.for_column(result.response or {}, "a tool's response")
        yield Message(
            "" if result.name == _RECALLING_TOOL else json.dumps(response, ensure_ascii=False),
            id=f"{event.id}.{number}",
            role="tool",
            tool_call_id=result.id or result.name,
            is_error=bool(response.get("error")) or response.get("status") == "error",
            **shared,
        )


def _usage(event: Event) -> dict[str, int] | None:
    if (used := event.usage_metadata) is None:
        return None
    return {
        "input_tokens": used.prompt_token_count or 0,
        "output_tokens": (used.candidates_token_count or 0) + (used.thoughts_token_count or 0),
        "cached_tokens": used.cached_content_token_count or 0,
    }


def _media(part: types.Part) -> parts.Part | None:
    if (blob := part.inline_data) and blob.data:
        return parts.media(
            f"data:{blob.mime_type};base64,{base64.b64encode(blob.data).decode()}", blob.mime_type
        )
    if (file := part.file_data) and file.file_uri:
        return parts.media(file.file_uri, file.mime_type)
    return None
