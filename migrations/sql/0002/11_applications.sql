-- An application was a key in the metadata, and a prefix on a fact's key.
ALTER TABLE pgmemory.threads ADD COLUMN application_id text COLLATE "C";
ALTER TABLE pgmemory.facts ADD COLUMN application_id text COLLATE "C";
COMMENT ON COLUMN pgmemory.threads.application_id IS 'The application that it belongs to. No other writes to it.';
COMMENT ON COLUMN pgmemory.facts.application_id IS 'The application that knows it. It supersedes only that one''s facts.';

DROP INDEX pgmemory.facts_one_current;

UPDATE pgmemory.threads SET application_id = metadata ->> 'application_id', metadata = metadata - 'application_id'
WHERE jsonb_typeof(metadata -> 'application_id') = 'string' AND octet_length(metadata ->> 'application_id') BETWEEN 1 AND 512;

-- The prefix is the percent-encoded application and a slash. A fact with no key had a digest of its text for one.
UPDATE pgmemory.facts AS f
SET application_id = f.metadata ->> 'application_id', metadata = f.metadata - 'application_id',
    key = CASE WHEN starts_with(f.key, a.prefix)
               THEN nullif(substr(f.key, length(a.prefix) + 1), left(encode(sha256(convert_to(f.content, 'UTF8')), 'hex'), 16))
               ELSE f.key END
FROM (
    SELECT namespace, name, (
        SELECT string_agg(CASE WHEN letter COLLATE "C" ~ '[A-Za-z0-9_.~-]' THEN letter
                               ELSE upper(regexp_replace(encode(convert_to(letter, 'UTF8'), 'hex'), '(..)', '%\1', 'g')) END,
                          '' ORDER BY place)
        FROM unnest(string_to_array(name, NULL)) WITH ORDINALITY AS letters (letter, place)) || '/' AS prefix
    FROM (SELECT DISTINCT namespace, metadata ->> 'application_id' AS name FROM pgmemory.facts
          WHERE jsonb_typeof(metadata -> 'application_id') = 'string') AS names
    WHERE octet_length(name) BETWEEN 1 AND 512
) AS a
WHERE f.namespace = a.namespace AND f.metadata -> 'application_id' = to_jsonb(a.name);
