"""pgmemory as a user gets it: installed, and away from the checkout."""

import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv

import pytest
from packaging.requirements import Requirement

from tests import manual
from tests.manual import ROOT

SHIPPED = ["pgmemory", "migrations", "pyproject.toml", "README.md"]


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_tutorial_runs_on_an_installed_copy(origin, tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    for name in SHIPPED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    shutil.copy(ROOT / ".gitignore", source)
    if origin == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, source, cwd=tmp_path)
        [requirement] = tmp_path.glob("*.whl")
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m."],
        ):
            run("git", *step, cwd=source)
        requirement = f"git+{source.as_uri()}"

    # The dependencies are borrowed from this environment, after the new one's own packages.
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", requirement, cwd=tmp_path)
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(source)

    assert run(python, "-c", "import pgmemory; print(pgmemory.__file__)", cwd=tmp_path).startswith(
        str(packages)
    )
    manual.check(manual.DOCS / "tutorial.md", "sh", tmp_path, python.parent)
    assert {"templates/base.html", "static/follow.js"} <= {
        f"{path.parent.name}/{path.name}" for path in packages.glob("pgmemory/web/dashboard/*/*")
    }
    assert "CREATE TABLE pgmemory.messages" in run(
        tmp_path / "env/bin/pgmemory", "migrate", "--sql", cwd=tmp_path
    )


def test_the_demo_recalls_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    printed = run(sys.executable, ROOT / "examples/demo.py", cwd=tmp_path)
    assert "finish?)\n  End the game when the snake bites" in printed
    assert "kept?)\n  High scores" in printed
    assert "engineer  assistant  2" in printed
    assert not list(tmp_path.glob("pgmemory-demo-*"))


COMPILED = {"onnxruntime", "tokenizers", "huggingface-hub", "py-rattler", "psycopg[binary]"}


def required(platform, machine, python):
    where = {"sys_platform": platform, "platform_machine": machine, "python_version": python}
    declared = map(
        Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    )
    return {
        each.name + "".join(f"[{extra}]" for extra in each.extras)
        for each in declared
        if each.marker is None or each.marker.evaluate(where)
    }


@pytest.mark.parametrize(
    ("platform", "machine", "python", "left_out"),
    [
        ("linux", "x86_64", "3.11", set()),
        ("linux", "aarch64", "3.14", set()),
        ("darwin", "arm64", "3.14", set()),
        ("darwin", "x86_64", "3.13", set()),
        ("darwin", "x86_64", "3.14", {"onnxruntime"}),
        ("linux", "x86_64", "3.15", {"onnxruntime"}),
        ("win32", "AMD64", "3.12", {"py-rattler"}),
        ("win32", "ARM64", "3.12", {"py-rattler", "psycopg[binary]"}),
        ("linux", "ppc64le", "3.12", {"onnxruntime", "tokenizers", "huggingface-hub"}),
        ("linux", "armv7l", "3.11", COMPILED),
        ("freebsd14", "amd64", "3.11", COMPILED),
    ],
)
def test_a_compiled_package_is_required_only_where_it_has_a_wheel(platform, machine, python, left_out):
    assert COMPILED - required(platform, machine, python) == left_out


def test_the_manual_lists_what_to_install_by_hand():
    [listed] = re.findall(
        r"^pip install (alembic .*)", (ROOT / "docs/reference/embedders.md").read_text(), re.MULTILINE
    )
    assert {Requirement(each.strip('"')).name for each in listed.split()} == required("other", "", "3.11")


WITHOUT_ONNX = """
import sys
sys.modules.update(dict.fromkeys(["onnxruntime", "tokenizers", "huggingface_hub", "rattler"]))
import pgmemory
from pgmemory.testing import WordEmbedder
with pgmemory.connect(sys.argv[1], namespace=sys.argv[2], embedder=WordEmbedder()) as store:
    store.thread("t").add("A snake game")
    assert store.similar("snake")
try:
    pgmemory.connect(sys.argv[1], namespace=sys.argv[2], embedder="default").similar("snake")
except pgmemory.EmbeddingError as error:
    print(error)
"""


def test_without_onnxruntime_another_embedder_works_and_the_default_says_what_to_do(url, namespace):
    printed = run(sys.executable, "-c", WITHOUT_ONNX, url, namespace, cwd=ROOT)
    assert re.search("onnxruntime.*not installed.*embedder=", printed)
