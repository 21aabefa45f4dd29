"""For each data set: what `search` finds, what a block of `recall` quotes, and what an unrelated question costs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import fmean

from benchmarks.recall import unrelated
from benchmarks.recall.conversations import Conversation, DataSets, Question
from benchmarks.recall.measure import Answers, ask, load_all, print_header, print_row, recall
from pgmemory import Hit, Store
from pgmemory.models.window import estimate_tokens


def run(store: Store, sets: DataSets) -> None:
    load_all(store, sets)
    ways: dict[str, Callable[[Store, str], list[Hit]]] = {
        "search": Store.search,
        "similar": Store.similar,
        "recall": lambda scoped, text: scoped.recall(text).hits,
    }
    print_header(
        "Evidence found, %", "Questions", "`search` @10", "`similar` @10", "In a block of `recall`",
        "The assistant's, @10", "Tokens for an unrelated question",
    )  # fmt: skip
    for name, conversations in sets.items():
        answers = {way: ask(store, conversations, call) for way, call in ways.items()}
        replies = list(_of_replies(answers["search"], conversations))
        noise = fmean(
            estimate_tokens(store.with_namespace(conversation.name).recall(question).text)
            for conversation in conversations
            for question in unrelated.QUESTIONS
        )
        found = [recall(answers["search"]), recall(answers["similar"]), recall(answers["recall"], 100)]
        print_row(name, len(answers["search"]), *found, recall(replies) if replies else "", round(noise))


def _of_replies(answers: Answers, conversations: list[Conversation]) -> Iterator[tuple[Question, list[str]]]:
    """The questions that have evidence in the assistant's messages, with only that evidence."""
    replies = {
        m.id for each in conversations for m in each.messages if m.role == "assistant" and not m.sent_from
    }
    for question, ids in answers:
        if evidence := question.evidence & replies:
            yield replace(question, evidence=evidence), ids
