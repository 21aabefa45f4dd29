--
-- PostgreSQL database dump
--

\restrict pgmemory

-- Dumped from database version 18.6
-- Dumped by pg_dump version 18.6

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: pgmemory; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA pgmemory;


--
-- Name: vector; Type: EXTENSION; Schema: -; Owner: -
--

CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public;


--
-- Name: EXTENSION vector; Type: COMMENT; Schema: -; Owner: -
--

COMMENT ON EXTENSION vector IS 'vector data type and ivfflat and hnsw access methods';


--
-- Name: _checked_json(json, text, integer); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._checked_json(value json, what text, max_bytes integer) RETURNS json
    LANGUAGE plpgsql IMMUTABLE STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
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
$_$;


--
-- Name: FUNCTION _checked_json(value json, what text, max_bytes integer); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._checked_json(value json, what text, max_bytes integer) IS 'Internal, for add_message: the document, NULL for a JSON null, or an error if it is past a limit.';


--
-- Name: _checked_text(text, text, integer, integer); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._checked_text(value text, what text, min_bytes integer, max_bytes integer) RETURNS text
    LANGUAGE plpgsql IMMUTABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    IF octet_length(value) < min_bytes THEN
        RAISE invalid_parameter_value USING MESSAGE = format('%s must not be empty', what);
    ELSIF octet_length(value) > max_bytes THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            '%s is %s bytes, over the limit of %s; shorten or split it', what, octet_length(value), max_bytes);
    END IF;
    RETURN value;
END
$$;


--
-- Name: FUNCTION _checked_text(value text, what text, min_bytes integer, max_bytes integer); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._checked_text(value text, what text, min_bytes integer, max_bytes integer) IS 'Internal, for add_message: the text, or an error if its size is out of bounds. NULL passes.';


--
-- Name: _checked_tool_calls(json); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._checked_tool_calls(calls json) RETURNS json
    LANGUAGE plpgsql STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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
$$;


--
-- Name: FUNCTION _checked_tool_calls(calls json); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._checked_tool_calls(calls json) IS 'Internal, for add_message: the calls as an array of {id, name, arguments}, NULL for none, or an error.';


--
-- Name: _parsed_arguments(json); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._parsed_arguments(arguments json) RETURNS jsonb
    LANGUAGE plpgsql IMMUTABLE STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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
$$;


--
-- Name: FUNCTION _parsed_arguments(arguments json); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._parsed_arguments(arguments json) IS 'Internal, for the view tool_calls: the object that a JSON string holds, or else the value as it is.';


--
-- Name: add_message(text, text, text, text, text, text, text, text, text, text[], json, text, jsonb, json, json, timestamp with time zone, timestamp with time zone, interval, public.vector, text, text); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory.add_message(namespace text, thread_id text, role text, content text, id text DEFAULT NULL::text, user_id text DEFAULT NULL::text, agent_id text DEFAULT NULL::text, cause_by text DEFAULT NULL::text, sent_from text DEFAULT NULL::text, send_to text[] DEFAULT NULL::text[], tool_calls json DEFAULT NULL::json, tool_call_id text DEFAULT NULL::text, metadata jsonb DEFAULT NULL::jsonb, instruct_content json DEFAULT NULL::json, payload json DEFAULT NULL::json, created_at timestamp with time zone DEFAULT NULL::timestamp with time zone, expires_at timestamp with time zone DEFAULT NULL::timestamp with time zone, ttl interval DEFAULT NULL::interval, embedding public.vector DEFAULT NULL::public.vector, model text DEFAULT NULL::text, message_user_id text DEFAULT NULL::text) RETURNS bigint
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    SET enable_seqscan TO 'off'
    AS $$
#variable_conflict use_column
DECLARE
    mib CONSTANT integer := 1048576;
    -- Python's years run from 1 to 9999, in any time zone.
    readable CONSTANT tstzrange := '[0001-01-02 00:00Z, 9999-12-31 00:00Z)';
    callers_lock_timeout CONSTANT text := current_setting('lock_timeout');
    owner CONSTANT text COLLATE "C" := pgmemory._checked_text(user_id, 'user_id', 1, 512);
    new pgmemory.messages;
    old pgmemory.messages;
    thread record;
    different text;
BEGIN
    -- Check the message, and fill in its defaults.
    IF num_nulls(namespace, thread_id, role) > 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'namespace, thread_id and role must not be NULL';
    END IF;
    new.namespace := pgmemory._checked_text(namespace, 'namespace', 1, 512);
    new.thread_id := pgmemory._checked_text(thread_id, 'thread_id', 1, 512);
    -- The time comes first, so that new ids land together in an index.
    new.id := coalesce(
        pgmemory._checked_text(id, 'id', 1, 512),
        lpad(to_hex((extract(epoch FROM clock_timestamp()) * 1000)::bigint), 12, '0')
            || left(encode(sha256(uuid_send(gen_random_uuid())), 'hex'), 20));
    new.role := pgmemory._checked_text(role, 'role', 0, 512);
    new.content := coalesce(pgmemory._checked_text(content, 'content', 0, 16 * mib), '');
    new.cause_by := CASE
        WHEN cause_by IS NULL AND role NOT IN ('assistant', 'system', 'developer', 'tool') THEN 'UserRequirement'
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
    IF jsonb_typeof(new.metadata) <> 'object' THEN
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

    -- Take the thread's turn. It adopts an owner where it has none.
    PERFORM set_config('lock_timeout', coalesce(nullif(callers_lock_timeout, '0'), '10s'), true);
    INSERT INTO pgmemory.threads AS t (namespace, id, user_id, agent_id)
    VALUES (new.namespace, new.thread_id, owner, new.agent_id)
    ON CONFLICT (namespace, id) DO UPDATE
        SET user_id = coalesce(t.user_id, excluded.user_id), agent_id = coalesce(t.agent_id, excluded.agent_id)
    RETURNING t.user_id, t.agent_id INTO thread;
    IF thread.user_id <> owner THEN
        RAISE unique_violation USING MESSAGE = format(
            'thread %L belongs to another user than %L; use another thread id, or pass message_user_id instead',
            new.thread_id, owner);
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
        instruct_content, tool_calls, tool_call_id, metadata, payload, created_at, expires_at, language)
    VALUES (
        new.namespace, new.thread_id, new.seq, new.id, new.role, new.content, new.cause_by, new.sent_from,
        new.send_to, coalesce(new.user_id, thread.user_id), coalesce(new.agent_id, thread.agent_id),
        new.instruct_content, new.tool_calls, new.tool_call_id, new.metadata, new.payload, new.created_at,
        new.expires_at, coalesce(new.language, 'english'));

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
$$;


