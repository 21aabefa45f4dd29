"""The names that projects have taken in a namespace."""

from collections.abc import Sequence
from typing import NamedTuple

from pgmemory.db.session import Database, Session
from pgmemory.queries.base.scope import Scope
from pgmemory.schema import locks

_FIND = """
SELECT application_id, first_commit FROM pgmemory.projects WHERE namespace = %(namespace)s AND (
    first_commit = %(first_commit)s OR path_digest = %(path_digest)s AND (first_commit <> %(first_commit)s) IS NOT TRUE)
ORDER BY first_commit IS NOT DISTINCT FROM %(first_commit)s DESC, application_id LIMIT 1"""
_IS_TAKEN = (
    "SELECT FROM pgmemory.projects WHERE namespace = %(namespace)s AND application_id = %(application_id)s"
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


def name_of(scope: Scope, project: Project, *, claim: bool) -> str:
    """The name that the project has or would get: its folder's, with a suffix if another has taken that."""
    scope = scope.unrestricted
    params = scope.params | project._asdict()

    def find(db: Database) -> tuple[str, bool]:
        """Its name, and whether its row says all that is known: a folder may have got its first commit since."""
        for name, first_commit in db.read(_FIND, params):
            return name, project.first_commit in (None, first_commit)
        suffix = f"-{(project.first_commit or project.path_digest)[:8]}" if db.read(_IS_TAKEN, params) else ""
        return project.application_id + suffix, False

    def take(session: Session) -> str:
        session.read(f"SELECT {locks.acquire()}", {"lock": locks.projects(scope.namespace)})
        name, _ = find(session)
        session.write(_INSERT, params | {"application_id": name})
        return name

    name, is_recorded = find(scope.db)
    return name if is_recorded or not claim else scope.db.transaction(take, idempotent=True)


def restore_projects(scope: Scope, projects: Sequence[Project]) -> int:
    """Add an export's. Counts those whose name is another project's here."""
    return sum(not scope.db.write(_INSERT, scope.params | project._asdict()) for project in projects)
