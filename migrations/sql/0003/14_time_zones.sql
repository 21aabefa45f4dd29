ALTER TABLE pgmemory.threads ADD COLUMN timezone text;
COMMENT ON COLUMN pgmemory.threads.timezone IS 'The IANA zone in which it was last written, whose days its learner is told; NULL if none was given.';