--
-- Name: FUNCTION add_message(namespace text, thread_id text, role text, content text, id text, user_id text, agent_id text, cause_by text, sent_from text, send_to text[], tool_calls json, tool_call_id text, metadata jsonb, instruct_content json, payload json, created_at timestamp with time zone, expires_at timestamp with time zone, ttl interval, embedding public.vector, model text, message_user_id text); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory.add_message(namespace text, thread_id text, role text, content text, id text, user_id text, agent_id text, cause_by text, sent_from text, send_to text[], tool_calls json, tool_call_id text, metadata jsonb, instruct_content json, payload json, created_at timestamp with time zone, expires_at timestamp with time zone, ttl interval, embedding public.vector, model text, message_user_id text) IS 'Appends a message to a thread, creating the thread if need be, and returns its seq. The same message again, under the same id, returns the stored one''s seq; other content under that id, or another user_id than the thread has, raises unique_violation. message_user_id is for a guest in another user''s thread. cause_by => '''' stores no action. Keyword search finds the message at once; maintain() adds its vector, unless embedding and model are given.';


--
-- Name: keyword_search(text, text, integer, text, text, text, text); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory.keyword_search(namespace text, query text, max_results integer DEFAULT 10, in_thread text DEFAULT NULL::text, of_user text DEFAULT NULL::text, of_agent text DEFAULT NULL::text, with_role text DEFAULT NULL::text) RETURNS TABLE(thread_id text, seq bigint, id text, role text, sent_from text, user_id text, agent_id text, content text, created_at timestamp with time zone, score double precision)
    LANGUAGE plpgsql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_custom_plan'
    SET jit TO 'off'
    AS $$
#variable_conflict use_column
DECLARE
    tenant CONSTANT text COLLATE "C" := keyword_search.namespace;
    settings pgmemory.namespaces;
    terms text[];
    any_term tsquery;
BEGIN
    SELECT * INTO settings FROM pgmemory.namespaces AS n WHERE n.namespace = tenant;
    IF length(query) > 2000 THEN
        query := left(query, 1000) || ' ' || right(query, 1000);
    END IF;
    terms := tsvector_to_array(pgmemory.lexemes(query, coalesce(settings.language, 'english')));
    -- A tsvector prints its words quoted as a tsquery reads them, and no word holds a space.
    any_term := nullif(replace(array_to_tsvector(terms)::text, ' ', ' | '), '')::tsquery;
    IF any_term IS NULL THEN
        RETURN;
    END IF;
    IF num_nonnulls(in_thread, of_user, of_agent, with_role) > 0 THEN
        settings := NULL;  -- The namespace's totals do not describe a part of it.
    END IF;

    RETURN QUERY
    WITH searched AS NOT MATERIALIZED (
        SELECT m.thread_id, m.seq, m.created_at, m.lexemes
        FROM pgmemory.messages AS m
        WHERE m.namespace = tenant
          AND (in_thread IS NOT NULL OR NOT starts_with(m.thread_id, 'memory-storage:'))
          AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp())
          AND (in_thread IS NULL OR m.thread_id = in_thread COLLATE "C")
          AND (of_user IS NULL OR m.user_id = of_user COLLATE "C")
          AND (of_agent IS NULL OR m.agent_id = of_agent COLLATE "C")
          AND (with_role IS NULL OR m.role = with_role COLLATE "C")
    ), totals AS MATERIALIZED (
        SELECT coalesce(settings.message_count, (SELECT count(*) FROM searched))::float8 AS messages,
               coalesce(settings.average_length, (SELECT avg(length(lexemes))::float8 FROM searched)) AS average_length
    ), occurrences AS (
        SELECT m.thread_id, m.seq, m.created_at, length(m.lexemes) AS length,
               coalesce(cardinality(term.positions), 1)::float8 AS times,
               (count(*) OVER (PARTITION BY term.lexeme COLLATE "C"))::float8 AS holders
        FROM searched AS m,
             unnest(ts_delete(m.lexemes, tsvector_to_array(ts_delete(m.lexemes, terms)))) AS term
        WHERE m.lexemes @@ any_term
    ), best AS MATERIALIZED (
        SELECT o.thread_id, o.seq,
               sum(ln(1 + (greatest(t.messages - o.holders, 0) + 0.5) / (o.holders + 0.5))
                   * o.times * 2.2 / (o.times + 1.2 * (0.7 + 0.3 * o.length / greatest(t.average_length, 1))))::real AS bm25
        FROM occurrences AS o, totals AS t
        GROUP BY o.thread_id, o.seq, o.created_at
        ORDER BY bm25 DESC, o.created_at DESC, o.thread_id, o.seq DESC
        LIMIT max_results
    )
    SELECT m.thread_id, m.seq, m.id, m.role, m.sent_from, m.user_id, m.agent_id, m.content, m.created_at,
           best.bm25::float8
    FROM best, LATERAL (
        -- OFFSET 0 keeps this a lookup by key, however wrong the planner's estimates are.
        SELECT * FROM pgmemory.messages
        WHERE namespace = tenant AND thread_id = best.thread_id AND seq = best.seq OFFSET 0
    ) AS m
    ORDER BY best.bm25 DESC, m.created_at DESC, m.thread_id, m.seq DESC;
END
$$;


--
-- Name: FUNCTION keyword_search(namespace text, query text, max_results integer, in_thread text, of_user text, of_agent text, with_role text); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory.keyword_search(namespace text, query text, max_results integer, in_thread text, of_user text, of_agent text, with_role text) IS 'The live messages of a namespace that hold any word of `query`, best first by BM25 (k1 1.2, b 0.3). Any text is a valid query. in_thread, of_user, of_agent and with_role narrow the search; NULL means any.';


--
-- Name: lexemes(text, text); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory.lexemes(content text, language text) RETURNS tsvector
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    -- Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: scripts in which spaces do not end words.
    unspaced CONSTANT text := '\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff'
        '\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff';
    -- Punctuation, symbols and emoji, which the parser takes for letters where the locale is C.
    symbols CONSTANT text := '[\u0080-\u00bf\u00d7\u00f7\u02bc\u0589\u05be\u060c\u061b\u061f\u06d4\u0964\u0965'
        '\u2000-\u2bff\u2e00-\u2e7f\u3000-\u3004\u3008-\u3020\u30fb\ue000-\uf8ff\ufe00-\ufe6f\ufeff-\uffff'
        '\U0001f000-\U0001faff\U000e0000-\U0010ffff]+';
    -- Accents, and the optional vowel marks of Hebrew and Arabic.
    accents CONSTANT text := '[\u0300-\u036f\u0591-\u05c7\u064b-\u0652]+';
    punctuation CONSTANT text := '[\u0001-\u001f!-/:-@[-`{-\u007f]+';
    config CONSTANT regconfig := 'pg_catalog.' || quote_ident(language);
    words text COLLATE "C" := left(content, 100000);
    letters text[];
    verbatim text[] := '{}';  -- Lexemes that bypass the parser.
BEGIN
    IF octet_length(words) > length(words) THEN
        words := regexp_replace(replace(words, U&'\00ad', ''), '[\u2000-\u206f\u2122\U0001f000-\U0001faff]+', ' ', 'g');
    END IF;

    IF octet_length(words) > length(words) THEN
        -- Normalising is quadratic in the length of a run of combining marks.
        IF length(words) > 1000 THEN
            words := regexp_replace(words, '[^\u0001-\u007f\u3041-\u3096\u30a1-\u9fff]{255}', '\& ', 'g');
        END IF;
        -- NFKD parts letters from their accents and undoes ligatures and full-width forms.
        words := regexp_replace(left(normalize(words, NFKD), 300000), symbols, ' ', 'g');
        IF words ~ '[\u00c6-\u0556]' THEN
            words := translate(
                words,
                'ØøŁłĐđÐðĦħıƏÆŒÞςΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩАБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯЂЄЅІЈЉЊЋЏҐ',
                'oollddddhhiəæœþσαβγδεζηθικλμνξοπρστυφχψωабвгдежзиклмнопрстуфхцчшщъыьэюяђєѕіјљњћџґ');
        END IF;
        words := replace(replace(words, 'ẞ', 'ss'), 'ß', 'ss');
        words := replace(replace(replace(words, 'æ', 'ae'), 'œ', 'oe'), 'þ', 'th');
        words := replace(words, U&'\0438\0306', U&'\0439');  -- Cyrillic short i is a letter of its own.

        -- Stemmers know endings by their accents (French -ée, Spanish -ción), so those stems are kept too.
        IF language NOT IN ('english', 'simple') AND words ~ accents THEN
            verbatim := ARRAY(
                SELECT regexp_replace(normalize(stem, NFD), accents, '', 'g')
                FROM regexp_split_to_table(regexp_replace(lower(left(words, 60000)), punctuation, ' ', 'g'), ' ') AS word,
                     unnest(tsvector_to_array(to_tsvector(config, normalize(left(word, 100), NFC)))) AS stem
                WHERE word ~ accents AND word !~ ('[' || unspaced || ']'));
        END IF;
        words := left(normalize(regexp_replace(words, accents, '', 'g'), NFC), 100000);

        -- A tsvector ends at 1 MB, and a character of an unspaced script is stored three times.
        IF octet_length(words) > 200000 THEN
            words := left(words, 60000);
        END IF;
        IF words ~ ('[' || unspaced || ']') THEN
            letters := string_to_array(regexp_replace(words, '[^' || unspaced || ']+', ' ', 'g'), NULL);
            verbatim := verbatim || ARRAY(
                SELECT gram
                FROM unnest(letters, letters[2:]) AS pair (letter, following),
                     unnest(ARRAY[letter, letter || nullif(following, ' ')]) AS gram
                WHERE letter <> ' ' AND gram IS NOT NULL);
            words := regexp_replace(words, '[' || unspaced || ']+', ' ', 'g');
        END IF;
    END IF;

    -- The parser refuses, with a notice, a word of 2 kB.
    IF octet_length(words) >= 255 AND words ~ '[0-9A-Za-z\u0080-\U0010ffff]{255}' THEN
        words := regexp_replace(words, '[0-9A-Za-z\u0080-\U0010ffff]{255}', '\& ', 'g');
    END IF;

    -- A compound is found whole and by its parts: main.py, 10.0.0.1, user_id, e-mail, getUserName.
    IF words ~ '[0-9A-Za-z][-_.][0-9A-Za-z]|[a-z][A-Z]|[0-9A-Z][A-Z][a-z][a-z]' THEN
        SELECT verbatim || array_agg(lower(compound)) FILTER (WHERE compound LIKE '%.%'),
               concat_ws(' ', words, string_agg(
                   CASE WHEN compound ~ '[-_]' THEN translate(compound, '-_', '')
                        ELSE regexp_replace(compound, '([a-z])(?=[A-Z])|([0-9A-Z])(?=[A-Z][a-z][a-z])', '\& ', 'g')
                   END, ' ') FILTER (WHERE compound NOT LIKE '%.%'))
        INTO verbatim, words
        FROM unnest(ARRAY[
                 '[0-9A-Za-z]+(?:\.[0-9A-Za-z]+)+',
                 '[0-9A-Za-z]+(?:[-_][0-9A-Za-z]+)+',
                 '[0-9A-Za-z]*(?:[a-z][A-Z]|[0-9A-Z][A-Z][a-z][a-z])[0-9A-Za-z]*']) AS pattern,
             regexp_matches(words, pattern, 'g') AS matched,
             unnest(matched) AS compound
        WHERE length(compound) <= 100;
    END IF;

    words := regexp_replace(lower(words), punctuation, ' ', 'g');
    IF verbatim = '{}' THEN
        RETURN to_tsvector(config, words);
    END IF;
    RETURN to_tsvector(config, words) || array_to_tsvector(array_remove(verbatim, ''));
END
$$;


--
-- Name: FUNCTION lexemes(content text, language text); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory.lexemes(content text, language text) IS 'The searchable words of a text, stemmed by the pg_catalog text-search configuration that `language` names. Case and accents are folded; paths, addresses and identifiers are split; Chinese, Japanese, Korean and Thai are indexed by characters and their pairs. Reads the first 100,000 characters (60,000 if those exceed 200 kB).';


--
-- Name: similar_to_message(text, text, text, double precision, integer, text, text, text, text, text); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory.similar_to_message(namespace text, message_thread_id text, message_id text, max_distance double precision DEFAULT NULL::double precision, max_results integer DEFAULT 10, in_thread text DEFAULT NULL::text, of_user text DEFAULT NULL::text, of_agent text DEFAULT NULL::text, with_role text DEFAULT NULL::text, model text DEFAULT NULL::text) RETURNS TABLE(thread_id text, seq bigint, id text, role text, sent_from text, user_id text, agent_id text, content text, created_at timestamp with time zone, distance double precision)
    LANGUAGE plpgsql STABLE
    SET search_path TO 'public', 'pg_temp'
    AS $$
#variable_conflict use_column
DECLARE
    tenant CONSTANT text COLLATE "C" := similar_to_message.namespace;
    wanted_model CONSTANT text COLLATE "C" := similar_to_message.model;
    own_thread CONSTANT text COLLATE "C" := message_thread_id;
    own_seq bigint;
    own record;
BEGIN
    -- Only messages_by_id has this collation, so no other index can be chosen.
    SELECT m.seq INTO own_seq FROM pgmemory.messages AS m
    WHERE m.id = message_id COLLATE "C" AND m.namespace = tenant COLLATE "POSIX" AND m.thread_id = own_thread COLLATE "POSIX"
      AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp());
    IF NOT FOUND THEN
        RAISE no_data_found USING MESSAGE = format(
            'thread %L of namespace %L has no message with id %L; pgmemory.live_messages lists the ids',
            own_thread, tenant, message_id);
    END IF;

    SELECT e.model, e.embedding, count(*) OVER () AS choices, string_agg(quote_literal(e.model), ', ') OVER () AS names
    INTO own FROM pgmemory.embeddings AS e
    WHERE e.namespace = tenant AND e.thread_id = own_thread AND e.seq = own_seq AND e.chunk = 0 AND e.dimensions > 0
      AND (wanted_model IS NULL OR e.model = wanted_model)
    ORDER BY e.dimensions DESC;
    IF NOT FOUND THEN
        RETURN;  -- Not an error, so that a query can call this for each of many messages.
    ELSIF own.choices > 1 AND wanted_model IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            'the message has vectors of several models (%s); choose one with model => ''...''', own.names);
    END IF;

    RETURN QUERY
    SELECT s.*
    FROM pgmemory.similar_to_vector(
        tenant, own.embedding::vector, own.model, max_distance,
        CASE WHEN max_results < 2147483647 THEN max_results + 1 END, in_thread, of_user, of_agent, with_role) AS s
    WHERE NOT (s.thread_id = own_thread AND s.seq = own_seq)
    LIMIT max_results;
