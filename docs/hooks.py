"""For MkDocs: adds the changelog, the examples and each command's help to the site."""

import re
from collections.abc import Iterator
from pathlib import Path

import click
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from pgmemory.cli.app import cli

ROOT = Path(__file__).parents[1]


def on_files(files: Files, config: MkDocsConfig) -> None:
    changes = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8").replace("](docs/", "](")
    files.append(File.generated(config, "CHANGELOG.md", content=changes))
    for path in filter(Path.is_file, (ROOT / "examples").iterdir()):
        files.append(File.generated(config, f"examples/{path.name}", abs_src_path=str(path)))


def on_page_markdown(markdown: str, **others: object) -> str:
    markdown = re.sub(r"\]\(\.\./((?:\.\./)?(?:examples/|CHANGELOG))", r"](\1", markdown)
    if (mark := "<!-- each command's help -->") in markdown:
        return markdown.replace(mark, "\n".join(_helps(click.Context(cli, info_name="pgmemory"))))
    return markdown


def _helps(context: click.Context) -> Iterator[str]:
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            yield from _helps(click.Context(group.get_command(context, name), context, name))
    else:
        yield f"## {context.command_path}\n\n```text\n{context.get_help()}\n```\n"
