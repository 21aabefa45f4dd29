"""Checking and writing one fact. `facts.remember`, extractors and learners all come through here."""

from typing import Any

from pgmemory.db.session import Session
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import InvalidInput
from pgmemory.models import checks, json_values
from pgmemory.models.message import Message
from pgmemory.models.results import Fact
from pgmemory.queries.chains import Chains, Statement
from pgmemory.queries.embeddings import FACTS, EmbeddingRepository
from pgmemory.queries.scope import Scope


def checked_statement(
    content: object,
    *,
    key: object,
    valid_from: object,
    metadata: object,
    source: Message | None,
    ttl: object,
    pinned: object,
    replaces: Fact | None,
    **owner: Any,
) -> Statement:
    """`owner` is the user_id, agent_id and application_id. A fact that replaces another takes that one's."""
    if not (text := checks.text(content, "a fact's content")).strip():
        raise InvalidInput("a fact's content must not be blank")
    if not isinstance(pinned, bool | None):
        raise InvalidInput(f"pinned must be True or False, not {pinned!r:.80}")
    for name, given in owner.items():
        owner[name] = getattr(replaces, name) if replaces else checks.optional_identifier(given, name)
        if checks.optional_identifier(given, name) not in (None, owner[name]):
            raise InvalidInput(
                f"the fact to replace has another {name}; a fact supersedes only its own owner's"
            )
    said = Statement(
        content=text,
        **owner,
        key=checks.optional_identifier(key, "key") or (replaces.key if replaces else None),
        valid_from=checks.optional_moment(valid_from, "valid_from"),
        metadata=json_values.clean_object(metadata, "metadata"),
        source=source,
        ttl=checks.optional_duration(ttl, "ttl"),
        pinned=pinned,
        replaces=replaces,
    )
    json_values.dump_jsonb(said.metadata)  # its limit is checked before the model runs
    return said


def write_fact(scope: Scope, session: Session, said: Statement, vectors: Floats | None) -> Fact:
    fact = Chains(session, scope.namespace).add(said, is_embedded=vectors is not None)
    EmbeddingRepository(scope, FACTS).insert(session, [((fact.id,), vectors)])
    return fact
