-- The json type takes documents that Python cannot read back, or could not write again.
CREATE FUNCTION pgmemory._checked_json(value json, what text, max_bytes integer) RETURNS json
LANGUAGE plpgsql IMMUTABLE STRICT SECURITY INVOKER
SET search_path = pg_catalog, pg_temp
AS $function$
DECLARE
    written CONSTANT text := pgmemory._checked_text(value::text, what, 0, max_bytes);
    parsed CONSTANT jsonb := value;  -- This refuses a NUL and a lone surrogate.
    rewritten text;
BEGIN
    IF parsed @? 'strict $.**{100} ? (@.type() == "object" || @.type() == "array")' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('%s is nested more than 100 deep; flatten it', what);
    ELSIF parsed @? 'strict $.** ? (@.type() == "number" && @.abs() > 1.7976931348623157e308)' THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            '%s holds a number beyond the range of a double; write it as a string', what);
    END IF;
    -- Of a repeated key, only the last value has been checked. A lost colon shows that there was one.
    rewritten := parsed;
    IF octet_length(written) - octet_length(replace(written, ':', ''))
        > octet_length(rewritten) - octet_length(replace(rewritten, ':', '')) THEN
        RETURN rewritten;
    END IF;
    RETURN CASE WHEN parsed <> 'null' THEN value END;
END
$function$;

COMMENT ON FUNCTION pgmemory._checked_json(json, text, integer) IS
'Internal, for add_message: the document, NULL for a JSON null, or an error if it is past a limit.';
