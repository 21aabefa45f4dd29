"""A fact or a storage's copy has the user and expiry of the message that it came from, and follows its edits."""

import hashlib
from collections.abc import Sequence

from pgmemory.db.session import Session
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import Conflict, InvalidInput
from pgmemory.models.message import DOCUMENT_ROLE, INSTRUCTION_ROLES, Message, is_withdrawn, searched_text
from pgmemory.queries.base import fragments, rows
from pgmemory.queries.base.fragments import STORAGE_PREFIX
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.chains import Chains
from pgmemory.queries.facts.learning_state import Progress
from pgmemory.queries.indexing.embeddings import MESSAGES, EmbeddingWriter
from pgmemory.queries.queue import deliveries

_SUFFIX_LENGTH = 13

_OWNERLESS = """
SELECT id FROM pgmemory.messages WHERE namespace = %(namespace)s AND thread_id = %(thread_id)s AND user_id IS NULL"""

_FIRST_AS_GUEST = """
SELECT min(m.seq) FROM pgmemory.messages m JOIN pgmemory.threads t ON t.namespace = m.namespace AND t.id = m.thread_id
WHERE m.namespace = %(namespace)s AND m.thread_id = %(thread_id)s AND m.user_id = %(new_user)s AND t.user_id IS NULL"""

# Ids are unique only within a thread, so a message that names no thread is matched by its id and its time.
_ORIGINALS = f"""
SELECT {fragments.MESSAGE_COLUMNS} FROM pgmemory.messages m
WHERE m.id = %(id)s AND m.namespace = %(namespace)s COLLATE "POSIX"
  AND coalesce(m.thread_id = %(thread_id)s, m.created_at = %(created_at)s AND {fragments.conversation()})"""

# A deleted thread of another user may have had the same id, so the thread's age or user must fit too.
_FROM_THREAD = """namespace = %(namespace)s AND source_thread_id = %(thread_id)s AND EXISTS (
    SELECT FROM pgmemory.threads t WHERE t.namespace = %(namespace)s AND t.id = %(thread_id)s
      AND (t.created_at <= said.created_at OR t.user_id = said.source_user_id))"""
_SOURCES = f"""
SELECT source_user_id, array_agg(source_message_id) FROM (
    SELECT source_user_id, source_message_id FROM pgmemory.assertions said WHERE {_FROM_THREAD}
    UNION SELECT source_user_id, source_message_id FROM pgmemory.facts said WHERE {_FROM_THREAD}) sources
GROUP BY 1 ORDER BY 1"""

_UNCHANGED = """
SELECT m.content = %(content)s FROM pgmemory.messages m
WHERE m.namespace = %(namespace)s AND m.thread_id = %(thread_id)s AND m.seq = %(seq)s::bigint AND m.id = %(id)s
  AND m.user_id IS NOT DISTINCT FROM %(owner)s"""

# The collation leaves the planner one index: messages_by_id.
_FOLLOW_COPIES = f"""
UPDATE pgmemory.messages m
SET {rows.EDITABLE}, user_id = %(new_user)s,
    expires_at = CASE WHEN m.expires_at = %(old_expiry)s THEN %(expires_at)s
                      ELSE least(m.expires_at, %(expires_at)s) END
WHERE m.id = ANY(%(ids)b::text[]) AND m.namespace = %(namespace)s COLLATE "POSIX"
  AND starts_with(m.thread_id, '{STORAGE_PREFIX}')
  AND m.content = %(old_content)s AND m.user_id IS NOT DISTINCT FROM %(old_user)s
  AND m.space_id IS NOT DISTINCT FROM %(space)s
RETURNING m.thread_id, m.seq"""

_HAND_OVER_COPIES = f"""
UPDATE pgmemory.messages SET user_id = %(new_user)s
WHERE namespace = %(namespace)s AND starts_with(thread_id, '{STORAGE_PREFIX}') AND user_id IS NULL AND space_id IS NULL
  AND (created_at, md5(content)) IN (
    SELECT created_at, md5(content) FROM pgmemory.messages
    WHERE namespace = %(namespace)s AND thread_id = %(thread_id)s AND user_id IS NULL)"""


def as_stored_now(scope: Scope, message: Message) -> Message:
    """The message's stored row, if it has one: the caller's object may predate its storing, or an edit."""
    params = scope.params | {
        "id": message.id,
        "thread_id": message.thread_id,
        "created_at": message.created_at,
    }
    found = list(map(rows.read_message, scope.unrestricted.db.read(_ORIGINALS, params)))
    found = list(filter(scope.owner.reaches, found)) or found
    if len({(each.user_id, each.space_id) for each in found}) > 1:
        raise InvalidInput("several users' threads hold this message; pass the one that add() gave back")
    return found[0] if found else message


