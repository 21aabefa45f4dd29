-- The planner's statistics quote a column's values, and no DELETE removes them. So there are none on any column
-- that can hold a user's words, vectors or name.
DO $$
DECLARE
    target record;
    is_superuser CONSTANT boolean := pg_catalog.current_setting('is_superuser');
    can_clear CONSTANT boolean := pg_catalog.current_setting('server_version_num')::integer >= 180000;
    statistics CONSTANT text := 'ALTER TABLE pgmemory.%I ALTER COLUMN %I SET STATISTICS %s';
BEGIN
    FOR target IN
        SELECT c.oid, c.relname::text, c.relkind, a.attnum, a.attname::text,
               EXISTS (SELECT FROM pg_catalog.pg_stats AS s
                       WHERE (s.schemaname, s.tablename, s.attname) = ('pgmemory', c.relname, a.attname)) AS has_old
        FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_attribute AS a ON a.attrelid = c.oid
        JOIN pg_catalog.pg_type AS t ON t.oid = a.atttypid
        WHERE c.relnamespace = 'pgmemory'::regnamespace AND a.attnum > 0
          AND (c.relname = 'messages_by_metadata'
               OR c.relname IN ('threads', 'messages', 'embeddings', 'facts', 'fact_embeddings', 'contexts', 'cursors',
                                'word_stats')
                  AND t.typlen = -1
                  AND a.attname NOT IN ('namespace', 'kind', 'role', 'cause_by', 'agent_id', 'application_id', 'language', 'model'))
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
        END IF;
    END LOOP;
END
$$;
ALTER INDEX pgmemory.messages_by_metadata ALTER COLUMN 1 SET STATISTICS 0;
