CREATE VIEW pgmemory.live_messages WITH (security_invoker = true) AS
SELECT m.namespace, m.thread_id, m.seq, m.id, m.role, m.content, m.cause_by, m.sent_from, m.send_to,
       m.user_id, m.agent_id, m.instruct_content, m.tool_calls, m.tool_call_id, m.metadata, m.payload,
       m.created_at, m.expires_at,
       CASE m.role
           WHEN 'user' THEN nullif(m.sent_from, m.user_id)  -- Agents often write in this role, but they sign.
           WHEN 'tool' THEN NULL  -- Its sent_from is often the tool's name.
           ELSE coalesce(m.sent_from, m.agent_id)
       END AS agent
FROM pgmemory.messages AS m
WHERE (m.expires_at IS NULL OR m.expires_at > statement_timestamp())
  -- Spelled as the predicate of messages_by_time, so that the index applies.
  AND NOT starts_with(m.thread_id, 'memory-storage:');

COMMENT ON VIEW pgmemory.live_messages IS
'A row a message, without those that have expired and the copies that a MemoryStorage keeps. Start here.';
COMMENT ON COLUMN pgmemory.live_messages.namespace IS 'The tenant. Filter on it, and join on it too.';
COMMENT ON COLUMN pgmemory.live_messages.thread_id IS 'The thread that holds it.';
COMMENT ON COLUMN pgmemory.live_messages.seq IS 'Its place in the thread: may skip, is never reused.';
COMMENT ON COLUMN pgmemory.live_messages.id IS 'Unique in its thread.';
COMMENT ON COLUMN pgmemory.live_messages.role IS 'user, assistant, system, developer, tool, or any other word.';
COMMENT ON COLUMN pgmemory.live_messages.content IS 'The text.';
COMMENT ON COLUMN pgmemory.live_messages.cause_by IS 'The action that produced it.';
COMMENT ON COLUMN pgmemory.live_messages.sent_from IS 'The name of its sender.';
COMMENT ON COLUMN pgmemory.live_messages.send_to IS 'The names of its addressees; empty for everyone.';
COMMENT ON COLUMN pgmemory.live_messages.user_id IS 'The user it belongs to: the thread''s, unless another was given.';
COMMENT ON COLUMN pgmemory.live_messages.agent_id IS 'The agent it belongs to: the thread''s, unless another was given.';
COMMENT ON COLUMN pgmemory.live_messages.instruct_content IS 'Structured output that goes with the text.';
COMMENT ON COLUMN pgmemory.live_messages.tool_calls IS 'An array of {id, name, arguments}; NULL for none. The view tool_calls has a row for each.';
COMMENT ON COLUMN pgmemory.live_messages.tool_call_id IS 'In a tool''s result, the id of the call that it answers.';
COMMENT ON COLUMN pgmemory.live_messages.metadata IS 'The application''s own keys and values.';
COMMENT ON COLUMN pgmemory.live_messages.payload IS 'A framework''s own form of the message.';
COMMENT ON COLUMN pgmemory.live_messages.created_at IS 'When it was written or said. Within a thread, order by seq instead.';
COMMENT ON COLUMN pgmemory.live_messages.expires_at IS 'When it will expire; NULL for never.';
COMMENT ON COLUMN pgmemory.live_messages.agent IS 'Who wrote it: sent_from, or else agent_id. NULL for a tool''s result, and for a user turn that is unsigned or signed with its user_id.';
