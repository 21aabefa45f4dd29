"""The first page: totals, activity over time, agents, actions, hand-offs and tools."""

from fastapi import APIRouter, Response

from pgmemory.web.dashboard import charts
from pgmemory.web.dashboard.visit import Visiting

routes = APIRouter()

TOP = 8
TOP_HANDOFFS = 14

# At least 12 columns, with the quiet ones filled in, and none outside the years that Python can read.
_ACTIVITY = """
WITH step AS (
    SELECT ('1 ' || :unit)::interval AS size
), counted AS (
    SELECT date_trunc(:unit, created_at) AS since, count(*) AS total,
           count(*) FILTER (WHERE role = 'user') AS by_user, count(*) FILTER (WHERE role = 'assistant') AS by_assistant
    FROM pgmemory.live_messages WHERE namespace = :namespace GROUP BY 1
), columns AS (
    SELECT generate_series(least(min(since), max(since) - 11 * size), max(since), size) AS since, size
    FROM counted, step GROUP BY size
)
SELECT since, least(since + size, '9999-12-31 23:59:59') AS until, coalesce(total, 0) AS total,
       coalesce(by_user, 0) AS by_user, coalesce(by_assistant, 0) AS by_assistant
FROM columns LEFT JOIN counted USING (since) WHERE since >= '0001-01-01' ORDER BY since"""

_AGENTS = f"""
SELECT agent AS name, thread_count, message_count, count(*) OVER () AS out_of FROM pgmemory.agent_activity
WHERE namespace = :namespace ORDER BY thread_count DESC, message_count DESC, agent LIMIT {TOP}"""

_ACTIONS = f"""
SELECT cause_by AS name, message_count, count(*) OVER () AS out_of FROM pgmemory.action_stats
WHERE namespace = :namespace ORDER BY message_count DESC, cause_by LIMIT {TOP}"""

_HANDOFFS = f"""
SELECT sender, recipient, message_count, count(*) OVER () AS out_of FROM pgmemory.handoffs
WHERE namespace = :namespace ORDER BY message_count DESC, sender, recipient LIMIT {TOP_HANDOFFS}"""

_TOOLS = f"""
SELECT left(name, 200) AS name, count(*) AS calls, count(*) - count(result_seq) AS unanswered,
       count(*) FILTER (WHERE is_error) AS failed,
       percentile_cont(0.5) WITHIN GROUP (ORDER BY delay) AS median_delay,
       count(*) OVER () AS out_of
FROM pgmemory.tool_calls WHERE namespace = :namespace GROUP BY 1 ORDER BY calls DESC, 1 LIMIT {TOP}"""

_VECTORS = f"""
SELECT model, dimensions, missing_count, coverage FROM pgmemory.embedding_coverage
WHERE namespace = :namespace ORDER BY coverage DESC, model LIMIT {TOP}"""

_WAITING = """
SELECT coalesce(sum(unread_count), 0)::bigint AS unread, coalesce(sum(dead_count), 0)::bigint AS dead, max(lag) AS lag,
       (SELECT count(*) FROM pgmemory.learning_backlog WHERE namespace = :namespace AND error IS NOT NULL) AS failing
FROM pgmemory.consumer_lag WHERE namespace = :namespace"""


@routes.get("/")
def show(visit: Visiting) -> Response:
    summary = visit.store.stats(timeout=30)
    if not summary["messages"]:
        return visit.render("welcome.html", totals=summary)
    unit = charts.time_unit(summary["last_message_at"] - summary["first_message_at"])
    activity = visit.query(_ACTIVITY, unit=unit)
    agents, handoffs = visit.query(_AGENTS), visit.query(_HANDOFFS)
    names = [agent["name"] for agent in agents] + [handoff["sender"] for handoff in handoffs]
    return visit.render(
        "overview.html",
        totals=summary,
        unit=unit,
        activity=activity,
        axis_top=charts.axis_top(max((column["total"] for column in activity), default=0)),
        agents=agents,
        actions=visit.query(_ACTIONS),
        handoffs=handoffs,
        flow=charts.flow(handoffs) if handoffs else None,
        tools=visit.query(_TOOLS),
        vectors=visit.query(_VECTORS),
        waiting=visit.query(_WAITING)[0],
        cast=list(dict.fromkeys(names)),
    )
