"""Reading, changing and removing messages. Adding them is in `appending`."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from pgmemory.db.session import Session
from pgmemory.errors import InvalidInput, NotFound
from pgmemory.models import checks, verbatim
from pgmemory.models.blocks import PIECE
from pgmemory.models.message import INSTRUCTION_ROLES, MACHINE_ROLES, WITHDRAWN, Message, is_withdrawn
from pgmemory.models.window import ATTACHMENT_TOKENS, MESSAGE_OVERHEAD
from pgmemory.queries.base import fragments, rows
from pgmemory.queries.base.fragments import IN_THREAD, MESSAGE_COLUMNS
from pgmemory.queries.base.owner import OPERATOR, Owner
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.learning_state import Progress
from pgmemory.queries.filters.filters import Filters
from pgmemory.queries.messages import derived, taking_back
from pgmemory.queries.messages.taking_back import Copies, Facts
from pgmemory.queries.messages.threads import ThreadKey, ThreadQueries

T = TypeVar("T")


_PAGE = 4096
# An overestimate for prose. A page is cut by bytes, because octet_length does not have to fetch the text.
_BYTES_A_TOKEN = 6
# Parts nearly always hold an image, which can be megabytes: a page must not fetch hundreds of those.
_BYTES = f"""octet_length(m.content) + {_BYTES_A_TOKEN * MESSAGE_OVERHEAD}
    + CASE WHEN pg_column_size(m.parts) > {ATTACHMENT_TOKENS} THEN {_BYTES_A_TOKEN * ATTACHMENT_TOKENS} ELSE 0 END"""

_PIECES = f"""
SELECT m.id FROM unnest(%(ids)b::text[]) k (id), LATERAL (
    SELECT id FROM pgmemory.messages
    WHERE id > k.id || '{PIECE}' AND id < k.id || '{PIECE}~'
      AND namespace = %(namespace)s COLLATE "POSIX" AND thread_id = %(thread_id)s COLLATE "POSIX" OFFSET 0) m"""


class MessageQueries:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        # Of one thread's messages, those that the owner reaches.
        reached = scope.owner.messages_of_thread
        self._in_thread = f"{IN_THREAD} AND {reached}"
        with_id = f"{fragments.has_id('%(id)s')} AND {reached}"
        self._get = (
            f"SELECT {MESSAGE_COLUMNS} FROM pgmemory.messages m WHERE {with_id} AND {fragments.live()}"
        )

    def read(
        self,
        filters: Filters,
        *,
        last: int | None = None,
        after: int | Message | None = None,
        before: int | Message | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[Message]:
        """Oldest first: the first `limit`, or the `last` ones. `offset` skips some at that same end."""
        if last is not None and limit is not None:
            raise InvalidInput("last takes the newest messages and limit the oldest; give only one of them")
        count = checks.optional_whole_number(last, "last")
        if count is None:
            count = checks.optional_whole_number(limit, "limit")
        order = ["m.seq"] if filters.thread_id else ["m.created_at", "m.thread_id", "m.seq"]
        filters = _beyond(_beyond(filters, "after", after), "before", before)
        where, params = filters.where, filters.params
        if (
            count is None or "id" in filters.given
        ):  # a page is read in order instead: the filter may match most rows
            where = filters.lookup
        if filters.only_thread and not self._scope.pool.sharded:
            # Subqueries hide the values from the planner, so the server keeps one generic plan for every thread.
            where = filters.within("(SELECT %(namespace)s::text)", "(SELECT %(thread_id)s::text)")
        direction = "" if last is None else " DESC"
        # With the limit hidden in a subquery, the planner favours a fast start, and reads the index in
        # order. With a visible limit, it sorts the whole of any thread that it expects to be short.
        page = "" if count is None else " LIMIT (SELECT %(count)s::bigint)"
        page += " OFFSET (SELECT %(offset)s::bigint)" if offset else ""
        statement = (
            f"SELECT {MESSAGE_COLUMNS} FROM pgmemory.messages m WHERE {where} "
            f"ORDER BY {', '.join(column + direction for column in order)}{page}"
        )
        found = self._scope.db.read(statement, params | {"count": count, "offset": offset})
        return [rows.read_message(row) for row in (found if last is None else reversed(found))]

    def newest_first(
        self,
        filters: Filters,
        at_most: int | None,
        max_tokens: int | None,
        anchors: list[Message] | None = None,
    ) -> Iterator[Message]:
        """A thread's standing messages backwards, read in pages as needed. One page nearly always fills a budget.

        The first page adds to `anchors` the thread's leading instructions and its latest request.
        """
        filters = filters.standing()
        left, before = checks.MAX_ROWS if at_most is None else at_most, 2**63 - 1
        size = _PAGE if max_tokens is None else min(max_tokens // MESSAGE_OVERHEAD + 2, _PAGE)
        most_bytes = 2**62 if max_tokens is None else max_tokens * _BYTES_A_TOKEN
        held = 0
        while left > 0:
            params = {"before": before, "count": (count := min(size, left)), "bytes": most_bytes}
            found = self._scope.db.read(_page(filters.where, anchors is not None), filters.params | params)
            if (
                (bound := self._scope.max_bytes)
                and (held := held + sum(len(cell) for row in found for cell in row if isinstance(cell, str)))
                > bound
                and len(found) > 1
            ):
                raise InvalidInput(
                    f"max_tokens must be lower: over {bound // checks.MIB} MiB of history would be read"
                )
            if anchors is not None:
                anchors += [rows.read_message(row[1:]) for row in found if row[0] is None]
            page, anchors = sorted((row for row in found if row[0] is not None), key=lambda row: row[0]), None
            yield from (rows.read_message(row[1:]) for row in page)
            if len(page) < count and not (page and page[-1][0] > most_bytes):
                return
            left, before, most_bytes = left - len(page), page[-1][-1], min(2 * most_bytes + _PAGE, 2**62)

    def at(self, filters: Filters, keys: Sequence[tuple[str, int]]) -> list[Message]:
        """The messages at these (thread_id, seq) that pass the filters."""
        statement = f"""
            SELECT {MESSAGE_COLUMNS} FROM unnest(%(threads)b::text[], %(seqs)b::bigint[]) AS k (thread_id, seq),
                {fragments.message_at("k")} WHERE {filters.where}"""
        params = {"threads": [thread_id for thread_id, _ in keys], "seqs": [seq for _, seq in keys]}
        return [rows.read_message(row) for row in self._scope.db.read(statement, filters.params | params)]

    def count(self, filters: Filters) -> int:
        statement = f"SELECT count(*) FROM pgmemory.messages m WHERE {filters.lookup}"
        return int(self._scope.db.read(statement, filters.params)[0][0])

    def actions(self, filters: Filters) -> list[str]:
        """The actions in scope, in order of first use."""
        statement = (
            f"SELECT m.cause_by FROM pgmemory.messages m WHERE {filters.where} AND m.cause_by IS NOT NULL "
            "GROUP BY m.cause_by ORDER BY min(m.seq)"
        )
        return [action for (action,) in self._scope.db.read(statement, filters.params)]

    def get(self, thread: ThreadKey, message_id: str) -> Message:
        found = self._scope.db.read(self._get, thread.params(self._scope) | {"id": message_id})
        if not found:
            raise _missing(thread, message_id)
        return rows.read_message(found[0])

    def having(
        self, thread: ThreadKey, column: str, values: Sequence[str], *, last: int = 0
    ) -> list[Message]:
        """The thread's messages whose `id` or `content` is one of these; only among its `last`, if not 0."""
        wanted = "ANY(%(values)b::text[])"
        where = fragments.has_id(wanted) if column == "id" else f"{IN_THREAD} AND m.content = {wanted}"
        where += f" AND {self._scope.owner.messages_of_thread} AND {fragments.STANDING}"
        if last:
            where += f""" AND m.seq >= coalesce((
                SELECT m.seq FROM pgmemory.messages m WHERE {IN_THREAD} AND {fragments.live()}
                ORDER BY m.seq DESC OFFSET {last - 1:d} LIMIT 1), 0)"""
        statement = f"SELECT {MESSAGE_COLUMNS} FROM pgmemory.messages m WHERE {where} AND {fragments.live()}"
        found = self._scope.db.read(statement, thread.params(self._scope) | {"values": list(values)})
        return [rows.read_message(row) for row in sorted(found, key=lambda row: row[-1])]

    def update(
        self, thread: ThreadKey, message_id: str, changes: Mapping[str, Any], ttl: timedelta | None
    ) -> Message:
        if fixed := [name for name in ("id", "thread_id", "seq") if name in changes]:
            raise InvalidInput(f"a message's {fixed[0]} cannot change; remove it and add another")
        if changes.get("created_at", "") is None:
            raise InvalidInput("created_at cannot be removed; give a time, or leave it out")
        if "space_id" in changes:
            raise InvalidInput(
                "a message is in its thread's space; remove it, and add it to a thread of the other"
            )
        checked = Message(**changes)
        # The text and the parts are one content. Without its parts, a message keeps its text.
        rewritten = ("content", "parts") if "content" in changes or checked.parts else ()
        changes = {name: getattr(checked, name) for name in (*changes, *rewritten)}
        owner = self._scope.owner
        if "user_id" in changes:
            owner.require_author(checks.user_id(changes["user_id"]))
        scope = self._scope.with_model() if "content" in changes else self._scope
        vectors = scope.vectors_for_write([checked.content])[0] if "content" in changes else None
        params = thread.params(self._scope) | {"id": message_id}

        def work(session: Session) -> Message:
            ThreadQueries(self._scope).lock(session, thread)
            found = session.read(f"{self._get} FOR NO KEY UPDATE OF m", params)
            if not found:
                raise _missing(thread, message_id)
            old = rows.read_message(found[0])
            if owner.is_member and old.user_id != owner.user_id:
                raise owner.not_the_author(f"message {message_id!r}")
            owner.require_author(old.user_id or owner.user_id)  # a user cannot edit a guest's message
            edited = rows.as_stored(old, **changes)
            if is_withdrawn(old):  # a rating, say, must not bring it back
                edited.metadata = edited.metadata | {WITHDRAWN: True}
            if "payload" not in changes:
                edited.payload = verbatim.after_edit(old, edited)
            if ttl:
                edited.expires_at = session.read("SELECT statement_timestamp()", {})[0][0] + ttl
            return derived.update(scope, session, old, edited, vectors)

        with self._scope.writing(thread.id):
            return self._scope.db.transaction(work, idempotent=True)

    def remove(self, thread: ThreadKey, ids: Sequence[str], *, rewritten: Collection[str] = ()) -> int:
        """Take these turns back, with the other rows that they were split into. `rewritten` are added again next."""

        def work(session: Session) -> int:
            pieces = session.read(_PIECES, thread.params(self._scope) | {"ids": list(ids)})
            which = fragments.has_id("ANY(%(ids)b::text[])")
            return self._delete(
                session, thread, which, rewritten, ids=[*ids, *(piece for (piece,) in pieces)]
            )

        return self._while_locked(thread, work) or 0

    def truncate(self, thread: ThreadKey, after: Message | str | int) -> int:
        """Take back every turn that follows this one."""
        if isinstance(after, Message) and after.thread_id not in (None, thread.id):
            raise InvalidInput(f"after is a message of thread {after.thread_id!r}, not of {thread.id!r}")
        place = after.id if isinstance(after, Message) else after
        place = (
            checks.identifier(place, "after")
            if isinstance(place, str)
            else checks.whole_number(place, "after", 2**62)
        )

        def work(session: Session) -> int:
            messages = MessageQueries(self._scope.within(session))
            seq = messages.get(thread, place).seq if isinstance(place, str) else place
            ThreadQueries(self._scope).note_rewind(session, thread)
            return self._delete(session, thread, f"{IN_THREAD} AND m.seq > %(seq)s::bigint", seq=seq)

        if (count := self._while_locked(thread, work)) is None and isinstance(place, str):
            raise _missing(thread, place)
        return count or 0

    def _delete(
        self,
        session: Session,
        thread: ThreadKey,
        which: str,
        rewritten: Collection[str] = (),
        **given: object,
    ) -> int:
        """Counts those that had not expired."""
        owner, params = self._scope.owner, thread.params(self._scope) | given
        others = f"""SELECT m.id FROM pgmemory.messages m
            WHERE {which} AND {fragments.live()} AND NOT {owner.wrote("m.user_id")} LIMIT 1"""
        for (message_id,) in session.read(others, params) if owner.is_member else ():
            raise owner.not_the_author(f"message {message_id!r}")
        own = f"{which} AND {owner.messages_of_thread} AND {owner.wrote('m.user_id')}"
        return taking_back.delete(session, own, params, rewritten=rewritten).live

    def clear(self, thread: ThreadKey, *, of: Owner = OPERATOR, facts: bool = False) -> int:
        """Only the messages that the scope's owner may change, and with `of`, only those that are also that owner's."""
        params = thread.params(self._scope) | (of.params if of.restricted else {})
        own = f"{of.rows('m')} AND {of.wrote('m.user_id')} AND {self._scope.owner.wrote('m.user_id')}"

        def work(session: Session) -> int:
            taken = taking_back.delete(
                session,
                f"{self._in_thread} AND {own}",
                params,
                Facts.KEEP,
                copies=Copies.DELETE if facts else Copies.LEAVE,
            )
            ThreadQueries(self._scope).note_rewind(session, thread)
            if not self._scope.owner.is_member:  # else the others' conversation goes on
                Progress(self._scope.namespace, thread.id).unsummarise(session, 0)
            if facts:
                derived.retract_thread(self._scope, session, thread.id)
            return taken.live

        return self._while_locked(thread, work) or 0

    def pop(self, thread: ThreadKey) -> Message | None:
        params = thread.params(self._scope)
        statement = f"""
            SELECT {MESSAGE_COLUMNS} FROM pgmemory.messages m
            WHERE {self._in_thread} AND {fragments.live()} AND {fragments.STANDING}
            ORDER BY m.seq DESC LIMIT (SELECT 1)"""

        def work(session: Session) -> Message | None:
            if not (found := session.read(statement, params)):
                return None
            newest = rows.read_message(found[0])
            ThreadQueries(self._scope).note_rewind(session, thread)
            self._delete(session, thread, f"{IN_THREAD} AND m.seq = %(seq)s::bigint", seq=newest.seq)
            return newest

        return self._while_locked(thread, work)

    def _while_locked(self, thread: ThreadKey, work: Callable[[Session], T]) -> T | None:
        """In a transaction that holds the thread's row; None if there is no such thread."""

        def locked(session: Session) -> T | None:
            return work(session) if ThreadQueries(self._scope).lock(session, thread) else None

        with self._scope.writing(thread.id):
            return self._scope.db.transaction(locked)


