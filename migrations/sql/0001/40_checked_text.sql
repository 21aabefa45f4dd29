-- The limits are those of pgmemory/models/checks.py.
CREATE FUNCTION pgmemory._checked_text(value text, what text, min_bytes integer, max_bytes integer) RETURNS text
LANGUAGE plpgsql IMMUTABLE SECURITY INVOKER
SET search_path = pg_catalog, pg_temp
AS $function$
BEGIN
    IF octet_length(value) < min_bytes THEN
        RAISE invalid_parameter_value USING MESSAGE = format('%s must not be empty', what);
    ELSIF octet_length(value) > max_bytes THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            '%s is %s bytes, over the limit of %s; shorten or split it', what, octet_length(value), max_bytes);
    END IF;
    RETURN value;
END
$function$;

COMMENT ON FUNCTION pgmemory._checked_text(text, text, integer, integer) IS
'Internal, for add_message: the text, or an error if its size is out of bounds. NULL passes.';
