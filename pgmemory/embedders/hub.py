"""Finding an ONNX model's files in a folder, in the Hugging Face cache or on the hub."""

import sys
import time
from pathlib import Path

from pgmemory.errors import EmbeddingError

GRAPH_FILES = ("onnx/model.onnx", "model.onnx")
_CONFIG_FILES = (
    "1_Pooling/config.json",
    "config.json",
    "modules.json",
    "sentence_bert_config.json",
    "tokenizer_config.json",
    "tokenizer.json",
)
_TIMEOUT = 10.0
# After a download that took long to fail, writes fail at once for this many seconds.
_PAUSE = 60.0
_slow_failures: dict[str, tuple[float, str]] = {}


def graph_in(folder: Path) -> Path | None:
    """The model's ONNX file, if the folder holds one and a tokenizer."""
    if not (folder / "tokenizer.json").is_file():
        return None
    return next((folder / name for name in GRAPH_FILES if (folder / name).is_file()), None)


def fetch(repo: str) -> Path:
    """The folder of a hub model. A cached model needs no network."""
    from huggingface_hub import constants, try_to_load_from_cache

    cached = try_to_load_from_cache(repo, "tokenizer.json")
    if isinstance(cached, str) and graph_in(Path(cached).parent):
        return Path(cached).parent

    started = time.monotonic()
    until, message = _slow_failures.get(repo, (started, ""))
    if started < until:
        raise EmbeddingError(message)
    # The hub's client has only a process-wide switch, so it is put back afterwards.
    telemetry_was_off, constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_TELEMETRY, True
    try:
        return _download(repo)
    except EmbeddingError:
        raise
    except Exception as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            cause = f"the hub answered {status}. Check the name, set HF_TOKEN if the model is private"
        else:
            cause = f"{type(error).__name__}. Run once with access to the hub and HF_HUB_OFFLINE unset"
        message = (
            f"The embedding model {repo} is not cached and could not be downloaded: {cause}, "
            "or set embedder= (or PGMEMORY_EMBEDDER) to a folder with a copy of the model, "
            "or to 'none' for no vectors."
        )
        if time.monotonic() - started > _TIMEOUT / 2:
            _slow_failures[repo] = (time.monotonic() + _PAUSE, message)
        raise EmbeddingError(message) from error
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = telemetry_was_off


def _download(repo: str) -> Path:
    from huggingface_hub import hf_hub_download, model_info

    files = [file.rfilename for file in model_info(repo, timeout=_TIMEOUT).siblings or ()]
    graph = next((name for name in GRAPH_FILES if name in files), None)
    if graph is None or "tokenizer.json" not in files:
        raise EmbeddingError(
            f"{repo} has no onnx/model.onnx with a tokenizer.json. Name an ONNX export of it, "
            f"or install sentence-transformers and pass embedder=SentenceTransformer({repo!r})."
        )
    print(f"pgmemory: downloading the embedding model {repo} (first use only)", file=sys.stderr)
    external_weights = [name for name in files if name.startswith(graph) and name != graph]
    # The graph comes last, so that finding it in the cache shows that the download finished.
    for name in [*(name for name in _CONFIG_FILES if name in files), *external_weights, graph]:
        path = Path(hf_hub_download(repo, name))
    return path.parents[graph.count("/")]
