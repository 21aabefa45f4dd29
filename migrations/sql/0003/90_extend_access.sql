-- What this revision adds gets the access that its older kin have: a table that of threads, the view that of
-- live_messages, and an internal function that of lexemes.
DO $$
DECLARE
    threads CONSTANT regclass := 'pgmemory.threads';
    new_tables CONSTANT regclass[] := '{pgmemory.projects, pgmemory.removed_messages, pgmemory.recalls, pgmemory.past_usage, pgmemory.acknowledgements}';
    statement text;
BEGIN
    FOR statement IN
        SELECT format('GRANT %s ON %s TO %s', a.privilege_type, name, coalesce(nullif(a.grantee, 0)::regrole::text, 'PUBLIC'))
        FROM unnest(new_tables) AS name, pg_catalog.pg_class AS kin, pg_catalog.aclexplode(kin.relacl) AS a
        WHERE kin.oid = threads AND a.grantee <> kin.relowner
        UNION ALL
        SELECT format('GRANT SELECT ON pgmemory.recalled_memories TO %s', coalesce(nullif(a.grantee, 0)::regrole::text, 'PUBLIC'))
        FROM pg_catalog.pg_class AS kin, pg_catalog.aclexplode(kin.relacl) AS a
        WHERE kin.oid = 'pgmemory.live_messages'::regclass AND a.grantee <> kin.relowner AND a.privilege_type = 'SELECT'
        UNION ALL
        SELECT format('GRANT EXECUTE ON FUNCTION %s TO %s', f.oid::regprocedure, coalesce(nullif(a.grantee, 0)::regrole::text, 'PUBLIC'))
        FROM pg_catalog.pg_proc AS f, pg_catalog.pg_proc AS kin,
             pg_catalog.aclexplode(coalesce(kin.proacl, pg_catalog.acldefault('f', kin.proowner))) AS a
        WHERE f.pronamespace = 'pgmemory'::regnamespace AND pg_catalog.age(f.xmin) <= 0 AND f.proname ~ '^_[a-z]'
          AND kin.pronamespace = f.pronamespace AND kin.proname = 'lexemes' AND a.grantee <> f.proowner
        UNION ALL
        SELECT format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s%s', p.policyname, name, p.permissive, p.cmd,
                      (SELECT string_agg(quote_ident(role), ', ') FROM unnest(p.roles) AS role),
                      ' USING (' || p.qual || ')', ' WITH CHECK (' || p.with_check || ')')
        FROM unnest(new_tables) AS name, pg_catalog.pg_policies AS p
        WHERE (p.schemaname, p.tablename) = ('pgmemory', 'threads') AND starts_with(p.policyname, 'pgmemory_')
        UNION ALL
        SELECT format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', name)
        FROM unnest(new_tables) AS name, pg_catalog.pg_class AS kin WHERE kin.oid = threads AND kin.relrowsecurity
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
