"""Taking back and moving assertions. The function pgmemory._rechain then computes the facts from them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from pgmemory.db.session import Session
from pgmemory.errors import NotFound
from pgmemory.models.message import Message, new_id
from pgmemory.models.results import Fact
from pgmemory.queries.facts.facts import FACT_COLUMNS, read_fact

_EVER = datetime.min.replace(tzinfo=UTC) + timedelta(days=1)
_FACTS = "f.namespace = %(namespace)s AND f.id = ANY(%(members)b::text[])"
_ASSERTIONS = "a.namespace = %(namespace)s AND a.fact_id = ANY(%(members)b::text[])"

_OPEN = """
SELECT pgmemory._open_chain(%(namespace)s, %(owner)s, %(space)s, %(visit)s, %(agent_id)s, %(application_id)s,
                            %(keys)s::text[], %(texts)s::text[],
                            least(%(since)s::timestamptz, clock_timestamp())),
       clock_timestamp()"""
_RECHAIN = "SELECT pgmemory._rechain(%(namespace)s, %(members)b::text[])"

_ASSERT_END = """
INSERT INTO pgmemory.assertions (
    namespace, fact_id, id, said_at, source_thread_id, source_message_id, source_seq, source_user_id, created_at, ends,
    author_id)
VALUES (%(namespace)s, %(fact_id)s, %(id)s, %(said_at)s, %(source_thread)s, %(source_message)s, %(source_seq)s,
    %(source_user)s, %(now)s, true, %(author)s)"""

# It compares the user too, because another user can reuse the id of a deleted thread.
_FROM_SOURCE = """{0}.namespace = %(namespace)s AND {0}.source_thread_id = %(thread_id)s
    AND {0}.source_message_id = ANY(%(ids)b::text[]) AND {0}.source_user_id IS NOT DISTINCT FROM %(source_user)s"""
_DERIVED = f"""
SELECT {FACT_COLUMNS} FROM pgmemory.facts f WHERE f.namespace = %(namespace)s AND f.id = ANY(ARRAY(
    SELECT a.fact_id FROM pgmemory.assertions a WHERE {_FROM_SOURCE.format("a")}
    UNION SELECT f.id FROM pgmemory.facts f WHERE {_FROM_SOURCE.format("f")}))
ORDER BY f.user_id, f.key, f.id"""
_OF_VISIT = f"""
SELECT {FACT_COLUMNS} FROM pgmemory.facts f WHERE f.namespace = %(namespace)s AND f.visitor_thread_id = %(visit)s
ORDER BY f.valid_from, f.id LIMIT 1"""
# The assertion `a`, of a space's fact, is the words of %(user_id)s.
AUTHORED = "(a.author_id = %(user_id)s OR a.source_user_id = %(user_id)s)"
_BY_AUTHOR = f"""
SELECT {FACT_COLUMNS} FROM pgmemory.facts f WHERE f.namespace = %(namespace)s AND f.space_id IS NOT NULL AND (
    f.source_user_id = %(user_id)s
    OR f.id IN (SELECT a.fact_id FROM pgmemory.assertions a WHERE a.namespace = %(namespace)s AND {AUTHORED}))
