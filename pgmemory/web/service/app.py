"""The application, and the gate that each request passes before its body is read."""

from contextlib import AsyncExitStack
from importlib.metadata import version
from typing import Any

from anyio.to_thread import current_default_thread_limiter
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pgmemory.errors import PgMemoryError
from pgmemory.models.checks import MIB
from pgmemory.repositories.keys import ApiKeys
from pgmemory.repositories.store import Store
from pgmemory.web import NO_TELEMETRY
from pgmemory.web.service import callers, knowledge, problems, queues, search, threads, turns, users
from pgmemory.web.service.mcp import Mcp
from pgmemory.web.service.pacing import Pacing
from pgmemory.web.service.streams import (
    MAX_BODY_BYTES,
    MAX_MCP_VALUES,
    MAX_VALUES,
    require_length,
    send_in_pieces,
    whole_body,
)

# Each tenant has its share of them.
_THREADS = 256
_OPEN = ("/healthz", "/openapi.json")
_FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": problems.Problem, "description": "The request is refused, and nothing was written."},
    "503": {"model": problems.Problem, "description": "The database is unavailable."},
}


def create_app(store: Store) -> ASGIApp:
    keys, mcp = ApiKeys(store), Mcp(MAX_BODY_BYTES)
    api = FastAPI(
        title="pgmemory",
        version=version("pgmemory"),
        summary="Memory for AI agents that is just PostgreSQL.",
        description=f"The key decides the namespace. A body may have {MAX_BODY_BYTES // MIB} MiB.",
        servers=[{"url": "."}],  # wherever the document is served, as under a proxy's prefix
        docs_url=None,  # both pages load scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        responses=_FAILURES,
        lifespan=mcp.lifespan,
        telemetry=NO_TELEMETRY,
    )
    for module in (threads, turns, search, knowledge, queues, users):
        api.include_router(module.routes, prefix="/v1", dependencies=[Depends(_check_query)])
    api.router.add_route("/mcp", mcp, include_in_schema=False)  # type: ignore[arg-type]

    @api.get("/healthz", tags=["service"])
    def health() -> dict[str, str]:
        """Whether the database answers."""
        keys.find("")
        return {"status": "ok"}

    async def explain(request: Request, error: Exception) -> Response:
        return problems.answer(error)

    for kind in (PgMemoryError, HTTPException, RequestValidationError, Exception):
        api.add_exception_handler(kind, explain)
    return _Gate(api, store, keys)


async def _check_query(request: Request) -> None:
    """FastAPI ignores a parameter that a route lacks, and a misspelt one would then widen a write or a deletion."""
    if not (given := [name for name, _ in request.query_params.multi_items()]):
        return
    known = [
        parameter["name"]
        for methods in request.app.openapi()["paths"].values()
        for operation in methods.values()
        if operation["operationId"] == request.scope["route"].name
        for parameter in operation["parameters"]
        if parameter["in"] == "query"
    ]
    for name in given:
        if name not in known:
            raise problems.BadField(name[:80], f"this route's parameters are: {', '.join(known) or 'none'}")
        if given.count(name) > 1:
            raise problems.BadField(name, "it is given more than once")


class _Gate:
    def __init__(self, api: ASGIApp, store: Store, keys: ApiKeys) -> None:
        self._api, self._store, self._keys, self._pacing = api, store, keys, Pacing()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            current_default_thread_limiter().total_tokens = _THREADS
            return await self._api(scope, receive, send)
        has_answered = False

        async def sending(message: Message) -> None:
            nonlocal has_answered
            has_answered = True
            await send_in_pieces(send, message)

        try:
            await self._serve(scope, receive, sending)
        except ClientDisconnect:
            pass
        except Exception as error:  # uvicorn would log its text, which may quote the request
            if not has_answered:
                await problems.answer(error)(scope, receive, send)
        return None

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, path = Headers(scope=scope), scope["raw_path"].decode("latin-1")
        require_length(int(headers.get("Content-Length", 0)))
        if path in _OPEN:
            return await self._api({**scope, "path": path}, receive, send)
        caller = await run_in_threadpool(callers.admit, self._store, self._keys, headers)
        async with AsyncExitStack() as held:
            unread = [
                await whole_body(receive, caller, held, MAX_MCP_VALUES if path == "/mcp" else MAX_VALUES)
            ]

            async def replay() -> Message:
                return {"type": "http.request", "body": unread.pop()} if unread else await receive()

            async with self._pacing.turn(caller.store.namespace):
                return await self._api(
                    {**scope, "path": path, "state": {"caller": caller, "held": held}}, replay, send
                )
