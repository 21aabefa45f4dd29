"""Adding and taking back assertions. The function pgmemory._rechain then computes the facts from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from pgmemory.db.session import Session
from pgmemory.errors import InvalidInput, NotFound
from pgmemory.models import json_values
from pgmemory.models.message import Message, new_id
from pgmemory.models.results import Fact
from pgmemory.queries import fragments
from pgmemory.queries.facts import FACT_COLUMNS, read_fact

_EVER = datetime.min.replace(tzinfo=UTC) + timedelta(days=1)
_FACTS = "f.namespace = %(namespace)s AND f.id = ANY(%(members)b::text[])"
_ASSERTIONS = "a.namespace = %(namespace)s AND a.fact_id = ANY(%(members)b::text[])"

_OPEN = """
SELECT pgmemory._open_chain(%(namespace)s, %(owner)s, %(agent_id)s, %(application_id)s, %(keys)s::text[],
                            %(texts)s::text[], least(%(since)s::timestamptz, clock_timestamp())),
       clock_timestamp()"""
_RECHAIN = "SELECT pgmemory._rechain(%(namespace)s, %(members)b::text[])"

# With the time and the source left out, a repeat cannot be told from the same thing said again.
_MEMBERS = f"""
SELECT f.chain_id, f.key IS NOT DISTINCT FROM %(key)s AND f.content = %(content)s AND EXISTS (
           SELECT FROM pgmemory.assertions a WHERE a.namespace = %(namespace)s AND a.fact_id = f.id AND NOT a.ends
             AND (a.source_thread_id, a.source_message_id) IS NOT DISTINCT FROM (%(source_thread)s, %(source_message)s)
             AND coalesce(a.said_at = %(valid_from)s, a.source_message_id IS NOT NULL)),
       {FACT_COLUMNS}
FROM pgmemory.facts f WHERE {_FACTS} ORDER BY f.valid_from, f.valid_to"""

# It has no interval until _rechain gives it one. 'infinity' keeps it out of the index of open facts meanwhile.
_INSERT = """
INSERT INTO pgmemory.facts (
    namespace, id, user_id, agent_id, application_id, key, content, metadata, pinned, valid_from, valid_to, language,
    needs_vector)
VALUES (%(namespace)s, %(fact_id)s, %(owner)s, %(agent_id)s, %(application_id)s, %(key)s, %(content)s, %(metadata)s,
    %(pinned)s, %(said_at)s, 'infinity', %(language)s, %(needs_vector)s)"""
_JOIN = f"""
UPDATE pgmemory.facts f SET chain_id = %(chain_id)s WHERE {_FACTS} AND f.chain_id IS DISTINCT FROM %(chain_id)s"""
_END = """
UPDATE pgmemory.facts SET valid_to = %(said_at)s
WHERE namespace = %(namespace)s AND id = %(replaced)s AND coalesce(valid_to > %(said_at)s, true)"""
_ASSERT = """
INSERT INTO pgmemory.assertions (namespace, fact_id, id, said_at, lasts_until, source_thread_id, source_message_id,
    source_seq, source_user_id, source_expires_at, created_at)
VALUES (%(namespace)s, %(fact_id)s, %(id)s, %(said_at)s, %(lasts_until)s, %(source_thread)s, %(source_message)s,
    %(source_seq)s, %(source_user)s, %(source_expiry)s, %(now)s)"""
_ASSERT_END = """
INSERT INTO pgmemory.assertions (
    namespace, fact_id, id, said_at, source_thread_id, source_message_id, source_seq, source_user_id, created_at, ends)
VALUES (%(namespace)s, %(fact_id)s, %(id)s, %(said_at)s, %(source_thread)s, %(source_message)s, %(source_seq)s,
    %(source_user)s, %(now)s, true)"""
_REPEAT = """
UPDATE pgmemory.assertions a SET lasts_until = CASE WHEN a.lasts_until < %(lasts_until)s THEN %(lasts_until)s
                                                    WHEN %(lasts_until)s::timestamptz IS NOT NULL THEN a.lasts_until END
