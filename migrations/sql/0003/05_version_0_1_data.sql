-- These conversions lock only the rows that they change, so they come before this revision's locks on tables.

-- Version 0.1 left a fact's key out of its lexemes. Setting the language fires the trigger that computes them.
-- A large table is left to maintain(), which does so in batches.
DO $$
BEGIN
    IF NOT EXISTS (SELECT 1 FROM pgmemory.facts OFFSET 5000 LIMIT 1) THEN
        UPDATE pgmemory.facts AS f SET language = f.language
        FROM pgmemory.namespaces AS n WHERE n.namespace = f.namespace AND n.stale_words AND f.key IS NOT NULL;
    END IF;
END
$$;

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

-- Version 0.1 gave an OpenAI Agents item a blank line for each empty part, and a row whose text is not its item's counts
-- as edited. pgmemory/transfer/formats/upgrading.py does the same to exports.
DO $$
DECLARE
    nothing CONSTANT jsonb[] := '{"null", "false", "0", "\"\"", "[]", "{}"}';
    stored record;
    item text;
    body jsonb;
    texts text[];
    vectors pgmemory.embeddings[];
    kept pgmemory.embeddings;
BEGIN
    FOR stored IN
        SELECT namespace, thread_id, seq, content, payload FROM pgmemory.messages
        WHERE payload IS NOT NULL AND starts_with(payload::text, '{"openai_agents"')
          AND (strpos(payload::text, '""') > 0 OR strpos(payload::text, '\"\"') > 0) AND content ~ '(^\n|\n\n|\n$)'
    LOOP
        item := stored.payload ->> 'openai_agents';
        IF json_typeof(stored.payload -> 'openai_agents') = 'string' THEN
            -- It has what jsonb refuses: a NUL or a lone surrogate, for which its row has U+FFFD, or a NaN.
            item := regexp_replace(
                replace(item, '\\', '\u005c'),
                '\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]..', '\\ufffd', 'g');
            item := regexp_replace(item, '("(?:[^"\\]|\\.)*")|NaN|-?Infinity', '\1' || chr(1), 'g');
            item := replace(replace(item, '"' || chr(1), '"'), chr(1), 'null');
        END IF;
        SELECT item::jsonb -> key INTO body FROM unnest('{output, content, summary}'::text[]) WITH ORDINALITY AS k (key, place)
        WHERE item::jsonb -> key <> ALL (nothing) ORDER BY place LIMIT 1;
        CONTINUE WHEN jsonb_typeof(body) IS DISTINCT FROM 'array';
        texts := ARRAY(
            SELECT words #>> '{}' FROM jsonb_array_elements(body) WITH ORDINALITY AS parts (part, place), coalesce(
                CASE WHEN jsonb_typeof(part) = 'string' THEN part WHEN part -> 'text' <> ALL (nothing) THEN part -> 'text'
                     WHEN part -> 'refusal' <> ALL (nothing) THEN part -> 'refusal' END, part -> 'stdout') AS words
            WHERE jsonb_typeof(words) = 'string' ORDER BY place);
        CONTINUE WHEN '' <> ALL (texts) OR stored.content <> array_to_string(texts, E'\n');
        -- A trigger deletes the vectors of a text that changes. This one keeps its words, and so its vectors.
        vectors := '{}';
        FOR kept IN
            SELECT * FROM pgmemory.embeddings WHERE namespace = stored.namespace AND thread_id = stored.thread_id AND seq = stored.seq
        LOOP
            vectors := vectors || kept;
        END LOOP;
        UPDATE pgmemory.messages SET content = array_to_string(array_remove(texts, ''), E'\n')
        WHERE namespace = stored.namespace AND thread_id = stored.thread_id AND seq = stored.seq;
        FOREACH kept IN ARRAY vectors LOOP
            INSERT INTO pgmemory.embeddings VALUES (kept.*);
        END LOOP;
    END LOOP;
END
$$;
