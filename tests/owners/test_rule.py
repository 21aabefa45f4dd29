"""The owner rule, case by case."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from pgmemory import Conflict, InvalidInput, LongTermMemory, MemoryStorage, Message, UserRequirement
from pgmemory.agents import MemoryProvider
from pgmemory.integrations.mcp import create_server
from pgmemory.integrations.openai_agents import PgSession
from pgmemory.transfer import export, import_files
from tests.support import PAST, contents, explained, wait_until


def consume(thread):
    with thread.consume("reader") as unread:
        return unread


READS = {
    "messages": lambda t: t.messages(last=5),
    "count": lambda t: t.count(role="tool"),
    "get": lambda t: t.get("missing"),
    "window": lambda t: t.window(),
    "info": lambda t: t.info(),
    "similar": lambda t: t.similar("secret"),
    "similar with a filter": lambda t: t.similar("secret", role="tool"),
    "search": lambda t: t.search("?"),
    "consume": consume,
    "follow": lambda t: list(t.follow("reader", timeout=0)),
}
WRITES = {
    "add": lambda t: t.add("x"),
    "add again": lambda t: t.add("", id="m"),
    "add_many": lambda t: t.add_many(["x", "y"]),
    "update": lambda t: t.update("m", content="x"),
    "remove": lambda t: t.remove("m"),
    "pop": lambda t: t.pop(),
    "clear": lambda t: t.clear(),
    "set": lambda t: t.set(title="x"),
    "take": lambda t: t.set(user_id="bo"),
    "delete": lambda t: t.delete(),
}


@pytest.mark.parametrize("owner", [{"user_id": "ana"}, {}], ids=["another's", "ownerless"])
def test_every_call_on_a_thread_that_is_not_ones_own_is_a_conflict(store, owner):
    store.thread("t", **owner).add("", id="m")  # with neither a word nor a vector for a search to come across
    before = store.thread("t").info()
    for name, call in (READS | WRITES).items():
        with pytest.raises(Conflict, match="another user" if owner else r"set\(user_id"):
            print(name, call(store.for_user("bo").thread("t")))
    assert store.thread("t").info() == before


@pytest.mark.usefixtures("one_server")
def test_the_check_costs_no_statement(store, url):
    store.thread("t", user_id="ana").add_many([Message("secret", id="m"), Message("x", id="missing")])
    calls = [READS[name] for name in ("messages", "get", "info", "similar", "search")]
    calls += [WRITES[name] for name in ("add", "add_many", "set")]
    with explained(url, store, **{"auto_explain.log_nested_statements": "off"}) as (watched, plan_of):
        for call in calls:
            call(watched.thread("t"))
            plans = [plan_of(lambda: call(each.thread("t"))) for each in (watched, watched.for_user("ana"))]  # noqa: B023
            assert plans[0].count("Query Text") == plans[1].count("Query Text") > 0


def test_a_statement_that_forgets_the_owner_does_not_run(store):
    db = store.for_user("ana")._scope.db
    forgetful = "SELECT content FROM pgmemory.messages"
    for run in (lambda: db.read(forgetful, {}), lambda: db.transaction(lambda s: s.read(forgetful, {}))):
        with pytest.raises(AssertionError, match="no condition on its owner"):
            run()


def test_a_user_takes_an_ownerless_thread_only_while_it_is_empty(store, thread):
    thread.add("gone", expires_at=PAST)
    thread.remove(thread.add("removed").id)
    assert store.thread("t", user_id="ana").messages() == []
    assert store.thread("t", user_id="ana").add("mine").user_id == thread.info().user_id == "ana"


@pytest.mark.usefixtures("one_server")
def test_a_user_who_waited_for_the_lock_does_not_take_a_thread_that_was_filled_meanwhile(
    store, thread, url, db
):
    thread.set(title="Team")
    with psycopg.connect(url) as connection, ThreadPoolExecutor() as pool:
        store.using(connection).thread("t").add("The release is on Monday")
        late = pool.submit(store.thread("t", user_id="ana").add, "Hello")
        wait_until(lambda: db.execute("SELECT FROM pg_locks WHERE NOT granted").fetchall())
        connection.commit()
        assert isinstance(late.exception(), Conflict)


def test_a_guests_message_is_read_with_its_thread_and_otherwise_by_its_own_user(store):
    ana, bo = store.for_user("ana"), store.for_user("bo")
    ana.thread("t").add("host")
    guest = store.thread("t").add("guest", user_id="bo")
    assert contents(ana.thread("t").messages()) == ["host", "guest"]
    assert [contents(each.messages(thread_id="t")) for each in (ana, bo)] == [["host"], ["guest"]]
    for forgery in (lambda t: t.add("x", user_id="bo"), lambda t: t.update(guest.id, content="x")):
        with pytest.raises(InvalidInput, match="guest's message"):
            forgery(ana.thread("t"))


def test_handing_over_takes_along_what_was_derived_and_leaves_guests(store):
    memory = LongTermMemory(store.thread("visit"))
    memory.recover_memory("clerk", watch=UserRequirement)
    memory.add_batch([Message("I moved to Porto"), Message("guest", user_id="bo")])
    said = memory.get()[0]
    store.facts.remember("Lives in Paris", user_id="ana", key="home", valid_from="2020-01-01")
    store.facts.remember("Lives in Porto", key="home", source=said)

    store.thread("visit").set(user_id="ana")
    ana = store.for_user("ana")
    store.facts.remember("Has moved", source=said)  # which was read before it had a user
    assert [message.user_id for message in ana.thread("visit").messages()] == ["ana", "bo"]
    assert contents(ana.facts.current()) == ["Lives in Porto", "Has moved"]
    assert MemoryStorage(store=ana).recover_memory("clerk") == [said]
    assert (
        store.ownerless().facts.history()
        == MemoryStorage(store=store.ownerless()).recover_memory("clerk")
        == []
    )
    with pytest.raises(Conflict, match="another user"):
        store.thread("visit").set(user_id="bo")


def test_a_copy_and_a_fact_expire_with_their_message_and_a_copy_follows_its_edits(store):
    ana, soon = store.for_user("ana"), datetime.now(UTC) + timedelta(hours=1)
    memory = LongTermMemory(ana.thread("t"), storage=MemoryStorage(10**6, store=store))
    memory.recover_memory("clerk", watch=UserRequirement)
    memory.add(Message("The code is 1234", id="m", expires_at=soon))
    assert ana.facts.remember("Has a code", source=memory.get()[0], ttl=10**6).expires_at == soon
    assert memory.recover_memory("clerk")[0].expires_at == soon

    memory.thread.update("m", content="It is hidden")
    assert contents(asyncio.run(memory.memory_storage.search_similar(Message("hidden, it is")))) == [
        "It is hidden"
    ]
    memory.thread.update("m", expires_at=PAST)
    assert memory.recover_memory("clerk") == ana.facts.current() == []


def test_users_who_store_one_message_at_once_each_have_a_copy_and_clear_only_theirs(store):
    shared, names = Message("The same brief"), [f"user {n}" for n in range(6)]
    storages = [MemoryStorage(store=store.for_user(name)) for name in names]
    for storage in storages:
        storage.recover_memory("pm")
    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(lambda storage: storage.add(shared), storages))
    assert not storages[-1].add(shared)
    storages[0].clean()
    assert [storage.recover_memory("pm") for storage in storages] == [[]] + [[shared]] * 5


def test_a_users_store_refuses_other_users_and_the_whole_namespace(store, tmp_path):
    ana = store.for_user("ana")
    for call in (
        lambda: ana.for_user("bo"),
        ana.ownerless,
        lambda: ana.thread("t", user_id="bo"),
        lambda: ana.thread("memory-storage:pm"),
        lambda: ana.messages(user_id=iter(["ana", "bo"])),
        lambda: ana.facts.remember("x", user_id="bo"),
        lambda: ana.facts.remember("x", source=Message("x", user_id="bo")),
        lambda: ana.contexts.load("plan", user_id="bo"),
        lambda: ana.erase(user_id="bo"),
        lambda: ana.erase(whole_namespace=True),
        lambda: ana.with_namespace("other", language="german"),
        lambda: ana.sql("SELECT 1"),
        ana.maintain,
        lambda: export(ana, tmp_path / "out", user_id="bo"),
        lambda: create_server(ana, all_users=True),
    ):
        with pytest.raises(InvalidInput, match="user"):
            call()


def test_a_missing_login_is_refused_wherever_a_user_is_taken(store, tmp_path):
    (tmp_path / "a.csv").write_text("text\nHello\n")
    for call in (
        lambda **user: store.for_user(**user),
        lambda **user: store.thread("t", **user),
        lambda **user: store.aio.thread("t", **user),
        lambda **user: store.thread("t").set(**user),
        lambda **user: store.search("x", **user),
        lambda **user: store.facts.remember("x", **user),
        lambda **user: store.contexts.save("cart", 1, **user),
        lambda **user: store.erase(whole_namespace=True, **user),
        lambda **user: MemoryProvider(store, agent_id="a", **user),
        lambda **user: PgSession("s", store, **user),
        lambda **user: create_server(store, **user),
        lambda **user: import_files(store, tmp_path / "a.csv", **user),
    ):
        with pytest.raises(InvalidInput, match="missing login"):
            call(user_id=None)
    with pytest.raises(InvalidInput, match="every thread"):
        store.similar("x", thread_id=None)
    assert store.thread("t", user_id="ana").add("x", user_id=None).user_id == "ana"


def test_in_sql_a_null_user_matches_nothing(store, thread, db, embedder):
    thread.add_many([Message("hotel", id="m"), Message("hotel", user_id="ana")])
    vector = embedder.embed(["hotel"])[0].tolist()
    for call in (
        "keyword_search(%s, 'hotel'",
        f"similar_to_vector(%s, '{vector}', 'words'",
        "similar_to_message(%s, 't', 'm'",
    ):
        counts = [
            db.execute(f"SELECT count(*) FROM pgmemory.{call}{more})", [store.namespace]).fetchone()[0]
            for more in ("", ", of_user => 'ana'", ", of_user => NULL", ", of_user => ''")
        ]
        assert counts == [1 if "message" in call else 2, 1, 0, 0]


def test_every_view_shows_only_the_stores_namespace(store, cli):
    other = store.with_namespace(f"{store.namespace}'s other")
    for each in (store, other):
        call = {"id": "c", "name": "find"}
        each.thread("t").add(
            "x", role="assistant", sent_from="a", send_to="b", cause_by="Act", tool_calls=[call]
        )
        each.thread("u").add_many(
            ["y", Message("z", role="assistant", send_to="w", usage={"input_tokens": 1})]
        )
        consume(each.thread("t"))
        with suppress(KeyError), each.claim("w", max_attempts=1):
            raise KeyError
        each.facts.remember("x")
        each.thread("u").add("reminded", recalled=each.recall("x"))
        each.items.put(("a",), "k", {})
        storage = MemoryStorage(store=each)
        storage.recover_memory("role")
        storage.add(Message("copy"))
    views = store.sql(
        "SELECT viewname FROM pg_views WHERE schemaname = 'pgmemory' AND viewname <> 'schema_version'"
    )
    assert {"viewname": "live_messages"} in views
    for view in views:
        query = f"SELECT DISTINCT namespace FROM pgmemory.{view['viewname']}"
        assert other.sql(query) == [{"namespace": other.namespace}], query
        assert len(store.sql(query, all_namespaces=True)) > 1
    assert "other" not in cli("sql", query).stdout
    assert "other" in cli("sql", query, "--all-namespaces", "--csv").stdout


def test_the_command_line_acts_as_the_user_that_it_names(store, cli):
    store.thread("t", user_id="ana").add("secret")
    fact = store.facts.remember("secret", user_id="ana")
    for command in (
        ["show", "t"],
        ["tail", "t", "--timeout", "0"],
        ["add", "t", "x"],
        ["facts", "--forget", fact.id],
    ):
        done = cli(*command, "--user", "bo", check=False)
        assert (done.returncode, done.stdout) == (1, "")
    assert (store.count(), store.facts.current()) == (1, [fact])
