"""Where the default store, PostgreSQL's programs and a server's socket live."""

import hashlib
import os
import stat
import sys
import tempfile
from pathlib import Path

import platformdirs

from pgmemory.embedded.accounts import Account, unprivileged_account
from pgmemory.errors import Unavailable

SOCKET_FOLDER_PREFIX = "pgmemory-"


def default_folder() -> Path:
    """The store that is used when no URL or folder is given. Nothing is created."""
    if _is_root_at_home() and not os.environ.get("XDG_DATA_HOME"):
        return Path("/var/lib/pgmemory/store")
    return platformdirs.user_data_path("pgmemory") / "store"


def programs_folder() -> Path:
    """Where downloaded PostgreSQL versions are kept, one subfolder each."""
    folder = platformdirs.user_cache_path("pgmemory").resolve()
    if (_is_root_at_home() and not os.environ.get("XDG_CACHE_HOME")) or unprivileged_account().obstacle(
        folder
    ):
        return Path("/var/cache/pgmemory")
    return folder


def socket_folder(data: Path, account: Account) -> Path:
    """The same short path in every process: a socket's whole path must fit in about 100 bytes."""
    # Not $TMPDIR first, which differs between processes that must find one server.
    parent = "/tmp" if os.access("/tmp", os.W_OK) else tempfile.gettempdir()
    digest = hashlib.sha256(os.fsencode(data)).hexdigest()[:16]
    return Path(parent, f"{SOCKET_FOLDER_PREFIX}{account.uid}-{digest}")


def is_private(folder: Path, account: Account) -> bool:
    """Whether this is a real folder that only the account may enter."""
    try:
        found = folder.lstat()
    except FileNotFoundError:
        return False
    return stat.S_ISDIR(found.st_mode) and found.st_uid == account.uid and not found.st_mode & 0o077


def make_socket_folder(folder: Path, account: Account) -> None:
    """Create the folder for the account alone. One that somebody else put there is refused."""
    try:
        folder.mkdir(mode=0o700)
    except FileExistsError:
        found = folder.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid not in (account.uid, os.geteuid()):
            raise Unavailable(
                f"The embedded server keeps its socket in {folder}, but that is not a folder of user id "
                f"{account.uid}. Remove it and try again."
            ) from None
    folder.chmod(0o700)
    account.take(folder)


def _is_root_at_home() -> bool:
    if sys.platform == "win32" or os.geteuid() != 0:
        return False
    import pwd

    return Path.home() == Path(pwd.getpwuid(0).pw_dir)