END
$$;


--
-- Name: FUNCTION similar_to_message(namespace text, message_thread_id text, message_id text, max_distance double precision, max_results integer, in_thread text, of_user text, of_agent text, with_role text, model text); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory.similar_to_message(namespace text, message_thread_id text, message_id text, max_distance double precision, max_results integer, in_thread text, of_user text, of_agent text, with_role text, model text) IS 'As similar_to_vector, for the stored vector of one message, which is left out of the results. It needs no embedder. A message with no vector finds nothing. `model` is needed only if the message has vectors of several models.';


--
-- Name: similar_to_vector(text, public.vector, text, double precision, integer, text, text, text, text); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory.similar_to_vector(namespace text, query public.vector, model text, max_distance double precision DEFAULT NULL::double precision, max_results integer DEFAULT 10, in_thread text DEFAULT NULL::text, of_user text DEFAULT NULL::text, of_agent text DEFAULT NULL::text, with_role text DEFAULT NULL::text) RETURNS TABLE(thread_id text, seq bigint, id text, role text, sent_from text, user_id text, agent_id text, content text, created_at timestamp with time zone, distance double precision)
    LANGUAGE plpgsql STABLE
    SET search_path TO 'public', 'pg_temp'
    SET plan_cache_mode TO 'force_custom_plan'
    SET jit TO 'off'
    AS $$
#variable_conflict use_column
DECLARE
    tenant CONSTANT text COLLATE "C" := similar_to_vector.namespace;
    wanted_model CONSTANT text COLLATE "C" := similar_to_vector.model;
    width CONSTANT integer := vector_dims(query);
    unit CONSTANT halfvec := l2_normalize(query);
    by_owner CONSTANT boolean := num_nonnulls(of_user, of_agent) > 0;
    stored text;
BEGIN
    IF wanted_model IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'model must name the model that made the vector; pgmemory.embedding_coverage lists those in use';
    ELSIF max_distance < 0 OR max_distance = 'NaN' THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'max_distance must be a cosine distance, from 0 (the same) to 2 (opposite)';
    ELSIF coalesce(vector_norm(query), 0) = 0 THEN
        RETURN;  -- It has no direction, so nothing is near it.
    END IF;

    -- With no cast to a width, <=> cannot use an HNSW index: every vector in scope is measured.
    RETURN QUERY
    WITH vectors AS NOT MATERIALIZED (
        SELECT e.thread_id, e.seq, e.embedding FROM pgmemory.embeddings AS e
        WHERE e.namespace = tenant AND e.model = wanted_model AND e.dimensions = width
          AND (in_thread IS NULL OR e.thread_id = in_thread COLLATE "C")
    ), measured AS (
        SELECT v.thread_id, v.seq, v.embedding <=> unit AS distance FROM vectors AS v WHERE NOT by_owner
        UNION ALL
        -- One owner's share of a namespace is small, and has an index of its own.
        SELECT m.thread_id, m.seq, v.embedding <=> unit
        FROM pgmemory.messages AS m,
             LATERAL (SELECT embedding FROM vectors WHERE thread_id = m.thread_id AND seq = m.seq OFFSET 0) AS v
        WHERE by_owner AND m.namespace = tenant
          AND (of_user IS NULL OR m.user_id = of_user COLLATE "C")
          AND (of_agent IS NULL OR m.agent_id = of_agent COLLATE "C")
        OFFSET 0
    ), ranked AS (
        -- A long message is as near as its nearest chunk.
        SELECT thread_id, seq, min(distance) AS distance FROM measured
        WHERE distance <= coalesce(max_distance, 2)
        GROUP BY thread_id, seq
        ORDER BY 3, 1, 2
    )
    -- Messages are looked up nearest first, until enough have passed.
    SELECT r.thread_id, r.seq, m.id, m.role, m.sent_from, m.user_id, m.agent_id, m.content, m.created_at, r.distance
    FROM ranked AS r,
         LATERAL (SELECT * FROM pgmemory.messages
                  WHERE namespace = tenant AND thread_id = r.thread_id AND seq = r.seq OFFSET 0) AS m
    WHERE (m.expires_at IS NULL OR m.expires_at > statement_timestamp())
      AND (in_thread IS NOT NULL OR NOT starts_with(m.thread_id, 'memory-storage:'))
      AND (with_role IS NULL OR m.role = with_role COLLATE "C")
    ORDER BY r.distance, r.thread_id, r.seq
    LIMIT max_results;

    -- A misspelt model would otherwise look like a search that found nothing.
    IF NOT FOUND AND NOT EXISTS (
        SELECT FROM pgmemory.embeddings AS e WHERE e.namespace = tenant AND e.model = wanted_model AND e.dimensions = width
    ) THEN
        SELECT string_agg(format('%L (%s)', model, dimensions), ', ' ORDER BY model, dimensions) INTO stored
        FROM (SELECT DISTINCT model, dimensions FROM pgmemory.embeddings WHERE namespace = tenant AND dimensions > 0) AS e;
        IF stored IS NOT NULL THEN
            RAISE invalid_parameter_value USING MESSAGE = format(
                'namespace %L has no vectors of %L with %s dimensions; use a vector of %s, or run `pgmemory maintain`',
                tenant, wanted_model, width, stored);
        END IF;
    END IF;
END
$$;


--
-- Name: FUNCTION similar_to_vector(namespace text, query public.vector, model text, max_distance double precision, max_results integer, in_thread text, of_user text, of_agent text, with_role text); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory.similar_to_vector(namespace text, query public.vector, model text, max_distance double precision, max_results integer, in_thread text, of_user text, of_agent text, with_role text) IS 'The live messages within a cosine distance of `query`, nearest first. Exact at any size. Only vectors of `model` and of that width are compared. NULL lifts max_distance or max_results. in_thread, of_user, of_agent and with_role narrow the search; NULL means any.';


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: messages; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.messages (
    namespace text NOT NULL COLLATE pg_catalog."C",
    thread_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL COLLATE pg_catalog."C",
    content text NOT NULL,
    cause_by text COLLATE pg_catalog."C",
    sent_from text COLLATE pg_catalog."C",
    send_to text[] DEFAULT '{}'::text[] NOT NULL,
    user_id text COLLATE pg_catalog."C",
    agent_id text COLLATE pg_catalog."C",
    instruct_content json,
    tool_calls json,
    tool_call_id text,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL,
    payload json,
    created_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    expires_at timestamp with time zone,
    language text DEFAULT 'english'::text NOT NULL,
    lexemes tsvector GENERATED ALWAYS AS (pgmemory.lexemes(content, language)) STORED
)
WITH (autovacuum_analyze_threshold='1000', autovacuum_vacuum_threshold='1000');


--
-- Name: TABLE messages; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.messages IS 'One turn of a thread. The view live_messages hides the expired ones.';


--
-- Name: COLUMN messages.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN messages.thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.thread_id IS 'The thread that holds it.';


--
-- Name: COLUMN messages.seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.seq IS 'Its place in the thread: may skip, is never reused.';


--
-- Name: COLUMN messages.id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.id IS 'Unique in its thread. Adding the same message again changes nothing.';


--
-- Name: COLUMN messages.role; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.role IS 'user, assistant, system, developer, tool, or any other word.';


--
-- Name: COLUMN messages.content; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.content IS 'The text.';


--
-- Name: COLUMN messages.cause_by; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.cause_by IS 'The action that produced it.';


--
-- Name: COLUMN messages.sent_from; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.sent_from IS 'The name of its sender.';


--
-- Name: COLUMN messages.send_to; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.send_to IS 'The names of its addressees; empty for everyone.';


--
-- Name: COLUMN messages.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.user_id IS 'The user it belongs to: the thread''s, unless another was given.';


--
-- Name: COLUMN messages.agent_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.agent_id IS 'The agent it belongs to: the thread''s, unless another was given.';


--
-- Name: COLUMN messages.instruct_content; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.instruct_content IS 'Structured output that goes with the text.';


--
-- Name: COLUMN messages.tool_calls; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.tool_calls IS 'An array of {id, name, arguments}; NULL for none.';


