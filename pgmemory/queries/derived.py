"""What is derived from a message, a fact or a storage's copy, has that message's user and expiry."""

import hashlib

from pgmemory.db.session import Params, Session
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import InvalidInput
from pgmemory.models.message import Message
from pgmemory.queries import fragments, rows
from pgmemory.queries.embeddings import MESSAGES, EmbeddingRepository
from pgmemory.queries.fragments import STORAGE_PREFIX
from pgmemory.queries.scope import Scope

_SUFFIX_LENGTH = 13

_FROM_THREAD = "f.namespace = %(namespace)s AND f.source_thread_id = %(thread_id)s"
# Facts that name their source's user, and so go where it goes.
_OF_MESSAGE = f"""{_FROM_THREAD} AND f.source_message_id = %(id)s
    AND f.user_id IS NOT DISTINCT FROM %(old_user)s AND f.source_user_id IS NOT DISTINCT FROM %(old_user)s"""
# An earlier thread may have had the same id.
_OF_THREAD = f"""{_FROM_THREAD} AND f.user_id IS NULL AND f.source_message_id IN (
    SELECT id FROM pgmemory.messages
    WHERE namespace = %(namespace)s AND thread_id = %(thread_id)s AND user_id IS NULL)"""

# Ids are unique only within a thread. With its time as well, it is the very message.
_ORIGINALS = f"""
SELECT m.thread_id, m.user_id, m.expires_at FROM pgmemory.messages m
WHERE m.id = %(id)s AND m.namespace = %(namespace)s COLLATE "POSIX"
  AND coalesce(m.thread_id = %(thread_id)s, m.created_at = %(created_at)s AND {fragments.conversation()})"""

_EXPIRE_FACTS = f"""
UPDATE pgmemory.facts f SET expires_at = least(f.expires_at, %(expires_at)s)
WHERE {_FROM_THREAD} AND f.source_message_id = %(id)s"""

# Only messages_by_id has this collation.
_FOLLOW_COPIES = f"""
UPDATE pgmemory.messages m
SET {rows.EDITABLE}, user_id = %(new_user)s, expires_at = least(m.expires_at, %(expires_at)s)
WHERE m.id = ANY(%(ids)b::text[]) AND m.namespace = %(namespace)s COLLATE "POSIX"
  AND starts_with(m.thread_id, '{STORAGE_PREFIX}')
  AND m.content = %(old_content)s AND m.user_id IS NOT DISTINCT FROM %(old_user)s
RETURNING m.thread_id, m.seq"""

_HAND_OVER_COPIES = f"""
UPDATE pgmemory.messages SET user_id = %(new_user)s
WHERE namespace = %(namespace)s AND starts_with(thread_id, '{STORAGE_PREFIX}') AND user_id IS NULL
  AND (created_at, md5(content)) IN (
    SELECT created_at, md5(content) FROM pgmemory.messages
    WHERE namespace = %(namespace)s AND thread_id = %(thread_id)s AND user_id IS NULL)"""


def as_stored_now(scope: Scope, message: Message) -> Message:
    """With its stored thread, user and expiry. The caller's object may be from before it was stored, or changed."""
    params = scope.params | {
        "id": message.id,
        "thread_id": message.thread_id,
        "created_at": message.created_at,
    }
    found = scope.unrestricted.db.read(_ORIGINALS, params)
    found = [row for row in found if scope.owner.restricted and row[1] == scope.owner.user_id] or found
    if len({user_id for _, user_id, _ in found}) > 1:
        raise InvalidInput("several users' threads hold this message; pass the one that add() gave back")
    for thread_id, user_id, expires_at in found:
        return rows.as_stored(message, thread_id=thread_id, user_id=user_id, expires_at=rows.utc(expires_at))
    return message


def copy_ids(message: Message) -> list[str]:
    """The ids that a storage's copy may have: its own or, where another user or thread has taken that, one of two."""
    suffixes = (_suffix(message.id, *by) for by in ([message.user_id], [message.user_id, message.thread_id]))
    return [message.id, *(message.id + suffix for suffix in suffixes)]


def original_id(copy: Message) -> str:
    """The id that a copy had before `copy_ids` gave it another."""
    stem, suffix = copy.id[:-_SUFFIX_LENGTH], copy.id[-_SUFFIX_LENGTH:]
    return stem if stem and suffix[:5] == _suffix(stem)[:5] else copy.id


def _suffix(message_id: str, *others: str | None) -> str:
    """The first part shows that it is a suffix, and the second tells copies apart."""
    first, second = (hashlib.sha256(repr(part).encode()).hexdigest() for part in (message_id, others))
    return f"~{first[:4]}{second[:8]}"


def follow_update(scope: Scope, session: Session, old: Message, new: Message, vectors: Floats | None) -> None:
    """In the transaction that changed a message. `vectors` are those of its new text."""
    params = rows.message_values(new) | {
        "namespace": scope.namespace,
        "thread_id": old.thread_id,
        "ids": copy_ids(old),
        "old_content": old.content,
        "old_user": old.user_id,
        "new_user": new.user_id,
    }
    if not str(old.thread_id).startswith(STORAGE_PREFIX):
        for key in session.write(_FOLLOW_COPIES, params):
            if new.content != old.content:
                EmbeddingRepository(scope, MESSAGES).replace(session, key, vectors)
    if new.expires_at not in (None, old.expires_at):
        session.change(_EXPIRE_FACTS, params)
    if new.user_id != old.user_id:
        _move_facts(session, _OF_MESSAGE, params)


def follow_hand_over(scope: Scope, session: Session, thread_id: str, user_id: str) -> None:
    """In the transaction that hands a thread to a user, while its messages still have none."""
    params = {"namespace": scope.namespace, "thread_id": thread_id, "new_user": user_id}
    session.change(_HAND_OVER_COPIES, params)
    _move_facts(session, _OF_THREAD, params)


def _move_facts(session: Session, these: str, params: Params) -> None:
    """Where the new user has a current fact of the same key, the later of the two stays current."""
    session.change(
        f"""
WITH pairs AS (
    SELECT CASE WHEN f.valid_from <= theirs.valid_from THEN f.id ELSE theirs.id END AS earlier,
           greatest(f.valid_from, theirs.valid_from) AS ends
    FROM pgmemory.facts f JOIN pgmemory.facts theirs
      ON theirs.namespace = f.namespace AND theirs.user_id IS NOT DISTINCT FROM %(new_user)s
     AND theirs.agent_id IS NOT DISTINCT FROM f.agent_id AND theirs.key = f.key
     AND theirs.application_id IS NOT DISTINCT FROM f.application_id AND theirs.valid_to IS NULL
    WHERE {these} AND f.valid_to IS NULL
)
UPDATE pgmemory.facts SET valid_to = ends FROM pairs WHERE namespace = %(namespace)s AND id = earlier""",
        params,
    )
    moved = f"UPDATE pgmemory.facts f SET user_id = %(new_user)s, source_user_id = %(new_user)s WHERE {these}"
    session.change(moved, params)
