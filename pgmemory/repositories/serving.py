"""The stores and threads that adapters, providers and servers work through.

An adapter's arguments come from the application, so unlike `for_user` they can add spaces to a user's store.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from pgmemory.admin.erasure import Erased, erase
from pgmemory.models import checks
from pgmemory.models.checks import UserId
from pgmemory.models.message import Message
from pgmemory.models.references import References, Reminder, reminded
from pgmemory.models.results import Fact
from pgmemory.prompts.quoting import own_words
from pgmemory.queries.base import fragments
from pgmemory.queries.base.owner import GENERAL, OPERATOR, Owner
from pgmemory.queries.facts.facts import fact_filters, list_facts
from pgmemory.queries.messages import recalls
from pgmemory.queries.messages.messages import MessageQueries
from pgmemory.queries.messages.recording import Recorder
from pgmemory.queries.queue import leases
from pgmemory.queries.queue.receipts import Receipts
from pgmemory.repositories.fairness import for_reads, for_writes, turn
from pgmemory.repositories.items import Items
from pgmemory.repositories.mirror import mirror, mirror_write
from pgmemory.repositories.store import Store
from pgmemory.repositories.thread import Thread
from pgmemory.repositories.tracing import traced
from pgmemory.transcripts.planning import Mode, Plan
from pgmemory.transcripts.turns import Conversation, Node

T = TypeVar("T")
LEASE_SECONDS = leases.LEASE_SECONDS


def served(store: Store, user_id: UserId = ..., spaces: object = None, timezone: object = None) -> Store:
    """The store for what hands memory to a model. The operator's gives only the general rows.

    A store for visitors also serves a user who has logged in, who keeps its spaces.
    """
    owner = store._scope.owner
    read = tuple(dict.fromkeys([*owner.spaces, *checks.spaces(spaces)]))
    owner = (OPERATOR if owner.is_visitor and user_id is not ... else owner).for_user(user_id)
    return store._as(replace(owner, restricted=True, spaces=read), timezone)


def with_zone(store: Store, timezone: object) -> Store:
    return store._as(store._scope.owner, timezone)


async def off_loop(store: Store, call: Callable[..., T], /, *arguments: Any, writes: bool = True) -> T:
    """Await an adapter's blocking step. In the loop's own few threads, one tenant's waits would stall everything."""
    scope = store._scope
    limits = for_writes(scope.namespace, scope.owner.key, None) if writes else for_reads(scope.namespace)
    # The step may await a call of the store in turn, so it takes none of the workers that those need.
    async with turn(scope.pool, *limits):
        return await scope.pool.joined_workers.run(partial(call, *arguments))


def bounded(store: Store, max_bytes: int) -> Store:
    """The store, whose reads refuse to give more than this."""
    return Store(replace(store._scope, max_bytes=max_bytes))


def page_of_facts(
    store: Store,
    *,
    history: bool,
    limit: int | None = None,
    offset: int,
    as_of: str | None = None,
    **filters: Any,
) -> list[Fact]:
    scope = store._scope
    when = scope.local({"as_of": as_of})
    return list_facts(
        scope, *fact_filters(scope.namespace, scope.owner, filters, any_time=history, **when), limit, offset
    )


def page_of_contexts(store: Store, agent_id: str | None, limit: int | None, offset: int) -> list[str]:
    return store.contexts._of(..., agent_id).names(limit, offset)


def receipts(store: Store, consumer: str) -> Receipts:
    return Receipts(store._scope, consumer)


def zone_of(store: Store) -> ZoneInfo | None:
    return store._scope.timezone


def is_for_visitors(handle: Store | Thread) -> bool:
    return handle._scope.owner.is_visitor


def in_visit(store: Store, thread_id: str | None) -> Store:
    """The store, whose `recall` also finds that thread's messages and facts if it is a visitor's."""
    return store._as(store._scope.owner.visiting(thread_id))


def searched(store: Store) -> list[Store]:
    """The store, and one for each space that its searches read. Only read through those."""
    return [store, *(store._as(Owner.of(None, name)) for name in store._scope.owner.spaces)]


def newest_recallable(store: Store, /, count: int, **filters: Any) -> list[Message]:
    """The last messages, of those that `recall` may give."""
    chosen = store._filters(filters).narrowed("contains", fragments.RECALLED)
    return list(filter(None, map(own_words, MessageQueries(store._scope).read(chosen, last=count))))


def items_in_run(store: Store, user_id: str | None) -> Items:
    """The store's items. One that is put under a path with this user's id for a label goes when the user is erased."""
    return Items(store._scope, user_id)


def served_thread(thread: Thread, store: Store) -> Thread:
    """The handle, kept to the owner of a provider's store.

    A provider with no user can serve a handle that has an owner of its own, whose turns then stay that owner's.
    """
    own, provider = thread._scope.owner, store._scope.owner
    is_elsewhere = own.restricted and not provider.user_id and not (own.space_id and provider.space_id)
    owner = (
        own if is_elsewhere and not (own == GENERAL and provider.is_visitor) else own.shared_with(provider)
    )
    return Thread(thread._scope.as_owner(owner).in_zone(store._scope.timezone), thread._key)


def reminded_of(thread: Thread, reminder: Reminder | None) -> Thread:
    """The handle, through which replies are stored with what they were reminded of."""
    return thread if reminder is None else Thread(replace(thread._scope, reminder=reminder), thread._key)


def note_reminded(thread: Thread, stored: Sequence[Message], references: References) -> None:
    """The same, for replies that have been stored without."""
    by_seq = {stored[at].seq: each for at, each in reminded(stored, references).items()}
    recalls.note(thread._scope.unrestricted.db, thread.namespace, thread.id, by_seq)


def erase_but_keys(store: Store) -> Erased:
    """`store.erase()`, for a user who asks with a key of their own, and goes on using it."""
    return erase(store._scope, store._scope.owner, keys=False)


@traced("upsert_memory")
def record(
    thread: Thread,
    conversation: Conversation,
    mode: Mode,
    *,
    node: Node | None = None,
    adds: bool = True,
) -> Plan:
    """`thread.record`, for an adapter, which knows more of each turn and of the run."""
    return Recorder(thread._scope, thread._key, node).record(conversation, mode, adds=adds)


def withdraw(thread: Thread, messages: Sequence[Message]) -> None:
    Recorder(thread._scope, thread._key).withdraw(messages)


anewest_recallable = mirror(newest_recallable)
anote_reminded = mirror_write(note_reminded)
arecord = mirror_write(record)
awithdraw = mirror_write(withdraw)
