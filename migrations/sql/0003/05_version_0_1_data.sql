-- These conversions lock only the rows that they change, so they come before the statements that lock tables.

-- Version 0.1 left a fact's key out of its lexemes. Setting the language fires the trigger that computes them.
UPDATE pgmemory.facts AS f SET language = f.language
FROM pgmemory.namespaces AS n WHERE n.namespace = f.namespace AND n.stale_words AND f.key IS NOT NULL;

-- In version 0.1, a client that named no model used the default one, whatever other vectors a text had.
DO $$
DECLARE
    tenant text COLLATE "C";
    models text[];
    default_model CONSTANT text := 'Xenova/all-MiniLM-L6-v2';
BEGIN
    FOR tenant IN
        SELECT namespace FROM pgmemory.threads UNION SELECT namespace FROM pgmemory.facts
        EXCEPT SELECT namespace FROM pgmemory.namespaces WHERE model IS NOT NULL
    LOOP
        -- The models of the oldest message that has a vector, or else of the first fact.
        SELECT e.models INTO models
        FROM (SELECT thread_id, seq FROM pgmemory.messages
              WHERE namespace = tenant AND NOT starts_with(thread_id, 'memory-storage:')
              ORDER BY created_at, thread_id, seq LIMIT 100) AS m,
             LATERAL (SELECT array_agg(DISTINCT model) AS models FROM pgmemory.embeddings
                      WHERE namespace = tenant AND thread_id = m.thread_id AND seq = m.seq) AS e
        WHERE e.models IS NOT NULL LIMIT 1;
        IF NOT FOUND THEN
            SELECT array_agg(DISTINCT model) INTO models FROM pgmemory.fact_embeddings
            WHERE namespace = tenant GROUP BY fact_id ORDER BY fact_id LIMIT 1;
        END IF;
        IF cardinality(models) > 1 AND default_model = ANY (models) THEN
            INSERT INTO pgmemory.namespaces (namespace, model) VALUES (tenant, default_model)
            ON CONFLICT (namespace) DO UPDATE SET model = excluded.model;
        END IF;
    END LOOP;
END
$$;

-- Version 0.1 gave an OpenAI Agents item a blank line for each empty part. A row whose text is not its item's counts as
-- edited. Only a part that is the empty string, or whose stdout is, gave such a line.
DO $$
DECLARE
    stored record;
    item jsonb;
    texts text[];
BEGIN
    FOR stored IN
        SELECT namespace, thread_id, seq, content, payload FROM pgmemory.messages
        WHERE payload IS NOT NULL AND payload::text LIKE '{"openai_agents"%' AND content ~ '(^\n|\n\n|\n$)'
    LOOP
        BEGIN
            -- An item with a NUL in it is kept as JSON text, and its row has U+FFFD instead.
            item := replace(stored.payload ->> 'openai_agents', '\u0000', '\ufffd');
            texts := ARRAY(
                SELECT CASE jsonb_typeof(part) WHEN 'string' THEN part #>> '{}'
                       ELSE coalesce(nullif(part ->> 'text', ''), nullif(part ->> 'refusal', ''), part ->> 'stdout') END
                FROM jsonb_array_elements(coalesce(nullif(item -> 'output', 'null'), nullif(item -> 'content', 'null'), item -> 'summary'))
                     WITH ORDINALITY AS parts (part, place) ORDER BY place);
        EXCEPTION WHEN data_exception THEN
            CONTINUE;  -- Its body is no list of parts.
        END;
        IF '' = ANY (texts) AND stored.content = array_to_string(texts, E'\n') THEN
            UPDATE pgmemory.messages SET content = array_to_string(array_remove(texts, ''), E'\n')
            WHERE namespace = stored.namespace AND thread_id = stored.thread_id AND seq = stored.seq;
        END IF;
    END LOOP;
END
$$;
