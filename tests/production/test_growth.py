"""Work that must stay flat beside ten times the rows. It is counted in pages and statements, never in time."""

import psycopg
import pytest
import sqlalchemy

import pgmemory
from pgmemory import Message
from pgmemory.learning import Learned
from pgmemory.web.dashboard import reports
from tests.production.servers import run_sql
from tests.support import WordEmbedder

READ = "SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class WHERE relnamespace = 'pgmemory'::regnamespace"
KILL = """DO $$ BEGIN LOOP
    PERFORM pgmemory.fail('default', receipt) FROM pgmemory.claim('default', 'worker', max_attempts => 1);
    EXIT WHEN NOT FOUND; END LOOP; END $$"""


def pages(store, call):
    run_sql(store.url, "VACUUM ANALYZE")
    with psycopg.connect(store.url) as connection:
        [(before,)] = connection.execute(READ)
        call(store.using(connection), connection)
        [(after,)] = connection.execute(READ)
        connection.rollback()
    return int(after - before)


def jobs(store, numbers):
    store.for_user("bob").thread("jobs").add_many(Message(f"Job {n}", send_to="worker") for n in numbers)


def dead_jobs(store, numbers):
    jobs(store, numbers)
    run_sql(store.url, KILL)


def claim(arguments):
    return lambda _, connection: connection.execute(f"SELECT pgmemory.claim('default', {arguments})")


def versions(**key):
    def grow(store, numbers):
        for n in numbers:
            replace_current(store, content=f"Is at step {n}", **key)

    return grow


def replace_current(store, connection=None, content="Has finished", **key):
    facts = store.for_user("ana").facts
    facts.remember(content, replaces=next((fact.id for fact in facts.current()), None), **key)


def users_facts(store, numbers):
    store.facts.remember("Refunds take 30 days")
    statement = "SELECT pgmemory.remember('default', 'Asked about refunds', 'user' || n) FROM generate_series({}, {}) n"
    run_sql(store.url, statement.format(numbers.start, numbers.stop - 1))


def users_messages(store, numbers):
    store.thread("general").add("Refunds take 30 days", id="one")
    store.for_user("ana").thread("own").add("What about my refunds?", id="one")
    store.space("help").thread("space").add("Ask about refunds", id="one")
    store.for_user("bob").thread("talk").add_many(f"Refunds, part {n} of many" for n in numbers)
    store.maintain()


def calls(store, numbers):
    call = [{"id": "c", "name": "look", "arguments": {}}]
    turns = (
        (Message(role="assistant", tool_calls=call), Message("Seen", role="tool", tool_call_id="c"))
        for _ in numbers
    )
    store.thread().add_many(message for turn in turns for message in turn)


def item(store, numbers):
    store.items.put(
        ("cache",), "page", {"n": 1}, texts=" ".join(f"w{n}q" for n in range(numbers.stop)), ttl=3600
    )


def first_calls(store, _):
    assert store.sql(
        reports._CALLS, {"namespace": "default", "name": None, "state": None, "limit": 51, "offset": 0}
    )


CASES = {
    "retry": (dead_jobs, 100, lambda s, _: s.retry("worker", s.thread("jobs").messages(last=1)[0])),
    "dead letters": (dead_jobs, 200, lambda s, _: s.dead_letters(limit=10)),
    "another's dead letters": (
        dead_jobs,
        100,
        lambda s, _: s.for_user("ana").dead_letters("worker", limit=10),
    ),
    "a user's claim": (jobs, 200, claim("'worker', of_user => 'ana'")),
    "a space's claim": (jobs, 200, claim("'worker', in_spaces => '{help}'")),
    "a general claim": (jobs, 200, claim("'worker', ownerless => true")),
    "a claim in a thread": (jobs, 200, claim("'other', in_thread => 'jobs', claim_id => gen_random_uuid()")),
    "replacing by key": (versions(key="status"), 30, replace_current),
    "replacing with no key": (versions(), 30, replace_current),
    "a general recall, beside facts": (users_facts, 300, lambda s, _: s.recall("refunds")),
    "a visitor's recall, beside facts": (
        users_facts,
        300,
        lambda s, _: s.ownerless().recall("refunds", outside="v"),
    ),
    "a general recall": (users_messages, 2100, lambda s, _: s.recall("refunds")),
    "a visitor's recall": (users_messages, 2100, lambda s, _: s.ownerless().recall("refunds", outside="v")),
    "erasing a user": (users_messages, 2100, lambda s, _: s.erase(user_id="ana")),
    "erasing a space": (users_messages, 2100, lambda s, _: s.erase(space_id="help")),
    "reading an item": (item, 500, lambda s, _: s.items.get(("cache",), "page")),
    "the calls page": (calls, 200, first_calls),
}


@pytest.mark.parametrize("case", CASES)
def test_ten_times_the_rows_cost_about_as_many_pages(url, case):
    grow, small, call = CASES[case]
    with pgmemory.connect(url, embedder=None) as store:
        grow(store, range(small))
        few = pages(store, call)
        grow(store, range(small, 10 * small))
        many = pages(store, call)
    print(case, few, many)
    assert many < 1.5 * few + 30, (few, many)


def test_an_idle_round_makes_as_many_statements_for_many_namespaces(url):
    counts, statements = [], []

    class Counting(psycopg.Connection):
        def wait(self, *arguments, **options):
            statements.append(1)
            return super().wait(*arguments, **options)

    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: Counting.connect(url))
    with pgmemory.connect(engine, embedder=WordEmbedder(dimensions=8)) as store:
        for numbers in range(3), range(3, 30):
            for n in numbers:
                store.with_namespace(f"tenant{n}").thread().add("Hello")
                store.with_namespace(f"tenant{n}").learn(lambda batch: Learned())
            maintainer = pgmemory.Maintainer(store, lambda batch: Learned(), all_namespaces=True)
            maintainer.round()
            # It lists the namespaces again after a pause, which a slow round may or may not outlast.
            maintainer._rounds._not_before["namespaces"] = float("inf")
            statements.clear()
            maintainer.round()
            counts.append(len(statements))
        with pgmemory.connect(url, embedder=None) as plain:
            plain.with_namespace("tenant7").thread().add("This has no vector")
        assert maintainer.round()["embedded"] == 1
        maintainer.stop()
    engine.dispose()
    assert counts[1] <= counts[0] + 3 < 20
