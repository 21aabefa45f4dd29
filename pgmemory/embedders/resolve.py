"""From what a user passes as `embedder=` to an Encoder."""

import os
from typing import Any

from pgmemory.embedders.adapters import adapt
from pgmemory.embedders.encoder import Encoder
from pgmemory.embedders.onnx import OnnxEmbedder
from pgmemory.embedders.openai import OpenAIEmbedder
from pgmemory.errors import InvalidInput


def resolve(spec: Any) -> Encoder | None:
    """The Encoder for `spec`, or None for no vectors. Loads no model and makes no request."""
    if spec is None or isinstance(spec, Encoder):
        return spec
    if isinstance(spec, str):
        if spec.lower() == "none":
            return None
        if spec.lower() == "default":
            return Encoder(OnnxEmbedder())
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
        "'openai:MODEL', 'default' or None."
    )
