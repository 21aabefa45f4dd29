import json

import pytest
from starlette.testclient import TestClient

from pgmemory.repositories.keys import ApiKeys
from pgmemory.web.service.app import create_app


@pytest.fixture
def http(store):
    with TestClient(create_app(store)) as client:
        yield client


@pytest.fixture
def new_key(store):
    def create(user=None, *, namespace=store.namespace, read_only=False, **options):
        return ApiKeys(store).create(namespace, user, read_only=read_only, name=None, **options)

    return create


@pytest.fixture
def as_(http):
    """Makes a function that sends requests with one key, and checks their status."""

    def client(key, user=None, more=None):
        headers = {"Authorization": f"Bearer {key}"} | ({} if user is None else {"X-User-Id": user.encode()})

        def send(method, path, body=None, status=200):
            response = http.request(method, f"/v1{path}", json=body, headers=headers | (more or {}))
            assert status in (None, response.status_code), response.text
            if "ndjson" in response.headers.get("Content-Type", ""):
                return [json.loads(line) for line in response.iter_lines()]
            return response.json() if response.content else None

        return send

    return client
