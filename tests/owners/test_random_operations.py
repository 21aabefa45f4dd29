"""Users, spaces, their members, visitors and the operator call every public method at random. None reaches too far."""

import asyncio
import inspect
import os
import re
from collections import Counter
from random import Random
from typing import NamedTuple

import psycopg
import pytest

import pgmemory
from pgmemory import LongTermMemory, Memory, MemoryStorage, Message, PgMemoryError, UserRequirement, aio
from pgmemory.learning import Learned
from pgmemory.repositories.serving import served

USERS = ["ana", "bo", "cy"]
SPACES = {"ana": ["red"], "bo": ["red", "blue"], "cy": [], "visitor": ["blue"]}
# A user, a space or both; a visitor; and what is set up with no user.
CALLERS = [
    *((user, None) for user in [*USERS, "visitor", "general", "operator"]),
    *((user, "red") for user in ["ana", "bo", None]),
    (None, "blue"),
]
SEARCHES = {"recall", "search", "similar"}
CLASSES = [
    pgmemory.Store,
    pgmemory.Thread,
    pgmemory.Facts,
    pgmemory.Contexts,
    Memory,
    MemoryStorage,
    LongTermMemory,
]
MIRRORS = [aio.AsyncStore, aio.AsyncThread, aio.AsyncFacts, aio.AsyncContexts]

# An ownerless thread that is empty is anyone's to take, and a storage's own row is only a counter. A fact that cites
# another's message goes with it. A space's fact is superseded by any member.
ROWS = """
WITH m AS (
    SELECT m.*, t.user_id AS host, CASE WHEN t.is_visitor AND m.user_id IS NULL THEN t.id END AS visit
    FROM pgmemory.messages m
    JOIN pgmemory.threads t ON (t.namespace, t.id) = (m.namespace, m.thread_id) WHERE m.namespace = %(n)s
), t AS (
    SELECT *, CASE WHEN is_visitor THEN id END AS visit FROM pgmemory.threads t
    WHERE namespace = %(n)s AND kind = 'conversation'
      AND (user_id IS NOT NULL OR space_id IS NOT NULL OR id IN (SELECT thread_id FROM m))
), f AS (
    SELECT * FROM pgmemory.facts WHERE namespace = %(n)s AND space_id IS NULL
      AND (source_message_id IS NULL OR source_user_id = user_id OR source_thread_id = visitor_thread_id)
)
SELECT user_id, space_id, visit, host, (thread_id, seq, id, content, user_id, space_id, expires_at)::text FROM m
UNION ALL SELECT coalesce(user_id, author_id), space_id, visit, NULL, (id, user_id, space_id, title)::text FROM t
UNION ALL SELECT t.user_id, t.space_id, t.visit, NULL, (c.thread_id, c.consumer, c.seq)::text
          FROM pgmemory.cursors c JOIN t ON (t.namespace, t.id) = (c.namespace, c.thread_id) WHERE t.space_id IS NULL
UNION ALL SELECT user_id, NULL, visitor_thread_id, NULL, (id, content, expires_at, pinned, CASE WHEN valid_to IN (
              SELECT valid_from FROM f) THEN valid_to END)::text FROM f
UNION ALL SELECT a.author_id, f.space_id, NULL, NULL, (f.id, f.content, f.pinned)::text FROM pgmemory.facts f
          JOIN pgmemory.assertions a ON (a.namespace, a.fact_id) = (f.namespace, f.id)
          WHERE f.namespace = %(n)s AND f.space_id IS NOT NULL AND a.source_message_id IS NULL
UNION ALL SELECT nullif(user_id, ''), nullif(space_id, ''), NULL, NULL, c::text FROM pgmemory.contexts c
          WHERE namespace = %(n)s"""


class Row(NamedTuple):
    user: str | None  # in a space, the author
    space: str | None
    visit: str | None
    host: str | None  # of a message: its thread's user
    text: str


