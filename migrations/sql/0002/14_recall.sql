ALTER TABLE pgmemory.facts ADD COLUMN pinned boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN pgmemory.facts.pinned IS 'It is in every recall, whatever the query.';
ALTER TABLE pgmemory.namespaces ADD COLUMN model text COLLATE "C";
COMMENT ON COLUMN pgmemory.namespaces.model IS
'The embedding model that maintain() last brought it up to date with. If NULL, that of its oldest vector counts.';
