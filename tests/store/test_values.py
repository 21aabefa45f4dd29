"""Ordinary Python values are kept or refused, and filters compare them as what they are."""

import itertools
import json
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from typing import Any

import pytest
from pydantic import AliasPath, BaseModel, ConfigDict, Field, SecretStr, computed_field

from pgmemory import InvalidInput, Message
from tests.support import contents, finish, start_python

TOKYO, CHICAGO = timezone(timedelta(hours=9)), timezone(timedelta(hours=-6))
VALUES = {
    "pen": Decimal("9.50"),
    "desk": Decimal("120"),
    "float": 20.5,
    "zip": "30000",
    "early": datetime(2025, 3, 1, 8, tzinfo=TOKYO),
    "late": datetime(2025, 2, 28, 20, tzinfo=CHICAGO),
    "no time": "2025-13-45",
    "order": {"total": 30, "id": 1},
    "small": {"total": 3},
    "topics": ["tax", "travel", {"a": 1, "b": 2}],
    "taxi": ["taxi"],
    "word": "tax",
}


@pytest.mark.parametrize(
    ("wanted", "names"),
    [
        ({"k": {"$gt": Decimal("20"), "$lt": Decimal("1000")}}, ["desk", "float"]),
        ({"k": {"$gt": 9}}, ["pen", "desk", "float"]),
        ({"k": Decimal("9.5")}, ["pen"]),
        ({"k": {"$in": [Decimal("120.00"), "tax"]}}, ["desk", "word"]),
        ({"k": {"$gte": datetime(2025, 3, 1, tzinfo=UTC)}}, ["late"]),
        ({"k": {"$lt": "2025-03-01T00:00Z"}}, ["early"]),
        ({"k": {"$lt": date(2025, 3, 1)}}, ["early"]),
        ({"k": datetime(2025, 2, 28, 23, tzinfo=UTC)}, ["early"]),
        ({"k": {"total": {"$gt": 10}}}, ["order"]),
        ({"k": {"id": 1}}, ["order"]),
        ({"k": {"$eq": {"total": 30}}}, []),
        ({"k.total": 3}, ["small"]),
        ({"k": {"$contains": "tax"}}, ["topics"]),
        ({"k": {"$contains": ["travel", {"a": 1}]}}, ["topics"]),
        ({"k": {"$ne": Decimal("9.5")}}, list(VALUES)[1:]),
    ],
)
def test_filters_on_messages_and_facts(store, thread, wanted, names):
    for name, value in VALUES.items():
        thread.add(name, metadata={"k": value})
        store.facts.remember(name, metadata={"k": value})
    for read in (store.messages, thread.messages, store.facts.current):
        assert contents(read(metadata=wanted)) == names


@dataclass
class Holder:
    value: Any


class Box(BaseModel):
    value: Any


def repeating():
    value = ["ha"]
    for _ in range(60):
        value = [value, value]
    return value


@pytest.mark.parametrize("wrap", [lambda v: v, Holder, lambda v: Box(value=v)])
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (itertools.count, "never end"),
        (repeating, "over the limit"),
        (lambda: b"\x00\x0c", "base64"),
        (lambda: SecretStr("hunter2"), "secret"),
        (lambda: float("inf"), "inf"),
    ],
)
def test_what_cannot_be_kept_is_refused(thread, wrap, make, cause):
    for field in ("metadata", "payload"):
        with pytest.raises(InvalidInput, match=cause):
            thread.add("x", **{field: {"k": wrap(make())}})


def test_too_many_names_or_tests_are_refused(store, thread):
    with pytest.raises(InvalidInput, match="send_to has more"):
        thread.add("x", send_to=map(str, itertools.count()))
    with pytest.raises(InvalidInput, match="20,000 tests"):
        store.count(metadata=dict.fromkeys(map(str, range(20_000)), 1))


def test_sets_are_in_order_and_uuids_are_names(thread):
    tags, sender = {"red", "green", "blue", "amber"}, uuid.UUID(int=1)
    stored = thread.add("x", metadata={"a": tags, "b": Box(value=tags), "c": Holder(tags)}, sent_from=sender)
    assert stored.metadata == {"a": sorted(tags), "b": {"value": sorted(tags)}, "c": {"value": sorted(tags)}}
    assert thread.messages(sent_from=sender) == [stored]


