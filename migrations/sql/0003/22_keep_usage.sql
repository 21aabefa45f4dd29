-- After 19_distribute.sql: on Citus, a local table cannot refer to a distributed one.
ALTER TABLE pgmemory.recalls ADD CONSTRAINT recalls_message_fkey FOREIGN KEY (namespace, thread_id, seq)
    REFERENCES pgmemory.messages (namespace, thread_id, seq) ON DELETE CASCADE;

CREATE FUNCTION pgmemory._usage_digest(thread text, message text, created_at timestamptz, usage jsonb) RETURNS bytea
LANGUAGE sql STABLE PARALLEL SAFE
RETURN pgmemory._removal_digest(thread, concat_ws(' ', message, extract(epoch FROM created_at), usage));
COMMENT ON FUNCTION pgmemory._usage_digest IS 'What past_usage knows a message by.';

CREATE FUNCTION pgmemory._agent(role text, sent_from text, user_id text, agent_id text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE role WHEN 'user' THEN nullif(sent_from, user_id) WHEN 'tool' THEN NULL ELSE coalesce(sent_from, agent_id) END;
COMMENT ON FUNCTION pgmemory._agent IS 'A message''s agent, as live_messages has it.';

CREATE FUNCTION pgmemory._keep_usage() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        DELETE FROM pgmemory.past_usage
        WHERE namespace = NEW.namespace AND digest = pgmemory._usage_digest(NEW.thread_id, NEW.id, NEW.created_at, NEW.usage);
    ELSE
        INSERT INTO pgmemory.past_usage (
            namespace, digest, day, user_id, space_id, agent, model, input_tokens, output_tokens, cached_tokens)
        VALUES (
            OLD.namespace, pgmemory._usage_digest(OLD.thread_id, OLD.id, OLD.created_at, OLD.usage),
            (OLD.created_at AT TIME ZONE 'UTC')::date, OLD.user_id, OLD.space_id,
            pgmemory._agent(OLD.role, OLD.sent_from, OLD.user_id, OLD.agent_id), OLD.model,
            coalesce(pgmemory._input_tokens(OLD.usage), 0), coalesce(pgmemory._output_tokens(OLD.usage), 0),
            coalesce(pgmemory._cached_tokens(OLD.usage), 0))
        ON CONFLICT DO NOTHING;
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION pgmemory._keep_usage IS 'Fills past_usage, however a message is deleted, and takes out one that is stored again.';
CREATE TRIGGER keep_usage AFTER DELETE ON pgmemory.messages FOR EACH ROW
WHEN (OLD.usage IS NOT NULL AND NOT starts_with(OLD.thread_id, 'memory-storage:'))
EXECUTE FUNCTION pgmemory._keep_usage();
CREATE TRIGGER count_usage_once AFTER INSERT ON pgmemory.messages FOR EACH ROW WHEN (NEW.usage IS NOT NULL)
EXECUTE FUNCTION pgmemory._keep_usage();
