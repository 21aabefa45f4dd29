"""Deriving a model's name, which decides whose vectors may be compared."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

_MAX_BYTES = 400
_SAMPLES = 64
_SAMPLE_BYTES = 16_384


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]


def model_name(base: str, **settings: object) -> str:
    """`base` and those of the settings that are set, made fit for an index key."""
    name = " ".join([base, *(f"{key}={value!r}" for key, value in settings.items() if value)])
    if name.isprintable() and len(name.encode()) <= _MAX_BYTES:
        return name
    return f"{''.join(filter(str.isprintable, name))[:100]}#{digest(name)}"


def folder_name(folder: Path, weights: Iterable[Path]) -> str:
    """The folder's own name and a checksum of its weights: the same on every machine, new when retrained.

    Samples stand in for the whole files, which may be gigabytes.
    """
    checksum = hashlib.sha256()
    for path in sorted(weights):
        size = path.stat().st_size
        with path.open("rb") as file:
            for offset in range(0, size, max(_SAMPLE_BYTES, size // _SAMPLES)):
                file.seek(offset)
                checksum.update(file.read(_SAMPLE_BYTES))
    return f"{folder.name}@{checksum.hexdigest()[:12]}"
