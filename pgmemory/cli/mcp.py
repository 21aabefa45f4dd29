"""The mcp command."""

import click

from pgmemory.cli.options import open_store, store_options


@click.command()
@click.option(
    "--user", "--user-id", "user_id", help="This user's memories.  [default: those that have no user]"
)
@click.option("--all-users", is_flag=True, help="Every user's memories.")
@click.option("--read-only", is_flag=True, help="Offer neither remember nor forget.")
@store_options
def mcp(user_id: str | None, all_users: bool, read_only: bool) -> None:
    """Serve memory to an MCP client, over stdio."""
    try:
        from pgmemory.integrations.mcp import create_server
    except ImportError as error:
        raise click.ClickException(str(error)) from None
    create_server(open_store(user_id=user_id), all_users=all_users, read_only=read_only).run("stdio")
