import threading
from datetime import date

from pydantic import BaseModel, PrivateAttr

from pgmemory import BaseContext, LongTermContext, ToolCall, WorkingContext


class Place(BaseModel):
    city: str


class Trip(BaseContext):
    home_city: str = ""
    stops: list[str] = []  # noqa: RUF012
    prices: dict = {}  # noqa: RUF012
    nights: int | None = None
    place: Place | None = None
    _booked_on: date | None = None
    _lock: threading.Event = PrivateAttr(default_factory=threading.Event)


def busy():
    context = WorkingContext(basic_info="Step 3", observation="Two hotels")
    context._thoughts = [{"plan": "Compare them"}, {"doubt": "Is it far?"}]
    context._tool_calls = [ToolCall(name="search", arguments={"z": 1, "a": 2}), ToolCall(name="book")]
    context._self_examination = "Too slow"
    return context


def test_each_field_is_a_titled_section():
    trip = Trip(home_city="Lisbon", stops=["Faro", "Évora"], prices={"café": 2}, place=Place(city="Porto"))
    assert str(trip) == (
        '# Home City\nLisbon\n# Stops\n- Faro\n- Évora\n# Prices\n{"café": 2}\n# Place\n{"city": "Porto"}'
    )


def test_empty_values_are_skipped_but_zero_is_not():
    assert str(Trip()) == str(LongTermContext()) == str(WorkingContext()) == ""
    assert str(Trip(nights=0)) == "# Nights\n0"


def test_tools_are_numbered_from_zero():
    tools = [
        {"type": "function", "function": {"name": "Search", "description": "Perform a search operation"}},
        {"type": "utility", "utility": {"name": "File Explorer"}},
        {"type": "function", "name": "flat"},
    ]
    assert LongTermContext(available_tools=tools)._value_to_str() == {
        "available_tools": "# Available Tools\n0. Search - Perform a search operation\n1. utility\n2. flat"
    }


def test_thoughts_and_calls_are_printed_until_a_summary_replaces_them():
    context = busy()
    assert context._get_hidden() == {
        "thoughts": "# Thoughts\n[plan] Compare them\n[doubt] Is it far?",
        "tool_calls": "# Tool Calls\n1. search\n2. book",
    }
    context._summary = "Chose one"
    assert str(context) == (
        "# Basic Info\nStep 3\n# Observation\nTwo hotels\n# Summary\nChose one\n# Self Examination\nToo slow"
    )


def test_hidden_fields_survive_a_save(store):
    context = busy()
    context._summary = "Chose one"
    store.contexts.save("work", context)
    loaded = store.contexts.load("work", WorkingContext).value
    assert loaded == context
    assert loaded._tool_calls == context._tool_calls
    assert (loaded._thoughts, loaded._summary) == (context._thoughts, "Chose one")
    loaded._thoughts.append({"late": "idea"})
    assert loaded != context
    assert WorkingContext()._thoughts == []


def test_a_subclass_keeps_its_hidden_fields_and_their_types(store):
    trip = Trip(home_city="Lisbon")
    trip._booked_on = date(2030, 5, 17)
    store.contexts.save("trip", trip)
    loaded = store.contexts.load("trip", Trip).value
    assert loaded == trip
    assert loaded._booked_on == date(2030, 5, 17)
    assert str(loaded) == "# Home City\nLisbon"


def test_untyped_values_compare_equal_after_a_save(store):
    context = LongTermContext(past_tasks=[("book", 2), Place(city="Faro")])
    store.contexts.save("long", context)
    assert store.contexts.load("long", LongTermContext).value == context


def test_fields_that_the_class_lacks_are_kept(store):
    store.contexts.save("plan", {"goal": "hotel"})
    loaded = store.contexts.load("plan", WorkingContext).value
    assert str(loaded) == "# Goal\nhotel"
    assert loaded.model_dump()["goal"] == "hotel"


def test_hidden_fields_can_be_given_to_the_constructor_and_left_out_of_a_dump():
    context = WorkingContext(_summary="Done")
    assert str(context) == "# Summary\nDone"
    assert context.model_dump(include={"observation"}) == {"observation": ""}
    assert "_summary" not in context.model_dump(exclude={"_summary"})
