CREATE FUNCTION pgmemory.claim(
    namespace text,
    consumer text,
    lease interval DEFAULT '15 seconds',
    max_attempts integer DEFAULT 5,
    retry_after interval DEFAULT '1 second',
    in_thread text DEFAULT NULL,
    of_user text DEFAULT pgmemory._anyone(),
    ownerless boolean DEFAULT false,
    in_spaces text[] DEFAULT ARRAY[pgmemory._anyone()],
    claim_id uuid DEFAULT NULL
) RETURNS TABLE (
    receipt text, attempt integer, thread_id text, seq bigint, id text, role text, content text, cause_by text,
    sent_from text, send_to text[], user_id text, agent_id text, instruct_content json, tool_calls json, tool_call_id text,
    is_error boolean, parts json, model text, usage jsonb, metadata jsonb, payload json, created_at timestamptz,
    expires_at timestamptz, space_id text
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
    next record;
    token CONSTANT uuid := coalesce(claim_id, gen_random_uuid());
    is_repeat boolean := false;
    any_space CONSTANT boolean := in_spaces = ARRAY[pgmemory._anyone()];
BEGIN
    lease := pgmemory._checked_interval(lease, 'lease');
    retry_after := pgmemory._checked_interval(retry_after, 'retry_after', true);
    IF tenant IS NULL OR (max_attempts >= 1) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'namespace must not be NULL, and max_attempts must be at least 1';
    ELSIF of_user IS NULL AND ownerless IS NOT TRUE THEN
        RETURN;
    END IF;

    IF in_thread IS NOT NULL AND NOT pgmemory._owns_thread(tenant, in_thread, of_user, in_spaces, ownerless) THEN
        RETURN;
    ELSIF claim_id IS NOT NULL THEN
        SELECT d.thread_id, d.seq, d.attempts INTO next FROM pgmemory.deliveries AS d
        WHERE d.namespace = tenant AND d.lease_id = token AND d.consumer || '' = addressee
          AND coalesce(d.thread_id = in_thread COLLATE "POSIX", pgmemory._reaches(d.user_id, d.space_id, of_user, in_spaces, ownerless))
        FOR NO KEY UPDATE;
        is_repeat := FOUND;
    END IF;

    -- Each branch has an index, and the collation leaves the planner no other.
    -- Within a thread, a message goes by the thread's owner, and across threads by its own.
    IF is_repeat THEN
        NULL;
    ELSIF in_thread IS NOT NULL THEN
        SELECT d.thread_id, d.seq, d.attempts INTO next FROM pgmemory.deliveries AS d
        WHERE d.namespace = tenant AND d.consumer = addressee AND NOT d.is_last
          AND d.thread_id = in_thread COLLATE "C" AND (ownerless IS NOT TRUE OR d.user_id IS NULL AND d.space_id IS NULL)
          AND coalesce(d.lease_until + d.backoff <= clock_timestamp(), true)
          AND (SELECT m.expires_at IS NULL OR m.expires_at > statement_timestamp() FROM pgmemory.messages AS m
               WHERE m.namespace = tenant AND m.thread_id = d.thread_id AND m.seq = d.seq)
        ORDER BY d.seq LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED;
    ELSIF ownerless OR any_space AND of_user NOT IN (pgmemory._anyone(), '') THEN
        -- Only its thread's id finds a visitor's. A task in a space is the space's, whoever wrote it.
        SELECT d.thread_id, d.seq, d.attempts INTO next FROM pgmemory.deliveries AS d
        WHERE d.namespace = tenant AND d.consumer = addressee COLLATE "POSIX" AND NOT d.is_last
          AND coalesce(d.user_id, '') = (CASE WHEN ownerless THEN '' ELSE of_user END) COLLATE "C"
          AND (d.user_id IS NOT NULL OR d.space_id IS NULL) AND d.space_id || '' IS NULL
          AND coalesce(d.lease_until + d.backoff <= clock_timestamp(), true)
          AND (SELECT m.expires_at IS NULL OR m.expires_at > statement_timestamp() FROM pgmemory.messages AS m
               WHERE m.namespace = tenant AND m.thread_id = d.thread_id AND m.seq = d.seq)
          AND (ownerless IS NOT TRUE OR (SELECT t.user_id IS NULL AND t.space_id IS NULL AND NOT t.is_visitor
                                         FROM pgmemory.threads AS t WHERE t.namespace = tenant AND t.id = d.thread_id))
        ORDER BY d.enqueued_at, d.thread_id, d.seq LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED;
    ELSIF of_user = pgmemory._anyone() AND cardinality(in_spaces) = 1 AND NOT any_space THEN
        SELECT d.thread_id, d.seq, d.attempts INTO next FROM pgmemory.deliveries AS d
        WHERE d.namespace = tenant AND d.consumer = addressee COLLATE "POSIX" AND NOT d.is_last
          AND d.space_id = in_spaces[array_lower(in_spaces, 1)] COLLATE "C"
          AND coalesce(d.lease_until + d.backoff <= clock_timestamp(), true)
          AND (SELECT m.expires_at IS NULL OR m.expires_at > statement_timestamp() FROM pgmemory.messages AS m
               WHERE m.namespace = tenant AND m.thread_id = d.thread_id AND m.seq = d.seq)
        ORDER BY d.enqueued_at, d.thread_id, d.seq LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED;
    ELSE
        SELECT d.thread_id, d.seq, d.attempts INTO next FROM pgmemory.deliveries AS d
        WHERE d.namespace = tenant AND d.consumer = addressee AND NOT d.is_last
          AND pgmemory._reaches(d.user_id, d.space_id, of_user, in_spaces, ownerless)
          AND coalesce(d.lease_until + d.backoff <= clock_timestamp(), true)
          AND (SELECT m.expires_at IS NULL OR m.expires_at > statement_timestamp() FROM pgmemory.messages AS m
               WHERE m.namespace = tenant AND m.thread_id = d.thread_id AND m.seq = d.seq)
        ORDER BY d.enqueued_at, d.thread_id, d.seq LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED;
    END IF;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    -- The attempt counts from now, so a worker that dies needs nobody to notice: its lease and the backoff just pass.
    attempt := next.attempts + CASE WHEN is_repeat THEN 0 ELSE 1 END;
    lease := lease + (clock_timestamp() - statement_timestamp());
    retry_after := make_interval(secs => least(extract(epoch FROM retry_after) * 2 ^ least(attempt - 1, 60), 1e10));
    RETURN QUERY
    WITH taken AS (
        UPDATE pgmemory.deliveries AS d
        SET attempts = attempt, is_last = attempt >= max_attempts, lease_id = token,
            lease_until = statement_timestamp() + lease, backoff = retry_after
        WHERE d.namespace = tenant AND d.thread_id = next.thread_id AND d.consumer = addressee AND d.seq = next.seq
    )
    SELECT concat_ws(':', token, next.seq, length(addressee), addressee || next.thread_id) COLLATE "default", attempt,
           m.thread_id, m.seq, m.id, m.role, m.content, m.cause_by, m.sent_from, m.send_to, m.user_id, m.agent_id,
           m.instruct_content, m.tool_calls, m.tool_call_id, m.is_error, m.parts, m.model, m.usage, m.metadata, m.payload,
           m.created_at, m.expires_at, m.space_id
    FROM pgmemory.messages AS m WHERE m.namespace = tenant AND m.thread_id = next.thread_id AND m.seq = next.seq
      AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp());
