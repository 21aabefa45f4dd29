"""Taking back and moving assertions. The function pgmemory._rechain then computes the facts from them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from pgmemory.db.session import Session
from pgmemory.errors import NotFound
from pgmemory.models.message import Message, new_id
from pgmemory.models.results import Fact
from pgmemory.queries.facts import holding
from pgmemory.queries.facts.facts import FACT_COLUMNS, read_fact
from pgmemory.queries.facts.former import Former, digest
from pgmemory.queries.facts.holding import FactOwner
from pgmemory.queries.facts.learning_state import forget_errors
from pgmemory.queries.facts.sources import IS_SOURCE, Said, owners_of

_EVER = datetime.min.replace(tzinfo=UTC) + timedelta(days=1)
_FACTS = "f.namespace = %(namespace)s AND f.id = ANY(%(members)b::text[])"
_ASSERTIONS = "a.namespace = %(namespace)s AND a.fact_id = ANY(%(members)b::text[])"
_SAID = f"{_ASSERTIONS} AND a.id = ANY(%(said)b::text[])"
_OF_FACT = "pgmemory.assertions a WHERE a.namespace = %(namespace)s AND a.fact_id = f.id"

_OPEN = """
SELECT pgmemory._open_chain(%(namespace)s, %(owner)s, %(space)s, %(visit)s, %(agent_id)s, %(application_id)s,
                            %(keys)s::text[], ARRAY[%(id)s::text],
                            least(%(since)s::timestamptz, clock_timestamp()), true),
       clock_timestamp()"""
_RECHAIN = "SELECT pgmemory._rechain(%(namespace)s, %(members)b::text[])"

_ASSERT_END = """
INSERT INTO pgmemory.assertions (
    namespace, fact_id, id, said_at, source_thread_id, source_message_id, source_seq, source_user_id, created_at, ends,
    author_id)
VALUES (%(namespace)s, %(id)s, %(new_id)s, %(said_at)s, %(source_thread)s, %(source_message)s, %(source_seq)s,
    %(source_user)s, %(now)s, true, %(author)s)"""

# The facts that have these assertions now.
_ASSERTED = f"""
SELECT {FACT_COLUMNS} FROM pgmemory.facts f WHERE f.namespace = %(namespace)s AND f.id = ANY(ARRAY(
    SELECT coalesce((SELECT min(a.fact_id) FROM pgmemory.assertions a
                     WHERE a.namespace = %(namespace)s AND a.id = said.id), said.id)
    FROM unnest(%(said)b::text[]) said (id)))"""
_OF_VISIT = f"""
SELECT {FACT_COLUMNS} FROM pgmemory.facts f WHERE f.namespace = %(namespace)s AND f.visitor_thread_id = %(visit)s
ORDER BY f.valid_from, f.id LIMIT 1"""
_UNSAY = """
DELETE FROM pgmemory.assertions a WHERE {} RETURNING a.fact_id, a.said_at, nullif(a.metadata, '{{}}')::text"""
_REOPEN = f"""
UPDATE pgmemory.facts f SET valid_to = 'infinity' WHERE {_FACTS} AND f.valid_to = ANY(%(times)s::timestamptz[])"""
# A key whose value is in %(metadata)s falls back to what the fact's own assertions say. Facts of one text share
# their metadata when one is split.
_TAKE_METADATA = f"""
UPDATE pgmemory.facts f SET metadata = (
    SELECT coalesce(jsonb_object_agg(key, value) FILTER (WHERE value IS NOT NULL), '{{}}') FROM (
        SELECT key, CASE WHEN %(metadata)s::jsonb -> key IS DISTINCT FROM value THEN value ELSE (
            SELECT a.metadata -> key FROM {_OF_FACT} AND a.metadata ? key ORDER BY a.created_at DESC LIMIT 1) END
        FROM jsonb_each(f.metadata)) kept (key, value))
WHERE {_FACTS} AND f.content = (SELECT content FROM pgmemory.facts WHERE namespace = %(namespace)s AND id = %(of)s)"""
_GIVEN_METADATA = f"""
SELECT DISTINCT a.metadata::text FROM pgmemory.assertions a WHERE {_ASSERTIONS} AND a.metadata <> '{{}}'"""
# With nothing left that `replaces` joined, its facts go with their owner's others of that text again.
_UNCHAIN = f"""
UPDATE pgmemory.facts f SET chain_id = NULL WHERE {_FACTS} AND f.chain_id IS NOT NULL AND (
    SELECT min(f.content) = max(f.content) AND max(f.key) IS NULL FROM pgmemory.facts f WHERE {_FACTS})
