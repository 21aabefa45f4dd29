-- A search by meaning must know at little cost that no message lacks its vector. So a thread says how far it is embedded.
ALTER TABLE pgmemory.threads ADD COLUMN embedded_with text COLLATE "C";
ALTER TABLE pgmemory.threads ADD COLUMN embedded_through bigint NOT NULL DEFAULT 0;
ALTER TABLE pgmemory.threads ADD COLUMN caught_up_with text COLLATE "C" DEFAULT '';
COMMENT ON COLUMN pgmemory.threads.embedded_with IS 'A model''s name and width, for embedded_through.';
COMMENT ON COLUMN pgmemory.threads.embedded_through IS 'No message up to this seq lacks a vector from that model.';
COMMENT ON COLUMN pgmemory.threads.caught_up_with IS
'That model if embedded_through is last_seq, else the empty string; NULL before the first message. A trigger sets it.';
CREATE INDEX threads_by_model ON pgmemory.threads (namespace, caught_up_with) WHERE kind = 'conversation';

-- An append that has its vectors leaves the indexed column as it is, so its update of the row touches no index.
CREATE FUNCTION pgmemory._note_progress() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.caught_up_with := CASE WHEN NEW.last_seq = 0 THEN NULL
                               WHEN NEW.embedded_through >= NEW.last_seq THEN coalesce(NEW.embedded_with, '') ELSE '' END;
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION pgmemory._note_progress IS 'Keeps threads.caught_up_with true, whoever appends.';
CREATE TRIGGER note_progress BEFORE INSERT OR UPDATE OF last_seq, embedded_with, embedded_through ON pgmemory.threads
FOR EACH ROW WHEN (NEW.embedded_through < NEW.last_seq OR (NEW.caught_up_with = NEW.embedded_with) IS NOT TRUE)
EXECUTE FUNCTION pgmemory._note_progress();

CREATE FUNCTION pgmemory._forget_message_vectors() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM pgmemory.embeddings WHERE namespace = NEW.namespace AND thread_id = NEW.thread_id AND seq = NEW.seq;
    UPDATE pgmemory.threads SET embedded_through = least(embedded_through, NEW.seq - 1)
    WHERE namespace = NEW.namespace AND id = NEW.thread_id;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION pgmemory._forget_message_vectors IS 'Deletes the vectors of a message whose text has changed.';
CREATE TRIGGER forget_vectors AFTER UPDATE OF content ON pgmemory.messages
FOR EACH ROW WHEN (OLD.content <> NEW.content) EXECUTE FUNCTION pgmemory._forget_message_vectors();

CREATE FUNCTION pgmemory._note_lost_vector() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE pgmemory.threads SET embedded_through = OLD.seq - 1
    WHERE namespace = OLD.namespace AND id = OLD.thread_id AND embedded_through >= OLD.seq
      AND starts_with(embedded_with, OLD.model || ' ');
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION pgmemory._note_lost_vector IS 'Makes a message whose vector was deleted part of the backlog again.';
-- Not where the vector goes with its message, or with its message's text.
CREATE TRIGGER note_lost_vector AFTER DELETE ON pgmemory.embeddings
FOR EACH ROW WHEN (OLD.chunk = 0 AND pg_trigger_depth() = 0) EXECUTE FUNCTION pgmemory._note_lost_vector();

ALTER TABLE pgmemory.facts ADD COLUMN needs_vector boolean NOT NULL DEFAULT true;
COMMENT ON COLUMN pgmemory.facts.needs_vector IS 'Upkeep has yet to see that it has a vector.';
CREATE INDEX facts_to_embed ON pgmemory.facts (namespace, id) WHERE needs_vector;

CREATE FUNCTION pgmemory._forget_fact_vectors() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM pgmemory.fact_embeddings WHERE namespace = NEW.namespace AND fact_id = NEW.id;
    NEW.needs_vector := true;
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION pgmemory._forget_fact_vectors IS 'Deletes the vectors of a fact whose text has changed.';
CREATE TRIGGER forget_vectors BEFORE UPDATE OF content ON pgmemory.facts
FOR EACH ROW WHEN (OLD.content <> NEW.content) EXECUTE FUNCTION pgmemory._forget_fact_vectors();
