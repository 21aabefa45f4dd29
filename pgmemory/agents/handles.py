"""Taking a store or a thread in either form, blocking or async."""

from pgmemory.aio import AsyncStore, AsyncThread
from pgmemory.errors import InvalidInput
from pgmemory.models.checks import UserId
from pgmemory.repositories.store import Store
from pgmemory.repositories.thread import Thread


def async_store(store: Store | AsyncStore) -> AsyncStore:
    if not isinstance(store, Store | AsyncStore):
        raise InvalidInput(f"expected a store, from pgmemory.connect(), not {type(store).__name__}")
    return store.aio if isinstance(store, Store) else store


def async_thread(thread: Thread | AsyncThread) -> AsyncThread:
    if not isinstance(thread, Thread | AsyncThread):
        raise InvalidInput(f"expected a thread, from store.thread(), not {type(thread).__name__}")
    return AsyncThread(thread) if isinstance(thread, Thread) else thread


def user_store(store: Store | AsyncStore, user_id: UserId) -> AsyncStore:
    """The store for a user, if one is named."""
    store = async_store(store)
    return store if user_id is ... else store.for_user(user_id)


def served_store(store: Store | AsyncStore, user_id: UserId) -> AsyncStore:
    """The store for what hands memory to a model: with no user, only the rows that have none."""
    store = user_store(store, user_id)
    return store.ownerless() if store.user_id is None else store