class Actor:
    """Every text that it writes is `text-N`, and the tables say whose that is."""

    def __init__(self, root, db, random):
        self.root, self.db, self.random, self.written = root, db, random, 0

    def become(self, user, space, is_async):
        store, spaces = self.root, SPACES.get(user)
        if user in USERS:
            store = store.for_user(user, spaces=spaces)
        elif user in ("visitor", "general"):
            store = store.ownerless(spaces=spaces) if spaces else served(store)
        self.sync = store.space(space) if space else store
        self.store, self.named = self.sync.aio if is_async else self.sync, set()

    def pick(self, *choices):
        return self.random.choice(choices)

    def text(self):
        self.written += 1
        return f"text-{self.written}."

    def owner(self):
        return self.pick({}, {}, {}, {"user_id": self.pick(*USERS)})

    def filters(self):
        return self.owner() | self.pick(
            {}, {}, {"thread_id": self.thread_id()}, {"role": "user"}, {"space_id": "red"}
        )

    def thread_id(self):
        """Mostly one that callers of its kind use, so that every kind gets threads of its own."""
        usual = self.sync.space_id or self.sync.user_id or self.pick("v1", "v2", "g")
        self.named.add(
            name := self.pick(*[usual] * 9, *USERS, "red", "blue", "v1", "v2", "g", "memory-storage:role")
        )
        return name

    def message(self):
        return Message(
            self.text(), id=self.pick(None, self.message_id()), send_to=self.pick(None, "x"), **self.owner()
        )

    def message_id(self):
        return self.pick("1", "2")

    def stored(self):
        """Anyone's message, as if it had leaked by other means."""
        self.named.add((message := self.pick(self.message(), *self.root.messages(last=5))).thread_id)
        return message

    def like_stored(self):
        return Message(self.stored().content, id=self.message_id())

    def fact_id(self):
        return self.pick("none", *(fact.id for fact in self.root.facts.history()))

    def target(self, kind):
        if kind in ("Store", "Facts", "Contexts"):
            return self.store if kind == "Store" else getattr(self.store, kind.lower())
        if kind == "Thread":
            return self.store.thread(self.thread_id(), **self.owner())
        if kind == "Memory":
            return Memory(self.sync.thread(self.thread_id()))
        if kind == "MemoryStorage":
            storage = MemoryStorage(store=self.sync, threshold=2)
            storage.recover_memory("role")
            return storage
        shared = self.pick(None, MemoryStorage(store=self.root))
        memory = LongTermMemory(self.sync.thread(self.thread_id()), storage=shared)
        memory.recover_memory("role", watch=UserRequirement)
        return memory


