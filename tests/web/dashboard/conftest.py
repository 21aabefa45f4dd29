from urllib.parse import urlencode

import pytest

from pgmemory.web.dashboard.app import create_app


@pytest.fixture
def client(store):
    return create_app(store, "secret").test_client()


@pytest.fixture
def get(client):
    """A page's HTML, once it has come with the status expected."""

    def fetch(path, status=200, **arguments):
        response = client.get(f"{path}?{urlencode({'token': 'secret'} | arguments)}")
        assert response.status_code == status, response.text
        return response.text

    return fetch
