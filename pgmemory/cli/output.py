"""Printing tables, messages and progress. Stored text is never taken for markup."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from pydantic_core import to_jsonable_python
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from pgmemory.cli.terminal import CONTROL, note, printable
from pgmemory.models.message import Message, arguments_text
from pgmemory.models.parts import attachments
from pgmemory.upkeep import maintenance


def one_line(text: str, width: int = 200) -> str:
    line = " ".join(text[: 4 * width].split())
    return line if len(line) <= width and len(text) <= 4 * width else line[: width - 1] + "…"


def console(*, stderr: bool = False) -> Console:
    # In a pipe, a row stays on one line.
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr, markup=False, emoji=False, highlight=False, width=None if is_terminal else 10_000
    )


def print_json(value: Any, *, indent: int | None = 2) -> None:
    unicode = (sys.stdout.encoding or "").lower() == "utf-8"
    encoded = json.dumps(to_jsonable_python(value, fallback=str), indent=indent, ensure_ascii=not unicode)
    print(CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded), flush=True)


def print_counts(counts: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        print_json(counts, indent=None)
    else:
        print(", ".join(f"{name.replace('_', ' ')}: {count}" for name, count in counts.items()), flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(Text(printable(heading)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(_cell(value))) for value in row))
    out = console()
    with out.capture() as captured:
        out.print(table)
    print("\n".join(line.rstrip() for line in captured.get().split("\n")), end="")


def print_message(message: Message) -> None:
    """As in a transcript. The text is indented, so that it cannot pass for another message's heading."""
    heading = [f"#{message.seq}", _cell(message.created_at), message.role]
    heading += [f"from {message.sent_from}"] if message.sent_from else []
    heading += [f"to {', '.join(sorted(message.send_to))}"] if message.send_to else []
    heading += [f"({message.cause_by})"] if message.cause_by not in (None, "UserRequirement") else []
    heading += [f"result of {message.tool_call_id}"] if message.tool_call_id else []
    heading += ["failed"] if message.is_error else []
    heading += [f"[{part['type']}]" for part in attachments(message.parts)]
    console().print(Text(printable(one_line("  ".join(heading), 1000)), style="bold"), soft_wrap=True)
    body = [message.content] if message.content else []
    body += [f"call {call.id}: {call.name}({arguments_text(call)})" for call in message.tool_calls]
    print("  " + printable("\n".join(body)).replace("\n", "\n  "), flush=True)


@contextmanager
def progress_bars() -> Iterator[maintenance.Progress]:
    """A callback that shows each step on stderr: as a bar in a terminal, else as one line when it begins."""
    tasks: dict[str, TaskID] = {}
    in_terminal = sys.stderr.isatty()
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    bars = Progress(*columns, console=console(stderr=True), redirect_stdout=False)

    def report(step: str, done: int, total: int | None) -> None:
        if step not in tasks:
            tasks[step] = bars.add_task(printable(step), total=total)
            if in_terminal:
                bars.start()
            else:
                note(f"{step}...")
        bars.update(tasks[step], completed=done, total=total)

    try:
        yield report
    finally:
        if in_terminal and tasks:
            bars.stop()


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%d %H:%M:%S")
    return "" if value is None else str(value)
