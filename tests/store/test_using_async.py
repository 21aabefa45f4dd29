import asyncio
from contextlib import asynccontextmanager

import asyncpg
import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from pgmemory import Conflict, InvalidInput
from tests.support import contents, wait_until


@pytest.fixture(params=["psycopg", "connection", "session"])
def caller(request, url):
    """Opens one of the three kinds, and gives it with a function that runs SQL on it."""

    @asynccontextmanager
    async def opened():
        if request.param == "psycopg":
            async with await psycopg.AsyncConnection.connect(url) as connection:
                yield connection, connection.execute
            return
        engine = create_async_engine(
            "postgresql+psycopg://", async_creator=lambda: psycopg.AsyncConnection.connect(url)
        )
        async with engine.connect() if request.param == "connection" else AsyncSession(engine) as each:
            yield each, lambda statement: each.execute(text(statement))
        await engine.dispose()

    return opened


def test_memory_commits_and_rolls_back_with_the_caller(store, caller):
    async def main():
        async with caller() as (connection, execute):
            joined = store.aio.using(connection)
            thread = joined.thread("t")
            await thread.add("dropped")
            await connection.rollback()
            for _ in range(8):  # often enough for either side to prepare it
                await execute("SELECT 1")
                await thread.count()
            await asyncio.gather(
                *(thread.add("kept", id=str(n)) for n in range(20)), joined.facts.remember("A fact")
            )
            with pytest.raises(Conflict):
                await thread.add("other", id="1")
            assert (await thread.count(), store.count()) == (20, 0)
            await connection.commit()
            for blocking in (lambda: store.using(connection), joined.sync.count):
                with pytest.raises(InvalidInput, match=r"store\.aio"):
                    blocking()

    asyncio.run(main())
    assert (set(contents(store.messages())), contents(store.facts.current())) == ({"kept"}, ["A fact"])


@pytest.mark.parametrize("after", [0, 0.002, 0.3])
def test_a_cancelled_call_leaves_the_transaction_usable(store, caller, url, after):
    async def main():
        async with caller() as (connection, execute):
            joined = store.aio.using(connection)
            await joined.thread("mine").add("before")
            with psycopg.connect(url) as holder:
                store.using(holder).thread("held").add("holder's")
                with pytest.raises(TimeoutError):
                    async with asyncio.timeout(after):
                        await joined.thread("held").add("cancelled")
                await execute("SELECT 1")
            await connection.commit()

    asyncio.run(main())
    assert sorted(contents(store.messages())) == ["before", "holder's"]


def test_only_on_citus_is_a_query_cancelled_from_sql(store, url, db, on_citus):
    requests = []

    class Counting(psycopg.Connection):
        def cancel_safe(self, **options):
            requests.append(options)
            super().cancel_safe(**options)

    async def main(joined):
        task = asyncio.create_task(joined.thread("held").add("cancelled"))
        await asyncio.to_thread(wait_until, lambda: db.execute(waiting, [pid]).fetchall())
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    waiting = (
        "SELECT FROM pg_stat_activity WHERE pid = %s AND state = 'active' AND now() > query_start + '0.2 s'"
    )
    with Counting.connect(url) as connection, psycopg.connect(url) as holder:
        pid = connection.info.backend_pid
        store.using(holder).thread("held").add("holder's")
        asyncio.run(main(store.aio.using(connection)))
        connection.execute("SELECT 1")
    assert (bool(requests), contents(store.messages())) == (not on_citus, ["holder's"])


def test_a_claim_is_acknowledged_with_the_commit(store, caller):
    store.thread("t").add("task", send_to="w")

    async def main():
        async with caller() as (connection, _):
            async with store.aio.using(connection).claim("w"):
                pass
            assert store.sql("SELECT unread_count FROM pgmemory.consumer_lag") == [{"unread_count": 1}]
            await connection.commit()

    asyncio.run(main())
    assert store.sql("SELECT * FROM pgmemory.consumer_lag") == []


def test_asyncpg_is_told_what_to_use(store, url):
    async def main():
        at = conninfo_to_dict(url)
        direct = await asyncpg.connect(
            database=at["dbname"], **{k: at.get(k) for k in ("host", "port", "user", "password")}
        )
        for connection in (direct, AsyncSession(create_async_engine("postgresql+asyncpg://"))):
            with pytest.raises(InvalidInput, match=r"asyncpg; use .*postgresql\+psycopg"):
                store.aio.using(connection)
        await direct.close()

    asyncio.run(main())


def test_the_stores_own_transaction_is_all_or_nothing(store):
    async def main(text):
        async with store.aio.transaction() as atomic:
            await atomic.thread("t").add(text)
            await atomic.facts.remember(text)

    asyncio.run(main("kept"))
    with pytest.raises(InvalidInput):
        asyncio.run(main(" "))
    assert contents(store.messages()) == ["kept"]


@pytest.mark.parametrize("size", [2, 24])
def test_more_requests_than_connections_and_workers_all_finish(store, url, size):
    async def main():
        engine = create_async_engine(
            "postgresql+psycopg://",
            async_creator=lambda: psycopg.AsyncConnection.connect(url),
            pool_size=size,
            max_overflow=0,
        )

        async def request():
            async with AsyncSession(engine) as session, session.begin():
                for letter in "ab":
                    await store.aio.using(session).thread("t").add(letter)

        await asyncio.gather(*(request() for _ in range(40)))
        await engine.dispose()

    asyncio.run(main())
    assert store.thread("t").count() == 80
