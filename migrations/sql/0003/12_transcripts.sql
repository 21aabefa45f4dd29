ALTER TABLE pgmemory.threads ADD COLUMN rewound_through bigint NOT NULL DEFAULT 0;
COMMENT ON COLUMN pgmemory.threads.rewound_through IS 'Its last_seq when turns were last taken back from its end, as by truncate.';

-- Older rows may have been redacted, so they keep NULL.
ALTER TABLE pgmemory.messages ADD COLUMN is_edited boolean;
ALTER TABLE pgmemory.messages ALTER COLUMN is_edited SET DEFAULT false;
COMMENT ON COLUMN pgmemory.messages.is_edited IS 'Its text is no longer what its client sent, and record() leaves it so. NULL if not known.';

CREATE FUNCTION pgmemory._note_edit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.is_edited := true;
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION pgmemory._note_edit IS 'Keeps a client that sends its conversation again from undoing a redaction.';
CREATE TRIGGER note_edit BEFORE UPDATE OF content, tool_calls, parts ON pgmemory.messages FOR EACH ROW
WHEN ((OLD.content, OLD.tool_calls::text, OLD.parts::text) IS DISTINCT FROM (NEW.content, NEW.tool_calls::text, NEW.parts::text))
EXECUTE FUNCTION pgmemory._note_edit();

CREATE TABLE pgmemory.removed_messages (
    namespace text COLLATE "C" NOT NULL,
    digest bytea NOT NULL,
    CONSTRAINT removed_messages_pkey PRIMARY KEY (namespace, digest)
);
COMMENT ON TABLE pgmemory.removed_messages IS 'The messages that have been deleted, so that record() does not add them again.';
COMMENT ON COLUMN pgmemory.removed_messages.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.removed_messages.digest IS 'Of its thread''s id and its own. Nothing of its text goes into it.';

CREATE FUNCTION pgmemory._removal_digest(thread text, message text) RETURNS bytea
LANGUAGE sql STABLE PARALLEL SAFE
RETURN substr(sha256(convert_to(thread, 'UTF8') || '\x00'::bytea || convert_to(message, 'UTF8')), 1, 16);
COMMENT ON FUNCTION pgmemory._removal_digest IS 'What removed_messages keeps of a message.';

CREATE FUNCTION pgmemory._note_removal() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO pgmemory.removed_messages (namespace, digest)
    VALUES (OLD.namespace, pgmemory._removal_digest(OLD.thread_id, OLD.id)) ON CONFLICT DO NOTHING;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION pgmemory._note_removal IS 'Fills removed_messages, however a message is deleted.';
-- For each row, since Citus has no transition tables.
CREATE TRIGGER note_removal AFTER DELETE ON pgmemory.messages FOR EACH ROW
WHEN (NOT starts_with(OLD.thread_id, 'memory-storage:') AND OLD.role <> 'document')
EXECUTE FUNCTION pgmemory._note_removal();
