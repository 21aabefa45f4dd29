"""MetaGPT's messages as rows, and back.

The columns hold the message. `payload["metagpt"]` holds only what they cannot: the names of its classes, a
subclass's own fields, and the `original` of any field that its column had to change.
"""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from metagpt.const import MESSAGE_ROUTE_TO_ALL
from metagpt.schema import Message as MetaGPTMessage
from pydantic import BaseModel, TypeAdapter

from pgmemory.errors import InvalidInput
from pgmemory.models import checks, verbatim
from pgmemory.models.message import Message, UserRequirement, action_name
from pgmemory.models.metagpt import classes

_KEY = "metagpt"
_USER_REQUIREMENT = "metagpt.actions.add_requirement.UserRequirement"
_UNNAMED = ":InstructContent"
# No character is over 4 bytes, so a name cut here fits its column, with a digest if it is an id.
_NAME_LENGTH = 120


def _name(value: str) -> str:
    return checks.storable(value)[:_NAME_LENGTH]


def _addressees(names: list[str]) -> set[str]:
    return set() if MESSAGE_ROUTE_TO_ALL in names else {_name(name) for name in names if name}


def _same(value: Any) -> Any:
    return value


# For each field: its column from its JSON value, and the value that a column usually means.
_COLUMNS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "content": (checks.storable, _same),
    "role": (_name, _same),
    "cause_by": (
        lambda action: action_name(_name(action)) or None,
        lambda action: _USER_REQUIREMENT if action == UserRequirement.__name__ else action or "",
    ),
    "sent_from": (lambda sender: _name(sender) or None, lambda sender: sender or ""),
    "send_to": (_addressees, lambda names: sorted(names) or [MESSAGE_ROUTE_TO_ALL]),
    "instruct_content": (lambda value: verbatim.for_column(value, "instruct_content"), _same),
}


def to_message(message: MetaGPTMessage, row_id: str | None = None) -> Message:
    """The row for a message. Its id is `ID:DIGEST`, since MetaGPT lets different messages share an id."""
    values = _values(message)
    kept: dict[str, Any] = {"class": classes.name_of(type(message))}
    if isinstance(message.instruct_content, BaseModel):
        kept["instruct_class"] = classes.name_of(type(message.instruct_content))
    if own := _dump(message, exclude={"id", *_COLUMNS}):
        kept["fields"] = own
    if row_id is None:
        digest = hashlib.sha256(json.dumps([values, kept], sort_keys=True).encode()).hexdigest()
        row_id = f"{_name(values['id'])}:{digest[:16]}"

    columns = {field: to_column(values[field]) for field, (to_column, _) in _COLUMNS.items()}
    usual = {field: meaning(columns[field]) for field, (_, meaning) in _COLUMNS.items()}
    usual["id"] = row_id.rpartition(":")[0]
    if original := {field: value for field, value in values.items() if value != usual[field]}:
        kept["original"] = original
    return Message(id=row_id, payload={_KEY: verbatim.pack(kept)}, **columns)


def from_message(row: Message) -> MetaGPTMessage:
    """The message that was stored, with any edit made to its row. Any other row becomes a plain message."""
    stored_by_us = isinstance(row.payload, dict) and _KEY in row.payload
    kept = verbatim.unpack(row.payload[_KEY]) if stored_by_us else {}
    original = kept.get("original", {})
    usual_id = row.id.rsplit(":", 1)[0] if stored_by_us else row.id
    values = {"id": original.get("id", usual_id)}
    for field, (to_column, meaning) in _COLUMNS.items():
        column = getattr(row, field)
        unedited = field in original and to_column(original[field]) == column
        values[field] = original[field] if unedited else meaning(column)
    values["send_to"] = set(values["send_to"])
    if values["instruct_content"] is not None and ("instruct_class" in kept or not stored_by_us):
        values["instruct_content"] = _model(kept.get("instruct_class", _UNNAMED), values["instruct_content"])
    if "class" not in kept:
        return MetaGPTMessage.model_construct(**values)
    return _message(kept["class"], values, kept.get("fields", {}))


def is_remnant(message: MetaGPTMessage, of: MetaGPTMessage) -> bool:
    """Whether `Team.deserialize` may have made the message out of another.

    It drops the message's class, and the fields of `instruct_content` that are not text.
    """
    if (message.id, message.content) != (of.id, of.content) or type(message) not in (
        type(of),
        MetaGPTMessage,
    ):
        return False
    left, whole = _values(message), _values(of)
    if isinstance(left["instruct_content"], dict) and isinstance(whole["instruct_content"], dict):
        left["instruct_content"] = whole["instruct_content"] | left["instruct_content"]
    own, whole_own = (_dump(one, exclude={"id", *_COLUMNS}) for one in (message, of))
    return left == whole and whole_own | own == whole_own


def _values(message: MetaGPTMessage) -> dict[str, Any]:
    values = {field: getattr(message, field) for field in ("id", *_COLUMNS)}
    # MetaGPT does not check what is assigned to a message.
    for field in ("id", "content", "role"):
        if not isinstance(values[field], str):
            raise InvalidInput(f"a message's {field} must be a string, not {type(values[field]).__name__}")
    structured = message.instruct_content
    values["instruct_content"] = (
        _dump(structured) if isinstance(structured, BaseModel) else classes.plain(structured)
    )
    values["send_to"] = sorted(message.send_to)
    return values


def _dump(model: BaseModel, exclude: set[str] | None = None) -> Any:
    return classes.plain(model.model_dump(exclude=exclude, by_alias=True, round_trip=True, warnings=False))


def _model(name: str, value: Any) -> BaseModel:
    if kind := classes.find(name, BaseModel, value):
        try:
            return kind.model_validate_json(json.dumps(value))
        except (ValueError, TypeError):
            pass  # the class has changed since
    fields = value if isinstance(value, dict) else {"root": value}
    return classes.stand_in(name, BaseModel, fields).model_construct(**fields)


def _message(name: str, values: dict[str, Any], own: dict[str, Any]) -> MetaGPTMessage:
    """Constructed rather than validated: `UserMessage` and its like take nothing but the content."""
    if kind := classes.find(name, MetaGPTMessage, own):
        types = {field.alias or key: field.annotation for key, field in kind.model_fields.items()}
        try:
            typed = {key: _typed(types.get(key, Any), value) for key, value in own.items()}
            return kind.model_construct(**values, **typed)
        except (ValueError, TypeError):
            pass  # the class has changed since
    return classes.stand_in(name, MetaGPTMessage, own).model_construct(**values, **own)


def _typed(annotation: Any, value: Any) -> Any:
    return None if value is None else TypeAdapter(annotation).validate_json(json.dumps(value))
