"""Messages and vectors as rows, and back."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from pgmemory.db.session import Bits, HalfVec
from pgmemory.embedders.vectors import Floats
from pgmemory.models import json_values, parts
from pgmemory.models.message import Message, ToolCall, require_text_of_parts
from pgmemory.queries.base import signatures

# For an UPDATE with `message_values`: the columns that hold what a message says.
EDITABLE = """content = %(content)s, role = %(role)s, cause_by = %(cause_by)s, sent_from = %(sent_from)s,
    send_to = %(send_to)s, instruct_content = %(instruct_content)s, tool_calls = %(tool_calls)s,
    tool_call_id = %(tool_call_id)s, is_error = %(is_error)s, parts = %(parts)s, model = %(model)s,
    usage = %(usage)s, metadata = %(metadata)s, payload = %(payload)s, created_at = %(created_at)s"""

# Twice as fast as json.loads, which first skips leading whitespace. PostgreSQL prints jsonb with none.
_read_jsonb = json.JSONDecoder().raw_decode


def utc(moment: datetime | None) -> datetime | None:
    return moment and moment.astimezone(UTC)


def read_message(row: Sequence[Any]) -> Message:
    """From the columns of fragments.MESSAGE_COLUMNS."""
    (
        id_, content, role, cause_by, sent_from, send_to, instruct_content, tool_calls, tool_call_id,
        is_error, listed, model, usage, metadata, payload, created_at, expires_at,
        user_id, agent_id, space_id, thread_id, seq,
    ) = row  # fmt: skip
    return Message._trusted(
        {
            "id": id_,
            "content": content,
            "role": role,
            "cause_by": cause_by,
            "sent_from": sent_from,
            "send_to": set(send_to),
            "instruct_content": instruct_content and json.loads(instruct_content),
            "tool_calls": [ToolCall.model_construct(**call) for call in json.loads(tool_calls)]
            if tool_calls
            else [],
            "tool_call_id": tool_call_id,
            "is_error": is_error,
            "parts": listed and json.loads(listed),
            "model": model,
            "usage": usage and json.loads(usage),
            "metadata": {} if metadata == "{}" else _read_jsonb(metadata)[0],
            "payload": payload and json.loads(payload),
            "created_at": created_at.astimezone(UTC),
            "expires_at": utc(expires_at),
            "user_id": user_id,
            "agent_id": agent_id,
            "space_id": space_id,
            "thread_id": thread_id,
            "seq": seq,
        }
    )


def message_values(message: Message) -> dict[str, Any]:
    """The message's own columns, by name. JSON is text, checked against its limits."""
    if message.parts is not None:  # the list may have changed since the message was made
        parts.checked(message.parts)
        require_text_of_parts(message)
    calls = [{"id": call.id, "name": call.name, "arguments": call.arguments} for call in message.tool_calls]
    return {
        "id": message.id,
        "content": message.content,
        "role": message.role,
        "cause_by": message.cause_by,
        "sent_from": message.sent_from,
        "send_to": sorted(message.send_to),
        "instruct_content": json_values.dump_optional(message.instruct_content, "instruct_content"),
        "tool_calls": json_values.dump_optional(calls or None, "tool_calls"),
        "tool_call_id": message.tool_call_id,
        "is_error": message.is_error,
        "parts": json_values.dump_optional(message.parts, "content, with all of its parts,"),
        "model": message.model,
        "usage": json_values.dump_jsonb(message.usage, "usage") if message.usage else None,
        "metadata": json_values.dump_jsonb(message.metadata) if message.metadata else "{}",
        "payload": json_values.dump_optional(message.payload, "payload"),
        "created_at": message.created_at,
        "expires_at": message.expires_at,
        "user_id": message.user_id,
        "agent_id": message.agent_id,
    }


def as_stored(message: Message, **filled_in: Any) -> Message:
    return Message._trusted(message.__dict__ | filled_in)


def vector_values(vectors: Floats | None) -> Iterator[tuple[int, int, HalfVec | None]]:
    """(dimensions, chunk, embedding) for each row of one text: none if it has not been embedded yet."""
    if vectors is None:
        return
    if not len(vectors):
        yield 0, 0, None
    for chunk in range(len(vectors)):
        yield vectors.shape[1], chunk, HalfVec.of(vectors[chunk])


def signed(vector_rows: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
    """Each row ends in an embedding or None. This appends the embedding's signature."""
    by_width: defaultdict[int, list[HalfVec]] = defaultdict(list)
    for *_, embedding in vector_rows:
        if embedding is not None:
            by_width[len(embedding)].append(embedding)
    found: dict[HalfVec, Bits] = {}
    for embeddings in by_width.values():
        matrix = np.array([embedding.to_numpy() for embedding in embeddings])
        found.update(zip(embeddings, map(Bits.of, signatures.of(matrix)), strict=True))
    return [(*row, found.get(row[-1])) for row in vector_rows]