WHERE a.namespace = %(namespace)s AND a.fact_id = %(fact_id)s AND NOT a.ends
  AND (a.source_thread_id, a.source_message_id) IS NOT DISTINCT FROM (%(source_thread)s, %(source_message)s)
  AND coalesce(a.said_at = %(valid_from)s, true)
RETURNING a.id"""
_HOLDER = f"""
SELECT {FACT_COLUMNS} FROM pgmemory.facts f WHERE {_FACTS}
  AND EXISTS (SELECT FROM pgmemory.assertions a
              WHERE a.namespace = %(namespace)s AND a.fact_id = f.id AND a.id = %(id)s)"""
_AMEND = """
UPDATE pgmemory.facts SET metadata = %(metadata)s, pinned = %(pinned)s
WHERE namespace = %(namespace)s AND id = %(fact_id)s"""

# A thread's id can be used again, by another user.
_FROM_SOURCE = """{0}.namespace = %(namespace)s AND {0}.source_thread_id = %(thread_id)s
    AND {0}.source_message_id = ANY(%(ids)b::text[]) AND {0}.source_user_id IS NOT DISTINCT FROM %(source_user)s"""
_DERIVED = f"""
SELECT {FACT_COLUMNS} FROM pgmemory.facts f WHERE f.namespace = %(namespace)s AND f.id = ANY(ARRAY(
    SELECT a.fact_id FROM pgmemory.assertions a WHERE {_FROM_SOURCE.format("a")}
    UNION SELECT f.id FROM pgmemory.facts f WHERE {_FROM_SOURCE.format("f")}))
