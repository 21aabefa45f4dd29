-- The same steps as pgmemory/queries/messages/appending.py; a test holds them equal.
CREATE FUNCTION pgmemory.add_message(
    namespace text,
    thread_id text,
    role text,
    content text,
    id text DEFAULT NULL,
    user_id text DEFAULT pgmemory._anyone(),
    agent_id text DEFAULT NULL,
    cause_by text DEFAULT NULL,
    sent_from text DEFAULT NULL,
    send_to text[] DEFAULT NULL,
    tool_calls json DEFAULT NULL,
    tool_call_id text DEFAULT NULL,
    metadata jsonb DEFAULT NULL,
    instruct_content json DEFAULT NULL,
    payload json DEFAULT NULL,
    created_at timestamptz DEFAULT NULL,
    expires_at timestamptz DEFAULT NULL,
    ttl interval DEFAULT NULL,
    embedding vector DEFAULT NULL,
    model text DEFAULT NULL,
    message_user_id text DEFAULT NULL,
    parts json DEFAULT NULL,
    usage jsonb DEFAULT NULL,
    is_error boolean DEFAULT NULL,
    message_model text DEFAULT NULL,
    space_id text DEFAULT pgmemory._anyone(),
    is_visitor boolean DEFAULT false
) RETURNS bigint
LANGUAGE plpgsql VOLATILE SECURITY INVOKER
SET search_path FROM CURRENT
-- Plans are kept, and one made while a table was tiny would go on reading all of it.
SET enable_seqscan = off
AS $function$
#variable_conflict use_column
DECLARE
    mib CONSTANT integer := 1048576;
    -- Python's years run from 1 to 9999, in any time zone.
    readable CONSTANT tstzrange := '[0001-01-02 00:00Z, 9999-12-31 00:00Z)';
    callers_lock_timeout CONSTANT text := current_setting('lock_timeout');
    owner CONSTANT text COLLATE "C" := pgmemory._checked_text(nullif(user_id, pgmemory._anyone()), 'user_id', 1, 512);
    space CONSTANT text COLLATE "C" := pgmemory._checked_text(nullif(space_id, pgmemory._anyone()), 'space_id', 1, 512);
    -- In a space, the user is only the author.
    host CONSTANT text := CASE WHEN space IS NULL THEN owner END;
    author CONSTANT text := CASE WHEN space IS NOT NULL THEN owner END;
    visiting CONSTANT boolean := is_visitor;
    is_own boolean;
    new pgmemory.messages;
    old pgmemory.messages;
    thread record;
    different text;
