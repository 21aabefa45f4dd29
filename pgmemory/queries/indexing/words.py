"""How many messages hold each word: what lets a search of a large namespace score only a part of it.

Search is right without these statistics, and with old ones. They only decide how much it reads.
"""

from pgmemory.db.session import Params, Session
from pgmemory.queries.base import fragments
from pgmemory.queries.base.scope import Scope
from pgmemory.schema import locks

# About this many messages are scored in a large namespace. A scope that is no larger is scored whole.
SCORED_ROWS = 2000
# A search counts a rarer word itself, because it scores every message that holds one. Leaving those out
# keeps the table small, and keeps a deleted message's own words (a name, a number) out of it.
MIN_FREQUENCY = 5
# The share of a namespace that has to change before it is counted again.
STALE_SHARE = 0.1

_SEARCHED = f"m.namespace = %(namespace)s AND {fragments.live()} AND {fragments.conversation()}"

_CHANGES = f"""
WITH counted AS (SELECT message_count, counted_at FROM pgmemory.namespaces WHERE namespace = %(namespace)s)
SELECT (SELECT message_count FROM counted), count(*),
       count(*) FILTER (WHERE m.created_at BETWEEN (SELECT counted_at FROM counted) AND statement_timestamp())
FROM pgmemory.messages m WHERE {_SEARCHED}"""

_DELETE_WORDS = "DELETE FROM pgmemory.word_stats WHERE namespace = %(namespace)s"

_COUNT_WORDS = f"""
INSERT INTO pgmemory.word_stats (namespace, word, message_count)
SELECT m.namespace, word COLLATE "C", count(*)
FROM pgmemory.messages m, unnest(tsvector_to_array(m.lexemes)) word
WHERE {_SEARCHED}
GROUP BY 1, 2 HAVING count(*) >= {MIN_FREQUENCY}"""

_SAVE_TOTALS = f"""
INSERT INTO pgmemory.namespaces (namespace, message_count, average_length, counted_at)
SELECT m.namespace, count(*), avg(length(m.lexemes)), statement_timestamp()
FROM pgmemory.messages m WHERE {_SEARCHED} GROUP BY m.namespace
ON CONFLICT (namespace) DO UPDATE
SET message_count = excluded.message_count, average_length = excluded.average_length,
    counted_at = excluded.counted_at"""

_FORGET_TOTALS = """
UPDATE pgmemory.namespaces SET message_count = NULL, average_length = NULL, counted_at = NULL
WHERE namespace = %(namespace)s AND message_count IS NOT NULL"""

# A search is right without these words, and scores up to this many more messages for each, until the next count.
_FEW = 100
# Other counts are lowered, so that a word which goes a few messages at a time goes in the end.
_FORGET_WORDS = f"""
WITH counted AS (
    SELECT w.word, w.message_count - gone.messages AS remaining, w.message_count - gone.counted AS lowered FROM (
        SELECT word COLLATE "C", count(*) AS messages, count(*) FILTER (WHERE created_at <= (
            SELECT counted_at FROM pgmemory.namespaces WHERE namespace = %(namespace)s)) AS counted
        FROM (SELECT m.lexemes, m.created_at FROM pgmemory.messages m WHERE {{}} OFFSET 0) m,
            unnest(tsvector_to_array(lexemes)) word
        GROUP BY 1) gone, LATERAL (
        SELECT word, message_count FROM pgmemory.word_stats WHERE namespace = %(namespace)s AND word = gone.word
        FOR UPDATE SKIP LOCKED) w
), lowered AS (
    INSERT INTO pgmemory.word_stats (namespace, word, message_count)
    SELECT %(namespace)s, word, lowered FROM counted WHERE remaining > {_FEW}
    ON CONFLICT (namespace, word) DO UPDATE SET message_count = excluded.message_count)
DELETE FROM pgmemory.word_stats
WHERE namespace = %(namespace)s AND word = ANY(ARRAY(SELECT word FROM counted WHERE remaining <= {_FEW}))"""


def forget_words(session: Session, messages: str, params: Params) -> None:
    """Delete the counts of the words that few messages hold, besides the messages `m` that pass this condition."""
    session.change(_FORGET_WORDS.format(messages), params)


class WordStatistics:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        # An advisory lock, because writers must never wait for it.
        self._params = {"namespace": scope.namespace, "lock": locks.word_counts(scope.namespace)}

    def refresh(self) -> int:
        """Count the words again if the namespace is large and has changed, and say how many were stored."""
        return self._scope.db.transaction(self._refresh, idempotent=True)

    def hold(self, session: Session) -> None:
        """Wait for a count that is under way, which may have seen messages that are about to go, and allow no other."""
        session.read(f"SELECT {locks.acquire()}", self._params)

    def purge(self) -> int:
        """Delete the statistics, and say how many words they held.

        Call it in the transaction that deletes or rewrites messages, and before that transaction locks the
        namespace's row.
        """

        def work(session: Session) -> int:
            self.hold(session)
            return self._forget(session)

        return self._scope.db.transaction(work, idempotent=True)

    def _refresh(self, session: Session) -> int:
        if not session.read(f"SELECT {locks.try_acquire()}", self._params)[0][0]:
            return 0
        [(before, now, added)] = session.read(_CHANGES, self._params)
        if now <= SCORED_ROWS:
            if before is not None:
                self._forget(session)
            return 0
        if before is not None and max(abs(now - before), added) < STALE_SHARE * before:
            return 0
        session.change(_DELETE_WORDS, self._params)
        stored = session.change(_COUNT_WORDS, self._params)
        session.change(_SAVE_TOTALS, self._params)
        return stored

    def _forget(self, session: Session) -> int:
        session.change(_FORGET_TOTALS, self._params)
        return session.change(_DELETE_WORDS, self._params)
