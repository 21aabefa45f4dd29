"""A namespace in a few numbers, for `pgmemory stats` and the dashboard."""

from typing import Any

from pgmemory.queries.base.scope import Scope
from pgmemory.queries.user_sql.user_sql import run_query

_TOTALS = """
SELECT (SELECT count(*) FROM pgmemory.thread_stats WHERE namespace = :namespace) AS threads,
       count(*) AS messages,
       count(DISTINCT user_id) AS users,
       count(DISTINCT agent) AS agents,
       coalesce(sum(json_array_length(tool_calls)), 0) AS tool_calls,
       (SELECT count(*) FROM pgmemory.stored_memories WHERE namespace = :namespace) AS stored_memories,
       (SELECT count(*) FROM pgmemory.stored_items WHERE namespace = :namespace) AS items,
       (SELECT count(*) FROM pgmemory.current_facts WHERE namespace = :namespace) AS facts,
       (SELECT count(*) FROM pgmemory.contexts WHERE namespace = :namespace AND version = 1) AS contexts,
       (SELECT coalesce(sum(message_count), 0)::bigint FROM pgmemory.learning_backlog WHERE namespace = :namespace)
           AS unlearned,
       (SELECT count(*) FROM pgmemory.learning WHERE namespace = :namespace AND is_parked) AS parked_batches,
       (SELECT coalesce(sum(input_tokens + output_tokens), 0)::bigint FROM pgmemory.learning_usage
        WHERE namespace = :namespace) AS learning_tokens,
       (SELECT retention_days FROM pgmemory.namespaces WHERE namespace = :namespace) AS retention_days,
       (SELECT keeps_facts FROM pgmemory.namespaces WHERE namespace = :namespace AND retention_days IS NOT NULL)
           AS keeps_facts,
       min(created_at) AS first_message_at,
       max(created_at) AS last_message_at
FROM pgmemory.live_messages WHERE namespace = :namespace"""


def totals(scope: Scope, timeout: float | None) -> dict[str, Any]:
    return run_query(scope, _TOTALS, {"namespace": scope.namespace}, timeout).mappings()[0]
