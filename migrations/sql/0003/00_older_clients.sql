-- Version 0.2 refuses a newer schema when it connects, but a client that stayed connected would go on using this one.
DO $$
DECLARE
    clients text;
BEGIN
    -- A schema that this transaction created has no clients yet.
    IF (SELECT pg_catalog.age(xmin) <= 0 FROM pg_catalog.pg_type WHERE oid = 'pgmemory.threads'::regtype) THEN
        RETURN;
    END IF;
    SELECT string_agg(name, ', ' ORDER BY name) INTO clients FROM (
        SELECT format('%s of role %s%s', count(*), usename, ' from ' || host(client_addr)) AS name
        FROM pg_catalog.pg_stat_activity
        WHERE datname = current_database() AND application_name = 'pgmemory 0002' AND pid <> pg_backend_pid()
        GROUP BY usename, client_addr) AS connected;
    IF clients IS NOT NULL THEN
        RAISE object_in_use USING MESSAGE = format(
            'the schema needs an upgrade, and clients of an older pgmemory are connected (%s); '
            'stop them, then connect again or run `pgmemory migrate`', clients);
    END IF;
END
$$;
