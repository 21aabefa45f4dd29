"""Choosing a thread's next batch, and the facts to offer with it."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from pgmemory.db.session import Row
from pgmemory.errors import InvalidInput
from pgmemory.models import checks
from pgmemory.models.learning import Batch
from pgmemory.models.message import DOCUMENT_ROLE, INSTRUCTION_ROLES, Message
from pgmemory.models.results import Fact
from pgmemory.models.window import estimate_tokens, is_speech
from pgmemory.prompts.days import in_zone
from pgmemory.prompts.intent import shortened
from pgmemory.prompts.quoting import own_words
from pgmemory.queries.base import fragments, rows
from pgmemory.queries.base.fragments import IN_THREAD
from pgmemory.queries.base.owner import GENERAL, Owner
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts import former
from pgmemory.queries.facts.facts import FACT_COLUMNS, fact_filters, read_fact
from pgmemory.queries.facts.former import Former
from pgmemory.queries.facts.holding import FactOwner
from pgmemory.queries.facts.learning_state import Progress, State
from pgmemory.search.facts import rank_facts

BATCH_MESSAGES, BATCH_TOKENS = 40, 4000
EARLIER_MESSAGES = 4
OFFERED_FACTS = 30

MARKS = f"{fragments.FORGOTTEN} AS is_forgotten, m.former_facts::text"
# With last_seq from the same snapshot, so that all up to it have committed.
_NEXT = f"""
SELECT t.last_seq, m.* FROM pgmemory.threads t LEFT JOIN (
    SELECT {MARKS}, {fragments.MESSAGE_COLUMNS} FROM pgmemory.messages m
    WHERE {IN_THREAD} AND m.seq >= %(seq)s::bigint AND {fragments.live()}
      AND m.role NOT IN {(*INSTRUCTION_ROLES, DOCUMENT_ROLE)}
      AND (m.created_at < %(since)s::timestamptz AND m.seq > %(learned)s::bigint) IS NOT TRUE
    ORDER BY m.seq LIMIT (SELECT {BATCH_MESSAGES})) m ON true
WHERE t.namespace = %(namespace)s AND t.id = %(thread_id)s ORDER BY m.seq"""
_EARLIER = f"""
SELECT {MARKS}, {fragments.MESSAGE_COLUMNS} FROM pgmemory.messages m WHERE {IN_THREAD} AND m.seq < %(seq)s::bigint
ORDER BY m.seq DESC LIMIT (SELECT {3 * EARLIER_MESSAGES})"""
# Of the facts that expire, how long each lasts from when it is said, leaving its sources' expiry aside.
_TTLS = """
SELECT f.id, CASE WHEN count(a.id) = 0 THEN min(f.expires_at - greatest(f.valid_from, f.created_at))
                  ELSE max(a.lasts_until - greatest(a.said_at, a.created_at)) END
