"""Recall of the whole search, of its parts alone, and of the whole without each part."""

from collections.abc import Callable
from functools import partial

from benchmarks.recall.locomo import CATEGORIES, Conversation, Question
from benchmarks.recall.measure import load, print_header, print_row, recall
from pgmemory import Hit, SearchWeights, Store

NO_NEIGHBOURS = {"next": 0, "answer": 0, "previous": 0, "two_away": 0}
PLAIN = {**NO_NEIGHBOURS, "thread": 0, "sender": 1, "date": 1, "when": 1, "question": 1}
VARIANTS: dict[str, dict[str, int]] = {
    "Vectors alone, senders' names left out of the query": {**PLAIN, "keyword": 0},
    "BM25 alone": {**PLAIN, "vector": 0},
    "Vectors and BM25, nothing else": PLAIN,
    "Without vectors (as with `embedder=None`)": {"vector": 0},
    "Without BM25": {"keyword": 0},
    "Without neighbouring turns": NO_NEIGHBOURS,
    "Without the thread's best": {"thread": 0},
    "Without the sender boost": {"sender": 1},
    "Without the date boost": {"date": 1},
    'Without the "when" boost': {"when": 1},
    "Without the question discount": {"question": 1},
}

Answers = list[tuple[Question, list[str]]]


def run(store: Store, conversations: list[Conversation]) -> None:
    for conversation in conversations:
        unnamed = {
            thread_id: [message.model_copy(update={"sent_from": message.role}) for message in messages]
            for thread_id, messages in conversation.threads.items()
        }
        load(store.with_namespace(f"named {conversation.name}"), conversation.threads)
        load(store.with_namespace(f"unnamed {conversation.name}"), unnamed)
    store.maintain(all_namespaces=True)

    def measure(title: str, search: Callable[..., list[Hit]], senders: str = "named") -> Answers:
        answers = []
        for conversation in conversations:
            scoped = store.with_namespace(f"{senders} {conversation.name}")
            for question in conversation.questions:
                answers.append(
                    (question, [hit.message.id for hit in search(scoped, question.text, limit=20)])
                )
        print_row(title, *(recall(answers, k) for k in (1, 5, 10, 20)))
        return answers

    print_header("Evidence recall, %", "@1", "@5", "@10", "@20")
    answers = measure("`search`", Store.search)
    measure('`search`, senders only "user" and "assistant"', Store.search, "unnamed")
    measure("Vectors alone (`similar`)", Store.similar)
    for title, changes in VARIANTS.items():
        measure(title, partial(Store.search, weights=SearchWeights(**changes)))

    print_header("`search`, by kind of question and by conversation", "Questions", "@10")
    for category, name in CATEGORIES.items():
        if part := [answer for answer in answers if answer[0].category == category]:
            print_row(name, len(part), recall(part))
    for conversation in conversations:
        if part := [answer for answer in answers if answer[0] in conversation.questions]:
            print_row(conversation.name, len(part), recall(part))
