"""`pgmemory ui`: the dashboard."""

import secrets

import click

from pgmemory.cli.options import open_store, store_options
from pgmemory.cli.terminal import note


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1.  [default: a free one]")
@store_options
def ui(port: int) -> None:
    """Browse the memory in a read-only web dashboard."""
    try:
        from waitress.server import BaseWSGIServer, create_server

        from pgmemory.web.dashboard.app import create_app
    except ModuleNotFoundError as error:
        raise click.ClickException(
            f'the dashboard needs {error.name}; in a clone of pgmemory, run: pip install ".[ui]"'
        ) from None
    token = secrets.token_urlsafe(24)
    app = create_app(open_store(), token)
    try:
        server = create_server(app, host="127.0.0.1", port=port, threads=8, max_request_body_size=1024)
    except OSError as error:
        raise click.ClickException(
            f"cannot listen on port {port} ({error.strerror}); choose another, or leave --port out"
        ) from None
    assert isinstance(server, BaseWSGIServer)
    print(f"http://127.0.0.1:{server.getsockname()[1]}/?token={token}", flush=True)
    note(
        "Open that URL. Anyone on this machine who has it can read every namespace. Ctrl-C stops the dashboard."
    )
    server.run()
