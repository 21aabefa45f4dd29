"""MCP over HTTP. It keeps no sessions, so each request is bound to the owner of its own key."""

import logging
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar

from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from pgmemory.aio import AsyncStore
from pgmemory.integrations.mcp.server import offering
from pgmemory.integrations.mcp.tools import Tools
from pgmemory.web.service.callers import Caller
from pgmemory.web.service.problems import Forbidden

_LOCAL = re.compile(r"https?://(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?")
_store: ContextVar[AsyncStore] = ContextVar("pgmemory_mcp_store")


class Mcp:
    def __init__(self, max_body_bytes: int) -> None:
        logging.getLogger("mcp").setLevel(logging.CRITICAL)  # its records quote requests
        tools = Tools(_store.get, application_id=None, all_users=False)
        self._servers = {read_only: offering(tools, read_only=read_only) for read_only in (False, True)}
        self._apps = {
            read_only: server.streamable_http_app(
                stateless_http=True,
                json_response=True,
                max_request_body_size=max_body_bytes,
                # Behind a proxy the Host is any name.
                transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
            )
            for read_only, server in self._servers.items()
        }

    @asynccontextmanager
    async def lifespan(self, app: object) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for server in self._servers.values():
                await stack.enter_async_context(server.session_manager.run())
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":  # a GET would open a stream that outlives its key
            raise HTTPException(405, "this MCP server takes only POST", {"Allow": "POST"})
        _check_origin(Headers(scope=scope))
        caller: Caller = scope["state"]["caller"]
        bound = _store.set(caller.store.aio)
        try:
            await self._apps[bool(caller.read_only)](scope, receive, send)
        finally:
            _store.reset(bound)


def _check_origin(headers: Headers) -> None:
    """A page whose name has been rebound to this address has it as the Host too, but has no certificate."""
    for origin in headers.getlist("Origin"):
        if not (_LOCAL.fullmatch(origin) or origin == f"https://{headers.get('Host')}"):
            raise Forbidden(
                "Origin", "another site's page may not call this server; call it from your backend"
            )
