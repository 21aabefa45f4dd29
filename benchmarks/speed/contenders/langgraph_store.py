"""LangGraph's PostgresStore, on the single connection that `from_conn_string` opens."""

from collections.abc import Sequence
from uuid import uuid4

from langgraph.store.base import PutOp
from langgraph.store.postgres import PostgresStore
from langgraph.store.postgres.base import PostgresIndexConfig

from benchmarks.speed.contenders.base import VectorPeer
from benchmarks.speed.data import DIMENSIONS, TOP, Lookup, Query, Row


def _value(row: Row) -> dict[str, str]:
    return {
        "text": row.text,
        "thread": row.thread,
        "user": row.user,
        "role": row.role,
        "project": row.project,
    }


class LangGraph(VectorPeer):
    label = "LangGraph"
    key = "langgraph"
    hnsw_name = "store_vectors_embedding_idx"
    hnsw_target = "store_vectors USING hnsw (embedding vector_cosine_ops)"
    filter_indexes = tuple(f"store ((value -> '{key}'), prefix)" for key in ("user", "role", "project"))

    def __init__(self, url: str, lookup: Lookup | None) -> None:
        super().__init__(url, lookup)
        index = PostgresIndexConfig(dims=DIMENSIONS, embed=lookup.embed, fields=["text"]) if lookup else None
        self.store = self.enter_context(PostgresStore.from_conn_string(url, index=index))
        self.store.setup()

    def add(self, row: Row) -> None:
        self.store.put((row.namespace,), str(uuid4()), _value(row))

    def add_many(self, rows: Sequence[Row]) -> None:
        self.store.batch([PutOp((row.namespace,), str(uuid4()), _value(row)) for row in rows])

    def similar(self, query: Query) -> list[str]:
        # No item has a TTL, so the write that would refresh it is left out.
        items = self.store.search(
            (query.namespace,), query=query.text, filter=dict(query.where), limit=TOP, refresh_ttl=False
        )
        return [item.value["text"] for item in items]

    def last(self, namespace: str, thread: str, count: int) -> list[str]:
        """The namespace stands for the thread. Without a query, a search gives the newest first."""
        items = self.store.search((namespace,), limit=count, refresh_ttl=False)
        return [item.value["text"] for item in reversed(items)]

    def load(self, rows: Sequence[Row]) -> None:
        keyed = [(str(uuid4()), row) for row in rows]
        self._copy(
            "store (prefix, key, value)",
            ["text", "text", "jsonb"],
            ((row.namespace, key, _value(row)) for key, row in keyed),
        )
        self._copy(
            "store_vectors (prefix, key, field_name, embedding)",
            ["text", "text", "text", "vector"],
            ((row.namespace, key, "text", row.vector) for key, row in keyed),
        )
