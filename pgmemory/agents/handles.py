"""Taking a store or a thread in either form, blocking or async, and checking whose a thread is."""

from pgmemory.aio import AsyncStore, AsyncThread
from pgmemory.errors import InvalidInput
from pgmemory.models.message import Message
from pgmemory.repositories.threads import ThreadKey
from pgmemory.store import Store
from pgmemory.thread import Thread

_OWNER = "SELECT user_id FROM pgmemory.threads WHERE namespace = %(namespace)s AND id = %(thread_id)s"


def async_store(store: Store | AsyncStore) -> AsyncStore:
    if not isinstance(store, Store | AsyncStore):
        raise InvalidInput(f"expected a store, from pgmemory.connect(), not {type(store).__name__}")
    return store.aio if isinstance(store, Store) else store


def async_thread(thread: Thread | AsyncThread) -> AsyncThread:
    if not isinstance(thread, Thread | AsyncThread):
        raise InvalidInput(f"expected a thread, from store.thread(), not {type(thread).__name__}")
    return AsyncThread(thread) if isinstance(thread, Thread) else thread


def check_owner(thread: Thread, user_id: str | None) -> None:
    """A Conflict if the thread is another user's. Writing is refused too, but after a model has seen it.

    Call it after reading, since another user may start the thread at any moment.
    """
    if user_id is not None:
        key, scope = ThreadKey(thread.id, user_id), thread._scope
        if any(owner not in (None, user_id) for (owner,) in scope.db.read(_OWNER, key.params(scope))):
            raise key.not_yours()


def own_messages(thread: Thread, last: int | None = None) -> list[Message]:
    """The thread's messages, unless it belongs to another user than the handle's."""
    messages = thread.messages(last=last)
    check_owner(thread, thread.user_id)
    return messages
