"""The keys commands."""

import click

from pgmemory.cli.options import chosen, json_option, open_store, store_options
from pgmemory.cli.output import print_json, print_table
from pgmemory.cli.terminal import note
from pgmemory.repositories.keys import ApiKeys


@click.group()
@store_options
def keys() -> None:
    """Create, list and revoke the keys of `pgmemory serve`."""


@keys.command()
@click.option(
    "--user", "--user-id", "user_id", help="The one user that it reaches.  [default: any, named in X-User-Id]"
)
@click.option(
    "--space", "--space-id", "spaces", multiple=True, help="With --user: a space that the key reads."
)
@click.option("--shared", is_flag=True, help="A request with no user and no space reaches the general rows.")
@click.option("--read-only", is_flag=True, help="It cannot write.")
@click.option("--name", help="What it is for, to show in the list.")
@store_options
def create(
    user_id: str | None, spaces: tuple[str, ...], shared: bool, read_only: bool, name: str | None
) -> None:
    """Print a new key for the namespace. It is stored hashed, so it cannot be shown again."""
    if (spaces and user_id is None) or (shared and user_id is not None):
        raise click.UsageError(
            "--space is for a --user's key, and --shared for a backend's, which names spaces in X-Spaces."
        )
    store = open_store(vectors=False)
    click.echo(
        ApiKeys(store).create(
            store.namespace, user_id, read_only=read_only, name=name, spaces=spaces, shared=shared
        )
    )


@keys.command("list")
@json_option
@store_options
def list_(as_json: bool) -> None:
    """List the keys of every namespace, or of --namespace."""
    found = ApiKeys(open_store(vectors=False, create=False)).list(chosen("namespace"))
    if as_json:
        print_json(found)
    elif found:
        print_table(
            ["id", "namespace", "user", "spaces", "shared", "read-only", "name", "created (UTC)"],
            [
                (
                    k.id,
                    k.namespace,
                    k.user_id,
                    ", ".join(k.spaces),
                    k.shared,
                    k.read_only,
                    k.name,
                    k.created_at,
                )
                for k in found
            ],
        )
    else:
        note("No keys.")


@keys.command()
@click.argument("key")
@store_options
def revoke(key: str) -> None:
    """Revoke KEY, given whole or by its id. It stops working at once."""
    ApiKeys(open_store(vectors=False, create=False)).revoke(key)
