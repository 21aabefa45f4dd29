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
_ASSENT = re.compile(
    r"^\W*(?:yes|yeah|yep|no|nope|ok|okay|sure|please do|go ahead|go on|sounds|great|perfect|how so|why not)\b",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(
    r"^\W*(?:and|but|then|also|what about|how about)\b"
    r"|\b(?:it|that|this|them|these|those|the (?:\w+ )?ones?|there|again|same|instead|else)\b",
    re.IGNORECASE,
)
_OF_MEMORY = re.compile(
    r"\b(?:know|remember|recall|discuss|talk|sa(?:y|id)|t[eo]l[ld]|happen|summar|recap|did \w+ do)", re.I
)
_NO_SUBJECT = re.compile(
    r"(?:know|remember|recall|discuss|talk|happen|summar|recap|conversation|chat|day|week|month|year)\w*|\d\w*"
    r"|what|do|did|have|has|been|was|were|can|could|you|i|we|me|my|our|us|about|on|in|of|the|a|so|far|all|give|please"
    r"|say|said|tell|told|last|past|this|time|ago|today|yesterday|everything|anything|two|three|few"
    r"|(?:jan|febr)uary|march|april|may|june|july|august|(?:septem|octo|novem|decem)ber",
    re.IGNORECASE,
)


def shortened(query: str, most: int = MAX_QUERY_CHARACTERS) -> str:
    """A long prompt has its question at one end or the other."""
    half = most // 2
    return query if len(query) <= 2 * half else f"{query[:half]} {query[-half:]}"


def asks_when(query: str) -> bool:
    return bool(_WHEN.match(query))


def asks_about_assistant(query: str) -> bool:
    """It asks what the assistant said, or for a summary, which draws on both sides."""
    return bool(_ASSISTANT.search(query)) and not _USER.search(query)


def asks_about_memory(query: str) -> bool:
    """It has no subject but what was said, or when: "what do you know about me?", "what happened on 8 May?"."""
    return bool(_OF_MEMORY.search(query)) and all(map(_NO_SUBJECT.fullmatch, _WORD.findall(query)))


def is_follow_up(text: str) -> bool:
    """It leans on the turns before it, as "yes, do that" does. In any language, a few short words."""
    words = _WORD.findall(text)
    brief = len(words) <= 3 and sum(map(len, words)) <= 10
    return brief or (len(words) <= 8 and bool(_ASSENT.search(text) or _POINTS_BACK.search(text)))


def queries_for(conversation: Sequence[Message]) -> list[str]:
    """The user's latest words, or else the last thing said. For a follow-up, also with the turns before it."""
    said = [m for m in reversed(conversation) if m.content.strip() and m.role not in INSTRUCTION_ROLES]
    start = next((position for position, message in enumerate(said) if message.role == "user"), None)
    latest = said[:1] if start is None else list(takewhile(lambda m: m.role == "user", said[start:]))
    request = "\n".join(message.content for message in reversed(latest))
    earlier = []
    for message in [m for m in said[(start or 0) + len(latest) :] if m.role != "tool"][:4]:
        earlier.append(shortened(message.content, _EARLIER_CHARACTERS))
        if message.role == "user" and not is_follow_up(message.content):
            break
    if not earlier or not is_follow_up(request):
        return [request]
    joined = "\n".join([*reversed(earlier), request])
    only_assent = _ASSENT.search(request) and len(_WORD.findall(request)) <= 4
    return [joined] if only_assent else [request, joined]
