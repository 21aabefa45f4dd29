CREATE FUNCTION pgmemory.remember(
    namespace text,
    content text,
    user_id text DEFAULT pgmemory._anyone(),
    agent_id text DEFAULT NULL,
    application_id text DEFAULT NULL,
    key text DEFAULT NULL,
    replaces text DEFAULT NULL,
    source jsonb DEFAULT NULL,
    valid_from timestamptz DEFAULT NULL,
    ttl interval DEFAULT NULL,
    pinned boolean DEFAULT NULL,
    metadata jsonb DEFAULT NULL,
    embedding vector DEFAULT NULL,
    model text DEFAULT NULL,
    space_id text DEFAULT pgmemory._anyone(),
    visitor_thread_id text DEFAULT pgmemory._anyone()
) RETURNS text
LANGUAGE plpgsql VOLATILE SECURITY INVOKER
SET search_path FROM CURRENT
-- Plans are kept, and one made while a table was tiny would go on reading all of it.
SET enable_seqscan = off
AS $function$
#variable_conflict use_column
DECLARE
    tenant CONSTANT text COLLATE "C" := pgmemory._checked_text(coalesce(namespace, ''), 'namespace', 1, 512);
    -- Python's years run from 1 to 9999, in any time zone.
    readable CONSTANT tstzrange := '[0001-01-02 00:00Z, 9999-12-31 00:00Z)';
    callers_lock_timeout CONSTANT text := current_setting('lock_timeout');
    new pgmemory.facts;
    old pgmemory.facts;
    holding pgmemory.facts;
    said pgmemory.assertions;
    written_at timestamptz;
    members text[];
    repeated record;
    chain text;
    keys_differ boolean;
    is_joining boolean;
    source_space text;
    source_visitor text;
    name text;
    same_text text;
