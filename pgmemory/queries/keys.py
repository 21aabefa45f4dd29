"""The rows of the HTTP service's keys."""

from dataclasses import dataclass
from datetime import datetime

from pgmemory.db.pool import Pool
from pgmemory.errors import Unavailable

_COLUMNS = "id, namespace, user_id, read_only, name, created_at, spaces, shared"


@dataclass(frozen=True, slots=True)
class ApiKey:
    """What a key may reach. `id` is how the key begins, and is no secret."""

    id: str
    namespace: str
    user_id: str | None
    read_only: bool
    name: str | None
    created_at: datetime
    spaces: list[str]
    shared: bool


def require_access(pool: Pool) -> None:
    if not pool.read("SELECT has_table_privilege('pgmemory.api_keys', 'SELECT')", {})[0][0]:
        raise Unavailable(
            "this role may not use the keys; connect as the owner of pgmemory's tables, who can also run: "
            "GRANT SELECT ON pgmemory.api_keys TO the_service"
        )


def insert(pool: Pool, **columns: object) -> None:
    values = ", ".join(f"%({name})s" for name in columns)
    pool.write(
        f"INSERT INTO pgmemory.api_keys ({', '.join(columns)}) VALUES ({values}) RETURNING id", columns
    )


def by_digest(pool: Pool, digest: bytes) -> ApiKey | None:
    statement = f"SELECT {_COLUMNS} FROM pgmemory.api_keys WHERE digest = %(digest)s"
    return next((ApiKey(*row) for row in pool.read(statement, {"digest": digest})), None)


def of_namespace(pool: Pool, namespace: str | None) -> list[ApiKey]:
    """With None, of every namespace."""
    statement = f"""
        SELECT {_COLUMNS} FROM pgmemory.api_keys WHERE coalesce(namespace = %(namespace)s, true)
        ORDER BY created_at, id"""
    return [ApiKey(*row) for row in pool.read(statement, {"namespace": namespace})]


def delete(pool: Pool, key_id: str) -> bool:
    return bool(pool.write("DELETE FROM pgmemory.api_keys WHERE id = %(id)s RETURNING id", {"id": key_id}))
