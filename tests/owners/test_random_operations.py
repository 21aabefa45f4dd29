"""Three users, nobody and the operator call every public method at random. No user reaches another's rows."""

import asyncio
import inspect
import re
from collections import Counter
from random import Random

import psycopg
import pytest

import pgmemory
from pgmemory import LongTermMemory, Memory, MemoryStorage, Message, PgMemoryError, UserRequirement, aio
from pgmemory.learning import Learned

USERS = ["ana", "bo", "cy"]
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

# Each row, with its owner, and for a message the owner of its thread. An ownerless thread that is empty is
# anyone's to take, and a storage's own row is only a counter. A fact that cites another's message goes with it.
ROWS = """
WITH m AS (
    SELECT m.*, t.user_id AS host FROM pgmemory.messages m
    JOIN pgmemory.threads t ON (t.namespace, t.id) = (m.namespace, m.thread_id) WHERE m.namespace = %(n)s
), t AS (
    SELECT * FROM pgmemory.threads t WHERE namespace = %(n)s AND kind = 'conversation'
      AND (user_id IS NOT NULL OR id IN (SELECT thread_id FROM m))
)
SELECT user_id, CASE WHEN user_id <> host THEN host END, (thread_id, seq, id, content, user_id, expires_at)::text FROM m
UNION ALL SELECT user_id, NULL, t::text FROM t
UNION ALL SELECT t.user_id, NULL, (c.thread_id, c.consumer, c.seq)::text
          FROM pgmemory.cursors c JOIN t ON (t.namespace, t.id) = (c.namespace, c.thread_id)
UNION ALL SELECT user_id, NULL, (id, content, valid_to, expires_at)::text FROM pgmemory.facts
          WHERE namespace = %(n)s AND (source_message_id IS NULL OR source_user_id IS NOT DISTINCT FROM user_id)
UNION ALL SELECT nullif(user_id, ''), NULL, c::text FROM pgmemory.contexts c WHERE namespace = %(n)s"""


