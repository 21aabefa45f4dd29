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
_SPAN = 32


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
), matches AS MATERIALIZED (
    SELECT thread_id, seq, holds, nearest.distance, context, %(w_vector)s * vector AS vector,
           CASE WHEN nearest.distance IS NULL THEN %(w_unmeasured)s ELSE %(w_keyword)s END * keyword AS keyword
    FROM (
        SELECT thread_id COLLATE "C", seq, sum(keyword) AS keyword, sum(vector) AS vector, sum(context) AS context,
               max(holds) AS holds, min(distance) AS distance
        FROM (SELECT thread_id COLLATE "C", seq, {_scaled(size)}, 0, 0::float8, holds, NULL::float8
              FROM unnest({_BY_WORDS}) AS by_words (score, thread_id, seq, holds)
              UNION ALL
              SELECT thread_id, seq, 0, {_scaled(size)}, 0, NULL, distance
              FROM (SELECT *, 1 - distance AS score FROM by_meaning WHERE distance IS NOT NULL) similar_ones
              {_in_short_periods(where, size) if dated else ""}
        ) AS listed (thread_id, seq, keyword, vector, context, holds, distance)
        WHERE (SELECT complete FROM verdict) GROUP BY 1, 2
    ) ranked, LATERAL ({_distance(vector, "holds IS NOT NULL")}) nearest (distance)
), spans AS (
    -- Matches that lie close together share one lookup of the turns around them.
    SELECT thread_id, min(seq) AS first, max(seq) AS last, array_agg(seq) AS seqs, array_agg(holds) AS holds,
           array_agg(keyword) AS keyword, array_agg(vector) AS vector, array_agg(context) AS context,
           array_agg(distance) AS distance, max(max(keyword + vector)) OVER (PARTITION BY thread_id) AS threads_best
    FROM matches GROUP BY thread_id, seq / {_SPAN}
), turns AS (
    SELECT DISTINCT ON (s.thread_id, seq) s.thread_id, turn.*, at, keyword[at], vector[at], holds[at], distance[at],
           coalesce(context[at], 0) AS dated, threads_best
    FROM spans s, LATERAL (
        SELECT m.seq, m.created_at, m.user_id, {where} AS passes, m.content <> '' AS has_text,
               m.content = %(query)s AS is_query, m.role = 'user' AS is_users, m.role = 'assistant' AS is_reply,
               hashtext(m.role || ' ' || coalesce(m.sent_from, '')) AS speaker, {_MERE_QUESTION} AS is_question,
               m.seq = ANY(s.seqs) AND {_ASKS} AS asks, octet_length(m.content) < 30 AS is_brief,
               CASE WHEN octet_length(m.content) <= 1000 THEN length(m.lexemes) END AS stems,
               CASE WHEN m.sent_from = ANY(%(first_senders)s::text[]) THEN %(w_sender)s
                    WHEN m.sent_from = ANY(%(later_senders)s::text[]) THEN (1 + %(w_sender)s) / 2
                    ELSE 1 END AS by_sender
        {_IN_SPANS_THREAD} AND m.seq >= (SELECT coalesce((
            -- By order, because seq has gaps. Under row security, a bare coalesce is no index condition.
            SELECT m.seq {_IN_SPANS_THREAD} AND m.seq < s.first ORDER BY m.seq DESC OFFSET 1 LIMIT (SELECT 1)), 0))
        ORDER BY m.seq LIMIT s.last - s.first + 5
    ) turn, LATERAL (SELECT array_position(s.seqs, seq)) match (at)
    ORDER BY s.thread_id, seq, at
), weighed AS (
    SELECT *, distance <= %(farthest)s OR {_HOLDS_ENOUGH} AS is_related,
           -- The best match of all is never discounted: the assistant may be the only one to have said it.
           CASE WHEN is_reply AND (%(w_assistant)s > 1 OR keyword + vector >= ({_BEST_MATCH}) IS NOT TRUE)
                THEN %(w_assistant)s ELSE 1 END AS by_role
    FROM turns
), beside AS (
    SELECT *, lag(offer, 2) OVER talk AS two_before, lag(offer) OVER talk AS before,
           lead(offer) OVER talk AS after, lead(offer, 2) OVER talk AS two_after
    FROM (SELECT *, CASE WHEN keyword + vector > 0 THEN {_OFFER} END AS offer
          FROM weighed ORDER BY thread_id, seq) offering
    WINDOW talk AS (PARTITION BY thread_id ORDER BY seq)
), described AS (
    SELECT thread_id, seq, created_at, user_id, speaker, coalesce(keyword, 0) AS keyword, coalesce(vector, 0) AS vector,
           dated + shares + %(w_thread)s * threads_best AS context, holds, distance,
           holds IS NOT NULL AS by_words, has_text, is_query, is_users AND NOT is_question AS tells,
           is_related OR before[3] <> speaker AND to_next > 0 OR after[3] <> speaker AND %(w_previous)s > 0
               {"OR dated > 0 AND (%(only_dated)s OR %(farthest)s >= 2)" if dated else ""} AS related,
           by_sender, {_DATE_BOOST if dated else "1::float8"} AS by_date, by_role,
           CASE WHEN is_question THEN %(w_question)s ELSE 1 END AS by_question,
           CASE WHEN before[2] IS NOT NULL AND to_next > 0 OR holds = {Holds.ALL} THEN 1
                ELSE 1 - (1 - %(w_short)s) * greatest({ENOUGH_STEMS} - stems, 0) / {ENOUGH_STEMS} END AS by_length
    FROM (SELECT *, {_TO_NEXT} AS to_next, {_SHARES} AS shares FROM beside) shared
    WHERE passes AND (at IS NOT NULL OR shares > 0) ORDER BY thread_id
), boosted AS (
    SELECT *, own_boost * by_thread AS boost, (keyword + vector + context) * (own_boost * by_thread) AS score,
           {_GROUNDS if recalling else "NULL::text"} AS grounds
    FROM (
        SELECT *, CASE WHEN row_number() OVER (
            PARTITION BY thread_id, is_query ORDER BY (keyword + vector + context) * own_boost DESC, seq DESC
        ) > 1 THEN %(w_same_thread)s ELSE 1 END AS by_thread
        FROM (SELECT *, by_sender * by_date * by_role * by_question * by_length AS own_boost FROM described) own) placed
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

_BY_WORDS = "%(scores)b::float8[], %(threads)b::text[], %(seqs)b::bigint[], %(holds)b::int[]"
_IN_SPANS_THREAD = f"""FROM pgmemory.messages m
    WHERE m.namespace = %(namespace)s AND m.thread_id = s.thread_id AND {fragments.live()}"""
_BEST_MATCH = f"""
    SELECT keyword + vector FROM (SELECT * FROM matches ORDER BY keyword + vector DESC OFFSET 0) top,
        {fragments.message_at("top")} WHERE m.content <> %(query)s LIMIT 1"""

# What a match offers the turns around it: its score; its speaker, if it asks; and again, if it makes another
# speaker's turn related. "Got it." is near "thanks", and says nothing of the turn before it.
_OFFER = """ARRAY[(keyword + vector) * by_role, CASE WHEN asks THEN speaker END,
    CASE WHEN is_related AND (holds IS NOT NULL OR NOT (is_reply AND is_brief) OR asks) THEN speaker END]"""
_TO_NEXT = "CASE WHEN before[2] IS NULL THEN %(w_next)s ELSE %(w_answer)s END"
# People send several messages in a row, so an answer may come one later.
_SHARES = f"""coalesce(before[1] * {_TO_NEXT}, 0) + coalesce(after[1] * %(w_previous)s, 0)
    + coalesce(two_before[1] * CASE WHEN two_before[2] <> speaker THEN %(w_answer)s * 2 / 3 ELSE %(w_two_away)s END, 0)
    + coalesce(two_after[1] * %(w_two_away)s, 0)"""

_HOLDS_ENOUGH = f"(holds >= %(sure)s OR holds >= {Holds.MUCH} AND (distance > %(widest)s) IS NOT TRUE)"
# Why a message bears on the query, as `explaining` words it. A tool call never has a vector, so it has to hold enough.
_GROUNDS = f"""CASE WHEN distance <= %(farthest)s THEN 'near'
    WHEN {_HOLDS_ENOUGH} OR by_words AND has_text AND distance IS NULL THEN 'words'
    WHEN tells AND distance <= %(widest)s THEN 'told' WHEN by_sender > 1 THEN 'sender'
    WHEN related THEN CASE WHEN by_date > 1 AND %(only_dated)s THEN 'period' ELSE 'beside' END END"""

# Lengths are in bytes, which are known without fetching a long text from TOAST. LIKE spares most texts the rest.
_HAS_MARK = """m.content COLLATE "C" LIKE ANY('{%%?%%,%%？%%,%%؟%%}')"""
_ASKS = f"""octet_length(m.content) < 2000 AND {_HAS_MARK} AND m.content COLLATE "C" ~ '[?]([^0-9A-Za-z]|$)|[？؟]'"""
# A longer message that ends in a question mostly tells something first.
_MERE_QUESTION = rf"""octet_length(m.content) < 150 AND {_HAS_MARK}
    AND right(rtrim(m.content, E' \r\n'), 1) IN ('?', '？', '؟')"""

_PERIODS = """unnest(%(period_starts)s::timestamptz[], %(period_ends)s::timestamptz[], %(period_loose)s::boolean[])
    AS period (starts, ends, loose)"""

# People tell of an event in the days after it; the time before allows for a zone that is not known.
_DATE_BOOST = f"""CASE
    WHEN created_at <@ (SELECT range_agg(tstzrange(starts, ends)) FROM {_PERIODS}) THEN %(w_date)s
    WHEN created_at <@ (
        SELECT range_agg(tstzrange(starts - %(zone_slack)s, ends + interval '168 hours')) FROM {_PERIODS}
        WHERE loose
    ) THEN (1 + 2 * %(w_date)s) / 3
    ELSE 1 END"""


def _scaled(size: int) -> str:
    """The best gets 1. The last gets 0, if the ranking was cut off there."""
    floor = f"least(min(score) OVER (), CASE WHEN count(*) OVER () < {size} THEN 0 END)"
    return f"coalesce((score - {floor}) / nullif(max(score) OVER () - {floor}, 0), 1)"


def _in_short_periods(where: str, size: int) -> str:
    return f"""UNION ALL
    SELECT thread_id, seq, 0, 0, {DATED_CONTEXT}, NULL, NULL
    FROM (
        SELECT *, count(*) OVER () AS crowd FROM (
            SELECT said.* FROM {_PERIODS}, LATERAL (
                SELECT m.thread_id, m.seq FROM pgmemory.messages m
                WHERE {where} AND {fragments.conversation()}  -- Lets one thread use the index on time too.
                  AND m.created_at >= period.starts AND m.created_at < period.ends OFFSET 0
            ) said LIMIT {size + 1}
        ) sample
    ) dated WHERE crowd <= {size} OR %(only_dated)s"""


def _distance(vector: VectorNames | None, wanted: str = "true") -> str:
    """To the message at `ranked`, if that has none yet."""
    if vector is None:
        return "SELECT NULL::float8"
    return f"""SELECT coalesce(ranked.distance, (
        SELECT min(embedding {vector.distance} %(vector)b::{vector.type}) FROM pgmemory.embeddings
        WHERE {wanted} AND namespace = %(namespace)s AND thread_id = ranked.thread_id AND seq = ranked.seq
          AND model = %(model)s AND dimensions = %(dimensions)s)) OFFSET 0"""


# The factors of a boost, by the names of their weights.
BOOSTS = ("sender", "date", "assistant", "question", "short", "same_thread")
