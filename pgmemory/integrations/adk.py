"""A memory service for Google's Agent Development Kit."""

import base64
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote

from pgmemory.agents.handles import RunSpaces, RunZone, Spaces, async_store, served_store
from pgmemory.agents.latest import Latest
from pgmemory.aio import AsyncStore, AsyncThread
from pgmemory.errors import InvalidInput
from pgmemory.extras import needs
from pgmemory.integrations.runs import ZoneSource
from pgmemory.models import checks, json_values, parts, verbatim
from pgmemory.models.message import STANDING, Message, speaker
from pgmemory.models.references import References, is_reply, references_of
from pgmemory.models.results import Fact
from pgmemory.prompts.days import in_zone
from pgmemory.prompts.quoting import OUTDATED
from pgmemory.repositories import Store, serving
from pgmemory.transcripts.planning import Mode
from pgmemory.transcripts.turns import Conversation, Turn, storable

with needs("google-adk", extra="adk"):
    from google.adk.events import Event
    from google.adk.memory.base_memory_service import BaseMemoryService, SearchMemoryResponse
    from google.adk.memory.memory_entry import MemoryEntry
    from google.adk.sessions import Session
    from google.adk.tools._forwarding_artifact_service import ForwardingArtifactService
    from google.adk.utils._sync_runner import _SYNC_CALLABLE_CONTEXT
    from google.genai import types

__all__ = ["PgMemoryService"]

# Its result is recalled text, which must not be remembered again.
_RECALLING_TOOL = "load_memory"
# Its call holds the application's client secret, and its response the user's token.
_LOGIN_TOOL = "adk_request_credential"
_INVOCATION = "invocation_id"


class PgMemoryService(BaseMemoryService):
    """Pass it as `Runner(..., memory_service=...)`. ADK's user is the `user_id`, and its app the `application_id`.

    Args:
        spaces: The spaces that a search also reads: names, or a function from an object with the search's
            `app_name` and `user_id` to them.
        timezone: The user's, as for `store.for_user`, or a function from such an object to it.
        max_tokens: The budget for what one search gives.
    """

    def __init__(
        self,
        store: Store | AsyncStore,
        *,
        spaces: Spaces = None,
        timezone: ZoneSource = None,
        max_tokens: int = 2000,
    ) -> None:
        self._spaces, self._timezone = RunSpaces(spaces), RunZone(timezone)
        self._store = async_store(store)
        # By user and invocation, what its searches have given.
        self._given: Latest[References] = Latest(1_000)
        self._max_tokens = checks.whole_number(max_tokens, "max_tokens")

    def thread(self, *, app_name: str, user_id: str, session_id: str | None) -> AsyncThread:
        """Where a session's events are. ADK's session ids are unique only for one app and user."""
        zone = self._timezone.of(SimpleNamespace(app_name=app_name, user_id=user_id))
        store = served_store(self._store, checks.user_id(user_id), timezone=zone)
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
        """Partial events, thoughts and logins are left out. An event that rewinds withdraws the turns since then."""
        thread = self.thread(app_name=app_name, user_id=user_id, session_id=session_id)
        prompt_role = "assistant" if events and _is_delegated(session_id, events[0]) else "user"
        conversation = Conversation(
            list(filter(_says_something, events)),
            lambda event: _turns(event, prompt_role, custom_metadata or {}),
        )

        def reminder(message: Message) -> References | None:
            return (
                self._given.get((user_id, message.metadata.get(_INVOCATION))) if is_reply(message) else None
            )

        await serving.arecord(
            AsyncThread(serving.reminded_of(thread.sync, reminder)), conversation, Mode.APPEND
        )
        await _rewind(thread, events)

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
        # A rewind runs no callback, so the search of the next run is the first to hear of it.
        if (running := _SYNC_CALLABLE_CONTEXT.get()) and (session := running.session).user_id == user_id:
            thread = self.thread(app_name=session.app_name, user_id=user_id, session_id=session.id)
            await _rewind(thread, session.events)
        search = SimpleNamespace(app_name=app_name, user_id=user_id)
        store = served_store(self._store, user_id, self._spaces.of(search), self._timezone.of(search))
        found = await store.recall(query, application_id=app_name, max_tokens=self._max_tokens)
        if running:
            run = user_id, running.invocation_id
            self._given.put(run, list(dict.fromkeys([*(self._given.get(run) or ()), *references_of(found)])))
        zone = serving.zone_of(store.sync)
        entries = [_entry(fact, fact.content, None, in_zone(fact.valid_from, zone)) for fact in found.facts]
        for hit in found.hits:
            said, text = hit.message, f"({OUTDATED}) {hit.excerpt}" if hit.outdated else hit.excerpt
            entries.append(_entry(said, text, speaker(said) or said.role, in_zone(said.created_at, zone)))
        return SearchMemoryResponse(memories=entries)

    async def delete_memory(self, *, app_name: str, user_id: str, memory_id: str | None = None) -> None:
        """By the id that a search gave."""
        if not memory_id:
            return
        store = served_store(self._store, user_id)
        for fact in await store.facts.current(application_id=[app_name, None]):
            if memory_id == fact.id or (memory_id, app_name) == (fact.key, fact.application_id):
                await store.facts.forget(fact.id)
        for message in await store.messages(id=memory_id):
            own = (
                served_store(store, spaces=[message.space_id]).space(message.space_id)
                if message.space_id
                else store
            )
            thread = own.thread(message.thread_id)
            if (await thread.info()).application_id in (app_name, None):
                await thread.remove(memory_id)


