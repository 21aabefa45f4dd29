ALTER TABLE pgmemory.deliveries ADD COLUMN user_id text COLLATE "C", ADD COLUMN space_id text COLLATE "C",
    ADD COLUMN handed_back integer DEFAULT 0 NOT NULL;
COMMENT ON COLUMN pgmemory.deliveries.user_id IS 'The message''s user, copied so that a user''s claim reads nobody else''s jobs.';
COMMENT ON COLUMN pgmemory.deliveries.space_id IS 'Its space, likewise.';
COMMENT ON COLUMN pgmemory.deliveries.handed_back IS 'How often a worker that was shut down has given it back, at no attempt.';
UPDATE pgmemory.deliveries AS d SET user_id = m.user_id FROM pgmemory.messages AS m
WHERE m.namespace = d.namespace AND m.thread_id = d.thread_id AND m.seq = d.seq AND m.user_id IS NOT NULL;

DROP INDEX IF EXISTS pgmemory.deliveries_at_end;
CREATE INDEX deliveries_at_end ON pgmemory.deliveries (namespace, enqueued_at, thread_id, seq, consumer, user_id, space_id)
    WHERE is_last;
CREATE INDEX deliveries_by_user ON pgmemory.deliveries
    (namespace, consumer COLLATE "POSIX", coalesce(user_id, ''), enqueued_at, thread_id, seq)
    WHERE NOT is_last AND (user_id IS NOT NULL OR space_id IS NULL);
ALTER INDEX pgmemory.deliveries_by_user ALTER COLUMN 3 SET STATISTICS 0;
CREATE INDEX deliveries_by_space ON pgmemory.deliveries (namespace, consumer COLLATE "POSIX", space_id, enqueued_at, thread_id, seq)
    WHERE NOT is_last AND space_id IS NOT NULL;
CREATE UNIQUE INDEX deliveries_by_claim ON pgmemory.deliveries (lease_id, namespace) WHERE lease_id IS NOT NULL;

CREATE TABLE pgmemory.acknowledgements (
    namespace text COLLATE "C" NOT NULL,
    thread_id text COLLATE "C" NOT NULL,
    seq bigint NOT NULL,
    consumer text COLLATE "C" NOT NULL,
    lease_id uuid,
    CONSTRAINT acknowledgements_pkey PRIMARY KEY (namespace, thread_id, seq, consumer)
);
ALTER TABLE pgmemory.acknowledgements ALTER COLUMN thread_id SET STATISTICS 0, ALTER COLUMN consumer SET STATISTICS 0;
COMMENT ON TABLE pgmemory.acknowledgements IS 'What each consumer has claimed and finished, so that consume does not give it again.';
COMMENT ON COLUMN pgmemory.acknowledgements.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.acknowledgements.thread_id IS 'The message''s thread.';
COMMENT ON COLUMN pgmemory.acknowledgements.seq IS 'The message''s place in its thread.';
COMMENT ON COLUMN pgmemory.acknowledgements.consumer IS 'A name in its send_to.';
COMMENT ON COLUMN pgmemory.acknowledgements.lease_id IS 'The claim that finished it, whose worker may repeat its ack.';
