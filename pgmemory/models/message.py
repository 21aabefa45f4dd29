"""A message, and the tool calls that it can carry."""

import copy
import json
import os
import re
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self, TypedDict, Unpack

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_serializer

from pgmemory.errors import InvalidInput
from pgmemory.models import checks, json_values, openai_chat
from pgmemory.models import parts as content_parts


class UserRequirement:
    """The action of a message that a person asked for: the default `cause_by`."""


_USER_REQUIREMENT = UserRequirement.__name__
INSTRUCTION_ROLES = ("system", "developer")
# In the metadata of a turn that its client took back. It stays in the thread, and out of prompts.
WITHDRAWN = "pgmemory_withdrawn"
# The metadata filter that leaves those out.
STANDING = {WITHDRAWN: {"$ne": True}}
MACHINE_ROLES = ("assistant", "system", "developer", "tool")
DOCUMENT_ROLE = "document"
# How the threads of a user's and of a space's memory files begin. A saved context has each file's versions.
MEMORY_FILES = ("memories:", "space-memories:")
# What a framework sends in the user's place. Learners take only `user` for a person's own words.
NOTIFICATION_ROLE = "notification"
REPLY_ROLES = ("assistant", "tool", NOTIFICATION_ROLE)
# What the view token_usage adds up, as the providers name it.
_TOKEN_COUNTS = (
    *("input_tokens", "output_tokens", "prompt_tokens", "completion_tokens"),
    *("inputTokens", "outputTokens", "promptTokens", "completionTokens"),
    *("prompt_token_count", "candidates_token_count", "promptTokenCount", "candidatesTokenCount"),
)
# The time with which `new_id` begins, from 2024 to 2039.
_MADE_UP = re.compile(r"(?:provider-)?01(?:8[c-f]|[9a-f][0-9a-f])[0-9a-f]{28}(?:[.#].+)?")

Content = str | Sequence[Mapping[str, Any]] | None


def new_id() -> str:
    """32 hex digits. The time comes first, so that new ids land together in an index."""
    return f"{time.time_ns() // 1_000_000:012x}{os.urandom(10).hex()}"


def is_made_up(message_id: str) -> bool:
    """Whether `new_id` made it, so that a client may know its message by another id, or by none."""
    return bool(_MADE_UP.fullmatch(message_id))


def action_name(action: object, what: str = "cause_by") -> str:
    """How an action is stored: a string as it is, a class or an instance as the class's dotted path."""
    if isinstance(action, Enum):  # its members are different actions, though of one class
        action = (
            action.value if isinstance(action.value, str) else f"{action_name(type(action))}.{action.name}"
        )
    if not isinstance(action, str):
        kind = action if isinstance(action, type) else type(action)
        if kind.__module__ in ("builtins", "uuid", "pathlib", "datetime"):
            raise InvalidInput(f"{what} must be a string, an action class or an action, not {action!r:.80}")
        action = f"{kind.__module__}.{kind.__name__}"
    name = checks.label(action, what)
    if name.startswith("__mp_main__."):  # what multiprocessing calls the script in its children
        name = name.replace("__mp_main__", "__main__", 1)
    return _USER_REQUIREMENT if name.rpartition(".")[2] == _USER_REQUIREMENT else name


def action_names(action: object, what: str = "cause_by") -> list[str]:
    """The names that an action may be stored under. A script's classes have another where it is imported."""
    name = action_name(action, what)
    kind = action if isinstance(action, type) else type(action)
    script, last = (
        sys.modules["__main__"],
        name.removeprefix("__main__" if name.startswith("__main__.") else kind.__module__),
    )
    if name.startswith("__main__."):
        module = getattr(script.__spec__, "name", None) or Path(getattr(script, "__file__", "__main__")).stem
        return list(dict.fromkeys([name, f"__mp_main__{last}", module + last]))
    if isinstance(action, str) or last == name or getattr(script, kind.__name__, kind) is not kind:
        return [name]
    return [name, f"__main__{last}", f"__mp_main__{last}"]


