"""The mcp command."""

import click

from pgmemory.cli.options import application_id, application_option, open_store, store_options


@click.command()
@click.option("--user", "--user-id", "user_id", help="This user's memories.  [default: the general ones]")
@click.option(
    "--space",
    "--space-id",
    "spaces",
    multiple=True,
    help="Also read this space. With no --user, the first is written to.",
)
@application_option("Keep this project's facts apart from others'.")
@click.option("--timezone", metavar="ZONE", help="The user's, such as Asia/Tokyo.  [default: UTC]")
@click.option("--all-users", is_flag=True, help="Every user's memories.")
@click.option("--read-only", is_flag=True, help="Offer neither remember nor forget.")
@store_options
def mcp(
    user_id: str | None,
    spaces: tuple[str, ...],
    application: str | None,
    timezone: str | None,
    all_users: bool,
    read_only: bool,
) -> None:
    """Serve memory to an MCP client, over stdio."""
    from pgmemory.integrations.mcp import create_server

    store = open_store(user_id=user_id, space_id=spaces[0] if spaces and user_id is None else None)
    project = application_id(store, application)
    create_server(
        store,
        spaces=spaces,
        timezone=timezone,
        application_id=project,
        all_users=all_users,
        read_only=read_only,
    ).run("stdio")
