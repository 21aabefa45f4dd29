from datetime import UTC, datetime, timedelta

from pgmemory.schema.registry import TABLES


def days_ago(days):
    return datetime.now(UTC) - timedelta(days=days)


def tables_with(db, namespace, word):
    """The tables in which a row of the namespace holds the word, in any column."""
    query = "SELECT FROM {} t WHERE namespace = %s AND strpos(lower(t::text), %s) > 0 LIMIT 1"
    return {
        entry.table.name
        for entry in TABLES
        if db.execute(query.format(entry.table.fullname), [namespace, word]).fetchall()
    }
