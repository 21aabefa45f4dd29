"""A store's connections, threads and timer, which a forked child makes anew."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar

from sqlalchemy import QueuePool

from pgmemory.db.lane import Lane
from pgmemory.db.renewal import Renewals
from pgmemory.db.session import Params, Row, Session, VectorNames
from pgmemory.db.shares import Shares
from pgmemory.db.target import POOL_SIZE, Target
from pgmemory.db.workers import MAX_JOINED_WORKERS, Workers

T = TypeVar("T")


class Pool:
    """The Database of a store. It leaves no state on a connection, so a transaction pooler can sit behind it."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.vector = VectorNames("public")
        self.prepare = False
        self.sharded = False
        self.established = False
        self.closed = False
        self.workers = Workers()
        self.joined_workers = Workers(MAX_JOINED_WORKERS)
        self._fork_lock = threading.Lock()
        self._lanes = _Lanes(self)

    @property
    def lanes(self) -> "_Lanes":
        if self._lanes.pid != os.getpid():
            with self._fork_lock:
                if self._lanes.pid != os.getpid():
                    self.target.engine.dispose(close=False)
                    self.target.callers_engine.dispose(close=False)
                    self._lanes = _Lanes(self)
        return self._lanes

    def read(self, statement: str, params: Params, /) -> list[Row]:
        return self.lanes.main.read(statement, params)

    def write(self, statement: str, params: Params, /) -> list[Row]:
        return self.lanes.main.write(statement, params)

    def transaction(self, work: Callable[[Session], T], /, *, idempotent: bool = False) -> T:
        return self.lanes.main.transaction(work, idempotent=idempotent)

    def session(self, *, dedicated: bool = False) -> AbstractContextManager[Session]:
        return self.lanes.main.session(dedicated=dedicated)

    def close(self) -> None:
        self.closed = True
        self.workers.close()
        self.joined_workers.close()
        self.lanes.close()
        if self.target.owns_engine:
            self.target.engine.dispose()
            self.target.callers_engine.dispose()
        if self.target.remove:
            self.target.remove()


class _Lanes:
    """One process's. Each connection is opened when it is first needed."""

    def __init__(self, pool: Pool) -> None:
        engine = pool.target.engine
        self.pid = os.getpid()
        # A caller's engine has other users, and does its own queueing.
        self.main = Lane(pool, engine.raw_connection, POOL_SIZE if pool.target.owns_engine else sys.maxsize)
        self.shares = Shares(_capacity(engine.pool))
        # These connect as the engine does, and do not count against it. What runs on them waits for no row's lock.
        self._extra = [engine.pool.recreate(), engine.pool.recreate()]
        # For claims in a transaction, whose caller holds a connection and so must not wait for another.
        self.aside = Lane(pool, self._extra[0].connect, 1)
        self._renewing = Lane(pool, self._extra[1].connect, 1)
        self.renewals = Renewals(self._renewing)

    def close(self) -> None:
        self.renewals.close()
        for lane in (self.main, self.aside, self._renewing):
            lane.close()
        for connections in self._extra:
            connections.dispose()


def _capacity(connections: object) -> int:
    if isinstance(connections, QueuePool) and connections._max_overflow >= 0:
        return connections.size() + connections._max_overflow
    return sys.maxsize
