"""`pgmemory ui`: the dashboard."""

import secrets
import shlex

import click
from psycopg.conninfo import conninfo_to_dict

from pgmemory.cli.options import chosen, open_store, store_options
from pgmemory.cli.terminal import note
from pgmemory.db.target import locate
from pgmemory.extras import needs


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1.  [default: a free one]")
@click.option("--read-only", is_flag=True, help="Offer no form that changes anything.")
@store_options
def ui(port: int, read_only: bool) -> None:
    """Browse the memory in a web dashboard, and put its facts right."""
    with needs("FastAPI, uvicorn and Jinja", extra="ui"):
        from pgmemory.web.dashboard.app import create_app
        from pgmemory.web.dashboard.visit import Site
        from pgmemory.web.running import listen, run
    with listen("127.0.0.1", port) as (listener, address):
        site = Site(open_store(), secrets.token_urlsafe(24), *_place(), read_only)
        print(f"{address}/?token={site.token}", flush=True)
        may = "read" if read_only else "read and change"
        note(
            f"Open that URL. Anyone on this machine who has it can {may} every namespace. Ctrl-C stops the dashboard."
        )
        run(create_app(site), listener)


def _place() -> tuple[str, str]:
    """The store's name for people, and its value for --url in a shell. Neither holds a password."""
    if not isinstance(place := locate(chosen("url")), str):
        folder = str(place.folder.absolute())
        return folder, shlex.quote(folder)
    parts = conninfo_to_dict(place)
    name = f"{parts.get('dbname', 'the default database')} at {parts.get('host', 'localhost')}"
    if parts.keys() & {"password", "sslpassword"}:
        return name, '"${PGMEMORY_URL:?set it to the URL of this store}"'
    return name, shlex.quote(place)
