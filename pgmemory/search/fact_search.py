"""Filtering and ranking facts. `f` is pgmemory.facts."""

from collections.abc import Mapping
from typing import Any

from pgmemory.db.session import VectorNames
from pgmemory.models import checks
from pgmemory.search import fragments
from pgmemory.search.filters import Names, OwnerFilters, given_filters, metadata_conditions, one_of
from pgmemory.search.owner import Owner

FACT_COLUMNS = (
    "f.id, f.content, f.key, f.user_id, f.agent_id, f.metadata::text, f.source_thread_id, "
    "f.source_message_id, f.source_user_id, f.valid_from, f.valid_to, f.created_at, f.expires_at"
)
# What holding every word of the query adds to a fact's cosine similarity.
KEYWORD_WEIGHT = 0.5


class FactFilters(OwnerFilters, total=False):
    """The filters of `facts.current`, `history` and `search`."""

    key: Names | None
    metadata: Mapping[str, Any] | None


def fact_filters(
    namespace: str,
    owner: Owner,
    arguments: Mapping[str, Any],
    *,
    as_of: object = None,
    any_time: bool = False,
) -> tuple[str, dict[str, Any]]:
    """A condition on `f`, and its parameters."""
    params: dict[str, Any] = {"namespace": namespace, "owner": owner.user_id}
    conditions = ["f.namespace = %(namespace)s", owner.rows("f"), fragments.live("f")]
    if not any_time:
        # The clock, not the statement's start: a fact that committed since then has closed the one before it.
        moment = "(SELECT clock_timestamp())"
        if as_of is not None:
            moment, params["as_of"] = "%(as_of)s", checks.moment(as_of, "as_of")
        conditions.append(f"tstzrange(f.valid_from, f.valid_to) @> {moment}")
    for name, value in given_filters(owner, arguments, FactFilters.__annotations__).items():
        if name == "metadata":
            conditions += metadata_conditions("f.metadata", value, params)
        else:
            conditions.append(one_of("f", name, value, params))
    return " AND ".join(conditions), params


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
    SELECT word, ln(1 + (SELECT count(*) FROM scope) / (0.5 + holders)) AS rarity
    FROM unnest(tsvector_to_array(pgmemory.lexemes(%(query)s, {fragments.LANGUAGE}))) word,
        LATERAL (SELECT count(*) AS holders FROM scope WHERE word = ANY(words)) counted
)
SELECT {FACT_COLUMNS}
FROM scope f, LATERAL (
    SELECT sum(rarity) / (SELECT sum(rarity) FROM terms) AS share FROM terms WHERE word = ANY(f.words)
) keyword
WHERE f.distance <= %(max_distance)s OR keyword.share > 0
ORDER BY coalesce(1 - f.distance, keyword.share / 2) + {KEYWORD_WEIGHT} * coalesce(keyword.share, 0) DESC,
    f.valid_from DESC, f.id
LIMIT %(limit)s::bigint"""
