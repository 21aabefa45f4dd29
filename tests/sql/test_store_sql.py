import asyncio
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
import sqlalchemy as sa

import pgmemory
from pgmemory import InvalidInput, Unavailable, tables
from tests.support import wait_until, with_settings

STATE = """
SELECT pg_backend_pid(), current_setting('work_mem'), current_setting('statement_timeout'),
       current_setting('transaction_read_only'), current_setting('TimeZone'), current_setting('enable_seqscan'),
       (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())"""
MEDDLING = "SELECT set_config('work_mem', '77MB', false), pg_advisory_lock(7), pg_advisory_lock_shared(8, 9)"


def one(store, statement, params=None):
    [row] = store.sql(statement, params)
    return tuple(row.values())


@pytest.fixture
def engine(url):
    """An application's own, with one connection and settings unlike ours."""
    options = "-c TimeZone=Asia/Tokyo -c IntervalStyle=iso_8601"
    engine = sa.create_engine(
        "postgresql+psycopg://",
        creator=lambda: psycopg.connect(with_settings(url, options=options)),
        pool_size=1,
        max_overflow=0,
    )
    yield engine
    engine.dispose()


def test_rows_are_dicts_from_this_namespace_unless_all_are_asked_for(store, thread):
    thread.add("here", metadata={"n": 1})
    store.with_namespace(store.namespace + "-2").thread("t").add("there")
    query = (
        "SELECT content, metadata FROM pgmemory.live_messages WHERE namespace LIKE :ours || '%' ORDER BY 1;"
    )
    assert store.sql(query, {"ours": store.namespace}) == [{"content": "here", "metadata": {"n": 1}}]
    assert store.sql(query, {"ours": store.namespace}, all_namespaces=True) == [
        {"content": "here", "metadata": {"n": 1}},
        {"content": "there", "metadata": {}},
    ]


def test_percent_and_colon_are_harmless_without_parameters(store):
    assert one(store, "SELECT 7 % 4, '100%s', ':name', '1'::int, (ARRAY[4, 5])[1:n] FROM abs(1) n") == (
        3, "100%s", ":name", 1, [4],
    )  # fmt: skip


@pytest.mark.parametrize(
    ("statement", "params"),
    [
        ("SELECT :a::int % 4, :b, :a", {"a": 7, "b": "it's", "unused": object()}),
        ("SELECT %(a)s::int % 4, %(b)s, %(a)s", {"a": 7, "b": "it's"}),
        ("SELECT %s % 4, %s, %s", [7, "it's", 7]),
        ("SELECT $1 % 4, $2, $1", (7, "it's")),
        (sa.text("SELECT :a % 4, :b, :a"), {"a": 7, "b": "it's"}),
    ],
)
def test_each_style_of_parameter(store, statement, params):
    assert one(store, statement, params) == (3, "it's", 7)


def test_strings_comments_and_slices_hold_no_parameters(store):
    statement = r"""/* :x /* it's */ :x */ -- :x
        SELECT ':x%', E'\':x', $$:x$$, $q$ $$ :x$q$, :a AS ":x", (ARRAY[:a, 2])[:n] FROM abs(1) n"""
    assert one(store, statement, {"a": 1}) == (":x%", "':x", ":x", " $$ :x", 1, [1])


def test_dicts_tuples_and_naive_times_are_sent_as_expected(store):
    params = {"json": {"n": 1}, "names": ("a", "b"), "time": datetime.fromisoformat("2024-05-17T12:00")}
    assert one(store, "SELECT :json -> 'n', 'b' = ANY(:names), :time", params) == (
        1, True, datetime(2024, 5, 17, 12, tzinfo=UTC),
    )  # fmt: skip


def test_a_core_select_with_lists_json_and_vectors(store, thread, embedder):
    thread.add("100% hotel", metadata={"kind": "stay"})
    thread.add("flight", role="assistant", metadata={"kind": "trip"})
    m, e = tables.messages, tables.embeddings
    query = (
        sa.select(m.c.content, (m.c.seq % 2).label("odd"), m.c.metadata["kind"].astext.label("kind"))
        .join(e)
        .where(m.c.namespace == sa.bindparam("tenant"), m.c.role.in_(["user", "assistant"]))
        .order_by(e.c.embedding.cosine_distance(embedder.embed(["flight"])[0]))
    )
    params = {"tenant": store.namespace}
    assert [row["content"] for row in store.sql(query, params)] == ["flight", "100% hotel"]
    narrowed = query.where(
        m.c.metadata.contains({"kind": "stay"}), m.c.content.contains("%", autoescape=True)
    )
    assert store.sql(narrowed, params) == [{"content": "100% hotel", "odd": 1, "kind": "stay"}]
    with pytest.raises(InvalidInput, match="tenant"):
        store.sql(query)


