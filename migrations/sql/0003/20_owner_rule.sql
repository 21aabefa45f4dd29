-- The owner rule, as SQL clients meet it. Python's is in pgmemory/queries/base/owner.py, and a test holds them equal.

-- The planner inlines it. Where the caller's arguments are constants, one branch is left, which an index serves.
CREATE FUNCTION pgmemory._reaches(user_id text, space_id text, of_user text, in_spaces text[], ownerless boolean)
RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN ownerless THEN user_id IS NULL AND space_id IS NULL
            WHEN of_user IS NULL THEN false
            WHEN of_user = pgmemory._anyone() AND in_spaces = ARRAY[pgmemory._anyone()] THEN true
            ELSE user_id = nullif(of_user, pgmemory._anyone()) COLLATE "C"
                 OR space_id = ANY (nullif(in_spaces, ARRAY[pgmemory._anyone()]) COLLATE "C") END;
COMMENT ON FUNCTION pgmemory._reaches IS
'Whether a caller reaches a row of this user and space: the user''s and the spaces'', every row if both are left out, '
'or with ownerless those that have neither. NULL means no.';

DROP FUNCTION pgmemory._refuse_thread;
CREATE FUNCTION pgmemory._refuse_thread(thread_id text, user_id text, space_id text, of_user text, in_spaces text[])
RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE unique_violation USING DETAIL = 'The owner rule refused it.', MESSAGE = CASE
        WHEN in_spaces[1] <> pgmemory._anyone() THEN format(
            'thread %L is not in space %L; use another thread id', thread_id, in_spaces[1])
        WHEN space_id IS NOT NULL THEN format(
            'thread %L belongs to a space; open it through that space, or use another thread id', thread_id)
        WHEN user_id IS NULL THEN format(
            'thread %L holds messages and is no user''s, so it is closed to %L; use another thread id, '
            'or hand it over first: store.thread(id).set(user_id=...)', thread_id, of_user)
        WHEN nullif(of_user, pgmemory._anyone()) IS NULL THEN format('thread %L belongs to a user; name that user', thread_id)
        ELSE format('thread %L belongs to another user than %L; use another thread id', thread_id, of_user) END;
END
$$;
COMMENT ON FUNCTION pgmemory._refuse_thread IS 'Raises the error for a thread of this user and space that its caller does not reach.';

-- It is volatile, so that after a lock on the thread it sees what the lock's last holder wrote.
CREATE FUNCTION pgmemory._owns_thread(tenant text, thread text, of_user text, in_spaces text[], ownerless boolean)
RETURNS boolean LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    held record;
BEGIN
    SELECT t.user_id, t.space_id INTO held FROM pgmemory.threads AS t
    WHERE t.namespace = tenant COLLATE "C" AND t.id = thread COLLATE "C";
    IF NOT FOUND THEN
        RETURN false;
    ELSIF pgmemory._reaches(held.user_id, held.space_id, of_user, in_spaces, ownerless) THEN
        RETURN true;
    ELSIF num_nonnulls(held.user_id, held.space_id) = 0 AND pgmemory._is_unclaimed(tenant, thread) THEN
        RETURN false;
    END IF;
    RETURN pgmemory._refuse_thread(thread, held.user_id, held.space_id, of_user, in_spaces);
END
$$;
COMMENT ON FUNCTION pgmemory._owns_thread IS
'True if the caller reaches the thread, false if it is missing or is free to take, and otherwise an error.';

CREATE FUNCTION pgmemory._is_unclaimed(tenant text, thread text) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
    PERFORM FROM pgmemory.messages AS m WHERE m.namespace = tenant COLLATE "C" AND m.thread_id = thread COLLATE "C"
      AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp()) LIMIT 1;
    IF NOT FOUND THEN
        PERFORM FROM pgmemory.facts AS f WHERE f.namespace = tenant COLLATE "C" AND f.visitor_thread_id = thread COLLATE "C" LIMIT 1;
    END IF;
    RETURN NOT FOUND;
END
$$;
COMMENT ON FUNCTION pgmemory._is_unclaimed IS 'Whether a thread holds no live message and no visitor''s fact, so that taking it gives nothing away.';
