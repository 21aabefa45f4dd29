"""Finding which of a conversation's requests and replies are which rows of its thread.

It is a sequence alignment: matches earn points, leaving out turns or rows costs some, and the best chain of matches
wins if it earns enough. Words alone are weak evidence, since people and models both repeat themselves.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nlargest
from typing import NamedTuple

from pgmemory.models.message import Message, is_made_up, is_withdrawn
from pgmemory.models.window import is_request
from pgmemory.transcripts.rows import Rows, is_instruction, is_result, repeats, resembles, words
from pgmemory.transcripts.turns import Turn

# What a match earns. A row whose text has been replaced whole matches any words of its role, if others confirm that.
_BY_ID, _DISTINCTIVE, _PLAIN, _REDACTED = 10.0, 2.0, 1.0, 0.9
# A text is distinctive if it has more bytes than this, and no other row has it.
_SHORT = 20
# What it costs that the chain ends before the thread does, and that it passes over expected rows or unknown turns.
_STOP, _JUMP = 1.5, 1.9
# One match more is needed where a chain touches neither end of the thread, or resumes at a reply after unknown turns.
_DOUBT = 1.0
# It only settles ties, in favour of standing rows and of adding a turn.
_SLIGHT = 0.01
# A conversation that begins with this many of the thread's rows goes on from there, and no other reading is tried.
_CERTAIN = 100
# Words that more rows than this have are not tried against them all, which would take quadratic time.
_CROWD = 200
_NONE = float("-inf")


class Match(NamedTuple):
    turn: int
    row: int
    points: float

    @property
    def is_by_id(self) -> bool:
        return self.points == _BY_ID

    @property
    def is_distinctive(self) -> bool:
        return self.points > _PLAIN


@dataclass(frozen=True)
class _Chain:
    score: float
    match: Match
    count: int  # of the compared turns that precede the match
    from_start: bool
    before: "_Chain | None"

    def matches(self) -> list[Match]:
        found, link = [], self
        while link.before is not None:
            found.append(link.match)
            link = link.before
        return [link.match, *reversed(found)]


def is_compared(message: Message) -> bool:
    """Results come in any order, and clients rewrite their instructions, so neither shows where a conversation is."""
    return not (is_result(message) or is_instruction(message))


def align(turns: Sequence[Turn], rows: Rows, *, may_fork: bool) -> list[Match]:
    """The matches, in the order of both. Unless it `may_fork`, only an id can end them before the thread ends."""
    return _Aligner(turns, rows, may_fork).best()


class _Aligner:
    def __init__(self, turns: Sequence[Turn], rows: Rows, may_fork: bool) -> None:
        self._turns, self._rows, self._may_fork = turns, rows, may_fork
        self._compared = [
            place
            for place, turn in enumerate(turns)
            if is_compared(turn.message) and turn.message.id not in rows.removed
        ]
        self._latest_request = _latest_request(turns)
        self._by_words: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        self._redacted: defaultdict[str, list[int]] = defaultdict(list)
        named, said = {turn.message.id for turn in turns}, {words(turn.message) for turn in turns}
        for place, row in enumerate(rows.all):
            if row.message.id not in named and is_compared(row.message):
                self._by_words[key := words(row.message)].append(place)
                if row.is_edited or (key not in said and row.may_be_redacted):
                    self._redacted[key[0]].append(place)
        # For each row, the best chain that ends there: of those so far, and of those that end with the last turn.
        self._best = _Ends(len(rows))
        self._latest = _Ends(len(rows))

    def best(self) -> list[Match]:
        skipped, first_row = self._opening()
        winner, most = None, 0.0
        for count in range(skipped, len(self._compared)):
            matches = [each for each in self._candidates(self._compared[count]) if each.row >= first_row]
            chains = [chain for match in matches if (chain := self._extended(match, count))]
            self._latest = _Ends(len(self._rows))
            for chain in chains:
                self._latest.offer(chain)
                self._best.offer(chain)
        for chain in self._best.chains.values():
            score = chain.score
            if chain.match.row < self._rows.last_shown:
                if not (self._may_fork or chain.match.is_by_id):
                    continue
                score -= _STOP if chain.from_start else _STOP + _DOUBT
            if score > most and not (self._is_guess(chain) or self._may_be_asked_again(chain)):
                winner, most = chain, score
        return winner.matches() if winner else []

    def _opening(self) -> tuple[int, int]:
        """Settle a long common start, where repeated words would make the search quadratic. Gives where it ends."""
        chain, rows = None, self._rows
        standing = (
            place
            for place, row in enumerate(rows.all)
            if is_compared(row.message) and not is_withdrawn(row.message)
        )
        for count, (turn, place) in enumerate(zip(self._compared, standing, strict=False)):
            if (match := self._match(turn, place)) is None or rows.gap(place - 1, place):
                break
            chain = _Chain((chain.score if chain else 0) + match.points, match, count, True, chain)
        if chain is None or chain.count < _CERTAIN:
            return 0, 0
        self._best.offer(chain)
        self._latest.offer(chain)
        return chain.count + 1, chain.match.row + 1

    def _candidates(self, turn: int) -> list[Match]:
        message = self._turns[turn].message
        if (place := self._rows.place_of.get(message.id)) is not None:
            return [Match(turn, place, _BY_ID)]
        key = words(message)
        same = self._by_words[key]
        if len(same) > _CROWD:  # only those at the thread's ends, and those that go on from the best chains
            leading = nlargest(4, self._latest.chains.values(), key=lambda chain: chain.score)
            after = (bisect_right(same, chain.match.row) for chain in leading)
            last = same[-_CERTAIN:] if turn >= len(self._turns) - _CERTAIN else []
            same = [*same[:2], *(place for at in after for place in same[at : at + 2]), *last]
        places = sorted({*same, *self._redacted[key[0]]})
        return [match for place in places if (match := self._match(turn, place))]

    def _match(self, place: int, row_place: int) -> Match | None:
        turn, row = self._turns[place], self._rows[row_place]
        sent, stored, is_latest = turn.message, row.message, place == self._latest_request
        if sent.id == stored.id:
            return Match(place, row_place, _BY_ID)
        may_hide = row.may_hide(sent)
        # An edit resembles the request that it replaces too, so the latest must fit more closely.
        is_redacted = may_hide and resembles(sent, stored) and (not is_latest or row.masks(sent))
        is_asked_again = is_redacted and is_latest and self._may_fork and place != self._compared[0]
        if (turn.is_new and not is_asked_again) or (row.is_others and is_latest):
            return None
        if turn.keeps_id and not is_made_up(stored.id) and (is_latest or not is_redacted):
            return None
        if is_redacted or repeats(sent, stored):
            if is_withdrawn(stored) and sent.usage not in (None, stored.usage):
                return None  # it was paid for again
            is_long = is_redacted or (
                len(sent.content.encode()) > _SHORT and self._rows.uses[words(sent)] == 1
            )
            points = _DISTINCTIVE if is_long or sent.tool_calls else _PLAIN
            return Match(place, row_place, points - _SLIGHT * is_withdrawn(stored))
        if may_hide and words(sent)[0] == words(stored)[0]:
            return Match(place, row_place, -_SLIGHT if is_withdrawn(stored) else _REDACTED)
        return None

    def _extended(self, match: Match, count: int) -> _Chain | None:
        """The best chain that ends with this match."""
        rows, place = self._rows, match.row
        expected = rows.expected_before[place]
        ways: list[tuple[float, _Chain | None]] = []
        # Turns that have no row cost nothing if as many rows have been removed there.
        if count <= rows.gap(expected, place):
            ways.append((_SLIGHT * bool(count), None))
        for earlier in range(max(expected, 0), place):
            if chain := self._latest.chains.get(earlier):
                ways.append((0, chain))
            chain = self._best.chains.get(earlier)
            if chain and count - chain.count - 1 <= rows.gap(earlier, place):
                ways.append((_SLIGHT, chain))
        if match.points > _REDACTED and not (ways and len(rows) > 2 * _CROWD):
            unknown = _JUMP if is_request(rows[place].message) else _JUMP + _DOUBT
            ways += [(unknown, None), (unknown, self._best.before(place))]
            ways += [(_JUMP, chain) for chain in [self._latest.before(place)] if chain]
        if not ways:
            return None
        cost, before = max(ways, key=lambda way: (way[1].score if way[1] else 0) - way[0])
        if before is None:
            return _Chain(match.points - cost, match, count, expected < 0, None)
        return _Chain(before.score + match.points - cost, match, count, before.from_start, before)

    def _is_guess(self, chain: _Chain) -> bool:
        """It ends by taking a turn of the latest exchange, which may well be new, for a row that was replaced whole."""
        match = chain.match
        if match.points > _REDACTED or match.turn < (self._latest_request or 0):
            return False
        return match.row < self._rows.last_shown or all(each.points <= _REDACTED for each in chain.matches())

    def _may_be_asked_again(self, chain: _Chain) -> bool:
        """It is only the words of the latest request, and the thread has gone on to other requests since."""
        match = chain.match
        return (
            chain.before is None
            and not match.is_by_id
            and match.turn == self._latest_request
            and any(row.is_shown and is_request(row.message) for row in self._rows.all[match.row + 1 :])
        )


class _Ends:
    """The best chain that ends at each row."""

    def __init__(self, rows: int) -> None:
        self.chains: dict[int, _Chain] = {}
        self._scores = [_NONE] * rows

    def offer(self, chain: _Chain) -> None:
        if chain.score > self._scores[place := chain.match.row]:
            self.chains[place], self._scores[place] = chain, chain.score

    def before(self, place: int) -> _Chain | None:
        best = max(self._scores[:place], default=_NONE)
        return None if best == _NONE else self.chains[self._scores.index(best)]


def _latest_request(turns: Sequence[Turn]) -> int | None:
    return next((at for at in reversed(range(len(turns))) if is_request(turns[at].message)), None)
