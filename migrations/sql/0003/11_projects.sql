CREATE TABLE pgmemory.projects (
    namespace text COLLATE "C" NOT NULL,
    application_id text COLLATE "C" NOT NULL,
    first_commit text COLLATE "C",
    path_digest text COLLATE "C" NOT NULL,
    CONSTRAINT projects_pkey PRIMARY KEY (namespace, application_id)
);
COMMENT ON TABLE pgmemory.projects IS 'Which folder `--application .` means by each name.';
COMMENT ON COLUMN pgmemory.projects.namespace IS 'The tenant. It is part of every key: join on it too.';
COMMENT ON COLUMN pgmemory.projects.application_id IS 'Its folder''s name, with a suffix if another project had that first.';
COMMENT ON COLUMN pgmemory.projects.first_commit IS 'The root of its git history, if it has one.';
COMMENT ON COLUMN pgmemory.projects.path_digest IS 'The SHA-256 of the path where it was first seen, or of a shallow clone''s origin.';
