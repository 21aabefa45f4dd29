"""The dates and senders that a query names."""

from datetime import UTC, datetime

import pytest

from pgmemory.search.dates import named_periods
from pgmemory.search.senders import named_senders

NOW = datetime(2024, 1, 10, 15, tzinfo=UTC)  # a Wednesday


def periods(query):
    return [f"{start:%Y-%m-%d} {end:%Y-%m-%d}" for start, end in named_periods(query, NOW)]


@pytest.mark.parametrize(
    "day",
    [
        "8 May 2023",
        "8th of May, 2023",
        "may 8, 2023",
        "May 8th 2023",
        "2023-05-08T10:00",
        "2023/5/8",
        "2023年5月8日",
    ],
)
def test_a_day_has_many_spellings(day):
    assert periods(f"what happened on {day}?") == ["2023-05-08 2023-05-09"]


@pytest.mark.parametrize(
    ("query", "period"),
    [
        ("in December 2023", "2023-12-01 2024-01-01"),
        ("Sept. 2023", "2023-09-01 2023-10-01"),
        ("during 2022", "2022-01-01 2023-01-01"),
        ("yesterday", "2024-01-09 2024-01-10"),
        ("three days ago", "2024-01-07 2024-01-08"),
        ("last week", "2024-01-01 2024-01-08"),
        ("2 months ago", "2023-11-01 2023-12-01"),
    ],
)
def test_longer_and_relative_periods(query, period):
    assert periods(query) == [period]


def test_a_date_without_a_year_is_in_any_year():
    assert periods("camping in July")[-2:] == ["2023-07-01 2023-08-01", "2024-07-01 2024-08-01"]
    assert periods("on 29 February")[-2:] == ["2020-02-29 2020-03-01", "2024-02-29 2024-03-01"]


@pytest.mark.parametrize(
    "query", ["may I march on?", "port 2048", "31 June 2023", "5/8/23", "2023-13-45", "dinner today"]
)
def test_what_is_no_past_date_names_none(query):
    assert periods(query) == []


@pytest.mark.parametrize(
    ("query", "named", "rest"),
    [
        ("What is Zoe's job?", [["Zoë"]], "What is job?"),
        ("did ana lima call zoë", [["Ana Lima"], ["Zoë"]], "did call"),
        ("Where is Ana going?", [["Ana Lima"]], "Where is going?"),
        ("what did the travel agent book", [["travel_agent"]], "what did the book"),
        ("小明喜欢什么", [["小明"]], "喜欢什么"),
        ("Is Will coming?", [["Will"]], "Is coming?"),
        ("what did the user say", [["user"]], "what did the user say"),
        ("Zoë?", [["Zoë"]], "Zoë?"),
        ("who will fix user logins for a zoetrope", [], "who will fix user logins for a zoetrope"),
    ],
)
def test_senders_are_recognised_and_left_out(query, named, rest):
    senders = ["Zoë", "Ana Lima", "travel_agent", "小明", "Will", "user", "a", "", "?"]
    assert named_senders(query, senders) == (named, rest)
