"""The statement that fuses the rankings by words and by meaning, with each match's context."""

from functools import lru_cache
from typing import NamedTuple

from pgmemory.db.session import VectorNames
from pgmemory.queries.base import fragments
from pgmemory.queries.facts import sources
from pgmemory.search.bm25 import Holds
from pgmemory.search.later_turns import with_later_turns

# How many of each ranking are fused, unless more hits are asked for.
CANDIDATES = 100
# The context of each message in a named period that holds few, or that is all that is asked for:
# "what did we do on 8 May?" shares no word.
DATED_CONTEXT = 0.1
# A message of this many stems is not short.
ENOUGH_STEMS = 6


class ForRecall(NamedTuple):
    facts: str  # the condition for those that are in reach
    # To explain one: an expression for why it may not give `m`. That, and what has no grounds, is then given too.
    excluded: str = ""


NOTHING_NEAR = "SELECT true, NULL::float8, NULL::text, NULL::bigint"


@lru_cache(maxsize=256)
def fusion(
    nearest: str, *, where: str, limit: int, vector: VectorNames | None, dated: bool, recall: ForRecall | None
) -> str:
    """Rows of (complete, score, keyword, vector, context, boost, distance, BOOSTS, outdated, grounds, *message).

    `nearest` is a statement of `search.nearest` for thread_id and seq. If it gives up, so does this one.

    It takes the filters' parameters; the keyword ranking as four arrays (scores, threads, seqs, holds); each weight
    as w_NAME, and w_unmeasured, which is w_keyword for a message that has no vector; query, first_senders and
    later_senders; the `Limits`; with `vector`, the query's vector, model and dimensions; and if `dated`,
    period_starts, period_ends, period_loose, zone_slack and only_dated.

    A hit is within `farthest`, or has no vector and matches by words. For a `recall`, it has to have `_GROUNDS`.
    """
    size, recalling = max(limit, CANDIDATES), recall is not None
    passes = "%(farthest)s::float8 IS NULL OR coalesce(nearest.distance <= %(farthest)s, by_words)"
    best, steps, given, outdated, grounds = "best", "", where, "false", "best.grounds"
    if recall is not None and recall.excluded:
        grounds = f"coalesce({recall.excluded}, grounds)"
    elif recall is not None:
        given += f" AND NOT {fragments.FORGOTTEN}"
        if vector:
            best, steps = "with_later", with_later_turns(vector)
        cited = f"{best} hit, {fragments.message_at('hit')}"
        outdated = f"(m.thread_id, m.id) IN ({sources.outdated(cited, recall.facts)})"
    return f"""
WITH by_meaning (complete, distance, thread_id, seq) AS MATERIALIZED ({nearest}
), verdict AS MATERIALIZED (
    SELECT bool_and(complete) AS complete FROM by_meaning
), matches AS (
    SELECT thread_id COLLATE "C", seq, sum(keyword) AS keyword, sum(vector) AS vector,
           max(holds) AS holds, min(distance) AS distance
    FROM (SELECT thread_id COLLATE "C", seq, {_scaled(size)}, 0, holds, NULL::float8
          FROM unnest(%(scores)b::float8[], %(threads)b::text[], %(seqs)b::bigint[], %(holds)b::int[])
              AS by_words (score, thread_id, seq, holds)
          UNION ALL
          SELECT thread_id, seq, 0, {_scaled(size)}, NULL, distance
          FROM (SELECT *, 1 - distance AS score FROM by_meaning WHERE distance IS NOT NULL) similar_ones
    ) AS ranked (thread_id, seq, keyword, vector, holds, distance)
    WHERE (SELECT complete FROM verdict)
    GROUP BY 1, 2
), measured AS (
    SELECT thread_id, seq, holds, nearest.distance, %(w_vector)s * vector AS vector,
           CASE WHEN nearest.distance IS NULL THEN %(w_unmeasured)s ELSE %(w_keyword)s END * keyword AS keyword,
           nearest.distance <= %(farthest)s OR {_HOLDS_ENOUGH.format("nearest.distance")} AS related
    FROM matches ranked, LATERAL ({_distance(vector)}) nearest (distance)
), weighed AS MATERIALIZED (
    -- The best match of all is never discounted: the assistant may be the only one to have said it.
    SELECT hit.*, onward.*,
           CASE WHEN onward.is_reply AND (%(w_assistant)s > 1 OR hit.keyword + hit.vector
                     < max(hit.keyword + hit.vector) FILTER (WHERE NOT onward.is_query) OVER ())
                THEN %(w_assistant)s ELSE 1 END AS role_boost
    FROM measured hit, LATERAL ({_turns(">=", "ASC", 3)}) onward
), shares AS (
    SELECT thread_id, seq, keyword, vector, 0::float8 AS context, holds, distance, related, role_boost,
           false AS answers
    FROM weighed
    UNION ALL
    SELECT hit.thread_id, near.seq, 0, 0, (hit.keyword + hit.vector) * hit.role_boost * near.share, NULL, NULL,
           hit.related AND near.speaker <> hit.speakers[1] AND (hit.holds IS NOT NULL OR NOT hit.is_filler),
           NULL, hit.asks AND near.seq = hit.seqs[2]
    FROM weighed hit,
         LATERAL ({_turns("<", "DESC", 2)}) back,
         unnest(ARRAY[back.seqs[1], hit.seqs[2], back.seqs[2], hit.seqs[3]],
                ARRAY[%(w_previous)s, CASE WHEN hit.asks THEN %(w_answer)s ELSE %(w_next)s END, %(w_two_away)s,
                      -- People send several messages in a row, so an answer may come one later.
                      CASE WHEN hit.asks AND hit.speakers[3] <> hit.speakers[1] THEN %(w_answer)s * 2 / 3
                           ELSE %(w_two_away)s END]::float8[],
                ARRAY[back.speakers[1], hit.speakers[2]]) AS near (seq, share, speaker)
    WHERE near.seq IS NOT NULL AND near.share > 0 AND hit.keyword + hit.vector > 0
    {_in_short_periods(where, size) if dated else ""}
), parts AS (
    SELECT thread_id, seq, sum(keyword) AS keyword, sum(vector) AS vector, max(holds) AS holds,
           min(distance) AS distance, bool_or(related) AS related, max(role_boost) AS role_boost,
           bool_or(answers) AS answers,
           sum(context) + %(w_thread)s * max(sum(keyword + vector)) OVER (PARTITION BY thread_id) AS context
    FROM shares GROUP BY thread_id, seq
), described AS (
    SELECT parts.*, m.created_at, m.user_id, m.sent_from, holds IS NOT NULL AS by_words, m.content <> '' AS has_text,
           m.role = 'user' AND NOT ({_MERE_QUESTION}) AS tells, m.content = %(query)s AS is_query,
           boosts.*, by_sender * by_date * by_role * by_question * by_length AS own_boost
    FROM parts, {fragments.message_at("parts")}, LATERAL (
        SELECT CASE WHEN m.sent_from = ANY(%(first_senders)s::text[]) THEN %(w_sender)s
                    WHEN m.sent_from = ANY(%(later_senders)s::text[]) THEN (1 + %(w_sender)s) / 2
                    ELSE 1 END,
               {_DATE_BOOST if dated else "1"},
               coalesce(role_boost, CASE WHEN m.role = 'assistant' THEN %(w_assistant)s ELSE 1 END),
               CASE WHEN {_MERE_QUESTION} THEN %(w_question)s ELSE 1 END,
               CASE WHEN answers OR holds = {Holds.ALL} OR octet_length(m.content) > 1000 THEN 1
                    ELSE 1 - (1 - %(w_short)s) * greatest({ENOUGH_STEMS} - length(m.lexemes), 0) / {ENOUGH_STEMS} END
        OFFSET 0) boosts (by_sender, by_date, by_role, by_question, by_length)
    WHERE {where}
), boosted AS MATERIALIZED (
    SELECT *, own_boost * by_thread AS boost, (keyword + vector + context) * (own_boost * by_thread) AS score,
           {_GROUNDS if recalling else "NULL::text"} AS grounds
    FROM (
        SELECT *, CASE WHEN row_number() OVER (
            PARTITION BY thread_id, is_query ORDER BY (keyword + vector + context) * own_boost DESC, seq DESC
        ) > 1 THEN %(w_same_thread)s ELSE 1 END AS by_thread FROM described) placed
), best AS MATERIALIZED (
    -- Sorted first, so that a neighbour's distance is measured only until there are enough hits.
    SELECT ranked.*, nearest.distance AS measure
    FROM (SELECT * FROM boosted {"WHERE grounds IS NOT NULL" if recall and not recall.excluded else ""}
          ORDER BY {_BEST_FIRST} OFFSET 0) ranked,
         LATERAL ({_distance(vector)}) nearest (distance)
    {"" if recalling else f"WHERE {passes}"}
    ORDER BY {_BEST_FIRST} LIMIT {limit}
){steps}
SELECT verdict.complete, best.score, best.keyword, best.vector, best.context, best.boost, best.measure,
       ARRAY[by_sender, by_date, by_role, by_question, by_length, by_thread]::float8[], {outdated},
       {grounds}, {fragments.MESSAGE_COLUMNS}
FROM verdict LEFT JOIN ({best} best JOIN {fragments.message_at("best")} ON {given}) ON true
ORDER BY best.score DESC, best.created_at DESC, best.thread_id, best.seq DESC"""


