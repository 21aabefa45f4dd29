ALTER TABLE pgmemory.namespaces ADD COLUMN retention_days integer, ADD COLUMN keeps_facts boolean NOT NULL DEFAULT false;
ALTER TABLE pgmemory.namespaces ADD CONSTRAINT namespaces_retention CHECK (retention_days BETWEEN 1 AND 36500);
COMMENT ON COLUMN pgmemory.namespaces.retention_days IS 'Upkeep deletes conversations'' messages that are older; NULL keeps them.';
COMMENT ON COLUMN pgmemory.namespaces.keeps_facts IS 'The facts that came from those messages stay.';

ALTER TABLE pgmemory.messages ADD COLUMN is_forgotten boolean NOT NULL DEFAULT false, ADD COLUMN former_facts jsonb;
COMMENT ON COLUMN pgmemory.messages.is_forgotten IS 'It tells of a fact that was forgotten, so it stays out of recall and summaries.';
COMMENT ON COLUMN pgmemory.messages.former_facts IS
'Digests of its facts that were forgotten, or that an edit took back, with what must hold if it is learned again.';

-- Older rows keep NULL.
ALTER TABLE pgmemory.assertions ADD COLUMN metadata jsonb;
COMMENT ON COLUMN pgmemory.assertions.metadata IS 'What it added to the fact''s metadata, and takes along when it goes. NULL if not known.';

ALTER TABLE pgmemory.summaries ADD COLUMN earlier jsonb NOT NULL DEFAULT '[]';
COMMENT ON COLUMN pgmemory.summaries.earlier IS 'A few earlier versions, as [through_seq, content], to go on from if a later turn is taken back.';

ALTER TABLE pgmemory.learning ADD COLUMN swept_through timestamptz, ADD COLUMN postponed integer NOT NULL DEFAULT 0;
COMMENT ON COLUMN pgmemory.learning.postponed IS 'How often in a row the next batch has waited for the model. These are no attempts.';
COMMENT ON COLUMN pgmemory.learning.swept_through IS 'The retention policy last deleted the thread''s messages before this time.';
CREATE INDEX learning_failed ON pgmemory.learning (namespace) WHERE error IS NOT NULL;

-- No tenant's role may touch api_keys, so this runs as the owner. The caller proves its right to write to the namespace
-- with a row of leases, which row security has checked and which no other transaction sees.
CREATE FUNCTION pgmemory._revoke_keys(tenant text, proof uuid, of_user text, of_space text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $function$
BEGIN
    DELETE FROM pgmemory.leases AS l WHERE l.namespace = tenant AND l.job = 'revoke ' || proof AND l.user_id = '';
    IF NOT FOUND THEN
        RAISE insufficient_privilege USING MESSAGE = 'only erase() revokes keys this way';
    ELSIF of_space IS NULL THEN
        DELETE FROM pgmemory.api_keys AS k WHERE k.namespace = tenant AND (of_user IS NULL OR k.user_id = of_user);
    ELSE
        UPDATE pgmemory.api_keys AS k SET spaces = array_remove(k.spaces, of_space)
        WHERE k.namespace = tenant AND of_space = ANY (k.spaces);
    END IF;
END
$function$;
COMMENT ON FUNCTION pgmemory._revoke_keys IS
'For erase(): deletes the keys of a user or of the whole namespace, or takes a space off its keys.';
