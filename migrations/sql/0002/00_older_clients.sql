-- A client of version 0.1 that stayed connected would go on working on this schema, where it mixes applications.
-- It calls itself "pgmemory", and later versions add their revision.
DO $$
DECLARE
    clients text;
BEGIN
    -- An upgrade has renamed this table by now. Only a schema that is being created has one (see LOCK_AND_PREPARE).
    IF pg_catalog.to_regclass('pgmemory.schema_version') IS NOT NULL THEN
        RETURN;
    END IF;
    SELECT string_agg(name, ', ' ORDER BY name) INTO clients FROM (
        SELECT format('%s of role %s%s', count(*), usename, ' from ' || host(client_addr)) AS name
        FROM pg_catalog.pg_stat_activity
        WHERE datname = current_database() AND application_name = 'pgmemory' AND pid <> pg_backend_pid()
        GROUP BY usename, client_addr) AS connected;
    IF clients IS NOT NULL THEN
        RAISE object_in_use USING MESSAGE = format(
            'the schema needs an upgrade, and clients of an older pgmemory are connected (%s); '
            'stop them, then connect again or run `pgmemory migrate`', clients);
    END IF;
END
$$;
