-- pgmemory/schema/tables.py declares the same tables, and gives the reasons for their indexes.

CREATE TABLE pgmemory.namespaces (
    namespace text COLLATE "C" NOT NULL,
    language text DEFAULT 'english'::text NOT NULL,
    message_count bigint,
    average_length double precision,
    counted_at timestamptz,
    CONSTRAINT namespaces_pkey PRIMARY KEY (namespace)
);

CREATE TABLE pgmemory.word_stats (
    namespace text COLLATE "C" NOT NULL,
    word text COLLATE "C" NOT NULL,
    message_count bigint NOT NULL,
    CONSTRAINT word_stats_pkey PRIMARY KEY (namespace, word)
);

CREATE TABLE pgmemory.threads (
    namespace text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    kind text GENERATED ALWAYS AS (CASE WHEN starts_with(id, 'memory-storage:') THEN 'storage' ELSE 'conversation' END) STORED,
    user_id text COLLATE "C",
    agent_id text COLLATE "C",
    title text,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL,
    last_seq bigint DEFAULT 0 NOT NULL,
    created_at timestamptz DEFAULT statement_timestamp() NOT NULL,
    updated_at timestamptz DEFAULT statement_timestamp() NOT NULL,
    CONSTRAINT threads_pkey PRIMARY KEY (namespace, id)
);
-- Room on each page for the row's next version, which every append writes.
ALTER TABLE pgmemory.threads SET (fillfactor = 70);
CREATE INDEX threads_by_user ON pgmemory.threads (namespace, user_id)
    WHERE user_id IS NOT NULL;

CREATE TABLE pgmemory.messages (
    namespace text COLLATE "C" NOT NULL,
    thread_id text COLLATE "C" NOT NULL,
    seq bigint NOT NULL,
    id text COLLATE "C" NOT NULL,
    role text COLLATE "C" NOT NULL,
    content text NOT NULL,
    cause_by text COLLATE "C",
    sent_from text COLLATE "C",
    send_to text[] DEFAULT '{}'::text[] NOT NULL,
    user_id text COLLATE "C",
    agent_id text COLLATE "C",
    instruct_content json,
    tool_calls json,
    tool_call_id text,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL,
    payload json,
    created_at timestamptz DEFAULT statement_timestamp() NOT NULL,
    expires_at timestamptz,
    language text DEFAULT 'english'::text NOT NULL,
    lexemes tsvector GENERATED ALWAYS AS (pgmemory.lexemes(content, language)) STORED,
    CONSTRAINT messages_pkey PRIMARY KEY (namespace, thread_id, seq),
    CONSTRAINT messages_thread_fkey FOREIGN KEY (namespace, thread_id)
        REFERENCES pgmemory.threads (namespace, id) ON DELETE CASCADE
);
-- Autovacuum leaves it alone while it is tiny: a plan made for a table known to be tiny reads all of it.
ALTER TABLE pgmemory.messages SET (autovacuum_analyze_threshold = 1000, autovacuum_vacuum_threshold = 1000);
CREATE INDEX messages_by_action ON pgmemory.messages (namespace, cause_by)
    WHERE cause_by IS NOT NULL;
CREATE INDEX messages_by_agent ON pgmemory.messages (namespace, agent_id)
    WHERE agent_id IS NOT NULL;
CREATE INDEX messages_by_expiry ON pgmemory.messages (namespace, expires_at)
    WHERE expires_at IS NOT NULL;
CREATE UNIQUE INDEX messages_by_id ON pgmemory.messages (id, namespace COLLATE "POSIX", thread_id COLLATE "POSIX");
CREATE INDEX messages_by_metadata ON pgmemory.messages
    USING gin (jsonb_set('{}', ARRAY[namespace], metadata) jsonb_path_ops) WITH (gin_pending_list_limit = 128)
    WHERE metadata <> '{}';
CREATE INDEX messages_by_role ON pgmemory.messages (namespace, role)
    WHERE role NOT IN ('user', 'assistant');
CREATE INDEX messages_by_sender ON pgmemory.messages (namespace, sent_from)
    WHERE sent_from IS NOT NULL;
CREATE INDEX messages_by_time ON pgmemory.messages (namespace, created_at, thread_id, seq)
    WHERE NOT starts_with(thread_id, 'memory-storage:');
CREATE INDEX messages_by_user ON pgmemory.messages (namespace, user_id, created_at)
    WHERE user_id IS NOT NULL;
