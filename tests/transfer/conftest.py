import itertools
import json

import pytest

from pgmemory.transfer import import_files


@pytest.fixture
def other(store):
    """A second empty namespace."""
    return store.with_namespace(f"{store.namespace}-other")


@pytest.fixture
def write(tmp_path):
    """Saves bytes, text or a JSON value under a name that says nothing about its format."""
    numbers = itertools.count(1)

    def save(content):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        path = tmp_path / f"file{next(numbers)}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def load(store, write):
    return lambda content, into=store, **options: import_files(into, write(content), **options)
