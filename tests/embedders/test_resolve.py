import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from pgmemory.embedders import OpenAIEmbedder
from pgmemory.embedders.resolve import resolve
from pgmemory.errors import InvalidInput


class LangChainLike(SimpleNamespace):
    def embed_documents(self, texts):
        return [[1, 0]] * len(texts)

    def embed_query(self, text):
        return [0, 1]


class LlamaIndexLike(SimpleNamespace):
    def get_text_embedding_batch(self, texts):
        return [[1, 0]] * len(texts)

    def get_query_embedding(self, query):
        return [0, 1]


class SentenceTransformerLike:
    max_seq_length = 32

    def __init__(self, source):
        self.tokenizer = SimpleNamespace(name_or_path=source, tokenize=lambda text, verbose: text.split())

    def get_sentence_embedding_dimension(self):
        return 2

    def encode(self, texts, show_progress_bar):
        return np.array([[1, 0]] * len(texts))

    def encode_query(self, texts, show_progress_bar):
        return np.array([[0, 1]] * len(texts))


def test_none_means_no_vectors():
    assert resolve(None) is None
    assert resolve("none") is None


def test_strings_name_models(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    assert resolve("default").name == "Xenova/all-MiniLM-L6-v2"
    assert resolve("acme/model").name == "acme/model"
    encoder = resolve("openai:nomic-embed-text:v1.5")
    assert isinstance(encoder.embedder, OpenAIEmbedder)
    assert encoder.name == "openai:nomic-embed-text:v1.5"
    assert resolve(encoder) is encoder


def test_resolving_loads_nothing_heavy():
    code = (
        "import sys; from pgmemory.embedders.resolve import resolve; resolve('default');"
        "print([m for m in ('onnxruntime', 'tokenizers', 'huggingface_hub', 'httpx') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize(
    "spec", ["", "minilm", "./missing", "a\0b", Path("acme/model"), "openai:", 3, True, len, LangChainLike]
)
def test_anything_else_is_refused(spec):
    with pytest.raises(InvalidInput):
        resolve(spec)


@pytest.mark.parametrize("name", [None, "", "a\0b", "é" * 257, "\ud800"])
def test_a_name_must_be_fit_for_an_index_key(name):
    with pytest.raises(InvalidInput, match="name"):
        resolve(SimpleNamespace(name=name, embed=list))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (LangChainLike(model="m"), "langchain:LangChainLike:m"),
        (LangChainLike(underlying_embeddings=LangChainLike(model="m")), "langchain:LangChainLike:m"),
        (LangChainLike(name="mine", model="m"), "mine"),
        (LlamaIndexLike(model_name="m"), "llamaindex:LlamaIndexLike:m"),
        (SentenceTransformerLike("acme/m"), "sentence-transformers:acme/m"),
    ],
)
def test_other_libraries_objects_embed_documents_and_queries(model, name):
    encoder = resolve(model)
    assert encoder.name == name
    assert encoder.encode(["a"])[0].tolist() == [[1, 0]]
    assert encoder.encode_query("a").tolist() == [0, 1]


def test_different_models_get_different_names(tmp_path):
    for parent in "ab":
        (tmp_path / parent / "model").mkdir(parents=True)
        (tmp_path / parent / "model" / "model.safetensors").write_text(parent)
    models = [
        LangChainLike(model="m"),
        LangChainLike(model="m", azure_endpoint="x", openai_api_base=None, deployment="one"),
        LangChainLike(model="m", azure_endpoint="x", openai_api_base=None, deployment="two"),
        LangChainLike(model="m", encode_kwargs={"prompt": "passage: "}),
        LangChainLike(model="m" * 600 + "1"),
        LangChainLike(model="m" * 600 + "2"),
        LlamaIndexLike(model_name="unknown", base_url="http://user:secret@localhost/one"),
        LlamaIndexLike(model_name="unknown", base_url="http://user:secret@localhost/two"),
        SentenceTransformerLike(str(tmp_path / "a" / "model")),
        SentenceTransformerLike(str(tmp_path / "b" / "model")),
    ]
    names = {resolve(model).name for model in models}
    assert len(names) == len(models)
    assert "secret" not in str(names)


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: LangChainLike(_client=model)])
def test_chunks_fit_a_sentence_transformer(wrap):
    chunks = resolve(wrap(SentenceTransformerLike("acme/m"))).embedder.split("a b " * 100)
    assert "".join(chunks) == "a b " * 100
    assert max(len(chunk.split()) for chunk in chunks) <= 30
