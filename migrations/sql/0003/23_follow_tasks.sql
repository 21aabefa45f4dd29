-- After 19_distribute.sql: on Citus, a local table cannot refer to a distributed one.
ALTER TABLE pgmemory.acknowledgements ADD CONSTRAINT acknowledgements_message_fkey FOREIGN KEY (namespace, thread_id, seq)
    REFERENCES pgmemory.messages (namespace, thread_id, seq) ON DELETE CASCADE;

CREATE FUNCTION pgmemory._copy_owner() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    SELECT m.user_id, m.space_id INTO NEW.user_id, NEW.space_id FROM pgmemory.messages AS m
    WHERE m.namespace = NEW.namespace AND m.thread_id = NEW.thread_id AND m.seq = NEW.seq;
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION pgmemory._copy_owner IS 'Gives a delivery its message''s user and space.';
CREATE TRIGGER copy_owner BEFORE INSERT ON pgmemory.deliveries FOR EACH ROW EXECUTE FUNCTION pgmemory._copy_owner();

CREATE FUNCTION pgmemory._follow_task() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    IF (OLD.user_id, OLD.space_id) IS DISTINCT FROM (NEW.user_id, NEW.space_id) THEN
        UPDATE pgmemory.deliveries SET user_id = NEW.user_id, space_id = NEW.space_id
        WHERE namespace = NEW.namespace AND thread_id = NEW.thread_id AND seq = NEW.seq;
    END IF;
    IF (OLD.content, OLD.parts::text, OLD.instruct_content::text, OLD.tool_calls::text, OLD.payload::text) IS DISTINCT FROM
       (NEW.content, NEW.parts::text, NEW.instruct_content::text, NEW.tool_calls::text, NEW.payload::text) THEN
        -- A claim holds it by its lease_id, and a batch of consume by a backoff of 0.
        UPDATE pgmemory.deliveries
        SET lease_id = NULL, lease_until = least(lease_until, statement_timestamp()),
            backoff = CASE WHEN lease_id IS NOT NULL THEN backoff END,
            error = CASE WHEN lease_id IS NULL THEN error ELSE 'It was edited while a worker had it.' END
        WHERE namespace = NEW.namespace AND thread_id = NEW.thread_id AND seq = NEW.seq AND (lease_id IS NOT NULL OR backoff = '0');
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION pgmemory._follow_task IS 'Keeps a delivery''s owner in step, and fails the attempt of a worker that has an old text.';
CREATE TRIGGER follow_task AFTER UPDATE OF user_id, space_id, content, parts, instruct_content, tool_calls, payload
ON pgmemory.messages FOR EACH ROW WHEN (NEW.send_to <> '{}') EXECUTE FUNCTION pgmemory._follow_task();