CREATE INDEX messages_by_word ON pgmemory.messages USING gin (lexemes) WITH (gin_pending_list_limit = 1024);

CREATE TABLE pgmemory.embeddings (
    namespace text COLLATE "C" NOT NULL,
    thread_id text COLLATE "C" NOT NULL,
    seq bigint NOT NULL,
    model text COLLATE "C" NOT NULL,
    dimensions integer NOT NULL,
    chunk integer NOT NULL,
    embedding halfvec,
    CONSTRAINT embeddings_pkey PRIMARY KEY (namespace, thread_id, seq, model, dimensions, chunk),
    CONSTRAINT embeddings_message_fkey FOREIGN KEY (namespace, thread_id, seq)
        REFERENCES pgmemory.messages (namespace, thread_id, seq) ON DELETE CASCADE
);
ALTER TABLE pgmemory.embeddings SET (autovacuum_analyze_threshold = 1000, autovacuum_vacuum_threshold = 1000);
-- In the row itself where it fits: an exact scan then reads no TOAST table.
ALTER TABLE pgmemory.embeddings ALTER COLUMN embedding SET STORAGE MAIN;

CREATE TABLE pgmemory.facts (
    namespace text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    user_id text COLLATE "C",
    agent_id text COLLATE "C",
    key text COLLATE "C",
    content text NOT NULL,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL,
    source_thread_id text COLLATE "C",
    source_message_id text COLLATE "C",
    source_user_id text COLLATE "C",
    valid_from timestamptz DEFAULT statement_timestamp() NOT NULL,
    valid_to timestamptz,
    created_at timestamptz DEFAULT statement_timestamp() NOT NULL,
    expires_at timestamptz,
    language text DEFAULT 'english'::text NOT NULL,
    lexemes tsvector GENERATED ALWAYS AS (pgmemory.lexemes(content, language)) STORED,
    CONSTRAINT facts_pkey PRIMARY KEY (namespace, id)
);
CREATE INDEX facts_by_agent ON pgmemory.facts (namespace, agent_id, key)
    WHERE agent_id IS NOT NULL;
CREATE INDEX facts_by_expiry ON pgmemory.facts (namespace, expires_at)
    WHERE expires_at IS NOT NULL;
CREATE INDEX facts_by_user ON pgmemory.facts (namespace, user_id, key)
    WHERE user_id IS NOT NULL;
CREATE UNIQUE INDEX facts_one_current ON pgmemory.facts (namespace, user_id, agent_id, key) NULLS NOT DISTINCT
    WHERE key IS NOT NULL AND valid_to IS NULL;

CREATE TABLE pgmemory.fact_embeddings (
    namespace text COLLATE "C" NOT NULL,
    fact_id text COLLATE "C" NOT NULL,
    model text COLLATE "C" NOT NULL,
    dimensions integer NOT NULL,
    chunk integer NOT NULL,
    embedding halfvec,
    CONSTRAINT fact_embeddings_pkey PRIMARY KEY (namespace, fact_id, model, dimensions, chunk),
    CONSTRAINT fact_embeddings_fact_fkey FOREIGN KEY (namespace, fact_id)
        REFERENCES pgmemory.facts (namespace, id) ON DELETE CASCADE
);
ALTER TABLE pgmemory.fact_embeddings ALTER COLUMN embedding SET STORAGE MAIN;

CREATE TABLE pgmemory.contexts (
    namespace text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    value json NOT NULL,
    created_at timestamptz DEFAULT statement_timestamp() NOT NULL,
    CONSTRAINT contexts_pkey PRIMARY KEY (namespace, user_id, name, version)
);

CREATE TABLE pgmemory.cursors (
    namespace text COLLATE "C" NOT NULL,
    thread_id text COLLATE "C" NOT NULL,
    consumer text COLLATE "C" NOT NULL,
    seq bigint DEFAULT 0 NOT NULL,
    lease_id uuid,
    lease_until timestamptz,
    updated_at timestamptz DEFAULT statement_timestamp() NOT NULL,
    CONSTRAINT cursors_pkey PRIMARY KEY (namespace, thread_id, consumer),
    CONSTRAINT cursors_thread_fkey FOREIGN KEY (namespace, thread_id)
        REFERENCES pgmemory.threads (namespace, id) ON DELETE CASCADE
);
