"""Saving a pydantic model so that its class loads it as it was."""

import inspect
import json
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import SchemaValidator

from pgmemory.errors import InvalidInput
from pgmemory.models import checks, json_values

Model = TypeVar("Model", bound=BaseModel)


def saved(model: BaseModel, what: str) -> str:
    """Its JSON, by its fields' names. A model that would not come back whole is refused."""
    json_values.require_bounded(model, what, checks.MAX_PAYLOAD_BYTES)
    try:
        dumped = json_values.dump_model(model, what, by_alias=False, round_trip=True)
    except InvalidInput:
        raise
    except (ValueError, TypeError) as error:
        raise InvalidInput(
            f"{what} holds a value that has no JSON form ({error}); convert it first"
        ) from None
    text = json_values.dump(dumped, what)
    _require_same_classes(model, loaded(text, type(model), f"{what}, once saved,"), what)
    return text


def loaded(text: str, cls: type[Model], what: str) -> Model:
    if cls.model_computed_fields and isinstance(fields := json.loads(text), dict):
        text = json.dumps(
            {name: value for name, value in fields.items() if name not in cls.model_computed_fields}
        )
    try:
        if "by_name" in inspect.signature(cls.model_validate_json).parameters:
            return cls.model_validate_json(text, by_name=True)
        # MetaGPT holds pydantic at 2.9, where only a model's own configuration can say so.
        model: Model = SchemaValidator(_by_name(cls.__pydantic_core_schema__)).validate_json(text)
        return model
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        where = ".".join(map(str, problem["loc"]))
        raise InvalidInput(f"{what} is not a {cls.__name__} ({where}: {problem['msg']})") from None


def _by_name(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_by_name, schema))
    if type(schema) is not dict:
        return schema
    copy = {
        key: value if key in ("default", "metadata") else _by_name(value) for key, value in schema.items()
    }
    if copy.get("type") in ("model", "dataclass", "typed-dict"):
        copy["config"] = {**copy.get("config", {}), "populate_by_name": True}
    return copy


def _require_same_classes(given: Any, back: Any, what: str) -> None:
    """Pydantic writes only the fields of the class that a field declares."""
    if isinstance(given, BaseModel) and isinstance(back, BaseModel):
        if lost := dict(given).keys() - dict(back).keys():
            raise InvalidInput(
                f"{what} holds a {type(given).__name__} where its class declares a {type(back).__name__}, so "
                f"{min(lost)!r} would be lost; declare that field as a union of the two"
            )
        given, back = dict(given), dict(back)
    if isinstance(given, Mapping) and isinstance(back, Mapping):
        for key in given.keys() & back.keys():
            _require_same_classes(given[key], back[key], what)
    elif isinstance(given, list | tuple) and isinstance(back, list | tuple):
        for pair in zip(given, back, strict=False):
            _require_same_classes(*pair, what)
