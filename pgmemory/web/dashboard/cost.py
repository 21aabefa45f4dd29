"""The tokens that were spent, by user, space, agent, model and day."""

from datetime import timedelta

from fastapi import APIRouter, Response

from pgmemory.errors import InvalidInput
from pgmemory.web.dashboard import choices
from pgmemory.web.dashboard.visit import Paging, Visiting

routes = APIRouter()

TOP, ROWS = 10, 100
TITLES = {"user_id": "User", "space_id": "Space", "agent": "Agent", "model": "Model", "day": "Day"}
_NAMES = ("user_id", "space_id", "agent", "model")

_COST = f"""
WITH spent AS (
    SELECT * FROM (
        SELECT day, user_id, space_id, agent, model, message_count AS replies, input_tokens, cached_tokens,
               output_tokens, 0 AS learning_tokens
        FROM pgmemory.token_usage WHERE namespace = :namespace
        UNION ALL
        SELECT day, user_id, space_id, NULL, nullif(model, ''), 0, 0, 0, 0, input_tokens + output_tokens
        FROM pgmemory.learning_usage WHERE namespace = :namespace) both_kinds
    WHERE {" AND ".join(f"(:{name}::text IS NULL OR {name} = :{name})" for name in _NAMES)}
      AND (:since::date IS NULL OR day >= :since) AND (:until::date IS NULL OR day < :until)
), sums AS (
    SELECT CASE {" ".join(f"WHEN grouping({name}) = 0 THEN '{name}'" for name in TITLES)} ELSE 'total' END AS "by",
           coalesce({", ".join(_NAMES)}) AS name, day, sum(replies)::bigint AS replies,
           sum(input_tokens)::bigint AS input_tokens, sum(cached_tokens)::bigint AS cached_tokens,
           sum(output_tokens)::bigint AS output_tokens, sum(learning_tokens)::bigint AS learning_tokens,
           sum(input_tokens + output_tokens + learning_tokens)::bigint AS tokens
    FROM spent GROUP BY GROUPING SETS ({", ".join(TITLES)}, ())
)
SELECT * FROM (
    SELECT *, row_number() OVER (PARTITION BY "by" ORDER BY day DESC, tokens DESC, name) AS place FROM sums) s
WHERE "by" = 'total' OR place > :offset AND place <= :offset + :limit ORDER BY place"""


@routes.get("/cost")
def show(visit: Visiting) -> Response:
    """The first rows of each table or, with `by`, all of one."""
    by = visit.given.get("by") if visit.given.get("by") in TITLES else None
    paging = visit.paging(ROWS) if by else Paging(TOP, 1)
    found, problem = [], None
    try:
        days = {name: choices.moment(visit.given.get(name), label) for name, label in choices.DATES.items()}
        found = visit.query(
            _COST,
            **choices.names(visit, "token_usage", *_NAMES),
            **{name: moment and moment.date() for name, moment in days.items()},
            limit=paging.limit,
            offset=paging.offset,
        )
    except InvalidInput as error:
        problem = str(error)
    return visit.render(
        "cost.html",
        400 if problem else 200,
        total=next((row for row in found if row["by"] == "total" and row["tokens"] is not None), None),
        tables={
            name: paging.of([row for row in found if row["by"] == name]) for name in ([by] if by else TITLES)
        },
        titles=TITLES,
        by=by,
        filters=visit.arguments(*_NAMES, *choices.DATES),
        offered=choices.offered(visit, "live_messages", *_NAMES),
        problem=problem,
        one_day=timedelta(days=1),
    )
