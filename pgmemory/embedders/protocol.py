"""What pgmemory asks of an embedding model."""

from collections.abc import Iterable
from typing import Any, Protocol


class Embedder(Protocol):
    """Turns texts into vectors. It may be called from several threads at once.

    Two more methods are used if they exist: `embed_query(text)`, for a model that embeds queries and
    documents differently, and `split(text) -> list[str]`, which cuts a text into chunks that fit the model.
    An attribute `max_distance` tells `recall` the cosine distance beyond which texts are unrelated.
    """

    @property
    def name(self) -> str:
        """With the width, the model's identity: only vectors of one name and width are ever compared."""
        ...

    def embed(self, texts: list[str], /) -> Iterable[Any]:
        """One vector (a list or array of numbers, of any norm) per text, or None where a text has none."""
        ...
