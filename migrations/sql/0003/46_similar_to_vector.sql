-- The same results as Python's similar(exact=True); a test holds them equal.
CREATE FUNCTION pgmemory.similar_to_vector(
    namespace text,
    query vector,
    model text,
    max_distance double precision DEFAULT NULL,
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
    distance double precision,
    space_id text
)
LANGUAGE plpgsql STABLE SECURITY INVOKER
SET search_path FROM CURRENT
-- The best plan depends on which filters are given.
SET plan_cache_mode = force_custom_plan
SET jit = off
AS $function$
#variable_conflict use_column
DECLARE
    tenant CONSTANT text COLLATE "C" := similar_to_vector.namespace;
    wanted_model CONSTANT text COLLATE "C" := similar_to_vector.model;
    width CONSTANT integer := vector_dims(query);
    unit CONSTANT halfvec := l2_normalize(query);
    by_user CONSTANT boolean := of_user IS DISTINCT FROM pgmemory._anyone();
    by_space CONSTANT boolean := in_spaces IS DISTINCT FROM ARRAY[pgmemory._anyone()];
    by_hashes CONSTANT boolean := in_thread IS NULL AND (by_user OR by_space OR of_agent IS NOT NULL OR with_role IS NOT NULL);
    user_key CONSTANT integer := pgmemory._filter_hash(of_user);
    agent_key CONSTANT integer := pgmemory._filter_hash(of_agent);
    role_key CONSTANT integer := pgmemory._filter_hash(with_role);
    space_keys CONSTANT integer[] := ARRAY(SELECT pgmemory._filter_hash(space) FROM unnest(in_spaces) AS space);
    -- So many of the nearest vectors nearly always hold the answer, and spare sorting the rest.
    ranked_first bigint := CASE WHEN max_distance IS NULL THEN 10 * (max_results + 10::bigint) END;
    given bigint := 0;
    stored text;
BEGIN
    IF wanted_model IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'model must name the model that made the vector; pgmemory.embedding_coverage lists those in use';
    ELSIF max_distance < 0 OR max_distance = 'NaN' THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'max_distance must be a cosine distance, from 0 (the same) to 2 (opposite)';
    ELSIF coalesce(vector_norm(query), 0) = 0 THEN
        RETURN;  -- It has no direction, so nothing is near it.
    END IF;

    LOOP
        RETURN QUERY
        WITH hashed AS NOT MATERIALIZED (
            -- Only the indexes of the hashes have this collation.
            SELECT * FROM pgmemory.embeddings AS e
            WHERE by_hashes AND e.namespace = tenant COLLATE ucs_basic AND e.dimensions > 0 AND NOT starts_with(e.thread_id, 'memory-storage:')
        ), passing AS NOT MATERIALIZED (
            SELECT * FROM hashed WHERE (of_agent IS NULL OR agent_hash = agent_key) AND (with_role IS NULL OR role_hash = role_key)
        ), vectors AS (
            SELECT * FROM pgmemory.embeddings AS e
            WHERE NOT by_hashes AND e.namespace = tenant AND (in_thread IS NULL OR e.thread_id = in_thread COLLATE "C")
            UNION ALL SELECT * FROM passing WHERE NOT (by_user OR by_space)
            UNION ALL SELECT * FROM passing WHERE by_user AND of_user IS NOT NULL AND user_hash = user_key
            UNION ALL SELECT * FROM passing WHERE by_space AND space_hash = ANY(space_keys) AND space_hash <> 0
            UNION ALL SELECT * FROM hashed WHERE user_hash IS NULL
        ), measured AS (
            SELECT v.thread_id, v.seq, v.embedding <=> unit AS distance FROM vectors AS v
            WHERE v.model = wanted_model AND v.dimensions = width AND (max_distance IS NULL OR v.embedding <=> unit <= max_distance)
            ORDER BY 3, 1, 2 LIMIT ranked_first
        ), ranked AS (
            -- A long message is as near as its nearest chunk.
            SELECT thread_id, seq, min(distance) AS distance FROM measured WHERE distance <= 2 GROUP BY thread_id, seq ORDER BY 3, 1, 2
        )
        -- Messages are looked up nearest first, until enough have passed.
        SELECT r.thread_id, r.seq, m.id, m.role, m.sent_from, m.user_id, m.agent_id, m.content, m.created_at, r.distance,
               m.space_id
        FROM ranked AS r,
             LATERAL (SELECT * FROM pgmemory.messages
                      WHERE namespace = tenant AND thread_id = r.thread_id AND seq = r.seq OFFSET 0) AS m
        WHERE (m.expires_at IS NULL OR m.expires_at > statement_timestamp())
          AND (in_thread IS NOT NULL OR NOT starts_with(m.thread_id, 'memory-storage:'))
          AND NOT m.metadata ? 'pgmemory_withdrawn'
          AND pgmemory._reaches(m.user_id, m.space_id, of_user, in_spaces, false)
          AND (of_agent IS NULL OR m.agent_id = of_agent COLLATE "C")
          AND (with_role IS NULL OR m.role = with_role COLLATE "C")
        ORDER BY r.distance, r.thread_id, r.seq
        OFFSET given LIMIT max_results - given;
        EXIT WHEN ranked_first IS NULL;
        GET DIAGNOSTICS given = ROW_COUNT;
        EXIT WHEN given = max_results;
        ranked_first := NULL;
    END LOOP;

    -- A misspelt model would otherwise look like a search that found nothing.
    IF NOT FOUND AND given = 0 AND NOT EXISTS (
        SELECT FROM pgmemory.embeddings AS e WHERE e.namespace = tenant AND e.model = wanted_model AND e.dimensions = width
    ) THEN
        SELECT string_agg(format('%L (%s)', model, dimensions), ', ' ORDER BY model, dimensions) INTO stored
        FROM (SELECT DISTINCT model, dimensions FROM pgmemory.embeddings WHERE namespace = tenant AND dimensions > 0) AS e;
        IF stored IS NOT NULL THEN
            RAISE invalid_parameter_value USING MESSAGE = format(
                'namespace %L has no vectors of %L with %s dimensions; use a vector of %s, or run `pgmemory maintain`',
                tenant, wanted_model, width, stored);
        END IF;
    END IF;
END
$function$;

COMMENT ON FUNCTION pgmemory.similar_to_vector IS
'The live messages within a cosine distance of `query`, nearest first. Exact at any size. Only vectors of `model` '
'and of that width are compared. NULL lifts max_distance or max_results. '
'The filters are those of keyword_search.';
