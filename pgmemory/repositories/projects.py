"""Which project a folder belongs to."""

import hashlib
import os
import subprocess
from pathlib import Path, PureWindowsPath

from pgmemory.errors import Unavailable
from pgmemory.models import checks
from pgmemory.queries import projects
from pgmemory.queries.base.scope import Scope

# Leaves room for a suffix within an id's limit, at four bytes a character.
_NAME_LENGTH = 120


def project_name(scope: Scope, folder: str, *, claim: bool = True) -> str:
    """The `application_id` of a folder's project. With `claim`, the name is taken if this role may write."""
    project = _identify(folder)
    try:
        return projects.name_of(scope, project, claim=claim)
    except Unavailable:
        return projects.name_of(scope, project, claim=False)


def _identify(folder: str) -> projects.Project:
    """A project is the git root or else the folder, which need not exist on this machine."""
    path, first_commit = checks.storable(folder), None
    if Path(path).is_absolute():
        here = Path(os.path.realpath(path))
        root = next((each for each in (here, *here.parents) if os.path.lexists(each / ".git")), None)
        path, first_commit = str(root or here), _first_commit(root) if root else None
    name = PureWindowsPath(path).name or "/"  # it takes either kind of slash
    return projects.Project(
        checks.storable(name)[:_NAME_LENGTH], first_commit, hashlib.sha256(os.fsencode(path)).hexdigest()
    )


def _first_commit(root: Path) -> str | None:
    """None where git cannot tell: with no commit yet, in a shallow clone, or if git is missing."""
    # A git hook's variables would point at the hook's own repository.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}

    def git(*arguments: str) -> str:
        command = ["git", "-C", str(root), *arguments]
        return subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
        ).stdout.strip()

    try:
        if git("rev-parse", "--is-shallow-repository") == "true":
            return None
        return git("rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")
    except (OSError, subprocess.CalledProcessError):
        return None
