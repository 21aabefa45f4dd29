"""The list of threads."""

from fastapi import APIRouter, Response

from pgmemory.web.dashboard import choices
from pgmemory.web.dashboard.visit import Visiting

routes = APIRouter()

THREADS_A_PAGE = 25

_OPENING = """(
    SELECT left(content, 200) FROM pgmemory.live_messages
    WHERE namespace = :namespace AND thread_id = {}.id AND role NOT IN ('system', 'developer') AND content <> ''
    ORDER BY seq LIMIT 1)"""
_THREADS = f"""
WITH page AS (
    SELECT t.id, left(t.title, 200) AS title, t.user_id, t.space_id, t.is_visitor, t.agent_id,
           coalesce(newest.created_at, t.updated_at) AS active_at
    FROM pgmemory.threads t
    LEFT JOIN LATERAL (
        SELECT created_at FROM pgmemory.live_messages
        WHERE namespace = :namespace AND thread_id = t.id ORDER BY seq DESC LIMIT 1
    ) newest ON true
    WHERE t.namespace = :namespace AND t.kind = 'conversation'
      AND (:q::text IS NULL OR (
          SELECT bool_and(strpos(shown, word) > 0) FROM regexp_split_to_table(lower(:q), '\\s+') word, lower(concat_ws(
              ' ', t.title, t.id, t.user_id, t.space_id, t.agent_id, {_OPENING.format("t")}) COLLATE "default") shown))
      AND (:user_id::text IS NULL OR t.user_id = :user_id)
      AND (:space_id::text IS NULL OR t.space_id = :space_id)
      AND (:agent::text IS NULL OR t.id IN (
          SELECT thread_id FROM pgmemory.live_messages WHERE namespace = :namespace AND agent = :agent))
      AND (:agent_id::text IS NULL OR t.agent_id = :agent_id)
    ORDER BY active_at DESC, t.id LIMIT :limit OFFSET :offset
)
SELECT page.id AS thread_id, page.title, page.user_id, page.space_id, page.is_visitor, page.agent_id, s.*,
       page.active_at,
       {_OPENING.format("page")} AS opening
FROM page, LATERAL (
    -- Not from thread_stats, which Citus cannot join to a page.
    SELECT count(*) AS message_count, coalesce(sum(json_array_length(tool_calls)), 0) AS tool_call_count
    FROM pgmemory.live_messages WHERE namespace = :namespace AND thread_id = page.id
) s
ORDER BY page.active_at DESC, page.id"""


@routes.get("/threads")
def listing(visit: Visiting) -> Response:
    filters = choices.names(visit, "threads", "user_id", "space_id", "agent_id") | choices.names(
        visit, "live_messages", "agent"
    )
    filters["q"] = choices.part(visit)
    return visit.render(
        "threads.html",
        page=visit.page(visit.paging(THREADS_A_PAGE), _THREADS, **filters),
        filtered=any(filters.values()),
        offered=choices.offered(visit, "live_messages", "user_id", "space_id", "agent", "agent_id"),
    )
