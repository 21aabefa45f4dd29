-- Nothing searches items by their words, and each read that renews a ttl would index them again.
CREATE OR REPLACE FUNCTION pgmemory._index_message() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.lexemes := CASE WHEN starts_with(NEW.thread_id, 'memory-storage:~items.') THEN ''
                        WHEN NEW.tool_calls IS NULL THEN pgmemory.lexemes(NEW.content, NEW.language)
                        ELSE pgmemory._message_lexemes(NEW.content, NEW.tool_calls, NEW.language) END;
    RETURN NEW;
END
$$;
