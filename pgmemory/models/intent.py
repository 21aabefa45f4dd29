"""What a query's wording says about the answer that it wants. The patterns are English."""

import re
from collections.abc import Sequence
from itertools import takewhile

from pgmemory.models.message import INSTRUCTION_ROLES, Message

# Of a longer query, the first and the last half of this are searched for.
MAX_QUERY_CHARACTERS = 2000
# How much of each earlier turn goes into the query of a follow-up.
_EARLIER_CHARACTERS = 400

_WHEN = re.compile(r"\W*(?:(?:since |until )?when|how long)\b", re.IGNORECASE)
_IRREGULAR = (
    "said|told|gave|given|wrote|written|made|sent|found|chose|taught|shown|came|thought|put|built|drew|meant"
)
_PAST = rf"(?:\w+ly |just |once |also )?(?:\w+[^e\W]ed|{_IRREGULAR})"
_ASSISTANT = re.compile(
    rf"\b(?:did|have|had|were)(?:n['’]t)? you\b|\byou(?:['’]ve|['’]d| have| had)? {_PAST}\b|\byour\b|\bthe assistant\b"
    r"|\bwe(?:['’]ve| have)? (?:discuss|talk|cover|went over)|\bsummar|\brecap",
    re.IGNORECASE,
)
# "What did I tell you?", "Do you know what I said?"
_USER = re.compile(r"\b(?:did|have|had) I (?:\w+ )?(?:say|said|tell|told|mention|ask)", re.IGNORECASE)

_WORD = re.compile(r"[\u0e01-\u0eff]{1,4}|[\u3041-\u30ff\u3400-\u9fff]{1,2}|[^\W_]+(?:['’]\w+)?")
_POINTS_BACK = re.compile(
    r"^\W*(?:yes|yeah|yep|no|nope|ok|okay|sure|and|but|then|also|what about|how about|go ahead)\b"
    r"|\b(?:it|that|this|them|these|those|one|ones|there|again|same|instead|else)\b",
    re.IGNORECASE,
)
_OWN_SUBJECT = re.compile(r"\b(?:my|our|(?:do|did|am|was|have) I)\b", re.IGNORECASE)


def shortened(query: str, most: int = MAX_QUERY_CHARACTERS) -> str:
    """A long prompt has its question at one end or the other."""
    half = most // 2
    return query if len(query) <= 2 * half else f"{query[:half]} {query[-half:]}"


def asks_when(query: str) -> bool:
    return bool(_WHEN.match(query))


def asks_about_assistant(query: str) -> bool:
    """It asks what the assistant said, or for a summary, which draws on both sides."""
    return bool(_ASSISTANT.search(query)) and not _USER.search(query)


def is_follow_up(text: str) -> bool:
    """It has no subject of its own, as "yes, do that" has not. In any language, a few words that ask nothing."""
    words = len(_WORD.findall(text))
    if words > 8 or _OWN_SUBJECT.search(text):
        return False
    return words <= (1 if text.rstrip().endswith(("?", "？", "؟")) else 3) or bool(_POINTS_BACK.search(text))


def query_for(conversation: Sequence[Message]) -> str:
    """The user's latest words, or else the last thing said. A follow-up comes with the turns before it."""
    said = [m for m in reversed(conversation) if m.content.strip() and m.role not in INSTRUCTION_ROLES]
    start = next((position for position, message in enumerate(said) if message.role == "user"), None)
    latest = said[:1] if start is None else list(takewhile(lambda m: m.role == "user", said[start:]))
    texts = ["\n".join(message.content for message in reversed(latest))]
    if is_follow_up(texts[0]):
        for message in [m for m in said[(start or 0) + len(latest) :] if m.role != "tool"][:4]:
            texts.append(shortened(message.content, _EARLIER_CHARACTERS))
            if message.role == "user" and not is_follow_up(message.content):
                break
    return "\n".join(reversed(texts))
