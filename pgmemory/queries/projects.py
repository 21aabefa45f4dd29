"""The names that projects have taken in a namespace."""

from collections.abc import Callable
from typing import NamedTuple

from pgmemory.db.session import Database, Session
from pgmemory.queries.base.scope import Scope
from pgmemory.schema import locks

_FIND = """
SELECT application_id, first_commit FROM pgmemory.projects
WHERE namespace = %(namespace)s AND (first_commit = %(first_commit)s OR path_digest = %(path_digest)s)
ORDER BY first_commit IS NOT DISTINCT FROM %(first_commit)s DESC, application_id"""
_HAS_NAME = (
    "SELECT FROM pgmemory.{} WHERE namespace = %(namespace)s AND application_id = %(application_id)s LIMIT 1"
)
_INSERT = """
INSERT INTO pgmemory.projects AS p (namespace, application_id, first_commit, path_digest)
VALUES (%(namespace)s, %(application_id)s, %(first_commit)s, %(path_digest)s)
ON CONFLICT (namespace, application_id) DO UPDATE SET first_commit = coalesce(p.first_commit, excluded.first_commit)
WHERE p.path_digest = excluded.path_digest OR p.first_commit = excluded.first_commit RETURNING 1"""


class Project(NamedTuple):
    """A row of `projects`."""

    application_id: str
    first_commit: str | None
    path_digest: str


def name_of(
    scope: Scope,
    project: Project,
    *,
    claim: bool,
    has_commit: Callable[[str], bool] | None = None,
    is_gone: bool = False,
) -> str:
    """The name that the project has or would get: its folder's, with a suffix if another has taken that.

    `has_commit` says whether the repository holds a commit. It tells a history that was rewritten from another
    project at the same path. A folder that `is_gone` cannot show that the facts under its name are its own.
    """
    scope = scope.unrestricted
    params = scope.params | project._asdict()

    def find(db: Database) -> tuple[str, bool]:
        """Its name, and whether its row says all that is known: a folder may have got its first commit since."""
        for name, commit in db.read(_FIND, params):
            if commit in (None, project.first_commit) or is_gone or (has_commit and has_commit(commit)):
                return name, commit is not None or project.first_commit is None
        is_taken = any(
            db.read(_HAS_NAME.format(each), params) for each in ("projects", "facts")[: 1 + is_gone]
        )
        suffix = f"-{(project.first_commit or project.path_digest)[:8]}" if is_taken else ""
        return project.application_id + suffix, False

    def take(session: Session) -> str:
        session.read(f"SELECT {locks.acquire()}", {"lock": locks.projects(scope.namespace)})
        name, _ = find(session)
        session.write(_INSERT, params | {"application_id": name})
        return name

    name, is_recorded = find(scope.db)
    return name if is_recorded or not claim else scope.db.transaction(take, idempotent=True)
