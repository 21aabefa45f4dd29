"""Taking a store or a thread in either form, blocking or async."""

from collections.abc import Callable, Iterable
from typing import Any
from zoneinfo import ZoneInfo

from pgmemory.aio import AsyncStore, AsyncThread
from pgmemory.errors import InvalidInput
from pgmemory.models import checks
from pgmemory.models.checks import UserId
from pgmemory.repositories.serving import served, with_zone
from pgmemory.repositories.store import Store
from pgmemory.repositories.thread import Thread

# Names, or a function from a run to them.
Spaces = Iterable[str] | Callable[[Any], Iterable[str] | None] | None
# An IANA name.
Zone = str | ZoneInfo | None


def async_store(store: Store | AsyncStore) -> AsyncStore:
    if not isinstance(store, Store | AsyncStore):
        raise InvalidInput(f"expected a store, from pgmemory.connect(), not {type(store).__name__}")
    return store.aio if isinstance(store, Store) else store


def async_thread(thread: Thread | AsyncThread) -> AsyncThread:
    if not isinstance(thread, Thread | AsyncThread):
        raise InvalidInput(f"expected a thread, from store.thread(), not {type(thread).__name__}")
    return AsyncThread(thread) if isinstance(thread, Thread) else thread


def user_store(store: Store | AsyncStore, user_id: UserId, timezone: Zone = None) -> AsyncStore:
    """The store for a user, if one is named."""
    store = async_store(store) if user_id is ... else served_store(store, user_id)
    return with_zone(store.sync, timezone).aio


def served_store(
    store: Store | AsyncStore, user_id: UserId = ..., spaces: object = None, timezone: object = None
) -> AsyncStore:
    """The store for what hands memory to a model: with no user and no space, only the general rows."""
    return served(async_store(store).sync, user_id, spaces, timezone).aio


def require_one_space(stores: Iterable[AsyncStore]) -> None:
    """Every provider of an agent stores each turn, so a space's would publish what is said to a user's."""
    if len({store.space_id for store in stores}) > 1:
        raise InvalidInput(
            "a provider on a space's store would put every turn in that space, and another provider here is not "
            "in it; to only recall from the space, give that other provider spaces=[name]"
        )


class RunSpaces:
    """A `spaces` argument."""

    def __init__(self, spaces: Spaces) -> None:
        self._given = spaces if callable(spaces) else checks.spaces(spaces)

    def of(self, run: object) -> tuple[str, ...]:
        return checks.spaces(self._given(run)) if callable(self._given) else self._given


class RunZone:
    """A `timezone` argument, which may be a function from a run to a zone."""

    def __init__(self, timezone: Zone | Callable[[Any], Zone]) -> None:
        self._given = timezone if callable(timezone) else checks.optional_zone(timezone)

    def of(self, run: object) -> str | None:
        zone = checks.optional_zone(self._given(run)) if callable(self._given) else self._given
        return zone.key if zone else None
