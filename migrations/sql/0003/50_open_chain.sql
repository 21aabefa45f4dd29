CREATE FUNCTION pgmemory._facts_lock(tenant text, of_user text, of_space text, of_visitor text) RETURNS bigint
LANGUAGE sql STABLE PARALLEL SAFE
RETURN hashtextextended(json_build_array('facts', tenant, of_user, of_space, of_visitor)::text, 0);
COMMENT ON FUNCTION pgmemory._facts_lock IS
'The key of the advisory lock on an owner''s facts; with three empty strings, on all of the namespace''s. '
'remember takes both shared. What changes several chains takes the owner''s exclusively.';

-- An owner's facts of one key, and those that `replaces` has joined, form a chain. So do its other facts of one text.
-- To change one: open it, change its assertions, and call _rechain. The order of arrival then cannot matter.
DROP FUNCTION pgmemory._open_chain;
CREATE FUNCTION pgmemory._open_chain(
    tenant text, of_user text, of_space text, of_visitor text, of_agent text, of_application text,
    keys text[], ids text[], since timestamptz, is_exclusive boolean
) RETURNS text[] LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan AS $function$
DECLARE
    texts CONSTANT text[] := ARRAY(
        SELECT f.content FROM pgmemory.facts AS f
        WHERE f.namespace = tenant AND f.id = ANY (ids COLLATE "C") AND f.key IS NULL AND f.chain_id IS NULL);
    locked text[] := '{}';
    chains text[] := '{}';
    members text[];
    name text;
BEGIN
    LOOP
        -- What was superseded before `since` cannot change, unless it is being joined to a chain.
        SELECT array_agg(f.id) FILTER (WHERE f.valid_to IS NULL OR f.valid_to >= since),
               array_agg(DISTINCT f.chain_id) FILTER (WHERE f.chain_id IS NOT NULL)
        INTO members, chains
        FROM pgmemory.facts AS f
        WHERE f.namespace = tenant
          AND (f.user_id = of_user COLLATE "C" OR f.user_id IS NULL AND of_user IS NULL)
          AND (f.space_id = of_space COLLATE "C" OR f.space_id IS NULL AND of_space IS NULL)
          AND (f.visitor_thread_id = of_visitor COLLATE "C" OR f.visitor_thread_id IS NULL AND of_visitor IS NULL)
          AND (f.agent_id = of_agent COLLATE "C" OR f.agent_id IS NULL AND of_agent IS NULL)
          AND f.application_id IS NOT DISTINCT FROM of_application COLLATE "C"
          AND (cardinality(keys) > 0 AND f.key = ANY (keys COLLATE "C") OR cardinality(ids) > 0 AND f.id = ANY (ids COLLATE "C")
               OR cardinality(texts) > 0 AND f.key IS NULL AND f.chain_id IS NULL AND f.content = ANY (texts)
               OR cardinality(locked) > 0 AND f.chain_id = ANY (locked COLLATE "C"));
        EXIT WHEN coalesce(chains, '{}') <@ locked;
        IF NOT is_exclusive THEN
            FOREACH name IN ARRAY chains LOOP
                PERFORM pg_advisory_xact_lock(hashtextextended(json_build_array('chain', tenant, name)::text, 0));
            END LOOP;
        END IF;
        locked := locked || chains;
    END LOOP;
    IF members IS NULL THEN
        RETURN '{}';
    END IF;

    -- The row locks keep out the sweep of expired facts. A fact that has no assertion, as after a plain INSERT, gets one.
    members := ARRAY(SELECT f.id FROM pgmemory.facts AS f
                     WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C") ORDER BY f.id FOR UPDATE);
    INSERT INTO pgmemory.assertions (
        namespace, fact_id, id, said_at, lasts_until, source_thread_id, source_message_id, source_user_id, created_at,
        author_id, metadata)
    SELECT f.namespace, f.id, f.id, f.valid_from, f.expires_at, f.source_thread_id, f.source_message_id,
           f.source_user_id, f.created_at, CASE WHEN f.space_id IS NOT NULL THEN f.source_user_id END, f.metadata
    FROM pgmemory.facts AS f
    WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C")
      AND NOT EXISTS (SELECT 1 FROM pgmemory.assertions AS a
                      WHERE a.namespace = tenant AND a.namespace = f.namespace AND a.fact_id = f.id OFFSET 0);
    RETURN members;
END
$function$;
COMMENT ON FUNCTION pgmemory._open_chain IS
'Locks the chains of these keys and of these facts, and gives the ids of their facts that held at `since` or later. '
'The caller holds _facts_lock: exclusively, or else together with a lock on each key and keyless text.';
