"""The store's errors, for someone who has a request before them and no Python."""

import re
from collections.abc import Sequence
from typing import TypeVar

E = TypeVar("E", bound=Exception)

# What the store says, and what the service says instead. A test finds each in the source.
ADVICE = {
    "this handle is for": "this request is for",
    "; take another from the store that connect() gave": "; name that one in X-User-Id or X-Space-Id",
    "; change what others wrote through store.space(": "; to change what others wrote, send X-Space-Id alone",
    "; write a guest's message through store.thread(id)": "; leave user_id out",
    "; leave out source, or store the fact through": "; leave source out",
    "; add it through store.space(name)": "; leave space_id out, and send X-Space-Id",
    ", or change that one with update()": ", or change that one with PATCH",
    "; clear() deletes the rest": "; delete the others one by one",
    "; a user's copies are in MemoryStorage": "; choose another id",
    "; for several messages, use add_many()": "",
    "; give the parts alone, or parts=None": "; give the parts alone",
    ", as one that wrote through store.using()": "; try again",
    "; connect with one, or use search()": "; leave max_distance out",
    "; name that model with embedder=": "; the service has to be started with that model",
}
TERMS = {
    "must be a dict": "must be an object",
    "a datetime or a time": "a time",
    "must be a Message, its text or a dict": "must be a text or an object",
}
_TYPES = {"str": "a string", "int": "a number", "float": "a number", "bool": "a boolean", "NoneType": "null"}
_TYPES |= {"list": "an array", "dict": "an object"}
# The words of a cause that point to a field, where they are not its name.
_MEANS = {
    "source": "source|has no message",
    "messages": "messages|(?:a|the) message",
    "after": "after|has no message",
    "replaces": "replaces|no fact|has no fact",
    "expected_version": "version",
    "thread_id": "thread",
    "message_id": "message",
    "fact_id": "fact",
    "name": "context",
}
_PLACE = re.compile(r"messages\[\d+\]")


def for_http(cause: str) -> str:
    """An advice that ends in Python's terms is replaced to the end of the text."""
    for said, instead in ADVICE.items():
        before, found, after = cause.rpartition(said)
        if found:
            cause = before + instead + ("" if said[0] in ";," else after)
    cause = re.sub(r" or instance of \w+", "", cause).replace(
        "Message has no field", "a message has no field"
    )
    for said, instead in TERMS.items():
        cause = cause.replace(said, instead)
    return re.sub(rf"(?<=, not )({'|'.join(_TYPES)})\b", lambda found: _TYPES[found[0]], cause)


def with_field(error: E, sent: Sequence[str], in_path: Sequence[str]) -> E:
    """Its `field` becomes that of the request's which its cause names first, outside quotes."""
    if getattr(error, "field", None) is None:
        cause = re.sub(r"""(?<!\w)(['"]).*?\1(?!\w)""", "", str(error).partition(";")[0])
        found = [
            (name in in_path, named.start() * (-1 if name in in_path else 1), name)
            for name in (*sent, *in_path)
            if (named := re.search(rf"\b(?:{_MEANS.get(name, re.escape(name))})\b", cause))
        ]
        place = _PLACE.match(cause) if "messages" in sent else re.match(r"limit\b", cause)
        error.field = place[0] if place else min(found)[2] if found else None  # type: ignore[attr-defined]
    return error
