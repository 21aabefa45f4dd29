CREATE OR REPLACE VIEW pgmemory.stored_memories WITH (security_invoker = true) AS
SELECT t.namespace, substr(t.id, length('memory-storage:') + 1) AS role_id, m.seq, m.id, m.role, m.content, m.cause_by,
       m.sent_from, m.send_to, m.user_id, m.agent_id, m.instruct_content, m.metadata, m.created_at, m.expires_at,
       m.space_id
FROM pgmemory.threads AS t
JOIN pgmemory.messages AS m ON m.namespace = t.namespace AND m.thread_id = t.id
-- Ranges, which the primary keys serve.
WHERE pgmemory._is_shown(t.namespace) AND t.id >= 'memory-storage:' AND t.id < 'memory-storage;'
  AND m.thread_id >= 'memory-storage:' AND m.thread_id < 'memory-storage;'
  AND NOT starts_with(t.id, 'memory-storage:~items.')
  AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp());

COMMENT ON COLUMN pgmemory.stored_memories.space_id IS 'The space that it is in.';
