"""Locking several threads at once."""

from collections.abc import Iterable

from pgmemory.db.session import Session


def lock_threads(session: Session, namespace: str, ids: Iterable[str]) -> None:
    """In the order of `schema.locks`. Whose they are is for the caller to check."""
    statement = """
        SELECT FROM pgmemory.threads WHERE namespace = %(namespace)s AND id = ANY(%(ids)b::text[])
        ORDER BY kind, id FOR NO KEY UPDATE"""
    session.read(statement, {"namespace": namespace, "ids": list(ids)})
