"""Every example in the docs runs, and the docs name every command."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from pgmemory.cli.app import COMMANDS
from pgmemory.embedded import EmbeddedServer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Its example runs in MetaGPT's own environment, from tests/metagpt.
ELSEWHERE = {"metagpt.md"}


def blocks(page, language):
    fenced = re.findall(
        rf"(<!-- not run.*-->\s*)?^```{language}\n((?s:.*?))^```", page.read_text(), re.MULTILINE
    )
    return [code for excuse, code in fenced if not excuse]


def name(page):
    return str(page.relative_to(ROOT))


@pytest.fixture
def run(empty_url, tmp_path):
    def run(*command):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = os.environ | {"PGMEMORY_URL": empty_url, "PATH": path, "OPENAI_AGENTS_DISABLE_TRACING": "1"}
        done = subprocess.run(command, cwd=tmp_path, env=env, input="", capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    yield run
    for cluster in tmp_path.glob("*/pgdata"):
        EmbeddedServer(cluster.parent).stop()


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python") and p.name not in ELSEWHERE], ids=name
)
def test_the_python_examples_run(page, run, tmp_path):
    (tmp_path / "examples.py").write_text("\n".join(blocks(page, "python")))
    run(sys.executable, "examples.py")


@pytest.mark.parametrize("page", [ROOT / "README.md", ROOT / "docs/cli.md"], ids=name)
def test_the_command_examples_run(page, run):
    examples = [block for block in blocks(page, "sh") if block.startswith("pgmemory ")]
    assert examples
    run("bash", "-euo", "pipefail", "-c", "\n".join(examples))


def test_every_command_is_documented():
    manual = (ROOT / "docs/cli.md").read_text()
    assert [command for command in COMMANDS if f"| `{command}" not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
