"""The HTTP service's keys. They belong to the database, not to a namespace, so no tenant's role can reach them."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime

from pgmemory.errors import NotFound, Unavailable
from pgmemory.models import checks
from pgmemory.repositories.store import Store

_COLUMNS = "id, namespace, user_id, read_only, name, created_at"


@dataclass(frozen=True, slots=True)
class ApiKey:
    """What a key may reach. `id` is how the key begins, and is no secret."""

    id: str
    namespace: str
    user_id: str | None
    read_only: bool
    name: str | None
    created_at: datetime


class ApiKeys:
    def __init__(self, store: Store) -> None:
        self._pool = store._scope.pool
        if not self._pool.read("SELECT has_table_privilege('pgmemory.api_keys', 'SELECT')", {})[0][0]:
            raise Unavailable(
                "this role may not use the keys; connect as the owner of pgmemory's tables, who can also run: "
                "GRANT SELECT ON pgmemory.api_keys TO the_service"
            )

    def create(self, namespace: str, user_id: str | None, *, read_only: bool, name: str | None) -> str:
        """The new key, which cannot be had again."""
        key_id = f"pgm_{secrets.token_hex(6)}"
        key = f"{key_id}_{secrets.token_hex(32)}"
        self._pool.write(
            """INSERT INTO pgmemory.api_keys (id, digest, namespace, user_id, read_only, name)
               VALUES (%(id)s, %(digest)s, %(namespace)s, %(user_id)s, %(read_only)s, %(name)s) RETURNING id""",
            {
                "id": key_id,
                "digest": _digest(key),
                "namespace": checks.identifier(namespace, "namespace"),
                "user_id": checks.optional_identifier(user_id, "user_id"),
                "read_only": read_only,
                "name": checks.optional_identifier(name, "the key's name"),
            },
        )
        return key

    def find(self, key: str) -> ApiKey | None:
        """Never cached, so that a key stops working as soon as it is revoked."""
        statement = f"SELECT {_COLUMNS} FROM pgmemory.api_keys WHERE digest = %(digest)s"
        return next((ApiKey(*row) for row in self._pool.read(statement, {"digest": _digest(key)})), None)

    def list(self, namespace: str | None) -> list[ApiKey]:
        statement = f"""
            SELECT {_COLUMNS} FROM pgmemory.api_keys WHERE coalesce(namespace = %(namespace)s, true)
            ORDER BY created_at, id"""
        named = checks.optional_identifier(namespace, "namespace")
        return [ApiKey(*row) for row in self._pool.read(statement, {"namespace": named})]

    def revoke(self, key: str) -> None:
        """By its id, or the key itself."""
        key_id = checks.identifier("_".join(key.strip().split("_")[:2]), "the key's id")
        if not self._pool.write(
            "DELETE FROM pgmemory.api_keys WHERE id = %(id)s RETURNING id", {"id": key_id}
        ):
            raise NotFound("there is no such key; `pgmemory keys list` gives the ids")


def _digest(key: str) -> bytes:
    """A key has 256 random bits, so a fast hash with no salt is enough."""
    return hashlib.sha256(key.encode()).digest()
