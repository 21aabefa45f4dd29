ALTER TABLE pgmemory.threads ADD COLUMN space_id text COLLATE "C", ADD COLUMN author_id text COLLATE "C",
    ADD COLUMN is_visitor boolean NOT NULL DEFAULT false;
ALTER TABLE pgmemory.threads ADD CONSTRAINT threads_one_owner CHECK (num_nonnulls(user_id, space_id, nullif(is_visitor, false)) <= 1);
COMMENT ON COLUMN pgmemory.threads.space_id IS 'The space that it is in. It then has no user_id.';
COMMENT ON COLUMN pgmemory.threads.author_id IS 'In a space, the user who began it.';
COMMENT ON COLUMN pgmemory.threads.is_visitor IS 'A visitor with no login began it, so only its id finds it.';
CREATE INDEX threads_by_space ON pgmemory.threads (namespace, space_id) WHERE space_id IS NOT NULL;
CREATE INDEX threads_by_author ON pgmemory.threads (namespace, author_id) WHERE author_id IS NOT NULL;

ALTER TABLE pgmemory.messages ADD COLUMN space_id text COLLATE "C";
COMMENT ON COLUMN pgmemory.messages.space_id IS 'The space of its thread. user_id is then its author.';
-- A large table gets these indexes from maintain(), which builds them without blocking anybody.
DO $$
BEGIN
    IF NOT EXISTS (SELECT 1 FROM pgmemory.messages OFFSET 20000 LIMIT 1) THEN
        CREATE INDEX messages_by_space ON pgmemory.messages (namespace, space_id, created_at) WHERE space_id IS NOT NULL;
        CREATE INDEX messages_general ON pgmemory.messages (namespace) WHERE user_id IS NULL AND space_id IS NULL;
        CREATE INDEX messages_with_calls ON pgmemory.messages (namespace, created_at) WHERE tool_calls IS NOT NULL;
    END IF;
END
$$;

ALTER TABLE pgmemory.facts ADD COLUMN space_id text COLLATE "C", ADD COLUMN visitor_thread_id text COLLATE "C";
ALTER TABLE pgmemory.facts ADD CONSTRAINT facts_one_owner CHECK (num_nonnulls(user_id, space_id, visitor_thread_id) <= 1);
ALTER TABLE pgmemory.facts ADD CONSTRAINT facts_visitor_fkey FOREIGN KEY (namespace, visitor_thread_id)
    REFERENCES pgmemory.threads (namespace, id) ON DELETE CASCADE;
COMMENT ON COLUMN pgmemory.facts.space_id IS 'The space that it belongs to. It then has no user_id.';
COMMENT ON COLUMN pgmemory.facts.visitor_thread_id IS 'The visitor''s thread that it belongs to, and goes with.';
CREATE INDEX facts_by_space ON pgmemory.facts (namespace, space_id, key) WHERE space_id IS NOT NULL;
CREATE INDEX facts_by_visitor ON pgmemory.facts (namespace, visitor_thread_id) WHERE visitor_thread_id IS NOT NULL;
CREATE INDEX facts_general ON pgmemory.facts (namespace, key)
    WHERE user_id IS NULL AND space_id IS NULL AND visitor_thread_id IS NULL;
DROP INDEX pgmemory.facts_one_current;
CREATE UNIQUE INDEX facts_one_current
    ON pgmemory.facts (namespace, user_id, space_id, visitor_thread_id, agent_id, application_id, key)
    NULLS NOT DISTINCT WHERE key IS NOT NULL AND valid_to IS NULL;

ALTER TABLE pgmemory.assertions ADD COLUMN author_id text COLLATE "C";
COMMENT ON COLUMN pgmemory.assertions.author_id IS 'In a space, the user who stored it, or else whose message it came from.';

ALTER TABLE pgmemory.contexts ADD COLUMN space_id text COLLATE "C" NOT NULL DEFAULT '';
COMMENT ON COLUMN pgmemory.contexts.space_id IS 'The space that it is in, where user_id is its author; the empty string for none.';
ALTER TABLE pgmemory.contexts DROP CONSTRAINT contexts_pkey;
ALTER TABLE pgmemory.contexts ADD CONSTRAINT contexts_pkey PRIMARY KEY (namespace, user_id, agent_id, name, version, space_id);
CREATE UNIQUE INDEX contexts_by_space ON pgmemory.contexts (namespace, space_id, agent_id, name, version) WHERE space_id <> '';

ALTER TABLE pgmemory.api_keys ADD COLUMN spaces text[] NOT NULL DEFAULT '{}', ADD COLUMN shared boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN pgmemory.api_keys.spaces IS 'The spaces that a user''s key reads.';
COMMENT ON COLUMN pgmemory.api_keys.shared IS 'With no user and no space, a backend''s key reaches the general rows.';