READS = {
    "claim": lambda it, a: it.claim("x", max_attempts=1),
    "dead_letters": lambda it, a: it.dead_letters(),
    "retry": lambda it, a: it.retry("x", a.stored()),
    "messages": lambda it, a: it.messages(**a.filters()),
    "count": lambda it, a: it.count(**a.filters()),
    "similar": lambda it, a: it.similar("text", limit=50, **a.filters()),
    "search": lambda it, a: it.search("text", limit=50, **a.filters()),
}
MEMORY = {
    "add": lambda it, a: it.add(a.message()),
    "add_batch": lambda it, a: it.add_batch([a.message(), a.message()]),
    "get": lambda it, a: it.get(),
    "get_by_role": lambda it, a: it.get_by_role("user"),
    "get_by_content": lambda it, a: it.get_by_content("text"),
    "try_remember": lambda it, a: it.try_remember("text"),
    "get_by_action": lambda it, a: it.get_by_action(UserRequirement),
    "get_by_actions": lambda it, a: it.get_by_actions([UserRequirement]),
    "get_by_position": lambda it, a: it.get_by_position(-1),
    "find_news": lambda it, a: it.find_news([a.message()]),
    "delete": lambda it, a: it.delete(a.stored()),
    "delete_newest": lambda it, a: it.delete_newest(),
    "clear": lambda it, a: it.clear(),
    "count": lambda it, a: it.count(),
    "storage": lambda it, a: list(it.storage),
    "index": lambda it, a: dict(it.index),
}
OPERATIONS = {
    "Store": READS
    | {
        "for_user": lambda it, a: it.for_user(a.pick(*USERS), spaces=a.pick(None, ["blue"])).search("text"),
        "space": lambda it, a: it.space(a.pick("red", "blue")).messages(),
        "ownerless": lambda it, a: it.ownerless(spaces=a.pick(None, ["red"])).search("text"),
        "thread": lambda it, a: it.thread(**a.owner()).add(a.message()),
        "threads": lambda it, a: it.threads(**a.owner()),
        "thread_infos": lambda it, a: it.thread_infos(**a.owner()),
        "recall": lambda it, a: it.recall(
            "text", **a.owner(), **a.pick({}, {a.pick("within", "outside"): a.thread_id()})
        ),
        "embed": lambda it, a: it.embed("text"),
        "engine": lambda it, a: it.engine,
        "namespaces": lambda it, a: it.namespaces(),
        "stats": lambda it, a: it.stats(),
        "with_namespace": lambda it, a: it.with_namespace(it.namespace).messages(),
        "using": lambda it, a: it.using(a.db).thread(a.thread_id()).messages(),
        "sql": lambda it, a: it.sql("SELECT content FROM pgmemory.live_messages"),
        "maintain": lambda it, a: it.maintain(),
        "learn": lambda it, a: it.learn(lambda batch: Learned(summary=batch.messages[-1].content)),
        "set_retention": lambda it, a: it.set_retention(90),
        "retry_learning": lambda it, a: it.retry_learning(),
        "erase": lambda it, a: it.erase(
            **a.pick(a.owner(), {"space_id": "blue"}, {"whole_namespace": it.user_id is not None})
        ),
        "close": lambda it, a: it.with_namespace(it.namespace).close(),
        "items": lambda it, a: (
            it.items.put(("p",), "k", {"v": a.text()}) if a.pick(True, False) else it.items.search()
        ),
        "transaction": lambda it, a: it.transaction(),
        "facts": lambda it, a: it.facts.history(),
        "contexts": lambda it, a: it.contexts.history("plan"),
        "aio": lambda it, a: a.sync.aio.messages(),
        **dict.fromkeys(
            ["url", "namespace", "user_id", "space_id"], lambda it, a: (it.url, it.namespace, it.user_id)
        ),
    },
    "Thread": READS
    | {
        "add": lambda it, a: it.add(a.message()),
        "add_many": lambda it, a: it.add_many([a.message(), a.message()]),
        "record": lambda it, a: it.record(
            [*({"id": a.message_id(), "content": a.text()} for _ in range(2)), a.message()]
        ),
        "get": lambda it, a: it.get(a.message_id()),
        "update": lambda it, a: it.update(a.message_id(), content=a.text(), **a.owner()),
        "remove": lambda it, a: it.remove(a.message_id()),
        "truncate": lambda it, a: it.truncate(after=a.message_id()),
        "pop": lambda it, a: it.pop(),
        "clear": lambda it, a: it.clear(facts=a.pick(True, False)),
        "narrowed": lambda it, a: it.narrowed(**a.pick(a.owner(), {"ownerless": True})).messages(),
        "facts": lambda it, a: it.facts.remember(a.text()) if a.pick(True, False) else it.facts.history(),
        "namespace": lambda it, a: it.namespace,
        "exchanges": lambda it, a: it.exchanges(100),
        "summary": lambda it, a: it.summary(),
        "window": lambda it, a: it.window(last=9),
        "info": lambda it, a: it.info(),
        "set": lambda it, a: it.set(title=a.text(), **a.owner()),
        "delete": lambda it, a: it.delete(),
        "consume": lambda it, a: it.consume(a.pick("x", "y")),
        "follow": lambda it, a: it.follow(a.pick("x", "y"), timeout=0),
        **dict.fromkeys(
            ["id", "user_id", "space_id", "agent_id"], lambda it, a: (it.id, it.user_id, it.agent_id)
        ),
    },
    "Facts": {
        "remember": lambda it, a: it.remember(
            a.text(), key=a.pick(None, "k"), source=a.pick(None, a.stored()), **a.owner()
        ),
        "current": lambda it, a: it.current(**a.owner()),
        "history": lambda it, a: it.history(**a.owner()),
        "search": lambda it, a: it.search("text", limit=50, **a.owner()),
        "get": lambda it, a: it.get(a.fact_id()),
        "sources": lambda it, a: it.sources(a.fact_id()),
        "pin": lambda it, a: it.pin(a.fact_id()),
        "forget": lambda it, a: it.forget(a.fact_id()),
    },
    "Contexts": {
        "save": lambda it, a: it.save("plan", a.text(), **a.owner()),
        "names": lambda it, a: it.names(**a.owner()),
        "load": lambda it, a: it.load("plan", **a.owner()),
        "history": lambda it, a: it.history("plan", **a.owner()),
        "delete": lambda it, a: it.delete("plan", **a.owner()),
    },
    "Memory": MEMORY,
    "MemoryStorage": {
        "recover_memory": lambda it, a: it.recover_memory("role"),
        "add": lambda it, a: it.add(a.message()),
        "search_similar": lambda it, a: it.search_similar(a.like_stored(), k=50),
        "persist": lambda it, a: it.persist(),
        "clean": lambda it, a: it.clean(),
        "role_id": lambda it, a: it.role_id,
        "is_initialized": lambda it, a: it.is_initialized,
    },
    "LongTermMemory": MEMORY
    | {"recover_memory": lambda it, a: it.recover_memory("role"), "persist": lambda it, a: it.persist()},
}
EVERY = [(kind, name) for kind, operations in OPERATIONS.items() for name in operations]
# More often than the rest, so that there is always something to leak.
WRITES = [
    (kind, name) for kind, name in EVERY if name in ("add", "add_many", "remember", "save", "set", "facts")
]


