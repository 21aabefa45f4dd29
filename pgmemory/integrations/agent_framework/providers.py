"""The two providers."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeVar

import agent_framework as af

from pgmemory.agents.extraction import Extractor
from pgmemory.agents.handles import Spaces, Zone, require_one_space, served_store, user_store
from pgmemory.agents.memory_provider import MemoryProvider
from pgmemory.aio import AsyncStore, AsyncThread
from pgmemory.errors import InvalidInput, logger
from pgmemory.integrations.agent_framework.notes import is_inside_tool, notes
from pgmemory.integrations.agent_framework.placing import place
from pgmemory.integrations.agent_framework.rows import from_rows, to_rows, to_texts
from pgmemory.integrations.agent_framework.turns import Transcript, may_be_resent
from pgmemory.models import checks
from pgmemory.models.checks import UserId
from pgmemory.models.message import INSTRUCTION_ROLES, NOTIFICATION_ROLE, STANDING, Message, MessageFields
from pgmemory.models.references import References, references_of
from pgmemory.models.window import TokenCounter, estimate_tokens
from pgmemory.repositories import serving
from pgmemory.repositories.store import Store
from pgmemory.transcripts.planning import Mode


@dataclass
class _Run:
    """What the providers of one store know about one run of an agent."""

    # The history is written under its user, agent and application.
    memory: MemoryProvider | None = None
    stored: list[Message] = field(default_factory=list)
    saved_early: bool = False
    # A tool started it, as with `as_tool()`, so a model wrote its input.
    is_delegated: bool = field(default_factory=is_inside_tool)
    # The input, less what the thread held when the run began.
    new_input: list[af.Message] | None = None
    # The time of its next input: its own start or, where each call to the model is stored, that of the last.
    began: datetime = field(default_factory=lambda: datetime.now(UTC))
    noted: dict[int, MessageFields] = field(default_factory=dict)
    recalled: References | None = None

    @property
    def askers_role(self) -> str:
        """For the user messages of its next input. Where each model call is stored, tools add the later ones."""
        return "assistant" if self.is_delegated else NOTIFICATION_ROLE if self.stored else "user"


# Set while the framework's hooks call `get_messages` and `save_messages`, which are told nothing of the run.
_current: ContextVar[_Run | None] = ContextVar("pgmemory_run", default=None)
_Provider = TypeVar("_Provider", "PgHistoryProvider", "PgMemoryProvider")


def _place(store: AsyncStore) -> str:
    return f"pgmemory:{hash(store.url)}:{store.namespace}"


def _run(context: af.SessionContext, store: AsyncStore) -> _Run:
    run: _Run = context.metadata.setdefault(_place(store), _Run())
    return run


class PgHistoryProvider(af.HistoryProvider):
    """Keeps each session in the thread of the same id, so that any process can resume it.

    A session of another user is a Conflict. With no user of its own it has that of the agent's `PgMemoryProvider`, or
    else none. The other options are HistoryProvider's.
    """

    def __init__(
        self,
        store: Store | AsyncStore,
        *,
        user_id: UserId = ...,
        agent_id: str | None = None,
        timezone: Zone = None,
        source_id: str = "pgmemory_history",
        load_messages: bool = True,
        store_inputs: bool = True,
        store_context_messages: bool = False,
        store_context_from: set[str] | None = None,
        store_outputs: bool = True,
    ) -> None:
        super().__init__(
            source_id,
            load_messages=load_messages,
            store_inputs=store_inputs,
            store_context_messages=store_context_messages,
            store_context_from=store_context_from,
            store_outputs=store_outputs,
        )
        self._store = user_store(store, user_id, timezone)
        self._agent_id = checks.optional_identifier(agent_id, "agent_id")

    async def get_messages(
        self, session_id: str | None, *, state: dict[str, Any] | None = None, **kwargs: Any
    ) -> list[af.Message]:
        """The session's messages, oldest first."""
        run = _current.get()
        rows = await self._thread(session_id, run).messages(metadata=STANDING)
        # A request that is sent again, for another reply, is in the run's input too, under its row's id.
        asked = {message.message_id for message in run.new_input or ()} if run else ()
        return from_rows(rows[:-1] if rows and rows[-1].role == "user" and rows[-1].id in asked else rows)

    async def save_messages(
        self,
        session_id: str | None,
        messages: Sequence[af.Message],
        *,
        state: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        """Append the messages, less any at their start that repeat the stored conversation."""
        run = _current.get()
        if run is None and len(messages) == 1:
            to_rows(messages[0], {})  # alone, it is refused rather than replaced
        is_new = run is not None or not may_be_resent(messages)
        conversation = Transcript(
            messages, 0 if is_new else len(messages), run.noted if run else None
        ).conversation
        mode = Mode.APPEND if is_new else Mode.RESENT
        thread = serving.reminded_of(self._thread(session_id, run).sync, run.recalled if run else None)
        stored = (await serving.arecord(AsyncThread(thread), conversation, mode)).added
        if run is not None:
            run.stored += stored
            run.began = stored[-1].created_at if stored else run.began

    async def before_run(
        self, *, agent: Any, session: af.AgentSession, context: af.SessionContext, state: dict[str, Any]
    ) -> None:
        """Load the history, and drop from the input whatever repeats it, so that the model sees it once."""
        run = self._run(agent, context)
        if self.load_messages:
            context.input_messages = await self._new_input(run, context)
        token = _current.set(run)
        try:
            await super().before_run(agent=agent, session=session, context=context, state=state)
        finally:
            _current.reset(token)
        history = context.context_messages.get(self.source_id, [])
        if history and run.memory is not None and run.memory._application_id is not None:
            # Another application's session is refused now, and not after the model has seen it.
            await self._thread(session.session_id, run).set()

    async def after_run(
        self, *, agent: Any, session: af.AgentSession, context: af.SessionContext, state: dict[str, Any]
    ) -> None:
        """Store the run. Only its input can have been resent: a reply is new even if it was given before."""
        run = self._run(agent, context)
        if run.saved_early:
            run.saved_early = False
            return
        whole, run.noted = (
            context.input_messages,
            notes(agent, context, run.began, askers_role=run.askers_role),
        )
        token = _current.set(run)
        try:
            context.input_messages = await self._new_input(run, context)
            await super().after_run(agent=agent, session=session, context=context, state=state)
        finally:
            _current.reset(token)
            context.input_messages, run.new_input = whole, None

    async def _new_input(self, run: _Run, context: af.SessionContext) -> list[af.Message]:
        """What is new in an input that may be a whole transcript. The stored turns that it takes back are withdrawn."""
        given = context.input_messages
        if run.new_input is not None and list(map(id, given)) == list(map(id, run.new_input)):
            return given
        if may_be_resent(given):
            asks = given[-1].role == "user"
            transcript = Transcript(given, len(given) - asks)
            thread = self._thread(context.session_id, run)
            found = await serving.arecord(thread, transcript.conversation, Mode.RESENT, adds=False)
            new = transcript.holding(found.added)
            is_asked_again = asks and not (new and new[-1] is given[-1])
            given = [*new, transcript.last(found.stored)] if is_asked_again else new
        run.new_input = list(given)
        return given

    def _run(self, agent: Any, context: af.SessionContext) -> _Run:
        run = _run(context, self._store)
        require_one_space(each._store for each in _siblings(agent, PgMemoryProvider, self._store))
        if memory := _sibling(agent, PgMemoryProvider, self._store):
            run.memory = memory._memory
            if len({self._store.user_id, run.memory._store.user_id} - {None}) > 1:
                raise InvalidInput(
                    f"PgHistoryProvider is for user {self._store.user_id!r}, and PgMemoryProvider for "
                    f"{run.memory._store.user_id!r}; give both the same user_id"
                )
        histories = _siblings(agent, PgHistoryProvider, self._store)
        if sum(h.store_inputs for h in histories) > 1 or sum(h.store_outputs for h in histories) > 1:
            raise InvalidInput(
                "two PgHistoryProviders would store each message twice in one thread; "
                "give the second a namespace of its own, with store.with_namespace()"
            )
        return run

    def _thread(self, session_id: str | None, run: _Run | None) -> AsyncThread:
        if session_id is None:
            raise InvalidInput("history is kept by session; give a session id")
        if run and run.memory:
            store = user_store(self._store, run.memory._store.user_id or ...)
            return run.memory._narrowed(store.thread(session_id, agent_id=self._agent_id))
        return served_store(self._store).thread(session_id, agent_id=self._agent_id)


class PgMemoryProvider(af.ContextProvider):
    """Recalls from other conversations before a run, and stores the turn after it.

    Its options are `pgmemory.agents.MemoryProvider`'s; a function for `spaces` is given the run's `SessionContext`.
    It logs its failures and never fails a run.
    """

    def __init__(
        self,
        store: Store | AsyncStore,
        *,
        user_id: UserId = ...,
        spaces: Spaces = None,
        timezone: Zone = None,
        agent_id: str | None = None,
        application_id: str | None = None,
        scope_to_per_operation_thread_id: bool = False,
        extractor: Extractor | None = None,
        max_tokens: int = 1000,
        count_tokens: TokenCounter = estimate_tokens,
        max_distance: float | None = None,
        source_id: str = "pgmemory",
    ) -> None:
        super().__init__(source_id)
        self._memory = MemoryProvider(
            store,
            user_id=user_id,
            spaces=spaces,
            timezone=timezone,
            agent_id=agent_id,
            application_id=application_id,
            scope_to_per_operation_thread_id=scope_to_per_operation_thread_id,
            extractor=extractor,
            max_tokens=max_tokens,
            count_tokens=count_tokens,
            max_distance=max_distance,
        )
        self._store = self._memory._store

    async def before_run(
        self, *, agent: Any, session: af.AgentSession, context: af.SessionContext, state: dict[str, Any]
    ) -> None:
        """Add the memories that bear on the input to the prompt."""
        run = _run(context, self._store)  # which notes when it began
        require_one_space(each._store for each in _siblings(agent, PgMemoryProvider, self._store))
        try:
            history = _sibling(agent, PgHistoryProvider, self._store)
            if history is None or history.store_inputs:  # so that what the input withdraws is not recalled
                run.memory = self._memory
                await (history or PgHistoryProvider(self._store))._new_input(run, context)
            # Neither need be in the context: the history may come later in the list.
            in_prompt = bool((history and history.load_messages) or context.service_session_id)
            prompt = to_texts(context.get_messages(include_input=True))
            found = await self._memory._recall(
                prompt, session.session_id, context, thread_in_prompt=in_prompt
            )
            run.recalled = [*(run.recalled or ()), *references_of(found)]
            if found.text:
                place(found.text, self.source_id, agent, context)
        except Exception:
            logger.exception("Recalling failed, so this run has no memories.")

    async def after_run(
        self, *, agent: Any, session: af.AgentSession, context: af.SessionContext, state: dict[str, Any]
    ) -> None:
        """Store the turn, unless a PgHistoryProvider does, and extract facts from it."""
        try:
            stored = await self._stored(agent, session, context)
            turn = [row for row in stored if row.role not in INSTRUCTION_ROLES]
            history = _sibling(agent, PgHistoryProvider, self._store) or PgHistoryProvider(self._store)
            await self._memory._extract(turn, history._thread(session.session_id, _run(context, self._store)))
        except Exception:
            # Raising would keep the providers before this one from saving their history.
            logger.exception("This turn may not be remembered.")

    async def _stored(
        self, agent: Any, session: af.AgentSession, context: af.SessionContext
    ) -> list[Message]:
        run = _run(context, self._store)
        run.memory = self._memory
        history = _sibling(agent, PgHistoryProvider, self._store)
        if history is None:
            await PgHistoryProvider(self._store).after_run(
                agent=agent, session=session, context=context, state={}
            )
        elif not run.stored and not getattr(agent, "require_per_service_call_history_persistence", False):
            # The history provider saves after this provider does. Save its messages now, so that a slow or failed
            # extractor cannot lose them.
            state = session.state.setdefault(history.source_id, {})
            await history.after_run(agent=agent, session=session, context=context, state=state)
            run.saved_early = bool(run.stored)
        stored, run.stored = run.stored, []
        return stored


def _siblings(agent: Any, kind: type[_Provider], store: AsyncStore) -> list[_Provider]:
    """The agent's providers of this kind on the same database and namespace."""
    providers = getattr(agent, "context_providers", None) or ()
    return [p for p in providers if isinstance(p, kind) and _place(p._store) == _place(store)]


def _sibling(agent: Any, kind: type[_Provider], store: AsyncStore) -> _Provider | None:
    return next(iter(_siblings(agent, kind, store)), None)
