"""Locks on folders. The kernel drops them when their holders die, so they never go stale."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# A child forked by another thread during a hand-over would hold the lock for as long as it lives.
_no_forking = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_no_forking.acquire, after_in_parent=_no_forking.release, after_in_child=_no_forking.release
    )


@contextmanager
def locked(folder: Path) -> Iterator[int]:
    """Hold the folder against other threads and processes, waiting for it if need be."""
    import fcntl

    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        try:
            yield descriptor
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)


@contextmanager
def handed_over(folder: Path) -> Iterator[int]:
    """Lock the folder for a child process: it stays locked until all who inherit the descriptor end."""
    import fcntl

    with _no_forking, _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor


def is_locked(folder: Path) -> bool:
    """Whether anybody holds the folder now."""
    import fcntl

    try:
        with _opened(folder) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.flock(descriptor, fcntl.LOCK_UN)
    except BlockingIOError:
        return True
    except (FileNotFoundError, NotADirectoryError):
        pass
    return False


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    import fcntl

    first = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        # A daemon may have closed 0 to 2, and a child's standard streams would replace a lock there.
        descriptor = fcntl.fcntl(first, fcntl.F_DUPFD_CLOEXEC, 3)
    finally:
        os.close(first)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
