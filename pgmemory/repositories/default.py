"""The store of a memory that was given none."""

import os

from pgmemory.repositories.store import Store, connect

_stores: dict[tuple[str | None, ...], Store] = {}


def default_store() -> Store:
    """What `connect()` gives, opened once for each setting of the environment, so that memories share a pool."""
    key = tuple(os.environ.get(f"PGMEMORY_{name}") for name in ("URL", "NAMESPACE", "EMBEDDER"))
    if key not in _stores:
        # No lock, which a fork could leave held: whoever loses the race closes its own.
        opened = connect()
        if _stores.setdefault(key, opened) is not opened:
            opened.close()
    return _stores[key]
