"""Statements that rank messages by their words, with BM25.

Both give rows of (score, thread_id, seq, how many messages were scored), best first. Their parameters
are the filters', terms (the query's lexemes) and seeds (a tsquery: the messages to score).
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache


@lru_cache(maxsize=256)
def counted(where: str, limit: int) -> str:
    """Read the whole scope, which is also what a word's rarity is measured in."""
    totals = f"""
    SELECT count(*)::float8 AS messages, avg(length(m.lexemes))::float8 AS average_length
    FROM pgmemory.messages m WHERE {where}"""
    # The function behind @@, which keeps the planner off the word index: that spans every namespace.
    return _statement(totals, f"{where} AND ts_match_vq(m.lexemes, %(seeds)s::tsquery)", "0", limit)


@lru_cache(maxsize=256)
def cached(where: str, limit: int) -> str:
    """Read only what the word index finds. Also takes messages, average_length, and frequencies for each term."""
    totals = "SELECT %(messages)s::float8 AS messages, %(average_length)s::float8 AS average_length"
    frequencies = "(%(frequencies)s::bigint[])[array_position(%(terms)s::text[], term.lexeme)]"
    return _statement(totals, f"{where} AND m.lexemes @@ %(seeds)s::tsquery", frequencies, limit)


def _statement(totals: str, scored: str, known_frequencies: str, limit: int) -> str:
    return f"""
WITH totals AS MATERIALIZED ({totals}
), occurrences AS (
    SELECT m.thread_id, m.seq, m.created_at, length(m.lexemes) AS length,
           coalesce(cardinality(term.positions), 1)::float8 AS term_frequency,
           greatest({known_frequencies}, count(*) OVER (PARTITION BY term.lexeme COLLATE "C"))::float8
               AS document_frequency
    FROM pgmemory.messages m,
         -- The message's lexemes, less those that the query lacks.
         unnest(ts_delete(m.lexemes, tsvector_to_array(ts_delete(m.lexemes, %(terms)s::text[])))) term
    WHERE {scored}
)
-- Rounded, so that the order of adding breaks no ties.
SELECT sum(pgmemory._bm25(o.term_frequency, o.document_frequency, t.messages, o.length, t.average_length))::real
    AS score, o.thread_id, o.seq, count(*) OVER ()
FROM occurrences o, totals t
GROUP BY o.thread_id, o.seq, o.created_at
ORDER BY score DESC, o.created_at DESC, o.thread_id, o.seq DESC
LIMIT {limit}"""


def any_of(terms: Iterable[str]) -> str:
    """The tsquery that matches any of these lexemes."""
    return " | ".join("'" + term.replace("\\", "\\\\").replace("'", "''") + "'" for term in terms)


def rarest(frequencies: Mapping[str, int], at_least: float, at_most: float) -> list[str]:
    """The rarest terms: as many as `at_most` messages hold between them, or more to reach `at_least`."""
    chosen, total = [], 0
    for term in sorted(frequencies, key=frequencies.__getitem__):
        if total >= at_least and total + frequencies[term] > at_most:
            break
        chosen.append(term)
        total += frequencies[term]
    return chosen