_BEST_FIRST = "score DESC, created_at DESC, thread_id, seq DESC"

_HOLDS_ENOUGH = f"(holds >= %(sure)s OR holds >= {Holds.MUCH} AND ({{}} > %(widest)s) IS NOT TRUE)"
# Why a message bears on the query, as `explaining` words it. A tool call never has a vector, so it has to hold enough.
_GROUNDS = f"""CASE WHEN distance <= %(farthest)s THEN 'near'
    WHEN {_HOLDS_ENOUGH.format("distance")} OR by_words AND has_text AND distance IS NULL THEN 'words'
    WHEN tells AND distance <= %(widest)s THEN 'told' WHEN by_sender > 1 THEN 'sender'
    WHEN related THEN CASE WHEN by_date > 1 AND %(only_dated)s THEN 'period' ELSE 'beside' END END"""

# Lengths are in bytes, which are known without fetching a long text from TOAST.
_ASKS = """octet_length(m.content) < 2000 AND m.content COLLATE "C" ~ '[?]([^0-9A-Za-z]|$)|[？؟]'"""
# A longer message that ends in a question mostly tells something first.
_MERE_QUESTION = r"octet_length(m.content) < 150 AND right(rtrim(m.content, E' \r\n'), 1) IN ('?', '？', '؟')"

