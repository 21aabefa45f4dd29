-- The same ranking as the keyword part of Python's search (pgmemory/search/bm25.py); a test holds them equal.
CREATE FUNCTION pgmemory.keyword_search(
    namespace text,
    query text,
    max_results integer DEFAULT 10,
    in_thread text DEFAULT NULL,
    of_user text DEFAULT pgmemory._anyone(),
    of_agent text DEFAULT NULL,
    with_role text DEFAULT NULL,
    in_spaces text[] DEFAULT ARRAY[pgmemory._anyone()]
) RETURNS TABLE (
    thread_id text,
    seq bigint,
    id text,
    role text,
    sent_from text,
    user_id text,
    agent_id text,
    content text,
    created_at timestamptz,
    score double precision,
    space_id text
)
LANGUAGE plpgsql STABLE SECURITY INVOKER
SET search_path = pg_catalog, pg_temp
-- The best plan depends on which filters are given and on how rare the words are.
SET plan_cache_mode = force_custom_plan
SET jit = off
AS $function$
#variable_conflict use_column
DECLARE
    tenant CONSTANT text COLLATE "C" := keyword_search.namespace;
    settings pgmemory.namespaces;
    terms text[];
    any_term tsquery;
BEGIN
    SELECT * INTO settings FROM pgmemory.namespaces AS n WHERE n.namespace = tenant;
    IF length(query) > 2000 THEN
        query := left(query, 1000) || ' ' || right(query, 1000);
    END IF;
    terms := tsvector_to_array(pgmemory.lexemes(query, coalesce(settings.language, 'english')));
    -- A tsvector prints its words quoted as a tsquery reads them, and no word holds a space.
    any_term := nullif(replace(array_to_tsvector(terms)::text, ' ', ' | '), '')::tsquery;
    IF any_term IS NULL THEN
        RETURN;
    END IF;
    IF num_nonnulls(in_thread, nullif(of_user, pgmemory._anyone()), of_agent, with_role) > 0
       OR in_spaces IS DISTINCT FROM ARRAY[pgmemory._anyone()] THEN
        settings := NULL;  -- The namespace's totals do not describe a part of it.
    END IF;

    RETURN QUERY
    WITH searched AS NOT MATERIALIZED (
        SELECT m.thread_id, m.seq, m.created_at, m.lexemes
        FROM pgmemory.messages AS m
        WHERE m.namespace = tenant
          AND (in_thread IS NOT NULL OR NOT starts_with(m.thread_id, 'memory-storage:'))
          AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp())
          AND NOT m.metadata ? 'pgmemory_withdrawn'
          AND (in_thread IS NULL OR m.thread_id = in_thread COLLATE "C")
          AND pgmemory._reaches(m.user_id, m.space_id, of_user, in_spaces, false)
          AND (of_agent IS NULL OR m.agent_id = of_agent COLLATE "C")
          AND (with_role IS NULL OR m.role = with_role COLLATE "C")
    ), totals AS MATERIALIZED (
        SELECT coalesce(settings.message_count, (SELECT count(*) FROM searched))::float8 AS messages,
               coalesce(settings.average_length, (SELECT avg(length(lexemes))::float8 FROM searched)) AS average_length
    ), occurrences AS (
        SELECT m.thread_id, m.seq, m.created_at, length(m.lexemes) AS length,
               coalesce(cardinality(term.positions), 1)::float8 AS term_frequency,
               (count(*) OVER (PARTITION BY term.lexeme COLLATE "C"))::float8 AS document_frequency
        FROM searched AS m,
             unnest(ts_delete(m.lexemes, tsvector_to_array(ts_delete(m.lexemes, terms)))) AS term
        WHERE m.lexemes @@ any_term
    ), best AS MATERIALIZED (
        SELECT o.thread_id, o.seq,
               sum(pgmemory._bm25(o.term_frequency, o.document_frequency, t.messages, o.length, t.average_length))::real AS bm25
        FROM occurrences AS o, totals AS t
        GROUP BY o.thread_id, o.seq, o.created_at
        ORDER BY bm25 DESC, o.created_at DESC, o.thread_id, o.seq DESC
        LIMIT max_results
    )
    SELECT m.thread_id, m.seq, m.id, m.role, m.sent_from, m.user_id, m.agent_id, m.content, m.created_at,
           best.bm25::float8, m.space_id
    FROM best, LATERAL (
        -- OFFSET 0 keeps this a lookup by key, however wrong the planner's estimates are.
        SELECT * FROM pgmemory.messages
        WHERE namespace = tenant AND thread_id = best.thread_id AND seq = best.seq OFFSET 0
    ) AS m
    ORDER BY best.bm25 DESC, m.created_at DESC, m.thread_id, m.seq DESC;
END
$function$;

COMMENT ON FUNCTION pgmemory.keyword_search IS
'The live messages of a namespace that hold any word of `query`, best first by BM25 (k1 2, b 0.9). '
'Any text is a valid query. in_thread, of_user, of_agent and with_role narrow the search. in_spaces does too or, beside of_user, adds those spaces. '
'A NULL of_user matches nothing, and a NULL in_spaces no space; any other NULL means any.';
