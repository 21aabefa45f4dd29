"""The embedded server of one folder: starting it, stopping it and reporting on it."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from pgmemory.embedded import cluster, folders, postmaster
from pgmemory.embedded.accounts import server_account
from pgmemory.embedded.binaries import find_bin
from pgmemory.embedded.locks import is_locked, locked
from pgmemory.embedded.postmaster import Answer, Postmaster
from pgmemory.errors import InvalidInput, Unavailable

_START_SECONDS = 300  # Crash recovery may have gigabytes of WAL to replay.
_STOP_SECONDS = 60
_VACATE_SECONDS = 20
_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class ServerStatus:
    """`pid` and `url` are None unless it runs; `version`, the major one, is None until it is created."""

    folder: Path
    running: bool
    pid: int | None
    url: str | None
    version: int | None
    log_file: Path


class EmbeddedServer:
    """The server whose data is in `folder`/pgdata. Any number of threads and processes may share it."""

    def __init__(self, folder: str | Path | None = None) -> None:
        if sys.platform == "win32":
            raise Unavailable(
                "The embedded server does not run on Windows. Use WSL, or set PGMEMORY_URL to a running "
                "PostgreSQL with pgvector."
            )
        if folder == "" or any(character in str(folder) for character in "\0\n\r"):
            raise InvalidInput(f"{str(folder)!r} cannot name a folder. Give a path on one line.")
        try:
            self.folder = (
                (folders.default_folder() if folder is None else Path(folder)).expanduser().resolve()
            )
        except (OSError, RuntimeError) as error:
            raise InvalidInput(f"{folder} cannot be resolved ({error}). Give an absolute path.") from error
        self._data = self.folder / "pgdata"

    def start(self) -> str:
        """Install, create and start whatever is missing, and return the URL once it takes connections.

        The URL is the same after every restart. The server keeps running when this process ends.
        """
        with self._explaining_os_errors():
            if not self._is_ready():
                self._make_folder()
                with locked(self.folder):
                    self._bring_up()
            with suppress(OSError):
                cluster.trim_log(self._data)
            return self._url()

    def stop(self) -> bool:
        """Disconnect the clients and shut down cleanly. Returns False if the server was not running."""
        with self._explaining_os_errors():
            if not self.folder.is_dir():
                return False
            with locked(self.folder):
                running = self._settled_postmaster()
                if running is None:
                    return False
                self._shut_down(running)
                with suppress(OSError):
                    self._socket_folder().rmdir()
                return True

    def status(self) -> ServerStatus:
        """Look, without starting or creating anything."""
        with self._explaining_os_errors():
            running = postmaster.find(self._data)
            return ServerStatus(
                folder=self.folder,
                running=running is not None,
                pid=running.pid if running else None,
                url=self._url() if running else None,
                version=cluster.major_of(self._data),
                log_file=self._data / cluster.LOG_NAME,
            )

    def program(self, name: str) -> Path:
        """The path of psql, pg_dump or another program of this server's version, installed if need be."""
        with self._explaining_os_errors():
            bin_folder = find_bin(cluster.major_of(self._data))
        if Path(name).name != name or not (bin_folder / name).is_file():
            raise InvalidInput(f"{bin_folder} has no program {name!r}. Name one such as psql or pg_dump.")
        return bin_folder / name

    def _socket_folder(self) -> Path:
        return folders.socket_folder(cluster.known_path(self._data), server_account(self._data))

    def _url(self) -> str:
        host = quote(os.fsencode(self._socket_folder()))
        # The empty hostaddr keeps PGHOSTADDR or PGSERVICE from sending clients to another server.
        address = f"host={host}&hostaddr=&port={postmaster.PORT}"
        return f"postgresql://{cluster.SUPERUSER}@/{cluster.DATABASE}?{address}"

    def _is_ready(self) -> bool:
        running = postmaster.find(self._data)
        return running is not None and self._ask(running) is Answer.READY

    def _ask(self, running: Postmaster) -> Answer:
        sockets = self._socket_folder()
        if running.socket_folder != sockets or not folders.is_private(sockets, server_account(self._data)):
            return Answer.NOBODY
        return postmaster.ask(sockets)

    def _make_folder(self) -> None:
        if (self.folder / "PG_VERSION").exists():
            raise InvalidInput(
                f"{self.folder} is itself a PostgreSQL data folder. Name the store's folder, which is the "
                "one that holds `pgdata`, or connect to that server by its URL."
            )
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            file = next((path for path in (self.folder, *self.folder.parents) if path.exists()), self.folder)
            raise InvalidInput(f"{file} is a file. Name a folder for the store, or a new path.") from None

    def _bring_up(self) -> None:
        running = self._settled_postmaster()
        if running is not None:
            if running.started_by_hand:
                raise Unavailable(
                    f"A PostgreSQL server that pgmemory did not start (pid {running.pid}) runs on "
                    f"{self._data}. Stop it, or connect to it by its URL."
                )
            if self._wait_until_ready():
                return
            # It has ended meanwhile, or its socket was cleaned away, or its folder was moved.
            if running := self._settled_postmaster():
                self._shut_down(running)
        logged_before = self._launch()
        if not self._wait_until_ready():
            raise Unavailable(
                f"The embedded server in {self.folder} did not start. Mend what its log "
                f"({self._data / cluster.LOG_NAME}) says: {cluster.log_tail(self._data, logged_before)}"
            )

    def _launch(self) -> int:
        """Create the cluster if need be and launch its server. Returns where the log stood before."""
        major = cluster.major_of(self._data)
        if major is None:
            cluster.check_vacant(self._data)
        bin_folder = find_bin(major)
        if major is None:
            cluster.create(self._data, bin_folder)
        account = server_account(self._data)
        cluster.prepare(self._data, account)
        sockets = self._socket_folder()
        folders.make_socket_folder(sockets, account)
        if former := postmaster.find_listener(sockets):
            # It serves a folder that was deleted or moved from this path, and would remove the new
            # server's socket on its way out. It may have nowhere to write a checkpoint, hence SIGQUIT.
            former.send(signal.SIGQUIT)
            _wait_for(lambda: not any(sockets.iterdir()), _VACATE_SECONDS)
        log = self._data / cluster.LOG_NAME
        logged_before = log.stat().st_size if log.exists() else 0
        postmaster.launch(self._data, bin_folder, sockets, account)
        return logged_before

    def _wait_until_ready(self) -> bool:
        """False if the server ends instead, or is up but cannot be reached at our address."""
        deadline = time.monotonic() + _START_SECONDS
        while running := self._settled_postmaster():
            answer = self._ask(running)
            if answer is Answer.READY:
                return True
            if answer is Answer.NOBODY and running.started_up:
                return False
            if time.monotonic() > deadline:
                raise Unavailable(
                    f"The embedded server in {self.folder} (pid {running.pid}) takes no connections after "
                    f"{_START_SECONDS} s. Try again if it is still recovering, or stop it. Its log says: "
                    f"{cluster.log_tail(self._data)}"
                )
            time.sleep(_POLL_SECONDS)
        return False

    def _settled_postmaster(self) -> Postmaster | None:
        """The running server, or None once the folder is free.

        In between, a new server has yet to write its pid file, or a dead one's children are leaving.
        """
        deadline = time.monotonic() + _VACATE_SECONDS
        while (running := postmaster.find(self._data)) is None and is_locked(self._data):
            if time.monotonic() > deadline:
                raise Unavailable(
                    f"{self._data} is in use by a server in another container, or by a query that outlived "
                    "a killed server. End those postgres processes, or share one server through PGMEMORY_URL."
                )
            time.sleep(_POLL_SECONDS)
        return running

    def _shut_down(self, running: Postmaster) -> None:
        # SIGQUIT skips the last checkpoint, and loses nothing: the next start replays the WAL.
        for request, seconds in ((signal.SIGINT, _STOP_SECONDS), (signal.SIGQUIT, _VACATE_SECONDS)):
            running.send(request)
            if _wait_for(lambda: not is_locked(self._data) and not postmaster.find(self._data), seconds):
                return
        raise Unavailable(
            f"The embedded server in {self.folder} does not stop. Kill process {running.pid}; no committed "
            f"data will be lost. Its log says: {cluster.log_tail(self._data)}"
        )

    @contextmanager
    def _explaining_os_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            fix = "Choose a writable folder on a local disk"
            if isinstance(error, PermissionError):
                fix = "Run as the user who owns it, or choose a folder of your own"
            raise Unavailable(f"The embedded server cannot use {self.folder}: {error}. {fix}.") from error


def _wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True
