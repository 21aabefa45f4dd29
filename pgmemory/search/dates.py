"""The periods that a query names, such as "on 8 May 2023", "before July" or "in the past five days"."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from pgmemory.prompts.intent import asks_about_memory, asks_what_was_said
from pgmemory.search.relative_days import as_counts


class Period(NamedTuple):
    """From the first instant up to, but not including, the second."""

    start: datetime
    end: datetime
    # It names the time of an event, which people tell of in the days after it. A bound has no such margin.
    loose: bool = True


class Dated(NamedTuple):
    """What a query says of time."""

    periods: list[Period]
    lacks_subject: bool  # but for those, it only asks what is remembered


_DAY = timedelta(days=1)
_LONG_AGO = datetime(1, 2, 1, tzinfo=UTC)
_YEARS_BACK = 20  # A date without a year means that date in any of these.
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_UNITS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
_TEENS = [
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_NUMBERS = (
    {"a": 1, "an": 1, "couple of": 2, "few": 4}
    | {word: count for count, word in enumerate(_UNITS + _TEENS, 1)}
    | {
        f"{ten}{gap}{unit}".strip(" -"): tens * 10 + units
        for tens, ten in enumerate(_TENS, 2)
        for units, unit in enumerate(["", *_UNITS])
        for gap in " -"
    }
)

# "May" is a month beside a year or an ordinal, at the end of a clause, after "on 8", or with a capital in mid-sentence.
_VERB_MAY = re.compile(
    r"^May\b(?= \d{1,3} [a-z])|(?<!on \d )(?<!on \d\d )(?<!\dst )(?<!\dnd )(?<!\drd )(?<!\dth )\bmay\b"
    r"(?= (?!(?:and|or|to|at|for|in|of|with|about|last|this|did|was|i|we|you|he|she|they|the|wh\w+|how)\b)[A-Za-z]"
    r"| \d{1,3} [a-z]+s\b)"
)
_QUANTITY = re.compile(
    r"(?<![-/.\d])\b\d+(?= ?%|[.,]\d{1,3}\b(?![-/.]\d)| (?:(?!(?:was|has|does|this|as|is)\b)[a-z]+[^\Wsu]s"
    r"|ms|[kmg]b|km|kg|px|usd|eur|feet|people)\b)"
)
_MONTH_NAME = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY_NUMBER = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d)"
_AFTER_PREPOSITION = "|".join(
    rf"(?<=\b{word} )"
    for word in ("in", "during", "before", "after", "since", "until", "till", "between", "prior to")
)
_PARTS_OF_A_YEAR = "spring|summer|autumn|fall|winter|start|beginning|end|half|quarter|as"
# The most exact spelling comes first, and each takes its text away from the rest. A month or a year
# alone needs a word before it: "march" is also a verb, and 2048 a number.
_SPELLINGS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"\b{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?!\d)",
        rf"\b{_YEAR}-(?P<month>\d\d)(?![-\w])",
        rf"(?:{_YEAR}[年년] ?)?(?<!\d)(?P<month>\d\d?)[月월] ?(?:(?P<day>\d\d?)[日号일])?",
        rf"\b{_DAY_NUMBER} (?:of )?{_MONTH_NAME}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH_NAME} (?:the )?{_DAY_NUMBER}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH_NAME},? (?:of )?{_YEAR}",
        rf"(?:{_AFTER_PREPOSITION}|\b(?:of|last|this|early|mid|late)[ -]){_MONTH_NAME}",
        rf"(?:{_AFTER_PREPOSITION}|\b(?:{_PARTS_OF_A_YEAR}) of ){_YEAR}\b",
        rf"\b{_YEAR}[年년]",
    )
]
# Not the end of a longer number, such as 1.5 or "a hundred and two".
_COUNT = (
    rf"(?<!\d[.,])(?<!hundred and )(?P<count>\d{{1,3}}|{'|'.join(sorted(_NUMBERS, key=len, reverse=True))})"
)
_UNIT = r"(?P<unit>hour|day|week|month|year)"
_RECENT = re.compile(
    rf"\b(?:(?:past|last|previous) {_COUNT}|past|the last) {_UNIT}s?\b(?! of| before)", re.ASCII
)
_AGO = re.compile(rf"\b{_COUNT} (?P<unit>day|week|month|year)s? ago\b", re.ASCII)
_LAST = re.compile(r"(?<!the )\blast (week|month|year)\b(?! of| before)")
_OF_A_YEAR = re.compile(rf"\b{_MONTH_NAME},? (?:of )?(?P<which>last|this) year\b")
# In "the week before 8 May", that day is when it was told.
_BOUND = re.compile(
    r"(?P<near>(?:day|week|weekend|month|night)s? )?"
    r"\b(?P<word>before|prior to|earlier than|until|till|after|later than|since) (?:the )?$"
)


def read_dates(query: str, now: datetime) -> Dated:
    """The past times that `query` names, in the zone of `now`. Ambiguous spellings (5/8/23) name none."""
    text = _VERB_MAY.sub("|", " ".join(query.split())).lower()
    text = _OF_A_YEAR.sub(lambda found: f"{found['month']} {now.year - (found['which'] == 'last')}", text)
    text = _LAST.sub(r"1 \1 ago", as_counts(text, now))
    periods = [
        Period(now - relativedelta(**{f"{found['unit']}s": _count(found)}), now + _DAY, loose=False)  # type: ignore[arg-type]
        for found in _RECENT.finditer(text)
    ]
    mentions = sorted(_mentions(text, now))

    lower, upper = _LONG_AGO, now + _DAY
    for place, (start, _, readings) in enumerate(mentions):
        latest = max((each for each in readings if each.start <= now), default=readings[0])
        bound, before = _BOUND.search(text, 0, start), text[mentions[place - 1][1] : start] if place else ""
        if (
            place
            and before in (" and ", " to ", " until ")
            and text[: mentions[place - 1][0]].endswith(("between ", "from "))
        ):
            first = max(
                (each for each in mentions[place - 1][2] if each.start <= latest.start), default=latest
            )
            periods.append(Period(first.start, latest.end))
        elif bound is None or bound["near"]:
            periods += readings
        elif bound["word"] in ("after", "later than", "since"):
            lower = latest.start if bound["word"] == "since" else latest.end
        else:
            upper = latest.end if bound["word"] in ("until", "till") else latest.start
    if (lower, upper) != (_LONG_AGO, now + _DAY) and lower < upper:
        periods.append(Period(lower, upper, loose=False))
    if asks_what_was_said(query):
        periods = [period._replace(loose=False) for period in periods]
    for start, end, _ in mentions:
        text = f"{text[:start]}{' ' * (end - start)}{text[end:]}"
    return Dated(sorted(set(periods)), asks_about_memory(query, _RECENT.sub(" ", text)))


def _mentions(text: str, now: datetime) -> Iterator[tuple[int, int, list[Period]]]:
    """Where each date stands in the text, and the periods that it may mean."""
    for found in _AGO.finditer(text):
        yield *found.span(), [_ago(_count(found), found["unit"], now)]
    text = _QUANTITY.sub(lambda found: found[0] if _is_year_of_a_month(found) else _blank(found), text)
    for spelling in _SPELLINGS:
        for found in spelling.finditer(text):
            parts, readings = found.groupdict(), []
            for year in (
                [int(parts["year"])] if parts.get("year") else range(now.year - _YEARS_BACK, now.year + 1)
            ):
                with suppress(ValueError):  # 31 June, or 29 February in most years.
                    readings.append(_period(year, parts.get("month"), parts.get("day"), now.tzinfo))
            if readings:
                yield *found.span(), readings
        text = spelling.sub(_blank, text)


def _is_year_of_a_month(number: re.Match[str]) -> bool:
    """As in "May 2023 sales"."""
    before = number.string[: number.start()]
    return len(number[0]) == 4 and bool(re.search(rf"\b{_MONTH_NAME}(?: {_DAY_NUMBER})?,? $", before))


def _blank(found: re.Match[str]) -> str:
    return "|" * len(found[0])


def _count(found: re.Match[str]) -> int:
    word = found["count"] or "1"
    return int(word) if word.isdigit() else _NUMBERS[word]


def _period(year: int, month: str | None, day: str | None, zone: tzinfo | None) -> Period:
    if month is None:
        return Period(datetime(year, 1, 1, tzinfo=zone), datetime(year + 1, 1, 1, tzinfo=zone))
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    start = datetime(year, number, int(day or 1), tzinfo=zone)
    return Period(start, start + (_DAY if day else relativedelta(months=1)))


def _ago(count: int, unit: str, now: datetime) -> Period:
    """That whole day, week, month or year of the calendar."""
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    start, step = {
        "day": (today, relativedelta(days=1)),
        "week": (today - today.weekday() * _DAY, relativedelta(weeks=1)),
        "month": (today.replace(day=1), relativedelta(months=1)),
        "year": (today.replace(month=1, day=1), relativedelta(years=1)),
    }[unit]
    return Period(start - step * count, start - step * (count - 1))
