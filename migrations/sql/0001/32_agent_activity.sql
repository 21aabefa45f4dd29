CREATE VIEW pgmemory.agent_activity WITH (security_invoker = true) AS
SELECT m.namespace, m.agent,
       count(*) AS message_count,
       count(*) FILTER (WHERE m.role = 'user') AS user_message_count,
       count(*) FILTER (WHERE m.role = 'assistant') AS assistant_message_count,
       coalesce(sum(json_array_length(m.tool_calls)), 0) AS tool_call_count,
       count(DISTINCT m.thread_id) AS thread_count,
       count(DISTINCT m.user_id) AS user_count,
       sum(length(m.content)) AS character_count,
       min(m.created_at) AS first_message_at,
       max(m.created_at) AS last_message_at
FROM pgmemory.live_messages AS m
WHERE m.agent IS NOT NULL
GROUP BY m.namespace, m.agent;

COMMENT ON VIEW pgmemory.agent_activity IS
'A row an agent. It counts what the agent wrote, not the turns of its users or the results of its tools.';
COMMENT ON COLUMN pgmemory.agent_activity.namespace IS 'The tenant. Filter on it, and join on it too.';
COMMENT ON COLUMN pgmemory.agent_activity.agent IS 'As in live_messages.';
COMMENT ON COLUMN pgmemory.agent_activity.message_count IS 'The live messages that it wrote.';
COMMENT ON COLUMN pgmemory.agent_activity.user_message_count IS 'Those whose role is user, and that it signed.';
COMMENT ON COLUMN pgmemory.agent_activity.assistant_message_count IS 'Those whose role is assistant.';
COMMENT ON COLUMN pgmemory.agent_activity.tool_call_count IS 'The tool calls that they carry.';
COMMENT ON COLUMN pgmemory.agent_activity.thread_count IS 'The threads that they are in.';
COMMENT ON COLUMN pgmemory.agent_activity.user_count IS 'The users that they belong to.';
COMMENT ON COLUMN pgmemory.agent_activity.character_count IS 'The total length of their content.';
COMMENT ON COLUMN pgmemory.agent_activity.first_message_at IS 'The earliest created_at among them.';
COMMENT ON COLUMN pgmemory.agent_activity.last_message_at IS 'The latest created_at among them.';
