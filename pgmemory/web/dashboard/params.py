"""What the request asks for: a namespace, filters and a page."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from flask import current_app, request, url_for

from pgmemory.errors import InvalidInput
from pgmemory.repositories.store import Store

T = TypeVar("T")
Record = dict[str, Any]


def store() -> Store:
    opened: Store = current_app.config["STORE"]
    return opened.with_namespace(request.args.get("namespace") or opened.namespace)


def query(statement: str, **params: Any) -> list[Record]:
    """The rows of a read-only query, in which :namespace is the one being shown."""
    shown = store()
    return shown.sql(statement, params | {"namespace": shown.namespace})


def arguments(*names: str) -> dict[str, str | None]:
    """None for each that is absent or left empty."""
    return {name: request.args.get(name) or None for name in names}


def number(name: str) -> int | None:
    if not (written := request.args.get(name)):
        return None
    if not (written.isascii() and written.isdigit() and len(written) <= 15):
        raise InvalidInput(f"{name} must be a whole number, not {written!r:.40}")
    return int(written)


@dataclass(frozen=True)
class Page(Generic[T]):
    """One page of a list."""

    items: list[T]
    number: int
    has_next: bool

    def url(self, number: int) -> str:
        """The same request, at another page."""
        kept: dict[str, Any] = {k: v for k, v in request.args.items() if k in _KEPT and v}
        return url_for(request.endpoint or "", **kept, page=number)


_KEPT = ("q", "id", "thread_id", "user_id", "agent_id", "agent", "role", "cause_by", "sent_from", "contains",
         "since", "until", "metadata")  # fmt: skip


@dataclass(frozen=True)
class Paging:
    """Where a page lies. Fetch `limit` rows from `offset`: one more than it shows, to learn if a next exists."""

    size: int
    number: int

    @classmethod
    def asked(cls, size: int) -> "Paging":
        return cls(size, number("page") or 1)

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    @property
    def limit(self) -> int:
        return self.size + 1

    def of(self, fetched: list[T]) -> Page[T]:
        return Page(fetched[: self.size], self.number, len(fetched) > self.size)

    def query(self, statement: str, **params: Any) -> Page[Record]:
        """For a statement that has LIMIT :limit OFFSET :offset."""
        return self.of(query(statement, **params, limit=self.limit, offset=self.offset))
