"""The store of a memory that was given none."""

import os
import threading

from pgmemory.store import Store, connect

_stores: dict[tuple[str | None, ...], Store] = {}
_lock = threading.Lock()


def default_store() -> Store:
    """What `connect()` gives, opened once for each setting of the environment, so that memories share a pool."""
    key = tuple(os.environ.get(f"PGMEMORY_{name}") for name in ("URL", "NAMESPACE", "EMBEDDER"))
    with _lock:
        if key not in _stores:
            _stores[key] = connect()
        return _stores[key]