async def _rewind(thread: AsyncThread, events: Sequence[Event]) -> None:
    for rewind in (event for event in events if event.actions.rewind_before_invocation_id):
        invocation_id = rewind.actions.rewind_before_invocation_id
        began = [_time(event) for event in events if event.invocation_id == invocation_id] or [
            message.created_at
            for message in await thread.messages(metadata={_INVOCATION: invocation_id}, limit=1)
        ]
        if began and (
            undone := await thread.messages(since=began[0], until=_time(rewind), metadata=STANDING)
        ):
            await serving.awithdraw(thread, undone)


def _is_delegated(session_id: str | None, first: Event) -> bool:
    """Whether a tool, such as an AgentTool, is running this session, so that a model wrote its prompt.

    ADK marks neither the session nor its events, so this goes by the context that is running.
    """
    if (running := _SYNC_CALLABLE_CONTEXT.get()) is None:
        return False
    if running.session.id == session_id:
        return isinstance(running._invocation_context.artifact_service, ForwardingArtifactService)
    return any(
        call.id == running.function_call_id and event.timestamp <= first.timestamp
        for event in running.session.events
        for call in event.get_function_calls()
    )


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


def _time(event: Event) -> datetime:
    return datetime.fromtimestamp(event.timestamp, UTC)


def _says_something(event: Event) -> bool:
    # A workflow hands a node its input as a user's event. That is a copy of the request, or another node's output.
    is_copy = event.author == "user" and event.node_info.path and not event.get_function_responses()
    said = event.content or event.usage_metadata or event.input_transcription or event.output_transcription
    return bool(said) and not (event.partial or is_copy)


def _turns(event: Event, prompt_role: str, metadata: Mapping[str, object]) -> Iterator[Turn]:
    """One for its text and calls, and one for each tool's result."""
    shared: dict[str, Any] = {
        "created_at": _time(event),
        "metadata": {**metadata, _INVOCATION: event.invocation_id},
    }
    known = shared | {"id": event.id, "role": prompt_role if event.author == "user" else "assistant"}
    rows = storable(partial(_said, event, known), **known)
    for number, result in enumerate(event.get_function_responses(), 1):
        known = shared | {
            "id": f"{event.id}.{number}",
            "role": "tool",
            "tool_call_id": result.id or result.name,
        }
        rows += [] if result.name == _LOGIN_TOOL else storable(partial(_result, result, known), **known)
    yield from (Turn(row, is_new=True) for row in rows)


def _said(event: Event, known: dict[str, Any]) -> Iterator[Message]:
    said = event.content or types.Content()
    code = [text for part in said.parts or () for text in _code(part)]
    heard = [each.text for each in (event.input_transcription, event.output_transcription) if each]
    content = parts.content(
        "\n".join(filter(None, [_text(said), *code, *heard])), map(_media, said.parts or ())
    )
    calls = [
        {
            "id": call.id or call.name or "",
            "name": call.name or "",
            "arguments": _json(call.args or {}, "args"),
        }
        for call in event.get_function_calls()
        if call.name != _LOGIN_TOOL
    ]
    used = event.usage_metadata
    usage = (
        used.model_dump(mode="json", exclude_none=True)
        if used and (used.prompt_token_count or used.candidates_token_count)
        else None
    )
    if content or calls or usage:
        author = None if event.author == "user" else event.author
        model = event.model_version or None
        yield Message(content, sent_from=author, model=model, usage=usage, tool_calls=calls, **known)


def _code(part: types.Part) -> Iterator[str | None]:
    if part.executable_code:
        yield part.executable_code.code
    if part.code_execution_result:
        yield part.code_execution_result.output


def _result(result: types.FunctionResponse, known: dict[str, Any]) -> Iterator[Message]:
    response = _json(result.response or {}, "a tool's response")
    text = "" if result.name == _RECALLING_TOOL else json.dumps(response, ensure_ascii=False)
    yield Message(text, is_error=bool(response.get("error")) or response.get("status") == "error", **known)


def _json(value: Any, what: str) -> Any:
    json_values.require_bounded(value, what, checks.MAX_PAYLOAD_BYTES)
    return verbatim.for_column(_without_bytes(value), what)


def _without_bytes(value: Any) -> Any:
    """ADK lets a tool take and give bytes, which JSON cannot hold."""
    if isinstance(value, dict):
        return {key: _without_bytes(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_without_bytes, value))
    return f"[{len(value)} bytes were left out]" if isinstance(value, bytes | bytearray) else value


def _media(part: types.Part) -> parts.Part | None:
    if (blob := part.inline_data) and blob.data:
        return parts.media(
            f"data:{blob.mime_type};base64,{base64.b64encode(blob.data).decode()}", blob.mime_type
        )
    if (file := part.file_data) and file.file_uri:
        return parts.media(file.file_uri, file.mime_type)
    return None
