"""The dead-letters command."""

import click

from pgmemory.cli.options import json_option, open_store, space_option, store_options, user_option
from pgmemory.cli.output import one_line, print_json, print_table
from pgmemory.cli.terminal import note
from pgmemory.errors import NotFound


@click.command("dead-letters")
@click.argument("consumer", required=False)
@click.option("--thread", "--thread-id", "thread_id", help="Only this thread's.")
@click.option("--id", "ids", multiple=True, help="Only the message with this id.")
@click.option("--retry", is_flag=True, help="Put them back into the queue.")
@user_option
@space_option
@json_option
@store_options
def dead_letters(
    consumer: str | None,
    thread_id: str | None,
    ids: tuple[str, ...],
    retry: bool,
    user_id: str | None,
    space_id: str | None,
    as_json: bool,
) -> None:
    """List the messages that have used up their attempts: CONSUMER's, or everyone's."""
    store = open_store(vectors=False, user_id=user_id, space_id=space_id)
    queue = store if thread_id is None else store.thread(thread_id)
    found = [letter for letter in queue.dead_letters(consumer) if not ids or letter.message.id in ids]
    if missing := set(ids) - {letter.message.id for letter in found}:
        raise NotFound(f"there is no dead letter {min(missing)!r}; `pgmemory dead-letters` lists the ids")
    if retry:
        found = [letter for letter in found if queue.retry(letter.consumer, letter)]
        note(f"Put {len(found):,} back into the queue.")
    if as_json:
        print_json(found)
    elif found:
        print_table(
            ["consumer", "thread", "id", "attempts", "error", "content"],
            [
                (
                    d.consumer,
                    d.message.thread_id,
                    d.message.id,
                    d.attempts,
                    one_line(d.error),
                    one_line(d.message.content, 80),
                )
                for d in found
            ],
        )
    elif not retry:
        note("No dead letters.")
