"""The hashes beside each vector, of what its message is filtered by. SQL has the same as pgmemory._filter_hash."""

import json
from decimal import Decimal
from hashlib import sha256

# By the message's column: the vector's.
COLUMNS = {
    "user_id": "user_hash",
    "space_id": "space_hash",
    "agent_id": "agent_hash",
    "role": "role_hash",
    "cause_by": "action_hash",
}


def of(value: str | None) -> int:
    return 0 if value is None else int.from_bytes(sha256(value.encode()).digest()[:4], signed=True) | 1


def of_metadata(namespace: str, dumped: str) -> list[int] | None:
    """As pgmemory._metadata_hashes. A number counts by its whole part, however it is spelled."""
    hashes = [
        of(f"{namespace} {key} {value if isinstance(value, str) else json.dumps(value)}")
        for key, value in json.loads(dumped, parse_float=lambda digits: int(Decimal(digits))).items()
        if isinstance(value, str | int)
    ]
    return sorted(hashes) or None
