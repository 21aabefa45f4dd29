"""Messages in the form that chat APIs take."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise, takewhile

from pgmemory.errors import InvalidInput
from pgmemory.models import chat_api, openai_chat
from pgmemory.models.conversion import to_messages
from pgmemory.models.message import INSTRUCTION_ROLES, Message
from pgmemory.models.parts import attachments
from pgmemory.models.window import MESSAGE_OVERHEAD, TokenCounter, is_request, is_speech, message_tokens

# A history that has to be cut keeps at least this share of its room, if its exchanges are small enough.
KEPT_AT_LEAST = 0.4


def sendable(messages: Sequence[Message]) -> list[Message]:
    return list(map(_with_chat_role, _paired(messages)))


def _with_chat_role(message: Message) -> Message:
    if message.tool_call_id is not None or message.role in openai_chat.ROLES:
        return message
    return message.model_copy(update={"role": "user", "sent_from": message.to_openai().get("name")})


def _with_calls(message: Message) -> list[Message]:
    """A row that SQL or an older version wrote can have calls and results among its parts."""
    try:
        return to_messages(message)
    except InvalidInput:
        return [message]


def _paired(messages: Sequence[Message]) -> list[Message]:
    """Chat APIs refuse a call that its result does not follow, so results move up, and lone calls go."""
    messages = [each for message in messages for each in _with_calls(message) if is_speech(each)]
    results: defaultdict[tuple[int, str], list[Message]] = defaultdict(list)
    caller: dict[str, int] = {}  # some models use one id again in every turn, or for calls in parallel
    for position, message in enumerate(messages):
        for call in message.tool_calls:
            caller[call.id] = position
        if message.tool_call_id is not None and message.tool_call_id in caller:
            results[caller[message.tool_call_id], message.tool_call_id].append(message)

    chat = []
    for position, message in enumerate(messages):
        if not message.tool_calls:
            if message.tool_call_id is None and _has_own_words(message):
                chat.append(message)
            continue
        calls, answers, ids = [], [], [call.id for call in message.tool_calls]
        for place, call in enumerate(message.tool_calls):
            # Calls that share an id take its results in turn, and the last takes the rest.
            waiting = results[position, call.id]
            if own := waiting[: 1 if call.id in ids[place + 1 :] else None]:
                calls.append(call)
                answers += [each.model_copy(update={"role": "tool"}) for each in own]
                del waiting[: len(own)]
        if calls:
            chat += [message.model_copy(update={"role": "assistant", "tool_calls": calls}), *answers]
        elif message.tool_call_id is None and _has_own_words(message):
            chat.append(message.model_copy(update={"tool_calls": []}))
    return chat


def _has_own_words(message: Message) -> bool:
    """The row of a hosted tool's call is named after the tool, and its text is the tool's output."""
    is_hosted = message.tool_calls and message.cause_by == message.tool_calls[0].name
    return bool(message.content.strip() or attachments(message.parts)) and not is_hosted


def tokens(messages: Sequence[Message], count_tokens: TokenCounter) -> int:
    return sum(_size(message, count_tokens) for message in messages)


def _size(message: Message, count_tokens: TokenCounter) -> int:
    size = message_tokens(message, count_tokens)
    return size + MESSAGE_OVERHEAD + count_tokens(chat_api.FORWARDED) if chat_api.forwarded(message) else size


class Chat:
    """Sendable messages, from which a prompt takes what fits."""

    def __init__(self, messages: Sequence[Message], count_tokens: TokenCounter) -> None:
        self._is_whole = not messages or messages[-1].seq in (None, len(messages))
        messages = _instructions_first(_paired(messages))
        asked = [place for place, message in enumerate(messages) if message.role == "user"]
        self.messages = messages = list(map(_with_chat_role, messages))
        self._sizes = [_size(message, count_tokens) for message in messages]
        self.leading = list(takewhile(lambda message: message.role in INSTRUCTION_ROLES, messages))
        first, roles = len(self.leading), [message.role for message in messages]
        requests = [place for place, role in enumerate(roles) if role == "user"]
        after_request = requests[-1] + 1 if requests else first
        steps = [place for place in range(after_request, len(roles)) if roles[place] != "tool"]
        self._required = {
            *range(first),
            *asked[-1:],
            *requests[-1:],
            *range(steps[-1] if steps else len(roles), len(roles)),
        }
        # Where a prompt may begin: at a step of the latest exchange, or at an older one's request.
        self._starts = sorted({first, *requests, *steps}, reverse=True)
        self.least = sum(self._sizes[place] for place in self._required)

    def within(self, max_tokens: int) -> list[Message]:
        """The leading instructions, the latest request and the newest step; then the rest from some start on.

        Providers cache a prompt's unchanged start, so that is one which stays the choice for many turns.
        """
        fitting: dict[int, int] = {}  # newest first, with the size of the prompt
        begin, spent = len(self.messages), self.least
        for start in self._starts:
            spent += sum(self._sizes[place] for place in range(start, begin) if place not in self._required)
            if spent > max_tokens:
                replayed = self._replayed(max_tokens) if self._is_whole else None
                begin = (
                    replayed
                    if replayed is not None and replayed in fitting
                    else self._roundest(fitting, max_tokens)
                )
                break
            fitting[begin := start] = spent
        return [each for place, each in enumerate(self.messages) if place >= begin or place in self._required]

    def _replayed(self, max_tokens: int) -> int:
        """The start by now, had each prompt that outgrew its room been cut as far as may be."""
        starts, before = self._starts[::-1], [0, *accumulate(self._sizes)]
        room, chosen = max_tokens - before[len(self.leading)], 0
        ends = [start + (self.messages[start].role == "user") for start in starts[1:]]
        for newest, end in enumerate([*ends, len(self.messages)], 1):
            if before[end] - before[starts[chosen]] > room:
                while chosen < min(newest, len(starts) - 1) and (
                    before[end] - before[starts[chosen]] > room
                    or before[end] - before[starts[chosen + 1]] >= KEPT_AT_LEAST * room
                ):
                    chosen += 1
        return starts[chosen]

    def _roundest(self, fitting: dict[int, int], max_tokens: int) -> int:
        """With the beginning unknown: of the starts that keep enough, the one at the roundest binary number."""
        starts = [len(self.messages), *fitting]
        choices = [
            ((self._number(start) ^ self._number(following)).bit_length(), -start)
            for following, start in pairwise(starts)
            if fitting[start] >= KEPT_AT_LEAST * max_tokens
        ]
        return -max(choices)[1] if choices else starts[-1]

    def _number(self, place: int) -> int:
        """One that a message keeps as the thread grows."""
        if place == len(self.messages):
            return self._number(place - 1) + 1 if place else 0
        return (self.messages[place].seq or place + 1) - 1


def _instructions_first(messages: list[Message]) -> list[Message]:
    """Those that come before the first request lead, also where the assistant greeted first."""
    opening = next((place for place, message in enumerate(messages) if is_request(message)), 0)
    return (
        sorted(messages[:opening], key=lambda each: each.role not in INSTRUCTION_ROLES) + messages[opening:]
    )
