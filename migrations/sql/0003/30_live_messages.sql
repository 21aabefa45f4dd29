CREATE OR REPLACE VIEW pgmemory.live_messages WITH (security_invoker = true) AS
SELECT m.namespace, m.thread_id, m.seq, m.id, m.role, m.content, m.cause_by, m.sent_from, m.send_to,
       m.user_id, m.agent_id, m.instruct_content, m.tool_calls, m.tool_call_id, m.metadata, m.payload,
       m.created_at, m.expires_at,
       CASE m.role
           WHEN 'user' THEN nullif(m.sent_from, m.user_id)  -- Agents often write in this role, but they sign.
           WHEN 'tool' THEN NULL  -- Its sent_from is often the tool's name.
           ELSE coalesce(m.sent_from, m.agent_id)
       END AS agent,
       m.parts, m.model, m.usage, m.is_error, (m.created_at AT TIME ZONE 'UTC')::date AS day, m.space_id
FROM pgmemory.messages AS m
WHERE pgmemory._is_shown(m.namespace) AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp())
  -- Spelled as the predicate of messages_by_time, so that the index applies.
  AND NOT starts_with(m.thread_id, 'memory-storage:');

COMMENT ON COLUMN pgmemory.live_messages.space_id IS 'The space that it is in. user_id is then its author.';
