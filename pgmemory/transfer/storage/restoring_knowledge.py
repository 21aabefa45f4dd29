"""Storing imported facts and contexts, and a namespace's settings. Nothing that is already there is lost."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pgmemory.db.session import Session
from pgmemory.errors import InvalidInput
from pgmemory.models.results import Fact
from pgmemory.queries.base import fragments
from pgmemory.queries.base.bulk import insert_rows
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.chains import Chains
from pgmemory.queries.facts.facts import FACT_COLUMNS, read_fact
from pgmemory.queries.indexing.namespaces import NamespaceQueries
from pgmemory.schema import locks
from pgmemory.transfer.storage.incoming import Assertion, IncomingContext, IncomingFact, Outcome, variant
from pgmemory.upkeep import retention

LEAVES_POLICY = "exports have a retention policy, which this namespace does not take"
TAKES_POLICY = "exports have a retention policy, which this namespace takes"

_HERE = "namespace = %(namespace)s"
_BY_ID = f"""
SELECT f.* FROM unnest(%(ids)b::text[]) k (id), LATERAL (
    SELECT {fragments.live("f")}, {FACT_COLUMNS} FROM pgmemory.facts f WHERE {_HERE} AND f.id = k.id OFFSET 0) f"""
_ASSERTED = f"""
SELECT f.* FROM unnest(%(ids)b::text[]) k (id), LATERAL (
    SELECT a.id, f.user_id, f.space_id, f.visitor_thread_id, f.agent_id, f.application_id, f.key, f.content
    FROM pgmemory.assertions a JOIN pgmemory.facts f ON f.namespace = a.namespace AND f.id = a.fact_id
    WHERE a.{_HERE} AND f.{_HERE} AND a.id = k.id AND {fragments.live("f")} OFFSET 0) f"""
_MEETS = """tstzrange(f.valid_from, greatest(f.valid_from, coalesce(f.valid_to, 'infinity')), '{0}')
    && tstzrange(%(valid_from)s, greatest(%(valid_from)s, coalesce(%(valid_to)s::timestamptz, 'infinity')), '{0}')"""
_VISITS = (
    f"SELECT id FROM pgmemory.threads WHERE {_HERE} AND id = ANY(%(ids)b::text[]) AND is_visitor FOR SHARE"
)
_CLOSE = f"UPDATE pgmemory.facts SET valid_to = %(valid_to)s WHERE {_HERE} AND id = %(id)s"
_DELETE = f"DELETE FROM pgmemory.facts WHERE {_HERE} AND id = %(id)s"
_FACT_FIELDS = [name for name in Fact.__annotations__ if name != "metadata"]
_VECTOR_COLUMNS = ("namespace", "fact_id", "model", "dimensions", "chunk", "embedding")

_CONTEXT = f"""
SELECT value::text FROM pgmemory.contexts
WHERE {_HERE} AND space_id = %(space_id)s AND agent_id = %(agent_id)s AND name = %(name)s
  AND version = %(version)s::bigint AND """
_SAVE_CONTEXT = """
INSERT INTO pgmemory.contexts (namespace, user_id, space_id, agent_id, name, version, value, created_at)
VALUES (%(namespace)s, %(user_id)s, %(space_id)s, %(agent_id)s, %(name)s, %(version)s::bigint, %(value)s,
    %(created_at)s)"""
_HAS_TEXTS = f"""
SELECT EXISTS (SELECT FROM pgmemory.threads WHERE {_HERE}) OR EXISTS (SELECT FROM pgmemory.facts WHERE {_HERE})"""


def restore_language(scope: Scope, language: str, *, dry_run: bool) -> Outcome:
    """Only a namespace with no texts and no language of its own takes the file's."""
    outcome, namespaces = Outcome(), NamespaceQueries(scope)
    if language == (current := namespaces.language()):
        return outcome
    kept = current != "english" or scope.db.read(_HAS_TEXTS, {"namespace": scope.namespace})[0][0]
    if not kept and not dry_run:
        try:
            namespaces.set_language(language)
        except InvalidInput:  # an older server, which cannot stem it
            kept = True
    if kept:
        outcome.clashes[f"exports were in {language}, and the namespace stays in {current}"] += 1
    return outcome


def restore_retention(scope: Scope, policy: retention.Policy | None, *, dry_run: bool) -> Outcome:
    """Only a namespace with no texts and no policy of its own takes the file's, which would delete what is there."""
    outcome = Outcome()
    if policy in (None, current := retention.policy_of(scope)):
        return outcome
    if current or scope.db.read(_HAS_TEXTS, {"namespace": scope.namespace})[0][0]:
        outcome.clashes[f"{LEAVES_POLICY}: {policy}"] += 1
        return outcome
    outcome.clashes[f"{TAKES_POLICY}: {policy}"] += 1
    if not dry_run:
        retention.set_policy(scope, policy)
    return outcome


