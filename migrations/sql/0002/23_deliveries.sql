CREATE TABLE pgmemory.deliveries (
    namespace text COLLATE "C" NOT NULL,
    thread_id text COLLATE "C" NOT NULL,
    seq bigint NOT NULL,
    consumer text COLLATE "C" NOT NULL,
    enqueued_at timestamptz DEFAULT statement_timestamp() NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    is_last boolean DEFAULT false NOT NULL,
    lease_id uuid,
    lease_until timestamptz,
    backoff interval,
    error text,
    CONSTRAINT deliveries_pkey PRIMARY KEY (namespace, thread_id, seq, consumer),
    CONSTRAINT deliveries_message_fkey FOREIGN KEY (namespace, thread_id, seq)
        REFERENCES pgmemory.messages (namespace, thread_id, seq) ON DELETE CASCADE
-- Finished rows lie at the head of the queue until they are vacuumed, and each claim steps over them.
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_index_cleanup = on);
ALTER TABLE pgmemory.deliveries ALTER COLUMN thread_id SET STATISTICS 0, ALTER COLUMN consumer SET STATISTICS 0, ALTER COLUMN error SET STATISTICS 0;
COMMENT ON TABLE pgmemory.deliveries IS 'The queue: a row for each addressee of a message, until it is acknowledged.';
COMMENT ON COLUMN pgmemory.deliveries.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.deliveries.thread_id IS 'The message''s thread.';
COMMENT ON COLUMN pgmemory.deliveries.seq IS 'The message''s place in its thread.';
COMMENT ON COLUMN pgmemory.deliveries.consumer IS 'A name in its send_to.';
COMMENT ON COLUMN pgmemory.deliveries.enqueued_at IS 'When it was sent. The oldest is claimed first.';
COMMENT ON COLUMN pgmemory.deliveries.attempts IS 'How often it has been claimed.';
COMMENT ON COLUMN pgmemory.deliveries.is_last IS 'No attempt is left. Once lease_until has passed, it is a dead letter.';
COMMENT ON COLUMN pgmemory.deliveries.lease_id IS 'Set by a claim, and cleared when its worker reports a failure.';
COMMENT ON COLUMN pgmemory.deliveries.lease_until IS 'When the last attempt ended, or will unless it is renewed.';
COMMENT ON COLUMN pgmemory.deliveries.backoff IS 'How long after lease_until it can be claimed again.';
COMMENT ON COLUMN pgmemory.deliveries.error IS 'The last failure that a worker reported.';

CREATE INDEX deliveries_in_order ON pgmemory.deliveries (namespace, consumer, enqueued_at, thread_id, seq) WHERE NOT is_last;
CREATE INDEX deliveries_at_end ON pgmemory.deliveries (namespace) WHERE is_last;

CREATE FUNCTION pgmemory._why_failed(lease_id uuid, error text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN lease_id IS NULL AND error IS NOT NULL THEN error
            ELSE 'its worker died, stalled or rolled back, and the lease lapsed' || coalesce('; before that: ' || error, '') END;
COMMENT ON FUNCTION pgmemory._why_failed IS 'Why a dead letter''s last attempt failed.';
