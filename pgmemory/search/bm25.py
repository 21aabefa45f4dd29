"""Statements that rank messages by their words, with BM25.

Each gives one row: a `Ranking`. They take the filters' parameters, and the query's `RareWords`.
"""

from collections.abc import Iterable, Mapping
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from pgmemory.queries.base import fragments
from pgmemory.queries.indexing import words

# A text that holds this much of the query's words, weighted by their rarity, holds much of it.
SHARE_OF_QUERY = 0.5
MAX_LISTED_SENDERS = 200
# The assistant's messages crowd others out if they are this much longer, on average over a sample.
LONGER = 1.25
SAMPLE = 256

# Somebody has sent as `name`. A tool's results bear its name too, and it is no speaker.
IS_SPEAKER = """EXISTS (
    SELECT FROM (SELECT role FROM pgmemory.messages WHERE namespace = %(namespace)s AND sent_from = name COLLATE "C"
                 LIMIT (SELECT 20)) sent WHERE role NOT IN ('tool', 'function'))"""

_RARE = f"{fragments.terms('%(rare)s')} AS rare, {fragments.terms('%(codes)s')} AS codes"


class Holds(IntEnum):
    """How much of the query's words a message holds."""

    SOME = 0
    MUCH = 1  # a rare one, or much of them by their rarity
    ALL = 2  # or a code among them


class Ranking(NamedTuple):
    """The best messages, as parallel lists, and what scoring them showed about the query's terms."""

    scores: list[float]
    threads: list[str]
    seqs: list[int]
    holds: list[int]
    scored: int
    rarities: list[float]  # the inverse document frequency of each term
    rare_terms: int  # the query's rare words that some message holds


class Statistics(NamedTuple):
    """What a search has to know before it can embed its query, and plan."""

    terms: list[str]
    frequencies: list[int]
    messages: int | None  # in the namespace, when its words were counted
    average_length: float | None
    senders: list[str | None]  # None for a tool
    scored_whole: bool
    sampled: int
    long_replies: bool


@lru_cache(maxsize=256)
def first_pass(where: str, guard: str, limit: int, *, indexed: bool) -> str:
    """`Statistics` for %(query)s, then a `Ranking` if %(by_words)s and the scope is small or has no word counts.

    That ranking reads the whole scope, which is also what a word's rarity is measured in.
    """
    # Without an index, a filter may have to read the namespace to find its sample.
    sampled, size = (where, words.SCORED_ROWS + 1) if indexed else ("m.namespace = %(namespace)s", SAMPLE)
    wanted = "(SELECT scored_whole AND %(by_words)s AND cardinality(terms) > 0 FROM statistics)"
    totals = "SELECT count(*)::float8 AS messages, avg(length)::float8 AS average_length FROM scanned"
    return f"""
WITH RECURSIVE senders (name) AS (
    -- One step along the index for each sender, however many messages each has sent.
    SELECT ''::text COLLATE "C"
    UNION ALL
    SELECT (SELECT sent_from FROM pgmemory.messages
            WHERE namespace = %(namespace)s AND sent_from > senders.name ORDER BY sent_from LIMIT 1)
    FROM senders WHERE name IS NOT NULL
), asked AS MATERIALIZED (
    SELECT {fragments.terms("%(query)s")} AS terms, {_RARE},
           '{{}}'::bigint[] AS frequencies
), sample AS (
    SELECT count(*) AS size, avg(length) FILTER (WHERE role = 'assistant') AS replies,
           avg(length) FILTER (WHERE role = 'user') AS requests
    FROM (SELECT m.role, nullif(octet_length(m.content), 0) AS length
          FROM pgmemory.messages m WHERE {sampled} LIMIT {size}) m
), statistics AS MATERIALIZED (
    SELECT asked.terms,
           ARRAY(SELECT coalesce((SELECT message_count FROM pgmemory.word_stats
                                  WHERE namespace = %(namespace)s AND word = term COLLATE "C"), 0)
                 FROM unnest(asked.terms) term WHERE n.message_count IS NOT NULL) AS frequencies,
           n.message_count, n.average_length,
           ARRAY(SELECT CASE WHEN {IS_SPEAKER} THEN name END FROM senders WHERE name <> '' LIMIT {MAX_LISTED_SENDERS})
               AS senders,
           n.message_count IS NULL OR {"sample.size < " + str(size) if indexed else "false"} AS scored_whole,
           sample.size, coalesce(sample.replies > {LONGER} * sample.requests, false) AS long_replies
    FROM sample, asked LEFT JOIN pgmemory.namespaces n ON n.namespace = %(namespace)s
    WHERE {guard}
), {_steps(totals, f"{wanted} AND {where}", limit)}
SELECT * FROM statistics, ranking"""


