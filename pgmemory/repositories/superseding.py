"""Storing a fact for an MCP client, which sees every agent's, and its project's beside those that hold everywhere."""

from datetime import timedelta
from typing import Any

from pgmemory.db.session import Session
from pgmemory.errors import NotFound
from pgmemory.models import checks
from pgmemory.models.results import Fact
from pgmemory.queries.facts.chains import Chains
from pgmemory.queries.facts.facts import get_fact
from pgmemory.queries.facts.holding import FactOwner
from pgmemory.queries.facts.remembering import give_key, require_own_fact
from pgmemory.repositories.facts import Facts
from pgmemory.repositories.mirror import mirror_write
from pgmemory.repositories.store import Store


def remember_in_project(
    store: Store,
    content: str,
    *,
    project: str | None,
    everywhere: bool,
    key: str | None,
    replaces: str | None,
    ttl: timedelta | None,
    pinned: bool | None,
) -> tuple[Fact, list[Fact]]:
    """`facts.remember`, in one transaction. Gives the fact, and those that it superseded."""
    scope = store._scope.with_vectors([checks.text(content, "a fact's content")])
    owner = FactOwner(None if store.space_id else store.user_id, store.space_id)
    reach: dict[str, Any] = {"application_id": [project, None]} if project else {}
    home = None if everywhere else project

    def work(session: Session) -> tuple[Fact, list[Fact]]:
        facts, chains = Facts(locked := scope.within(session)), Chains(session, scope.namespace)
        chains.hold([owner])
        before = facts.current(**reach)
        rivals = [fact for fact in before if fact.id == replaces]
        is_retry = replaces and any(fact.content == content for fact in before) and get_fact(locked, replaces)
        if replaces and not rivals and not is_retry:
            raise NotFound("there is no such current fact to replace; list_facts gives the ids")
        if key and not replaces:
            keyed = (fact for fact in before if fact.key == key and FactOwner.of(fact) == owner)
            rivals = [fact for fact in keyed if fact.application_id in (home, project)]
        given: dict[str, Any] = {
            "key": key or next((fact.key for fact in rivals), None),
            "ttl": ttl,
            "pinned": (any(fact.pinned for fact in rivals) or None) if pinned is None else pinned,
        }
        saved, promoted = None, []
        for old in rivals:
            if everywhere and old.application_id:
                promoted.append(old)
            elif home and old.application_id is None:
                # It stays for the other projects. In this one, the project's own fact of the same key prevails.
                given["key"] = given["key"] or give_key(locked, session, old.id)
            elif replaces:
                saved = facts.remember(content, replaces=old.id, **given)
            else:  # a key supersedes only its own agent's fact
                saved = facts.remember(
                    content, agent_id=old.agent_id, application_id=old.application_id, **given
                )
        saved = saved or facts.remember(content, application_id=home, **given)
        # What now holds everywhere ends this project's own, which it would otherwise go on seeing.
        for old in promoted:
            require_own_fact(scope, session, old.id)
            chains.end(old, None)
        still = {fact.id for fact in facts.current(**reach)}
        return saved, [old for old in before if old.id not in still]

    return scope.db.transaction(work)


aremember_in_project = mirror_write(remember_in_project)