ORDER BY f.user_id, f.key, f.id"""
_OF_SOURCE = f"{_ASSERTIONS} AND {_FROM_SOURCE.format('a')}"


@dataclass(frozen=True, kw_only=True)
class Statement:
    """The checked arguments of `remember`."""

    content: str
    user_id: str | None
    agent_id: str | None
    application_id: str | None
    key: str | None
    valid_from: datetime | None
    metadata: dict[str, Any]
    source: Message | None
    ttl: timedelta | None
    pinned: bool | None
    replaces: Fact | None


class Chains:
    """Within one transaction."""

    def __init__(self, session: Session, namespace: str) -> None:
        self._session, self._namespace = session, namespace

    def add(self, said: Statement, *, is_embedded: bool) -> Fact:
        """The fact that this assertion is part of, which a later one may have superseded already."""
        session, source, replaces = self._session, said.source, said.replaces
        since = _EVER if replaces else said.valid_from or (source.created_at if source else None)
        params = self._open(said, replaces, since)
        if replaces and replaces.id not in params["members"]:
            raise NotFound(f"there is no fact {replaces.id!r} to replace; it has just been forgotten")
        now = params["now"]
        # A message's time is by its client's clock, which may be ahead of the server's.
        said_at = said.valid_from or min(source.created_at if source else now, now)
        if replaces and not said.valid_from and replaces.valid_from > now:
            said_at = replaces.valid_from  # it takes the place of what was scheduled
        if source and source.expires_at and said_at > now and source.expires_at <= said_at:
            raise InvalidInput(
                "the fact's source expires before valid_from, so it would never hold; leave out source"
            )
        params |= {
            "id": new_id(),
            "needs_vector": not is_embedded,
            "key": said.key,
            "content": said.content,
            "valid_from": said.valid_from,
            "said_at": said_at,
            "lasts_until": said.ttl and max(now, said_at) + said.ttl,
            "source_thread": source and source.thread_id,
            "source_message": source and source.id,
            "source_seq": source and source.seq,
            "source_user": source and source.user_id,
            "source_expiry": source and source.expires_at,
        }
        found = session.read(_MEMBERS, params) if params["members"] else []
        facts = [read_fact(row[2:]) for row in found]
        rivals = (fact for fact in facts if not _differ_in_key(fact, said))
        holding = next(
            (f for f in rivals if f.valid_from <= said_at and (not f.valid_to or said_at < f.valid_to)), None
        )
        if holding and holding.expires_at and holding.expires_at <= max(now, said_at):
            holding = None

        if repeated := next((fact for fact, row in zip(facts, found, strict=True) if row[1]), None):
            params["id"] = session.write(_REPEAT, params | {"fact_id": repeated.id})[0][0]
        elif holding and (holding.key, holding.content) == (said.key, said.content):
            session.change(_ASSERT, params | {"fact_id": holding.id})
        else:
            params |= {"fact_id": params["id"], "members": [*params["members"], params["id"]]}
            [(params["language"],)] = session.read(f"SELECT {fragments.LANGUAGE}", params)
            pinned = (
                any(fact and fact.pinned for fact in (holding, replaces))
                if said.pinned is None
                else said.pinned
            )
            session.change(
                _INSERT, params | {"metadata": json_values.dump_jsonb(said.metadata), "pinned": pinned}
            )
            session.change(_ASSERT, params)
        if chain_id := min(filter(None, (row[0] for row in found)), default=replaces and replaces.id):
            session.change(_JOIN, params | {"chain_id": chain_id})
        if replaces and _differ_in_key(replaces, said) and replaces.valid_from <= said_at:
            session.change(_END, params | {"replaced": replaces.id})
        session.read(_RECHAIN, params)
        return self._amended(read_fact(session.read(_HOLDER, params)[0]), said)

    def end(self, fact: Fact, source: Message) -> bool:
        """The source says that the fact no longer holds. False if that is old news."""
        params = self._open(fact, None, _EVER)
        if fact.id not in params["members"]:
            raise NotFound(f"there is no fact {fact.id!r} to end; it has just been forgotten")
        if (said_at := min(source.created_at, params["now"])) < fact.valid_from:
            return False
        params |= {"id": new_id(), "fact_id": fact.id, "said_at": said_at, "source_thread": source.thread_id}
        params |= {"source_message": source.id, "source_seq": source.seq, "source_user": source.user_id}
        self._session.change(_ASSERT_END, params)
        self._session.read(_RECHAIN, params)
        return True

    def forget(self, fact: Fact, *, restore: bool) -> bool:
        params: dict[str, Any] = self._open(fact, None, fact.valid_from) | {"id": fact.id}
        if fact.id not in params["members"]:
            return False
        if restore or fact.valid_from > params["now"]:  # a scheduled fact has superseded nothing yet
            self._retract(f"{_ASSERTIONS} AND a.fact_id = %(id)s", params)
        else:
            self._session.change(f"DELETE FROM pgmemory.facts f WHERE {_FACTS} AND f.id = %(id)s", params)
        return True

    def recompute(self, fact: Fact) -> None:
        self._session.read(_RECHAIN, self._open(fact, None, _EVER))

    def take_back(self, thread_id: str, ids: Sequence[str], source_user: str | None) -> None:
        """As if these messages had never been said: what they superseded holds again."""
        for _, params in self._derived(thread_id, ids, source_user):
            self._retract(_OF_SOURCE, params)

    def _retract(self, which: str, params: dict[str, Any]) -> None:
        """Delete these assertions, and reopen what they had ended."""
        session = self._session
        times = session.write(f"DELETE FROM pgmemory.assertions a WHERE {which} RETURNING a.said_at", params)
        reopen = f"""
            UPDATE pgmemory.facts f SET valid_to = 'infinity'
            WHERE {_FACTS} AND f.valid_to = ANY(%(times)s::timestamptz[])"""
        session.change(reopen, params | {"times": [time for (time,) in times]})
        session.read(_RECHAIN, params)

    def follow_expiry(self, old: Message, expires_at: datetime | None) -> None:
        # A fact from version 0.1 has its source's expiry as its own.
        statement = f"""
            UPDATE pgmemory.assertions a SET source_expires_at = %(new)s, lasts_until = nullif(lasts_until, %(old)s)
            WHERE {_OF_SOURCE}"""
        for _, params in self._derived(str(old.thread_id), [old.id], old.user_id):
            self._session.change(statement, params | {"old": old.expires_at, "new": expires_at})
            self._session.read(_RECHAIN, params)

    def hand_over(
        self, thread_id: str, ids: Sequence[str], old_user: str | None, new_user: str | None
    ) -> None:
        """What came from these messages, and was their user's, becomes the new user's. Other sources stay behind."""
        session = self._session
        for fact, params in self._derived(thread_id, ids, old_user):
            params |= {"new_user": new_user}
            moving = session.read(
                f"SELECT DISTINCT a.fact_id FROM pgmemory.assertions a WHERE {_OF_SOURCE}", params
            )
            for (fact_id,) in moving if fact.user_id == old_user else []:
                params["members"] = self._move(fact_id, params)
            renamed = f"UPDATE pgmemory.assertions a SET source_user_id = %(new_user)s WHERE {_OF_SOURCE}"
            session.change(renamed, params)
            session.read(_RECHAIN, params)

    def _move(self, fact_id: str, params: dict[str, Any]) -> list[str]:
        """The row moves, and a copy keeps its place and its other assertions. Gives the old chain's members."""
        session, this = self._session, "namespace = %(namespace)s AND id = %(fact_id)s"
        params = params | {"fact_id": fact_id}
        [row] = session.read(f"SELECT {FACT_COLUMNS} FROM pgmemory.facts f WHERE {this}", params)
        moved = replace(read_fact(row), user_id=params["new_user"])
        theirs = self._open(moved, None, _EVER)
        begun = (
            f"SELECT FROM pgmemory.facts f WHERE {_FACTS} AND f.id <> %(fact_id)s AND f.valid_from = %(ends)s"
        )
        params["ends"] = moved.valid_to
        # Its end goes with it only if its successor was forgotten.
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
              AND ({_FROM_SOURCE.format("a")}) IS NOT TRUE""",
            params | {"copy": copy},
        )
        mine = """UPDATE pgmemory.assertions SET source_user_id = %(new_user)s
            WHERE namespace = %(namespace)s AND fact_id = %(fact_id)s"""
        session.change(mine, params)
        session.change(f"UPDATE pgmemory.facts SET user_id = %(new_user)s WHERE {this}", params)
        session.read(_RECHAIN, theirs | {"members": [*theirs["members"], fact_id]})
        return [copy if each == fact_id else each for each in params["members"]]

    def _derived(
        self, thread_id: str, ids: Sequence[str], source_user: str | None
    ) -> Iterator[tuple[Fact, dict[str, Any]]]:
        """Each fact that came from these messages, with its chain open."""
        source = {
            "namespace": self._namespace,
            "thread_id": thread_id,
            "ids": list(ids),
            "source_user": source_user,
        }
        for row in self._session.read(_DERIVED, source):
            fact = read_fact(row)
            yield fact, self._open(fact, None, _EVER) | source

    def _open(self, first: Fact | Statement, second: Fact | None, since: datetime | None) -> dict[str, Any]:
        both = [each for each in (first, second) if each]
        params: dict[str, Any] = {
            "namespace": self._namespace,
            "owner": first.user_id,
            "agent_id": first.agent_id,
            "application_id": first.application_id,
            "keys": [each.key for each in both if each.key is not None],
            "texts": [each.content for each in both if each.key is None],
            "since": since,
        }
        [(members, now)] = self._session.write(_OPEN, params)
        return params | {"members": members, "now": now}

    def _amended(self, fact: Fact, said: Statement) -> Fact:
        """Said again, it takes any new metadata, and is pinned or not if that is asked."""
        pinned = fact.pinned if said.pinned is None else said.pinned
        amended = replace(fact, metadata=fact.metadata | said.metadata, pinned=pinned)
        metadata = json_values.dump_jsonb(amended.metadata, "the metadata, with what the fact had already,")
        if amended != fact:
            params = {
                "namespace": self._namespace,
                "fact_id": fact.id,
                "metadata": metadata,
                "pinned": pinned,
            }
            self._session.change(_AMEND, params)
        return amended


def _differ_in_key(fact: Fact, said: Statement) -> bool:
    return None not in (fact.key, said.key) and fact.key != said.key