@lru_cache(maxsize=256)
def by_index(where: str, limit: int) -> str:
    """Score only the messages that match %(seeds)s. Also takes the `Statistics`' first four fields."""
    totals = "SELECT %(messages)s::float8 AS messages, %(average_length)s::float8 AS average_length"
    return f"""
WITH asked AS MATERIALIZED (
    SELECT %(terms)s::text[] AS terms, {_RARE}, %(frequencies)s::bigint[] AS frequencies
), {_steps(totals, f"{where} AND m.lexemes @@ %(seeds)s::tsquery", limit)}
SELECT * FROM ranking"""


def _steps(totals: str, scored: str, limit: int) -> str:
    """From the step `asked` (terms, rare, codes, frequencies) to the step `ranking`."""
    terms, any_word = "(SELECT terms FROM asked)", f"(SELECT {fragments.any_word('terms')} FROM asked)"
    # No stored lexeme has a weight, and one that has no position matches every weight.
    any_unplaced = f"(SELECT {fragments.any_word('terms', ':B')} FROM asked)"
    return f"""scanned AS MATERIALIZED (
    -- The message's lexemes, less those that the query lacks. The quick way loses those that have no position.
    SELECT thread_id, seq, created_at, length(words) AS length,
           CASE WHEN NOT words @@ {any_word} THEN NULL
                WHEN words @@ {any_unplaced} THEN ts_delete(words, tsvector_to_array(ts_delete(words, {terms})))
                ELSE ts_filter(setweight(words, 'A', {terms}), '{{a}}') END AS held
    -- A copy, so that a long one is fetched from TOAST only once.
    FROM (SELECT m.thread_id, m.seq, m.created_at, setweight(m.lexemes, 'D', '{{}}') AS words
          FROM pgmemory.messages m WHERE {scored} OFFSET 0) m
), totals AS MATERIALIZED ({totals}
), occurrences AS MATERIALIZED (
    SELECT thread_id, seq, created_at, length, (term).lexeme COLLATE "C" AS term,
           coalesce(cardinality((term).positions), 1)::float8 AS term_frequency
    FROM (SELECT *, unnest(held) AS term FROM scanned WHERE held IS NOT NULL) each_term
), counted AS MATERIALIZED (
    -- As arrays: the planner expects few occurrences, and would join them to their terms by a nested loop.
    SELECT array_agg(frequency ORDER BY term) AS frequencies, array_agg(term ORDER BY term) AS terms,
           array_agg(pgmemory._idf(frequency, messages) ORDER BY term) AS rarities,
           sum(pgmemory._idf(frequency, messages)) AS rarity,
           count(*) FILTER (WHERE frequency > 0 AND term = ANY((SELECT rare FROM asked)::text[])) AS rare_terms
    FROM totals, (
        SELECT term, max(frequency)::float8 AS frequency
        FROM (SELECT term, count(*) AS frequency FROM occurrences GROUP BY term
              UNION ALL SELECT term COLLATE "C", coalesce(frequency, 0)
                        FROM asked, unnest(terms, frequencies) AS known (term, frequency)) both_counts
        GROUP BY term) by_term
), best AS (
    -- Rounded, so that the order of adding breaks no ties.
    SELECT sum(pgmemory._bm25(o.term_frequency, frequency, t.messages, o.length, t.average_length))::real AS score,
           o.thread_id, o.seq, count(*) OVER () AS scored,
           CASE WHEN bool_or(o.term = ANY((SELECT codes FROM asked)::text[]))
                     OR count(*) = (SELECT cardinality(terms) FROM asked) THEN {Holds.ALL}
                WHEN bool_or(o.term = ANY((SELECT rare FROM asked)::text[]))
                     OR sum(pgmemory._idf(frequency, t.messages)) >= {SHARE_OF_QUERY} * (SELECT rarity FROM counted)
                THEN {Holds.MUCH} ELSE {Holds.SOME} END AS holds
    FROM totals t, (
        SELECT *, (SELECT frequencies FROM counted)[array_position((SELECT terms FROM counted), term)] AS frequency
        FROM occurrences OFFSET 0) o
    GROUP BY o.thread_id, o.seq, o.created_at
    ORDER BY score DESC, o.created_at DESC, o.thread_id, o.seq DESC
    LIMIT {limit}
), ranking AS (
    SELECT coalesce(array_agg(score), '{{}}') AS scores, coalesce(array_agg(thread_id), '{{}}') AS threads,
           coalesce(array_agg(seq), '{{}}') AS seqs, coalesce(array_agg(holds), '{{}}') AS holds,
           coalesce(max(scored), 0) AS scored, coalesce((SELECT rarities FROM counted), '{{}}') AS rarities,
           (SELECT rare_terms FROM counted)
    FROM best
)"""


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
