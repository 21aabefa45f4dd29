-- k1 is 1.2. b is 0.3, lower than the usual 0.75: a longer message mostly says more, not the same in more words.
CREATE FUNCTION pgmemory._bm25(
    term_frequency float8, document_frequency float8, documents float8, length float8, average_length float8
) RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN pg_catalog.ln(1 + (greatest(documents - document_frequency, 0) + 0.5) / (document_frequency + 0.5))
    * term_frequency * 2.2 / (term_frequency + 1.2 * (0.7 + 0.3 * length / greatest(average_length, 1)));
COMMENT ON FUNCTION pgmemory._bm25 IS 'One term''s share of a BM25 score, for keyword_search and for Python''s search.';
