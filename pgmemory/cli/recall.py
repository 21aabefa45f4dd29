"""`pgmemory recall`: the block that an agent would be given, and why."""

import click

from pgmemory.cli.options import application_id, application_option, json_option, open_store, store_options
from pgmemory.cli.output import print_json, print_table
from pgmemory.cli.terminal import note, printable
from pgmemory.models.results import Considered

_LIMIT = 20  # as in `store.recall`
# With no query, only --max-tokens should bound the block.
_SHORTEST_LINE, _MOST_FACTS = 8, 500


@click.command()
@click.argument("query", default="")
@click.option("--user", "--user-id", "user_id", help="This user's memories.  [default: the general ones]")
@click.option(
    "--space", "--space-id", "spaces", multiple=True, help="Also this space's; with no --user, only those."
)
@click.option("--agent", "--agent-id", "agent_id", help="As this agent.")
@application_option("As this application.")
@click.option("--timezone", metavar="ZONE", help="The user's, such as Asia/Tokyo.  [default: UTC]")
@click.option("--max-tokens", type=click.IntRange(min=0), default=1000, show_default=True)
@click.option("--max-distance", type=float, help="Only within this cosine distance, from 0 to 2.")
@click.option(
    "--explain", is_flag=True, help="Say why each of the best candidates is in the block, or is not."
)
@json_option
@store_options
def recall(
    query: str,
    user_id: str | None,
    spaces: tuple[str, ...],
    agent_id: str | None,
    application: str | None,
    timezone: str | None,
    max_tokens: int,
    max_distance: float | None,
    explain: bool,
    as_json: bool,
) -> None:
    """Print the block of memories for QUERY. With none, the pinned and the newest facts."""
    from pgmemory.repositories.serving import served

    store = open_store(user_id=user_id, space_id=spaces[0] if spaces and user_id is None else None)
    found = served(store, spaces=spaces, timezone=timezone).recall(
        query,
        agent_id=agent_id,
        application_id=application_id(store, application, claim=False),
        unmarked=agent_id is None,  # as for a project's MCP server
        max_tokens=max_tokens,
        limit=_LIMIT if query.strip() else min(max_tokens // _SHORTEST_LINE, _MOST_FACTS),
        max_distance=max_distance,
        explain=explain,
    )
    if as_json:
        print_json(found)
        return
    if found.text:
        print("\n".join(map(printable, found.text.split("\n"))))
    else:
        note("Nothing is recalled.")
    if found.considered:
        print()
        print_table(["in", "memory", "reason", "text"], list(map(_row, found.considered)))


def _row(each: Considered) -> list[str]:
    place = "fact" if each.fact_id else f"{each.thread_id} #{each.seq}"
    return ["yes" if each.included else "no", place, each.reason, " ".join(each.text.split())]
