"""Ranking facts by meaning and words. `f` is pgmemory.facts."""

from functools import lru_cache
from typing import Any, NamedTuple

from pgmemory.db.session import HalfVec, VectorNames
from pgmemory.embedders.vectors import Floats
from pgmemory.models.results import Fact
from pgmemory.queries.base import fragments
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.facts import FACT_COLUMNS, read_fact
from pgmemory.search.bm25 import SHARE_OF_QUERY, Holds
from pgmemory.search.relatedness import Relatedness

# What holding every word of the query adds to a fact's cosine similarity.
KEYWORD_WEIGHT = 0.5
# So many of an owner's own facts are recalled whatever the query.
STANDING_FACTS = 10
# For each of those. Several can have one key or one text.
_CANDIDATES = 4


class RankedFact(NamedTuple):
    fact: Fact
    distance: float | None
    share: float | None  # of the query's words, weighted by their rarity
    has_rare_word: bool
    is_pinned: bool
    is_standing: bool
    among: int  # how many facts were in scope

    def grounds(self, relatedness: Relatedness) -> str | None:
        """Why it bears on the query, as for a message in `fusion`."""
        limits = relatedness.limits(self.among)
        if self.distance is not None and self.distance <= (limits.farthest or 0):
            return "near"
        enough = self.distance is None or limits.sure == Holds.SOME or self.has_rare_word
        return "words" if self.share and (enough or self.share >= SHARE_OF_QUERY) else None


@lru_cache(maxsize=256)
def _statement(vector: VectorNames, where: str, own: str | None, candidates: int) -> str:
    recalling = own is not None
    # Of one owner's facts with one key, the asking application's own holds, and otherwise the newer.
    # A pinned one is given too.
    prevailing = f"""
    SELECT f.id FROM pgmemory.facts f
    WHERE {where} AND f.key = best.key AND (f.user_id, f.space_id, f.visitor_thread_id)
        IS NOT DISTINCT FROM (best.user_id, best.space_id, best.visitor_thread_id)
    ORDER BY f.application_id = %(application)s IS TRUE DESC, f.valid_from DESC, f.id DESC LIMIT 1"""
    given = (
        f"CASE WHEN best.pinned THEN best.id END, coalesce(({prevailing}), best.id)"
        if recalling
        else "best.id"
    )
    return f"""
WITH asked AS MATERIALIZED (
    SELECT terms, {fragments.any_word("terms")} AS any_word, {fragments.terms("%(rare)s")} AS rare
    FROM (SELECT {fragments.terms("%(query)s")} AS terms OFFSET 0) stemmed
), scope AS (
    SELECT f.id, f.pinned AND {recalling} AS pinned, NOT f.pinned AND ({own or "false"}) IS TRUE AS own, f.valid_from,
           CASE WHEN ts_match_vq(f.lexemes, (SELECT any_word FROM asked)) THEN f.lexemes END AS lexemes
    FROM pgmemory.facts f WHERE {where} OFFSET 0
), totals AS MATERIALIZED (
    SELECT count(*) AS facts, array_agg(id) AS ids, array_agg(id) FILTER (WHERE pinned) AS pinned,
           array_agg(id ORDER BY valid_from DESC, id) FILTER (WHERE own) AS own,
           array_agg(id) FILTER (WHERE lexemes IS NOT NULL) AS matching,
           array_agg(lexemes) FILTER (WHERE lexemes IS NOT NULL) AS lexemes
    FROM scope
), matches AS (
    SELECT id, term FROM (
        SELECT id, unnest(tsvector_to_array(lexemes)) AS term
        FROM (SELECT unnest(matching) AS id, unnest(lexemes) AS lexemes FROM totals) matching) held
    WHERE (term IN (SELECT unnest(terms) FROM asked)) IS TRUE  -- which makes it a hash lookup, never a join
), by_term AS MATERIALIZED (
    SELECT term = ANY((SELECT rare FROM asked)::text[]) AS rare, array_agg(id) FILTER (WHERE id IS NOT NULL) AS ids,
           ln(1 + (SELECT facts FROM totals) / (0.5 + count(id))::float8) AS rarity
    FROM (SELECT id, term COLLATE "C" FROM matches UNION ALL SELECT NULL, unnest(terms) FROM asked) every_term
    GROUP BY term
), measured AS MATERIALIZED (
    SELECT fact_id AS id, chunk, embedding {vector.distance} %(vector)b::{vector.type} AS distance
    FROM pgmemory.fact_embeddings
    WHERE namespace = %(namespace)s AND fact_id = ANY((SELECT ids FROM totals)::text[])
      AND model = %(model)s AND dimensions = %(dimensions)s::int
), scored AS (
    -- A union rather than joins, which the planner would make nested loops of where it expects few facts.
    SELECT id, bool_or(pinned) AS pinned, min(distance) AS distance, bool_or(rare) AS rare,
           sum(rarity) / (SELECT sum(rarity) FROM by_term) AS share
    FROM (
        SELECT unnest(pinned), true, NULL::float8, NULL::float8, false FROM totals
        UNION ALL
        SELECT unnest(ids), false, NULL, rarity, rare FROM by_term
        UNION ALL
        SELECT unnest(own[:{candidates}]), false, NULL, NULL, false FROM totals  -- the newest may have no vector
        UNION ALL
        (SELECT id, false, distance, NULL, false FROM measured WHERE chunk = 0 AND {_IS_OWN}
         ORDER BY distance LIMIT {candidates})
        UNION ALL
        SELECT id, false, distance, NULL, false FROM measured
        WHERE chunk > 0 OR id IN (SELECT unnest(matching) FROM totals)
           -- Words only add to a score, so of the facts that have none of them, only the nearest can be among the best.
           OR (distance > (SELECT distance FROM measured WHERE chunk = 0 ORDER BY 1 OFFSET %(limit)s::bigint LIMIT 1))
               IS NOT TRUE
    ) AS parts (id, pinned, distance, rarity, rare)
    GROUP BY id
), totalled AS MATERIALIZED (
    -- Rounded, so that the order of adding breaks no ties.
    SELECT *, (coalesce(1 - distance, share / 2, 0) + {KEYWORD_WEIGHT} * coalesce(share, 0))::real AS score FROM scored
), standing AS MATERIALIZED (
    SELECT id FROM totalled WHERE {_IS_OWN}
    ORDER BY score DESC, array_position((SELECT own[:{candidates}] FROM totals), id), id LIMIT {candidates}
), wanted AS MATERIALIZED (
    SELECT %(limit)s::bigint + coalesce(cardinality(pinned), 0) + (SELECT count(*) FROM standing) AS facts FROM totals
), ranked AS (
    SELECT * FROM (SELECT *, id = ANY(ARRAY(SELECT id FROM standing)) AS standing FROM totalled) marked
    WHERE pinned OR standing OR distance <= %(max_distance)s OR share > 0
    ORDER BY pinned OR standing DESC, score DESC FETCH FIRST (SELECT facts FROM wanted) ROWS WITH TIES
), best AS (
    SELECT ranked.*, f.key, f.user_id, f.space_id, f.visitor_thread_id, f.valid_from
    FROM ranked, {_fact_at("ranked.id")}
    ORDER BY ranked.pinned OR standing DESC, score DESC, f.valid_from DESC, ranked.id LIMIT (SELECT facts FROM wanted)
)
SELECT best.distance, best.share, best.rare, best.pinned, best.standing, (SELECT facts FROM totals), {FACT_COLUMNS}
FROM best, unnest(ARRAY[{given}]) AS given (id), {_fact_at("given.id")}
ORDER BY best.pinned DESC, best.score DESC, best.valid_from DESC, best.id, f.pinned DESC"""


