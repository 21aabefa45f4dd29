-- Each call looks its result up in messages_by_call, so a filter on the calls spares every other row.
CREATE OR REPLACE VIEW pgmemory.tool_calls WITH (security_invoker = true) AS
SELECT m.namespace, m.thread_id, m.seq, m.id AS message_id, c.call_number, c.call_id,
       c.call ->> 'name' AS name, pgmemory._parsed_arguments(c.call -> 'arguments') AS arguments,
       m.agent, m.user_id, m.created_at AS called_at,
       answer.seq AS result_seq, answer.content AS result, answer.created_at AS result_at,
       pgmemory._elapsed(m.created_at, answer.created_at) AS delay,
       extract(epoch FROM pgmemory._elapsed(m.created_at, answer.created_at))::double precision AS delay_seconds,
       -- A tool that the provider runs has no result of its own.
       coalesce(answer.is_error, nullif(m.is_error, false)) AS is_error,
       m.day, m.space_id
FROM pgmemory.live_messages AS m
CROSS JOIN LATERAL (
    -- Where a message uses an id twice, its second call gets the second result.
    SELECT call, call_number::integer, (call ->> 'id') COLLATE "C" AS call_id,
           row_number() OVER (PARTITION BY call ->> 'id' ORDER BY call_number) - 1 AS earlier
    FROM json_array_elements(CASE WHEN json_typeof(m.tool_calls) = 'array' THEN m.tool_calls END)
         WITH ORDINALITY AS calls (call, call_number)
) AS c
LEFT JOIN LATERAL (
    SELECT a.* FROM (
        SELECT a.namespace, a.seq, a.content, a.created_at, a.is_error FROM pgmemory.messages AS a
        WHERE hashtextextended(a.namespace || a.thread_id || a.tool_call_id, 0)
              = hashtextextended(m.namespace || m.thread_id || c.call_id, 0)
          AND a.namespace = m.namespace AND a.thread_id = m.thread_id AND a.seq > m.seq
          AND a.tool_call_id COLLATE "C" = c.call_id AND (a.expires_at IS NULL OR a.expires_at > statement_timestamp())
        ORDER BY a.seq OFFSET c.earlier LIMIT 1
    ) AS a
    -- Ids repeat, so a result belongs to the latest message before it that made a call with its id.
    WHERE NOT EXISTS (
        SELECT FROM pgmemory.messages AS later
        WHERE later.namespace = m.namespace AND later.thread_id = m.thread_id AND later.seq > m.seq AND later.seq < a.seq
          AND later.tool_calls::jsonb @> jsonb_build_array(jsonb_build_object('id', c.call_id))
          AND (later.expires_at IS NULL OR later.expires_at > statement_timestamp()))
) AS answer ON true
WHERE m.tool_calls IS NOT NULL;

COMMENT ON COLUMN pgmemory.tool_calls.space_id IS 'The space that it is in.';
