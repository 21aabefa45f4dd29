CREATE FUNCTION pgmemory._checked_tool_calls(calls json) RETURNS json
LANGUAGE plpgsql VOLATILE STRICT SECURITY INVOKER
SET search_path = pg_catalog, pg_temp
AS $function$
DECLARE
    shape CONSTANT text := 'tool_calls must be an array of objects such as {"id": "c1", "name": "search", "arguments": {}}';
    given json;
    call json;
    id json;
    checked json[] := '{}';
BEGIN
    IF json_typeof(calls) <> 'array' THEN
        RAISE invalid_parameter_value USING MESSAGE = shape;
    END IF;
    FOR given IN SELECT json_array_elements(calls) LOOP
        -- OpenAI nests a call's name and arguments under "function".
        call := CASE WHEN json_typeof(given -> 'function') = 'object' THEN given -> 'function' ELSE given END;
        id := coalesce(given -> 'id', call -> 'id', to_json(replace(gen_random_uuid()::text, '-', '')));
        IF json_typeof(call -> 'name') IS DISTINCT FROM 'string' OR json_typeof(id) <> 'string' THEN
            RAISE invalid_parameter_value USING MESSAGE = shape;
        ELSIF call::jsonb - ARRAY['id', 'name', 'arguments'] <> '{}' THEN
            RAISE invalid_parameter_value USING MESSAGE = shape || ', with no other keys';
        END IF;
        checked := checked || json_build_object(
            'id', pgmemory._checked_text(id #>> '{}', 'a tool call''s id', 0, 1048576),
            'name', call -> 'name',
            'arguments', coalesce(call -> 'arguments', '{}'));
    END LOOP;
    RETURN CASE WHEN cardinality(checked) > 0 THEN array_to_json(checked) END;
END
$function$;

COMMENT ON FUNCTION pgmemory._checked_tool_calls(json) IS
'Internal, for add_message: the calls as an array of {id, name, arguments}, NULL for none, or an error.';
