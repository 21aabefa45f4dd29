-- Signatures take the place of HNSW indexes, in whose graph repeated text cut other rows off.
DO $$
DECLARE
    graph regclass;
BEGIN
    FOR graph IN
        SELECT indexrelid FROM pg_catalog.pg_index JOIN pg_catalog.pg_class ON oid = indexrelid
        WHERE indrelid = 'pgmemory.embeddings'::regclass AND starts_with(relname, 'embeddings_hnsw_')
    LOOP
        EXECUTE format('DROP INDEX %s', graph);
    END LOOP;
END
$$;

ALTER TABLE pgmemory.embeddings ADD COLUMN signature bit(768);
-- Under any other storage the value gets a short header, and each comparison first copies it.
-- Citus cannot pass either setting on to the shards that exist.
SET LOCAL citus.enable_ddl_propagation = off;
ALTER TABLE pgmemory.embeddings ALTER COLUMN signature SET STORAGE PLAIN, ALTER COLUMN signature SET STATISTICS 0;
SET LOCAL citus.enable_ddl_propagation = on;
COMMENT ON TABLE pgmemory.embeddings IS 'The vectors of messages.';
COMMENT ON COLUMN pgmemory.embeddings.signature IS
'A SimHash of the vector, by which a search skips far ones. NULL until maintain() fills it in, if SQL wrote the row.';

-- A large table gets these indexes from maintain(), which builds them without blocking anybody.
DO $$
BEGIN
    IF NOT EXISTS (SELECT 1 FROM pgmemory.embeddings OFFSET 20000 LIMIT 1) THEN
        CREATE INDEX embeddings_by_signature ON pgmemory.embeddings
            (namespace COLLATE "POSIX", thread_id COLLATE "POSIX") INCLUDE (seq, signature) WHERE dimensions > 0;
        CREATE INDEX embeddings_to_sign ON pgmemory.embeddings (namespace COLLATE "POSIX")
            WHERE dimensions > 0 AND signature IS NULL;
    END IF;
END
$$;

CREATE FUNCTION pgmemory._forget_signature() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.signature := NULL;
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION pgmemory._forget_signature IS 'Keeps a vector that SQL replaces from hiding behind its old signature.';

-- Citus refuses triggers unless told that they touch no other node. Elsewhere the setting means nothing.
SET LOCAL citus.enable_unsafe_triggers = on;
CREATE TRIGGER forget_signature BEFORE UPDATE OF embedding ON pgmemory.embeddings
FOR EACH ROW EXECUTE FUNCTION pgmemory._forget_signature();
