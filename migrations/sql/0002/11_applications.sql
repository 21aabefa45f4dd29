-- An application was a key in the metadata, and a prefix on a fact's key.
ALTER TABLE pgmemory.threads ADD COLUMN application_id text COLLATE "C";
ALTER TABLE pgmemory.facts ADD COLUMN application_id text COLLATE "C";
COMMENT ON COLUMN pgmemory.threads.application_id IS 'The application that it belongs to. No other writes to it.';
COMMENT ON COLUMN pgmemory.facts.application_id IS 'The application that knows it. It supersedes only that one''s facts.';

DROP INDEX pgmemory.facts_one_current;

UPDATE pgmemory.threads SET application_id = metadata ->> 'application_id', metadata = metadata - 'application_id'
WHERE jsonb_typeof(metadata -> 'application_id') = 'string' AND octet_length(metadata ->> 'application_id') BETWEEN 1 AND 512;

-- The prefix is the percent-encoded application and a slash. A fact with no key had a digest of its text for one.
-- decode() gives a text's bytes as convert_to() would, which Citus refuses here since it is not immutable.
UPDATE pgmemory.facts AS f SET application_id = moved.name, metadata = f.metadata - 'application_id', key = moved.key
FROM (
    SELECT f.namespace, f.id, a.name,
           CASE WHEN starts_with(f.key, a.prefix) AND f.key <> a.prefix
                THEN nullif(substr(f.key, length(a.prefix) + 1),
                            left(encode(sha256(decode(replace(f.content, '\', '\\'), 'escape')), 'hex'), 16))
                ELSE f.key END AS key
    FROM pgmemory.facts AS f, LATERAL (
        SELECT f.metadata ->> 'application_id' AS name,
               string_agg(CASE WHEN letter COLLATE "C" ~ '[A-Za-z0-9_.~-]' THEN letter
                               ELSE upper(regexp_replace(encode(decode(replace(letter, '\', '\\'), 'escape'), 'hex'),
                                                         '(..)', '%\1', 'g')) END,
                          '' ORDER BY place) || '/' AS prefix
        FROM unnest(string_to_array(f.metadata ->> 'application_id', NULL)) WITH ORDINALITY AS letters (letter, place)) AS a
    WHERE jsonb_typeof(f.metadata -> 'application_id') = 'string' AND octet_length(a.name) BETWEEN 1 AND 512
) AS moved
WHERE f.namespace = moved.namespace AND f.id = moved.id;
