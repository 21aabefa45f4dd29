-- The planner's statistics quote a column's values, and no DELETE removes them. So there are none on any column
-- that can hold a user's words, vectors or name.
-- Citus cannot pass SET STATISTICS on, so each worker does the same to its shards, in a transaction of its own. That
-- must come before this one locks anything there.
DO $$
DECLARE
    on_one_node CONSTANT text := $node$
DO $body$
DECLARE
    target record;
    is_superuser CONSTANT boolean := pg_catalog.current_setting('is_superuser');
    can_clear CONSTANT boolean := pg_catalog.current_setting('server_version_num')::integer >= 180000;
    statistics CONSTANT text := 'ALTER TABLE pgmemory.%I ALTER COLUMN %I SET STATISTICS %s';
BEGIN
    SET LOCAL citus.enable_ddl_propagation = off;
    SET LOCAL citus.override_table_visibility = off;
    FOR target IN
        SELECT c.oid, c.relname::text, c.relkind, a.attnum, a.attname::text,
               EXISTS (SELECT FROM pg_catalog.pg_stats AS s
                       WHERE (s.schemaname, s.tablename, s.attname) = ('pgmemory', c.relname, a.attname)) AS has_old
        FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_attribute AS a ON a.attrelid = c.oid
        JOIN pg_catalog.pg_type AS t ON t.oid = a.atttypid
        WHERE c.relnamespace = 'pgmemory'::regnamespace AND a.attnum > 0
          AND (c.relname ~ '^messages_by_metadata(_[0-9]+)?$'
               OR c.relname ~ '^(threads|messages|embeddings|facts|fact_embeddings|contexts|cursors|word_stats)(_[0-9]+)?$'
                  AND t.typlen = -1
                  AND a.attname NOT IN ('namespace', 'kind', 'role', 'cause_by', 'agent_id', 'language', 'model'))
    LOOP
        IF target.has_old AND is_superuser THEN
            DELETE FROM pg_catalog.pg_statistic WHERE starelid = target.oid AND staattnum = target.attnum;
        ELSIF target.has_old AND can_clear THEN
            PERFORM pg_catalog.pg_clear_attribute_stats('pgmemory', target.relname, target.attname, false);
        ELSIF target.has_old AND target.relkind = 'r' THEN
            -- This role can only shrink them, to three values. The doctor tells what a superuser can run.
            EXECUTE format(statistics, target.relname, target.attname, 1);
            EXECUTE format('ANALYZE pgmemory.%I (%I)', target.relname, target.attname);
        END IF;
        IF target.relkind = 'r' THEN
            EXECUTE format(statistics, target.relname, target.attname, 0);
        ELSE
            EXECUTE format('ALTER INDEX pgmemory.%I ALTER COLUMN 1 SET STATISTICS 0', target.relname);
        END IF;
    END LOOP;
    SET LOCAL citus.enable_ddl_propagation = on;
END
$body$
$node$;
    failure text;
BEGIN
    IF pg_catalog.to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        IF 'pgmemory.threads'::regclass IN (SELECT logicalrelid FROM pg_catalog.pg_dist_partition) THEN
            FOR failure IN SELECT result FROM pg_catalog.run_command_on_workers(on_one_node) WHERE NOT success LOOP
                RAISE 'a worker could not clear its statistics: %', failure;
            END LOOP;
        END IF;
    END IF;
    EXECUTE on_one_node;
END
$$;
