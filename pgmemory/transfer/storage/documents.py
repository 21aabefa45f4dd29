"""Storing a document's sections in place of those that an earlier import of it stored."""

from collections import defaultdict
from dataclasses import replace

from pgmemory.db.session import HalfVec, Session
from pgmemory.models.message import DOCUMENT_ROLE
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.messages import taking_back
from pgmemory.queries.messages.taking_back import Facts
from pgmemory.schema import locks
from pgmemory.transfer.storage.incoming import IncomingThread, Outcome, Vector, variant
from pgmemory.transfer.storage.restoring import ThreadRestorer

_THREAD = "namespace = %(namespace)s AND id = %(thread_id)s"
_IN_THREAD = "namespace = %(namespace)s AND thread_id = %(thread_id)s"
_SECTIONS = f"""
SELECT id, seq FROM pgmemory.messages WHERE {_IN_THREAD} AND role = '{DOCUMENT_ROLE}' ORDER BY seq"""
_VECTORS = f"""
SELECT seq, model, dimensions, chunk, {{}}.halfvec_send(embedding) FROM pgmemory.embeddings
WHERE {_IN_THREAD} AND seq = ANY(%(seqs)b::bigint[])"""
_DELETE = f"DELETE FROM pgmemory.messages WHERE {_IN_THREAD} AND seq = ANY(%(seqs)b::bigint[])"


def restore_document(scope: Scope, document: IncomingThread, *, dry_run: bool) -> Outcome:
    """A section's id is a digest of its text. Those that stay keep their vectors, and the facts that came from them."""

    def work(session: Session) -> Outcome:
        session.read(f"SELECT {locks.acquire()}", {"lock": locks.imports(scope.namespace)})
        thread, params = document, {"namespace": scope.namespace, "thread_id": document.id}
        lock = "" if dry_run else "FOR NO KEY UPDATE"
        owner = f"""SELECT user_id, agent_id, space_id, application_id, is_visitor
            FROM pgmemory.threads WHERE {_THREAD} {lock}"""
        wanted = (
            None if thread.space_id else thread.user_id,
            thread.agent_id,
            thread.space_id,
            thread.application_id,
        )
        # Where the same path has been imported for another owner, this import has a thread of its own.
        # It keeps that thread after the other has been deleted.
        other = variant(thread.id, *(wanted if any(wanted[2:]) else wanted[:2]))
        first, second = (session.read(owner, params | {"thread_id": each}) for each in (thread.id, other))
        own = [(*wanted, False)]
        if first != own and (first or second == own):
            thread, params["thread_id"] = replace(thread, id=other), other
            if second not in ([], own):
                return Outcome(refused={thread.id})
        entries, stored = list(thread.entries), session.read(_SECTIONS, params)
        ids = {entry.message.id for entry in entries}
        gone = [row for row in stored if row[0] not in ids]
        # Messages can only be appended, so every section from the first changed one is written again.
        same = next(
            (
                at
                for at, (row, entry) in enumerate(zip(stored, entries, strict=False))
                if row[0] != entry.message.id
            ),
            len(entries),
        )
        if not dry_run:
            moved = {seq: message_id for message_id, seq in stored[same:]}
            vectors = _vectors(session, params, moved)
            taking_back.delete_at(
                session, scope.namespace, thread.id, [seq for _, seq in gone], Facts.RETRACT
            )
            session.change(_DELETE, params | {"seqs": list(moved)})
            session.change(
                f"UPDATE pgmemory.threads SET title = %(title)s WHERE {_THREAD} AND %(is_document)s",
                params | {"title": thread.title, "is_document": bool(stored)},
            )
            entries = [replace(entry, vectors=vectors[entry.message.id]) for entry in entries]
        restorer = ThreadRestorer(scope.within(session), dry_run=dry_run)
        outcome = restorer.restore(
            [replace(thread, entries=entries, title=None if dry_run else thread.title)]
        )
        outcome.counts["already_stored"] = kept = len(stored) - len(gone)
        outcome.counts["messages"] = len(entries) - kept
        if gone:
            outcome.clashes["sections that their file no longer has were removed"] += len(gone)
        return outcome

    return scope.db.transaction(work, idempotent=True)


def _vectors(session: Session, params: dict[str, str], ids: dict[int, str]) -> dict[str, list[Vector]]:
    found = defaultdict(list)
    for seq, model, width, chunk, data in session.read(
        _VECTORS.format(session.vector.schema), params | {"seqs": list(ids)}
    ):
        found[ids[seq]].append(Vector(model, width, chunk, data and HalfVec(data)))
    return found
