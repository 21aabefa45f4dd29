"""Asking questions in SQL: sql and stats."""

import csv
import io
import json
import math
import re
import sys
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import click

from pgmemory.cli.options import encoding_option, json_option, open_store, piped_text, store_options
from pgmemory.cli.output import one_line, print_json, print_table
from pgmemory.cli.terminal import note, printable
from pgmemory.queries.user_sql.user_sql import TIMEOUT_SECONDS, Answer, run_query

TABLE_ROWS = 1000

# What a spreadsheet would run as a formula, also after blanks or in full-width form.
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00-\x1f\ufeff]*[=+\-@＝＋－＠]")

_BREAKDOWNS = {
    "top_agents": """
        SELECT agent, message_count, thread_count, tool_call_count, last_message_at FROM pgmemory.agent_activity
        WHERE namespace = :namespace ORDER BY message_count DESC, agent LIMIT 10""",
    "top_actions": """
        SELECT cause_by, message_count, thread_count, last_message_at FROM pgmemory.action_stats
        WHERE namespace = :namespace ORDER BY message_count DESC, cause_by LIMIT 10""",
    "tokens": """
        SELECT model, sum(input_tokens)::bigint AS input_tokens, sum(output_tokens)::bigint AS output_tokens
        FROM pgmemory.token_usage WHERE namespace = :namespace GROUP BY model ORDER BY 2 DESC, model LIMIT 10""",
    "vectors": """
        SELECT model, dimensions, embedded_count, skipped_count, missing_count FROM pgmemory.embedding_coverage
        WHERE namespace = :namespace ORDER BY embedded_count DESC, model""",
    "learning_failures": """
        SELECT thread_id, message_count, attempts, is_parked, error FROM pgmemory.learning_backlog
        WHERE namespace = :namespace AND error IS NOT NULL ORDER BY attempts DESC, thread_id LIMIT 10""",
    "consumers_behind": """
        SELECT consumer, thread_id, unread_count, oldest_unread_at, attempts, dead_count FROM pgmemory.consumer_lag
        WHERE namespace = :namespace AND unread_count + dead_count > 0
        ORDER BY unread_count DESC, consumer, thread_id LIMIT 10""",
}
_THEIRS = "namespace = :namespace AND user_id = :user_id"
_OF_A_USER = {
    "top_agents": f"""
        SELECT agent, count(*) AS message_count, count(DISTINCT thread_id) AS thread_count,
               coalesce(sum(json_array_length(tool_calls)), 0) AS tool_call_count, max(created_at) AS last_message_at
        FROM pgmemory.live_messages WHERE {_THEIRS} AND agent IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10""",
    **{
        name: _BREAKDOWNS[name].replace("namespace = :namespace", _THEIRS)
        for name in ("tokens", "learning_failures")
    },
}


