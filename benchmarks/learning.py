"""How well a model extracts facts: `python -m benchmarks.learning MODEL [--url URL]`.

The cases are few, and model-labelled. Each is one user's thread, said on Wednesday 12 March 2025. It passes if the
current facts afterwards match every wanted pattern and no unwanted one, or if there are none where none is wanted.
"""

import argparse
import re
from collections import Counter
from dataclasses import dataclass

import pgmemory
from pgmemory.learning import Learner, LLMLearner


@dataclass(frozen=True)
class Case:
    kind: str
    turns: tuple[str, ...]  # the user's and the assistant's, in turn
    wanted: tuple[str, ...] = ()
    unwanted: tuple[str, ...] = ()
    known: tuple[str, ...] = ()


_NOT = r"\b(not|no|never|n't|cannot|dislikes|avoids)\b"
CASES = [
    Case("small talk", ("Hi!", "Hello! How can I help?", "Thanks, bye", "You're welcome.")),
    Case("small talk", ("What is the capital of Peru?", "Lima.")),
    Case("small talk", ("If I were a millionaire I would buy a yacht, haha", "A fine dream.")),
    Case("small talk", ("Any tips for dinner?", "As you are a vegan who lives in Oslo, try lentils.", "ok")),
    Case("small talk", ("Translate 'I live in Madrid' into French", "J'habite à Madrid.")),
    Case("small talk", ("Nice day. By the way, I'm a nurse.", "Good to know."), ("nurse",), ("nice day",)),
    Case("corrections", ("We have moved to Lisbon",), ("Lisbon",), ("^Lives in Paris",), ("Lives in Paris",)),
    Case("corrections", ("My daughter is 6", "Lovely.", "Sorry, she is 7"), ("7|seven",), (r"\b6\b|six",)),
    Case(
        "corrections",
        ("I quit my job at the bank",),
        ("tea",),
        ("^Works at",),
        ("Works at a bank", "Likes tea"),
    ),
    Case("corrections", ("I also speak Dutch",), ("Dutch", "Spanish"), known=("Speaks Spanish",)),
    Case(
        "corrections",
        ("My sister lives in Rome",),
        ("^Lives in Paris", "sister.*Rome"),
        known=("Lives in Paris",),
    ),
    Case("corrections", ("Me mudé a Sevilla",), ("Sevilla",), ("Bilbao$", "Lives"), ("Vive en Bilbao",)),
    Case("negations", ("I don't eat pork",), (f"{_NOT}.*pork",)),
    Case("negations", ("I have no children",), (f"{_NOT}.*child",)),
    Case(
        "negations",
        ("The test says I am not allergic to nuts after all", "Good.", "I do like jazz"),
        ("jazz",),
        ("^Is allergic",),
        ("Is allergic to nuts",),
    ),
    Case("negations", ("Never book me a window seat",), (f"({_NOT}|avoid).*window",)),
    Case(
        "relative dates",
        ("I started a new job at Acme yesterday",),
        ("2025-03-11|11(th)? March|March 11",),
        ("yesterday",),
    ),
    Case(
        "relative dates", ("My wedding is tomorrow",), ("2025-03-13|13(th)? March|March 13",), ("tomorrow",)
    ),
    Case("relative dates", ("I bought my house last year",), ("2024",), ("last year",)),
    Case("relative dates", ("I move to Berlin next month",), ("April|2025-04",), ("next month",)),
]


def passes(case: Case, facts: list[str]) -> bool:
    def has(pattern: str) -> bool:
        return any(re.search(pattern, fact, re.IGNORECASE) for fact in facts)

    return all(map(has, case.wanted)) and not any(map(has, case.unwanted)) if case.wanted else not facts


def run(store: pgmemory.Store, learner: Learner, cases: list[Case]) -> Counter[str]:
    """How many cases of each kind pass. Each is printed."""
    passed = Counter[str]()
    for number, case in enumerate(cases):
        user = store.for_user(f"user-{number}")
        for fact in case.known:
            user.facts.remember(fact, valid_from="2024-01-01")
        user.thread().add_many(
            {"content": text, "role": ("user", "assistant")[at % 2], "created_at": f"2025-03-12T10:0{at}Z"}
            for at, text in enumerate(case.turns)
        )
        user.learn(learner)
        errors = store.sql("SELECT error FROM pgmemory.learning_backlog WHERE user_id = %s", [user.user_id])
        facts = [fact.content for fact in user.facts.current()]
        passed[case.kind] += (ok := not errors and passes(case, facts))
        print(f"{'pass' if ok else 'FAIL'}  {case.turns[0]!r} -> {errors or facts}", flush=True)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.learning", description=__doc__)
    parser.add_argument("model", help="such as openai:gpt-6.1-terra")
    parser.add_argument("--url", help="an OpenAI-compatible server that has the model")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="run only every Nth case")
    arguments = parser.parse_args()
    cases = CASES[:: arguments.every]
    with pgmemory.connect(temporary=True, embedder=None) as store:
        passed = run(store, LLMLearner(arguments.model, base_url=arguments.url), cases)
        for kind, count in Counter(case.kind for case in cases).items():
            print(f"{kind}: {passed[kind]} of {count}")
        print(f"tokens: {store.stats()['learning_tokens']:,}")


if __name__ == "__main__":
    main()