def _cause(value: object) -> str | None:
    return None if value is None else action_name(value) or None


def _sender(value: object) -> str | None:
    return None if value is None else checks.label(value, "sent_from") or None


def _addressees(value: object) -> set[str]:
    if value is None or value == "":
        return set()
    names = value if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]
    return {
        checks.identifier(name, "a name in send_to")
        for name in checks.listed(names, "send_to", checks.MAX_ADDRESSEES)
    }


def _content(value: object) -> str:
    return "" if value is None else checks.text(value, "content")


def _usage(value: object) -> dict[str, Any] | None:
    usage = json_values.clean_object(value, "usage")
    counts = {name: usage[name] for name in _TOKEN_COUNTS if usage.get(name) is not None}
    if usage and not counts:
        raise InvalidInput(
            'usage has no count of tokens; write it as {"input_tokens": 120, "output_tokens": 8}'
        )
    for name, count in counts.items():
        checks.whole_number(count, f"{name} in usage")
    return usage or None


def _flag(value: object) -> bool:
    return value is not None and checks.flag(value, "is_error")


def _call_id(value: object) -> str | None:
    # Some model APIs pack kilobytes into a call's id, and no index holds it.
    return None if value is None else checks.label(value, "a tool call's id", checks.MIB)


def _check(function: Any, what: str) -> BeforeValidator:
    return BeforeValidator(lambda value: function(value, what))


def _invalid(error: ValidationError, model: type[BaseModel]) -> InvalidInput:
    problem = error.errors(include_input=False)[0]
    if isinstance(cause := problem.get("ctx", {}).get("error"), InvalidInput):
        return cause
    field = ".".join(map(str, problem["loc"]))
    if problem["type"] in ("extra_forbidden", "no_such_attribute"):
        known = ", ".join(model.model_fields)
        return InvalidInput(f"{model.__name__} has no field {field!r}; its fields are {known}")
    return InvalidInput(f"{model.__name__} {field}: {problem['msg']}")


class _Checked(BaseModel):
    """A model that checks its fields when made and when assigned to, and raises InvalidInput."""

    model_config = ConfigDict(extra="forbid", validate_assignment=True)

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise _invalid(error, type(self)) from None

    def __setattr__(self, name: str, value: Any) -> None:
        try:
            super().__setattr__(name, value)
        except ValidationError as error:
            raise _invalid(error, type(self)) from None


class ToolCall(_Checked):
    """A request to run a tool. `arguments` is any JSON, and a string of JSON stays a string."""

    id: Annotated[str, BeforeValidator(_call_id)] = Field(default_factory=new_id)
    name: Annotated[str, _check(checks.text, "a tool call's name")]
    arguments: Annotated[Any, _check(json_values.clean, "a tool call's arguments")] = Field(
        default_factory=dict
    )


def arguments_text(call: ToolCall) -> str:
    arguments = call.arguments
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def _tool_calls(value: object) -> object:
    if value is None:
        return []
    if not isinstance(value, list | tuple):
        raise InvalidInput(f"tool_calls must be a list, not {type(value).__name__}")
    return [_flat_call(call) for call in value]


def _flat_call(call: object) -> object:
    """OpenAI nests a call's name and arguments under "function"."""
    if isinstance(call, Mapping) and isinstance(call.get("function"), Mapping):
        return {**call["function"], **({"id": call["id"]} if "id" in call else {})}
    return call


class MessageFields(TypedDict, total=False):
    """What a Message takes besides its content."""

    id: str | None
    role: str
    cause_by: object
    sent_from: str | None
    send_to: str | Iterable[str] | None
    instruct_content: Any
    tool_calls: Iterable[ToolCall | Mapping[str, Any]] | None
    tool_call_id: str | None
    is_error: bool
    parts: Sequence[Mapping[str, Any]] | None
    model: str | None
    usage: Any
    metadata: Mapping[str, Any] | None
    payload: Any
    created_at: datetime | str | None
    expires_at: datetime | str | None
    user_id: str | None
    agent_id: str | None
    space_id: str | None
    thread_id: str | None
    seq: int | None