@pytest.mark.parametrize(("zone", "refused"), [("UTC", False), ("EST5", True), ("GMT0BST", True)])
def test_a_naive_datetime_is_refused_unless_the_process_is_in_utc(store, monkeypatch, zone, refused):
    naive = datetime(2030, 1, 1)  # noqa: DTZ001
    try:
        monkeypatch.setenv("TZ", zone)
        time.tzset()
        assert Message(created_at="2030-01-01T00:00").created_at == naive.replace(tzinfo=UTC)
        if refused:
            for call in (lambda: Message(expires_at=naive), lambda: store.count(since=naive)):
                with pytest.raises(InvalidInput, match="naive"):
                    call()
        else:
            assert Message(created_at=naive).created_at == naive.replace(tzinfo=UTC)
    finally:
        monkeypatch.undo()
        time.tzset()


@pytest.mark.parametrize(
    ("payload", "after"),
    [
        ({"raw": "User: My code is 9137", "n": 1}, {"raw": "User: hidden", "n": 1}),
        (["My code is", "code"], ["", "code"]),
        (
            {"agent_framework": {"role": "user", "contents": [9137]}},
            {"agent_framework": {"role": "user", "pgmemory_edited": True}},
        ),
    ],
)
def test_edited_text_does_not_survive_in_the_payload(thread, payload, after):
    message = thread.add("My code is 9137", payload=payload)
    assert thread.update(message.id, metadata={"read": True}).payload == payload
    assert thread.update(message.id, content="hidden").payload == after


class Address(BaseModel):
    model_config = ConfigDict(extra="forbid")
    city: str = Field("unknown", validation_alias=AliasPath("place", 0), serialization_alias="town")

    @computed_field
    @property
    def letters(self) -> int:
        return len(self.city)


class Profile(BaseModel):
    home: Address = Field(default_factory=Address, alias="homeAddress")
    price: Decimal = Decimal("0.10")


def test_a_model_loads_as_it_was_saved(store):
    profile = Profile(homeAddress=Address(place=["Bergen"]))
    store.contexts.save("profile", profile)
    assert store.contexts.load("profile", Profile).value == profile


def test_a_model_that_would_lose_a_subclasss_fields_is_refused(store):
    class Flat(Address):
        floor: int = 3

    with pytest.raises(InvalidInput, match="'floor' would be lost"):
        store.contexts.save("profile", Profile(homeAddress=Flat()))


def test_an_action_of_a_script_matches_where_the_script_is_imported(store, tmp_path):
    (tmp_path / "job.py").write_text(
        "import sys, pgmemory\n"
        "class Work: ...\n"
        "thread = pgmemory.connect(sys.argv[1], namespace=sys.argv[2], embedder=None).thread('t')\n"
        "thread.add(__name__, cause_by=Work)\n"
        "print(thread.count(cause_by=Work))\n"
    )
    script, imported = "import runpy; runpy.run_path('job.py', run_name='__main__')", "import job"
    counts = [
        finish(start_python(code, store.url, store.namespace, cwd=tmp_path))
        for code in (script, imported, script)
    ]
    assert list(map(int, counts)) == [1, 2, 3]


NOON = datetime(2024, 1, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("stored", "wanted"),
    [
        (Decimal("19.99"), 19.99),
        (Decimal("20.00"), 20),
        (Decimal("1.50"), Decimal("1.5")),
        (20, 20.0),
        (NOON, NOON.isoformat()),
        ("2024-01-01T14:00:00+02:00", "2024-01-01T12:00:00Z"),
    ],
)
def test_every_test_of_equality_compares_decimals_as_numbers_and_times_as_instants(store, stored, wanted):
    store.thread("t").add("it", metadata={"one": stored, "many": ["x", stored]})
    store.thread("t").add("other", metadata={"one": 7, "many": 7})
    for test in ({"one": wanted}, {"one": {"$in": [wanted, "x"]}}, {"many": {"$contains": wanted}}):
        assert [message.content for message in store.messages(metadata=test)] == ["it"]
    assert [message.content for message in store.messages(metadata={"one": {"$ne": wanted}})] == ["other"]


def test_an_edit_takes_the_text_out_of_a_payload_that_has_it_escaped_or_in_parts(thread):
    text = 'Jürgen:\n"4711"'
    said = thread.add(text, payload={"raw": json.dumps({"text": text}), "parts": text.split()})
    assert thread.update(said.id, content="gone").payload == {"raw": '{"text": "gone"}', "parts": ["gone"]}


def test_a_decimal_filter_finds_the_whole_decimals_of_a_model(store):
    class Order(BaseModel):
        total: Decimal

    for total in ("120", "9.50", "1E+3"):
        store.thread("t").add(total, metadata={"order": Order(total=total)})
    assert contents(store.messages(metadata={"order.total": {"$gt": Decimal(20)}})) == ["120", "1E+3"]