ORDER BY f.space_id, f.key, f.id"""
_OF_SOURCE = f"{_ASSERTIONS} AND {_FROM_SOURCE.format('a')}"


class Chains:
    """Changes to facts' chains, within one transaction."""

    def __init__(self, session: Session, namespace: str) -> None:
        self._session, self._namespace = session, namespace

    def end(self, fact: Fact, source: Message) -> bool:
        """Assert that the fact ended when the source was said. False if the source is older than the fact."""
        params = self._open(fact)
        if fact.id not in params["members"]:
            raise NotFound(f"there is no fact {fact.id!r} to end; it has just been forgotten")
        if (said_at := min(source.created_at, params["now"])) < fact.valid_from:
            return False
        params |= {"id": new_id(), "fact_id": fact.id, "said_at": said_at, "source_thread": source.thread_id}
        params |= {"source_message": source.id, "source_seq": source.seq, "source_user": source.user_id}
        self._session.change(_ASSERT_END, params | {"author": fact.space_id and source.user_id})
        self._session.read(_RECHAIN, params)
        return True

    def forget(self, fact: Fact, *, restore: bool) -> bool:
        params: dict[str, Any] = self._open(fact, fact.valid_from) | {"id": fact.id}
        if fact.id not in params["members"]:
            return False
        if restore or fact.valid_from > params["now"]:  # a scheduled fact has superseded nothing yet
            self._retract(f"{_ASSERTIONS} AND a.fact_id = %(id)s", params)
        else:
            self._session.change(f"DELETE FROM pgmemory.facts f WHERE {_FACTS} AND f.id = %(id)s", params)
        return True

    def recompute(self, fact: Fact) -> None:
        self._session.read(_RECHAIN, self._open(fact))

    def take_back(self, thread_id: str, ids: Sequence[str], source_user: str | None) -> list[Fact]:
        """As if these messages had never been said: what they superseded holds again. Gives their facts."""
        facts = []
        for fact, params in self._derived(thread_id, ids, source_user):
            self._retract(_OF_SOURCE, params)
            facts.append(fact)
        return facts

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
        statement = f"UPDATE pgmemory.assertions a SET source_expires_at = %(expires_at)s WHERE {_OF_SOURCE}"
        for _, params in self._derived(str(old.thread_id), [old.id], old.user_id):
            self._session.change(statement, params | {"expires_at": expires_at})
            self._session.read(_RECHAIN, params)

    def hand_over(
        self, thread_id: str, ids: Sequence[str], old_user: str | None, new_user: str | None
    ) -> None:
        """Give the new user the old user's facts from these messages. Assertions from other messages stay behind."""
        session = self._session
        for fact, params in self._derived(thread_id, ids, old_user):
            params |= {"new_user": new_user}
            moving = session.read(
                f"SELECT DISTINCT a.fact_id FROM pgmemory.assertions a WHERE {_OF_SOURCE}", params
            )
            for (fact_id,) in moving if fact.user_id == old_user and fact.space_id is None else []:
                params["members"] = self._move(fact_id, params, _FROM_SOURCE.format("a"))
            renamed = f"UPDATE pgmemory.assertions a SET source_user_id = %(new_user)s WHERE {_OF_SOURCE}"
            if fact.space_id is not None:
                author = f"{_OF_SOURCE} AND a.author_id IS NOT DISTINCT FROM a.source_user_id"
                session.change(
                    f"UPDATE pgmemory.assertions a SET author_id = %(new_user)s WHERE {author}", params
                )
            session.change(renamed, params)
            session.read(_RECHAIN, params)

    def hand_over_visit(self, thread_id: str, user_id: str) -> None:
        """Give the user every fact of a visitor's thread, with or without a source."""
        this = {"namespace": self._namespace, "visit": thread_id}
        while found := self._session.read(_OF_VISIT, this):
            fact = read_fact(found[0])
            params = self._open(fact) | {"new_user": user_id, "thread_id": thread_id}
            params["members"] = self._move(fact.id, params, "true")
            self._session.read(_RECHAIN, params)

    def erase_author(self, user_id: str) -> int:
        """Delete what the user asserted in spaces, and count the facts that go with it. No older fact revives."""
        deleted = 0
        for row in self._session.read(_BY_AUTHOR, {"namespace": self._namespace, "user_id": user_id}):
            params = self._open(fact := read_fact(row)) | {"user_id": user_id, "id": fact.id}
            own = (
                f"DELETE FROM pgmemory.assertions a WHERE {_ASSERTIONS} AND a.fact_id = %(id)s AND {AUTHORED}"
            )
            self._session.change(own, params)
            left = (
                f"SELECT FROM pgmemory.assertions a WHERE {_ASSERTIONS} AND a.fact_id = %(id)s AND NOT a.ends"
            )
            if self._session.read(left, params):
                self._session.read(_RECHAIN, params)
            else:
                deleted += self._session.change(
                    f"DELETE FROM pgmemory.facts f WHERE {_FACTS} AND f.id = %(id)s", params
                )
        return deleted

    def _move(self, fact_id: str, params: dict[str, Any], moving: str) -> list[str]:
        """Move the fact to the new user, with the assertions `moving`. A copy keeps the rest.

        Gives the old chain's members.
        """
        session, this = self._session, "namespace = %(namespace)s AND id = %(fact_id)s"
        params = params | {"fact_id": fact_id}
        [row] = session.read(f"SELECT {FACT_COLUMNS} FROM pgmemory.facts f WHERE {this}", params)
        moved = replace(read_fact(row), user_id=params["new_user"], visitor_thread_id=None)
        new_chain = self._open(moved)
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
        mine = """UPDATE pgmemory.assertions SET source_user_id = %(new_user)s
            WHERE namespace = %(namespace)s AND fact_id = %(fact_id)s AND source_thread_id = %(thread_id)s"""
        session.change(mine, params)
        session.change(
            f"UPDATE pgmemory.facts SET user_id = %(new_user)s, visitor_thread_id = NULL WHERE {this}", params
        )
        session.read(_RECHAIN, new_chain | {"members": [*new_chain["members"], fact_id]})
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
            yield fact, self._open(fact) | source

    def _open(self, fact: Fact, since: datetime = _EVER) -> dict[str, Any]:
        params: dict[str, Any] = {
            "namespace": self._namespace,
            "owner": fact.user_id,
            "space": fact.space_id,
            "visit": fact.visitor_thread_id,
            "agent_id": fact.agent_id,
            "application_id": fact.application_id,
            "keys": [] if fact.key is None else [fact.key],
            "texts": [fact.content] if fact.key is None else [],
            "since": since,
        }
        [(members, now)] = self._session.write(_OPEN, params)
        return params | {"members": members, "now": now}