BEGIN
    -- Check the message, and fill in its defaults.
    IF num_nulls(namespace, thread_id, role, is_visitor) > 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'namespace, thread_id, role and is_visitor must not be NULL';
    ELSIF user_id IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'user_id is NULL, which is what a missing login gives; pass an id or, to name no user, leave it out';
    ELSIF space_id IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'space_id is NULL; pass a name or, to name no space, leave it out';
    ELSIF visiting AND num_nonnulls(owner, space, message_user_id) > 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a visitor has no user and no space; leave those out, or is_visitor';
    ELSIF owner <> message_user_id THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'user_id and message_user_id differ; to write a guest''s message, leave user_id out';
    ELSIF (owner IS NOT NULL OR space IS NOT NULL OR visiting) AND starts_with(thread_id, 'memory-storage:') THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'a thread whose id begins memory-storage: can have no owner; pass message_user_id instead';
    END IF;
    new.namespace := pgmemory._checked_text(namespace, 'namespace', 1, 512);
    new.thread_id := pgmemory._checked_text(thread_id, 'thread_id', 1, 512);
    -- The time comes first, so that new ids land together in an index.
    new.id := coalesce(
        pgmemory._checked_text(id, 'id', 1, 512),
        lpad(to_hex((extract(epoch FROM clock_timestamp()) * 1000)::bigint), 12, '0')
            || left(encode(sha256(uuid_send(gen_random_uuid())), 'hex'), 20));
    new.role := pgmemory._checked_text(role, 'role', 0, 512);
    new.parts := pgmemory._checked_json(parts, 'parts', 16 * mib);
    new.content := coalesce(pgmemory._text_of_parts(new.parts::jsonb), pgmemory._checked_text(content, 'content', 0, 16 * mib), '');
    new.model := pgmemory._checked_text(coalesce(message_model, CASE WHEN embedding IS NULL THEN model END), 'model', 1, 512);
    new.usage := pgmemory._checked_usage(pgmemory._checked_json(usage::json, 'usage', mib)::jsonb);
    new.is_error := coalesce(is_error, false);
    new.cause_by := CASE
        WHEN cause_by IS NULL AND role NOT IN ('assistant', 'system', 'developer', 'tool', 'notification') THEN 'UserRequirement'
        WHEN split_part(pgmemory._checked_text(cause_by, 'cause_by', 0, 512), '.', -1) = 'UserRequirement' THEN 'UserRequirement'
        ELSE nullif(cause_by, '') END;
    new.sent_from := nullif(pgmemory._checked_text(sent_from, 'sent_from', 0, 512), '');
    new.send_to := ARRAY(
        SELECT DISTINCT pgmemory._checked_text(coalesce(name, ''), 'a name in send_to', 1, 512) COLLATE "C"
        FROM unnest(send_to) AS name ORDER BY 1);
    new.user_id := pgmemory._checked_text(message_user_id, 'message_user_id', 1, 512);
    new.agent_id := pgmemory._checked_text(agent_id, 'agent_id', 1, 512);
    new.instruct_content := pgmemory._checked_json(instruct_content, 'instruct_content', 16 * mib);
    new.tool_calls := pgmemory._checked_tool_calls(pgmemory._checked_json(tool_calls, 'tool_calls', 16 * mib));
    new.tool_call_id := pgmemory._checked_text(tool_call_id, 'tool_call_id', 0, mib);
    new.payload := pgmemory._checked_json(payload, 'payload', 16 * mib);
    new.metadata := coalesce(pgmemory._checked_json(metadata::json, 'metadata', mib), '{}');
    new.created_at := coalesce(created_at, clock_timestamp());
    IF content NOT IN ('', new.content) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'content is not the text of parts; pass NULL for it';
    ELSIF jsonb_typeof(new.metadata) <> 'object' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'metadata must be a JSON object, such as {"key": "value"}';
    ELSIF NOT readable @> new.created_at OR NOT readable @> expires_at THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'created_at and expires_at must lie in the years 1 to 9999; for no expiry, pass NULL';
    ELSIF extract(epoch FROM ttl) <= 0 OR extract(epoch FROM ttl) > 1000 * 365.25 * 86400 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'ttl must be a positive interval, 1,000 years at most';
    ELSIF embedding IS NOT NULL AND pgmemory._checked_text(model, 'model', 1, 512) IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'an embedding needs model, the name of the model that made it';
    END IF;
    new.expires_at := coalesce(statement_timestamp() + make_interval(secs => extract(epoch FROM ttl)), expires_at);

    -- Lock the thread. A user, a space or a visitor takes one that has no owner only while it is empty.
    PERFORM set_config('lock_timeout', coalesce(nullif(callers_lock_timeout, '0'), '10s'), true);
    INSERT INTO pgmemory.threads AS t (namespace, id, user_id, space_id, author_id, is_visitor, agent_id)
    VALUES (new.namespace, new.thread_id, host, space, author, visiting, new.agent_id)
    ON CONFLICT (namespace, id) DO UPDATE SET agent_id = coalesce(t.agent_id, excluded.agent_id)
    RETURNING t.user_id, t.space_id, t.is_visitor, t.agent_id INTO thread;
    is_own := pgmemory._owns_thread(
        new.namespace, new.thread_id, coalesce(host, pgmemory._anyone()), ARRAY[space_id], visiting);
    IF NOT is_own OR visiting AND NOT thread.is_visitor AND NOT EXISTS (
        -- A visitor who answers instructions and greetings begins the thread.
        SELECT FROM pgmemory.messages AS m WHERE m.namespace = new.namespace AND m.thread_id = new.thread_id
          AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp())
          AND (m.role NOT IN ('system', 'developer', 'assistant') OR m.user_id IS NOT NULL)) THEN
        UPDATE pgmemory.threads AS t SET user_id = host, space_id = space, author_id = author, is_visitor = visiting
        WHERE t.namespace = new.namespace AND t.id = new.thread_id
        RETURNING t.user_id, t.space_id, t.is_visitor, t.agent_id INTO thread;
    END IF;

    -- Only messages_by_id has this collation, so no other index can be chosen.
    SELECT * INTO old FROM pgmemory.messages AS m
    WHERE m.id = new.id AND m.namespace = new.namespace COLLATE "POSIX" AND m.thread_id = new.thread_id COLLATE "POSIX";
    IF old.expires_at <= statement_timestamp() THEN
        DELETE FROM pgmemory.messages AS m
        WHERE m.namespace = new.namespace AND m.thread_id = new.thread_id AND m.seq = old.seq;
    ELSIF FOUND THEN
        different := concat_ws(', ',
            CASE WHEN old.content <> new.content THEN 'content' END,
            CASE WHEN old.role <> new.role THEN 'role' END,
            CASE WHEN old.cause_by IS DISTINCT FROM new.cause_by THEN 'cause_by' END,
            CASE WHEN old.sent_from IS DISTINCT FROM new.sent_from THEN 'sent_from' END,
            CASE WHEN NOT (old.send_to @> new.send_to AND old.send_to <@ new.send_to) THEN 'send_to' END,
            CASE WHEN old.instruct_content::jsonb IS DISTINCT FROM new.instruct_content::jsonb THEN 'instruct_content' END,
            CASE WHEN old.tool_calls::jsonb IS DISTINCT FROM new.tool_calls::jsonb THEN 'tool_calls' END,
            CASE WHEN old.tool_call_id IS DISTINCT FROM new.tool_call_id THEN 'tool_call_id' END,
            CASE WHEN old.is_error <> new.is_error THEN 'is_error' END,
            CASE WHEN old.parts::jsonb IS DISTINCT FROM new.parts::jsonb THEN 'parts' END,
            CASE WHEN old.model IS DISTINCT FROM new.model THEN 'model' END,
            CASE WHEN old.usage IS DISTINCT FROM new.usage THEN 'usage' END,
            CASE WHEN old.metadata <> new.metadata THEN 'metadata' END,
            CASE WHEN old.payload::jsonb IS DISTINCT FROM new.payload::jsonb THEN 'payload' END);
        IF different <> '' THEN
            RAISE unique_violation USING MESSAGE = format(
                'thread %L already has a message with id %L and another %s; give this one a new id',
                new.thread_id, new.id, different);
        END IF;
        PERFORM set_config('lock_timeout', callers_lock_timeout, true);
        RETURN old.seq;
    END IF;

    UPDATE pgmemory.threads AS t SET last_seq = t.last_seq + 1, updated_at = statement_timestamp()
    WHERE t.namespace = new.namespace AND t.id = new.thread_id
    RETURNING t.last_seq INTO new.seq;
    SELECT n.language INTO new.language FROM pgmemory.namespaces AS n WHERE n.namespace = new.namespace;

    INSERT INTO pgmemory.messages (
        namespace, thread_id, seq, id, role, content, cause_by, sent_from, send_to, user_id, agent_id,
        instruct_content, tool_calls, tool_call_id, metadata, payload, created_at, expires_at, language,
        parts, model, usage, is_error, space_id)
    VALUES (
        new.namespace, new.thread_id, new.seq, new.id, new.role, new.content, new.cause_by, new.sent_from,
        new.send_to, coalesce(new.user_id, owner, thread.user_id), coalesce(new.agent_id, thread.agent_id),
        new.instruct_content, new.tool_calls, new.tool_call_id, new.metadata, new.payload, new.created_at,
        new.expires_at, coalesce(new.language, 'english'), new.parts, new.model, new.usage, new.is_error, thread.space_id);
    IF new.send_to <> '{}' AND NOT starts_with(new.thread_id, 'memory-storage:') THEN
        INSERT INTO pgmemory.deliveries (namespace, thread_id, seq, consumer)
        SELECT new.namespace, new.thread_id, new.seq, name FROM unnest(new.send_to) AS name;
    END IF;

    IF embedding IS NOT NULL THEN
        -- A zero vector has no direction. Its row of width 0 tells maintain() not to try again.
        embedding := CASE WHEN vector_norm(embedding) > 0 THEN l2_normalize(embedding) END;
        INSERT INTO pgmemory.embeddings (namespace, thread_id, seq, model, dimensions, chunk, embedding)
        VALUES (new.namespace, new.thread_id, new.seq, add_message.model,
                coalesce(vector_dims(add_message.embedding), 0), 0, add_message.embedding::halfvec);
    END IF;
    PERFORM set_config('lock_timeout', callers_lock_timeout, true);
    RETURN new.seq;
END
$function$;

COMMENT ON FUNCTION pgmemory.add_message IS
'Appends a message to a thread, creating the thread if need be, and returns its seq. The same message again, under '
'the same id, returns the stored one''s seq; other content under that id, or a user_id whose thread it is not, '
'raises unique_violation. message_user_id, with no user_id, is for a guest. cause_by => '''' stores no action. '
'With space_id the thread is that space''s, and user_id is the author. With is_visitor a new thread is a visitor''s. '
'model names the embedder if embedding is given, and otherwise the model that wrote the message, as message_model does. '
'Keyword search finds the message at once; maintain() adds its vector, unless embedding and model are given.';
