"""The facts command."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

import click

from pgmemory.cli.options import (
    application_id,
    application_option,
    filter_options,
    json_option,
    open_for_search,
    open_store,
    store_options,
)
from pgmemory.cli.output import one_line, print_json, print_table
from pgmemory.cli.terminal import note
from pgmemory.errors import NotFound
from pgmemory.models.results import Source


@click.command()
@click.argument("query", required=False)
@filter_options("user_id", "space_id", "agent_id", "metadata")
@application_option("Only this project's facts.")
@click.option("--key", help="Only the facts of this key.")
@click.option("--as-of", metavar="TIME", help="What held at this ISO 8601 time.")
@click.option("--history", is_flag=True, help="Superseded facts too.")
@click.option(
    "--limit", type=click.IntRange(min=0), default=10, show_default=True, help="With QUERY: how many."
)
@click.option("--remember", metavar="TEXT", help="Store a fact for the owner and the --key given.")
@click.option("--pin/--unpin", "pinned", default=None, help="With --remember: whether it is in every recall.")
@click.option("--replaces", metavar="ID", help="With --remember: the fact that it supersedes.")
@click.option("--restore", is_flag=True, help="With --forget: what it superseded holds again.")
@click.option("--forget", metavar="ID", help="Delete a fact for good.")
@json_option
@store_options
def facts(
    query: str | None,
    filters: dict[str, Any],
    application: str | None,
    key: str | None,
    as_of: str | None,
    history: bool,
    limit: int,
    remember: str | None,
    pinned: bool | None,
    replaces: str | None,
    restore: bool,
    forget: str | None,
    as_json: bool,
) -> None:
    """List the current facts with their sources, or search them for QUERY.

    To correct one: pgmemory facts --remember TEXT --replaces ID
    """
    if sum(mode is not None for mode in (query, history or None, remember, forget)) > 1:
        raise click.UsageError("Give only one of QUERY, --history, --remember and --forget.")
    if ((pinned, replaces) != (None, None) and remember is None) or (restore and forget is None):
        raise click.UsageError(
            "--pin, --unpin and --replaces go with --remember, and --restore with --forget."
        )
    if as_of and (history or remember or forget):
        raise click.UsageError("--as-of goes only with a list of current facts, or a QUERY.")
    if (remember, forget) != (None, None) and any(
        len(filters.get(name, ())) > 1 for name in ("user_id", "space_id", "agent_id")
    ):
        raise click.UsageError("A fact has one --user, one --space and one --agent.")
    if query is not None:
        store = open_for_search(filters)
    else:
        one = {
            name: filters.pop(name)[0] for name in ("user_id", "space_id") if len(filters.get(name, ())) == 1
        }
        store = open_store(vectors=remember is not None, **one)
    if project := application_id(store, application, claim=remember is not None):
        filters["application_id"] = project
    known = store.facts
    if forget is not None:
        is_elsewhere = project is not None and known.get(forget).application_id != project
        if is_elsewhere or not known.forget(forget, restore=restore):
            raise NotFound(f"there is no fact {forget!r}; `pgmemory facts --history` lists the ids")
        return
    if remember is not None:
        [agent_id] = filters.pop("agent_id", [None])
        found = [
            known.remember(remember, key=key, agent_id=agent_id, pinned=pinned, replaces=replaces, **filters)
        ]
    elif history:
        found = known.history(key=key, **filters)
    elif query is not None:
        found = known.search(query, limit=limit, as_of=as_of, key=key, **filters)
    else:
        found = known.current(as_of=as_of, key=key, **filters)

    sources = defaultdict(list)
    for source in known.sources([fact.id for fact in found]):
        sources[source.fact_id].append(source)
    if as_json:
        print_json([asdict(fact) | {"sources": sources[fact.id]} for fact in found])
    elif found:
        print_table(
            [
                "fact",
                "key",
                "user",
                "space",
                "agent",
                "project",
                "from (UTC)",
                "until",
                "pinned",
                "id",
                "sources",
            ],
            [
                (
                    *(
                        one_line(f.content),
                        f.key,
                        "(visitor)" if f.visitor_thread_id else f.user_id,
                        f.space_id,
                        f.agent_id,
                        f.application_id,
                    ),
                    *(f.valid_from, f.valid_to, "yes" * f.pinned, f.id, _cited(sources[f.id])),
                )
                for f in found
            ],
        )
    else:
        note("No facts.")


def _cited(sources: list[Source]) -> str:
    """The latest three."""
    quotes = [
        ("ended in " * each.ends)
        + (
            f"{each.thread_id} #{each.message.seq}: {one_line(each.message.content, 60)}"
            if each.message
            else f"{each.thread_id} (deleted)"
        )
        for each in sources[-3:]
    ]
    return "; ".join([f"{len(sources) - 3} earlier"] * (len(sources) > 3) + quotes)
