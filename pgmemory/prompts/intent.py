"""What a query's wording says about the answer that it wants. The patterns are English, and some Chinese."""

import re
from collections.abc import Sequence
from itertools import takewhile

from pgmemory.models.message import INSTRUCTION_ROLES, Message

# Of a longer query, the first and the last half of this are searched for.
MAX_QUERY_CHARACTERS = 2000
# How much of each earlier turn goes into the query of a follow-up.
_EARLIER_CHARACTERS = 400

_IRREGULAR = (
    "said|told|gave|given|wrote|written|made|sent|found|chose|taught|shown|came|thought|put|built|drew|meant"
)
_PAST = rf"(?:\w+ly |just |once |also )?(?:\w+[^e\W]ed|{_IRREGULAR})"
_ASSISTANT = re.compile(
    rf"\b(?:did|have|had|were)(?:n['’]t)? you\b|\byou(?:['’]ve|['’]d| have| had)? {_PAST}\b|\bthe assistant\b"
    r"|\b(?:was|were|from|in|to|on|of) your\b|\byour (?:earlier|previous|last|first|original)\b"
    r"|\bwe(?:['’]ve| have)? (?:discussed|talked|covered|went over)\b|\bdid we (?:discuss|talk|cover|go over)\b"
    r"|\b(?:summar(?:y|i[sz]e)|recap)\b",
    re.IGNORECASE,
)
# "What did I tell you?", "Do you know what I said?"
_USER = re.compile(r"\b(?:did|have|had) I (?:\w+ )?(?:say|said|tell|told|mention|ask)", re.IGNORECASE)

_WORD = re.compile(r"[\u0e01-\u0eff]{1,4}|[\u3041-\u30ff\u3400-\u9fff]{1,2}|[^\W_]+(?:['’]\w+)?")
# Only as a clause of its own: "Great Britain" and "no one" are none.
_ASSENT = re.compile(
    r"^\W*(?:(?:yes|yeah|yep|nope|ok|okay|please do|go ahead|how so|sounds (?:good|great|fine|right|perfect))\b"
    r"|(?:no|sure|great|perfect|go on|why not)(?: please| thanks| thank you| thing| then)?\s*(?:[,.!?;:]|$))",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(
    r"^\W*(?:and|but|then|also|what about|how about)\b"
    r"|\b(?:(?-i:[Ii]t)|that|this(?! (?:morning|afternoon|evening|week|weekend|month|year)\b)|them|these|those"
    r"|the (?:\w+ )?ones?|(?<!is )(?<!are )there(?! is| are|['’]s)|again|same|instead|else"
    r"|him|her|tell me more|elaborate|the (?:first|second|third|other) \w+)\b",
    re.IGNORECASE,
)

# Whole words, each in all of its forms, since "ChatGPT" and "daycare" are subjects.
_SAYING = (
    r"says?|said|tell|told|spoke|speak|(?:discuss|talk|mention|ask)(?:ed|ing)?|chat(?:s|ted)?|conversations?"
)
_OF_MEMORY = rf"{_SAYING}|know|knew|(?:remember|recall|happen)(?:ed)?|summar(?:y|i[sz]e)|recap"
_FILLING = (
    r"what|do|did|done|have|has|had|been|was|were|can|could|you|i|we|me|my|myself|our|us|about|on|in|of|to|with|the|a"
    r"|so|far|all|give|please|last time|last|recently"
    r"|earlier|before|after|since|between|and|today|everything|anything|s|ve"
    r"|morning|afternoon|evening|night"
)
_CHINESE_SAYING = "说|說|聊|谈|談|讲|講|告诉|告訴|讨论|討論|提到|问|問"
_CHINESE_OF_MEMORY = f"{_CHINESE_SAYING}|记得|記得|知道|发生|發生|做|总结|總結"
_CHINESE_FILLING = "[我你您们們都了过過些什么麼啥吗嗎呢的跟和对對还還有哪事情]|关于|關於|一下"
_ONLY_OF_MEMORY = re.compile(
    rf"(?:\W*+(?:(?:{_OF_MEMORY}|{_FILLING})\b|{_CHINESE_OF_MEMORY}|{_CHINESE_FILLING}))*+\W*", re.IGNORECASE
)
# "Tell me what to do" has only those words too.
_NAMES_MEMORY = re.compile(
    r"\b(?:did|said|told|spoke|done|\w+ed|remember|recall|summar\w+|recap|conversations?"
    r"|about (?:me|myself|us)|so far)\b"
    rf"|(?:{_CHINESE_OF_MEMORY})[了过過]|记得|記得|总结|總結|关于我|關於我",
    re.IGNORECASE,
)
_ACRONYM = re.compile(r"\b[A-Z]{2,}\b")
_NAMES_SAYING = re.compile(
    rf"\b(?:i|we|you)(?:['’]ve| have)? (?:{_SAYING})\b|\b(?:our|['’]s) (?:chat|conversation)"
    rf"|[我你们們].{{0,8}}(?:{_CHINESE_SAYING})",
    re.IGNORECASE,
)


def shortened(query: str, most: int = MAX_QUERY_CHARACTERS) -> str:
    """A long prompt has its question at one end or the other."""
    half = most // 2
    return query if len(query) <= 2 * half else f"{query[:half]} {query[-half:]}"


def asks_about_assistant(query: str) -> bool:
    """It asks what the assistant said, or for a summary, which draws on both sides."""
    return bool(_ASSISTANT.search(query)) and not _USER.search(query)


def asks_about_memory(query: str, undated: str) -> bool:
    """But for its dates, it has no subject but what is remembered: "what do you know about me?", and not "the US"."""
    names_something = _ACRONYM.search(query) and not query.isupper()
    return bool(not names_something and _NAMES_MEMORY.search(undated) and _ONLY_OF_MEMORY.fullmatch(undated))


def asks_what_was_said(query: str) -> bool:
    """A date in it is then when that was said, and not when something happened."""
    return bool(_NAMES_SAYING.search(query))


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
