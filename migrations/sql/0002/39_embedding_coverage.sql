CREATE OR REPLACE VIEW pgmemory.embedding_coverage WITH (security_invoker = true) AS
WITH totals AS (
    SELECT m.namespace, count(*) AS messages FROM pgmemory.live_messages AS m GROUP BY m.namespace
), widths AS (
    SELECT e.namespace, e.model, e.dimensions, count(*) AS messages
    FROM pgmemory.embeddings AS e
    WHERE pgmemory._is_shown(e.namespace) AND e.chunk = 0 AND NOT starts_with(e.thread_id, 'memory-storage:')
      -- Expired messages are few and indexed. A join with live_messages would look up every message.
      AND NOT EXISTS (
          SELECT FROM pgmemory.messages AS m
          WHERE m.namespace = e.namespace AND m.thread_id = e.thread_id AND m.seq = e.seq
            AND m.expires_at <= statement_timestamp())
    GROUP BY e.namespace, e.model, e.dimensions
), models AS (
    -- Width 0 marks a text for which the model has no vector, and holds for every width of that name.
    SELECT namespace, model, dimensions,
           CASE WHEN dimensions > 0 THEN messages ELSE 0 END AS embedded,
           (sum(messages) FILTER (WHERE dimensions = 0) OVER same_name)::bigint AS skipped,
           max(dimensions) OVER same_name AS widest
    FROM widths
    WINDOW same_name AS (PARTITION BY namespace, model)
)
SELECT t.namespace, m.model, nullif(m.dimensions, 0) AS dimensions, t.messages AS message_count,
       coalesce(m.embedded, 0) AS embedded_count,
       coalesce(m.skipped, 0) AS skipped_count,
       greatest(t.messages - coalesce(m.embedded, 0) - coalesce(m.skipped, 0), 0) AS missing_count,
       least((coalesce(m.embedded, 0) + coalesce(m.skipped, 0))::double precision / t.messages, 1) AS coverage
FROM totals AS t
LEFT JOIN models AS m ON m.namespace = t.namespace AND (m.dimensions > 0 OR m.widest = 0);
