"""A namespace or a user in a few numbers, for `pgmemory stats` and the dashboard."""

from typing import Any

from pgmemory.queries.base.scope import Scope
from pgmemory.queries.user_sql.user_sql import run_query

_TOTALS = """
SELECT (SELECT count(*) FROM pgmemory.thread_stats WHERE {0}) AS threads,
       count(*) AS messages,
       count(DISTINCT user_id) AS users,
       count(DISTINCT agent) AS agents,
       coalesce(sum(json_array_length(tool_calls)), 0) AS tool_calls,
       (SELECT count(*) FROM pgmemory.stored_memories WHERE {0}) AS stored_memories,
       (SELECT count(*) FROM pgmemory.stored_items WHERE {0}) AS items,
       (SELECT count(*) FROM pgmemory.current_facts WHERE {0}) AS facts,
       (SELECT count(*) FROM pgmemory.contexts WHERE {0} AND version = 1) AS contexts,
       (SELECT coalesce(sum(message_count), 0)::bigint FROM pgmemory.learning_backlog WHERE {0}) AS unlearned,
       (SELECT count(*) FROM pgmemory.learning WHERE namespace = :namespace AND is_parked
        AND thread_id IN (SELECT id FROM pgmemory.threads WHERE {0})) AS parked_batches,
       (SELECT coalesce(sum(input_tokens + output_tokens), 0)::bigint FROM pgmemory.learning_usage WHERE {0})
           AS learning_tokens,
       (SELECT retention_days FROM pgmemory.namespaces WHERE namespace = :namespace) AS retention_days,
       (SELECT keeps_facts FROM pgmemory.namespaces WHERE namespace = :namespace AND retention_days IS NOT NULL)
           AS keeps_facts,
       min(created_at) AS first_message_at,
       max(created_at) AS last_message_at
FROM pgmemory.live_messages WHERE {0}"""


def totals(scope: Scope, user_id: str | None, timeout: float | None) -> dict[str, Any]:
    where = "namespace = :namespace AND (:user_id::text IS NULL OR user_id = :user_id)"
    params = {"namespace": scope.namespace, "user_id": user_id}
    return run_query(scope, _TOTALS.format(where), params, timeout).mappings()[0]
