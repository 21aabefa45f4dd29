"""`pgmemory search`: hybrid search, and why each hit ranked."""

from typing import Any

import click

from pgmemory.cli.options import filter_options, json_option, open_for_search, store_options
from pgmemory.cli.output import print_json, print_table
from pgmemory.cli.terminal import note
from pgmemory.models.results import Hit


@click.command()
@click.argument("query")
@click.option("--limit", type=click.IntRange(min=0), default=10, show_default=True)
@click.option("--max-distance", type=float, help="Only within this cosine distance, from 0 to 2.")
@click.option("--explain", is_flag=True, help="Show the parts of each score.")
@filter_options()
@json_option
@store_options
def search(
    query: str, limit: int, max_distance: float | None, explain: bool, filters: dict[str, Any], as_json: bool
) -> None:
    """Find the messages that answer QUERY, by words, meaning and context."""
    store = open_for_search(filters)
    hits = store.search(query, limit=limit, max_distance=max_distance, **filters)
    if as_json:
        print_json(
            [
                {
                    "score": h.score,
                    "distance": h.distance,
                    "why": h.why,
                    "passage": h.passage,
                    "message": h.message,
                }
                for h in hits
            ]
        )
    elif hits:
        rows = [_row(hit, explain) for hit in hits]
        print_table(list(rows[0]), [list(row.values()) for row in rows])
        if explain:
            note("score = (keyword + vector + context) * boost")
    else:
        note("Nothing found.")


def _row(hit: Hit, explain: bool) -> dict[str, object]:
    numbers: dict[str, float | None] = {"score": hit.score}
    if explain and (why := hit.why):
        numbers |= {"keyword": why.keyword, "vector": why.vector, "context": why.context, "boost": why.boost}
        numbers["distance"] = hit.distance
    message = hit.message
    return {
        **{name: "" if number is None else f"{number:.2f}" for name, number in numbers.items()},
        "thread": message.thread_id,
        "seq": message.seq,
        "from": message.sent_from or message.role,
        "content": " ".join(hit.excerpt.split()),
    }
