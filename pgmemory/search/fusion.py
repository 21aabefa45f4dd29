"""The statements of a hybrid search: one that reads the query, and one that fuses the two rankings."""

from functools import lru_cache

from pgmemory.db.session import VectorNames
from pgmemory.queries import fragments, words

# How many of each ranking are fused, unless more hits are asked for.
CANDIDATES = 100
MAX_LISTED_SENDERS = 200
# Of a longer query, the first and the last half of this are searched for.
MAX_QUERY_CHARACTERS = 2000
# The context of each message in a named period that holds few: "what did we do on 8 May?" shares no word.
DATED_CONTEXT = 0.1

# As the English stemmer leaves them.
_TIME_WORDS = (
    "yesterday today tonight tomorrow ago last next recent week weekend month year "
    "monday tuesday wednesday thursday friday saturday sunday "
    "januari februari march april june juli august septemb octob novemb decemb"
)


def shortened(query: str) -> str:
    """A long prompt has its question at one end or the other."""
    half = MAX_QUERY_CHARACTERS // 2
    return query if len(query) <= 2 * half else f"{query[:half]} {query[-half:]}"


@lru_cache(maxsize=256)
def statistics(where: str | None, guard: str) -> str:
    """One row: the lexemes of %(query)s, how many messages hold each, the namespace's size and average
    length (NULL without statistics), its first senders, and whether `where`, if given, is a small scope.
    """
    small = (
        f"(SELECT count(*) <= {words.SCORED_ROWS} "
        f"FROM (SELECT FROM pgmemory.messages m WHERE {where} LIMIT {words.SCORED_ROWS + 1}) scope)"
    )
    return f"""
WITH RECURSIVE senders (name) AS (
    -- One step along the index for each sender, however many messages each has sent.
    SELECT ''::text COLLATE "C"
    UNION ALL
    SELECT (SELECT sent_from FROM pgmemory.messages
            WHERE namespace = %(namespace)s AND sent_from > senders.name ORDER BY sent_from LIMIT 1)
    FROM senders WHERE name IS NOT NULL
), asked AS MATERIALIZED (
    SELECT tsvector_to_array(pgmemory.lexemes(%(query)s, {fragments.LANGUAGE})) AS terms
)
SELECT asked.terms,
       ARRAY(SELECT coalesce((SELECT message_count FROM pgmemory.word_stats
                              WHERE namespace = %(namespace)s AND word = term COLLATE "C"), 0)
             FROM unnest(asked.terms) term),
       n.message_count, n.average_length,
       ARRAY(SELECT name FROM senders WHERE name <> '' LIMIT {MAX_LISTED_SENDERS}),
       {f"n.message_count IS NOT NULL AND {small}" if where else "false"}
FROM asked LEFT JOIN pgmemory.namespaces n ON n.namespace = %(namespace)s
WHERE {guard}"""


SENDERS_AMONG = """
SELECT name FROM unnest(%(names)s::text[]) name,
     LATERAL (SELECT FROM pgmemory.messages
              WHERE namespace = %(namespace)s AND sent_from = name COLLATE "C" LIMIT 1) sent"""