RETURNING {FACT_COLUMNS}"""
_DELETE_UNSAID = f"""
DELETE FROM pgmemory.facts f WHERE {_FACTS} AND {{}} AND NOT EXISTS (
    SELECT FROM {_OF_FACT} AND NOT a.ends AND a.id NOT IN (SELECT unnest(%(said)b::text[])) OFFSET 0)
RETURNING f.id"""
# The fact before it then ends where no other begins, which _rechain leaves as it is.
_BEGIN_LATER = f"""
UPDATE pgmemory.facts f SET valid_from = (SELECT min(a.said_at) FROM {_OF_FACT} AND NOT a.ends)
WHERE f.namespace = %(namespace)s AND f.id = %(id)s"""
_STATED = f"""
SELECT f.chain_id, a.lasts_until FROM pgmemory.facts f JOIN pgmemory.assertions a ON a.fact_id = f.id
WHERE f.namespace = %(namespace)s AND f.id = %(id)s AND {_SAID} AND NOT a.ends"""
_SINCE = "a.namespace = %(namespace)s AND a.fact_id = %(id)s AND a.said_at > %(since)s"
_SAID_SINCE = f"""
SELECT FROM pgmemory.assertions a JOIN pgmemory.facts f ON f.namespace = a.namespace AND f.id = a.fact_id
WHERE {_SINCE} AND NOT a.ends AND f.key IS NULL AND f.chain_id IS NULL"""
_PART = f"UPDATE pgmemory.assertions a SET fact_id = %(copy)s WHERE {_SINCE}"
_REINSTATE = """
UPDATE pgmemory.facts SET pinned = pinned OR %(pinned)s, chain_id = coalesce(chain_id, %(chain)s)
WHERE namespace = %(namespace)s AND id = %(id)s
  AND (pinned < %(pinned)s OR chain_id IS NULL AND %(chain)s::text IS NOT NULL)"""
_ENDED_BY = f"""
SELECT a.id, m.thread_id, m.id FROM pgmemory.assertions a LEFT JOIN LATERAL (
    SELECT * FROM pgmemory.messages m WHERE {IS_SOURCE} AND m.expires_at IS NULL OFFSET 0) m ON true
