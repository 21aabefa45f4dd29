"""pgmemory, through its public API alone and with its default settings."""

from collections.abc import Sequence
from typing import Any

import psycopg

import pgmemory
from benchmarks.speed.contenders.base import Contender
from benchmarks.speed.data import TOP, Lookup, Query, Row
from pgmemory import Hit, Message, SearchWeights, Store

_FILTERS = {"user": "user_id", "space": "space_id", "role": "role", "action": "cause_by"}
_IN_SQL = {
    "user": "of_user => %(user)s",
    "space": "in_spaces => ARRAY[%(space)s]",
    "role": "with_role => %(role)s",
}


class PgMemory(Contender):
    label = "pgmemory"
    key = "pgmemory"

    def __init__(self, url: str, lookup: Lookup | None) -> None:
        super().__init__(url, lookup)
        self.store = self.enter_context(pgmemory.connect(url, embedder=lookup))

    def add(self, row: Row) -> None:
        thread = self.store.with_namespace(row.namespace).thread(row.thread, user_id=row.user)
        thread.add(row.text, role=row.role, metadata={"project": row.project})

    def add_many(self, rows: Sequence[Row]) -> None:
        first = rows[0]
        store = self.store.with_namespace(first.namespace)
        (store.space(first.space) if first.space else store).thread(
            first.thread, user_id=first.user
        ).add_many(
            [
                Message(row.text, role=row.role, cause_by=row.action, metadata={"project": row.project})
                for row in rows
            ]
        )

    def similar(self, query: Query) -> list[str]:
        filters: dict[str, Any] = {"limit": TOP, "max_distance": query.max_distance}
        filters |= {name: query.where[key] for key, name in _FILTERS.items() if key in query.where}
        if "project" in query.where:
            filters["metadata"] = {"project": query.where["project"]}
        hits = self._find(self.store.with_namespace(query.namespace), query.text, filters)
        return [hit.message.content for hit in hits]

    def _find(self, store: Store, text: str, options: dict[str, Any]) -> list[Hit]:
        return store.similar(text, **options)

    def last(self, namespace: str, thread: str, count: int) -> list[str]:
        messages = self.store.with_namespace(namespace).thread(thread).messages(last=count)
        return [message.content for message in messages]

    def build_index(self) -> None:
        self.store.maintain(all_namespaces=True)


class PgMemorySearch(PgMemory):
    """The vector half of `search`: its other parts are switched off."""

    label = "pgmemory, `search` by vector"
    weights = SearchWeights(
        keyword=0,
        next=0,
        answer=0,
        previous=0,
        two_away=0,
        thread=0,
        date=1,
        question=1,
        short=1,
        same_thread=1,
    )

    def _find(self, store: Store, text: str, options: dict[str, Any]) -> list[Hit]:
        return store.search(text, weights=self.weights, **options)


class InSql(Contender):
    """The SQL function, through psycopg."""

    label = "`similar_to_vector`"
    key = PgMemory.key

    def __init__(self, url: str, lookup: Lookup) -> None:
        super().__init__(url, lookup)
        self._connection = self.enter_context(psycopg.connect(url, autocommit=True))

    def similar(self, query: Query) -> list[str]:
        filters = "".join(f", {_IN_SQL[key]}" for key in query.where)
        statement = f"""
            SELECT content FROM pgmemory.similar_to_vector(%(namespace)s, %(vector)s::vector, %(model)s{filters})"""
        params = {"namespace": query.namespace, "vector": str(query.vector.tolist()), "model": Lookup.name}
        return [text for (text,) in self._connection.execute(statement, {**params, **query.where})]
