"""Running a store on a shared server: doctor, grant and revoke."""

import os
from collections.abc import Callable
from contextlib import closing

import click

from pgmemory.admin import grants
from pgmemory.admin.doctor import diagnose
from pgmemory.cli.options import chosen, json_option, store_options
from pgmemory.cli.output import print_json
from pgmemory.cli.terminal import note, printable
from pgmemory.db.opening import open_pool
from pgmemory.embedders import resolve
from pgmemory.models import checks


@click.command()
@click.option("--all-namespaces", is_flag=True, help="Every namespace, not only this one.")
@json_option
@store_options
def doctor(all_namespaces: bool, as_json: bool) -> int:
    """Check the connection, versions, privileges, schema, vectors and indexes.

    It changes nothing. The exit status is 1 if there is a fault, and 0 if there are only warnings.
    """
    namespace = checks.identifier(_setting("namespace") or "default", "namespace")
    encoder = resolve.chosen(_setting("embedder") or ...)
    findings = []
    for finding in diagnose(chosen("url"), namespace, encoder, all_namespaces=all_namespaces):
        findings.append(finding)
        if not as_json:
            print(printable(f"{finding.status:8}{finding.check:12}{finding.message}"), flush=True)
            if finding.fix:
                print(printable(f"{'':20}fix: {finding.fix}"), flush=True)
    if as_json:
        print_json(findings)
    return int(any(finding.status == "fault" for finding in findings))


def _access_command(function: Callable[..., None]) -> click.Command:
    """A command on a ROLE, whose --namespace can be repeated."""
    command = click.command()(store_options(function))
    command.params = [
        click.Argument(["role"]),
        click.Option(
            ["--namespace", "namespaces"],
            multiple=True,
            help="Can be repeated.  [default: $PGMEMORY_NAMESPACE]",
        ),
        click.Option(["--all-namespaces"], is_flag=True, help="Every namespace, present and future."),
        *(option for option in command.params if option.name != "namespace"),
    ]
    return command


@_access_command
@click.option("--read-only", is_flag=True, help="It may read, but not write.")
def grant(role: str, namespaces: tuple[str, ...], all_namespaces: bool, read_only: bool) -> None:
    """Let a PostgreSQL role use a namespace, and no others.

    It keeps those that it was granted by name before; --all-namespaces replaces them. Run this as the
    schema's owner.
    """
    names = _namespaces(namespaces, all_namespaces)
    with closing(open_pool(chosen("url"), migrate=True)) as pool:
        granted = grants.grant(pool, role, names, read_only=read_only)
    print(printable(f"Role {role!r} can {'read' if read_only else 'read and write'} {_listed(names)}."))
    if granted.narrowed:
        note("Until now it could use every namespace.")
    if granted.unrestricted:
        others = ", ".join(map(repr, granted.unrestricted))
        note(
            f"Row security is now on. These roles had privileges already, and keep every namespace: {others}. "
            "To run pg_dump, they now need BYPASSRLS or its option --enable-row-security."
        )
    _warn_of_groups(granted.groups, "write")


@_access_command
def revoke(role: str, namespaces: tuple[str, ...], all_namespaces: bool) -> None:
    """Take a namespace away from a role. No data is deleted."""
    names = _namespaces(namespaces, all_namespaces)
    with closing(open_pool(chosen("url"), migrate=False)) as pool:
        revoked = grants.revoke(pool, role, names)
    has = "no longer has a" if revoked.had_grant else "had no"
    print(printable(f"Role {role!r} {has} grant on {_listed(names)}."))
    _warn_of_groups(revoked.groups, "read")


def _warn_of_groups(groups: list[str], verb: str) -> None:
    if groups:
        note(
            f"warning: it can still {verb} there as a member of {', '.join(map(repr, groups))}; "
            "end that membership, or change that role's grant"
        )


def _setting(name: str) -> str | None:
    given = chosen(name)
    return given if given is not None else os.environ.get(f"PGMEMORY_{name.upper()}") or None


def _namespaces(given: tuple[str, ...], every: bool) -> list[str] | None:
    if every and not given and chosen("namespace") is None:
        return None
    if not every and given:
        return list(given)
    if not every and (name := _setting("namespace")) is not None:
        return [name]
    raise click.UsageError("Give either --namespace or --all-namespaces.")


def _listed(names: list[str] | None) -> str:
    if names is None:
        return "all namespaces"
    return f"namespace{'s' if len(names) > 1 else ''} {', '.join(map(repr, names))}"
