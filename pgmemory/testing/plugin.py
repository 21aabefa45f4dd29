"""The fixtures that pytest finds wherever pgmemory is installed. To change one, define your own of that name."""

import uuid
from collections.abc import Iterator
from typing import Any

import pytest

from pgmemory.repositories import Store, connect
from pgmemory.testing import WordEmbedder


@pytest.fixture(scope="session")
def pgmemory_url() -> Iterator[str]:
    """A temporary server, which lasts for the run."""
    with connect(temporary=True, embedder=None) as store:
        yield store.url


@pytest.fixture
def pgmemory_embedder() -> Any:
    """The embedder of `pgmemory_store`."""
    return WordEmbedder()


@pytest.fixture
def pgmemory_store(pgmemory_url: str, pgmemory_embedder: Any) -> Iterator[Store]:
    """An empty namespace of the test's own."""
    with connect(pgmemory_url, namespace=f"test-{uuid.uuid4().hex}", embedder=pgmemory_embedder) as store:
        yield store
