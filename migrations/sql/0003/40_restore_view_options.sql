DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN SELECT unnest(nullif(pg_catalog.current_setting('pgmemory.restore_views'), '')::text[]) LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
