"""The dates and senders that a query names."""

from datetime import UTC, datetime

import pytest

from pgmemory.search.dates import named_periods
from pgmemory.search.senders import named_senders

NOW = datetime(2024, 1, 10, 15, tzinfo=UTC)  # a Wednesday


def periods(query):
    return [f"{start:%Y-%m-%d} {end:%Y-%m-%d}" for start, end, _ in named_periods(query, NOW)]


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
        ("in the past 5 days", "2024-01-05 2024-01-11"),
        ("over the last two months", "2023-11-10 2024-01-11"),
        ("in the last week", "2024-01-03 2024-01-11"),
        ("last year", "2023-01-01 2024-01-01"),
        ("before April 2023", "1-02-01 2023-04-01"),
        ("after April 2023", "2023-05-01 2024-01-11"),
        ("since June", "2023-06-01 2024-01-11"),
        ("after 2020 and before last year", "2021-01-01 2023-01-01"),
        ("the week before 8 May 2023", "2023-05-08 2023-05-09"),
        ("on 8 may 2023 we met", "2023-05-08 2023-05-09"),
        ("May 2023 sales", "2023-05-01 2023-06-01"),
        ("the summer of 2022", "2022-01-01 2023-01-01"),
        ("twenty-two days ago", "2023-12-19 2023-12-20"),
        ("in March last year", "2023-03-01 2023-04-01"),
        ("2 months ago", "2023-11-01 2023-12-01"),
    ],
)
def test_longer_and_relative_periods(query, period):
    assert periods(query) == [period]


def test_a_span_between_two_dates():
    assert "2023-03-01 2023-07-01" in periods("between March 2023 and June 2023")


def test_a_bound_does_not_promote_what_lies_just_beyond_it(store):
    for rent, day in ((700, "2023-01-10"), (850, "2023-04-02")):
        store.thread().add(f"The rent is {rent}", created_at=day)
    assert [hit.why.boost for hit in store.search("the rent before April 2023")] == [4, 1]


def test_a_tool_is_no_speaker(store):
    store.thread().add("python decorators wrap a function")
    store.thread().add("decorators: 3 found", role="tool", sent_from="python", tool_call_id="c")
    assert [(hit.message.role, hit.why.boost) for hit in store.search("python decorators")] == [
        ("user", 1),
        ("tool", 1),
    ]


def test_a_date_without_a_year_is_in_any_year():
    assert periods("camping in July")[-2:] == ["2023-07-01 2023-08-01", "2024-07-01 2024-08-01"]
    assert periods("on 29 February")[-2:] == ["2020-02-29 2020-03-01", "2024-02-29 2024-03-01"]


@pytest.mark.parametrize(
    "query",
    [
        "may I march on?",
        "port 2048",
        "1.5 years ago",
        "31 June 2023",
        "5/8/23",
        "2023-13-45",
        "dinner today",
        "why stage 4 may fail",
        "this may break",
        "May 2 users share one?",
        "an essay in 2000 words",
        "a budget of 2000",
        "after 2000 requests",
        "the last 3 days of the trip",
    ],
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
