"""A renewal that is under way when its block ends gets in nobody's way."""

import psycopg
import pytest

import pgmemory
from pgmemory import Message
from tests.support import contents, wait_until

SLOW_RENEWALS = """
CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF current_query() LIKE '%SET lease_until = statement_timestamp() +%' THEN PERFORM pg_sleep(0.5); END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER linger BEFORE UPDATE ON pgmemory.cursors EXECUTE FUNCTION linger();
CREATE TRIGGER linger AFTER UPDATE ON pgmemory.deliveries EXECUTE FUNCTION linger()"""
RENEWING = """
SELECT FROM pg_stat_activity
WHERE datname = current_database() AND state = 'active' AND query LIKE '%SKIP LOCKED%' AND pid <> pg_backend_pid()"""


@pytest.fixture
def store(empty_url):
    with pgmemory.connect(empty_url, embedder=None) as store:
        yield store


@pytest.fixture
def db(store, empty_url):
    with psycopg.connect(empty_url, autocommit=True) as connection:
        connection.execute(SLOW_RENEWALS)
        yield connection


def await_renewal(db):
    wait_until(lambda: db.execute(f"{RENEWING} AND wait_event = 'PgSleep'").fetchall())


def test_no_renewal_outlasts_its_batch_and_hides_the_next(thread, db):
    thread.add_many(["first", "second"])
    with thread.consume("w", limit=1, lease=4):
        await_renewal(db)
    assert db.execute(RENEWING).fetchall() == []
    with thread.consume("w") as batch:
        assert contents(batch) == ["second"]


@pytest.mark.parametrize(
    ("error", "left"), [(KeyError, (1, "KeyError", None)), (KeyboardInterrupt, (0, None, None))]
)
def test_a_claim_in_a_transaction_is_given_back_during_a_renewal(store, thread, db, error, left):
    def work():
        await_renewal(db)
        raise error

    thread.add(Message("Book it", send_to="w"))
    with pytest.raises(error), store.transaction() as atomic, atomic.claim("w", lease=4):
        work()
    assert db.execute("SELECT attempts, error, lease_id FROM pgmemory.deliveries").fetchall() == [left]