_PERIODS = """unnest(%(period_starts)s::timestamptz[], %(period_ends)s::timestamptz[], %(period_loose)s::boolean[])
    AS period (starts, ends, loose)"""

# People tell of an event in the days after it; the time before allows for a zone that is not known.
_DATE_BOOST = f"""CASE
    WHEN m.created_at <@ (SELECT range_agg(tstzrange(starts, ends)) FROM {_PERIODS}) THEN %(w_date)s
    WHEN m.created_at <@ (
        SELECT range_agg(tstzrange(starts - %(zone_slack)s, ends + interval '168 hours')) FROM {_PERIODS}
        WHERE loose
    ) THEN (1 + 2 * %(w_date)s) / 3
    ELSE 1 END"""


def _scaled(size: int) -> str:
    """The best gets 1. The last gets 0, if the ranking was cut off there."""
    floor = f"least(min(score) OVER (), CASE WHEN count(*) OVER () < {size} THEN 0 END)"
    return f"coalesce((score - {floor}) / nullif(max(score) OVER () - {floor}, 0), 1)"


def _turns(comparison: str, direction: str, count: int) -> str:
    """The live messages on one side of `hit`, nearest first. By order, because seq has gaps."""
    return f"""
        SELECT array_agg(seq) AS seqs, array_agg(speaker) AS speakers, bool_or(asks) AS asks,
               bool_or(is_reply) AS is_reply, bool_or(is_query) AS is_query, bool_or(is_filler) AS is_filler
        FROM (
            SELECT m.seq, m.role || ' ' || coalesce(m.sent_from, '') AS speaker, m.seq = hit.seq AND {_ASKS} AS asks,
                   m.seq = hit.seq AND m.role = 'assistant' AS is_reply,
                   m.seq = hit.seq AND m.content = %(query)s AS is_query,
                   -- "Got it." is near "thanks", and says nothing of the turn before it.
                   m.seq = hit.seq AND m.role = 'assistant' AND octet_length(m.content) < 30
                   AND NOT ({_ASKS}) AS is_filler
            FROM pgmemory.messages m
            WHERE m.namespace = %(namespace)s AND m.thread_id = hit.thread_id AND m.seq {comparison} hit.seq
              AND {fragments.live()}
            ORDER BY m.seq {direction} LIMIT (SELECT {count})
        ) nearest"""


def _in_short_periods(where: str, size: int) -> str:
    return f"""UNION ALL
    SELECT thread_id, seq, 0, 0, {DATED_CONTEXT}, NULL, NULL, %(only_dated)s OR %(farthest)s >= 2, NULL, false
    FROM (
        SELECT *, count(*) OVER () AS crowd FROM (
            SELECT said.* FROM {_PERIODS}, LATERAL (
                SELECT m.thread_id, m.seq FROM pgmemory.messages m
                WHERE {where} AND {fragments.conversation()}  -- Lets one thread use the index on time too.
                  AND m.created_at >= period.starts AND m.created_at < period.ends OFFSET 0
            ) said LIMIT {size + 1}
        ) sample
    ) dated WHERE crowd <= {size} OR %(only_dated)s"""


def _distance(vector: VectorNames | None) -> str:
    """To the message at `ranked`, if that has none yet."""
    if vector is None:
        return "SELECT NULL::float8"
    return f"""SELECT coalesce(ranked.distance, (
        SELECT min(embedding {vector.distance} %(vector)b::{vector.type}) FROM pgmemory.embeddings
        WHERE namespace = %(namespace)s AND thread_id = ranked.thread_id AND seq = ranked.seq
          AND model = %(model)s AND dimensions = %(dimensions)s)) OFFSET 0"""


# The factors of a boost, by the names of their weights.
BOOSTS = ("sender", "date", "assistant", "question", "short", "same_thread")
