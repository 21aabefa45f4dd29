"""A client that names no model uses the namespace's, or is told which to pass."""

import asyncio
import json

import pytest
from mcp import Client, StdioServerParameters

import pgmemory
from pgmemory import InvalidInput
from pgmemory.embedders import hub
from pgmemory.embedders.onnx import DEFAULT_MODEL, MULTILINGUAL_MODEL
from tests.integrations.test_mcp import command
from tests.support import TableEmbedder, contents


def models(store):
    statement = "SELECT DISTINCT model FROM pgmemory.embeddings WHERE namespace = %s"
    return {row["model"] for row in store.sql(statement, [store.namespace])}


@pytest.fixture
def cached(tmp_path):
    """An environment whose cache has the default model's files under the multilingual model's name."""
    repository = tmp_path / f"models--{MULTILINGUAL_MODEL.replace('/', '--')}"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs/main").write_text("0" * 40)
    (repository / "snapshots").mkdir()
    (repository / "snapshots" / ("0" * 40)).symlink_to(hub.fetch(DEFAULT_MODEL))
    return {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1", "PGMEMORY_EMBEDDER": ""}


def test_the_command_line_and_mcp_go_on_with_the_multilingual_model(store, cli, cached):
    cli("add", "t", "Book me a hotel", "--embedder", "multilingual", env=cached)
    cli("add", "t", "The train leaves at noon", env=cached)
    assert models(store) == {MULTILINGUAL_MODEL}
    assert (
        json.loads(cli("similar", "Reserve a room", "--json", env=cached).stdout)[0]["passage"]
        == "Book me a hotel"
    )

    async def recall():
        unnamed = command(store)
        server = StdioServerParameters(command=unnamed.command, args=unnamed.args[:-2], env=cached)
        async with Client(server) as client:
            return (await client.call_tool("recall", {"query": "Reserve a room"})).structured_content

    assert asyncio.run(recall())["messages"][0]["content"] == "Book me a hotel"


@pytest.mark.parametrize("first", [lambda s: s.thread("t").add("kiwi"), lambda s: s.facts.remember("kiwi")])
def test_another_model_has_to_be_named_for_what_embeds_and_for_nothing_else(store, real_store, first):
    first(store)
    before = store.stats()
    for call in (real_store.thread("t").add, real_store.facts.remember, real_store.search, real_store.recall):
        with pytest.raises(InvalidInput, match="embedded with 'words'; name that model with embedder="):
            call("pear")
    assert real_store.stats() == before
    assert real_store.with_namespace(f"{store.namespace} new").thread("t").add("pear").seq == 1


def test_maintain_changes_the_model_and_another_writer_does_not(store, url, namespace):
    with pgmemory.connect(url, namespace=namespace) as unnamed:
        unnamed.thread("z").add("Book me a hotel")
    store.thread("a").add("The train leaves at noon")
    with pgmemory.connect(url, namespace=namespace) as unnamed:
        assert unnamed.maintain()["embedded"] == 1
        assert contents(unnamed.similar("railway", limit=1)) == ["The train leaves at noon"]
        store.maintain()
        with pytest.raises(InvalidInput, match="'words'"):
            unnamed.maintain()


@pytest.mark.parametrize("other", ["a model that sorts first", "~ a model that sorts last"])
def test_a_search_with_another_model_does_not_change_the_namespaces(store, real_store, url, other):
    store.thread("t").add("kiwi")
    with pgmemory.connect(
        url, namespace=store.namespace, embedder=TableEmbedder({"": [1, 0]}, other)
    ) as guest:
        assert contents(guest.similar("kiwi")) == ["kiwi"]
    assert models(store) == {"words", other}
    with pytest.raises(InvalidInput, match="embedded with 'words'"):
        real_store.search("kiwi")
