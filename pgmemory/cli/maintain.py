"""The maintain command: once, or as the background loop."""

import signal
import threading
from itertools import count

import click

from pgmemory.cli.learner import confirm_backlog, learner_options
from pgmemory.cli.options import json_option, open_store, store_options
from pgmemory.cli.output import print_counts, progress_bars
from pgmemory.cli.terminal import note
from pgmemory.models import checks
from pgmemory.models.learning import Learner
from pgmemory.repositories import Maintainer, Store


@click.command()
@click.option("--all-namespaces", is_flag=True, help="Every namespace, not only this one.")
@click.option("--drop-old-vectors", is_flag=True, help="Delete other models' vectors once this one's are in.")
@click.option(
    "--every", type=click.FloatRange(min=0, min_open=True), metavar="SECONDS", help="Repeat until Ctrl-C."
)
@click.option(
    "--since", metavar="TIME", help="With --llm: pass over, for good, the turns before this ISO 8601 time."
)
@click.option("--retry", is_flag=True, help="Have a running loop try its failed and parked batches again.")
@learner_options
@json_option
@store_options
def maintain(
    all_namespaces: bool,
    drop_old_vectors: bool,
    every: float | None,
    since: str | None,
    retry: bool,
    learner: Learner | None,
    yes: bool,
    as_json: bool,
) -> int:
    """Delete what expired or is past retention, embed what lacks a vector, build indexes and, with --llm, learn facts.

    Without --every, the exit status is 1 if a batch could not be learned.
    """
    checks.optional_duration(every, "--every")
    if since is not None and learner is None:
        raise click.UsageError("--since goes with --llm.")
    store, begin = open_store(), checks.optional_moment(since, "--since")
    stores = [store.with_namespace(name) for name in store.namespaces()] if all_namespaces else [store]
    if learner is not None and not yes:
        confirm_backlog(store, all_namespaces=all_namespaces, since=begin)
    if retry:
        note(f"{sum(each.retry_learning() for each in stores):,} batch(es) will be tried again.")
    done: dict[str, object] = {}
    with progress_bars() as progress:
        if every is None or drop_old_vectors:
            done |= store.maintain(
                all_namespaces=all_namespaces, drop_old_vectors=drop_old_vectors, progress=progress
            )
        if learner is not None and (every is None or begin):
            learned = [dict(each.learn(learner, since=begin, progress=progress)) for each in stores]
            done |= {name: sum(each[name] for each in learned) for name in next(iter(learned), ())}  # type: ignore[misc]
    if done:
        print_counts(done, as_json)
    if every is not None:
        return _loop(store, learner, every, all_namespaces, as_json)
    return int(bool(done.get("failed")))


def _loop(store: Store, learner: Learner | None, every: float, all_namespaces: bool, as_json: bool) -> int:
    rounds, stopping = count(), threading.Event()

    def report(done: dict[str, int]) -> None:
        if not next(rounds) or any(number for name, number in done.items() if name != "busy"):
            print_counts(done, as_json)

    signal.signal(signal.SIGTERM, lambda number, frame: stopping.set())
    with Maintainer(store, learner, every=every, all_namespaces=all_namespaces, on_round=report):
        stopping.wait()
    return 0
