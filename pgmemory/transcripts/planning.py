"""Deciding what to add, edit, withdraw and restore so that a thread holds its client's conversation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import dropwhile, pairwise, takewhile

from pgmemory.models.message import Message, is_withdrawn
from pgmemory.models.window import is_request
from pgmemory.transcripts.alignment import Match, align, is_compared
from pgmemory.transcripts.rows import (
    Row,
    Rows,
    is_backstage,
    is_instruction,
    is_result,
    repeats,
    resembles,
    words,
)
from pgmemory.transcripts.turns import Turn, is_placeholder

# A summary is one message, or one and a reply that acknowledges it.
_SUMMARY_TURNS = 2
_BEFORE_ALL = Match(-1, -1, 0)


class Mode(Enum):
    """What it means that the thread goes on where the conversation does not."""

    # Those turns are taken back if the conversation differs there, or ends with a request.
    RESENT = auto()
    # A model is about to answer the conversation, so they are taken back however it ends.
    PROMPT = auto()
    # Nothing: somebody else may be writing too.
    APPEND = auto()


@dataclass
class Plan:
    added: list[Message] = field(default_factory=list)
    # Each stored message, and what it is to say.
    edited: list[tuple[Message, Message]] = field(default_factory=list)
    withdrawn: list[Message] = field(default_factory=list)
    restored: list[Message] = field(default_factory=list)
    # Withdrawn messages, with the new ids that free theirs for the turns that take their place.
    retired: list[Message] = field(default_factory=list)
    # The next reply takes the place of a removed one, and must not be mistaken for it.
    rewinds_gap: bool = False
    # By the id of a turn, the stored message that it is.
    stored: dict[str, Message] = field(default_factory=dict)
    # Whether turns before those that were compared, and rows that were not read, can be ignored.
    ignores_earlier_turns: bool = False
    ignores_unread_rows: bool = True
    # All that matched is words that recur, so only the conversation's start shows where it stands.
    repeats_itself: bool = False

    @property
    def has_changes(self) -> bool:
        return bool(self.added or self.edited or self.withdrawn or self.restored or self.rewinds_gap)


def plan(turns: Sequence[Turn], rows: Rows, mode: Mode) -> Plan:
    return _Planner(turns, rows, mode).plan()


class _Planner:
    def __init__(self, turns: Sequence[Turn], rows: Rows, mode: Mode) -> None:
        self._turns, self._rows, self._mode = turns, rows, mode
        self._plan = Plan()
        # The row of each turn that has one.
        self._found = {
            place: rows.place_of[turn.message.id]
            for place, turn in enumerate(turns)
            if turn.message.id in rows.place_of
        }
        self._added: list[int] = []
        self._replaced: list[Row] = []

    def plan(self) -> Plan:
        matches, last = align(self._turns, self._rows, may_fork=self._mode is not Mode.APPEND), _BEFORE_ALL
        goes_on = bool(matches)
        for count, match in enumerate(matches):
            if not self._settle_between(last, matches[count:]):
                goes_on = last is not _BEFORE_ALL or self._rows.expected_before[match.row] < 0
                matches = matches[:count]
                break
            self._found[match.turn], last = match.row, match
        self._settle_end(last, goes_on)
        self._added = sorted(set(self._added) - self._answering_removed())
        if goes_on:
            self._take_back(matches, last)
        plan = self._plan
        plan.added = [self._turns[place].message for place in self._added]
        plan.stored = {
            self._turns[turn].message.id: self._rows[row].message for turn, row in self._found.items()
        }
        plan.edited = [(self._rows[row].message, self._turns[turn].message) for turn, row in self._edits()]
        plan.ignores_earlier_turns = self._is_anchored(matches)
        return plan

    def _open(self, after: int, before: int) -> list[int]:
        """The turns between two places that have no row, and could be added."""
        return [
            place
            for place in range(after + 1, before)
            if place not in self._found
            and not self._turns[place].is_context
            and self._message(place).id not in self._rows.removed
        ]

    def _answering_removed(self) -> set[int]:
        """The turns of the past exchanges whose requests were removed. A reply is often stored before it has its id."""
        requests = [at for at, turn in enumerate(self._turns) if is_request(turn.message)]
        return {
            at
            for request, following in pairwise(requests)
            if self._message(request).id in self._rows.removed
            for at in range(request + 1, following)
            if not (self._turns[at].is_new or is_instruction(self._message(at)))
        }

    def _message(self, place: int) -> Message:
        return self._turns[place].message

    def _settle_between(self, last: Match, later: Sequence[Match]) -> bool:
        """Account for the turns between two matches. False if the conversation parts from the thread there."""
        rows, match = self._rows, later[0]
        if not (between := self._open(last.turn, match.turn)):
            return True
        unknown = [at for at in between if is_compared(self._message(at)) and not self._turns[at].is_new]
        passed = [row for row in rows.all[last.row + 1 : match.row] if row.is_expected]
        gap = rows.gap(rows.expected_before[match.row] if last is _BEFORE_ALL else last.row, match.row)
        gap -= sum(self._message(at).id in rows.removed for at in range(last.turn + 1, match.turn))
        is_missing = len(unknown) > max(gap, 0) and not self._is_summary(unknown, passed, last, later)
        if is_missing and self._mode is not Mode.APPEND and not any(each.is_by_id for each in later):
            return False  # the turns from here on are added again, which keeps them in order
        if is_missing and last is not _BEFORE_ALL:
            self._replaced += passed
        for place in between:
            message = self._message(place)
            if self._find(place, range(match.row - 1, last.row, -1), same_words=False):
                continue
            # A prompt has a late result right after its call.
            if is_result(message) and self._find(place, range(match.row + 1, len(rows)), same_words=True):
                continue
            if self._turns[place].is_new or (is_missing if is_compared(message) else gap <= 0):
                self._added.append(place)
        return True

    def _is_summary(self, unknown: list[int], passed: list[Row], last: Match, later: Sequence[Match]) -> bool:
        """Whether a few turns stand for more rows, and cannot be an edit whose replies repeat old ones."""
        if len(unknown) > _SUMMARY_TURNS or len(passed) <= len(unknown):
            return False
        if later[0].is_by_id:
            return True
        takes_no_turn = last is _BEFORE_ALL or is_request(self._message(later[0].turn)) == is_request(
            self._message(unknown[0])
        )
        return len(later) > 1 and (
            any(each.is_distinctive for each in later) or (len(unknown) == 1 and takes_no_turn)
        )

    def _find(self, place: int, among: Sequence[int], *, same_words: bool) -> bool:
        """Look for a result among these rows, and for an instruction among the thread's."""
        turn, message = self._turns[place], self._message(place)
        if turn.is_new or is_compared(message):
            return False
        if is_instruction(message):
            among, same_words = self._instructions(place), True
        taken = set(self._found.values()) if is_result(message) and among else ()
        for at in among:
            row = self._rows[at]
            is_redacted = row.may_hide(message) and (is_result(message) or resembles(message, row.message))
            is_same = is_redacted or not same_words or repeats(message, row.message)
            if is_same and row.message.tool_call_id == message.tool_call_id and at not in taken:
                self._found[place] = at
                return True
        return False

    def _instructions(self, place: int) -> list[int]:
        """The rows that an instruction may be. The last one is new again if another has been given since."""
        given = {at: turn.message for at, turn in enumerate(self._turns) if is_instruction(turn.message)}
        rows = self._rows
        stored = [
            at
            for at, row in enumerate(rows.all)
            if is_instruction(row.message) and not is_withdrawn(row.message)
        ]
        if place != max(given):
            return stored
        texts = {words(message) for message in given.values()}
        return list(
            takewhile(lambda at: rows[at].is_edited or words(rows[at].message) in texts, reversed(stored))
        )

    def _settle_end(self, last: Match, goes_on: bool) -> None:
        """Account for the turns after the last match."""
        rows, turns = self._rows, self._turns
        step = self._step_after(last.row if goes_on else rows.last_shown)
        gap = rows.gap(last.row, step.stop) if goes_on else rows.gap(-1, 0)
        if [words(self._message(at))[0] for at in self._open(last.turn, len(turns))] == ["assistant"]:
            # What is missing just before a result is a call, and not the reply that ends the conversation.
            calls = sum(is_result(rows[at].message) and rows.gap(at - 1, at) > 0 for at in step if goes_on)
            gap -= 0 if turns[-1].message.tool_calls else calls
        unknown = 0
        for place in self._open(last.turn, len(turns)):
            unknown += is_compared(self._message(place))
            self._find(place, step if unknown <= gap * goes_on else (), same_words=True)
        is_rewound = not goes_on or rows.seq(last.row) < rows.rewound_through
        is_refilled = goes_on and is_rewound and step.stop < len(rows)
        rest = self._open(last.turn, len(turns))
        gone = set() if is_refilled else self._in_gap(rest, last, gap, is_rewound, step.stop)
        self._added += [place for place in rest if place not in gone]
        if gone and goes_on and rows.seq(last.row) < rows.unread_before:
            self._plan.ignores_unread_rows = False  # they may only not have been read
        ends_here = goes_on and last.turn == len(turns) - 1 and self._asks()
        self._plan.rewinds_gap = ends_here and gap > 0 and not is_rewound and self._mode is not Mode.APPEND

    def _in_gap(self, rest: list[int], last: Match, gap: int, is_rewound: bool, next_row: int) -> set[int]:
        """Those of the last turns that are taken for the removed messages of the gap after the last match.

        A client is taken to hold those still only if its conversation is long enough to. One that may have taken them
        back itself has put others in their place, unless it goes on beyond them with a request.
        """
        turns, rows = self._turns, self._rows
        later = turns[last.turn + 1 :]
        gap -= sum(turn.message.id in rows.removed for turn in later)
        said = [place for place in rest if not turns[place].is_new]
        if gap <= 0 or len(said) < gap:
            return set()
        held = said[:gap]
        if is_rewound or rows.is_old(last.row):
            beyond = next((self._message(place) for place in rest if place > held[-1]), None)
            if not (beyond and is_request(beyond)):
                return set()
            held = self._less_unanswered(held, last)
        if last is _BEFORE_ALL and rows.all and len(said) > gap + 2:
            return set()  # it has nothing in common with the thread
        # A message that was stored under its client's id would have been recognised by that.
        knows_ids = (last.is_by_id or last is _BEFORE_ALL) and not rows.is_old(next_row)
        named = (turns[at] for at in held if not turns[at].is_renamed)
        if knows_ids and any(turn.has_id if last.is_by_id else turn.keeps_id for turn in named):
            return set()
        # So would a request, where an earlier one was. And one that is not context, among turns that are, is new.
        if any(t.is_context or (t.message.id in rows.removed and is_request(t.message)) for t in later):
            return set(takewhile(lambda at: not (turns[at].has_id and is_request(turns[at].message)), held))
        return set(held)

    def _less_unanswered(self, held: list[int], last: Match) -> list[int]:
        """Requests in a row at the end are those of runs that failed, which may never have been recorded."""
        spoken = held if last is _BEFORE_ALL else [last.turn, *held]
        unanswered = set(takewhile(lambda at: is_request(self._message(at)), reversed(spoken)))
        return [at for at in held if at not in unanswered] if len(unanswered) > 1 else held

    def _step_after(self, place: int) -> range:
        """The rows that follow a place and that a client may not have, up to the next that it would."""
        later = self._rows.all[place + 1 :]
        hidden = takewhile(
            lambda row: (
                is_result(row.message) or (is_backstage(row.message) and not is_withdrawn(row.message))
            ),
            later,
        )
        return range(place + 1, place + 1 + len(list(hidden)))

    def _asks(self) -> bool:
        """Whether the conversation is waiting for a reply."""
        spoken = [turn.message for turn in self._turns if not is_instruction(turn.message)]
        return self._mode is Mode.PROMPT or (bool(spoken) and is_request(spoken[-1]))

    def _take_back(self, matches: list[Match], last: Match) -> None:
        rows, plan = self._rows, self._plan
        found = sorted(set(self._found.values()))
        returning = [at for at in found if is_withdrawn(rows[at].message) and not rows[at].is_others]
        if returning:  # the other branch begins after the match before it
            fork = max((match.row for match in matches if match.row < returning[0]), default=returning[0])
        elif self._has_forked(last):
            fork = last.row
        else:
            fork = len(rows)
        plan.ignores_unread_rows &= fork == len(rows) or rows.seq(fork) >= rows.unread_before
        if self._mode is Mode.APPEND:
            return
        later = [
            rows[at]
            for at in sorted(set(range(fork + 1, len(rows))).difference(found))
            if not (is_withdrawn(rows[at].message) or is_instruction(rows[at].message))
        ]
        following = self._following(last)
        keeps_steps = not returning and following is not None and is_request(following)
        if self._mode is Mode.RESENT and not (returning or any(row.is_shown for row in later)):
            # Steps that no reply has followed are ones that the client does not show, unless it has others.
            keeps_steps = following is None or not following.tool_calls
        answered = {self._message(place).tool_call_id for place in self._added}

        def stays(row: Row) -> bool:
            """Before the first turn that is taken back come the rest of the last step, and what others said."""
            if is_result(row.message):
                return row.message.tool_call_id not in answered
            return row.is_others or row.is_aside or (keeps_steps and is_backstage(row.message))

        taken = {row.seq: row for row in [*self._replaced, *dropwhile(stays, later)] if not row.is_others}
        plan.withdrawn = [row.message for row in taken.values()]
        plan.restored = [rows[at].message for at in returning]

    def _following(self, last: Match) -> Message | None:
        """The first request or reply after the last match."""
        later = (turn.message for turn in self._turns[last.turn + 1 :])
        return next(filter(is_compared, later), None)

    def _has_forked(self, last: Match) -> bool:
        later = range(last.turn + 1, len(self._turns))
        rows, spoken = self._rows, [self._turns[at] for at in later if is_compared(self._message(at))]
        gap = rows.gap(last.row, self._step_after(last.row).stop)
        gap -= sum(turn.message.id in rows.removed for turn in spoken)
        if sum(turn.is_context and turn.message.id not in rows.removed for turn in spoken) > max(gap, 0):
            return False  # nothing would take the place of what is withdrawn
        following = self._following(last)
        if (
            last is not _BEFORE_ALL
            and following
            and is_request(following)
            and is_request(self._message(last.turn))
        ):
            # A request that follows a request edits no reply: the turns between them have been trimmed.
            stored = next((row for row in self._rows.all[last.row + 1 :] if row.is_expected), None)
            if stored and not is_request(stored.message):
                return False
        return self._asks() or any(
            at in later and not is_instruction(self._message(at)) for at in self._added
        )

    def _edits(self) -> list[tuple[int, int]]:
        edits = []
        for place, at in self._found.items():
            turn, row = self._turns[place], self._rows[at]
            sent, stored = turn.message, row.message
            may_edit = row.is_edited is False and not (
                row.is_others or turn.is_context or is_placeholder(sent)
            )
            may_edit &= not (is_withdrawn(stored) and self._mode is Mode.APPEND)
            is_same_turn = (sent.id, words(sent)[0], sent.tool_call_id) == (
                stored.id,
                words(stored)[0],
                stored.tool_call_id,
            )
            # A streamed reply gets its usage and metadata last.
            has_more = not turn.is_new and (
                (sent.usage and not stored.usage) or stored.metadata | sent.metadata != stored.metadata
            )
            if may_edit and is_same_turn and (has_more or not repeats(sent, stored)):
                edits.append((place, at))
        return edits

    def _is_anchored(self, matches: list[Match]) -> bool:
        """Whether the first turn is accounted for, and not just by words that repeat all along."""
        first = next((at for at, turn in enumerate(self._turns) if is_compared(turn.message)), None)
        if first is None or first in self._added:
            return False
        if self._plan.restored and self._plan.restored[0].seq == self._rows.seq(
            matches[0].row if matches else -1
        ):
            return False  # the branch that returns may begin earlier
        if self._turns[first].is_context or self._message(first).id in self._rows.removed:
            return True
        self._plan.repeats_itself = bool(matches) and not any(
            match.is_distinctive or self._rows.uses[words(self._rows[match.row].message)] == 1
            for match in matches
        )
        return bool(matches) and not self._plan.repeats_itself
