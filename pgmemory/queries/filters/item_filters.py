"""A filter on an item's value, by the rules of LangGraph's stores."""

from collections.abc import Mapping
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.models import checks, json_values

_SIGNS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
_NUMBER = r"^\s*[-+]?([0-9]{1,255}\.?[0-9]{0,255}|\.[0-9]{1,255})([eE][-+]?[0-9]{1,3})?\s*$"


def condition(value_sql: str, wanted: object, params: dict[str, Any]) -> str:
    """On a jsonb object. It adds its parameters to `params`."""
    tests = json_values.clean_object(wanted, "the filter")
    return _all(_compare(_at(value_sql, key, params), each, params) for key, each in tests.items())


def _compare(field: str, wanted: Any, params: dict[str, Any]) -> str:
    if isinstance(wanted, Mapping) and any(key.startswith("$") for key in wanted):
        return _all(_operator(field, name, operand, params) for name, operand in wanted.items())
    if isinstance(wanted, Mapping):
        return _all([f"jsonb_typeof({field}) = 'object'", condition(field, wanted, params)])
    if isinstance(wanted, list):
        length = (
            f"CASE WHEN jsonb_typeof({field}) = 'array' THEN jsonb_array_length({field}) END = {len(wanted)}"
        )
        return _all(
            [length, *(_compare(f"({field} -> {at})", each, params) for at, each in enumerate(wanted))]
        )
    return _operator(field, "$eq", wanted, params)


def _operator(field: str, name: str, operand: Any, params: dict[str, Any]) -> str:
    if name in ("$eq", "$ne"):
        given = _param(json_values.dump_jsonb(operand, "the filter"), params)
        return f"coalesce({field}, 'null') {'=' if name == '$eq' else '<>'} {given}::jsonb"
    if name not in _SIGNS:
        raise InvalidInput(f"Unsupported operator: {name}; there are $eq, $ne, {', '.join(_SIGNS)}")
    text = f"({field} #>> '{{}}')"
    try:
        float(operand)
    except (TypeError, ValueError):  # such as a date
        given = _param(checks.text(operand, f"the value of {name}, if it is no number,"), params)
        return f"""jsonb_typeof({field}) = 'string' AND {text} COLLATE "C" {_SIGNS[name]} {given}"""
    number = _param(str(int(operand) if isinstance(operand, bool) else operand), params)
    return f"CASE WHEN {text} ~ '{_NUMBER}' THEN {text}::numeric {_SIGNS[name]} {number}::numeric END"


def _at(field: str, key: str, params: dict[str, Any]) -> str:
    return f"({field} -> {_param(key, params)}::text)"


def _param(value: str, params: dict[str, Any]) -> str:
    params[name := f"filter{len(params)}"] = value
    return f"%({name})s"


def _all(conditions: Any) -> str:
    return f"({' AND '.join(conditions) or 'true'})"
