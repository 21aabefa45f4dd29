"""How each failure is answered. No answer echoes input, and no log line holds any."""

import json
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.responses import Response

from pgmemory.errors import Conflict, EmbeddingError, InvalidInput, NotFound, NotYours, PgMemoryError, logger
from pgmemory.web.service.wording import for_http

_HEADERS = {401: "Authorization", 413: "body", 415: "Content-Type"}


class Problem(BaseModel):
    detail: str = Field(description="The cause, and what to do.")
    field: str | None = Field(description="The part of the request that is wrong, if it is known.")


class BadField(InvalidInput):
    def __init__(self, field: str, cause: object) -> None:
        super().__init__(f"{field}: {cause}")
        self.field = field


class Forbidden(HTTPException):
    def __init__(self, field: str, cause: str) -> None:
        super().__init__(403, cause)
        self.field = field


@contextmanager
def about(field: str) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise BadField(field, error) from None


def answer(error: Exception) -> Response:
    match error:
        case RequestValidationError():
            return _invalid(error)
        case HTTPException(__cause__=RequestValidationError() as cause):  # as FastAPI wraps that of `Route`
            return _invalid(cause)
        case HTTPException():
            field = getattr(error, "field", _HEADERS.get(error.status_code))
            return _problem(error.status_code, error.detail, field, headers=error.headers)
        case NotYours():
            return _problem(404, "there is no such thread for this user; choose another id", "thread_id")
        case InvalidInput() | NotFound() | Conflict():
            status = 422 if isinstance(error, InvalidInput) else 404 if isinstance(error, NotFound) else 409
            return _problem(status, for_http(str(error)), getattr(error, "field", None))
        case PgMemoryError():  # its text names the server, which is not the client's to know
            logger.warning("Answering 503: %s", error)
            down = "the embedding model" if isinstance(error, EmbeddingError) else "the database"
            return _problem(503, f"{down} is unavailable; try again", headers={"Retry-After": "1"})
    place = traceback.extract_tb(error.__traceback__)[-1]
    logger.error("Answering 500: %s at %s:%s", type(error).__name__, place.filename, place.lineno)
    return _problem(500, "the service failed; its log says where")


def _invalid(error: RequestValidationError) -> Response:
    # Of a union's members, the one that fitted furthest.
    first = max(error.errors()[:2], key=_fit)
    if first["type"] == "json_invalid":
        return _problem(422, f"body: it is not JSON ({first['ctx']['error']} at {first['loc'][1]})", "body")
    where, *path = first["loc"]
    if not path and isinstance(first.get("input"), bytes):
        return _problem(415, "send the body with the header Content-Type: application/json", "Content-Type")
    if first["type"] not in (
        "extra_forbidden",
        "rounded",
    ):  # pydantic adds the member of a union that it tried
        path = [
            step
            for step in path
            if isinstance(step, int) or (step.isidentifier() and step not in ("str", "int"))
        ]
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step:.80}" for step in path)[1:] or where
    return _problem(422, f"{field}: {for_http(first['msg']).replace('dictionary', 'object')}", field)


def _fit(error: Mapping[str, Any]) -> tuple[int, bool]:
    return sum(isinstance(step, int) for step in error["loc"]), not error["type"].endswith("_type")


def _problem(
    status: int, detail: str, field: str | None = None, *, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(json.dumps({"detail": detail, "field": field}), status, headers, "application/json")
