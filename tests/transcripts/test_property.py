"""A client goes on, retries, edits, regenerates, forks and trims, while its messages are removed behind its back."""

from itertools import count
from random import Random

import pytest

import pgmemory
from tests.support import contents


class Client:
    def __init__(self, thread, seed, ids, repeats):
        self.thread, self.random, self.ids, self.repeats = thread, Random(seed), ids, repeats
        self.turns, self.branches, self.removed, self.numbers = [], [], set(), count()
        self.stored = {}

    def say(self, role):
        number = next(self.numbers)
        repeated = self.repeats and self.random.random() < 0.6
        text = self.random.choice(["yes", "ok"]) if repeated else f"{role[0]}{number}"
        self.turns.append({"id": f"m{number}", "role": role, "content": text})

    def send(self, trimmed=False):
        sent, kept = self.turns, self.random.choice([4, 5, 6])
        if trimmed and len(sent) > kept + 2:
            sent = sent[: self.random.choice([0, 2])] + sent[-kept:]
        added = self.thread.record(
            [turn if self.ids else {"role": turn["role"], "content": turn["content"]} for turn in sent]
        )
        self.stored |= {
            turn["id"]: row.id for turn, row in zip(reversed(sent), reversed(added), strict=False)
        }

    def answer(self, trimmed=False):
        if self.random.random() < 0.7:  # some clients record only after the reply
            self.send(trimmed)
        self.say("assistant")
        self.send(trimmed)

    def place(self):
        """That of a request after the first, whose neighbours have not been removed. None if there is none."""
        places = [
            at
            for at in range(2, len(self.turns), 2)
            if self.ids or not any(turn["id"] in self.removed for turn in self.turns[: at + 2])
        ]
        return self.random.choice(places) if places else None

    def step(self):
        action = self.random.choice(
            ["on", "on", "on", "trim", "trim", "retry", "edit", "regenerate", "fork", "remove"]
        )
        place = self.place()
        if action == "retry":
            self.send()
        elif action in ("edit", "regenerate") and place:
            self.branches.append(self.turns)
            self.turns = self.turns[: place + (action == "regenerate")]
            if action == "edit":
                self.say("user")
            self.answer()
        elif action == "fork" and self.branches and (self.ids or not self.removed):
            self.branches.append(self.turns)
            self.turns = list(self.random.choice(self.branches))
            self.say("user")
            self.answer()
        elif action == "remove" and self.turns and not self.repeats_without_ids:
            # One turn in any three at most: a trimmed conversation must have something left in common.
            at = self.random.randrange(len(self.turns))
            if at and not any(turn["id"] in self.removed for turn in self.turns[max(at - 4, 0) : at + 5]):
                self.removed.add(name := self.turns[at]["id"])
                self.thread.remove(name if self.ids else self.stored[name])
        else:
            self.say("user")
            self.answer(trimmed=action == "trim")
        return action

    @property
    def repeats_without_ids(self):
        return self.repeats and not self.ids


@pytest.fixture(scope="module")
def plain(url):
    with pgmemory.connect(url, namespace="property-of-record", embedder=None) as store:
        yield store


@pytest.mark.parametrize(("ids", "repeats"), [(True, False), (True, True), (False, False)])
@pytest.mark.parametrize("seed", range(8))
def test_where_the_overlap_is_clear_the_prompt_is_the_conversation(plain, seed, ids, repeats):
    client, log = Client(plain.thread(), seed, ids, repeats), []
    for _ in range(30):
        log.append(client.step())
        expected = [turn["content"] for turn in client.turns if turn["id"] not in client.removed]
        assert contents(client.thread.window()) == expected, log


@pytest.mark.parametrize("seed", range(8))
def test_where_words_repeat_no_turn_is_lost(plain, seed):
    client, said = Client(plain.thread(), seed, ids=False, repeats=True), set()
    for _ in range(30):
        client.step()
        said |= {turn["content"] for turn in client.turns}
        assert said <= set(contents(client.thread.messages()))
        prompt = iter(contents(client.thread.window()))
        assert all(turn["content"] in prompt for turn in client.turns[-2:])
