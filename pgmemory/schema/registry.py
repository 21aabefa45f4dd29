"""What each table's rows are to a user. Erasing, exporting and sweeping go by this, so a new table needs a line."""

from dataclasses import dataclass

from sqlalchemy import Table

from pgmemory.schema import tables


@dataclass(frozen=True)
class Registered:
    table: Table
    # The column that holds a user's id. Erasing the user deletes those rows, and what hangs from them.
    owner: str | None = None
    # The column after which `maintain()` deletes a row.
    expiry: str | None = None
    # The type of the export's records that hold its rows.
    # None for what can be computed again, or is the workers' own.
    exported_in: str | None = None


# Children come before their parents, which is the order in which erasing counts them.
TABLES = (
    Registered(tables.assertions, exported_in="fact"),
    Registered(tables.fact_embeddings, exported_in="fact"),
    Registered(tables.facts, owner="user_id", expiry="expires_at", exported_in="fact"),
    Registered(tables.contexts, owner="user_id", exported_in="context"),
    Registered(tables.cursors, owner="consumer", exported_in="thread"),
    Registered(tables.summaries, exported_in="thread"),
    Registered(tables.learning, exported_in="thread"),
    Registered(tables.deliveries, exported_in="message"),
    Registered(tables.acknowledgements, exported_in="message"),
    Registered(tables.recalls, exported_in="message"),
    Registered(tables.embeddings, exported_in="message"),
    Registered(tables.messages, owner="user_id", expiry="expires_at", exported_in="message"),
    Registered(tables.threads, owner="user_id", exported_in="thread"),
    Registered(tables.removed_messages, exported_in="removed"),  # deleting messages fills it
    Registered(tables.past_usage, exported_in="spent"),  # likewise; erasing only takes its owner's name out
    Registered(tables.leases, owner="user_id"),
    Registered(tables.learning_usage),
    Registered(tables.word_stats),
    Registered(tables.projects, exported_in="header"),
    Registered(tables.namespaces, exported_in="header"),
    Registered(tables.api_keys, owner="user_id"),
)

# Not in an export: what the importing server computes again, and a worker's hold on a cursor.
_NOT_EXPORTED = {"namespace", "kind", "language", "lexemes", "lease_id", "lease_until"} | {
    "embedded_with",
    "embedded_through",
    "caught_up_with",
    "needs_vector",
}


def exported_columns(table: Table) -> list[str]:
    """The fields of the table's own records. A new column is exported unless it is named above."""
    return [column.name for column in table.columns if column.name not in _NOT_EXPORTED]