def restore_facts(scope: Scope, facts: Sequence[IncomingFact], *, dry_run: bool) -> Outcome:
    return scope.db.transaction(lambda session: _Facts(scope, session, dry_run).run(facts), idempotent=True)


class _Facts:
    def __init__(self, scope: Scope, session: Session, dry_run: bool) -> None:
        self._session, self._dry_run = session, dry_run
        self._here = {"namespace": scope.namespace}
        self._language = NamespaceQueries(scope.within(session)).language()
        self._outcome = Outcome()
        self._waiting: list[IncomingFact] = []
        self._said: list[tuple[object, ...]] = []
        self._new: set[str] = set()
        # One fact of each chain that has both imported and stored facts. The chain's intervals are computed again.
        self._changed: dict[object, Fact] = {}

    def run(self, facts: Sequence[IncomingFact]) -> Outcome:
        _one_import_at_a_time(self._session, self._here)
        facts = facts if self._dry_run else self._with_their_visitors(facts)
        known = self._stored([incoming.fact.id for incoming in facts])
        # Later assertions split and merge facts, so an assertion may be stored already under another fact's id.
        ids = [*(new.fact.id for new in facts), *(said.id for new in facts for said in new.assertions)]
        asserted = set(self._session.read(_ASSERTED, self._here | {"ids": ids}))
        for incoming in facts:
            fact = original = incoming.fact
            if fact.id in known and _said(known[fact.id]) != _said(fact):
                fact = replace(fact, id=_variant_id(fact))
                known |= self._stored([fact.id])
            fresh = [said for said in incoming.assertions if (said.id, *_said(fact)) not in asserted]
            if fact is not original:
                fresh = [said._replace(id=variant(said.id, fact.id)) for said in fresh]
            if twin := known.get(fact.id):
                self._outcome.counts["already_stored"] += 1
                superseded = twin.valid_to is None and fact.valid_to is not None  # since the last import
                if superseded:
                    self._change(_CLOSE, id=fact.id, valid_to=fact.valid_to)
                if fresh or (superseded and incoming.assertions):
                    self._changed[_chain(fact)] = fact
            elif not fresh and (incoming.assertions or (fact.id, *_said(fact)) in asserted):
                self._outcome.counts["already_stored"] += 1
            else:
                if fact.key is not None or fact is not original:
                    fact = self._placed(fact, original.id)
                known[fact.id] = fact
                self._new.add(fact.id)
                self._outcome.counts["facts"] += 1
                self._waiting.append(replace(incoming, fact=fact))
            self._said += [(self._here["namespace"], fact.id, *said) for said in fresh]
        self._insert()
        for fact in [] if self._dry_run else self._changed.values():
            Chains(self._session, self._here["namespace"]).recompute(fact)
        return self._outcome

    def _with_their_visitors(self, facts: Sequence[IncomingFact]) -> list[IncomingFact]:
        """Less those of a visitor whose thread was not imported, or has been handed to a user since."""
        ids = list({new.fact.visitor_thread_id for new in facts} - {None})
        visits = {None, *(name for (name,) in self._session.read(_VISITS, self._here | {"ids": ids}))}
        kept = [new for new in facts if new.fact.visitor_thread_id in visits]
        if left_out := len(facts) - len(kept):
            self._outcome.clashes[
                "visitors' facts were left out, since their thread is no visitor's here"
            ] += left_out
        return kept

    def _placed(self, fact: Fact, original_id: str) -> Fact:
        """End the fact, or those that overlap it (with its key, or variants of its id), so that the later one holds."""
        self._insert()
        params: dict[str, Any] = self._here | {name: getattr(fact, name) for name in _FACT_FIELDS}
        same = [
            f"f.{name} IS NULL" if params[name] is None else f"f.{name} = %({name})s"
            for name in (
                "namespace",
                "user_id",
                "space_id",
                "visitor_thread_id",
                "agent_id",
                "application_id",
                "key",
            )
        ]
        if fact.key is None:
            same.append("(f.id = %(id)s OR starts_with(f.id, %(id)s || '~'))")
        statement = f"""
            SELECT f.id, f.valid_from, f.valid_to, {fragments.live("f")}, {_MEETS.format("[)")}, EXISTS (
                SELECT FROM pgmemory.assertions a
                WHERE a.namespace = %(namespace)s AND a.fact_id = f.id AND a.said_at > %(valid_from)s)
            FROM pgmemory.facts f
            WHERE {" AND ".join(same)} AND {_MEETS.format("[]")} ORDER BY f.valid_from"""
        valid_to = fact.valid_to
        met = self._session.read(statement, params | {"id": original_id})
        if fact.key is not None and any(row[0] not in self._new for row in met):
            self._changed[_chain(fact)] = fact
        for other, begins, ends, live, overlaps, said_since in met:
            if not overlaps:
                continue
            if not live:
                self._change(_DELETE, id=other)
            elif begins >= fact.valid_from:
                valid_to = min(begins, valid_to or begins)
                self._outcome.clashes["facts went into the history, behind a later stored one"] += 1
                break
            elif said_since and fact.key is not None:
                self._change(_CLOSE, id=other, valid_to=fact.valid_from)
                self._outcome.clashes["facts went into the history, behind a later stored one"] += 1
            elif valid_to is None or (ends is not None and ends <= valid_to):
                self._change(_CLOSE, id=other, valid_to=fact.valid_from)
                self._outcome.clashes[
                    "stored facts were superseded by a later one, and stay in the history"
                ] += 1
        return replace(fact, valid_to=valid_to)

    def _stored(self, ids: list[str]) -> dict[str, Fact]:
        stored = {}
        for live, *row in self._session.read(_BY_ID, self._here | {"ids": ids}):
            if live:
                stored[row[0]] = read_fact(tuple(row))
            else:
                self._change(_DELETE, id=row[0])
        return stored

    def _change(self, statement: str, **params: object) -> None:
        if not self._dry_run:
            self._insert()
            self._session.change(statement, {**self._here, **params})

    def _insert(self) -> None:
        waiting, self._waiting, said, self._said = self._waiting, [], self._said, []
        if self._dry_run:
            return
        namespace = self._here["namespace"]
        facts = [
            (
                namespace,
                self._language,
                new.metadata,
                new.chain_id,
                new.by_operator,
                *(getattr(new.fact, name) for name in _FACT_FIELDS),
            )
            for new in waiting
        ]
        insert_rows(
            self._session,
            "pgmemory.facts",
            ("namespace", "language", "metadata", "chain_id", "by_operator", *_FACT_FIELDS),
            facts,
        )
        columns = ("namespace", "fact_id", *Assertion._fields)
        insert_rows(self._session, "pgmemory.assertions", columns, said, "ON CONFLICT DO NOTHING")
        vectors = [(namespace, new.fact.id, *vector) for new in waiting for vector in new.vectors]
        insert_rows(
            self._session, "pgmemory.fact_embeddings", _VECTOR_COLUMNS, vectors, "ON CONFLICT DO NOTHING"
        )


