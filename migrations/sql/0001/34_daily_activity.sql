CREATE VIEW pgmemory.daily_activity WITH (security_invoker = true) AS
SELECT m.namespace, (m.created_at AT TIME ZONE 'UTC')::date AS day,
       count(*) AS message_count,
       count(*) FILTER (WHERE m.role = 'user') AS user_message_count,
       count(*) FILTER (WHERE m.role = 'assistant') AS assistant_message_count,
       coalesce(sum(json_array_length(m.tool_calls)), 0) AS tool_call_count,
       count(DISTINCT m.thread_id) AS thread_count,
       count(DISTINCT m.user_id) AS user_count,
       count(DISTINCT m.agent) AS agent_count,
       sum(length(m.content)) AS character_count
FROM pgmemory.live_messages AS m
GROUP BY m.namespace, (m.created_at AT TIME ZONE 'UTC')::date;

COMMENT ON VIEW pgmemory.daily_activity IS
'A row for each day that has live messages. Days are in UTC, whatever the session''s time zone.';
COMMENT ON COLUMN pgmemory.daily_activity.namespace IS 'The tenant. Filter on it, and join on it too.';
COMMENT ON COLUMN pgmemory.daily_activity.day IS 'The date of created_at, in UTC.';
COMMENT ON COLUMN pgmemory.daily_activity.message_count IS 'That day''s live messages.';
COMMENT ON COLUMN pgmemory.daily_activity.user_message_count IS 'Those whose role is user.';
COMMENT ON COLUMN pgmemory.daily_activity.assistant_message_count IS 'Those whose role is assistant.';
COMMENT ON COLUMN pgmemory.daily_activity.tool_call_count IS 'The tool calls that they carry.';
COMMENT ON COLUMN pgmemory.daily_activity.thread_count IS 'The threads that they are in.';
COMMENT ON COLUMN pgmemory.daily_activity.user_count IS 'The users that they belong to.';
COMMENT ON COLUMN pgmemory.daily_activity.agent_count IS 'The agents that wrote them.';
COMMENT ON COLUMN pgmemory.daily_activity.character_count IS 'The total length of their content.';
