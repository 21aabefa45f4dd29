CREATE FUNCTION pgmemory.search(
    namespace text,
    query text,
    embedding vector DEFAULT NULL,
    model text DEFAULT NULL,
    max_results integer DEFAULT 10,
    in_thread text DEFAULT NULL,
    of_user text DEFAULT pgmemory._anyone(),
    of_agent text DEFAULT NULL,
    with_role text DEFAULT NULL,
    in_spaces text[] DEFAULT ARRAY[pgmemory._anyone()]
) RETURNS TABLE (
    thread_id text, seq bigint, id text, role text, sent_from text, user_id text, agent_id text, content text,
    created_at timestamptz, score double precision, distance double precision, space_id text
)
LANGUAGE plpgsql STABLE SECURITY INVOKER SET search_path FROM CURRENT AS $function$
#variable_conflict use_column
DECLARE
    candidates CONSTANT integer := greatest(coalesce(max_results, 10000), 100);
BEGIN
    IF namespace IS NULL OR query IS NULL OR max_results NOT BETWEEN 0 AND 10000 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'namespace and query must not be NULL, and max_results must be from 0 to 10,000';
    END IF;
    -- As in Python's search, each part runs from 1 for its best match to 0 for the last of a full list.
    RETURN QUERY
    WITH found AS (
        SELECT k.*, 0.6 AS weight, NULL::float8 AS distance
        FROM pgmemory.keyword_search(namespace, query, candidates, in_thread, of_user, of_agent, with_role, in_spaces) AS k
        UNION ALL
        SELECT v.thread_id, v.seq, v.id, v.role, v.sent_from, v.user_id, v.agent_id, v.content, v.created_at,
               1 - v.distance, v.space_id, 0.4, v.distance
        FROM pgmemory.similar_to_vector(
            namespace, embedding, model, NULL, candidates, in_thread, of_user, of_agent, with_role, in_spaces) AS v
        WHERE embedding IS NOT NULL
    ), ranged AS (
        SELECT *, max(score) OVER part AS best,
               CASE WHEN count(*) OVER part = candidates THEN min(score) OVER part ELSE least(min(score) OVER part, 0) END AS worst
        FROM found WINDOW part AS (PARTITION BY weight)
    )
    SELECT thread_id, seq, id, role, sent_from, user_id, agent_id, content, created_at,
           sum(weight * coalesce((score - worst) / nullif(best - worst, 0), 1))::float8 AS fused, min(distance), space_id
    FROM ranged GROUP BY thread_id, seq, id, role, sent_from, user_id, agent_id, content, created_at, space_id
    ORDER BY fused DESC, created_at DESC, thread_id, seq DESC LIMIT max_results;
END
$function$;
COMMENT ON FUNCTION pgmemory.search IS
'The messages that best match a query, by BM25 and, given its embedding and the name of that model, by cosine distance. '
'The filters are those of keyword_search.';
