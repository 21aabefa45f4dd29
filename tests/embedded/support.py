"""What the tests of the embedded server share."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from pgmemory.embedded import EmbeddedServer

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

START = "import sys; from pgmemory.embedded import EmbeddedServer\n"
START += "print(EmbeddedServer(sys.argv[1]).start(), flush=True)\n"


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def socket_folder(url):
    return Path(conninfo_to_dict(url)["host"])


@contextmanager
def stopping(folder):
    server = EmbeddedServer(folder)
    try:
        yield server
    finally:
        server.stop()


@contextmanager
def appended(file, text):
    before = file.read_text()
    file.write_text(before + text)
    try:
        yield
    finally:
        file.write_text(before)
