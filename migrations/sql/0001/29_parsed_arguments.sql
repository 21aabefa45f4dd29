-- Before PostgreSQL 16, only a failed cast tells that a text is not JSON.
CREATE FUNCTION pgmemory._parsed_arguments(arguments json) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE STRICT SECURITY INVOKER
SET search_path = pg_catalog, pg_temp
AS $function$
BEGIN
    IF json_typeof(arguments) = 'string' AND arguments #>> '{}' ~ '^\s*\{' THEN
        BEGIN
            RETURN (arguments #>> '{}')::jsonb;
        EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
            NULL;  -- Models do write broken JSON. It stays a string.
        END;
    END IF;
    RETURN arguments::jsonb;
END
$function$;

COMMENT ON FUNCTION pgmemory._parsed_arguments(json) IS
'Internal, for the view tool_calls: the object that a JSON string holds, or else the value as it is.';
