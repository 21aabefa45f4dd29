"""The statement that fuses the rankings by words and by meaning, with each match's context."""

from functools import lru_cache

from pgmemory.db.session import VectorNames
from pgmemory.queries.base import fragments

# How many of each ranking are fused, unless more hits are asked for.
CANDIDATES = 100
# The context of each message in a named period that holds few: "what did we do on 8 May?" shares no word.
DATED_CONTEXT = 0.1

# As the English stemmer leaves them.
_TIME_WORDS = (
    "yesterday today tonight tomorrow ago last next recent week weekend month year "
    "monday tuesday wednesday thursday friday saturday sunday "
    "januari februari march april june juli august septemb octob novemb decemb"
)


NOTHING_NEAR = "SELECT true, NULL::float8, NULL::text, NULL::bigint"


@lru_cache(maxsize=256)
def fusion(
    nearest: str, *, where: str, limit: int, vector: VectorNames | None, dated: bool, recalling: bool
) -> str:
    """Rows of (complete, score, keyword, vector, context, boost, distance, BOOSTS, *message), best first.

    `nearest` is a statement of `search.nearest` for thread_id and seq. If it gives up, so does this one.

    It takes the filters' parameters; the keyword ranking as four arrays (scores, threads, seqs, related); each weight
    as w_NAME; query, first_senders, later_senders, asks_when and farthest; with `vector`, the query's vector, model and
    dimensions; and if `dated`,
    period_starts, period_ends and period_loose.

    A hit is within `farthest`, or has no vector and matches by words. When `recalling`, these pass too: a related
    keyword match, the other speaker's turn beside a related match, and a message of a named sender. A tool call,
    which never has a vector, has to be related.
    """
    size = max(limit, CANDIDATES)
    unmeasured = "by_words AND has_text" if recalling else "by_words"
    passes = f"%(farthest)s::float8 IS NULL OR coalesce(nearest.distance <= %(farthest)s, {unmeasured})"
    given = f"{where} AND NOT {fragments.FORGOTTEN}" if recalling else where
    return f"""
WITH by_meaning (complete, distance, thread_id, seq) AS MATERIALIZED ({nearest}
), verdict AS MATERIALIZED (
    SELECT bool_and(complete) AS complete FROM by_meaning
), matches AS (
    SELECT thread_id COLLATE "C", seq, sum(keyword) AS keyword, sum(vector) AS vector,
           bool_or(by_words) AS by_words, bool_or(related) AS related
    FROM (SELECT thread_id COLLATE "C", seq, {_scaled("keyword", size)}, 0, true, related
          FROM unnest(%(scores)b::float8[], %(threads)b::text[], %(seqs)b::bigint[], %(related)b::boolean[])
              AS by_words (score, thread_id, seq, related)
          UNION ALL
          SELECT thread_id, seq, 0, {_scaled("vector", size)}, false, distance <= %(farthest)s
          FROM (SELECT *, 1 - distance AS score FROM by_meaning WHERE distance IS NOT NULL) similar_ones
    ) AS ranked (thread_id, seq, keyword, vector, by_words, related)
    WHERE (SELECT complete FROM verdict)
    GROUP BY 1, 2
), weighed AS MATERIALIZED (
    -- The best match of all is never discounted: the assistant may be the only one to have said it.
    SELECT hit.*, onward.*,
           CASE WHEN onward.is_reply AND (%(w_assistant)s > 1 OR hit.keyword + hit.vector
                     < max(hit.keyword + hit.vector) FILTER (WHERE NOT onward.is_query) OVER ())
                THEN %(w_assistant)s ELSE 1 END AS role_boost
    FROM matches hit, LATERAL ({_turns(">=", "ASC", 3)}) onward
), shares AS (
    SELECT thread_id, seq, keyword, vector, 0::float8 AS context, by_words, related, role_boost FROM weighed
    UNION ALL
    SELECT hit.thread_id, near.seq, 0, 0, (hit.keyword + hit.vector) * hit.role_boost * near.share, false,
           hit.related AND near.speaker <> hit.speakers[1], NULL
    FROM weighed hit,
         LATERAL ({_turns("<", "DESC", 2)}) back,
         unnest(ARRAY[back.seqs[1], hit.seqs[2], back.seqs[2], hit.seqs[3]],
                ARRAY[%(w_previous)s, CASE WHEN hit.asks THEN %(w_answer)s ELSE %(w_next)s END,
                      %(w_two_away)s, %(w_two_away)s]::float8[],
                ARRAY[back.speakers[1], hit.speakers[2]]) AS near (seq, share, speaker)
    WHERE near.seq IS NOT NULL AND near.share > 0 AND hit.keyword + hit.vector > 0
    {_in_short_periods(where, size) if dated else ""}
), parts AS (
    SELECT thread_id, seq, sum(keyword) AS keyword, sum(vector) AS vector, bool_or(by_words) AS by_words,
           bool_or(related) AS related, max(role_boost) AS role_boost,
           sum(context) + %(w_thread)s * max(sum(keyword + vector)) OVER (PARTITION BY thread_id) AS context
    FROM shares GROUP BY thread_id, seq
), boosted AS MATERIALIZED (
    SELECT parts.*, m.created_at, by_sender > 1 AS is_named, m.content <> '' AS has_text,
           boosts.*, by_sender * by_date * by_role * by_when * by_question AS boost
    FROM parts, {fragments.message_at("parts")}, LATERAL (
        SELECT CASE WHEN m.sent_from = ANY(%(first_senders)s::text[]) THEN %(w_sender)s
                    WHEN m.sent_from = ANY(%(later_senders)s::text[]) THEN (1 + %(w_sender)s) / 2
                    ELSE 1 END,
               {_DATE_BOOST if dated else "1"},
               coalesce(role_boost, CASE WHEN m.role = 'assistant' THEN %(w_assistant)s ELSE 1 END),
               CASE WHEN %(asks_when)s AND ts_match_vq(m.lexemes, '{" | ".join(_TIME_WORDS.split())}')
                    THEN %(w_when)s ELSE 1 END,
               CASE WHEN {_MERE_QUESTION} THEN %(w_question)s ELSE 1 END
        OFFSET 0) boosts (by_sender, by_date, by_role, by_when, by_question)
    WHERE {where}
), best AS (
    -- Sorted first, so that distances are measured only until there are enough hits.
    SELECT ranked.*, nearest.distance
    FROM (SELECT *, (keyword + vector + context) * boost AS score FROM boosted
          {"WHERE related OR is_named OR by_words" if recalling else ""}
          ORDER BY score DESC, created_at DESC, thread_id, seq DESC OFFSET 0) ranked,
         LATERAL ({_distance(vector)}) nearest (distance)
    WHERE {"related OR is_named OR " if recalling else ""}{passes}
    ORDER BY score DESC, created_at DESC, thread_id, seq DESC
    LIMIT {limit}
)
SELECT verdict.complete, best.score, best.keyword, best.vector, best.context, best.boost, best.distance,
       ARRAY[by_sender, by_date, by_role, by_when, by_question]::float8[],
       {fragments.MESSAGE_COLUMNS}
FROM verdict LEFT JOIN (best JOIN {fragments.message_at("best")} ON {given}) ON true
ORDER BY best.score DESC, best.created_at DESC, best.thread_id, best.seq DESC"""


