"""Statements that find the messages nearest to a vector.

There are three ways to find candidates. Each gives a step named `candidates` (thread_id, seq, distance)
and a condition, `complete`, that says whether they are sure to hold the answer. `statement` ranks them.

Parameters: the filters', and vector, model and max_distance.
"""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

from pgmemory.db.session import VectorNames
from pgmemory.search import fragments

INDEX_PREFIX = "embeddings_hnsw_"
# An answer that lies this much further out than the query's own neighbours is on another topic.
OTHER_TOPIC = 0.1


def index_prefix(namespace: str) -> str:
    """How the names of a namespace's indexes begin."""
    return f"{INDEX_PREFIX}{_digest(namespace)}_"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


@dataclass(frozen=True)
class VectorSpace:
    """The vectors that can be compared with each other, and that one HNSW index can hold."""

    namespace: str
    model: str
    dimensions: int

    @property
    def index_name(self) -> str:
        return index_prefix(self.namespace) + _digest(f"{self.model} {self.dimensions}")

    @property
    def predicate(self) -> str:
        """Of the index. Literals, because a prepared statement's generic plan cannot match parameters."""
        namespace, model = fragments.literal(self.namespace), fragments.literal(self.model)
        return f"namespace = {namespace} AND model = {model} AND dimensions = {self.dimensions}"


@dataclass(frozen=True)
class Question:
    """Everything that shapes a statement, apart from the way it finds candidates."""

    vector: VectorNames
    dimensions: int
    where: str
    limit: int
    columns: str
    whole: bool  # compare whole messages only, not their chunks
    sharded: bool


@dataclass(frozen=True)
class Candidates:
    steps: str
    complete: str


@lru_cache(maxsize=512)
def scoped(question: Question, where: str, at_most: int | None, in_runs: bool) -> str:
    """Measure every message that `where` finds. It gives up, incomplete, past `at_most` messages.

    If they come `in_runs` within their threads, one descent of the index fetches each thread's vectors.
    """
    keys, these = "scope", "seq = s.seq"
    if in_runs:
        keys = "(SELECT thread_id, array_agg(seq) AS seqs FROM scope GROUP BY thread_id)"
        these = "seq = ANY(s.seqs)"
    small = "true" if at_most is None else f"(SELECT count(*) FROM scope) <= {at_most}"
    steps = f"""
scope AS MATERIALIZED (
    SELECT m.thread_id, m.seq FROM pgmemory.messages m WHERE {where}
    {"" if at_most is None else f"LIMIT {at_most + 1}"}
), candidates AS (
    SELECT s.thread_id, e.seq, e.distance
    FROM {keys} s, LATERAL (
        SELECT seq, {_distance(question)} AS distance FROM pgmemory.embeddings
        WHERE {_in_space(question)} AND thread_id = s.thread_id AND {these} OFFSET 0
    ) e
    WHERE {small}
)"""
    return _statement(question, Candidates(steps, small))


@lru_cache(maxsize=512)
def scanned(question: Question, one_thread: bool, wanted: int, budget: int) -> str:
    """Measure every vector on the narrow table, then look up the nearest until `wanted` pass the filters."""
    # The subqueries hide the values, so that one plan serves every namespace and planning is paid only once.
    # The planner takes a range with unknown ends to be narrow, so that plan reads by the primary key.
    if one_thread:
        scope = "namespace = (SELECT %(namespace)s::text) AND thread_id = (SELECT %(thread_id)s::text)"
    else:
        scope = "namespace BETWEEN (SELECT %(namespace)s::text) AND (SELECT %(namespace)s::text)"
    if question.sharded:  # Citus has to see the namespace, to ask only its node
        scope += " AND namespace = %(namespace)s"
    steps = f"""
ranked AS MATERIALIZED (
    SELECT thread_id, seq, {_distance(question)} AS distance FROM pgmemory.embeddings
    WHERE {scope} AND model = (SELECT %(model)s::text) AND dimensions = {question.dimensions}
      {"AND chunk = 0" if question.whole else ""}
    ORDER BY distance, thread_id, seq LIMIT {budget}
), {_passing(question, wanted)}"""
    ran_out = f"(SELECT count(*) < {budget} OR max(distance) > %(max_distance)s FROM ranked)"
    past_threshold = "(SELECT max(distance) > %(max_distance)s FROM candidates)"
    complete = f"{_enough(question)} OR {past_threshold} OR (SELECT count(*) < {wanted} FROM candidates) AND {ran_out}"
    return _statement(question, Candidates(steps, complete))


