CREATE FUNCTION pgmemory._within_reply(row_count bigint, bytes bigint, max_bytes bigint) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF row_count > 1 AND bytes > max_bytes THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            'limit must be given, or be lower: over %s MiB would be read. Page through a list with after or offset; a search has to find less',
            max_bytes >> 20);
    END IF;
    RETURN true;
END
$$;
COMMENT ON FUNCTION pgmemory._within_reply IS 'Stops a read of the HTTP service that has grown too large.';
