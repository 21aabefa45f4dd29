"""Bit signatures of vectors (SimHash), which let a search skip the vectors that cannot be near its query.

Each bit says on which side of a fixed random hyperplane a vector lies. Two vectors at an angle of `a` degrees
differ in each bit with probability a / 180. That holds for any model and whatever else is stored, so repeated
text cannot hide a row, as it does in a graph index.

The cutoffs take the Hamming distance to be binomial, as it is for independent hyperplanes. Ours are at right
angles to one another, which narrows its spread (Ji et al., 2012), so the cutoffs err on the safe side.
"""

import hashlib
from functools import cache, lru_cache
from itertools import accumulate
from math import comb

import numpy as np

from pgmemory.embedders.vectors import Floats

# Part of the stored format, as is the seed: the column is bit(768).
BITS = 768
_SEED = b"pgmemory signatures"

# The binomial chance of skipping a vector that belongs in an answer: up to a cosine distance of 0.3, which is
# 45.6 degrees, and beyond. It is that high only at the answer's very edge, and falls quickly nearer in.
SURE_DEGREES = 46
MISS_WHEN_NEAR = 1e-12
MISS_WHEN_FAR = 2e-2

# BLAS wakes a thread on every core, and they spin while they wait. On a busy machine that costs far more than a small
# product does, and a decomposition, which makes thousands, took minutes. einsum stays on its own thread.
_FEW = 32


def of(vectors: Floats) -> list[bytes]:
    """The signature of each row, taken at half precision, as the vector is stored."""
    stored, normals = vectors.astype(np.float16).astype(np.float32), _hyperplanes(vectors.shape[1])
    sides = (stored @ normals.T if len(stored) > _FEW else np.einsum("vd,bd->vb", stored, normals)) > 0
    return [bits.tobytes() for bits in np.packbits(sides, axis=1)]


@cache
def cutoffs() -> list[int]:
    """For each angle from 0 to 180 degrees, the largest Hamming distance to expect at that angle or less."""
    ways = np.log([float(comb(BITS, count)) for count in range(BITS + 1)])
    counts = np.arange(BITS + 1)

    def cutoff(degrees: int) -> int:
        # Half a degree more for rounding the angle, and a tenth for rounding in the distance and the bits.
        flip = min(degrees + 0.6, 179.9) / 180
        chances = np.exp(ways + counts * np.log(flip) + (BITS - counts) * np.log1p(-flip))
        at_least = np.cumsum(chances[::-1])[::-1]
        return int(np.sum(at_least > (MISS_WHEN_NEAR if degrees <= SURE_DEGREES else MISS_WHEN_FAR))) - 1

    return list(accumulate(map(cutoff, range(181)), max))


@lru_cache(maxsize=4)
def _hyperplanes(dimensions: int) -> Floats:
    """A row for each. Those of each block of `dimensions` are at right angles to one another."""
    # Normal deviates by Box and Muller, from a hash: a random generator may change between NumPy versions.
    words = np.frombuffer(hashlib.shake_256(_SEED).digest(4 * dimensions * BITS), "<u2")
    radius, turn = ((words.reshape(dimensions, 2, BITS) + 0.5) / 2**16).transpose(1, 0, 2)
    normals = np.ascontiguousarray((np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * turn)).T)
    for place, normal in enumerate(normals):  # Gram-Schmidt
        earlier = normals[place - place % dimensions : place]
        normal -= np.einsum("b,bd->d", np.einsum("bd,d->b", earlier, normal), earlier)
        normal /= np.sqrt(np.einsum("d,d", normal, normal))
    return normals.astype(np.float32)