# Lengths are in bytes, which are known without fetching a long text from TOAST.
_ASKS = """octet_length(m.content) < 2000 AND m.content COLLATE "C" ~ '[?]([^0-9A-Za-z]|$)|[？؟]'"""
# A longer message that ends in a question mostly tells something first.
_MERE_QUESTION = r"octet_length(m.content) < 150 AND right(rtrim(m.content, E' \r\n'), 1) IN ('?', '？', '؟')"

_PERIODS = """unnest(%(period_starts)s::timestamptz[], %(period_ends)s::timestamptz[], %(period_loose)s::boolean[])
    AS period (starts, ends, loose)"""

# People tell of an event in the days after it; the day before allows for time zones.
_DATE_BOOST = f"""CASE
    WHEN m.created_at <@ (SELECT range_agg(tstzrange(starts, ends)) FROM {_PERIODS}) THEN %(w_date)s
    WHEN m.created_at <@ (
        SELECT range_agg(tstzrange(starts - interval '24 hours', ends + interval '168 hours')) FROM {_PERIODS}
        WHERE loose
    ) THEN (1 + 2 * %(w_date)s) / 3
    ELSE 1 END"""


def _scaled(name: str, size: int) -> str:
    """The best gets the whole weight. The last gets 0, if the ranking was cut off there."""
    floor = f"least(min(score) OVER (), CASE WHEN count(*) OVER () < {size} THEN 0 END)"
    return f"%(w_{name})s * coalesce((score - {floor}) / nullif(max(score) OVER () - {floor}, 0), 1)"


def _turns(comparison: str, direction: str, count: int) -> str:
    """The live messages on one side of `hit`, nearest first. By order, because seq has gaps."""
    return f"""
        SELECT array_agg(seq) AS seqs, array_agg(speaker) AS speakers, bool_or(asks) AS asks,
               bool_or(is_reply) AS is_reply, bool_or(is_query) AS is_query
        FROM (
            SELECT m.seq, m.role || ' ' || coalesce(m.sent_from, '') AS speaker, m.seq = hit.seq AND {_ASKS} AS asks,
                   m.seq = hit.seq AND m.role = 'assistant' AS is_reply,
                   m.seq = hit.seq AND m.content = %(query)s AS is_query
            FROM pgmemory.messages m
            WHERE m.namespace = %(namespace)s AND m.thread_id = hit.thread_id AND m.seq {comparison} hit.seq
              AND {fragments.live()}
            ORDER BY m.seq {direction} LIMIT (SELECT {count})
        ) nearest"""


def _in_short_periods(where: str, size: int) -> str:
    return f"""UNION ALL
    SELECT thread_id, seq, 0, 0, {DATED_CONTEXT}, false, %(farthest)s >= 2, NULL FROM (
        SELECT *, count(*) OVER () AS crowd FROM (
            SELECT said.* FROM {_PERIODS}, LATERAL (
                SELECT m.thread_id, m.seq FROM pgmemory.messages m
                WHERE {where} AND {fragments.conversation()}  -- Lets one thread use the index on time too.
                  AND m.created_at >= period.starts AND m.created_at < period.ends OFFSET 0
            ) said LIMIT {size + 1}
        ) sample
    ) dated WHERE crowd <= {size}"""


def _distance(vector: VectorNames | None) -> str:
    if vector is None:
        return "SELECT NULL::float8"
    return f"""
        SELECT min(embedding {vector.distance} %(vector)b::{vector.type}) FROM pgmemory.embeddings
        WHERE namespace = %(namespace)s AND thread_id = ranked.thread_id AND seq = ranked.seq
          AND model = %(model)s AND dimensions = %(dimensions)s"""


# The factors of a boost, by the names of their weights.
BOOSTS = ("sender", "date", "assistant", "when", "question")
