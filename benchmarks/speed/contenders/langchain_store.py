"""langchain-postgres: PGVectorStore, with a real column for each filter, and its chat history."""

import asyncio
from collections.abc import Sequence
from uuid import NAMESPACE_OID, uuid4, uuid5

import psycopg
from langchain_core.embeddings import Embeddings
from langchain_core.messages import ChatMessage
from langchain_postgres import Column, PGEngine, PGVectorStore, PostgresChatMessageHistory

from benchmarks.speed.contenders.base import Contender, VectorPeer
from benchmarks.speed.data import DIMENSIONS, TOP, Lookup, Query, Row
from benchmarks.speed.databases import execute

_COLUMNS = {
    "namespace": "namespace",
    "thread": "thread_id",
    "user": "user_id",
    "role": "role",
    "project": "project",
}


class LookupEmbeddings(Embeddings):
    """The lookup as a LangChain model. Its async methods spare the peer a hop to a worker thread."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._lookup.embed(texts)

    def embed_query(self, text: str) -> list[float]:
        return self._lookup.embed([text])[0]

    async def aembed_documents(self, texts: list[str]) -> list[list[float]]:
        return self.embed_documents(texts)

    async def aembed_query(self, text: str) -> list[float]:
        return self.embed_query(text)


class LangChain(VectorPeer):
    label = "langchain-postgres"
    key = "langchain"
    hnsw_name = "memorieslangchainvectorindex"
    hnsw_target = "memories USING hnsw (embedding vector_cosine_ops) WITH (m = 16, ef_construction = 64)"
    filter_indexes = tuple(f"memories (namespace, {column})" for column in ("user_id", "role", "project"))

    def __init__(self, url: str, lookup: Lookup) -> None:
        super().__init__(url, lookup)
        engine = PGEngine.from_connection_string(url.replace("postgresql:", "postgresql+asyncpg:", 1))
        self.callback(lambda: asyncio.run(engine.close()))
        columns = list(_COLUMNS.values())
        if execute(url, "SELECT to_regclass('memories')") == [(None,)]:
            engine.init_vectorstore_table(
                "memories", DIMENSIONS, metadata_columns=[Column(name, "TEXT") for name in columns]
            )
        self._store = PGVectorStore.create_sync(
            engine, LookupEmbeddings(lookup), "memories", metadata_columns=columns
        )

    def add_many(self, rows: Sequence[Row]) -> None:
        metadatas = [{column: getattr(row, name) for name, column in _COLUMNS.items()} for row in rows]
        self._store.add_texts([row.text for row in rows], metadatas)

    def similar(self, query: Query) -> list[str]:
        where = {"namespace": query.namespace} | {_COLUMNS[k]: v for k, v in query.where.items()}
        found = self._store.similarity_search_with_score(query.text, k=TOP, filter=where)
        return [document.page_content for document, _ in found]

    def load(self, rows: Sequence[Row]) -> None:
        columns = ", ".join(_COLUMNS.values())
        self._copy(
            f"memories (langchain_id, content, embedding, langchain_metadata, {columns})",
            ["uuid", "text", "vector", "json", *["text"] * len(_COLUMNS)],
            ((uuid4(), row.text, row.vector, {}, *(getattr(row, name) for name in _COLUMNS)) for row in rows),
        )


class LangChainHistory(Contender):
    label = "langchain-postgres history"
    key = "langchain"

    def __init__(self, url: str, lookup: Lookup | None) -> None:
        super().__init__(url, lookup)
        self._connection = self.enter_context(psycopg.connect(url))
        PostgresChatMessageHistory.create_tables(self._connection, "history")

    def _history(self, namespace: str, thread: str) -> PostgresChatMessageHistory:
        session = str(uuid5(NAMESPACE_OID, f"{namespace}/{thread}"))
        return PostgresChatMessageHistory("history", session, sync_connection=self._connection)

    def add_many(self, rows: Sequence[Row]) -> None:
        messages = [ChatMessage(role=row.role, content=row.text) for row in rows]
        self._history(rows[0].namespace, rows[0].thread).add_messages(messages)

    def last(self, namespace: str, thread: str, count: int) -> list[str]:
        """It can only read the whole thread."""
        return [str(message.content) for message in self._history(namespace, thread).get_messages()[-count:]]
