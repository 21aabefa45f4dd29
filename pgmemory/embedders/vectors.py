"""Arithmetic on vectors."""

import hashlib
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmemory.errors import InvalidInput

Floats = NDArray[np.float32]

# pgvector's limit for a halfvec.
MAX_DIMENSIONS = 16_000

# Two marks on one vector lie 0.15 / 1.15 = 0.13 apart, beyond the near-duplicate threshold of 0.1,
# and each keeps 93% of its similarity to everything else.
_MARK_WEIGHT = math.sqrt(0.15)


def as_numbers(values: Any) -> NDArray[Any]:
    """`values` as a real array. Raises TypeError or ValueError if they are ragged or not numbers."""
    array = np.asarray(values.to_numpy() if hasattr(values, "to_numpy") else values)
    if array.dtype.kind in "fiu":
        return array
    # Decimals and huge integers arrive as objects; so does None, which numpy would turn into NaN.
    if array.dtype.kind == "O" and all(hasattr(value, "__float__") for value in array.flat):
        return array.astype(np.float64)
    raise TypeError("the values are not numbers")


def unit_rows(matrix: NDArray[Any]) -> tuple[Floats, list[bool]]:
    """A new array of the rows at length 1, and whether each is usable: finite and not zero."""
    with np.errstate(all="ignore"):
        rows = matrix.astype(np.float32)
        squares = np.einsum("ij,ij->i", rows, rows)
        rows /= np.sqrt(squares)[:, None]
        usable = [1e-30 < square < 1e30 for square in squares.tolist()]
        if not all(usable):
            # Squaring may have overflowed or underflowed, so scale those rows down or up first.
            odd = np.flatnonzero(np.logical_not(usable))
            scaled = matrix[odd].astype(np.float64)
            scaled /= np.abs(scaled).max(axis=1, keepdims=True)
            rows[odd] = scaled / np.linalg.norm(scaled, axis=1, keepdims=True)
            usable = [bool(finite) for finite in np.isfinite(rows[:, 0])]
    return rows, usable


def unit_vector(values: object) -> Floats | None:
    """A caller's own vector at length 1, or None if it is zero or not finite."""
    try:
        array = as_numbers(values)
    except (TypeError, ValueError, OverflowError):
        array = None
    if array is None or array.ndim != 1 or isinstance(values, bytearray | memoryview):
        raise InvalidInput(
            f"A vector must be a flat list, tuple or array of numbers; this {type(values).__name__} is not."
        )
    if not 0 < len(array) <= MAX_DIMENSIONS:
        raise InvalidInput(f"A vector must have 1 to {MAX_DIMENSIONS:,} dimensions, not {len(array):,}.")
    rows, usable = unit_rows(array[None])
    return rows[0] if usable[0] else None


def marked(unit: Floats, unread: str) -> Floats:
    """`unit`, tilted in a direction fixed by the part of its text that the model could not read.

    Without this, texts that differ only in that part would get the same vector. Stored vectors depend on
    the direction, so it comes from a hash, which unlike a random generator never changes between versions.
    """
    digest = hashlib.shake_256(unread.encode(errors="surrogatepass")).digest(len(unit))
    direction = np.frombuffer(digest, np.uint8) - 127.5
    direction -= (direction @ unit) * unit
    tilted = unit + _MARK_WEIGHT * direction / (np.linalg.norm(direction) or 1.0)
    result: Floats = (tilted / np.linalg.norm(tilted)).astype(np.float32)
    return result