@pytest.mark.parametrize("kind", CLASSES + MIRRORS, ids=lambda kind: kind.__name__)
def test_every_public_name_has_an_operation(kind):
    public = {name for name in dir(kind) if not name.startswith("_")}
    assert public - OPERATIONS[kind.__name__.removeprefix("Async")].keys() == set()


async def finished(result):
    """What a call comes to, once it has been awaited, entered or iterated."""
    if inspect.isawaitable(result):
        return await result
    if inspect.isasyncgen(result):
        return [item async for item in result]
    if inspect.isgenerator(result):
        return list(result)
    if hasattr(result, "__aenter__"):
        async with result as inside:
            return inside
    if hasattr(result, "__enter__"):
        with result as inside:
            return inside
    return result


def reaches(row, user, space, named, *, in_thread):
    """The rule, written apart from the code under test."""
    if space:
        return row.space == space
    if user in USERS:
        return row.user == user or (in_thread and row.host == user)
    return not (row.user or row.space or row.host) and row.visit in (None, *named)


def texts(value):
    return set(re.findall(r"text-\d+\.", repr(value)))


@pytest.mark.parametrize("seed", range(int(os.environ.get("PGMEMORY_TEST_SEEDS", 2))))
def test_no_caller_sees_or_changes_rows_beyond_its_reach(store, url, seed):
    random, succeeded, kinds = Random(seed), Counter(), set()
    steps = [(step, caller) for step in EVERY + 3 * WRITES for caller in CALLERS]
    random.shuffle(steps)
    with psycopg.connect(url, autocommit=True) as db:
        store.ownerless().thread("an earlier visit").add("Hello")  # the steps may happen to begin none
        actor, after = (
            Actor(store, db, random),
            {Row(*row) for row in db.execute(ROWS, {"n": store.namespace})},
        )
        for (kind, operation), (user, space) in steps:
            actor.become(user, space, is_async=random.random() < 0.5)
            try:
                result = asyncio.run(finished(OPERATIONS[kind][operation](actor.target(kind), actor)))
                succeeded[user, space] += 1
            except PgMemoryError as error:
                result = error
            before, after = after, {Row(*row) for row in db.execute(ROWS, {"n": store.namespace})}
            kinds |= {(bool(row.user), bool(row.space), bool(row.visit)) for row in after}
            if user == "operator":
                continue
            step = f"{user} in {space}: {kind}.{operation}"
            # A thread's user also reaches its guests' messages, but only through that thread.
            in_thread = kind in ("Thread", "Memory", "LongTermMemory") or operation in ("using", "recall")
            named = actor.named | {row.visit for row in after - before if operation == "thread"}
            reached = {row for row in before | after if reaches(row, user, space, named, in_thread=in_thread)}
            own = {row for row in reached if not (user and space) or row.user == user}
            if (
                operation == "erase"
            ):  # a thread is disowned, or is no longer listed once its only guest has gone
                assert {row for row in before - after - own if texts(row)} <= {
                    row for row in before if row.host == user or row.text.count(",") == 3
                }, step
            else:
                assert (before ^ after) - own == set(), step
            if kind != "Thread" and operation in (*SEARCHES, "space", "for_user", "ownerless") and not space:
                reached |= {row for row in before if row.space in SPACES.get(user, ())}
            assert not (texts(before - reached) - texts(reached)) & texts(result), step
            if (kind, operation) == ("Store", "count") and isinstance(result, int):
                assert result <= len(reached), step
            if operation == "threads" and isinstance(result, list):
                assert all(
                    (each.user_id, each.space_id) == (actor.sync.user_id, space) for each in result if user
                ), step
    assert min(succeeded.values()) > len(steps) / len(CALLERS) / 3
    assert len(kinds) == 5, "a user's, a space's, a member's, a visitor's and general rows"