def test_columns_with_one_name_are_all_kept(store):
    assert store.sql("SELECT 1 AS n, 2 AS n, 3 AS n_2") == [{"n": 1, "n_3": 2, "n_2": 3}]


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM pgmemory.messages WHERE namespace = :ours",
        "WITH gone AS (DELETE FROM pgmemory.messages WHERE namespace = :ours RETURNING 1) SELECT * FROM gone",
        "EXPLAIN ANALYZE DELETE FROM pgmemory.messages WHERE namespace = :ours",
        "SELECT pgmemory.add_message(:ours, 't', 'user', 'more')",
        "SELECT 1 INTO scratch",
        "/* SELECT /* */ SELECT */ COMMIT",
        "PREPARE kept AS SELECT 1",
        "COPY (SELECT 1) TO STDOUT",
        "SET work_mem = '77MB'",
        sa.delete(tables.messages).where(tables.messages.c.namespace == sa.bindparam("ours")),
    ],
)
def test_it_changes_nothing(store, thread, statement):
    thread.add("kept")
    with pytest.raises(InvalidInput, match="read-only"):
        store.sql(statement, {"ours": store.namespace})
    assert thread.count() == 1


def test_a_second_statement_is_refused_before_the_first_runs(store, thread):
    thread.add("kept")
    with pytest.raises(InvalidInput, match="one statement"):
        store.sql(
            f"SELECT 1 / 0; COMMIT; DELETE FROM pgmemory.messages WHERE namespace = '{store.namespace}'"
        )
    assert thread.count() == 1
    assert one(store, "SELECT ';' ; -- the end") == (";",)


@pytest.mark.parametrize(
    ("statement", "params", "complaint"),
    [
        (" -- nothing", None, "empty"),
        (None, None, "must be a string"),
        ("SELECT 1\x00, 2", None, "NUL"),
        ("SELECT * FORM x", None, "syntax error"),
        ("SELECT * FROM live_messages", None, "pgmemory.live_messages"),
        ("SELECT contnet FROM pgmemory.live_messages", None, 'Perhaps you meant .*content"'),
        ("SELECT 1 / 0", None, "division by zero"),
        ("SELECT 'infinity'::timestamptz", None, "too large"),
        ("SELECT :a, :b", {"a": 1}, "params has no 'b'"),
        ("SELECT %s, %s", [1], "2 %s, but params has 1"),
        ("SELECT $1::int, $2::int", [1], "parameters do not fit"),
        ("SELECT %s", "text", "a dict or a list"),
        ("SELECT %s", [object()], "cannot adapt"),
        ("SELECT %s", ["\ud800"], "surrogate"),
        ("SELECT %s", ["\x00"], "NUL"),
    ],
)
def test_a_mistake_gets_one_line_and_the_store_goes_on(store, caplog, statement, params, complaint):
    with pytest.raises(InvalidInput, match=complaint) as raised:
        store.sql(statement, params)
    assert "\n" not in str(raised.value)
    assert not caplog.records
    assert one(store, "SELECT 1") == (1,)


def test_a_slow_query_is_stopped(store):
    with pytest.raises(Unavailable, match=r"stopped after 0\.05 s"):
        store.sql("SELECT pg_sleep(60)", timeout=0.05)
    assert one(store, "SHOW statement_timeout") == ("30s",)
    assert store.sql("SHOW statement_timeout", timeout=None) == [{"statement_timeout": "0"}]


def test_it_plans_as_psql_would(store):
    assert one(store, "SHOW enable_seqscan") == ("on",)


def test_nothing_stays_on_an_applications_connection(engine):
    def state():
        with engine.connect() as connection:
            return connection.exec_driver_sql(STATE).one()

    with pgmemory.connect(engine, embedder=None) as store:
        before = state()
        store.sql(MEDDLING)
        assert state() == before
        with pytest.raises(InvalidInput):
            store.sql(f"{MEDDLING}, 1 / (random() * 0)::int")
        assert state() == before
        assert one(store, "SELECT '2024-05-17 23:00Z'::timestamptz::date::text, interval '1 day'") == (
            "2024-05-17",
            timedelta(days=1),
        )


@pytest.mark.usefixtures("one_server")
def test_under_using_it_sees_the_transaction_and_leaves_it_whole(url, store):
    count = "SELECT count(*) FROM pgmemory.live_messages WHERE namespace = %s"
    with psycopg.connect(url) as connection:
        joined = store.using(connection)
        joined.thread("t").add("uncommitted")
        before = connection.execute(STATE).fetchall()
        assert (one(joined, count, [store.namespace]), one(store, count, [store.namespace])) == ((1,), (0,))
        joined.sql(MEDDLING)
        for mistake in ("SELECT 1 / 0", "COMMIT", "SELECT 1; COMMIT"):
            with pytest.raises(InvalidInput):
                joined.sql(mistake)
        assert connection.execute(STATE).fetchall() == before
        joined.thread("t").add("still writable")
        assert store.count() == 0
    assert store.count() == 2


def test_the_callers_own_advisory_lock_is_kept(db, store):
    db.execute("SELECT pg_advisory_lock(41)")
    store.using(db).sql("SELECT 1")
    assert db.execute("SELECT pg_advisory_unlock(41)").fetchone() == (True,)


def test_cancelling_the_async_call_stops_the_query(store, db, namespace):
    def running():
        query = "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND strpos(query, %s) > 0"
        return db.execute(query, [namespace]).fetchall()

    async def main():
        task = asyncio.create_task(store.aio.sql(f"SELECT pg_sleep(100), '{namespace}'", timeout=None))
        await asyncio.to_thread(wait_until, running)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return await store.aio.sql("SELECT 1 AS n")

    assert asyncio.run(main()) == [{"n": 1}]
    wait_until(lambda: not running(), 10)