def _page(where: str, anchored: bool) -> str:
    """Rows of (bytes so far, *message), up to the one that passes %(bytes)s. An anchor has NULL for its bytes."""
    page = f"""
SELECT through, {MESSAGE_COLUMNS} FROM (
    SELECT m.*, sum({_BYTES}) OVER (ORDER BY m.seq DESC ROWS UNBOUNDED PRECEDING) AS through
    FROM pgmemory.messages m WHERE {where} AND m.seq < %(before)s::bigint
    ORDER BY m.seq DESC LIMIT (SELECT %(count)s::bigint)
) m WHERE through - ({_BYTES}) <= %(bytes)s::bigint"""
    anchors = f"""
UNION ALL
SELECT NULL, {MESSAGE_COLUMNS} FROM pgmemory.messages m WHERE {where} AND m.role IN {INSTRUCTION_ROLES} AND m.seq < (
    SELECT coalesce(min(seq) FILTER (WHERE role NOT IN {MACHINE_ROLES}), min(seq)) FROM (
        SELECT m.seq, m.role FROM pgmemory.messages m WHERE {where} AND m.role NOT IN {INSTRUCTION_ROLES}
        ORDER BY m.seq LIMIT (SELECT 4)) opening)"""  # the assistant may greet before the instructions come
    for role in ("= 'user'", f"NOT IN {MACHINE_ROLES}"):
        anchors += f"""
UNION ALL (
SELECT NULL, {MESSAGE_COLUMNS} FROM pgmemory.messages m
WHERE {where} AND m.role {role} AND m.tool_call_id IS NULL AND m.tool_calls IS NULL
ORDER BY m.seq DESC LIMIT (SELECT 1))"""
    return page + anchors * anchored


