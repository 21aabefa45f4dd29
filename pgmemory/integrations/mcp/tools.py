"""The tools, and what they answer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from pgmemory.aio import AsyncStore, AsyncThread
from pgmemory.errors import NotFound, NotYours
from pgmemory.models import checks
from pgmemory.models.message import STANDING, Message, is_withdrawn, searched_text, speaker
from pgmemory.models.results import Fact, Hit
from pgmemory.prompts.days import in_zone
from pgmemory.repositories.serving import anewest_recallable, searched, zone_of
from pgmemory.repositories.superseding import aremember_in_project

# The characters of stored text in one answer, which has to fit a model's context.
ANSWER_LENGTH = 20_000
RECALLED_TOKENS = 3_000
FACT_LENGTH = 4_000
TITLE_LENGTH = 200

Limit = Annotated[int, Field(ge=1, le=50, description="How many at most.")]
Offset = Annotated[int, Field(ge=0, le=checks.MAX_ROWS, description="How many to skip.")]


def _none_if_null(value: object) -> object:
    """Some clients and models write a word for an argument that they leave out."""
    return (
        None
        if isinstance(value, str) and value.strip().lower() in ("", "null", "none", "undefined")
        else value
    )


OptionalName = Annotated[str | None, BeforeValidator(_none_if_null)]


class RecalledFact(BaseModel):
    id: str
    content: str
    key: str | None
    since: str
    pinned: bool
    project: str | None
    space: str | None


class Remembered(RecalledFact):
    superseded: list[RecalledFact]


class RecalledMessage(BaseModel):
    id: str
    thread_id: str | None
    seq: int | None
    role: str
    sent_from: str | None
    at: str
    space: str | None
    content: str


class FoundMessage(RecalledMessage):
    outdated: bool


class Recalled(BaseModel):
    facts: list[RecalledFact]
    messages: list[FoundMessage]


class Forgotten(BaseModel):
    id: str


class ListedThread(BaseModel):
    thread_id: str
    title: str | None
    last_active: str


class ThreadList(BaseModel):
    threads: list[ListedThread]
    has_more: bool


class ThreadPage(BaseModel):
    messages: list[RecalledMessage]
    has_more: bool


class FactList(BaseModel):
    facts: list[RecalledFact]
    has_more: bool


class MessagePart(BaseModel):
    content: str
    length: int
    next_start: int | None


class Tools:
    """The docstrings are what the model reads. No tool takes a user or a namespace."""

    def __init__(self, store: Callable[[], AsyncStore], application_id: str | None, all_users: bool) -> None:
        """`store` is asked at each call: over HTTP, each request has its own owner."""
        self._store_now, self._application_id, self._all_users = store, application_id, all_users
        self._reach: dict[str, Any] = {"application_id": [application_id, None]} if application_id else {}

    @property
    def _store(self) -> AsyncStore:
        return self._store_now()

    async def remember(
        self,
        content: Annotated[
            str,
            Field(
                max_length=FACT_LENGTH,
                description='One statement that makes sense on its own, such as "Is allergic to peanuts".',
            ),
        ],
        key: Annotated[
            OptionalName,
            Field(
                description='A short name for something that has one value at a time, such as "home_city".'
            ),
        ] = None,
        expires_in_days: Annotated[
            float | None, Field(gt=0, le=36_500, description="For what is true only for a while.")
        ] = None,
        pinned: Annotated[
            bool | None,
            Field(
                description="True for the little that matters in every conversation, whatever its subject."
            ),
        ] = None,
        replaces: Annotated[
            OptionalName, Field(description="The id of a fact that this one corrects.")
        ] = None,
        everywhere: Annotated[
            bool,
            Field(
                description="True if it is about the user and holds in every project, not only in this one."
            ),
        ] = False,
    ) -> Remembered:
        """Save one fact for later conversations: a preference, a decision, a plan or a detail about the user.

        A fact with a key replaces the earlier fact with that key, and `replaces` corrects any fact by
        its id. Saving the same fact again changes nothing.
        Check `superseded`, which has the facts that this one replaced.
        """
        ttl = None if expires_in_days is None else timedelta(days=expires_in_days)
        fact, superseded = await aremember_in_project(
            self._store,
            content,
            project=self._application_id,
            everywhere=everywhere,
            key=key,
            replaces=replaces,
            ttl=ttl,
            pinned=pinned,
        )
        return Remembered(**dict(self._shown_fact(fact)), superseded=list(map(self._shown_fact, superseded)))

    async def list_facts(self, limit: Limit = 20, offset: Offset = 0) -> FactList:
        """List the saved facts, newest first, to review or correct them. To find one by its subject, use recall."""
        found = (await self._store.facts.current(**self._reach))[::-1][offset:]
        facts = list(map(self._shown_fact, found[:limit]))
        _fit([*facts])
        return FactList(facts=facts, has_more=len(found) > limit)

    async def recall(
        self,
        query: Annotated[str, Field(description="A question or a few words. Empty for the newest memories.")],
        limit: Limit = 10,
    ) -> Recalled:
        """Search saved facts and the messages of past conversations, by meaning and by words.

        Gives the pinned facts, then up to `limit` facts and messages, best first. The last facts may not bear on the
        query. Facts are current, and a message is `outdated` if a fact from it no longer holds. Of a long message it
        gives the passage that matched: use read_message to see the rest, and read_thread for what
        was said around it.
        """
        if query.strip():
            recalled = await self._store.recall(
                query,
                application_id=self._application_id,
                unmarked=True,
                all_users=self._all_users,
                limit=limit,
                max_tokens=RECALLED_TOKENS,
            )
            facts, hits = recalled.facts, recalled.hits
        else:
            current = await self._store.facts.current(**self._reach)
            for space in searched(self._store.sync)[1:]:
                current += [
                    f for f in await space.aio.facts.current(**self._reach) if f.pinned and f not in current
                ]
            facts = sorted(current, key=lambda fact: fact.pinned)[::-1][:limit]
            threads = await self._store.threads(limit=limit, **self._reach) if self._reach else None
            within: dict[str, Any] = (
                {} if threads is None else {"thread_id": [thread.id for thread in threads]}
            )
            hits = [Hit(each, 0, None) for each in await anewest_recallable(self._store, limit, **within)][
                ::-1
            ]
        messages = [
            FoundMessage(**dict(self._shown_message(hit.message, hit.excerpt)), outdated=hit.outdated)
            for hit in hits
        ]
        found = Recalled(facts=list(map(self._shown_fact, facts)), messages=messages)
        _fit([*found.facts, *found.messages])
        return found

    async def forget(
        self,
        id: Annotated[str, Field(description="The id of a fact or a message, as another tool gave it.")],
        thread_id: Annotated[
            OptionalName, Field(description="For a message: its thread. Not for a fact.")
        ] = None,
    ) -> Forgotten:
        """Delete one fact or message for good, when the user asks for that or it is wrong.

        If a fact has only changed, use remember with `replaces` instead, which keeps its history.
        """
        with _or_not_found(
            "there is no such memory; use an id from recall, with its thread_id for a message"
        ):
            if thread_id:
                is_gone = await (await self._thread(thread_id)).remove(id)
            else:
                is_gone = await self._store.facts.forget((await self._fact(id)).id)
            if not is_gone:
                raise NotFound
        return Forgotten(id=id)

    async def list_threads(
        self,
        limit: Limit = 20,
        offset: Offset = 0,
    ) -> ThreadList:
        """List past conversations, most recently active first. To find one by its subject, use recall."""
        found = await self._store.thread_infos(limit=limit + 1, offset=offset, **self._reach)
        threads = [
            ListedThread(
                thread_id=info.id,
                title=info.title and _cut(info.title, TITLE_LENGTH),
                last_active=self._time(info.updated_at),
            )
            for info in found[:limit]
        ]
        return ThreadList(threads=threads, has_more=len(found) > limit)

    async def read_thread(
        self,
        thread_id: Annotated[str, Field(description="From list_threads or recall.")],
        after: Annotated[
            int | None,
            Field(ge=0, description="Read on from this seq; 0 for the start. Left out: the newest messages."),
        ] = None,
        limit: Limit = 20,
    ) -> ThreadPage:
        """Read messages of one past conversation, in order.

        `has_more` says that there are later messages or, without `after`, earlier ones. Long texts are cut to
        fit; read_message gives the rest of one.
        """
        with _or_not_found("there are no messages in such a thread; list_threads gives the ids"):
            thread = await self._readable(thread_id)
            if after is None:
                found = await thread.messages(last=limit + 1, metadata=STANDING)
            else:
                found = await thread.messages(after=after, limit=limit + 1, metadata=STANDING)
            if not found and not await thread.messages(last=1):
                raise NotFound
        messages = list(map(self._shown_message, found[-limit:] if after is None else found[:limit]))
        _fit([*messages])
        return ThreadPage(messages=messages, has_more=len(found) > limit)

    async def read_message(
        self,
        thread_id: Annotated[str, Field(description="The message's thread.")],
        id: Annotated[str, Field(description="From recall or read_thread.")],
        start: Annotated[int, Field(ge=0, description="The character to begin at.")] = 0,
    ) -> MessagePart:
        """Read any part of one long message. To read on, pass `next_start` as `start`."""
        with _or_not_found("there is no such message; recall and read_thread give the ids"):
            if is_withdrawn(message := await (await self._readable(thread_id)).get(id)):
                raise NotFound
        text = searched_text(message)
        end = start + ANSWER_LENGTH
        return MessagePart(
            content=text[start:end], length=len(text), next_start=end if end < len(text) else None
        )

    def _shown_fact(self, fact: Fact) -> RecalledFact:
        return RecalledFact(
            id=fact.id,
            content=fact.content,
            key=fact.key,
            since=self._time(fact.valid_from),
            pinned=fact.pinned,
            project=fact.application_id,
            space=fact.space_id,
        )

    def _shown_message(self, message: Message, excerpt: str | None = None) -> RecalledMessage:
        return RecalledMessage(
            id=message.id,
            thread_id=message.thread_id,
            seq=message.seq,
            role=message.role,
            sent_from=speaker(message),
            space=message.space_id,
            at=self._time(message.created_at),
            content=excerpt or searched_text(message),
        )

    def _time(self, moment: datetime) -> str:
        return in_zone(moment, zone_of(self._store.sync)).isoformat(timespec="seconds")

    async def _fact(self, fact_id: str) -> Fact:
        fact = await self._store.facts.get(fact_id)
        self._require_in_reach(fact.application_id)
        return fact

    async def _readable(self, thread_id: str) -> AsyncThread:
        """Recall quotes the threads of the caller's spaces too."""
        *others, last = searched(self._store.sync)
        for store in others:
            with suppress(NotYours):
                await store.aio.thread(thread_id).messages(last=1)
                return await self._thread(thread_id, store.aio)
        return await self._thread(thread_id, last.aio)

    async def _thread(self, thread_id: str, store: AsyncStore | None = None) -> AsyncThread:
        thread = (store or self._store).thread(thread_id)
        if self._application_id:
            self._require_in_reach((await thread.info()).application_id)
        return thread

    def _require_in_reach(self, application_id: str | None) -> None:
        if self._application_id and application_id not in (None, self._application_id):
            raise NotFound


@contextmanager
def _or_not_found(words: str) -> Iterator[None]:
    """The same words whether it is missing or another user's."""
    try:
        yield
    except (NotFound, NotYours):
        raise NotFound(words) from None


def _fit(found: list[RecalledFact | RecalledMessage]) -> None:
    """Cut the longest texts so that all fit one answer. What a short one does not use goes to the others."""
    room = ANSWER_LENGTH
    for done, item in enumerate(sorted(found, key=lambda item: len(item.content))):
        share = min(len(item.content), room // (len(found) - done))
        item.content = _cut(item.content, share)
        room -= share


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}… [{len(text) - length:,} more characters]"
