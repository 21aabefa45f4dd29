-- Each new function gets the privileges of the one that it replaces. An application's view may depend on the old one,
-- which then stays, and passes its arguments on.
DO $$
DECLARE
    old record;
    grantee text;
BEGIN
    FOR old IN
        SELECT f.oid, coalesce(f.proacl, pg_catalog.acldefault('f', f.proowner)) AS proacl, f.proowner, f.pronargs,
               substr(f.proname, length('_0002_') + 1) AS name, f.proname,
               coalesce((SELECT string_agg(quote_ident(name), ', ' ORDER BY place)
                         FROM unnest(f.proargnames, f.proargmodes) WITH ORDINALITY AS a (name, mode, place) WHERE mode = 't'), '*') AS columns
        FROM pg_catalog.pg_proc AS f WHERE f.pronamespace = 'pgmemory'::regnamespace AND starts_with(f.proname, '_0002_')
    LOOP
        IF NOT old.proacl @> pg_catalog.makeaclitem(0, old.proowner, 'EXECUTE', false) THEN
            EXECUTE format('REVOKE EXECUTE ON FUNCTION pgmemory.%I FROM PUBLIC', old.name);
        END IF;
        FOR grantee IN
            SELECT coalesce(nullif(a.grantee, 0)::regrole::text, 'PUBLIC')
            FROM pg_catalog.aclexplode(old.proacl) AS a
        LOOP
            EXECUTE format('GRANT EXECUTE ON FUNCTION pgmemory.%I TO %s', old.name, grantee);
        END LOOP;
        IF EXISTS (SELECT FROM pg_catalog.pg_depend WHERE refclassid = 'pg_catalog.pg_proc'::regclass AND refobjid = old.oid) THEN
            EXECUTE format(
                'CREATE OR REPLACE FUNCTION pgmemory.%I(%s) RETURNS %s LANGUAGE sql BEGIN ATOMIC SELECT %s FROM pgmemory.%I(%s); END',
                old.proname, pg_catalog.pg_get_function_arguments(old.oid), pg_catalog.pg_get_function_result(old.oid), old.columns,
                old.name, (SELECT string_agg('$' || place, ', ') FROM pg_catalog.generate_series(1, old.pronargs) AS place));
        ELSE
            EXECUTE format('DROP FUNCTION pgmemory.%I', old.proname);
        END IF;
    END LOOP;
END
$$;
