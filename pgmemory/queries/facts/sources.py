"""Finding the assertions that came from messages, or from an author. A fact that has none stands for its only one."""

from collections.abc import Iterable
from typing import NamedTuple

from pgmemory.db.session import Params, Session
from pgmemory.queries.base.fragments import live
from pgmemory.queries.facts.holding import FactOwner

# The assertion `a`, of a space's fact, is the words of %(user_id)s.
AUTHORED = "(a.author_id = %(user_id)s OR a.source_user_id = %(user_id)s)"
# The message `m` is the source of `a`.
IS_SOURCE = (
    'm.id = a.source_message_id AND m.namespace = %(namespace)s COLLATE "POSIX" '
    'AND m.thread_id = a.source_thread_id COLLATE "POSIX"'
)

_SOURCE = "a.source_thread_id, a.source_message_id, a.source_user_id"
_BARE = """(
    SELECT namespace, id AS fact_id, id, source_thread_id, source_message_id, source_user_id, created_at,
           source_user_id AS author_id
    FROM pgmemory.facts f WHERE namespace = %(namespace)s) a"""
_IS_BARE = """NOT EXISTS (
    SELECT FROM pgmemory.assertions WHERE namespace = %(namespace)s AND fact_id = a.fact_id OFFSET 0)"""
_ITS_FACT = (
    "LATERAL (SELECT * FROM pgmemory.facts WHERE namespace = %(namespace)s AND id = a.fact_id OFFSET 0) f"
)
_WITH_OWNERS = f"""
SELECT a.id, a.fact_id, f.user_id, f.space_id, f.visitor_thread_id, {_SOURCE} FROM ({{}}) a, {_ITS_FACT}"""
# It compares the user too, because another user can reuse the id of a deleted thread.
# IS TRUE makes the second test a hash lookup, never a join.
_FROM_MESSAGES = f"""
WITH cited AS MATERIALIZED (SELECT m.thread_id, m.id, m.user_id FROM {{}})
SELECT a.id, a.fact_id, {_SOURCE} FROM cited, LATERAL (
    SELECT * FROM pgmemory.assertions
    WHERE namespace = %(namespace)s AND source_thread_id = cited.thread_id AND source_message_id = cited.id
      AND source_user_id IS NOT DISTINCT FROM cited.user_id AND {{}} OFFSET 0) a
UNION ALL
SELECT a.id, a.fact_id, {_SOURCE} FROM {_BARE}
WHERE a.source_thread_id = ANY(ARRAY(SELECT DISTINCT thread_id FROM cited)) AND {_IS_BARE}
  AND ((a.source_thread_id, a.source_message_id, coalesce(a.source_user_id, ''))
       IN (SELECT thread_id, id, coalesce(user_id, '') FROM cited)) IS TRUE"""
_WHERE = f"""
SELECT a.id, a.fact_id, {_SOURCE} FROM pgmemory.assertions a WHERE a.namespace = %(namespace)s AND {{0}}
UNION ALL SELECT a.id, a.fact_id, {_SOURCE} FROM {_BARE} WHERE {{0}} AND {_IS_BARE}"""


class Said(NamedTuple):
    """An assertion, with its source. Its id lasts, while its fact may be split or merged."""

    id: str
    fact_id: str
    owner: FactOwner
    thread_id: str | None
    message_id: str | None
    user_id: str | None


def said_in(session: Session, messages: str, params: Params) -> list[Said]:
    """The assertions from the messages `m` that pass this condition. Lock the messages first."""
    return _read(session, _FROM_MESSAGES.format(f"pgmemory.messages m WHERE {messages}", "true"), params)


def said_where(session: Session, condition: str, params: Params) -> list[Said]:
    """The assertions `a` that pass this condition, whether or not their sources are still stored."""
    return _read(session, _WHERE.format(condition), params)


def owners_of(said: Iterable[Said]) -> set[FactOwner]:
    return {each.owner for each in said}


def _read(session: Session, assertions: str, params: Params) -> list[Said]:
    found = session.read(_WITH_OWNERS.format(assertions), params)
    return [Said(row[0], row[1], FactOwner(*row[2:5]), *row[5:]) for row in found]


def outdated(cited: str, in_reach: str) -> str:
    """A query for (thread_id, id): the messages `m` of `cited` that gave a fact `f` that has ended."""
    return f"""
    SELECT a.source_thread_id, a.source_message_id FROM ({_FROM_MESSAGES.format(cited, "NOT ends")}) a, {_ITS_FACT}
    WHERE {in_reach} AND (f.valid_to <= (SELECT clock_timestamp()) OR NOT {live("f")})"""
