"""The two properties that a search by signatures rests on."""

import hashlib

import numpy as np
import pytest

from pgmemory.queries.base import signatures


def hamming(ones, others):
    left, right = (np.frombuffer(b"".join(signatures.of(each)), np.uint8) for each in (ones, others))
    return np.unpackbits(left ^ right).reshape(len(ones), -1).sum(axis=1)


def test_signatures_that_were_stored_stay_valid():
    vectors = np.sin(np.arange(3 * 384, dtype=np.float32)).reshape(3, 384)
    assert hashlib.md5(b"".join(signatures.of(vectors))).hexdigest() == "00e31bea3bfeef9188d7e1fba5244206"


@pytest.mark.parametrize("width", [2, 16, 384, 1536])
@pytest.mark.parametrize("shape", ["dense", "sparse", "all alike"])
@pytest.mark.parametrize("degrees", [1, 26, 46, 70])
def test_the_cutoff_holds_for_vectors_of_any_shape(width, shape, degrees):
    random = np.random.default_rng(degrees)
    one, aside = random.standard_normal((2, 1000, width))
    if shape == "sparse":
        one, aside = (np.where(abs(each) >= np.sort(abs(each))[:, [-2]], each, 0) for each in (one, aside))
    elif shape == "all alike":
        one = 1 + one / 10
    one /= np.linalg.norm(one, axis=1, keepdims=True)
    aside -= one * (one * aside).sum(axis=1, keepdims=True)
    aside /= np.linalg.norm(aside, axis=1, keepdims=True)
    other = np.cos(np.radians(degrees)) * one + np.sin(np.radians(degrees)) * aside

    distances, flip = hamming(one, other), degrees / 180
    missed = np.mean(distances > signatures.cutoffs()[degrees])
    assert missed <= (0 if degrees <= signatures.SURE_DEGREES else signatures.MISS_WHEN_FAR)
    assert distances.var() < 1.15 * signatures.BITS * flip * (1 - flip)


def test_a_vector_has_one_signature_alone_and_in_a_batch():
    vectors = np.random.default_rng(0).standard_normal((40, 384), np.float32)
    assert signatures.of(vectors) == [signatures.of(vector[None])[0] for vector in vectors]
