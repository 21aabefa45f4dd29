"""The options that choose a learner."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import click

from pgmemory.models.learning import Learner
from pgmemory.repositories.store import Store

# Learning from more messages than this costs real money, so it needs a yes.
ASK_ABOVE = 10_000


def learner_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command gets `learner`, which is None without --llm, and `yes`."""

    @click.option(
        "--llm",
        metavar="MODEL",
        help="Learn facts and summaries with this model, such as openai:gpt-6.1-terra.",
    )
    @click.option("--llm-url", metavar="URL", help="An OpenAI-compatible server that has the model.")
    @click.option("--instructions", metavar="TEXT", help="Your own rules about what to keep.")
    @click.option("--yes", is_flag=True, help=f"Do not ask before learning from over {ASK_ABOVE:,} messages.")
    @functools.wraps(command)
    def with_learner(llm: str | None, llm_url: str | None, instructions: str | None, **arguments: Any) -> Any:
        if llm is None and (llm_url or instructions):
            raise click.UsageError("--llm-url and --instructions go with --llm.")
        return command(learner=None if llm is None else _learner(llm, llm_url, instructions), **arguments)

    return with_learner


def _learner(model: str, url: str | None, instructions: str | None) -> Learner:
    from pgmemory.learning.llm import LLMLearner

    return LLMLearner(model, base_url=url, instructions=instructions)


def confirm_backlog(store: Store, *, all_namespaces: bool, since: object = None) -> None:
    statement = """
        SELECT count(*) FROM pgmemory.learning_backlog b
        JOIN pgmemory.threads t ON t.namespace = b.namespace AND t.id = b.thread_id
        JOIN pgmemory.live_messages m ON m.namespace = t.namespace AND m.thread_id = t.id AND m.seq >= t.learn_from
        WHERE (m.created_at < CAST(:since AS timestamptz)) IS NOT TRUE AND m.role <> 'document'"""
    count = store.sql(statement, {"since": since}, timeout=None, all_namespaces=all_namespaces)[0]["count"]
    if count > ASK_ABOVE:
        question = f"{count:,} messages have not been learned, and each will be sent to the model"
        if not sys.stdin.isatty():
            raise click.UsageError(
                f"{question}. Add --yes, or pass old ones over with `pgmemory maintain --since`."
            )
        click.confirm(f"{question}. Go on?", abort=True, err=True)
