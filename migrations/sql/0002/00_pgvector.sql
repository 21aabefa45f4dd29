-- The functions that follow keep this search path, which lasts until the migration commits.
DO $$
BEGIN
    PERFORM pg_catalog.set_config('search_path', extnamespace::regnamespace::text || ', pg_temp', true)
    FROM pg_catalog.pg_extension WHERE extname = 'vector';
END
$$;
