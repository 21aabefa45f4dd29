CREATE OR REPLACE VIEW pgmemory.live_messages WITH (security_invoker = true) AS
SELECT m.namespace, m.thread_id, m.seq, m.id, m.role, m.content, m.cause_by, m.sent_from, m.send_to,
       m.user_id, m.agent_id, m.instruct_content, m.tool_calls, m.tool_call_id, m.metadata, m.payload,
       m.created_at, m.expires_at,
       CASE m.role
           WHEN 'user' THEN nullif(m.sent_from, m.user_id)  -- Agents often write in this role, but they sign.
           WHEN 'tool' THEN NULL  -- Its sent_from is often the tool's name.
           ELSE coalesce(m.sent_from, m.agent_id)
       END AS agent,
       m.parts, m.model, m.usage, m.is_error, (m.created_at AT TIME ZONE 'UTC')::date AS day
FROM pgmemory.messages AS m
WHERE pgmemory._is_shown(m.namespace) AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp())
  -- Spelled as the predicate of messages_by_time, so that the index applies.
  AND NOT starts_with(m.thread_id, 'memory-storage:');

COMMENT ON COLUMN pgmemory.live_messages.parts IS 'Its text, images, audio and files, in OpenAI''s chat form; NULL for plain text.';
COMMENT ON COLUMN pgmemory.live_messages.model IS 'The model that wrote it.';
COMMENT ON COLUMN pgmemory.live_messages.usage IS 'The tokens that it cost, as the provider gave them. See token_usage.';
COMMENT ON COLUMN pgmemory.live_messages.is_error IS 'It reports a failure, such as a tool''s.';
COMMENT ON COLUMN pgmemory.live_messages.day IS 'The date of created_at, in UTC.';
