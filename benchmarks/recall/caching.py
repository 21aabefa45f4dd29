"""How much of each prompt repeats the start of the last one, which is what a provider's cache can spare."""

import asyncio
import json
from itertools import pairwise, takewhile
from statistics import fmean
from typing import Any

from benchmarks.recall.conversations import Conversation, DataSets
from benchmarks.recall.measure import print_header, print_row
from pgmemory import Message, Store
from pgmemory.agents import MemoryProvider, build_prompt
from pgmemory.models.window import estimate_tokens

EXCHANGES, USERS = 30, 5
# The budget, as a share of the size of the whole chat and a block.
BUDGETS = {"Nothing is cut": 2.0, "Room for half": 0.5, "Room for a third": 1 / 3}

Prompt = list[dict[str, Any]]


def run(store: Store, sets: DataSets) -> None:
    print_header("Repeats the last prompt's start, %", *BUDGETS)
    for name, conversations in sets.items():
        shares = [
            fmean(
                repeated(_prompts(store.with_namespace(f"{each.name} {share}"), each, share))
                for each in conversations[:USERS]
            )
            for share in BUDGETS.values()
        ]
        print_row(name, *shares)


def repeated(prompts: list[Prompt]) -> float:
    """The percentage of all that was sent. Only whole messages count."""
    same = (
        takewhile(lambda pair: pair[0] == pair[1], zip(last, prompt, strict=False))
        for last, prompt in pairwise(prompts)
    )
    cached = sum(_size(message) for pairs in same for message, _ in pairs)
    return 100 * cached / sum(_size(message) for prompt in prompts for message in prompt)


def _size(message: dict[str, Any]) -> int:
    return estimate_tokens(json.dumps(message, ensure_ascii=False))


def _prompts(store: Store, conversation: Conversation, share: float) -> list[Prompt]:
    """Of a chat that says the conversation's last turns, by a user who has said the others."""
    user, said = store.for_user("user"), conversation.messages
    chat = [message.content for message in said[-2 * EXCHANGES :]]
    user.thread().add_many(said[: -2 * EXCHANGES][-400:])
    thread, memory, prompts = user.thread(), MemoryProvider(user), []
    budget = int(share * (sum(map(estimate_tokens, chat)) + 1000))
    for place, text in enumerate(chat):
        thread.add(Message(text, role="assistant" if place % 2 else "user"))
        if place % 2 == 0:
            room = max(budget, estimate_tokens(text) + 20)
            prompt = build_prompt(
                thread, instructions="You are a helpful assistant.", memory=memory, max_tokens=room
            )
            prompts.append(asyncio.run(prompt))
    return prompts
