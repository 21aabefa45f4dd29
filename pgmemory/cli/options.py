"""The options that many commands share."""

import functools
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from pgmemory.cli.terminal import note
from pgmemory.errors import NotFound

if TYPE_CHECKING:
    from pgmemory.repositories.store import Store

F = TypeVar("F", bound=Callable[..., Any])

_STORE_OPTIONS = {
    "url": "A PostgreSQL URL, or a folder for the embedded server.  [default: $PGMEMORY_URL, else your data folder]",
    "namespace": "The tenant.  [default: $PGMEMORY_NAMESPACE, else default]",
    "embedder": "default, multilingual, a model's hub name or folder, openai:MODEL, or none.  "
    "[default: $PGMEMORY_EMBEDDER, else the namespace's]",
}


class JsonValue(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    name = "json"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return json.loads(value)
        except (ValueError, RecursionError) as error:
            self.fail(f"""it is not JSON ({error}); write it like '{{"key": "value"}}'.""", param, ctx)


def _remember(context: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is not None:
        context.meta[f"pgmemory.{option.name}"] = value


def store_options(command: F) -> F:
    """--url, --namespace and --embedder. They are not passed to the command: `open_store` reads them."""
    for name, help_text in reversed(_STORE_OPTIONS.items()):
        command = click.option(f"--{name}", help=help_text, expose_value=False, callback=_remember)(command)
    return command


def chosen(name: str) -> str | None:
    """The value of one of `store_options`, if it was given."""
    value: str | None = click.get_current_context().meta.get(f"pgmemory.{name}")
    return value


def open_store(
    *, vectors: bool = True, create: bool = True, user_id: str | None = None, space_id: str | None = None
) -> "Store":
    """The store that the options name, for the user and in the space if they are given, open until the command ends."""
    # Imported here, so that --version and a usage error need no driver.
    from pgmemory.db.target import locate
    from pgmemory.repositories.store import connect

    embedder = (chosen("embedder") or ...) if vectors else None
    place = locate(chosen("url"))
    if not isinstance(place, str) and not place.folder.exists():  # it may be a slip of the hand
        if not create:
            raise NotFound(f"there is no store in {place.folder}; check --url or PGMEMORY_URL")
        note(f"Creating a new store in {place.folder}")
    store = connect(chosen("url"), namespace=chosen("namespace"), embedder=embedder)
    click.get_current_context().with_resource(store)
    store = store if space_id is None else store.space(space_id)
    return store if user_id is None else store.for_user(user_id)


def open_for_search(filters: dict[str, Any]) -> "Store":
    """A user's search reads the spaces besides the user's own rows, so those two filters are taken out."""
    if not {"user_id", "space_id"} <= filters.keys():
        return open_store()
    if len(users := filters.pop("user_id")) > 1:
        raise click.UsageError("--space goes with one --user at most.")
    return open_store().for_user(users[0], spaces=filters.pop("space_id"))


def application_id(store: "Store", name: str | None, *, claim: bool = True) -> str | None:
    """What `application_option` names."""
    from pgmemory.repositories.projects import project_name

    if name == "":
        raise click.UsageError("--application is empty; give a name, or a dot for this folder's project.")
    return project_name(store._scope, str(Path.cwd()), claim=claim) if name == "." else name


def application_option(purpose: str) -> Callable[[F], F]:
    return click.option(
        "--application", metavar="NAME", help=f"{purpose} A dot is the working folder's project."
    )


user_option = click.option(
    "--user", "--user-id", "user_id", help="As this user: another's thread is refused."
)
space_option = click.option(
    "--space", "--space-id", "space_id", help="In this space, where --user is the author."
)
encoding_option = click.option(
    "--encoding", help="Of the input, if it is not UTF-8, UTF-16 or UTF-32: cp1252, say."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_FILTERS: list[tuple[tuple[str, ...], str, dict[str, Any]]] = [
    (("--thread", "--thread-id"), "thread_id", {"multiple": True, "help": "Only this thread."}),
    (("--user", "--user-id"), "user_id", {"multiple": True, "help": "Only this user's."}),
    (
        ("--space", "--space-id"),
        "space_id",
        {"multiple": True, "help": "Only this space's; in a --user's search, this too."},
    ),
    (("--agent", "--agent-id"), "agent_id", {"multiple": True, "help": "Only this agent's."}),
    (("--role",), "role", {"multiple": True, "help": "Only this role."}),
    (("--cause-by",), "cause_by", {"multiple": True, "help": "Only this action."}),
    (("--sent-from",), "sent_from", {"multiple": True, "help": "Only this sender."}),
    (("--contains",), "contains", {"help": "Only with this exact text."}),
    (("--since",), "since", {"metavar": "TIME", "help": "From this ISO 8601 time; UTC if it has no offset."}),
    (("--until",), "until", {"metavar": "TIME", "help": "Before this time."}),
    (("--metadata",), "metadata", {"type": JsonValue(), "help": """Such as '{"n": {"$gte": 10}}'."""}),
]


def filter_options(
    *only: str, but: tuple[str, ...] = ()
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """The filters as options: all, or those named. The command gets the given ones in `filters`."""
    wanted = [entry for entry in _FILTERS if (not only or entry[1] in only) and entry[1] not in but]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def with_filters(**arguments: Any) -> Any:
            values = {name: arguments.pop(name) for _, name, _ in wanted}
            return command(filters={k: v for k, v in values.items() if v not in (None, ())}, **arguments)

        for flags, name, settings in reversed(wanted):
            click.option(*flags, name, **settings)(with_filters)
        return with_filters

    return decorate


def piped_text(encoding: str | None) -> str:
    from pgmemory.transfer.text import Text

    return "".join(Text("standard input", sys.stdin.buffer, encoding, newline="").lines())
