"""The namespaces of a database, and each one's language."""

import threading
from collections.abc import Iterator
from functools import partial
from typing import Any

from pgmemory.db.session import Row, Session
from pgmemory.errors import InvalidInput, logger
from pgmemory.models import checks
from pgmemory.queries.base.bulk import in_batches
from pgmemory.queries.base.fragments import LANGUAGE
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.indexing.embeddings import FACTS, MESSAGES, numbered
from pgmemory.queries.indexing.words import WordStatistics

BATCH = 5000
REINDEX_BATCH = 1000

_STALE = "namespace = %(namespace)s AND stale_words"
# As the tables' triggers compute them.
_LEXEMES = {
    MESSAGES: "pgmemory._message_lexemes(content, tool_calls, language)",
    FACTS: "pgmemory.lexemes(content || coalesce(' ' || key, ''), language)",
}

_LANGUAGES = (
    "SELECT cfgname::text FROM pg_ts_config WHERE cfgnamespace = 'pg_catalog'::regnamespace ORDER BY 1"
)
_SET_LANGUAGE = """
INSERT INTO pgmemory.namespaces (namespace, language) VALUES (%(namespace)s, %(language)s)
ON CONFLICT (namespace) DO UPDATE SET language = excluded.language"""
_IN_USE = "SELECT " + " OR ".join(
    f"EXISTS (SELECT FROM pgmemory.{table} WHERE namespace = %(namespace)s)"
    for table in ("namespaces", "threads", "facts")
)
_ALL = """
SELECT namespace FROM (
    SELECT namespace, last_seq FROM pgmemory.threads
    UNION ALL SELECT DISTINCT namespace, 0 FROM pgmemory.facts
    UNION ALL SELECT DISTINCT namespace, 0 FROM pgmemory.contexts
    UNION ALL SELECT namespace, 0 FROM pgmemory.namespaces
) used GROUP BY namespace ORDER BY sum(last_seq) DESC, namespace"""
# The subquery hides their number, which would have the statement compiled in every round.
_IN_EACH = """
SELECT listed.name, found.* FROM unnest((SELECT %(names)b::text[])) AS listed (name), LATERAL ({} OFFSET 0) found"""


class NamespaceQueries:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def all(self) -> list[str]:
        """Every namespace that this role can see, the busiest first."""
        return [name for (name,) in self._scope.db.read(_ALL, {})]

    def in_each(self, names: list[str], statement: str, params: dict[str, Any]) -> list[Row]:
        """The rows of a statement about %(namespace)s in each of these, with its name before them."""
        scope = self._scope

        def work(
            session: Session,
        ) -> list[Row]:  # in a transaction, whose settings rule out a scan of a table
            if scope.pool.sharded:  # Citus has to see the namespace
                return [
                    (name, *row)
                    for name in names
                    for row in session.read(statement, params | {"namespace": name})
                ]
            return session.read(
                _IN_EACH.format(statement.replace("%(namespace)s", "listed.name")), params | {"names": names}
            )

        return scope.db.transaction(work, idempotent=True)

    def language(self) -> str:
        return str(self._scope.db.read(f"SELECT {LANGUAGE}", {"namespace": self._scope.namespace})[0][0])

    def is_new(self) -> bool:
        """Whether it has neither a language of its own nor any text."""
        return not self._scope.db.read(_IN_USE, {"namespace": self._scope.namespace})[0][0]

    def set_language(self, language: str) -> None:
        """Make it the namespace's language, and stem again what was stored under another."""
        scope = self._scope
        language = checks.label(language, "language").lower()
        if language == self.language():
            return
        known = [name for (name,) in scope.db.read(_LANGUAGES, {})]
        if language not in known:
            raise InvalidInput(f"PostgreSQL cannot stem {language!r}; the languages are {', '.join(known)}")
        params = {"namespace": scope.namespace, "language": language}

        def work(session: Session) -> None:
            WordStatistics(scope.within(session)).purge()
            session.change(_SET_LANGUAGE, params)

        scope.db.transaction(work, idempotent=True)
        if restemmed := sum(self.restem()):
            logger.warning(
                "Namespace %r is now in %s: %d text(s) were indexed again.",
                scope.namespace,
                language,
                restemmed,
            )

    def has_stale_words(self) -> bool:
        return bool(
            self._scope.db.read(f"SELECT FROM pgmemory.namespaces WHERE {_STALE}", self._scope.params)
        )

    def reindex(self) -> Iterator[int]:
        """If an older version indexed the namespace's words, do so again, batch by batch."""
        if not self.has_stale_words():
            return
        scope = self._scope
        for table, lexemes in _LEXEMES.items():
            key, after = ", ".join(table.key), "true"
            params: dict[str, Any] = {"namespace": scope.namespace}
            here = "namespace = %(namespace)s"
            while batch := scope.db.read(
                f"SELECT {key} FROM {table.texts} WHERE {here} AND {after} "
                f"ORDER BY {key} LIMIT (SELECT {REINDEX_BATCH})",
                params,
            ):
                params |= numbered("last", batch[-1])
                # Setting the language fires the trigger that computes lexemes. Most rows need no change.
                scope.db.transaction(
                    partial(
                        _change,
                        f"""UPDATE {table.texts} SET language = language
                        WHERE {here} AND {after} AND ({key}) <= ({table.placeholders("last")})
                          AND lexemes IS DISTINCT FROM {lexemes}""",
                        params,
                    ),
                    idempotent=True,
                )
                yield len(batch)
                after = f"({key}) > ({table.placeholders('after')})"
                params |= numbered("after", batch[-1])
        WordStatistics(scope).purge()
        done = f"UPDATE pgmemory.namespaces SET stale_words = false WHERE {_STALE}"
        scope.db.transaction(partial(_change, done, scope.params), idempotent=True)

    def restem(self) -> Iterator[int]:
        """Bring texts indexed in another language into the namespace's, batch by batch."""
        params = {"language": self.language()}
        for table in (MESSAGES.texts, FACTS.texts):
            change = f"UPDATE {table} SET language = %(language)s"
            yield from in_batches(self._scope, change, table, "language <> %(language)s", BATCH, params)


class LanguageSetup:
    """Sets a namespace's language, the first time that it is called."""

    def __init__(self, scope: Scope, language: str, *, only_if_new: bool) -> None:
        self._settings, self._language, self._only_if_new = NamespaceQueries(scope), language, only_if_new
        self._lock, self._is_done = threading.Lock(), False

    def __call__(self) -> None:
        with self._lock:
            if not self._is_done and (not self._only_if_new or self._settings.is_new()):
                self._settings.set_language(self._language)
            self._is_done = True


def _change(statement: str, params: dict[str, Any], session: Session) -> int:
    return session.change(statement, params)
