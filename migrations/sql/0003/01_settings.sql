-- The functions that follow keep this search path, which lasts until the migration commits.
DO $$
BEGIN
    PERFORM pg_catalog.set_config('search_path', extnamespace::regnamespace::text || ', pg_temp', true)
    FROM pg_catalog.pg_extension WHERE extname = 'vector';
END
$$;

-- Citus sends a transaction's changes of functions and views over one connection to each worker.
SET LOCAL citus.multi_shard_modify_mode = sequential;

-- Citus refuses triggers unless told that they touch no other node. Elsewhere the setting means nothing.
SET LOCAL citus.enable_unsafe_triggers = on;