def require_unchanged(scope: Scope, session: Session, source: Message) -> None:
    """A new fact's source, which pgmemory.remember has locked, is as the caller read it."""
    if source.seq is not None:
        params = scope.params | {
            name: getattr(source, name) for name in ("thread_id", "seq", "id", "content")
        }
        if not (found := session.read(_UNCHANGED, params | {"owner": source.user_id})):
            raise Conflict("the source is no longer stored; to keep the fact all the same, leave out source")
        if not found[0][0]:
            raise Conflict(
                "the source has been edited since it was read; read it again, and see what it says now"
            )


def copy_ids(message: Message) -> list[str]:
    """The ids that a storage's copy may have: the message's own, then two with a suffix, in case it is taken."""
    owner = [message.user_id, *filter(None, [message.space_id])]
    suffixes = (_suffix(message.id, *by) for by in (owner, [*owner, message.thread_id]))
    return [message.id, *(message.id + suffix for suffix in suffixes)]


def original_id(copy: Message) -> str:
    """The id that a copy had before `copy_ids` gave it another."""
    stem, suffix = copy.id[:-_SUFFIX_LENGTH], copy.id[-_SUFFIX_LENGTH:]
    return stem if stem and suffix[:5] == _suffix(stem)[:5] else copy.id


def _suffix(message_id: str, *others: str | None) -> str:
    """A digest of the id, by which `original_id` recognises a suffix, and a digest that tells copies apart."""
    first, second = (hashlib.sha256(repr(part).encode()).hexdigest() for part in (message_id, others))
    return f"~{first[:4]}{second[:8]}"


def follow_update(scope: Scope, session: Session, old: Message, new: Message, vectors: Floats | None) -> None:
    """Update a changed message's deliveries, copies, facts and summary. `vectors` are those of its new text."""
    params = rows.message_values(new) | {
        "namespace": scope.namespace,
        "thread_id": old.thread_id,
        "ids": copy_ids(old),
        "old_content": old.content,
        "old_user": old.user_id,
        "old_expiry": old.expires_at,
        "new_user": new.user_id,
        "space": old.space_id,
    }
    if not str(old.thread_id).startswith(STORAGE_PREFIX):
        deliveries.readdress(session, scope.namespace, old, new)
        for key in session.write(_FOLLOW_COPIES, params):
            if new.content != old.content:
                EmbeddingWriter(scope, MESSAGES).insert(session, [(key, vectors)])
    chains, source = Chains(session, scope.namespace), (str(old.thread_id), [old.id], old.user_id)
    is_no_turn = new.role != old.role and new.role in (*INSTRUCTION_ROLES, DOCUMENT_ROLE)
    taken = chains.take_back(*source) if new.content != old.content or is_withdrawn(new) or is_no_turn else []
    is_edited = searched_text(new) != searched_text(old)
    is_hidden = is_withdrawn(new) or new.user_id != old.user_id or (new.expires_at and not old.expires_at)
    if is_edited or is_hidden or new.role != old.role:
        # Do not learn the turn again if a later turn has ended its fact: that would revive the fact.
        is_old_news = any(fact.valid_to and fact.source_message_id == old.id for fact in taken)
        progress = Progress(scope.namespace, str(old.thread_id))
        progress.take_back(session, old.seq or 0, edited=is_edited and not is_old_news)
    if new.expires_at != old.expires_at:
        chains.follow_expiry(old, new.expires_at)
    if new.user_id != old.user_id:
        chains.hand_over(*source, new.user_id)


def take_back(
    scope: Scope, session: Session, thread_id: str, gone: Sequence[tuple[str | None, str, int]]
) -> None:
    """Retract the facts and the summary that came from these messages, each given by its user, id and seq."""
    for user_id in {author for author, _, _ in gone}:
        ids = [message_id for author, message_id, _ in gone if author == user_id]
        Chains(session, scope.namespace).take_back(thread_id, ids, user_id)
    if gone:
        Progress(scope.namespace, thread_id).take_back(session, min(seq for _, _, seq in gone))


def take_back_thread(scope: Scope, session: Session, thread_id: str) -> None:
    """Retract the facts that came from the thread's messages, including messages that have been cleared."""
    for user_id, ids in session.read(_SOURCES, {"namespace": scope.namespace, "thread_id": thread_id}):
        if user_id == scope.owner.user_id or not (scope.owner.is_general or scope.owner.is_member):
            Chains(session, scope.namespace).take_back(thread_id, ids, user_id)


def follow_hand_over(scope: Scope, session: Session, thread_id: str, user_id: str) -> None:
    """Give a user the copies and facts of a thread that is being handed over. Call it before the messages change."""
    params = {"namespace": scope.namespace, "thread_id": thread_id, "new_user": user_id}
    session.change(_HAND_OVER_COPIES, params)
    # The summary left out what the user wrote as a guest, so it is made again from there.
    if first := session.read(_FIRST_AS_GUEST, params)[0][0]:
        Progress(scope.namespace, thread_id).take_back(session, 0, again_from=first)
    ids = [message_id for (message_id,) in session.read(_OWNERLESS, params)]
    chains = Chains(session, scope.namespace)
    chains.hand_over_visit(thread_id, user_id)
    chains.hand_over(thread_id, ids, None, user_id)
