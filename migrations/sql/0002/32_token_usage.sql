CREATE VIEW pgmemory.token_usage WITH (security_invoker = true) AS
SELECT m.namespace, m.day, m.user_id, m.agent, m.model,
       coalesce(sum(pgmemory._input_tokens(m.usage)), 0)::bigint AS input_tokens,
       coalesce(sum(pgmemory._output_tokens(m.usage)), 0)::bigint AS output_tokens,
       coalesce(sum(pgmemory._tokens(coalesce(
           m.usage #> '{input_tokens_details, cached_tokens}', m.usage #> '{prompt_tokens_details, cached_tokens}',
           m.usage -> 'cache_read_input_tokens', m.usage #> '{input_token_details, cache_read}',
           m.usage -> 'cached_tokens'))), 0)::bigint AS cached_tokens,
       count(*) AS message_count
FROM pgmemory.live_messages AS m
WHERE m.usage IS NOT NULL
GROUP BY m.namespace, m.day, m.user_id, m.agent, m.model;

COMMENT ON VIEW pgmemory.token_usage IS 'The tokens that live messages cost: a row for each day, user, agent and model.';
COMMENT ON COLUMN pgmemory.token_usage.namespace IS 'The tenant. Filter on it, and join on it too.';
COMMENT ON COLUMN pgmemory.token_usage.day IS 'The date, in UTC.';
COMMENT ON COLUMN pgmemory.token_usage.user_id IS 'The user that the messages belong to.';
COMMENT ON COLUMN pgmemory.token_usage.agent IS 'Who wrote them, as in live_messages.';
COMMENT ON COLUMN pgmemory.token_usage.model IS 'The model that wrote them.';
COMMENT ON COLUMN pgmemory.token_usage.input_tokens IS 'The tokens that the model read, cached or not.';
COMMENT ON COLUMN pgmemory.token_usage.output_tokens IS 'The tokens that it wrote.';
COMMENT ON COLUMN pgmemory.token_usage.cached_tokens IS 'Those of input_tokens that came from the provider''s cache.';
COMMENT ON COLUMN pgmemory.token_usage.message_count IS 'The messages that carry this usage.';