--
-- Name: COLUMN messages.tool_call_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.tool_call_id IS 'In a tool''s result, the id of the call that it answers.';


--
-- Name: COLUMN messages.metadata; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.metadata IS 'The application''s own keys and values.';


--
-- Name: COLUMN messages.payload; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.payload IS 'A framework''s own form of the message.';


--
-- Name: COLUMN messages.created_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.created_at IS 'When it was written or said. Within a thread, order by seq instead.';


--
-- Name: COLUMN messages.expires_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.expires_at IS 'When it expires; NULL for never. The table holds expired rows until they are swept.';


--
-- Name: COLUMN messages.language; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.language IS 'The text-search configuration that makes the lexemes: the namespace''s.';


--
-- Name: COLUMN messages.lexemes; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.lexemes IS 'The words of the content, for keyword search.';


--
-- Name: live_messages; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.live_messages WITH (security_invoker='true') AS
 SELECT namespace,
    thread_id,
    seq,
    id,
    role,
    content,
    cause_by,
    sent_from,
    send_to,
    user_id,
    agent_id,
    instruct_content,
    tool_calls,
    tool_call_id,
    metadata,
    payload,
    created_at,
    expires_at,
        CASE role
            WHEN 'user'::text THEN NULLIF(sent_from, user_id)
            WHEN 'tool'::text THEN NULL::text
            ELSE COALESCE(sent_from, agent_id)
        END AS agent
   FROM pgmemory.messages m
  WHERE (((expires_at IS NULL) OR (expires_at > statement_timestamp())) AND (NOT starts_with(thread_id, 'memory-storage:'::text)));


--
-- Name: VIEW live_messages; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.live_messages IS 'A row a message, without those that have expired and the copies that a MemoryStorage keeps. Start here.';


--
-- Name: COLUMN live_messages.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.namespace IS 'The tenant. Filter on it, and join on it too.';


--
-- Name: COLUMN live_messages.thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.thread_id IS 'The thread that holds it.';


--
-- Name: COLUMN live_messages.seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.seq IS 'Its place in the thread: may skip, is never reused.';


--
-- Name: COLUMN live_messages.id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.id IS 'Unique in its thread.';


--
-- Name: COLUMN live_messages.role; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.role IS 'user, assistant, system, developer, tool, or any other word.';


--
-- Name: COLUMN live_messages.content; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.content IS 'The text.';


--
-- Name: COLUMN live_messages.cause_by; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.cause_by IS 'The action that produced it.';


--
-- Name: COLUMN live_messages.sent_from; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.sent_from IS 'The name of its sender.';


--
-- Name: COLUMN live_messages.send_to; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.send_to IS 'The names of its addressees; empty for everyone.';


--
-- Name: COLUMN live_messages.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.user_id IS 'The user it belongs to: the thread''s, unless another was given.';


--
-- Name: COLUMN live_messages.agent_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.agent_id IS 'The agent it belongs to: the thread''s, unless another was given.';


--
-- Name: COLUMN live_messages.instruct_content; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.instruct_content IS 'Structured output that goes with the text.';


--
-- Name: COLUMN live_messages.tool_calls; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.tool_calls IS 'An array of {id, name, arguments}; NULL for none. The view tool_calls has a row for each.';


--
-- Name: COLUMN live_messages.tool_call_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.tool_call_id IS 'In a tool''s result, the id of the call that it answers.';


--
-- Name: COLUMN live_messages.metadata; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.metadata IS 'The application''s own keys and values.';


--
-- Name: COLUMN live_messages.payload; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.payload IS 'A framework''s own form of the message.';


--
-- Name: COLUMN live_messages.created_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.created_at IS 'When it was written or said. Within a thread, order by seq instead.';


--
-- Name: COLUMN live_messages.expires_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.expires_at IS 'When it will expire; NULL for never.';


--
-- Name: COLUMN live_messages.agent; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.agent IS 'Who wrote it: sent_from, or else agent_id. NULL for a tool''s result, and for a user turn that is unsigned or signed with its user_id.';


--
-- Name: action_stats; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.action_stats WITH (security_invoker='true') AS
 SELECT namespace,
    cause_by,
    count(*) AS message_count,
    COALESCE(sum(json_array_length(tool_calls)), (0)::bigint) AS tool_call_count,
    count(DISTINCT thread_id) AS thread_count,
    count(DISTINCT agent) AS agent_count,
    sum(length(content)) AS character_count,
    min(created_at) AS first_message_at,
    max(created_at) AS last_message_at
   FROM pgmemory.live_messages m
  WHERE (cause_by IS NOT NULL)
  GROUP BY namespace, cause_by;


--
-- Name: VIEW action_stats; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.action_stats IS 'A row an action, with totals over the live messages that it produced.';


--
-- Name: COLUMN action_stats.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.action_stats.namespace IS 'The tenant. Filter on it, and join on it too.';


--
-- Name: COLUMN action_stats.cause_by; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.action_stats.cause_by IS 'The action. UserRequirement stands for what a person asked.';


--
-- Name: COLUMN action_stats.message_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.action_stats.message_count IS 'The live messages that it produced.';


--
-- Name: COLUMN action_stats.tool_call_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.action_stats.tool_call_count IS 'The tool calls that they carry.';


--
-- Name: COLUMN action_stats.thread_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.action_stats.thread_count IS 'The threads that they are in.';


--
-- Name: COLUMN action_stats.agent_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.action_stats.agent_count IS 'The agents that wrote them.';


--
-- Name: COLUMN action_stats.character_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.action_stats.character_count IS 'The total length of their content.';


--
-- Name: COLUMN action_stats.first_message_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.action_stats.first_message_at IS 'The earliest created_at among them.';


--
-- Name: COLUMN action_stats.last_message_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.action_stats.last_message_at IS 'The latest created_at among them.';


--
-- Name: agent_activity; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.agent_activity WITH (security_invoker='true') AS
 SELECT namespace,
    agent,
    count(*) AS message_count,
    count(*) FILTER (WHERE (role = 'user'::text)) AS user_message_count,
    count(*) FILTER (WHERE (role = 'assistant'::text)) AS assistant_message_count,
    COALESCE(sum(json_array_length(tool_calls)), (0)::bigint) AS tool_call_count,
    count(DISTINCT thread_id) AS thread_count,
    count(DISTINCT user_id) AS user_count,
    sum(length(content)) AS character_count,
    min(created_at) AS first_message_at,
    max(created_at) AS last_message_at
   FROM pgmemory.live_messages m
  WHERE (agent IS NOT NULL)
  GROUP BY namespace, agent;


--
-- Name: VIEW agent_activity; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.agent_activity IS 'A row an agent. It counts what the agent wrote, not the turns of its users or the results of its tools.';


--
-- Name: COLUMN agent_activity.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.agent_activity.namespace IS 'The tenant. Filter on it, and join on it too.';


--
-- Name: COLUMN agent_activity.agent; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.agent_activity.agent IS 'As in live_messages.';


--
-- Name: COLUMN agent_activity.message_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.agent_activity.message_count IS 'The live messages that it wrote.';


--
-- Name: COLUMN agent_activity.user_message_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.agent_activity.user_message_count IS 'Those whose role is user, and that it signed.';


--
-- Name: COLUMN agent_activity.assistant_message_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.agent_activity.assistant_message_count IS 'Those whose role is assistant.';


--
-- Name: COLUMN agent_activity.tool_call_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.agent_activity.tool_call_count IS 'The tool calls that they carry.';


--
-- Name: COLUMN agent_activity.thread_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.agent_activity.thread_count IS 'The threads that they are in.';


--
-- Name: COLUMN agent_activity.user_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.agent_activity.user_count IS 'The users that they belong to.';


--
-- Name: COLUMN agent_activity.character_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.agent_activity.character_count IS 'The total length of their content.';


--
-- Name: COLUMN agent_activity.first_message_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.agent_activity.first_message_at IS 'The earliest created_at among them.';


--
-- Name: COLUMN agent_activity.last_message_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.agent_activity.last_message_at IS 'The latest created_at among them.';


--
-- Name: cursors; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.cursors (
    namespace text NOT NULL COLLATE pg_catalog."C",
    thread_id text NOT NULL COLLATE pg_catalog."C",
    consumer text NOT NULL COLLATE pg_catalog."C",
    seq bigint DEFAULT 0 NOT NULL,
    lease_id uuid,
    lease_until timestamp with time zone,
    updated_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL
);


--
-- Name: TABLE cursors; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.cursors IS 'How far each consumer has read in a thread.';


--
-- Name: COLUMN cursors.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.cursors.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN cursors.thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.cursors.thread_id IS 'The thread being read.';


--
-- Name: COLUMN cursors.consumer; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.cursors.consumer IS 'The reader''s name, as in send_to.';


--
-- Name: COLUMN cursors.seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.cursors.seq IS 'It is done up to this seq.';


--
-- Name: COLUMN cursors.lease_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.cursors.lease_id IS 'Set while a worker holds a batch.';


--
-- Name: COLUMN cursors.lease_until; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.cursors.lease_until IS 'When that hold lapses, unless it is renewed.';


--
-- Name: COLUMN cursors.updated_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.cursors.updated_at IS 'When the cursor last moved.';


--
-- Name: threads; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.threads (
    namespace text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    kind text GENERATED ALWAYS AS (
CASE
    WHEN starts_with(id, 'memory-storage:'::text) THEN 'storage'::text
    ELSE 'conversation'::text
END) STORED,
    user_id text COLLATE pg_catalog."C",
    agent_id text COLLATE pg_catalog."C",
    title text,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL,
    last_seq bigint DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    updated_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL
)
WITH (fillfactor='70');


--
-- Name: TABLE threads; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.threads IS 'An ordered list of messages. Writers take turns on its row, so seq order is commit order.';


--
-- Name: COLUMN threads.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN threads.id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.id IS 'Chosen by the application; unique in its namespace.';


