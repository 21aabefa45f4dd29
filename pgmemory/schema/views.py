"""The views, as SQLAlchemy Core tables to select from. docs/reference/sql.md says what each holds."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Double,
    Integer,
    Interval,
    MetaData,
    Table,
    Text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from pgmemory.schema import tables

# Apart from the tables', so that neither `create_all` nor Alembic takes them for tables.
_metadata = MetaData(schema="pgmemory")
_TIME = DateTime(timezone=True)
_SPAN = {"first_message_at": _TIME, "last_message_at": _TIME}


def _view(name: str, /, **types: Any) -> Table:
    return Table(name, _metadata, *(Column(*column) for column in ({"namespace": Text} | types).items()))


def _of(table: Table, names: str) -> dict[str, Any]:
    return {name: table.c[name].type for name in names.split()}


def _counts(names: str) -> dict[str, Any]:
    return {f"{name}_count": BigInteger for name in names.split()}


live_messages = _view(
    "live_messages",
    **_of(tables.messages, "thread_id seq id role content cause_by sent_from send_to user_id agent_id"),
    **_of(tables.messages, "instruct_content tool_calls tool_call_id metadata payload created_at expires_at"),
    agent=Text,
    **_of(tables.messages, "parts model usage is_error space_id"),
    day=Date,
)
thread_stats = _view(
    "thread_stats",
    thread_id=Text,
    **_of(tables.threads, "title user_id agent_id metadata"),
    **_counts("message user_message assistant_message tool_call character"),
    **_SPAN,
    duration=Interval,
    **_of(tables.threads, "created_at updated_at application_id space_id is_visitor"),
    duration_seconds=Double,
)
agent_activity = _view(
    "agent_activity",
    agent=Text,
    **_counts("message user_message assistant_message tool_call thread user character"),
    **_SPAN,
)
action_stats = _view(
    "action_stats", cause_by=Text, **_counts("message tool_call thread agent character"), **_SPAN
)
daily_activity = _view(
    "daily_activity",
    day=Date,
    **_counts("message user_message assistant_message tool_call thread user agent character"),
)
tool_calls = _view(
    "tool_calls",
    **{"thread_id": Text, "seq": BigInteger, "message_id": Text, "call_number": Integer, "call_id": Text},
    **{"name": Text, "arguments": JSONB, "agent": Text, "user_id": Text, "called_at": _TIME},
    **{"result_seq": BigInteger, "result": Text, "result_at": _TIME, "delay": Interval},
    **{"delay_seconds": Double, "is_error": Boolean, "day": Date, "space_id": Text},
)
turns = _view(
    "turns",
    **{"thread_id": Text, "seq": BigInteger, "message_id": Text, "user_id": Text, "request": Text},
    **{"asked_at": _TIME, "day": Date, "reply_seq": BigInteger, "reply": Text, "agent": Text, "model": Text},
    **{"replied_at": _TIME, "latency": Interval, "latency_seconds": Double},
    **_counts("tool_call error"),
    **{"input_tokens": BigInteger, "output_tokens": BigInteger, "space_id": Text},
)
token_usage = _view(
    "token_usage",
    **{"day": Date, "user_id": Text, "agent": Text, "model": Text},
    **{"input_tokens": BigInteger, "output_tokens": BigInteger, "cached_tokens": BigInteger},
    **_counts("message"),
    space_id=Text,
)
recalled_memories = _view(
    "recalled_memories",
    **_of(tables.messages, "thread_id seq user_id created_at"),
    **{"rank": BigInteger, "fact_id": Text, "source_thread_id": Text, "source_seq": BigInteger},
    space_id=Text,
)
stored_items = _view(
    "stored_items",
    user_id=Text,
    path=ARRAY(Text),
    key=Text,
    value=JSONB,
    updated_at=_TIME,
    expires_at=_TIME,
    space_id=Text,
)
stored_memories = _view(
    "stored_memories",
    role_id=Text,
    **_of(tables.messages, "seq id role content cause_by sent_from send_to user_id agent_id"),
    **_of(tables.messages, "instruct_content metadata created_at expires_at space_id"),
)
handoffs = _view("handoffs", sender=Text, recipient=Text, **_counts("message thread"), **_SPAN)
current_facts = _view(
    "current_facts",
    **_of(tables.facts, "id user_id agent_id key content metadata source_thread_id source_message_id"),
    **_of(tables.facts, "source_user_id valid_from valid_to created_at expires_at application_id pinned"),
    **_of(tables.facts, "space_id visitor_thread_id"),
)
consumer_lag = _view(
    "consumer_lag",
    **{"thread_id": Text, "consumer": Text, "read_seq": BigInteger, "last_seq": BigInteger},
    **{"unread_count": BigInteger, "oldest_unread_at": _TIME, "lag": Interval, "is_working": Boolean},
    updated_at=_TIME,
    lag_seconds=Double,
    attempts=BigInteger,
    dead_count=BigInteger,
)
dead_letters = _view(
    "dead_letters",
    **_of(tables.deliveries, "consumer thread_id seq attempts error"),
    **_of(tables.messages, "id user_id content space_id"),
    failed_at=_TIME,
)
learning_backlog = _view(
    "learning_backlog",
    **{"thread_id": Text, "user_id": Text, "message_count": BigInteger, "oldest_at": _TIME},
    **_of(tables.learning, "attempts retry_at is_parked error"),
    space_id=Text,
)
embedding_coverage = _view(
    "embedding_coverage",
    model=Text,
    dimensions=Integer,
    **_counts("message embedded skipped missing"),
    coverage=Double,
)

__all__ = [
    "action_stats",
    "agent_activity",
    "consumer_lag",
    "current_facts",
    "daily_activity",
    "dead_letters",
    "embedding_coverage",
    "handoffs",
    "learning_backlog",
    "live_messages",
    "recalled_memories",
    "stored_items",
    "stored_memories",
    "thread_stats",
    "token_usage",
    "tool_calls",
    "turns",
]
