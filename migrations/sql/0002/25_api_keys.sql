CREATE TABLE pgmemory.api_keys (
    id text COLLATE "C" NOT NULL,
    digest bytea NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    user_id text COLLATE "C",
    read_only boolean DEFAULT false NOT NULL,
    name text,
    created_at timestamptz DEFAULT statement_timestamp() NOT NULL,
    CONSTRAINT api_keys_pkey PRIMARY KEY (id)
);
CREATE UNIQUE INDEX api_keys_by_digest ON pgmemory.api_keys (digest);
ALTER TABLE pgmemory.api_keys ALTER COLUMN user_id SET STATISTICS 0, ALTER COLUMN name SET STATISTICS 0;
COMMENT ON TABLE pgmemory.api_keys IS 'The keys of the HTTP service. No tenant''s role may read or write it.';
COMMENT ON COLUMN pgmemory.api_keys.id IS 'How the key begins. It is no secret.';
COMMENT ON COLUMN pgmemory.api_keys.digest IS 'The SHA-256 of the key.';
COMMENT ON COLUMN pgmemory.api_keys.namespace IS 'The tenant that it reaches.';
COMMENT ON COLUMN pgmemory.api_keys.user_id IS 'The one user that it reaches; NULL for a backend''s key.';
COMMENT ON COLUMN pgmemory.api_keys.read_only IS 'It cannot write.';
COMMENT ON COLUMN pgmemory.api_keys.name IS 'What it is for.';
COMMENT ON COLUMN pgmemory.api_keys.created_at IS 'When it was made.';

-- Default privileges may have opened it. Whoever can add a key can reach every namespace, and a tenant sees none.
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('REVOKE %s ON pgmemory.api_keys FROM %s', a.privilege_type, coalesce(nullif(a.grantee, 0)::regrole::text, 'PUBLIC'))
        FROM pg_catalog.pg_class AS c, pg_catalog.aclexplode(c.relacl) AS a
        WHERE c.oid = 'pgmemory.api_keys'::regclass AND a.grantee <> c.relowner AND (
            a.privilege_type <> 'SELECT' OR a.grantee = 0 OR EXISTS (
                SELECT FROM pg_catalog.pg_policy AS p WHERE a.grantee = ANY (p.polroles) AND starts_with(p.polname, 'pgmemory_one_')))
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
