CREATE VIEW pgmemory.action_stats WITH (security_invoker = true) AS
SELECT m.namespace, m.cause_by,
       count(*) AS message_count,
       coalesce(sum(json_array_length(m.tool_calls)), 0) AS tool_call_count,
       count(DISTINCT m.thread_id) AS thread_count,
       count(DISTINCT m.agent) AS agent_count,
       sum(length(m.content)) AS character_count,
       min(m.created_at) AS first_message_at,
       max(m.created_at) AS last_message_at
FROM pgmemory.live_messages AS m
WHERE m.cause_by IS NOT NULL
GROUP BY m.namespace, m.cause_by;

COMMENT ON VIEW pgmemory.action_stats IS
'A row an action, with totals over the live messages that it produced.';
COMMENT ON COLUMN pgmemory.action_stats.namespace IS 'The tenant. Filter on it, and join on it too.';
COMMENT ON COLUMN pgmemory.action_stats.cause_by IS 'The action. UserRequirement stands for what a person asked.';
COMMENT ON COLUMN pgmemory.action_stats.message_count IS 'The live messages that it produced.';
COMMENT ON COLUMN pgmemory.action_stats.tool_call_count IS 'The tool calls that they carry.';
COMMENT ON COLUMN pgmemory.action_stats.thread_count IS 'The threads that they are in.';
COMMENT ON COLUMN pgmemory.action_stats.agent_count IS 'The agents that wrote them.';
COMMENT ON COLUMN pgmemory.action_stats.character_count IS 'The total length of their content.';
COMMENT ON COLUMN pgmemory.action_stats.first_message_at IS 'The earliest created_at among them.';
COMMENT ON COLUMN pgmemory.action_stats.last_message_at IS 'The latest created_at among them.';
