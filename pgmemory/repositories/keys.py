"""The HTTP service's keys. They belong to the database, not to a namespace, so no tenant's role can reach them."""

import hashlib
import secrets
from collections.abc import Iterable

from pgmemory.errors import NotFound
from pgmemory.models import checks
from pgmemory.queries import keys
from pgmemory.queries.keys import ApiKey as ApiKey
from pgmemory.repositories.store import Store


class ApiKeys:
    def __init__(self, store: Store) -> None:
        self._pool = store._scope.pool
        keys.require_access(self._pool)

    def create(
        self,
        namespace: str,
        user_id: str | None,
        *,
        read_only: bool,
        name: str | None,
        spaces: Iterable[str] = (),
        shared: bool = False,
    ) -> str:
        """The new key, which cannot be had again."""
        key_id = f"pgm_{secrets.token_hex(6)}"
        key = f"{key_id}_{secrets.token_hex(32)}"
        keys.insert(
            self._pool,
            id=key_id,
            digest=_digest(key),
            spaces=[*checks.spaces(spaces)],
            shared=shared,
            namespace=checks.identifier(namespace, "namespace"),
            user_id=checks.optional_identifier(user_id, "user_id"),
            read_only=read_only,
            name=checks.optional_identifier(name, "the key's name"),
        )
        return key

    def find(self, key: str) -> ApiKey | None:
        """Never cached, so that a key stops working as soon as it is revoked."""
        return keys.by_digest(self._pool, _digest(key))

    def list(self, namespace: str | None) -> list[ApiKey]:
        return keys.of_namespace(self._pool, checks.optional_identifier(namespace, "namespace"))

    def revoke(self, key: str) -> None:
        """By its id, or the key itself."""
        key_id = checks.identifier("_".join(key.strip().split("_")[:2]), "the key's id")
        if not keys.delete(self._pool, key_id):
            raise NotFound("there is no such key; `pgmemory keys list` gives the ids")


def _digest(key: str) -> bytes:
    """A key has 256 random bits, so a fast hash with no salt is enough."""
    return hashlib.sha256(key.encode()).digest()