@lru_cache(maxsize=512)
def indexed(
    question: Question, space: VectorSpace, wanted: int, budget: int, ef_search: int, wary: bool
) -> str:
    """Walk the namespace's HNSW index until `wanted` pass the filters, or `budget` have been tried.

    If `wary`, it is also incomplete when the filters pushed the answer both past the walk's first pass and into
    another topic. Out there all rows are about equally far, and the graph leads to only some of the nearest.
    """
    steps = f"{_walk(question, space, budget, ef_search)}, {_passing(question, wanted)}"
    complete = f"{_enough(question)} AND (SELECT count(*) = {wanted} FROM candidates)"
    if wary:
        edge = f"(SELECT distance FROM candidates ORDER BY distance OFFSET {question.limit - 1} LIMIT 1)"
        trusted = f"greatest({_reach(10)} + {OTHER_TOPIC}, {_reach(ef_search)})"
        complete += f" AND least({edge}, %(max_distance)s) <= {trusted}"
    return _statement(question, Candidates(steps, complete))


@lru_cache(maxsize=512)
def indexed_unfiltered(question: Question, space: VectorSpace, wanted: int, ef_search: int) -> str:
    """The usual case, which reads only the messages that it gives. Incomplete if one of them is hidden."""
    return f"""
WITH {_walk(question, space, wanted, ef_search)}, best AS (
    SELECT thread_id, seq, min(distance) AS distance FROM ranked
    GROUP BY thread_id, seq ORDER BY 3, 1, 2 LIMIT {question.limit}
)
SELECT count(*) OVER () = {question.limit},
    CASE WHEN best.distance <= %(max_distance)s THEN best.distance END, {question.columns}
FROM best, {fragments.message_at("best")} WHERE {question.where}
ORDER BY best.distance, best.thread_id, best.seq"""


def _walk(question: Question, space: VectorSpace, budget: int, ef_search: int) -> str:
    sized = f"{question.vector.type}({space.dimensions})"
    # The settings run once, before the scan, and end with the statement. The scan's own limits are lifted:
    # on reaching one it hands over whatever it has seen, which looks like a full answer and is not.
    # The lookup never runs. It makes the planner see a cost in every row, so it never prefers to sort them.
    return f"""
ranked AS (
    SELECT thread_id, seq, embedding::{sized} {question.vector.distance} %(vector)b::{sized} AS distance
    FROM pgmemory.embeddings e
    WHERE {space.predicate} {"AND chunk = 0" if question.whole else ""}
      AND (SELECT concat(set_config('hnsw.ef_search', '{ef_search}', true),
                         set_config('hnsw.iterative_scan', 'relaxed_order', true),
                         set_config('hnsw.max_scan_tuples', '2147483647', true),
                         set_config('hnsw.scan_mem_multiplier', '64', true)) <> '')
      AND (chunk >= 0 OR (SELECT {fragments.live()} FROM pgmemory.messages m
           WHERE m.namespace = %(namespace)s AND m.thread_id = e.thread_id AND m.seq = e.seq))
    ORDER BY distance LIMIT {budget}
)"""


def _statement(question: Question, candidates: Candidates) -> str:
    """Rows of (complete, distance, *columns), nearest first; if there are none, one row of `complete` alone."""
    return f"""
WITH {candidates.steps}, best AS (
    SELECT thread_id, seq, min(distance) AS distance FROM candidates
    WHERE distance <= %(max_distance)s
    GROUP BY thread_id, seq ORDER BY 3, 1, 2 LIMIT {question.limit}
)
SELECT verdict.complete, best.distance, {question.columns}
FROM (SELECT {candidates.complete} AS complete OFFSET 0) verdict
LEFT JOIN (best CROSS JOIN {fragments.message_at("best")}) ON verdict.complete
ORDER BY best.distance, best.thread_id, best.seq"""


def _passing(question: Question, wanted: int) -> str:
    return f"""candidates AS MATERIALIZED (
    SELECT r.* FROM ranked r, {fragments.message_at("r")} WHERE {question.where} LIMIT {wanted}
)"""


def _reach(count: int) -> str:
    """How far the first `count` rows of the walk go."""
    return f"(SELECT max(distance) FROM (SELECT distance FROM ranked LIMIT {count}) first)"


def _enough(question: Question) -> str:
    """Several candidates can be chunks of one message."""
    return f"(SELECT count(*) FROM (SELECT DISTINCT thread_id, seq FROM candidates) c) >= {question.limit}"


def _distance(question: Question) -> str:
    # With no cast to a width, this cannot use an HNSW index: it is exact.
    return f"embedding {question.vector.distance} %(vector)b::{question.vector.type}"


def _in_space(question: Question) -> str:
    chunk = " AND chunk = 0" if question.whole else ""
    return f"namespace = %(namespace)s AND model = %(model)s AND dimensions = {question.dimensions}{chunk}"
