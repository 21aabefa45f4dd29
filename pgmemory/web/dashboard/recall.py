"""What an agent would be given for a question, and why."""

import csv

from fastapi import APIRouter, Response

from pgmemory.errors import Conflict, InvalidInput
from pgmemory.models.results import Considered
from pgmemory.repositories.serving import served
from pgmemory.web.dashboard import choices
from pgmemory.web.dashboard.visit import Visit, Visiting

routes = APIRouter()

_FACT = "SELECT left(content, 400) AS text FROM pgmemory.facts WHERE namespace = :namespace AND id = :id"
_MESSAGE = """
SELECT left(content, 400) AS text FROM pgmemory.live_messages
WHERE namespace = :namespace AND thread_id = :thread_id AND seq = :seq"""


@routes.get("/recall")
def show(visit: Visiting) -> Response:
    asked = choices.names(visit, "threads", "user_id", "agent_id", "application_id")
    offered = choices.offered(visit, "threads", "user_id", "space_id", "agent_id", "application_id")
    offered["space_id"] = sorted(
        {*offered["space_id"], *choices.offered(visit, "facts", "space_id")["space_id"]}
    )
    found, problem = None, None
    try:
        spaces = _spaces(visit.given.get("spaces", "").strip(), offered["space_id"])
        store = served(
            visit.store, asked["user_id"] or ..., spaces, visit.given.get("timezone", "").strip() or None
        )
        if query := choices.part(visit):
            found = store.recall(
                query,
                agent_id=asked["agent_id"],
                application_id=asked["application_id"],
                outside=visit.given.get("outside"),
                max_tokens=1000 if (size := visit.number("max_tokens")) is None else size,
                explain=True,
            )
    except (InvalidInput, Conflict) as error:  # shown beside the form, where it can be put right
        problem = str(error)
    return visit.render(
        "recall.html",
        400 if problem else 200,
        found=found,
        considered=[(each, each.text or _withheld(visit, each)) for each in found.considered]
        if found
        else [],
        user_id=asked["user_id"],
        problem=problem,
        offered=offered | {"spaces": offered["space_id"]},
    )


def _spaces(typed: str, known: list[str]) -> list[str]:
    """Commas part them, unless they are in quotes or in one known space's name."""
    names = (
        [typed] if typed in known else next(csv.reader([" ".join(typed.splitlines())], skipinitialspace=True))
    )
    return [name.strip() for name in names if name.strip()]


def _withheld(visit: Visit, each: Considered) -> str:
    """The operator may read what the agent may not."""
    found = visit.query(
        _FACT if each.fact_id else _MESSAGE, id=each.fact_id, thread_id=each.thread_id, seq=each.seq
    )
    return str(found[0]["text"]) if found else ""
