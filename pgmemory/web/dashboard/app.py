"""The web application: who may ask, what every answer carries, and how errors look."""

import hmac
import re
from typing import Any

from flask import Flask, Response, render_template, request
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException

from pgmemory.errors import InvalidInput, NotFound, PgMemoryError
from pgmemory.repositories.store import Store
from pgmemory.web.dashboard import facts, formats, namespaces, overview, search, threads

# Any port, so that an SSH tunnel works. Another name that resolves to this machine is DNS rebinding.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(store: Store, token: str) -> Flask:
    app = Flask(__name__)
    app.config["STORE"] = store
    app.jinja_env.undefined = StrictUndefined
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters.update(formats.FILTERS)
    for page in (overview, threads, search, facts, namespaces):
        app.register_blueprint(page.routes)

    def carried() -> dict[str, str]:
        # The token travels in each link. A cookie would also go to every other port of localhost.
        namespace = request.args.get("namespace")
        return {"token": token} | ({"namespace": namespace} if namespace else {})

    @app.before_request
    def admit() -> Response | None:
        if not _LOOPBACK.fullmatch(request.headers.get("Host", "")):
            return _refusal(403, "This dashboard answers only at 127.0.0.1 or localhost.")
        if not hmac.compare_digest(request.args.get("token", "").encode(), token.encode()):
            return _refusal(
                403, "Open the whole URL that `pgmemory ui` printed. Its token is new at each start."
            )
        if request.method not in ("GET", "HEAD"):
            return _refusal(405, "This dashboard is read-only.")
        return None

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.url_defaults
    def carry(endpoint: str, values: dict[str, Any]) -> None:
        for name, value in carried().items():
            values.setdefault(name, value)

    @app.context_processor
    def on_every_page() -> dict[str, Any]:
        return {"carried": carried(), "namespace": request.args.get("namespace") or store.namespace}

    @app.errorhandler(PgMemoryError)
    def explain(error: PgMemoryError) -> tuple[str, int]:
        if isinstance(error, NotFound):
            return _error_page(404, "Not found", str(error))
        if isinstance(error, InvalidInput):
            return _error_page(400, "That request cannot be answered", str(error))
        return _error_page(503, "The database did not answer", str(error))

    @app.errorhandler(HTTPException)
    def explain_http(error: HTTPException) -> tuple[str, int]:
        return _error_page(error.code or 500, error.name, error.description or "")

    return app


def _refusal(status: int, reason: str) -> Response:
    """Plain text: a page's links would give the token away."""
    return Response(f"{reason}\n", status, {"Allow": "GET, HEAD"}, mimetype="text/plain")


def _error_page(status: int, title: str, reason: str) -> tuple[str, int]:
    return render_template("error.html", title=title, reason=reason), status
