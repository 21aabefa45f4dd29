"""Finding PostgreSQL's programs: those that PGMEMORY_PG_BIN names, or conda-forge's, installed once."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from pgmemory.embedded.accounts import Account, unprivileged_account
from pgmemory.embedded.folders import programs_folder
from pgmemory.embedded.locks import locked
from pgmemory.errors import Unavailable

DEFAULT_MAJOR = 18
_OLDEST_MAJOR = 15
_PROGRESS = re.compile(r"(\d+) ([1-9]\d*)")
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s]*@")


def find_bin(major: int | None) -> Path:
    """The programs for a cluster of this major version, or for a new cluster if it is None."""
    named = os.environ.get("PGMEMORY_PG_BIN")
    if not named:
        return installed_bin(major or DEFAULT_MAJOR)
    folder = Path(named).expanduser().resolve()
    _check_named(folder, major)
    return folder


def installed_bin(major: int = DEFAULT_MAJOR) -> Path:
    """The bin folder of conda-forge's PostgreSQL with pgvector, which is downloaded if need be."""
    prefix = programs_folder() / f"postgresql-{major}"
    # The programs have their prefix compiled in, so they cannot be installed aside and renamed.
    # This file is written last instead, and a prefix without it is installed afresh.
    complete = prefix / "complete"
    required = (complete, prefix / "bin" / "postgres")
    try:
        if not all(path.exists() for path in required):
            _make_readable_folder(prefix)
            with locked(prefix) as lock:
                if not all(path.exists() for path in required):
                    complete.unlink(missing_ok=True)
                    _install(major, prefix, lock)
                    complete.touch()
    except OSError as error:
        raise Unavailable(
            f"PostgreSQL cannot be installed in {prefix}: {error.strerror}. Set XDG_CACHE_HOME to a "
            "writable folder with 200 MB free, or PGMEMORY_PG_BIN to the bin folder of a PostgreSQL."
        ) from error
    return prefix / "bin"


def major_version(bin_folder: Path) -> int:
    """The major version of the server in this folder."""
    output = unprivileged_account().run(bin_folder / "postgres", "--version").stdout
    found = re.search(r"\(PostgreSQL\) (\d+)", output)
    if found is None:
        raise Unavailable(
            f"{bin_folder / 'postgres'} does not run: {output.strip()}. "
            "Set PGMEMORY_PG_BIN to the bin folder of a working PostgreSQL."
        )
    return int(found[1])


def _check_named(folder: Path, major: int | None) -> None:
    def refusal(cause: str, fix: str) -> Unavailable:
        return Unavailable(f"PGMEMORY_PG_BIN names {folder}, {cause}. {fix}, or unset PGMEMORY_PG_BIN.")

    for name in ("postgres", "initdb"):
        if not os.access(folder / name, os.X_OK):
            raise refusal(f"which has no program `{name}`", "Name the bin folder of a PostgreSQL server")
    if obstacle := unprivileged_account().obstacle(folder):
        raise refusal(
            f"but PostgreSQL refuses to run as root and {obstacle} is closed to other users",
            f"Install it outside {obstacle}",
        )
    found = major_version(folder)
    if major is not None and found != major:
        raise refusal(
            f"which is PostgreSQL {found}, but this store was made by PostgreSQL {major}",
            f"Name the programs of version {major}",
        )
    if found < _OLDEST_MAJOR:
        raise refusal(f"which is PostgreSQL {found}", f"Name version {_OLDEST_MAJOR} or later")
    # Some distributions pack pg_config separately; a missing pgvector then shows when connecting.
    if (folder / "pg_config").exists():
        shared = Account(os.geteuid(), os.getegid()).run(folder / "pg_config", "--sharedir").stdout.strip()
        if not Path(shared, "extension", "vector.control").exists():
            raise refusal("a PostgreSQL without pgvector", "Install pgvector 0.8 or later into it")


def _make_readable_folder(folder: Path) -> None:
    """Create what is missing of the path so that, whatever root's umask, the server's account gets in."""
    for step in (*reversed(folder.parents), folder):
        if not step.exists():
            step.mkdir(exist_ok=True)
            if os.geteuid() == 0:
                step.chmod(0o755)


def _install(major: int, prefix: Path, lock: int) -> None:
    if find_spec("rattler") is None:
        raise Unavailable(
            "PostgreSQL cannot be downloaded, because py-rattler is not installed. Set PGMEMORY_PG_BIN to the bin "
            "folder of a PostgreSQL with pgvector, set PGMEMORY_URL to a running server, or install py-rattler."
        )
    cache = prefix / "downloads"
    for leftover in prefix.iterdir():
        if leftover.is_symlink() or not leftover.is_dir():
            leftover.unlink()
        elif leftover != cache:
            shutil.rmtree(leftover)
    _say(f"pgmemory: installing PostgreSQL {major} and pgvector from conda-forge into {prefix} (once)\n")
    with subprocess.Popen(
        [sys.executable, "-P", Path(__file__).with_name("download.py"), str(major), prefix, cache],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        umask=0o022,
        pass_fds=[lock],  # If this process is killed, the next one must wait for the download to end.
    ) as download:
        try:
            complaint = _show_progress(download.stdout or ())
        except BaseException:
            download.kill()
            download.wait()
            raise
    if download.returncode != 0:
        cause = _URL_PASSWORD.sub("", complaint) or f"exit status {download.returncode}"
        raise Unavailable(
            f"PostgreSQL {major} is not installed yet and could not be downloaded from conda-forge "
            f"({cause}). Go online for this first run (HTTPS_PROXY and SSL_CERT_FILE are honoured), set "
            "PGMEMORY_PG_BIN to the bin folder of a PostgreSQL with pgvector, or set PGMEMORY_URL to a "
            "running server."
        )
    shutil.rmtree(cache, ignore_errors=True)
    os.sync()  # A power cut must not leave the marker without the programs.
    _say(f"pgmemory: PostgreSQL {major} is installed\n")


def _show_progress(lines: Iterable[str]) -> str:
    """Show the download as a bar. Returns the rest of the output."""
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress

    rest: list[str] = []
    with Progress(
        "pgmemory: downloaded",
        BarColumn(),
        DownloadColumn(),
        console=Console(stderr=True),
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", visible=False)
        for line in lines:
            if progress := _PROGRESS.fullmatch(line.strip()):
                bar.update(task, completed=int(progress[1]), total=int(progress[2]), visible=True)
            else:
                rest += line.split()
    return " ".join(rest)[-500:]


def _say(text: str) -> None:
    if sys.stderr is not None:
        print(text, end="", file=sys.stderr, flush=True)
