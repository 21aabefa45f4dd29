"""The web application: who may ask, what every answer carries, and how errors look."""

import hmac
import re
from collections.abc import Awaitable, Callable

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, Response
from starlette.staticfiles import StaticFiles

from pgmemory.errors import Conflict, InvalidInput, NotFound, PgMemoryError
from pgmemory.models.checks import MIB
from pgmemory.web import NO_TELEMETRY
from pgmemory.web.dashboard import (
    backlogs,
    cost,
    facts,
    messages,
    overview,
    recall,
    reports,
    search,
    threads,
    transcript,
)
from pgmemory.web.dashboard.visit import Site, Visit

# Any port, so that an SSH tunnel works. Another name that resolves to this machine is DNS rebinding.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; script-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(site: Site) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False, max_body_size=MIB, telemetry=NO_TELEMETRY)
    app.state.site = site
    for module in (overview, threads, transcript, messages, search, recall, facts, backlogs, cost, reports):
        app.include_router(module.routes)
    app.mount("/static", StaticFiles(packages=[("pgmemory.web.dashboard", "static")]))

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        # A refusal is plain text: a page's links would give the token away.
        reason = _why_refused(site, request)
        response = PlainTextResponse(f"{reason}\n", 403) if reason else await answer(request)
        response.headers.update(_HEADERS)
        return response

    for kind in (PgMemoryError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    return app


def _why_refused(site: Site, request: Request) -> str | None:
    host = request.headers.get("Host", "")
    if not _LOOPBACK.fullmatch(host):
        return "This dashboard answers only at 127.0.0.1 or localhost."
    if not hmac.compare_digest(request.query_params.get("token", "").encode(), site.token.encode()):
        return "Open the whole URL that `pgmemory ui` printed. Its token is new at each start."
    if request.method in ("GET", "HEAD"):
        return None
    if site.read_only:
        return "This dashboard is read-only."
    # With no referrer, a browser gives our own forms the origin "null", and vouches for them by Sec-Fetch-Site.
    if (fetched_by := request.headers.get("Sec-Fetch-Site")) != "same-origin" and (
        fetched_by or request.headers.get("Origin", f"http://{host}") != f"http://{host}"
    ):
        return "This form did not come from the dashboard."
    return None


def _explain(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            status, title, reason = error.status_code, error.detail, ""
        case RequestValidationError():
            status, title, reason = (
                400,
                "That form is not complete",
                f"{error.errors()[0]['loc'][-1]} is missing",
            )
        case NotFound():
            status, title, reason = 404, "Not found", str(error)
        case InvalidInput() | Conflict():
            status, title, reason = 400, "That request cannot be answered", str(error)
        case _:
            status, title, reason = 503, "The database did not answer", str(error)
    retries = status == 503 and request.method == "GET"
    return Visit(request).render("error.html", status, title=title, reason=reason, retries=retries)
