-- An owner's facts of one key, those with no key and one text, and those that `replaces` has joined form a chain.
-- To change one: open it, change its assertions, and call _rechain. The order of arrival then cannot matter.
DROP FUNCTION pgmemory._open_chain;
CREATE FUNCTION pgmemory._open_chain(
    tenant text, of_user text, of_space text, of_visitor text, of_agent text, of_application text,
    keys text[], texts text[], since timestamptz
) RETURNS text[] LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan AS $function$
DECLARE
    owner CONSTANT text := json_build_array('fact', tenant, of_user, of_space, of_visitor, of_agent, of_application);
    locked text[] := '{}';
    chains text[] := '{}';
    members text[];
    name text;
BEGIN
    FOR name IN SELECT 'key ' || unnest(keys) UNION SELECT 'text ' || unnest(texts) ORDER BY 1 LOOP
        PERFORM pg_advisory_xact_lock(hashtextextended(owner || name, 0));
    END LOOP;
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
          AND (f.key = ANY (keys COLLATE "C") OR cardinality(texts) > 0 AND f.key IS NULL AND f.content = ANY (texts)
               OR cardinality(locked) > 0 AND f.chain_id = ANY (locked COLLATE "C"));
        EXIT WHEN coalesce(chains, '{}') <@ locked;
        FOREACH name IN ARRAY chains LOOP
            PERFORM pg_advisory_xact_lock(hashtextextended(owner || 'chain ' || name, 0));
        END LOOP;
        locked := locked || chains;
    END LOOP;
    IF members IS NULL THEN
        RETURN '{}';
    END IF;

    -- The row locks keep out erasing and sweeping. A fact that has no assertion, as after a plain INSERT, gets one.
    members := ARRAY(SELECT f.id FROM pgmemory.facts AS f
                     WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C") ORDER BY f.id FOR UPDATE);
    INSERT INTO pgmemory.assertions (
        namespace, fact_id, id, said_at, lasts_until, source_thread_id, source_message_id, source_user_id, created_at,
        author_id)
    SELECT f.namespace, f.id, f.id, f.valid_from, f.expires_at, f.source_thread_id, f.source_message_id,
           f.source_user_id, f.created_at, CASE WHEN f.space_id IS NOT NULL THEN f.source_user_id END
    FROM pgmemory.facts AS f
    WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C")
      AND NOT EXISTS (SELECT 1 FROM pgmemory.assertions AS a
                      WHERE a.namespace = tenant AND a.namespace = f.namespace AND a.fact_id = f.id OFFSET 0);
    RETURN members;
END
$function$;
COMMENT ON FUNCTION pgmemory._open_chain IS
'Locks the chains of these keys and of these keyless texts, and gives the ids of their facts that held at `since` or later.';
