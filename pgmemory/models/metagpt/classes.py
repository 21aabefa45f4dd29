"""Naming a pydantic class in a row, and finding it again with no import and no eval.

A class that this process has not defined is replaced by a stand-in with the same name and values.
"""

import hashlib
import json
import sys
from functools import lru_cache
from typing import Annotated, Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from metagpt.actions.action_outcls_registry import action_outcls_registry
from pydantic import BaseModel, Field, WithJsonSchema, create_model
from pydantic_core import to_jsonable_python

from pgmemory.errors import InvalidInput

# Where MetaGPT makes a class for each ActionNode's output. Team.serialize can write and read back a class of
# this module by its fields; any other, it imports.
_GENERATED = "metagpt.actions.action_node"
# Team.serialize fails on a field whose schema has no type.
_ANYTHING = Annotated[Any, WithJsonSchema({"type": "object"})]

_names: WeakKeyDictionary[type, str] = WeakKeyDictionary()
# For classes that their module does not list, such as one defined in a function.
_met: WeakValueDictionary[str, type] = WeakValueDictionary()


def name_of(kind: type) -> str:
    """`module:Class`, and for an ActionNode's class `#digest`, since several can share a name."""
    if kind not in _names:
        name = f"{kind.__module__}:{kind.__qualname__}"
        if key := next((key for key, made in action_outcls_registry.items() if made is kind), None):
            name += f"#{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:12]}"
        _names[kind], _met[name] = name, kind
    return _names[kind]


def find(name: str, base: type[BaseModel], values: Any) -> type[BaseModel] | None:
    """The subclass of `base` with this name, if it is defined and may be given these values."""
    if _holds_code(values):
        return None
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    if found is None:
        generated = action_outcls_registry.values() if module == _GENERATED else []
        found = _met.get(name) or next((kind for kind in generated if name_of(kind) == name), None)
    return found if isinstance(found, type) and issubclass(found, base) else None


def stand_in(name: str, base: type[BaseModel], values: dict[str, Any]) -> type[BaseModel]:
    """A subclass of `base` with a field for each value. `name_of` gives it the name that it stands for."""
    return _stand_in(name, base, tuple((field, _annotation(value)) for field, value in values.items()))


def plain(value: Any) -> Any:
    """A model's dump as JSON types, the same in every process. What has no JSON form becomes its repr."""
    if isinstance(value, dict):
        keys = to_jsonable_python(dict.fromkeys(value), fallback=repr) if _odd_keys(value) else value
        return dict(zip(keys, map(plain, value.values()), strict=False))
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=json.dumps)
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if value is None or type(value) in (str, int, float, bool):
        return value
    try:
        return to_jsonable_python(value, fallback=repr)
    except ValueError:
        raise InvalidInput(
            "a message holds binary data, which has no JSON form; encode it, as with base64"
        ) from None


def _odd_keys(value: dict[Any, Any]) -> bool:
    return any(type(key) is not str for key in value)


@lru_cache(maxsize=1024)
def _stand_in(name: str, base: type[BaseModel], fields: tuple[tuple[str, Any], ...]) -> type[BaseModel]:
    title = name.partition(":")[2].partition("#")[0].rpartition(".")[2]
    definitions: dict[str, Any] = {}
    for position, (field, annotation) in enumerate(fields):
        # pydantic keeps some names for itself, and such a value goes by an alias.
        if field.startswith(("_", "model_")) or hasattr(base, field):
            definitions[f"field_{position}"] = (annotation, Field(alias=field))
        else:
            definitions[field] = (annotation, ...)
    kind = create_model(title, __base__=base, __module__=_GENERATED, **definitions)
    _names[kind] = name
    return kind


def _annotation(value: Any) -> Any:
    """The types that Team.serialize keeps, where they fit."""
    if isinstance(value, str):
        return str
    if isinstance(value, list):
        if all(isinstance(item, str) for item in value):
            return list[str]
        if all(_annotation(item) == list[str] for item in value):
            return list[list[str]]
    return _ANYTHING


def _holds_code(value: Any) -> bool:
    """Whether a MetaGPT Message nested in a model would `eval` or import something from these values."""
    if isinstance(value, dict):
        if "class" in value and ("mapping" in value or "module" in value):
            return True
        value = list(value.values())
    return isinstance(value, list) and any(map(_holds_code, value))
