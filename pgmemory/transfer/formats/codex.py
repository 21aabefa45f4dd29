"""Codex CLI's logs: the items of the Responses API, among events that repeat them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from pgmemory.prompts.quoting import without_memories
from pgmemory.transfer.chats import Chat, Turn, build_chat, digest
from pgmemory.transfer.formats import blocks, listed, responses, values
from pgmemory.transfer.formats.branches import OFF_BRANCH
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.json_stream import Record
from pgmemory.transfer.reading import HIDDEN, Reading

_LINES = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")
# What the program writes in the user's name.
_TAGS = (
    "environment_context|user_instructions|user_shell_command|user_action|turn_aborted|skill|subagent_notification"
    "|codex_internal_context|goal_context|recommended_plugins|agent_message_board_notification"
)
_INJECTED = re.compile(
    rf"\s*(?:<({_TAGS})\b(?:(?!</\1>).)*+</\1>|# AGENTS\.md instructions.*</INSTRUCTIONS>|</?image\b[^>]*>)\s*",
    re.DOTALL,
)
# An editor puts its open files above this.
_REQUEST = "## My request for Codex:\n"
_TOKENS = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cached_tokens": "cached_input_tokens",
}


def is_line(record: Fields) -> bool:
    if values.kind(record.get("type")) in _LINES:
        return isinstance(record.get("payload"), Mapping)
    return record.get("record_type") == "state" or _is_bare_header(record)


def _is_bare_header(record: Fields) -> bool:
    """Early versions wrote the session and the items with nothing around them."""
    return record.keys() - {"git"} == {"id", "timestamp", "instructions"}


def conversations(records: Iterable[Record], reading: Reading) -> Iterator[Chat]:
    """A file is one session. It is read whole first, since a later line can withdraw earlier ones."""
    session, began = _Session(reading), reading.text.position
    for number, value in records:
        reading.text.check_held(reading.text.position - began)
        with reading.record(number):
            session.read(values.fields(value, "the record"))
    folder = values.text(session.about.get("cwd")) or None
    with reading.record(1):
        if chat := build_chat(
            reading,
            1,
            session.turns,
            thread_id=values.name(session.about.get("id")),
            time=reading.time(session.about.get("timestamp")),
            metadata=values.filled({"cwd": folder}),
            is_log=True,
        ):
            chat.folder = folder
            yield chat


class _Session:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.about: Fields = {}
        self.turns: list[Turn] = []
        self._model: object = None
        self._last_id = ""
        self._total: object = None
        # Tokens that were counted before their reply was logged.
        self._unspent = Counter[str]()

    def read(self, line: Fields) -> None:
        kind, payload = values.kind(line.get("type")), line
        if kind in _LINES:
            payload = values.fields(line.get("payload"), "its payload")
        event = values.kind(payload.get("type"))
        if kind == "session_meta" or _is_bare_header(line):
            self.about = self.about or payload
            # What a fork copied gets the ids that it has in the first session, whose header comes last.
            self._last_id = (
                self._last_id if self.turns else digest(payload.get("forked_from_id") or payload.get("id"))
            )
        elif kind == "turn_context":
            self._model = payload.get("model")
        elif event == "token_count":
            self._count(values.optional_fields(payload.get("info"), "info"))
        elif event == "thread_rolled_back":
            self._roll_back(payload.get("num_turns"))
        elif kind != "event_msg" and (event == "message" or responses.is_item(payload)):
            self._item(payload, line.get("timestamp"))
        else:
            self._reading.skip("log lines that are no message")

    def _item(self, item: Fields, timestamp: object) -> None:
        if item.get("type") == "message":
            content = blocks.of(item.get("content"))
            if item.get("role") != "assistant":
                content = list(filter(None, map(_as_typed, content))) if item.get("role") == "user" else []
            if not content:
                self._reading.skip(HIDDEN)
                return
            item = {"role": item["role"], "content": content}
        for turn in listed.turns([item], self._reading):
            if turn.left_out:
                self._reading.skip(turn.left_out)
                continue
            calls = [[call.name, call.arguments] for call in turn.calls]
            turn.id = self._last_id = digest(self._last_id, turn.role, turn.content, calls)
            turn.time = self._reading.time(timestamp)
            if turn.role == "assistant":
                turn.more |= values.cost({"model": self._model})
            self.turns.append(turn)
            self._spend()

    def _count(self, info: Fields) -> None:
        """The same count is logged again whenever the rate limits change."""
        total, last = (
            info.get("total_token_usage"),
            values.optional_fields(info.get("last_token_usage"), "usage"),
        )
        if last and (total is None or total != self._total):
            self._total = total
            self._unspent.update(
                {ours: last[key] for ours, key in _TOKENS.items() if type(last.get(key)) is int}
            )
            self._spend()

    def _spend(self) -> None:
        reply = next((turn for turn in reversed(self.turns) if turn.role != "tool"), None)
        if self._unspent and reply and reply.role == "assistant":
            self._unspent.update(reply.more.get("usage"))
            reply.more["usage"], self._unspent = dict(self._unspent), Counter()

    def _roll_back(self, count: object) -> None:
        prompts = [place for place, turn in enumerate(self.turns) if turn.role == "user"]
        if type(count) is int and count > 0 and prompts:
            self._reading.skip(OFF_BRANCH, len(self.turns) - (start := prompts[-count:][0]))
            del self.turns[start:]


def _as_typed(block: Fields) -> Fields | None:
    words = block.get("text")
    if not isinstance(words, str):
        return block
    typed = "" if _INJECTED.fullmatch(words) else without_memories(words.rpartition(_REQUEST)[2])
    return block | {"text": typed} if typed else None
