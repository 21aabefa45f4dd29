"""The namespaces of a database, and each one's language."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from pgmemory.db.session import Session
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


class NamespaceQueries:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def all(self) -> list[str]:
        """Every namespace that this role can see, the busiest first."""
        return [name for (name,) in self._scope.db.read(_ALL, {})]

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


def _change(statement: str, params: dict[str, Any], session: Session) -> int:
    return session.change(statement, params)
