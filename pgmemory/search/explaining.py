"""Saying why each of the best candidates is in a block, or is not. It searches again, with no cut-off or audience."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from pgmemory.models.message import INSTRUCTION_ROLES, searched_text
from pgmemory.models.results import Considered, Fact, Hit, Recalled
from pgmemory.models.weights import SearchWeights
from pgmemory.prompts.quoting import OUTDATED, own_words
from pgmemory.queries.base import fragments
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.facts import fact_filters
from pgmemory.queries.filters.filters import message_filters
from pgmemory.search.audience import Audience
from pgmemory.search.facts import RankedFact, rank_facts
from pgmemory.search.hybrid import HybridSearch, Ranked, Recalling
from pgmemory.search.passages import with_passages
from pgmemory.search.relatedness import Limits, RareWords, Relatedness

# Of facts, and of messages.
NEAR_MISSES = 10

_GROUNDS = {
    "pinned": "It is pinned",
    "standing": "It is one of its owner's best facts",
    "near": "It is near the query in meaning",
    "any": "The query asks for any memory, and it is among the best",
    "words": "It holds the query's words",
    "told": "The user told it, and it is fairly near the query in meaning",
    "later": "The user said it after a related turn, which it may change",
    "sender": "The query names its sender",
    "period": "It was said at the time that the query names",
    "beside": "It is the turn beside a related message",
}
# Their text is not for whoever this recall is for.
_WITHHELD = {
    "withdrawn": "Its client withdrew it, by an edit or a regenerated reply",
    "forgotten": "It tells of a fact that was forgotten",
    "instruction": "It is an instruction, and no memory",
    "quoted": "It only quotes memories",
    "marks": "It is not marked for this agent and application",
    "thread": "The arguments within and outside leave its thread out",
}


class Weighed(NamedTuple):
    """What a recall found for one query."""

    query: str
    relatedness: Relatedness
    facts: list[RankedFact]
    messages: Ranked | None


class Explanation:
    def __init__(
        self,
        scope: Scope,
        audience: Audience,
        known: Collection[str],
        block: Recalled,
        limit: int,
        max_tokens: int,
    ) -> None:
        self._scope, self._audience, self._known, self._block = scope, audience, known, block
        self._limit, self._max_tokens = limit, max_tokens
        self._hits = {_place(hit): hit for hit in block.hits}
        texts = [*(fact.content for fact in block.facts), *(searched_text(hit.message) for hit in block.hits)]
        self._texts = {text.strip() for text in texts}

    def of(self, weighed: Sequence[Weighed]) -> list[Considered]:
        """What is in the block, in its order; then the near misses."""
        facts: dict[str, Considered] = {}
        messages: dict[tuple[str | None, int | None], Considered] = {}
        for each in weighed:
            for found in self._given_facts(each):
                facts.setdefault(str(found.fact_id), found)
            for found in self._given_messages(each):
                messages.setdefault((found.thread_id, found.seq), found)
        taken = [*(facts[fact.id] for fact in self._block.facts), *(messages[place] for place in self._hits)]
        for each in weighed:
            for found in self._missed_facts(each):
                facts.setdefault(str(found.fact_id), found)
            for found in self._missed_messages(each):
                messages.setdefault((found.thread_id, found.seq), found)
        missed = ([each for each in kind.values() if not each.included] for kind in (facts, messages))
        return taken + [each for kind in missed for each in kind[: 2 * NEAR_MISSES]]

    def _given_facts(self, weighed: Weighed) -> Iterator[Considered]:
        """Those that the recall had grounds for."""
        for each in weighed.facts:
            grounds = "pinned" if each.is_pinned else each.grounds(weighed.relatedness)
            grounds = _with_cut_off(grounds, weighed)
            if grounds := grounds or ("standing" if each.is_standing else None):
                if each.fact in self._block.facts:
                    yield _fact(each, _GROUNDS[grounds], included=True)
                else:
                    yield _fact(each, self._no_place(grounds, each.fact.content, len(self._block.facts)))

    def _given_messages(self, weighed: Weighed) -> Iterator[Considered]:
        if (ranked := weighed.messages) is None:
            return
        left = []
        for hit, grounds in zip(ranked.hits, ranked.grounds, strict=True):
            grounds = str(_with_cut_off(grounds, weighed))
            if taken := self._hits.get(_place(hit)):
                reason = _GROUNDS[grounds] + f", though it is {OUTDATED}" * taken.outdated
                yield _message(taken, reason, included=True)
            else:
                left.append((hit, grounds))
        yield from self._left_out(left[:NEAR_MISSES], ranked)

    def _missed_facts(self, weighed: Weighed) -> Iterator[Considered]:
        scope, audience, now = self._scope, self._audience, datetime.now(UTC)
        where, params = fact_filters(scope.namespace, scope.owner, {}, any_time=True)
        vector = weighed.messages.query.vector if weighed.messages else None
        rare, size = RareWords.of(weighed.query, scope.encoder).rare, len(self._block.facts) + NEAR_MISSES
        found = rank_facts(scope, where, params, weighed.query, vector, limit=size, rare=rare)
        allowed = " AND ".join([where, "f.id = ANY(%(ids)b::text[])", *audience.facts(scope)])
        params |= audience.params | {"ids": [each.fact.id for each in found]}
        ids = {row[0] for row in scope.db.read(f"SELECT f.id FROM pgmemory.facts f WHERE {allowed}", params)}
        among = weighed.facts[0].among if weighed.facts else 0
        for each in found:
            fact = each.fact
            if fact.id not in ids:
                is_elsewhere = audience.within not in (None, fact.source_thread_id)
                yield _fact(each, _WITHHELD["thread" if is_elsewhere else "marks"], withheld=True)
            elif fact.valid_to is not None and fact.valid_to <= max(now, fact.valid_from):
                yield _fact(each, "It has been superseded, or has ended")
            elif fact.valid_from > now:
                yield _fact(each, "It does not hold yet")
            elif fact.key and any(
                _subject(fact) == _subject(other.fact) for other in weighed.facts if other.fact != fact
            ):
                yield _fact(each, "Another fact with its key prevails")
            elif grounds := each._replace(among=among).grounds(weighed.relatedness):
                yield _fact(
                    each,
                    self._no_place(
                        str(_with_cut_off(grounds, weighed)), fact.content, len(self._block.facts)
                    ),
                )
            else:
                yield _fact(each, _unrelated(each.distance, weighed.relatedness.limits(among)))

    def _missed_messages(self, weighed: Weighed) -> Iterator[Considered]:
        if weighed.messages is None:
            return
        scope, audience = self._scope, self._audience
        excluded = f"""CASE WHEN NOT ({fragments.STANDING}) THEN 'withdrawn' WHEN {fragments.FORGOTTEN} THEN 'forgotten'
            WHEN m.role IN {INSTRUCTION_ROLES} THEN 'instruction'
            WHEN m.thread_id = %(outside)s OR m.thread_id <> %(within)s THEN 'thread'
            WHEN NOT ({" AND ".join(["true", *audience.marks_of_messages(scope)])}) THEN 'marks' END"""
        filters = message_filters(scope.namespace, scope.owner, {}).narrowed(
            "role", "true", **audience.params
        )
        only, size = Recalling(weighed.relatedness, self._known, excluded), len(self._hits) + NEAR_MISSES
        ranked = HybridSearch(scope).ranked(weighed.query, filters, size, SearchWeights(), only=only)
        left = [
            (hit, _with_cut_off(grounds, weighed))
            for hit, grounds in zip(ranked.hits, ranked.grounds, strict=True)
            if _place(hit) not in self._hits
        ]
        yield from self._left_out(left[:NEAR_MISSES], weighed.messages)

    def _left_out(self, found: Sequence[tuple[Hit, str | None]], ranked: Ranked) -> Iterator[Considered]:
        hits = with_passages(self._scope, [hit for hit, _ in found], ranked.query)
        for hit, (_, grounds) in zip(hits, found, strict=True):
            if grounds in _WITHHELD or own_words(hit.message) is not hit.message:
                yield _message(hit, _WITHHELD.get(str(grounds), _WITHHELD["quoted"]), withheld=True)
            elif grounds:
                yield _message(hit, self._no_place(grounds, searched_text(hit.message), len(self._hits)))
            else:
                yield _message(hit, _unrelated(hit.distance, ranked.limits))

    def _no_place(self, grounds: str, text: str, taken: int) -> str:
        if text.strip() in self._known:
            return "The prompt has it already"
        if text.strip() in self._texts:
            return "The block has the same text already"
        if taken >= self._limit:
            return f"{_GROUNDS[grounds]}, but better ones reached the limit of {self._limit}"
        room = "their quarter of " * (grounds == "standing")
        return (
            f"{_GROUNDS[grounds]}, but there was no room left in {room}the block's {self._max_tokens} tokens"
        )


def _with_cut_off(grounds: str | None, weighed: Weighed) -> str | None:
    """Every text is near, if the distance is 2."""
    return "any" if grounds == "near" and weighed.relatedness.given == 2 else grounds


def _unrelated(distance: float | None, limits: Limits) -> str:
    if distance is None or (limits.farthest or 0) < 0:
        return "It shares too few words with the query, and its meaning cannot be judged"
    return f"Its distance, {distance:.3f}, is over {limits.farthest:.3f}, and it shares too few words with the query"


def _place(hit: Hit) -> tuple[str | None, int | None]:
    return hit.message.thread_id, hit.message.seq


def _subject(fact: Fact) -> tuple[str | None, ...]:
    return fact.user_id, fact.space_id, fact.visitor_thread_id, fact.key


def _fact(found: RankedFact, reason: str, *, included: bool = False, withheld: bool = False) -> Considered:
    text = "" if withheld else found.fact.content
    return Considered(
        text=text, included=included, reason=reason, distance=found.distance, fact_id=found.fact.id
    )


def _message(hit: Hit, reason: str, *, included: bool = False, withheld: bool = False) -> Considered:
    text, (thread_id, seq) = "" if withheld else hit.excerpt, _place(hit)
    return Considered(
        text=text, included=included, reason=reason, distance=hit.distance, thread_id=thread_id, seq=seq
    )
