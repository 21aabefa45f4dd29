"""One request: the namespace, filters and page that it asks for, and the means to answer it."""

import shlex
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import urlencode

from fastapi import Depends, Request
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse, RedirectResponse

from pgmemory.errors import InvalidInput
from pgmemory.repositories.store import Store
from pgmemory.web.dashboard import formats

T = TypeVar("T")
Record = dict[str, Any]

_templates = Environment(
    loader=PackageLoader("pgmemory.web.dashboard"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(formats.FILTERS)


@dataclass(frozen=True)
class Site:
    store: Store
    token: str
    # The store's name for people, and its value for --url in a shell.
    place: str
    url_argument: str
    read_only: bool = False


@dataclass(frozen=True)
class Page(Generic[T]):
    """One page of a list."""

    items: list[T]
    number: int
    has_next: bool


@dataclass(frozen=True)
class Paging:
    """Where a page lies. Fetch `limit` rows from `offset`: one more than it shows, to learn if a next exists."""

    size: int
    number: int

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    @property
    def limit(self) -> int:
        return self.size + 1

    def of(self, fetched: list[T]) -> Page[T]:
        return Page(fetched[: self.size], self.number, len(fetched) > self.size)


class Visit:
    def __init__(self, request: Request) -> None:
        self.site: Site = request.app.state.site
        self.path: str = request.scope["path"]
        self.given = {name: value for name, value in request.query_params.items() if value}
        self.namespace = self.given.get("namespace", self.site.store.namespace)
        # The token travels in each link. A cookie would also go to every other port of localhost.
        self.carried = {name: self.given[name] for name in ("token", "namespace") if name in self.given}

    @property
    def store(self) -> Store:
        return self.site.store.with_namespace(self.namespace)

    def query(self, statement: str, **params: Any) -> list[Record]:
        """The rows of a read-only query, in which :namespace is the one being shown."""
        return self.store.sql(statement, params | {"namespace": self.namespace})

    def arguments(self, *names: str) -> dict[str, str | None]:
        """None for each that is absent or left empty."""
        return {name: self.given.get(name) for name in names}

    def number(self, name: str) -> int | None:
        if (written := self.given.get(name)) is None:
            return None
        if not (written.isascii() and written.isdigit() and len(written) <= 12):
            raise InvalidInput(f"{name} must be a whole number of up to 12 digits, not {written!r:.40}")
        return int(written)

    def paging(self, size: int) -> Paging:
        return Paging(size, self.number("page") or 1)

    def page(self, paging: Paging, statement: str, **params: Any) -> Page[Record]:
        """For a statement that has LIMIT :limit OFFSET :offset."""
        return paging.of(self.query(statement, **params, limit=paging.limit, offset=paging.offset))

    def url(self, path: str, /, **arguments: object) -> str:
        given = {name: value for name, value in arguments.items() if value is not None}
        return f"{path}?{urlencode(self.carried | given)}"

    def page_url(self, number: int) -> str:
        """The same request, at another page."""
        return self.url(self.path, **(self.given | {"page": number, "done": None}))

    def command(self, words: str) -> str:
        """A command line that works on the store and the namespace being shown."""
        return f"pgmemory {words} --url {self.site.url_argument} --namespace {shlex.quote(self.namespace)}"

    def render(self, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
        return HTMLResponse(
            _templates.get_template(template).render(values, visit=self, url=self.url), status
        )

    def redirect(self, path: str, /, **arguments: object) -> RedirectResponse:
        return RedirectResponse(self.url(path, **arguments), 303)


Visiting = Annotated[Visit, Depends(Visit)]
