"""Storing one file's items, many to a transaction, and never part of a thread."""

from functools import cache, partial

from pgmemory.queries.base.scope import Scope
from pgmemory.queries.projects import name_of
from pgmemory.repositories.projects import project_name
from pgmemory.transfer.chats import Chat
from pgmemory.transfer.formats import document
from pgmemory.transfer.formats.detect import read
from pgmemory.transfer.formats.native import Removed, Settings
from pgmemory.transfer.naming import Namer
from pgmemory.transfer.reading import Reading
from pgmemory.transfer.storage import incoming
from pgmemory.transfer.storage.documents import Documents
from pgmemory.transfer.storage.incoming import IncomingContext, IncomingFact, Outcome, Spent
from pgmemory.transfer.storage.restoring import ThreadRestorer
from pgmemory.transfer.storage.restoring_knowledge import (
    ContextRestorer,
    restore_facts,
    restore_language,
    restore_retention,
)
from pgmemory.transfer.text import Unreadable, Unrecognised


class Loader:
    def __init__(self, scope: Scope, reading: Reading, total: Outcome, *, dry_run: bool) -> None:
        self._scope, self._reading, self._total, self._dry_run = scope, reading, total, dry_run
        self._threads = ThreadRestorer(scope, dry_run=dry_run)
        self._contexts = ContextRestorer(scope, dry_run=dry_run)
        self._namer = Namer(self._threads)
        self._batch: list[Chat | IncomingFact | IncomingContext | Spent] = []

    def load(self) -> int:
        """Returns how many items the file has."""
        size = count = 0
        try:
            for item in read(self._reading):
                self._reading.require_format()
                count += 1
                if isinstance(item, Settings):
                    self._settings(item)
                    continue
                if isinstance(item, Removed):
                    self._threads.restore_removed(item.digests)
                    continue
                self._batch.append(item)
                size += item.thread.size + len(item.thread.metadata) if isinstance(item, Chat) else item.size
                if size >= incoming.BATCH_SIZE or len(self._batch) >= incoming.BATCH_ROWS:
                    self._store()
                    size = 0
        except Unreadable:
            # So that what is stored does not depend on where a batch happened to end.
            self._store()
            raise
        self._store()
        return count

    def load_document(self, documents: Documents) -> int:
        thread = document.read(self._reading)
        if not thread.last_seq and not documents.is_stored(thread.id):  # else it has been emptied
            raise Unrecognised(f"{self._reading.text.name} is empty; export or copy it again")
        self._reading.format = document.FORMAT
        if self._count(documents.restore(thread)).refused:
            self._reading.refuse(1, f"thread {thread.id!r} belongs to another owner; use --thread-prefix")
        return 1

    def _settings(self, settings: Settings) -> None:
        self._count(restore_language(self._scope, settings.language, dry_run=self._dry_run))
        self._count(restore_retention(self._scope, settings.retention, dry_run=self._dry_run))
        for project in settings.projects:
            name = name_of(self._scope, project, claim=not self._dry_run)
            if name != project.application_id:
                self._reading.renamed[project.application_id] = name
                self._total.clashes["projects have another name here, which their memory took"] += 1

    def _give_projects(self, chats: list[Chat]) -> None:
        """A thread that has a project keeps it: its folder may have been moved or deleted since."""
        stored = self._threads.applications([chat.thread.id for chat in chats])
        project = cache(partial(project_name, self._scope, claim=not self._dry_run))
        for chat in chats:
            chat.thread.application_id = stored.get(chat.thread.id) or project(chat.folder)

    def _store(self) -> None:
        batch, self._batch = self._batch, []
        if chats := [item for item in batch if isinstance(item, Chat)]:
            self._namer.name(chats)
            self._give_projects([chat for chat in chats if chat.folder and not chat.thread.application_id])
            outcome = self._count(self._threads.restore([chat.thread for chat in chats]))
            for chat in chats:
                if chat.thread.id in outcome.refused:
                    self._reading.refuse(
                        chat.line,
                        f"thread {chat.thread.id!r} is stored for another user, space or application "
                        "than the file gives it; keep the file's threads apart with --thread-prefix",
                    )
        if facts := [item for item in batch if isinstance(item, IncomingFact)]:
            self._count(restore_facts(self._scope, facts, dry_run=self._dry_run))
        if contexts := [item for item in batch if isinstance(item, IncomingContext)]:
            self._count(self._contexts.restore(contexts))
        self._threads.restore_spent([item for item in batch if isinstance(item, Spent)])

    def _count(self, outcome: Outcome) -> Outcome:
        self._total.counts += outcome.counts
        self._total.clashes += outcome.clashes
        return outcome
