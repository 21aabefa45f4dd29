"""Keeping a lease for as long as its holder lives."""

import threading
import weakref
from collections.abc import Callable
from contextlib import suppress

from pgmemory.errors import PgMemoryError


class Renewal:
    """Calls `write` every so often on a thread of its own, until it is stopped or nothing refers to it."""

    def __init__(self, write: Callable[[], object], seconds: float) -> None:
        stopped = threading.Event()
        self.stop = weakref.finalize(self, stopped.set)

        def renew() -> None:
            while not stopped.wait(seconds):
                with suppress(PgMemoryError):  # the next try may get through before the lease lapses
                    write()

        threading.Thread(target=renew, name="pgmemory-lease", daemon=True).start()
