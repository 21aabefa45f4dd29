from decimal import Decimal

import numpy as np
import pytest
from pgvector import HalfVector, Vector

from pgmemory.embedders.encoder import MAX_EMBEDDED_CHARACTERS, Encoder, unit_vector
from pgmemory.embedders.splitting import CHUNK_CHARACTERS, split_by_characters
from pgmemory.errors import EmbeddingError, InvalidInput


class Custom:
    name = "custom"

    def __init__(self, embed, **methods):
        self.embed = embed
        vars(self).update(methods)


def table(vectors):
    """Looks vectors up, and splits at bars."""
    return Encoder(
        Custom(lambda texts: [vectors[text] for text in texts], split=lambda text: text.split("|"))
    )


@pytest.mark.parametrize("container", [list, np.array, iter, lambda rows: [np.array(row) for row in rows]])
def test_each_text_gets_one_unit_row(container):
    first, second = Encoder(Custom(lambda texts: container([[3, 4], [0, 2]]))).encode(["a", "b"])
    assert first.dtype == np.float32
    np.testing.assert_allclose(first, [[0.6, 0.8]])
    np.testing.assert_allclose(second, [[0, 1]])


def test_the_embedders_own_array_is_left_alone():
    own = np.array([[3, 4]], np.float32)
    Encoder(Custom(lambda texts: own)).encode(["a"])
    assert own.tolist() == [[3, 4]]


def test_a_long_text_is_its_length_weighted_mean_and_then_its_chunks():
    encoder = table({"aaa": [9, 0], "bbbb": [0, 1]})
    np.testing.assert_allclose(encoder.encode(["aaa|bbbb"])[0], [[0.6, 0.8], [1, 0], [0, 1]])
    np.testing.assert_allclose(encoder.encode_query("aaa|bbbb"), [0.6, 0.8])


@pytest.mark.parametrize("bad", [[0, 0], None])
def test_an_unusable_vector_costs_only_its_own_text(bad):
    encoder = table({"bad": bad, "good": [1, 0]})
    assert [rows.shape for rows in encoder.encode(["bad", "good", "bad|bad"])] == [(0, 0), (1, 2), (0, 0)]
    assert encoder.encode_query("bad") is None


@pytest.mark.parametrize("bad", [[np.nan, 1], [1, np.inf]])
def test_a_vector_that_is_not_finite_is_the_models_failure(bad):
    with pytest.raises(EmbeddingError, match="NaN or infinity"):
        table({"bad": bad, "good": [1, 0]}).encode(["bad", "good"])


def test_texts_that_differ_only_in_a_chunk_without_a_vector_are_not_near_duplicates():
    encoder = table({"shared start": np.ones(384), "x": None, "y": None, "z" * 20: None})
    first, second, mostly = encoder.encode(["shared start|x", "shared start|y", "shared start|" + "z" * 20])
    assert first.shape == (2, 384)
    assert 1 - first[0] @ second[0] > 0.1
    assert mostly.shape == (0, 0)


def test_blank_text_never_reaches_the_model():
    encoder = table({})
    assert [rows.shape for rows in encoder.encode(["", " \n"])] == [(0, 0), (0, 0)]
    assert encoder.encode([]) == []
    assert encoder.encode_query(" ") is None


@pytest.mark.parametrize("scale", [1e300, 1e25, 1e-25, 1e-300])
def test_extreme_values_keep_their_direction(scale):
    vector = [3 * scale, 4 * scale]
    np.testing.assert_allclose(table({"a": vector}).encode(["a"])[0], [[0.6, 0.8]], rtol=1e-6)
    np.testing.assert_allclose(unit_vector(vector), [0.6, 0.8], rtol=1e-6)


@pytest.mark.parametrize(
    ("embed", "message"),
    [
        (lambda texts: 1 / 0, "ZeroDivisionError"),
        (lambda texts: None, "NoneType instead of a list"),
        (lambda texts: [[1, 2]], "1 vectors for 2 texts"),
        (lambda texts: [[1, 2], [1]], "one length"),
        (lambda texts: [1.0, 2.0], "flat lists"),
        (lambda texts: [["1"], ["2"]], "numbers"),
        (lambda texts: [[], []], "0 dimensions"),
        (lambda texts: np.ones((2, 16_001)), "16,001 dimensions"),
    ],
)
def test_a_misbehaving_embedder_is_an_embedding_error(embed, message):
    with pytest.raises(EmbeddingError, match=message):
        Encoder(Custom(embed)).encode(["a", "b"])


def test_the_width_is_remembered_and_may_not_change():
    encoder = table({"a": [1, 2], "b": [1, 2, 3]})
    encoder.encode(["a"])
    assert encoder.dimensions() == 2
    with pytest.raises(EmbeddingError, match="3 dimensions after 2"):
        encoder.encode_query("b")


def test_an_unknown_width_is_probed():
    assert Encoder(Custom(lambda texts: np.ones((len(texts), 7)))).dimensions() == 7


def test_queries_use_embed_query():
    encoder = Encoder(Custom(lambda texts: [[1, 0]], embed_query=lambda text: [0, 5]))
    assert encoder.encode_query("a").tolist() == [0, 1]


def test_only_the_start_of_a_huge_text_is_embedded():
    seen = []
    Encoder(Custom(lambda texts: seen.extend(texts) or np.ones((len(texts), 2)))).encode(["word " * 50_000])
    assert sum(map(len, seen)) == MAX_EMBEDDED_CHARACTERS


@pytest.mark.parametrize(
    ("piece", "ending"),
    [("One, two. Three.\n\n", "\n\n"), ("One, two. ", ". "), ("你好。", "。"), ("x", "x")],
)
def test_chunks_end_at_the_best_boundary_and_lose_nothing(piece, ending):
    text = piece * (6_100 // len(piece))
    chunks = split_by_characters(text)
    assert "".join(chunks) == text
    assert all(200 < len(chunk) <= CHUNK_CHARACTERS and chunk.endswith(ending) for chunk in chunks)


@pytest.mark.parametrize(
    "values", [[3, 4], (3.0, 4.0), np.array([3, 4]), Vector([3, 4]), HalfVector([3, 4]), [Decimal(3), 4]]
)
def test_a_query_vector_may_be_any_flat_sequence_of_numbers(values):
    vector = unit_vector(values)
    assert vector.dtype == np.float32
    np.testing.assert_allclose(vector, [0.6, 0.8])


@pytest.mark.parametrize("values", [[0, 0], [1, np.nan], [1, -np.inf]])
def test_a_query_vector_without_a_direction_is_none(values):
    assert unit_vector(values) is None


@pytest.mark.parametrize(
    "values", [None, 3, "12", b"12", [], ["1"], [None, 1], [[1, 2]], [[1], 2], {1: 2}, [1j], [1] * 16_001]
)
def test_other_query_vectors_are_refused(values):
    with pytest.raises(InvalidInput):
        unit_vector(values)