BEGIN
    -- Check the fact, and settle its owner.
    IF user_id IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'user_id is NULL, which is what a missing login gives; pass an id or, to name no user, leave it out';
    ELSIF space_id IS NULL OR visitor_thread_id IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'space_id and visitor_thread_id must not be NULL; to name none, leave them out';
    ELSIF visitor_thread_id <> pgmemory._anyone() AND (user_id <> pgmemory._anyone() OR space_id <> pgmemory._anyone()) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a visitor has no user and no space; leave those out, or visitor_thread_id';
    ELSIF (pgmemory._checked_text(content, 'a fact''s content', 0, 16777216) ~ '\S') IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a fact''s content must not be blank';
    ELSIF jsonb_typeof(metadata) NOT IN ('object', 'null') THEN
        RAISE invalid_parameter_value USING MESSAGE = 'metadata must be a JSON object, such as {"key": "value"}';
    ELSIF NOT readable @> valid_from THEN
        RAISE invalid_parameter_value USING MESSAGE = 'valid_from must lie in the years 1 to 9999';
    ELSIF source IS NOT NULL AND (source ->> 'id' IS NULL OR num_nonnulls(source ->> 'thread_id', source ->> 'created_at') = 0) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'source must name a message, as in {"thread_id": "trip", "id": "m1"}';
    ELSIF embedding IS NOT NULL AND pgmemory._checked_text(model, 'model', 1, 512) IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'an embedding needs model, the name of the model that made it';
    END IF;
    new.namespace := tenant;
    new.content := content;
    new.user_id := pgmemory._checked_text(nullif(user_id, pgmemory._anyone()), 'user_id', 1, 512);
    new.space_id := pgmemory._checked_text(nullif(space_id, pgmemory._anyone()), 'space_id', 1, 512);
    new.visitor_thread_id := nullif(visitor_thread_id, pgmemory._anyone());
    IF new.space_id IS NOT NULL THEN  -- In a space, the user is only the author.
        said.author_id := new.user_id;
        new.user_id := NULL;
    END IF;
    new.agent_id := pgmemory._checked_text(agent_id, 'agent_id', 1, 512);
    new.application_id := pgmemory._checked_text(application_id, 'application_id', 1, 512);
    new.key := pgmemory._checked_text(key, 'key', 1, 512);
    new.metadata := coalesce(pgmemory._checked_json(metadata::json, 'metadata', 16777216), '{}');
    ttl := CASE WHEN ttl IS NOT NULL THEN pgmemory._checked_interval(ttl, 'ttl') END;
    PERFORM set_config('lock_timeout', coalesce(nullif(callers_lock_timeout, '0'), '10s'), true);

    said.source_thread_id := source ->> 'thread_id';
    said.source_message_id := pgmemory._checked_text(source ->> 'id', 'the source''s id', 1, 512);
    -- Locks come in the order of pgmemory/schema/locks.py: threads, the source, the owner's facts, the chain.
    -- A visitor's thread is held, so that it is not handed over or deleted before its new fact is there to go along.
    IF new.visitor_thread_id IS NOT NULL THEN
        PERFORM FROM pgmemory.threads AS t WHERE t.namespace = tenant AND t.id = new.visitor_thread_id AND t.is_visitor FOR SHARE;
        IF NOT FOUND THEN
            RAISE no_data_found USING MESSAGE = format('there is no visitor''s thread %L', new.visitor_thread_id);
        END IF;
    ELSIF said.source_thread_id IS NOT NULL AND num_nonnulls(new.user_id, new.space_id) = 0 THEN
        SELECT t.id INTO source_visitor FROM pgmemory.threads AS t
        WHERE t.namespace = tenant AND t.id = said.source_thread_id AND t.is_visitor FOR SHARE;
    END IF;
    IF said.source_thread_id IS NOT NULL AND source -> 'created_at' IS NULL THEN
        -- Held until the transaction ends, so that an edit or an erasure comes either before this or after.
        PERFORM FROM pgmemory.threads AS t WHERE t.namespace = tenant AND t.id = said.source_thread_id FOR KEY SHARE;
        IF FOUND THEN
            SELECT m.seq, m.user_id, m.space_id, m.expires_at, m.created_at
            INTO said.source_seq, said.source_user_id, source_space, said.source_expires_at, written_at FROM pgmemory.messages AS m
            WHERE m.id = said.source_message_id AND m.namespace = tenant COLLATE "POSIX"
              AND m.thread_id = said.source_thread_id COLLATE "POSIX" FOR SHARE;
        END IF;
        IF NOT FOUND THEN
            RAISE unique_violation USING MESSAGE = 'the source is no longer stored; to keep the fact all the same, leave out source';
        END IF;
    ELSE
        -- A message that is not stored describes itself.
        said.source_user_id := pgmemory._checked_text(source ->> 'user_id', 'the source''s user_id', 1, 512);
        source_space := pgmemory._checked_text(source ->> 'space_id', 'the source''s space_id', 1, 512);
        said.source_expires_at := pgmemory._instant(source -> 'expires_at');
        written_at := pgmemory._instant(source -> 'created_at');
    END IF;

    IF replaces IS NOT NULL THEN
        SELECT * INTO old FROM pgmemory.facts AS f
        WHERE f.namespace = tenant AND f.id = replaces COLLATE "C"
          AND (num_nonnulls(new.user_id, new.space_id, new.visitor_thread_id) = 0
               OR f.user_id = new.user_id OR f.space_id = new.space_id OR f.visitor_thread_id = new.visitor_thread_id)
          AND (f.expires_at IS NULL OR f.expires_at > statement_timestamp());
        IF NOT FOUND THEN
            RAISE no_data_found USING MESSAGE = format('there is no fact %L to replace; it may have been forgotten', replaces);
        END IF;
    END IF;
    -- With no owner named, it is its source's, or else that of the fact that it replaces.
    IF num_nonnulls(new.user_id, new.space_id, new.visitor_thread_id) > 0 THEN
        NULL;
    ELSIF source_space IS NOT NULL THEN
        new.space_id := source_space;
    ELSIF said.source_user_id IS NOT NULL THEN
        new.user_id := said.source_user_id;
    ELSIF source_visitor IS NOT NULL THEN
        new.visitor_thread_id := source_visitor;
    ELSE
        SELECT old.user_id, old.space_id, old.visitor_thread_id INTO new.user_id, new.space_id, new.visitor_thread_id;
    END IF;
    IF new.space_id IS NOT NULL THEN
        said.author_id := coalesce(said.author_id, said.source_user_id);
    END IF;
    new.agent_id := coalesce(new.agent_id, old.agent_id);
    new.application_id := coalesce(new.application_id, old.application_id);
    new.key := coalesce(new.key, old.key);
    IF old.id IS NOT NULL AND (new.user_id, new.space_id, new.visitor_thread_id, new.agent_id, new.application_id)
        IS DISTINCT FROM (old.user_id, old.space_id, old.visitor_thread_id, old.agent_id, old.application_id) THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            'the fact to replace has another %s; a fact supersedes only its own owner''s',
            CASE WHEN new.user_id IS DISTINCT FROM old.user_id THEN 'user_id'
                 WHEN new.space_id IS DISTINCT FROM old.space_id THEN 'space_id'
                 WHEN new.visitor_thread_id IS DISTINCT FROM old.visitor_thread_id THEN 'visitor_thread_id'
                 WHEN new.agent_id IS DISTINCT FROM old.agent_id THEN 'agent_id' ELSE 'application_id' END);
    END IF;
    keys_differ := coalesce(old.key <> new.key, false);

    -- Open the chain, and date the assertion.
    PERFORM pg_advisory_xact_lock_shared(pgmemory._facts_lock(tenant, '', '', '')),
            pg_advisory_xact_lock_shared(pgmemory._facts_lock(tenant, new.user_id, new.space_id, new.visitor_thread_id));
    FOR name IN
        SELECT coalesce('key ' || new.key, 'text ' || new.content)
        UNION SELECT coalesce('key ' || old.key, 'text ' || old.content) WHERE old.id IS NOT NULL ORDER BY 1
    LOOP
        PERFORM pg_advisory_xact_lock(hashtextextended(json_build_array(
            'fact', tenant, new.user_id, new.space_id, new.visitor_thread_id, new.agent_id, new.application_id, name)::text, 0));
    END LOOP;
    IF new.key IS NULL THEN
        same_text := pgmemory._same_text(new, said, coalesce(valid_from, least(written_at, clock_timestamp())));
    END IF;
    -- Only a fact that joins two chains needs their history, to give it one chain_id.
    is_joining := old.id IS NOT NULL AND (old.key = new.key) IS NOT TRUE;
    IF is_joining AND old.chain_id IS NOT NULL THEN
        is_joining := EXISTS (SELECT FROM pgmemory.facts AS f WHERE f.namespace = tenant AND f.id = same_text COLLATE "C"
                                AND f.chain_id IS DISTINCT FROM old.chain_id)
            OR EXISTS (SELECT FROM pgmemory.facts AS f
                       WHERE f.namespace = tenant AND f.key = new.key AND f.chain_id IS DISTINCT FROM old.chain_id
                         AND (f.user_id = new.user_id OR f.space_id = new.space_id OR f.visitor_thread_id = new.visitor_thread_id
                              OR f.user_id IS NULL AND f.space_id IS NULL AND f.visitor_thread_id IS NULL));
    END IF;
    members := pgmemory._open_chain(
        tenant, new.user_id, new.space_id, new.visitor_thread_id, new.agent_id, new.application_id,
        array_remove(ARRAY[new.key, old.key], NULL), array_remove(ARRAY[same_text, old.id], NULL),
        CASE WHEN is_joining THEN '-infinity' ELSE least(coalesce(valid_from, written_at), old.valid_from, clock_timestamp()) END, false);
    IF old.id <> ALL (members) AND old.id IS NOT NULL THEN
        RAISE no_data_found USING MESSAGE = format('there is no fact %L to replace; it has just been forgotten', replaces);
    END IF;
    said.created_at := clock_timestamp();
    -- A message's time is by its client's clock, which may be ahead of the server's.
    -- A fact that replaces a scheduled one takes its place.
    said.said_at := coalesce(
        valid_from, CASE WHEN old.valid_from > said.created_at THEN old.valid_from END, least(written_at, said.created_at));
    IF said.said_at > said.created_at AND said.source_expires_at <= said.said_at THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'the fact''s source expires before valid_from, so it would never hold; leave out source';
    END IF;
    said.lasts_until := greatest(said.created_at, said.said_at) + ttl;
    IF NOT readable @> said.lasts_until THEN
        RAISE invalid_parameter_value USING MESSAGE = 'ttl would end after the year 9999; leave it out';
    END IF;
    said.id := lpad(to_hex((extract(epoch FROM said.created_at) * 1000)::bigint), 12, '0')
        || left(encode(sha256(uuid_send(gen_random_uuid())), 'hex'), 20);

    SELECT min(f.chain_id) INTO chain FROM pgmemory.facts AS f WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C");
    SELECT * INTO holding FROM pgmemory.facts AS f
    WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C") AND (f.key <> new.key) IS NOT TRUE
      AND tstzrange(f.valid_from, f.valid_to) @> said.said_at
      AND coalesce(f.expires_at > greatest(said.created_at, said.said_at), true)
    ORDER BY f.valid_from LIMIT 1;
    -- With the time and the source left out, a retry cannot be told from the same thing said again.
    SELECT a.fact_id, a.id INTO repeated FROM pgmemory.facts AS f, LATERAL (
        SELECT * FROM pgmemory.assertions WHERE namespace = tenant AND fact_id = f.id OFFSET 0) AS a
    WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C") AND f.key IS NOT DISTINCT FROM new.key
      AND f.content = new.content AND NOT a.ends
      AND (a.source_thread_id, a.source_message_id, a.author_id)
          IS NOT DISTINCT FROM (said.source_thread_id, said.source_message_id, said.author_id)
      AND coalesce(a.said_at = remember.valid_from, a.source_message_id IS NOT NULL)
    ORDER BY f.valid_from LIMIT 1;

    IF FOUND THEN
        said.id := repeated.id;
        UPDATE pgmemory.assertions AS a
        SET lasts_until = CASE WHEN a.lasts_until IS NOT NULL AND said.lasts_until IS NOT NULL
                               THEN greatest(a.lasts_until, said.lasts_until) END,
            metadata = a.metadata || new.metadata
        WHERE a.namespace = tenant AND a.fact_id = repeated.fact_id AND a.id = said.id;
    ELSE
        said.fact_id := holding.id;
        IF (holding.key, holding.content) IS DISTINCT FROM (new.key, new.content) THEN
            said.fact_id := said.id;
            members := members || said.id;
            new.pinned := coalesce(pinned, holding.pinned OR old.pinned, false);
            SELECT n.language INTO new.language FROM pgmemory.namespaces AS n WHERE n.namespace = tenant;
            -- It has no interval until _rechain gives it one. 'infinity' keeps it out of the index of open facts meanwhile.
            INSERT INTO pgmemory.facts (
                namespace, id, user_id, agent_id, application_id, key, content, metadata, pinned, valid_from, valid_to, language,
                space_id, visitor_thread_id)
            VALUES (tenant, said.id, new.user_id, new.agent_id, new.application_id, new.key, new.content, new.metadata,
                    new.pinned, said.said_at, 'infinity', coalesce(new.language, 'english'), new.space_id, new.visitor_thread_id);
        ELSIF holding.metadata <> '{}' THEN
            -- Version 0.2 did not note which assertion gave the metadata. While there is only one, it did.
            UPDATE pgmemory.assertions AS a SET metadata = holding.metadata
            WHERE a.namespace = tenant AND a.fact_id = holding.id AND a.metadata IS NULL AND NOT EXISTS (
                SELECT FROM pgmemory.assertions AS other
                WHERE other.namespace = tenant AND other.fact_id = holding.id AND other.id <> a.id);
        END IF;
        INSERT INTO pgmemory.assertions (
            namespace, fact_id, id, said_at, lasts_until, source_thread_id, source_message_id, source_seq, source_user_id,
            source_expires_at, created_at, author_id, metadata)
        VALUES (tenant, said.fact_id, said.id, said.said_at, said.lasts_until, said.source_thread_id, said.source_message_id,
                said.source_seq, said.source_user_id, said.source_expires_at, said.created_at, said.author_id, new.metadata);
    END IF;
    chain := coalesce(chain, CASE WHEN is_joining THEN old.id END);
    IF chain IS NOT NULL THEN
        UPDATE pgmemory.facts AS f SET chain_id = chain
        WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C") AND f.chain_id IS DISTINCT FROM chain COLLATE "C";
    END IF;
    IF keys_differ AND old.valid_from <= said.said_at THEN
        UPDATE pgmemory.facts AS f SET valid_to = said.said_at
        WHERE f.namespace = tenant AND f.id = old.id AND coalesce(f.valid_to > said.said_at, true);
    END IF;
    PERFORM pgmemory._rechain(tenant, members);

    -- Said again, a fact takes any new metadata, and is pinned or not if that is asked, or pinned if it replaces a pinned one.
    SELECT a.fact_id INTO new.id FROM pgmemory.assertions AS a WHERE a.namespace = tenant AND a.id = said.id;
    IF new.metadata <> '{}' OR pinned IS NOT NULL OR old.pinned THEN
        new.pinned := coalesce(pinned, nullif(old.pinned, false));
        UPDATE pgmemory.facts AS f SET metadata = f.metadata || new.metadata, pinned = coalesce(new.pinned, f.pinned)
        WHERE f.namespace = tenant AND f.id = new.id RETURNING f.metadata INTO new.metadata;
        -- The limit is on JSON without the spaces that jsonb prints.
        PERFORM pgmemory._checked_text(
            replace(replace(new.metadata::text, '": ', '":'), ', ', ','), 'the metadata, with what the fact had already,', 0, 1048576);
    END IF;
    IF embedding IS NOT NULL THEN
        embedding := CASE WHEN vector_norm(embedding) > 0 THEN l2_normalize(embedding) END;
        INSERT INTO pgmemory.fact_embeddings (namespace, fact_id, model, dimensions, chunk, embedding)
        VALUES (tenant, new.id, remember.model, coalesce(vector_dims(remember.embedding), 0), 0, remember.embedding::halfvec)
        ON CONFLICT DO NOTHING;
    END IF;
    PERFORM set_config('lock_timeout', callers_lock_timeout, true);
    RETURN new.id;
END
$function$;
COMMENT ON FUNCTION pgmemory.remember IS
'Stores a fact, which supersedes its owner''s fact of the same key or the one that `replaces` names, and returns its id. '
'The same text again adds none. source is {"thread_id": ..., "id": ...}. With space_id, user_id is its author. '
'Python''s facts.remember calls it.';
