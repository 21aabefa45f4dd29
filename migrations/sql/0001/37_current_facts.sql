CREATE VIEW pgmemory.current_facts WITH (security_invoker = true) AS
SELECT f.namespace, f.id, f.user_id, f.agent_id, f.key, f.content, f.metadata, f.source_thread_id,
       f.source_message_id, f.source_user_id, f.valid_from, f.valid_to, f.created_at, f.expires_at
FROM pgmemory.facts AS f
WHERE f.valid_from <= statement_timestamp()
  AND (f.valid_to IS NULL OR f.valid_to > statement_timestamp())
  AND (f.expires_at IS NULL OR f.expires_at > statement_timestamp());

COMMENT ON VIEW pgmemory.current_facts IS
'The facts that hold now: begun, not superseded and not expired. The table facts has their history.';
COMMENT ON COLUMN pgmemory.current_facts.namespace IS 'The tenant. Filter on it, and join on it too.';
COMMENT ON COLUMN pgmemory.current_facts.id IS 'Unique in its namespace.';
COMMENT ON COLUMN pgmemory.current_facts.user_id IS 'The user it is about. With agent_id, its owner.';
COMMENT ON COLUMN pgmemory.current_facts.agent_id IS 'The agent that knows it. With user_id, its owner.';
COMMENT ON COLUMN pgmemory.current_facts.key IS 'Its subject. A new fact with the same owner and key supersedes it.';
COMMENT ON COLUMN pgmemory.current_facts.content IS 'The text.';
COMMENT ON COLUMN pgmemory.current_facts.metadata IS 'The application''s own keys and values.';
COMMENT ON COLUMN pgmemory.current_facts.source_thread_id IS 'The thread of the message it came from, which may be gone.';
COMMENT ON COLUMN pgmemory.current_facts.source_message_id IS 'The id of the message it came from, which may be gone.';
COMMENT ON COLUMN pgmemory.current_facts.source_user_id IS 'The user whose message it came from.';
COMMENT ON COLUMN pgmemory.current_facts.valid_from IS 'When it became true.';
COMMENT ON COLUMN pgmemory.current_facts.valid_to IS 'When a fact dated in the future will supersede it; usually NULL.';
COMMENT ON COLUMN pgmemory.current_facts.created_at IS 'When it was stored.';
COMMENT ON COLUMN pgmemory.current_facts.expires_at IS 'When it will expire; NULL for never.';
