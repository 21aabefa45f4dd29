"""Learning an edited turn again, without reviving what was forgotten or ended after it was first learned."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from pgmemory.db.session import Session
from pgmemory.embedders.vectors import Floats
from pgmemory.learning.batching import Step
from pgmemory.models.message import Message
from pgmemory.models.results import Fact
from pgmemory.queries.base import fragments, rows
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts import former
from pgmemory.queries.facts.chains import Chains
from pgmemory.queries.facts.facts import get_fact
from pgmemory.queries.facts.former import Former
from pgmemory.queries.facts.learning_state import Progress
from pgmemory.queries.facts.remembering import Statement, write_fact

_MESSAGE = f"""
SELECT {fragments.MESSAGE_COLUMNS} FROM pgmemory.messages m
WHERE {fragments.has_id("%(id)s")} AND {fragments.STANDING}"""


class Relearning:
    """Within a batch's commit, which holds the threads of the turns that ended those facts."""

    def __init__(self, session: Session, scope: Scope, step: Step, chains: Chains) -> None:
        self._session, self._scope, self._step, self._chains = session, scope.within(session), step, chains
        self._written: list[tuple[Statement, Fact, list[Former]]] = []

    def write(self, facts: Sequence[tuple[Statement, Floats | None]]) -> set[str]:
        """Store the batch's facts, less those that were forgotten or have expired. Gives their ids."""
        for said, vectors in facts:
            was = self._former(said, [each for each, _ in facts if each.source is said.source])
            if not any(each.is_forgotten for each in was) and (lasting := self._lasting(said, was)):
                self._written.append((said, write_fact(self._scope, self._session, lasting, vectors), was))
        return {fact.id for _, fact, _ in self._written}

    def finish(self) -> None:
        """Pin and end them as they were. Call it after the cursor has moved."""
        step = self._step
        for _, fact, was in self._written:
            for each in was:
                self._chains.reinstate(fact, each)
                if each.ended_at and not self._may_have_changed(each):
                    for current in self._outlasting([fact], each.ended_at):
                        self._chains.end(current, self._ender(each), each.ended_at)
        for turn in step.turns:
            noted, seq = step.marks[turn.seq].former_facts, turn.seq or 0
            if noted and step.state.is_new(seq):
                for each in noted:
                    self._ask_again(
                        each,
                        [
                            fact
                            for said, fact, was in self._written
                            if said.source is turn and each in (was or noted)
                        ],
                    )
                forgotten = [each for each in noted if each.is_forgotten]
                former.replace(self._session, self._scope.namespace, step.thread_id, seq, forgotten)

    def _former(self, said: Statement, of_turn: list[Statement]) -> list[Former]:
        """What the turn's fact was before: one of the same words or, after a mere typo, those that have no other."""
        assert said.source is not None
        noted = self._step.marks[said.source.seq].former_facts
        if same := [each for each in noted if each.digest == former.digest(said.content)]:
            return same
        digests = {former.digest(each.content) for each in of_turn}
        left = [each for each in noted if each.digest not in digests]
        missing, new = len({each.digest for each in left}), len(digests - {each.digest for each in noted})
        is_clear = new <= missing and (
            missing == 1 or all(each.is_forgotten or each.ended_at for each in left)
        )
        return left if is_clear and all(each.digest for each in left) else []

    def _lasting(self, said: Statement, was: list[Former]) -> Statement | None:
        """A turn's fact does not get its whole ttl again. None if that is over."""
        assert said.source is not None
        if said.ttl is None or said.source.seq not in self._step.state.edited:
            return said
        [(now,)] = self._session.read("SELECT clock_timestamp()", {})
        if (start := said.valid_from or said.source.created_at) > now:
            return said
        until = max(filter(None, (each.lasts_until for each in was)), default=start + said.ttl)
        return replace(said, ttl=until - now) if until > now else None

    def _ask_again(self, was: Former, facts: list[Fact]) -> None:
        """If one of these outlasts the turn that ended the former fact, the learner is shown that turn again."""
        ender = self._ender(was)
        if was.ended_at and ender and self._outlasting(facts, was.ended_at):
            Progress(self._scope.namespace, str(ender.thread_id)).learn_again(self._session, ender.seq or 0)

    def _outlasting(self, facts: list[Fact], moment: datetime) -> list[Fact]:
        now = filter(None, (get_fact(self._scope, fact.id) for fact in facts))
        return [f for f in now if f.valid_from <= moment and (f.valid_to is None or f.valid_to > moment)]

    def _may_have_changed(self, was: Former) -> bool:
        """Whether the turn that ended it has been taken back or edited since."""
        return was.thread_id is not None and ((ender := self._ender(was)) is None or self._is_edited(ender))

    def _ender(self, was: Former) -> Message | None:
        params = {"namespace": self._scope.namespace, "thread_id": was.thread_id, "id": was.message_id}
        return next(
            map(rows.read_message, self._session.read(_MESSAGE, params) if was.thread_id else []), None
        )

    def _is_edited(self, message: Message) -> bool:
        """Whether it has a new text, which is in this batch or is still to be learned."""
        state = self._step.state
        if message.thread_id != self._step.thread_id:
            state = Progress(self._scope.namespace, str(message.thread_id)).read(self._session) or state
        return message.seq in state.edited
