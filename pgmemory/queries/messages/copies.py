"""Finding the copies that storages keep of messages."""

from pgmemory.db.session import Params, Session
from pgmemory.queries.base import fragments
from pgmemory.queries.base.fragments import ITEMS_PREFIX, STORAGE_PREFIX

STORAGES = f"""SELECT id FROM pgmemory.threads
    WHERE namespace = %(namespace)s AND id >= '{STORAGE_PREFIX}' AND id < '{STORAGE_PREFIX[:-1]};'
      AND (id < '{ITEMS_PREFIX}' OR id >= '{ITEMS_PREFIX[:-1]}/')"""

# A copy's id is its message's, or that and a suffix. One made before its message was stored has no owner.
# The collation leaves the planner one index: messages_by_id.
_COPIES = f"""
SELECT DISTINCT copy.thread_id, copy.seq
FROM (SELECT m.thread_id, m.id, m.content, m.user_id, m.space_id, m.created_at FROM pgmemory.messages m
      WHERE {{}} OFFSET 0) m,
    unnest(ARRAY[m.id, m.id || '~0'], ARRAY[m.id, m.id || '~g']) AS ids (first, last), LATERAL (
    SELECT * FROM pgmemory.messages
    WHERE id BETWEEN ids.first AND ids.last AND namespace = %(namespace)s COLLATE "POSIX"
      AND thread_id >= '{STORAGE_PREFIX}' COLLATE "POSIX" AND thread_id < '{STORAGE_PREFIX[:-1]};' COLLATE "POSIX"
    OFFSET 0) copy
WHERE {fragments.conversation()} AND copy.content = m.content
  AND NOT starts_with(copy.thread_id, '{ITEMS_PREFIX}') AND (
    (copy.user_id, copy.space_id) IS NOT DISTINCT FROM (m.user_id, m.space_id)
    OR copy.user_id IS NULL AND copy.space_id IS NULL AND copy.created_at = m.created_at)"""
# A copy that outlasts its message has two digests in removed_messages: one that says so, and one that names the thread.
_MARK = "pgmemory._removal_digest(m.thread_id || {}, m.id || ' ' || m.seq)"
_LEAVE = f"""
INSERT INTO pgmemory.removed_messages (namespace, digest)
SELECT m.namespace, {_MARK.format("source")} FROM pgmemory.messages m, unnest(ARRAY['', ' ' || %(source)s::text]) source
WHERE {fragments.AT_SEQS} ON CONFLICT DO NOTHING"""
_LEFT = f"""
SELECT m.thread_id, m.seq FROM ({STORAGES}) t, LATERAL (
    SELECT thread_id, seq, id, created_at, user_id, space_id FROM pgmemory.messages
    WHERE namespace = %(namespace)s AND thread_id = t.id OFFSET 0) m
WHERE {{}} AND (
    SELECT true FROM pgmemory.removed_messages
    WHERE namespace = %(namespace)s AND digest = {_MARK.format("coalesce(' ' || %(source)s::text, '')")})"""


def copies_of(session: Session, which: str, params: Params) -> dict[str, list[int]]:
    """The seqs of the copies of the messages `m` that pass this condition, by their storage's thread."""
    return _by_thread(session.read(_COPIES.format(which), params))


def leave(session: Session, namespace: str, source: str, copies: dict[str, list[int]]) -> None:
    """Note that these copies outlast their messages, which were in the thread `source`."""
    for thread_id, seqs in copies.items():
        session.change(
            _LEAVE, {"namespace": namespace, "thread_id": thread_id, "seqs": seqs, "source": source}
        )


def left(session: Session, source: str | None, which: str, params: Params) -> dict[str, list[int]]:
    """The copies `m` that pass the condition and have outlasted their messages: those of one thread, or of any."""
    return _by_thread(session.read(_LEFT.format(which), {**params, "source": source}))


def _by_thread(keys: list[tuple[str, int]]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for thread_id, seq in sorted(keys):
        found.setdefault(thread_id, []).append(seq)
    return found
