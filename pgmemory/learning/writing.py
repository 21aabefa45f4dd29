"""Checking a learner's answer, and committing it together with the thread's cursor."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pgmemory.db.session import Session
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import InvalidInput, NotFound
from pgmemory.learning.batching import MARKS, Marks, Step, offered_filters
from pgmemory.learning.relearning import Relearning
from pgmemory.models import checks
from pgmemory.models.learning import Batch, Ended, Learned, NewFact
from pgmemory.models.message import Message, searched_text
from pgmemory.models.results import Fact
from pgmemory.models.window import is_speech
from pgmemory.queries.base import fragments, rows
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.base.thread_locks import lock_threads
from pgmemory.queries.facts.chains import Chains
from pgmemory.queries.facts.facts import FACT_COLUMNS, read_fact
from pgmemory.queries.facts.holding import hold
from pgmemory.queries.facts.learning_state import Progress
from pgmemory.queries.facts.remembering import Statement
from pgmemory.queries.queue.leases import Lease

MAX_CHANGES = 1000

_MESSAGES = f"""
SELECT {MARKS}, {fragments.MESSAGE_COLUMNS} FROM pgmemory.messages m
WHERE {fragments.AT_SEQS}
  AND {fragments.live()} ORDER BY m.seq FOR SHARE OF m"""


class Stale(Exception):
    """Something that the learner was shown has changed since, so its answer is dropped."""


@dataclass(frozen=True)
class Changes:
    """A learner's answer, checked."""

    endings: Sequence[tuple[Fact, Message]] = ()
    # For each fact, a statement for each of its sources.
    facts: Sequence[Sequence[Statement]] = ()
    summary: str | None = None


def checked(answer: object, step: Step, batch: Batch) -> Changes:
    """InvalidInput if it cites a message or a fact that it was not given."""
    if not isinstance(answer, Learned):
        raise InvalidInput(
            f"a learner must return a Learned, not {type(answer).__name__}; for nothing, Learned()"
        )
    summary = _summary(answer.summary) if batch.needs_summary else None
    if not batch.needs_facts:
        return Changes(summary=summary)
    checker = _Checker(step, batch.facts)
    endings = [pair for each in _listed(answer.ended, "ended", Ended) for pair in checker.endings(each)]
    facts = [checker.statements(each) for each in _listed(answer.facts, "facts", NewFact)]
    return Changes([*endings, *checker.displaced], facts, summary)


def _listed(values: object, name: str, kind: type) -> list[Any]:
    if not isinstance(values, list | tuple) or not all(isinstance(each, kind) for each in values):
        raise InvalidInput(f"Learned.{name} must be a list of {kind.__name__}")
    return checks.listed(values, f"Learned.{name}", MAX_CHANGES)


def _summary(given: object) -> str | None:
    if given is None:
        return None
    if not (summary := checks.text(given, "the summary").strip()):
        raise InvalidInput("the summary is empty; to keep the old one, give None")
    return summary


class _Checker:
    def __init__(self, step: Step, offered: Sequence[Fact]) -> None:
        self._step, self._offered = step, {fact.id: fact for fact in offered}
        self._replaced: set[tuple[str, int | None]] = set()
        # Facts that every application knows, and that one application's talk has replaced.
        self.displaced: list[tuple[Fact, Message]] = []

    def endings(self, ended: Ended) -> Iterator[tuple[Fact, Message]]:
        fact = self._fact(ended.fact_id)
        return ((fact, source) for source in self._sources(ended.source))

    def statements(self, new: NewFact) -> list[Statement]:
        sources, application_id = self._sources(new.source), self._step.state.application_id
        old = None if new.replaces is None else self._fact(new.replaces)
        key = new.key or (old.key if old else None)
        if old and (old.id, sources[0].seq) in self._replaced:
            # One message replaces it with two facts. In its chain, the second would supersede the first.
            old, key = None, new.key
        elif old:
            self._replaced.add((old.id, sources[0].seq))
        if old and application_id not in (None, old.application_id):
            self.displaced += [(old, source) for source in sources]
            old = None
        # It has its source's agent, unless it follows or repeats a fact that has another.
        known = (fact for fact in self._offered.values() if fact.application_id == application_id)
        rivals = (
            fact for fact in known if fact.key == key and (key is not None or fact.content == new.content)
        )
        kin = old or next(rivals, None)
        said = Statement.of(
            new.content,
            user_id=self._step.user_id,
            space_id=self._step.state.space_id,
            visitor_thread_id=self._step.visit,
            agent_id=kin.agent_id if kin else sources[0].agent_id,
            application_id=kin.application_id if kin else application_id,
            key=key,
            valid_from=new.valid_from and checks.moment(new.valid_from, "valid_from", self._step.zone),
            metadata=new.metadata,
            source=sources[0],
            ttl=new.ttl,
            pinned=new.pinned,
            replaces=old.id if old else None,
        )
        return [said, *(replace(said, source=source, replaces=None) for source in sources[1:])]

    def _fact(self, fact_id: object) -> Fact:
        if not isinstance(fact_id, str) or fact_id not in self._offered:
            raise InvalidInput(f"the learner names the fact {fact_id!r:.80}, which is not one of batch.facts")
        return self._offered[fact_id]

    def _sources(self, given: object) -> list[Message]:
        """The stored messages, oldest first."""
        listed = given if isinstance(given, list | tuple) else [given]
        cited = {(each.thread_id, each.id) if isinstance(each, Message) else None for each in listed}
        found = [turn for turn in self._step.turns if (turn.thread_id, turn.id) in cited]
        if not found or len(found) < len(cited):
            raise InvalidInput("the learner gives a source that is not one of batch.messages")
        return found


