"""Which project a folder belongs to."""

import hashlib
import os
import subprocess
from functools import partial
from pathlib import Path, PureWindowsPath

from pgmemory.errors import Unavailable
from pgmemory.models import checks
from pgmemory.queries import projects
from pgmemory.queries.base.scope import Scope

# Leaves room for a suffix within an id's limit, at four bytes a character.
_NAME_LENGTH = 120


def project_name(scope: Scope, folder: str, *, claim: bool = True) -> str:
    """The `application_id` of a folder's project. With `claim`, the name is taken if this role may write.

    A project is the git root or else the folder, which need not exist on this machine.
    """
    path, root = checks.storable(folder), None
    if Path(path).is_absolute():
        here = Path(os.path.realpath(path))
        root = next((each for each in (here, *here.parents) if os.path.lexists(each / ".git")), None)
        path = str(root or here)
    # A worktree is named after the main one, whose folder has the repository.
    repository = Path(root or "", _git(root, "rev-parse", "--git-common-dir") or "")
    home = str(repository.parent) if repository.name == ".git" else path
    name = PureWindowsPath(home).name or "/"  # it takes either kind of slash
    place, first_commit = path, None
    if _git(root, "rev-parse", "--is-shallow-repository") == "true":
        # Its first commit is unknown, and build machines check every project out at one path.
        place = _git(root, "remote", "get-url", "origin") or path
    else:
        first_commit = _git(root, "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")
    digest = hashlib.sha256(os.fsencode(place)).hexdigest()
    find = partial(
        projects.name_of,
        scope,
        projects.Project(checks.storable(name)[:_NAME_LENGTH], first_commit, digest),
        has_commit=lambda commit: _git(root, "cat-file", "-t", "--end-of-options", commit) == "commit",
        is_gone=not os.path.lexists(path),
    )
    try:
        return find(claim=claim)
    except Unavailable:
        return find(claim=False)


def _git(root: Path | None, *arguments: str) -> str | None:
    """None where git cannot tell: outside a repository, with no commit yet, or if git is missing."""
    if root is None:
        return None
    # A git hook's variables would point at the hook's own repository.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    command = ["git", "-C", str(root), *arguments]
    try:
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(done.stdout).strip()
