"""Running a web application on uvicorn."""

import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from pgmemory.errors import Unavailable

_STOP_SECONDS = 10


@contextmanager
def listen(host: str, port: int) -> Iterator[tuple[socket.socket, str]]:
    """A listening socket, and its URL. Requests wait there until `run` begins."""
    is_v6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET)
    except OSError as error:
        raise Unavailable(f"cannot listen on {host} port {port} ({error.strerror}); choose another") from None
    with listener:
        # asyncio sets this only on sockets of its own making. Without it, a reply can wait 40 ms for an ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield listener, f"http://{f'[{host}]' if is_v6 else host}:{listener.getsockname()[1]}"


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Until Ctrl-C or SIGTERM. There is no access log: URLs hold ids, search terms and the dashboard's token."""
    # uvicorn raises the signal again once it has stopped, and the caller has its own work to close.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,  # longer than clients and proxies keep an idle connection
        timeout_graceful_shutdown=_STOP_SECONDS,
    )
    uvicorn.Server(config).run([listener])