def _said(fact: Fact) -> tuple[str | None, ...]:
    return (
        fact.user_id,
        fact.space_id,
        fact.visitor_thread_id,
        fact.agent_id,
        fact.application_id,
        fact.key,
        fact.content,
    )


def _variant_id(fact: Fact) -> str:
    user_id, space_id, visit, *rest = _said(fact)
    return variant(fact.id, user_id, *rest, *([space_id, visit] if space_id or visit else []))


def _chain(fact: Fact) -> tuple[str | None, ...]:
    return _said(fact) if fact.key is None else _said(fact)[:-1]


class ContextRestorer:
    """For one file, whose versions of a context come in order.

    From the first version that differs from the stored one, the file's go under another name.
    """

    def __init__(self, scope: Scope, *, dry_run: bool) -> None:
        self._scope, self._dry_run = scope, dry_run
        self._renamed: dict[tuple[str, ...], str] = {}

    def restore(self, contexts: Sequence[IncomingContext]) -> Outcome:
        outcome, self._renamed = self._scope.db.transaction(
            lambda session: self._restore(session, contexts), idempotent=True
        )
        return outcome

    def _restore(
        self, session: Session, contexts: Sequence[IncomingContext]
    ) -> tuple[Outcome, dict[tuple[str, ...], str]]:
        outcome, renamed, here = Outcome(), dict(self._renamed), {"namespace": self._scope.namespace}
        _one_import_at_a_time(session, here)
        for context in contexts:
            key = (
                "" if context.space_id else context.user_id,
                context.space_id,
                context.agent_id,
                context.name,
            )
            find = _CONTEXT + ("space_id <> ''" if context.space_id else "user_id = %(user_id)s")
            params = here | vars(context) | {"name": renamed.get(key, context.name)}
            while (stored := session.read(find, params)) and json.loads(stored[0][0]) != json.loads(
                context.value
            ):
                params["name"] = renamed[key] = variant(context.name, params["name"], context.value)
            outcome.counts["already_stored" if stored else "contexts"] += 1
            if not stored and key in renamed:
                outcome.clashes[
                    "context versions differ from the stored ones, and were saved as NAME~SUFFIX"
                ] += 1
            if not stored and not self._dry_run:
                session.change(_SAVE_CONTEXT, params)
        return outcome, renamed


def _one_import_at_a_time(session: Session, here: dict[str, str]) -> None:
    session.read(f"SELECT {locks.acquire()}", {"lock": locks.imports(here["namespace"])})
