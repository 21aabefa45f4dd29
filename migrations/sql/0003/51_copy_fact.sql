CREATE OR REPLACE FUNCTION pgmemory._copy_fact(tenant text, original text, ends timestamptz) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $function$
DECLARE
    copy_id CONSTANT text := replace(gen_random_uuid()::text, '-', '');
BEGIN
    INSERT INTO pgmemory.facts (
        namespace, id, user_id, agent_id, application_id, key, chain_id, content, metadata, pinned, language,
        valid_from, valid_to, created_at, needs_vector, space_id, visitor_thread_id, by_operator)
    SELECT f.namespace, copy_id, f.user_id, f.agent_id, f.application_id, f.key, f.chain_id, f.content, f.metadata,
           f.pinned, f.language, f.valid_from, ends, f.created_at, f.needs_vector, f.space_id, f.visitor_thread_id,
           f.by_operator
    FROM pgmemory.facts AS f WHERE f.namespace = tenant AND f.id = original COLLATE "C";
    INSERT INTO pgmemory.fact_embeddings (namespace, fact_id, model, dimensions, chunk, embedding)
    SELECT e.namespace, copy_id, e.model, e.dimensions, e.chunk, e.embedding
    FROM pgmemory.fact_embeddings AS e WHERE e.namespace = tenant AND e.fact_id = original COLLATE "C";
    RETURN copy_id;
END
$function$;
