-- An owner's facts of one key, those with no key and one text, and those that `replaces` has joined form a chain.
-- To change one: open it, change its assertions, and call _rechain. The order of arrival then cannot matter.
CREATE FUNCTION pgmemory._open_chain(
    tenant text, of_user text, of_agent text, of_application text, keys text[], texts text[], since timestamptz
) RETURNS text[] LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan AS $function$
DECLARE
    owner CONSTANT text := json_build_array('fact', tenant, of_user, of_agent, of_application);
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

    -- The row locks keep out erasing and sweeping. A fact from SQL or from version 0.1 gets its one assertion.
    members := ARRAY(SELECT f.id FROM pgmemory.facts AS f
                     WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C") ORDER BY f.id FOR UPDATE);
    INSERT INTO pgmemory.assertions (
        namespace, fact_id, id, said_at, lasts_until, source_thread_id, source_message_id, source_user_id, created_at)
    SELECT f.namespace, f.id, f.id, f.valid_from, f.expires_at, f.source_thread_id, f.source_message_id,
           f.source_user_id, f.created_at
    FROM pgmemory.facts AS f
    WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C")
      AND NOT EXISTS (SELECT 1 FROM pgmemory.assertions AS a
                      WHERE a.namespace = tenant AND a.namespace = f.namespace AND a.fact_id = f.id OFFSET 0);
    RETURN members;
END
$function$;
COMMENT ON FUNCTION pgmemory._open_chain IS
'Locks the chains of these keys and of these keyless texts, and gives the ids of their facts that held at `since` or later.';

CREATE FUNCTION pgmemory._copy_fact(tenant text, original text, ends timestamptz) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $function$
DECLARE
    copy_id CONSTANT text := replace(gen_random_uuid()::text, '-', '');
BEGIN
    INSERT INTO pgmemory.facts (
        namespace, id, user_id, agent_id, application_id, key, chain_id, content, metadata, pinned, language,
        valid_from, valid_to, created_at, needs_vector)
    SELECT f.namespace, copy_id, f.user_id, f.agent_id, f.application_id, f.key, f.chain_id, f.content, f.metadata,
           f.pinned, f.language, f.valid_from, ends, f.created_at, f.needs_vector
    FROM pgmemory.facts AS f WHERE f.namespace = tenant AND f.id = original COLLATE "C";
    INSERT INTO pgmemory.fact_embeddings (namespace, fact_id, model, dimensions, chunk, embedding)
    SELECT e.namespace, copy_id, e.model, e.dimensions, e.chunk, e.embedding
    FROM pgmemory.fact_embeddings AS e WHERE e.namespace = tenant AND e.fact_id = original COLLATE "C";
    RETURN copy_id;
END
$function$;
COMMENT ON FUNCTION pgmemory._copy_fact IS 'A second row for a fact, with its vectors and no assertions, for _rechain to place.';

CREATE FUNCTION pgmemory._rechain(tenant text, members text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $function$
DECLARE
    run record;
    other record;
    kept text[] := '{}';
    keeper text;
    current_id text;
BEGIN
    -- Where `replaces` has joined two keys, each keeps its own intervals. A fact with no key goes with the next that has one.
    IF (SELECT min(f.key) <> max(f.key) FROM pgmemory.facts AS f
        WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C")) THEN
        FOR run IN
            WITH chain AS MATERIALIZED (
                SELECT f.id, f.key, f.valid_from FROM pgmemory.facts AS f
                WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C"))
            SELECT array_agg(f.id) AS ids FROM chain AS f
            GROUP BY coalesce(f.key, (SELECT key FROM chain WHERE key IS NOT NULL
                                      ORDER BY valid_from < f.valid_from, valid_from, key LIMIT 1))
        LOOP
            PERFORM pgmemory._rechain(tenant, run.ids);
        END LOOP;
        RETURN;
    END IF;

    -- A run is the assertions of one text with nothing in between. Each run is a fact.
    FOR run IN
        WITH chain AS MATERIALIZED (
            SELECT f.id, f.key, md5(f.content) AS text, f.valid_from, f.valid_to, f.created_at
            FROM pgmemory.facts AS f WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C")
        ), said AS (
            SELECT a.id, a.fact_id, a.said_at, a.lasts_until, a.source_thread_id, a.source_message_id, a.source_seq,
                   a.source_user_id, a.source_expires_at, a.created_at,
                   CASE WHEN a.ends THEN '' ELSE (f.key, f.text)::text END AS says, f.created_at AS fact_created_at,
                   coalesce(least(a.lasts_until, a.source_expires_at), 'infinity') AS expiry
            FROM chain AS f, LATERAL (
                SELECT * FROM pgmemory.assertions WHERE namespace = tenant AND fact_id = f.id OFFSET 0) AS a
        ), events AS (
            SELECT * FROM said
            UNION ALL
            -- Where a successor has been forgotten or has expired, what it superseded stays superseded.
            SELECT NULL, NULL, f.valid_to, NULL, NULL, NULL, NULL, NULL, NULL, 'infinity', '', NULL, 'infinity'
            FROM chain AS f
            WHERE f.valid_to < 'infinity' AND NOT EXISTS (SELECT 1 FROM chain WHERE valid_from = f.valid_to AND id <> f.id)
              AND NOT EXISTS (SELECT 1 FROM said WHERE said_at = f.valid_to AND fact_id <> f.id)
        ), ordered AS (
            SELECT *, row_number() OVER by_time AS place, says IS DISTINCT FROM lag(says) OVER by_time AS changes
            FROM events WINDOW by_time AS (ORDER BY said_at, source_seq, created_at, id)
        ), blocks AS (
            SELECT *, count(*) FILTER (WHERE changes) OVER (ORDER BY place) AS block FROM ordered
        ), breaks AS (
            -- Said again after it had expired, it is a new fact.
            SELECT *, max(expiry) OVER (PARTITION BY block ORDER BY place ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
                      > said_at AS goes_on
            FROM blocks
        ), numbered AS (
            SELECT *, count(*) FILTER (WHERE goes_on IS NOT TRUE) OVER (ORDER BY place) AS number FROM breaks
        )
        SELECT max(says) AS says, min(said_at) AS starts, lead(min(said_at)) OVER (ORDER BY number) AS ends,
               nullif(max(expiry), 'infinity') AS expires_at, array_agg(id) AS assertions,
               array_agg(fact_id ORDER BY fact_created_at, fact_id) AS facts, count(DISTINCT fact_id) AS fact_count,
               (array_agg(source_thread_id ORDER BY source_message_id IS NULL, place))[1] AS source_thread_id,
               (array_agg(source_message_id ORDER BY source_message_id IS NULL, place))[1] AS source_message_id,
               (array_agg(source_user_id ORDER BY source_message_id IS NULL, place))[1] AS source_user_id
        FROM numbered GROUP BY number ORDER BY number
    LOOP
        CONTINUE WHEN run.says = '';
        -- The oldest row keeps its id. Where other news has split a fact, its later part gets a copy.
        keeper := (SELECT id FROM unnest(run.facts) WITH ORDINALITY AS f (id, age) WHERE id <> ALL (kept) ORDER BY age LIMIT 1);
        IF keeper IS NULL THEN
            keeper := pgmemory._copy_fact(tenant, run.facts[1], 'infinity');
        END IF;
        kept := kept || keeper;
        IF run.fact_count > 1 OR keeper <> run.facts[1] THEN
            FOR other IN
                SELECT f.metadata, f.pinned FROM pgmemory.facts AS f
                WHERE f.namespace = tenant AND f.id = ANY (run.facts) AND f.id <> keeper COLLATE "C" ORDER BY f.created_at
            LOOP
                UPDATE pgmemory.facts AS f SET metadata = f.metadata || other.metadata, pinned = f.pinned OR other.pinned
                WHERE f.namespace = tenant AND f.id = keeper COLLATE "C";
            END LOOP;
            UPDATE pgmemory.assertions AS a SET fact_id = keeper
            WHERE a.namespace = tenant AND a.fact_id = ANY (run.facts) AND a.fact_id <> keeper COLLATE "C"
              AND a.id = ANY (run.assertions);
        END IF;
        UPDATE pgmemory.facts AS f
        SET valid_from = run.starts, expires_at = run.expires_at, source_thread_id = run.source_thread_id,
            source_message_id = run.source_message_id, source_user_id = run.source_user_id,
            valid_to = CASE WHEN run.ends IS NOT NULL THEN run.ends WHEN f.valid_to IS NOT NULL THEN 'infinity' END
        WHERE f.namespace = tenant AND f.id = keeper COLLATE "C"
          AND (f.valid_from, f.valid_to, f.expires_at, f.source_thread_id, f.source_message_id, f.source_user_id)
              IS DISTINCT FROM (run.starts, run.ends, run.expires_at, run.source_thread_id, run.source_message_id,
                                run.source_user_id);
        IF run.ends IS NULL THEN
            current_id := keeper;
        END IF;
    END LOOP;

    IF NOT members <@ kept THEN
        DELETE FROM pgmemory.facts AS f
        WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C") AND f.id <> ALL (kept COLLATE "C");
    END IF;
    -- Last, since a unique index allows one open fact for each key. Until now 'infinity' stood for its end.
    UPDATE pgmemory.facts AS f SET valid_to = NULL
    WHERE f.namespace = tenant AND f.id = current_id COLLATE "C" AND f.valid_to IS NOT NULL;
END
$function$;
COMMENT ON FUNCTION pgmemory._rechain IS
'Computes the facts of an open chain from their assertions: it splits, merges, closes and deletes them as need be.';
