"""pgmemory as a user gets it: installed, and away from the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SHIPPED = ["pgmemory", "migrations", "pyproject.toml", "README.md"]

USE = """
import sys, pgmemory
assert pgmemory.__file__.startswith(sys.prefix), pgmemory.__file__
with pgmemory.connect(sys.argv[1]) as store:
    store.thread("t").add("Write a cli snake game")
    print(store.similar("Write a game of cli snake", max_distance=0.1)[0].message.content)
"""


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_stores_and_finds_a_message(origin, tmp_path, folder):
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

    assert run(python, "-c", USE, folder, cwd=tmp_path) == "Write a cli snake game\n"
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
