"""The server's main process: launching it, finding it again and asking whether it takes connections.

The server inherits a lock on its data folder, and so do all its children. That lock, not the pid file,
says whether the folder is in use: it is right after a reboot, for a copied folder, and across containers.
"""

import os
import socket
import struct
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from pgmemory.embedded import cluster
from pgmemory.embedded.accounts import Account
from pgmemory.embedded.folders import SOCKET_FOLDER_PREFIX
from pgmemory.embedded.locks import handed_over, is_locked

PORT = 5432  # Only a part of the socket's name.
_SOCKET_NAME = f".s.PGSQL.{PORT}"
_CANNOT_CONNECT_NOW = b"C57P03\0"


class Answer(Enum):
    """What a socket says to a new connection."""

    READY = auto()
    NOT_YET = auto()
    NOBODY = auto()


@dataclass(frozen=True)
class Postmaster:
    """A live server, as its pid file describes it."""

    pid: int
    socket_folder: Path
    started_up: bool

    @property
    def started_by_hand(self) -> bool:
        return self.started_up and not self.socket_folder.name.startswith(SOCKET_FOLDER_PREFIX)

    def send(self, signal: int) -> None:
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal)


def find(data: Path) -> Postmaster | None:
    """The server that runs on this very folder. A pid that now is another process's does not count."""
    lines = _read_lock_file(data / "postmaster.pid")
    if lines is None:
        return None
    found = Postmaster(int(lines[0]), Path(lines[4]), lines[7].strip() in ("ready", "standby"))
    try:
        runs_here = data.samefile(f"/proc/{found.pid}/cwd")
    except OSError:  # There is no /proc, or this is a container's root, who may not look.
        runs_here = is_locked(data) or (found.started_by_hand and lines[1] == str(data))
    return found if runs_here else None


def find_listener(socket_folder: Path) -> Postmaster | None:
    """The server that answers in this socket folder, whichever data it serves."""
    lines = _read_lock_file(socket_folder / f"{_SOCKET_NAME}.lock")
    if lines is None or ask(socket_folder) is Answer.NOBODY:
        return None
    return Postmaster(int(lines[0]), socket_folder, started_up=True)


def launch(data: Path, bin_folder: Path, socket_folder: Path, account: Account) -> None:
    """Start a server on a folder that none is using, without waiting for it."""
    # PostgreSQL would believe these files if their pid has been recycled, or is a zombie's.
    (data / "postmaster.pid").unlink(missing_ok=True)
    (socket_folder / f"{_SOCKET_NAME}.lock").unlink(missing_ok=True)
    # The address is not in a settings file, where a copy or a standby would inherit it.
    options = [f"-D{account.path_from_inside(data)}", f"-k{socket_folder}", f"-p{PORT}"]
    with os.fdopen(cluster.open_log(data, account), "ab") as log, handed_over(data) as lock:
        # The shell leaves at once, so the server is neither the caller's child nor in its session.
        subprocess.run(
            ["/bin/sh", "-c", '"$@" &', "sh", bin_folder / "postgres", *options],
            cwd=data,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock],
            start_new_session=True,
            check=False,
            **account.process_options(),
        )


def ask(socket_folder: Path) -> Answer:
    """What pg_isready does, but without a subprocess, and without libpq, which obeys PG* variables."""
    fields = f"user\0{cluster.SUPERUSER}\0database\0{cluster.DATABASE}\0\0".encode()
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(5)
        try:
            connection.connect(os.fspath(socket_folder / _SOCKET_NAME))
            connection.sendall(struct.pack("!ihh", 8 + len(fields), 3, 0) + fields)
            reply = connection.recv(4096)
        except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
            return Answer.NOBODY
        except (TimeoutError, ConnectionError, BlockingIOError):
            return Answer.NOT_YET
        with suppress(OSError):
            connection.sendall(b"X\0\0\0\4")
    # Any other refusal, such as too many clients, comes from a server that is up.
    return Answer.READY if reply and _CANNOT_CONNECT_NOW not in reply else Answer.NOT_YET


def _read_lock_file(path: Path) -> list[str] | None:
    """The eight lines of a pid or socket lock file, if its pid is that of a live PostgreSQL process."""
    try:
        lines = os.fsdecode(path.read_bytes()).split("\n") + [""] * 8
    except (FileNotFoundError, NotADirectoryError):
        return None
    return lines if lines[0].isdecimal() and _is_postgres(int(lines[0])) else None


def _is_postgres(pid: int) -> bool:
    if not Path("/proc/self/stat").exists():
        try:
            os.kill(pid, 0)
        except (OSError, OverflowError):
            return False
        return pid > 1
    try:
        name, state = Path(f"/proc/{pid}/stat").read_bytes().split()[1:3]
    except OSError:
        return False
    return name in (b"(postgres)", b"(postmaster)") and state != b"Z"
