"""A loaded ONNX model: one for each source in a process, and a new one after a fork."""

import ctypes
import json
import os
import sys
import threading
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from pgmemory.embedders import hub
from pgmemory.embedders.tokenizer import Tokenizer
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import EmbeddingError

# sentence-transformers' pooling config holds either these flags or a `pooling_mode` with their values.
POOLINGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
# Longer chunks blur what they say, and attention's cost grows with the square of the length.
_LONGEST_DEFAULT = 512
_LIBRARIES = ("onnxruntime", "tokenizers")


class Model:
    def __init__(self, folder: Path) -> None:
        self.tokenizer = Tokenizer(folder / "tokenizer.json")
        self._session = _open_session(hub.graph_in(folder))
        self._inputs = {
            each.name: np.int32 if each.type == "tensor(int32)" else np.int64
            for each in self._session.get_inputs()
        }
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        modules = _config(folder, "modules.json")
        if self._output != "sentence_embedding" and any(each["type"].endswith("Dense") for each in modules):
            raise ValueError("its Dense layer is not in the ONNX file, so pass it as a SentenceTransformer")

        config = _config(folder, "config.json")
        self._padding = config.get("pad_token_id") or 0
        lengths = (
            _config(folder, "sentence_bert_config.json").get("max_seq_length"),
            _config(folder, "tokenizer_config.json").get("model_max_length"),
            config.get("max_position_embeddings"),
            _LONGEST_DEFAULT,
        )
        self.max_length = int(min(filter(None, lengths)))

        pooling = _config(folder, "1_Pooling/config.json")
        modes = pooling.get("pooling_mode") or [mode for key, mode in POOLINGS.items() if pooling.get(key)]
        self.pooling: list[str] = [modes] if isinstance(modes, str) else modes or ["mean"]
        self.pools_prefix: bool = pooling.get("include_prompt", True)

    def run(self, batch: list[list[int]], pooling: list[str], skip: int) -> Floats:
        """One vector for each list of tokens. Pooling leaves out the first `skip` tokens."""
        ids = np.full((len(batch), max(map(len, batch))), self._padding)
        mask = np.zeros_like(ids)
        for row, tokens in enumerate(batch):
            ids[row, : len(tokens)] = tokens
            mask[row, : len(tokens)] = 1
        known = {
            "input_ids": ids,
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.broadcast_to(np.arange(ids.shape[1]), ids.shape),
        }
        feed = {name: known[name].astype(kind) for name, kind in self._inputs.items() if name in known}
        output: Floats = self._session.run([self._output], feed)[0].astype(np.float32, copy=False)
        if output.ndim == 2:
            return output
        states = [each[: len(tokens)] for each, tokens in zip(output, batch, strict=True)]
        return np.array([np.concatenate([_pool(each, mode, skip) for mode in pooling]) for each in states])


def _pool(states: Floats, mode: str, skip: int) -> Any:
    match mode:
        case "cls":
            return states[0]
        case "lasttoken":
            return states[-1]
        case "max":
            return states[skip:].max(axis=0)
        case "mean":
            return states[skip:].mean(axis=0)
        case "mean_sqrt_len_tokens":
            return states[skip:].sum(axis=0) / (len(states) - skip) ** 0.5
        case "weightedmean":
            return np.average(states[skip:], axis=0, weights=np.arange(skip, len(states)) + 1)
    raise ValueError(f"its pooling {mode!r} is unknown, so pass pooling=")


def _config(folder: Path, name: str) -> Any:
    path = folder / name
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _open_session(graph: Path | None) -> Any:
    # The runtime reads this switch once, as it starts. If the application started it, or set the switch,
    # its choice stands.
    silence = "onnxruntime" not in sys.modules and "ORT_DISABLE_TELEMETRY" not in os.environ
    if silence:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime  # type: ignore[import-untyped]

        if silence:
            onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # failures arrive as exceptions
        # On a busy machine, a thread that spins while it waits takes the core of the one that it waits for.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        return onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])
    finally:
        if silence:
            del os.environ["ORT_DISABLE_TELEMETRY"]


_loaded: dict[str, Model] = {}
_loading = threading.Lock()


def load(key: str, source: str | Path) -> Model:
    """The model from a hub name or a folder, loaded once for each `key`."""
    if key not in _loaded:
        with _loading:
            if key not in _loaded:
                try:
                    # Before the download, which would be wasted.
                    if missing := [name for name in _LIBRARIES if find_spec(name) is None]:
                        raise ImportError(f"{' and '.join(missing)} not installed")
                    _loaded[key] = Model(source if isinstance(source, Path) else hub.fetch(source))
                except EmbeddingError:
                    raise
                except ImportError as error:
                    raise EmbeddingError(
                        f"The embedding model {source} cannot run here: {error}. Install pgmemory's `onnx` extra "
                        "if onnxruntime has a build for this platform. Otherwise set embedder= (or "
                        "PGMEMORY_EMBEDDER) to 'openai:MODEL', to a model of your own, or to 'none' for no vectors."
                    ) from error
                except Exception as error:
                    raise EmbeddingError(
                        f"The embedding model {source} could not be loaded: {error}. "
                        "If its files are damaged, delete them and fetch them again."
                    ) from error
    return _loaded[key]


def _forget_after_fork() -> None:
    global _loading
    _loading = threading.Lock()
    for model in _loaded.values():
        # A session's threads stay behind in the parent, and freeing it would wait for them for ever.
        # This reference is never given back, not even when the interpreter exits.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(model))
    _loaded.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_after_fork)
