-- On Citus, the new tables go where threads is. It comes before the views, which Citus refuses over a local table.
DO $$
DECLARE
    threads CONSTANT regclass := 'pgmemory.threads';
BEGIN
    IF pg_catalog.to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        PERFORM pg_catalog.create_distributed_table(name::regclass, 'namespace', colocate_with => threads::text)
        FROM unnest('{pgmemory.projects, pgmemory.removed_messages, pgmemory.recalls, pgmemory.past_usage, pgmemory.acknowledgements}'::text[]) AS name
        WHERE threads IN (SELECT logicalrelid FROM pg_catalog.pg_dist_partition WHERE partmethod = 'h');
    END IF;
END
$$;