@lru_cache(maxsize=256)
def fusion(where: str, limit: int, vector: VectorNames | None, dated: bool) -> str:
    """Rows of (score, keyword, vector, context, boost, distance, *message), best first.

    It takes the filters' parameters; each ranking as three arrays (keyword_ and vector_ scores, threads
    and seqs); each weight as w_NAME; first_senders, later_senders, asks_when and max_distance; with
    `vector`, the query's vector, model and dimensions; and if `dated`, period_starts and period_ends.
    """
    size = max(limit, CANDIDATES)
    return f"""
WITH matches AS MATERIALIZED (
    SELECT thread_id COLLATE "C", seq, sum(keyword) AS keyword, sum(vector) AS vector,
           bool_or(by_words) AS by_words
    FROM (SELECT thread_id, seq, {_scaled("keyword", size)}, 0, true FROM {_ranking("keyword")}
          UNION ALL
          SELECT thread_id, seq, 0, {_scaled("vector", size)}, false FROM {_ranking("vector")}
    ) AS ranked (thread_id, seq, keyword, vector, by_words)
    GROUP BY 1, 2
), shares AS (
    SELECT thread_id, seq, keyword, vector, 0::float8 AS context, by_words FROM matches
    UNION ALL
    SELECT hit.thread_id, near.seq, 0, 0, (hit.keyword + hit.vector) * share, false
    FROM matches hit,
         LATERAL ({_turns("<", "DESC", 2)}) turns,
         unnest(turns.seqs, ARRAY[%(w_previous)s, %(w_two_away)s]::float8[]) AS near (seq, share)
    WHERE near.seq IS NOT NULL AND share > 0 AND hit.keyword + hit.vector > 0
    UNION ALL
    SELECT hit.thread_id, near.seq, 0, 0, (hit.keyword + hit.vector) * share, false
    FROM matches hit,
         LATERAL ({_turns(">=", "ASC", 3)}) turns,
         unnest(turns.seqs[2:], ARRAY[CASE WHEN turns.asks THEN %(w_answer)s ELSE %(w_next)s END,
                                      %(w_two_away)s]::float8[]) AS near (seq, share)
    WHERE near.seq IS NOT NULL AND share > 0 AND hit.keyword + hit.vector > 0
    {_in_short_periods(where, size) if dated else ""}
), parts AS (
    SELECT thread_id, seq, sum(keyword) AS keyword, sum(vector) AS vector, bool_or(by_words) AS by_words,
           sum(context) + %(w_thread)s * max(sum(keyword + vector)) OVER (PARTITION BY thread_id) AS context
    FROM shares GROUP BY thread_id, seq
), boosted AS MATERIALIZED (
    SELECT parts.*, m.created_at,
           CASE WHEN m.sent_from = ANY(%(first_senders)s::text[]) THEN %(w_sender)s
                WHEN m.sent_from = ANY(%(later_senders)s::text[]) THEN (1 + %(w_sender)s) / 2 ELSE 1 END
           * CASE WHEN %(asks_when)s AND ts_match_vq(m.lexemes, '{" | ".join(_TIME_WORDS.split())}')
                  THEN %(w_when)s ELSE 1 END
           * CASE WHEN {_MERE_QUESTION} THEN %(w_question)s ELSE 1 END
           * {_DATE_BOOST if dated else "1"} AS boost
    FROM parts, {fragments.message_at("parts")}
    WHERE {where}
), best AS (
    -- Sorted first, so that distances are measured only until there are enough hits.
    SELECT ranked.*, nearest.distance
    FROM (SELECT *, (keyword + vector + context) * boost AS score FROM boosted
          ORDER BY score DESC, created_at DESC, thread_id, seq DESC OFFSET 0) ranked,
         LATERAL ({_distance(vector)}) nearest (distance)
    WHERE %(max_distance)s::float8 IS NULL OR coalesce(nearest.distance <= %(max_distance)s, by_words)
    ORDER BY score DESC, created_at DESC, thread_id, seq DESC
    LIMIT {limit}
)
SELECT best.score, best.keyword, best.vector, best.context, best.boost, best.distance,
       {fragments.MESSAGE_COLUMNS}
FROM best, {fragments.message_at("best")}
WHERE {where}
ORDER BY best.score DESC, best.created_at DESC, best.thread_id, best.seq DESC"""


# Lengths are in bytes, which are known without fetching a long text from TOAST.
_ASKS = """octet_length(m.content) < 2000 AND m.content COLLATE "C" ~ '[?]([^0-9A-Za-z]|$)|[？؟]'"""
# A longer message that ends in a question mostly tells something first.
_MERE_QUESTION = r"octet_length(m.content) < 150 AND right(rtrim(m.content, E' \r\n'), 1) IN ('?', '？', '؟')"

_PERIODS = "unnest(%(period_starts)s::timestamptz[], %(period_ends)s::timestamptz[]) AS period (starts, ends)"

# People tell of an event in the days after it; the day before allows for time zones.
_DATE_BOOST = f"""CASE
    WHEN m.created_at <@ (SELECT range_agg(tstzrange(starts, ends)) FROM {_PERIODS}) THEN %(w_date)s
    WHEN m.created_at <@ (
        SELECT range_agg(tstzrange(starts - interval '24 hours', ends + interval '168 hours')) FROM {_PERIODS}
    ) THEN (1 + 2 * %(w_date)s) / 3
    ELSE 1 END"""


def _ranking(name: str) -> str:
    return (
        f"unnest(%({name}_scores)b::float8[], %({name}_threads)b::text[], %({name}_seqs)b::bigint[]) "
        "AS ranking (score, thread_id, seq)"
    )


def _scaled(name: str, size: int) -> str:
    """The best gets the whole weight. The last gets 0, if the ranking was cut off there."""
    floor = f"least(min(score) OVER (), CASE WHEN count(*) OVER () < {size} THEN 0 END)"
    return f"%(w_{name})s * coalesce((score - {floor}) / nullif(max(score) OVER () - {floor}, 0), 1)"


def _turns(comparison: str, direction: str, count: int) -> str:
    """The live messages on one side of `hit`, nearest first. By order, because seq has gaps."""
    return f"""
        SELECT array_agg(seq) AS seqs, bool_or(asks) AS asks FROM (
            SELECT m.seq, m.seq = hit.seq AND {_ASKS} AS asks
            FROM pgmemory.messages m
            WHERE m.namespace = %(namespace)s AND m.thread_id = hit.thread_id AND m.seq {comparison} hit.seq
              AND {fragments.live()}
            ORDER BY m.seq {direction} LIMIT (SELECT {count})
        ) nearest"""


def _in_short_periods(where: str, size: int) -> str:
    return f"""UNION ALL
    SELECT thread_id, seq, 0, 0, {DATED_CONTEXT}, false FROM (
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
