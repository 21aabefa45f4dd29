"""Writing and reading messages: add, threads, show, tail and similar."""

import time
from typing import Any

import click

from pgmemory.cli.options import (
    JsonValue,
    encoding_option,
    filter_options,
    json_option,
    open_for_search,
    open_store,
    piped_text,
    space_option,
    store_options,
    user_option,
)
from pgmemory.cli.output import one_line, print_json, print_message, print_table
from pgmemory.cli.terminal import note, printable
from pgmemory.models.message import Message

TAIL_POLL_SECONDS = 0.25
COUNT = click.IntRange(min=0)


@click.command()
@click.argument("thread")
@click.argument("text")
@click.option("--role", default="user", show_default=True)
@user_option
@space_option
@click.option("--agent", "--agent-id", "agent_id", help="The agent that is writing.")
@click.option("--id", "id", help="Makes repeating the command harmless.")
@click.option("--cause-by", help="The action that produced it.")
@click.option("--sent-from", help="Its sender.")
@click.option("--send-to", multiple=True, help="An addressee.  [default: everyone]")
@click.option("--metadata", type=JsonValue(), help="A JSON object.")
@click.option("--ttl", type=float, metavar="SECONDS", help="Expire it after this long.")
@encoding_option
@json_option
@store_options
def add(
    thread: str,
    text: str,
    user_id: str | None,
    space_id: str | None,
    agent_id: str | None,
    encoding: str | None,
    as_json: bool,
    **fields: Any,
) -> None:
    """Append TEXT to THREAD, and print its id. A TEXT of - is read from standard input."""
    if text == "-":
        text = piped_text(encoding).removesuffix("\n").removesuffix("\r")
    given = {name: value for name, value in fields.items() if value is not None}
    message = (
        open_store(user_id=user_id, space_id=space_id).thread(thread, agent_id=agent_id).add(text, **given)
    )
    if as_json:
        print_json(message)
    else:
        print(printable(message.id))


@click.command()
@filter_options("user_id", "space_id", "agent_id", "metadata")
@click.option("--limit", type=COUNT, default=50, show_default=True)
@click.option("--offset", type=COUNT, default=0, help="Skip this many.")
@json_option
@store_options
def threads(filters: dict[str, Any], limit: int, offset: int, as_json: bool) -> None:
    """List threads, most recently active first."""
    store = open_store(vectors=False)
    found = store.thread_infos(limit=limit + 1, offset=offset, **filters)
    shown = found[:limit]
    if as_json:
        print_json(shown)
    elif shown:
        print_table(
            ["thread", "messages", "user", "space", "agent", "last active (UTC)", "title"],
            [
                (
                    t.id,
                    t.message_count,
                    "(visitor)" if t.is_visitor else t.user_id,
                    t.space_id,
                    t.agent_id,
                    t.updated_at,
                    one_line(t.title or ""),
                )
                for t in shown
            ],
        )
    elif not found and (filters or offset):
        note("No threads match.")
    elif not found:
        note(f"No threads in namespace {store.namespace!r}. Start one: pgmemory add THREAD TEXT")
    if len(found) > limit:
        note(f"There are more than {limit}; raise --limit to see them.")


@click.command()
@click.argument("thread")
@click.option("--last", type=COUNT, help="Only the newest N.")
@user_option
@space_option
@filter_options(but=("thread_id", "user_id", "space_id"))
@json_option
@store_options
def show(
    thread: str,
    last: int | None,
    user_id: str | None,
    space_id: str | None,
    filters: dict[str, Any],
    as_json: bool,
) -> None:
    """Print the messages of THREAD, oldest first. Times are in UTC."""
    handle = open_store(vectors=False, user_id=user_id, space_id=space_id).thread(thread)
    messages = handle.messages(last=last, **filters)
    if not messages:
        handle.info()  # a mistyped id is an error, not an empty thread
    if as_json:
        print_json(messages)
        return
    for message in messages:
        print_message(message)


@click.command()
@click.argument("thread")
@click.option("--last", type=COUNT, default=10, show_default=True, help="Begin with the newest N.")
@click.option("--consumer", help="Read as this consumer instead: its unread messages, moving its cursor.")
@click.option(
    "--timeout", type=click.FloatRange(min=0), metavar="SECONDS", help="End after this long with no message."
)
@user_option
@space_option
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each message.")
@store_options
def tail(
    thread: str,
    last: int,
    consumer: str | None,
    timeout: float | None,
    user_id: str | None,
    space_id: str | None,
    as_json: bool,
) -> None:
    """Print the messages of THREAD as they arrive, until Ctrl-C."""
    handle = open_store(vectors=False, user_id=user_id, space_id=space_id).thread(thread)

    def emit(message: Message) -> None:
        print_json(message, indent=None) if as_json else print_message(message)

    if consumer is not None:
        for message in handle.follow(consumer, timeout=timeout):
            emit(message)
        return
    newest = handle.messages(last=max(last, 1))
    seq = newest[-1].seq if newest else 0
    page, idle_since = newest if last else [], time.monotonic()
    while True:
        for message in page:
            emit(message)
            seq, idle_since = message.seq, time.monotonic()
        if not (page := handle.messages(after=seq, limit=1000)):
            if timeout is not None and time.monotonic() - idle_since >= timeout:
                return
            time.sleep(TAIL_POLL_SECONDS)


@click.command()
@click.argument("query")
@click.option("--limit", type=COUNT, default=10, show_default=True)
@click.option("--max-distance", type=float, help="Only within this cosine distance, from 0 to 2.")
@click.option("--exact", is_flag=True, help="Measure every vector.")
@filter_options()
@json_option
@store_options
def similar(
    query: str, limit: int, max_distance: float | None, exact: bool, filters: dict[str, Any], as_json: bool
) -> None:
    """Find the messages nearest in meaning to QUERY."""
    store = open_for_search(filters)
    hits = store.similar(query, limit=limit, max_distance=max_distance, exact=exact, **filters)
    if as_json:
        print_json(
            [
                {"score": hit.score, "distance": hit.distance, "passage": hit.passage, "message": hit.message}
                for hit in hits
            ]
        )
    elif hits:
        print_table(
            ["distance", "thread", "seq", "role", "content"],
            [
                (
                    f"{h.distance:.3f}",
                    h.message.thread_id,
                    h.message.seq,
                    h.message.role,
                    " ".join(h.excerpt.split()),
                )
                for h in hits
            ],
        )
    else:
        note("Nothing found.")
