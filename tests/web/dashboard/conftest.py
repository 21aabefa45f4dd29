import os
from urllib.parse import urlencode

import pytest
from starlette.testclient import TestClient

from pgmemory.web.dashboard.app import create_app
from pgmemory.web.dashboard.visit import Site
from tests.web.dashboard.running import chromium, chromium_path


@pytest.fixture(scope="module")
def browser():
    if chromium_path() is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def client(store):
    return TestClient(
        create_app(Site(store, "secret", "the tests' store", "URL")), base_url="http://localhost"
    )


@pytest.fixture
def get(client):
    """A page's HTML, once it has come with the status expected."""

    def fetch(path, status=200, **arguments):
        response = client.get(f"{path}?{urlencode({'token': 'secret'} | arguments)}")
        assert response.status_code == status, response.text
        return response.text

    return fetch
