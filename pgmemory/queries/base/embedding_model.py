"""A namespace's embedding model, which a client that names none uses."""

from functools import cache

from pgmemory.db.session import Database
from pgmemory.embedders.encoder import Encoder
from pgmemory.embedders.onnx import DEFAULT_MODEL, OnnxEmbedder
from pgmemory.embedders.resolve import BUILT_IN
from pgmemory.errors import InvalidInput
from pgmemory.queries.base import fragments

# Until maintain() has recorded one, the vectors say which it is, so that no write has to lock the namespace's row.
# A MemoryStorage may have a model of its own.
_MODEL = f"""
SELECT coalesce(
    (SELECT model FROM pgmemory.namespaces WHERE namespace = %(namespace)s),
    (SELECT e.model FROM (
        SELECT m.thread_id, m.seq FROM pgmemory.messages m
        WHERE m.namespace = %(namespace)s AND {fragments.conversation()}
        ORDER BY m.created_at, m.thread_id, m.seq LIMIT (SELECT 100)
     ) m, LATERAL (
        SELECT model FROM pgmemory.embeddings
        WHERE namespace = %(namespace)s AND thread_id = m.thread_id AND seq = m.seq
        ORDER BY model LIMIT 1
     ) e LIMIT 1),
    (SELECT model FROM pgmemory.embeddings e WHERE namespace = %(namespace)s AND {fragments.conversation("e")}
     ORDER BY thread_id, seq LIMIT (SELECT 1)),
    (SELECT model FROM pgmemory.fact_embeddings WHERE namespace = %(namespace)s
     ORDER BY fact_id, model LIMIT (SELECT 1)))"""

_RECORD = """
INSERT INTO pgmemory.namespaces AS n (namespace, model) VALUES (%(namespace)s, %(model)s)
ON CONFLICT (namespace) DO UPDATE SET model = excluded.model WHERE n.model IS DISTINCT FROM excluded.model"""


def of(db: Database, namespace: str) -> str | None:
    """The model's name, or None if the namespace has no vectors yet."""
    name: str | None = db.read(_MODEL, {"namespace": namespace})[0][0]
    return name


def record(db: Database, namespace: str, model: str) -> None:
    """After every text has been given a vector of this model."""
    if of(db, namespace) is not None:
        params = {"namespace": namespace, "model": model}
        db.transaction(lambda session: session.change(_RECORD, params), idempotent=True)


def keep(db: Database, namespace: str, other_model: str) -> None:
    """Record the namespace's model before its texts get vectors of another, after which they cannot tell."""
    if (model := of(db, namespace)) not in (None, other_model):
        params = {"namespace": namespace, "model": model}
        db.transaction(
            lambda session: session.change(f"{_RECORD} AND n.model IS NULL", params), idempotent=True
        )


def built_in(name: str | None, namespace: str) -> Encoder:
    """A row in a database never makes a client download an unknown model, or send text to a paid service."""
    if name is not None and name not in BUILT_IN.values():
        raise InvalidInput(
            f"namespace {namespace!r} is embedded with {name!r}; name that model with embedder=, --embedder or "
            "PGMEMORY_EMBEDDER. To change the model, name the new one and run maintain()"
        )
    return _encoder(name or DEFAULT_MODEL)


@cache
def _encoder(name: str) -> Encoder:
    return Encoder(OnnxEmbedder(name))
