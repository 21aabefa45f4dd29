-- Calls meet their results by sorting. A lookup for each call would read the rest of the thread
-- whenever a call has no result.
CREATE VIEW pgmemory.tool_calls WITH (security_invoker = true) AS
WITH events AS (
    SELECT m.namespace, m.thread_id, m.seq, m.id, m.user_id, m.agent,
           m.created_at, event.call_id COLLATE "C" AS call_id, event.call_number, event.call,
           event.call IS NOT NULL AS is_call
    FROM pgmemory.live_messages AS m, LATERAL (
        SELECT call ->> 'id' AS call_id, call_number::integer, call
        FROM json_array_elements(m.tool_calls) WITH ORDINALITY AS calls (call, call_number)
        UNION ALL
        SELECT m.tool_call_id, NULL, NULL WHERE m.tool_call_id IS NOT NULL
    ) AS event
    WHERE m.tool_calls IS NOT NULL OR m.tool_call_id IS NOT NULL
), rounds AS (
    -- Ids repeat, so a result belongs to the latest message before it that made a call with its id.
    SELECT *, max(seq) FILTER (WHERE is_call) OVER (
                  PARTITION BY namespace, thread_id, call_id ORDER BY seq, is_call) AS round
    FROM events
), numbered AS (
    -- Where that message used the id twice, its second call gets the second result.
    SELECT *, row_number() OVER (
                  PARTITION BY namespace, thread_id, call_id, round, is_call ORDER BY seq, call_number) AS nth
    FROM rounds
), paired AS (
    SELECT *, lead(seq) OVER pair AS result_seq, lead(created_at) OVER pair AS result_at
    FROM numbered
    WINDOW pair AS (PARTITION BY namespace, thread_id, call_id, round, nth ORDER BY is_call DESC)
)
SELECT p.namespace, p.thread_id, p.seq, p.id AS message_id, p.call_number, p.call_id,
       p.call ->> 'name' AS name, pgmemory._parsed_arguments(p.call -> 'arguments') AS arguments,
       p.agent, p.user_id, p.created_at AS called_at,
       p.result_seq, answer.content AS result, p.result_at, p.result_at - p.created_at AS delay
FROM paired AS p
LEFT JOIN pgmemory.messages AS answer
    ON answer.namespace = p.namespace AND answer.thread_id = p.thread_id AND answer.seq = p.result_seq
WHERE p.is_call;

COMMENT ON VIEW pgmemory.tool_calls IS
'A row a tool call, with the first result that answers it, if any. Filters on namespace and thread_id make it read less.';
COMMENT ON COLUMN pgmemory.tool_calls.namespace IS 'The tenant. Filter on it, and join on it too.';
COMMENT ON COLUMN pgmemory.tool_calls.thread_id IS 'The thread.';
COMMENT ON COLUMN pgmemory.tool_calls.seq IS 'The place in the thread of the message that made the call.';
COMMENT ON COLUMN pgmemory.tool_calls.message_id IS 'That message''s id.';
COMMENT ON COLUMN pgmemory.tool_calls.call_number IS 'The call''s place in that message, from 1.';
COMMENT ON COLUMN pgmemory.tool_calls.call_id IS 'The call''s id. It may repeat, even in one thread.';
COMMENT ON COLUMN pgmemory.tool_calls.name IS 'The tool.';
COMMENT ON COLUMN pgmemory.tool_calls.arguments IS 'The arguments. A string that holds a JSON object, as OpenAI sends them, is shown as that object.';
COMMENT ON COLUMN pgmemory.tool_calls.agent IS 'The caller, as in live_messages.';
COMMENT ON COLUMN pgmemory.tool_calls.user_id IS 'The user that the calling message belongs to.';
COMMENT ON COLUMN pgmemory.tool_calls.called_at IS 'The created_at of the calling message.';
COMMENT ON COLUMN pgmemory.tool_calls.result_seq IS 'The place of the result in the thread; NULL if there is no result.';
COMMENT ON COLUMN pgmemory.tool_calls.result IS 'The content of the result.';
COMMENT ON COLUMN pgmemory.tool_calls.result_at IS 'The created_at of the result.';
COMMENT ON COLUMN pgmemory.tool_calls.delay IS 'From called_at to result_at. Zero if they were imported from a file that does not time them apart.';
