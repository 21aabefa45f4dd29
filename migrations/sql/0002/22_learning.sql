-- The default marks every thread that exists as unlearned, without rewriting one.
ALTER TABLE pgmemory.threads ADD COLUMN learn_from bigint DEFAULT 1;
COMMENT ON COLUMN pgmemory.threads.learn_from IS 'The first seq that a learner has yet to see; NULL when it is caught up.';
CREATE INDEX threads_to_learn ON pgmemory.threads (namespace) WHERE kind = 'conversation' AND learn_from IS NOT NULL;

-- Only the first append after a learner has caught up changes the column, so the others touch no index.
CREATE FUNCTION pgmemory._note_unlearned() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.learn_from := OLD.last_seq + 1;
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION pgmemory._note_unlearned IS 'Keeps threads.learn_from true, whoever appends.';
CREATE TRIGGER note_unlearned BEFORE UPDATE OF last_seq ON pgmemory.threads
FOR EACH ROW WHEN (NEW.learn_from IS NULL AND NEW.last_seq > OLD.last_seq) EXECUTE FUNCTION pgmemory._note_unlearned();

CREATE TABLE pgmemory.summaries (
    namespace text COLLATE "C" NOT NULL,
    thread_id text COLLATE "C" NOT NULL,
    content text NOT NULL,
    from_seq bigint NOT NULL,
    through_seq bigint NOT NULL,
    updated_at timestamptz DEFAULT statement_timestamp() NOT NULL,
    CONSTRAINT summaries_pkey PRIMARY KEY (namespace, thread_id),
    CONSTRAINT summaries_thread_fkey FOREIGN KEY (namespace, thread_id)
        REFERENCES pgmemory.threads (namespace, id) ON DELETE CASCADE
);
ALTER TABLE pgmemory.summaries ALTER COLUMN thread_id SET STATISTICS 0, ALTER COLUMN content SET STATISTICS 0;
COMMENT ON TABLE pgmemory.summaries IS 'The rolling summary of a thread, which a learner keeps.';
COMMENT ON COLUMN pgmemory.summaries.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.summaries.thread_id IS 'The thread.';
COMMENT ON COLUMN pgmemory.summaries.content IS 'The summary.';
COMMENT ON COLUMN pgmemory.summaries.from_seq IS 'The first message that it covers.';
COMMENT ON COLUMN pgmemory.summaries.through_seq IS 'The last message that it covers.';
COMMENT ON COLUMN pgmemory.summaries.updated_at IS 'When it was last rewritten.';

CREATE TABLE pgmemory.learning (
    namespace text COLLATE "C" NOT NULL,
    thread_id text COLLATE "C" NOT NULL,
    learned_through bigint DEFAULT 0 NOT NULL,
    edited bigint[] DEFAULT '{}' NOT NULL,
    is_rebuilding boolean DEFAULT false NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    retry_at timestamptz,
    is_parked boolean DEFAULT false NOT NULL,
    error text,
    CONSTRAINT learning_pkey PRIMARY KEY (namespace, thread_id),
    CONSTRAINT learning_thread_fkey FOREIGN KEY (namespace, thread_id)
        REFERENCES pgmemory.threads (namespace, id) ON DELETE CASCADE
);
ALTER TABLE pgmemory.learning ALTER COLUMN thread_id SET STATISTICS 0, ALTER COLUMN error SET STATISTICS 0;
COMMENT ON TABLE pgmemory.learning IS 'How far a thread has been learned, and why its next batch failed. See the view learning_backlog.';
COMMENT ON COLUMN pgmemory.learning.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.learning.thread_id IS 'The thread.';
COMMENT ON COLUMN pgmemory.learning.learned_through IS 'Facts have been taken from the messages up to this seq.';
COMMENT ON COLUMN pgmemory.learning.edited IS 'The seqs among those whose new text is still to be learned.';
COMMENT ON COLUMN pgmemory.learning.is_rebuilding IS 'Its summary was dropped, and is being made again.';
COMMENT ON COLUMN pgmemory.learning.attempts IS 'How often the next batch has failed.';
COMMENT ON COLUMN pgmemory.learning.retry_at IS 'When the loop tries it again.';
COMMENT ON COLUMN pgmemory.learning.is_parked IS 'It has failed too often. Only a message after retry_at makes the loop try again.';
COMMENT ON COLUMN pgmemory.learning.error IS 'Why it last failed.';

CREATE TABLE pgmemory.learning_usage (
    namespace text COLLATE "C" NOT NULL,
    day date NOT NULL,
    model text COLLATE "C" NOT NULL,
    call_count bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    CONSTRAINT learning_usage_pkey PRIMARY KEY (namespace, day, model)
);
COMMENT ON TABLE pgmemory.learning_usage IS 'What learners have spent: a row for each day and model.';
COMMENT ON COLUMN pgmemory.learning_usage.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.learning_usage.day IS 'The date, in UTC.';
COMMENT ON COLUMN pgmemory.learning_usage.model IS 'The learner''s model; the empty string if it names none.';
COMMENT ON COLUMN pgmemory.learning_usage.call_count IS 'The calls to the learner, failed ones too.';
COMMENT ON COLUMN pgmemory.learning_usage.input_tokens IS 'The tokens that the model read.';
COMMENT ON COLUMN pgmemory.learning_usage.output_tokens IS 'The tokens that it wrote.';

CREATE TABLE pgmemory.leases (
    namespace text COLLATE "C" NOT NULL,
    job text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    lease_id uuid NOT NULL,
    lease_until timestamptz NOT NULL,
    CONSTRAINT leases_pkey PRIMARY KEY (namespace, job, user_id)
);
ALTER TABLE pgmemory.leases ALTER COLUMN user_id SET STATISTICS 0;
COMMENT ON TABLE pgmemory.leases IS 'Which worker is doing a job, such as learning about a user.';
COMMENT ON COLUMN pgmemory.leases.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.leases.job IS 'The job.';
COMMENT ON COLUMN pgmemory.leases.user_id IS 'The user that it is for; the empty string for none.';
COMMENT ON COLUMN pgmemory.leases.lease_id IS 'Chosen by the worker.';
COMMENT ON COLUMN pgmemory.leases.lease_until IS 'When it lapses, unless it is renewed.';
