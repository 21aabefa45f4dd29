CREATE OR REPLACE VIEW pgmemory.token_usage WITH (security_invoker = true) AS
SELECT u.namespace, u.day, u.user_id, u.agent, u.model,
       coalesce(sum(u.input_tokens), 0)::bigint AS input_tokens,
       coalesce(sum(u.output_tokens), 0)::bigint AS output_tokens,
       coalesce(sum(u.cached_tokens), 0)::bigint AS cached_tokens,
       count(*) AS message_count, u.space_id
FROM (
    SELECT m.namespace, (m.created_at AT TIME ZONE 'UTC')::date AS day, m.user_id, m.space_id,
           -- Spelled as the index messages_by_author.
           CASE m.role WHEN 'user' THEN nullif(m.sent_from, m.user_id) WHEN 'tool' THEN NULL
                       ELSE coalesce(m.sent_from, m.agent_id) END AS agent, m.model,
           pgmemory._input_tokens(m.usage) AS input_tokens, pgmemory._output_tokens(m.usage) AS output_tokens,
           pgmemory._cached_tokens(m.usage) AS cached_tokens
    FROM pgmemory.messages AS m
    WHERE m.usage IS NOT NULL AND NOT starts_with(m.thread_id, 'memory-storage:')
    UNION ALL
    SELECT p.namespace, p.day, p.user_id, p.space_id, p.agent, p.model,
           p.input_tokens::numeric, p.output_tokens::numeric, p.cached_tokens::numeric
    FROM pgmemory.past_usage AS p
) AS u
WHERE pgmemory._is_shown(u.namespace)
GROUP BY u.namespace, u.day, u.user_id, u.space_id, u.agent, u.model;

COMMENT ON COLUMN pgmemory.token_usage.space_id IS 'The space that the messages are in.';
COMMENT ON VIEW pgmemory.token_usage IS 'The tokens that messages cost, deleted ones too: a row for each day, user, space, agent and model.';
