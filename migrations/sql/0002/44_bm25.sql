CREATE FUNCTION pgmemory._idf(document_frequency float8, documents float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN pg_catalog.ln(1 + (greatest(documents - document_frequency, 0) + 0.5) / (document_frequency + 0.5));
COMMENT ON FUNCTION pgmemory._idf IS 'BM25''s inverse document frequency: how rare a term is.';

-- k1 is 2 and b is 0.9, both at the high end of the usual range, so that a long reply does not win by its length.
CREATE FUNCTION pgmemory._bm25(
    term_frequency float8, document_frequency float8, documents float8, length float8, average_length float8
) RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN pgmemory._idf(document_frequency, documents)
    * term_frequency * 3 / (term_frequency + 2 * (0.1 + 0.9 * length / greatest(average_length, 1)));
COMMENT ON FUNCTION pgmemory._bm25 IS 'One term''s share of a BM25 score, for keyword_search and for Python''s search.';
