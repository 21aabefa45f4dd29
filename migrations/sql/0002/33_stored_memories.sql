CREATE VIEW pgmemory.stored_memories WITH (security_invoker = true) AS
SELECT t.namespace, substr(t.id, length('memory-storage:') + 1) AS role_id, m.seq, m.id, m.role, m.content, m.cause_by,
       m.sent_from, m.send_to, m.user_id, m.agent_id, m.instruct_content, m.metadata, m.created_at, m.expires_at
FROM pgmemory.threads AS t
JOIN pgmemory.messages AS m ON m.namespace = t.namespace AND m.thread_id = t.id
-- Ranges, which the primary keys serve.
WHERE pgmemory._is_shown(t.namespace) AND t.id >= 'memory-storage:' AND t.id < 'memory-storage;'
  AND m.thread_id >= 'memory-storage:' AND m.thread_id < 'memory-storage;'
  AND NOT starts_with(t.id, 'memory-storage:~items.')
  AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp());

COMMENT ON VIEW pgmemory.stored_memories IS 'A row for each live message that a MemoryStorage keeps. The other views leave these out.';
COMMENT ON COLUMN pgmemory.stored_memories.namespace IS 'The tenant. Filter on it, and join on it too.';
COMMENT ON COLUMN pgmemory.stored_memories.role_id IS 'Whose storage it is in, as given to recover_memory.';
COMMENT ON COLUMN pgmemory.stored_memories.seq IS 'Its place in that storage.';
COMMENT ON COLUMN pgmemory.stored_memories.id IS 'Unique in that storage.';
COMMENT ON COLUMN pgmemory.stored_memories.role IS 'user, assistant, or any other word.';
COMMENT ON COLUMN pgmemory.stored_memories.content IS 'The text.';
COMMENT ON COLUMN pgmemory.stored_memories.cause_by IS 'The action that produced it.';
COMMENT ON COLUMN pgmemory.stored_memories.sent_from IS 'The name of its sender.';
COMMENT ON COLUMN pgmemory.stored_memories.send_to IS 'The names of its addressees; empty for everyone.';
COMMENT ON COLUMN pgmemory.stored_memories.user_id IS 'The user it belongs to.';
COMMENT ON COLUMN pgmemory.stored_memories.agent_id IS 'The agent it belongs to.';
COMMENT ON COLUMN pgmemory.stored_memories.instruct_content IS 'Structured output that goes with the text.';
COMMENT ON COLUMN pgmemory.stored_memories.metadata IS 'The application''s own keys and values.';
COMMENT ON COLUMN pgmemory.stored_memories.created_at IS 'When it was written or said.';
COMMENT ON COLUMN pgmemory.stored_memories.expires_at IS 'When it will expire; NULL for never.';

CREATE VIEW pgmemory.stored_items WITH (security_invoker = true) AS
SELECT m.namespace, m.user_id, (string_to_array(rtrim(m.thread_id, '.'), '.'))[3:] AS path, m.payload ->> 'key' AS key,
       m.payload::jsonb -> 'value' AS value, m.created_at AS updated_at, m.expires_at
FROM pgmemory.messages AS m
WHERE pgmemory._is_shown(m.namespace) AND m.thread_id >= 'memory-storage:~items.' AND m.thread_id < 'memory-storage:~items/'
  AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp());

COMMENT ON VIEW pgmemory.stored_items IS 'A row for each live item of store.items, which is what LangGraph''s store holds.';
COMMENT ON COLUMN pgmemory.stored_items.namespace IS 'The tenant. Filter on it, and join on it too.';
COMMENT ON COLUMN pgmemory.stored_items.user_id IS 'The user it belongs to.';
COMMENT ON COLUMN pgmemory.stored_items.path IS 'Its labels, which LangGraph calls its namespace.';
COMMENT ON COLUMN pgmemory.stored_items.key IS 'Unique in its path.';
COMMENT ON COLUMN pgmemory.stored_items.value IS 'The document.';
COMMENT ON COLUMN pgmemory.stored_items.updated_at IS 'When it was last put.';
COMMENT ON COLUMN pgmemory.stored_items.expires_at IS 'When it will expire, unless it is read; NULL for never.';
