CREATE OR REPLACE VIEW pgmemory.token_usage WITH (security_invoker = true) AS
SELECT m.namespace, m.day, m.user_id, m.agent, m.model,
       coalesce(sum(pgmemory._input_tokens(m.usage)), 0)::bigint AS input_tokens,
       coalesce(sum(pgmemory._output_tokens(m.usage)), 0)::bigint AS output_tokens,
       coalesce(sum(pgmemory._cached_tokens(m.usage)), 0)::bigint AS cached_tokens,
       count(*) AS message_count, m.space_id
FROM pgmemory.live_messages AS m
WHERE m.usage IS NOT NULL
GROUP BY m.namespace, m.day, m.user_id, m.space_id, m.agent, m.model;

COMMENT ON COLUMN pgmemory.token_usage.space_id IS 'The space that the messages are in.';
COMMENT ON VIEW pgmemory.token_usage IS 'The tokens that live messages cost: a row for each day, user, space, agent and model.';
