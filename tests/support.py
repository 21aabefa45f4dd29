"""Stand-ins for embedding models, and small helpers. The database is always real."""

import os
import shutil
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from urllib.parse import quote, urlencode

import numpy as np
import psycopg
import pytest
import sqlalchemy
from psycopg.conninfo import conninfo_to_dict

import pgmemory
from pgmemory import testing

PAST = datetime.now(UTC) - timedelta(hours=1)


class WordEmbedder(testing.WordEmbedder):
    """Set `down` to make it fail."""

    down = False

    def embed(self, texts):
        if self.down:
            raise ConnectionError("the model is down")
        return super().embed(texts)


class TableEmbedder:
    """Looks each text up in a dict of vectors. Any other text gets ones."""

    def __init__(self, vectors, name="table"):
        self.name = name
        self.vectors = vectors

    def embed(self, texts):
        other = np.ones(len(next(iter(self.vectors.values()))))
        return [self.vectors.get(text, other) for text in texts]


def with_settings(url, **settings):
    """The URL with other libpq settings."""
    merged = {name: value for name, value in (conninfo_to_dict(url) | settings).items() if value is not None}
    return f"postgresql:///{merged.pop('dbname', '')}?{urlencode(merged, quote_via=quote)}"


def in_database(url, name):
    return with_settings(url, dbname=name)


def contents(items):
    """The texts of messages, hits or facts."""
    return [getattr(item, "message", item).content for item in items]


def start_python(code, *arguments, **options):
    """A new process that runs the code, with its output piped as text."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def finish(process):
    """Its output, once it has ended well."""
    out, err = process.communicate(timeout=300)
    assert process.returncode == 0, err
    return out


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return result


@contextmanager
def explained(url, like, **settings):
    """A store like the given one, and a function that gives the plans of all that a call really ran."""
    notices = []

    def connect():
        connection = psycopg.connect(url, autocommit=True)
        connection.execute("LOAD 'auto_explain'")
        explain = {
            "min_duration": "0",
            "level": "notice",
            "analyze": "on",
            "timing": "off",
            "nested_statements": "on",
        }
        for name, value in ({f"auto_explain.log_{k}": v for k, v in explain.items()} | settings).items():
            connection.execute("SELECT set_config(%s, %s, false)", [name, value])
        connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        connection.autocommit = False
        return connection

    def plan_of(call):
        notices.clear()
        call()
        return "\n".join(notices)

    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=connect, pool_size=1, max_overflow=0)
    try:
        yield pgmemory.connect(engine, namespace=like.namespace, embedder=like._scope.embedder), plan_of
    finally:
        engine.dispose()


def program(name):
    """The path of a system's program. Without it the test is skipped, except in CI."""
    if (path := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return path
