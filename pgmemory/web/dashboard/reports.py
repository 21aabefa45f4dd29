"""The rows behind the overview's numbers, and the namespaces."""

from fastapi import APIRouter, Response

from pgmemory.web.dashboard import choices
from pgmemory.web.dashboard.visit import Visiting

routes = APIRouter()

ROWS = 60
_PAGE = "LIMIT :limit OFFSET :offset"

_PEOPLE = f"""
SELECT {{0}} AS name, count(DISTINCT thread_id) AS thread_count, count(*) AS message_count, max(created_at) AS last_at
FROM pgmemory.live_messages WHERE namespace = :namespace AND {{0}} IS NOT NULL
GROUP BY 1 ORDER BY last_at DESC, 1 {_PAGE}"""

_CALLS = f"""
SELECT thread_id, seq, left(name, 200) AS name, left(arguments #>> '{{}}', 200) AS arguments, called_at, result_seq,
       delay, is_error
FROM pgmemory.tool_calls WHERE namespace = :namespace AND (:name::text IS NULL OR left(name, 200) = :name)
  AND CASE :state::text WHEN 'unanswered' THEN result_seq IS NULL WHEN 'failed' THEN is_error ELSE true END
ORDER BY called_at DESC, thread_id, seq, call_number {_PAGE}"""

# The sender is as in the view handoffs.
_HANDED = f"""
SELECT thread_id, seq, left(content, 200) AS content, created_at FROM pgmemory.live_messages
WHERE namespace = :namespace AND :recipient = ANY(send_to)
  AND coalesce(sent_from, CASE role WHEN 'user' THEN user_id ELSE agent_id END) IS NOT DISTINCT FROM :sender::text
ORDER BY created_at DESC, thread_id, seq {_PAGE}"""


@routes.get("/users")
@routes.get("/agents")
def people(visit: Visiting) -> Response:
    column, title = ("user_id", "Users") if visit.path == "/users" else ("agent", "Agents")
    page = visit.page(visit.paging(ROWS), _PEOPLE.format(column))
    return visit.render("people.html", page=page, column=column, title=title)


@routes.get("/calls")
def calls(visit: Visiting) -> Response:
    asked = visit.arguments("name", "state")
    return visit.render("calls.html", page=visit.page(visit.paging(ROWS), _CALLS, **asked), **asked)


@routes.get("/handoff")
def handoff(visit: Visiting) -> Response:
    asked = visit.arguments("sender", "recipient")
    return visit.render("handoff.html", page=visit.page(visit.paging(ROWS), _HANDED, **asked), **asked)


@routes.get("/namespaces")
def namespaces(visit: Visiting) -> Response:
    wanted = (choices.part(visit) or "").casefold()
    names = [name for name in visit.store.namespaces() if wanted in name.casefold()]
    paging = visit.paging(ROWS)
    return visit.render("namespaces.html", page=paging.of(names[paging.offset :]), filtered=bool(wanted))