END
$function$;
COMMENT ON FUNCTION pgmemory.claim IS
'Leases the oldest waiting message whose send_to names the consumer, and returns it with a receipt; no row if there is none. '
'Pass the receipt to ack, fail or extend. After a failure or a lapsed lease the message comes again after retry_after, doubling, '
'until it has had max_attempts. Commit the claim before you work, or a rollback undoes the attempt. '
'With a random claim_id of your own, a claim whose reply was lost can be repeated, and gives the same receipt.';

CREATE OR REPLACE FUNCTION pgmemory.ack(namespace text, receipt text) RETURNS boolean
LANGUAGE plpgsql VOLATILE SECURITY INVOKER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $function$
#variable_conflict use_column
DECLARE
    tenant CONSTANT text COLLATE "C" := ack.namespace;
    held record := pgmemory._read_receipt(receipt);
BEGIN
    -- Citus fails on a statement whose conditions are all NULL.
    IF held.lease_id IS NULL THEN
        RETURN false;
    END IF;
    -- The message first, as whoever deletes it does.
    PERFORM FROM pgmemory.messages AS m
    WHERE m.namespace = tenant AND m.thread_id = held.thread_id COLLATE "C" AND m.seq = held.seq FOR KEY SHARE;
    WITH done AS (
        DELETE FROM pgmemory.deliveries AS d
        WHERE d.namespace = tenant AND d.thread_id = held.thread_id COLLATE "C"
          AND d.consumer = held.consumer COLLATE "C" AND d.seq = held.seq AND d.lease_id = held.lease_id
        RETURNING d.thread_id, d.seq, d.consumer, d.lease_id)
    INSERT INTO pgmemory.acknowledgements (namespace, thread_id, seq, consumer, lease_id) SELECT tenant, * FROM done
    ON CONFLICT (namespace, thread_id, seq, consumer) DO UPDATE SET lease_id = excluded.lease_id;
    IF NOT FOUND THEN
        PERFORM FROM pgmemory.acknowledgements AS a
        WHERE a.namespace = tenant AND a.thread_id = held.thread_id COLLATE "C"
          AND a.consumer = held.consumer COLLATE "C" AND a.seq = held.seq AND a.lease_id = held.lease_id;
    END IF;
    RETURN FOUND;
END
$function$;
COMMENT ON FUNCTION pgmemory.ack IS
'Finishes a claimed message, and can be repeated. False if the lease is another''s by now, or the message was edited or is gone.';
