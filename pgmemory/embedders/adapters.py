"""Other libraries' embedding objects, recognised by their methods so that none is imported."""

import os
import threading
from pathlib import Path
from typing import Any

from pgmemory.embedders.naming import digest, folder_name, model_name
from pgmemory.embedders.protocol import Embedder
from pgmemory.embedders.splitting import split_by_characters, split_by_tokens
from pgmemory.errors import InvalidInput

# Where the frameworks' integrations keep the model's name, and where they keep an inner model.
_NAME_FIELDS = ("model_name", "model", "model_id", "repo_id", "model_path", "model_uri", "endpoint_name")
_INNER_FIELDS = ("underlying_embeddings", "_langchain_embedding", "_client", "client", "_model", "model")
# An address identifies the model only when nothing else does, since a server can move.
_ADDRESS_FIELDS = ("endpoint_url", "model_url", "api_url", "base_url", "endpoint", "url")
# Settings that change the stored vectors under one model name.
_SETTING_FIELDS = ("deployment", "azure_deployment", "embed_instruction", "text_instruction")


class FrameworkEmbedder:
    """A LangChain `Embeddings` or a LlamaIndex `BaseEmbedding`."""

    def __init__(self, model: Any, framework: str, documents_method: str, query_method: str) -> None:
        self.name = _given_name(model) or model_name(f"{framework}:{_identity(model)}")
        self.embed = getattr(model, documents_method)
        self.embed_query = getattr(model, query_method)
        # A local model silently drops what exceeds its length, which 2,000 characters often do.
        local = next(filter(_is_sentence_transformer, _inner(model)), None)
        self.split = split_by_characters if local is None else _TokenSplitter(local)


class SentenceTransformerEmbedder:
    """A `SentenceTransformer`, with its own query and document prompts."""

    def __init__(self, model: Any) -> None:
        self.name = _given_name(model) or model_name(f"sentence-transformers:{_transformer_identity(model)}")
        self.split = _TokenSplitter(model)
        self._documents = getattr(model, "encode_document", model.encode)
        self._queries = getattr(model, "encode_query", model.encode)

    def embed(self, texts: list[str]) -> Any:
        with self.split.lock:
            return self._documents(texts, show_progress_bar=False)

    def embed_query(self, text: str) -> Any:
        with self.split.lock:
            return self._queries([text], show_progress_bar=False)[0]


class _TokenSplitter:
    """Chunks that fit a SentenceTransformer."""

    def __init__(self, model: Any) -> None:
        self._model = model
        # By process id: a fork may copy a lock while it is held.
        self._locks: dict[int, threading.Lock] = {}

    @property
    def lock(self) -> threading.Lock:
        """Every call reconfigures the model's tokenizer, so threads must take turns."""
        return self._locks.setdefault(os.getpid(), threading.Lock())

    def __call__(self, text: str) -> list[str]:
        length = getattr(self._model, "max_seq_length", None)
        if not isinstance(length, int) or not hasattr(self._model.tokenizer, "tokenize"):
            return split_by_characters(text)
        # The margin is for special tokens and a prompt.
        budget = max(min(length, 512) - 16, 8)
        with self.lock:
            return split_by_tokens(text, self._count, budget)

    def _count(self, text: str) -> int:
        return len(self._model.tokenizer.tokenize(text, verbose=False))


def adapt(model: object) -> Embedder | None:
    """An embedder for another library's object, or None if it is of no known kind."""
    if _has(model, "embed_documents", "embed_query"):
        return FrameworkEmbedder(model, "langchain", "embed_documents", "embed_query")
    if _has(model, "get_text_embedding_batch", "get_query_embedding"):
        return FrameworkEmbedder(model, "llamaindex", "get_text_embedding_batch", "get_query_embedding")
    if _is_sentence_transformer(model):
        return SentenceTransformerEmbedder(model)
    return None


def _has(model: object, *methods: str) -> bool:
    return all(callable(getattr(model, method, None)) for method in methods)


def _is_sentence_transformer(model: object) -> bool:
    return _has(model, "encode") and (
        _has(model, "get_embedding_dimension") or _has(model, "get_sentence_embedding_dimension")
    )


def _inner(model: object) -> list[Any]:
    return [getattr(model, field, None) for field in _INNER_FIELDS]


def _text(model: object, field: str) -> str:
    value = getattr(model, field, None)
    # "unknown" is LlamaIndex's default model name.
    return str(value) if isinstance(value, str | Path) and value != "unknown" else ""


def _given_name(model: object) -> str:
    return _text(model, "name")


def _identity(model: Any) -> str:
    """The class and the model behind a framework's object."""
    inner = _inner(model)
    if wrapped := next((each for each in inner[:2] if _has(each, "embed_documents")), None):
        return _identity(wrapped)
    kind = type(model).__name__
    names = dict.fromkeys(_source(name) for field in _NAME_FIELDS if (name := _text(model, field)))
    if not names:
        if (local := next(filter(_is_sentence_transformer, inner), None)) is not None:
            return f"{kind}:{_transformer_identity(local)}"
        names = dict.fromkeys(digest(url) for field in _ADDRESS_FIELDS if (url := _text(model, field)))
    settings = {field: _text(model, field) for field in _SETTING_FIELDS}
    if not getattr(model, "azure_endpoint", None) and hasattr(model, "openai_api_base"):
        del settings["deployment"]  # outside Azure, LangChain leaves an unused default there
    options = getattr(model, "encode_kwargs", None)
    if isinstance(options, dict):
        settings |= {key: options.get(key, "") for key in ("prompt", "prompt_name")}
    return model_name(":".join([kind, *names]), **settings)


def _transformer_identity(model: Any) -> str:
    source = _text(getattr(model, "tokenizer", None), "name_or_path")
    source = source or _text(getattr(model, "model_card_data", None), "base_model")
    if not source:
        raise InvalidInput(
            "This SentenceTransformer does not say which model it is. Set its `name` attribute first."
        )
    prompts = getattr(model, "prompts", None) or {}
    keys = ("document", "passage", "corpus", getattr(model, "default_prompt_name", None))
    return model_name(_source(source), prompt=next(filter(None, map(prompts.get, keys)), None))


def _source(name: str) -> str:
    """A model's name as given, unless it is a URL, which may hold a password, or a folder of weights."""
    if "://" in name:
        return digest(name)
    try:
        folder = Path(name).resolve()
        weights = [path for kind in ("safetensors", "bin", "onnx") for path in folder.glob(f"*.{kind}")]
        return folder_name(folder, weights) if weights else name
    except (OSError, ValueError):
        return name
