"""Finding a change of mind: "We moved to Lisbon" is far from "Where do I live?", but near "I live in Berlin"."""

from collections.abc import Iterable
from hashlib import sha256

from pgmemory.db.session import VectorNames
from pgmemory.queries.base import fragments

LATER_TURNS = 2

# The model does not see `m` already, and may be given it.
_IS_NEWS = f"""sha256(convert_to(btrim(m.content, E' \\t\\r\\n'), 'UTF8')) <> ALL(%(known)b::bytea[])
        AND NOT {fragments.FORGOTTEN}"""


def fingerprints(texts: Iterable[str]) -> list[bytes]:
    """The parameter `known`."""
    return [sha256(text.strip(" \t\r\n").encode(errors="replace")).digest() for text in texts]


def with_later_turns(vector: VectorNames) -> str:
    """Steps of `fusion`, up to `with_later`: `best`, and what was told after the best thing that a user told.

    Those turns are the same speaker's matches that are nearest to the sum of that turn and the query, within
    %(later_within)s. Their context raises them to that turn's score.
    """
    columns = """thread_id, seq, created_at, keyword, vector, boost,
           by_sender, by_date, by_role, by_question, by_length, by_thread"""
    return f""", earlier AS MATERIALIZED (
    SELECT told.*, ({_vector_of("told")}) AS embedding
    FROM (SELECT * FROM best WHERE tells AND NOT is_query AND measure IS NOT NULL AND %(later_within)s > 0
          ORDER BY score DESC, created_at DESC, thread_id, seq DESC OFFSET 0) told, {fragments.message_at("told")}
    WHERE {_IS_NEWS} LIMIT 1
), later AS (
    SELECT told.* FROM (
        -- The cosine distance to a sum of two unit vectors, from the distances between the three.
        SELECT b.*, earlier.score AS raised,
               1 - (2 - b.distance - (({_vector_of("b")}) {vector.distance} earlier.embedding))
                   / sqrt(greatest(4 - 2 * earlier.measure, 0.001)) AS to_sum
        FROM earlier, boosted b
        WHERE b.tells AND NOT b.is_query AND b.distance IS NOT NULL
          AND (b.user_id, b.speaker) IS NOT DISTINCT FROM (earlier.user_id, earlier.speaker)
          AND (b.created_at > earlier.created_at OR b.thread_id = earlier.thread_id AND b.seq > earlier.seq)
        ORDER BY to_sum, b.created_at DESC, b.thread_id, b.seq DESC OFFSET 0
    ) told, {fragments.message_at("told")}
    WHERE to_sum <= %(later_within)s AND {_IS_NEWS} LIMIT {LATER_TURNS}
), with_later AS (
    SELECT DISTINCT ON (thread_id, seq) * FROM (
        SELECT {columns}, score, context, measure, grounds FROM best
        UNION ALL
        SELECT {columns}, raised, raised / boost - keyword - vector, distance, 'later' FROM later
    ) either ORDER BY thread_id, seq, score DESC
)"""


def _vector_of(alias: str) -> str:
    return f"""SELECT embedding FROM pgmemory.embeddings
            WHERE namespace = %(namespace)s AND thread_id = {alias}.thread_id AND seq = {alias}.seq
              AND model = %(model)s AND dimensions = %(dimensions)s AND chunk = 0"""
