"""A word goes in by each way in, spreads to all that is derived, and is taken back by each way out."""

import asyncio
import json

import pytest
from starlette.testclient import TestClient

from pgmemory import MemoryStorage, Message
from pgmemory.agents import MemoryProvider, build_prompt
from pgmemory.integrations.anthropic import PgMemoryTool
from pgmemory.learning import Learned, NewFact
from pgmemory.queries.indexing import words
from pgmemory.repositories.keys import ApiKeys
from pgmemory.transfer import import_files
from pgmemory.web.service.app import create_app
from tests.forgetting.support import days_ago, tables_with
from tests.integrations.test_mcp import caller
from tests.transcripts.drivers import DRIVERS
from tests.transcripts.drivers.scripts import Script

WORD = "zanzibarb"
SAID, QUESTION = f"My code word is {WORD}", "What is my code word?"
OPENING = [{"role": "user", "content": "Good day"}, {"role": "assistant", "content": "Welcome"}]
CHAT = [*OPENING, {"role": "user", "content": SAID}, {"role": "assistant", "content": "Noted"}]


def over_http(store, method, path, body=None):
    key = ApiKeys(store).create(store.namespace, None, read_only=False, name=None)
    with TestClient(create_app(store)) as http:
        headers = {"Authorization": f"Bearer {key}", "X-User-Id": "ana"}
        assert http.request(method, f"/v1{path}", json=body, headers=headers).is_success


def by_import(store, tmp_path, **_):
    (path := tmp_path / "chat.jsonl").write_text(json.dumps({"messages": CHAT}))
    import_files(store, path, user_id="ana")


def by_provider(store, **_):
    provider = MemoryProvider(store, user_id="ana", extractor=lambda turn: [turn[0].content])
    for request, reply in (CHAT[:2], CHAT[2:]):
        asyncio.run(provider.invoked(request, reply, thread_id="chat"))


def by_driver(driver):
    def plant(store, **_):
        client = driver(store, Script("Welcome", "Noted"))
        for text in ("Good day", SAID):
            client.say(text)

    return plant


WAYS_IN = {
    "add": lambda store, **_: store.thread("chat", user_id="ana").add_many(CHAT),
    "record": lambda store, **_: store.thread("chat", user_id="ana").record(CHAT),
    "SQL": lambda call, **_: [call("add_message", "chat", *turn.values(), user_id="ana") for turn in CHAT],
    "HTTP": lambda store, **_: over_http(store, "POST", "/threads/chat/messages", {"messages": CHAT}),
    "import": by_import,
    "provider": by_provider,
    **{driver.__name__: by_driver(driver) for driver in DRIVERS},
}


def learner(batch):
    """It repeats all that it is shown: in a fact, in another's metadata, and in the summary."""
    told = [m for m in batch.messages if WORD in m.content]
    said = [m for m in batch.messages if m.role == "user"]
    return Learned(
        [NewFact(f"Has the code word {WORD}", m) for m in told]
        + [NewFact("Is a customer", m, metadata={"code": WORD} if m in told else None) for m in said],
        summary=" ".join([batch.summary or "Summary:", *(m.content for m in batch.messages)]),
    )


def spread(store, said):
    """What a deployment does with a message."""
    ana = store.for_user("ana")
    store.learn(learner)
    ana.thread(said.thread_id).add("Thank you")
    store.learn(learner)
    storage = MemoryStorage(store=ana)
    storage.recover_memory("clerk")
    storage.add(said)
    # Another conversation is reminded of it, and stores the prompt that it was sent.
    later = ana.thread("later", agent_id=said.agent_id)
    later.add(QUESTION)
    prompt = asyncio.run(build_prompt(later, max_tokens=2000, memory=MemoryProvider(ana)))
    assert WORD in repr(prompt)
    later.record([*prompt, {"role": "assistant", "content": "I may not say"}])
    assert store.learn(lambda batch: float(repr(batch.facts)[-400:] + WORD * any(batch.facts)))["failed"]


def expire(store, thread, said):
    thread.update(said.id, expires_at=days_ago(1))
    store.maintain()


def retire(store, thread, said):
    thread.update(said.id, created_at=days_ago(100))
    store.set_retention(days=90)
    store.maintain()


def forget(store, thread, said):
    for fact in store.facts.current():
        if WORD in fact.content:
            assert store.for_user("ana").facts.forget(fact.id)


def withdraw(store, thread, said):
    thread.record([*thread.messages(before=said), Message("Never mind")])


