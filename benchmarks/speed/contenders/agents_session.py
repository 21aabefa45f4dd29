"""The OpenAI Agents SDK's SQLAlchemySession, on asyncpg. It stores no vectors."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from time import perf_counter
from typing import Any, TypeVar

from agents.extensions.memory import SQLAlchemySession
from sqlalchemy.ext.asyncio import create_async_engine

from benchmarks.speed.contenders.base import Contender
from benchmarks.speed.data import Lookup, Row

T = TypeVar("T")


class AgentsSession(Contender):
    label = "OpenAI Agents session"
    key = "agents"

    def __init__(self, url: str, lookup: Lookup | None) -> None:
        super().__init__(url, lookup)
        self._loop = asyncio.new_event_loop()
        self.callback(self._loop.close)
        self._engine = create_async_engine(url.replace("postgresql:", "postgresql+asyncpg:", 1))
        self.callback(lambda: self._run(self._engine.dispose()))
        self._sessions: dict[tuple[str, str], SQLAlchemySession] = {}
        self._seconds = 0.0

    def timed(self, call: Callable[..., T], *arguments: object) -> tuple[float, T]:
        """Its users are already in an event loop, so starting and stopping ours is not counted."""
        result = call(*arguments)
        return self._seconds, result

    def _run(self, operation: Awaitable[T]) -> T:
        async def measured() -> T:
            start = perf_counter()
            result = await operation
            self._seconds = perf_counter() - start
            return result

        return self._loop.run_until_complete(measured())

    def _session(self, namespace: str, thread: str) -> SQLAlchemySession:
        if (namespace, thread) not in self._sessions:
            session = SQLAlchemySession(f"{namespace}/{thread}", engine=self._engine, create_tables=True)
            self._sessions[namespace, thread] = session
        return self._sessions[namespace, thread]

    def add_many(self, rows: Sequence[Row]) -> None:
        items: list[Any] = [{"role": row.role, "content": row.text} for row in rows]
        self._run(self._session(rows[0].namespace, rows[0].thread).add_items(items))

    def last(self, namespace: str, thread: str, count: int) -> list[str]:
        items: list[Any] = self._run(self._session(namespace, thread).get_items(limit=count))
        return [item["content"] for item in items]
