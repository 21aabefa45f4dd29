CREATE OR REPLACE VIEW pgmemory.thread_stats WITH (security_invoker = true) AS
SELECT t.namespace, t.id AS thread_id, t.title, t.user_id, t.agent_id, t.metadata,
       held.message_count, held.user_message_count, held.assistant_message_count, held.tool_call_count,
       held.character_count, held.first_message_at, held.last_message_at,
       held.last_message_at - held.first_message_at AS duration, t.created_at, t.updated_at,
       t.application_id, extract(epoch FROM held.last_message_at - held.first_message_at)::double precision AS duration_seconds,
       t.space_id, t.is_visitor
FROM pgmemory.threads AS t
-- Thread by thread, so that a filter on the thread's own columns spares the other threads' messages.
LEFT JOIN LATERAL (
    SELECT count(*) AS message_count,
           count(*) FILTER (WHERE m.role = 'user') AS user_message_count,
           count(*) FILTER (WHERE m.role = 'assistant') AS assistant_message_count,
           coalesce(sum(json_array_length(m.tool_calls)), 0) AS tool_call_count,
           coalesce(sum(length(m.content)), 0) AS character_count,
           min(m.created_at) AS first_message_at,
           max(m.created_at) AS last_message_at
    FROM pgmemory.messages AS m
    WHERE m.namespace = t.namespace AND m.thread_id = t.id
      AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp())
) AS held ON true
WHERE t.kind = 'conversation' AND pgmemory._is_shown(t.namespace);

COMMENT ON COLUMN pgmemory.thread_stats.space_id IS 'The space that it is in.';
COMMENT ON COLUMN pgmemory.thread_stats.is_visitor IS 'A visitor with no login began it.';
