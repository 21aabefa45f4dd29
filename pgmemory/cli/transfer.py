"""Bringing data in and taking it out: import and export."""

import sys
from collections.abc import Mapping
from typing import Any, Literal

import click

from pgmemory import transfer
from pgmemory.cli.options import (
    application_id,
    application_option,
    encoding_option,
    json_option,
    open_store,
    store_options,
)
from pgmemory.cli.output import one_line, print_json, progress_bars
from pgmemory.cli.terminal import note, printable
from pgmemory.transfer.formats.detect import FORMATS
from pgmemory.transfer.formats.header import HEADINGS

_KINDS = ("threads", "messages", "facts", "contexts", "cursors")


def _columns(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if wrong := [pair for pair in given if "=" not in pair]:
        raise click.BadParameter(f"write {wrong[0]!r} as FIELD=HEADING, as in content=Body.")
    return {field.strip().lower(): heading.strip() for field, _, heading in (p.partition("=") for p in given)}


@click.command("import")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@click.option("--user", "--user-id", "user_id", help="The user who owns whatever names none.")
@click.option("--space", "--space-id", "space_id", help="The space that it all goes into.")
@application_option("The project of it all, instead of the one that a coding agent's log ran in.")
@click.option("--agent", "--agent-id", "agent_id", help="The agent that owns whatever names none.")
@click.option(
    "--thread", "--thread-id", "thread_id", help="The thread of a document, or of a chat with no id."
)
@click.option("--thread-prefix", default="", help="Put this before every thread's id.")
@click.option(
    "--format",
    type=click.Choice(FORMATS),
    metavar="NAME",
    help=f"What the files are: {', '.join(FORMATS)}.",
)
@click.option("--prune", is_flag=True, help="Remove the stored documents that have left a folder.")
@click.option("--dry-run", is_flag=True, help="Report what would be added, and add nothing.")
@click.option("--skip-invalid", is_flag=True, help="Count and skip a conversation that cannot be read.")
@encoding_option
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 5/6/2024.")
@click.option(
    "--timezone", metavar="ZONE", help="Of times with no offset, such as Asia/Tokyo.  [default: UTC]"
)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=HEADING",
    callback=_columns,
    help=f"A table's column for one of: {', '.join(HEADINGS)}.",
)
@click.option("--literal-quotes", is_flag=True, help="In a table, quotes are just text.")
@json_option
@store_options
def import_(paths: tuple[str, ...], as_json: bool, application: str | None, **options: Any) -> None:
    """Add chat histories, documents, memories or a pgmemory export.

    It reads the exports of ChatGPT, Claude, Grok, Google AI Studio, Open WebUI and LibreChat; the logs of Claude Code
    and Codex CLI; OpenAI, Anthropic, Gemini, ShareGPT, LangChain and LlamaIndex messages; MetaGPT's team.json;
    mem0's memories; CSV and TSV; Markdown and text.

    FILE can be a folder, a ZIP or gzip archive, or - for standard input. Nothing is
    added twice, so run it again to resume. An edited document replaces its old sections.
    """
    dry_run = options["dry_run"]
    options = {name: value for name, value in options.items() if value is not None}
    store = open_store(vectors=not dry_run)
    options["application_id"] = application_id(store, application, claim=not dry_run)
    with progress_bars() as progress:
        done = transfer.import_files(store, paths, progress=progress, **options)
    if as_json:
        print_json({**done, "dry_run": dry_run})
    else:
        print(printable("\n".join(_summary(done, dry_run))))


def _summary(done: transfer.Imported, dry_run: bool) -> list[str]:
    formats = ", ".join(dict.fromkeys(done["files"].values()))
    lines = [f"Read {_counted(len(done['files']), 'files')}{f' ({formats})' if formats else ''}."]
    lines.append(f"{'Would add' if dry_run else 'Added'} {_listed(done)}.")
    if done["threads_extended"]:
        lines.append(
            f"Stored threads that {'would grow' if dry_run else 'grew'}: {done['threads_extended']:,}"
        )
    if done["already_stored"]:
        lines.append(f"Already stored: {done['already_stored']:,}")
    lines += [f"Skipped {what}: {count:,}" for what, count in done["skipped"].items()]
    if others := done["other_files"]:
        lines.append(f"Skipped files in no known format: {len(others):,} ({one_line(', '.join(others))})")
    lines += [f"Note: {count:,} {what}." for what, count in done["clashes"].items()]
    return [*lines, "This was a dry run: nothing was written."] if dry_run else lines


@click.command()
@click.argument("path", metavar="[FILE]", required=False)
@click.option("-o", "--output", metavar="FILE", help="The same as giving FILE.")
@click.option(
    "--format",
    "format_",
    type=click.Choice(["pgmemory", "openai"]),
    default="pgmemory",
    show_default=True,
    help="pgmemory holds everything; openai holds a conversation a line.",
)
@click.option("--user", "--user-id", "user_id", help="Only what `erase --user` would remove.")
@click.option("--space", "--space-id", "space_id", help="Only what `erase --space` would remove.")
@click.option("--vectors", is_flag=True, help="Include the embeddings.")
@store_options
def export(
    path: str | None,
    output: str | None,
    format_: Literal["pgmemory", "openai"],
    user_id: str | None,
    space_id: str | None,
    vectors: bool,
) -> None:
    """Write the namespace, a user or a space as JSON Lines, to FILE or to standard output."""
    if path and output:
        raise click.UsageError("Give either FILE or --output.")
    path = path or output or "-"
    store = open_store(vectors=False, create=False, user_id=user_id, space_id=space_id)
    if path == "-":
        done = transfer.export(store, sys.stdout.buffer, format=format_, vectors=vectors)
        sys.stdout.buffer.flush()
    else:
        with progress_bars() as progress:
            done = transfer.export(store, path, format=format_, vectors=vectors, progress=progress)
    note(f"Exported {_listed(done)} from namespace {store.namespace!r}.")


def _listed(counts: Mapping[str, Any]) -> str:
    return ", ".join(_counted(counts[kind], kind) for kind in _KINDS if counts.get(kind)) or "0 messages"


def _counted(count: int, plural: str) -> str:
    return f"{count:,} {plural.removesuffix('s') if count == 1 else plural}"
