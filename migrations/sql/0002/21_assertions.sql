ALTER TABLE pgmemory.facts ADD COLUMN chain_id text COLLATE "C";
COMMENT ON COLUMN pgmemory.facts.chain_id IS
'Shared by the facts that `replaces` has joined, which are locked and computed together.';
CREATE INDEX facts_by_chain ON pgmemory.facts (namespace, chain_id) WHERE chain_id IS NOT NULL;
CREATE INDEX facts_by_source ON pgmemory.facts (namespace, source_thread_id) WHERE source_thread_id IS NOT NULL;

CREATE TABLE pgmemory.assertions (
    namespace text COLLATE "C" NOT NULL,
    fact_id text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    said_at timestamptz NOT NULL,
    lasts_until timestamptz,
    source_thread_id text COLLATE "C",
    source_message_id text COLLATE "C",
    source_seq bigint,
    source_user_id text COLLATE "C",
    source_expires_at timestamptz,
    created_at timestamptz DEFAULT statement_timestamp() NOT NULL,
    ends boolean DEFAULT false NOT NULL,
    CONSTRAINT assertions_pkey PRIMARY KEY (namespace, fact_id, id),
    CONSTRAINT assertions_fact_fkey FOREIGN KEY (namespace, fact_id)
        REFERENCES pgmemory.facts (namespace, id) ON DELETE CASCADE
);
ALTER TABLE pgmemory.assertions ALTER COLUMN source_thread_id SET STATISTICS 0,
    ALTER COLUMN source_message_id SET STATISTICS 0, ALTER COLUMN source_user_id SET STATISTICS 0;
CREATE INDEX assertions_by_id ON pgmemory.assertions (namespace, id);
CREATE INDEX assertions_by_source ON pgmemory.assertions (namespace, source_thread_id, source_message_id)
    WHERE source_thread_id IS NOT NULL;
COMMENT ON TABLE pgmemory.assertions IS
'Each time that a fact was said. Its times are computed from these. A fact that has none stands for its only one.';
COMMENT ON COLUMN pgmemory.assertions.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.assertions.fact_id IS 'The fact.';
COMMENT ON COLUMN pgmemory.assertions.id IS 'Unique in its namespace.';
COMMENT ON COLUMN pgmemory.assertions.said_at IS 'When it was said, or from when it was said to hold.';
COMMENT ON COLUMN pgmemory.assertions.lasts_until IS 'The end of its ttl; NULL for none.';
COMMENT ON COLUMN pgmemory.assertions.source_thread_id IS 'The thread of the message it came from, which may be gone.';
COMMENT ON COLUMN pgmemory.assertions.source_message_id IS 'The id of the message it came from, which may be gone.';
COMMENT ON COLUMN pgmemory.assertions.source_seq IS 'That message''s place, which orders those of one time.';
COMMENT ON COLUMN pgmemory.assertions.source_user_id IS 'The user whose message it came from.';
COMMENT ON COLUMN pgmemory.assertions.source_expires_at IS 'When that message expires; NULL for never.';
COMMENT ON COLUMN pgmemory.assertions.created_at IS 'When it was stored.';
COMMENT ON COLUMN pgmemory.assertions.ends IS 'It says that the fact holds no longer.';
