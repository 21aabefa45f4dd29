-- Anthropic and Bedrock count cached tokens beside the input, and the others within it.
CREATE OR REPLACE FUNCTION pgmemory._input_tokens(usage jsonb) RETURNS numeric
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(
    pgmemory._tokens(coalesce(usage -> 'prompt_tokens', usage -> 'promptTokens')),
    pgmemory._tokens(usage -> 'input_tokens')
        + coalesce(pgmemory._tokens(usage -> 'cache_read_input_tokens'), 0)
        + coalesce(pgmemory._tokens(usage -> 'cache_creation_input_tokens'), 0),
    pgmemory._tokens(usage -> 'inputTokens')
        + coalesce(pgmemory._tokens(usage -> 'cacheReadInputTokens'), 0)
        + coalesce(pgmemory._tokens(usage -> 'cacheWriteInputTokens'), 0),
    pgmemory._tokens(coalesce(usage -> 'prompt_token_count', usage -> 'promptTokenCount'))
        + coalesce(pgmemory._tokens(coalesce(usage -> 'tool_use_prompt_token_count', usage -> 'toolUsePromptTokenCount')), 0));

-- In Gemini's form, some servers count thoughts within the candidates and some beside them, so the total decides.
CREATE OR REPLACE FUNCTION pgmemory._output_tokens(usage jsonb) RETURNS numeric
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(
    pgmemory._tokens(coalesce(usage -> 'completion_tokens', usage -> 'completionTokens')),
    pgmemory._tokens(coalesce(usage -> 'output_tokens', usage -> 'outputTokens')),
    CASE WHEN usage ?| '{prompt_token_count,promptTokenCount,candidates_token_count,candidatesTokenCount}' THEN greatest(
        pgmemory._tokens(coalesce(usage -> 'candidates_token_count', usage -> 'candidatesTokenCount')),
        coalesce(
            pgmemory._tokens(coalesce(usage -> 'total_token_count', usage -> 'totalTokenCount')) - pgmemory._input_tokens(usage),
            coalesce(pgmemory._tokens(coalesce(usage -> 'candidates_token_count', usage -> 'candidatesTokenCount')), 0)
                + coalesce(pgmemory._tokens(coalesce(usage -> 'thoughts_token_count', usage -> 'thoughtsTokenCount')), 0)),
        0) END);

CREATE FUNCTION pgmemory._cached_tokens(usage jsonb) RETURNS numeric
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN pgmemory._tokens(coalesce(
    usage #> '{input_tokens_details, cached_tokens}', usage #> '{prompt_tokens_details, cached_tokens}',
    usage -> 'cache_read_input_tokens', usage #> '{input_token_details, cache_read}', usage -> 'cached_tokens',
    usage -> 'cache_read_tokens', usage -> 'cached_content_token_count', usage -> 'cachedContentTokenCount',
    usage -> 'cacheReadInputTokens', usage #> '{inputTokenDetails, cacheReadTokens}', usage -> 'cachedInputTokens'));
COMMENT ON FUNCTION pgmemory._cached_tokens IS 'The input tokens that came from a cache, under any provider''s names.';

CREATE OR REPLACE FUNCTION pgmemory._checked_usage(usage jsonb) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF usage <> '{}' AND (
        SELECT bool_and((usage -> key)::text ~ '^([0-9]{1,9}|1000000000)$')
        FROM unnest('{input_tokens, output_tokens, prompt_tokens, completion_tokens,
                      inputTokens, outputTokens, promptTokens, completionTokens,
                      prompt_token_count, candidates_token_count, promptTokenCount, candidatesTokenCount}'::text[]) AS key
        WHERE usage -> key <> 'null'
    ) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'usage must hold whole numbers of tokens, such as {"input_tokens": 120, "output_tokens": 8}';
    END IF;
    RETURN nullif(usage, '{}');
END
$$;
