"""The embedded server's commands, and psql."""

import os
import shutil

import click
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from pgmemory.cli.options import chosen, json_option, store_options
from pgmemory.cli.output import print_json
from pgmemory.cli.terminal import printable
from pgmemory.db.opening import open_pool
from pgmemory.db.target import locate
from pgmemory.embedded import EmbeddedServer
from pgmemory.embedded.binaries import installed_bin
from pgmemory.errors import InvalidInput

NOT_RUNNING = 3  # as pg_ctl status has it


@click.group(no_args_is_help=False)
@store_options
def server() -> None:
    """Start, stop or inspect the embedded server."""


@server.command()
@store_options
def start() -> None:
    """Start it, installing it first if need be, and print its URL."""
    print(_embedded().start())


@server.command()
@store_options
def stop() -> None:
    """Stop it. Its data stays, and the next use starts it again."""
    print("Stopped." if _embedded().stop() else "It was not running.")


@server.command()
@json_option
@store_options
def status(as_json: bool) -> int:
    """Say whether it is running. The exit status is 3 if it is not."""
    state = _embedded().status()
    if as_json:
        print_json(state)
    elif state.running:
        lines = (
            f"running: PostgreSQL {state.version}, pid {state.pid}\nfolder: {state.folder}\nurl: {state.url}"
        )
        print(printable(f"{lines}\nlog: {state.log_file}"))
    else:
        print(printable(f"stopped\nfolder: {state.folder}"))
    return 0 if state.running else NOT_RUNNING


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@store_options
def psql(arguments: tuple[str, ...]) -> None:
    """Open psql on the store. ARGUMENTS go to psql, as in: pgmemory psql -c 'select 1'."""
    pool = open_pool(chosen("url"), migrate=True)
    pool.close()
    embedded = pool.target.server
    program = embedded.program("psql") if embedded else shutil.which("psql") or installed_bin() / "psql"
    settings = conninfo_to_dict(pool.target.url)
    environment = dict(os.environ)
    if "password" in settings:  # not on the command line, which every account can read
        environment["PGPASSWORD"] = str(settings.pop("password"))
    if embedded:  # a pooler would refuse the option
        environment["PGOPTIONS"] = f"-c search_path=pgmemory,public {environment.get('PGOPTIONS', '')}"
    os.execve(program, [str(program), "--dbname", make_conninfo("", **settings), *arguments], environment)


def _embedded() -> EmbeddedServer:
    place = locate(chosen("url"))
    if isinstance(place, str):
        raise InvalidInput(
            "the URL names a server that pgmemory does not run; give a folder as --url, or none"
        )
    return place
