"""The data folder: creating it, its settings and its log."""

import os
import shutil
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from pgmemory.embedded.accounts import Account, unprivileged_account
from pgmemory.embedded.binaries import major_version
from pgmemory.errors import InvalidInput, Unavailable

SUPERUSER = "postgres"
DATABASE = "postgres"
LOG_NAME = "server.log"

_PATH_NAME = "pgmemory.path"
_LOG_LIMIT = 1 << 20
_UNFINISHED_PREFIX = ".pgdata-unfinished-"
_UNICODE_LOCALES = ("C.UTF-8", "en_US.UTF-8")

_INCLUDE = """
include 'pgmemory.conf'
# Put your own settings below this line, where they override pgmemory's.
"""

_SETTINGS = f"""\
# pgmemory rewrites this file at each start. Put your own settings at the end of postgresql.conf.

listen_addresses = ''
unix_socket_permissions = 0700
max_connections = 200

fsync = on
max_wal_size = 2GB

shared_buffers = 256MB
work_mem = 16MB
# On Linux `posix` lives in /dev/shm, which a container limits to 64 MB: too little for parallel work.
dynamic_shared_memory_type = {"sysv" if sys.platform == "linux" else "posix"}

random_page_cost = 1.1
jit = off
timezone = 'UTC'

# Clients get their errors anyway. Leaving them out keeps the log small and users' text out of it.
log_min_messages = log
log_min_error_statement = panic
log_checkpoints = off
log_timezone = 'UTC'
"""


def major_of(data: Path) -> int | None:
    """The major version that made the cluster, or None if there is no cluster."""
    try:
        text = (data / "PG_VERSION").read_bytes().strip()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not text.isdigit():
        raise Unavailable(f"{data / 'PG_VERSION'} holds no version number. Restore the folder from a backup.")
    return int(text)


def check_vacant(data: Path) -> None:
    """Refuse to create a cluster where somebody's files are."""
    if data.is_symlink() or (data.exists() and (not data.is_dir() or any(data.iterdir()))):
        raise InvalidInput(
            f"{data} exists and is not a PostgreSQL data folder. Move it away, or choose another folder."
        )


def create(data: Path, bin_folder: Path) -> None:
    """Create the cluster, whole or not at all. The caller holds the lock on the parent folder."""
    for leftover in data.parent.glob(f"{_UNFINISHED_PREFIX}*"):
        shutil.rmtree(leftover, ignore_errors=True)
    unfinished = Path(tempfile.mkdtemp(prefix=_UNFINISHED_PREFIX, dir=data.parent))
    try:
        _initdb(unfinished, bin_folder)
        with (unfinished / "postgresql.conf").open("a") as settings:
            settings.write(_INCLUDE)
            settings.flush()
            os.fsync(settings.fileno())
        # Root takes it back from initdb's account, so that `prepare` gives it to the server's.
        os.chown(unfinished, os.geteuid(), -1)
        unfinished.rename(data)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
    parent = os.open(data.parent, os.O_RDONLY)
    try:
        os.fsync(parent)
    finally:
        os.close(parent)


def prepare(data: Path, account: Account) -> None:
    """Before a start: write our settings, and mend the owner and mode, which a copy may have lost."""
    found = data.stat()
    if found.st_uid != account.uid:
        account.take(data.resolve())
    if stat.S_IMODE(found.st_mode) != 0o700:
        data.chmod(0o700)
    with os.fdopen(_open_own(data / "pgmemory.conf", os.O_TRUNC, account), "w") as settings:
        settings.write(_SETTINGS)
    path = known_path(data)
    with os.fdopen(_open_own(data / _PATH_NAME, os.O_TRUNC, account), "wb") as record:
        record.write(os.fsencode(path))


def known_path(data: Path) -> Path:
    """The one spelling of the folder that all its clients go by: that of its first start.

    A disk that ignores case, or a bind mount, gives a folder several paths. A copy or a move gets its own.
    """
    with suppress(OSError, ValueError):
        recorded = Path(os.fsdecode((data / _PATH_NAME).read_bytes()))
        if recorded.is_absolute() and recorded.samefile(data):
            return recorded
    return data


def open_log(data: Path, account: Account) -> int:
    """A descriptor that appends to the log. The caller closes it."""
    return _open_own(data / LOG_NAME, os.O_APPEND, account)


def trim_log(data: Path) -> None:
    """Cut an overgrown log down to its newest lines, in place, since a running server keeps it open."""
    log = data / LOG_NAME
    if log.is_file() and log.stat().st_size > _LOG_LIMIT:
        with os.fdopen(os.open(log, os.O_RDWR | os.O_NOFOLLOW), "r+b") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _LOG_LIMIT // 4))
            newest = file.read().partition(b"\n")[2]
            file.seek(0)
            file.write(newest)
            file.truncate()


def log_tail(data: Path, since: int = 0) -> str:
    """The last few lines written after byte `since`, as one line."""
    log = data / LOG_NAME
    text = log.read_bytes()[since:].decode(errors="replace") if log.exists() else ""
    return _one_line(text)


def _initdb(folder: Path, bin_folder: Path) -> None:
    account = unprivileged_account()
    major = major_version(bin_folder)
    # Its programs leave their working folder to look for themselves, and could not get back in.
    if major == 15 and (obstacle := account.obstacle(folder.parent)):
        raise Unavailable(
            f"PostgreSQL refuses to run as root, and {obstacle} is closed to other users. For version 15, "
            f"choose a folder outside {obstacle}, or run as an ordinary user."
        )
    account.take(folder)
    options = [f"--username={SUPERUSER}", "--auth-local=trust", "--auth-host=reject", "--encoding=UTF8"]
    if major >= 17:
        # Unlike the C library's, these rules survive an upgrade of the system or a move to another.
        options += ["--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
    options += ["--no-instructions", "--locale=C", f"--pgdata={account.path_from_inside(folder)}"]
    # Text search takes its idea of a letter from the C library, whatever the provider.
    for locale in _UNICODE_LOCALES:
        result = account.run(bin_folder / "initdb", *options, f"--lc-ctype={locale}", cwd=folder)
        if result.returncode == 0:
            return
        if "invalid locale name" not in result.stdout:
            break
    if "invalid locale name" in result.stdout:
        fix = f"Install the locale {' or '.join(_UNICODE_LOCALES)}"
    elif "could not look up effective user ID" in result.stdout:
        fix = f"Give user id {account.uid} an entry in /etc/passwd"
    else:
        fix = "Choose a folder on a local disk with free space"
    raise Unavailable(
        f"PostgreSQL could not create a database in {folder.parent}. {fix}, or set PGMEMORY_URL to a "
        f"running server. initdb said: {_one_line(result.stdout)}"
    )


def _open_own(path: Path, mode: int, account: Account) -> int:
    # The folder is the account's, so root must not follow a link in it.
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | mode, 0o600)
    if account.uid != os.geteuid():
        os.fchown(descriptor, account.uid, account.gid)
    return descriptor


def _one_line(output: str) -> str:
    return " | ".join([line.strip() for line in output.splitlines() if line.strip()][-6:])
