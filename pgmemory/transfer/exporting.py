"""`export`: a namespace, a user or a space, as JSON Lines."""

import io
import json
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, Literal, TypedDict

from pgmemory.errors import InvalidInput
from pgmemory.models import openai_chat
from pgmemory.models.checks import SpaceId, UserId
from pgmemory.models.message import WITHDRAWN
from pgmemory.queries.base.fragments import STORAGE_PREFIX
from pgmemory.repositories.store import Store
from pgmemory.transfer.formats import native
from pgmemory.transfer.importing import FilePath, own_scope
from pgmemory.transfer.storage.dumping import dump
from pgmemory.upkeep.maintenance import Progress

# JSON allows these in a string, but terminals obey some, and many programs end a line at others.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Exported(TypedDict):
    """How many of each `export()` wrote."""

    threads: int
    messages: int
    facts: int
    contexts: int


def export(
    store: Store,
    target: FilePath | IO[str] | IO[bytes],
    *,
    user_id: UserId = ...,
    space_id: SpaceId = ...,
    format: Literal["pgmemory", "openai"] = "pgmemory",
    vectors: bool = False,
    progress: Progress | None = None,
) -> Exported:
    """Write the namespace, as it is at one instant, to an open file or a path, which is replaced atomically.

    The "pgmemory" format holds everything, and with `vectors` the embeddings too. The "openai" format holds
    the conversations alone, a line each. With `user_id` or `space_id`, or from such a store, it writes exactly what
    `erase` would remove.

    Examples:
        >>> _ = store.thread().add("Hello")
        >>> pgmemory.transfer.export(store, "backup.jsonl")["messages"]
        1
    """
    scope = own_scope(store, "export()")
    scope = scope.as_owner(scope.owner.for_user(user_id).in_space(space_id))
    if scope.owner.is_general:
        scope.owner.require_operator("export()")
    if scope.owner.is_member:
        raise InvalidInput(f"an export is of a user or of a space, not of {scope.owner}; name one of the two")
    if format not in ("pgmemory", "openai"):
        raise InvalidInput(f"format must be 'pgmemory' or 'openai', not {format!r:.80}")
    if vectors and format == "openai":
        raise InvalidInput("the openai format has no place for vectors; use the pgmemory format")
    counts: Counter[str] = Counter()
    with (
        _opened(target) as write,
        closing(dump(scope, vectors=vectors, threads_only=format == "openai")) as rows,
    ):
        settings = json.loads(next(rows)[1])
        pieces = (
            _openai(rows, counts) if format == "openai" else _native(rows, counts, scope.namespace, settings)
        )
        for number, piece in enumerate(pieces, 1):
            write(_UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", piece))
            if progress and number % 1000 == 0:
                progress("Exporting", counts.total(), None)
    return Exported(
        threads=counts["thread"], messages=counts["message"], facts=counts["fact"], contexts=counts["context"]
    )


def _native(
    rows: Iterator[tuple[str, str]], counts: Counter[str], namespace: str, settings: dict[str, Any]
) -> Iterator[str]:
    header = {
        "type": "header",
        "format": native.FORMAT,
        "version": native.VERSION,
        "namespace": namespace,
        **settings,
        "exported_at": datetime.now(UTC).isoformat(),
    }
    yield _encode(header) + "\n"
    for kind, record in rows:
        counts[kind] += 1
        # A json column keeps its writer's layout. A raw line break in JSON is never inside a string.
        yield record.replace("\n", " ").replace("\r", " ") + "\n"
    records = counts + Counter(thread=counts["visited thread"])
    yield _encode({"type": "end", **{f"{kind}s": records[kind] for kind in native.RECORD_TYPES}}) + "\n"


def _openai(rows: Iterator[tuple[str, str]], counts: Counter[str]) -> Iterator[str]:
    """A line comes in pieces, since a thread can be of any length."""
    thread: dict[str, Any] = {}
    ending = ""
    for kind, text in rows:
        record = json.loads(text)
        if kind != "message":
            yield ending
            thread, ending = record, ""
        elif not (thread["id"].startswith(STORAGE_PREFIX) or WITHDRAWN in record["metadata"]):
            counts["message"] += 1
            yield ("," if ending else '{"messages":[') + _encode(_openai_message(record))
            if not ending:
                counts["thread"] += 1
                tools = thread.get("metadata", {}).get("tools")
                ending = f'],"tools":{_encode(tools)}}}\n' if isinstance(tools, list) else "]}\n"
    yield ending


def _openai_message(record: dict[str, Any]) -> dict[str, Any]:
    return openai_chat.encode(
        content=record["parts"] or record["content"],
        role=record["role"],
        sent_from=record["sent_from"],
        tool_calls=record["tool_calls"] or [],
        tool_call_id=record["tool_call_id"],
        form=openai_chat.form_of(record["payload"]),
    )


@contextmanager
def _opened(target: Any) -> Iterator[Callable[[str], object]]:
    if isinstance(target, str | os.PathLike):
        with _replacing(Path(target)) as file:
            yield lambda text: file.write(text.encode())
    elif not hasattr(target, "write"):
        raise InvalidInput(f"export() writes to a path or an open file, not a {type(target).__name__}")
    elif isinstance(target, io.TextIOBase) or hasattr(target, "encoding"):
        yield target.write
    else:
        yield lambda text: target.write(text.encode())


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new file that takes the path only once it is complete. Only its owner can read it, at first."""
    if path.is_dir() or not path.parent.is_dir():
        problem = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise InvalidInput(f"cannot write {path}: {problem}; name a file in a folder that exists")
    if path.exists() and not path.is_file():  # a pipe or a device
        with path.open("wb") as device:
            yield device
        return
    path = path.resolve()
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name[:50]}.", suffix=".part")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        with suppress(FileNotFoundError):
            shutil.copymode(path, temporary)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
