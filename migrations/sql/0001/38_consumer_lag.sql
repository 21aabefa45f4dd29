CREATE VIEW pgmemory.consumer_lag WITH (security_invoker = true) AS
SELECT c.namespace, c.thread_id, c.consumer, c.seq AS read_seq, t.last_seq,
       unread.unread_count, unread.oldest_unread_at,
       greatest(statement_timestamp() - unread.oldest_unread_at, interval '0') AS lag,
       coalesce(c.lease_until > statement_timestamp(), false) AS is_working,
       c.updated_at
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
WHERE t.kind = 'conversation';

COMMENT ON VIEW pgmemory.consumer_lag IS
'A row for each consumer of each thread, with what waits for it. A consumer appears once it has read from the thread.';
COMMENT ON COLUMN pgmemory.consumer_lag.namespace IS 'The tenant. Filter on it, and join on it too.';
COMMENT ON COLUMN pgmemory.consumer_lag.thread_id IS 'The thread being read.';
COMMENT ON COLUMN pgmemory.consumer_lag.consumer IS 'The reader''s name, as in send_to.';
COMMENT ON COLUMN pgmemory.consumer_lag.read_seq IS 'It is done up to this seq.';
COMMENT ON COLUMN pgmemory.consumer_lag.last_seq IS 'The last seq that the thread has given.';
COMMENT ON COLUMN pgmemory.consumer_lag.unread_count IS 'Live messages after read_seq that are for it or for everyone, and that it did not send.';
COMMENT ON COLUMN pgmemory.consumer_lag.oldest_unread_at IS 'The earliest created_at among them; NULL if there are none.';
COMMENT ON COLUMN pgmemory.consumer_lag.lag IS 'How long ago that was; zero if nothing waits.';
COMMENT ON COLUMN pgmemory.consumer_lag.is_working IS 'Whether a worker holds a batch now.';
COMMENT ON COLUMN pgmemory.consumer_lag.updated_at IS 'When it last acknowledged a message, or else first read.';
