"""Choosing the newest messages that fit a prompt."""

import math
from collections.abc import Callable, Iterable

from pgmemory.models.message import Message, arguments_text

TokenCounter = Callable[[str], int]

# What chat formats spend on a message's role and separators.
MESSAGE_OVERHEAD = 4


def estimate_tokens(text: str) -> int:
    """A guess that needs no tokenizer: four ASCII characters a token, and one for any other character."""
    plain = len(text.encode("ascii", "ignore"))
    return math.ceil(plain / 4) + len(text) - plain


def message_tokens(message: Message, count_tokens: TokenCounter) -> int:
    tokens = MESSAGE_OVERHEAD + count_tokens(message.content)
    for call in message.tool_calls:
        tokens += MESSAGE_OVERHEAD + count_tokens(call.name) + count_tokens(arguments_text(call))
    return tokens


def newest_that_fit(
    newest_first: Iterable[Message], max_tokens: int | None, count_tokens: TokenCounter
) -> list[Message]:
    """The newest messages within the budget, oldest first, less any result whose call is not among them."""
    fitting: list[Message] = []
    spent = 0
    for message in newest_first:
        if max_tokens is not None:
            spent += message_tokens(message, count_tokens)
            if spent > max_tokens:
                break
        fitting.append(message)

    # Results follow their call, so a call that fits has all of its results.
    calls: set[str] = set()
    window = []
    for message in reversed(fitting):
        calls.update(call.id for call in message.tool_calls)
        if message.tool_call_id is None or message.tool_call_id in calls:
            window.append(message)
    return window
