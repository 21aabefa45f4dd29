-- What this revision adds gets the access that its older kin have: a table that of threads, a view that of
-- live_messages, and a function that of lexemes.
DO $$
DECLARE
    threads CONSTANT regclass := 'pgmemory.threads';
    -- Made in this transaction. A table is new if its row type is, which no later change of it touches.
    new_relations CONSTANT regclass[] := ARRAY(
        SELECT c.oid FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_type AS t ON t.oid = c.reltype
        WHERE c.relnamespace = 'pgmemory'::regnamespace AND c.relkind IN ('r', 'v') AND pg_catalog.age(t.xmin) <= 0
          AND c.relname NOT IN ('threads', 'live_messages', 'api_keys')
          AND EXISTS (SELECT FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attname = 'namespace')
        ORDER BY c.oid);
    statement text;
BEGIN
    FOR statement IN
        SELECT format('GRANT %s ON %s TO %s', a.privilege_type, c.oid::regclass, coalesce(nullif(a.grantee, 0)::regrole::text, 'PUBLIC'))
        FROM pg_catalog.pg_class AS c, pg_catalog.pg_class AS kin, pg_catalog.aclexplode(kin.relacl) AS a
        WHERE c.oid = ANY (new_relations) AND a.grantee <> c.relowner
          AND kin.oid = CASE c.relkind WHEN 'r' THEN threads ELSE 'pgmemory.live_messages' END
        UNION ALL
        SELECT format('GRANT EXECUTE ON FUNCTION %s TO %s', f.oid::regprocedure, coalesce(nullif(a.grantee, 0)::regrole::text, 'PUBLIC'))
        FROM pg_catalog.pg_proc AS f, pg_catalog.pg_proc AS kin,
             pg_catalog.aclexplode(coalesce(kin.proacl, pg_catalog.acldefault('f', kin.proowner))) AS a
        WHERE f.pronamespace = 'pgmemory'::regnamespace AND pg_catalog.age(f.xmin) <= 0
          AND f.proname NOT IN ('add_message', 'keyword_search', 'lexemes', 'similar_to_message', 'similar_to_vector')
          AND kin.pronamespace = f.pronamespace AND kin.proname = 'lexemes' AND a.grantee <> f.proowner
        UNION ALL
        SELECT format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s%s', p.policyname, c.oid::regclass, p.permissive, p.cmd,
                      (SELECT string_agg(quote_ident(role), ', ') FROM unnest(p.roles) AS role),
                      ' USING (' || p.qual || ')', ' WITH CHECK (' || p.with_check || ')')
        FROM pg_catalog.pg_class AS c, pg_catalog.pg_policies AS p
        WHERE c.oid = ANY (new_relations) AND c.relkind = 'r' AND (p.schemaname, p.tablename) = ('pgmemory', 'threads')
          AND starts_with(p.policyname, 'pgmemory_')
        UNION ALL
        SELECT format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', c.oid::regclass)
        FROM pg_catalog.pg_class AS c, pg_catalog.pg_class AS kin
        WHERE c.oid = ANY (new_relations) AND c.relkind = 'r' AND kin.oid = threads AND kin.relrowsecurity
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
