CREATE FUNCTION pgmemory._checked_interval(value interval, what text, may_be_zero boolean DEFAULT false) RETURNS interval
LANGUAGE plpgsql IMMUTABLE AS $function$
DECLARE
    seconds CONSTANT numeric := extract(epoch FROM value);
BEGIN
    IF (seconds BETWEEN 0 AND 1000 * 365.25 * 86400 AND (seconds > 0 OR may_be_zero)) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = format('%s must be a positive interval, 1,000 years at most', what);
    END IF;
    RETURN pg_catalog.make_interval(secs => seconds);
END
$function$;
COMMENT ON FUNCTION pgmemory._checked_interval IS 'Internal: the interval in seconds, whose length no time zone changes; or an error.';

CREATE FUNCTION pgmemory.claim(
    namespace text,
    consumer text,
    lease interval DEFAULT '15 seconds',
    max_attempts integer DEFAULT 5,
    retry_after interval DEFAULT '1 second',
    in_thread text DEFAULT NULL,
    of_user text DEFAULT pgmemory._anyone(),
    ownerless boolean DEFAULT false
) RETURNS TABLE (
    receipt text, attempt integer, thread_id text, seq bigint, id text, role text, content text, cause_by text,
    sent_from text, send_to text[], user_id text, agent_id text, instruct_content json, tool_calls json, tool_call_id text,
    is_error boolean, parts json, model text, usage jsonb, metadata jsonb, payload json, created_at timestamptz,
    expires_at timestamptz
)
LANGUAGE plpgsql VOLATILE SECURITY INVOKER
SET search_path = pg_catalog, pg_temp
-- Plans are kept, and one made while the queue was short would go on reading and sorting all of it.
SET enable_seqscan = off SET enable_sort = off
AS $function$
#variable_conflict use_column
DECLARE
    tenant CONSTANT text COLLATE "C" := claim.namespace;
    addressee CONSTANT text COLLATE "C" := pgmemory._checked_text(coalesce(claim.consumer, ''), 'consumer', 1, 512);
    anyone CONSTANT boolean := of_user IS NOT DISTINCT FROM pgmemory._anyone() AND ownerless IS NOT TRUE;
    owner CONSTANT text COLLATE "C" := CASE WHEN ownerless THEN NULL ELSE of_user END;
    host text COLLATE "C";
    next record;
    token CONSTANT uuid := gen_random_uuid();
BEGIN
    lease := pgmemory._checked_interval(lease, 'lease');
    retry_after := pgmemory._checked_interval(retry_after, 'retry_after', true);
    IF tenant IS NULL OR (max_attempts >= 1) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'namespace must not be NULL, and max_attempts must be at least 1';
    ELSIF of_user IS NULL AND ownerless IS NOT TRUE THEN
        RETURN;
    END IF;

    IF in_thread IS NULL THEN
        -- Across threads, a message is its own user's.
        SELECT d.thread_id, d.seq, d.attempts INTO next FROM pgmemory.deliveries AS d
        WHERE d.namespace = tenant AND d.consumer = addressee AND NOT d.is_last
          AND coalesce(d.lease_until + d.backoff <= clock_timestamp(), true)
          AND (SELECT (m.expires_at IS NULL OR m.expires_at > statement_timestamp())
                      AND (anyone OR m.user_id = owner OR ownerless AND m.user_id IS NULL AND (
                          SELECT t.user_id IS NULL FROM pgmemory.threads AS t WHERE t.namespace = tenant AND t.id = m.thread_id))
               FROM pgmemory.messages AS m WHERE m.namespace = tenant AND m.thread_id = d.thread_id AND m.seq = d.seq)
        ORDER BY d.enqueued_at, d.thread_id, d.seq LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED;
    ELSE
        -- Within one, it is the thread's user's.
        IF NOT anyone THEN
            SELECT t.user_id INTO host FROM pgmemory.threads AS t WHERE t.namespace = tenant AND t.id = in_thread COLLATE "C";
            IF host IS DISTINCT FROM owner AND (host IS NOT NULL OR EXISTS (
                SELECT FROM pgmemory.messages AS m WHERE m.namespace = tenant AND m.thread_id = in_thread COLLATE "C"
                  AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp()))
            ) THEN
                PERFORM pgmemory._refuse_thread(in_thread, owner, host IS NULL);
            ELSIF host IS DISTINCT FROM owner THEN
                RETURN;
            END IF;
        END IF;
        SELECT d.thread_id, d.seq, d.attempts INTO next FROM pgmemory.deliveries AS d
        WHERE d.namespace = tenant AND d.thread_id = in_thread COLLATE "C" AND d.consumer = addressee AND NOT d.is_last
          AND coalesce(d.lease_until + d.backoff <= clock_timestamp(), true)
          AND (SELECT (m.expires_at IS NULL OR m.expires_at > statement_timestamp()) AND (ownerless IS NOT TRUE OR m.user_id IS NULL)
               FROM pgmemory.messages AS m WHERE m.namespace = tenant AND m.thread_id = d.thread_id AND m.seq = d.seq)
        ORDER BY d.seq LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED;
    END IF;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    -- The attempt counts from now, so a worker that dies needs nobody to notice: its lease and the backoff just pass.
    lease := lease + (clock_timestamp() - statement_timestamp());
    retry_after := make_interval(secs => least(extract(epoch FROM retry_after) * 2 ^ least(next.attempts, 60), 1e10));
    RETURN QUERY
    WITH taken AS (
        UPDATE pgmemory.deliveries AS d
        SET attempts = d.attempts + 1, is_last = d.attempts + 1 >= max_attempts, lease_id = token,
            lease_until = statement_timestamp() + lease, backoff = retry_after
        WHERE d.namespace = tenant AND d.thread_id = next.thread_id AND d.consumer = addressee AND d.seq = next.seq
    )
    SELECT concat_ws(':', token, next.seq, length(addressee), addressee || next.thread_id) COLLATE "default", next.attempts + 1,
           m.thread_id, m.seq, m.id, m.role, m.content, m.cause_by, m.sent_from, m.send_to, m.user_id, m.agent_id,
           m.instruct_content, m.tool_calls, m.tool_call_id, m.is_error, m.parts, m.model, m.usage, m.metadata, m.payload,
           m.created_at, m.expires_at
    FROM pgmemory.messages AS m WHERE m.namespace = tenant AND m.thread_id = next.thread_id AND m.seq = next.seq;
