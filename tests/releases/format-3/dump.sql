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
-- Name: _agent(text, text, text, text); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._agent(role text, sent_from text, user_id text, agent_id text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE role WHEN 'user'::text THEN NULLIF(sent_from, user_id) WHEN 'tool'::text THEN NULL::text ELSE COALESCE(sent_from, agent_id) END;


--
-- Name: FUNCTION _agent(role text, sent_from text, user_id text, agent_id text); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._agent(role text, sent_from text, user_id text, agent_id text) IS 'A message''s agent, as live_messages has it.';


--
-- Name: _anyone(); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._anyone() RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN repeat('*'::text, 513);


--
-- Name: FUNCTION _anyone(); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._anyone() IS 'The default of an argument that names a user, so that NULL can differ from leaving it out. It is too long to be an id.';


--
-- Name: _idf(double precision, double precision); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._idf(document_frequency double precision, documents double precision) RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ln(((1)::double precision + ((GREATEST((documents - document_frequency), (0)::double precision) + (0.5)::double precision) / (document_frequency + (0.5)::double precision))));


--
-- Name: FUNCTION _idf(document_frequency double precision, documents double precision); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._idf(document_frequency double precision, documents double precision) IS 'BM25''s inverse document frequency: how rare a term is.';


--
-- Name: _bm25(double precision, double precision, double precision, double precision, double precision); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._bm25(term_frequency double precision, document_frequency double precision, documents double precision, length double precision, average_length double precision) RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (((pgmemory._idf(document_frequency, documents) * term_frequency) * (3)::double precision) / (term_frequency + ((2)::double precision * ((0.1)::double precision + (((0.9)::double precision * length) / GREATEST(average_length, (1)::double precision))))));


--
-- Name: FUNCTION _bm25(term_frequency double precision, document_frequency double precision, documents double precision, length double precision, average_length double precision); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._bm25(term_frequency double precision, document_frequency double precision, documents double precision, length double precision, average_length double precision) IS 'One term''s share of a BM25 score, for keyword_search and for Python''s search.';


--
-- Name: _tokens(jsonb); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._tokens(count jsonb) RETURNS numeric
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN ((count >= '0'::jsonb) AND (count <= '1000000000'::jsonb)) THEN (count)::numeric ELSE NULL::numeric END;


--
-- Name: FUNCTION _tokens(count jsonb); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._tokens(count jsonb) IS 'A count in a message''s usage; NULL if it is no number from 0 to a billion.';


--
-- Name: _cached_tokens(jsonb); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._cached_tokens(usage jsonb) RETURNS numeric
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN pgmemory._tokens(COALESCE((usage #> '{input_tokens_details,cached_tokens}'::text[]), (usage #> '{prompt_tokens_details,cached_tokens}'::text[]), (usage -> 'cache_read_input_tokens'::text), (usage #> '{input_token_details,cache_read}'::text[]), (usage -> 'cached_tokens'::text), (usage -> 'cache_read_tokens'::text), (usage -> 'cached_content_token_count'::text), (usage -> 'cachedContentTokenCount'::text), (usage -> 'cacheReadInputTokens'::text), (usage #> '{inputTokenDetails,cacheReadTokens}'::text[]), (usage -> 'cachedInputTokens'::text)));


--
-- Name: FUNCTION _cached_tokens(usage jsonb); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._cached_tokens(usage jsonb) IS 'The input tokens that came from a cache, under any provider''s names.';


--
-- Name: _checked_interval(interval, text, boolean); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._checked_interval(value interval, what text, may_be_zero boolean DEFAULT false) RETURNS interval
    LANGUAGE plpgsql IMMUTABLE
    AS $$
DECLARE
    seconds CONSTANT numeric := extract(epoch FROM value);
BEGIN
    IF (seconds BETWEEN 0 AND 1000 * 365.25 * 86400 AND (seconds > 0 OR may_be_zero)) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = format('%s must be a positive interval, 1,000 years at most', what);
    END IF;
    RETURN pg_catalog.make_interval(secs => seconds);
END
$$;


--
-- Name: FUNCTION _checked_interval(value interval, what text, may_be_zero boolean); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._checked_interval(value interval, what text, may_be_zero boolean) IS 'Internal: the interval in seconds, whose length no time zone changes; or an error.';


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
-- Name: _checked_usage(jsonb); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._checked_usage(usage jsonb) RETURNS jsonb
    LANGUAGE plpgsql IMMUTABLE STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
BEGIN
    IF usage <> '{}' AND (
        SELECT bool_and((usage -> key)::text ~ '^([0-9]{1,9}|1000000000)$')
        FROM unnest('{input_tokens, output_tokens, prompt_tokens, completion_tokens,
                      inputTokens, outputTokens, promptTokens, completionTokens,
                      prompt_token_count, candidates_token_count, promptTokenCount, candidatesTokenCount}'::text[]) AS key
        WHERE usage -> key <> 'null'
    ) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'usage must hold whole numbers of tokens, such as {"input_tokens": 120, "output_tokens": 8}';
    END IF;
    RETURN nullif(usage, '{}');
END
$_$;


--
-- Name: FUNCTION _checked_usage(usage jsonb); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._checked_usage(usage jsonb) IS 'Internal, for add_message: the usage, NULL for none, or an error.';


--
-- Name: _copy_fact(text, text, timestamp with time zone); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._copy_fact(tenant text, original text, ends timestamp with time zone) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    copy_id CONSTANT text := replace(gen_random_uuid()::text, '-', '');
BEGIN
    INSERT INTO pgmemory.facts (
        namespace, id, user_id, agent_id, application_id, key, chain_id, content, metadata, pinned, language,
        valid_from, valid_to, created_at, needs_vector, space_id, visitor_thread_id, by_operator)
    SELECT f.namespace, copy_id, f.user_id, f.agent_id, f.application_id, f.key, f.chain_id, f.content, f.metadata,
           f.pinned, f.language, f.valid_from, ends, f.created_at, f.needs_vector, f.space_id, f.visitor_thread_id,
           f.by_operator
    FROM pgmemory.facts AS f WHERE f.namespace = tenant AND f.id = original COLLATE "C";
    INSERT INTO pgmemory.fact_embeddings (namespace, fact_id, model, dimensions, chunk, embedding)
    SELECT e.namespace, copy_id, e.model, e.dimensions, e.chunk, e.embedding
    FROM pgmemory.fact_embeddings AS e WHERE e.namespace = tenant AND e.fact_id = original COLLATE "C";
    RETURN copy_id;
END
$$;


--
-- Name: FUNCTION _copy_fact(tenant text, original text, ends timestamp with time zone); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._copy_fact(tenant text, original text, ends timestamp with time zone) IS 'A second row for a fact, with its vectors and no assertions, for _rechain to place.';


--
-- Name: _copy_filters(); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._copy_filters() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
DECLARE
    m record;
BEGIN
    IF (OLD.namespace, OLD.thread_id, OLD.seq) = (NEW.namespace, NEW.thread_id, NEW.seq) THEN
        SELECT user_id, space_id, agent_id, role, cause_by, metadata INTO m FROM pgmemory.messages
        WHERE namespace = NEW.namespace AND thread_id = NEW.thread_id AND seq = NEW.seq;
    ELSE
        -- Whoever is changing the message cannot see a vector that is new to it, so one of the two has to wait.
        SELECT user_id, space_id, agent_id, role, cause_by, metadata INTO m FROM pgmemory.messages
        WHERE namespace = NEW.namespace AND thread_id = NEW.thread_id AND seq = NEW.seq FOR SHARE;
    END IF;
    NEW.user_hash := CASE WHEN FOUND THEN pgmemory._filter_hash(m.user_id) END;
    NEW.space_hash := pgmemory._filter_hash(m.space_id);
    NEW.agent_hash := pgmemory._filter_hash(m.agent_id);
    NEW.role_hash := pgmemory._filter_hash(m.role);
    NEW.action_hash := pgmemory._filter_hash(m.cause_by);
    NEW.metadata_hashes := CASE WHEN m.metadata <> '{}' THEN pgmemory._metadata_hashes(NEW.namespace, m.metadata) END;
    RETURN NEW;
END
$$;


--
-- Name: FUNCTION _copy_filters(); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._copy_filters() IS 'Takes a vector''s hashes from its message, whatever was written for them.';


--
-- Name: _copy_owner(); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._copy_owner() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
BEGIN
    SELECT m.user_id, m.space_id INTO NEW.user_id, NEW.space_id FROM pgmemory.messages AS m
    WHERE m.namespace = NEW.namespace AND m.thread_id = NEW.thread_id AND m.seq = NEW.seq;
    RETURN NEW;
END
$$;


--
-- Name: FUNCTION _copy_owner(); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._copy_owner() IS 'Gives a delivery its message''s user and space.';


--
-- Name: _elapsed(timestamp with time zone, timestamp with time zone); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._elapsed(since timestamp with time zone, until timestamp with time zone) RETURNS interval
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN ((until - since) >= '00:00:00.001'::interval) THEN (until - since) ELSE NULL::interval END;


--
-- Name: FUNCTION _elapsed(since timestamp with time zone, until timestamp with time zone); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._elapsed(since timestamp with time zone, until timestamp with time zone) IS 'The time between two messages. NULL under a millisecond: they were stamped together, so it is not known.';


--
-- Name: _facts_lock(text, text, text, text); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._facts_lock(tenant text, of_user text, of_space text, of_visitor text) RETURNS bigint
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN hashtextextended((json_build_array('facts', tenant, of_user, of_space, of_visitor))::text, (0)::bigint);


--
-- Name: FUNCTION _facts_lock(tenant text, of_user text, of_space text, of_visitor text); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._facts_lock(tenant text, of_user text, of_space text, of_visitor text) IS 'The key of the advisory lock on an owner''s facts; with three empty strings, on all of the namespace''s. remember takes both shared. What changes several chains takes the owner''s exclusively.';


--
-- Name: _filter_hash(text); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._filter_hash(value text) RETURNS integer
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN COALESCE((((('x'::text || encode(substr(sha256(convert_to(value, 'UTF8'::name)), 1, 4), 'hex'::text)))::bit(32))::integer | 1), 0);


--
-- Name: FUNCTION _filter_hash(value text); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._filter_hash(value text) IS 'What embeddings has for a user, a space, an agent, a role or an action. It is 0 for NULL, and otherwise odd.';


--
-- Name: _follow_filters(); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._follow_filters() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
BEGIN
    UPDATE pgmemory.embeddings SET user_hash = NULL WHERE namespace = NEW.namespace AND thread_id = NEW.thread_id AND seq = NEW.seq;
    RETURN NULL;
END
$$;


--
-- Name: FUNCTION _follow_filters(); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._follow_filters() IS 'Has the hashes of a message''s vectors filled in again.';


--
-- Name: _follow_task(); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._follow_task() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
BEGIN
    IF (OLD.user_id, OLD.space_id) IS DISTINCT FROM (NEW.user_id, NEW.space_id) THEN
        UPDATE pgmemory.deliveries SET user_id = NEW.user_id, space_id = NEW.space_id
        WHERE namespace = NEW.namespace AND thread_id = NEW.thread_id AND seq = NEW.seq;
    END IF;
    IF (OLD.content, OLD.parts::text, OLD.instruct_content::text, OLD.tool_calls::text, OLD.payload::text) IS DISTINCT FROM
       (NEW.content, NEW.parts::text, NEW.instruct_content::text, NEW.tool_calls::text, NEW.payload::text) THEN
        -- A claim holds it by its lease_id, and a batch of consume by a backoff of 0.
        UPDATE pgmemory.deliveries
        SET lease_id = NULL, lease_until = least(lease_until, statement_timestamp()),
            backoff = CASE WHEN lease_id IS NOT NULL THEN backoff END,
            error = CASE WHEN lease_id IS NULL THEN error ELSE 'It was edited while a worker had it.' END
        WHERE namespace = NEW.namespace AND thread_id = NEW.thread_id AND seq = NEW.seq AND (lease_id IS NOT NULL OR backoff = '0');
    END IF;
    RETURN NULL;
END
$$;


--
-- Name: FUNCTION _follow_task(); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._follow_task() IS 'Keeps a delivery''s owner in step, and fails the attempt of a worker that has an old text.';


--
-- Name: _forget_fact_vectors(); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._forget_fact_vectors() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    DELETE FROM pgmemory.fact_embeddings WHERE namespace = NEW.namespace AND fact_id = NEW.id;
    NEW.needs_vector := true;
    RETURN NEW;
END
$$;


--
-- Name: FUNCTION _forget_fact_vectors(); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._forget_fact_vectors() IS 'Deletes the vectors of a fact whose text has changed.';


--
-- Name: _forget_message_vectors(); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._forget_message_vectors() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    DELETE FROM pgmemory.embeddings WHERE namespace = NEW.namespace AND thread_id = NEW.thread_id AND seq = NEW.seq;
    UPDATE pgmemory.threads SET embedded_through = least(embedded_through, NEW.seq - 1)
    WHERE namespace = NEW.namespace AND id = NEW.thread_id;
    RETURN NULL;
END
$$;


--
-- Name: FUNCTION _forget_message_vectors(); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._forget_message_vectors() IS 'Deletes the vectors of a message whose text has changed.';


--
-- Name: _forget_parts(); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._forget_parts() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    NEW.parts := NULL;
    RETURN NEW;
END
$$;


--
-- Name: FUNCTION _forget_parts(); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._forget_parts() IS 'Keeps a text that SQL replaces from living on in the parts, which a prompt sends.';


--
-- Name: _forget_signature(); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._forget_signature() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    NEW.signature := NULL;
    RETURN NEW;
END
$$;


--
-- Name: FUNCTION _forget_signature(); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._forget_signature() IS 'Keeps a vector that SQL replaces from hiding behind its old signature.';


--
-- Name: _index_fact(); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._index_fact() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    NEW.lexemes := pgmemory.lexemes(NEW.content || coalesce(' ' || NEW.key, ''), NEW.language);
    RETURN NEW;
END
$$;


--
-- Name: FUNCTION _index_fact(); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._index_fact() IS 'Keeps facts.lexemes in step with the text and the key.';


--
-- Name: _index_message(); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._index_message() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    NEW.lexemes := CASE WHEN starts_with(NEW.thread_id, 'memory-storage:~items.') THEN ''
                        WHEN NEW.tool_calls IS NULL THEN pgmemory.lexemes(NEW.content, NEW.language)
                        ELSE pgmemory._message_lexemes(NEW.content, NEW.tool_calls, NEW.language) END;
    RETURN NEW;
END
$$;


--
-- Name: FUNCTION _index_message(); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._index_message() IS 'Keeps messages.lexemes in step with the text and the tool calls.';


--
-- Name: _input_tokens(jsonb); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._input_tokens(usage jsonb) RETURNS numeric
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN COALESCE(pgmemory._tokens(COALESCE((usage -> 'prompt_tokens'::text), (usage -> 'promptTokens'::text))), ((pgmemory._tokens((usage -> 'input_tokens'::text)) + COALESCE(pgmemory._tokens((usage -> 'cache_read_input_tokens'::text)), (0)::numeric)) + COALESCE(pgmemory._tokens((usage -> 'cache_creation_input_tokens'::text)), (0)::numeric)), ((pgmemory._tokens((usage -> 'inputTokens'::text)) + COALESCE(pgmemory._tokens((usage -> 'cacheReadInputTokens'::text)), (0)::numeric)) + COALESCE(pgmemory._tokens((usage -> 'cacheWriteInputTokens'::text)), (0)::numeric)), (pgmemory._tokens(COALESCE((usage -> 'prompt_token_count'::text), (usage -> 'promptTokenCount'::text))) + COALESCE(pgmemory._tokens(COALESCE((usage -> 'tool_use_prompt_token_count'::text), (usage -> 'toolUsePromptTokenCount'::text))), (0)::numeric)));


--
-- Name: FUNCTION _input_tokens(usage jsonb); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._input_tokens(usage jsonb) IS 'All the tokens that a model read, cached or not, under any provider''s names.';


--
-- Name: _instant(jsonb); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._instant(value jsonb) RETURNS timestamp with time zone
    LANGUAGE plpgsql IMMUTABLE STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET "TimeZone" TO 'UTC'
    AS $_$
BEGIN
    IF value #>> '{}' !~ '^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9:.]+(Z|[-+][0-9:]+)?)?$' THEN
        RETURN NULL;
    END IF;
    RETURN (value #>> '{}')::timestamptz;
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END
$_$;


--
-- Name: FUNCTION _instant(value jsonb); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._instant(value jsonb) IS 'The time that an ISO 8601 string names, in UTC if it has no offset; else NULL.';


--
-- Name: _is_shown(text); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._is_shown(tenant text) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN (((tenant COLLATE "C") >= COALESCE(current_setting('pgmemory.namespace'::text, true), ''::text)) AND ((tenant COLLATE "C") <= COALESCE(NULLIF(current_setting('pgmemory.namespace'::text, true), ''::text), repeat('􏿿'::text, 129))));


--
-- Name: FUNCTION _is_shown(tenant text); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._is_shown(tenant text) IS 'Whether the views show a namespace: the one that the setting pgmemory.namespace names or, with none, any.';


--
-- Name: _is_unclaimed(text, text); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._is_unclaimed(tenant text, thread text) RETURNS boolean
    LANGUAGE plpgsql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    AS $$
BEGIN
    PERFORM FROM pgmemory.messages AS m WHERE m.namespace = tenant COLLATE "C" AND m.thread_id = thread COLLATE "C"
      AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp()) LIMIT 1;
    IF NOT FOUND THEN
        PERFORM FROM pgmemory.facts AS f WHERE f.namespace = tenant COLLATE "C" AND f.visitor_thread_id = thread COLLATE "C" LIMIT 1;
    END IF;
    RETURN NOT FOUND;
END
$$;


--
-- Name: FUNCTION _is_unclaimed(tenant text, thread text); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._is_unclaimed(tenant text, thread text) IS 'Whether a thread holds no live message and no visitor''s fact, so that taking it gives nothing away.';


--
-- Name: _keep_usage(); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._keep_usage() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        DELETE FROM pgmemory.past_usage
        WHERE namespace = NEW.namespace AND digest = pgmemory._usage_digest(NEW.thread_id, NEW.id, NEW.created_at, NEW.usage);
    ELSE
        INSERT INTO pgmemory.past_usage (
            namespace, digest, day, user_id, space_id, agent, model, input_tokens, output_tokens, cached_tokens)
        VALUES (
            OLD.namespace, pgmemory._usage_digest(OLD.thread_id, OLD.id, OLD.created_at, OLD.usage),
            (OLD.created_at AT TIME ZONE 'UTC')::date, OLD.user_id, OLD.space_id,
            pgmemory._agent(OLD.role, OLD.sent_from, OLD.user_id, OLD.agent_id), OLD.model,
            coalesce(pgmemory._input_tokens(OLD.usage), 0), coalesce(pgmemory._output_tokens(OLD.usage), 0),
            coalesce(pgmemory._cached_tokens(OLD.usage), 0))
        ON CONFLICT DO NOTHING;
    END IF;
    RETURN NULL;
END
$$;


--
-- Name: FUNCTION _keep_usage(); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._keep_usage() IS 'Fills past_usage, however a message is deleted, and takes out one that is stored again.';


--
-- Name: _message_lexemes(text, json, text); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._message_lexemes(content text, tool_calls json, language text) RETURNS tsvector
    LANGUAGE plpgsql IMMUTABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    -- Where JSON has \n before a word, the n would become part of that word.
    RETURN pgmemory.lexemes(concat_ws(' ', content, (
        SELECT regexp_replace(string_agg(concat_ws(' ', call ->> 'name', pgmemory._parsed_arguments(call -> 'arguments')), ' '),
                              '\\[\\bfnrt]', ' ', 'g')
        FROM json_array_elements(tool_calls) AS call)), language);
EXCEPTION WHEN data_exception THEN
    RETURN pgmemory.lexemes(content, language);  -- SQL wrote something else than a list of calls.
END
$$;


--
-- Name: FUNCTION _message_lexemes(content text, tool_calls json, language text); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._message_lexemes(content text, tool_calls json, language text) IS 'The searchable words of a message that has tool calls.';


--
-- Name: _metadata_hashes(text, jsonb); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._metadata_hashes(tenant text, metadata jsonb) RETURNS integer[]
    LANGUAGE plpgsql STABLE PARALLEL SAFE
    AS $$
BEGIN
    RETURN (SELECT array_agg(hash ORDER BY hash) FROM (
        SELECT pgmemory._filter_hash(concat_ws(' ', tenant, key,
                   CASE jsonb_typeof(value) WHEN 'number' THEN trunc(value::numeric)::text ELSE value #>> '{}' END)) AS hash
        FROM jsonb_each(CASE jsonb_typeof(metadata) WHEN 'object' THEN metadata END)
        WHERE jsonb_typeof(value) IN ('string', 'number', 'boolean')) AS hashes);
END
$$;


--
-- Name: FUNCTION _metadata_hashes(tenant text, metadata jsonb); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._metadata_hashes(tenant text, metadata jsonb) IS 'What embeddings has for metadata: a hash of each key that has a string, a number or a boolean, with that value.';


--
-- Name: _note_edit(); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._note_edit() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    NEW.is_edited := true;
    RETURN NEW;
END
$$;


--
-- Name: FUNCTION _note_edit(); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._note_edit() IS 'Keeps a client that sends its conversation again from undoing a redaction.';


--
-- Name: _note_lost_vector(); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._note_lost_vector() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE pgmemory.threads SET embedded_through = OLD.seq - 1
    WHERE namespace = OLD.namespace AND id = OLD.thread_id AND embedded_through >= OLD.seq
      AND starts_with(embedded_with, OLD.model || ' ');
    RETURN NULL;
END
$$;


--
-- Name: FUNCTION _note_lost_vector(); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._note_lost_vector() IS 'Makes a message whose vector was deleted part of the backlog again.';


--
-- Name: _note_progress(); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._note_progress() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    NEW.caught_up_with := CASE WHEN NEW.last_seq = 0 THEN NULL
                               WHEN NEW.embedded_through >= NEW.last_seq THEN coalesce(NEW.embedded_with, '') ELSE '' END;
    RETURN NEW;
END
$$;


--
-- Name: FUNCTION _note_progress(); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._note_progress() IS 'Keeps threads.caught_up_with true, whoever appends.';


--
-- Name: _note_removal(); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._note_removal() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO pgmemory.removed_messages (namespace, digest)
    VALUES (OLD.namespace, pgmemory._removal_digest(OLD.thread_id, OLD.id)) ON CONFLICT DO NOTHING;
    RETURN NULL;
END
$$;


--
-- Name: FUNCTION _note_removal(); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._note_removal() IS 'Fills removed_messages, however a message is deleted.';


--
-- Name: _note_unlearned(); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._note_unlearned() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    NEW.learn_from := OLD.last_seq + 1;
    RETURN NEW;
END
$$;


--
-- Name: FUNCTION _note_unlearned(); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._note_unlearned() IS 'Keeps threads.learn_from true, whoever appends.';


--
-- Name: _open_chain(text, text, text, text, text, text, text[], text[], timestamp with time zone, boolean); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._open_chain(tenant text, of_user text, of_space text, of_visitor text, of_agent text, of_application text, keys text[], ids text[], since timestamp with time zone, is_exclusive boolean) RETURNS text[]
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_custom_plan'
    AS $$
DECLARE
    texts CONSTANT text[] := ARRAY(
        SELECT f.content FROM pgmemory.facts AS f
        WHERE f.namespace = tenant AND f.id = ANY (ids COLLATE "C") AND f.key IS NULL AND f.chain_id IS NULL);
    locked text[] := '{}';
    chains text[] := '{}';
    members text[];
    name text;
BEGIN
    LOOP
        -- What was superseded before `since` cannot change, unless it is being joined to a chain.
        SELECT array_agg(f.id) FILTER (WHERE f.valid_to IS NULL OR f.valid_to >= since),
               array_agg(DISTINCT f.chain_id) FILTER (WHERE f.chain_id IS NOT NULL)
        INTO members, chains
        FROM pgmemory.facts AS f
        WHERE f.namespace = tenant
          AND (f.user_id = of_user COLLATE "C" OR f.user_id IS NULL AND of_user IS NULL)
          AND (f.space_id = of_space COLLATE "C" OR f.space_id IS NULL AND of_space IS NULL)
          AND (f.visitor_thread_id = of_visitor COLLATE "C" OR f.visitor_thread_id IS NULL AND of_visitor IS NULL)
          AND (f.agent_id = of_agent COLLATE "C" OR f.agent_id IS NULL AND of_agent IS NULL)
          AND f.application_id IS NOT DISTINCT FROM of_application COLLATE "C"
          AND (cardinality(keys) > 0 AND f.key = ANY (keys COLLATE "C") OR cardinality(ids) > 0 AND f.id = ANY (ids COLLATE "C")
               OR cardinality(texts) > 0 AND f.key IS NULL AND f.chain_id IS NULL AND f.content = ANY (texts)
               OR cardinality(locked) > 0 AND f.chain_id = ANY (locked COLLATE "C"));
        EXIT WHEN coalesce(chains, '{}') <@ locked;
        IF NOT is_exclusive THEN
            FOREACH name IN ARRAY chains LOOP
                PERFORM pg_advisory_xact_lock(hashtextextended(json_build_array('chain', tenant, name)::text, 0));
            END LOOP;
        END IF;
        locked := locked || chains;
    END LOOP;
    IF members IS NULL THEN
        RETURN '{}';
    END IF;

    -- The row locks keep out the sweep of expired facts. A fact that has no assertion, as after a plain INSERT, gets one.
    members := ARRAY(SELECT f.id FROM pgmemory.facts AS f
                     WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C") ORDER BY f.id FOR UPDATE);
    INSERT INTO pgmemory.assertions (
        namespace, fact_id, id, said_at, lasts_until, source_thread_id, source_message_id, source_user_id, created_at,
        author_id, metadata)
    SELECT f.namespace, f.id, f.id, f.valid_from, f.expires_at, f.source_thread_id, f.source_message_id,
           f.source_user_id, f.created_at, CASE WHEN f.space_id IS NOT NULL THEN f.source_user_id END, f.metadata
    FROM pgmemory.facts AS f
    WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C")
      AND NOT EXISTS (SELECT 1 FROM pgmemory.assertions AS a
                      WHERE a.namespace = tenant AND a.namespace = f.namespace AND a.fact_id = f.id OFFSET 0);
    RETURN members;
END
$$;


--
-- Name: FUNCTION _open_chain(tenant text, of_user text, of_space text, of_visitor text, of_agent text, of_application text, keys text[], ids text[], since timestamp with time zone, is_exclusive boolean); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._open_chain(tenant text, of_user text, of_space text, of_visitor text, of_agent text, of_application text, keys text[], ids text[], since timestamp with time zone, is_exclusive boolean) IS 'Locks the chains of these keys and of these facts, and gives the ids of their facts that held at `since` or later. The caller holds _facts_lock: exclusively, or else together with a lock on each key and keyless text.';


--
-- Name: _output_tokens(jsonb); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._output_tokens(usage jsonb) RETURNS numeric
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN COALESCE(pgmemory._tokens(COALESCE((usage -> 'completion_tokens'::text), (usage -> 'completionTokens'::text))), pgmemory._tokens(COALESCE((usage -> 'output_tokens'::text), (usage -> 'outputTokens'::text))), CASE WHEN (usage ?| '{prompt_token_count,promptTokenCount,candidates_token_count,candidatesTokenCount}'::text[]) THEN GREATEST(pgmemory._tokens(COALESCE((usage -> 'candidates_token_count'::text), (usage -> 'candidatesTokenCount'::text))), COALESCE((pgmemory._tokens(COALESCE((usage -> 'total_token_count'::text), (usage -> 'totalTokenCount'::text))) - pgmemory._input_tokens(usage)), (COALESCE(pgmemory._tokens(COALESCE((usage -> 'candidates_token_count'::text), (usage -> 'candidatesTokenCount'::text))), (0)::numeric) + COALESCE(pgmemory._tokens(COALESCE((usage -> 'thoughts_token_count'::text), (usage -> 'thoughtsTokenCount'::text))), (0)::numeric))), (0)::numeric) ELSE NULL::numeric END);


--
-- Name: FUNCTION _output_tokens(usage jsonb); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._output_tokens(usage jsonb) IS 'The tokens that a model wrote, under any provider''s names.';


--
-- Name: _owns_thread(text, text, text, text[], boolean); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._owns_thread(tenant text, thread text, of_user text, in_spaces text[], ownerless boolean) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    AS $$
DECLARE
    held record;
BEGIN
    SELECT t.user_id, t.space_id INTO held FROM pgmemory.threads AS t
    WHERE t.namespace = tenant COLLATE "C" AND t.id = thread COLLATE "C";
    IF NOT FOUND THEN
        RETURN false;
    ELSIF pgmemory._reaches(held.user_id, held.space_id, of_user, in_spaces, ownerless) THEN
        RETURN true;
    ELSIF num_nonnulls(held.user_id, held.space_id) = 0 AND pgmemory._is_unclaimed(tenant, thread) THEN
        RETURN false;
    END IF;
    RETURN pgmemory._refuse_thread(thread, held.user_id, held.space_id, of_user, in_spaces);
END
$$;


--
-- Name: FUNCTION _owns_thread(tenant text, thread text, of_user text, in_spaces text[], ownerless boolean); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._owns_thread(tenant text, thread text, of_user text, in_spaces text[], ownerless boolean) IS 'True if the caller reaches the thread, false if it is missing or is free to take, and otherwise an error.';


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
-- Name: _reaches(text, text, text, text[], boolean); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._reaches(user_id text, space_id text, of_user text, in_spaces text[], ownerless boolean) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN ownerless THEN ((user_id IS NULL) AND (space_id IS NULL)) WHEN (of_user IS NULL) THEN false WHEN ((of_user = pgmemory._anyone()) AND (in_spaces = ARRAY[pgmemory._anyone()])) THEN true ELSE ((user_id = (NULLIF(of_user, pgmemory._anyone()) COLLATE "C")) OR (space_id = ANY ((NULLIF(in_spaces, ARRAY[pgmemory._anyone()]) COLLATE "C")))) END;


--
-- Name: FUNCTION _reaches(user_id text, space_id text, of_user text, in_spaces text[], ownerless boolean); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._reaches(user_id text, space_id text, of_user text, in_spaces text[], ownerless boolean) IS 'Whether a caller reaches a row of this user and space: the user''s and the spaces'', every row if both are left out, or with ownerless those that have neither. NULL means no.';


--
-- Name: _read_receipt(text); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._read_receipt(receipt text, OUT lease_id uuid, OUT seq bigint, OUT consumer text, OUT thread_id text) RETURNS record
    LANGUAGE plpgsql IMMUTABLE
    AS $$
DECLARE
    rest text;
BEGIN
    IF receipt IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'receipt must be the one that claim gave, not NULL';
    ELSIF receipt ~ '^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}:[0-9]{1,18}:[0-9]{1,3}:' THEN
        lease_id := left(receipt, 36);
        seq := split_part(receipt, ':', 2);
        rest := substr(receipt, 40 + length(split_part(receipt, ':', 2) || split_part(receipt, ':', 3)));
        consumer := left(rest, split_part(receipt, ':', 3)::integer);
        thread_id := substr(rest, length(consumer) + 1);
    END IF;
END
$$;


--
-- Name: FUNCTION _read_receipt(receipt text, OUT lease_id uuid, OUT seq bigint, OUT consumer text, OUT thread_id text); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._read_receipt(receipt text, OUT lease_id uuid, OUT seq bigint, OUT consumer text, OUT thread_id text) IS 'Internal: the lease and the key that a receipt names; NULLs if it is none of ours.';


--
-- Name: _rechain(text, text[]); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._rechain(tenant text, members text[]) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    run record;
    other record;
    kept text[] := '{}';
    keeper text;
    current_id text;
BEGIN
    -- Where `replaces` has joined two keys, each keeps its own intervals. A fact with no key goes with the next that has one.
    IF (SELECT min(f.key) <> max(f.key) FROM pgmemory.facts AS f
        WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C")) THEN
        FOR run IN
            WITH chain AS MATERIALIZED (
                SELECT f.id, f.key, f.valid_from FROM pgmemory.facts AS f
                WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C"))
            SELECT array_agg(f.id) AS ids FROM chain AS f
            GROUP BY coalesce(f.key, (SELECT key FROM chain WHERE key IS NOT NULL
                                      ORDER BY valid_from < f.valid_from, valid_from, key LIMIT 1))
        LOOP
            PERFORM pgmemory._rechain(tenant, run.ids);
        END LOOP;
        RETURN;
    END IF;

    -- A run is the assertions of one text with nothing in between. Each run is a fact.
    FOR run IN
        WITH chain AS MATERIALIZED (
            SELECT f.id, f.key, md5(f.content) AS text, f.valid_from, f.valid_to, f.created_at
            FROM pgmemory.facts AS f WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C")
        ), said AS (
            SELECT a.id, a.fact_id, a.said_at, a.lasts_until, a.source_thread_id, a.source_message_id, a.source_seq,
                   a.source_user_id, a.source_expires_at, a.created_at,
                   CASE WHEN a.ends THEN '' ELSE (f.key, f.text)::text END AS says, f.created_at AS fact_created_at,
                   coalesce(least(a.lasts_until, a.source_expires_at), 'infinity') AS expiry
            FROM chain AS f, LATERAL (
                SELECT * FROM pgmemory.assertions WHERE namespace = tenant AND fact_id = f.id OFFSET 0) AS a
        ), events AS (
            SELECT * FROM said
            UNION ALL
            -- Where a successor has been forgotten or has expired, what it superseded stays superseded.
            SELECT NULL, NULL, f.valid_to, NULL, NULL, NULL, NULL, NULL, NULL, 'infinity', '', NULL, 'infinity'
            FROM chain AS f
            WHERE f.valid_to < 'infinity' AND NOT EXISTS (SELECT 1 FROM chain WHERE valid_from = f.valid_to AND id <> f.id)
              AND NOT EXISTS (SELECT 1 FROM said WHERE said_at = f.valid_to AND fact_id <> f.id)
        ), ordered AS (
            SELECT *, row_number() OVER by_time AS place, says IS DISTINCT FROM lag(says) OVER by_time AS changes
            FROM events WINDOW by_time AS (ORDER BY said_at, source_seq, created_at, id)
        ), blocks AS (
            SELECT *, count(*) FILTER (WHERE changes) OVER (ORDER BY place) AS block FROM ordered
        ), breaks AS (
            -- Said again after it had expired, it is a new fact.
            SELECT *, max(expiry) OVER (PARTITION BY block ORDER BY place ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
                      > said_at AS goes_on
            FROM blocks
        ), numbered AS (
            SELECT *, count(*) FILTER (WHERE goes_on IS NOT TRUE) OVER (ORDER BY place) AS number FROM breaks
        )
        SELECT max(says) AS says, min(said_at) AS starts, lead(min(said_at)) OVER (ORDER BY number) AS ends,
               nullif(max(expiry), 'infinity') AS expires_at, array_agg(id) AS assertions,
               array_agg(fact_id ORDER BY fact_created_at, fact_id) AS facts, count(DISTINCT fact_id) AS fact_count,
               (array_agg(source_thread_id ORDER BY source_message_id IS NULL, place))[1] AS source_thread_id,
               (array_agg(source_message_id ORDER BY source_message_id IS NULL, place))[1] AS source_message_id,
               (array_agg(source_user_id ORDER BY source_message_id IS NULL, place))[1] AS source_user_id
        FROM numbered GROUP BY number ORDER BY number
    LOOP
        CONTINUE WHEN run.says = '';
        -- The oldest row keeps its id. Where other news has split a fact, its later part gets a copy.
        keeper := (SELECT id FROM unnest(run.facts) WITH ORDINALITY AS f (id, age) WHERE id <> ALL (kept) ORDER BY age LIMIT 1);
        IF keeper IS NULL THEN
            keeper := pgmemory._copy_fact(tenant, run.facts[1], 'infinity');
        END IF;
        kept := kept || keeper;
        IF run.fact_count > 1 OR keeper <> run.facts[1] THEN
            FOR other IN
                SELECT f.metadata, f.pinned FROM pgmemory.facts AS f
                WHERE f.namespace = tenant AND f.id = ANY (run.facts) AND f.id <> keeper COLLATE "C" ORDER BY f.created_at
            LOOP
                UPDATE pgmemory.facts AS f SET metadata = f.metadata || other.metadata, pinned = f.pinned OR other.pinned
                WHERE f.namespace = tenant AND f.id = keeper COLLATE "C";
            END LOOP;
            UPDATE pgmemory.assertions AS a SET fact_id = keeper
            WHERE a.namespace = tenant AND a.fact_id = ANY (run.facts) AND a.fact_id <> keeper COLLATE "C"
              AND a.id = ANY (run.assertions);
        END IF;
        UPDATE pgmemory.facts AS f
        SET valid_from = run.starts, expires_at = run.expires_at, source_thread_id = run.source_thread_id,
            source_message_id = run.source_message_id, source_user_id = run.source_user_id,
            valid_to = CASE WHEN run.ends IS NOT NULL THEN run.ends WHEN f.valid_to IS NOT NULL THEN 'infinity' END
        WHERE f.namespace = tenant AND f.id = keeper COLLATE "C"
          AND (f.valid_from, f.valid_to, f.expires_at, f.source_thread_id, f.source_message_id, f.source_user_id)
              IS DISTINCT FROM (run.starts, run.ends, run.expires_at, run.source_thread_id, run.source_message_id,
                                run.source_user_id);
        IF run.ends IS NULL THEN
            current_id := keeper;
        END IF;
    END LOOP;

    IF NOT members <@ kept THEN
        DELETE FROM pgmemory.facts AS f
        WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C") AND f.id <> ALL (kept COLLATE "C");
    END IF;
    -- Last, since a unique index allows one open fact for each key. Until now 'infinity' stood for its end.
    UPDATE pgmemory.facts AS f SET valid_to = NULL
    WHERE f.namespace = tenant AND f.id = current_id COLLATE "C" AND f.valid_to IS NOT NULL;
END
$$;


--
-- Name: FUNCTION _rechain(tenant text, members text[]); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._rechain(tenant text, members text[]) IS 'Computes the facts of an open chain from their assertions: it splits, merges, closes and deletes them as need be.';


--
-- Name: _refuse_old_version(); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._refuse_old_version() RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'this database''s schema is too new for pgmemory 0.1; upgrade pgmemory';
END
$$;


--
-- Name: FUNCTION _refuse_old_version(); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._refuse_old_version() IS 'Raises the error that tells version 0.1 to upgrade.';


--
-- Name: _refuse_thread(text, text, text, text, text[]); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._refuse_thread(thread_id text, user_id text, space_id text, of_user text, in_spaces text[]) RETURNS boolean
    LANGUAGE plpgsql STABLE PARALLEL SAFE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RAISE unique_violation USING DETAIL = 'The owner rule refused it.', MESSAGE = CASE
        WHEN in_spaces[1] <> pgmemory._anyone() THEN format(
            'thread %L is not in space %L; use another thread id', thread_id, in_spaces[1])
        WHEN space_id IS NOT NULL THEN format(
            'thread %L belongs to a space; open it through that space, or use another thread id', thread_id)
        WHEN user_id IS NULL THEN format(
            'thread %L holds messages and is no user''s, so it is closed to %L; use another thread id, '
            'or hand it over first: store.thread(id).set(user_id=...)', thread_id, of_user)
        WHEN nullif(of_user, pgmemory._anyone()) IS NULL THEN format('thread %L belongs to a user; name that user', thread_id)
        ELSE format('thread %L belongs to another user than %L; use another thread id', thread_id, of_user) END;
END
$$;


--
-- Name: FUNCTION _refuse_thread(thread_id text, user_id text, space_id text, of_user text, in_spaces text[]); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._refuse_thread(thread_id text, user_id text, space_id text, of_user text, in_spaces text[]) IS 'Raises the error for a thread of this user and space that its caller does not reach.';


--
-- Name: _removal_digest(text, text); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._removal_digest(thread text, message text) RETURNS bytea
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN substr(sha256(((convert_to(thread, 'UTF8'::name) || '\x00'::bytea) || convert_to(message, 'UTF8'::name))), 1, 16);


--
-- Name: FUNCTION _removal_digest(thread text, message text); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._removal_digest(thread text, message text) IS 'What removed_messages keeps of a message.';


--
-- Name: _require_visible_vectors(); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._require_visible_vectors() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
BEGIN
    -- Only a foreign key's cascade looks past the snapshot, so the message is deleted on trial.
    DELETE FROM pgmemory.messages WHERE namespace = NEW.namespace AND thread_id = NEW.thread_id AND seq = NEW.seq;
    RAISE 'undo';
EXCEPTION
    WHEN transaction_rollback THEN RAISE;
    WHEN OTHERS THEN RETURN NULL;
END
$$;


--
-- Name: FUNCTION _require_visible_vectors(); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._require_visible_vectors() IS 'Above READ COMMITTED, fails a change of a message that has a vector newer than the snapshot, which could not follow it.';


--
-- Name: _revoke_keys(text, uuid, text, text); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._revoke_keys(tenant text, proof uuid, of_user text, of_space text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    DELETE FROM pgmemory.leases AS l WHERE l.namespace = tenant AND l.job = 'revoke ' || proof AND l.user_id = '';
    IF NOT FOUND THEN
        RAISE insufficient_privilege USING MESSAGE = 'only erase() revokes keys this way';
    ELSIF of_space IS NULL THEN
        DELETE FROM pgmemory.api_keys AS k WHERE k.namespace = tenant AND (of_user IS NULL OR k.user_id = of_user);
    ELSE
        UPDATE pgmemory.api_keys AS k SET spaces = array_remove(k.spaces, of_space)
        WHERE k.namespace = tenant AND of_space = ANY (k.spaces);
    END IF;
END
$$;


--
-- Name: FUNCTION _revoke_keys(tenant text, proof uuid, of_user text, of_space text); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._revoke_keys(tenant text, proof uuid, of_user text, of_space text) IS 'For erase(): deletes the keys of a user or of the whole namespace, or takes a space off its keys.';


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: assertions; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.assertions (
    namespace text NOT NULL COLLATE pg_catalog."C",
    fact_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    said_at timestamp with time zone NOT NULL,
    lasts_until timestamp with time zone,
    source_thread_id text COLLATE pg_catalog."C",
    source_message_id text COLLATE pg_catalog."C",
    source_seq bigint,
    source_user_id text COLLATE pg_catalog."C",
    source_expires_at timestamp with time zone,
    created_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    ends boolean DEFAULT false NOT NULL,
    author_id text COLLATE pg_catalog."C",
    metadata jsonb
);
ALTER TABLE ONLY pgmemory.assertions ALTER COLUMN source_thread_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.assertions ALTER COLUMN source_message_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.assertions ALTER COLUMN source_user_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.assertions ALTER COLUMN author_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.assertions ALTER COLUMN metadata SET STATISTICS 0;


--
-- Name: TABLE assertions; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.assertions IS 'Each time that a fact was said. Its times are computed from these. A fact that has none stands for its only one.';


--
-- Name: COLUMN assertions.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.assertions.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN assertions.fact_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.assertions.fact_id IS 'The fact.';


--
-- Name: COLUMN assertions.id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.assertions.id IS 'Unique in its namespace.';


--
-- Name: COLUMN assertions.said_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.assertions.said_at IS 'When it was said, or from when it was said to hold.';


--
-- Name: COLUMN assertions.lasts_until; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.assertions.lasts_until IS 'The end of its ttl; NULL for none.';


--
-- Name: COLUMN assertions.source_thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.assertions.source_thread_id IS 'The thread of the message it came from, which may be gone.';


--
-- Name: COLUMN assertions.source_message_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.assertions.source_message_id IS 'The id of the message it came from, which may be gone.';


--
-- Name: COLUMN assertions.source_seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.assertions.source_seq IS 'That message''s place, which orders those of one time.';


--
-- Name: COLUMN assertions.source_user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.assertions.source_user_id IS 'The user whose message it came from.';


--
-- Name: COLUMN assertions.source_expires_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.assertions.source_expires_at IS 'When that message expires; NULL for never.';


--
-- Name: COLUMN assertions.created_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.assertions.created_at IS 'When it was stored.';


--
-- Name: COLUMN assertions.ends; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.assertions.ends IS 'It says that the fact holds no longer.';


--
-- Name: COLUMN assertions.author_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.assertions.author_id IS 'In a space, the user who stored it, or else whose message it came from.';


--
-- Name: COLUMN assertions.metadata; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.assertions.metadata IS 'What it added to the fact''s metadata, and takes along when it goes. NULL if not known.';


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
    lexemes tsvector,
    application_id text COLLATE pg_catalog."C",
    pinned boolean DEFAULT false NOT NULL,
    needs_vector boolean DEFAULT true NOT NULL,
    chain_id text COLLATE pg_catalog."C",
    space_id text COLLATE pg_catalog."C",
    visitor_thread_id text COLLATE pg_catalog."C",
    by_operator boolean DEFAULT false NOT NULL,
    CONSTRAINT facts_one_owner CHECK ((num_nonnulls(user_id, space_id, visitor_thread_id) <= 1))
);
ALTER TABLE ONLY pgmemory.facts ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.facts ALTER COLUMN user_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.facts ALTER COLUMN key SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.facts ALTER COLUMN content SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.facts ALTER COLUMN metadata SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.facts ALTER COLUMN source_thread_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.facts ALTER COLUMN source_message_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.facts ALTER COLUMN source_user_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.facts ALTER COLUMN lexemes SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.facts ALTER COLUMN space_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.facts ALTER COLUMN visitor_thread_id SET STATISTICS 0;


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

COMMENT ON COLUMN pgmemory.facts.source_user_id IS 'The user whose message it came from.';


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

COMMENT ON COLUMN pgmemory.facts.lexemes IS 'The words of the content and the key, for keyword search.';


--
-- Name: COLUMN facts.application_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.application_id IS 'The application that knows it. It supersedes only that one''s facts.';


--
-- Name: COLUMN facts.pinned; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.pinned IS 'It is in every recall, whatever the query.';


--
-- Name: COLUMN facts.needs_vector; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.needs_vector IS 'Upkeep has yet to see that it has a vector.';


--
-- Name: COLUMN facts.chain_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.chain_id IS 'Shared by the facts that `replaces` has joined, which are locked and computed together.';


--
-- Name: COLUMN facts.space_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.space_id IS 'The space that it belongs to. It then has no user_id.';


--
-- Name: COLUMN facts.visitor_thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.visitor_thread_id IS 'The visitor''s thread that it belongs to, and goes with.';


--
-- Name: COLUMN facts.by_operator; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.facts.by_operator IS 'An operator stated it, in the dashboard.';


--
-- Name: _same_text(pgmemory.facts, pgmemory.assertions, timestamp with time zone); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._same_text(new pgmemory.facts, said pgmemory.assertions, moment timestamp with time zone) RETURNS text
    LANGUAGE plpgsql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_custom_plan'
    AS $$
BEGIN
    RETURN (
        SELECT f.id FROM pgmemory.facts AS f
        WHERE f.namespace = new.namespace AND f.key IS NULL AND f.content = new.content
          AND (f.user_id = new.user_id OR f.user_id IS NULL AND new.user_id IS NULL)
          AND (f.space_id = new.space_id OR f.space_id IS NULL AND new.space_id IS NULL)
          AND (f.visitor_thread_id = new.visitor_thread_id OR f.visitor_thread_id IS NULL AND new.visitor_thread_id IS NULL)
          AND (f.agent_id = new.agent_id OR f.agent_id IS NULL AND new.agent_id IS NULL)
          AND f.application_id IS NOT DISTINCT FROM new.application_id
          AND (f.valid_to IS NULL OR f.valid_to > moment OR f.valid_to = moment AND f.chain_id IS NULL OR EXISTS (
              SELECT FROM pgmemory.assertions AS a
              WHERE a.namespace = new.namespace AND a.fact_id = f.id AND NOT a.ends
                AND (a.source_thread_id, a.source_message_id) = (said.source_thread_id, said.source_message_id) OFFSET 0))
        ORDER BY f.valid_from, f.id LIMIT 1);
END
$$;


--
-- Name: FUNCTION _same_text(new pgmemory.facts, said pgmemory.assertions, moment timestamp with time zone); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._same_text(new pgmemory.facts, said pgmemory.assertions, moment timestamp with time zone) IS 'The fact that a keyless one, said at this moment, repeats or comes just before.';


--
-- Name: _source_digest(text, timestamp with time zone); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._source_digest(thread text, created_at timestamp with time zone) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN encode(substr(sha256(convert_to(((thread || ' '::text) || ((EXTRACT(epoch FROM created_at) * (1000000)::numeric))::bigint), 'UTF8'::name)), 1, 8), 'hex'::text);


--
-- Name: FUNCTION _source_digest(thread text, created_at timestamp with time zone); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._source_digest(thread text, created_at timestamp with time zone) IS 'Tells a message from others with its id. A thread''s id may name a user who is erased later, or be used again.';


--
-- Name: _text_of_parts(jsonb); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._text_of_parts(parts jsonb) RETURNS text
    LANGUAGE plpgsql IMMUTABLE STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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
$$;


--
-- Name: FUNCTION _text_of_parts(parts jsonb); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._text_of_parts(parts jsonb) IS 'Internal, for add_message: the words of content parts, or an error that names one.';


--
-- Name: _usage_digest(text, text, timestamp with time zone, jsonb); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._usage_digest(thread text, message text, created_at timestamp with time zone, usage jsonb) RETURNS bytea
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN pgmemory._removal_digest(thread, concat_ws(' '::text, message, EXTRACT(epoch FROM created_at), usage));


--
-- Name: FUNCTION _usage_digest(thread text, message text, created_at timestamp with time zone, usage jsonb); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._usage_digest(thread text, message text, created_at timestamp with time zone, usage jsonb) IS 'What past_usage knows a message by.';


--
-- Name: _why_failed(uuid, text); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._why_failed(lease_id uuid, error text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN ((lease_id IS NULL) AND (error IS NOT NULL)) THEN error ELSE ('its worker died, stalled or rolled back, and the lease lapsed'::text || COALESCE(('; before that: '::text || error), ''::text)) END;


--
-- Name: FUNCTION _why_failed(lease_id uuid, error text); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._why_failed(lease_id uuid, error text) IS 'Why a dead letter''s last attempt failed.';


--
-- Name: _within_reply(bigint, bigint, bigint); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory._within_reply(row_count bigint, bytes bigint, max_bytes bigint) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$
BEGIN
    IF row_count > 1 AND bytes > max_bytes THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            'limit must be given, or be lower: over %s MiB would be read. Page through a list with after or offset; a search has to find less',
            max_bytes >> 20);
    END IF;
    RETURN true;
END
$$;


--
-- Name: FUNCTION _within_reply(row_count bigint, bytes bigint, max_bytes bigint); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory._within_reply(row_count bigint, bytes bigint, max_bytes bigint) IS 'Stops a read of the HTTP service that has grown too large.';


--
-- Name: ack(text, text); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory.ack(namespace text, receipt text) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    AS $$
#variable_conflict use_column
DECLARE
    tenant CONSTANT text COLLATE "C" := ack.namespace;
    held record := pgmemory._read_receipt(receipt);
BEGIN
    -- Citus fails on a statement whose conditions are all NULL.
    IF held.lease_id IS NULL THEN
        RETURN false;
    END IF;
    -- The message first, as whoever deletes it does.
    PERFORM FROM pgmemory.messages AS m
    WHERE m.namespace = tenant AND m.thread_id = held.thread_id COLLATE "C" AND m.seq = held.seq FOR KEY SHARE;
    WITH done AS (
        DELETE FROM pgmemory.deliveries AS d
        WHERE d.namespace = tenant AND d.thread_id = held.thread_id COLLATE "C"
          AND d.consumer = held.consumer COLLATE "C" AND d.seq = held.seq AND d.lease_id = held.lease_id
        RETURNING d.thread_id, d.seq, d.consumer, d.lease_id)
    INSERT INTO pgmemory.acknowledgements (namespace, thread_id, seq, consumer, lease_id) SELECT tenant, * FROM done
    ON CONFLICT (namespace, thread_id, seq, consumer) DO UPDATE SET lease_id = excluded.lease_id;
    IF NOT FOUND THEN
        PERFORM FROM pgmemory.acknowledgements AS a
        WHERE a.namespace = tenant AND a.thread_id = held.thread_id COLLATE "C"
          AND a.consumer = held.consumer COLLATE "C" AND a.seq = held.seq AND a.lease_id = held.lease_id;
    END IF;
    RETURN FOUND;
END
$$;


--
-- Name: FUNCTION ack(namespace text, receipt text); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory.ack(namespace text, receipt text) IS 'Finishes a claimed message, and can be repeated. False if the lease is another''s by now, or the message was edited or is gone.';


--
-- Name: add_message(text, text, text, text, text, text, text, text, text, text[], json, text, jsonb, json, json, timestamp with time zone, timestamp with time zone, interval, public.vector, text, text, json, jsonb, boolean, text, text, boolean); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory.add_message(namespace text, thread_id text, role text, content text, id text DEFAULT NULL::text, user_id text DEFAULT pgmemory._anyone(), agent_id text DEFAULT NULL::text, cause_by text DEFAULT NULL::text, sent_from text DEFAULT NULL::text, send_to text[] DEFAULT NULL::text[], tool_calls json DEFAULT NULL::json, tool_call_id text DEFAULT NULL::text, metadata jsonb DEFAULT NULL::jsonb, instruct_content json DEFAULT NULL::json, payload json DEFAULT NULL::json, created_at timestamp with time zone DEFAULT NULL::timestamp with time zone, expires_at timestamp with time zone DEFAULT NULL::timestamp with time zone, ttl interval DEFAULT NULL::interval, embedding public.vector DEFAULT NULL::public.vector, model text DEFAULT NULL::text, message_user_id text DEFAULT NULL::text, parts json DEFAULT NULL::json, usage jsonb DEFAULT NULL::jsonb, is_error boolean DEFAULT NULL::boolean, message_model text DEFAULT NULL::text, space_id text DEFAULT pgmemory._anyone(), is_visitor boolean DEFAULT false) RETURNS bigint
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
$$;


--
-- Name: FUNCTION add_message(namespace text, thread_id text, role text, content text, id text, user_id text, agent_id text, cause_by text, sent_from text, send_to text[], tool_calls json, tool_call_id text, metadata jsonb, instruct_content json, payload json, created_at timestamp with time zone, expires_at timestamp with time zone, ttl interval, embedding public.vector, model text, message_user_id text, parts json, usage jsonb, is_error boolean, message_model text, space_id text, is_visitor boolean); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory.add_message(namespace text, thread_id text, role text, content text, id text, user_id text, agent_id text, cause_by text, sent_from text, send_to text[], tool_calls json, tool_call_id text, metadata jsonb, instruct_content json, payload json, created_at timestamp with time zone, expires_at timestamp with time zone, ttl interval, embedding public.vector, model text, message_user_id text, parts json, usage jsonb, is_error boolean, message_model text, space_id text, is_visitor boolean) IS 'Appends a message to a thread, creating the thread if need be, and returns its seq. The same message again, under the same id, returns the stored one''s seq; other content under that id, or a user_id whose thread it is not, raises unique_violation. message_user_id, with no user_id, is for a guest. cause_by => '''' stores no action. With space_id the thread is that space''s, and user_id is the author. With is_visitor a new thread is a visitor''s. model names the embedder if embedding is given, and otherwise the model that wrote the message, as message_model does. Keyword search finds the message at once; maintain() adds its vector, unless embedding and model are given.';


--
-- Name: claim(text, text, interval, integer, interval, text, text, boolean, text[], uuid); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory.claim(namespace text, consumer text, lease interval DEFAULT '00:00:15'::interval, max_attempts integer DEFAULT 5, retry_after interval DEFAULT '00:00:01'::interval, in_thread text DEFAULT NULL::text, of_user text DEFAULT pgmemory._anyone(), ownerless boolean DEFAULT false, in_spaces text[] DEFAULT ARRAY[pgmemory._anyone()], claim_id uuid DEFAULT NULL::uuid) RETURNS TABLE(receipt text, attempt integer, thread_id text, seq bigint, id text, role text, content text, cause_by text, sent_from text, send_to text[], user_id text, agent_id text, instruct_content json, tool_calls json, tool_call_id text, is_error boolean, parts json, model text, usage jsonb, metadata jsonb, payload json, created_at timestamp with time zone, expires_at timestamp with time zone, space_id text)
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET enable_sort TO 'off'
    AS $$
#variable_conflict use_column
DECLARE
    tenant CONSTANT text COLLATE "C" := claim.namespace;
    addressee CONSTANT text COLLATE "C" := pgmemory._checked_text(coalesce(claim.consumer, ''), 'consumer', 1, 512);
    next record;
    token CONSTANT uuid := coalesce(claim_id, gen_random_uuid());
    is_repeat boolean := false;
    any_space CONSTANT boolean := in_spaces = ARRAY[pgmemory._anyone()];
BEGIN
    lease := pgmemory._checked_interval(lease, 'lease');
    retry_after := pgmemory._checked_interval(retry_after, 'retry_after', true);
    IF tenant IS NULL OR (max_attempts >= 1) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'namespace must not be NULL, and max_attempts must be at least 1';
    ELSIF of_user IS NULL AND ownerless IS NOT TRUE THEN
        RETURN;
    END IF;

    IF in_thread IS NOT NULL AND NOT pgmemory._owns_thread(tenant, in_thread, of_user, in_spaces, ownerless) THEN
        RETURN;
    ELSIF claim_id IS NOT NULL THEN
        SELECT d.thread_id, d.seq, d.attempts INTO next FROM pgmemory.deliveries AS d
        WHERE d.namespace = tenant AND d.lease_id = token AND d.consumer || '' = addressee
          AND coalesce(d.thread_id = in_thread COLLATE "POSIX", pgmemory._reaches(d.user_id, d.space_id, of_user, in_spaces, ownerless))
        FOR NO KEY UPDATE;
        is_repeat := FOUND;
    END IF;

    -- Each branch has an index, and the collation leaves the planner no other.
    -- Within a thread, a message goes by the thread's owner, and across threads by its own.
    IF is_repeat THEN
        NULL;
    ELSIF in_thread IS NOT NULL THEN
        SELECT d.thread_id, d.seq, d.attempts INTO next FROM pgmemory.deliveries AS d
        WHERE d.namespace = tenant AND d.consumer = addressee AND NOT d.is_last
          AND d.thread_id = in_thread COLLATE "C" AND (ownerless IS NOT TRUE OR d.user_id IS NULL AND d.space_id IS NULL)
          AND coalesce(d.lease_until + d.backoff <= clock_timestamp(), true)
          AND (SELECT m.expires_at IS NULL OR m.expires_at > statement_timestamp() FROM pgmemory.messages AS m
               WHERE m.namespace = tenant AND m.thread_id = d.thread_id AND m.seq = d.seq)
        ORDER BY d.seq LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED;
    ELSIF ownerless OR any_space AND of_user NOT IN (pgmemory._anyone(), '') THEN
        -- Only its thread's id finds a visitor's. A task in a space is the space's, whoever wrote it.
        SELECT d.thread_id, d.seq, d.attempts INTO next FROM pgmemory.deliveries AS d
        WHERE d.namespace = tenant AND d.consumer = addressee COLLATE "POSIX" AND NOT d.is_last
          AND coalesce(d.user_id, '') = (CASE WHEN ownerless THEN '' ELSE of_user END) COLLATE "C"
          AND (d.user_id IS NOT NULL OR d.space_id IS NULL) AND d.space_id || '' IS NULL
          AND coalesce(d.lease_until + d.backoff <= clock_timestamp(), true)
          AND (SELECT m.expires_at IS NULL OR m.expires_at > statement_timestamp() FROM pgmemory.messages AS m
               WHERE m.namespace = tenant AND m.thread_id = d.thread_id AND m.seq = d.seq)
          AND (ownerless IS NOT TRUE OR (SELECT t.user_id IS NULL AND t.space_id IS NULL AND NOT t.is_visitor
                                         FROM pgmemory.threads AS t WHERE t.namespace = tenant AND t.id = d.thread_id))
        ORDER BY d.enqueued_at, d.thread_id, d.seq LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED;
    ELSIF of_user = pgmemory._anyone() AND cardinality(in_spaces) = 1 AND NOT any_space THEN
        SELECT d.thread_id, d.seq, d.attempts INTO next FROM pgmemory.deliveries AS d
        WHERE d.namespace = tenant AND d.consumer = addressee COLLATE "POSIX" AND NOT d.is_last
          AND d.space_id = in_spaces[array_lower(in_spaces, 1)] COLLATE "C"
          AND coalesce(d.lease_until + d.backoff <= clock_timestamp(), true)
          AND (SELECT m.expires_at IS NULL OR m.expires_at > statement_timestamp() FROM pgmemory.messages AS m
               WHERE m.namespace = tenant AND m.thread_id = d.thread_id AND m.seq = d.seq)
        ORDER BY d.enqueued_at, d.thread_id, d.seq LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED;
    ELSE
        SELECT d.thread_id, d.seq, d.attempts INTO next FROM pgmemory.deliveries AS d
        WHERE d.namespace = tenant AND d.consumer = addressee AND NOT d.is_last
          AND pgmemory._reaches(d.user_id, d.space_id, of_user, in_spaces, ownerless)
          AND coalesce(d.lease_until + d.backoff <= clock_timestamp(), true)
          AND (SELECT m.expires_at IS NULL OR m.expires_at > statement_timestamp() FROM pgmemory.messages AS m
               WHERE m.namespace = tenant AND m.thread_id = d.thread_id AND m.seq = d.seq)
        ORDER BY d.enqueued_at, d.thread_id, d.seq LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED;
    END IF;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    -- The attempt counts from now, so a worker that dies needs nobody to notice: its lease and the backoff just pass.
    attempt := next.attempts + CASE WHEN is_repeat THEN 0 ELSE 1 END;
    lease := lease + (clock_timestamp() - statement_timestamp());
    retry_after := make_interval(secs => least(extract(epoch FROM retry_after) * 2 ^ least(attempt - 1, 60), 1e10));
    RETURN QUERY
    WITH taken AS (
        UPDATE pgmemory.deliveries AS d
        SET attempts = attempt, is_last = attempt >= max_attempts, lease_id = token,
            lease_until = statement_timestamp() + lease, backoff = retry_after
        WHERE d.namespace = tenant AND d.thread_id = next.thread_id AND d.consumer = addressee AND d.seq = next.seq
    )
    SELECT concat_ws(':', token, next.seq, length(addressee), addressee || next.thread_id) COLLATE "default", attempt,
           m.thread_id, m.seq, m.id, m.role, m.content, m.cause_by, m.sent_from, m.send_to, m.user_id, m.agent_id,
           m.instruct_content, m.tool_calls, m.tool_call_id, m.is_error, m.parts, m.model, m.usage, m.metadata, m.payload,
           m.created_at, m.expires_at, m.space_id
    FROM pgmemory.messages AS m WHERE m.namespace = tenant AND m.thread_id = next.thread_id AND m.seq = next.seq
      AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp());
END
$$;


--
-- Name: FUNCTION claim(namespace text, consumer text, lease interval, max_attempts integer, retry_after interval, in_thread text, of_user text, ownerless boolean, in_spaces text[], claim_id uuid); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory.claim(namespace text, consumer text, lease interval, max_attempts integer, retry_after interval, in_thread text, of_user text, ownerless boolean, in_spaces text[], claim_id uuid) IS 'Leases the oldest waiting message whose send_to names the consumer, and returns it with a receipt; no row if there is none. Pass the receipt to ack, fail or extend. After a failure or a lapsed lease the message comes again after retry_after, doubling, until it has had max_attempts. Commit the claim before you work, or a rollback undoes the attempt. With a random claim_id of your own, a claim whose reply was lost can be repeated, and gives the same receipt.';


--
-- Name: extend(text, text, interval); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory.extend(namespace text, receipt text, lease interval DEFAULT '00:00:15'::interval) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    AS $$
DECLARE
    held record := pgmemory._read_receipt(receipt);
    ends CONSTANT timestamptz := clock_timestamp() + pgmemory._checked_interval(lease, 'lease');
BEGIN
    UPDATE pgmemory.deliveries AS d SET lease_until = ends
    WHERE d.namespace = extend.namespace COLLATE "C" AND d.thread_id = held.thread_id COLLATE "C"
      AND d.consumer = held.consumer COLLATE "C" AND d.seq = held.seq AND d.lease_id = held.lease_id;
    RETURN FOUND;
END
$$;


--
-- Name: FUNCTION extend(namespace text, receipt text, lease interval); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory.extend(namespace text, receipt text, lease interval) IS 'Makes a claimed message''s lease end this long from now. False as for ack.';


--
-- Name: fail(text, text, text); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory.fail(namespace text, receipt text, error text DEFAULT NULL::text) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    AS $$
DECLARE
    held record := pgmemory._read_receipt(receipt);
    now CONSTANT timestamptz := clock_timestamp();
    reason CONSTANT text := left(coalesce(error, 'it failed'), 2000);
BEGIN
    UPDATE pgmemory.deliveries AS d SET lease_id = NULL, lease_until = now, error = reason
    WHERE d.namespace = fail.namespace COLLATE "C" AND d.thread_id = held.thread_id COLLATE "C"
      AND d.consumer = held.consumer COLLATE "C" AND d.seq = held.seq AND d.lease_id = held.lease_id;
    RETURN FOUND;
END
$$;


--
-- Name: FUNCTION fail(namespace text, receipt text, error text); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory.fail(namespace text, receipt text, error text) IS 'Gives a claimed message back, to come again after its backoff or to be a dead letter. False as for ack.';


--
-- Name: keyword_search(text, text, integer, text, text, text, text, text[]); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory.keyword_search(namespace text, query text, max_results integer DEFAULT 10, in_thread text DEFAULT NULL::text, of_user text DEFAULT pgmemory._anyone(), of_agent text DEFAULT NULL::text, with_role text DEFAULT NULL::text, in_spaces text[] DEFAULT ARRAY[pgmemory._anyone()]) RETURNS TABLE(thread_id text, seq bigint, id text, role text, sent_from text, user_id text, agent_id text, content text, created_at timestamp with time zone, score double precision, space_id text)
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
    IF num_nonnulls(in_thread, nullif(of_user, pgmemory._anyone()), of_agent, with_role) > 0
       OR in_spaces IS DISTINCT FROM ARRAY[pgmemory._anyone()] THEN
        settings := NULL;  -- The namespace's totals do not describe a part of it.
    END IF;

    RETURN QUERY
    WITH searched AS NOT MATERIALIZED (
        SELECT m.thread_id, m.seq, m.created_at, m.lexemes
        FROM pgmemory.messages AS m
        WHERE m.namespace = tenant
          AND (in_thread IS NOT NULL OR NOT starts_with(m.thread_id, 'memory-storage:'))
          AND (m.expires_at IS NULL OR m.expires_at > statement_timestamp())
          AND NOT m.metadata ? 'pgmemory_withdrawn'
          AND (in_thread IS NULL OR m.thread_id = in_thread COLLATE "C")
          AND pgmemory._reaches(m.user_id, m.space_id, of_user, in_spaces, false)
          AND (of_agent IS NULL OR m.agent_id = of_agent COLLATE "C")
          AND (with_role IS NULL OR m.role = with_role COLLATE "C")
    ), totals AS MATERIALIZED (
        SELECT coalesce(settings.message_count, (SELECT count(*) FROM searched))::float8 AS messages,
               coalesce(settings.average_length, (SELECT avg(length(lexemes))::float8 FROM searched)) AS average_length
    ), occurrences AS (
        SELECT m.thread_id, m.seq, m.created_at, length(m.lexemes) AS length,
               coalesce(cardinality(term.positions), 1)::float8 AS term_frequency,
               (count(*) OVER (PARTITION BY term.lexeme COLLATE "C"))::float8 AS document_frequency
        FROM searched AS m,
             unnest(ts_delete(m.lexemes, tsvector_to_array(ts_delete(m.lexemes, terms)))) AS term
        WHERE m.lexemes @@ any_term
    ), best AS MATERIALIZED (
        SELECT o.thread_id, o.seq,
               sum(pgmemory._bm25(o.term_frequency, o.document_frequency, t.messages, o.length, t.average_length))::real AS bm25
        FROM occurrences AS o, totals AS t
        GROUP BY o.thread_id, o.seq, o.created_at
        ORDER BY bm25 DESC, o.created_at DESC, o.thread_id, o.seq DESC
        LIMIT max_results
    )
    SELECT m.thread_id, m.seq, m.id, m.role, m.sent_from, m.user_id, m.agent_id, m.content, m.created_at,
           best.bm25::float8, m.space_id
    FROM best, LATERAL (
        -- OFFSET 0 keeps this a lookup by key, however wrong the planner's estimates are.
        SELECT * FROM pgmemory.messages
        WHERE namespace = tenant AND thread_id = best.thread_id AND seq = best.seq OFFSET 0
    ) AS m
    ORDER BY best.bm25 DESC, m.created_at DESC, m.thread_id, m.seq DESC;
END
$$;


--
-- Name: FUNCTION keyword_search(namespace text, query text, max_results integer, in_thread text, of_user text, of_agent text, with_role text, in_spaces text[]); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory.keyword_search(namespace text, query text, max_results integer, in_thread text, of_user text, of_agent text, with_role text, in_spaces text[]) IS 'The live messages of a namespace that hold any word of `query`, best first by BM25 (k1 2, b 0.9). Any text is a valid query. in_thread, of_user, of_agent and with_role narrow the search. in_spaces does too or, beside of_user, adds those spaces. A NULL of_user matches nothing, and a NULL in_spaces no space; any other NULL means any.';


--
-- Name: lexemes(text, text); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory.lexemes(content text, language text) RETURNS tsvector
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
DECLARE
    -- Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: scripts in which spaces do not end words.
    unspaced CONSTANT text := '\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff'
        '\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff';
    -- Punctuation, symbols and emoji, which the parser takes for letters where the locale is C.
    symbols CONSTANT text := '[\u0080-\u00bf\u00d7\u00f7\u02bc\u0589\u05be\u060c\u061b\u061f\u06d4\u0964\u0965'
        '\u2000-\u2bff\u2e00-\u2e7f\u3000-\u3004\u3008-\u3020\u30fb\ue000-\uf8ff\ufe00-\ufe6f\ufeff-\uffff'
        '\U0001f000-\U0001faff\U000e0000-\U0010ffff]+';
    -- Accents, the optional vowel marks of Hebrew and Arabic, hamza and madda, and the stroke that stretches a word.
    accents CONSTANT text := '[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670]+';
    punctuation CONSTANT text := '[\u0001-\u001f!-/:-@[-`{-\u007f]+';
    -- The stop words of Chinese, and Japanese's particles. A pair that has another character in it is kept.
    function_words CONSTANT text := '^([我你他她它们們的了是在有和吗嗎呢吧啊什么麼哪个個这這那就都也不怎很]+|[\u3041-\u3096])$';
    signed CONSTANT text := '\m([A-Za-z](?:#|\+\+))(?![A-Za-z])';
    config CONSTANT regconfig := 'pg_catalog.' || quote_ident(language);
    -- So much always fits a tsvector, which ends at 1 MB, though a character of an unspaced script is stored three times.
    block CONSTANT integer := 60000;
    words text COLLATE "C" := content;
    opening tsvector;
    letters text[];
    verbatim text[] := '{}';  -- Lexemes that bypass the parser.
BEGIN
    -- Later blocks overlap, and add their words without counts. If not all fit, numbers, hashes and pairs of
    -- characters give way first.
    IF length(words) > block THEN
        opening := pgmemory.lexemes(left(words, block), language);
        RETURN opening || array_to_tsvector(ARRAY(
            SELECT word FROM (
                SELECT word, sum(octet_length(word)) OVER (
                    ORDER BY word ~ ('[0-9]|[' || unspaced || ']{2}'), length(word), word) AS size
                FROM (SELECT DISTINCT word COLLATE "C"
                      FROM generate_series(block - 299, length(words), block - 300) AS start,
                           unnest(tsvector_to_array(pgmemory.lexemes(substr(words, start, block), language))) AS word) AS later
            ) AS sized WHERE size <= 1000000 - pg_column_size(opening)));
    END IF;

    IF octet_length(words) > length(words) THEN
        -- Persian parts a word with a zero-width non-joiner, a space or nothing, as the writer likes.
        IF strpos(words, U&'\200c') > 0 THEN
            words := concat_ws(' ', words, (
                SELECT string_agg(replace(word, U&'\200c', ''), ' ')
                FROM string_to_table(words, ' ') AS word WHERE strpos(word, U&'\200c') > 0));
        END IF;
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
        -- Arabic and Persian keyboards give other letters for alef, yeh, kaf and heh, and other digits.
        IF words ~ '[\u0629-\u06f9]' THEN
            words := translate(
                words,
                U&'\0671\0649\06cc\06a9\0629\06d5\06c1\0660\0661\0662\0663\0664\0665\0666\0667\0668\0669'
                '\06f0\06f1\06f2\06f3\06f4\06f5\06f6\06f7\06f8\06f9',
                U&'\0627\064a\064a\0643\0647\0647\064701234567890123456789');
        END IF;
        words := replace(replace(words, 'ẞ', 'ss'), 'ß', 'ss');
        words := replace(replace(replace(words, 'æ', 'ae'), 'œ', 'oe'), 'þ', 'th');
        words := replace(words, U&'\0438\0306', U&'\0439');  -- Cyrillic short i is a letter of its own.

        -- Stemmers know endings by their accents (French -ée, Spanish -ción), so those stems are kept too.
        IF language NOT IN ('english', 'simple') AND words ~ accents THEN
            verbatim := ARRAY(
                SELECT regexp_replace(normalize(stem, NFD), accents, '', 'g')
                FROM regexp_split_to_table(regexp_replace(lower(left(words, 2 * block)), punctuation, ' ', 'g'), ' ') AS word,
                     unnest(tsvector_to_array(to_tsvector(config, normalize(left(word, 100), NFC)))) AS stem
                WHERE word ~ accents AND word !~ ('[' || unspaced || ']'));
        END IF;
        words := left(normalize(regexp_replace(words, accents, '', 'g'), NFC), 100000);

        IF octet_length(words) > 200000 THEN  -- Undoing ligatures has made it longer.
            words := left(words, block);
        END IF;
        IF words ~ ('[' || unspaced || ']') THEN
            letters := string_to_array(regexp_replace(words, '[^' || unspaced || ']+', ' ', 'g'), NULL);
            verbatim := verbatim || ARRAY(
                SELECT gram
                FROM unnest(letters, letters[2:]) AS pair (letter, following),
                     unnest(ARRAY[letter, letter || nullif(following, ' ')]) AS gram
                WHERE letter <> ' ' AND gram !~ function_words);
            words := regexp_replace(words, '[' || unspaced || ']+', ' ', 'g');
        END IF;
    END IF;

    -- The parser refuses, with a notice, a word of 2 kB.
    IF octet_length(words) >= 255 AND words ~ '[0-9A-Za-z\u0080-\U0010ffff]{255}' THEN
        words := regexp_replace(words, '[0-9A-Za-z\u0080-\U0010ffff]{255}', '\& ', 'g');
    END IF;

    -- C# and C++ are neither C nor each other.
    IF words ~ '[A-Za-z](#|\+\+)' THEN
        verbatim := verbatim || ARRAY(SELECT lower(name[1]) FROM regexp_matches(words, signed, 'g') AS name);
        words := regexp_replace(words, signed, ' ', 'g');
    END IF;

    -- An acronym can spell a stop word: IT, WHO. In a sentence that is all capitals, nothing marks one.
    IF words ~ '[A-Z]{2}' AND (words ~ '[a-z]' OR words !~ '[A-Z] +[A-Z]+ +[A-Z]') THEN
        verbatim := verbatim || ARRAY(
            SELECT lower(capitals[1]) FROM regexp_matches(words, '\m([A-Z]{2,4})(?![[:alnum:]''])', 'g') AS capitals
            WHERE to_tsvector(config, lower(capitals[1])) = '');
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
$_$;


--
-- Name: FUNCTION lexemes(content text, language text); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory.lexemes(content text, language text) IS 'The searchable words of a text, stemmed by the pg_catalog text-search configuration that `language` names. Case and accents are folded; paths, addresses and identifiers are split; Chinese, Japanese, Korean and Thai are indexed by characters and their pairs.';


--
-- Name: remember(text, text, text, text, text, text, text, jsonb, timestamp with time zone, interval, boolean, jsonb, public.vector, text, text, text); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory.remember(namespace text, content text, user_id text DEFAULT pgmemory._anyone(), agent_id text DEFAULT NULL::text, application_id text DEFAULT NULL::text, key text DEFAULT NULL::text, replaces text DEFAULT NULL::text, source jsonb DEFAULT NULL::jsonb, valid_from timestamp with time zone DEFAULT NULL::timestamp with time zone, ttl interval DEFAULT NULL::interval, pinned boolean DEFAULT NULL::boolean, metadata jsonb DEFAULT NULL::jsonb, embedding public.vector DEFAULT NULL::public.vector, model text DEFAULT NULL::text, space_id text DEFAULT pgmemory._anyone(), visitor_thread_id text DEFAULT pgmemory._anyone()) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    SET enable_seqscan TO 'off'
    AS $$
#variable_conflict use_column
DECLARE
    tenant CONSTANT text COLLATE "C" := pgmemory._checked_text(coalesce(namespace, ''), 'namespace', 1, 512);
    -- Python's years run from 1 to 9999, in any time zone.
    readable CONSTANT tstzrange := '[0001-01-02 00:00Z, 9999-12-31 00:00Z)';
    callers_lock_timeout CONSTANT text := current_setting('lock_timeout');
    new pgmemory.facts;
    old pgmemory.facts;
    holding pgmemory.facts;
    said pgmemory.assertions;
    written_at timestamptz;
    members text[];
    repeated record;
    chain text;
    keys_differ boolean;
    is_joining boolean;
    source_space text;
    source_visitor text;
    name text;
    same_text text;
BEGIN
    -- Check the fact, and settle its owner.
    IF user_id IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'user_id is NULL, which is what a missing login gives; pass an id or, to name no user, leave it out';
    ELSIF space_id IS NULL OR visitor_thread_id IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'space_id and visitor_thread_id must not be NULL; to name none, leave them out';
    ELSIF visitor_thread_id <> pgmemory._anyone() AND (user_id <> pgmemory._anyone() OR space_id <> pgmemory._anyone()) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a visitor has no user and no space; leave those out, or visitor_thread_id';
    ELSIF (pgmemory._checked_text(content, 'a fact''s content', 0, 16777216) ~ '\S') IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a fact''s content must not be blank';
    ELSIF jsonb_typeof(metadata) NOT IN ('object', 'null') THEN
        RAISE invalid_parameter_value USING MESSAGE = 'metadata must be a JSON object, such as {"key": "value"}';
    ELSIF NOT readable @> valid_from THEN
        RAISE invalid_parameter_value USING MESSAGE = 'valid_from must lie in the years 1 to 9999';
    ELSIF source IS NOT NULL AND (source ->> 'id' IS NULL OR num_nonnulls(source ->> 'thread_id', source ->> 'created_at') = 0) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'source must name a message, as in {"thread_id": "trip", "id": "m1"}';
    ELSIF embedding IS NOT NULL AND pgmemory._checked_text(model, 'model', 1, 512) IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'an embedding needs model, the name of the model that made it';
    END IF;
    new.namespace := tenant;
    new.content := content;
    new.user_id := pgmemory._checked_text(nullif(user_id, pgmemory._anyone()), 'user_id', 1, 512);
    new.space_id := pgmemory._checked_text(nullif(space_id, pgmemory._anyone()), 'space_id', 1, 512);
    new.visitor_thread_id := nullif(visitor_thread_id, pgmemory._anyone());
    IF new.space_id IS NOT NULL THEN  -- In a space, the user is only the author.
        said.author_id := new.user_id;
        new.user_id := NULL;
    END IF;
    new.agent_id := pgmemory._checked_text(agent_id, 'agent_id', 1, 512);
    new.application_id := pgmemory._checked_text(application_id, 'application_id', 1, 512);
    new.key := pgmemory._checked_text(key, 'key', 1, 512);
    new.metadata := coalesce(pgmemory._checked_json(metadata::json, 'metadata', 16777216), '{}');
    ttl := CASE WHEN ttl IS NOT NULL THEN pgmemory._checked_interval(ttl, 'ttl') END;
    PERFORM set_config('lock_timeout', coalesce(nullif(callers_lock_timeout, '0'), '10s'), true);

    said.source_thread_id := source ->> 'thread_id';
    said.source_message_id := pgmemory._checked_text(source ->> 'id', 'the source''s id', 1, 512);
    -- Locks come in the order of pgmemory/schema/locks.py: threads, the source, the owner's facts, the chain.
    -- A visitor's thread is held, so that it is not handed over or deleted before its new fact is there to go along.
    IF new.visitor_thread_id IS NOT NULL THEN
        PERFORM FROM pgmemory.threads AS t WHERE t.namespace = tenant AND t.id = new.visitor_thread_id AND t.is_visitor FOR SHARE;
        IF NOT FOUND THEN
            RAISE no_data_found USING MESSAGE = format('there is no visitor''s thread %L', new.visitor_thread_id);
        END IF;
    ELSIF said.source_thread_id IS NOT NULL AND num_nonnulls(new.user_id, new.space_id) = 0 THEN
        SELECT t.id INTO source_visitor FROM pgmemory.threads AS t
        WHERE t.namespace = tenant AND t.id = said.source_thread_id AND t.is_visitor FOR SHARE;
    END IF;
    IF said.source_thread_id IS NOT NULL AND source -> 'created_at' IS NULL THEN
        -- Held until the transaction ends, so that an edit or an erasure comes either before this or after.
        PERFORM FROM pgmemory.threads AS t WHERE t.namespace = tenant AND t.id = said.source_thread_id FOR KEY SHARE;
        IF FOUND THEN
            SELECT m.seq, m.user_id, m.space_id, m.expires_at, m.created_at
            INTO said.source_seq, said.source_user_id, source_space, said.source_expires_at, written_at FROM pgmemory.messages AS m
            WHERE m.id = said.source_message_id AND m.namespace = tenant COLLATE "POSIX"
              AND m.thread_id = said.source_thread_id COLLATE "POSIX" FOR SHARE;
        END IF;
        IF NOT FOUND THEN
            RAISE unique_violation USING MESSAGE = 'the source is no longer stored; to keep the fact all the same, leave out source';
        END IF;
    ELSE
        -- A message that is not stored describes itself.
        said.source_user_id := pgmemory._checked_text(source ->> 'user_id', 'the source''s user_id', 1, 512);
        source_space := pgmemory._checked_text(source ->> 'space_id', 'the source''s space_id', 1, 512);
        said.source_expires_at := pgmemory._instant(source -> 'expires_at');
        written_at := pgmemory._instant(source -> 'created_at');
    END IF;

    IF replaces IS NOT NULL THEN
        SELECT * INTO old FROM pgmemory.facts AS f
        WHERE f.namespace = tenant AND f.id = replaces COLLATE "C"
          AND (num_nonnulls(new.user_id, new.space_id, new.visitor_thread_id) = 0
               OR f.user_id = new.user_id OR f.space_id = new.space_id OR f.visitor_thread_id = new.visitor_thread_id)
          AND (f.expires_at IS NULL OR f.expires_at > statement_timestamp());
        IF NOT FOUND THEN
            RAISE no_data_found USING MESSAGE = format('there is no fact %L to replace; it may have been forgotten', replaces);
        END IF;
    END IF;
    -- With no owner named, it is its source's, or else that of the fact that it replaces.
    IF num_nonnulls(new.user_id, new.space_id, new.visitor_thread_id) > 0 THEN
        NULL;
    ELSIF source_space IS NOT NULL THEN
        new.space_id := source_space;
    ELSIF said.source_user_id IS NOT NULL THEN
        new.user_id := said.source_user_id;
    ELSIF source_visitor IS NOT NULL THEN
        new.visitor_thread_id := source_visitor;
    ELSE
        SELECT old.user_id, old.space_id, old.visitor_thread_id INTO new.user_id, new.space_id, new.visitor_thread_id;
    END IF;
    IF new.space_id IS NOT NULL THEN
        said.author_id := coalesce(said.author_id, said.source_user_id);
    END IF;
    new.agent_id := coalesce(new.agent_id, old.agent_id);
    new.application_id := coalesce(new.application_id, old.application_id);
    new.key := coalesce(new.key, old.key);
    IF old.id IS NOT NULL AND (new.user_id, new.space_id, new.visitor_thread_id, new.agent_id, new.application_id)
        IS DISTINCT FROM (old.user_id, old.space_id, old.visitor_thread_id, old.agent_id, old.application_id) THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            'the fact to replace has another %s; a fact supersedes only its own owner''s',
            CASE WHEN new.user_id IS DISTINCT FROM old.user_id THEN 'user_id'
                 WHEN new.space_id IS DISTINCT FROM old.space_id THEN 'space_id'
                 WHEN new.visitor_thread_id IS DISTINCT FROM old.visitor_thread_id THEN 'visitor_thread_id'
                 WHEN new.agent_id IS DISTINCT FROM old.agent_id THEN 'agent_id' ELSE 'application_id' END);
    END IF;
    keys_differ := coalesce(old.key <> new.key, false);

    -- Open the chain, and date the assertion.
    PERFORM pg_advisory_xact_lock_shared(pgmemory._facts_lock(tenant, '', '', '')),
            pg_advisory_xact_lock_shared(pgmemory._facts_lock(tenant, new.user_id, new.space_id, new.visitor_thread_id));
    FOR name IN
        SELECT coalesce('key ' || new.key, 'text ' || new.content)
        UNION SELECT coalesce('key ' || old.key, 'text ' || old.content) WHERE old.id IS NOT NULL ORDER BY 1
    LOOP
        PERFORM pg_advisory_xact_lock(hashtextextended(json_build_array(
            'fact', tenant, new.user_id, new.space_id, new.visitor_thread_id, new.agent_id, new.application_id, name)::text, 0));
    END LOOP;
    IF new.key IS NULL THEN
        same_text := pgmemory._same_text(new, said, coalesce(valid_from, least(written_at, clock_timestamp())));
    END IF;
    -- Only a fact that joins two chains needs their history, to give it one chain_id.
    is_joining := old.id IS NOT NULL AND (old.key = new.key) IS NOT TRUE;
    IF is_joining AND old.chain_id IS NOT NULL THEN
        is_joining := EXISTS (SELECT FROM pgmemory.facts AS f WHERE f.namespace = tenant AND f.id = same_text COLLATE "C"
                                AND f.chain_id IS DISTINCT FROM old.chain_id)
            OR EXISTS (SELECT FROM pgmemory.facts AS f
                       WHERE f.namespace = tenant AND f.key = new.key AND f.chain_id IS DISTINCT FROM old.chain_id
                         AND (f.user_id = new.user_id OR f.space_id = new.space_id OR f.visitor_thread_id = new.visitor_thread_id
                              OR f.user_id IS NULL AND f.space_id IS NULL AND f.visitor_thread_id IS NULL));
    END IF;
    members := pgmemory._open_chain(
        tenant, new.user_id, new.space_id, new.visitor_thread_id, new.agent_id, new.application_id,
        array_remove(ARRAY[new.key, old.key], NULL), array_remove(ARRAY[same_text, old.id], NULL),
        CASE WHEN is_joining THEN '-infinity' ELSE least(coalesce(valid_from, written_at), old.valid_from, clock_timestamp()) END, false);
    IF old.id <> ALL (members) AND old.id IS NOT NULL THEN
        RAISE no_data_found USING MESSAGE = format('there is no fact %L to replace; it has just been forgotten', replaces);
    END IF;
    said.created_at := clock_timestamp();
    -- A message's time is by its client's clock, which may be ahead of the server's.
    -- A fact that replaces a scheduled one takes its place.
    said.said_at := coalesce(
        valid_from, CASE WHEN old.valid_from > said.created_at THEN old.valid_from END, least(written_at, said.created_at));
    IF said.said_at > said.created_at AND said.source_expires_at <= said.said_at THEN
        RAISE invalid_parameter_value USING MESSAGE =
            'the fact''s source expires before valid_from, so it would never hold; leave out source';
    END IF;
    said.lasts_until := greatest(said.created_at, said.said_at) + ttl;
    IF NOT readable @> said.lasts_until THEN
        RAISE invalid_parameter_value USING MESSAGE = 'ttl would end after the year 9999; leave it out';
    END IF;
    said.id := lpad(to_hex((extract(epoch FROM said.created_at) * 1000)::bigint), 12, '0')
        || left(encode(sha256(uuid_send(gen_random_uuid())), 'hex'), 20);

    SELECT min(f.chain_id) INTO chain FROM pgmemory.facts AS f WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C");
    SELECT * INTO holding FROM pgmemory.facts AS f
    WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C") AND (f.key <> new.key) IS NOT TRUE
      AND tstzrange(f.valid_from, f.valid_to) @> said.said_at
      AND coalesce(f.expires_at > greatest(said.created_at, said.said_at), true)
    ORDER BY f.valid_from LIMIT 1;
    -- With the time and the source left out, a retry cannot be told from the same thing said again.
    SELECT a.fact_id, a.id INTO repeated FROM pgmemory.facts AS f, LATERAL (
        SELECT * FROM pgmemory.assertions WHERE namespace = tenant AND fact_id = f.id OFFSET 0) AS a
    WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C") AND f.key IS NOT DISTINCT FROM new.key
      AND f.content = new.content AND NOT a.ends
      AND (a.source_thread_id, a.source_message_id, a.author_id)
          IS NOT DISTINCT FROM (said.source_thread_id, said.source_message_id, said.author_id)
      AND coalesce(a.said_at = remember.valid_from, a.source_message_id IS NOT NULL)
    ORDER BY f.valid_from LIMIT 1;

    IF FOUND THEN
        said.id := repeated.id;
        UPDATE pgmemory.assertions AS a
        SET lasts_until = CASE WHEN a.lasts_until IS NOT NULL AND said.lasts_until IS NOT NULL
                               THEN greatest(a.lasts_until, said.lasts_until) END,
            metadata = a.metadata || new.metadata
        WHERE a.namespace = tenant AND a.fact_id = repeated.fact_id AND a.id = said.id;
    ELSE
        said.fact_id := holding.id;
        IF (holding.key, holding.content) IS DISTINCT FROM (new.key, new.content) THEN
            said.fact_id := said.id;
            members := members || said.id;
            new.pinned := coalesce(pinned, holding.pinned OR old.pinned, false);
            SELECT n.language INTO new.language FROM pgmemory.namespaces AS n WHERE n.namespace = tenant;
            -- It has no interval until _rechain gives it one. 'infinity' keeps it out of the index of open facts meanwhile.
            INSERT INTO pgmemory.facts (
                namespace, id, user_id, agent_id, application_id, key, content, metadata, pinned, valid_from, valid_to, language,
                space_id, visitor_thread_id)
            VALUES (tenant, said.id, new.user_id, new.agent_id, new.application_id, new.key, new.content, new.metadata,
                    new.pinned, said.said_at, 'infinity', coalesce(new.language, 'english'), new.space_id, new.visitor_thread_id);
        ELSIF holding.metadata <> '{}' THEN
            -- Version 0.2 did not note which assertion gave the metadata. While there is only one, it did.
            UPDATE pgmemory.assertions AS a SET metadata = holding.metadata
            WHERE a.namespace = tenant AND a.fact_id = holding.id AND a.metadata IS NULL AND NOT EXISTS (
                SELECT FROM pgmemory.assertions AS other
                WHERE other.namespace = tenant AND other.fact_id = holding.id AND other.id <> a.id);
        END IF;
        INSERT INTO pgmemory.assertions (
            namespace, fact_id, id, said_at, lasts_until, source_thread_id, source_message_id, source_seq, source_user_id,
            source_expires_at, created_at, author_id, metadata)
        VALUES (tenant, said.fact_id, said.id, said.said_at, said.lasts_until, said.source_thread_id, said.source_message_id,
                said.source_seq, said.source_user_id, said.source_expires_at, said.created_at, said.author_id, new.metadata);
    END IF;
    chain := coalesce(chain, CASE WHEN is_joining THEN old.id END);
    IF chain IS NOT NULL THEN
        UPDATE pgmemory.facts AS f SET chain_id = chain
        WHERE f.namespace = tenant AND f.id = ANY (members COLLATE "C") AND f.chain_id IS DISTINCT FROM chain COLLATE "C";
    END IF;
    IF keys_differ AND old.valid_from <= said.said_at THEN
        UPDATE pgmemory.facts AS f SET valid_to = said.said_at
        WHERE f.namespace = tenant AND f.id = old.id AND coalesce(f.valid_to > said.said_at, true);
    END IF;
    PERFORM pgmemory._rechain(tenant, members);

    -- Said again, a fact takes any new metadata, and is pinned or not if that is asked, or pinned if it replaces a pinned one.
    SELECT a.fact_id INTO new.id FROM pgmemory.assertions AS a WHERE a.namespace = tenant AND a.id = said.id;
    IF new.metadata <> '{}' OR pinned IS NOT NULL OR old.pinned THEN
        new.pinned := coalesce(pinned, nullif(old.pinned, false));
        UPDATE pgmemory.facts AS f SET metadata = f.metadata || new.metadata, pinned = coalesce(new.pinned, f.pinned)
        WHERE f.namespace = tenant AND f.id = new.id RETURNING f.metadata INTO new.metadata;
        -- The limit is on JSON without the spaces that jsonb prints.
        PERFORM pgmemory._checked_text(
            replace(replace(new.metadata::text, '": ', '":'), ', ', ','), 'the metadata, with what the fact had already,', 0, 1048576);
    END IF;
    IF embedding IS NOT NULL THEN
        embedding := CASE WHEN vector_norm(embedding) > 0 THEN l2_normalize(embedding) END;
        INSERT INTO pgmemory.fact_embeddings (namespace, fact_id, model, dimensions, chunk, embedding)
        VALUES (tenant, new.id, remember.model, coalesce(vector_dims(remember.embedding), 0), 0, remember.embedding::halfvec)
        ON CONFLICT DO NOTHING;
    END IF;
    PERFORM set_config('lock_timeout', callers_lock_timeout, true);
    RETURN new.id;
END
$$;


--
-- Name: FUNCTION remember(namespace text, content text, user_id text, agent_id text, application_id text, key text, replaces text, source jsonb, valid_from timestamp with time zone, ttl interval, pinned boolean, metadata jsonb, embedding public.vector, model text, space_id text, visitor_thread_id text); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory.remember(namespace text, content text, user_id text, agent_id text, application_id text, key text, replaces text, source jsonb, valid_from timestamp with time zone, ttl interval, pinned boolean, metadata jsonb, embedding public.vector, model text, space_id text, visitor_thread_id text) IS 'Stores a fact, which supersedes its owner''s fact of the same key or the one that `replaces` names, and returns its id. The same text again adds none. source is {"thread_id": ..., "id": ...}. With space_id, user_id is its author. Python''s facts.remember calls it.';


--
-- Name: search(text, text, public.vector, text, integer, text, text, text, text, text[]); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory.search(namespace text, query text, embedding public.vector DEFAULT NULL::public.vector, model text DEFAULT NULL::text, max_results integer DEFAULT 10, in_thread text DEFAULT NULL::text, of_user text DEFAULT pgmemory._anyone(), of_agent text DEFAULT NULL::text, with_role text DEFAULT NULL::text, in_spaces text[] DEFAULT ARRAY[pgmemory._anyone()]) RETURNS TABLE(thread_id text, seq bigint, id text, role text, sent_from text, user_id text, agent_id text, content text, created_at timestamp with time zone, score double precision, distance double precision, space_id text)
    LANGUAGE plpgsql STABLE
    SET search_path TO 'public', 'pg_temp'
    AS $$
#variable_conflict use_column
DECLARE
    candidates CONSTANT integer := greatest(coalesce(max_results, 10000), 100);
BEGIN
    IF namespace IS NULL OR query IS NULL OR max_results NOT BETWEEN 0 AND 10000 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'namespace and query must not be NULL, and max_results must be from 0 to 10,000';
    END IF;
    -- As in Python's search, each part runs from 1 for its best match to 0 for the last of a full list.
    RETURN QUERY
    WITH found AS (
        SELECT k.*, 0.6 AS weight, NULL::float8 AS distance
        FROM pgmemory.keyword_search(namespace, query, candidates, in_thread, of_user, of_agent, with_role, in_spaces) AS k
        UNION ALL
        SELECT v.thread_id, v.seq, v.id, v.role, v.sent_from, v.user_id, v.agent_id, v.content, v.created_at,
               1 - v.distance, v.space_id, 0.4, v.distance
        FROM pgmemory.similar_to_vector(
            namespace, embedding, model, NULL, candidates, in_thread, of_user, of_agent, with_role, in_spaces) AS v
        WHERE embedding IS NOT NULL
    ), ranged AS (
        SELECT *, max(score) OVER part AS best,
               CASE WHEN count(*) OVER part = candidates THEN min(score) OVER part ELSE least(min(score) OVER part, 0) END AS worst
        FROM found WINDOW part AS (PARTITION BY weight)
    )
    SELECT thread_id, seq, id, role, sent_from, user_id, agent_id, content, created_at,
           sum(weight * coalesce((score - worst) / nullif(best - worst, 0), 1))::float8 AS fused, min(distance), space_id
    FROM ranged GROUP BY thread_id, seq, id, role, sent_from, user_id, agent_id, content, created_at, space_id
    ORDER BY fused DESC, created_at DESC, thread_id, seq DESC LIMIT max_results;
END
$$;


--
-- Name: FUNCTION search(namespace text, query text, embedding public.vector, model text, max_results integer, in_thread text, of_user text, of_agent text, with_role text, in_spaces text[]); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory.search(namespace text, query text, embedding public.vector, model text, max_results integer, in_thread text, of_user text, of_agent text, with_role text, in_spaces text[]) IS 'The messages that best match a query, by BM25 and, given its embedding and the name of that model, by cosine distance. The filters are those of keyword_search.';


--
-- Name: similar_to_message(text, text, text, double precision, integer, text, text, text, text, text, text[]); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory.similar_to_message(namespace text, message_thread_id text, message_id text, max_distance double precision DEFAULT NULL::double precision, max_results integer DEFAULT 10, in_thread text DEFAULT NULL::text, of_user text DEFAULT pgmemory._anyone(), of_agent text DEFAULT NULL::text, with_role text DEFAULT NULL::text, model text DEFAULT NULL::text, in_spaces text[] DEFAULT ARRAY[pgmemory._anyone()]) RETURNS TABLE(thread_id text, seq bigint, id text, role text, sent_from text, user_id text, agent_id text, content text, created_at timestamp with time zone, distance double precision, space_id text)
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
        CASE WHEN max_results < 2147483647 THEN max_results + 1 END, in_thread, of_user, of_agent, with_role, in_spaces) AS s
    WHERE NOT (s.thread_id = own_thread AND s.seq = own_seq)
    LIMIT max_results;
END
$$;


--
-- Name: FUNCTION similar_to_message(namespace text, message_thread_id text, message_id text, max_distance double precision, max_results integer, in_thread text, of_user text, of_agent text, with_role text, model text, in_spaces text[]); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory.similar_to_message(namespace text, message_thread_id text, message_id text, max_distance double precision, max_results integer, in_thread text, of_user text, of_agent text, with_role text, model text, in_spaces text[]) IS 'As similar_to_vector, for the stored vector of one message, which is left out of the results. It needs no embedder. A message with no vector finds nothing. `model` is needed only if the message has vectors of several models.';


--
-- Name: similar_to_vector(text, public.vector, text, double precision, integer, text, text, text, text, text[]); Type: FUNCTION; Schema: pgmemory; Owner: -
--

CREATE FUNCTION pgmemory.similar_to_vector(namespace text, query public.vector, model text, max_distance double precision DEFAULT NULL::double precision, max_results integer DEFAULT 10, in_thread text DEFAULT NULL::text, of_user text DEFAULT pgmemory._anyone(), of_agent text DEFAULT NULL::text, with_role text DEFAULT NULL::text, in_spaces text[] DEFAULT ARRAY[pgmemory._anyone()]) RETURNS TABLE(thread_id text, seq bigint, id text, role text, sent_from text, user_id text, agent_id text, content text, created_at timestamp with time zone, distance double precision, space_id text)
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
    by_user CONSTANT boolean := of_user IS DISTINCT FROM pgmemory._anyone();
    by_space CONSTANT boolean := in_spaces IS DISTINCT FROM ARRAY[pgmemory._anyone()];
    by_hashes CONSTANT boolean := in_thread IS NULL AND (by_user OR by_space OR of_agent IS NOT NULL OR with_role IS NOT NULL);
    user_key CONSTANT integer := pgmemory._filter_hash(of_user);
    agent_key CONSTANT integer := pgmemory._filter_hash(of_agent);
    role_key CONSTANT integer := pgmemory._filter_hash(with_role);
    space_keys CONSTANT integer[] := ARRAY(SELECT pgmemory._filter_hash(space) FROM unnest(in_spaces) AS space);
    -- So many of the nearest vectors nearly always hold the answer, and spare sorting the rest.
    ranked_first bigint := CASE WHEN max_distance IS NULL THEN 10 * (max_results + 10::bigint) END;
    given bigint := 0;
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

    LOOP
        RETURN QUERY
        WITH hashed AS NOT MATERIALIZED (
            -- Only the indexes of the hashes have this collation.
            SELECT * FROM pgmemory.embeddings AS e
            WHERE by_hashes AND e.namespace = tenant COLLATE ucs_basic AND e.dimensions > 0 AND NOT starts_with(e.thread_id, 'memory-storage:')
        ), passing AS NOT MATERIALIZED (
            SELECT * FROM hashed WHERE (of_agent IS NULL OR agent_hash = agent_key) AND (with_role IS NULL OR role_hash = role_key)
        ), vectors AS (
            SELECT * FROM pgmemory.embeddings AS e
            WHERE NOT by_hashes AND e.namespace = tenant AND (in_thread IS NULL OR e.thread_id = in_thread COLLATE "C")
            UNION ALL SELECT * FROM passing WHERE NOT (by_user OR by_space)
            UNION ALL SELECT * FROM passing WHERE by_user AND of_user IS NOT NULL AND user_hash = user_key
            UNION ALL SELECT * FROM passing WHERE by_space AND space_hash = ANY(space_keys) AND space_hash <> 0
            UNION ALL SELECT * FROM hashed WHERE user_hash IS NULL
        ), measured AS (
            SELECT v.thread_id, v.seq, v.embedding <=> unit AS distance FROM vectors AS v
            WHERE v.model = wanted_model AND v.dimensions = width AND (max_distance IS NULL OR v.embedding <=> unit <= max_distance)
            ORDER BY 3, 1, 2 LIMIT ranked_first
        ), ranked AS (
            -- A long message is as near as its nearest chunk.
            SELECT thread_id, seq, min(distance) AS distance FROM measured WHERE distance <= 2 GROUP BY thread_id, seq ORDER BY 3, 1, 2
        )
        -- Messages are looked up nearest first, until enough have passed.
        SELECT r.thread_id, r.seq, m.id, m.role, m.sent_from, m.user_id, m.agent_id, m.content, m.created_at, r.distance,
               m.space_id
        FROM ranked AS r,
             LATERAL (SELECT * FROM pgmemory.messages
                      WHERE namespace = tenant AND thread_id = r.thread_id AND seq = r.seq OFFSET 0) AS m
        WHERE (m.expires_at IS NULL OR m.expires_at > statement_timestamp())
          AND (in_thread IS NOT NULL OR NOT starts_with(m.thread_id, 'memory-storage:'))
          AND NOT m.metadata ? 'pgmemory_withdrawn'
          AND pgmemory._reaches(m.user_id, m.space_id, of_user, in_spaces, false)
          AND (of_agent IS NULL OR m.agent_id = of_agent COLLATE "C")
          AND (with_role IS NULL OR m.role = with_role COLLATE "C")
        ORDER BY r.distance, r.thread_id, r.seq
        OFFSET given LIMIT max_results - given;
        EXIT WHEN ranked_first IS NULL;
        GET DIAGNOSTICS given = ROW_COUNT;
        EXIT WHEN given = max_results;
        ranked_first := NULL;
    END LOOP;

    -- A misspelt model would otherwise look like a search that found nothing.
    IF NOT FOUND AND given = 0 AND NOT EXISTS (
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
-- Name: FUNCTION similar_to_vector(namespace text, query public.vector, model text, max_distance double precision, max_results integer, in_thread text, of_user text, of_agent text, with_role text, in_spaces text[]); Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON FUNCTION pgmemory.similar_to_vector(namespace text, query public.vector, model text, max_distance double precision, max_results integer, in_thread text, of_user text, of_agent text, with_role text, in_spaces text[]) IS 'The live messages within a cosine distance of `query`, nearest first. Exact at any size. Only vectors of `model` and of that width are compared. NULL lifts max_distance or max_results. The filters are those of keyword_search.';


--
-- Name: acknowledgements; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.acknowledgements (
    namespace text NOT NULL COLLATE pg_catalog."C",
    thread_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    consumer text NOT NULL COLLATE pg_catalog."C",
    lease_id uuid
);
ALTER TABLE ONLY pgmemory.acknowledgements ALTER COLUMN thread_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.acknowledgements ALTER COLUMN consumer SET STATISTICS 0;


--
-- Name: TABLE acknowledgements; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.acknowledgements IS 'What each consumer has claimed and finished, so that consume does not give it again.';


--
-- Name: COLUMN acknowledgements.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.acknowledgements.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN acknowledgements.thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.acknowledgements.thread_id IS 'The message''s thread.';


--
-- Name: COLUMN acknowledgements.seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.acknowledgements.seq IS 'The message''s place in its thread.';


--
-- Name: COLUMN acknowledgements.consumer; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.acknowledgements.consumer IS 'A name in its send_to.';


--
-- Name: COLUMN acknowledgements.lease_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.acknowledgements.lease_id IS 'The claim that finished it, whose worker may repeat its ack.';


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
    lexemes tsvector,
    parts json,
    model text COLLATE pg_catalog."C",
    usage jsonb,
    is_error boolean DEFAULT false NOT NULL,
    space_id text COLLATE pg_catalog."C",
    is_edited boolean DEFAULT false,
    is_forgotten boolean DEFAULT false NOT NULL,
    former_facts jsonb
)
WITH (autovacuum_analyze_threshold='1000', autovacuum_vacuum_threshold='1000');
ALTER TABLE ONLY pgmemory.messages ALTER COLUMN thread_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.messages ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.messages ALTER COLUMN content SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.messages ALTER COLUMN sent_from SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.messages ALTER COLUMN send_to SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.messages ALTER COLUMN user_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.messages ALTER COLUMN instruct_content SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.messages ALTER COLUMN tool_calls SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.messages ALTER COLUMN tool_call_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.messages ALTER COLUMN metadata SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.messages ALTER COLUMN payload SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.messages ALTER COLUMN lexemes SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.messages ALTER COLUMN space_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.messages ALTER COLUMN former_facts SET STATISTICS 0;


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

COMMENT ON COLUMN pgmemory.messages.lexemes IS 'The words of the content and the tool calls, for keyword search.';


--
-- Name: COLUMN messages.parts; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.parts IS 'Its text, images, audio and files, in OpenAI''s chat form; NULL for plain text.';


--
-- Name: COLUMN messages.model; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.model IS 'The model that wrote it.';


--
-- Name: COLUMN messages.usage; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.usage IS 'The tokens that it cost, as the provider gave them. See token_usage.';


--
-- Name: COLUMN messages.is_error; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.is_error IS 'It reports a failure, such as a tool''s.';


--
-- Name: COLUMN messages.space_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.space_id IS 'The space of its thread. user_id is then its author.';


--
-- Name: COLUMN messages.is_edited; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.is_edited IS 'Its text is no longer what its client sent, and record() leaves it so. NULL if not known.';


--
-- Name: COLUMN messages.is_forgotten; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.is_forgotten IS 'It tells of a fact that was forgotten, so it stays out of recall and summaries.';


--
-- Name: COLUMN messages.former_facts; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.messages.former_facts IS 'Digests of its facts that were forgotten, or that an edit took back, with what must hold if it is learned again.';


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
        END AS agent,
    parts,
    model,
    usage,
    is_error,
    ((created_at AT TIME ZONE 'UTC'::text))::date AS day,
    space_id
   FROM pgmemory.messages m
  WHERE (pgmemory._is_shown(namespace) AND ((expires_at IS NULL) OR (expires_at > statement_timestamp())) AND (NOT starts_with(thread_id, 'memory-storage:'::text)));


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
-- Name: COLUMN live_messages.parts; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.parts IS 'Its text, images, audio and files, in OpenAI''s chat form; NULL for plain text.';


--
-- Name: COLUMN live_messages.model; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.model IS 'The model that wrote it.';


--
-- Name: COLUMN live_messages.usage; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.usage IS 'The tokens that it cost, as the provider gave them. See token_usage.';


--
-- Name: COLUMN live_messages.is_error; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.is_error IS 'It reports a failure, such as a tool''s.';


--
-- Name: COLUMN live_messages.day; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.day IS 'The date of created_at, in UTC.';


--
-- Name: COLUMN live_messages.space_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.live_messages.space_id IS 'The space that it is in. user_id is then its author.';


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
-- Name: alembic_version; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.alembic_version (
    version_num character varying(32) NOT NULL
);


--
-- Name: TABLE alembic_version; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.alembic_version IS 'Alembic''s record of the migrations that have run.';


--
-- Name: COLUMN alembic_version.version_num; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.alembic_version.version_num IS 'The newest revision applied.';


--
-- Name: api_keys; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.api_keys (
    id text NOT NULL COLLATE pg_catalog."C",
    digest bytea NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    user_id text COLLATE pg_catalog."C",
    read_only boolean DEFAULT false NOT NULL,
    name text,
    created_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    spaces text[] DEFAULT '{}'::text[] NOT NULL,
    shared boolean DEFAULT false NOT NULL
);
ALTER TABLE ONLY pgmemory.api_keys ALTER COLUMN user_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.api_keys ALTER COLUMN name SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.api_keys ALTER COLUMN spaces SET STATISTICS 0;


--
-- Name: TABLE api_keys; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.api_keys IS 'The keys of the HTTP service. No tenant''s role may read or write it.';


--
-- Name: COLUMN api_keys.id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.api_keys.id IS 'How the key begins. It is no secret.';


--
-- Name: COLUMN api_keys.digest; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.api_keys.digest IS 'The SHA-256 of the key.';


--
-- Name: COLUMN api_keys.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.api_keys.namespace IS 'The tenant that it reaches.';


--
-- Name: COLUMN api_keys.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.api_keys.user_id IS 'The one user that it reaches; NULL for a backend''s key.';


--
-- Name: COLUMN api_keys.read_only; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.api_keys.read_only IS 'It cannot write.';


--
-- Name: COLUMN api_keys.name; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.api_keys.name IS 'What it is for.';


--
-- Name: COLUMN api_keys.created_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.api_keys.created_at IS 'When it was made.';


--
-- Name: COLUMN api_keys.spaces; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.api_keys.spaces IS 'The spaces that a user''s key reads.';


--
-- Name: COLUMN api_keys.shared; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.api_keys.shared IS 'With no user and no space, a backend''s key reaches the general rows.';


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
ALTER TABLE ONLY pgmemory.cursors ALTER COLUMN thread_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.cursors ALTER COLUMN consumer SET STATISTICS 0;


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
-- Name: deliveries; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.deliveries (
    namespace text NOT NULL COLLATE pg_catalog."C",
    thread_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    consumer text NOT NULL COLLATE pg_catalog."C",
    enqueued_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    is_last boolean DEFAULT false NOT NULL,
    lease_id uuid,
    lease_until timestamp with time zone,
    backoff interval,
    error text,
    user_id text COLLATE pg_catalog."C",
    space_id text COLLATE pg_catalog."C",
    handed_back integer DEFAULT 0 NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='2000', vacuum_index_cleanup='on');
ALTER TABLE ONLY pgmemory.deliveries ALTER COLUMN thread_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.deliveries ALTER COLUMN consumer SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.deliveries ALTER COLUMN error SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.deliveries ALTER COLUMN user_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.deliveries ALTER COLUMN space_id SET STATISTICS 0;


--
-- Name: TABLE deliveries; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.deliveries IS 'The queue: a row for each addressee of a message, until it is acknowledged.';


--
-- Name: COLUMN deliveries.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.deliveries.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN deliveries.thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.deliveries.thread_id IS 'The message''s thread.';


--
-- Name: COLUMN deliveries.seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.deliveries.seq IS 'The message''s place in its thread.';


--
-- Name: COLUMN deliveries.consumer; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.deliveries.consumer IS 'A name in its send_to.';


--
-- Name: COLUMN deliveries.enqueued_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.deliveries.enqueued_at IS 'When it was sent. The oldest is claimed first.';


--
-- Name: COLUMN deliveries.attempts; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.deliveries.attempts IS 'How often it has been claimed.';


--
-- Name: COLUMN deliveries.is_last; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.deliveries.is_last IS 'No attempt is left. Once lease_until has passed, it is a dead letter.';


--
-- Name: COLUMN deliveries.lease_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.deliveries.lease_id IS 'Set by a claim, and cleared when its worker reports a failure.';


--
-- Name: COLUMN deliveries.lease_until; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.deliveries.lease_until IS 'When the last attempt ended, or will unless it is renewed.';


--
-- Name: COLUMN deliveries.backoff; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.deliveries.backoff IS 'How long after lease_until it can be claimed again.';


--
-- Name: COLUMN deliveries.error; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.deliveries.error IS 'The last failure that a worker reported.';


--
-- Name: COLUMN deliveries.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.deliveries.user_id IS 'The message''s user, copied so that a user''s claim reads nobody else''s jobs.';


--
-- Name: COLUMN deliveries.space_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.deliveries.space_id IS 'Its space, likewise.';


--
-- Name: COLUMN deliveries.handed_back; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.deliveries.handed_back IS 'How often a worker that was shut down has given it back, at no attempt.';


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
    updated_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    application_id text COLLATE pg_catalog."C",
    embedded_with text COLLATE pg_catalog."C",
    embedded_through bigint DEFAULT 0 NOT NULL,
    caught_up_with text DEFAULT ''::text COLLATE pg_catalog."C",
    learn_from bigint DEFAULT 1,
    space_id text COLLATE pg_catalog."C",
    author_id text COLLATE pg_catalog."C",
    is_visitor boolean DEFAULT false NOT NULL,
    rewound_through bigint DEFAULT 0 NOT NULL,
    timezone text,
    CONSTRAINT threads_one_owner CHECK ((num_nonnulls(user_id, space_id, NULLIF(is_visitor, false)) <= 1))
)
WITH (fillfactor='70');
ALTER TABLE ONLY pgmemory.threads ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.threads ALTER COLUMN user_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.threads ALTER COLUMN title SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.threads ALTER COLUMN metadata SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.threads ALTER COLUMN space_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.threads ALTER COLUMN author_id SET STATISTICS 0;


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
-- Name: COLUMN threads.application_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.application_id IS 'The application that it belongs to. No other writes to it.';


--
-- Name: COLUMN threads.embedded_with; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.embedded_with IS 'A model''s name and width, for embedded_through.';


--
-- Name: COLUMN threads.embedded_through; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.embedded_through IS 'No message up to this seq lacks a vector from that model.';


--
-- Name: COLUMN threads.caught_up_with; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.caught_up_with IS 'That model if embedded_through is last_seq, else the empty string; NULL before the first message. A trigger sets it.';


--
-- Name: COLUMN threads.learn_from; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.learn_from IS 'The first seq that a learner has yet to see; NULL when it is caught up.';


--
-- Name: COLUMN threads.space_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.space_id IS 'The space that it is in. It then has no user_id.';


--
-- Name: COLUMN threads.author_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.author_id IS 'In a space, the user who began it.';


--
-- Name: COLUMN threads.is_visitor; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.is_visitor IS 'A visitor with no login began it, so only its id finds it.';


--
-- Name: COLUMN threads.rewound_through; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.rewound_through IS 'Its last_seq when turns were last taken back from its end, as by truncate.';


--
-- Name: COLUMN threads.timezone; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.threads.timezone IS 'The IANA zone in which it was last written, whose days its learner is told; NULL if none was given.';


--
-- Name: consumer_lag; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.consumer_lag WITH (security_invoker='true') AS
 WITH queued AS NOT MATERIALIZED (
         SELECT d.namespace,
            d.thread_id,
            d.consumer,
            m.created_at,
            d.attempts,
            (d.is_last AND (d.lease_until <= statement_timestamp())) AS is_dead,
            ((d.lease_id IS NOT NULL) AND (d.lease_until > statement_timestamp())) AS is_held
           FROM (pgmemory.deliveries d
             JOIN pgmemory.messages m ON (((m.namespace = d.namespace) AND (m.thread_id = d.thread_id) AND (m.seq = d.seq))))
          WHERE ((m.expires_at IS NULL) OR (m.expires_at > statement_timestamp()))
        ), inboxes AS (
         SELECT c.namespace,
            c.thread_id,
            c.consumer,
            c.seq AS read_seq,
            unread.unread_count,
            unread.oldest_unread_at,
            (COALESCE((c.lease_until > statement_timestamp()), false) OR COALESCE(tried.is_held, false)) AS is_working,
            c.updated_at,
            COALESCE(tried.attempts, (0)::bigint) AS attempts,
            tried.dead_count
           FROM ((pgmemory.cursors c
             LEFT JOIN LATERAL ( SELECT count(*) AS unread_count,
                    min(m.created_at) AS oldest_unread_at
                   FROM pgmemory.messages m
                  WHERE ((m.namespace = c.namespace) AND (m.thread_id = c.thread_id) AND (m.seq > c.seq) AND ((m.expires_at IS NULL) OR (m.expires_at > statement_timestamp())) AND ((m.send_to = '{}'::text[]) OR (c.consumer = ANY (m.send_to))) AND (m.sent_from IS DISTINCT FROM c.consumer) AND (NOT (EXISTS ( SELECT
                           FROM pgmemory.acknowledgements a
                          WHERE ((a.namespace = m.namespace) AND (a.thread_id = m.thread_id) AND (a.seq = m.seq) AND (a.consumer = c.consumer))))))) unread ON (true))
             LEFT JOIN LATERAL ( SELECT bool_or(q.is_held) AS is_held,
                    sum(q.attempts) AS attempts,
                    count(*) FILTER (WHERE q.is_dead) AS dead_count
                   FROM queued q
                  WHERE ((q.namespace = c.namespace) AND (q.thread_id = c.thread_id) AND (q.consumer = c.consumer))) tried ON (true))
        UNION ALL
         SELECT q.namespace,
            q.thread_id,
            q.consumer,
            0,
            count(*) FILTER (WHERE (NOT q.is_dead)) AS count,
            min(q.created_at) FILTER (WHERE (NOT q.is_dead)) AS min,
            bool_or(q.is_held) AS bool_or,
            NULL::timestamp with time zone,
            sum(q.attempts) AS sum,
            count(*) FILTER (WHERE q.is_dead) AS count
           FROM queued q
          WHERE (NOT (EXISTS ( SELECT
                   FROM pgmemory.cursors c
                  WHERE ((c.namespace = q.namespace) AND (c.thread_id = q.thread_id) AND (c.consumer = q.consumer)))))
          GROUP BY q.namespace, q.thread_id, q.consumer
        )
 SELECT i.namespace,
    i.thread_id,
    i.consumer,
    i.read_seq,
    t.last_seq,
    i.unread_count,
    i.oldest_unread_at,
    GREATEST((statement_timestamp() - i.oldest_unread_at), '00:00:00'::interval) AS lag,
    i.is_working,
    i.updated_at,
    (GREATEST(EXTRACT(epoch FROM (statement_timestamp() - i.oldest_unread_at)), (0)::numeric))::double precision AS lag_seconds,
    i.attempts,
    i.dead_count
   FROM (inboxes i
     JOIN pgmemory.threads t ON (((t.namespace = i.namespace) AND (t.id = i.thread_id))))
  WHERE ((t.kind = 'conversation'::text) AND pgmemory._is_shown(i.namespace));


--
-- Name: VIEW consumer_lag; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.consumer_lag IS 'A row for each consumer that has read a thread, or has messages of it in its queue.';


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
-- Name: COLUMN consumer_lag.lag_seconds; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.consumer_lag.lag_seconds IS 'The lag, in seconds.';


--
-- Name: COLUMN consumer_lag.attempts; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.consumer_lag.attempts IS 'How often the messages in its queue have been claimed, in all.';


--
-- Name: COLUMN consumer_lag.dead_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.consumer_lag.dead_count IS 'Its dead letters. They count as unread only for a consumer that has a cursor.';


--
-- Name: contexts; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.contexts (
    namespace text NOT NULL COLLATE pg_catalog."C",
    user_id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    value json NOT NULL,
    created_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    agent_id text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    space_id text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C"
);
ALTER TABLE ONLY pgmemory.contexts ALTER COLUMN user_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.contexts ALTER COLUMN name SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.contexts ALTER COLUMN value SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.contexts ALTER COLUMN space_id SET STATISTICS 0;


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
-- Name: COLUMN contexts.agent_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.contexts.agent_id IS 'The agent it belongs to; the empty string for a context that all agents share.';


--
-- Name: COLUMN contexts.space_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.contexts.space_id IS 'The space that it is in, where user_id is its author; the empty string for none.';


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
    expires_at,
    application_id,
    pinned,
    space_id,
    visitor_thread_id
   FROM pgmemory.facts f
  WHERE (pgmemory._is_shown(namespace) AND (valid_from <= statement_timestamp()) AND ((valid_to IS NULL) OR (valid_to > statement_timestamp())) AND ((expires_at IS NULL) OR (expires_at > statement_timestamp())));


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
-- Name: COLUMN current_facts.application_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.current_facts.application_id IS 'The application that knows it.';


--
-- Name: COLUMN current_facts.pinned; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.current_facts.pinned IS 'It is in every recall, whatever the query.';


--
-- Name: COLUMN current_facts.space_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.current_facts.space_id IS 'The space that it belongs to.';


--
-- Name: COLUMN current_facts.visitor_thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.current_facts.visitor_thread_id IS 'The visitor''s thread that it belongs to.';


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
-- Name: dead_letters; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.dead_letters WITH (security_invoker='true') AS
 SELECT d.namespace,
    d.consumer,
    d.thread_id,
    d.seq,
    m.id,
    m.user_id,
    m.content,
    d.attempts,
    pgmemory._why_failed(d.lease_id, d.error) AS error,
    d.lease_until AS failed_at,
    m.space_id
   FROM (pgmemory.deliveries d
     JOIN pgmemory.live_messages m ON (((m.namespace = d.namespace) AND (m.thread_id = d.thread_id) AND (m.seq = d.seq))))
  WHERE (d.is_last AND (d.lease_until <= statement_timestamp()));


--
-- Name: VIEW dead_letters; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.dead_letters IS 'A row for each message that a consumer has failed at too often.';


--
-- Name: COLUMN dead_letters.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.dead_letters.namespace IS 'The tenant. Filter on it, and join on it too.';


--
-- Name: COLUMN dead_letters.consumer; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.dead_letters.consumer IS 'The addressee.';


--
-- Name: COLUMN dead_letters.thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.dead_letters.thread_id IS 'The message''s thread.';


--
-- Name: COLUMN dead_letters.seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.dead_letters.seq IS 'Its place there.';


--
-- Name: COLUMN dead_letters.id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.dead_letters.id IS 'Its id.';


--
-- Name: COLUMN dead_letters.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.dead_letters.user_id IS 'The user it belongs to.';


--
-- Name: COLUMN dead_letters.content; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.dead_letters.content IS 'Its text.';


--
-- Name: COLUMN dead_letters.attempts; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.dead_letters.attempts IS 'How often it was claimed.';


--
-- Name: COLUMN dead_letters.error; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.dead_letters.error IS 'Why the last attempt failed.';


--
-- Name: COLUMN dead_letters.failed_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.dead_letters.failed_at IS 'When that attempt ended.';


--
-- Name: COLUMN dead_letters.space_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.dead_letters.space_id IS 'The space that it is in.';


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
    embedding public.halfvec,
    signature bit(768),
    user_hash integer,
    space_hash integer,
    agent_hash integer,
    role_hash integer,
    action_hash integer,
    metadata_hashes integer[]
)
WITH (autovacuum_analyze_threshold='1000', autovacuum_vacuum_threshold='1000');
ALTER TABLE ONLY pgmemory.embeddings ALTER COLUMN thread_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.embeddings ALTER COLUMN embedding SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.embeddings ALTER COLUMN embedding SET STORAGE MAIN;
ALTER TABLE ONLY pgmemory.embeddings ALTER COLUMN signature SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.embeddings ALTER COLUMN signature SET STORAGE PLAIN;
ALTER TABLE ONLY pgmemory.embeddings ALTER COLUMN user_hash SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.embeddings ALTER COLUMN space_hash SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.embeddings ALTER COLUMN agent_hash SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.embeddings ALTER COLUMN role_hash SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.embeddings ALTER COLUMN action_hash SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.embeddings ALTER COLUMN metadata_hashes SET STATISTICS 0;


--
-- Name: TABLE embeddings; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.embeddings IS 'The vectors of messages.';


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
-- Name: COLUMN embeddings.signature; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embeddings.signature IS 'A SimHash of the vector, by which a search skips far ones. NULL until maintain() fills it in, if SQL wrote the row.';


--
-- Name: COLUMN embeddings.user_hash; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embeddings.user_hash IS 'A hash of the message''s user_id. NULL until maintain() fills it in, if an older version wrote the row.';


--
-- Name: COLUMN embeddings.space_hash; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embeddings.space_hash IS 'Likewise, of its space_id.';


--
-- Name: COLUMN embeddings.agent_hash; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embeddings.agent_hash IS 'Likewise, of its agent_id.';


--
-- Name: COLUMN embeddings.role_hash; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embeddings.role_hash IS 'Likewise, of its role.';


--
-- Name: COLUMN embeddings.action_hash; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embeddings.action_hash IS 'Likewise, of its cause_by.';


--
-- Name: COLUMN embeddings.metadata_hashes; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.embeddings.metadata_hashes IS 'Likewise, of the plain values of its metadata. NULL if it has none.';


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
          WHERE (pgmemory._is_shown(e.namespace) AND (e.chunk = 0) AND (NOT starts_with(e.thread_id, 'memory-storage:'::text)) AND (NOT (EXISTS ( SELECT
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
ALTER TABLE ONLY pgmemory.fact_embeddings ALTER COLUMN fact_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.fact_embeddings ALTER COLUMN embedding SET STATISTICS 0;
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
 SELECT namespace,
    sender,
    recipient,
    count(*) AS message_count,
    count(DISTINCT thread_id) AS thread_count,
    min(created_at) AS first_message_at,
    max(created_at) AS last_message_at
   FROM ( SELECT live_messages.namespace,
            live_messages.thread_id,
            live_messages.sent_from AS sender,
            (name.name COLLATE "C") AS recipient,
            live_messages.created_at
           FROM pgmemory.live_messages,
            LATERAL unnest(live_messages.send_to) name(name)
          WHERE ((live_messages.send_to <> '{}'::text[]) AND (live_messages.sent_from IS NOT NULL))
        UNION ALL
         SELECT live_messages.namespace,
            live_messages.thread_id,
            live_messages.user_id AS sender,
            (name.name COLLATE "C") AS recipient,
            live_messages.created_at
           FROM pgmemory.live_messages,
            LATERAL unnest(live_messages.send_to) name(name)
          WHERE ((live_messages.send_to <> '{}'::text[]) AND (live_messages.sent_from IS NULL) AND (live_messages.role = 'user'::text))
        UNION ALL
         SELECT live_messages.namespace,
            live_messages.thread_id,
            live_messages.agent_id AS sender,
            (name.name COLLATE "C") AS recipient,
            live_messages.created_at
           FROM pgmemory.live_messages,
            LATERAL unnest(live_messages.send_to) name(name)
          WHERE ((live_messages.send_to <> '{}'::text[]) AND (live_messages.sent_from IS NULL) AND (live_messages.role <> 'user'::text))) m
  GROUP BY namespace, sender, recipient;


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
-- Name: learning; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.learning (
    namespace text NOT NULL COLLATE pg_catalog."C",
    thread_id text NOT NULL COLLATE pg_catalog."C",
    learned_through bigint DEFAULT 0 NOT NULL,
    edited bigint[] DEFAULT '{}'::bigint[] NOT NULL,
    is_rebuilding boolean DEFAULT false NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    retry_at timestamp with time zone,
    is_parked boolean DEFAULT false NOT NULL,
    error text,
    swept_through timestamp with time zone,
    postponed integer DEFAULT 0 NOT NULL
);
ALTER TABLE ONLY pgmemory.learning ALTER COLUMN thread_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.learning ALTER COLUMN error SET STATISTICS 0;


--
-- Name: TABLE learning; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.learning IS 'How far a thread has been learned, and why its next batch failed. See the view learning_backlog.';


--
-- Name: COLUMN learning.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN learning.thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning.thread_id IS 'The thread.';


--
-- Name: COLUMN learning.learned_through; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning.learned_through IS 'Facts have been taken from the messages up to this seq.';


--
-- Name: COLUMN learning.edited; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning.edited IS 'The seqs among those whose new text is still to be learned.';


--
-- Name: COLUMN learning.is_rebuilding; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning.is_rebuilding IS 'Its summary was dropped, and is being made again.';


--
-- Name: COLUMN learning.attempts; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning.attempts IS 'How often the next batch has failed.';


--
-- Name: COLUMN learning.retry_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning.retry_at IS 'When the loop tries it again.';


--
-- Name: COLUMN learning.is_parked; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning.is_parked IS 'It has failed too often. Only a message after retry_at makes the loop try again.';


--
-- Name: COLUMN learning.error; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning.error IS 'Why it last failed.';


--
-- Name: COLUMN learning.swept_through; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning.swept_through IS 'The retention policy last deleted the thread''s messages before this time.';


--
-- Name: COLUMN learning.postponed; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning.postponed IS 'How often in a row the next batch has waited for the model. These are no attempts.';


--
-- Name: learning_backlog; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.learning_backlog WITH (security_invoker='true') AS
 SELECT t.namespace,
    t.id AS thread_id,
    t.user_id,
    waiting.message_count,
    waiting.oldest_at,
    COALESCE(l.attempts, 0) AS attempts,
    l.retry_at,
    COALESCE(l.is_parked, false) AS is_parked,
    l.error,
    t.space_id
   FROM ((pgmemory.threads t
     LEFT JOIN pgmemory.learning l ON (((l.namespace = t.namespace) AND (l.thread_id = t.id))))
     LEFT JOIN LATERAL ( SELECT count(*) AS message_count,
            min(m.created_at) AS oldest_at
           FROM pgmemory.messages m
          WHERE ((m.namespace = t.namespace) AND (m.thread_id = t.id) AND (m.seq >= t.learn_from) AND (m.role <> ALL (ARRAY['system'::text, 'developer'::text, 'document'::text])) AND ((m.expires_at IS NULL) OR (m.expires_at > statement_timestamp())))) waiting ON (true))
  WHERE (pgmemory._is_shown(t.namespace) AND (t.kind = 'conversation'::text) AND (t.learn_from IS NOT NULL) AND (waiting.message_count > 0));


--
-- Name: VIEW learning_backlog; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.learning_backlog IS 'A row for each thread with turns that a learner has yet to see.';


--
-- Name: COLUMN learning_backlog.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning_backlog.namespace IS 'The tenant. Filter on it, and join on it too.';


--
-- Name: COLUMN learning_backlog.thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning_backlog.thread_id IS 'The thread.';


--
-- Name: COLUMN learning_backlog.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning_backlog.user_id IS 'The user who owns it.';


--
-- Name: COLUMN learning_backlog.message_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning_backlog.message_count IS 'The turns that wait.';


--
-- Name: COLUMN learning_backlog.oldest_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning_backlog.oldest_at IS 'The earliest created_at among them.';


--
-- Name: COLUMN learning_backlog.attempts; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning_backlog.attempts IS 'How often its next batch has failed.';


--
-- Name: COLUMN learning_backlog.retry_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning_backlog.retry_at IS 'When the loop tries it again.';


--
-- Name: COLUMN learning_backlog.is_parked; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning_backlog.is_parked IS 'It has failed too often, and the loop has given up.';


--
-- Name: COLUMN learning_backlog.error; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning_backlog.error IS 'Why it last failed.';


--
-- Name: COLUMN learning_backlog.space_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning_backlog.space_id IS 'The space that it is in.';


--
-- Name: learning_usage; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.learning_usage (
    namespace text NOT NULL COLLATE pg_catalog."C",
    day date NOT NULL,
    model text NOT NULL COLLATE pg_catalog."C",
    call_count bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    user_id text COLLATE pg_catalog."C",
    space_id text COLLATE pg_catalog."C"
);
ALTER TABLE ONLY pgmemory.learning_usage ALTER COLUMN user_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.learning_usage ALTER COLUMN space_id SET STATISTICS 0;

ALTER TABLE ONLY pgmemory.learning_usage REPLICA IDENTITY FULL;


--
-- Name: TABLE learning_usage; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.learning_usage IS 'What learners have spent: a row for each day, model, user and space.';


--
-- Name: COLUMN learning_usage.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning_usage.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN learning_usage.day; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning_usage.day IS 'The date, in UTC.';


--
-- Name: COLUMN learning_usage.model; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning_usage.model IS 'The learner''s model; the empty string if it names none.';


--
-- Name: COLUMN learning_usage.call_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning_usage.call_count IS 'The calls to the learner, failed ones too.';


--
-- Name: COLUMN learning_usage.input_tokens; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning_usage.input_tokens IS 'The tokens that the model read.';


--
-- Name: COLUMN learning_usage.output_tokens; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning_usage.output_tokens IS 'The tokens that it wrote.';


--
-- Name: COLUMN learning_usage.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning_usage.user_id IS 'The user whose turns were learned, until that user is erased.';


--
-- Name: COLUMN learning_usage.space_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.learning_usage.space_id IS 'The space whose turns were learned, until that is erased.';


--
-- Name: leases; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.leases (
    namespace text NOT NULL COLLATE pg_catalog."C",
    job text NOT NULL COLLATE pg_catalog."C",
    user_id text NOT NULL COLLATE pg_catalog."C",
    lease_id uuid NOT NULL,
    lease_until timestamp with time zone NOT NULL
);
ALTER TABLE ONLY pgmemory.leases ALTER COLUMN user_id SET STATISTICS 0;


--
-- Name: TABLE leases; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.leases IS 'Which worker is doing a job, such as learning about a user.';


--
-- Name: COLUMN leases.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.leases.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN leases.job; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.leases.job IS 'The job.';


--
-- Name: COLUMN leases.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.leases.user_id IS 'The user that it is for; the empty string for none.';


--
-- Name: COLUMN leases.lease_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.leases.lease_id IS 'Chosen by the worker.';


--
-- Name: COLUMN leases.lease_until; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.leases.lease_until IS 'When it lapses, unless it is renewed.';


--
-- Name: namespaces; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.namespaces (
    namespace text NOT NULL COLLATE pg_catalog."C",
    language text DEFAULT 'english'::text NOT NULL,
    message_count bigint,
    average_length double precision,
    counted_at timestamp with time zone,
    stale_words boolean DEFAULT false NOT NULL,
    model text COLLATE pg_catalog."C",
    retention_days integer,
    keeps_facts boolean DEFAULT false NOT NULL,
    CONSTRAINT namespaces_retention CHECK (((retention_days >= 1) AND (retention_days <= 36500)))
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
-- Name: COLUMN namespaces.stale_words; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.namespaces.stale_words IS 'An older version indexed its words; maintain() does so again.';


--
-- Name: COLUMN namespaces.model; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.namespaces.model IS 'The embedding model that maintain() last brought it up to date with. If NULL, that of its oldest vector counts.';


--
-- Name: COLUMN namespaces.retention_days; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.namespaces.retention_days IS 'Upkeep deletes conversations'' messages that are older; NULL keeps them.';


--
-- Name: COLUMN namespaces.keeps_facts; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.namespaces.keeps_facts IS 'The facts that came from those messages stay.';


--
-- Name: past_usage; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.past_usage (
    namespace text NOT NULL COLLATE pg_catalog."C",
    digest bytea NOT NULL,
    day date NOT NULL,
    user_id text COLLATE pg_catalog."C",
    space_id text COLLATE pg_catalog."C",
    agent text COLLATE pg_catalog."C",
    model text COLLATE pg_catalog."C",
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cached_tokens bigint NOT NULL
);
ALTER TABLE ONLY pgmemory.past_usage ALTER COLUMN user_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.past_usage ALTER COLUMN space_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.past_usage ALTER COLUMN agent SET STATISTICS 0;


--
-- Name: TABLE past_usage; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.past_usage IS 'What deleted messages had cost. The view token_usage counts it.';


--
-- Name: COLUMN past_usage.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.past_usage.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN past_usage.digest; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.past_usage.digest IS 'Of the message''s ids, time and usage, so that it counts once if it is stored again.';


--
-- Name: COLUMN past_usage.day; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.past_usage.day IS 'The date, in UTC.';


--
-- Name: COLUMN past_usage.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.past_usage.user_id IS 'The message''s user, until that user is erased.';


--
-- Name: COLUMN past_usage.space_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.past_usage.space_id IS 'Its space, until that is erased.';


--
-- Name: COLUMN past_usage.agent; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.past_usage.agent IS 'Who wrote it.';


--
-- Name: COLUMN past_usage.model; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.past_usage.model IS 'The model that wrote it.';


--
-- Name: COLUMN past_usage.input_tokens; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.past_usage.input_tokens IS 'The tokens that the model read.';


--
-- Name: COLUMN past_usage.output_tokens; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.past_usage.output_tokens IS 'The tokens that it wrote.';


--
-- Name: COLUMN past_usage.cached_tokens; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.past_usage.cached_tokens IS 'The input tokens that came from a cache.';


--
-- Name: projects; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.projects (
    namespace text NOT NULL COLLATE pg_catalog."C",
    application_id text NOT NULL COLLATE pg_catalog."C",
    first_commit text COLLATE pg_catalog."C",
    path_digest text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: TABLE projects; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.projects IS 'Which folder `--application .` means by each name.';


--
-- Name: COLUMN projects.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.projects.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN projects.application_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.projects.application_id IS 'Its folder''s name, with a suffix if another project had that first.';


--
-- Name: COLUMN projects.first_commit; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.projects.first_commit IS 'The root of its git history, if it has one.';


--
-- Name: COLUMN projects.path_digest; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.projects.path_digest IS 'The SHA-256 of the path where it was first seen, or of a shallow clone''s origin.';


--
-- Name: recalls; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.recalls (
    namespace text NOT NULL COLLATE pg_catalog."C",
    thread_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    memories jsonb NOT NULL
);
ALTER TABLE ONLY pgmemory.recalls ALTER COLUMN thread_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.recalls ALTER COLUMN memories SET STATISTICS 0;


--
-- Name: TABLE recalls; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.recalls IS 'What each reply was reminded of. The view recalled_memories reads it.';


--
-- Name: COLUMN recalls.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.recalls.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN recalls.thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.recalls.thread_id IS 'The reply''s thread.';


--
-- Name: COLUMN recalls.seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.recalls.seq IS 'Its place there.';


--
-- Name: COLUMN recalls.memories; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.recalls.memories IS 'In order: a fact''s id, or a message''s _source_digest and id.';


--
-- Name: recalled_memories; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.recalled_memories WITH (security_invoker='true') AS
 SELECT r.namespace,
    r.thread_id,
    r.seq,
    reply.user_id,
    reply.created_at,
    given.rank,
    (
        CASE
            WHEN (jsonb_typeof(given.memory) = 'string'::text) THEN (given.memory #>> '{}'::text[])
            ELSE NULL::text
        END COLLATE "C") AS fact_id,
    source.thread_id AS source_thread_id,
    source.seq AS source_seq,
    reply.space_id
   FROM (((pgmemory.recalls r
     JOIN pgmemory.live_messages reply ON (((reply.namespace = r.namespace) AND (reply.thread_id = r.thread_id) AND (reply.seq = r.seq))))
     CROSS JOIN LATERAL jsonb_array_elements(r.memories) WITH ORDINALITY given(memory, rank))
     LEFT JOIN pgmemory.messages source ON (((source.namespace = r.namespace) AND (source.id = (given.memory ->> 1)) AND (pgmemory._source_digest(source.thread_id, source.created_at) = (given.memory ->> 0)) AND ((source.expires_at IS NULL) OR (source.expires_at > statement_timestamp())))));


--
-- Name: VIEW recalled_memories; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.recalled_memories IS 'A row for each fact and message that a reply was reminded of.';


--
-- Name: COLUMN recalled_memories.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.recalled_memories.namespace IS 'The tenant. Filter on it, and join on it too.';


--
-- Name: COLUMN recalled_memories.thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.recalled_memories.thread_id IS 'The reply''s thread.';


--
-- Name: COLUMN recalled_memories.seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.recalled_memories.seq IS 'Its place there.';


--
-- Name: COLUMN recalled_memories.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.recalled_memories.user_id IS 'The user that it belongs to.';


--
-- Name: COLUMN recalled_memories.created_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.recalled_memories.created_at IS 'When it was written.';


--
-- Name: COLUMN recalled_memories.rank; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.recalled_memories.rank IS 'From 1: the facts, then the messages, each best first.';


--
-- Name: COLUMN recalled_memories.fact_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.recalled_memories.fact_id IS 'The fact, which may be gone; NULL for a message.';


--
-- Name: COLUMN recalled_memories.source_thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.recalled_memories.source_thread_id IS 'The message''s thread; NULL for a fact, and once the message is gone.';


--
-- Name: COLUMN recalled_memories.source_seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.recalled_memories.source_seq IS 'Its place there.';


--
-- Name: COLUMN recalled_memories.space_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.recalled_memories.space_id IS 'The space that the reply is in.';


--
-- Name: removed_messages; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.removed_messages (
    namespace text NOT NULL COLLATE pg_catalog."C",
    digest bytea NOT NULL
);


--
-- Name: TABLE removed_messages; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.removed_messages IS 'The messages that have been deleted, so that record() does not add them again.';


--
-- Name: COLUMN removed_messages.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.removed_messages.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN removed_messages.digest; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.removed_messages.digest IS 'Of its thread''s id and its own. Nothing of its text goes into it.';


--
-- Name: schema_version; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.schema_version AS
 SELECT pgmemory._refuse_old_version() AS version_num;


--
-- Name: VIEW schema_version; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.schema_version IS 'Keeps version 0.1 out: reading it is an error. The revision is in alembic_version.';


--
-- Name: COLUMN schema_version.version_num; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.schema_version.version_num IS 'It has no value.';


--
-- Name: stored_items; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.stored_items WITH (security_invoker='true') AS
 SELECT namespace,
    user_id,
    (string_to_array(rtrim(thread_id, '.'::text), '.'::text))[3:] AS path,
    (payload ->> 'key'::text) AS key,
    ((payload)::jsonb -> 'value'::text) AS value,
    created_at AS updated_at,
    expires_at,
    space_id
   FROM pgmemory.messages m
  WHERE (pgmemory._is_shown(namespace) AND (thread_id >= 'memory-storage:~items.'::text) AND (thread_id < 'memory-storage:~items/'::text) AND ((expires_at IS NULL) OR (expires_at > statement_timestamp())));


--
-- Name: VIEW stored_items; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.stored_items IS 'A row for each live item of store.items, which is what LangGraph''s store holds.';


--
-- Name: COLUMN stored_items.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_items.namespace IS 'The tenant. Filter on it, and join on it too.';


--
-- Name: COLUMN stored_items.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_items.user_id IS 'The user it belongs to.';


--
-- Name: COLUMN stored_items.path; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_items.path IS 'Its labels, which LangGraph calls its namespace.';


--
-- Name: COLUMN stored_items.key; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_items.key IS 'Unique in its path.';


--
-- Name: COLUMN stored_items.value; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_items.value IS 'The document.';


--
-- Name: COLUMN stored_items.updated_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_items.updated_at IS 'When it was last put.';


--
-- Name: COLUMN stored_items.expires_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_items.expires_at IS 'When it will expire, unless it is read; NULL for never.';


--
-- Name: COLUMN stored_items.space_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_items.space_id IS 'The space that it is in.';


--
-- Name: stored_memories; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.stored_memories WITH (security_invoker='true') AS
 SELECT t.namespace,
    substr(t.id, (length('memory-storage:'::text) + 1)) AS role_id,
    m.seq,
    m.id,
    m.role,
    m.content,
    m.cause_by,
    m.sent_from,
    m.send_to,
    m.user_id,
    m.agent_id,
    m.instruct_content,
    m.metadata,
    m.created_at,
    m.expires_at,
    m.space_id
   FROM (pgmemory.threads t
     JOIN pgmemory.messages m ON (((m.namespace = t.namespace) AND (m.thread_id = t.id))))
  WHERE (pgmemory._is_shown(t.namespace) AND (t.id >= 'memory-storage:'::text) AND (t.id < 'memory-storage;'::text) AND (m.thread_id >= 'memory-storage:'::text) AND (m.thread_id < 'memory-storage;'::text) AND (NOT starts_with(t.id, 'memory-storage:~items.'::text)) AND ((m.expires_at IS NULL) OR (m.expires_at > statement_timestamp())));


--
-- Name: VIEW stored_memories; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.stored_memories IS 'A row for each live message that a MemoryStorage keeps. The other views leave these out.';


--
-- Name: COLUMN stored_memories.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_memories.namespace IS 'The tenant. Filter on it, and join on it too.';


--
-- Name: COLUMN stored_memories.role_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_memories.role_id IS 'Whose storage it is in, as given to recover_memory.';


--
-- Name: COLUMN stored_memories.seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_memories.seq IS 'Its place in that storage.';


--
-- Name: COLUMN stored_memories.id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_memories.id IS 'Unique in that storage.';


--
-- Name: COLUMN stored_memories.role; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_memories.role IS 'user, assistant, or any other word.';


--
-- Name: COLUMN stored_memories.content; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_memories.content IS 'The text.';


--
-- Name: COLUMN stored_memories.cause_by; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_memories.cause_by IS 'The action that produced it.';


--
-- Name: COLUMN stored_memories.sent_from; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_memories.sent_from IS 'The name of its sender.';


--
-- Name: COLUMN stored_memories.send_to; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_memories.send_to IS 'The names of its addressees; empty for everyone.';


--
-- Name: COLUMN stored_memories.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_memories.user_id IS 'The user it belongs to.';


--
-- Name: COLUMN stored_memories.agent_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_memories.agent_id IS 'The agent it belongs to.';


--
-- Name: COLUMN stored_memories.instruct_content; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_memories.instruct_content IS 'Structured output that goes with the text.';


--
-- Name: COLUMN stored_memories.metadata; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_memories.metadata IS 'The application''s own keys and values.';


--
-- Name: COLUMN stored_memories.created_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_memories.created_at IS 'When it was written or said.';


--
-- Name: COLUMN stored_memories.expires_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_memories.expires_at IS 'When it will expire; NULL for never.';


--
-- Name: COLUMN stored_memories.space_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.stored_memories.space_id IS 'The space that it is in.';


--
-- Name: summaries; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.summaries (
    namespace text NOT NULL COLLATE pg_catalog."C",
    thread_id text NOT NULL COLLATE pg_catalog."C",
    content text NOT NULL,
    from_seq bigint NOT NULL,
    through_seq bigint NOT NULL,
    updated_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    earlier jsonb DEFAULT '[]'::jsonb NOT NULL
);
ALTER TABLE ONLY pgmemory.summaries ALTER COLUMN thread_id SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.summaries ALTER COLUMN content SET STATISTICS 0;
ALTER TABLE ONLY pgmemory.summaries ALTER COLUMN earlier SET STATISTICS 0;


--
-- Name: TABLE summaries; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON TABLE pgmemory.summaries IS 'The rolling summary of a thread, which a learner keeps.';


--
-- Name: COLUMN summaries.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.summaries.namespace IS 'The tenant. It is part of every key: join on it too.';


--
-- Name: COLUMN summaries.thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.summaries.thread_id IS 'The thread.';


--
-- Name: COLUMN summaries.content; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.summaries.content IS 'The summary.';


--
-- Name: COLUMN summaries.from_seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.summaries.from_seq IS 'The first message that it covers.';


--
-- Name: COLUMN summaries.through_seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.summaries.through_seq IS 'The last message that it covers.';


--
-- Name: COLUMN summaries.updated_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.summaries.updated_at IS 'When it was last rewritten.';


--
-- Name: COLUMN summaries.earlier; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.summaries.earlier IS 'A few earlier versions, as [through_seq, content], to go on from if a later turn is taken back.';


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
    t.updated_at,
    t.application_id,
    (EXTRACT(epoch FROM (held.last_message_at - held.first_message_at)))::double precision AS duration_seconds,
    t.space_id,
    t.is_visitor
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
  WHERE ((t.kind = 'conversation'::text) AND pgmemory._is_shown(t.namespace));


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
-- Name: COLUMN thread_stats.application_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.application_id IS 'The application that it belongs to.';


--
-- Name: COLUMN thread_stats.duration_seconds; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.duration_seconds IS 'The duration, in seconds.';


--
-- Name: COLUMN thread_stats.space_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.space_id IS 'The space that it is in.';


--
-- Name: COLUMN thread_stats.is_visitor; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.thread_stats.is_visitor IS 'A visitor with no login began it.';


--
-- Name: token_usage; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.token_usage WITH (security_invoker='true') AS
 SELECT namespace,
    day,
    user_id,
    agent,
    model,
    (COALESCE(sum(input_tokens), (0)::numeric))::bigint AS input_tokens,
    (COALESCE(sum(output_tokens), (0)::numeric))::bigint AS output_tokens,
    (COALESCE(sum(cached_tokens), (0)::numeric))::bigint AS cached_tokens,
    count(*) AS message_count,
    space_id
   FROM ( SELECT m.namespace,
            ((m.created_at AT TIME ZONE 'UTC'::text))::date AS day,
            m.user_id,
            m.space_id,
                CASE m.role
                    WHEN 'user'::text THEN NULLIF(m.sent_from, m.user_id)
                    WHEN 'tool'::text THEN NULL::text
                    ELSE COALESCE(m.sent_from, m.agent_id)
                END AS agent,
            m.model,
            pgmemory._input_tokens(m.usage) AS input_tokens,
            pgmemory._output_tokens(m.usage) AS output_tokens,
            pgmemory._cached_tokens(m.usage) AS cached_tokens
           FROM pgmemory.messages m
          WHERE ((m.usage IS NOT NULL) AND (NOT starts_with(m.thread_id, 'memory-storage:'::text)))
        UNION ALL
         SELECT p.namespace,
            p.day,
            p.user_id,
            p.space_id,
            p.agent,
            p.model,
            (p.input_tokens)::numeric AS input_tokens,
            (p.output_tokens)::numeric AS output_tokens,
            (p.cached_tokens)::numeric AS cached_tokens
           FROM pgmemory.past_usage p) u
  WHERE pgmemory._is_shown(namespace)
  GROUP BY namespace, day, user_id, space_id, agent, model;


--
-- Name: VIEW token_usage; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.token_usage IS 'The tokens that messages cost, deleted ones too: a row for each day, user, space, agent and model.';


--
-- Name: COLUMN token_usage.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.token_usage.namespace IS 'The tenant. Filter on it, and join on it too.';


--
-- Name: COLUMN token_usage.day; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.token_usage.day IS 'The date, in UTC.';


--
-- Name: COLUMN token_usage.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.token_usage.user_id IS 'The user that the messages belong to.';


--
-- Name: COLUMN token_usage.agent; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.token_usage.agent IS 'Who wrote them, as in live_messages.';


--
-- Name: COLUMN token_usage.model; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.token_usage.model IS 'The model that wrote them.';


--
-- Name: COLUMN token_usage.input_tokens; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.token_usage.input_tokens IS 'The tokens that the model read, cached or not.';


--
-- Name: COLUMN token_usage.output_tokens; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.token_usage.output_tokens IS 'The tokens that it wrote.';


--
-- Name: COLUMN token_usage.cached_tokens; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.token_usage.cached_tokens IS 'Those of input_tokens that came from the provider''s cache.';


--
-- Name: COLUMN token_usage.message_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.token_usage.message_count IS 'The messages that carry this usage.';


--
-- Name: COLUMN token_usage.space_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.token_usage.space_id IS 'The space that the messages are in.';


--
-- Name: tool_calls; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.tool_calls WITH (security_invoker='true') AS
 SELECT m.namespace,
    m.thread_id,
    m.seq,
    m.id AS message_id,
    c.call_number,
    c.call_id,
    (c.call ->> 'name'::text) AS name,
    pgmemory._parsed_arguments((c.call -> 'arguments'::text)) AS arguments,
    m.agent,
    m.user_id,
    m.created_at AS called_at,
    answer.seq AS result_seq,
    answer.content AS result,
    answer.created_at AS result_at,
    pgmemory._elapsed(m.created_at, answer.created_at) AS delay,
    (EXTRACT(epoch FROM pgmemory._elapsed(m.created_at, answer.created_at)))::double precision AS delay_seconds,
    COALESCE(answer.is_error, NULLIF(m.is_error, false)) AS is_error,
    m.day,
    m.space_id
   FROM ((pgmemory.live_messages m
     CROSS JOIN LATERAL ( SELECT calls.call,
            (calls.call_number)::integer AS call_number,
            ((calls.call ->> 'id'::text) COLLATE "C") AS call_id,
            (row_number() OVER (PARTITION BY (calls.call ->> 'id'::text) ORDER BY calls.call_number) - 1) AS earlier
           FROM json_array_elements(
                CASE
                    WHEN (json_typeof(m.tool_calls) = 'array'::text) THEN m.tool_calls
                    ELSE NULL::json
                END) WITH ORDINALITY calls(call, call_number)) c)
     LEFT JOIN LATERAL ( SELECT a.namespace,
            a.seq,
            a.content,
            a.created_at,
            a.is_error
           FROM ( SELECT a_1.namespace,
                    a_1.seq,
                    a_1.content,
                    a_1.created_at,
                    a_1.is_error
                   FROM pgmemory.messages a_1
                  WHERE ((hashtextextended(((a_1.namespace || a_1.thread_id) || a_1.tool_call_id), (0)::bigint) = hashtextextended(((m.namespace || m.thread_id) || c.call_id), (0)::bigint)) AND (a_1.namespace = m.namespace) AND (a_1.thread_id = m.thread_id) AND (a_1.seq > m.seq) AND ((a_1.tool_call_id COLLATE "C") = c.call_id) AND ((a_1.expires_at IS NULL) OR (a_1.expires_at > statement_timestamp())))
                  ORDER BY a_1.seq
                 OFFSET c.earlier
                 LIMIT 1) a
          WHERE (NOT (EXISTS ( SELECT
                   FROM pgmemory.messages later
                  WHERE ((later.namespace = m.namespace) AND (later.thread_id = m.thread_id) AND (later.seq > m.seq) AND (later.seq < a.seq) AND ((later.tool_calls)::jsonb @> jsonb_build_array(jsonb_build_object('id', c.call_id))) AND ((later.expires_at IS NULL) OR (later.expires_at > statement_timestamp()))))))) answer ON (true))
  WHERE (m.tool_calls IS NOT NULL);


--
-- Name: VIEW tool_calls; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.tool_calls IS 'A row a tool call, with the first result that answers it, if any.';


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

COMMENT ON COLUMN pgmemory.tool_calls.delay IS 'From called_at to result_at. NULL if the two were stored with one time.';


--
-- Name: COLUMN tool_calls.delay_seconds; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.tool_calls.delay_seconds IS 'The delay, in seconds.';


--
-- Name: COLUMN tool_calls.is_error; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.tool_calls.is_error IS 'Whether the tool failed; NULL if there is no result.';


--
-- Name: COLUMN tool_calls.day; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.tool_calls.day IS 'The date of called_at, in UTC.';


--
-- Name: COLUMN tool_calls.space_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.tool_calls.space_id IS 'The space that it is in.';


--
-- Name: turns; Type: VIEW; Schema: pgmemory; Owner: -
--

CREATE VIEW pgmemory.turns WITH (security_invoker='true') AS
 WITH requests AS NOT MATERIALIZED (
         SELECT q.namespace,
            q.thread_id,
            q.seq,
            q.id,
            q.user_id,
            q.space_id,
            q.content,
            q.created_at,
            q.day,
            COALESCE(( SELECT min(n.seq) AS min
                   FROM pgmemory.messages n
                  WHERE ((n.namespace = q.namespace) AND (n.thread_id = q.thread_id) AND (n.seq > q.seq) AND (n.role = 'user'::text) AND (n.tool_call_id IS NULL))), '9223372036854775807'::bigint) AS next_seq
           FROM pgmemory.live_messages q
          WHERE ((q.role = 'user'::text) AND (q.tool_call_id IS NULL))
        ), ended AS NOT MATERIALIZED (
         SELECT q.namespace,
            q.thread_id,
            q.seq,
            q.id,
            q.user_id,
            q.space_id,
            q.content,
            q.created_at,
            q.day,
            q.next_seq,
            ( SELECT max(s.seq) AS max
                   FROM pgmemory.messages s
                  WHERE ((s.namespace = q.namespace) AND (s.thread_id = q.thread_id) AND (s.seq > q.seq) AND (s.seq < q.next_seq) AND (s.role = 'assistant'::text) AND (s.cause_by IS DISTINCT FROM 'reasoning'::text))) AS last_seq
           FROM requests q
        ), paired AS (
         SELECT q.namespace,
            q.thread_id,
            q.seq,
            q.id,
            q.user_id,
            q.space_id,
            q.content,
            q.created_at,
            q.day,
            q.next_seq,
            q.last_seq,
            r.seq AS reply_seq,
            r.content AS reply,
            r.agent,
            r.model,
            r.created_at AS replied_at
           FROM (ended q
             JOIN pgmemory.live_messages r ON (((r.namespace = q.namespace) AND (r.tool_calls IS NULL) AND (r.thread_id = ANY (ARRAY[q.thread_id])) AND (q.thread_id = ANY (ARRAY[r.thread_id])) AND (r.seq = ANY (ARRAY[q.last_seq])) AND (q.seq = ANY (ARRAY[( SELECT max(p.seq) AS max
                   FROM pgmemory.messages p
                  WHERE ((p.namespace = r.namespace) AND (p.thread_id = r.thread_id) AND (p.seq < r.seq) AND (p.role = 'user'::text) AND (p.tool_call_id IS NULL)))])))))
        UNION ALL
         SELECT q.namespace,
            q.thread_id,
            q.seq,
            q.id,
            q.user_id,
            q.space_id,
            q.content,
            q.created_at,
            q.day,
            q.next_seq,
            q.last_seq,
            NULL::bigint,
            NULL::text,
            (NULL::text COLLATE "C") AS text,
            (NULL::text COLLATE "C") AS text,
            NULL::timestamp with time zone
           FROM ended q
          WHERE (NOT (EXISTS ( SELECT
                   FROM pgmemory.messages r
                  WHERE ((r.namespace = q.namespace) AND (r.thread_id = q.thread_id) AND (r.seq = q.last_seq) AND (r.tool_calls IS NULL) AND ((r.expires_at IS NULL) OR (r.expires_at > statement_timestamp())))
                 OFFSET 0)))
        )
 SELECT t.namespace,
    t.thread_id,
    t.seq,
    t.id AS message_id,
    t.user_id,
    t.content AS request,
    t.created_at AS asked_at,
    t.day,
    t.reply_seq,
    t.reply,
    t.agent,
    t.model,
    t.replied_at,
    pgmemory._elapsed(t.created_at, t.replied_at) AS latency,
    (EXTRACT(epoch FROM pgmemory._elapsed(t.created_at, t.replied_at)))::double precision AS latency_seconds,
    steps.tool_call_count,
    steps.error_count,
    steps.input_tokens,
    steps.output_tokens,
    t.space_id
   FROM (paired t
     LEFT JOIN LATERAL ( SELECT COALESCE(sum(json_array_length(s.tool_calls)), (0)::bigint) AS tool_call_count,
            count(*) FILTER (WHERE s.is_error) AS error_count,
            (sum(pgmemory._input_tokens(s.usage)))::bigint AS input_tokens,
            (sum(pgmemory._output_tokens(s.usage)))::bigint AS output_tokens
           FROM pgmemory.messages s
          WHERE ((s.namespace = t.namespace) AND (s.thread_id = t.thread_id) AND (s.seq > t.seq) AND (s.seq < t.next_seq) AND ((s.expires_at IS NULL) OR (s.expires_at > statement_timestamp())))) steps ON (true));


--
-- Name: VIEW turns; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON VIEW pgmemory.turns IS 'A row for each message in the role user, with the reply that ends its turn, if any.';


--
-- Name: COLUMN turns.namespace; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.namespace IS 'The tenant. Filter on it, and join on it too.';


--
-- Name: COLUMN turns.thread_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.thread_id IS 'The thread.';


--
-- Name: COLUMN turns.seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.seq IS 'The place of the user''s message.';


--
-- Name: COLUMN turns.message_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.message_id IS 'That message''s id.';


--
-- Name: COLUMN turns.user_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.user_id IS 'The user that it belongs to.';


--
-- Name: COLUMN turns.request; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.request IS 'Its text.';


--
-- Name: COLUMN turns.asked_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.asked_at IS 'Its created_at.';


--
-- Name: COLUMN turns.day; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.day IS 'The date of asked_at, in UTC.';


--
-- Name: COLUMN turns.reply_seq; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.reply_seq IS 'The place of the assistant''s last message before the next user''s. NULL if there is none, or it calls a tool.';


--
-- Name: COLUMN turns.reply; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.reply IS 'That reply''s text.';


--
-- Name: COLUMN turns.agent; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.agent IS 'Who wrote the reply, as in live_messages.';


--
-- Name: COLUMN turns.model; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.model IS 'The model that wrote the reply.';


--
-- Name: COLUMN turns.replied_at; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.replied_at IS 'The reply''s created_at.';


--
-- Name: COLUMN turns.latency; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.latency IS 'From asked_at to replied_at. NULL if the two were stored with one time.';


--
-- Name: COLUMN turns.latency_seconds; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.latency_seconds IS 'The latency, in seconds.';


--
-- Name: COLUMN turns.tool_call_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.tool_call_count IS 'The tool calls made in the turn.';


--
-- Name: COLUMN turns.error_count; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.error_count IS 'The turn''s messages that report a failure.';


--
-- Name: COLUMN turns.input_tokens; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.input_tokens IS 'The tokens read in the whole turn; NULL if none were recorded.';


--
-- Name: COLUMN turns.output_tokens; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.output_tokens IS 'The tokens written in the whole turn; NULL if none were recorded.';


--
-- Name: COLUMN turns.space_id; Type: COMMENT; Schema: pgmemory; Owner: -
--

COMMENT ON COLUMN pgmemory.turns.space_id IS 'The space that it is in.';


--
-- Name: word_stats; Type: TABLE; Schema: pgmemory; Owner: -
--

CREATE TABLE pgmemory.word_stats (
    namespace text NOT NULL COLLATE pg_catalog."C",
    word text NOT NULL COLLATE pg_catalog."C",
    message_count bigint NOT NULL
);
ALTER TABLE ONLY pgmemory.word_stats ALTER COLUMN word SET STATISTICS 0;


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
-- Data for Name: acknowledgements; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.acknowledgements (namespace, thread_id, seq, consumer, lease_id) FROM stdin;
acme	jobs	1	booker	044b7509-23d7-42c5-9dec-bc5f4463c094
\.


--
-- Data for Name: alembic_version; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.alembic_version (version_num) FROM stdin;
0003
\.


--
-- Data for Name: api_keys; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.api_keys (id, digest, namespace, user_id, read_only, name, created_at, spaces, shared) FROM stdin;
pgm_example	\\x196cf4288a49e2e6dba045c18b2ca1c943cdeda1668e0521e2f406d727f28e4b	acme	ana	t	\N	2026-12-31 13:44:18.921975+00	{apollo}	f
\.


--
-- Data for Name: assertions; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.assertions (namespace, fact_id, id, said_at, lasts_until, source_thread_id, source_message_id, source_seq, source_user_id, source_expires_at, created_at, ends, author_id, metadata) FROM stdin;
acme	01a2cc58264f0f74740d6ee22c188a69	01a2cc58264f0f74740d6ee22c188a69	2026-01-02 03:04:05.678901+00	\N	trip	m1	1	ana	\N	2026-12-31 13:44:18.767142+00	f	\N	{"sure": 1}
acme	01a2cc5826603ea01f91f23cb5c23485	01a2cc5826603ea01f91f23cb5c23485	2019-12-31 15:00:00+00	\N	\N	\N	\N	\N	\N	2026-12-31 13:44:18.783594+00	f	\N	{}
acme	01a2cc5826c4bf44a30041d89f3e1367	01a2cc5826c4bf44a30041d89f3e1367	2026-12-31 13:44:18.879248+00	\N	standup	s1	1	ana	\N	2026-12-31 13:44:18.884097+00	f	ana	{}
acme	01a2cc5826d32b5c7826794f2fedb7cb	01a2cc5826d32b5c7826794f2fedb7cb	2026-12-31 13:44:18.893941+00	\N	visit	v1	1	\N	\N	2026-12-31 13:44:18.898741+00	f	\N	{}
\.


--
-- Data for Name: contexts; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.contexts (namespace, user_id, name, version, value, created_at, agent_id, space_id) FROM stdin;
acme	ana	plan	1	{"step":1}	2026-12-31 13:44:18.889432+00		apollo
\.


--
-- Data for Name: cursors; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.cursors (namespace, thread_id, consumer, seq, lease_id, lease_until, updated_at) FROM stdin;
acme	trip	auditor	1	6f0e93c3-43b8-45b7-81ed-38d1f675f8dd	\N	2026-12-31 13:44:18.917743+00
\.


--
-- Data for Name: deliveries; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.deliveries (namespace, thread_id, seq, consumer, enqueued_at, attempts, is_last, lease_id, lease_until, backoff, error, user_id, space_id, handed_back) FROM stdin;
acme	jobs	3	booker	2026-12-31 13:44:18.904429+00	0	f	\N	\N	\N	\N	\N	apollo	0
acme	jobs	2	booker	2026-12-31 13:44:18.904429+00	1	t	\N	2026-12-31 13:44:18.911967+00	00:00:01	KeyError: 'car'	\N	apollo	0
\.


--
-- Data for Name: embeddings; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.embeddings (namespace, thread_id, seq, model, dimensions, chunk, embedding, signature, user_hash, space_hash, agent_hash, role_hash, action_hash, metadata_hashes) FROM stdin;
acme	trip	1	words	8	0	[-0.19042969,-0.17456055,0.51464844,-0.30029297,-0.58984375,0.17749023,-0.3696289,0.24938965]	111111111011110000110000111111011100000010001001010110001111001101111010101000010000111100101010111110000110010000000101011111101100110100111111001010000110001011010101011101010011101001110011001001110010000111011011111110000000001100100010000011010100000000000101001000101010101011010000011011110011111010101011010011110001000101100100010011011110011100000110101100010101100100100100110011010110101101011001101000010111000010000010110100100111001011111101110101010010001111001101100001010101000011010111110001000001100110101100001101110011000000010100010000000011101110101001100000011001111100010001011010010011110111001100000001000100101011011001001000010110011110110101001000001010110100101011001001111000101001111101101100100110010011001110101111000101100011101010	617920879	0	608928821	83401069	911140339	\N
acme	trip	2	words	8	0	[-0.0368042,0.2644043,-0.20483398,0.30639648,0.1015625,0.4230957,0.26489258,-0.73046875]	011000010111001010011011100001100011010100110001001011110000100111000001001110101010011001100001011001000001010110111010001001010010101001000001110100010101010100101001001101101101110010101101010001100100101010110100001011000111110000011100110101101111100111000011100100010000100100111001000100001001000011100100001100001110001110100111001110011101100010011111111111100111111010010011001101000001010111100101100111000001111001101101001101011100110100001100101011101111010110011000011111100110010101111011001111110100111000110011001111101101110101000110101011000100110011010001001010100110010010001110001101101000000000001001111010110111110100000100010011101000111000000000100110111000001001011000110100011001010110000001111001111111010100100111110011111010010000010111	617920879	0	608928821	-1550155781	0	\N
acme	trip	3	words	8	0	[0.038146973,-0.2553711,-0.30688477,-0.37817383,0.32666016,-0.3154297,-0.24291992,0.6567383]	110100101100110101101100011110001001101001011110110101011001010010110101010001010100100011110011100101111100101111011101100111101101110011110010000001101000101011010010110010111110001100001000101110001011110101001000100000111001001111101001001000011010001010011100111111101111010011100110110011111110111101011111110101010101111001101010110101101010101101110100000000101000001001101000110010110110000010011010011001000110010111010000100011101011110011110010111100000010101011101110000010001011101000010100100110001111000101000111110000011010011011011011010101111011001100111110110111011101100001101100100100010111101110110110000110101010001011110011101001110011101111011111011001010011110011100110010011100110001100111010000011000001101011111001000100000101001101110000	617920879	0	608928821	83401069	911140339	{991703015}
acme	trip	4	words	8	0	[0.24963379,0.35327148,-0.6015625,-0.32543945,-0.13354492,0.19616699,0.041625977,0.5361328]	110101000110110001001000011011001011011001101111101111001001011011110001010010010010010010110111111101111001111010011101111001110101111011011010100001001000100001000010110110111110100001001000111111001000100011011000101010101000011101101111001110001001001110010000010111111011010111101100010111111010011111010011111110010111100110101000110100000000010110101100000010111111001001001000110110100101001011101111001011000111011101001000000001100110110010110000011000100011101001111110001111010011110001011100000100001011110011101011111011010011011110011011001101001010011000011010100101100011100000000100101110110101101110110010001000101010011111110101100011111010100111100011001100011111100001110111110001000110001000011110110011000111100000011101000001000100011111100100	617920879	0	608928821	83401069	911140339	\N
acme	trip	5	words	8	0	[0.077819824,0.24328613,-0.087646484,0.33935547,0.020126343,-0.8251953,0.2319336,-0.27685547]	001100100000011110111101000000110001110110110100000001101010111000101101011101000011001001011101000011010101000001110110101010001111001001111000110111111101011101111110011010101000011100001100010000110101011011100111001101111111010011010001110000110011110110101110000111000111100101010101100110000110000000001100111101100110011010011110000110100110101011010000100111001010100101111111001001101000011010010011001111111001111111101100011011111010101100000111000110001101111100100011011000101101111110101100111100111010001001011001101010101000110111101000100110001101010101110000111110111110000111100110100001101100011000111101001111011001010000101111011110100101110000010011010111110101000110010101110110001111100100110011010101011011001111000011011010101000111001011101	617920879	0	608928821	-1550155781	0	\N
acme	private	1	words	8	0	[0.17895508,-0.06213379,0.5229492,-0.5307617,-0.33129883,-0.390625,0.38208008,-0.02168274]	111101111001111010101100011000010111111011111000110010001110011001011001111001011001100100001111110100000111111001000011110010110001000111111101011101111110111001011101111110111001101001010100100001110011010010111010110100101110001110000011010101010110011100110110001101011101000111110101001111100110110010001111100110101010010001000100011011101110010011100010001101100001000100100011110001111110101101011111001100111011100110100010110100110101101000101011010001010000101101000000110001001100100011000110100000010011000010100000100010110110000111010000000000000111111100100010100010111011011101110101111000001111110001010101101101000101001011111110111000010100010100110100010000001111000110000011011111111100100101100100100100110010001110010010111111000000101001101101	617920879	0	0	83401069	911140339	\N
acme	private	3	words	8	0	[-0.16357422,0.5859375,-0.25146484,-0.035308838,-0.34814453,-0.28271484,-0.020614624,-0.60302734]	010101010011011110101010110011111011110010110100001011100000111111101001011100000010011001110100110001010001000001110110001011011100001001011000111000010101010000111011010100101010110011001101010010110100001011100101011000100111011000011001110100000111000100000010100110010110000100001101000110001010000001001000011110100010101110110110000110000100011010110110100111111111100101010001011000001011001110000101101110111111001001101110011101011110101100001100000111100011011100100000111101100101110110111111001101011010101010111001101110100000111111000000111010001000110101111001111000100000010111000010111011101100010100101101101010011111110000010110011011111001110010000000011110101100000100010101111110011111000100000101110101111010000110000001011011111010011011011111	617920879	0	0	83401069	911140339	\N
acme	standup	1	words	8	0	[0.6225586,0.01689148,-0.65771484,0.2232666,0.07318115,0.08618164,0.07128906,0.33496094]	101101000101110101001001001010101001011101101110101001010001011011110101110110010110110011110101101011101000101010110101101100010111111010010010100001001001100100001110110010101110111110001010111010001011001001101000101110111100010101000111011110101001110111110000010011010011000101101111110111111101110101010111111110001111110111011000110100100001000111111101010010000010011011001010101111101001100011111110000011010001011101001001000011100010110000010000011000100001110000110110011111010010110100011000000110101001010011001010111001001011010000011011011100011010001001011110101101100001000000101100100100110100000100110010001001111010010110100011100110111010100001000111110101010101101001110110000001000010010011010010111011001111101000010101100001110110011111010100	617920879	-1925537369	0	83401069	911140339	\N
acme	memory-storage:~items.space-8d3aa1a6f227d714692a9d5a7fbbda49.notes.	1	words	8	0	[0.81640625,0.44262695,-0.14733887,0.14672852,0.18432617,0.15527344,0.18933105,0.01777649]	101100000101010000001011001000101111011101100110101010100001101011100101010110111011110010000101100011100001101011110011111001010111101111011000110001001101100100001110100110001100011010001000110010001001001001100110000010111010110001000100011110101001010110110000010110010001000111101101010100010111000111000110111010001111110010001000111100110011000011001101011110000010001010011011101101101001100010110111000111010001011111001001100001010010111100010000110010101001110000111110011111010000111001111100000110111000011011010010110011101101110101001010001110011011010000010000001101100010000010100100101100100001000100100010011011110010010111100111110100111100100000100110000100011101101000010010100101011110010111000110111011011111111100011001111001110110011010010100	617920879	-1925537369	0	1244916429	0	{60474241}
acme	visit	1	words	8	0	[0.22717285,0.37182617,0.21081543,0.006542206,0.06793213,-0.13146973,-0.70996094,0.48999023]	100111100010010100111000111110001101111010001111111100001011101110110010100100010101111111000110101110111100110010000100111101001101101110111011000011001011001000010100010110010010000100000001101010101000000111001010111110111000000010100101001010010001000000111001010100100111001111000010011110110011101100010011111011110001100001101100010101110011011101000100000100011001100011101101111010111110110010011100011100011011010110011010110011000011000010110000100000101010111001101111101110010001111000010111010010001001000110001010111000110011110100111001000110111011100010111100010001111000101010011000101110000111011111101110000010001010100011001101001101011011101110100111001101011101110100101110101011011010000110110110101111000010111000111000001001000101000011111011	0	0	0	83401069	911140339	\N
acme	jobs	1	words	8	0	[0.64941406,0.33496094,-0.22937012,-0.1850586,0.18945312,0.56933594,-0.022903442,-0.1373291]	100001000101110000000011101001101111000101000111111110110101110011100000010110011011110010100000101001101001111010011111111101010001101111010011110000000101100100001000100110001100110010111001110011101101101001010100000010011010110100001100011111001101010010100001010010010001000110101001010100111011000111000011111010011011100111001000011100111001000011101101011110000011001010011001111101100001100011111101000110000001001101001011000001000011110101010000111011101011110000011100011111010010110001111110000110110001110011110011110011100101010001001011001110111010110010011000000001100010000010010110101100100001000100100010111010100110011101000101110111111000101011100110100100011101111001110000100101011010011110000100101011111111111100101100110101110110010010110100	0	-1925537369	0	83401069	911140339	\N
acme	jobs	2	words	8	0	[0.13122559,0.015640259,-0.40698242,0.18237305,-0.43188477,0.7236328,-0.25610352,-0.089660645]	111011000111110010000011101111101011000000100101001110110001001111100000100010001110111110101000111011011000011000110111001101110100111100010010101010000010100110000011100101000110110011101011111011001010101001010101001010000000110100111110000110001100000101000001100010110010100000101001000000011001100111010001011010010111000110100000111110010101001100001100111010010111011011000000110110000001111011101100100011010101011000001111000000000100110111000100001001100011010010011100010111110010010111011001010101101101111010111111011101101101011000001111011011010010101011001011100001000001011010000011011110110000100110101000011000111110111100110001100111011010111011100101100100001010101001111001101001011001011010011001111011101110100100101100100111110110110110000110	0	-1925537369	0	83401069	911140339	\N
acme	jobs	3	words	8	0	[0.0067367554,-0.086120605,-0.5078125,-0.043304443,0.031707764,-0.6689453,0.25341797,-0.46899414]	011000100100101111101111010000110001110100110100100011110010110010001101010101001010101001011101000001000101000101111111101010111001001001100000111001110101111101111011000000101011111100011101010110011110011011100001001101101111010101011001010000101011110110001110100111000110100000110101100010101110000001001100001111100110111111010110000110000000101010111010100011101010010101010011011011101000001011000010011111111100101111101100011011111000101100000110010110000101111100100010011001101111110100101110101100101110100011011001101010101000111111001010111100001100010101110010111110101111000101100110110001111100001100110101101110111101010000110110111011100001110000010010111110110001000110010101010110010111000100100010010101111001001110000001010110101000011101010101	0	-1925537369	0	83401069	911140339	\N
\.


--
-- Data for Name: fact_embeddings; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.fact_embeddings (namespace, fact_id, model, dimensions, chunk, embedding) FROM stdin;
acme	01a2cc58264f0f74740d6ee22c188a69	words	8	0	[-0.03338623,0.19348145,-0.5756836,0.10852051,-0.00089740753,-0.4086914,-0.39038086,0.5463867]
acme	01a2cc5826603ea01f91f23cb5c23485	words	8	0	[0.2631836,0.40820312,-0.66015625,-0.014640808,-0.114746094,-0.50439453,0.24584961,0.013366699]
acme	01a2cc5826c4bf44a30041d89f3e1367	words	8	0	[-0.14855957,0.24060059,-0.79003906,0.37036133,0.1149292,0.35107422,-0.010154724,0.14831543]
acme	01a2cc5826d32b5c7826794f2fedb7cb	words	8	0	[0.017410278,0.124938965,0.32128906,-0.50341797,-0.24780273,0.29907227,0.37402344,0.5800781]
\.


--
-- Data for Name: facts; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.facts (namespace, id, user_id, agent_id, key, content, metadata, source_thread_id, source_message_id, source_user_id, valid_from, valid_to, created_at, expires_at, language, lexemes, application_id, pinned, needs_vector, chain_id, space_id, visitor_thread_id, by_operator) FROM stdin;
acme	01a2cc58264f0f74740d6ee22c188a69	ana	planner	home	Lives in Lisbon	{"sure": 1}	trip	m1	ana	2026-01-02 03:04:05.678901+00	\N	2026-12-31 13:44:18.763607+00	\N	english	'home':4 'lisbon':3 'live':1	travel	f	t	\N	\N	\N	f
acme	01a2cc5826603ea01f91f23cb5c23485	ana	planner	home	Lives in Paris	{}	\N	\N	\N	2019-12-31 15:00:00+00	2026-01-02 03:04:05.678901+00	2026-12-31 13:44:18.782174+00	\N	english	'home':4 'live':1 'pari':3	travel	f	t	\N	\N	\N	f
acme	01a2cc5826c4bf44a30041d89f3e1367	\N	\N	\N	Ships on Friday	{}	standup	s1	ana	2026-12-31 13:44:18.879248+00	\N	2026-12-31 13:44:18.883354+00	\N	english	'friday':3 'ship':1	\N	f	t	\N	apollo	\N	f
acme	01a2cc5826d32b5c7826794f2fedb7cb	\N	\N	\N	Wants a kayak	{}	visit	v1	\N	2026-12-31 13:44:18.893941+00	\N	2026-12-31 13:44:18.897968+00	\N	english	'kayak':3 'want':1	\N	f	t	\N	\N	visit	f
\.


--
-- Data for Name: learning; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.learning (namespace, thread_id, learned_through, edited, is_rebuilding, attempts, retry_at, is_parked, error, swept_through, postponed) FROM stdin;
acme	trip	4	{}	f	0	\N	f	\N	\N	0
\.


--
-- Data for Name: learning_usage; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.learning_usage (namespace, day, model, call_count, input_tokens, output_tokens, user_id, space_id) FROM stdin;
acme	2026-12-31	small	1	9	3	ana	\N
\.


--
-- Data for Name: leases; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.leases (namespace, job, user_id, lease_id, lease_until) FROM stdin;
\.


--
-- Data for Name: messages; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.messages (namespace, thread_id, seq, id, role, content, cause_by, sent_from, send_to, user_id, agent_id, instruct_content, tool_calls, tool_call_id, metadata, payload, created_at, expires_at, language, lexemes, parts, model, usage, is_error, space_id, is_edited, is_forgotten, former_facts) FROM stdin;
acme	trip	1	m1	user	I moved to Lisbon	UserRequirement	\N	{}	ana	planner	\N	\N	\N	{}	\N	2026-01-02 03:04:05.678901+00	\N	english	'lisbon':4 'move':2	\N	\N	\N	f	\N	f	f	\N
acme	trip	2	m2	assistant	Noted	\N	\N	{}	ana	planner	\N	\N	\N	{}	\N	2026-12-31 13:44:18.693836+00	\N	english	'note':1	\N	small	{"input_tokens": 120, "output_tokens": 8}	f	\N	f	f	\N
acme	trip	3	m3	user	Book Rome	UserRequirement	\N	{}	ana	planner	\N	\N	\N	{"pgmemory_withdrawn": true}	\N	2026-12-31 13:44:18.693852+00	\N	english	'book':1 'rome':2	\N	\N	\N	f	\N	f	f	\N
acme	trip	4	m4	user	Book Oslo	UserRequirement	\N	{}	ana	planner	\N	\N	\N	{}	\N	2026-12-31 13:44:18.733376+00	\N	english	'book':1 'oslo':2	\N	\N	\N	f	\N	f	f	\N
acme	trip	5	m5	assistant	Booked	\N	\N	{}	ana	planner	\N	\N	\N	{}	\N	2026-12-31 13:44:18.830529+00	\N	english	'book':1	\N	\N	\N	f	\N	f	f	\N
acme	private	1	p1	user	My PIN is [redacted]	UserRequirement	\N	{}	ana	\N	\N	\N	\N	{}	\N	2026-12-31 13:44:18.836959+00	\N	english	'pin':2 'redact':4	\N	\N	\N	f	\N	t	f	\N
acme	private	3	p3	user	I have asthma	UserRequirement	\N	{}	ana	\N	\N	\N	\N	{}	\N	2026-12-31 13:44:18.861428+00	\N	english	'asthma':3	\N	\N	\N	f	\N	f	t	[{"digest": "836aa2c290a7c36e", "is_forgotten": true}]
acme	standup	1	s1	user	We ship on Friday	UserRequirement	\N	{}	ana	\N	\N	\N	\N	{}	\N	2026-12-31 13:44:18.879248+00	\N	english	'friday':4 'ship':2	\N	\N	\N	f	apollo	f	f	\N
acme	memory-storage:~items.space-8d3aa1a6f227d714692a9d5a7fbbda49.notes.	1	food	item	pizza	\N	\N	{}	ana	\N	\N	\N	\N	{"created_at": "2026-12-31T13:44:18.892805+00:00"}	{"key":"food","value":{"text":"我喜欢 pizza"},"ttl":null}	2026-12-31 13:44:18.892805+00	\N	english		\N	\N	\N	f	apollo	f	f	\N
acme	visit	1	v1	user	Do you sell kayaks?	UserRequirement	\N	{}	\N	\N	\N	\N	\N	{}	\N	2026-12-31 13:44:18.893941+00	\N	english	'kayak':4 'sell':3	\N	\N	\N	f	\N	f	f	\N
acme	jobs	1	done	user	done	UserRequirement	\N	{booker}	\N	\N	\N	\N	\N	{}	\N	2026-12-31 13:44:18.902442+00	\N	english	'done':1	\N	\N	\N	f	apollo	f	f	\N
acme	jobs	2	dead	user	dead	UserRequirement	\N	{booker}	\N	\N	\N	\N	\N	{}	\N	2026-12-31 13:44:18.902467+00	\N	english	'dead':1	\N	\N	\N	f	apollo	f	f	\N
acme	jobs	3	waiting	user	waiting	UserRequirement	\N	{booker}	\N	\N	\N	\N	\N	{}	\N	2026-12-31 13:44:18.902479+00	\N	english	'wait':1	\N	\N	\N	f	apollo	f	f	\N
\.


--
-- Data for Name: namespaces; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.namespaces (namespace, language, message_count, average_length, counted_at, stale_words, model, retention_days, keeps_facts) FROM stdin;
acme	english	\N	\N	\N	f	\N	36500	t
\.


--
-- Data for Name: past_usage; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.past_usage (namespace, digest, day, user_id, space_id, agent, model, input_tokens, output_tokens, cached_tokens) FROM stdin;
acme	\\x6fa9a9de0cac34be813392840e72cad4	2026-12-31	ana	\N	\N	small	30	2	0
\.


--
-- Data for Name: projects; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.projects (namespace, application_id, first_commit, path_digest) FROM stdin;
acme	travel	1111111111111111111111111111111111111111	2222222222222222222222222222222222222222222222222222222222222222
\.


--
-- Data for Name: recalls; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.recalls (namespace, thread_id, seq, memories) FROM stdin;
acme	trip	5	["01a2cc58264f0f74740d6ee22c188a69", ["0a8e7b75a754a752", "m1"], ["3f6bd34ab5d0db3d", "m2"]]
\.


--
-- Data for Name: removed_messages; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.removed_messages (namespace, digest) FROM stdin;
acme	\\x6d5c0d3984164c7dd4ea2e691a1fb053
\.


--
-- Data for Name: summaries; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.summaries (namespace, thread_id, content, from_seq, through_seq, updated_at, earlier) FROM stdin;
acme	trip	A move	1	4	2026-12-31 13:44:18.778357+00	[]
\.


--
-- Data for Name: threads; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.threads (namespace, id, user_id, agent_id, title, metadata, last_seq, created_at, updated_at, application_id, embedded_with, embedded_through, caught_up_with, learn_from, space_id, author_id, is_visitor, rewound_through, timezone) FROM stdin;
acme	trip	ana	planner	Lisbon	{"budget": 900}	5	2026-12-31 13:44:18.713976+00	2026-12-31 13:44:18.832886+00	travel	words 8	5	words 8	5	\N	\N	f	0	Asia/Tokyo
acme	private	ana	\N	\N	{}	3	2026-12-31 13:44:18.838652+00	2026-12-31 13:44:18.863101+00	\N	words 8	0		1	\N	\N	f	0	Asia/Tokyo
acme	standup	\N	\N	\N	{}	1	2026-12-31 13:44:18.880892+00	2026-12-31 13:44:18.880892+00	\N	words 8	1	words 8	1	apollo	ana	f	0	Asia/Tokyo
acme	memory-storage:~items.space-8d3aa1a6f227d714692a9d5a7fbbda49.notes.	\N	\N	\N	{}	1	2026-12-31 13:44:18.891273+00	2026-12-31 13:44:18.892631+00	\N	\N	0		1	apollo	\N	f	0	\N
acme	visit	\N	\N	\N	{}	1	2026-12-31 13:44:18.895397+00	2026-12-31 13:44:18.895397+00	\N	words 8	1	words 8	1	\N	\N	t	0	\N
acme	jobs	\N	\N	\N	{}	3	2026-12-31 13:44:18.904429+00	2026-12-31 13:44:18.904429+00	\N	words 8	3	words 8	1	apollo	\N	f	0	\N
\.


--
-- Data for Name: word_stats; Type: TABLE DATA; Schema: pgmemory; Owner: -
--

COPY pgmemory.word_stats (namespace, word, message_count) FROM stdin;
\.


--
-- Name: acknowledgements acknowledgements_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.acknowledgements
    ADD CONSTRAINT acknowledgements_pkey PRIMARY KEY (namespace, thread_id, seq, consumer);


--
-- Name: alembic_version alembic_version_pkc; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);


--
-- Name: api_keys api_keys_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.api_keys
    ADD CONSTRAINT api_keys_pkey PRIMARY KEY (id);


--
-- Name: assertions assertions_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.assertions
    ADD CONSTRAINT assertions_pkey PRIMARY KEY (namespace, fact_id, id);


--
-- Name: contexts contexts_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.contexts
    ADD CONSTRAINT contexts_pkey PRIMARY KEY (namespace, user_id, agent_id, name, version, space_id);


--
-- Name: cursors cursors_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.cursors
    ADD CONSTRAINT cursors_pkey PRIMARY KEY (namespace, thread_id, consumer);


--
-- Name: deliveries deliveries_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (namespace, thread_id, seq, consumer);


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
-- Name: learning learning_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.learning
    ADD CONSTRAINT learning_pkey PRIMARY KEY (namespace, thread_id);


--
-- Name: leases leases_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (namespace, job, user_id);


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
-- Name: past_usage past_usage_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.past_usage
    ADD CONSTRAINT past_usage_pkey PRIMARY KEY (namespace, digest);


--
-- Name: projects projects_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.projects
    ADD CONSTRAINT projects_pkey PRIMARY KEY (namespace, application_id);


--
-- Name: recalls recalls_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.recalls
    ADD CONSTRAINT recalls_pkey PRIMARY KEY (namespace, thread_id, seq);


--
-- Name: removed_messages removed_messages_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.removed_messages
    ADD CONSTRAINT removed_messages_pkey PRIMARY KEY (namespace, digest);


--
-- Name: summaries summaries_pkey; Type: CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.summaries
    ADD CONSTRAINT summaries_pkey PRIMARY KEY (namespace, thread_id);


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
-- Name: api_keys_by_digest; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE UNIQUE INDEX api_keys_by_digest ON pgmemory.api_keys USING btree (digest);


--
-- Name: assertions_by_id; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX assertions_by_id ON pgmemory.assertions USING btree (namespace, id);


--
-- Name: assertions_by_source; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX assertions_by_source ON pgmemory.assertions USING btree (namespace, source_thread_id, source_message_id) WHERE (source_thread_id IS NOT NULL);


--
-- Name: contexts_by_space; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE UNIQUE INDEX contexts_by_space ON pgmemory.contexts USING btree (namespace, space_id, agent_id, name, version) WHERE (space_id <> ''::text);


--
-- Name: deliveries_at_end; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX deliveries_at_end ON pgmemory.deliveries USING btree (namespace, enqueued_at, thread_id, seq, consumer, user_id, space_id) WHERE is_last;


--
-- Name: deliveries_by_claim; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE UNIQUE INDEX deliveries_by_claim ON pgmemory.deliveries USING btree (lease_id, namespace) WHERE (lease_id IS NOT NULL);


--
-- Name: deliveries_by_space; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX deliveries_by_space ON pgmemory.deliveries USING btree (namespace, consumer COLLATE "POSIX", space_id, enqueued_at, thread_id, seq) WHERE ((NOT is_last) AND (space_id IS NOT NULL));


--
-- Name: deliveries_by_user; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX deliveries_by_user ON pgmemory.deliveries USING btree (namespace, consumer COLLATE "POSIX", COALESCE(user_id, ''::text), enqueued_at, thread_id, seq) WHERE ((NOT is_last) AND ((user_id IS NOT NULL) OR (space_id IS NULL)));
ALTER INDEX pgmemory.deliveries_by_user ALTER COLUMN 3 SET STATISTICS 0;


--
-- Name: deliveries_in_order; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX deliveries_in_order ON pgmemory.deliveries USING btree (namespace, consumer, enqueued_at, thread_id, seq) WHERE (NOT is_last);


--
-- Name: embeddings_by_filter; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX embeddings_by_filter ON pgmemory.embeddings USING btree (namespace COLLATE ucs_basic, user_hash, role_hash, action_hash, agent_hash) INCLUDE (space_hash, seq, signature, thread_id) WHERE ((dimensions > 0) AND (NOT starts_with(thread_id, 'memory-storage:'::text)));


--
-- Name: embeddings_by_metadata; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX embeddings_by_metadata ON pgmemory.embeddings USING gin (metadata_hashes) WITH (gin_pending_list_limit='128') WHERE ((metadata_hashes IS NOT NULL) AND (NOT starts_with(thread_id, 'memory-storage:'::text)));


--
-- Name: embeddings_by_signature; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX embeddings_by_signature ON pgmemory.embeddings USING btree (namespace COLLATE "POSIX", thread_id COLLATE "POSIX") INCLUDE (seq, signature) WHERE (dimensions > 0);


--
-- Name: embeddings_by_space; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX embeddings_by_space ON pgmemory.embeddings USING btree (namespace COLLATE ucs_basic, space_hash, role_hash, action_hash, agent_hash) INCLUDE (user_hash, seq, signature, thread_id) WHERE ((dimensions > 0) AND (NOT starts_with(thread_id, 'memory-storage:'::text)) AND (space_hash <> 0));


--
-- Name: embeddings_to_index; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX embeddings_to_index ON pgmemory.embeddings USING btree (namespace COLLATE "POSIX") WHERE ((dimensions > 0) AND ((signature IS NULL) OR (user_hash IS NULL)));


--
-- Name: facts_by_agent; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX facts_by_agent ON pgmemory.facts USING btree (namespace, agent_id, key) WHERE (agent_id IS NOT NULL);


--
-- Name: facts_by_chain; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX facts_by_chain ON pgmemory.facts USING btree (namespace, chain_id) WHERE (chain_id IS NOT NULL);


--
-- Name: facts_by_expiry; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX facts_by_expiry ON pgmemory.facts USING btree (namespace, expires_at) WHERE (expires_at IS NOT NULL);


--
-- Name: facts_by_source; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX facts_by_source ON pgmemory.facts USING btree (namespace, source_thread_id) WHERE (source_thread_id IS NOT NULL);


--
-- Name: facts_by_space; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX facts_by_space ON pgmemory.facts USING btree (namespace, space_id, key) WHERE (space_id IS NOT NULL);


--
-- Name: facts_by_user; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX facts_by_user ON pgmemory.facts USING btree (namespace, user_id, key) WHERE (user_id IS NOT NULL);


--
-- Name: facts_by_visitor; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX facts_by_visitor ON pgmemory.facts USING btree (namespace, visitor_thread_id) WHERE (visitor_thread_id IS NOT NULL);


--
-- Name: facts_general; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX facts_general ON pgmemory.facts USING btree (namespace, key) WHERE ((user_id IS NULL) AND (space_id IS NULL) AND (visitor_thread_id IS NULL));


--
-- Name: facts_one_current; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE UNIQUE INDEX facts_one_current ON pgmemory.facts USING btree (namespace, user_id, space_id, visitor_thread_id, agent_id, application_id, key) NULLS NOT DISTINCT WHERE ((key IS NOT NULL) AND (valid_to IS NULL));


--
-- Name: facts_to_embed; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX facts_to_embed ON pgmemory.facts USING btree (namespace, id) WHERE needs_vector;


--
-- Name: learning_failed; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX learning_failed ON pgmemory.learning USING btree (namespace) WHERE (error IS NOT NULL);


--
-- Name: learning_usage_by_owner; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE UNIQUE INDEX learning_usage_by_owner ON pgmemory.learning_usage USING btree (namespace, user_id, space_id, day, model) NULLS NOT DISTINCT;


--
-- Name: messages_by_action; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX messages_by_action ON pgmemory.messages USING btree (namespace, cause_by) WHERE (cause_by IS NOT NULL);


--
-- Name: messages_by_agent; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX messages_by_agent ON pgmemory.messages USING btree (namespace, agent_id) WHERE (agent_id IS NOT NULL);


--
-- Name: messages_by_author; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX messages_by_author ON pgmemory.messages USING btree (namespace, (
CASE role
    WHEN 'user'::text THEN NULLIF(sent_from, user_id)
    WHEN 'tool'::text THEN NULL::text
    ELSE COALESCE(sent_from, agent_id)
END)) WHERE (
CASE role
    WHEN 'user'::text THEN NULLIF(sent_from, user_id)
    WHEN 'tool'::text THEN NULL::text
    ELSE COALESCE(sent_from, agent_id)
END IS NOT NULL);
ALTER INDEX pgmemory.messages_by_author ALTER COLUMN 2 SET STATISTICS 0;


--
-- Name: messages_by_call; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX messages_by_call ON pgmemory.messages USING btree (hashtextextended(((namespace || thread_id) || tool_call_id), (0)::bigint), seq) WHERE (tool_call_id IS NOT NULL);


--
-- Name: messages_by_day; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX messages_by_day ON pgmemory.messages USING btree (namespace, (((created_at AT TIME ZONE 'UTC'::text))::date)) WHERE (NOT starts_with(thread_id, 'memory-storage:'::text));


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
ALTER INDEX pgmemory.messages_by_metadata ALTER COLUMN 1 SET STATISTICS 0;


--
-- Name: messages_by_role; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX messages_by_role ON pgmemory.messages USING btree (namespace, role) WHERE (role <> ALL (ARRAY['user'::text, 'assistant'::text]));


--
-- Name: messages_by_sender; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX messages_by_sender ON pgmemory.messages USING btree (namespace, sent_from) WHERE (sent_from IS NOT NULL);


--
-- Name: messages_by_space; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX messages_by_space ON pgmemory.messages USING btree (namespace, space_id, created_at) WHERE (space_id IS NOT NULL);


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
-- Name: messages_general; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX messages_general ON pgmemory.messages USING btree (namespace) WHERE ((user_id IS NULL) AND (space_id IS NULL));


--
-- Name: messages_with_calls; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX messages_with_calls ON pgmemory.messages USING btree (namespace, created_at) WHERE (tool_calls IS NOT NULL);


--
-- Name: past_usage_by_user; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX past_usage_by_user ON pgmemory.past_usage USING btree (namespace, user_id) WHERE (user_id IS NOT NULL);


--
-- Name: threads_by_author; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX threads_by_author ON pgmemory.threads USING btree (namespace, author_id) WHERE (author_id IS NOT NULL);


--
-- Name: threads_by_model; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX threads_by_model ON pgmemory.threads USING btree (namespace, caught_up_with) WHERE (kind = 'conversation'::text);


--
-- Name: threads_by_space; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX threads_by_space ON pgmemory.threads USING btree (namespace, space_id) WHERE (space_id IS NOT NULL);


--
-- Name: threads_by_user; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX threads_by_user ON pgmemory.threads USING btree (namespace, user_id) WHERE (user_id IS NOT NULL);


--
-- Name: threads_to_learn; Type: INDEX; Schema: pgmemory; Owner: -
--

CREATE INDEX threads_to_learn ON pgmemory.threads USING btree (namespace) WHERE ((kind = 'conversation'::text) AND (learn_from IS NOT NULL));


--
-- Name: embeddings copy_filters; Type: TRIGGER; Schema: pgmemory; Owner: -
--

CREATE TRIGGER copy_filters BEFORE INSERT OR UPDATE OF namespace, thread_id, seq, user_hash, space_hash, agent_hash, role_hash, action_hash, metadata_hashes ON pgmemory.embeddings FOR EACH ROW EXECUTE FUNCTION pgmemory._copy_filters();


--
-- Name: deliveries copy_owner; Type: TRIGGER; Schema: pgmemory; Owner: -
--

CREATE TRIGGER copy_owner BEFORE INSERT ON pgmemory.deliveries FOR EACH ROW EXECUTE FUNCTION pgmemory._copy_owner();


--
-- Name: messages count_usage_once; Type: TRIGGER; Schema: pgmemory; Owner: -
--

CREATE TRIGGER count_usage_once AFTER INSERT ON pgmemory.messages FOR EACH ROW WHEN ((new.usage IS NOT NULL)) EXECUTE FUNCTION pgmemory._keep_usage();


--
-- Name: embeddings follow_filters; Type: TRIGGER; Schema: pgmemory; Owner: -
--

CREATE TRIGGER follow_filters AFTER INSERT OR UPDATE OF namespace, thread_id, seq ON pgmemory.embeddings FOR EACH ROW WHEN ((new.user_hash IS NULL)) EXECUTE FUNCTION pgmemory._follow_filters();


--
-- Name: messages follow_filters; Type: TRIGGER; Schema: pgmemory; Owner: -
--

CREATE TRIGGER follow_filters AFTER UPDATE OF user_id, space_id, agent_id, role, cause_by, metadata ON pgmemory.messages FOR EACH ROW WHEN (((old.user_id IS DISTINCT FROM new.user_id) OR (old.space_id IS DISTINCT FROM new.space_id) OR (old.agent_id IS DISTINCT FROM new.agent_id) OR (old.role <> new.role) OR (old.cause_by IS DISTINCT FROM new.cause_by) OR (old.metadata <> new.metadata))) EXECUTE FUNCTION pgmemory._follow_filters();


--
-- Name: messages follow_task; Type: TRIGGER; Schema: pgmemory; Owner: -
--

CREATE TRIGGER follow_task AFTER UPDATE OF user_id, space_id, content, parts, instruct_content, tool_calls, payload ON pgmemory.messages FOR EACH ROW WHEN ((new.send_to <> '{}'::text[])) EXECUTE FUNCTION pgmemory._follow_task();


--
-- Name: messages forget_parts; Type: TRIGGER; Schema: pgmemory; Owner: -
--

CREATE TRIGGER forget_parts BEFORE UPDATE OF content ON pgmemory.messages FOR EACH ROW WHEN (((old.content <> new.content) AND ((old.parts)::text = (new.parts)::text))) EXECUTE FUNCTION pgmemory._forget_parts();


--
-- Name: embeddings forget_signature; Type: TRIGGER; Schema: pgmemory; Owner: -
--

CREATE TRIGGER forget_signature BEFORE UPDATE OF embedding ON pgmemory.embeddings FOR EACH ROW EXECUTE FUNCTION pgmemory._forget_signature();


--
-- Name: facts forget_vectors; Type: TRIGGER; Schema: pgmemory; Owner: -
--

CREATE TRIGGER forget_vectors BEFORE UPDATE OF content ON pgmemory.facts FOR EACH ROW WHEN ((old.content <> new.content)) EXECUTE FUNCTION pgmemory._forget_fact_vectors();


--
-- Name: messages forget_vectors; Type: TRIGGER; Schema: pgmemory; Owner: -
--

CREATE TRIGGER forget_vectors AFTER UPDATE OF content ON pgmemory.messages FOR EACH ROW WHEN ((old.content <> new.content)) EXECUTE FUNCTION pgmemory._forget_message_vectors();


--
-- Name: facts index_words; Type: TRIGGER; Schema: pgmemory; Owner: -
--

CREATE TRIGGER index_words BEFORE INSERT OR UPDATE OF content, key, language ON pgmemory.facts FOR EACH ROW EXECUTE FUNCTION pgmemory._index_fact();


--
-- Name: messages index_words; Type: TRIGGER; Schema: pgmemory; Owner: -
--

CREATE TRIGGER index_words BEFORE INSERT OR UPDATE OF content, tool_calls, language ON pgmemory.messages FOR EACH ROW EXECUTE FUNCTION pgmemory._index_message();


--
-- Name: messages keep_usage; Type: TRIGGER; Schema: pgmemory; Owner: -
--

CREATE TRIGGER keep_usage AFTER DELETE ON pgmemory.messages FOR EACH ROW WHEN (((old.usage IS NOT NULL) AND (NOT starts_with(old.thread_id, 'memory-storage:'::text)))) EXECUTE FUNCTION pgmemory._keep_usage();


--
-- Name: messages note_edit; Type: TRIGGER; Schema: pgmemory; Owner: -
--

CREATE TRIGGER note_edit BEFORE UPDATE OF content, tool_calls, parts ON pgmemory.messages FOR EACH ROW WHEN ((((old.content IS DISTINCT FROM new.content) OR ((old.tool_calls)::text IS DISTINCT FROM (new.tool_calls)::text)) OR ((old.parts)::text IS DISTINCT FROM (new.parts)::text))) EXECUTE FUNCTION pgmemory._note_edit();


--
-- Name: embeddings note_lost_vector; Type: TRIGGER; Schema: pgmemory; Owner: -
--

CREATE TRIGGER note_lost_vector AFTER DELETE ON pgmemory.embeddings FOR EACH ROW WHEN (((old.chunk = 0) AND (pg_trigger_depth() = 0))) EXECUTE FUNCTION pgmemory._note_lost_vector();


--
-- Name: threads note_progress; Type: TRIGGER; Schema: pgmemory; Owner: -
--

CREATE TRIGGER note_progress BEFORE INSERT OR UPDATE OF last_seq, embedded_with, embedded_through ON pgmemory.threads FOR EACH ROW WHEN (((new.embedded_through < new.last_seq) OR ((new.caught_up_with = new.embedded_with) IS NOT TRUE))) EXECUTE FUNCTION pgmemory._note_progress();


--
-- Name: messages note_removal; Type: TRIGGER; Schema: pgmemory; Owner: -
--

CREATE TRIGGER note_removal AFTER DELETE ON pgmemory.messages FOR EACH ROW WHEN (((NOT starts_with(old.thread_id, 'memory-storage:'::text)) AND (old.role <> 'document'::text))) EXECUTE FUNCTION pgmemory._note_removal();


--
-- Name: threads note_unlearned; Type: TRIGGER; Schema: pgmemory; Owner: -
--

CREATE TRIGGER note_unlearned BEFORE UPDATE OF last_seq ON pgmemory.threads FOR EACH ROW WHEN (((new.learn_from IS NULL) AND (new.last_seq > old.last_seq))) EXECUTE FUNCTION pgmemory._note_unlearned();


--
-- Name: messages require_visible_vectors; Type: TRIGGER; Schema: pgmemory; Owner: -
--

CREATE TRIGGER require_visible_vectors AFTER UPDATE OF content, user_id, space_id, agent_id, role, cause_by, metadata ON pgmemory.messages FOR EACH ROW WHEN ((current_setting('transaction_isolation'::text) !~~ 'read %'::text)) EXECUTE FUNCTION pgmemory._require_visible_vectors();


--
-- Name: acknowledgements acknowledgements_message_fkey; Type: FK CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.acknowledgements
    ADD CONSTRAINT acknowledgements_message_fkey FOREIGN KEY (namespace, thread_id, seq) REFERENCES pgmemory.messages(namespace, thread_id, seq) ON DELETE CASCADE;


--
-- Name: assertions assertions_fact_fkey; Type: FK CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.assertions
    ADD CONSTRAINT assertions_fact_fkey FOREIGN KEY (namespace, fact_id) REFERENCES pgmemory.facts(namespace, id) ON DELETE CASCADE;


--
-- Name: cursors cursors_thread_fkey; Type: FK CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.cursors
    ADD CONSTRAINT cursors_thread_fkey FOREIGN KEY (namespace, thread_id) REFERENCES pgmemory.threads(namespace, id) ON DELETE CASCADE;


--
-- Name: deliveries deliveries_message_fkey; Type: FK CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.deliveries
    ADD CONSTRAINT deliveries_message_fkey FOREIGN KEY (namespace, thread_id, seq) REFERENCES pgmemory.messages(namespace, thread_id, seq) ON DELETE CASCADE;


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
-- Name: facts facts_visitor_fkey; Type: FK CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.facts
    ADD CONSTRAINT facts_visitor_fkey FOREIGN KEY (namespace, visitor_thread_id) REFERENCES pgmemory.threads(namespace, id) ON DELETE CASCADE;


--
-- Name: learning learning_thread_fkey; Type: FK CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.learning
    ADD CONSTRAINT learning_thread_fkey FOREIGN KEY (namespace, thread_id) REFERENCES pgmemory.threads(namespace, id) ON DELETE CASCADE;


--
-- Name: messages messages_thread_fkey; Type: FK CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.messages
    ADD CONSTRAINT messages_thread_fkey FOREIGN KEY (namespace, thread_id) REFERENCES pgmemory.threads(namespace, id) ON DELETE CASCADE;


--
-- Name: recalls recalls_message_fkey; Type: FK CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.recalls
    ADD CONSTRAINT recalls_message_fkey FOREIGN KEY (namespace, thread_id, seq) REFERENCES pgmemory.messages(namespace, thread_id, seq) ON DELETE CASCADE;


--
-- Name: summaries summaries_thread_fkey; Type: FK CONSTRAINT; Schema: pgmemory; Owner: -
--

ALTER TABLE ONLY pgmemory.summaries
    ADD CONSTRAINT summaries_thread_fkey FOREIGN KEY (namespace, thread_id) REFERENCES pgmemory.threads(namespace, id) ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--

\unrestrict pgmemory

