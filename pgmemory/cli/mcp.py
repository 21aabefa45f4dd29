"""The mcp command."""

from pathlib import Path

import click

from pgmemory.cli.options import open_store, store_options


@click.command()
@click.option(
    "--user", "--user-id", "user_id", help="This user's memories.  [default: those that have no user]"
)
@click.option(
    "--application",
    metavar="NAME",
    help="Keep this project's facts apart from others'. A dot is the working folder's name.",
)
@click.option("--all-users", is_flag=True, help="Every user's memories.")
@click.option("--read-only", is_flag=True, help="Offer neither remember nor forget.")
@store_options
def mcp(user_id: str | None, application: str | None, all_users: bool, read_only: bool) -> None:
    """Serve memory to an MCP client, over stdio."""
    from pgmemory.integrations.mcp import create_server

    application = Path.cwd().name or "/" if application == "." else application
    create_server(
        open_store(user_id=user_id), application_id=application, all_users=all_users, read_only=read_only
    ).run("stdio")
