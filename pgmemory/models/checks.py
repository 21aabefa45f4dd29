"""The stated limits, and the checks that turn an argument into something PostgreSQL can hold."""

import math
import operator
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import islice
from numbers import Real
from types import EllipsisType
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pgmemory.errors import InvalidInput

MIB = 1024 * 1024
MAX_CONTENT_BYTES = 16 * MIB
MAX_PAYLOAD_BYTES = 16 * MIB
MAX_METADATA_BYTES = MIB
MAX_JSON_DEPTH = 100
# Up to four of these share one B-tree entry, which ends at 2,704 bytes.
MAX_ID_BYTES = 512
MAX_ADDRESSEES = 10_000
MAX_SPACES = 10_000
MAX_FILTER_VALUES = 1_000_000
MAX_HITS = 10_000
MAX_ROWS = 1_000_000_000
MAX_SECONDS = 1000 * 365 * 86_400

# A `user_id` or `space_id` argument. It defaults to `...` rather than None, which is refused.
UserId = str | UUID | EllipsisType
SpaceId = UserId

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(value: str) -> str:
    """The string with U+FFFD for each NUL and lone surrogate, which PostgreSQL text cannot hold."""
    if value.isascii() and "\x00" not in value:
        return value
    return _UNSTORABLE.sub("\ufffd", value)


def within(value: str, what: str, max_bytes: int) -> str:
    if len(value) * 4 > max_bytes and (size := len(value.encode())) > max_bytes:
        raise InvalidInput(f"{what} is {size:,} bytes, over the limit of {max_bytes:,}; shorten or split it")
    return value


def text(value: object, what: str, max_bytes: int = MAX_CONTENT_BYTES) -> str:
    """Free text: characters that cannot be stored are replaced."""
    if not isinstance(value, str):
        raise InvalidInput(f"{what} must be a string, not {type(value).__name__}")
    # str.__str__ unwraps a string enum to its value.
    return within(storable(str.__str__(value)), what, max_bytes)


def label(value: object, what: str, max_bytes: int = MAX_ID_BYTES) -> str:
    """A name that is matched exactly. It is refused rather than repaired, so that two never merge.

    A UUID stands for its usual spelling.
    """
    value = str(value) if isinstance(value, UUID) else value
    cleaned = text(value, what, max_bytes)
    if cleaned != value:
        raise InvalidInput(f"{what} holds a NUL or a lone surrogate, which cannot be stored; remove it")
    return cleaned


def identifier(value: object, what: str) -> str:
    """A label that is not empty."""
    name = label(value, what)
    if not name:
        raise InvalidInput(f"{what} must not be empty")
    return name


def optional_identifier(value: object, what: str) -> str | None:
    return None if value is None else identifier(value, what)


def user_id(value: object) -> str:
    if value is None:
        raise InvalidInput(
            "user_id=None is what a missing login gives, and must not stand for every user; "
            "pass an id or, to name no user, leave the argument out"
        )
    return identifier(value, "user_id")


def space_id(value: object) -> str:
    if value is None:
        raise InvalidInput(
            "space_id=None must not stand for every space; pass a name or, to name none, leave the argument out"
        )
    return identifier(value, "space_id")


def spaces(value: object) -> tuple[str, ...]:
    """One name or several, each once. None is no space."""
    names = () if value is None else [value] if isinstance(value, str | UUID) else value
    if not isinstance(names, Iterable) or isinstance(names, bytes):
        raise InvalidInput(f"spaces must be a list of names, not {type(value).__name__}")
    return tuple(
        dict.fromkeys(identifier(name, "a space's name") for name in listed(names, "spaces", MAX_SPACES))
    )


def optional_zone(value: object) -> ZoneInfo | None:
    """From an IANA name."""
    name = "UTC" if value is UTC else value.key if isinstance(value, ZoneInfo) else value
    if value is None:
        return None
    if isinstance(name, str):
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            return ZoneInfo(name)
    raise InvalidInput(f"there is no time zone {value!r:.80}; name one like Europe/Lisbon")


def moment(value: object, what: str, zone: tzinfo | None = None) -> datetime:
    """A datetime, date or ISO 8601 string as a time in UTC. A date, or a string with no offset, is in `zone` or UTC."""
    if isinstance(value, datetime) and value.utcoffset() is None and (time.timezone or time.daylight):
        raise InvalidInput(
            f"{what} is a naive datetime, which could be local time or UTC; give it a time zone, as "
            "datetime.now(UTC) and datetime.now().astimezone() do"
        )
    try:
        if isinstance(value, str):
            value = datetime.fromisoformat(value)
            value = value.replace(tzinfo=value.tzinfo or zone)
        if isinstance(value, datetime):
            return value.replace(tzinfo=UTC) if value.utcoffset() is None else value.astimezone(UTC)
        if isinstance(value, date):
            return datetime(value.year, value.month, value.day, tzinfo=zone or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise InvalidInput(f"{what} must be a datetime or a time such as 2030-05-17T09:30Z, not {value!r:.80}")


def optional_moment(value: object, what: str) -> datetime | None:
    return None if value is None else moment(value, what)


def listed(values: Iterable[Any], what: str, maximum: int) -> list[Any]:
    if len(found := list(islice(values, maximum + 1))) > maximum:
        raise InvalidInput(f"{what} has more than the limit of {maximum:,} values; use fewer")
    return found


def whole_number(value: Any, what: str, maximum: int = MAX_ROWS, minimum: int = 0) -> int:
    try:
        number = -1 if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = -1
    if not minimum <= number <= maximum:
        raise InvalidInput(f"{what} must be a whole number from {minimum} to {maximum:,}, not {value!r:.80}")
    return number


def optional_whole_number(value: object, what: str, maximum: int = MAX_ROWS) -> int | None:
    return None if value is None else whole_number(value, what, maximum)


def optional_duration(value: object, what: str) -> timedelta | None:
    """A positive number of seconds, or a timedelta."""
    return None if value is None else timedelta(seconds=seconds(value, what))


def seconds(value: object, what: str, *, allow_zero: bool = False) -> float:
    number = value.total_seconds() if isinstance(value, timedelta) else _real(value)
    if not (0 < number <= MAX_SECONDS or (allow_zero and number == 0)):
        least = "0 or " * allow_zero
        raise InvalidInput(
            f"{what} must be {least}a positive number of seconds, 1,000 years at most, not {value!r:.80}"
        )
    return number and max(number, timedelta.resolution.total_seconds())


def flag(value: object, what: str) -> bool:
    if not isinstance(value, bool):
        raise InvalidInput(f"{what} must be True or False, not {value!r:.80}")
    return value


def positive(value: object, what: str) -> int:
    return whole_number(value, what, minimum=1)


def optional_distance(value: object, what: str) -> float | None:
    if value is None:
        return None
    if not (distance := _real(value)) >= 0:
        raise InvalidInput(
            f"{what} must be a cosine distance, from 0 (the same) to 2 (opposite), not {value!r:.80}"
        )
    return distance


def _real(value: object) -> float:
    """The number as a float; NaN, which fails every comparison, for anything else."""
    try:
        return float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    except OverflowError:
        return math.nan
