"""The real command in a process of its own."""

import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def service(url, log):
    """The URL that `pgmemory serve` prints. It must stop cleanly."""
    command = [
        sys.executable,
        "-m",
        "pgmemory",
        "serve",
        "--port",
        "0",
        "--url",
        str(url),
        "--embedder",
        "none",
    ]
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:"), log.read_text()
            yield address
        finally:
            process.terminate()
        assert (process.stdout.read(), process.wait()) == ("", 0)