--
-- Name: COLUMN threads.kind; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.kind IS 'conversation, or storage for the copies that a MemoryStorage keeps.';


--
-- Name: COLUMN threads.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.user_id IS 'The user who owns the thread.';


--
-- Name: COLUMN threads.agent_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.agent_id IS 'The first agent that wrote to it.';


--
-- Name: COLUMN threads.title; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.title IS 'A title for people.';


--
-- Name: COLUMN threads.metadata; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.metadata IS 'The application''s own keys and values.';


--
-- Name: COLUMN threads.last_seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.last_seq IS 'The last seq given.';


--
-- Name: COLUMN threads.created_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.created_at IS 'When it was first written to.';


--
-- Name: COLUMN threads.updated_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.updated_at IS 'When a message was last added.';


--
-- Name: consumer_lag; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.consumer_lag WITH (security_invoker='true') AS
 SELECT c.namespace,
    c.thread_id,
    c.consumer,
    c.seq AS read_seq,
    t.last_seq,
    unread.unread_count,
    unread.oldest_unread_at,
    GREATEST((statement_timestamp() - unread.oldest_unread_at), '00:00:00'::interval) AS lag,
    COALESCE((c.lease_until > statement_timestamp()), false) AS is_working,
    c.updated_at
   FROM ((pgmemory.cursors c
     JOIN pgmemory.threads t ON (((t.namespace = c.namespace) AND (t.id = c.thread_id))))
     LEFT JOIN LATERAL ( SELECT count(*) AS unread_count,
            min(m.created_at) AS oldest_unread_at
           FROM pgmemory.messages m
          WHERE ((m.namespace = c.namespace) AND (m.thread_id = c.thread_id) AND (m.seq > c.seq) AND ((m.expires_at IS NULL) OR (m.expires_at > statement_timestamp())) AND ((m.send_to = '{}'::text[]) OR (c.consumer = ANY (m.send_to))) AND (m.sent_from IS DISTINCT FROM c.consumer))) unread ON (true))
  WHERE (t.kind = 'conversation'::text);


--
-- Name: VIEW consumer_lag; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.consumer_lag IS 'A row for each consumer of each thread, with what waits for it. A consumer appears once it has read from the thread.';


--
-- Name: COLUMN consumer_lag.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.consumer_lag.namespace IS 'The tenant. Filter on it, and join on it too.';


--
-- Name: COLUMN consumer_lag.thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.consumer_lag.thread_id IS 'The thread being read.';


--
-- Name: COLUMN consumer_lag.consumer; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.consumer_lag.consumer IS 'The reader''s name, as in send_to.';


--
-- Name: COLUMN consumer_lag.read_seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.consumer_lag.read_seq IS 'It is done up to this seq.';


--
-- Name: COLUMN consumer_lag.last_seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.consumer_lag.last_seq IS 'The last seq that the thread has given.';


--
-- Name: COLUMN consumer_lag.unread_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.consumer_lag.unread_count IS 'Live messages after read_seq that are for it or for everyone, and that it did not send.';


--
-- Name: COLUMN consumer_lag.oldest_unread_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.consumer_lag.oldest_unread_at IS 'The earliest created_at among them; NULL if there are none.';


--
-- Name: COLUMN consumer_lag.lag; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.consumer_lag.lag IS 'How long ago that was; zero if nothing waits.';


--
-- Name: COLUMN consumer_lag.is_working; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.consumer_lag.is_working IS 'Whether a worker holds a batch now.';


--
-- Name: COLUMN consumer_lag.updated_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.consumer_lag.updated_at IS 'When it last acknowledged a message, or else first read.';


--
-- Name: contexts; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.contexts (
    namespace text NOT NULL COLLATE pg_catalog."C",
    user_id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    value json NOT NULL,
    created_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL
);


--
-- Name: TABLE contexts; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.contexts IS 'Named JSON documents, every version of each.';


--
-- Name: COLUMN contexts.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.contexts.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN contexts.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.contexts.user_id IS 'The user it belongs to; the empty string for a context that the namespace shares.';


--
-- Name: COLUMN contexts.name; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.contexts.name IS 'Chosen by the application.';


--
-- Name: COLUMN contexts.version; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.contexts.version IS 'From 1. Each save adds a row.';


--
-- Name: COLUMN contexts.value; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.contexts.value IS 'The document.';


--
-- Name: COLUMN contexts.created_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.contexts.created_at IS 'When this version was saved.';


--
-- Name: facts; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.facts (
    namespace text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    user_id text COLLATE pg_catalog."C",
    agent_id text COLLATE pg_catalog."C",
    key text COLLATE pg_catalog."C",
    content text NOT NULL,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL,
    source_thread_id text COLLATE pg_catalog."C",
    source_message_id text COLLATE pg_catalog."C",
    source_user_id text COLLATE pg_catalog."C",
    valid_from timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    valid_to timestamp with time zone,
    created_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    expires_at timestamp with time zone,
    language text DEFAULT 'english'::text NOT NULL,
    lexemes tsvector GENERATED ALWAYS AS (pgmemory.lexemes(content, language)) STORED
);


--
-- Name: TABLE facts; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.facts IS 'Long-term knowledge, with its history. The view current_facts shows what holds now.';


--
-- Name: COLUMN facts.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN facts.id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.id IS 'Unique in its namespace.';


--
-- Name: COLUMN facts.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.user_id IS 'The user it is about. With agent_id, its owner.';


--
-- Name: COLUMN facts.agent_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.agent_id IS 'The agent that knows it. With user_id, its owner.';


--
-- Name: COLUMN facts.key; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.key IS 'Its subject. A new fact with the same owner and key supersedes it.';


--
-- Name: COLUMN facts.content; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.content IS 'The text.';


--
-- Name: COLUMN facts.metadata; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.metadata IS 'The application''s own keys and values.';


--
-- Name: COLUMN facts.source_thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.source_thread_id IS 'The thread of the message it came from, which may be gone.';


--
-- Name: COLUMN facts.source_message_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.source_message_id IS 'The id of the message it came from, which may be gone.';


--
-- Name: COLUMN facts.source_user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.source_user_id IS 'The user whose message it came from. If the fact has no user, erasing this one deletes it.';


--
-- Name: COLUMN facts.valid_from; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.valid_from IS 'When it became true.';


--
-- Name: COLUMN facts.valid_to; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.valid_to IS 'When it was superseded; NULL if it has not been.';


--
-- Name: COLUMN facts.created_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.created_at IS 'When it was stored.';


--
-- Name: COLUMN facts.expires_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.expires_at IS 'When it expires; NULL for never. The table holds expired rows until they are swept.';


--
-- Name: COLUMN facts.language; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.language IS 'The text-search configuration that makes the lexemes: the namespace''s.';


--
-- Name: COLUMN facts.lexemes; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.lexemes IS 'The words of the content, for keyword search.';


--
-- Name: current_facts; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.current_facts WITH (security_invoker='true') AS
 SELECT namespace,
    id,
    user_id,
    agent_id,
    key,
    content,
    metadata,
    source_thread_id,
    source_message_id,
    source_user_id,
    valid_from,
    valid_to,
    created_at,
    expires_at
   FROM pgmemory.facts f
  WHERE ((valid_from <= statement_timestamp()) AND ((valid_to IS NULL) OR (valid_to > statement_timestamp())) AND ((expires_at IS NULL) OR (expires_at > statement_timestamp())));


--
-- Name: VIEW current_facts; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.current_facts IS 'The facts that hold now: begun, not superseded and not expired. The table facts has their history.';


--
-- Name: COLUMN current_facts.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.current_facts.namespace IS 'The tenant. Filter on it, and join on it too.';


--
-- Name: COLUMN current_facts.id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.current_facts.id IS 'Unique in its namespace.';


--
-- Name: COLUMN current_facts.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.current_facts.user_id IS 'The user it is about. With agent_id, its owner.';


--
-- Name: COLUMN current_facts.agent_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.current_facts.agent_id IS 'The agent that knows it. With user_id, its owner.';


--
-- Name: COLUMN current_facts.key; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.current_facts.key IS 'Its subject. A new fact with the same owner and key supersedes it.';


--
-- Name: COLUMN current_facts.content; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.current_facts.content IS 'The text.';


--
-- Name: COLUMN current_facts.metadata; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.current_facts.metadata IS 'The application''s own keys and values.';


--
-- Name: COLUMN current_facts.source_thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.current_facts.source_thread_id IS 'The thread of the message it came from, which may be gone.';


--
-- Name: COLUMN current_facts.source_message_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.current_facts.source_message_id IS 'The id of the message it came from, which may be gone.';


--
-- Name: COLUMN current_facts.source_user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.current_facts.source_user_id IS 'The user whose message it came from.';


--
-- Name: COLUMN current_facts.valid_from; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.current_facts.valid_from IS 'When it became true.';


--
-- Name: COLUMN current_facts.valid_to; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.current_facts.valid_to IS 'When a fact dated in the future will supersede it; usually NULL.';


--
-- Name: COLUMN current_facts.created_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.current_facts.created_at IS 'When it was stored.';


--
-- Name: COLUMN current_facts.expires_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.current_facts.expires_at IS 'When it will expire; NULL for never.';


--
-- Name: daily_activity; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.daily_activity WITH (security_invoker='true') AS
 SELECT namespace,
    ((created_at AT TIME ZONE 'UTC'::text))::date AS day,
    count(*) AS message_count,
    count(*) FILTER (WHERE (role = 'user'::text)) AS user_message_count,
    count(*) FILTER (WHERE (role = 'assistant'::text)) AS assistant_message_count,
    COALESCE(sum(json_array_length(tool_calls)), (0)::bigint) AS tool_call_count,
    count(DISTINCT thread_id) AS thread_count,
    count(DISTINCT user_id) AS user_count,
    count(DISTINCT agent) AS agent_count,
    sum(length(content)) AS character_count
   FROM pgmemory.live_messages m
  GROUP BY namespace, (((created_at AT TIME ZONE 'UTC'::text))::date);


