"""mem0's Memory on pgvector, with `infer=False`, so that it calls no LLM."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from uuid import uuid4

from benchmarks.speed.contenders.base import VectorPeer
from benchmarks.speed.contenders.langchain_store import LookupEmbeddings
from benchmarks.speed.data import DIMENSIONS, TOP, Lookup, Query, Row

# Importing mem0 writes a settings file, by default in the home folder.
_SETTINGS = tempfile.TemporaryDirectory(prefix="mem0-")
os.environ["MEM0_DIR"] = _SETTINGS.name
logging.getLogger("mem0").setLevel(logging.ERROR)

from mem0 import Memory  # type: ignore[import-untyped]  # noqa: E402


def _metadata(row: Row) -> dict[str, str]:
    return {"user": row.user, "project": row.project}


def _payload(row: Row) -> dict[str, str]:
    now = datetime.now(UTC).isoformat()
    return _metadata(row) | {
        "user_id": row.namespace,
        "run_id": row.thread,
        "role": row.role,
        "data": row.text,
        "text_lemmatized": row.text,
        "hash": hashlib.md5(row.text.encode()).hexdigest(),
        "created_at": now,
        "updated_at": now,
    }


class Mem0(VectorPeer):
    """Its `user_id` stands for the namespace, and its `run_id` for the thread."""

    label = "mem0"
    key = "mem0"
    hnsw_name = "mem0_hnsw_idx"
    hnsw_target = "mem0 USING hnsw (vector vector_cosine_ops)"
    filter_indexes = tuple(
        f"mem0 ((payload ->> 'user_id'), (payload ->> '{key}'))" for key in ("user", "role", "project")
    )

    def __init__(self, url: str, lookup: Lookup) -> None:
        super().__init__(url, lookup)
        vectors = {"connection_string": url, "embedding_model_dims": DIMENSIONS}
        self._memory = Memory.from_config(
            {
                "vector_store": {"provider": "pgvector", "config": vectors},
                "embedder": {"provider": "langchain", "config": {"model": LookupEmbeddings(lookup)}},
                "llm": {"provider": "openai", "config": {"api_key": "never-used"}},
                # Its SQLite log would cost a second fsync for each message.
                "history_db_path": ":memory:",
            }
        )
        self.callback(self._memory.vector_store.connection_pool.close)
        self._memory.vector_store.list(top_k=1)  # It makes its table on first use.

    def add_many(self, rows: Sequence[Row]) -> None:
        """One call takes one set of metadata, so a batch has its first row's."""
        first = rows[0]
        self._memory.add(
            [{"role": row.role, "content": row.text} for row in rows],
            user_id=first.namespace,
            run_id=first.thread,
            metadata=_metadata(first),
            infer=False,
        )

    def similar(self, query: Query) -> list[str]:
        filters = {"user_id": query.namespace, **query.where}
        found = self._memory.search(query.text, top_k=TOP, filters=filters, threshold=0.0)
        return [item["memory"] for item in found["results"]]

    def load(self, rows: Sequence[Row]) -> None:
        records = ((uuid4(), row.vector, _payload(row)) for row in rows)
        self._copy("mem0 (id, vector, payload)", ["uuid", "vector", "jsonb"], records)
