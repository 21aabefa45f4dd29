"""Taking a store or a thread in either form, blocking or async."""

from pgmemory.aio import AsyncStore, AsyncThread
from pgmemory.errors import InvalidInput
from pgmemory.store import Store
from pgmemory.thread import Thread


def async_store(store: Store | AsyncStore) -> AsyncStore:
    if not isinstance(store, Store | AsyncStore):
        raise InvalidInput(f"expected a store, from pgmemory.connect(), not {type(store).__name__}")
    return store.aio if isinstance(store, Store) else store


def async_thread(thread: Thread | AsyncThread) -> AsyncThread:
    if not isinstance(thread, Thread | AsyncThread):
        raise InvalidInput(f"expected a thread, from store.thread(), not {type(thread).__name__}")
    return AsyncThread(thread) if isinstance(thread, Thread) else thread
