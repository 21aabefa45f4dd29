"""Keeping the stored documents in step with their files, which are edited, moved and deleted."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pgmemory.db.session import HalfVec, Row, Session
from pgmemory.models.message import DOCUMENT_ROLE
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.messages import taking_back
from pgmemory.queries.messages.taking_back import Facts
from pgmemory.schema import locks, tables
from pgmemory.transfer.reading import Options
from pgmemory.transfer.storage.incoming import IncomingThread, Outcome, Vector, variant
from pgmemory.transfer.storage.restoring import ThreadRestorer

_THREAD = "namespace = %(namespace)s AND id = %(thread_id)s"
_IN_THREAD = "namespace = %(namespace)s AND thread_id = %(thread_id)s"
_OWNER = (
    f"SELECT user_id, agent_id, space_id, application_id, is_visitor FROM pgmemory.threads WHERE {_THREAD}"
)
_SECTIONS = f"""
SELECT id, seq FROM pgmemory.messages WHERE {_IN_THREAD} AND role = '{DOCUMENT_ROLE}' ORDER BY seq"""
_VECTORS = f"""
SELECT seq, model, dimensions, chunk, {{}}.halfvec_send(embedding) FROM pgmemory.embeddings
WHERE {_IN_THREAD} AND seq = ANY(%(seqs)b::bigint[])"""
_DELETE = f"DELETE FROM pgmemory.messages WHERE {_IN_THREAD} AND seq = ANY(%(seqs)b::bigint[])"
_DELETE_IF_EMPTY = f"""
DELETE FROM pgmemory.threads WHERE {_THREAD} AND NOT EXISTS (SELECT FROM pgmemory.messages WHERE {_IN_THREAD})"""
_WITH_SECTION = """
SELECT thread_id FROM pgmemory.messages WHERE id = %(id)s AND namespace = %(namespace)s COLLATE "POSIX" ORDER BY 1"""
_IN_FOLDER = """
SELECT id FROM pgmemory.threads WHERE namespace = %(namespace)s AND id > %(folder)s || '/' AND id < %(folder)s || '0'"""
# One statement, since the foreign keys are checked at its end.
_RENAME = "WITH {} UPDATE pgmemory.threads SET id = %(new_id)s WHERE {}".format(
    ", ".join(
        f"of_{table.name} AS (UPDATE {table.fullname} SET {column} = %(new_id)s "
        f"WHERE namespace = %(namespace)s AND {column} = %(thread_id)s)"
        for table in tables.metadata.sorted_tables
        for column in ("thread_id", "source_thread_id")
        if column in table.columns
    ),
    _THREAD,
)


class Documents:
    """Those of one import's owner. Each is the thread that is named after its path."""

    def __init__(self, scope: Scope, options: Options, *, dry_run: bool) -> None:
        self._scope, self._prefix, self._dry_run = scope, options.thread_prefix, dry_run
        user_id = None if options.space_id else options.user_id
        self._owner = (user_id, options.agent_id, options.space_id, options.application_id)
        # The threads that a file has been found for.
        self._seen: set[str] = set()

    def is_stored(self, name: str) -> bool:
        return any(
            self._is_own(self._scope.db.read(_OWNER, self._at(each))) for each in (name, self._variant(name))
        )

    def spare(self, paths: list[str]) -> None:
        """These files are there, and were not read."""
        names = [self._prefix + Path(path).resolve().as_posix() for path in paths]
        self._seen.update(names, map(self._variant, names))

    def restore(self, document: IncomingThread) -> Outcome:
        """A section's id is a digest of its text. Those that stay keep their vectors, and their facts."""

        def work(session: Session) -> tuple[Outcome, set[str]]:
            session.read(f"SELECT {locks.acquire()}", {"lock": locks.imports(self._scope.namespace)})
            # Where the same path has been imported for another owner, this import has a thread of its own.
            # It keeps that thread after the other has been deleted.
            thread, other = document, self._variant(document.id)
            stored, second = (self._lock(session, each) for each in (thread.id, other))
            if not self._is_own(stored) and (stored or self._is_own(second)):
                thread, stored = replace(thread, id=other), second
                if stored and not self._is_own(stored):
                    return Outcome(refused={thread.id}), set()
            if stored or (old := self._moved_from(session, thread)) is None:
                return self._replace_sections(session, thread), {thread.id}
            if not self._dry_run:
                session.change(_RENAME, self._at(old) | {"new_id": thread.id})
            outcome = self._replace_sections(session, replace(thread, id=old) if self._dry_run else thread)
            outcome.clashes["documents have moved, and their threads were renamed"] += 1
            return outcome, {thread.id, old}

        outcome, seen = self._scope.db.transaction(work, idempotent=True)
        self._seen |= seen
        return outcome

    def prune(self, folder: Path) -> Iterator[str]:
        """Remove those that were in the folder or the archive, and no longer are. Notes on them stay."""

        def work(session: Session) -> bool:
            session.read(f"SELECT {locks.acquire()}", {"lock": locks.imports(self._scope.namespace)})
            if not self._is_own(self._lock(session, name, "UPDATE")):
                return False
            seqs = [seq for _, seq in session.read(_SECTIONS, self._at(name))]
            if seqs and not self._dry_run:
                taking_back.delete_at(session, self._scope.namespace, name, seqs, Facts.RETRACT)
                session.change(_DELETE_IF_EMPTY, self._at(name))
            return bool(seqs)

        params = {
            "namespace": self._scope.namespace,
            "folder": self._prefix + folder.resolve().as_posix().rstrip("/"),
        }
        for (name,) in self._scope.db.read(_IN_FOLDER, params):
            if name not in self._seen and _is_missing(self._path(name)) and self._scope.db.transaction(work):
                yield name

    def _moved_from(self, session: Session, thread: IncomingThread) -> str | None:
        """The thread of a file that had this text, and is gone. One inside an archive cannot be looked for."""
        ids = [entry.message.id for entry in thread.entries]
        params = {"namespace": self._scope.namespace, "id": next(iter(ids), None)}
        found = [name for (name,) in session.read(_WITH_SECTION, params) if name.startswith(self._prefix)]
        # Of equal files, one of the same name comes first.
        for name in sorted(
            found, key=lambda name: (self._path(name).name != self._path(thread.id).name, name)
        ):
            path = self._path(name)
            if (
                name not in self._seen
                and path.is_absolute()
                and _is_missing(path)
                and not any(map(os.path.isfile, path.parents))
                and self._is_own(self._lock(session, name, "UPDATE"))
                and [row[0] for row in session.read(_SECTIONS, self._at(name))] == ids
            ):
                return str(name)
        return None

    def _replace_sections(self, session: Session, thread: IncomingThread) -> Outcome:
        scope, params = self._scope, self._at(thread.id)
        entries, stored = list(thread.entries), session.read(_SECTIONS, params)
        ids = {entry.message.id for entry in entries}
        gone = [row for row in stored if row[0] not in ids]
        # Messages can only be appended, so every section from the first changed one is written again.
        pairs = enumerate(zip(stored, entries, strict=False))
        same = next((at for at, (row, entry) in pairs if row[0] != entry.message.id), len(entries))
        if not self._dry_run:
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
        restorer = ThreadRestorer(scope.within(session), dry_run=self._dry_run)
        outcome = restorer.restore(
            [replace(thread, entries=entries, title=None if self._dry_run else thread.title)]
        )
        outcome.counts["already_stored"] = kept = len(stored) - len(gone)
        outcome.counts["messages"] = len(entries) - kept
        if gone:
            outcome.clashes["sections that their file no longer has were removed"] += len(gone)
        return outcome

    def _at(self, thread_id: str) -> dict[str, str]:
        return {"namespace": self._scope.namespace, "thread_id": thread_id}

    def _lock(self, session: Session, thread_id: str, mode: str = "NO KEY UPDATE") -> list[Row]:
        return session.read(_OWNER if self._dry_run else f"{_OWNER} FOR {mode}", self._at(thread_id))

    def _is_own(self, stored: list[Row]) -> bool:
        return stored == [(*self._owner, False)]

    def _variant(self, name: str) -> str:
        return variant(name, *(self._owner if any(self._owner[2:]) else self._owner[:2]))

    def _path(self, name: str) -> Path:
        plain = name.rpartition("~")[0]
        return Path((plain if self._variant(plain) == name else name).removeprefix(self._prefix))


def _is_missing(path: Path) -> bool:
    """One that may not be looked at is not."""
    try:
        path.stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _vectors(session: Session, params: dict[str, str], ids: dict[int, str]) -> dict[str, list[Vector]]:
    found = defaultdict(list)
    for seq, model, width, chunk, data in session.read(
        _VECTORS.format(session.vector.schema), params | {"seqs": list(ids)}
    ):
        found[ids[seq]].append(Vector(model, width, chunk, data and HalfVec(data)))
    return found
