"""Finding the files behind a path: itself, a folder's, or an archive's."""

import gzip
import io
import os
import re
import shutil
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NoReturn, cast

from pgmemory.errors import InvalidInput
from pgmemory.models.checks import MIB
from pgmemory.transfer import temporary
from pgmemory.transfer.text import Unreadable

# An archive may unpack to this much, or to this many times its own size.
ALWAYS_UNPACKED = 100 * MIB
MAX_RATIO = 200
MAX_ARCHIVED_FILES = 100_000
# An archive in an archive is at depth 2.
MAX_DEPTH = 3

_DAMAGED = (OSError, EOFError, zipfile.BadZipFile, zlib.error)
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_GZIP = b"\x1f\x8b"
# How ChatGPT's and Grok's exports name what was uploaded to their chats. It may look like a chat, or be broken.
_UPLOAD = re.compile(r"/file(?:-[A-Za-z0-9]{22,24}|_[0-9a-f]{32})[-.][^/]*$|/prod-mc-asset-server/")


@dataclass
class Source(io.RawIOBase):
    """An open file. `position()` and `size` tell how far it has been read."""

    name: str
    stream: IO[bytes]
    size: int | None
    # It was in a folder or an archive, where files of other kinds are to be expected.
    found: bool
    allowance: "_Allowance | None" = None
    packed: IO[bytes] | None = None
    on_read: Callable[[], None] | None = None
    _done: int = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self.stream.read(len(buffer))
        except _DAMAGED as error:
            raise _damaged(self.name, error) from None
        self._done += len(data)
        if self.allowance:
            self.allowance.spend(len(data))
        if self.on_read:
            self.on_read()
        buffer[: len(data)] = data
        return len(data)

    def position(self) -> int:
        return self.packed.tell() if self.packed and self.size else self._done


class _Allowance:
    """What an archive may unpack to, with the archives inside it."""

    def __init__(self, name: str, packed_size: int) -> None:
        self._name = name
        self._left = max(ALWAYS_UNPACKED, MAX_RATIO * packed_size)
        self._files = 0

    def count(self, files: int) -> None:
        self._files += files
        if self._files > MAX_ARCHIVED_FILES:
            raise Unreadable(
                f"{self._name} holds more than the limit of {MAX_ARCHIVED_FILES:,} files; unpack it first"
            )

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise Unreadable(
                f"{self._name} unpacks to over {ALWAYS_UNPACKED // MIB} MiB and {MAX_RATIO} times its size, "
                "which is the limit; if you trust it, unpack it and import what comes out"
            )


def sources(path: str, passed_over: Callable[[str], None]) -> Iterator[Source]:
    """Each is open until the next is asked for. "-" is standard input."""
    if path == "-":
        yield from _unpacked("standard input", sys.stdin.buffer, None, passed_over, found=False)
    elif Path(path).is_dir():
        for folder, subfolders, names in os.walk(path, onerror=_refuse):
            subfolders[:] = sorted(name for name in subfolders if not _hidden(name))
            for file in (Path(folder, name) for name in sorted(names) if not _hidden(name)):
                if file.is_file() and not _UPLOAD.search(f"/{file.relative_to(path).as_posix()}"):
                    yield from _file(file, passed_over, found=True)
                else:
                    passed_over(str(file))
    else:
        yield from _file(Path(path), passed_over, found=False)


def _file(path: Path, passed_over: Callable[[str], None], *, found: bool) -> Iterator[Source]:
    try:
        stream = path.open("rb")
    except OSError as error:
        _refuse(error)
    with stream:
        size = os.fstat(stream.fileno()).st_size or None
        yield from _unpacked(str(path), stream, size, passed_over, found=found)


def _unpacked(
    name: str,
    stream: IO[bytes],
    size: int | None,
    passed_over: Callable[[str], None],
    *,
    found: bool,
    allowance: _Allowance | None = None,
    depth: int = 1,
) -> Iterator[Source]:
    allowance = allowance or _Allowance(name, size or 0)
    magic = cast(io.BufferedReader, stream).peek(4)[:4]
    if magic in _ZIP:
        if not stream.seekable():
            raise InvalidInput(f"{name} is a ZIP archive, which cannot be read from a pipe; give its path")
        for member in _members(name, stream, allowance, passed_over):
            # Documents such as .docx are ZIP files too.
            if not member.name.lower().endswith((".zip", ".gz")):
                yield member
                continue
            if depth == MAX_DEPTH:
                raise Unreadable(
                    f"{member.name} is inside {MAX_DEPTH} archives, which is the limit; unpack them first"
                )
            # A ZIP is read out of order, and each step back in a packed stream would unpack it again.
            with ExitStack() as stack:
                with temporary.writing() as copy:
                    stack.enter_context(copy)
                    shutil.copyfileobj(member, copy)
                copy.seek(0)
                yield from _unpacked(
                    member.name,
                    copy,
                    member.size,
                    passed_over,
                    found=True,
                    allowance=allowance,
                    depth=depth + 1,
                )
    elif magic.startswith(_GZIP):
        with gzip.open(stream, "rb") as unpacked:
            yield Source(name, cast(IO[bytes], unpacked), size, found, allowance, stream)
    else:
        yield Source(name, stream, size, found)


def _members(
    name: str, stream: IO[bytes], allowance: _Allowance, passed_over: Callable[[str], None]
) -> Iterator[Source]:
    try:
        archive = zipfile.ZipFile(stream)
    except (*_DAMAGED, ValueError, NotImplementedError) as error:
        raise _damaged(name, error) from None
    members = sorted(archive.infolist(), key=lambda member: member.filename)
    allowance.count(len(members))
    allowance.spend(sum(member.file_size for member in members))
    for member in members:
        if member.is_dir() or any(map(_hidden, member.filename.split("/"))):
            continue
        # A document is known by this path, which must not lead out of the archive.
        inner = "/".join([name, *("_" if part == ".." else part for part in member.filename.split("/"))])
        if _UPLOAD.search(f"/{member.filename}"):
            passed_over(inner)
            continue
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Unreadable(f"{inner} is encrypted, or packed in an unusual way; unpack the archive first")
        try:
            opened = archive.open(member)
        except (*_DAMAGED, ValueError, NotImplementedError) as error:
            raise _damaged(inner, error) from None
        with opened:
            yield Source(inner, opened, member.file_size, found=True)


def _hidden(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and name not in (".", ".."))


def _refuse(error: OSError) -> NoReturn:
    raise InvalidInput(f"cannot read {error.filename}: {error.strerror}; check the path") from None


def _damaged(name: str, error: Exception) -> Unreadable:
    return Unreadable(f"{name} is damaged or incomplete ({error}); download or copy it again")
