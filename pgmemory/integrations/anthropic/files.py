"""A user's files. Each is a document in one thread, with its path for an id, and a context keeps its versions."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress

from anthropic.lib.tools import ToolError

from pgmemory.errors import InvalidInput
from pgmemory.models import checks
from pgmemory.models.message import DOCUMENT_ROLE, MEMORY_FILES, Message
from pgmemory.repositories import Store

ROOT = "/memories"
MAX_PATH_BYTES = 500
_IS_FOLDER = "is_folder"


def inside(path: str) -> str:
    """The path without dots or doubled slashes. One that leaves /memories is refused."""
    if path != ROOT and not path.startswith(f"{ROOT}/"):
        raise ToolError(f"Path must start with {ROOT}, got: {path}")
    names: list[str] = []
    for name in path.removeprefix(ROOT).split("/"):
        if name == ".." and not names:
            raise refusal("path leads outside the root", path)
        if not name.isprintable() or len(name.encode()) > 255 or len(path.encode()) > MAX_PATH_BYTES:
            raise refusal("a name is too long, or has a character that cannot be shown", path)
        names = names[:-1] if name == ".." else [*names, name] if name not in ("", ".") else names
    return "/".join([ROOT, *names])


def refusal(problem: str, path: str) -> ToolError:
    """In the words of the SDK's own tool, which the model knows."""
    return ToolError(
        f"memory: {problem}: {json.dumps(checks.storable(path.removeprefix(ROOT).lstrip('/')), ensure_ascii=False)}"
    )


def is_folder(entry: Message) -> bool:
    return _IS_FOLDER in entry.metadata


class Files:
    """Paths are as `inside` gives them."""

    def __init__(self, store: Store) -> None:
        kind, owner = MEMORY_FILES[bool(store.space_id)], store.space_id or store.user_id or ""
        short = owner if len(owner.encode()) <= 400 else hashlib.sha256(owner.encode()).hexdigest()
        self.thread, self._contexts = store.thread(f"{kind}{short}"), store.contexts

    def get(self, path: str) -> Message | None:
        """In a space, a folder outlasts its erased author while it holds others' files."""
        found = [_entry(ROOT, None)] if path == ROOT else self.thread.messages(id=path)
        if not found and self.thread.space_id and self.under(path):
            return _entry(path, None)
        return next(iter(found), None)

    def under(self, path: str) -> list[Message]:
        """All that a folder holds, each folder before its own."""
        found = [
            entry for entry in self.thread.messages(role=DOCUMENT_ROLE) if entry.id.startswith(f"{path}/")
        ]
        return sorted(found, key=lambda entry: entry.id.split("/"))

    def missing_folders(self, path: str) -> list[str]:
        """Those above the path that do not exist. If one is a file, that is an error."""
        names = path.split("/")
        above = ["/".join(names[:end]) for end in range(3, len(names))]
        found = {entry.id: entry for entry in self.thread.messages(id=above)}
        if not all(map(is_folder, found.values())):
            raise refusal("not a directory", path)
        return [folder for folder in above if folder not in found]

    def change(self, written: dict[str, str | None], removed: Iterable[Message] = ()) -> None:
        """Write these texts, where None is a folder, and remove those entries with their versions."""
        replaced = [*written, *(entry.id for entry in removed)]
        self.thread.add_many(
            [_entry(inside(path), text) for path, text in written.items()], replacing=replaced
        )
        for path, text in written.items():
            if text is not None:
                self._contexts.save(path, text)

    def move(self, entries: list[Message], source: str, target: str, folders: list[str]) -> None:
        """Each file's versions go along, so that they are deleted with it. `folders` are made first."""
        moved = {target + entry.id.removeprefix(source): entry for entry in entries}
        for path, entry in moved.items():
            for text in self.history(entry.id)[:-1]:
                self._contexts.save(inside(path), text)
        texts = {path: None if is_folder(entry) else entry.content for path, entry in moved.items()}
        self.change(dict.fromkeys(folders) | texts, entries)

    def history(self, path: str) -> list[str | None]:
        return [version.value for version in self._contexts.history(path)]

    def clear(self) -> None:
        self.thread.clear()
        for name in self._contexts.names():
            if name.startswith(f"{ROOT}/"):
                with suppress(InvalidInput):  # in a space, another member's
                    self._contexts.delete(name)


def _entry(path: str, text: str | None) -> Message:
    metadata = {"path": path} | ({_IS_FOLDER: True} if text is None else {})
    return Message(text, id=path, role=DOCUMENT_ROLE, cause_by=None, metadata=metadata)
