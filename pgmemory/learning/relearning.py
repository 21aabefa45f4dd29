"""Learning an edited turn again, without reviving what was forgotten or ended after it was first learned."""

from collections.abc import Sequence

from pgmemory.db.session import Session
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
from pgmemory.queries.facts.remembering import Statement

_MESSAGE = f"""
SELECT m.is_forgotten, {fragments.MESSAGE_COLUMNS} FROM pgmemory.messages m
WHERE {fragments.has_id("%(id)s")} AND {fragments.STANDING}"""


class Relearning:
    """Within a batch's commit, which holds the threads of the turns that ended those facts."""

    def __init__(self, session: Session, scope: Scope, step: Step) -> None:
        self._session, self._scope, self._step = session, scope.within(session), step

    def was_forgotten(self, said: Statement) -> bool:
        assert said.source is not None
        return Former.of(said.content) in self._step.marks[said.source.seq].former_facts

    def end_again(self, chains: Chains, written: Sequence[tuple[Statement, Fact]]) -> None:
        """Call it after the cursor has moved."""
        step = self._step
        for turn in step.turns:
            noted = step.marks[turn.seq].former_facts
            if step.state.is_new(seq := turn.seq or 0) and any(each.ended_at for each in noted):
                facts = [fact for said, fact in written if said.source is turn]
                for each in dict.fromkeys(each for each in noted if each.ended_at):
                    self._end(chains, each, facts)
                forgotten = [each for each in noted if not each.ended_at]
                former.replace(self._session, self._scope.namespace, step.thread_id, seq, forgotten)

    def _end(self, chains: Chains, ended: Former, facts: list[Fact]) -> None:
        assert ended.ended_at is not None
        params = {"namespace": self._scope.namespace, "thread_id": ended.thread_id, "id": ended.message_id}
        found = self._session.read(_MESSAGE, params) if ended.thread_id else []
        if ended.thread_id and not found:  # the turn that ended it has been taken back since
            return
        source = rows.read_message(found[0][1:]) if found else None
        now = filter(None, (get_fact(self._scope, fact.id) for fact in facts))
        outlasting = [
            f
            for f in now
            if f.valid_from <= ended.ended_at and (f.valid_to is None or f.valid_to > ended.ended_at)
        ]
        is_same = any(former.digest(fact.content) == ended.digest for fact in facts)
        if is_same and not (source and self._is_edited(source)):
            for fact in outlasting:
                if former.digest(fact.content) == ended.digest:
                    chains.end(fact, source, ended.ended_at)
        elif outlasting and source and not found[0][0]:
            # The fact has other words now, or that turn has. The learner decides whether the turn still ends it.
            Progress(self._scope.namespace, str(source.thread_id)).learn_again(self._session, source.seq or 0)

    def _is_edited(self, message: Message) -> bool:
        """Whether it has a new text, which is in this batch or is still to be learned."""
        state = self._step.state
        if message.thread_id != self._step.thread_id:
            state = Progress(self._scope.namespace, str(message.thread_id)).read(self._session) or state
        return message.seq in state.edited
