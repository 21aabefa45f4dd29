-- Beside each vector stand hashes of what its message is filtered by, so that a search reads only what passes.
-- Hashes keep the index small, whatever the names' length. A search tests the message itself before it gives a hit.
CREATE FUNCTION pgmemory._filter_hash(value text) RETURNS integer LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce(('x' || encode(substr(sha256(convert_to(value, 'UTF8')), 1, 4), 'hex'))::bit(32)::integer | 1, 0);
COMMENT ON FUNCTION pgmemory._filter_hash IS 'What embeddings has for a user, a space, an agent, a role or an action. It is 0 for NULL, and otherwise odd.';

CREATE FUNCTION pgmemory._metadata_hashes(tenant text, metadata jsonb) RETURNS integer[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN (SELECT array_agg(hash ORDER BY hash) FROM (
        SELECT pgmemory._filter_hash(concat_ws(' ', tenant, key,
                   CASE jsonb_typeof(value) WHEN 'number' THEN trunc(value::numeric)::text ELSE value #>> '{}' END)) AS hash
        FROM jsonb_each(CASE jsonb_typeof(metadata) WHEN 'object' THEN metadata END)
        WHERE jsonb_typeof(value) IN ('string', 'number', 'boolean')) AS hashes);
END
$$;
COMMENT ON FUNCTION pgmemory._metadata_hashes IS 'What embeddings has for metadata: a hash of each key that has a string, a number or a boolean, with that value.';

ALTER TABLE pgmemory.embeddings ADD COLUMN user_hash integer, ADD COLUMN space_hash integer, ADD COLUMN agent_hash integer,
    ADD COLUMN role_hash integer, ADD COLUMN action_hash integer, ADD COLUMN metadata_hashes integer[];
COMMENT ON COLUMN pgmemory.embeddings.user_hash IS 'A hash of the message''s user_id. NULL until maintain() fills it in, if an older version wrote the row.';
COMMENT ON COLUMN pgmemory.embeddings.space_hash IS 'Likewise, of its space_id.';
COMMENT ON COLUMN pgmemory.embeddings.agent_hash IS 'Likewise, of its agent_id.';
COMMENT ON COLUMN pgmemory.embeddings.role_hash IS 'Likewise, of its role.';
COMMENT ON COLUMN pgmemory.embeddings.action_hash IS 'Likewise, of its cause_by.';
COMMENT ON COLUMN pgmemory.embeddings.metadata_hashes IS 'Likewise, of the plain values of its metadata. NULL if it has none.';

DROP INDEX IF EXISTS pgmemory.embeddings_to_sign;
-- A large table gets these indexes from maintain(), which builds them without blocking anybody.
DO $$
BEGIN
    IF NOT EXISTS (SELECT 1 FROM pgmemory.embeddings OFFSET 20000 LIMIT 1) THEN
        CREATE INDEX embeddings_by_filter ON pgmemory.embeddings
            (namespace COLLATE ucs_basic, user_hash, role_hash, action_hash, agent_hash) INCLUDE (space_hash, seq, signature, thread_id)
            WHERE dimensions > 0 AND NOT starts_with(thread_id, 'memory-storage:');
        CREATE INDEX embeddings_by_space ON pgmemory.embeddings
            (namespace COLLATE ucs_basic, space_hash, role_hash, action_hash, agent_hash) INCLUDE (user_hash, seq, signature, thread_id)
            WHERE dimensions > 0 AND NOT starts_with(thread_id, 'memory-storage:') AND space_hash <> 0;
        CREATE INDEX embeddings_by_metadata ON pgmemory.embeddings USING gin (metadata_hashes) WITH (gin_pending_list_limit = 128)
            WHERE metadata_hashes IS NOT NULL AND NOT starts_with(thread_id, 'memory-storage:');
        CREATE INDEX embeddings_to_index ON pgmemory.embeddings (namespace COLLATE "POSIX")
            WHERE dimensions > 0 AND (signature IS NULL OR user_hash IS NULL);
    END IF;
END
$$;

CREATE FUNCTION pgmemory._copy_filters() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    m record;
BEGIN
    IF (OLD.namespace, OLD.thread_id, OLD.seq) = (NEW.namespace, NEW.thread_id, NEW.seq) THEN
        SELECT user_id, space_id, agent_id, role, cause_by, metadata INTO m FROM pgmemory.messages
        WHERE namespace = NEW.namespace AND thread_id = NEW.thread_id AND seq = NEW.seq;
    ELSE
        -- Whoever is changing the message cannot see a vector that is new to it, so one of the two has to wait.
        SELECT user_id, space_id, agent_id, role, cause_by, metadata INTO m FROM pgmemory.messages
        WHERE namespace = NEW.namespace AND thread_id = NEW.thread_id AND seq = NEW.seq FOR SHARE;
    END IF;
    NEW.user_hash := CASE WHEN FOUND THEN pgmemory._filter_hash(m.user_id) END;
    NEW.space_hash := pgmemory._filter_hash(m.space_id);
    NEW.agent_hash := pgmemory._filter_hash(m.agent_id);
    NEW.role_hash := pgmemory._filter_hash(m.role);
    NEW.action_hash := pgmemory._filter_hash(m.cause_by);
    NEW.metadata_hashes := CASE WHEN m.metadata <> '{}' THEN pgmemory._metadata_hashes(NEW.namespace, m.metadata) END;
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION pgmemory._copy_filters IS 'Takes a vector''s hashes from its message, whatever was written for them.';
CREATE TRIGGER copy_filters
BEFORE INSERT OR UPDATE OF namespace, thread_id, seq, user_hash, space_hash, agent_hash, role_hash, action_hash, metadata_hashes
ON pgmemory.embeddings FOR EACH ROW EXECUTE FUNCTION pgmemory._copy_filters();

CREATE FUNCTION pgmemory._follow_filters() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    UPDATE pgmemory.embeddings SET user_hash = NULL WHERE namespace = NEW.namespace AND thread_id = NEW.thread_id AND seq = NEW.seq;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION pgmemory._follow_filters IS 'Has the hashes of a message''s vectors filled in again.';
CREATE TRIGGER follow_filters AFTER UPDATE OF user_id, space_id, agent_id, role, cause_by, metadata ON pgmemory.messages FOR EACH ROW
WHEN (OLD.user_id IS DISTINCT FROM NEW.user_id OR OLD.space_id IS DISTINCT FROM NEW.space_id OR OLD.agent_id IS DISTINCT FROM NEW.agent_id
      OR OLD.role <> NEW.role OR OLD.cause_by IS DISTINCT FROM NEW.cause_by OR OLD.metadata <> NEW.metadata)
EXECUTE FUNCTION pgmemory._follow_filters();
-- Its message came later in the same statement.
CREATE TRIGGER follow_filters AFTER INSERT OR UPDATE OF namespace, thread_id, seq ON pgmemory.embeddings FOR EACH ROW
WHEN (NEW.user_hash IS NULL) EXECUTE FUNCTION pgmemory._follow_filters();

CREATE FUNCTION pgmemory._require_visible_vectors() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    -- Only a foreign key's cascade looks past the snapshot, so the message is deleted on trial.
    DELETE FROM pgmemory.messages WHERE namespace = NEW.namespace AND thread_id = NEW.thread_id AND seq = NEW.seq;
    RAISE 'undo';
EXCEPTION
    WHEN transaction_rollback THEN RAISE;
    WHEN OTHERS THEN RETURN NULL;
END
$$;
COMMENT ON FUNCTION pgmemory._require_visible_vectors IS 'Above READ COMMITTED, fails a change of a message that has a vector newer than the snapshot, which could not follow it.';
CREATE TRIGGER require_visible_vectors AFTER UPDATE OF content, user_id, space_id, agent_id, role, cause_by, metadata ON pgmemory.messages
FOR EACH ROW WHEN (current_setting('transaction_isolation') NOT LIKE 'read %') EXECUTE FUNCTION pgmemory._require_visible_vectors();
