"""`pgmemory serve`: the HTTP service."""

import click

from pgmemory.cli.learner import confirm_backlog, learner_options
from pgmemory.cli.options import open_store, store_options
from pgmemory.cli.terminal import note
from pgmemory.extras import needs
from pgmemory.models.learning import Learner
from pgmemory.repositories import Maintainer
from pgmemory.repositories.keys import ApiKeys


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8700, show_default=True, help="0 for a free one."
)
@learner_options
@store_options
def serve(host: str, port: int, learner: Learner | None, yes: bool) -> None:
    """Serve memory over HTTP and MCP, and keep every namespace up to date."""
    with needs("FastAPI, uvicorn and mcp", extra="serve"):
        from pgmemory.web.running import listen, run
        from pgmemory.web.service.app import create_app
    with listen(host, port) as (listener, address):
        store = open_store()
        if learner is not None and not yes:
            confirm_backlog(store, all_namespaces=True)
        app = create_app(store)
        print(address, flush=True)
        if not ApiKeys(store).list(None):
            note("There is no key yet. Make one with `pgmemory keys create`, with the same --url.")
        with Maintainer(store, learner, all_namespaces=True):
            run(app, listener)
