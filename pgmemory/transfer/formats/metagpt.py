"""MetaGPT's team.json, as one thread. Only messages are read, since API keys can sit beside them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.models import json_values
from pgmemory.transfer.chats import Chat, Turn, build_chat, digest, unique
from pgmemory.transfer.formats import values
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import Reading

# What `ignore_id` gives every message.
_NO_ID = "0"
# Any other role is a job title, which may well be "Agent" or "Developer".
_ROLES = {"user": "user", "human": "user", "assistant": "assistant", "system": "system"}


def conversation(record: Fields, line: int, reading: Reading) -> Chat | None:
    env = values.fields(record["env"], "env")
    roles = _members(env.get("roles"))
    stores = [env.get("history"), *(_inside(role, "rc", "memory") for role in roles)]
    lists = [_inside(store, "storage") for store in stores]
    # These are nearly always copies, but a role whose action failed has dropped its newest message.
    lists += [listed for store in stores for listed in _members(_inside(store, "index"))]
    lists += [[latest] for role in roles if (latest := _inside(role, "latest_observed_msg"))]
    memories = [values.items(listed, "a memory") for listed in lists]
    turns = map(_turn, _merged(memories, reading))
    opening = next(turns, None)
    named = f"metagpt-{digest(opening.id, opening.content)[:16]}" if opening and opening.id else None
    return build_chat(
        reading,
        line,
        chain([opening] if opening else [], turns),
        thread_id=reading.options.thread_id or named,
        title=values.text(record.get("idea")),
        user_id=values.user_id(record) or _attached_user(roles),
    )


def _attached_user(roles: list[Any]) -> str | None:
    """The user for whom `attach` marked the roles."""
    users = {values.name(_inside(role, "pgmemory_owner", "user_id")) for role in roles} - {None}
    if len(users) > 1:
        raise InvalidInput(
            "the team's roles hold the memories of different users, so it cannot be one thread"
        )
    return next(iter(users), None)


def _inside(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _members(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, Mapping) else list(values.items(value, "roles"))


def _keyed(memory: Iterable[Any]) -> Iterator[tuple[str, Fields]]:
    """Each message, under a key that its copies in other memories share, and its repeats in this one do not."""
    seen: Counter[str] = Counter()
    for message in map(values.fields, memory):
        said = [message.get(key) for key in ("id", "role", "content", "cause_by", "sent_from")]
        key = digest(json_values.clean(said, "a message"))
        yield unique(key, seen), message


def _merged(memories: list[Iterable[Any]], reading: Reading) -> Iterator[Fields]:
    """Each message once, in an order that agrees with every memory's. There are no times to go by."""
    holders = Counter(key for memory in memories for key, _ in _keyed(memory))
    given: set[str] = set()
    reading.skip("copies of a message in several memories", holders.total() - len(holders))
    queues = [(entry for entry in _keyed(memory) if entry[0] not in given) for memory in memories]
    heads = [next(queue, None) for queue in queues]
    while waiting := [head for head in heads if head]:
        at_head = Counter(key for key, _ in waiting)
        # A message is due when nothing comes before it in any memory that holds it.
        key, message = next((head for head in waiting if at_head[head[0]] == holders[head[0]]), waiting[0])
        given.add(key)
        yield message
        heads = [
            next(q, None) if head and head[0] == key else head for q, head in zip(queues, heads, strict=True)
        ]


def _turn(message: Fields) -> Turn:
    message_id, send_to = values.name(message.get("id")), message.get("send_to")
    names = [
        values.name(to) for to in values.items([send_to] if isinstance(send_to, str) else send_to, "send_to")
    ]
    structured = message.get("instruct_content")
    if isinstance(structured, Mapping) and "class" in structured and "value" in structured:
        structured = structured["value"]
    role = values.name(message.get("role")) or "user"
    return Turn(
        _ROLES.get(values.kind(role), role),
        values.text(message.get("content")),
        id=None if message_id == _NO_ID else message_id,
        name=values.name(message.get("sent_from")),
        user_id=values.user_id(message),
        more={
            "cause_by": values.name(message.get("cause_by")),
            "send_to": [] if "<all>" in names else [name for name in names if name],
            "instruct_content": structured,
            "metadata": message.get("metadata"),
        },
    )
