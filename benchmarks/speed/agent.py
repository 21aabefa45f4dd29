"""What an agent pays for its memory, with the default model: a whole turn, and a search of many facts."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from itertools import count, cycle, islice
from statistics import median
from time import perf_counter

import pgmemory
from benchmarks.recall.measure import RememberingEmbedder
from benchmarks.speed import texts
from benchmarks.speed.bench import Bench
from benchmarks.speed.relay import Relay
from benchmarks.speed.results import Result, Target, number, table
from pgmemory import Message, Store
from pgmemory.agents import AgentThread, ChatMessageStore, MemoryProvider, build_prompt

_ADDED_SECONDS = 0.002
_WARM_UP = 15
_HISTORY, _FACTS = 1_000, 50
# The most round trips that each may take.
_TARGETS = {"A turn of the loop": 8, "`search`": 3, "`add_many` of two": 2}


def calls(store: Store, runner: asyncio.Runner) -> dict[str, Callable[[str], object]]:
    """Each takes something that the user says."""
    memory, numbers = MemoryProvider(store), count()
    thread = AgentThread(message_store=ChatMessageStore(store.thread()), context_provider=memory)

    async def turn(text: str) -> None:
        question = Message(text)
        await thread.on_new_messages(question)
        await build_prompt(thread, instructions="You are a helpful assistant.", max_tokens=4000)
        answer = Message(f"Noted, as item {next(numbers)}.", role="assistant")
        await thread.on_new_messages(answer)
        await memory.invoked(question, answer)

    return {
        "A turn of the loop": lambda text: runner.run(turn(text)),
        "`recall`": store.recall,
        "`search`": store.search,
        "`add_many` of two": lambda text: store.thread().add_many(
            [text, Message("Noted.", role="assistant")]
        ),
    }


def fill(store: Store) -> None:
    """A tenth of the messages are long replies, so that passages have to be chosen."""
    said = iter(texts.talk(3 * _HISTORY + _FACTS))
    for _ in range(_HISTORY // 20):
        replies = (" ".join(islice(said, 12 if n % 5 == 0 else 1)) for n in range(10))
        store.thread().add_many(
            each for reply in replies for each in (next(said), Message(reply, role="assistant"))
        )
    for fact in islice(said, _FACTS):
        store.facts.remember(fact)


def time_ms(call: Callable[[], object]) -> float:
    start = perf_counter()
    call()
    return 1000 * (perf_counter() - start)


def turns(bench: Bench) -> Result:
    with ExitStack() as stack:
        url, runner = (
            stack.enter_context(bench.databases.scratch("turn")),
            stack.enter_context(asyncio.Runner()),
        )
        relay = stack.enter_context(closing(Relay(url, _ADDED_SECONDS)))
        near, far = (stack.enter_context(pgmemory.connect(each)).for_user("ana") for each in (url, relay.url))
        fill(near)
        here, there, rows, targets = calls(near, runner), calls(far, runner), [], []
        for name in here:
            samples = []
            for text in islice(cycle(texts.questions()), _WARM_UP + bench.scale.queries):
                before = relay.round_trips
                times = time_ms(partial(here[name], text)), time_ms(partial(there[name], text))
                samples.append((relay.round_trips - before, *times))
            trips, *times_ms = map(median, zip(*samples[_WARM_UP:], strict=True))
            rows.append([name, f"{trips:g}", *map(number, times_ms)])
            if most := _TARGETS.get(name):
                targets.append(
                    Target(goal=f"{name}: {most} round trips", measured=f"{trips:g}", met=trips <= most)
                )
    about = (
        f"The loop of [the manual](../how-to/agent-loop.md), with {_HISTORY:,} messages and {_FACTS} facts. These "
        "times include the default model. Long messages among the hits cost one round trip, which is counted here."
    )
    header = ["Median", "Round trips", "ms", f"ms, with {1000 * _ADDED_SECONDS:g} added to each round trip"]
    return Result(
        title="What does an agent's turn cost?", blocks=[about, table(header, rows)], targets=targets
    )


def _load_facts(bench: Bench, url: str) -> None:
    sizes = bench.scale.facts
    embedder = RememberingEmbedder(bench.folder / "vectors.sqlite")
    with pgmemory.connect(url, embedder=embedder) as store:
        embedder.embed(said := texts.talk(max(sizes)))
        for size in sizes:
            user = store.with_namespace(str(size)).for_user("ana")
            for fact in said[:size]:
                user.facts.remember(fact)


def many_facts(bench: Bench) -> Result:
    sizes = bench.scale.facts
    queries = {
        "A question": texts.questions(),
        "200 words": [" ".join(texts.talk(20 * n)[-20:]) for n in range(1, 9)],
    }
    url = bench.databases.kept("pgmemory_facts", partial(_load_facts, bench))
    rows, growth = [], {}
    with pgmemory.connect(url) as store:
        searches = [store.with_namespace(str(size)).for_user("ana").facts.search for size in sizes]
        for name, asked in queries.items():
            times = [
                [time_ms(partial(search, text)) for search in searches] for text in islice(cycle(asked), 45)
            ]
            small, large = map(median, zip(*times[_WARM_UP:], strict=True))
            growth[name] = large / small
            rows.append([name, number(small), number(large), f"{growth[name]:.1f}x"])
    worst = max(growth.values())
    return Result(
        title="Many facts",
        blocks=[
            "`facts.search` for one user, with the default model. Columns are that user's facts.",
            table(["p50 ms", *(f"{size:,}" for size in sizes), "growth"], rows),
        ],
        targets=[Target(goal="Ten times the facts: within 5x", measured=f"{worst:.1f}x", met=worst <= 5)],
    )
