"""Items: JSON values under a path and a key."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from pgmemory.db.session import Row
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import InvalidInput
from pgmemory.models import checks, json_values
from pgmemory.models.results import Item
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.items import COLUMNS, ItemQueries, ItemRow, Labels
from pgmemory.repositories.mirror import Mirror, mirror, mirror_write
from pgmemory.repositories.tracing import traced
from pgmemory.search.vector import VectorSearch

Path = Sequence[str]


@dataclass(frozen=True)
class Change:
    """The arguments of `put`. A `value` of None deletes the item."""

    path: Path
    key: str
    value: Mapping[str, Any] | None
    texts: Sequence[str] | None = None
    ttl: float | timedelta | None = None


class Items:
    """`store.items`: a key-value store with search. Each user and each space has its own, and the rest are general."""

    def __init__(self, scope: Scope, _run_user: str | None = None) -> None:
        self._scope, self._run_user = scope, _run_user

    def put(
        self,
        path: Path,
        key: str,
        value: Mapping[str, Any],
        *,
        texts: Sequence[str] | None = None,
        ttl: float | timedelta | None = None,
    ) -> None:
        """Store an item, in place of any with that path and key.

        Args:
            path: Labels, such as ("notes", "travel"). None is empty or has a dot.
            texts: What `search` compares with a query. By default, the value as JSON.
            ttl: In seconds. Each read begins it anew.

        Raises:
            EmbeddingError: The model failed, and nothing was stored.

        Examples:
            >>> store.items.put(("notes",), "food", {"text": "Loves pizza"})
            >>> store.items.get(("notes",), "food").value
            {'text': 'Loves pizza'}
        """
        self.apply([Change(path, key, value, texts, ttl)])

    @traced("delete_memory")
    def delete(self, path: Path, key: str) -> None:
        """Delete the item, if there is one."""
        self._apply([Change(path, key, None)])

    @traced("upsert_memory")
    def apply(self, changes: Iterable[Change]) -> None:
        """All of them or none. Of two changes to one item, the later counts."""
        self._apply(changes)

    def _apply(self, changes: Iterable[Change]) -> None:
        scope = self._scope.with_model()
        latest = {(_labels(each.path), _key(each.key)): each for each in changes}
        texts = {key: _texts(each) for key, each in latest.items() if each.value is not None}
        # Unlike a message, an item is not stored while the model is down: nothing would show that a search misses it.
        flat = [text for each in texts.values() for text in each]
        encoded = iter(scope.encoder.encode(flat) if scope.encoder else ())
        stored: dict[tuple[Labels, str], ItemRow | None] = dict.fromkeys(latest)
        for place, own in texts.items():
            stored[place] = _row(latest[place], own, [next(encoded) for _ in own] if scope.encoder else None)
        ItemQueries(scope, self._run_user).write(stored)

    def get(self, path: Path, key: str, *, refresh: bool = True) -> Item | None:
        """The item, or None. With `refresh=False`, reading it leaves its expiry as it is."""
        items = ItemQueries(self._scope)
        return next(iter(items.read(items.get(_labels(path), _key(key)), refresh=refresh)), None)

    @traced("search_memory")
    def search(
        self,
        prefix: Path = (),
        *,
        query: str | None = None,
        filter: Mapping[str, Any] | None = None,
        limit: int = 10,
        offset: int = 0,
        refresh: bool = True,
    ) -> list[Item]:
        """The items whose path begins with `prefix`: by their nearest text if there is a query, and then the newest.

        `filter` tests the value's keys by equality, nested dicts, and `$eq $ne $gt $gte $lt $lte`.
        """
        limit, offset = checks.whole_number(limit, "limit"), checks.whole_number(offset, "offset")
        items = ItemQueries(self._scope)
        filters, nearest = items.filters(_labels(prefix), filter), list[Row]()
        scope = self._scope.with_model() if query else self._scope
        if (
            query
            and scope.encoder
            and (vector := scope.encoder.encode_query(checks.text(query, "query"))) is not None
        ):
            nearest = VectorSearch(scope).nearest(vector, filters, limit=offset + limit, columns=COLUMNS)
        found = nearest[offset:]
        if len(nearest) < offset + limit:
            found += items.newest(
                filters, but=nearest, limit=limit - len(found), offset=max(offset - len(nearest), 0)
            )
        return items.read(found, refresh=refresh)

    def paths(self, prefix: Path = ()) -> list[tuple[str, ...]]:
        """The paths that begin with `prefix` and hold an item, in order."""
        return ItemQueries(self._scope).paths(_labels(prefix))


def _labels(path: Path) -> Labels:
    if isinstance(path, str) or not isinstance(path, Sequence):
        raise InvalidInput(f'a path is a tuple of labels, such as ("notes", "travel"), not {path!r:.80}')
    labels = tuple(checks.identifier(label, "a label of the path") for label in path)
    if any("." in label for label in labels):
        raise InvalidInput(f"a label of the path cannot hold a dot: {path!r:.80}")
    checks.within("".join(f"{label}." for label in labels), "the path", 450)
    return labels


def _key(key: object) -> str:
    return checks.label(key, "the key", checks.MIB)


def _texts(change: Change) -> list[str]:
    if not isinstance(change.value, Mapping):
        raise InvalidInput(f"an item's value must be a dict, not {type(change.value).__name__}")
    if change.texts is None:
        return [json.dumps(json_values.clean(change.value, "the value"), sort_keys=True, ensure_ascii=False)]
    return [
        checks.text(text, "a text")
        for text in ([change.texts] if isinstance(change.texts, str) else change.texts)
    ]


def _row(change: Change, texts: list[str], vectors: list[Floats] | None) -> ItemRow:
    ttl = None if change.ttl is None else checks.seconds(change.ttl, "ttl")
    content = checks.text("\n".join(texts), "the texts")
    payload = json_values.dump({"key": change.key, "value": change.value, "ttl": ttl}, "the value")
    return ItemRow(content, payload, ttl, vectors)


class AsyncItems(Mirror[Items]):
    """`store.aio.items`."""

    put = mirror_write(Items.put)
    delete = mirror_write(Items.delete)
    apply = mirror_write(Items.apply)
    get = mirror(Items.get)
    search = mirror(Items.search)
    paths = mirror(Items.paths)