FROM pgmemory.facts f LEFT JOIN pgmemory.assertions a ON a.namespace = %(namespace)s AND a.fact_id = f.id
WHERE f.namespace = %(namespace)s AND f.id = ANY(%(ids)b::text[]) GROUP BY f.id"""


class Marks(NamedTuple):
    """What forgetting and editing have noted on a message."""

    is_forgotten: bool
    former_facts: list[Former]

    @classmethod
    def of(cls, row: Row) -> "Marks":
        """From a row that begins with `MARKS`."""
        return cls(row[0], former.read(row[1] and json.loads(row[1])))


@dataclass(frozen=True)
class Step:
    """What moves a thread's cursor to `through`: these turns, as they are stored, which may be none."""

    thread_id: str
    state: State
    through: int
    turns: list[Message]
    marks: dict[int | None, Marks]  # by seq
    is_last: bool = False

    @property
    def threads_that_ended(self) -> set[str]:
        """The threads in which a fact of these turns was ended, before they were edited."""
        return {
            each.thread_id for marks in self.marks.values() for each in marks.former_facts if each.thread_id
        }

    @property
    def user_id(self) -> str | None:
        return _user_of(self.state, self.turns[0])

    @property
    def zone(self) -> ZoneInfo | None:
        with suppress(InvalidInput):  # this machine's list of zones may be older than the writer's
            return checks.optional_zone(self.state.timezone)
        return None

    @property
    def visit(self) -> str | None:
        """The thread, if the facts will be its visitor's."""
        return self.thread_id if self.state.is_visitor and self.user_id is None else None

    @property
    def owner(self) -> Owner:
        """Whose facts the turns give."""
        return Owner.of(self.user_id, self.state.space_id).visiting(self.visit)

    @property
    def fact_owner(self) -> FactOwner:
        return FactOwner(self.user_id, self.state.space_id, self.visit)

    @property
    def is_general(self) -> bool:
        """General facts are an agent's and an application's."""
        return self.owner == GENERAL

    @property
    def job(self) -> str:
        """With `user_id`, the lease to hold."""
        if self.is_general:
            return f"learn {self.turns[0].agent_id} {self.state.application_id}"
        return "learn" if self.user_id else f"learn {self.owner if self.visit is None else self.visit}"


def _user_of(state: State, message: Message) -> str | None:
    """The user that a turn tells of. In a space, all the authors' turns are the space's."""
    return None if state.space_id else message.user_id or state.user_id


def next_step(scope: Scope, thread_id: str, since: datetime | None, until: datetime | None) -> Step | None:
    """None if the thread is caught up, or gone. It ends before the user's first further turn after `until`."""
    state = Progress(scope.namespace, thread_id).read(scope.db)
    if state is None or state.learn_from is None:
        return None
    params = scope.params | {
        "thread_id": thread_id,
        "seq": state.learn_from,
        "since": since,
        "learned": state.learned_through,
    }
    if not (found := scope.db.read(_NEXT, params)):
        return None
    through = found[-1][-1] if len(found) == BATCH_MESSAGES else found[0][0]
    turns: list[Message] = []
    marks: dict[int | None, Marks] = {}
    tokens, kind = 0, None
    for message, noted in (
        (rows.read_message(row[3:]), Marks.of(row[1:])) for row in found if row[1] is not None
    ):
        if _is_learnable(message) and any(needs := _needs(state, message, noted)):
            tokens += estimate_tokens(message.content[: 4 * BATCH_TOKENS]) // (
                1 if message.role == "user" else 2
            )
            is_late = until is not None and message.role == "user" and message.created_at > until
            # A request that is learned again begins a batch, since it may end a fact of the turn before it.
            own_kind = _kind(state, message), needs, message.seq in state.edited
            is_late |= own_kind[2] and message.role == "user"
            if turns and (is_late or tokens > BATCH_TOKENS or own_kind != kind):
                return Step(thread_id, state, (message.seq or 0) - 1, turns, marks)
            turns.append(message)
            marks[message.seq], kind = noted, own_kind
    return Step(thread_id, state, through, turns, marks, is_last=through == found[0][0])


def _is_learnable(message: Message) -> bool:
    return message.role not in (*INSTRUCTION_ROLES, DOCUMENT_ROLE) and is_speech(message)


def _needs(state: State, message: Message, marks: Marks) -> tuple[bool, bool]:
    """Whether facts are to be taken from it, and whether it goes into the summary."""
    seq = message.seq or 0
    if marks.is_forgotten:  # an edit has taken back its other facts
        return seq in state.edited, False
    is_new = state.is_new(seq)
    is_summarised = message.expires_at is None and _user_of(state, message) == state.user_id
    return is_new, is_summarised and (is_new or state.is_rebuilding) and seq > (state.summary_through or 0)


def _kind(state: State, message: Message) -> tuple[str | None, str | None]:
    """What the turns of one batch have in common. Only a general thread's are parted by agent."""
    user_id = _user_of(state, message)
    return user_id, None if user_id or state.space_id or state.is_visitor else message.agent_id


