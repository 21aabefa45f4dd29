CREATE OR REPLACE VIEW pgmemory.consumer_lag WITH (security_invoker = true) AS
SELECT c.namespace, c.thread_id, c.consumer, c.seq AS read_seq, t.last_seq,
       unread.unread_count, unread.oldest_unread_at,
       greatest(statement_timestamp() - unread.oldest_unread_at, interval '0') AS lag,
       coalesce(c.lease_until > statement_timestamp(), false) AS is_working,
       c.updated_at,
       greatest(extract(epoch FROM statement_timestamp() - unread.oldest_unread_at), 0)::double precision AS lag_seconds
FROM pgmemory.cursors AS c
JOIN pgmemory.threads AS t ON t.namespace = c.namespace AND t.id = c.thread_id
LEFT JOIN LATERAL (
    SELECT count(*) AS unread_count, min(m.created_at) AS oldest_unread_at
    FROM pgmemory.messages AS m
    WHERE m.namespace = c.namespace AND m.thread_id = c.thread_id AND m.seq > c.seq
      AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp())
      AND (m.send_to = '{}' OR c.consumer = ANY (m.send_to))
      AND m.sent_from IS DISTINCT FROM c.consumer
) AS unread ON true
WHERE t.kind = 'conversation' AND pgmemory._is_shown(c.namespace);

COMMENT ON COLUMN pgmemory.consumer_lag.lag_seconds IS 'The lag, in seconds.';
