"""Looking after a store: retention, erase, migrate and distribute."""

import sys

import click

from pgmemory.admin import sharding
from pgmemory.cli.options import chosen, json_option, open_store, store_options
from pgmemory.cli.output import print_counts, print_json
from pgmemory.cli.terminal import note, printable
from pgmemory.db.opening import inspect, open_pool
from pgmemory.schema.migrate import upgrade_sql
from pgmemory.upkeep.retention import MAX_DAYS, Policy, count_due, policy_of


@click.command()
@click.option("--days", type=click.IntRange(1, MAX_DAYS), help="Keep conversations' messages for this long.")
@click.option("--keep-facts", is_flag=True, help="With --days: the facts that came from them stay.")
@click.option("--off", is_flag=True, help="Keep them until they are deleted.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@json_option
@store_options
def retention(days: int | None, keep_facts: bool, off: bool, yes: bool, as_json: bool) -> None:
    """Show or set how long the namespace keeps conversations. `pgmemory maintain` deletes what is older."""
    if (off and days) or (keep_facts and not days):
        raise click.UsageError("Give --days, with or without --keep-facts, or else --off.")
    store = open_store(vectors=False, create=False)
    if days:
        due = count_due(store._scope, Policy(days, keep_facts))
        facts = "" if keep_facts else f", and up to {due.facts:,} fact(s) that came from conversations,"
        cost = printable(
            f"In namespace {store.namespace!r}, {due.messages:,} message(s) of {due.threads:,} thread(s){facts} "
            "will be deleted for good at the next upkeep."
        )
        if yes:
            note(cost)
        elif not sys.stdin.isatty():
            raise click.UsageError(f"{cost} Add --yes to go on.")
        else:
            click.confirm(f"{cost} Go on?", abort=True, err=True)
    if days or off:
        store.set_retention(days, keep_facts=keep_facts)
    policy = policy_of(store._scope)
    if as_json:
        print_json(
            {"days": policy and policy.days, "keep_facts": bool(policy and policy.keep_facts)}, indent=None
        )
    else:
        print(
            printable(
                f"In namespace {store.namespace!r}, {policy or 'conversations are kept until they are deleted'}."
            )
        )


@click.command()
@click.option("--user", "--user-id", "user_id", help="Erase this user.")
@click.option("--space", "--space-id", "space_id", help="Erase this space.")
@click.option("--whole-namespace", is_flag=True, help="Erase everything in the namespace.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@json_option
@store_options
def erase(user_id: str | None, space_id: str | None, whole_namespace: bool, yes: bool, as_json: bool) -> None:
    """Delete a user, a space or a namespace, from every table."""
    if [user_id is not None, space_id is not None, whole_namespace].count(True) != 1:
        raise click.UsageError("Give one of --user, --space and --whole-namespace.")
    store = open_store(vectors=False, create=False, user_id=user_id, space_id=space_id)
    owner = f"user {user_id!r}" if space_id is None else f"space {space_id!r}"
    what = f"{'everything' if whole_namespace else owner} in namespace {store.namespace!r}"
    if not yes:
        if not sys.stdin.isatty():
            raise click.UsageError(f"Add --yes to erase {what}; it cannot be undone.")
        click.confirm(f"Erase {what}? It cannot be undone.", abort=True, err=True)
    print_counts(store.erase(whole_namespace=whole_namespace), as_json)


@click.command()
@click.option("--sql", is_flag=True, help="Print the script, and connect to no database.")
@click.option(
    "--from", "start", metavar="REVISION", help="With --sql: the schema's revision.  [default: no schema]"
)
@store_options
def migrate(sql: bool, start: str | None) -> None:
    """Create or upgrade the schema. Stop the clients of an older version first."""
    if start is not None and not sql:
        raise click.UsageError("--from goes only with --sql.")
    if sql:
        print(upgrade_sql(start), end="")
        return
    pool = open_pool(chosen("url"), migrate=True)
    try:
        print(f"The schema is up to date, at revision {inspect(pool).revision}.")
    finally:
        pool.close()


@click.command()
@store_options
def distribute() -> None:
    """Shard the tables by namespace across a Citus cluster, with the data that they hold."""
    done = sharding.distribute(open_store(vectors=False)._scope.pool)
    print(f"Distributed {len(done)} tables by namespace." if done else "The tables are already distributed.")
