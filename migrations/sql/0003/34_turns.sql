-- A turn runs from a user's message to the next. It has a reply if the assistant's last word in it calls no tool.
-- Only an inner join can start from either side, as a filter on the user or on the agent needs. So the turns with a
-- reply and those without are two branches, and the join finds each side from the other by its primary key.
CREATE OR REPLACE VIEW pgmemory.turns WITH (security_invoker = true) AS
WITH requests AS NOT MATERIALIZED (
    SELECT q.namespace, q.thread_id, q.seq, q.id, q.user_id, q.space_id, q.content, q.created_at, q.day,
           coalesce((
               SELECT min(n.seq) FROM pgmemory.messages AS n
               WHERE n.namespace = q.namespace AND n.thread_id = q.thread_id AND n.seq > q.seq
                 AND n.role = 'user' AND n.tool_call_id IS NULL), 9223372036854775807) AS next_seq
    FROM pgmemory.live_messages AS q WHERE q.role = 'user' AND q.tool_call_id IS NULL
), ended AS NOT MATERIALIZED (
    SELECT q.*, (
        SELECT max(s.seq) FROM pgmemory.messages AS s
        WHERE s.namespace = q.namespace AND s.thread_id = q.thread_id AND s.seq > q.seq AND s.seq < q.next_seq
          AND s.role = 'assistant' AND s.cause_by IS DISTINCT FROM 'reasoning') AS last_seq
    FROM requests AS q
), paired AS (
    SELECT q.*, r.seq AS reply_seq, r.content AS reply, r.agent, r.model, r.created_at AS replied_at
    FROM ended AS q JOIN pgmemory.live_messages AS r
      ON r.namespace = q.namespace AND r.tool_calls IS NULL
     -- ANY rules out a hash join, which would look every request's reply up before it applied a filter on the reply.
     AND r.thread_id = ANY (ARRAY[q.thread_id]) AND q.thread_id = ANY (ARRAY[r.thread_id])
     AND r.seq = ANY (ARRAY[q.last_seq]) AND q.seq = ANY (ARRAY[(
         SELECT max(p.seq) FROM pgmemory.messages AS p
         WHERE p.namespace = r.namespace AND p.thread_id = r.thread_id AND p.seq < r.seq
           AND p.role = 'user' AND p.tool_call_id IS NULL)])
    UNION ALL
    SELECT q.*, NULL, NULL, NULL::text COLLATE "C", NULL::text COLLATE "C", NULL FROM ended AS q
    WHERE NOT EXISTS (
        SELECT FROM pgmemory.messages AS r
        WHERE r.namespace = q.namespace AND r.thread_id = q.thread_id AND r.seq = q.last_seq AND r.tool_calls IS NULL
          AND (r.expires_at IS NULL OR r.expires_at > statement_timestamp()) OFFSET 0)
)
SELECT t.namespace, t.thread_id, t.seq, t.id AS message_id, t.user_id, t.content AS request, t.created_at AS asked_at, t.day,
       t.reply_seq, t.reply, t.agent, t.model, t.replied_at,
       pgmemory._elapsed(t.created_at, t.replied_at) AS latency,
       extract(epoch FROM pgmemory._elapsed(t.created_at, t.replied_at))::double precision AS latency_seconds,
       steps.tool_call_count, steps.error_count, steps.input_tokens, steps.output_tokens, t.space_id
FROM paired AS t
LEFT JOIN LATERAL (
    SELECT coalesce(sum(json_array_length(s.tool_calls)), 0) AS tool_call_count,
           count(*) FILTER (WHERE s.is_error) AS error_count,
           sum(pgmemory._input_tokens(s.usage))::bigint AS input_tokens,
           sum(pgmemory._output_tokens(s.usage))::bigint AS output_tokens
    FROM pgmemory.messages AS s
    WHERE s.namespace = t.namespace AND s.thread_id = t.thread_id AND s.seq > t.seq AND s.seq < t.next_seq
      AND (s.expires_at IS NULL OR s.expires_at > statement_timestamp())
) AS steps ON true;

COMMENT ON COLUMN pgmemory.turns.space_id IS 'The space that it is in.';
