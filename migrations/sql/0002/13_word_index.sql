-- A tool call is found by its name and its arguments.
CREATE FUNCTION pgmemory._message_lexemes(content text, tool_calls json, language text) RETURNS tsvector
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- Where JSON has \n before a word, the n would become part of that word.
    RETURN pgmemory.lexemes(concat_ws(' ', content, (
        SELECT regexp_replace(string_agg(concat_ws(' ', call ->> 'name', pgmemory._parsed_arguments(call -> 'arguments')), ' '),
                              '\\[\\bfnrt]', ' ', 'g')
        FROM json_array_elements(tool_calls) AS call)), language);
EXCEPTION WHEN data_exception THEN
    RETURN pgmemory.lexemes(content, language);  -- SQL wrote something else than a list of calls.
END
$$;
COMMENT ON FUNCTION pgmemory._message_lexemes IS 'The searchable words of a message that has tool calls.';

-- Triggers take over from generated columns, whose expression cannot change without rewriting the table.
CREATE FUNCTION pgmemory._index_message() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.lexemes := CASE WHEN NEW.tool_calls IS NULL THEN pgmemory.lexemes(NEW.content, NEW.language)
                        ELSE pgmemory._message_lexemes(NEW.content, NEW.tool_calls, NEW.language) END;
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION pgmemory._index_message IS 'Keeps messages.lexemes in step with the text and the tool calls.';

CREATE FUNCTION pgmemory._index_fact() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.lexemes := pgmemory.lexemes(NEW.content || coalesce(' ' || NEW.key, ''), NEW.language);
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION pgmemory._index_fact IS 'Keeps facts.lexemes in step with the text and the key.';

CREATE FUNCTION pgmemory._drop_expressions() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    propagating CONSTANT text := pg_catalog.current_setting('citus.enable_ddl_propagation', true);
    texts regclass;
BEGIN
    PERFORM pg_catalog.set_config('citus.enable_ddl_propagation', 'off', true);
    FOR texts IN
        SELECT attrelid FROM pg_catalog.pg_attribute WHERE attname = 'lexemes' AND attgenerated = 's'
          AND attrelid::regclass::text ~ '^(pgmemory\.)?(messages|facts)(_[0-9]+)?$'
          AND (pg_catalog.pg_identify_object('pg_catalog.pg_class'::regclass, attrelid, 0)).schema = 'pgmemory'
    LOOP
        EXECUTE format('ALTER TABLE %s ALTER COLUMN lexemes DROP EXPRESSION', texts);
    END LOOP;
    PERFORM pg_catalog.set_config('citus.enable_ddl_propagation', propagating, true);
    RETURN true;
END
$$;
-- Citus cannot pass DROP EXPRESSION on to its workers. A new column's default is evaluated on each of them, in this
-- transaction, so it carries the change there. A stable default is evaluated once, even for an empty table.
CREATE FUNCTION pgmemory._drop_expressions_once() RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN pgmemory._drop_expressions();
END
$$;
ALTER TABLE pgmemory.namespaces ADD COLUMN stale_words boolean NOT NULL DEFAULT pgmemory._drop_expressions_once();
ALTER TABLE pgmemory.namespaces ALTER COLUMN stale_words SET DEFAULT false;
DROP FUNCTION pgmemory._drop_expressions_once, pgmemory._drop_expressions;
COMMENT ON COLUMN pgmemory.namespaces.stale_words IS 'An older version indexed its words; maintain() does so again.';
INSERT INTO pgmemory.namespaces (namespace, stale_words)
SELECT DISTINCT namespace, true FROM pgmemory.threads ON CONFLICT DO NOTHING;
INSERT INTO pgmemory.namespaces (namespace, stale_words)
SELECT DISTINCT namespace, true FROM pgmemory.facts ON CONFLICT DO NOTHING;

CREATE TRIGGER index_words BEFORE INSERT OR UPDATE OF content, tool_calls, language ON pgmemory.messages
FOR EACH ROW EXECUTE FUNCTION pgmemory._index_message();
CREATE TRIGGER index_words BEFORE INSERT OR UPDATE OF content, key, language ON pgmemory.facts
FOR EACH ROW EXECUTE FUNCTION pgmemory._index_fact();
COMMENT ON COLUMN pgmemory.messages.lexemes IS 'The words of the content and the tool calls, for keyword search.';
COMMENT ON COLUMN pgmemory.facts.lexemes IS 'The words of the content and the key, for keyword search.';
