CREATE FUNCTION pgmemory.similar_to_message(
    namespace text,
    message_thread_id text,
    message_id text,
    max_distance double precision DEFAULT NULL,
    max_results integer DEFAULT 10,
    in_thread text DEFAULT NULL,
    of_user text DEFAULT pgmemory._anyone(),
    of_agent text DEFAULT NULL,
    with_role text DEFAULT NULL,
    model text DEFAULT NULL,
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
AS $function$
#variable_conflict use_column
DECLARE
    tenant CONSTANT text COLLATE "C" := similar_to_message.namespace;
    wanted_model CONSTANT text COLLATE "C" := similar_to_message.model;
    own_thread CONSTANT text COLLATE "C" := message_thread_id;
    own_seq bigint;
    own record;
BEGIN
    -- Only messages_by_id has this collation, so no other index can be chosen.
    SELECT m.seq INTO own_seq FROM pgmemory.messages AS m
    WHERE m.id = message_id COLLATE "C" AND m.namespace = tenant COLLATE "POSIX" AND m.thread_id = own_thread COLLATE "POSIX"
      AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp());
    IF NOT FOUND THEN
        RAISE no_data_found USING MESSAGE = format(
            'thread %L of namespace %L has no message with id %L; pgmemory.live_messages lists the ids',
            own_thread, tenant, message_id);
    END IF;

    SELECT e.model, e.embedding, count(*) OVER () AS choices, string_agg(quote_literal(e.model), ', ') OVER () AS names
    INTO own FROM pgmemory.embeddings AS e
    WHERE e.namespace = tenant AND e.thread_id = own_thread AND e.seq = own_seq AND e.chunk = 0 AND e.dimensions > 0
      AND (wanted_model IS NULL OR e.model = wanted_model)
    ORDER BY e.dimensions DESC;
    IF NOT FOUND THEN
        RETURN;  -- Not an error, so that a query can call this for each of many messages.
    ELSIF own.choices > 1 AND wanted_model IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            'the message has vectors of several models (%s); choose one with model => ''...''', own.names);
    END IF;

    RETURN QUERY
    SELECT s.*
    FROM pgmemory.similar_to_vector(
        tenant, own.embedding::vector, own.model, max_distance,
        CASE WHEN max_results < 2147483647 THEN max_results + 1 END, in_thread, of_user, of_agent, with_role, in_spaces) AS s
    WHERE NOT (s.thread_id = own_thread AND s.seq = own_seq)
    LIMIT max_results;
END
$function$;

COMMENT ON FUNCTION pgmemory.similar_to_message IS
'As similar_to_vector, for the stored vector of one message, which is left out of the results. It needs no embedder. '
'A message with no vector finds nothing. `model` is needed only if the message has vectors of several models.';
