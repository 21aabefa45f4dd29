CREATE OR REPLACE VIEW pgmemory.learning_backlog WITH (security_invoker = true) AS
SELECT t.namespace, t.id AS thread_id, t.user_id, waiting.message_count, waiting.oldest_at,
       coalesce(l.attempts, 0) AS attempts, l.retry_at, coalesce(l.is_parked, false) AS is_parked, l.error, t.space_id
FROM pgmemory.threads AS t
LEFT JOIN pgmemory.learning AS l ON l.namespace = t.namespace AND l.thread_id = t.id
LEFT JOIN LATERAL (
    SELECT count(*) AS message_count, min(m.created_at) AS oldest_at FROM pgmemory.messages AS m
    WHERE m.namespace = t.namespace AND m.thread_id = t.id AND m.seq >= t.learn_from
      AND m.role NOT IN ('system', 'developer', 'document')
      AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp())
) AS waiting ON true
WHERE pgmemory._is_shown(t.namespace) AND t.kind = 'conversation' AND t.learn_from IS NOT NULL AND waiting.message_count > 0;

COMMENT ON COLUMN pgmemory.learning_backlog.space_id IS 'The space that it is in.';