def _beyond(filters: Filters, side: str, place: int | Message | None) -> Filters:
    """Only what comes "after" or "before" that place."""
    if place is None:
        return filters
    if isinstance(place, Message) and place.seq is None:
        raise InvalidInput(f"{side} takes a message that was read from the store; this one has no seq")
    sign = ">" if side == "after" else "<"
    if filters.thread_id:
        if isinstance(place, Message) and place.thread_id != filters.thread_id:
            raise InvalidInput(
                f"{side} is a message of thread {place.thread_id!r}, not of {filters.thread_id!r}"
            )
        seq = place.seq if isinstance(place, Message) else checks.whole_number(place, side, 2**63 - 1)
        return filters.narrowed("thread_id", f"m.seq {sign} %({side})s::bigint", **{side: seq})
    if not isinstance(place, Message):
        raise InvalidInput(f"a seq is a place in one thread; across threads, pass a message as {side}")
    beyond = (
        f"(m.created_at, m.thread_id, m.seq) {sign} (%({side}_time)s, %({side}_thread)s, %({side})s::bigint)"
    )
    key = {f"{side}_time": place.created_at, f"{side}_thread": place.thread_id, side: place.seq}
    return filters.narrowed("since", beyond, **key)


def _missing(thread: ThreadKey, message_id: str) -> NotFound:
    return NotFound(
        f"thread {thread.id!r} has no message {message_id!r}; it may have been removed, or expired"
    )
