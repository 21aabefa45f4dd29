CREATE OR REPLACE VIEW pgmemory.consumer_lag WITH (security_invoker = true) AS
WITH queued AS NOT MATERIALIZED (
    SELECT d.namespace, d.thread_id, d.consumer, m.created_at, d.attempts,
           d.is_last AND d.lease_until <= statement_timestamp() AS is_dead,
           d.lease_id IS NOT NULL AND d.lease_until > statement_timestamp() AS is_held
    FROM pgmemory.deliveries AS d
    JOIN pgmemory.messages AS m ON m.namespace = d.namespace AND m.thread_id = d.thread_id AND m.seq = d.seq
    WHERE m.expires_at IS NULL OR m.expires_at > statement_timestamp()
), inboxes AS (
    -- A consumer that has read a thread is behind by its cursor.
    SELECT c.namespace, c.thread_id, c.consumer, c.seq AS read_seq, unread.unread_count, unread.oldest_unread_at,
           coalesce(c.lease_until > statement_timestamp(), false) OR coalesce(tried.is_held, false) AS is_working,
           c.updated_at, coalesce(tried.attempts, 0) AS attempts, tried.dead_count
    FROM pgmemory.cursors AS c
    LEFT JOIN LATERAL (
        SELECT count(*) AS unread_count, min(m.created_at) AS oldest_unread_at
        FROM pgmemory.messages AS m
        WHERE m.namespace = c.namespace AND m.thread_id = c.thread_id AND m.seq > c.seq
          AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp())
          AND (m.send_to = '{}' OR c.consumer = ANY (m.send_to))
          AND m.sent_from IS DISTINCT FROM c.consumer
          AND NOT EXISTS (SELECT FROM pgmemory.acknowledgements AS a
                          WHERE a.namespace = m.namespace AND a.thread_id = m.thread_id AND a.seq = m.seq AND a.consumer = c.consumer)
    ) AS unread ON true
    LEFT JOIN LATERAL (
        SELECT bool_or(q.is_held) AS is_held, sum(q.attempts) AS attempts, count(*) FILTER (WHERE q.is_dead) AS dead_count
        FROM queued AS q WHERE q.namespace = c.namespace AND q.thread_id = c.thread_id AND q.consumer = c.consumer
    ) AS tried ON true
    UNION ALL
    -- Any other is behind by its queue.
    SELECT q.namespace, q.thread_id, q.consumer, 0, count(*) FILTER (WHERE NOT q.is_dead),
           min(q.created_at) FILTER (WHERE NOT q.is_dead), bool_or(q.is_held), NULL, sum(q.attempts),
           count(*) FILTER (WHERE q.is_dead)
    FROM queued AS q
    WHERE NOT EXISTS (SELECT FROM pgmemory.cursors AS c
                      WHERE c.namespace = q.namespace AND c.thread_id = q.thread_id AND c.consumer = q.consumer)
    GROUP BY q.namespace, q.thread_id, q.consumer
)
SELECT i.namespace, i.thread_id, i.consumer, i.read_seq, t.last_seq, i.unread_count, i.oldest_unread_at,
       greatest(statement_timestamp() - i.oldest_unread_at, interval '0') AS lag, i.is_working, i.updated_at,
       greatest(extract(epoch FROM statement_timestamp() - i.oldest_unread_at), 0)::double precision AS lag_seconds,
       i.attempts, i.dead_count
FROM inboxes AS i
JOIN pgmemory.threads AS t ON t.namespace = i.namespace AND t.id = i.thread_id
WHERE t.kind = 'conversation' AND pgmemory._is_shown(i.namespace);
