"""Top 10 and threshold searches on the default model's vectors of talk, repeats, templates and a mix of them."""

import json
from collections.abc import Mapping, Sequence
from random import Random
from zlib import crc32

from benchmarks.recall.measure import RememberingEmbedder
from benchmarks.speed import peers, searching, texts
from benchmarks.speed.bench import Bench, Corpus
from benchmarks.speed.contenders.pgmemory_store import PgMemory, PgMemorySearch
from benchmarks.speed.data import THREAD_LENGTH, Query, Row, Vectors
from benchmarks.speed.results import Result, Target, table
from benchmarks.speed.searching import FILTERS, WARM_UP, Scores

_RARE = 20


def talk_of(bench: Bench, count: int) -> tuple[list[str], list[str]]:
    """Messages, and questions about them."""
    if bench.talk is None:
        return texts.talk(count), texts.questions()
    given = json.loads(bench.talk.read_bytes())
    if len(given["messages"]) < count:
        raise SystemExit(f"{bench.talk} has fewer than the {count:,} messages that this scale needs")
    return given["messages"][:count], given["questions"]


def embedded(bench: Bench, said: list[str]) -> dict[str, Vectors]:
    print(f"embedding {len(said):,} texts, unless the folder has them", flush=True)
    found = RememberingEmbedder(bench.folder / "vectors.sqlite").embed(said)
    return {text: vector for text, vector in zip(said, found, strict=True) if vector is not None}


def _namespace(name: str) -> str:
    return name.replace(" ", "")  # mem0 takes no spaces


def _threads(name: str, messages: Sequence[str], vectors: Mapping[str, Vectors]) -> list[list[Row]]:
    random = Random(name)
    rows = [
        Row(
            _namespace(name),
            thread=f"thread-{n // THREAD_LENGTH}",
            user=f"user-{n // 500}",
            role="tool" if random.random() < 0.1 else "user",
            project=f"project-{random.randrange(50)}",
            text=text,
            vector=vectors[text],
        )
        for n, text in enumerate(messages)
        if text in vectors
    ]
    threads: dict[str, list[Row]] = {}
    for row in rows:
        threads.setdefault(row.thread, []).append(row)
    return list(threads.values())


def _misses_table(*groups: Scores) -> str:
    """The share that is missed, by pgmemory and by each peer in its default setting and its most thorough HNSW."""
    rows = []
    for name in groups[0]:
        cases = [group[name] for group in groups]
        missed = {
            who: 100 - 100 * sum(c[who].found for c in cases) / sum(c[who].wanted for c in cases)
            for who in cases[0]
        }
        shares = [
            searching.spread([share for who, share in missed.items() if who.endswith(end)], "{:.1f}".format)
            for end in (PgMemory.label, peers.DEFAULT.name, peers.THOROUGH.name)
        ]
        rows.append([name, f"{sum(c[PgMemory.label].wanted for c in cases):,}", *shares])
    header = [
        "The tenant's messages",
        "Matches",
        "pgmemory misses, %",
        "Peers' defaults",
        "Peers' thorough HNSW",
    ]
    return table(header, rows)


def searches(bench: Bench) -> Result:
    random, (small, large) = Random(0), bench.scale.real
    talk, questions = talk_of(bench, large)
    rare, templates = texts.rare(_RARE), texts.templates(large // 5)

    def shuffled(messages: list[str]) -> list[str]:
        return random.sample(messages, len(messages))

    talk_name, mix_name = f"talk, {large:,}", f"mix, {large:,}"
    mix = random.sample(talk, 2 * large // 5) + texts.repeats(2 * large // 5) + templates + rare
    # Each namespace's messages, those that are asked for by their own text, and its other queries.
    about_orders = texts.rare(10 * _RARE)[_RARE:]
    namespaces = {
        f"talk, {small:,}": (talk[:small], talk[:small], questions),
        talk_name: (talk, talk, questions),
        f"repeats, {small:,}": (shuffled(texts.repeats(small) + rare), rare, about_orders),
        f"templates, {small:,}": (shuffled(texts.templates(small) + rare), rare, about_orders),
        mix_name: (shuffled(mix), rare, questions + about_orders),
    }
    every_text = list(dict.fromkeys(text for lists in namespaces.values() for each in lists for text in each))
    vectors = embedded(bench, every_text)
    threads = [
        rows for name, (messages, _, _) in namespaces.items() for rows in _threads(name, messages, vectors)
    ]
    random.shuffle(threads)
    corpus = Corpus(f"real{crc32(ascii(talk).encode()):x}", threads)
    bench.lookup.learn(corpus.rows)

    def ask(
        name: str, pool: list[str], where: Mapping[str, str] | None = None, within: float | None = None
    ) -> list[Query]:
        pool = shuffled([text for text in pool if text in vectors])
        chosen = pool[-WARM_UP:] + pool[: bench.scale.queries]
        # A text that matches no word, so that mem0 ranks by the vector alone.
        asked = [
            Query(_namespace(name), f"q{crc32(text.encode())}", vectors[text], where or {}, within)
            for text in chosen
        ]
        bench.lookup.learn(asked)
        return asked

    groups = {
        "top": {name: ask(name, others) for name, (_, _, others) in namespaces.items()},
        "filter": {f"{talk_name}, {by}": ask(talk_name, questions, where) for by, where in FILTERS.items()},
        "0.1": {name: ask(name, own, within=0.1) for name, (_, own, _) in namespaces.items()},
        "0.3": {name: ask(name, own, within=0.3) for name, (_, own, _) in namespaces.items()},
    }
    cases = {f"{group}/{name}": asked for group, each in groups.items() for name, asked in each.items()}
    scores = searching.run(bench, corpus, cases, (PgMemory, PgMemorySearch))
    top, filtered, near, nearby = (
        {name: scores[f"{group}/{name}"] for name in each} for group, each in groups.items()
    )
    thresholds = [case[PgMemory.label] for case in (*near.values(), *nearby.values())]
    missed, wanted = sum(s.wanted - s.found for s in thresholds), sum(s.wanted for s in thresholds)
    exact = [
        s for c in (*near.values(), *nearby.values()) for n, s in c.items() if n.endswith(peers.EXACT.name)
    ]
    by_search = min(case[PgMemorySearch.label].recall for case in (top | filtered).values())
    return Result(
        title="How fast is a vector search, and what does it find?",
        blocks=[
            f"The top 10 in one tenant, among {len(corpus.rows):,} real embeddings in the table. The user has 500 "
            f"messages, the role 10%, and the metadata value 2%.{' The talk is generated.' * (bench.talk is None)}",
            searching.best_table(top | filtered, "The tenant's messages"),
            "### Does a threshold search miss anything?",
            "Searches for a stored message's own text, within 0.1 and within 0.3. "
            f"With no HNSW index, the peers missed {sum(s.wanted - s.found for s in exact)}.",
            _misses_table(near, nearby),
        ],
        details=[searching.times_table(each) for each in (top, filtered, near, nearby)],
        targets=[
            Target(
                goal="Threshold search misses nothing", measured=f"{missed} of {wanted:,}", met=not missed
            ),
            searching.recall_target("on real embeddings", top | filtered),
            Target(
                goal="Recall 0.99 for the vector half of `search`",
                measured=f"{by_search:.3f} at lowest",
                met=by_search >= 0.99,
            ),
            *searching.speed_targets("Top 10 of", 2, top),
            *searching.speed_targets("Top 10 of", 1, dict(list(filtered.items())[1:])),
        ],
        panels={f"Top 10 of {name}": searching.bars(top[name]) for name in (talk_name, mix_name)},
    )
