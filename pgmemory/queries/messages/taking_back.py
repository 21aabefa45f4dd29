"""Taking messages back: the one place that knows all that is derived from them.

Every removal, edit, withdrawal, sweep and erasure comes through here, with a condition on the messages `m`.
The caller holds their threads, but for the sweep of expired messages, which no summary covers.
"""

from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple

from pgmemory.db.session import Params, Session
from pgmemory.models.message import DOCUMENT_ROLE, INSTRUCTION_ROLES, MEMORY_FILES
from pgmemory.queries.base import fragments
from pgmemory.queries.facts import former
from pgmemory.queries.facts.chains import Chains
from pgmemory.queries.facts.learning_state import Progress, forget_errors_in
from pgmemory.queries.facts.sources import owners_of, said_in
from pgmemory.queries.indexing.words import forget_words
from pgmemory.queries.messages.copies import STORAGES, copies_of, leave

# A learner puts `m` into its thread's summary, unless it is a guest's.
_IS_SUMMARISED = f"m.expires_at IS NULL AND m.role NOT IN {(*INSTRUCTION_ROLES, DOCUMENT_ROLE)}"
# A row for each thread. The row locks wait for any `remember` that cites these messages.
_LOCK = f"""
SELECT held.thread_id, sum(live)::bigint, sum(expired)::bigint, min(first) FILTER (WHERE first <= (
           SELECT s.through_seq FROM pgmemory.summaries s
           JOIN pgmemory.threads t ON t.namespace = s.namespace AND t.id = s.thread_id
           WHERE s.namespace = %(namespace)s AND s.thread_id = held.thread_id
             AND (t.space_id IS NOT NULL OR held.user_id IS NULL OR held.user_id = t.user_id))),
       EXISTS ({STORAGES}),
       EXISTS (SELECT FROM pgmemory.namespaces WHERE namespace = %(namespace)s AND message_count IS NOT NULL)
FROM (
    SELECT thread_id, user_id, count(*) FILTER (WHERE {fragments.live()}) AS live,
           count(*) FILTER (WHERE NOT {fragments.live()}) AS expired,
           min(seq) FILTER (WHERE {_IS_SUMMARISED}) AS first
    FROM (SELECT m.thread_id, m.user_id, m.seq, m.role, m.expires_at FROM pgmemory.messages m
          WHERE {{}} FOR {{}} OF m) m
    GROUP BY 1, 2) held
GROUP BY 1"""

_FILE_VERSIONS = """
DELETE FROM pgmemory.contexts WHERE namespace = %(namespace)s AND agent_id = '' AND name = %(path)s
  AND (space_id = '' AND user_id = %(file_user)s OR space_id <> '' AND space_id = %(file_space)s)"""
_FILES = f"""
SELECT CASE WHEN m.space_id IS NULL THEN coalesce(m.user_id, '') END, m.space_id, m.id
FROM (SELECT m.thread_id, m.id, m.role, m.user_id, m.space_id FROM pgmemory.messages m WHERE {{}} OFFSET 0) m
WHERE m.role = '{DOCUMENT_ROLE}' AND m.thread_id ^@ ANY(ARRAY{list(MEMORY_FILES)})"""
_JOB_ERRORS = """
UPDATE pgmemory.deliveries SET error = 'The message has been edited since it failed.'
WHERE namespace = %(namespace)s AND error IS NOT NULL
  AND (thread_id, seq) IN (SELECT m.thread_id, m.seq FROM pgmemory.messages m WHERE {} AND m.send_to <> '{{}}')"""


class Facts(Enum):
    """What becomes of the facts that came from the messages alone."""

    RETRACT = auto()  # they go, and what they superseded or ended holds again
    DROP = auto()  # they go, and that stays ended, as it always does after an expired message
    KEEP = auto()


class Copies(Enum):
    """What becomes of the messages' copies in storages."""

    DELETE = auto()
    LEAVE = auto()  # they outlast the messages, which are of one thread
    FOLLOW = auto()  # the caller sees to them


class Taken(NamedTuple):
    """How many of the messages had not expired, and how many facts were dropped."""

    live: int
    facts: int


def delete(
    session: Session,
    which: str,
    params: Params,
    facts: Facts = Facts.RETRACT,
    *,
    copies: Copies = Copies.DELETE,
    rewritten: Collection[str] = (),
) -> Taken:
    """Take these messages back, and delete them."""
    taken = take_back(session, which, params, facts, stay=False, copies=copies, rewritten=rewritten)
    session.change(f"DELETE FROM pgmemory.messages m WHERE {which}", params)
    return taken


def delete_at(session: Session, namespace: str, thread_id: str, seqs: list[int], facts: Facts) -> None:
    delete(session, fragments.AT_SEQS, {"namespace": namespace, "thread_id": thread_id, "seqs": seqs}, facts)


def delete_copies(session: Session, namespace: str, copies: dict[str, list[int]], facts: Facts) -> None:
    for thread_id, seqs in copies.items():
        delete_at(session, namespace, thread_id, seqs, facts)


def take_back(
    session: Session,
    which: str,
    params: Params,
    facts: Facts = Facts.RETRACT,
    *,
    stay: bool,
    copies: Copies = Copies.DELETE,
    rewritten: Collection[str] = (),
) -> Taken:
    """Remove what came from these messages, before they are changed or deleted.

    Args:
        stay: They are being edited or withdrawn, and may be learned again.
        rewritten: The ids of those that are about to be added again. Such a memory file keeps its versions.
    """
    namespace = params["namespace"]
    if not (held := session.read(_LOCK.format(which, "NO KEY UPDATE" if stay else "UPDATE"), params)):
        return Taken(0, 0)
    threads, live, expired, summarised, has_storages, has_word_counts = zip(*held, strict=True)
    if copies is not Copies.FOLLOW and any(has_storages):
        found = copies_of(session, which, params)
        if copies is Copies.LEAVE:
            leave(session, namespace, threads[0], found)
        else:
            delete_copies(session, namespace, found, facts)
    dropped = 0 if facts is Facts.KEEP else _facts(session, which, params, facts, stay, any(expired))
    for thread_id, seq in zip(threads, summarised, strict=True):
        if seq is not None:
            Progress(namespace, thread_id).unsummarise(session, seq)
    forget_errors_in(session, namespace, list(threads))
    if stay:
        session.change(_JOB_ERRORS.format(which), params)
    if any(has_word_counts):
        forget_words(session, which, params)
    has_files = any(thread_id.startswith(MEMORY_FILES) for thread_id in threads)
    for user_id, space_id, path in session.read(_FILES.format(which), params) if has_files else ():
        if path not in rewritten:
            file = {"namespace": namespace, "file_user": user_id, "file_space": space_id, "path": path}
            session.change(_FILE_VERSIONS, file)
    return Taken(sum(live), dropped)


def _facts(session: Session, which: str, params: Params, facts: Facts, stay: bool, has_expired: bool) -> int:
    chains, said = Chains(session, params["namespace"]), said_in(session, which, params)
    chains.hold(owners_of(said))
    if facts is Facts.DROP:
        return chains.drop(said)
    lapsed = said_in(session, f"{which} AND NOT {fragments.live()}", params) if said and has_expired else []
    dropped, said = chains.drop(lapsed), list(set(said).difference(lapsed))
    for each, was in list(chains.as_former(said)) if stay else ():
        former.note(session, params["namespace"], each.thread_id, each.message_id, was)
    chains.retract(said, may_return=stay)
    return dropped
