"""The messages that lack a vector, which each thread's mark lets a search find at little cost."""

from pgmemory.db.session import Row, Session
from pgmemory.embedders.encoder import MAX_EMBEDDED_CHARACTERS
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.filters.filters import Filters
from pgmemory.queries.indexing.embeddings import MESSAGES

_BATCH = 200

_THROUGH = "CASE WHEN embedded_with = %(mark)s THEN embedded_through ELSE 0 END"
_MARKS = (
    f"SELECT id, {_THROUGH} AS through, embedded_with FROM pgmemory.threads WHERE namespace = %(namespace)s"
)
_CONVERSATIONS = "namespace = %(namespace)s AND kind = 'conversation'"
# Two ranges rather than <>, which an index cannot serve.
_BEHIND = " UNION ALL ".join(
    f"{_MARKS} AND kind = 'conversation' AND caught_up_with {side} %(mark)s" for side in "<>"
)
_THIS_BEHIND = f"{_MARKS} AND id = %(thread_id)s AND caught_up_with <> %(mark)s"
_LACKS = f"m.content <> '' AND {MESSAGES.lacks_vector}"

# For an append of %(added)s messages to the thread `t`. %(mark)s is the vectors' model, or NULL for none.
ADVANCE = (
    "embedded_with = CASE WHEN t.last_seq = 0 THEN %(mark)s ELSE t.embedded_with END",
    """embedded_through = CASE WHEN t.last_seq = 0 OR t.caught_up_with = %(mark)s
        THEN t.last_seq + %(added)s::bigint ELSE t.embedded_through END""",
)

_LOCK = """
SELECT t.id FROM pgmemory.threads t WHERE t.namespace = %(namespace)s AND t.id = ANY(%(threads)b::text[])
  AND (%(overrule)s OR coalesce(t.embedded_with = %(mark)s, true))
FOR NO KEY UPDATE SKIP LOCKED"""
_FIRST_MISSING = f"""
SELECT t.id, coalesce((
    SELECT m.seq - 1 FROM pgmemory.messages m WHERE m.namespace = %(namespace)s AND m.thread_id = t.id
      AND m.seq > {_THROUGH} AND {_LACKS}
    ORDER BY m.seq LIMIT (SELECT 1)), t.last_seq)
FROM pgmemory.threads t WHERE t.namespace = %(namespace)s AND t.id = ANY(%(threads)b::text[])"""
# A join with unnest, because Citus 14 crashes on an array's subscript in SET.
_MARK = """
UPDATE pgmemory.threads t SET embedded_with = %(mark)s, embedded_through = marks.seq
FROM unnest(%(threads)b::text[], %(seqs)b::bigint[]) AS marks (id, seq)
WHERE t.namespace = %(namespace)s AND t.id = ANY(%(threads)b::text[]) AND t.id = marks.id"""


def behind(one_thread: bool) -> str:
    """The threads (id, through, embedded_with) that may lack vectors of the model %(mark)s, after the seq `through`."""
    return _THIS_BEHIND if one_thread else _BEHIND


def any_behind(one_thread: bool) -> str:
    """Whether there is one. For EXISTS, the planner would expect one soon, and read all threads."""
    if one_thread:
        return f"EXISTS ({_THIS_BEHIND})"
    ends = " OR ".join(
        f"(SELECT {end}(caught_up_with) FROM pgmemory.threads WHERE {_CONVERSATIONS}) <> %(mark)s"
        for end in ("min", "max")
    )
    return f"coalesce({ends}, false)"


class Backlog:
    def __init__(self, scope: Scope) -> None:
        encoder = scope.require_encoder()
        self._scope = scope
        self._params = {
            "namespace": scope.namespace,
            "model": encoder.name,
            "dimensions": encoder.dimensions(),
            "mark": encoder.identity,
        }

    def missing(self, filters: Filters, at_most: int) -> list[Row]:
        """(thread_id, seq, text) of messages that pass the filters, and lack a vector."""
        columns = f"m.thread_id, m.seq, left(m.content, {MAX_EMBEDDED_CHARACTERS})"
        statement = f"""
            SELECT lacking.* FROM ({behind(filters.thread_id is not None)}) t, LATERAL (
                SELECT {columns} FROM pgmemory.messages m
                WHERE m.thread_id = t.id AND m.seq > t.through AND {filters.where} AND {_LACKS} OFFSET 0) lacking"""
        if (
            filters.indexed and not filters.only_thread
        ):  # start from the filters: the namespace's backlog may be large
            statement = f"SELECT {columns} FROM pgmemory.messages m WHERE {filters.lookup} AND {_LACKS}"
        return self._scope.db.read(f"{statement} LIMIT {at_most}", filters.params | self._params)

    def mark(
        self, *, thread_id: str | None = None, overrule: bool = False, at_most: int | None = None
    ) -> None:
        """Advance embedded_through in the threads that are behind. With `overrule`, in those of another model too."""
        db = self._scope.unrestricted.unqueued.db
        params = self._params | {"thread_id": thread_id, "overrule": overrule, "at_most": at_most}
        statement = f"""
            SELECT id FROM ({behind(thread_id is not None)}) t
            WHERE %(overrule)s OR coalesce(embedded_with = %(mark)s, true) LIMIT %(at_most)s::bigint"""
        threads = [name for (name,) in db.read(statement, params)]

        def work(session: Session) -> None:
            # Lock the threads first, so that the next statement sees every message that was appended to them.
            locked = [name for (name,) in session.read(_LOCK, params | {"threads": batch})]
            if found := session.read(_FIRST_MISSING, params | {"threads": locked}):
                session.change(
                    _MARK, params | {"threads": [row[0] for row in found], "seqs": [row[1] for row in found]}
                )

        for start in range(0, len(threads), _BATCH):
            batch = threads[start : start + _BATCH]
            db.transaction(work, idempotent=True)
