-- The planner's statistics would quote names and texts that have been erased.
-- Citus refuses to pass this setting on to the shards that exist, so migrate.py does that after the commit.
SET LOCAL citus.enable_ddl_propagation = off;
ALTER TABLE pgmemory.threads ALTER COLUMN space_id SET STATISTICS 0, ALTER COLUMN author_id SET STATISTICS 0;
ALTER TABLE pgmemory.messages ALTER COLUMN space_id SET STATISTICS 0, ALTER COLUMN former_facts SET STATISTICS 0;
ALTER TABLE pgmemory.embeddings ALTER COLUMN user_hash SET STATISTICS 0, ALTER COLUMN space_hash SET STATISTICS 0,
    ALTER COLUMN agent_hash SET STATISTICS 0, ALTER COLUMN role_hash SET STATISTICS 0, ALTER COLUMN action_hash SET STATISTICS 0,
    ALTER COLUMN metadata_hashes SET STATISTICS 0;
ALTER TABLE pgmemory.facts ALTER COLUMN space_id SET STATISTICS 0, ALTER COLUMN visitor_thread_id SET STATISTICS 0;
ALTER TABLE pgmemory.assertions ALTER COLUMN author_id SET STATISTICS 0, ALTER COLUMN metadata SET STATISTICS 0;
ALTER TABLE pgmemory.contexts ALTER COLUMN space_id SET STATISTICS 0;
ALTER TABLE pgmemory.summaries ALTER COLUMN earlier SET STATISTICS 0;
ALTER TABLE pgmemory.deliveries ALTER COLUMN user_id SET STATISTICS 0, ALTER COLUMN space_id SET STATISTICS 0;
ALTER TABLE pgmemory.learning_usage ALTER COLUMN user_id SET STATISTICS 0, ALTER COLUMN space_id SET STATISTICS 0;
ALTER TABLE pgmemory.api_keys ALTER COLUMN spaces SET STATISTICS 0;
SET LOCAL citus.enable_ddl_propagation = on;
