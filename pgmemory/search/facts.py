"""Ranking facts by meaning and words. `f` is pgmemory.facts."""

from typing import Any

from pgmemory.db.session import HalfVec, VectorNames
from pgmemory.models.results import Fact
from pgmemory.queries import fragments
from pgmemory.queries.facts import FACT_COLUMNS, read_fact
from pgmemory.queries.scope import Scope
from pgmemory.search.fusion import shortened

# What holding every word of the query adds to a fact's cosine similarity.
KEYWORD_WEIGHT = 0.5


def ranked_facts(vector: VectorNames, where: str) -> str:
    """Every fact in scope is scored: an owner has few. Takes query, vector, model, dimensions, max_distance, limit."""
    return f"""
WITH scope AS MATERIALIZED (
    SELECT f.*, tsvector_to_array(f.lexemes || pgmemory.lexemes(coalesce(f.key, ''), f.language)) AS words,
        (SELECT min(e.embedding {vector.distance} %(vector)b::{vector.type}) FROM pgmemory.fact_embeddings e
         WHERE e.namespace = %(namespace)s AND e.fact_id = f.id
           AND e.model = %(model)s AND e.dimensions = %(dimensions)s::int) AS distance
    FROM pgmemory.facts f WHERE {where}
), terms AS MATERIALIZED (
    SELECT word, ln(1 + (SELECT count(*) FROM scope) / (0.5 + document_frequency)) AS rarity
    FROM unnest(tsvector_to_array(pgmemory.lexemes(%(query)s, {fragments.LANGUAGE}))) word,
        LATERAL (SELECT count(*) AS document_frequency FROM scope WHERE word = ANY(words)) counted
)
SELECT {FACT_COLUMNS}
FROM scope f, LATERAL (
    SELECT sum(rarity) / (SELECT sum(rarity) FROM terms) AS share FROM terms WHERE word = ANY(f.words)
) keyword
WHERE f.distance <= %(max_distance)s OR keyword.share > 0
ORDER BY coalesce(1 - f.distance, keyword.share / 2) + {KEYWORD_WEIGHT} * coalesce(keyword.share, 0) DESC,
    f.valid_from DESC, f.id
LIMIT %(limit)s::bigint"""


def search_facts(
    scope: Scope, where: str, params: dict[str, Any], query: str, limit: int, max_distance: float | None
) -> list[Fact]:
    """The best of the facts `f` that pass `where`."""
    # Many owners have no facts, and embedding the query costs more than asking.
    if not scope.db.read(f"SELECT 1 FROM pgmemory.facts f WHERE {where} LIMIT 1", params):
        return []
    query = shortened(query)
    vector = scope.vector_for_search(query)
    params = params | {
        "query": query,
        "limit": limit,
        "max_distance": 2.0 if max_distance is None else max_distance,
        "model": scope.encoder and scope.encoder.name,
        "dimensions": None if vector is None else len(vector),
        "vector": None if vector is None else HalfVec.of(vector),
    }
    return [read_fact(row) for row in scope.db.read(ranked_facts(scope.db.vector, where), params)]
