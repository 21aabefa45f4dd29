"""What a coding agent's log needs beyond other chats: a reply grows, and a forked session repeats it."""

from dataclasses import replace

from pgmemory.db.session import Session
from pgmemory.models.message import Message
from pgmemory.queries.base import rows
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.messages import derived
from pgmemory.transfer.storage.incoming import Entry

_COUNTED = """
SELECT k.id, m.* FROM unnest(%(ids)b::text[]) k (id), LATERAL (
    SELECT thread_id, content FROM pgmemory.messages
    WHERE id = k.id AND namespace = %(namespace)s COLLATE "POSIX" AND usage IS NOT NULL OFFSET 0) m"""


def counted_once(session: Session, namespace: str, entries: list[tuple[str, Entry]]) -> list[Entry]:
    """Each is for a thread. A reply loses its usage if another thread has the reply with it."""
    ids = [entry.message.id for _, entry in entries if entry.message.usage]
    found = session.read(_COUNTED, {"namespace": namespace, "ids": ids}) if ids else []
    threads = {(message_id, content): thread_id for message_id, thread_id, content in found}
    return [
        entry
        if not entry.message.usage
        or threads.setdefault((entry.message.id, entry.message.content), own) == own
        else replace(
            entry, message=rows.as_stored(entry.message, usage=None), values=entry.values | {"usage": None}
        )
        for own, entry in entries
    ]


def continues(reply: Message, earlier: Message) -> bool:
    """Whether it says all that the earlier one does."""
    return (
        reply.role == earlier.role == "assistant"
        and reply.content.startswith(earlier.content)
        and reply.tool_calls[: len(earlier.tool_calls)] == earlier.tool_calls
    )


def complete(scope: Scope, session: Session, stored: Message, reply: Message) -> None:
    """Give a stored reply what has been logged of it since."""
    grown = {"content": reply.content, "parts": reply.parts, "tool_calls": reply.tool_calls}
    edited = rows.as_stored(stored, **grown, usage=reply.usage or stored.usage)
    if edited != stored or edited.usage != stored.usage:
        derived.update(scope, session, stored, edited, None)