_IS_OWN = "(id IN (SELECT unnest(own) FROM totals)) IS TRUE"


def _fact_at(id_sql: str) -> str:
    return (
        f"LATERAL (SELECT * FROM pgmemory.facts WHERE namespace = %(namespace)s AND id = {id_sql} OFFSET 0) f"
    )


def rank_facts(
    scope: Scope,
    where: str,
    params: dict[str, Any],
    query: str,
    vector: Floats | None,
    *,
    limit: int,
    max_distance: float | None = None,
    rare: str = "",
    own: str | None = None,
    standing: int = STANDING_FACTS,
) -> list[RankedFact]:
    """The best of the facts that pass `where`. Every one of those is scored: an owner has few.

    With `own`, a condition, it is for a recall: the pinned facts come first, they and the `standing` best own ones
    are given besides `limit` others, and one fact stands for all of its key.
    """
    params = params | {
        "query": query,
        "rare": rare,
        "limit": limit,
        "max_distance": 2.0 if max_distance is None else max_distance,
        "model": scope.encoder and scope.encoder.name,
        "dimensions": None if vector is None else len(vector),
        "vector": None if vector is None else HalfVec.of(vector),
    }
    found = scope.db.read(_statement(scope.db.vector, where, own, _CANDIDATES * standing), params)
    ranked = [RankedFact(read_fact(row[6:]), *row[:6]) for row in found]
    best = list(dict.fromkeys(each.fact.content for each in ranked if each.is_standing))[:standing]
    return [each._replace(is_standing=each.is_standing and each.fact.content in best) for each in ranked]
