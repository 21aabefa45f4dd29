"""A filter on metadata, as SQL conditions."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from itertools import chain
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.models import checks, json_values
from pgmemory.queries.base import filter_hashes

MAX_TESTS = 1000
# What messages_by_metadata indexes.
INDEXED = "jsonb_set('{}', ARRAY[m.namespace], m.metadata)"

_WHAT = "the metadata filter"
_MAX_LOOKED_UP = 8  # values of one key
_MAX_PLACES = 28  # as many as Python's Decimal has by default
_FRACTION = r"\.[0-9]{1,99}"
_COMPARISONS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
_TIME_WITH_OFFSET = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d.*(?:Z|[-+]\d\d:?\d\d)")


@dataclass(frozen=True)
class Test:
    path: tuple[str, ...]
    operator: str
    value: Any


def parse(wanted: object) -> list[Test]:
    """`{"key": value}` and `{"key": {"$op": value}}`, under any number of keys."""
    json_values.require_bounded(wanted, _WHAT, checks.MAX_METADATA_BYTES)
    tests = list(
        _tests((), wanted if isinstance(wanted, Mapping) else json_values.clean_object(wanted, _WHAT))
    )
    if len(tests) > MAX_TESTS:
        raise InvalidInput(
            f"{_WHAT} has {len(tests):,} tests, over the limit of {MAX_TESTS:,}; $in takes many values"
        )
    return tests


def _tests(path: tuple[str, ...], wanted: Mapping[Any, Any]) -> Iterator[Test]:
    for given, value in wanted.items():
        [key] = json_values.clean({given: None}, _WHAT)
        if key in ("$and", "$or", "$not", "$nor"):
            raise InvalidInput(f"metadata filters have no {key}; all keys must match, and $in takes several")
        if path and key.startswith("$"):
            yield Test(path, key, value)
        elif isinstance(value, Mapping) and value:
            yield from _tests((*path, key), value)
        else:
            yield Test((*path, key), "$eq", value)


def conditions(column: str, tests: list[Test], params: dict[str, Any]) -> list[str]:
    """A condition for each test. Their parameters are added to `params`."""
    return [_condition(_field(column, test.path, params), test, params) for test in tests]


def hints(namespace: str, tests: list[Test], params: dict[str, Any]) -> list[str]:
    """Redundant conditions on `m`, spelled so that messages_by_metadata applies."""
    found = []
    for test in tests:
        options = []
        for value in _looked_up(test):
            holds: object = [value] if test.operator == "$contains" else value
            for key in reversed((namespace, *test.path)):
                holds = {key: holds}
            options.append(json_values.dump_jsonb(holds, _WHAT))
        if options:
            found.append(
                f"m.metadata <> '{{}}' AND {INDEXED} @> ANY({_bind(params, options)}::text[]::jsonb[])"
            )
    return found


def hashed(namespace: str, tests: list[Test], params: dict[str, Any]) -> list[str]:
    """Likewise on a vector, for embeddings_by_metadata. The subquery lets one plan serve every value."""
    found = []
    for test in tests:
        values = _looked_up(test) if len(test.path) == 1 and test.operator != "$contains" else []
        if values and all(isinstance(value, str | int) for value in values):
            dumped = (json_values.dump_jsonb({test.path[0]: value}, _WHAT) for value in values)
            hashes = [each for one in dumped for each in filter_hashes.of_metadata(namespace, one) or ()]
            found.append(f"metadata_hashes && (SELECT {_bind(params, hashes)}::int[])")
    return found


def _looked_up(test: Test) -> list[object]:
    """The stored values that pass the test, if an index can find them."""
    values = _listed(test.value) if test.operator == "$in" else [test.value]
    plain = all(
        _is_number(value) or (isinstance(value, str | bool | None) and not _is_typed(value))
        for value in values
    )
    is_few = test.operator in ("$eq", "$in", "$contains") and len(values) <= _MAX_LOOKED_UP
    if plain and is_few and not any("." in key for key in test.path):
        return list(chain.from_iterable(map(_spellings, values)))
    return []


def _spellings(value: object) -> list[object]:
    """A number may be stored as a decimal's text, with any count of zeros at its end."""
    if not _is_number(value):
        return [value]
    exact = Decimal(str(value))
    texts = (f"{exact:.{places}f}" for places in range(1, _MAX_PLACES + 1))
    return [value, *(text for text in texts if Decimal(text) == exact)]


def _field(column: str, path: tuple[str, ...], params: dict[str, Any]) -> str:
    """A key with dots in it is also read as a path."""
    field = f"({column}{''.join(f' -> {_bind(params, key)}::text' for key in path)})"
    if not any("." in key for key in path):
        return field
    return f"coalesce({field}, {column} #> {_bind(params, '.'.join(path).split('.'))}::text[])"


