"""The command group, and the rule that an error is one line and a non-zero exit."""

import io
import logging
import os
import sys
from importlib import import_module
from typing import NoReturn

import click

from pgmemory.cli.options import store_options
from pgmemory.cli.terminal import printable
from pgmemory.errors import PgMemoryError

# Each command's place in this package. A module is imported when one of its commands runs.
COMMANDS = {
    "add": "messages:add",
    "threads": "messages:threads",
    "show": "messages:show",
    "tail": "messages:tail",
    "dead-letters": "queue:dead_letters",
    "similar": "messages:similar",
    "search": "search:search",
    "recall": "recall:recall",
    "facts": "facts:facts",
    "sql": "sql:sql",
    "stats": "sql:stats",
    "ui": "ui:ui",
    "import": "transfer:import_",
    "export": "transfer:export",
    "maintain": "maintain:maintain",
    "retention": "upkeep:retention",
    "erase": "upkeep:erase",
    "migrate": "upkeep:migrate",
    "distribute": "upkeep:distribute",
    "doctor": "admin:doctor",
    "grant": "admin:grant",
    "revoke": "admin:revoke",
    "server": "server:server",
    "psql": "server:psql",
    "mcp": "mcp:mcp",
    "serve": "serve:serve",
    "keys": "keys:keys",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, name = COMMANDS[cmd_name].split(":")
        command: click.Command = getattr(import_module(f"pgmemory.cli.{module}"), name)
        return command


@click.group(
    cls=_Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="pgmemory")
@store_options
def cli() -> None:
    """Memory for AI agents that is just PostgreSQL.

    --url, --namespace and --embedder can come before or after the command.
    """
    context = click.get_current_context()
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("pgmemory")
    logger.addHandler(_Warnings(logging.WARNING))
    try:
        code = cli.main(prog_name="pgmemory", standalone_mode=False)
        sys.stdout.flush()
    except click.UsageError as error:
        hint = f" See `{error.ctx.command_path} --help`." if error.ctx else ""
        if isinstance(error, click.NoSuchOption):
            hint += " A text that starts with - goes after --."
        _fail(error.format_message() + hint, 2)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
    except BrokenPipeError:  # as under `| head`; Python would try the pipe again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except Exception as error:
        if os.environ.get("PGMEMORY_DEBUG"):
            raise
        if isinstance(error, PgMemoryError | OSError | ImportError):  # the last says which extra to install
            _fail(str(error), 1)
        _fail(f"unexpected {type(error).__name__}: {error} (PGMEMORY_DEBUG=1 shows where)", 1)
    sys.exit(code if isinstance(code, int) else 0)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _say("warning", record.getMessage())


def _say(kind: str, message: str) -> None:
    print(f"{kind}: {printable(' '.join(message.split()))}", file=sys.stderr)


def _fail(message: str, code: int) -> NoReturn:
    _say("error", message)
    sys.exit(code)
