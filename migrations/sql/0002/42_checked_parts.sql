-- The same rules as pgmemory/models/parts.py and message.py; a test holds them equal.
CREATE FUNCTION pgmemory._text_of_parts(parts jsonb) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $function$
DECLARE
    part jsonb;
    kind text;
    words text;
    needed text[];
    texts text[] := '{}';
BEGIN
    IF jsonb_typeof(parts) <> 'array' OR parts = '[]' OR parts -> 10000 IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'parts must be an array of 1 to 10,000 objects such as {"type": "text", "text": "Hello"}';
    END IF;
    FOR place IN 0 .. jsonb_array_length(parts) - 1 LOOP
        part := parts -> place;
        kind := part ->> 'type';
        words := CASE WHEN kind IN ('text', 'input_text', 'output_text') THEN 'text' WHEN kind = 'refusal' THEN kind END;
        needed := CASE kind WHEN 'image_url' THEN '{url}' WHEN 'input_audio' THEN '{data}' WHEN 'file' THEN '{file_data,file_id}' END;
        IF jsonb_typeof(part -> 'type') IS DISTINCT FROM 'string' OR kind = '' THEN
            RAISE invalid_parameter_value USING MESSAGE = format('parts[%s] must be an object with a type', place);
        ELSIF words IS NOT NULL AND jsonb_typeof(part -> words) IS DISTINCT FROM 'string' THEN
            RAISE invalid_parameter_value USING MESSAGE = format(
                'parts[%s] is of type %L, so it needs a string under %L', place, kind, words);
        ELSIF needed IS NOT NULL AND NOT EXISTS (
            SELECT FROM unnest(needed) AS key WHERE jsonb_typeof(part -> kind -> key) = 'string' AND part -> kind ->> key <> ''
        ) THEN
            RAISE invalid_parameter_value USING MESSAGE = format(
                'parts[%s] is of type %L, so it needs "%s": {"%s": "..."}', place, kind, kind, needed[1]);
        ELSIF part - 'type' = '{}' THEN
            RAISE invalid_parameter_value USING MESSAGE = format('parts[%s] has the type %L and nothing else', place, kind);
        END IF;
        texts := texts || nullif(part ->> words, '');
    END LOOP;
    RETURN array_to_string(texts, E'\n');
END
$function$;
COMMENT ON FUNCTION pgmemory._text_of_parts IS 'Internal, for add_message: the words of content parts, or an error that names one.';

CREATE FUNCTION pgmemory._checked_usage(usage jsonb) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $function$
BEGIN
    IF usage <> '{}' AND (
        SELECT bool_and((usage -> key)::text ~ '^([0-9]{1,9}|1000000000)$')
        FROM unnest('{input_tokens,output_tokens,prompt_tokens,completion_tokens}'::text[]) AS key WHERE usage -> key <> 'null'
    ) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'usage must hold whole numbers of tokens, such as {"input_tokens": 120, "output_tokens": 8}';
    END IF;
    RETURN nullif(usage, '{}');
END
$function$;
COMMENT ON FUNCTION pgmemory._checked_usage IS 'Internal, for add_message: the usage, NULL for none, or an error.';
