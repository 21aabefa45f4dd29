"""Embedding models. Importing this loads no model, ONNX runtime or HTTP client."""

from pgmemory.embedders.onnx import OnnxEmbedder
from pgmemory.embedders.openai import OpenAIEmbedder
from pgmemory.embedders.protocol import Embedder

__all__ = ["Embedder", "OnnxEmbedder", "OpenAIEmbedder"]