--
-- Name: VIEW daily_activity; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.daily_activity IS 'A row for each day that has live messages. Days are in UTC, whatever the session''s time zone.';


--
-- Name: COLUMN daily_activity.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.daily_activity.namespace IS 'The tenant. Filter on it, and join on it too.';


--
-- Name: COLUMN daily_activity.day; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.daily_activity.day IS 'The date of created_at, in UTC.';


--
-- Name: COLUMN daily_activity.message_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.daily_activity.message_count IS 'That day''s live messages.';


--
-- Name: COLUMN daily_activity.user_message_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.daily_activity.user_message_count IS 'Those whose role is user.';


--
-- Name: COLUMN daily_activity.assistant_message_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.daily_activity.assistant_message_count IS 'Those whose role is assistant.';


--
-- Name: COLUMN daily_activity.tool_call_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.daily_activity.tool_call_count IS 'The tool calls that they carry.';


--
-- Name: COLUMN daily_activity.thread_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.daily_activity.thread_count IS 'The threads that they are in.';


--
-- Name: COLUMN daily_activity.user_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.daily_activity.user_count IS 'The users that they belong to.';


--
-- Name: COLUMN daily_activity.agent_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.daily_activity.agent_count IS 'The agents that wrote them.';


--
-- Name: COLUMN daily_activity.character_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.daily_activity.character_count IS 'The total length of their content.';


--
-- Name: embeddings; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.embeddings (
    namespace text NOT NULL COLLATE pg_catalog."C",
    thread_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    model text NOT NULL COLLATE pg_catalog."C",
    dimensions integer NOT NULL,
    chunk integer NOT NULL,
    embedding public.halfvec
)
WITH (autovacuum_analyze_threshold='1000', autovacuum_vacuum_threshold='1000');
ALTER TABLE ONLY pgmemory.embeddings ALTER COLUMN embedding SET STORAGE MAIN;


--
-- Name: TABLE embeddings; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.embeddings IS 'The vectors of messages. maintain() gives a large namespace an HNSW index of its own.';


--
-- Name: COLUMN embeddings.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embeddings.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN embeddings.thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embeddings.thread_id IS 'The message''s thread.';


--
-- Name: COLUMN embeddings.seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embeddings.seq IS 'The message''s place in its thread.';


--
-- Name: COLUMN embeddings.model; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embeddings.model IS 'The embedding model''s name. Vectors of two models are never compared.';


--
-- Name: COLUMN embeddings.dimensions; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embeddings.dimensions IS 'The vector''s width; 0 when there is none.';


--
-- Name: COLUMN embeddings.chunk; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embeddings.chunk IS '0 for the whole text; from 1, a long text''s parts.';


--
-- Name: COLUMN embeddings.embedding; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embeddings.embedding IS 'Of unit length; NULL if the model has none for this text.';


--
-- Name: embedding_coverage; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.embedding_coverage WITH (security_invoker='true') AS
 WITH totals AS (
         SELECT m_1.namespace,
            count(*) AS messages
           FROM pgmemory.live_messages m_1
          GROUP BY m_1.namespace
        ), widths AS (
         SELECT e.namespace,
            e.model,
            e.dimensions,
            count(*) AS messages
           FROM pgmemory.embeddings e
          WHERE ((e.chunk = 0) AND (NOT starts_with(e.thread_id, 'memory-storage:'::text)) AND (NOT (EXISTS ( SELECT
                   FROM pgmemory.messages m_1
                  WHERE ((m_1.namespace = e.namespace) AND (m_1.thread_id = e.thread_id) AND (m_1.seq = e.seq) AND (m_1.expires_at <= statement_timestamp()))))))
          GROUP BY e.namespace, e.model, e.dimensions
        ), models AS (
         SELECT widths.namespace,
            widths.model,
            widths.dimensions,
                CASE
                    WHEN (widths.dimensions > 0) THEN widths.messages
                    ELSE (0)::bigint
                END AS embedded,
            (sum(widths.messages) FILTER (WHERE (widths.dimensions = 0)) OVER same_name)::bigint AS skipped,
            max(widths.dimensions) OVER same_name AS widest
           FROM widths
          WINDOW same_name AS (PARTITION BY widths.namespace, widths.model)
        )
 SELECT t.namespace,
    m.model,
    NULLIF(m.dimensions, 0) AS dimensions,
    t.messages AS message_count,
    COALESCE(m.embedded, (0)::bigint) AS embedded_count,
    COALESCE(m.skipped, (0)::bigint) AS skipped_count,
    GREATEST(((t.messages - COALESCE(m.embedded, (0)::bigint)) - COALESCE(m.skipped, (0)::bigint)), (0)::bigint) AS missing_count,
    LEAST((((COALESCE(m.embedded, (0)::bigint) + COALESCE(m.skipped, (0)::bigint)))::double precision / (t.messages)::double precision), (1)::double precision) AS coverage
   FROM (totals t
     LEFT JOIN models m ON (((m.namespace = t.namespace) AND ((m.dimensions > 0) OR (m.widest = 0)))));


--
-- Name: VIEW embedding_coverage; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.embedding_coverage IS 'How many live messages each embedding model has covered. A namespace with no vectors has one row, with no model.';


--
-- Name: COLUMN embedding_coverage.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embedding_coverage.namespace IS 'The tenant. Filter on it, and join on it too.';


--
-- Name: COLUMN embedding_coverage.model; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embedding_coverage.model IS 'The embedding model''s name.';


--
-- Name: COLUMN embedding_coverage.dimensions; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embedding_coverage.dimensions IS 'The width of its vectors.';


--
-- Name: COLUMN embedding_coverage.message_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embedding_coverage.message_count IS 'The namespace''s live messages.';


--
-- Name: COLUMN embedding_coverage.embedded_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embedding_coverage.embedded_count IS 'Those with a vector of this model.';


--
-- Name: COLUMN embedding_coverage.skipped_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embedding_coverage.skipped_count IS 'Those for which the model has no vector, such as empty ones.';


--
-- Name: COLUMN embedding_coverage.missing_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embedding_coverage.missing_count IS 'Those that maintain() has yet to embed with this model.';


--
-- Name: COLUMN embedding_coverage.coverage; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embedding_coverage.coverage IS 'The share that is not missing, from 0 to 1.';


--
-- Name: fact_embeddings; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.fact_embeddings (
    namespace text NOT NULL COLLATE pg_catalog."C",
    fact_id text NOT NULL COLLATE pg_catalog."C",
    model text NOT NULL COLLATE pg_catalog."C",
    dimensions integer NOT NULL,
    chunk integer NOT NULL,
    embedding public.halfvec
);
ALTER TABLE ONLY pgmemory.fact_embeddings ALTER COLUMN embedding SET STORAGE MAIN;


--
-- Name: TABLE fact_embeddings; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.fact_embeddings IS 'The vectors of facts.';


--
-- Name: COLUMN fact_embeddings.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.fact_embeddings.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN fact_embeddings.fact_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.fact_embeddings.fact_id IS 'The fact.';


--
-- Name: COLUMN fact_embeddings.model; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.fact_embeddings.model IS 'The embedding model''s name. Vectors of two models are never compared.';


--
-- Name: COLUMN fact_embeddings.dimensions; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.fact_embeddings.dimensions IS 'The vector''s width; 0 when there is none.';


--
-- Name: COLUMN fact_embeddings.chunk; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.fact_embeddings.chunk IS '0 for the whole text; from 1, a long text''s parts.';


--
-- Name: COLUMN fact_embeddings.embedding; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.fact_embeddings.embedding IS 'Of unit length; NULL if the model has none for this text.';


--
-- Name: handoffs; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.handoffs WITH (security_invoker='true') AS
 SELECT m.namespace,
    author.sender,
    addressee.recipient,
    count(*) AS message_count,
    count(DISTINCT m.thread_id) AS thread_count,
    min(m.created_at) AS first_message_at,
    max(m.created_at) AS last_message_at
   FROM pgmemory.live_messages m,
    LATERAL ( SELECT COALESCE(m.sent_from,
                CASE
                    WHEN (m.role = 'user'::text) THEN m.user_id
                    ELSE m.agent_id
                END) AS "coalesce") author(sender),
    LATERAL ( SELECT (name.name COLLATE "C") AS name
           FROM unnest(m.send_to) name(name)) addressee(recipient)
  WHERE (m.send_to <> '{}'::text[])
  GROUP BY m.namespace, author.sender, addressee.recipient;


--
-- Name: VIEW handoffs; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.handoffs IS 'Who wrote to whom: a row a pair. A message counts once for each addressee, and not at all if it is for everyone.';


--
-- Name: COLUMN handoffs.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.handoffs.namespace IS 'The tenant. Filter on it, and join on it too.';


--
-- Name: COLUMN handoffs.sender; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.handoffs.sender IS 'sent_from; or else user_id if the role is user, and agent_id if not. NULL if that is missing too.';


--
-- Name: COLUMN handoffs.recipient; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.handoffs.recipient IS 'A name in send_to.';


--
-- Name: COLUMN handoffs.message_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.handoffs.message_count IS 'The live messages from that sender to that recipient.';


--
-- Name: COLUMN handoffs.thread_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.handoffs.thread_count IS 'The threads that they are in.';


--
-- Name: COLUMN handoffs.first_message_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.handoffs.first_message_at IS 'The earliest created_at among them.';


--
-- Name: COLUMN handoffs.last_message_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.handoffs.last_message_at IS 'The latest created_at among them.';


--
-- Name: namespaces; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.namespaces (
    namespace text NOT NULL COLLATE pg_catalog."C",
    language text DEFAULT 'english'::text NOT NULL,
    message_count bigint,
    average_length double precision,
    counted_at timestamp with time zone
);


--
-- Name: TABLE namespaces; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.namespaces IS 'Settings and statistics. A namespace that has neither has no row here.';