def batch_for(scope: Scope, step: Step) -> tuple[Batch, list[Message]]:
    """The batch, and its earlier turns as they are stored."""
    first, state = step.turns[0], step.state
    needs_facts, needs_summary = _needs(state, first, step.marks[first.seq])
    before = scope.db.read(_EARLIER, scope.params | {"thread_id": step.thread_id, "seq": first.seq})
    earlier = [
        message
        for message in (rows.read_message(row[2:]) for row in reversed(before) if not row[0])
        if _is_learnable(message) and message.expires_at is None and _user_of(state, message) == step.user_id
    ][-EARLIER_MESSAGES:]
    messages = [_shown(message, step.zone) for message in step.turns]
    facts = _offered(scope, step, messages) if needs_facts else []
    expiring = [fact.id for fact in facts if fact.expires_at]
    batch = Batch(
        user_id=step.user_id,
        space_id=state.space_id,
        thread_id=step.thread_id,
        messages=messages,
        earlier=[_shown(message, step.zone) for message in earlier],
        facts=[replace(fact, valid_from=in_zone(fact.valid_from, step.zone)) for fact in facts],
        summary=state.summary if step.user_id == state.user_id else None,
        needs_facts=needs_facts,
        needs_summary=needs_summary,
        error=state.error,
        _ttls=dict(scope.db.read(_TTLS, scope.params | {"ids": expiring})) if expiring else {},
    )
    return batch, earlier


def _shown(message: Message, zone: ZoneInfo | None) -> Message:
    """Without any block that `recall` made: a fact must not become the evidence for itself."""
    words = own_words(message) or rows.as_stored(message, content="", parts=None, tool_calls=[], payload=None)
    return rows.as_stored(words, created_at=in_zone(message.created_at, zone))


def offered_filters(scope: Scope, step: Step) -> tuple[str, dict[str, Any]]:
    """The current facts. A turn that is learned again is set against those that held when it was said."""
    is_again = step.turns[0].seq in step.state.edited
    where, params = fact_filters(scope.namespace, scope.owner, {}, any_time=is_again)
    if is_again:
        where += " AND tstzrange(f.valid_from, f.valid_to, '[]') @> %(said_at)s::timestamptz"
    return where, params | {"said_at": step.turns[0].created_at}


def _offered(scope: Scope, step: Step, messages: list[Message]) -> list[Fact]:
    """Of the facts that this thread's agents recall: all, or those nearest to each of the user's turns."""
    scope = scope.as_owner(step.owner)
    where, params = offered_filters(scope, step)
    agents = list({message.agent_id for message in messages})
    params |= {"agents": agents, "agent": agents[0], "application": step.state.application_id}
    if step.is_general:
        where += " AND (f.agent_id, f.application_id) IS NOT DISTINCT FROM (%(agent)s::text, %(application)s::text)"
    else:
        where += " AND (f.application_id = %(application)s) IS NOT FALSE"
        where += " AND (f.agent_id = ANY(%(agents)s::text[])) IS NOT FALSE"
    statement = f"SELECT {FACT_COLUMNS} FROM pgmemory.facts f WHERE {where} LIMIT {OFFERED_FACTS + 1}"
    facts = list(map(read_fact, scope.db.read(statement, params)))
    if len(facts) > OFFERED_FACTS:
        scope = scope.with_model()
        asked = [shortened(each.content) for each in [m for m in messages if m.role == "user"] or messages]
        ranked = [
            rank_facts(scope, where, params, query, scope.vector_for_search(query), limit=OFFERED_FACTS)
            for query in asked
        ]
        in_turn = (each[place].fact for place in range(OFFERED_FACTS) for each in ranked if place < len(each))
        facts = list({fact.id: fact for fact in chain(in_turn, facts)}.values())[:OFFERED_FACTS]
    return sorted(facts, key=lambda fact: (fact.valid_from, fact.id))