def commit(
    scope: Scope,
    step: Step,
    lease: Lease | None,
    shown: Sequence[Message],
    offered: Sequence[Fact],
    changes: Changes,
) -> Counter[str]:
    """All or nothing. `shown` are the stored messages that the learner saw."""
    vectors: Sequence[Floats | None] = []
    if changes.facts:
        scope = scope.with_model()
        vectors = scope.vectors_for_write([statements[0].content for statements in changes.facts])
    progress = Progress(scope.namespace, step.thread_id)

    def work(session: Session) -> Counter[str]:
        if others := step.threads_that_ended:
            lock_threads(session, scope.namespace, {step.thread_id, *others})
        require_current(session, scope, step, lease, shown, offered)
        chains = Chains(session, scope.namespace)
        relearning = Relearning(session, scope, step, chains)
        chains.hold([step.fact_owner] if changes.facts or changes.endings else [])
        try:
            ended = {fact.id for fact, source in changes.endings if chains.end(fact, source)}
            pairs = zip(changes.facts, vectors, strict=True)
            facts = relearning.write([(said, vector) for statements, vector in pairs for said in statements])
        except NotFound:
            raise Stale from None
        if changes.summary is not None:
            progress.summarise(session, changes.summary, step.turns[0].seq or 0, step.turns[-1].seq or 0)
        progress.advance(session, step.state, step.through)
        relearning.finish()
        return Counter(
            facts=len(facts),
            ended=len(ended),
            summaries=int(changes.summary is not None),
        )

    return scope.db.transaction(work)


def require_current(
    session: Session,
    scope: Scope,
    step: Step,
    lease: Lease | None,
    shown: Sequence[Message],
    offered: Sequence[Fact],
) -> None:
    """Lock the thread, as every edit and erasure does, and then see that none came first."""
    if Progress(scope.namespace, step.thread_id).lock(session) != step.state or (
        lease and not lease.hold(session)
    ):
        raise Stale
    params = scope.params | {"thread_id": step.thread_id, "seqs": [message.seq for message in shown]}
    now = session.read(_MESSAGES, params) if shown else []
    if [_compared(rows.read_message(row[2:])) for row in now] != list(map(_compared, shown)):
        raise Stale
    if any(Marks.of(row) != step.marks[row[-1]] if row[-1] in step.marks else row[0] for row in now):
        raise Stale
    if offered:
        hold(session, scope.namespace, [step.fact_owner])
        _require_offered(session, scope, step, offered)


def _compared(message: Message) -> tuple[object, ...]:
    owner = message.user_id, message.agent_id
    return (
        message.id,
        message.role,
        searched_text(message),
        message.parts,
        owner,
        message.expires_at,
        is_speech(message),
    )


def _require_offered(session: Session, scope: Scope, step: Step, offered: Sequence[Fact]) -> None:
    where, params = offered_filters(scope.unrestricted, step)
    statement = f"SELECT {FACT_COLUMNS} FROM pgmemory.facts f WHERE {where} AND f.id = ANY(%(ids)b::text[])"
    now = map(read_fact, session.read(statement, params | {"ids": [fact.id for fact in offered]}))
    if {(f.id, f.content, f.user_id) for f in now} != {(f.id, f.content, f.user_id) for f in offered}:
        raise Stale