WAYS_OUT = {
    "remove": lambda store, thread, said: thread.remove(said.id),
    "pop": lambda store, thread, said: [thread.pop() for _ in thread.messages(after=said.seq - 1)],
    "truncate": lambda store, thread, said: thread.truncate(after=said.seq - 1),
    "edit": lambda store, thread, said: thread.update(said.id, content="My code word is [hidden]"),
    "replace": lambda store, thread, said: thread.add_many(
        [Message("Hidden", id=said.id)], replacing=[said.id]
    ),
    "clear": lambda store, thread, said: thread.clear(facts=True),
    "delete": lambda store, thread, said: thread.delete(facts=True),
    "MCP": lambda store, thread, said: caller(store, user_id="ana")(
        "forget", id=said.id, thread_id=thread.id
    ),
    "HTTP": lambda store, thread, said: over_http(
        store, "DELETE", f"/threads/{thread.id}/messages/{said.id}"
    ),
    "expiry": expire,
    "retention": retire,
    "erase": lambda store, thread, said: store.erase(user_id="ana"),
    "erase the namespace": lambda store, thread, said: store.erase(whole_namespace=True),
    "forget": forget,
    "withdraw": withdraw,
}


def require_unseen(store):
    ana = store.for_user("ana")
    shown = [ana.recall(query, max_distance=2).text for query in (QUESTION, WORD)]
    shown += [thread.summary() for thread in store.threads()]
    assert WORD not in repr([*shown, caller(store, user_id="ana")("recall", query="")])


# What comes in is a row like any other, so each way in takes a third of the ways out, and `add` takes them all.
@pytest.mark.parametrize("way_in", WAYS_IN)
def test_a_message_is_gone_from_everything(store, db, call, tmp_path, way_in):
    place = list(WAYS_IN).index(way_in)
    for way_out in list(WAYS_OUT)[place % 3 :: 3] if place else WAYS_OUT:
        WAYS_IN[way_in](store=store, call=call, tmp_path=tmp_path)
        [said] = store.messages(contains=WORD)
        spread(store, said)
        assert tables_with(db, store.namespace, WORD) >= {"facts", "assertions", "summaries", "learning"}

        WAYS_OUT[way_out](store, store.thread(said.thread_id, user_id="ana"), said)
        left = tables_with(db, store.namespace, WORD)
        assert left == {"withdraw": {"messages"}, "forget": left}.get(way_out, set()), way_out
        require_unseen(store)
        store.learn(learner)
        require_unseen(store)
        store.erase(whole_namespace=True)


@pytest.mark.parametrize(
    "way_out", [name for name in WAYS_OUT if name not in ("forget", "withdraw", "retention")]
)
def test_a_memory_file_is_gone_with_its_versions(store, db, way_out):
    tool = PgMemoryTool(store, user_id="ana")
    tool.call({"command": "create", "path": "/memories/a", "file_text": f"{SAID}, I think"})
    tool.call({"command": "str_replace", "path": "/memories/a", "old_str": ", I think", "new_str": ""})
    tool.call({"command": "rename", "old_path": "/memories/a", "new_path": "/memories/b"})
    assert (tool.history("/memories/a"), len(tool.history("/memories/b"))) == ([], 2)
    if way_out in ("HTTP", "replace"):  # the first needs its id escaped, and the second is how the tool edits
        tool.call({"command": "delete", "path": "/memories/b"})
    else:
        [file] = store.messages(contains=WORD)
        WAYS_OUT[way_out](store, store.thread(file.thread_id, user_id="ana"), file)
    assert tables_with(db, store.namespace, WORD) == set()


@pytest.mark.parametrize("erases", [False, True])
@pytest.mark.parametrize("way_in", ["MCP", "HTTP", "SQL"])
def test_a_fact_with_no_source_is_gone_from_everything(store, db, call, way_in, erases):
    ana = caller(store, user_id="ana")
    {
        "MCP": lambda: ana("remember", content=SAID),
        "HTTP": lambda: over_http(store, "POST", "/facts", {"content": SAID}),
        "SQL": lambda: call("remember", SAID, user_id="ana"),
    }[way_in]()
    store.thread("chat", user_id="ana").add("Hello")
    assert store.learn(lambda batch: float(batch.facts[0].content))["failed"]
    assert tables_with(db, store.namespace, WORD) == {"facts", "learning"}
    store.erase(user_id="ana") if erases else ana("forget", id=store.facts.current()[0].id)
    assert tables_with(db, store.namespace, WORD) == set()


def test_the_word_counts_lose_it_too(store, db, monkeypatch):
    monkeypatch.setattr(words, "SCORED_ROWS", 100)
    thread = store.thread("chat")
    thread.add_many(["my note"] * 150 + [f"{SAID} note"] * 6)
    store.maintain()
    assert "word_stats" in tables_with(db, store.namespace, WORD)
    thread.truncate(after=150)
    assert (
        tables_with(db, store.namespace, WORD),
        "word_stats" in tables_with(db, store.namespace, "note"),
    ) == (set(), True)


def test_a_jobs_error_goes_when_the_job_is_redacted(store, db):
    job = store.thread("jobs").add(SAID, send_to="clerk")
    with pytest.raises(ValueError, match=WORD), store.claim("clerk") as claimed:
        float(claimed.content)
    assert "deliveries" in tables_with(db, store.namespace, WORD)
    store.thread("jobs").update(job.id, content="Hidden")
    assert tables_with(db, store.namespace, WORD) == set()
