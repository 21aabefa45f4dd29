-- A fact that had been replaced by then is passed over. Going on in its chain would end its successor.
CREATE FUNCTION pgmemory._same_text(new pgmemory.facts, said pgmemory.assertions, moment timestamptz) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan AS $function$
BEGIN
    RETURN (
        SELECT f.id FROM pgmemory.facts AS f
        WHERE f.namespace = new.namespace AND f.key IS NULL AND f.content = new.content
          AND (f.user_id = new.user_id OR f.user_id IS NULL AND new.user_id IS NULL)
          AND (f.space_id = new.space_id OR f.space_id IS NULL AND new.space_id IS NULL)
          AND (f.visitor_thread_id = new.visitor_thread_id OR f.visitor_thread_id IS NULL AND new.visitor_thread_id IS NULL)
          AND (f.agent_id = new.agent_id OR f.agent_id IS NULL AND new.agent_id IS NULL)
          AND f.application_id IS NOT DISTINCT FROM new.application_id
          AND (f.valid_to IS NULL OR f.valid_to > moment OR f.valid_to = moment AND f.chain_id IS NULL OR EXISTS (
              SELECT FROM pgmemory.assertions AS a
              WHERE a.namespace = new.namespace AND a.fact_id = f.id AND NOT a.ends
                AND (a.source_thread_id, a.source_message_id) = (said.source_thread_id, said.source_message_id) OFFSET 0))
        ORDER BY f.valid_from, f.id LIMIT 1);
END
$function$;
COMMENT ON FUNCTION pgmemory._same_text IS 'The fact that a keyless one, said at this moment, repeats or comes just before.';
