"""The tokens that were spent, which outlast the messages and the owners that they were spent on."""

from typing import Any, Literal

from pgmemory.db.session import Database, Params, Session
from pgmemory.schema import tables

TABLES = (tables.past_usage, tables.learning_usage)

_ADD = """
INSERT INTO pgmemory.learning_usage AS u (
    namespace, user_id, space_id, day, model, call_count, input_tokens, output_tokens)
{}
ON CONFLICT (namespace, user_id, space_id, day, model) DO UPDATE SET call_count = u.call_count + excluded.call_count,
    input_tokens = u.input_tokens + excluded.input_tokens, output_tokens = u.output_tokens + excluded.output_tokens"""
# The lock waits for an erasure, after which there is no thread, or it is no longer theirs.
_LEARNED = """
SELECT namespace, %(user_id)s::text, space_id, (statement_timestamp() AT TIME ZONE 'UTC')::date, %(model)s::text, 1,
       coalesce(pgmemory._input_tokens(%(usage)s::jsonb), 0), coalesce(pgmemory._output_tokens(%(usage)s::jsonb), 0)
FROM pgmemory.threads WHERE namespace = %(namespace)s AND id = %(thread_id)s FOR KEY SHARE"""


def note_learning(db: Database, params: dict[str, Any]) -> None:
    """One call of a learner: its namespace, thread_id, user_id, model and usage."""
    db.write(_ADD.format(_LEARNED), params)


def unname(session: Session, owner: Literal["user_id", "space_id"], params: Params) -> None:
    """Keep what the owner spent, as nobody's."""
    theirs = f"namespace = %(namespace)s AND {owner} = %({owner})s"
    session.change(
        f"UPDATE pgmemory.past_usage SET {owner} = NULL, agent = nullif(agent, %({owner})s) WHERE {theirs}",
        params,
    )
    sums = f"""
        SELECT namespace, NULL, NULL, day, model, sum(call_count), sum(input_tokens), sum(output_tokens)
        FROM pgmemory.learning_usage WHERE {theirs} GROUP BY namespace, day, model ORDER BY day, model"""
    session.change(_ADD.format(sums), params)
    session.change(f"DELETE FROM pgmemory.learning_usage WHERE {theirs}", params)
