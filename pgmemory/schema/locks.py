"""Every advisory lock that pgmemory takes, but for those on facts. Each ends with its transaction, as a pooler needs.

Whatever writes or takes back facts takes its locks in this order, so that none of them can deadlock:

1. threads, by id: conversations, then storages
2. a learner's lease
3. messages
4. `pgmemory._facts_lock`: the namespace's, then the owners', by key
5. in `pgmemory.remember`, which holds those only shared: keys and keyless texts, then chains
6. the rows of facts

A sweep waits for none of them. It leaves what is locked to the next sweep.
"""

import json

from psycopg import sql


def _name(*parts: object) -> str:
    return json.dumps(parts)


# Version 0.1 takes this one too.
MIGRATION = "pgmemory migration"
GRANTS = "pgmemory grants"
INDEX_BUILDS = "pgmemory indexes"


def word_counts(namespace: str) -> str:
    return _name("word counts", namespace)


def imports(namespace: str) -> str:
    return _name("import", namespace)


def context(namespace: str, owner: str, agent_id: str, name: str) -> str:
    return _name("context", namespace, owner, agent_id, name)


def projects(namespace: str) -> str:
    return _name("projects", namespace)


def new_cursor(namespace: str, thread_id: str, consumer: str) -> str:
    return _name("cursor", namespace, thread_id, consumer)


def acquire(name: str | None = None) -> str:
    """An expression that waits for the lock of this name, or by default of the name in the parameter `lock`."""
    return f"pg_catalog.pg_advisory_xact_lock({_key(name)})"


def try_acquire(name: str | None = None) -> str:
    """Likewise, but it does not wait, and says whether it got the lock."""
    return f"pg_catalog.pg_try_advisory_xact_lock({_key(name)})"


def _key(name: str | None) -> str:
    return f"pg_catalog.hashtextextended({'%(lock)s' if name is None else sql.quote(name)}, 0)"
