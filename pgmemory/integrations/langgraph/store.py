"""LangGraph's BaseStore, on `store.items`."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from langgraph.config import get_config
from langgraph.runtime import get_runtime
from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    get_text_at_path,
    validate_op_namespace,
)

from pgmemory.agents.handles import user_store
from pgmemory.aio import AsyncStore
from pgmemory.errors import InvalidInput
from pgmemory.integrations.langgraph import recent
from pgmemory.integrations.runs import named_users
from pgmemory.models import json_values
from pgmemory.models.checks import UserId
from pgmemory.repositories import Change, Store, serving


class PgStore(BaseStore):
    """Use it wherever an `InMemoryStore` or a `PostgresStore` goes. It needs no `setup()`, and no index.

    Args:
        store: Its embedder serves `search(query=...)`.
        user_id: Keep the items as this user's, apart from everyone else's. Otherwise an item is a run's user's
            for `erase` and export, if the user's id is a label of its namespace.
        fields: The paths in a value that are embedded, unless a put has its own `index`. By default, all of it.
        ttl: LangGraph's `default_ttl`, in minutes, and `refresh_on_read`.
    """

    supports_ttl = True

    def __init__(
        self,
        store: Store | AsyncStore,
        *,
        user_id: UserId = ...,
        fields: Sequence[str] = ("$",),
        ttl: TTLConfig | None = None,
    ) -> None:
        self._store = user_store(store, user_id).sync
        self._items = self._store.items
        self._fields = [fields] if isinstance(fields, str) else list(fields)
        self.ttl_config = ttl

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """The reads come first. The writes then commit together."""
        ops = list(ops)
        for op in ops:
            validate_op_namespace(op)
        results = list(map(self._read, ops))
        if puts := [self._change(op) for op in ops if isinstance(op, PutOp)]:
            serving.items_in_run(self._store, _run_user()).apply(puts)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        return await serving.off_loop(
            self._store, self.batch, ops, writes=any(isinstance(op, PutOp) for op in ops)
        )

    def _read(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            if (found := self._items.get(op.namespace, op.key, refresh=op.refresh_ttl)) is None:
                return None
            times = {"created_at": found.created_at, "updated_at": found.updated_at}
            return Item(value=found.value, key=found.key, namespace=found.path, **times)
        if isinstance(op, SearchOp):
            items = self._items.search(
                op.namespace_prefix,
                query=op.query,
                filter=op.filter,
                limit=op.limit,
                offset=op.offset,
                refresh=op.refresh_ttl,
            )
            return [SearchItem(i.path, i.key, i.value, i.created_at, i.updated_at, i.score) for i in items]
        if isinstance(op, ListNamespacesOp):
            conditions = op.match_conditions or ()
            prefix = next((each.path for each in conditions if each.match_type == "prefix"), ())
            paths = self._items.paths(tuple(takewhile(lambda label: label != "*", prefix)))
            matching = {
                path[: op.max_depth] for path in paths if all(_matches(each, path) for each in conditions)
            }
            return sorted(matching)[op.offset : op.offset + op.limit]
        if not isinstance(op, PutOp):
            raise InvalidInput(f"Unknown operation type: {type(op)}")
        return None

    def _change(self, op: PutOp) -> Change:
        value = None if op.value is None else json_values.clean(op.value, "the value")
        fields = () if op.index is False or value is None else self._fields if op.index is None else op.index
        texts = [text for field in fields for text in get_text_at_path(value, field)]
        return Change(op.namespace, op.key, value, texts, None if op.ttl is None else 60 * op.ttl)


def _run_user() -> str | None:
    """The user that the middleware found for the run, or else the one in its context or its `configurable`."""
    try:
        config = get_config().get("configurable", {})
    except RuntimeError:  # not in a run
        return None
    context = getattr(get_runtime(), "context", None)
    users = [recent.tool_user.get(), *named_users(context, config), config.get("langgraph_user_id")]
    return next((str(user_id) for user_id in users if user_id not in (None, ...)), None)


def _matches(condition: MatchCondition, path: tuple[str, ...]) -> bool:
    step = 1 if condition.match_type == "prefix" else -1
    pairs = zip(condition.path[::step], path[::step], strict=False)
    return len(path) >= len(condition.path) and all(wanted in ("*", label) for wanted, label in pairs)