class Message(_Checked):
    """One turn of a thread.

    It is made from a text or from a list of content parts. `content` is always the text, and `parts` the list.
    `==` ignores the times and what storing fills in (`user_id`, `agent_id`, `space_id`, `thread_id`, `seq`),
    so a stored message equals the one that was added.

    Raises:
        InvalidInput: A field is invalid or over its limit, here or when it is assigned to.

    Examples:
        >>> pgmemory.Message("Found three", role="assistant").to_openai()
        {'role': 'assistant', 'content': 'Found three'}
    """

    id: Annotated[str, _check(checks.identifier, "id")] = Field(default_factory=new_id)
    content: Annotated[str, BeforeValidator(_content)] = ""
    role: Annotated[str, _check(checks.label, "role")] = "user"
    cause_by: Annotated[str | None, BeforeValidator(_cause)] = _USER_REQUIREMENT
    sent_from: Annotated[str | None, BeforeValidator(_sender)] = None
    send_to: Annotated[set[str], BeforeValidator(_addressees)] = Field(default_factory=set)
    instruct_content: Annotated[Any, _check(json_values.clean, "instruct_content")] = None
    tool_calls: Annotated[list[ToolCall], BeforeValidator(_tool_calls)] = Field(default_factory=list)
    tool_call_id: Annotated[str | None, BeforeValidator(_call_id)] = None
    is_error: Annotated[bool, BeforeValidator(_flag)] = False
    parts: Annotated[list[dict[str, Any]] | None, BeforeValidator(content_parts.checked)] = None
    model: Annotated[str | None, _check(checks.optional_identifier, "model")] = None
    usage: Annotated[dict[str, Any] | None, BeforeValidator(_usage)] = None
    metadata: Annotated[dict[str, Any], _check(json_values.clean_object, "metadata")] = Field(
        default_factory=dict
    )
    payload: Annotated[Any, _check(json_values.clean, "payload")] = None
    created_at: Annotated[datetime, _check(checks.moment, "created_at")] = Field(
        default_factory=partial(datetime.now, UTC)
    )
    expires_at: Annotated[datetime | None, _check(checks.optional_moment, "expires_at")] = None
    user_id: Annotated[str | None, _check(checks.optional_identifier, "user_id")] = None
    agent_id: Annotated[str | None, _check(checks.optional_identifier, "agent_id")] = None
    space_id: Annotated[str | None, _check(checks.optional_identifier, "space_id")] = None
    thread_id: Annotated[str | None, _check(checks.optional_identifier, "thread_id")] = None
    seq: int | None = None

    def __init__(self, content: Content = "", **fields: Unpack[MessageFields]) -> None:
        if fields.get("role") in (*MACHINE_ROLES, NOTIFICATION_ROLE):
            fields.setdefault("cause_by", None)
        if fields.get("id", "") is None:
            del fields["id"]
        if fields.get("created_at", "") is None:
            del fields["created_at"]
        if isinstance(content, list | tuple):
            fields["parts"] = list(content)
            content = ""
        super().__init__(content=content, **fields)
        if self.parts is not None:
            self.__dict__["content"] = self.content or content_parts.text_of(self.parts)
            require_text_of_parts(self)

    def __setattr__(self, name: str, value: Any) -> None:
        """The text and the parts are one content, so setting either replaces both."""
        if name == "content" and isinstance(value, list | tuple):
            name = "parts"
        before = self.content
        super().__setattr__(name, value)
        if name == "parts" and self.parts is not None:
            self.__dict__["content"] = content_parts.text_of(self.parts)
        elif self.content != before:
            self.__dict__["parts"] = None

    @classmethod
    def from_openai(cls, chat: Mapping[str, Any] | BaseModel, **fields: Unpack[MessageFields]) -> Self:
        """A message of OpenAI's chat API, as a dict or as the SDK's object, with any further fields.

        `name` becomes `sent_from`, and a `refusal` the text. `to_openai()` gives the same dict back.
        """
        if isinstance(chat, BaseModel):
            chat = chat.model_dump(mode="json", exclude_none=True)
        if not isinstance(chat, Mapping):
            raise InvalidInput(f"a chat message must be a dict, not {type(chat).__name__}")
        decoded = openai_chat.decode(chat)
        if decoded["payload"] and (payload := fields.pop("payload", None)) is not None:
            if not isinstance(payload, Mapping):
                raise InvalidInput("beside keys of OpenAI's own, such as refusal, payload must be a dict")
            decoded["payload"] |= payload
        decoded.update(fields)
        return cls(**decoded)

    def to_openai(self) -> dict[str, Any]:
        """The message as OpenAI's chat API takes it. A role that the API lacks becomes a user of that name."""
        return openai_chat.encode(
            content=copy.deepcopy(self.parts) or self.content,
            role=self.role,
            sent_from=self.sent_from,
            tool_calls=[dict(call) for call in self.tool_calls],
            tool_call_id=self.tool_call_id,
            form=openai_chat.form_of(self.payload),
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Message):
            return NotImplemented
        return self.id == other.id and equal_but_for_id(self, other)

    def __repr__(self) -> str:
        return short_repr(self, ("role", "tool_calls", "is_error", "seq"))

    __str__ = __repr__

    @field_serializer("send_to", when_used="json")
    def _sorted_names(self, names: set[str]) -> list[str]:
        return sorted(names)

    @classmethod
    def _trusted(cls, fields: dict[str, Any]) -> Self:
        """A message from every field, already checked. It is four times faster than `model_construct`."""
        message = cls.__new__(cls)
        object.__setattr__(message, "__dict__", fields)
        object.__setattr__(message, "__pydantic_fields_set__", set(fields))
        object.__setattr__(message, "__pydantic_extra__", None)
        object.__setattr__(message, "__pydantic_private__", None)
        return message


