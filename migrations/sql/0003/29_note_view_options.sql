-- Replacing a view resets its options, which an administrator may have changed. They are put back afterwards.
DO $$
BEGIN
    PERFORM pg_catalog.set_config('pgmemory.restore_views', array_agg(
        format('ALTER VIEW %s SET (%s)', oid::regclass, array_to_string(reloptions, ', ')))::text, true)
    FROM pg_catalog.pg_class WHERE relnamespace = 'pgmemory'::regnamespace AND relkind = 'v' AND reloptions IS NOT NULL;
END
$$;
