"""A fact or a storage's copy has the user and expiry of the message that it came from, and follows its edits."""

import hashlib

from pgmemory.db.session import Session
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import Conflict, InvalidInput
from pgmemory.models.message import DOCUMENT_ROLE, INSTRUCTION_ROLES, Message, is_withdrawn, searched_text
from pgmemory.queries.base import fragments, rows
from pgmemory.queries.base.fragments import STORAGE_PREFIX
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.base.thread_locks import lock_threads
from pgmemory.queries.facts import former
from pgmemory.queries.facts.chains import Chains
from pgmemory.queries.facts.holding import FactOwner
from pgmemory.queries.facts.learning_state import Progress
from pgmemory.queries.facts.sources import owners_of, said_in, said_where
from pgmemory.queries.indexing.embeddings import MESSAGES, EmbeddingWriter
from pgmemory.queries.messages import taking_back
from pgmemory.queries.messages.copies import copies_of, left
from pgmemory.queries.messages.taking_back import Copies, Facts
from pgmemory.queries.queue import deliveries

_SUFFIX_LENGTH = 13

_FIRST_AS_GUEST = """
SELECT min(m.seq) FROM pgmemory.messages m JOIN pgmemory.threads t ON t.namespace = m.namespace AND t.id = m.thread_id
WHERE m.namespace = %(namespace)s AND m.thread_id = %(thread_id)s AND m.user_id = %(new_user)s AND t.user_id IS NULL"""

# Ids are unique only within a thread, so a message that names no thread is matched by its id and its time.
_ORIGINALS = f"""
SELECT {fragments.MESSAGE_COLUMNS} FROM pgmemory.messages m
WHERE m.id = %(id)s AND m.namespace = %(namespace)s COLLATE "POSIX"
  AND coalesce(m.thread_id = %(thread_id)s, m.created_at = %(created_at)s AND {fragments.conversation()})"""

# A deleted thread of another user may have had the same id, so the thread's age or user must fit too.
_FROM_THREAD = """a.source_thread_id = %(thread_id)s AND EXISTS (
    SELECT FROM pgmemory.threads t WHERE t.namespace = %(namespace)s AND t.id = %(thread_id)s
      AND (t.created_at <= a.created_at OR t.user_id = a.source_user_id))"""

_UNCHANGED = """
SELECT m.content = %(content)s FROM pgmemory.messages m
WHERE m.namespace = %(namespace)s AND m.thread_id = %(thread_id)s AND m.seq = %(seq)s::bigint AND m.id = %(id)s
  AND m.user_id IS NOT DISTINCT FROM %(owner)s"""

_FOLLOW_COPIES = f"""
UPDATE pgmemory.messages m
SET {rows.EDITABLE}, user_id = %(user_id)s,
    expires_at = CASE WHEN m.expires_at = %(old_expiry)s THEN %(expires_at)s
                      ELSE least(m.expires_at, %(expires_at)s) END
WHERE {fragments.AT_SEQS}"""
_UPDATE = f"""
UPDATE pgmemory.messages m SET
    {rows.EDITABLE}, user_id = %(user_id)s, agent_id = %(agent_id)s, expires_at = %(expires_at)s
WHERE {fragments.AT_SEQS}
RETURNING {fragments.MESSAGE_COLUMNS}"""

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


def update(scope: Scope, session: Session, old: Message, edited: Message, vectors: Floats | None) -> Message:
    """Change a message, with its deliveries, copies, facts and summary. `vectors` are those of its new text."""
    thread_id, seq = str(old.thread_id), old.seq or 0
    this = {"namespace": scope.namespace, "thread_id": thread_id, "seqs": [seq]}
    values = rows.message_values(edited) | this
    is_edited = (searched_text(edited), edited.parts) != (searched_text(old), old.parts)
    is_no_turn = edited.role != old.role and edited.role in (*INSTRUCTION_ROLES, DOCUMENT_ROLE)
    withdraws = is_withdrawn(edited) and not is_withdrawn(old)
    if copies := {} if withdraws else copies_of(session, fragments.AT_SEQS, this):
        lock_threads(
            session, scope.namespace, copies
        )  # before any facts, since a copy's new text touches its thread
    if is_edited or is_no_turn or withdraws:
        taking_back.take_back(
            session, fragments.AT_SEQS, this, stay=True, copies=Copies.DELETE if withdraws else Copies.FOLLOW
        )
    if is_edited:
        former.note_edit(session, fragments.AT_SEQS, this, old.content, edited.content)
    is_moved, is_timed = edited.user_id != old.user_id, edited.expires_at != old.expires_at
    said = said_in(session, fragments.AT_SEQS, this) if is_moved or is_timed else []

    new = rows.read_message(session.write(_UPDATE, values)[0])
    for storage, seqs in copies.items():
        session.change(
            _FOLLOW_COPIES, values | {"thread_id": storage, "seqs": seqs, "old_expiry": old.expires_at}
        )
    if new.content != old.content:
        keys = [(thread_id, seq), *((storage, at) for storage, seqs in copies.items() for at in seqs)]
        EmbeddingWriter(scope, MESSAGES).insert(session, [(key, vectors) for key in keys])
    if not thread_id.startswith(STORAGE_PREFIX):
        deliveries.readdress(session, scope.namespace, old, new)

    chains, progress = Chains(session, scope.namespace), Progress(scope.namespace, thread_id)
    if is_moved:
        chains.hand_over(said, new.user_id)
    if is_timed:
        chains.follow_expiry(said_in(session, fragments.AT_SEQS, this), new.expires_at)
    if is_moved or new.role != old.role or (new.expires_at and not old.expires_at):
        progress.unsummarise(session, seq)
    if is_edited:
        progress.learn_again(session, seq)
    return new


def retract_thread(scope: Scope, session: Session, thread_id: str) -> None:
    """Retract the facts that came from the thread's messages, and the copies of those that were cleared earlier."""
    owner = scope.owner
    own = f"{owner.rows('m')} AND {owner.wrote('m.user_id')}"
    taking_back.delete_copies(
        session, scope.namespace, left(session, thread_id, own, scope.params), Facts.RETRACT
    )
    said = said_where(session, _FROM_THREAD, {"namespace": scope.namespace, "thread_id": thread_id})
    Chains(session, scope.namespace).retract(
        [each for each in said if each.user_id == owner.user_id or not (owner.is_general or owner.is_member)]
    )


def follow_hand_over(scope: Scope, session: Session, thread_id: str, user_id: str) -> None:
    """Give a user the copies and facts of a thread that is being handed over. Call it before the messages change."""
    params = {"namespace": scope.namespace, "thread_id": thread_id, "new_user": user_id}
    ownerless = f"{fragments.IN_THREAD} AND m.user_id IS NULL"
    session.read(
        f"SELECT count(*) FROM (SELECT FROM pgmemory.messages m WHERE {ownerless} FOR NO KEY UPDATE) m",
        params,
    )
    session.change(_HAND_OVER_COPIES, params)
    # The summary left out what the user wrote as a guest, so it is made again from there.
    if first := session.read(_FIRST_AS_GUEST, params)[0][0]:
        progress = Progress(scope.namespace, thread_id)
        progress.unsummarise(session, 0)
        progress.summarise_again(session, first)
    chains = Chains(session, scope.namespace)
    if said := said_in(session, ownerless, params):
        chains.hold([*owners_of(said), FactOwner(user_id), FactOwner(visit=thread_id)])
    chains.hand_over_visit(thread_id, user_id)
    chains.hand_over(said_in(session, ownerless, params), user_id)
