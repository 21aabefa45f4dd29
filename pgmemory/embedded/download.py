"""A script that installs conda-forge's PostgreSQL and pgvector: download.py MAJOR PREFIX CACHE.

It prints "BYTES_DONE BYTES_IN_ALL" lines as it goes. It is a process of its own so that py-rattler's
threads and event loop never meet the caller's loop, its forks or its interpreter's exit.
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Client, Gateway, VirtualPackage, install, solve
from rattler.install import InstallerReporter
from rattler.networking.middleware import RetryMiddleware

_STALLED_SECONDS = 300


class _Progress(InstallerReporter):
    def __init__(self, total: int) -> None:
        self._total = total
        self._received: dict[int, int] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._received[download_idx] = progress
        os.write(1, f"{sum(list(self._received.values()))} {self._total}\n".encode())


async def _install(major: int, prefix: Path, cache: Path) -> None:
    client = Client([RetryMiddleware(2)], timeout=_STALLED_SECONDS)
    records = await solve(
        ["conda-forge"],
        [f"postgresql {major}.*", "pgvector >=0.8"],
        gateway=Gateway(cache_dir=cache / "index", client=client),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(
        records,
        prefix,
        cache_dir=cache / "packages",
        client=client,
        show_progress=False,
        reporter=_Progress(sum(record.size or 0 for record in records)),  # type: ignore[abstract]
    )


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(_install(int(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3])))
    except Exception as error:
        print(error, flush=True)
        status = 1
    # py-rattler's threads can crash an interpreter that is shutting down.
    os._exit(status)
