"""Noting what replies were reminded of."""

import json
from collections.abc import Mapping

from pgmemory.db.session import Database
from pgmemory.queries.base import fragments

# For a statement that adds messages to the step `thread`: %(replies)s says how far each is from its end.
WITH_MESSAGES = """, reminder AS (
    INSERT INTO pgmemory.recalls (namespace, thread_id, seq, memories)
    SELECT %(namespace)s, %(thread_id)s, last_seq - back, memories::jsonb
    FROM thread, unnest(%(replies)s::int[], %(memories)b::text[]) AS given (back, memories)
)"""

# Several providers can have reminded one reply.
_NOTE = f"""
INSERT INTO pgmemory.recalls AS r (namespace, thread_id, seq, memories)
SELECT m.namespace, m.thread_id, m.seq, (%(by_seq)s::jsonb ->> m.seq::text)::jsonb
FROM pgmemory.messages m WHERE {fragments.AT_SEQS} FOR KEY SHARE
ON CONFLICT (namespace, thread_id, seq) DO UPDATE SET memories = r.memories || excluded.memories
WHERE NOT r.memories @> excluded.memories RETURNING seq"""


def note(db: Database, namespace: str, thread_id: str, by_seq: Mapping[int | None, str]) -> None:
    """For messages that are stored."""
    if by_seq:
        params = {"namespace": namespace, "thread_id": thread_id, "seqs": list(by_seq)}
        db.write(_NOTE, params | {"by_seq": json.dumps(by_seq)})