WHERE {_ASSERTIONS} AND a.said_at = %(ended_at)s AND (a.ends OR a.fact_id <> %(id)s)
ORDER BY a.source_seq, a.created_at LIMIT 1"""


class Chains:
    """Changes to facts' chains, within one transaction. Each holds the facts' owners until that ends."""

    def __init__(self, session: Session, namespace: str) -> None:
        self._session, self._namespace = session, namespace
        self._held: set[FactOwner] = set()
        self._holds_all = False

    def hold(self, owners: Iterable[FactOwner]) -> None:
        """Name all the owners at once, which locks them in order."""
        if self._holds_all or not (new := set(owners) - self._held):
            return
        self._held |= new
        self._holds_all = len(self._held) > holding.MOST_OWNERS
        if self._holds_all:
            holding.hold_namespace(self._session, self._namespace)
        else:
            holding.hold(self._session, self._namespace, new)

    def end(self, fact: Fact, source: Message | None, at: datetime | None = None) -> bool:
        """Assert that the fact ended, by default when the source was said. False if that is before it began."""
        params = self._open(fact)
        if fact.id not in params["members"]:
            raise NotFound(f"there is no fact {fact.id!r} to end; it has just been forgotten")
        said_at = at or min(source.created_at if source else params["now"], params["now"])
        if said_at < fact.valid_from:
            return False
        params |= {
            "new_id": new_id(),
            "said_at": said_at,
            "source_thread": source and source.thread_id,
            "source_message": source and source.id,
            "source_seq": source and source.seq,
            "source_user": source and source.user_id,
            "author": fact.space_id and source and source.user_id,
        }
        self._session.change(_ASSERT_END, params)
        self._session.read(_RECHAIN, params)
        return True

    def forget(self, fact: Fact, *, restore: bool) -> bool:
        params = self._open(fact, fact.valid_from)
        if fact.id not in params["members"]:
            return False
        if restore or fact.valid_from > params["now"]:  # a scheduled fact has superseded nothing yet
            self._retract(f"{_ASSERTIONS} AND a.fact_id = %(id)s", self._open(fact))
        else:
            self._session.change(f"DELETE FROM pgmemory.facts f WHERE {_FACTS} AND f.id = %(id)s", params)
        forget_errors(self._session, self._namespace, {FactOwner.of(fact)})
        return True

    def recompute(self, fact: Fact) -> None:
        self._session.read(_RECHAIN, self._open(fact))

    def retract(self, said: Sequence[Said], *, may_return: bool = False) -> None:
        """As if these had never been said: what they superseded or ended holds again.

        If they `may_return`, what they joined stays a chain, apart from later facts of the same text.
        """
        # A fact with no key and no chain has superseded nothing.
        deleted = self._delete_unsaid(said, "f.key IS NULL AND f.chain_id IS NULL")
        for _, params in self._opened([each for each in said if each.fact_id not in deleted], by_chain=True):
            self._retract(_SAID, params, unchain=not may_return)
        forget_errors(self._session, self._namespace, owners_of(said))

    def drop(self, said: Sequence[Said]) -> int:
        """Delete these assertions, and count the facts that go with them. What they ended stays ended."""
        deleted = self._delete_unsaid(said, "true")
        for _, params in self._opened([each for each in said if each.fact_id not in deleted]):
            self._unsay(f"{_SAID} AND a.fact_id = %(id)s", params)
            self._session.change(_BEGIN_LATER, params)
            self._session.read(_RECHAIN, params)
        forget_errors(self._session, self._namespace, owners_of(said))
        return len(deleted)

    def as_former(self, said: Sequence[Said]) -> Iterator[tuple[Said, Former]]:
        """Each of these that states a fact, with what `reinstate` needs."""
        ids = {each.id for each in said}
        for each in said:
            for fact, params in self._opened([each]):
                for chain_id, lasts_until in self._session.read(_STATED, params):
                    was = Former(digest(fact.content), False, fact.pinned, chain_id, lasts_until)
                    found = (
                        self._session.read(_ENDED_BY, params | {"ended_at": fact.valid_to})
                        if fact.valid_to
                        else []
                    )
                    ender, thread_id, message_id = found[0] if found else (None, None, None)
                    if ender not in ids:
                        was = was._replace(ended_at=fact.valid_to, thread_id=thread_id, message_id=message_id)
                    yield each, was

    def reinstate(self, fact: Fact, was: Former) -> None:
        """Give a fact that has been learned again its pin, and its place in its chain."""
        params = self._open(fact) | {"pinned": was.pinned, "chain": was.chain_id}
        if (
            was.chain_id
            and was.ended_at
            and self._session.read(_SAID_SINCE, params | {"since": was.ended_at})
        ):
            # Its words were said again after it had been replaced. In the chain, they would end its successor.
            [(copy,)] = self._session.write(
                "SELECT pgmemory._copy_fact(%(namespace)s, %(id)s, 'infinity')", params
            )
            self._session.change(_PART, params | {"since": was.ended_at, "copy": copy})
            self._session.read(_RECHAIN, params | {"members": [copy]})
        if self._session.change(_REINSTATE, params):
            self.recompute(fact)

    def _retract(self, which: str, params: dict[str, Any], *, unchain: bool = True) -> None:
        """Delete these assertions, and reopen what they had ended."""
        self._session.change(_REOPEN, params | {"times": self._unsay(which, params)})
        self._session.read(_RECHAIN, params)
        for row in self._session.write(_UNCHAIN, params)[:1] if unchain else ():
            self.recompute(read_fact(row))

    def _unsay(self, which: str, params: dict[str, Any]) -> list[datetime]:
        """Delete these assertions, with the metadata that they gave. Gives their times."""
        deleted = self._session.write(_UNSAY.format(which), params)
        for fact_id, metadata in {(fact_id, metadata) for fact_id, _, metadata in deleted if metadata}:
            self._session.change(_TAKE_METADATA, params | {"of": fact_id, "metadata": metadata})
        return [said_at for _, said_at, _ in deleted]

    def follow_expiry(self, said: Sequence[Said], expires_at: datetime | None) -> None:
        statement = f"UPDATE pgmemory.assertions a SET source_expires_at = %(expires_at)s WHERE {_SAID}"
        for _, params in self._opened(said):
            self._session.change(statement, params | {"expires_at": expires_at})
            self._session.read(_RECHAIN, params)

    def hand_over(self, said: Sequence[Said], new_user: str | None) -> None:
        """Give a new user the facts that are their sources' user's. Assertions from other messages stay behind."""
        session, sources = self._session, {each.id: each for each in said}
        self.hold([*owners_of(said), FactOwner(new_user)] if said else [])
        for fact, params in self._opened(said):
            source = sources[params["said"][0]]
            params |= {"new_user": new_user, "thread_id": source.thread_id}
            if fact.space_id is not None:
                author = f"{_SAID} AND a.author_id IS NOT DISTINCT FROM a.source_user_id"
                session.change(
                    f"UPDATE pgmemory.assertions a SET author_id = %(new_user)s WHERE {author}", params
                )
            elif fact.user_id == source.user_id:
                params["members"] = self._move(fact.id, params, "a.id = ANY(%(said)b::text[])")
            session.change(
                f"UPDATE pgmemory.assertions a SET source_user_id = %(new_user)s WHERE {_SAID}", params
            )
            session.read(_RECHAIN, params)

    def hand_over_visit(self, thread_id: str, user_id: str) -> None:
        """Give the user every fact of a visitor's thread, with or without a source."""
        this = {"namespace": self._namespace, "visit": thread_id}
        while found := self._session.read(_OF_VISIT, this):
            self.hold([FactOwner(user_id), FactOwner(visit=thread_id)])
            fact = read_fact(found[0])
            params = self._open(fact) | {"new_user": user_id, "thread_id": thread_id}
            params["members"] = self._move(fact.id, params, "true")
            self._session.read(_RECHAIN, params)

    def _move(self, fact_id: str, params: dict[str, Any], moving: str) -> list[str]:
        """Move the fact to the new user, with the assertions `moving`. A copy keeps the rest.

        Gives the old chain's members.
        """
        session, this = self._session, "namespace = %(namespace)s AND id = %(fact_id)s"
        params = params | {"fact_id": fact_id}
        [row] = session.read(f"SELECT {FACT_COLUMNS} FROM pgmemory.facts f WHERE {this}", params)
        moved = replace(read_fact(row), user_id=params["new_user"], visitor_thread_id=None)
        begun = (
            f"SELECT FROM pgmemory.facts f WHERE {_FACTS} AND f.id <> %(fact_id)s AND f.valid_from = %(ends)s"
        )
        params["ends"] = moved.valid_to
        # The moved fact keeps its valid_to only if no successor explains it, as when the successor was forgotten.
        params["own_end"] = None if session.read(begun, params) else moved.valid_to
        session.change(
            f"UPDATE pgmemory.facts SET valid_to = coalesce(%(own_end)s::timestamptz, 'infinity') WHERE {this}",
            params,
        )
        [(copy,)] = session.write(
            "SELECT pgmemory._copy_fact(%(namespace)s, %(fact_id)s, %(ends)s::timestamptz)", params
        )
        session.change(
            f"""UPDATE pgmemory.assertions a SET fact_id = %(copy)s
            WHERE a.namespace = %(namespace)s AND a.fact_id = %(fact_id)s
              AND ({moving}) IS NOT TRUE""",
            params | {"copy": copy},
        )
        both = params | {"members": [fact_id, copy], "of": fact_id}
        for (metadata,) in session.read(_GIVEN_METADATA, both):
            session.change(_TAKE_METADATA, both | {"metadata": metadata})
        mine = """UPDATE pgmemory.assertions SET source_user_id = %(new_user)s
            WHERE namespace = %(namespace)s AND fact_id = %(fact_id)s AND source_thread_id = %(thread_id)s"""
        session.change(mine, params)
        self.hold([FactOwner.of(moved)])
        session.change(
            f"UPDATE pgmemory.facts SET user_id = %(new_user)s, visitor_thread_id = NULL WHERE {this}", params
        )
        self.recompute(moved)
        return [copy if each == fact_id else each for each in params["members"]]

    def _opened(
        self, said: Sequence[Said], *, by_chain: bool = False
    ) -> Iterator[tuple[Fact, dict[str, Any]]]:
        """Each fact that has some of these assertions, with its chain open and their ids in `said`.

        With `by_chain`, one fact stands for its chain, and `said` has the ids of them all.
        """
        self.hold(owners_of(said))
        by_fact = defaultdict(list)
        for each in said:
            by_fact[each.fact_id].append(each.id)
        for fact_id in list(by_fact):
            ids = by_fact.pop(fact_id, [])
            found = self._session.read(_ASSERTED, {"namespace": self._namespace, "said": ids}) if ids else []
            for fact in map(read_fact, found):
                params = self._open(fact)
                others = [
                    each for member in params["members"] if by_chain for each in by_fact.pop(member, [])
                ]
                yield fact, params | {"said": [*ids, *others]}

    def _delete_unsaid(self, said: Sequence[Said], condition: str) -> set[str]:
        """Delete, in one statement, the facts `f` that pass the condition and that only these assertions state."""
        if not said:
            return set()
        self.hold(owners_of(said))
        params: dict[str, Any] = {"namespace": self._namespace, "said": [each.id for each in said]}
        params["members"] = [row[0] for row in self._session.read(_ASSERTED, params)]
        return {fact_id for (fact_id,) in self._session.write(_DELETE_UNSAID.format(condition), params)}

    def _open(self, fact: Fact, since: datetime = _EVER) -> dict[str, Any]:
        self.hold([FactOwner.of(fact)])
        params: dict[str, Any] = {
            "namespace": self._namespace,
            "owner": fact.user_id,
            "space": fact.space_id,
            "visit": fact.visitor_thread_id,
            "agent_id": fact.agent_id,
            "application_id": fact.application_id,
            "keys": [] if fact.key is None else [fact.key],
            "id": fact.id,
            "since": since,
        }
        [(members, now)] = self._session.write(_OPEN, params)
        return params | {"members": members, "now": now}
