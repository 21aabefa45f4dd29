"""Statements that rank messages by their words, with BM25.

Both give rows of (score, thread_id, seq, how many messages were scored), best first. Their parameters
are the filters', terms (the query's lexemes) and seeds (a tsquery: the messages to score).
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from pgmemory.queries import fragments

K1 = 1.2
B = 0.3  # Lower than the usual 0.75: a longer message mostly says more, rather than the same in more words.


@lru_cache(maxsize=256)
def counted(where: str, limit: int) -> str:
    """Read the whole scope, which is also what a word's rarity is measured in."""
    totals = f"""
    SELECT count(*)::float8 AS messages, avg(length(m.lexemes))::float8 AS average_length
    FROM pgmemory.messages m WHERE {where}"""
    # The function behind @@, which keeps the planner off the word index: that spans every namespace.
    return _statement(totals, f"{where} AND ts_match_vq(m.lexemes, %(seeds)s::tsquery)", "0", limit)


@lru_cache(maxsize=256)
def cached(where: str, limit: int, namespace: str) -> str:
    """Read only what the word index finds. Also takes messages, average_length, and holders for each term."""
    totals = "SELECT %(messages)s::float8 AS messages, %(average_length)s::float8 AS average_length"
    where = fragments.with_namespace_shown(where, namespace)
    holders = "(%(holders)s::bigint[])[array_position(%(terms)s::text[], term.lexeme)]"
    return _statement(totals, f"{where} AND m.lexemes @@ %(seeds)s::tsquery", holders, limit)


def _statement(totals: str, scored: str, known_holders: str, limit: int) -> str:
    return f"""
WITH totals AS MATERIALIZED ({totals}
), occurrences AS (
    SELECT m.thread_id, m.seq, m.created_at, length(m.lexemes) AS length,
           coalesce(cardinality(term.positions), 1)::float8 AS times,
           greatest({known_holders}, count(*) OVER (PARTITION BY term.lexeme COLLATE "C"))::float8 AS holders
    FROM pgmemory.messages m,
         -- The message's lexemes, less those that the query lacks.
         unnest(ts_delete(m.lexemes, tsvector_to_array(ts_delete(m.lexemes, %(terms)s::text[])))) term
    WHERE {scored}
)
SELECT sum(
           ln(1 + (greatest(t.messages - o.holders, 0) + 0.5) / (o.holders + 0.5))
           * o.times * {K1 + 1}
           / (o.times + {K1} * ({1 - B} + {B} * o.length / greatest(t.average_length, 1)))
       )::real AS score,  -- Rounded, so that the order of adding breaks no ties.
       o.thread_id, o.seq, count(*) OVER ()
FROM occurrences o, totals t
GROUP BY o.thread_id, o.seq, o.created_at
ORDER BY score DESC, o.created_at DESC, o.thread_id, o.seq DESC
LIMIT {limit}"""


def any_of(terms: Iterable[str]) -> str:
    """The tsquery that matches any of these lexemes."""
    return " | ".join("'" + term.replace("\\", "\\\\").replace("'", "''") + "'" for term in terms)


def rarest(holders: Mapping[str, int], at_least: float, at_most: float) -> list[str]:
    """The rarest terms: as many as `at_most` messages hold between them, or more to reach `at_least`."""
    chosen, total = [], 0
    for term in sorted(holders, key=holders.__getitem__):
        if total >= at_least and total + holders[term] > at_most:
            break
        chosen.append(term)
        total += holders[term]
    return chosen