_COMPARED = (
    "content",
    "role",
    "cause_by",
    "sent_from",
    "send_to",
    "instruct_content",
    "tool_calls",
    "tool_call_id",
    "is_error",
    "parts",
    "model",
    "usage",
    "metadata",
    "payload",
)


def require_text_of_parts(message: Message) -> None:
    if message.parts is not None and message.content != content_parts.text_of(message.parts):
        raise InvalidInput("content is not the text of parts; give the parts alone, or parts=None")


def short_repr(record: Any, names: Iterable[str]) -> str:
    """The beginning of its content, and those of these fields that are set."""
    text = record.content if len(record.content) <= 60 else f"{record.content[:59]}…"
    fields = [f"{name}={value!r:.100}" for name in names if (value := getattr(record, name))]
    return f"{type(record).__name__}({', '.join([repr(text), *fields])})"


def speaker(message: Message) -> str | None:
    """The name to quote it under. In a space, "user" alone would pass a colleague's words off as the reader's own."""
    return message.sent_from or (message.user_id if message.space_id and message.role == "user" else None)


def is_withdrawn(message: Message) -> bool:
    return WITHDRAWN in message.metadata


def searched_text(message: Message) -> str:
    """Its content, and a line for each of its tool calls."""
    if not message.tool_calls:
        return message.content
    calls = [f"[calls {call.name}: {_readable(arguments_text(call))}]" for call in message.tool_calls]
    return "\n".join(filter(None, [message.content, *calls]))


def _readable(arguments: str) -> str:
    """Without JSON's escapes, which would run into the words after them."""
    try:
        arguments = checks.storable(json.dumps(json.loads(arguments), ensure_ascii=False))
    except (ValueError, RecursionError):
        return arguments
    return re.sub(r'\\[\\bfnrt"]', lambda escape: str(json.loads(f'"{escape[0]}"')), arguments)


def differences(first: Message, second: Message) -> list[str]:
    """The fields other than `id` that make two messages unequal."""
    return [name for name in _COMPARED if first.__dict__[name] != second.__dict__[name]]


def equal_but_for_id(first: Message, second: Message) -> bool:
    return first.content == second.content and not differences(first, second)
