CREATE FUNCTION pgmemory._anyone() RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN pg_catalog.repeat('*', 513);
COMMENT ON FUNCTION pgmemory._anyone IS
'The default of an argument that names a user, so that NULL can differ from leaving it out. It is too long to be an id.';

CREATE FUNCTION pgmemory._refuse_thread(thread_id text, user_id text, is_ownerless boolean) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE unique_violation USING DETAIL = 'The owner rule refused it.', MESSAGE = CASE
        WHEN is_ownerless THEN format(
            'thread %L holds messages and is no user''s, so it is closed to %L; use another thread id, '
            'or hand it over first: store.thread(id).set(user_id=...)', thread_id, user_id)
        WHEN user_id IS NULL THEN format('thread %L belongs to a user; name that user', thread_id)
        ELSE format('thread %L belongs to another user than %L; use another thread id', thread_id, user_id) END;
END
$$;
COMMENT ON FUNCTION pgmemory._refuse_thread IS 'Raises the error for a thread that is not its caller''s.';

-- A range, because an index can serve one, and cannot serve "equal, or the setting is empty".
CREATE FUNCTION pgmemory._is_shown(tenant text) RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE
RETURN tenant COLLATE "C" BETWEEN coalesce(pg_catalog.current_setting('pgmemory.namespace', true), '')
    AND coalesce(nullif(pg_catalog.current_setting('pgmemory.namespace', true), ''), pg_catalog.repeat(U&'\+10FFFF', 129));
COMMENT ON FUNCTION pgmemory._is_shown IS
'Whether the views show a namespace: the one that the setting pgmemory.namespace names or, with none, any.';

-- A fact that came from a user's message is that user's.
UPDATE pgmemory.facts AS f SET source_user_id = t.user_id
FROM pgmemory.threads AS t
WHERE f.user_id IS NULL AND f.source_user_id IS NULL
  AND t.namespace = f.namespace AND t.id = f.source_thread_id AND t.user_id IS NOT NULL;
UPDATE pgmemory.facts SET user_id = source_user_id WHERE user_id IS NULL AND source_user_id IS NOT NULL;

-- Where that, or the loss of a prefix, leaves two current facts with one key, the later stays current.
UPDATE pgmemory.facts AS f SET valid_to = chain.ends
FROM (
    SELECT namespace, id,
           lead(valid_from) OVER (PARTITION BY namespace, user_id, agent_id, application_id, key ORDER BY valid_from, id) AS ends
    FROM pgmemory.facts WHERE key IS NOT NULL AND valid_to IS NULL
) AS chain
WHERE f.namespace = chain.namespace AND f.id = chain.id AND chain.ends IS NOT NULL;

CREATE UNIQUE INDEX facts_one_current ON pgmemory.facts (namespace, user_id, agent_id, application_id, key)
    NULLS NOT DISTINCT WHERE key IS NOT NULL AND valid_to IS NULL;
COMMENT ON COLUMN pgmemory.facts.source_user_id IS 'The user whose message it came from.';
