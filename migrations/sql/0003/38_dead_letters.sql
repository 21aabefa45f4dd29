CREATE OR REPLACE VIEW pgmemory.dead_letters WITH (security_invoker = true) AS
SELECT d.namespace, d.consumer, d.thread_id, d.seq, m.id, m.user_id, m.content, d.attempts,
       pgmemory._why_failed(d.lease_id, d.error) AS error, d.lease_until AS failed_at, m.space_id
FROM pgmemory.deliveries AS d
JOIN pgmemory.live_messages AS m ON m.namespace = d.namespace AND m.thread_id = d.thread_id AND m.seq = d.seq
WHERE d.is_last AND d.lease_until <= statement_timestamp();

COMMENT ON COLUMN pgmemory.dead_letters.space_id IS 'The space that it is in.';