def _texts(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for name, equals, text in (pair.partition("=") for pair in given):
        if not (equals and name.isidentifier()):
            raise click.BadParameter('write it as NAME=TEXT, as in q="refunds".')
        if name in ("namespace", "model", *texts):
            raise click.BadParameter(f":{name} is taken; choose another name.")
        texts[name] = text
    return texts


@click.command()
@click.argument("query", default="-")
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV that is safe to open in a spreadsheet.")
@click.option(
    "--timeout",
    type=click.FloatRange(min=0),
    default=TIMEOUT_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="Stop the query after this long; 0 for never.",
)
@click.option("--all-namespaces", is_flag=True, help="Let the views show every namespace.")
@click.option(
    "--embed",
    multiple=True,
    metavar="NAME=TEXT",
    callback=_texts,
    help="Bind the vector of TEXT as :NAME, and the embedder's name as :model.",
)
@encoding_option
@store_options
def sql(
    query: str,
    encoding: str | None,
    as_json: bool,
    as_csv: bool,
    timeout: float,
    all_namespaces: bool,
    embed: dict[str, str],
) -> None:
    """Run one read-only SQL query, given as QUERY or on stdin.

    The views show one namespace, for which :namespace stands in the query. The tables hold them all.
    """
    if as_json and as_csv:
        raise click.UsageError("Give either --json or --csv.")
    if query == "-":
        query = _piped_query(encoding)
    store = open_store(vectors=bool(embed))
    # As text, which the server reads as whichever type of vector the query needs.
    params = {"namespace": store.namespace} | {
        name: json.dumps(store.embed(text)) for name, text in embed.items()
    }
    if embed:
        params["model"] = store._scope.with_model().require_encoder().name
    answer = run_query(store._scope, query, params, timeout or None, all_namespaces=all_namespaces)
    if as_json:
        print_json(_plain(answer.mappings()))
    elif as_csv:
        _print_csv(answer)
    else:
        _print_rows(answer)


@click.command()
@click.option("--user", "--user-id", "user_id", help="Only this user's.")
@json_option
@store_options
def stats(user_id: str | None, as_json: bool) -> None:
    """Sum up a namespace: totals, agents, actions, tokens, vectors and consumers."""
    store = open_store(vectors=False)
    asked = {"namespace": store.namespace} | ({} if user_id is None else {"user_id": user_id})
    summary = asked | store.stats(user_id=... if user_id is None else user_id)
    breakdowns = {
        name: run_query(store._scope, query, asked, None)
        for name, query in (_BREAKDOWNS if user_id is None else _OF_A_USER).items()
    }
    if as_json:
        print_json(summary | {name: answer.mappings() for name, answer in breakdowns.items()})
        return
    for name, value in summary.items():
        if value is not None:
            shown = f"{value:%Y-%m-%d %H:%M:%S} UTC" if isinstance(value, date) else one_line(str(value))
            print(f"{name.replace('_', ' '):<18}{printable(shown)}")
    for answer in breakdowns.values():
        if answer.rows:
            print()
            _print_rows(answer)
    if user_id is None and not any(
        summary[name] for name in ("threads", "stored_memories", "items", "facts", "contexts")
    ):
        others = [name for name in store.namespaces() if name != store.namespace]
        note(
            "This namespace is empty."
            + (f" Try --namespace with: {', '.join(others[:10])}" if others else "")
        )


def _piped_query(encoding: str | None) -> str:
    if sys.stdin.isatty():
        raise click.UsageError('Give a query, such as "SELECT * FROM pgmemory.thread_stats", or pipe one in.')
    return piped_text(encoding)


def _print_rows(answer: Answer) -> None:
    print_table(answer.columns, ([_table_cell(value) for value in row] for row in answer.rows[:TABLE_ROWS]))
    if not answer.rows:
        note("No rows.")
    elif len(answer.rows) > TABLE_ROWS:
        note(
            f"These are the first {TABLE_ROWS:,} of {len(answer.rows):,} rows; --csv and --json print them all."
        )


def _print_csv(answer: Answer) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    in_terminal = sys.stdout.isatty()
    # All text is quoted, so that a spreadsheet that splits at semicolons starts no new cell inside it.
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC)
    for row in (answer.columns, *answer.rows):
        cells = map(_csv_cell, row)
        writer.writerow(printable(cell) if in_terminal and isinstance(cell, str) else cell for cell in cells)


def _table_cell(value: Any) -> object:
    if isinstance(value, dict | list | tuple | bool):
        value = json.dumps(_plain(value), ensure_ascii=False)
    elif isinstance(value, bytes):
        value = _plain(value)
    if isinstance(value, str):
        # Leading spaces stay, since they give EXPLAIN's lines their shape.
        return " " * min(len(value) - len(value.lstrip(" ")), 100) + one_line(value)
    return value


def _csv_cell(value: Any) -> object:
    if isinstance(value, Decimal) and value.is_finite():
        return value
    value = _plain(value)
    if isinstance(value, dict | list | bool):
        value = json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _plain(value: Any) -> Any:
    """The value in JSON's own types. An interval is its seconds."""
    match value:
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case float() | Decimal() if not math.isfinite(value):
            return str(Decimal(value))
        case Decimal():
            return int(value) if value == int(value) else float(value)
        case timedelta():
            return value.total_seconds()
        case date() | time():
            return value.isoformat()
        case bytes():
            return f"\\x{value.hex()}"
        case None | str() | int() | float():
            return value
    return str(value)
