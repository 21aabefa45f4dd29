"""Runs the manual's examples, and gives what each printed.

A `text` block right after an example is its output, in which … stands for anything. A Python block that begins with
a file's name is saved as that file. A comment "not run" before a block says why it is left out.
"""

import os
import re
import socket
import subprocess
from pathlib import Path
from typing import NamedTuple

from pgmemory.embedded import EmbeddedServer

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]

_FENCED = re.compile(
    r"(<!-- not run[^\n]*-->\s*)?^```(\w+)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL
)
_BETWEEN = "-- next example --"


class Example(NamedTuple):
    code: str
    output: str | None


def examples(page, language):
    return [
        Example(found[3], found[4])
        for found in _FENCED.finditer(page.read_text())
        if found[2] == language and not found[1] and not _file_name(found[3])
    ]


def example(language, holding):
    """The one block of the manual that holds this text, so that what is tested is what is printed."""
    [code] = [each.code for page in PAGES for each in examples(page, language) if holding in each.code]
    return code


def _file_name(code):
    return (found := re.match(r"# (\w+\.py)\n", code)) and found[1]


def run(page, language, folder, programs, url=None):
    """Each example of the page, with what it printed. `programs` is the bin folder of the environment to use."""
    for found in _FENCED.finditer(page.read_text()):
        if name := _file_name(found[3]):
            (folder / name).write_text(found[3])
    found = examples(page, language)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    between = f"print({_BETWEEN!r})\n" if language == "python" else f"echo '{_BETWEEN}'\n"
    (folder / "examples").write_text(between.join(each.code for each in found).replace("8700", port))
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PGMEMORY_")}
    environment |= {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "OTEL_SDK_DISABLED": str(not any("ConsoleSpanExporter" in each.code for each in found)),
    }
    command = ["python"] if language == "python" else ["bash", "-euo", "pipefail"]
    try:
        done = subprocess.run(
            [*command, "examples"],
            cwd=folder,
            env=environment | ({"PGMEMORY_URL": url} if url else {}),
            input="",
            capture_output=True,
            text=True,
            timeout=300,
        )
    finally:
        for cluster in folder.glob("*/pgdata"):
            EmbeddedServer(cluster.parent).stop()
    assert done.returncode == 0, done.stdout + done.stderr
    return list(zip(found, done.stdout.split(f"{_BETWEEN}\n"), strict=True))


def matches(shown, printed):
    shown, printed = (" ".join(text.split()) for text in (shown, printed))
    return re.fullmatch(".*".join(map(re.escape, shown.split("…"))), printed) is not None


def check(page, language, folder, programs, url=None):
    for each, printed in run(page, language, folder, programs, url):
        if each.output is not None or language == "python":
            assert matches(each.output or "", printed), f"{each.code}\nprinted:\n{printed}"
