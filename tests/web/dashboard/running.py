"""The real command in a process of its own, and a real browser."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

# Chromium would otherwise look for updates and other services as it starts.
OFFLINE = [
    "--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic",
    "--disable-gpu", "--no-first-run",
]  # fmt: skip


def chromium_path():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=OFFLINE)
        yield browser
        browser.close()


@contextmanager
def dashboard(url, namespace, embedder="none"):
    """The URL that `pgmemory ui` prints."""
    command = [sys.executable, "-m", "pgmemory", "ui", "--namespace", namespace, "--embedder", embedder]
    environment = os.environ | {"PGMEMORY_URL": url}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            address = process.stdout.readline().strip()
            assert address, "the dashboard did not start"
            yield address
        finally:
            process.terminate()
