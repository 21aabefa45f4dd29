-- Version 0.1 accepts any newer schema, in which it would recall other applications' messages and leave rows behind
-- when erasing. It reads its revision from a table of this name, which env.py has renamed to alembic_version.
CREATE FUNCTION pgmemory._refuse_old_version() RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'this database''s schema is too new for pgmemory 0.1; upgrade pgmemory';
END
$$;
DROP TABLE IF EXISTS pgmemory.schema_version;
COMMENT ON TABLE pgmemory.alembic_version IS 'Alembic''s record of the migrations that have run.';
COMMENT ON COLUMN pgmemory.alembic_version.version_num IS 'The newest revision applied.';
CREATE VIEW pgmemory.schema_version AS SELECT pgmemory._refuse_old_version() AS version_num;
GRANT SELECT ON pgmemory.schema_version TO PUBLIC;
GRANT EXECUTE ON FUNCTION pgmemory._refuse_old_version TO PUBLIC;
COMMENT ON FUNCTION pgmemory._refuse_old_version IS 'Raises the error that tells version 0.1 to upgrade.';
COMMENT ON VIEW pgmemory.schema_version IS 'Keeps version 0.1 out: reading it is an error. The revision is in alembic_version.';
COMMENT ON COLUMN pgmemory.schema_version.version_num IS 'It has no value.';
