"""`import_files`: from paths to a summary."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import TypedDict

from pgmemory.errors import EmbeddingError, InvalidInput, logger
from pgmemory.models import checks
from pgmemory.models.checks import SpaceId, UserId
from pgmemory.queries.base.scope import Scope
from pgmemory.repositories.store import Store
from pgmemory.transfer.formats import detect, document
from pgmemory.transfer.formats.header import HEADINGS
from pgmemory.transfer.loading import Loader
from pgmemory.transfer.reading import Options, Reading
from pgmemory.transfer.sources import Source, sources
from pgmemory.transfer.storage.documents import Documents
from pgmemory.transfer.storage.incoming import Outcome
from pgmemory.transfer.storage.restoring_knowledge import LEAVES_POLICY, TAKES_POLICY
from pgmemory.transfer.text import Text, Unreadable, Unrecognised
from pgmemory.transfer.times import DateOrder
from pgmemory.upkeep import retention
from pgmemory.upkeep.maintenance import Progress

FilePath = str | os.PathLike[str]

_DATA_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".gz")


class Imported(TypedDict):
    """What `import_files()` added, or in a dry run would add."""

    threads: int
    messages: int
    facts: int
    contexts: int
    cursors: int
    # Stored threads that got more messages.
    threads_extended: int
    # Messages, facts and context versions that were there already.
    already_stored: int
    # How many of each kind of thing were left out, and how each kind of clash with stored data was settled.
    skipped: dict[str, int]
    clashes: dict[str, int]
    # The format of each file that was read, and the files of folders and archives that were in none.
    files: dict[str, str]
    other_files: list[str]
    embedded: int


def import_files(
    store: Store,
    paths: FilePath | Iterable[FilePath],
    *,
    user_id: UserId = ...,
    space_id: SpaceId = ...,
    agent_id: str | None = None,
    application_id: str | None = None,
    thread_id: str | None = None,
    thread_prefix: str = "",
    dry_run: bool = False,
    skip_invalid: bool = False,
    encoding: str | None = None,
    date_order: DateOrder | None = None,
    timezone: str | None = None,
    columns: Mapping[str, str] | None = None,
    literal_quotes: bool = False,
    format: str | None = None,
    prune: bool = False,
    progress: Progress | None = None,
) -> Imported:
    """Add the chats, documents, facts or pgmemory exports in files, folders or ZIP archives, then run `maintain()`.

    Nothing is added twice, and nothing stored is replaced but the sections of a document that has been edited.
    Each thread goes in whole or not at all; after an error, the same call carries on where it stopped.

    Args:
        user_id: The owner of whatever names none.
        space_id: The space that it all goes into. A user is then only an author.
        agent_id: See `user_id`.
        application_id: The project of it all. By default none, or for a Claude Code log the one that it ran in.
        thread_id: The thread of a document, or of a conversation that has no id.
        thread_prefix: Put before every thread's id.
        skip_invalid: Count and skip a conversation that cannot be read, instead of raising InvalidInput.
        encoding: Of the files, if it is not UTF-8, UTF-16 or UTF-32.
        date_order: "dmy" or "mdy", for 5/6/2024.
        timezone: Of times with no offset; by default UTC.
        columns: A table's heading for a field, as in {"content": "Body"}.
        literal_quotes: In a table, quotes are just text.
        format: What the files are, as "csv" or "document". In a folder, only such files are read.
        prune: Remove the stored documents that have left a folder or an archive.
        progress: Called with (step, done, total) as it goes.

    Raises:
        InvalidInput: A file cannot be read or is ambiguous, or no file holds a message or a fact.

    Examples:
        >>> _ = Path("chat.csv").write_text("role,text\\nuser,Hello")
        >>> pgmemory.transfer.import_files(store, "chat.csv")["messages"]
        1
    """
    scope = own_scope(store, "import_files()")
    scope.owner.require_operator("import_files()")
    if date_order not in (None, "dmy", "mdy"):
        raise InvalidInput(f"date_order must be 'dmy' or 'mdy', not {date_order!r:.80}")
    if format not in (None, *detect.FORMATS):
        raise InvalidInput(f"there is no format {format!r:.80}; there are {', '.join(detect.FORMATS)}")
    if prune and format not in (None, document.FORMAT):
        raise InvalidInput(
            f"prune is for documents, and the format {format} leaves them unread; drop one of the two"
        )
    if unknown := (columns or {}).keys() - HEADINGS.keys():
        raise InvalidInput(
            f"there is no field {min(unknown)!r} to give a column; there are {', '.join(HEADINGS)}"
        )
    options = Options(
        user_id=scope.owner.for_user(user_id).user_id,
        space_id=scope.owner.in_space(space_id).space_id,
        application_id=checks.optional_identifier(application_id, "application_id"),
        agent_id=checks.optional_identifier(agent_id, "agent_id"),
        thread_id=checks.optional_identifier(thread_id, "thread_id"),
        thread_prefix=checks.label(thread_prefix, "thread_prefix", 200),
        skip_invalid=skip_invalid,
        encoding=encoding,
        date_order=date_order,
        zone=checks.optional_zone(timezone),
        columns=columns or {},
        literal_quotes=literal_quotes,
        format=format,
    )
    run = _Run(scope, options, dry_run, progress)
    names = _paths(paths)
    run.has_rival_documents = (
        sum(format == document.FORMAT or document.suffix(name) in document.SUFFIXES for name in names) > 1
    )
    try:
        for path in names:
            run.import_path(path, may_be_empty=prune)
        # Only now, since a document may have moved from one of the folders to another.
        for path in names if prune else ():
            run.prune(path)
    finally:
        run.spare_other_files()
    if names and not run.items and not (prune and all(map(os.path.isdir, names))):
        causes = "".join(f"; skipped {what}: {count:,}" for what, count in run.skipped.items())
        if run.other_files:
            causes += f"; in no format that pgmemory reads: {', '.join(run.other_files):.300}"
        raise InvalidInput(f"found no message or fact to import in {', '.join(names):.300}{causes}")

    embedded = 0
    if not dry_run:
        if (policy := retention.policy_of(scope)) and (
            old := retention.count_due(scope, policy._replace(keep_facts=True)).messages
        ):
            run.total.clashes[
                f"messages are older than the {policy.days:,} day(s) that the namespace keeps, and are deleted"
            ] += old
        try:
            embedded = store.maintain(progress=progress)["embedded"]
        except (EmbeddingError, InvalidInput) as error:  # the model is down, or is not the namespace's
            logger.warning("The text is stored; maintain() adds its vectors later. %s", error)
    counts = run.total.counts
    return Imported(
        threads=counts["threads"],
        messages=counts["messages"],
        facts=counts["facts"],
        contexts=counts["contexts"],
        cursors=counts["cursors"],
        threads_extended=counts["threads_extended"],
        already_stored=counts["already_stored"],
        skipped=dict(run.skipped),
        clashes=dict(run.total.clashes),
        files=run.files,
        other_files=run.other_files,
        embedded=embedded,
    )


def own_scope(store: Store, caller: str) -> Scope:
    if not isinstance(store, Store):
        raise InvalidInput(
            f"{caller} takes a store from pgmemory.connect() first, not a {type(store).__name__}"
        )
    store._scope.require_own_transactions(caller)
    return store._scope


class _Run:
    def __init__(self, scope: Scope, options: Options, dry_run: bool, progress: Progress | None) -> None:
        self._scope, self._options, self._dry_run, self._progress = scope, options, dry_run, progress
        self.total = Outcome()
        # How many conversations, facts and the like were read, whether or not they were stored already.
        self.items = 0
        self.has_rival_documents = False
        self.skipped: Counter[str] = Counter()
        self.files: dict[str, str] = {}
        self.other_files: list[str] = []
        self._documents = Documents(scope, options, dry_run=dry_run)

    def import_path(self, path: str, *, may_be_empty: bool) -> None:
        known, documents = len(self.files), list[str]()
        try:
            read = [
                self._import(path, source, documents) for source in sources(path, self.other_files.append)
            ]
            # The notes and uploads in an export's folder are not the user's handbook.
            new = islice(self.files.items(), known, None)
            exports = {Path(name).parent for name, format_ in new if detect.is_export(name, format_)}
            uploads = [name for name in documents if not exports.isdisjoint(Path(name).parents)]
            if exports and all(Path(name).stem.lower() == "readme" for name in {*documents} - {*uploads}):
                uploads = documents  # with nothing else beside it, it is about the export
            if uploads:
                self._documents.spare(uploads)
                self.other_files += uploads
                self.skipped["documents beside a chat export, which --format document imports"] += len(
                    uploads
                )
            if names := set(documents) - set(uploads):
                again = sources(path, lambda name: None)
                read += [self._import(path, source, None) for source in again if source.name in names]
        except Unreadable as error:
            stored = sum(self.total.counts[kind] for kind in ("threads", "messages", "facts", "contexts"))
            kept = ". What came before it is stored, and will not be added twice"
            raise InvalidInput(f"{error}{kept if stored and not self._dry_run else ''}") from None
        if not (any(read) or may_be_empty):
            raise InvalidInput(
                f"{path} holds no file in a format that pgmemory reads; save a spreadsheet as CSV, or give "
                "one file's own path to see why it is not read"
            )

    def prune(self, path: str) -> None:
        if count := len(list(self._documents.prune(Path(path)))):
            self.total.clashes["documents that have left their folder were removed"] += count

    def spare_other_files(self) -> None:
        """An export's retention policy must not delete what came from other files."""
        for taken in [
            name for name in self.total.clashes if name.startswith(TAKES_POLICY) and len(self.files) > 1
        ]:
            self.total.clashes[taken.replace(TAKES_POLICY, LEAVES_POLICY)] += self.total.clashes.pop(taken)
            if not self._dry_run:
                retention.set_policy(self._scope, None)

    def _import(self, path: str, source: Source, documents: list[str] | None) -> bool:
        """Whether it was read. Given a list of `documents`, one that was found among other files goes there instead."""
        step = f"Reading {path} (kB)"

        reading = Reading(
            Text(source.name, source, self._options.encoding), self._options, self.skipped, source.found
        )

        is_document = document.is_document(reading)
        if self._options.format == document.FORMAT and not is_document:
            self.other_files.append(source.name)
            return False
        if is_document and not source.found and self._options.thread_id and self.has_rival_documents:
            raise InvalidInput(
                "each document would replace the last in that one thread; name one file, or use --thread-prefix"
            )
        if is_document and source.found and documents is not None:
            documents.append(source.name)
            return False

        def report() -> None:
            if self._progress and reading.format:
                self._progress(step, *_kilobytes(source))

        source.on_read = report
        try:
            loader = Loader(self._scope, reading, self.total, dry_run=self._dry_run)
            items = loader.load_document(self._documents) if is_document else loader.load()
        except Unreadable as error:
            # An archive's pictures and pages are no chats, but its broken conversations.json is.
            is_data = is_document or source.name.lower().endswith(_DATA_SUFFIXES)
            foreign = isinstance(error, Unrecognised) or not is_data
            if not (source.found and foreign and reading.format is None):
                raise
            self.other_files.append(source.name)
            return False
        self.items += items
        if source.found and reading.format is None:  # an empty list, of who knows what
            self.other_files.append(source.name)
            return True
        reading.skip("files with no messages", not items)
        self.files[source.name] = reading.format or "unknown"
        if self._progress:
            self._progress(step, *_kilobytes(source))
        return True


def _kilobytes(source: Source) -> tuple[int, int | None]:
    return -(-source.position() // 1000), source.size and -(-source.size // 1000)


def _paths(paths: FilePath | Iterable[FilePath]) -> list[str]:
    """Checked before any is read, so that a mistyped last one does not cost the time of the rest."""
    given = paths if isinstance(paths, Iterable) and not isinstance(paths, str | bytes) else [paths]
    names = []
    for path in given:
        if not isinstance(path, str | os.PathLike):
            raise InvalidInput(f"expected the path of a file or a folder, not a {type(path).__name__}")
        names.append(name := os.fspath(path))
        if name != "-" and not (name and Path(name).exists()):
            raise InvalidInput(f"there is no file or folder {name!r}; check the path")
    return names