END
$function$;
COMMENT ON FUNCTION pgmemory.claim IS
'Leases the oldest waiting message whose send_to names the consumer, and returns it with a receipt; no row if there is none. '
'Pass the receipt to ack, fail or extend. After a failure or a lapsed lease the message comes again after retry_after, doubling, '
'until it has had max_attempts. Commit the claim before you work, or a rollback undoes the attempt.';

CREATE FUNCTION pgmemory._read_receipt(receipt text, OUT lease_id uuid, OUT seq bigint, OUT consumer text, OUT thread_id text)
LANGUAGE plpgsql IMMUTABLE AS $function$
DECLARE
    rest text;
BEGIN
    IF receipt IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'receipt must be the one that claim gave, not NULL';
    ELSIF receipt ~ '^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}:[0-9]{1,18}:[0-9]{1,3}:' THEN
        lease_id := left(receipt, 36);
        seq := split_part(receipt, ':', 2);
        rest := substr(receipt, 40 + length(split_part(receipt, ':', 2) || split_part(receipt, ':', 3)));
        consumer := left(rest, split_part(receipt, ':', 3)::integer);
        thread_id := substr(rest, length(consumer) + 1);
    END IF;
END
$function$;
COMMENT ON FUNCTION pgmemory._read_receipt IS 'Internal: the lease and the key that a receipt names; NULLs if it is none of ours.';

CREATE FUNCTION pgmemory.ack(namespace text, receipt text) RETURNS boolean
LANGUAGE plpgsql VOLATILE SECURITY INVOKER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $function$
DECLARE
    held record := pgmemory._read_receipt(receipt);
BEGIN
    DELETE FROM pgmemory.deliveries AS d
    WHERE d.namespace = ack.namespace COLLATE "C" AND d.thread_id = held.thread_id COLLATE "C"
      AND d.consumer = held.consumer COLLATE "C" AND d.seq = held.seq AND d.lease_id = held.lease_id;
    RETURN FOUND;
END
$function$;
COMMENT ON FUNCTION pgmemory.ack IS 'Finishes a claimed message. False if the lease is another''s by now, or the message is gone.';

CREATE FUNCTION pgmemory.fail(namespace text, receipt text, error text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql VOLATILE SECURITY INVOKER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $function$
DECLARE
    held record := pgmemory._read_receipt(receipt);
    now CONSTANT timestamptz := clock_timestamp();
    reason CONSTANT text := left(coalesce(error, 'it failed'), 2000);
BEGIN
    UPDATE pgmemory.deliveries AS d SET lease_id = NULL, lease_until = now, error = reason
    WHERE d.namespace = fail.namespace COLLATE "C" AND d.thread_id = held.thread_id COLLATE "C"
      AND d.consumer = held.consumer COLLATE "C" AND d.seq = held.seq AND d.lease_id = held.lease_id;
    RETURN FOUND;
END
$function$;
COMMENT ON FUNCTION pgmemory.fail IS
'Gives a claimed message back, to come again after its backoff or to be a dead letter. False as for ack.';

CREATE FUNCTION pgmemory.extend(namespace text, receipt text, lease interval DEFAULT '15 seconds') RETURNS boolean
LANGUAGE plpgsql VOLATILE SECURITY INVOKER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $function$
DECLARE
    held record := pgmemory._read_receipt(receipt);
    ends CONSTANT timestamptz := clock_timestamp() + pgmemory._checked_interval(lease, 'lease');
BEGIN
    UPDATE pgmemory.deliveries AS d SET lease_until = ends
    WHERE d.namespace = extend.namespace COLLATE "C" AND d.thread_id = held.thread_id COLLATE "C"
      AND d.consumer = held.consumer COLLATE "C" AND d.seq = held.seq AND d.lease_id = held.lease_id;
    RETURN FOUND;
END
$function$;
COMMENT ON FUNCTION pgmemory.extend IS 'Makes a claimed message''s lease end this long from now. False as for ack.';
