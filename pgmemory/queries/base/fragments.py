"""Pieces of SQL that many statements share. `m` is always pgmemory.messages."""

from psycopg import sql

from pgmemory.models.message import REPLY_ROLES, WITHDRAWN
from pgmemory.prompts.quoting import WARNING

# Threads with this prefix hold MemoryStorage's copies; threads.kind and an index repeat it.
STORAGE_PREFIX = "memory-storage:"
# Those among them that hold items.
ITEMS_PREFIX = f"{STORAGE_PREFIX}~items."

# The columns that rows.read_message takes. JSON comes as text, so that a connection's own loaders cannot alter it.
MESSAGE_COLUMNS = (
    "m.id, m.content, m.role, m.cause_by, m.sent_from, m.send_to, m.instruct_content::text, "
    "m.tool_calls::text, m.tool_call_id, m.is_error, m.parts::text, m.model, m.usage::text, "
    "m.metadata::text, m.payload::text, m.created_at, m.expires_at, "
    "m.user_id, m.agent_id, m.space_id, m.thread_id, m.seq"
)

IN_THREAD = "m.namespace = %(namespace)s AND m.thread_id = %(thread_id)s"
# Before version 17, a planner that expects a short thread leaves the array out of its index condition.
AT_SEQS = f"""{IN_THREAD} AND m.seq = ANY(%(seqs)b::bigint[])
  AND m.seq BETWEEN (SELECT min(n) FROM unnest(%(seqs)b::bigint[]) n)
                AND (SELECT max(n) FROM unnest(%(seqs)b::bigint[]) n)"""

# The message has not been withdrawn.
STANDING = f"NOT m.metadata ? '{WITHDRAWN}'"

# It is marked, or is a reply to a marked request that came only afterwards. It reads other rows, so test it late.
FORGOTTEN = f"""(m.is_forgotten OR m.role IN {REPLY_ROLES} AND (
    SELECT before.is_forgotten FROM (
        SELECT role, is_forgotten, metadata FROM pgmemory.messages
        WHERE namespace = %(namespace)s AND thread_id = m.thread_id AND seq < m.seq ORDER BY seq DESC LIMIT (SELECT 50)
    ) before WHERE role = 'user' AND NOT before.metadata ? '{WITHDRAWN}' LIMIT 1) IS TRUE)"""

# What recall may give, unless it is FORGOTTEN.
# Of the stored copies of its own block it tests only for a tool's, which can be many.
RECALLABLE = f"""{STANDING} AND NOT m.is_forgotten
    AND (m.role <> 'tool' OR strpos(substr(m.content, 1, 100), '{WARNING}') = 0)"""
RECALLED = f"{RECALLABLE} AND NOT {FORGOTTEN}"

# The language of %(namespace)s.
LANGUAGE = "coalesce((SELECT language FROM pgmemory.namespaces WHERE namespace = %(namespace)s), 'english')"


def terms(text_sql: str) -> str:
    """A text's lexemes in the language of %(namespace)s, as an array in bytewise order."""
    return f"tsvector_to_array(pgmemory.lexemes({text_sql}, {LANGUAGE}))"


def any_word(terms_sql: str, weight: str = "") -> str:
    """The tsquery for any of an array's lexemes; NULL for none. A tsvector prints them quoted, and none has a space."""
    return f"(nullif(replace(array_to_tsvector({terms_sql})::text, ' ', '{weight} | '), '') || '{weight}')::tsquery"


def live(alias: str = "m") -> str:
    """The row has not expired. Not now(), which stands still in a caller's long transaction."""
    return f"({alias}.expires_at IS NULL OR {alias}.expires_at > statement_timestamp())"


def conversation(alias: str = "m") -> str:
    """The row is not in a storage thread. Spelled exactly as the predicate of messages_by_time."""
    return f"NOT starts_with({alias}.thread_id, '{STORAGE_PREFIX}')"


def message_at(alias: str) -> str:
    """A FROM item `m`: the message at `alias`'s thread_id and seq.

    OFFSET 0 keeps later conditions out, so that it is always read by primary key, however wrong the
    planner's estimates are.
    """
    return (
        "LATERAL (SELECT * FROM pgmemory.messages WHERE namespace = %(namespace)s "
        f"AND thread_id = {alias}.thread_id AND seq = {alias}.seq OFFSET 0) m"
    )


def has_id(id_sql: str) -> str:
    """`m` is the message of %(thread_id)s with that id. The collation leaves the planner one index: messages_by_id."""
    return (
        f'm.id = {id_sql} AND m.namespace = %(namespace)s COLLATE "POSIX" '
        'AND m.thread_id = %(thread_id)s COLLATE "POSIX"'
    )


def literal(value: str | int) -> str:
    """A value quoted for a statement that also has placeholders."""
    return sql.Literal(value).as_string().replace("%", "%%")
