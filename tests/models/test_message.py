import enum
from datetime import UTC, datetime

import numpy as np
import pydantic
import pytest

from pgmemory import InvalidInput, Message, ToolCall, UserRequirement


class WriteCode(pydantic.BaseModel):
    language: str = "python"


@pytest.mark.parametrize("action", [WriteCode, WriteCode(), f"{__name__}.WriteCode"])
def test_an_action_is_its_dotted_path(action):
    assert Message("x", cause_by=action).cause_by == f"{__name__}.WriteCode"


@pytest.mark.parametrize(
    "action",
    [UserRequirement, type("UserRequirement", (), {}), "metagpt.actions.add_requirement.UserRequirement"],
)
def test_every_user_requirement_is_one_word(action):
    assert Message("x", cause_by=action).cause_by == "UserRequirement"


def test_the_default_action_depends_on_the_role():
    assert [Message("x", role=role).cause_by for role in ("user", "Boss")] == ["UserRequirement"] * 2
    assert {Message("x", role=role).cause_by for role in ("assistant", "system", "developer", "tool")} == {
        None
    }


def test_equality_ignores_times_and_what_storing_fills_in():
    message = Message("x", id="1")
    assert message == Message("x", id="1", created_at="2020-01-01", user_id="u", thread_id="t", seq=4)
    assert message != Message("x", id="2")
    assert message != Message("x", id="1", metadata={"a": 1})


def test_it_survives_pydantic_json():
    message = Message(
        "x", role="assistant", send_to=["b", "a"], tool_calls=[{"name": "f", "arguments": {"q": 1}}]
    )
    assert Message.model_validate_json(message.model_dump_json()) == message
    assert message.model_dump(mode="json")["send_to"] == ["a", "b"]


def test_an_openai_tool_call_is_flattened():
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": '{"b":1, "a":2}'}}
    assert Message(None, tool_calls=[call]).tool_calls == [
        ToolCall(id="c1", name="f", arguments='{"b":1, "a":2}')
    ]


def test_values_become_plain_json():
    role = enum.Enum("Role", {"BOSS": "boss"}, type=str).BOSS
    message = Message(
        "x",
        role=role,
        instruct_content=WriteCode(),
        metadata={1: (np.float32(0.5), datetime(2030, 1, 2, tzinfo=UTC))},
    )
    assert (type(message.role), message.role) == (str, "boss")
    assert message.instruct_content == {"language": "python"}
    assert message.metadata == {"1": [0.5, "2030-01-02T00:00:00Z"]}


def _circular():
    value = {}
    value["self"] = value
    return value


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"content": b"x"}, "content must be a string"),
        ({"contnet": "x"}, "no field 'contnet'"),
        ({"id": ""}, "id must not be empty"),
        ({"id": 7}, "id must be a string"),
        ({"metadata": [1]}, "metadata must be a dict"),
        ({"metadata": {"a": object()}}, "no JSON form"),
        ({"metadata": {1: "a", "1": "b"}}, "two keys"),
        ({"payload": _circular()}, "contains itself"),
        ({"cause_by": 3}, "cause_by must be"),
        ({"created_at": "yesterday"}, "created_at must be"),
        ({"tool_calls": [{"id": "c"}]}, "name"),
    ],
)
def test_a_bad_field_is_named(fields, cause):
    with pytest.raises(InvalidInput, match=cause):
        Message(**fields)


def test_assignment_is_checked_too():
    message = Message("x")
    message.content = "a\0b"
    assert message.content == "a\ufffdb"
    with pytest.raises(InvalidInput, match="NUL"):
        message.id = "a\0"


def test_the_members_of_an_enum_are_different_actions():
    step = enum.Enum("Step", {"PLAN": "plan", "CODE": 2})
    assert [Message("x", cause_by=member).cause_by for member in step] == ["plan", f"{__name__}.Step.CODE"]


def test_none_asks_for_a_new_id_and_time():
    assert Message("x", id=None, created_at=None) != Message("x", id=None)
