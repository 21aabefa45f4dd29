"""Who runs PostgreSQL's programs, which refuse root, and in what environment."""

import os
import stat
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pgmemory.errors import Unavailable

# Not `nobody`, which other daemons share. Distributions and systemd hand out none of these ids,
# and a rootless container still maps them.
_SERVER_IDS = range(65527, 65519, -1)
_NOBODY = 65534
_OWN_WORKING_FOLDER = Path("/proc/self/cwd")


@dataclass(frozen=True)
class Account:
    """A user id and its group id."""

    uid: int
    gid: int

    def process_options(self) -> dict[str, Any]:
        """Keyword arguments for `subprocess` that run a program as this account, in a clean environment."""
        options: dict[str, Any] = {"env": {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"}, "umask": 0o077}
        if self.uid != os.geteuid():
            options.update(user=self.uid, group=self.gid, extra_groups=[])
        return options

    def run(
        self, program: Path, *arguments: str | Path, cwd: str | Path = "/"
    ) -> subprocess.CompletedProcess[str]:
        """Run a program to its end. The result's `stdout` holds both streams; the caller checks the code."""
        return subprocess.run(
            [program, *arguments],
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            check=False,
            **self.process_options(),
        )

    def take(self, path: Path) -> None:
        """Make this account the owner of a file, or of a folder and all in it. Links are not followed."""
        if self.uid == os.geteuid():
            return
        try:
            # The top goes last, so that an interrupted run is noticed and repeated.
            for _, folders, files, parent in os.fwalk(path, topdown=False) if path.is_dir() else ():
                for name in folders + files:
                    os.chown(name, self.uid, self.gid, dir_fd=parent, follow_symlinks=False)
            os.lchown(path, self.uid, self.gid)
        except OSError as error:
            raise Unavailable(
                f"PostgreSQL refuses to run as root, and {path} cannot be given to user id {self.uid} "
                f"({error.strerror}). Run as an ordinary user, or use a file system that keeps owners."
            ) from error

    def obstacle(self, folder: Path) -> Path | None:
        """The first existing folder on the way into `folder` that this account may not enter, if any."""
        if self.uid == os.geteuid():
            return None
        for step in (*reversed(folder.parents), folder):
            try:
                found = step.stat()
            except FileNotFoundError:
                break
            if found.st_uid == self.uid:
                needed = stat.S_IXUSR
            else:
                needed = stat.S_IXGRP if found.st_gid == self.gid else stat.S_IXOTH
            if not found.st_mode & needed:
                return step
        return None

    def path_from_inside(self, folder: Path) -> Path:
        """The name of `folder` for a program of this account that is started with it as `cwd`.

        Root enters the folder before it drops its privileges, and Linux resolves /proc/self/cwd without
        looking at the parents. So a folder below /root works, and nothing above it is opened up.
        """
        obstacle = self.obstacle(folder)
        if obstacle is None:
            return folder
        if _OWN_WORKING_FOLDER.exists():
            return _OWN_WORKING_FOLDER
        raise Unavailable(
            f"PostgreSQL refuses to run as root, and user id {self.uid} cannot reach {folder} because "
            f"{obstacle} is closed to it. Choose a folder outside {obstacle}, or run as an ordinary user."
        )


def unprivileged_account() -> Account:
    """The caller, or `nobody` for root: an account that has a name, which initdb insists on."""
    import pwd

    if os.geteuid() != 0:
        return Account(os.geteuid(), os.getegid())
    try:
        nobody = pwd.getpwnam("nobody")
    except KeyError:
        return Account(_NOBODY, _NOBODY)
    return Account(nobody.pw_uid, nobody.pw_gid)


def server_account(data: Path) -> Account:
    """The account that runs the cluster in `data`: the caller, or for root its owner or an unused id."""
    import pwd

    if os.geteuid() != 0:
        return unprivileged_account()
    if (data / "PG_VERSION").exists() and (found := data.stat()).st_uid != 0:
        return Account(found.st_uid, found.st_gid or found.st_uid)
    for uid in _SERVER_IDS:
        try:
            pwd.getpwuid(uid)
        except KeyError:
            return Account(uid, uid)
    return unprivileged_account()