class Actor:
    """Every text that it writes is `text-N`, and the tables say whose that is."""

    def __init__(self, root, db, random):
        self.root, self.db, self.random, self.written = root, db, random, 0

    def become(self, name, is_async):
        store = (
            self.root.for_user(name)
            if name in USERS
            else self.root.ownerless()
            if name is None
            else self.root
        )
        self.sync, self.store = store, store.aio if is_async else store

    def pick(self, *choices):
        return self.random.choice(choices)

    def text(self):
        self.written += 1
        return f"text-{self.written}."

    def owner(self):
        return self.pick({}, {}, {}, {"user_id": self.pick(*USERS)})

    def filters(self):
        return self.owner() | self.pick({}, {}, {"thread_id": self.thread_id()}, {"role": "user"})

    def thread_id(self):
        return self.pick(*"aabbccdde", "memory-storage:role")

    def message(self):
        return Message(
            self.text(), id=self.pick(None, self.message_id()), send_to=self.pick(None, "x"), **self.owner()
        )

    def message_id(self):
        return self.pick("1", "2")

    def stored(self):
        """Anyone's message, as if it had leaked by other means."""
        return self.pick(self.message(), *self.root.messages(last=5))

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
        "for_user": lambda it, a: it.for_user(a.pick(*USERS)).messages(),
        "ownerless": lambda it, a: it.ownerless().messages(),
        "thread": lambda it, a: it.thread(**a.owner()).add(a.message()),
        "threads": lambda it, a: it.threads(**a.owner()),
        "thread_infos": lambda it, a: it.thread_infos(**a.owner()),
        "recall": lambda it, a: it.recall("text", **a.owner(), **a.pick({}, {"within": a.thread_id()})),
        "embed": lambda it, a: it.embed("text"),
        "engine": lambda it, a: it.engine,
        "namespaces": lambda it, a: it.namespaces(),
        "stats": lambda it, a: it.stats(),
        "with_namespace": lambda it, a: it.with_namespace(it.namespace).messages(),
        "using": lambda it, a: it.using(a.db).thread(a.thread_id()).messages(),
        "sql": lambda it, a: it.sql("SELECT content FROM pgmemory.live_messages"),
        "maintain": lambda it, a: it.maintain(),
        "learn": lambda it, a: it.learn(lambda batch: Learned(summary=batch.messages[-1].content)),
        "retry_learning": lambda it, a: it.retry_learning(),
        "erase": lambda it, a: it.erase(**a.pick(a.owner(), {"whole_namespace": it.user_id is not None})),
        "close": lambda it, a: it.with_namespace(it.namespace).close(),
        "items": lambda it, a: it.items.search(),
        "transaction": lambda it, a: it.transaction(),
        "facts": lambda it, a: it.facts.history(),
        "contexts": lambda it, a: it.contexts.history("plan"),
        "aio": lambda it, a: a.sync.aio.messages(),
        **dict.fromkeys(["url", "namespace", "user_id"], lambda it, a: (it.url, it.namespace, it.user_id)),
    },
    "Thread": READS
    | {
        "add": lambda it, a: it.add(a.message()),
        "add_many": lambda it, a: it.add_many([a.message(), a.message()]),
        "get": lambda it, a: it.get(a.message_id()),
        "update": lambda it, a: it.update(a.message_id(), content=a.text(), **a.owner()),
        "remove": lambda it, a: it.remove(a.message_id()),
        "truncate": lambda it, a: it.truncate(after=a.message_id()),
        "pop": lambda it, a: it.pop(),
        "clear": lambda it, a: it.clear(),
        "narrowed": lambda it, a: it.narrowed(**a.pick(a.owner(), {"ownerless": True})).messages(),
        "facts": lambda it, a: it.facts.history(),
        "namespace": lambda it, a: it.namespace,
        "exchanges": lambda it, a: it.exchanges(100),
        "summary": lambda it, a: it.summary(),
        "window": lambda it, a: it.window(last=9),
        "info": lambda it, a: it.info(),
        "set": lambda it, a: it.set(title=a.text(), **a.owner()),
        "delete": lambda it, a: it.delete(),
        "consume": lambda it, a: it.consume(a.pick("x", "y")),
        "follow": lambda it, a: it.follow(a.pick("x", "y"), timeout=0),
        **dict.fromkeys(["id", "user_id", "agent_id"], lambda it, a: (it.id, it.user_id, it.agent_id)),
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
WRITES = [(kind, name) for kind, name in EVERY if name in ("add", "add_many", "remember", "save", "set")]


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


@pytest.mark.parametrize("seed", range(3))
def test_no_user_sees_or_changes_anothers_rows(store, url, seed):
    random, succeeded = Random(seed), Counter()
    steps = [(step, name) for step in EVERY + 4 * WRITES for name in [*USERS, None, "operator"]]
    random.shuffle(steps)
    with psycopg.connect(url, autocommit=True) as db:
        actor, after = Actor(store, db, random), []
        for (kind, operation), name in steps:
            actor.become(name, is_async=random.random() < 0.5)
            try:
                result = asyncio.run(finished(OPERATIONS[kind][operation](actor.target(kind), actor)))
                succeeded[name] += 1
            except PgMemoryError as error:
                result = error
            before, after = after, db.execute(ROWS, {"n": store.namespace}).fetchall()
            if name == "operator":
                continue
            step = f"{name}: {kind}.{operation}"
            # A thread's user also reaches its guests' messages, but only through that thread.
            hosts = (
                {name} - {None}
                if kind in ("Thread", "Memory", "LongTermMemory") or operation == "using"
                else set()
            )
            others = [row for row in before if row[0] != name and row[1] not in hosts]
            # An ownerless thread's row is shared with nobody's writes, and erasing a host disowns a thread.
            changed = {row[2] for row in others} - {row[2] for row in after}
            if operation == "erase":  # ROWS no longer lists an ownerless thread that only this guest wrote in
                threads = db.execute(
                    "SELECT t::text FROM pgmemory.threads t WHERE namespace = %s", [store.namespace]
                )
                changed -= {row for (row,) in threads}
            assert not changed, step
            added = {row for row in after if row[0] != name} - set(before)
            assert not [row for row in added if operation != "erase"], step
            secrets = set(re.findall(r"text-\d+\.", repr(others))) - set(
                re.findall(r"text-\d+\.", repr([row for row in before if row not in others]))
            )
            assert not secrets & set(re.findall(r"text-\d+\.", repr(result))), step
            if isinstance(result, list):
                assert all(item.user_id == name for item in result if isinstance(item, pgmemory.Thread)), step
            if (kind, operation) == ("Store", "count") and isinstance(result, int):
                assert result <= sum(row[0] == name for row in before), step
    assert min(succeeded[name] for name in [*USERS, None]) > len(steps) / 5 / 3
