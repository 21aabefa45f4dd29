"""The dates and senders that a query names."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from pgmemory.search.dates import read_dates
from pgmemory.search.senders import named_senders

NOW = datetime(2024, 1, 10, 15, tzinfo=UTC)  # a Wednesday
SUBJECTS = ["ChatGPT", "daycare", "reCAPTCHA", "401k", "1984", "April", "yearbooks", "knowledge", "Talkeetna"]


def periods(query):
    return [f"{start:%Y-%m-%d} {end:%Y-%m-%d}" for start, end, _ in read_dates(query, NOW).periods]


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
        ("What did I eat today?", "2024-01-10 2024-01-11"),
        ("Can you tell me what I said this morning?", "2024-01-10 2024-01-11"),
        ("Summarize today's chat", "2024-01-10 2024-01-11"),
        ("What have we decided this week?", "2024-01-08 2024-01-15"),
        ("What did I buy this month?", "2024-01-01 2024-02-01"),
        ("What did we talk about today?", "2024-01-10 2024-01-11"),
        ("大前年", "2021-01-01 2022-01-01"),
        ("Who called on Monday?", "2024-01-08 2024-01-09"),
        ("Where was I on Friday?", "2024-01-05 2024-01-06"),
        ("the call last Wednesday", "2024-01-03 2024-01-04"),
        ("Monday of last week", "2024-01-01 2024-01-02"),
        ("What did I do since Monday?", "2024-01-08 2024-01-11"),
        ("the day before yesterday", "2024-01-08 2024-01-09"),
        ("我今天说了什么", "2024-01-10 2024-01-11"),
        ("昨天的会议", "2024-01-09 2024-01-10"),
        ("前天呢", "2024-01-08 2024-01-09"),
        ("大前天", "2024-01-07 2024-01-08"),
        ("十二天前", "2023-12-29 2023-12-30"),
        ("两个月前", "2023-11-01 2023-12-01"),
        ("上周", "2024-01-01 2024-01-08"),
        ("上周五的电影", "2024-01-05 2024-01-06"),
        ("上個禮拜天", "2024-01-07 2024-01-08"),
        ("我周一吃了什么", "2024-01-08 2024-01-09"),
        ("这周我们聊过什么", "2024-01-08 2024-01-15"),
        ("上个月", "2023-12-01 2024-01-01"),
        ("去年5月", "2023-05-01 2023-06-01"),
        ("最近三天", "2024-01-07 2024-01-11"),
    ],
)
def test_longer_and_relative_periods(query, period):
    assert periods(query) == [period]


def test_a_weekend_is_two_days():
    assert periods("last weekend") == ["2024-01-06 2024-01-07", "2024-01-07 2024-01-08"]


def test_days_are_those_of_the_zone_also_when_its_clocks_change():
    now = datetime(2024, 3, 11, 20, tzinfo=ZoneInfo("America/Los_Angeles"))
    [(start, end, _)] = read_dates("yesterday", now).periods
    assert [f"{each.astimezone(UTC):%d %H}" for each in (start, end)] == ["10 08", "11 07"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        *((f"What did I say about {subject}?", False) for subject in SUBJECTS),
        ("我说过猫吗", False),
        ("What do you know about the US?", False),
        ("Can you tell me the time?", False),
        ("Tell me what to do", False),
        ("你知道吗", False),
        ("What do you know about me?", True),
        ("What have we talked about so far?", True),
        ("What happened on 8 May 2023?", True),
        ("Summarize today's conversation", True),
        ("What did I tell you in the past five days?", True),
        ("我们昨天聊了什么？", True),
    ],
)
def test_queries_that_lack_a_subject(query, expected):
    assert read_dates(query, NOW).lacks_subject == expected


def test_a_span_between_two_dates():
    assert "2023-03-01 2023-07-01" in periods("between March 2023 and June 2023")


def test_a_bound_does_not_promote_what_lies_just_beyond_it(store):
    for rent, day in ((700, "2023-01-10"), (850, "2023-04-02")):
        store.thread().add(f"The rent is {rent}", created_at=day)
    assert [hit.why.boosts.get("date") for hit in store.search("the rent before April 2023")] == [4, None]


def test_a_tool_is_no_speaker(store):
    store.thread().add("python decorators wrap a function")
    store.thread().add("decorators: 3 found", role="tool", sent_from="python", tool_call_id="c")
    assert [(hit.message.role, "sender" in hit.why.boosts) for hit in store.search("python decorators")] == [
        ("user", False),
        ("tool", False),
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
        "What should I cook today?",
        "I tried yoga. What should I do today?",
        "I tried yoga, so what can I do this week?",
        "Remind me on Friday",
        "What did I plan for Friday?",
        "What did I say about Black Friday?",
        "Is the shop closed on Sunday?",
        "What did I do on Mondays?",
        "next Monday",
        "Any recommended films this weekend?",
        "I'm tired today, any ideas?",
        "I was thinking of hiking this weekend",
        "Have I got anything on Friday?",
        "the last night of the trip",
        "税前年薪是多少",
        "我有5年前端经验",
        "春节前天气怎么样",
        "爱上周杰伦",
        "今天吃什么",
        "目前天气怎么样",
        "马上周末了",
        "下周五",
        "过去年轻的时候",
        "一周三次",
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
