-- New arguments make a new function. The old one makes way, and 80_drop_old_functions.sql passes on its privileges.
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{add_message, claim, keyword_search, remember, search, similar_to_message, similar_to_vector}'::text[] LOOP
        EXECUTE format('ALTER FUNCTION pgmemory.%I RENAME TO %I', name, '_0002_' || name);
    END LOOP;
END
$$;
