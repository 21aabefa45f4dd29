"""Which rows are the user %(user_id)s's or the space %(space_id)s's. Erasing deletes these, and export writes them."""

from pgmemory.queries.base.fragments import STORAGE_PREFIX
from pgmemory.queries.facts.sources import AUTHORED

HERE = "namespace = %(namespace)s"
THEIRS = f"{HERE} AND user_id = %(user_id)s"
IN_SPACE = f"{HERE} AND space_id = %(space_id)s"
# Threads that the user began in a space.
BEGUN = f"{HERE} AND author_id = %(user_id)s"
THEIR_THREADS = f"SELECT id FROM pgmemory.threads WHERE {THEIRS}"

# Messages with no user, in the user's threads.
OWNERLESS = f"{HERE} AND user_id IS NULL AND thread_id IN ({THEIR_THREADS})"
# A storage's copies of the user's messages. A copy made before its message was stored has its id, and no user.
COPIES = f"""{HERE} AND starts_with(thread_id, '{STORAGE_PREFIX}') AND user_id IS NULL AND (id, md5(content)) IN (
    SELECT id, md5(content) FROM pgmemory.messages WHERE {THEIRS}
    UNION ALL SELECT id, md5(content) FROM pgmemory.messages WHERE {OWNERLESS})"""

# Facts with no user that came from the user's messages. The thread's age is checked because its id can be reused.
LEARNED = f"""{HERE} AND user_id IS NULL AND space_id IS NULL AND (
    source_user_id = %(user_id)s
    OR (source_user_id IS NULL AND source_thread_id IN ({THEIR_THREADS})
        OR (source_thread_id, source_message_id) IN (SELECT thread_id, id FROM pgmemory.messages WHERE {THEIRS}))
    AND EXISTS (SELECT FROM pgmemory.threads t
                WHERE t.{HERE} AND t.id = source_thread_id AND t.created_at <= facts.created_at))"""
# Facts of spaces that nobody but the user has stated.
STATED = f"""{HERE} AND space_id IS NOT NULL AND coalesce((
    SELECT bool_and({AUTHORED} IS TRUE) FROM pgmemory.assertions a
    WHERE a.{HERE} AND a.fact_id = facts.id AND NOT a.ends), source_user_id = %(user_id)s)"""
