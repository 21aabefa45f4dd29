ALTER TABLE pgmemory.contexts ADD COLUMN agent_id text COLLATE "C" NOT NULL DEFAULT '';
COMMENT ON COLUMN pgmemory.contexts.agent_id IS 'The agent it belongs to; the empty string for a context that all agents share.';
ALTER TABLE pgmemory.contexts DROP CONSTRAINT contexts_pkey;
ALTER TABLE pgmemory.contexts ADD CONSTRAINT contexts_pkey PRIMARY KEY (namespace, user_id, agent_id, name, version);
