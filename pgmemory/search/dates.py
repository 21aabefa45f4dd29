"""The periods that a query names, such as "on 8 May 2023", "in July" or "last week"."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

Period = tuple[datetime, datetime]
"""From the first instant up to, but not including, the second."""

_DAY = timedelta(days=1)
_YEARS_BACK = 20  # A date without a year means that date in any of these.
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NUMBERS = ("a", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")

_MONTH_NAME = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY_NUMBER = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d)"
# The most exact spelling comes first, and each takes its text away from the rest. A month or a year
# alone needs a word before it: "may" is also a verb, and 2048 a number.
_SPELLINGS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"\b{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?!\d)",
        rf"\b{_YEAR}-(?P<month>\d\d)(?![-\w])",
        rf"(?:{_YEAR}[年년] ?)?(?<!\d)(?P<month>\d\d?)[月월] ?(?:(?P<day>\d\d?)[日号일])?",
        rf"\b{_DAY_NUMBER} (?:of )?{_MONTH_NAME}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH_NAME} (?:the )?{_DAY_NUMBER}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH_NAME},? (?:of )?{_YEAR}",
        rf"\b(?:in|during|of|last|this|early|mid|late)[ -]{_MONTH_NAME}",
        rf"\b(?:in|during|of) {_YEAR}\b",
        rf"\b{_YEAR}[年년]",
    )
]
_AGO = re.compile(rf"\b(\d\d?|one|{'|'.join(_NUMBERS)}) (day|week|month)s? ago\b", re.ASCII)
_LAST = re.compile(r"\blast (week|month)\b(?! of| before)")


def named_periods(query: str, now: datetime) -> list[Period]:
    """The days, months and years that `query` names, in UTC. Ambiguous spellings (5/8/23) name none."""
    text = " ".join(query.lower().split())
    periods = list(_relative(text, now.astimezone(UTC)))
    for spelling in _SPELLINGS:
        for match in spelling.finditer(text):
            parts = match.groupdict()
            years = [int(parts["year"])] if parts.get("year") else range(now.year - _YEARS_BACK, now.year + 1)
            for year in years:
                with suppress(ValueError):  # 31 June, or 29 February in most years.
                    periods.append(_period(year, parts.get("month"), parts.get("day")))
        text = spelling.sub("|", text)
    return sorted(set(periods))


def _period(year: int, month: str | None, day: str | None) -> Period:
    if month is None:
        return datetime(year, 1, 1, tzinfo=UTC), datetime(year + 1, 1, 1, tzinfo=UTC)
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    start = datetime(year, number, int(day or 1), tzinfo=UTC)
    return start, start + _DAY if day else _month_start(start, 1)


def _relative(text: str, now: datetime) -> Iterator[Period]:
    """Only the past: "what should I cook today?" does not ask for what was said today."""
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    text = _LAST.sub(r"1 \1 ago", re.sub(r"\b(yesterday|last night)\b", "1 day ago", text))
    for number, unit in _AGO.findall(text):
        count = int(number) if number.isdigit() else 1 if number == "one" else _NUMBERS.index(number) + 1
        if unit == "day":
            yield today - count * _DAY, today - (count - 1) * _DAY
        elif unit == "week":
            monday = today - (today.weekday() + 7 * count) * _DAY
            yield monday, monday + 7 * _DAY
        else:
            yield _month_start(today, -count), _month_start(today, 1 - count)


def _month_start(day: datetime, months_later: int) -> datetime:
    year, month = divmod(day.year * 12 + day.month - 1 + months_later, 12)
    return datetime(year, month + 1, 1, tzinfo=UTC)
