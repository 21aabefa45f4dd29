"""Calling a learner, sync or async, with a time limit."""

import asyncio
import inspect
import os
import threading
from collections.abc import Awaitable
from concurrent import futures
from contextlib import suppress

from pgmemory.models.learning import Batch, Learner


class BackgroundLoop:
    """An event loop on a daemon thread, one a process. An HTTP client works only on the loop that first used it."""

    def __init__(self) -> None:
        self._loops: dict[int, asyncio.AbstractEventLoop] = {}

    def get(self) -> asyncio.AbstractEventLoop:
        if (loop := self._loops.setdefault(os.getpid(), new := asyncio.new_event_loop())) is new:
            threading.Thread(target=loop.run_forever, name="pgmemory-loop", daemon=True).start()
        else:
            new.close()
        return loop


_SHARED = BackgroundLoop()


class Call:
    """One call, on a daemon thread of its own, since a function that hangs can only be left behind."""

    def __init__(self, learner: Learner, batch: Batch, loop: asyncio.AbstractEventLoop | None) -> None:
        """An async learner runs on `loop`, or else on the one that all such calls of this process share."""
        self._answer: futures.Future[object] = futures.Future()
        threading.Thread(
            target=self._run, args=[learner, batch, loop], name="pgmemory-call", daemon=True
        ).start()

    def result(self, timeout: float) -> object:
        if not futures.wait([self._answer], timeout).done:
            self.give_up(TimeoutError(f"the learner did not answer in {timeout:g} s"))
        return self._answer.result()

    def give_up(self, error: BaseException) -> None:
        """`result` raises this, unless there is an answer already. An async learner is cancelled."""
        with suppress(futures.InvalidStateError):
            self._answer.set_exception(error)

    def _run(self, learner: Learner, batch: Batch, loop: asyncio.AbstractEventLoop | None) -> None:
        try:
            if inspect.isawaitable(answer := learner(batch)):
                task = asyncio.run_coroutine_threadsafe(self._await(answer), loop or _SHARED.get())
                self._answer.add_done_callback(lambda _: task.cancel())
            else:
                self._answer.set_result(answer)
        except BaseException as error:
            self.give_up(error)

    async def _await(self, answer: Awaitable[object]) -> None:
        try:
            self._answer.set_result(await answer)
        except BaseException as error:  # SystemExit too, which would stop the loop
            self.give_up(error)
