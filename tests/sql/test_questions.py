"""Runs the SQL of the manual, and checks its answers."""

import re
from datetime import UTC, datetime, timedelta

import pytest

import pgmemory
from pgmemory import Message, tables
from tests.manual import DOCS
from tests.support import PAST, TableEmbedder

PAGE = "".join(
    (DOCS / page).read_text(encoding="utf-8") for page in ("reference/sql.md", "how-to/analytics.md")
)
BLOCKS = dict(re.findall(r"^### ([^\n]+)\n(?:(?!\n#).)*?```sql\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL))


def fill(store):
    earlier = PAST - timedelta(days=2)
    trip = store.thread("trip", user_id="u1", agent_id="planner")
    trip.add("Where is my refund?", created_at=earlier)
    moved = trip.add("I moved to Lisbon", created_at=earlier)
    plan = {"role": "assistant", "cause_by": "Plan", "created_at": earlier}
    trip.add("x" * 30_000, send_to="booker", usage={"input_tokens": 100, "output_tokens": 7400}, **plan)
    for seconds in (1, 2, 9):
        call = {"id": "c", "name": "hotels", "arguments": '{"city": "Rome"}'}
        trip.add("", role="assistant", sent_from="booker", tool_calls=[call], created_at=earlier)
        answered = earlier + timedelta(seconds=seconds)
        trip.add("none", role="tool", sent_from="booker", tool_call_id="c", created_at=answered)
    with trip.consume("booker"):
        trip.add("Go", send_to="booker", tool_calls=[{"name": "pay"}], **plan)
    store.thread("help", user_id="u2").add(Message("where is my refund", created_at=PAST))
    store.facts.remember("Lives in Paris", user_id="u1", key="home", valid_from="2000-01-01")
    store.facts.remember("Lives in Lisbon", user_id="u1", key="home", source=moved)
    store.facts.remember("Likes tea", user_id="u1", key="drink", pinned=True)
    trip.add(
        "",
        role="tool",
        sent_from="booker",
        recalled=store.for_user("u1").recall("", limit=0),
        created_at=earlier,
    )


@pytest.mark.usefixtures("one_server")  # one of them calls a search function for each row of a view
def test_the_questions_get_the_right_answers(store):
    fill(store)
    answers = {
        question: [
            tuple(row.values()) for row in store.sql(query.replace("'default'", f"'{store.namespace}'"))
        ]
        for question, query in BLOCKS.items()
        if question.endswith("?")
    }
    week = [datetime.now(UTC).date() - timedelta(days=ago) for ago in range(6, -1, -1)]
    busy = {PAST.date(), PAST.date() - timedelta(days=2)}
    assert answers == {
        "Which agents do the most work?": [("booker", 3, 3), ("planner", 2, 1)],
        "How many people came on each of the last seven days?": [(day, int(day in busy)) for day in week],
        "Which threads have grown long enough to summarise?": [("trip", 7512)],
        "Who is still waiting for an answer?": [("help", "u2", "where is my refund")],
        "Which tools are slow, or never answer?": [
            ("hotels", 3, 0, timedelta(seconds=9)),
            ("pay", 1, 1, None),
        ],
        "Is an agent stuck, making the same call again and again?": [("trip", "hotels", "Rome", 3)],
        "Who hands work to whom?": [("planner", "booker", 2)],
        "Which actions write the longest messages?": [("Plan", 15001), ("UserRequirement", 18)],
        "How many tokens did each user cost?": [("u1", 7500)],
        "What do we know about a user, and what did they say that told us?": [
            ("drink", "Likes tea", None),
            ("home", "Lives in Lisbon", "I moved to Lisbon"),
        ],
        "Which memories are never used?": [("u1", "Lives in Lisbon")],
        "Which topics are growing?": [("refund", 2, 0)],
        "Which consumers have fallen behind?": [("booker", "trip", 1)],
        "Which questions were asked before, in another thread?": [("where is my refund", "trip")],
    }


def test_the_examples_of_the_functions_run(url, namespace, db):
    def run(heading):
        lines = BLOCKS[heading].replace("'default'", f"'{namespace}'").splitlines()
        return [[row[0] for row in db.execute(line)] for line in lines]

    assert run("add_message") == run("add_message") == [[1]]
    embedder = TableEmbedder({"Find a room": [1, 7, 2], "Book a hotel in Lisbon": [2, 7, 2]}, "my-model")
    with pgmemory.connect(url, namespace=namespace, embedder=embedder) as store:
        store.thread("other").add("Find a room")
        store.maintain()
    assert run("Searches") == [
        ["Book a hotel in Lisbon", "Find a room"],
        ["Book a hotel in Lisbon"],
        ["Find a room"],
        ["Find a room", "Book a hotel in Lisbon"],
    ]


def test_the_page_has_every_table_with_its_true_key():
    listed = re.findall(
        r"^\| `(\w+)` \|(.*?)\|", PAGE.split("## Tables")[1].split("## Views")[0], re.MULTILINE
    )
    assert {name: set(re.findall(r"\w+", key)) for name, key in listed} == {
        table.name: {column.name for column in table.primary_key} - {"namespace"}
        for table in tables.metadata.sorted_tables
        if table.name != "api_keys"
    }
