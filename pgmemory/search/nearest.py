"""Statements that find the messages nearest to a vector.

Each gives rows of (complete, distance, *columns), nearest first, or one row of `complete` alone. A statement
that would have too much to read gives up, and is not complete. One that is complete has the right answer.

Parameters: the filters', and vector, signature, model and max_distance.
"""

from dataclasses import dataclass
from functools import lru_cache

from pgmemory.db.session import VectorNames
from pgmemory.queries.base import fragments, signatures
from pgmemory.queries.indexing import backlog

SAMPLE = 512


@dataclass(frozen=True)
class VectorQuery:
    """What shapes a statement, whichever way it finds its candidates."""

    vector: VectorNames
    dimensions: int
    where: str
    guard: str
    one_thread: bool
    hashed: tuple[str, ...]  # as in `Filters`, to read by these and not the whole namespace
    limit: int
    columns: str
    whole: bool  # compare whole messages only, not their chunks
    sharded: bool
    unless_behind: bool  # `complete` is NULL if a thread may lack vectors of the model %(mark)s


@lru_cache(maxsize=512)
def filter_first(query: VectorQuery, where: str, at_most: int | None) -> str:
    """Measure every message that `where` finds. It gives up past `at_most` messages."""
    small = "true" if at_most is None else f"(SELECT count(*) FROM scope) <= {at_most}"
    steps = f"""
scope AS MATERIALIZED (
    SELECT m.thread_id, m.seq FROM pgmemory.messages m WHERE {where}
    {"" if at_most is None else f"LIMIT {at_most + 1}"}
), ranked AS (
    -- One descent of the index fetches each thread's vectors.
    SELECT s.thread_id, e.seq, e.distance
    FROM (SELECT thread_id, array_agg(seq) AS seqs FROM scope GROUP BY 1 ORDER BY 1) s, LATERAL (
        SELECT seq, {_distance(query)} AS distance FROM pgmemory.embeddings
        WHERE {_comparable(query)} AND thread_id = s.thread_id AND seq = ANY(s.seqs) OFFSET 0
    ) e
    WHERE {small}
)"""
    return _statement(query, steps, small)


@lru_cache(maxsize=512)
def metadata_first(query: VectorQuery, condition: str, at_most: int) -> str:
    """As `filter_first`, with a `condition` on the vectors themselves."""
    # No index has this collation, so none is read beside that of the metadata.
    steps = f"""
ranked AS MATERIALIZED (
    SELECT thread_id, seq, CASE WHEN {" OR ".join(query.hashed or ["true"])} THEN {_distance(query)} END AS distance
    FROM pgmemory.embeddings e
    WHERE {condition} AND {fragments.conversation("e")} AND {_comparable(query, ' COLLATE "default"')}
    LIMIT {at_most + 1}
)"""
    return _statement(query, steps, f"(SELECT count(*) FROM ranked) <= {at_most}")


@lru_cache(maxsize=512)
def exact_scan(query: VectorQuery, lookups: int) -> str:
    """Measure every vector, then test the nearest against the filters. It gives up after `lookups` of them."""
    return _nearest_that_pass(query, f"measured AS ({_every_distance(query)})", lookups)


@lru_cache(maxsize=512)
def signature_scan(query: VectorQuery, lookups: int, size: int, at_most: int, named: str | None) -> str:
    """As `exact_scan`, but measure only the messages whose signature is near enough, if they are `at_most`.

    Any `limit` messages that pass the filters give a radius within which the answer lies, and so a cutoff: the
    Hamming distance past which no vector needs measuring. They are sought among the best signatures.

    Sorting every signature would cost as much again as reading it, so the scan keeps a shortlist: the best
    eighth or sixteenth, judging by a sample. If the cutoff lies beyond that, every vector is measured after all.
    A vector that has no signature is always on the shortlist, and within the cutoff.

    The scope has `size` vectors at least. If the namespace is `named`, the planner sees how large it is,
    and may read it in parallel.
    """
    share = 16 if size >= 1000 * query.limit else 8
    hamming = f"signature {query.vector.hamming} %(signature)b::varbit"
    columns = f'thread_id COLLATE "C", seq, {hamming} AS hamming'
    # The size of a filter's scope is not known beforehand. In a smaller one, every vector is measured.
    is_large = f"EXISTS (SELECT FROM {_scanned(query, 'POSIX')} OFFSET {size})" if query.hashed else "true"
    by_degree = f"('{{{','.join(map(str, signatures.cutoffs()))}}}'::float8[])"
    steps = f"""
guess AS MATERIALIZED (
    SELECT least({by_degree}[{_degrees("%(max_distance)s")}], (
        SELECT hamming FROM (SELECT {columns} FROM {_scanned(query, "POSIX")} LIMIT {SAMPLE}) sample
        ORDER BY hamming OFFSET {SAMPLE // share} LIMIT 1
    )) AS bits WHERE {is_large}
), shortlist AS MATERIALIZED (
    SELECT {columns} FROM {_scanned(query, "POSIX", named)}
    WHERE EXISTS (SELECT FROM guess) AND {_within(hamming, "guess")}
), seeds AS MATERIALIZED (
    SELECT s.hamming, e.distance FROM (
        SELECT thread_id, seq, min(hamming) AS hamming
        FROM (SELECT * FROM shortlist ORDER BY hamming LIMIT {lookups}) best
        GROUP BY thread_id, seq ORDER BY 3 OFFSET 0
    ) s, {fragments.message_at("s")}, {_measured(query)}
    WHERE {query.where} AND e.distance IS NOT NULL LIMIT {2 * query.limit}
), radius AS MATERIALIZED (
    SELECT least(%(max_distance)s, (SELECT distance FROM seeds ORDER BY 1 OFFSET {query.limit - 1} LIMIT 1)) AS distance
), cutoff AS MATERIALIZED (
    -- The messages that set the radius stay within the cutoff, so that the answer is never short.
    SELECT greatest({by_degree}[{_degrees("distance")}],
                    (SELECT max(hamming) FROM seeds WHERE distance <= radius.distance)) AS bits FROM radius
), near AS MATERIALIZED (
    SELECT thread_id, seq FROM shortlist WHERE {_within("hamming", "cutoff")} LIMIT {at_most + 1}
), choice AS MATERIALIZED (
    SELECT EXISTS (SELECT FROM cutoff, guess
                   WHERE cutoff.bits <= guess.bits AND (SELECT count(*) FROM near) <= {at_most}) AS few
), measured AS (
    SELECT s.thread_id, s.seq, e.distance
    FROM (SELECT DISTINCT * FROM near WHERE (SELECT few FROM choice) ORDER BY 1, 2) s, {_measured(query)}
    WHERE e.distance <= (SELECT distance FROM radius)
    UNION ALL {_every_distance(query)}
      AND NOT (SELECT few FROM choice) AND {_distance(query)} <= (SELECT distance FROM radius)
)"""
    return _nearest_that_pass(query, steps, lookups)