def _condition(field: str, test: Test, params: dict[str, Any]) -> str:
    operator, value = test.operator, test.value
    if operator == "$eq":
        return _equals(field, value, params)
    if operator == "$ne":
        return f"({_equals(field, value, params)}) IS NOT TRUE"
    if operator == "$contains":
        values = _listed(value) or [value]
        items = f"jsonb_array_elements(CASE jsonb_typeof({field}) WHEN 'array' THEN {field} END) item"
        typed = [
            f"EXISTS (SELECT FROM {items} WHERE {_equals('item', each, params)})"
            for each in checks.listed(filter(_is_typed, values), _WHAT, MAX_TESTS)
        ]
        others = _bind_json(params, [each for each in values if not _is_typed(each)])
        return " AND ".join([f"jsonb_typeof({field}) = 'array' AND {field} @> {others}", *typed])
    if operator == "$in" and isinstance(value, list | tuple | set | frozenset):
        rest = [each for each in value if not _is_number(each)]
        typed = [
            _equals(field, each, params) for each in checks.listed(filter(_is_typed, rest), _WHAT, MAX_TESTS)
        ]
        # In a subquery, the options are parsed once rather than for each row.
        for kind, stored, options in (
            ("jsonb", field, [each for each in rest if not _is_typed(each)]),
            ("numeric", _as_number(field), list(filter(_is_number, value))),
        ):
            texts = _bind(params, [json_values.dump_jsonb(each, _WHAT) for each in options])
            typed.append(f"{stored} = ANY((SELECT {texts}::text[]::{kind}[])::{kind}[])")
        return f"({' OR '.join(typed)})"
    if operator in _COMPARISONS and (compared := _compared(field, _COMPARISONS[operator], value, params)):
        return compared
    raise InvalidInput(
        f"the metadata filter on {'.'.join(test.path)!r} cannot do {operator} with {value!r:.80}; "
        "$eq, $ne and $contains take any value, $in a list, and $gt, $gte, $lt and $lte a number, a time or a string"
    )


def _is_typed(value: object) -> bool:
    """Whether the value, a number or a time, has several spellings in JSON and so cannot be compared as jsonb."""
    is_time = isinstance(value, str) and _TIME_WITH_OFFSET.fullmatch(value)
    return bool(is_time) or _is_number(value) or isinstance(value, Decimal | datetime)


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _as_number(field: str, fraction: str = _FRACTION) -> str:
    text = f"({field} #>> '{{}}')"
    is_number = f"jsonb_typeof({field}) = 'number' OR {text} ~ '^-?[0-9]{{1,99}}{fraction}$'"
    return f"CASE WHEN {is_number} THEN {text}::numeric END"


def _equals(field: str, value: object, params: dict[str, Any]) -> str:
    return (
        _is_typed(value) and _compared(field, "=", value, params)
    ) or f"{field} = {_bind_json(params, value)}"


def _compared(field: str, sign: str, value: object, params: dict[str, Any]) -> str | None:
    text = f"({field} #>> '{{}}')"
    if isinstance(value, str) and _TIME_WITH_OFFSET.fullmatch(value):
        with suppress(ValueError):
            value = datetime.fromisoformat(value)
    if isinstance(value, date):
        return f"pgmemory._instant({field}) {sign} {_bind(params, checks.moment(value, _WHAT))}::timestamptz"
    cleaned = json_values.clean(value, _WHAT)
    if (isinstance(value, Decimal) and value.is_finite()) or type(cleaned) in (int, float):
        # pydantic writes a model's Decimal as text that may have no point, such as "120". Only a Decimal matches that.
        fraction = r"(\.[0-9]{1,99})?(E[-+][0-9]{1,2})?" if isinstance(value, Decimal) else _FRACTION
        digits = cleaned if isinstance(cleaned, str) else json_values.dump_jsonb(cleaned, _WHAT)
        return f"{_as_number(field, fraction)} {sign} {_bind(params, digits)}::text::numeric"
    if isinstance(cleaned, str):
        return f"""jsonb_typeof({field}) = 'string' AND {text} COLLATE "C" {sign} {_bind(params, cleaned)}"""
    return None


def _listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set | frozenset) else []


def _bind(params: dict[str, Any], value: object) -> str:
    name = f"metadata_{len(params)}"
    params[name] = value
    return f"%({name})s"


def _bind_json(params: dict[str, Any], value: object) -> str:
    return f"{_bind(params, json_values.dump_jsonb(value, _WHAT))}::jsonb"
