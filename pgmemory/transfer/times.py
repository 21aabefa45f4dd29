"""Times as files spell them."""

import re
import unicodedata
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal

from dateutil import parser

from pgmemory.errors import InvalidInput

DateOrder = Literal["dmy", "mdy"]

_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?")
_YEAR_LAST = re.compile(r"(?<![\d:/.+-])(\d{1,2})([/.-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?![\d:])")
# dateutil reads GMT+1 as POSIX does, an hour behind; browsers and people mean an hour ahead.
_DECORATION = re.compile(r"\b(?:GMT|UTC)(?=[+-]\d)|\([^()]*\)$")
_CJK_DATE = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")
_STARTS = re.compile(r"(?:.* )?(?:at|time|timestamp|datetime|ts)(?: utc)?")
_ENDS = re.compile(r"\b(?:expir|due|deadline|end|clos|resol|delet|next|schedul|until|updat|modif|edit)")
_DATED = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[./-]\d\d?[./-]\d{4}|1\d{9}(?:\d{3})?(?:\.\d+)?$|[\w ,]*[a-z]{3}[\w ,]* \d{4}\b"
)
_NOTHING = {"", "-", "n/a", "na", "nan", "nat", "none", "null"}
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_DEFAULTS = (datetime.fromisoformat("2000-01-01"), datetime.fromisoformat("2004-03-03"))


def is_start(name: str, value: object) -> bool:
    """Whether a field of any name says when something happened, as asked_at and "Question Time" do."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name[:100]).lower().strip()
    return bool(_STARTS.fullmatch(words) and not _ENDS.search(words) and _DATED.match(str(value).strip()))


def order_shown(value: str) -> DateOrder | None:
    """Which of day and month comes first, if this date can be read in only one way."""
    if found := _YEAR_LAST.search(value):
        return "dmy" if int(found[1]) > 12 else "mdy" if int(found[3]) > 12 else None
    return None


def read_time(value: object, order: DateOrder | None, zone: tzinfo | None, fold: int = 0) -> datetime | None:
    """In UTC; None for no time. One with no offset is in `zone`, or else in UTC. `fold` is as for a datetime."""
    while isinstance(value, Mapping) and value.keys() in ({"$date"}, {"$numberLong"}):  # from MongoDB
        [value] = value.values()
    text = "" if value is None else unicodedata.normalize("NFKC", str(value)).strip()
    if text.lower() in _NOTHING:
        return None
    try:
        moment = (
            _number(text, isinstance(value, str)) if _NUMBER.fullmatch(text) else _written(text, order, zone)
        )
        return moment and (
            moment if moment.tzinfo else moment.replace(tzinfo=zone or UTC, fold=fold)
        ).astimezone(UTC)
    except InvalidInput:
        raise
    except (ValueError, ArithmeticError, OSError):
        raise InvalidInput(f"{text!r:.80} is not a date and time; write it like 2030-05-17 09:30") from None


def _number(text: str, is_cell: bool) -> datetime | None:
    number = float(text.replace(",", "."))
    if number == 0:
        return None
    if text.isdigit() and len(text) in (8, 14) and (is_cell or text.startswith(("19", "20"))):
        return datetime.fromisoformat(f"{text[:8]}T{text[8:] or '00'}")
    if re.fullmatch(r"(19|20)\d{10}", text):  # as milliseconds, it would be in 1976
        return datetime.fromisoformat(f"{text[:8]}T{text[8:]}")
    if is_cell and 20_000 < number < 80_000:  # a spreadsheet's count of days
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    # As Unix time these are in the early 1970s. They are years, counters, or seconds into a recording.
    if number < 10**8 if is_cell else 1900 <= number <= 2100:
        raise InvalidInput(
            f"{text!r} is a year or a count, not a date and time; write it like 2030-05-17 09:30 or, in a table, "
            "keep the column as metadata with --column time= or --column date="
        )
    for per_second in (1, 10**3, 10**6, 10**9):
        if number / per_second < 10**11:
            return datetime.fromtimestamp(number / per_second, UTC)
    raise ValueError(text)


def _written(text: str, order: DateOrder | None, zone: tzinfo | None) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        if len(text) > 100:
            raise
    plain = _CJK_DATE.sub(r"\1-\2-\3 ", _DECORATION.sub("", text))
    if found := _YEAR_LAST.search(plain):
        first, separator, second, year = found.groups()
        # Nobody writes the month first with dots.
        order = (
            order or order_shown(plain) or ("dmy" if separator == "." or int(first) == int(second) else None)
        )
        if order is None:
            raise InvalidInput(
                f"{text!r} could have the day or the month first; say which with --date-order dmy or "
                "--date-order mdy"
            )
        day, month = (first, second) if order == "dmy" else (second, first)
        if int(month) > 12:
            raise InvalidInput(
                f"{text!r} does not fit the order {order} of the other dates, or of --date-order"
            )
        century = "" if len(year) == 4 else "20" if year < "70" else "19"
        plain = f"{century}{year}-{month:0>2}-{day:0>2} {plain[: found.start()]} {plain[found.end() :]}"

    def named_zone(name: str | None, offset: int | None) -> tzinfo | int | None:
        if name and offset is None and zone is None:
            raise InvalidInput(
                f"the zone in {text!r} has several meanings; name it, as in --timezone Asia/Tokyo"
            )
        return offset

    # dateutil takes what is missing from the default, so two defaults show whether anything was.
    moment, again = (parser.parse(plain, default=default, tzinfos=named_zone) for default in _DEFAULTS)
    if moment != again:
        raise ValueError(text)
    return moment
