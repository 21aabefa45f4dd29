"""What an agent keeps in mind, as models that print as sections of a prompt."""

import json
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, Self, get_type_hints

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    PydanticUserError,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    TypeAdapter,
    model_serializer,
    model_validator,
)
from pydantic_core import to_jsonable_python

from pgmemory.errors import InvalidInput
from pgmemory.models.message import Message, ToolCall


class BaseContext(BaseModel):
    """`str()` gives a `# Title` section for each field that is not empty.

    Hidden fields, whose names begin with `_`, are not printed, but are dumped and loaded with the rest.
    """

    # A document that a newer class wrote keeps its other fields through a load and a save.
    model_config = ConfigDict(extra="allow")

    def __str__(self) -> str:
        return "\n".join(self._value_to_str().values())

    def __eq__(self, other: object) -> bool:
        """By JSON, which is all that a save keeps: a tuple in an untyped field comes back as a list."""
        if type(other) is not type(self):
            return NotImplemented
        assert isinstance(other, BaseContext)
        return self.model_dump(mode="json") == other.model_dump(mode="json")

    def _value_to_str(self) -> dict[str, str]:
        """Each field's section, by the field's name. Override it to print a field another way."""
        return _sections({name: value for name, value in self if not name.startswith("_")})

    @model_serializer(mode="wrap")
    def _dump_hidden(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo) -> dict[str, Any]:
        fields: dict[str, Any] = dump(self)
        for name, adapter in _hidden_fields(type(self)).items():
            wanted = name not in (info.exclude or ()) and (info.include is None or name in info.include)
            if wanted and hasattr(self, name):
                # Assigning to a hidden field checks nothing, so it may hold a dict in place of a model.
                fields[name] = adapter.dump_python(
                    getattr(self, name), mode="json" if info.mode_is_json() else "python", warnings=False
                )
        return fields

    @model_validator(mode="wrap")
    @classmethod
    def _load_hidden(cls, data: Any, load: Callable[[Any], Self]) -> Self:
        if not isinstance(data, Mapping):
            return load(data)
        hidden = _hidden_fields(cls)
        context = load({name: value for name, value in data.items() if name not in hidden})
        for name in hidden.keys() & data.keys():
            value = data[name]
            setattr(context, name, None if value is None else hidden[name].validate_python(value))
        return context


class LongTermContext(BaseContext):
    """What seldom changes. `available_tools` takes tools in OpenAI's form."""

    user_message: list[str] = Field(default_factory=list)
    past_tasks: list[Any] = Field(default_factory=list)
    experience: str = ""
    skills_description: list[str] = Field(default_factory=list)
    ideas: list[str] = Field(default_factory=list)
    current_goal: str = ""
    available_tools: list[dict[str, Any]] = Field(default_factory=list)
    resource: list[str] = Field(default_factory=list)

    def _value_to_str(self) -> dict[str, str]:
        tools = "\n".join(f"{number}. {_tool(tool)}" for number, tool in enumerate(self.available_tools))
        return super()._value_to_str() | _sections({"available_tools": tools})


class WorkingContext(BaseContext):
    """What changes with every step. Once `_summary` is set, it is printed in place of thoughts and calls."""

    basic_info: str = ""
    observation: str = ""
    _thoughts: list[dict[str, Any]] = PrivateAttr(default_factory=list)
    _tool_calls: list[ToolCall] = PrivateAttr(default_factory=list)
    _summary: str = ""
    _self_examination: str = ""

    def _value_to_str(self) -> dict[str, str]:
        return super()._value_to_str() | self._get_hidden()

    def _get_hidden(self) -> dict[str, str]:
        if self._summary:
            return _sections({"summary": self._summary, "self_examination": self._self_examination})
        thoughts = [f"[{kind}] {_text(text)}" for thought in self._thoughts for kind, text in thought.items()]
        calls = [f"{number}. {dict(call)['name']}" for number, call in enumerate(self._tool_calls, 1)]
        return _sections({"thoughts": "\n".join(thoughts), "tool_calls": "\n".join(calls)})


@cache
def _hidden_fields(cls: type[BaseContext]) -> dict[str, TypeAdapter[Any]]:
    """The private attributes that can be JSON. One that holds a lock or a client is left out."""
    try:
        hints = get_type_hints(cls)
    except NameError:  # an annotation that only a type checker can resolve
        hints = get_type_hints(WorkingContext)
    adapters = {}
    for name in cls.__private_attributes__:
        try:
            adapters[name] = TypeAdapter(hints.get(name, Any))
        except PydanticUserError:
            continue
    return adapters


def _sections(values: Mapping[str, Any]) -> dict[str, str]:
    texts = {name: _lines(value) for name, value in values.items() if value is not None}
    return {name: f"# {name.replace('_', ' ').title()}\n{text}" for name, text in texts.items() if text}


def _lines(value: Any) -> str:
    if isinstance(value, set | frozenset):
        value = sorted(map(_text, value))
    if isinstance(value, list | tuple):
        return "\n".join(f"- {_text(item)}" for item in value)
    return "" if isinstance(value, Mapping) and not value else _text(value)


def rendered(value: Any) -> str:
    """A context, a text, or a list of them. Another model or a dict prints as a context would."""
    if isinstance(value, list | tuple):
        return "\n\n".join(filter(None, map(rendered, value)))
    if isinstance(value, Mapping) or (isinstance(value, BaseModel) and not _prints_itself(value)):
        return "\n".join(_sections({str(name): item for name, item in dict(value).items()}).values())
    return _text(value)


def _prints_itself(value: Any) -> bool:
    defines = next(kind for kind in type(value).__mro__ if "__str__" in vars(kind))
    return defines not in (object, BaseModel)


def _text(value: Any) -> str:
    """Never a repr."""
    if isinstance(value, Message):
        return f"{value.role}: {value.content}"
    if isinstance(value, str | int | float) or _prints_itself(value):
        return str(value)
    return json.dumps(to_jsonable_python(value, fallback=_described), ensure_ascii=False)


def _described(value: Any) -> str:
    if not _prints_itself(value):
        raise InvalidInput(
            f"a {type(value).__name__} has no text for a prompt; give it a __str__, or convert it"
        )
    return str(value)


def _tool(tool: Mapping[str, Any]) -> str:
    """A function by its name and description, and any other tool by its type."""
    function = tool.get("function", tool)
    if tool.get("type", "function") != "function" or not isinstance(function, Mapping):
        return str(tool.get("type", "function"))
    return " - ".join(str(part) for part in (function.get("name"), function.get("description")) if part)