--
-- Name: COLUMN namespaces.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.namespaces.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN namespaces.language; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.namespaces.language IS 'The text-search configuration that stems this namespace''s words.';


--
-- Name: COLUMN namespaces.message_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.namespaces.message_count IS 'Messages when word_stats was last counted.';


--
-- Name: COLUMN namespaces.average_length; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.namespaces.average_length IS 'Their mean number of distinct words.';


--
-- Name: COLUMN namespaces.counted_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.namespaces.counted_at IS 'When word_stats was last counted.';


--
-- Name: schema_version; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.schema_version (
    version_num character varying(32) NOT NULL
);


--
-- Name: TABLE schema_version; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.schema_version IS 'Alembic''s record of the migrations that have run.';


--
-- Name: COLUMN schema_version.version_num; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.schema_version.version_num IS 'The newest revision applied.';


--
-- Name: thread_stats; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.thread_stats WITH (security_invoker='true') AS
 SELECT t.namespace,
    t.id AS thread_id,
    t.title,
    t.user_id,
    t.agent_id,
    t.metadata,
    held.message_count,
    held.user_message_count,
    held.assistant_message_count,
    held.tool_call_count,
    held.character_count,
    held.first_message_at,
    held.last_message_at,
    (held.last_message_at - held.first_message_at) AS duration,
    t.created_at,
    t.updated_at
   FROM (pgmemory.threads t
     LEFT JOIN LATERAL ( SELECT count(*) AS message_count,
            count(*) FILTER (WHERE (m.role = 'user'::text)) AS user_message_count,
            count(*) FILTER (WHERE (m.role = 'assistant'::text)) AS assistant_message_count,
            COALESCE(sum(json_array_length(m.tool_calls)), (0)::bigint) AS tool_call_count,
            COALESCE(sum(length(m.content)), (0)::bigint) AS character_count,
            min(m.created_at) AS first_message_at,
            max(m.created_at) AS last_message_at
           FROM pgmemory.messages m
          WHERE ((m.namespace = t.namespace) AND (m.thread_id = t.id) AND ((m.expires_at IS NULL) OR (m.expires_at > statement_timestamp())))) held ON (true))
  WHERE (t.kind = 'conversation'::text);


--
-- Name: VIEW thread_stats; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.thread_stats IS 'A row a conversation, empty ones too, with totals over its live messages.';


--
-- Name: COLUMN thread_stats.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.namespace IS 'The tenant. Filter on it, and join on it too.';


--
-- Name: COLUMN thread_stats.thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.thread_id IS 'The thread.';


--
-- Name: COLUMN thread_stats.title; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.title IS 'A title for people.';


--
-- Name: COLUMN thread_stats.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.user_id IS 'The user who owns the thread.';


--
-- Name: COLUMN thread_stats.agent_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.agent_id IS 'The first agent that wrote to it.';


--
-- Name: COLUMN thread_stats.metadata; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.metadata IS 'The application''s own keys and values.';


--
-- Name: COLUMN thread_stats.message_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.message_count IS 'Its live messages.';


--
-- Name: COLUMN thread_stats.user_message_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.user_message_count IS 'Those whose role is user.';


--
-- Name: COLUMN thread_stats.assistant_message_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.assistant_message_count IS 'Those whose role is assistant.';


--
-- Name: COLUMN thread_stats.tool_call_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.tool_call_count IS 'The tool calls that they carry.';


--
-- Name: COLUMN thread_stats.character_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.character_count IS 'The total length of their content.';


--
-- Name: COLUMN thread_stats.first_message_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.first_message_at IS 'The earliest created_at among them.';


--
-- Name: COLUMN thread_stats.last_message_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.last_message_at IS 'The latest created_at among them.';


--
-- Name: COLUMN thread_stats.duration; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.duration IS 'From first_message_at to last_message_at.';


--
-- Name: COLUMN thread_stats.created_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.created_at IS 'When the thread was first written to; for imported history, later than first_message_at.';


--
-- Name: COLUMN thread_stats.updated_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.updated_at IS 'When a message was last added.';


--
-- Name: tool_calls; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.tool_calls WITH (security_invoker='true') AS
 WITH events AS (
         SELECT m.namespace,
            m.thread_id,
            m.seq,
            m.id,
            m.user_id,
            m.agent,
            m.created_at,
            (event.call_id COLLATE "C") AS call_id,
            event.call_number,
            event.call,
            (event.call IS NOT NULL) AS is_call
           FROM pgmemory.live_messages m,
            LATERAL ( SELECT (calls.call ->> 'id'::text) AS call_id,
                    (calls.call_number)::integer AS call_number,
                    calls.call
                   FROM json_array_elements(m.tool_calls) WITH ORDINALITY calls(call, call_number)
                UNION ALL
                 SELECT m.tool_call_id,
                    NULL::integer,
                    NULL::json
                  WHERE (m.tool_call_id IS NOT NULL)) event
          WHERE ((m.tool_calls IS NOT NULL) OR (m.tool_call_id IS NOT NULL))
        ), rounds AS (
         SELECT events.namespace,
            events.thread_id,
            events.seq,
            events.id,
            events.user_id,
            events.agent,
            events.created_at,
            events.call_id,
            events.call_number,
            events.call,
            events.is_call,
            max(events.seq) FILTER (WHERE events.is_call) OVER (PARTITION BY events.namespace, events.thread_id, events.call_id ORDER BY events.seq, events.is_call) AS round
           FROM events
        ), numbered AS (
         SELECT rounds.namespace,
            rounds.thread_id,
            rounds.seq,
            rounds.id,
            rounds.user_id,
            rounds.agent,
            rounds.created_at,
            rounds.call_id,
            rounds.call_number,
            rounds.call,
            rounds.is_call,
            rounds.round,
            row_number() OVER (PARTITION BY rounds.namespace, rounds.thread_id, rounds.call_id, rounds.round, rounds.is_call ORDER BY rounds.seq, rounds.call_number) AS nth
           FROM rounds
        ), paired AS (
         SELECT numbered.namespace,
            numbered.thread_id,
            numbered.seq,
            numbered.id,
            numbered.user_id,
            numbered.agent,
            numbered.created_at,
            numbered.call_id,
            numbered.call_number,
            numbered.call,
            numbered.is_call,
            numbered.round,
            numbered.nth,
            lead(numbered.seq) OVER pair AS result_seq,
            lead(numbered.created_at) OVER pair AS result_at
           FROM numbered
          WINDOW pair AS (PARTITION BY numbered.namespace, numbered.thread_id, numbered.call_id, numbered.round, numbered.nth ORDER BY numbered.is_call DESC)
        )
 SELECT p.namespace,
    p.thread_id,
    p.seq,
    p.id AS message_id,
    p.call_number,
    p.call_id,
    (p.call ->> 'name'::text) AS name,
    pgmemory._parsed_arguments((p.call -> 'arguments'::text)) AS arguments,
    p.agent,
    p.user_id,
    p.created_at AS called_at,
    p.result_seq,
    answer.content AS result,
    p.result_at,
    (p.result_at - p.created_at) AS delay
   FROM (paired p
     LEFT JOIN pgmemory.messages answer ON (((answer.namespace = p.namespace) AND (answer.thread_id = p.thread_id) AND (answer.seq = p.result_seq))))
  WHERE p.is_call;


--
-- Name: VIEW tool_calls; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.tool_calls IS 'A row a tool call, with the first result that answers it, if any. Filters on namespace and thread_id make it read less.';


--
-- Name: COLUMN tool_calls.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.tool_calls.namespace IS 'The tenant. Filter on it, and join on it too.';


--
-- Name: COLUMN tool_calls.thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.tool_calls.thread_id IS 'The thread.';


--
-- Name: COLUMN tool_calls.seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.tool_calls.seq IS 'The place in the thread of the message that made the call.';


--
-- Name: COLUMN tool_calls.message_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.tool_calls.message_id IS 'That message''s id.';


--
-- Name: COLUMN tool_calls.call_number; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.tool_calls.call_number IS 'The call''s place in that message, from 1.';


--
-- Name: COLUMN tool_calls.call_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.tool_calls.call_id IS 'The call''s id. It may repeat, even in one thread.';


--
-- Name: COLUMN tool_calls.name; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.tool_calls.name IS 'The tool.';


--
-- Name: COLUMN tool_calls.arguments; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.tool_calls.arguments IS 'The arguments. A string that holds a JSON object, as OpenAI sends them, is shown as that object.';


--
-- Name: COLUMN tool_calls.agent; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.tool_calls.agent IS 'The caller, as in live_messages.';


--
-- Name: COLUMN tool_calls.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.tool_calls.user_id IS 'The user that the calling message belongs to.';


--
-- Name: COLUMN tool_calls.called_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.tool_calls.called_at IS 'The created_at of the calling message.';


--
-- Name: COLUMN tool_calls.result_seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.tool_calls.result_seq IS 'The place of the result in the thread; NULL if there is no result.';


--
-- Name: COLUMN tool_calls.result; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.tool_calls.result IS 'The content of the result.';


--
-- Name: COLUMN tool_calls.result_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.tool_calls.result_at IS 'The created_at of the result.';


--
-- Name: COLUMN tool_calls.delay; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.tool_calls.delay IS 'From called_at to result_at. Zero if they were imported from a file that does not time them apart.';


--
-- Name: word_stats; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.word_stats (
    namespace text NOT NULL COLLATE pg_catalog."C",
    word text NOT NULL COLLATE pg_catalog."C",
    message_count bigint NOT NULL
);


--
-- Name: TABLE word_stats; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.word_stats IS 'Word frequencies that speed up keyword search in large namespaces. A cache.';


--
-- Name: COLUMN word_stats.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.word_stats.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN word_stats.word; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.word_stats.word IS 'A lexeme.';


--
-- Name: COLUMN word_stats.message_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.word_stats.message_count IS 'How many messages held it when counted.';


