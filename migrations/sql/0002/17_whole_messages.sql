ALTER TABLE pgmemory.messages ADD COLUMN parts json, ADD COLUMN model text COLLATE "C", ADD COLUMN usage jsonb,
    ADD COLUMN is_error boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN pgmemory.messages.parts IS 'Its text, images, audio and files, in OpenAI''s chat form; NULL for plain text.';
COMMENT ON COLUMN pgmemory.messages.model IS 'The model that wrote it.';
COMMENT ON COLUMN pgmemory.messages.usage IS 'The tokens that it cost, as the provider gave them. See token_usage.';
COMMENT ON COLUMN pgmemory.messages.is_error IS 'It reports a failure, such as a tool''s.';

CREATE FUNCTION pgmemory._forget_parts() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.parts := NULL;
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION pgmemory._forget_parts IS 'Keeps a text that SQL replaces from living on in the parts, which a prompt sends.';
CREATE TRIGGER forget_parts BEFORE UPDATE OF content ON pgmemory.messages
FOR EACH ROW WHEN (OLD.content <> NEW.content AND OLD.parts::text = NEW.parts::text)
EXECUTE FUNCTION pgmemory._forget_parts();

-- A large table gets these indexes from maintain(), which builds them without blocking anybody.
DO $$
BEGIN
    IF NOT EXISTS (SELECT 1 FROM pgmemory.messages OFFSET 20000 LIMIT 1) THEN
        CREATE INDEX messages_by_day ON pgmemory.messages (namespace, ((created_at AT TIME ZONE 'UTC')::date))
            WHERE NOT starts_with(thread_id, 'memory-storage:');
        CREATE INDEX messages_by_author ON pgmemory.messages (namespace, (
            CASE role WHEN 'user' THEN nullif(sent_from, user_id) WHEN 'tool' THEN NULL ELSE coalesce(sent_from, agent_id) END))
            WHERE CASE role WHEN 'user' THEN nullif(sent_from, user_id) WHEN 'tool' THEN NULL
                            ELSE coalesce(sent_from, agent_id) END IS NOT NULL;
        ALTER INDEX pgmemory.messages_by_author ALTER COLUMN 2 SET STATISTICS 0;
        CREATE INDEX messages_by_call ON pgmemory.messages (hashtextextended(namespace || thread_id || tool_call_id, 0), seq)
            WHERE tool_call_id IS NOT NULL;
    END IF;
END
$$;

CREATE FUNCTION pgmemory._elapsed(since timestamptz, until timestamptz) RETURNS interval LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN until - since >= interval '1 millisecond' THEN until - since END;
COMMENT ON FUNCTION pgmemory._elapsed IS
'The time between two messages. NULL under a millisecond: they were stamped together, so it is not known.';

CREATE FUNCTION pgmemory._tokens(count jsonb) RETURNS numeric LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN count BETWEEN '0' AND '1000000000' THEN count::numeric END;
COMMENT ON FUNCTION pgmemory._tokens IS 'A count in a message''s usage; NULL if it is no number from 0 to a billion.';

-- Anthropic alone counts the tokens that its cache holds apart from input_tokens.
CREATE FUNCTION pgmemory._input_tokens(usage jsonb) RETURNS numeric LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(
    pgmemory._tokens(usage -> 'prompt_tokens'),
    pgmemory._tokens(usage -> 'input_tokens') + coalesce(pgmemory._tokens(usage -> 'cache_read_input_tokens'), 0)
        + coalesce(pgmemory._tokens(usage -> 'cache_creation_input_tokens'), 0));
COMMENT ON FUNCTION pgmemory._input_tokens IS 'All the tokens that a model read, cached or not, under any provider''s names.';

CREATE FUNCTION pgmemory._output_tokens(usage jsonb) RETURNS numeric LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(pgmemory._tokens(usage -> 'completion_tokens'), pgmemory._tokens(usage -> 'output_tokens'));
COMMENT ON FUNCTION pgmemory._output_tokens IS 'The tokens that a model wrote, under any provider''s names.';
