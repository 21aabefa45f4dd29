"""From what a user passes as `embedder=` to an Encoder."""

import os
from types import EllipsisType
from typing import Any

from pgmemory.embedders.adapters import adapt
from pgmemory.embedders.encoder import Encoder
from pgmemory.embedders.onnx import DEFAULT_MODEL, MULTILINGUAL_MODEL, OnnxEmbedder
from pgmemory.embedders.openai import OpenAIEmbedder
from pgmemory.errors import InvalidInput

BUILT_IN = {"default": DEFAULT_MODEL, "multilingual": MULTILINGUAL_MODEL}


def chosen(spec: Any = ...) -> Encoder | EllipsisType | None:
    """What a client names, by an argument or else by PGMEMORY_EMBEDDER; `...` if it names nothing."""
    if spec is ...:
        spec = os.environ.get("PGMEMORY_EMBEDDER") or ...
    return ... if spec is ... else resolve(spec)


def resolve(spec: Any) -> Encoder | None:
    """The Encoder for `spec`, or None for no vectors. Loads no model and makes no request."""
    if spec is None or isinstance(spec, Encoder):
        return spec
    if isinstance(spec, str):
        if spec.lower() == "none":
            return None
        if spec.lower() in BUILT_IN:
            return Encoder(OnnxEmbedder(BUILT_IN[spec.lower()]))
        if spec.startswith("openai:"):
            return Encoder(OpenAIEmbedder(spec.removeprefix("openai:")))
    if isinstance(spec, str | os.PathLike):
        return Encoder(OnnxEmbedder(spec))
    if isinstance(spec, type):
        raise InvalidInput(f"The embedder is the class {spec.__name__}. Pass an instance of it.")
    embeds = callable(getattr(spec, "embed", None))
    if embeds and isinstance(getattr(spec, "name", None), str):
        return Encoder(spec)
    if adapted := adapt(spec):
        return Encoder(adapted)
    if embeds:
        return Encoder(spec)  # refuses it, and says that the name is what is missing
    raise InvalidInput(
        f"A {type(spec).__name__} is not an embedder. Pass an object with `name` and `embed(texts)`, "
        "a LangChain, LlamaIndex or sentence-transformers model, a hub name, a folder, "
        "'openai:MODEL', 'default', 'multilingual' or None."
    )
