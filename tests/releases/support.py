"""The releases' fixtures, and their code."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from pgmemory.embedded.binaries import installed_bin

ROOT = Path(__file__).parents[2]


def restore_dump(url, files):
    # pg_dump 18 wrote it, with a setting that servers before 17 lack.
    script = (files / "dump.sql").read_bytes().replace(b"SET transaction_timeout = 0;\n", b"", 1)
    psql = [installed_bin() / "psql", "-X", "-q", "-v", "ON_ERROR_STOP=1", url]
    subprocess.run(psql, input=script, check=True, stdout=subprocess.DEVNULL)


def release(commit, folder):
    """Starts Python on the released code."""
    archive = subprocess.run(
        ["git", "archive", commit, "pgmemory", "migrations"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        pytest.skip(f"this checkout lacks commit {commit}")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return lambda *arguments: subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": ""},
        text=True,
        **pipes,
    )