--
-- Data for Name: contexts; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.contexts (namespace, user_id, name, version, value, created_at) FROM stdin;
acme		plan	1	{"z":1,"goal":"hotel"}	2026-12-25 08:05:42.259165+00
acme		plan	2	{"basic_info":"","observation":"Three hotels","_thoughts":[],"_tool_calls":[],"_summary":"Booked one","_self_examination":""}	2026-12-25 08:05:42.263253+00
\.


--
-- Data for Name: cursors; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.cursors (namespace, thread_id, consumer, seq, lease_id, lease_until, updated_at) FROM stdin;
acme	trip	booker	1	9a873ac9-5e89-47f9-ab4f-aabc4c0932d1	\N	2026-12-25 08:05:42.246709+00
\.


--
-- Data for Name: embeddings; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.embeddings (namespace, thread_id, seq, model, dimensions, chunk, embedding) FROM stdin;
acme	trip	1	table	3	0	[1,0,0]
acme	trip	3	table	0	0	\N
acme	trip	4	table	3	0	[0,1,0]
acme	memory-storage:pm	1	table	3	0	[1,0,0]
\.


--
-- Data for Name: fact_embeddings; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.fact_embeddings (namespace, fact_id, model, dimensions, chunk, embedding) FROM stdin;
acme	01a2ac3bfce7e8c3b7c8b1e31e1956b2	table	3	0	[0.57714844,0.57714844,0.57714844]
acme	01a2ac3bfced97b1f85cc5b5955ee549	table	3	0	[0,0,1]
\.


--
-- Data for Name: facts; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.facts (namespace, id, user_id, agent_id, key, content, metadata, source_thread_id, source_message_id, source_user_id, valid_from, valid_to, created_at, expires_at, language) FROM stdin;
acme	01a2ac3bfce7e8c3b7c8b1e31e1956b2	ana	\N	home	Lives in Paris	{}	\N	\N	\N	2020-03-01 00:00:00+00	2024-06-01 00:00:00+00	2026-12-25 08:05:42.249342+00	\N	german
acme	01a2ac3bfced97b1f85cc5b5955ee549	ana	\N	home	Lives in Lisbon	{"sure": 0.9}	trip	m1	ana	2024-06-01 00:00:00+00	\N	2026-12-25 08:05:42.256615+00	\N	german
\.


--
-- Data for Name: messages; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.messages (namespace, thread_id, seq, id, role, content, cause_by, sent_from, send_to, user_id, agent_id, instruct_content, tool_calls, tool_call_id, metadata, payload, created_at, expires_at, language) FROM stdin;
acme	trip	1	m1	user	Zwei Katzen in Lissabon	UserRequirement	\N	{}	ana	planner	\N	\N	\N	{}	\N	2026-01-02 03:04:05.678901+00	\N	german
acme	trip	3	m2	assistant		Search	planner	{booker,driver}	ana	planner	{"z":1,"a":[1.5,null]}	[{"id":"c1","name":"hotels","arguments":"{\\"city\\": \\"Lisboa\\"}"}]	\N	{"n": 1000000000000000019884624838656.0, "text": "我喜欢 é"}	{"z":0,"a":1000000000000000000000000000000}	2026-01-02 03:05:00+00	\N	german
acme	trip	4	m3	tool	3 results	\N	\N	{}	bo	planner	\N	\N	c1	{}	\N	2026-01-01 00:00:00+00	2999-01-01 00:00:00+00	german
acme	memory-storage:pm	1	m1	user	Zwei Katzen in Lissabon	UserRequirement	\N	{}	ana	planner	\N	\N	\N	{}	\N	2026-01-02 03:04:05.678901+00	\N	german
\.


--
-- Data for Name: namespaces; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.namespaces (namespace, language, message_count, average_length, counted_at) FROM stdin;
acme	german	\N	\N	\N
\.


--
-- Data for Name: schema_version; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.schema_version (version_num) FROM stdin;
0001
\.


--
-- Data for Name: threads; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.threads (namespace, id, user_id, agent_id, title, metadata, last_seq, created_at, updated_at) FROM stdin;
acme	trip	ana	planner	Lisbon	{"budget": 900}	5	2026-12-25 08:05:42.217445+00	2026-12-25 08:05:42.23752+00
acme	memory-storage:pm	\N	\N	\N	{}	1	2026-12-25 08:05:42.266519+00	2026-12-25 08:05:42.266519+00
\.


--
-- Data for Name: word_stats; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.word_stats (namespace, word, message_count) FROM stdin;
\.


--
-- Name: contexts contexts_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.contexts
    ADD CONSTRAINT contexts_pkey PRIMARY KEY (namespace, user_id, name, version);


--
-- Name: cursors cursors_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.cursors
    ADD CONSTRAINT cursors_pkey PRIMARY KEY (namespace, thread_id, consumer);


--
-- Name: embeddings embeddings_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.embeddings
    ADD CONSTRAINT embeddings_pkey PRIMARY KEY (namespace, thread_id, seq, model, dimensions, chunk);


--
-- Name: fact_embeddings fact_embeddings_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.fact_embeddings
    ADD CONSTRAINT fact_embeddings_pkey PRIMARY KEY (namespace, fact_id, model, dimensions, chunk);


--
-- Name: facts facts_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.facts
    ADD CONSTRAINT facts_pkey PRIMARY KEY (namespace, id);


--
-- Name: messages messages_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (namespace, thread_id, seq);


--
-- Name: namespaces namespaces_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.namespaces
    ADD CONSTRAINT namespaces_pkey PRIMARY KEY (namespace);


--
-- Name: schema_version schema_version_pkc; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.schema_version
    ADD CONSTRAINT schema_version_pkc PRIMARY KEY (version_num);


--
-- Name: threads threads_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.threads
    ADD CONSTRAINT threads_pkey PRIMARY KEY (namespace, id);


--
-- Name: word_stats word_stats_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.word_stats
    ADD CONSTRAINT word_stats_pkey PRIMARY KEY (namespace, word);


--
-- Name: facts_by_agent; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX facts_by_agent ON pgmemory.facts USING btree (namespace, agent_id, key) WHERE (agent_id IS NOT NULL);


--
-- Name: facts_by_expiry; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX facts_by_expiry ON pgmemory.facts USING btree (namespace, expires_at) WHERE (expires_at IS NOT NULL);


--
-- Name: facts_by_user; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX facts_by_user ON pgmemory.facts USING btree (namespace, user_id, key) WHERE (user_id IS NOT NULL);


--
-- Name: facts_one_current; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE UNIQUE INDEX facts_one_current ON pgmemory.facts USING btree (namespace, user_id, agent_id, key) NULLS NOT DISTINCT WHERE ((key IS NOT NULL) AND (valid_to IS NULL));


--
-- Name: messages_by_action; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX messages_by_action ON pgmemory.messages USING btree (namespace, cause_by) WHERE (cause_by IS NOT NULL);


--
-- Name: messages_by_agent; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX messages_by_agent ON pgmemory.messages USING btree (namespace, agent_id) WHERE (agent_id IS NOT NULL);


--
-- Name: messages_by_expiry; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX messages_by_expiry ON pgmemory.messages USING btree (namespace, expires_at) WHERE (expires_at IS NOT NULL);


--
-- Name: messages_by_id; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE UNIQUE INDEX messages_by_id ON pgmemory.messages USING btree (id, namespace COLLATE "POSIX", thread_id COLLATE "POSIX");


--
-- Name: messages_by_metadata; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX messages_by_metadata ON pgmemory.messages USING gin (jsonb_set('{}'::jsonb, ARRAY[namespace], metadata) jsonb_path_ops) WITH (gin_pending_list_limit='128') WHERE (metadata <> '{}'::jsonb);


--
-- Name: messages_by_role; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX messages_by_role ON pgmemory.messages USING btree (namespace, role) WHERE (role <> ALL (ARRAY['user'::text, 'assistant'::text]));


--
-- Name: messages_by_sender; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX messages_by_sender ON pgmemory.messages USING btree (namespace, sent_from) WHERE (sent_from IS NOT NULL);


--
-- Name: messages_by_time; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX messages_by_time ON pgmemory.messages USING btree (namespace, created_at, thread_id, seq) WHERE (NOT starts_with(thread_id, 'memory-storage:'::text));


--
-- Name: messages_by_user; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX messages_by_user ON pgmemory.messages USING btree (namespace, user_id, created_at) WHERE (user_id IS NOT NULL);


--
-- Name: messages_by_word; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX messages_by_word ON pgmemory.messages USING gin (lexemes) WITH (gin_pending_list_limit='1024');


--
-- Name: threads_by_user; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX threads_by_user ON pgmemory.threads USING btree (namespace, user_id) WHERE (user_id IS NOT NULL);


--
-- Name: cursors cursors_thread_fkey; Type: FK CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.cursors
    ADD CONSTRAINT cursors_thread_fkey FOREIGN KEY (namespace, thread_id) REFERENCES pgmemory.threads(namespace, id) ON DELETE CASCADE;


--
-- Name: embeddings embeddings_message_fkey; Type: FK CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.embeddings
    ADD CONSTRAINT embeddings_message_fkey FOREIGN KEY (namespace, thread_id, seq) REFERENCES pgmemory.messages(namespace, thread_id, seq) ON DELETE CASCADE;


--
-- Name: fact_embeddings fact_embeddings_fact_fkey; Type: FK CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.fact_embeddings
    ADD CONSTRAINT fact_embeddings_fact_fkey FOREIGN KEY (namespace, fact_id) REFERENCES pgmemory.facts(namespace, id) ON DELETE CASCADE;


--
-- Name: messages messages_thread_fkey; Type: FK CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.messages
    ADD CONSTRAINT messages_thread_fkey FOREIGN KEY (namespace, thread_id) REFERENCES pgmemory.threads(namespace, id) ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--

\unrestrict pgmemory

