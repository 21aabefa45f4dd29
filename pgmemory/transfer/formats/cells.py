"""What a table's cells hold besides messages: numbers, totals and units."""

import math
import re
from collections.abc import Mapping, Sequence

from pgmemory.transfer.formats.values import keyword, known_role

Number = int | float

# By decimal mark. A leading zero or plus sign, or over 15 whole digits, makes it an id or a phone number.
_NUMBERS = {
    mark: re.compile(
        rf"-?(?:0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}(?:[{group}'\u2019 \xa0\u202f]\d{{3}}){{1,4}})"
        rf"(?:[{mark}]\d+)?(?:[eE][+-]\d\d?)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_CODE = re.compile(r"\+?[\w.-]*\d[\w.-]*")
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x2212: ord("-")}  # full width, and minus
_TOTAL = re.compile(
    r"(?:grand |sub-?|zwischen|gesamt)?"
    r"(?:totals?|totale|totaal|sum|summe|suma|soma|somme|gesamt|average|avg|mean|count|итого|合计|总计|合計|합계)"
    r"(?: \(.*\))?"
)
_UNIT = re.compile(
    r"\(.{1,20}\)|\[.{1,20}\]|:?-+|[%#$€£]|m?s|sec(?:ond)?s?|min|h|usd|eur|utc|tokens?|chars?|words?|count|units?"
    r"|[kmg]b|bytes|text|str(?:ing)?|int(?:eger)?|float|number|date(?:time)?|iso ?8601|[ymdhs]{2,4}[-/.:][-/.:ymdhs t]+"
)


def number(cell: str, mark: str) -> Number | None:
    if len(cell) > 40 or not _NUMBERS[mark].fullmatch(cell := cell.translate(_PLAIN)):
        return None
    plain = re.sub(rf"[^-+\deE{mark}]", "", cell).replace(",", ".")
    return int(plain) if plain.lstrip("-").isdigit() else float(plain)


def decimal_marks(columns: Mapping[int, set[str]], usual: str | None) -> dict[int, str | None]:
    """For each column that holds numbers, its decimal mark; None if 1.234 in it could be read in two ways.

    Words such as "n/a" can stand among numbers, but one code such as 007 or A12 makes the whole column text.
    """
    found: dict[int, str | None] = {}
    shown = set()
    for position, cells in columns.items():
        point, comma = ({cell: n for cell in cells if (n := number(cell, mark)) is not None} for mark in ".,")
        numbers = point.keys() | comma.keys()
        if not numbers or any(_CODE.fullmatch(cell[:80]) for cell in cells - numbers):
            continue
        if point.keys() == comma.keys():
            found[position] = "." if point == comma else None
        elif len(numbers) in (len(point), len(comma)):
            found[position] = "." if len(point) == len(numbers) else ","
            shown.add(found[position])
    settled = shown.pop() if len(shown) == 1 else usual
    return {position: mark or settled for position, mark in found.items()}


def is_units(row: Sequence[str], columns: Mapping[str, int]) -> bool:
    """Of the row right below the header."""
    filled = {position: cell.strip() for position, cell in enumerate(row) if cell.strip()}
    if not filled.keys() & set(columns.values()):
        return True
    # "(laughs)" alone is a message.
    return filled.keys() != {columns["content"]} and all(
        _UNIT.fullmatch(keyword(cell[:50])) for cell in filled.values()
    )


def is_total(row: Sequence[str], columns: Mapping[str, int], above: Sequence[Sequence[str]] | None) -> bool:
    """A row of numbers with at most a label. `above` has the rows before it, if it is the table's last."""
    filled = {position: cell.strip() for position, cell in enumerate(row) if cell.strip()}
    fields = {field for field, position in columns.items() if position in filled}
    if len(fields) > 2:
        return False
    numbers = {position: n for position, cell in filled.items() if (n := _any_number(cell)) is not None}
    labels = [cell for position, cell in filled.items() if position not in numbers]
    if len(labels) != 1:
        return not labels and not fields
    is_named = bool(_TOTAL.fullmatch(keyword(labels[0][:50])))
    if "content" in fields and columns["content"] in numbers:  # "Total,12" under role and text
        return is_named and above is not None
    if len(fields) > 1 or known_role(labels[0]):
        return False
    # Where the label is the text, the row must lack what the table's messages have.
    if is_named and (
        "content" not in fields or columns.keys() & {"role", "author", "thread", "time", "date"}
    ):
        return "content" not in fields or bool(numbers) or above is not None
    # A label in another language is known by the sum, unless it is an author or a thread from above.
    is_new = not any(labels[0] in map(str.strip, earlier) for earlier in above or [])
    return (is_named or ("content" not in fields and is_new)) and _adds_up(numbers, above or [])


def _any_number(cell: str) -> Number | None:
    cell = cell.strip(" $€£%")
    return found if (found := number(cell, ".")) is not None else number(cell, ",")


def _adds_up(numbers: Mapping[int, Number], above: Sequence[Sequence[str]]) -> bool:
    for position, total in numbers.items():
        terms = [n for row in above if position < len(row) and (n := _any_number(row[position]))]
        if len(terms) > 1 and math.isclose(sum(terms), total):
            return True
    return False
