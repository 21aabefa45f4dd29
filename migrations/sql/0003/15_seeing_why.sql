CREATE TABLE pgmemory.recalls (
    namespace text COLLATE "C" NOT NULL,
    thread_id text COLLATE "C" NOT NULL,
    seq bigint NOT NULL,
    memories jsonb NOT NULL,
    CONSTRAINT recalls_pkey PRIMARY KEY (namespace, thread_id, seq)
);
ALTER TABLE pgmemory.recalls ALTER COLUMN thread_id SET STATISTICS 0, ALTER COLUMN memories SET STATISTICS 0;
COMMENT ON TABLE pgmemory.recalls IS 'What each reply was reminded of. The view recalled_memories reads it.';
COMMENT ON COLUMN pgmemory.recalls.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.recalls.thread_id IS 'The reply''s thread.';
COMMENT ON COLUMN pgmemory.recalls.seq IS 'Its place there.';
COMMENT ON COLUMN pgmemory.recalls.memories IS 'In order: a fact''s id, or a message''s _source_digest and id.';

CREATE FUNCTION pgmemory._source_digest(thread text, created_at timestamptz) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN encode(substr(sha256(convert_to(thread || ' ' || (extract(epoch FROM created_at) * 1000000)::bigint, 'UTF8')), 1, 8), 'hex');
COMMENT ON FUNCTION pgmemory._source_digest IS 'Tells a message from others with its id. A thread''s id may name a user who is erased later, or be used again.';

-- A row for each message, and no running sums, which two transactions that delete could deadlock on.
CREATE TABLE pgmemory.past_usage (
    namespace text COLLATE "C" NOT NULL,
    digest bytea NOT NULL,
    day date NOT NULL,
    user_id text COLLATE "C",
    space_id text COLLATE "C",
    agent text COLLATE "C",
    model text COLLATE "C",
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cached_tokens bigint NOT NULL,
    CONSTRAINT past_usage_pkey PRIMARY KEY (namespace, digest)
);
ALTER TABLE pgmemory.past_usage ALTER COLUMN user_id SET STATISTICS 0, ALTER COLUMN space_id SET STATISTICS 0,
    ALTER COLUMN agent SET STATISTICS 0;
CREATE INDEX past_usage_by_user ON pgmemory.past_usage (namespace, user_id) WHERE user_id IS NOT NULL;
COMMENT ON TABLE pgmemory.past_usage IS 'What deleted messages had cost. The view token_usage counts it.';
COMMENT ON COLUMN pgmemory.past_usage.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.past_usage.digest IS 'Of the message''s ids, time and usage, so that it counts once if it is stored again.';
COMMENT ON COLUMN pgmemory.past_usage.day IS 'The date, in UTC.';
COMMENT ON COLUMN pgmemory.past_usage.user_id IS 'The message''s user, until that user is erased.';
COMMENT ON COLUMN pgmemory.past_usage.space_id IS 'Its space, until that is erased.';
COMMENT ON COLUMN pgmemory.past_usage.agent IS 'Who wrote it.';
COMMENT ON COLUMN pgmemory.past_usage.model IS 'The model that wrote it.';
COMMENT ON COLUMN pgmemory.past_usage.input_tokens IS 'The tokens that the model read.';
COMMENT ON COLUMN pgmemory.past_usage.output_tokens IS 'The tokens that it wrote.';
COMMENT ON COLUMN pgmemory.past_usage.cached_tokens IS 'The input tokens that came from a cache.';

ALTER TABLE pgmemory.learning_usage ADD COLUMN user_id text COLLATE "C", ADD COLUMN space_id text COLLATE "C";
ALTER TABLE pgmemory.learning_usage DROP CONSTRAINT learning_usage_pkey;
CREATE UNIQUE INDEX learning_usage_by_owner ON pgmemory.learning_usage (namespace, user_id, space_id, day, model)
    NULLS NOT DISTINCT;
-- With no primary key, logical replication could not follow an update.
ALTER TABLE pgmemory.learning_usage REPLICA IDENTITY FULL;
COMMENT ON TABLE pgmemory.learning_usage IS 'What learners have spent: a row for each day, model, user and space.';
COMMENT ON COLUMN pgmemory.learning_usage.user_id IS 'The user whose turns were learned, until that user is erased.';
COMMENT ON COLUMN pgmemory.learning_usage.space_id IS 'The space whose turns were learned, until that is erased.';

ALTER TABLE pgmemory.facts ADD COLUMN by_operator boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN pgmemory.facts.by_operator IS 'An operator stated it, in the dashboard.';