def _every_distance(query: VectorQuery) -> str:
    return f"""SELECT thread_id, seq, {_distance(query)} AS distance FROM {_scanned(query, "C")}
    WHERE model = (SELECT %(model)s::text) AND dimensions = {query.dimensions}
      {"AND chunk = 0" if query.whole else ""}"""


def _nearest_that_pass(query: VectorQuery, steps: str, lookups: int) -> str:
    """Test the nearest `lookups` rows of the step `measured` (thread_id, seq, distance) against the filters."""
    steps += f""", ranked AS MATERIALIZED (
    SELECT * FROM measured WHERE distance <= %(max_distance)s ORDER BY distance, thread_id, seq LIMIT {lookups}
)"""
    return _statement(
        query,
        steps,
        f"(SELECT count(*) FROM best) = {query.limit} OR (SELECT count(*) FROM ranked) < {lookups}",
    )


def _degrees(distance: str) -> str:
    """The place of a cosine distance in `signatures.cutoffs`."""
    return f"1 + round(acosd(1 - least({distance}, 2::float8)))::int"


def _within(hamming: str, step: str) -> str:
    """NULL is within. The planner expects few rows of IS NULL, and so finds parallel workers worth their cost."""
    return f"nullif({hamming} > (SELECT bits FROM {step}), false) IS NULL"


def _measured(query: VectorQuery) -> str:
    """A FROM item `e`: the distance to the message at `s`, which is that to its nearest chunk."""
    return f"""LATERAL (
        SELECT min({_distance(query)}) AS distance FROM pgmemory.embeddings
        WHERE {_comparable(query)} AND thread_id = s.thread_id AND seq = s.seq) e"""


def _statement(query: VectorQuery, steps: str, complete: str) -> str:
    """The best of the step `ranked` (thread_id, seq, distance) that pass the filters, if `complete` holds."""
    complete = f"({complete}) IS TRUE"
    if query.unless_behind:
        complete = f"CASE WHEN NOT {backlog.any_behind(query.one_thread)} THEN {complete} END"
    return f"""
WITH {steps}, best AS MATERIALIZED (
    SELECT r.distance, {query.columns}
    FROM (SELECT thread_id, seq, min(distance) AS distance FROM ranked WHERE distance <= %(max_distance)s
          GROUP BY 1, 2 ORDER BY 3, 1, 2 OFFSET 0) r,
         {fragments.message_at("r")}
    WHERE {query.where} ORDER BY r.distance, r.thread_id, r.seq LIMIT {query.limit}
)
SELECT verdict.complete, best.*
FROM (SELECT {complete} AS complete WHERE {query.guard} OFFSET 0) verdict LEFT JOIN best ON verdict.complete
ORDER BY best.distance, best.thread_id, best.seq"""


def _scanned(query: VectorQuery, collation: str, named: str | None = None) -> str:
    """A FROM item: the vectors in scope, by their hashes, or else by the primary key ("C") or the signatures' index."""
    collation = "ucs_basic" if query.hashed else collation
    # The subqueries hide the values, so that one plan serves every namespace and planning is paid only once.
    # The planner takes a range with unknown ends to be narrow, so that plan reads by the index.
    namespace = f'(SELECT %(namespace)s::text) COLLATE "{collation}"'
    if query.one_thread:
        scope = f'namespace = {namespace} AND thread_id = (SELECT %(thread_id)s::text) COLLATE "{collation}"'
    elif query.hashed:
        scope = f"namespace = {namespace} AND {fragments.conversation('e')}"
    elif named is not None:
        scope = f'namespace = {fragments.literal(named)} COLLATE "{collation}"'
    else:
        scope = f"namespace BETWEEN ({namespace}) AND ({namespace})"
    if query.sharded:  # Citus has to see the namespace, to ask only its node
        scope += f' AND namespace = %(namespace)s COLLATE "{collation}"'
    parts = (
        f"SELECT * FROM pgmemory.embeddings e WHERE {scope} AND dimensions > 0 AND {each}"
        for each in query.hashed or ["true"]
    )
    return f"({' UNION ALL '.join(parts)}) scanned"


def _distance(query: VectorQuery) -> str:
    return f"embedding {query.vector.distance} %(vector)b::{query.vector.type}"


def _comparable(query: VectorQuery, collation: str = "") -> str:
    chunk = " AND chunk = 0" if query.whole else ""
    return f"namespace = %(namespace)s{collation} AND model = %(model)s AND dimensions = {query.dimensions}{chunk}"
