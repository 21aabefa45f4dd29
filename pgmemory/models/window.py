"""Choosing the newest messages that fit a prompt."""

import math
from collections.abc import Callable, Iterable, Sequence

from pgmemory.models.message import MACHINE_ROLES, Message, arguments_text, is_withdrawn
from pgmemory.models.parts import attachments

TokenCounter = Callable[[str], int]

# What chat formats spend on a message's role and separators.
MESSAGE_OVERHEAD = 4
# For an image, audio or a file, whatever its size: OpenAI's price of a 1024-pixel square in high detail.
ATTACHMENT_TOKENS = 765


# Each byte as its kind: a small letter, a capital, a digit, a mark, a line break, or a space.
_KINDS = bytes(
    ord(
        "a"
        if c.islower()
        else "A"
        if c.isupper()
        else "0"
        if c.isdigit()
        else "n"
        if c in "\r\n"
        else "."
        if c.strip()
        else " "
    )
    for c in map(chr, range(256))
)
_LETTERS = bytes(ord("a" if kind in b"aA" else " ") for kind in range(256))
_BELOW_FOUR_BYTES = bytes(range(0xF0))


def estimate_tokens(text: str) -> int:
    """A guess that needs no tokenizer, and errs high: tokenizers part digits, marks and letters, and cut up hashes."""
    plain = text.encode("ascii", "ignore")
    kinds = b" " + plain.translate(_KINDS)
    count = kinds.count
    words = kinds.translate(_LETTERS).count(b" a")
    jumbled = 2 * count(b"aA") + count(b"AA") + (count(b"a0") + count(b"0a")) // 2
    digits = count(b"0") - count(b"00") + count(b" 0")
    marks = count(b".") - count(b"...") + count(b"n") - count(b"nn") + count(b"n ")
    emoji = (
        len(text.encode(errors="ignore").translate(None, _BELOW_FOUR_BYTES)) if len(plain) < len(text) else 0
    )
    # Prose has four characters a token, and any other script about one.
    return (
        max(math.ceil(len(plain) / 4), words + jumbled + digits + marks) + len(text) - len(plain) + 2 * emoji
    )


def message_tokens(message: Message, count_tokens: TokenCounter) -> int:
    tokens = (
        MESSAGE_OVERHEAD + count_tokens(message.content) + ATTACHMENT_TOKENS * len(attachments(message.parts))
    )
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


def is_request(message: Message) -> bool:
    """It begins an exchange: a chat model takes it for the user's."""
    return message.role not in MACHINE_ROLES and message.tool_call_id is None and not message.tool_calls


def whole_exchanges(
    newest_first: Iterable[Message], anchors: Sequence[Message], max_tokens: int, count_tokens: TokenCounter
) -> list[Message]:
    """What a prompt is chosen from, oldest first: the anchors, the newest step, and the whole exchanges that fit."""
    found: list[Message] = []
    spent, has_step = 0, False
    for message in newest_first:
        spent += message_tokens(message, count_tokens) if is_speech(message) else 0
        if spent > max_tokens and has_step:
            begun = [place for place, each in enumerate(found) if is_request(each) and is_speech(each)]
            found = found[: begun[-1] + 1] if begun else found
            break
        found.append(message)
        has_step = has_step or (message.tool_call_id is None and is_speech(message))
    return sorted({message.seq: message for message in [*anchors, *found]}.values(), key=lambda m: m.seq or 0)


def is_speech(message: Message) -> bool:
    """It is not a model's reasoning, an item with no text such as a framework keeps, or a withdrawn turn."""
    if is_withdrawn(message):
        return False
    silent = message.cause_by == "reasoning" or not (message.content or message.parts)
    return not (
        message.role == "assistant" and silent and not message.tool_calls and message.tool_call_id is None
    )
