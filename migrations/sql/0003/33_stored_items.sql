CREATE OR REPLACE VIEW pgmemory.stored_items WITH (security_invoker = true) AS
SELECT m.namespace, m.user_id, (string_to_array(rtrim(m.thread_id, '.'), '.'))[3:] AS path, m.payload ->> 'key' AS key,
       m.payload::jsonb -> 'value' AS value, m.created_at AS updated_at, m.expires_at, m.space_id
FROM pgmemory.messages AS m
WHERE pgmemory._is_shown(m.namespace) AND m.thread_id >= 'memory-storage:~items.' AND m.thread_id < 'memory-storage:~items/'
  AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp());

COMMENT ON COLUMN pgmemory.stored_items.space_id IS 'The space that it is in.';
