"""What mem0's get_all() returns. These are facts, not turns."""

from datetime import UTC, date, datetime, time, timedelta

from pgmemory.models import checks, json_values
from pgmemory.models.results import Fact
from pgmemory.transfer.chats import digest
from pgmemory.transfer.formats import values
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import Reading
from pgmemory.transfer.storage.incoming import IncomingFact

_KEPT_IN_METADATA = ("run_id", "app_id", "actor_id", "role", "categories")

_KEYS = {"id", "memory", "metadata", "agent_id", "categories", "score", "created_at", "updated_at"}


def is_memory(record: Fields, reading: Reading) -> bool:
    """A list of servers has each one's memory too, so among other files its other keys must be mem0's."""
    is_clear = record.keys() & {"hash", "user_id", "run_id"} or record.keys() <= _KEYS or not reading.in_doubt
    return bool(is_clear) and not isinstance(record.get("memory", []), dict | list)


def fact(record: Fields, reading: Reading) -> IncomingFact | None:
    content = checks.text(values.text(record["memory"]), "the memory")
    if not content.strip():
        reading.skip("memories with no text")
        return None
    expires_at = _expiry(record.get("expiration_date"))
    if reading.skip_if_expired(expires_at):
        return None
    user_id = checks.optional_identifier(values.user_id(record), "user_id") or reading.options.user_id
    agent_id = checks.optional_identifier(values.name(record.get("agent_id")), "agent_id")
    agent_id = agent_id or reading.options.agent_id
    beside = values.filled({key: record.get(key) for key in _KEPT_IN_METADATA})
    created_at = reading.time(record.get("created_at")) or reading.began
    space_id = reading.options.space_id
    found = Fact(
        id=checks.identifier(values.name(record.get("id")) or digest(user_id, agent_id, content), "id"),
        content=content,
        key=None,
        user_id=None if space_id else user_id,
        space_id=space_id,
        application_id=reading.options.application_id,
        agent_id=agent_id,
        metadata=json_values.clean_object(beside, "metadata")
        | json_values.clean_object(record.get("metadata") or None, "metadata"),
        source_thread_id=None,
        source_message_id=None,
        source_user_id=space_id and user_id,
        # mem0 rewrites a memory in place, so this text holds from its last update.
        valid_from=reading.time(record.get("updated_at")) or created_at,
        valid_to=None,
        created_at=created_at,
        expires_at=expires_at,
    )
    return IncomingFact(found, json_values.dump_jsonb(found.metadata))


def _expiry(value: object) -> datetime | None:
    """mem0 shows a memory to the end of that day in UTC, and for ever if it cannot read the day."""
    try:
        return datetime.combine(date.fromisoformat(str(value)[:10]), time(), UTC) + timedelta(days=1)
    except (ValueError, OverflowError):
        return None
