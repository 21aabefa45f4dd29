CREATE OR REPLACE VIEW pgmemory.current_facts WITH (security_invoker = true) AS
SELECT f.namespace, f.id, f.user_id, f.agent_id, f.key, f.content, f.metadata, f.source_thread_id,
       f.source_message_id, f.source_user_id, f.valid_from, f.valid_to, f.created_at, f.expires_at, f.application_id,
       f.pinned, f.space_id, f.visitor_thread_id
FROM pgmemory.facts AS f
WHERE pgmemory._is_shown(f.namespace) AND f.valid_from <= statement_timestamp()
  AND (f.valid_to IS NULL OR f.valid_to > statement_timestamp())
  AND (f.expires_at IS NULL OR f.expires_at > statement_timestamp());

COMMENT ON COLUMN pgmemory.current_facts.space_id IS 'The space that it belongs to.';
COMMENT ON COLUMN pgmemory.current_facts.visitor_thread_id IS 'The visitor''s thread that it belongs to.';
