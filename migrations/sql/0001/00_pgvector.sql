-- Wherever pgvector lives, what follows finds it: this lasts until the migration commits.
DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_catalog.pg_extension WHERE extname = 'vector') THEN
        CREATE EXTENSION vector;
    END IF;
    PERFORM pg_catalog.set_config('search_path', extnamespace::regnamespace::text || ', pg_temp', true)
    FROM pg_catalog.pg_extension WHERE extname = 'vector';
END
$$;
