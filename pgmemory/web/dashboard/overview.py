"""The first page: totals, activity over time, agents, actions, hand-offs and tools."""

from flask import Blueprint, render_template

from pgmemory.web.dashboard import charts, params

routes = Blueprint("overview", __name__)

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
SELECT agent AS name, message_count, count(*) OVER () AS out_of FROM pgmemory.agent_activity
WHERE namespace = :namespace ORDER BY message_count DESC, agent LIMIT {TOP}"""

_ACTIONS = f"""
SELECT cause_by AS name, message_count, count(*) OVER () AS out_of FROM pgmemory.action_stats
WHERE namespace = :namespace ORDER BY message_count DESC, cause_by LIMIT {TOP}"""

_HANDOFFS = f"""
SELECT sender, recipient, message_count, count(*) OVER () AS out_of FROM pgmemory.handoffs
WHERE namespace = :namespace ORDER BY message_count DESC, sender, recipient LIMIT {TOP_HANDOFFS}"""

# A call and its result have one time if they came from a file with no times. That is no delay of zero.
_TOOLS = f"""
SELECT left(name, 200) AS name, count(*) AS calls, count(*) - count(result_seq) AS unanswered,
       percentile_cont(0.5) WITHIN GROUP (ORDER BY delay) FILTER (WHERE delay > '0') AS median_delay,
       count(*) OVER () AS out_of
FROM pgmemory.tool_calls WHERE namespace = :namespace GROUP BY 1 ORDER BY calls DESC, 1 LIMIT {TOP}"""

_VECTORS = f"""
SELECT model, dimensions, missing_count, coverage FROM pgmemory.embedding_coverage
WHERE namespace = :namespace ORDER BY coverage DESC, model LIMIT {TOP}"""

_CONSUMERS = f"""
SELECT consumer, thread_id, unread_count, lag, count(*) OVER () AS out_of FROM pgmemory.consumer_lag
WHERE namespace = :namespace AND unread_count > 0 ORDER BY lag DESC, consumer, thread_id LIMIT {TOP}"""


@routes.get("/")
def show() -> str:
    summary = params.store().stats(timeout=30)
    if not summary["messages"]:
        return render_template("welcome.html", totals=summary)
    unit = charts.time_unit(summary["last_message_at"] - summary["first_message_at"])
    activity = params.query(_ACTIVITY, unit=unit)
    agents, handoffs = params.query(_AGENTS), params.query(_HANDOFFS)
    names = [agent["name"] for agent in agents] + [handoff["sender"] for handoff in handoffs]
    return render_template(
        "overview.html",
        totals=summary,
        unit=unit,
        activity=activity,
        axis_top=charts.axis_top(max((column["total"] for column in activity), default=0)),
        agents=agents,
        actions=params.query(_ACTIONS),
        handoffs=handoffs,
        flow=charts.flow(handoffs) if handoffs else None,
        tools=params.query(_TOOLS),
        vectors=params.query(_VECTORS),
        consumers=params.query(_CONSUMERS),
        cast=list(dict.fromkeys(names)),
    )
