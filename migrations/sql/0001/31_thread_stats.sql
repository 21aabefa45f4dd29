CREATE VIEW pgmemory.thread_stats WITH (security_invoker = true) AS
SELECT t.namespace, t.id AS thread_id, t.title, t.user_id, t.agent_id, t.metadata,
       held.message_count, held.user_message_count, held.assistant_message_count, held.tool_call_count,
       held.character_count, held.first_message_at, held.last_message_at,
       held.last_message_at - held.first_message_at AS duration, t.created_at, t.updated_at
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
WHERE t.kind = 'conversation';

COMMENT ON VIEW pgmemory.thread_stats IS
'A row a conversation, empty ones too, with totals over its live messages.';
COMMENT ON COLUMN pgmemory.thread_stats.namespace IS 'The tenant. Filter on it, and join on it too.';
COMMENT ON COLUMN pgmemory.thread_stats.thread_id IS 'The thread.';
COMMENT ON COLUMN pgmemory.thread_stats.title IS 'A title for people.';
COMMENT ON COLUMN pgmemory.thread_stats.user_id IS 'The user who owns the thread.';
COMMENT ON COLUMN pgmemory.thread_stats.agent_id IS 'The first agent that wrote to it.';
COMMENT ON COLUMN pgmemory.thread_stats.metadata IS 'The application''s own keys and values.';
COMMENT ON COLUMN pgmemory.thread_stats.message_count IS 'Its live messages.';
COMMENT ON COLUMN pgmemory.thread_stats.user_message_count IS 'Those whose role is user.';
COMMENT ON COLUMN pgmemory.thread_stats.assistant_message_count IS 'Those whose role is assistant.';
COMMENT ON COLUMN pgmemory.thread_stats.tool_call_count IS 'The tool calls that they carry.';
COMMENT ON COLUMN pgmemory.thread_stats.character_count IS 'The total length of their content.';
COMMENT ON COLUMN pgmemory.thread_stats.first_message_at IS 'The earliest created_at among them.';
COMMENT ON COLUMN pgmemory.thread_stats.last_message_at IS 'The latest created_at among them.';
COMMENT ON COLUMN pgmemory.thread_stats.duration IS 'From first_message_at to last_message_at.';
COMMENT ON COLUMN pgmemory.thread_stats.created_at IS 'When the thread was first written to; for imported history, later than first_message_at.';
COMMENT ON COLUMN pgmemory.thread_stats.updated_at IS 'When a message was last added.';
