"""Finding a table's separator and header, and which column is which."""

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice

from pgmemory.transfer.formats.values import keyword
from pgmemory.transfer.reading import Reading
from pgmemory.transfer.text import Unreadable, Unrecognised

MAX_TITLE_LINES = 30
_SEPARATORS = ",;\t|"

# For each field, the headings that mean it, the surest first. Those in one string are equally sure.
HEADINGS = {
    "content": (
        "content text messagetext messagecontent messagebody body utterance",
        "message msg",
        "value comment nachricht mensaje texte texto inhalt contenu",
    ),
    "thread": (
        "threadid thread",
        "conversationid conversation convid sessionid session chatid chat dialogid dialogueid",
        "ticketid ticket channelid channel roomid room",
    ),
    "time": (
        "createdat timestamp datetime sentat createtime created sent ts",
        "time messagetime zeit uhrzeit heure hora",
    ),
    "date": ("date messagedate day datum fecha",),
    "role": (
        "role",
        "authorrole senderrole speakerrole sendertype authortype rolle rol rôle",
        "iscreatedbyuser",
    ),
    "author": ("sentfrom", "author sender speaker from", "authorname sendername username user name who"),
    "id": ("messageid msgid", "id uuid"),
    "user": ("userid",),
    "agent": ("agentid",),
    "title": ("title threadtitle conversationtitle",),
}


@dataclass(frozen=True)
class Header:
    separator: str
    line: int
    names: list[str]
    # The position of each field that the table has.
    columns: dict[str, int]


def find_header(reading: Reading) -> Header:
    """The line, among the first few, that names the most fields, and the text's among them."""
    chosen = reading.options.columns
    best: tuple[int, str, int, list[str]] | None = None
    # Below what looks like a header, lines as wide are data, even with cells such as "user" and "text".
    headed: set[tuple[str, int]] = set()
    for number, line in enumerate(islice(reading.text.head.split("\n"), MAX_TITLE_LINES), 1):
        for separator in _SEPARATORS:
            names = [
                name.strip()
                for name in next(csv.reader([line[:20_000]], delimiter=separator, skipinitialspace=True), [])
            ]
            found = _candidates(names, chosen)
            alone = len(found) == 1 and len(names) > 1 and not chosen and number > 1
            eligible = "content" in found and not alone and (separator, len(names)) not in headed
            if eligible and (best is None or len(found) > best[0]):
                best = (len(found), separator, number, names)
            if found and all(names) and len(set(names)) == len(names) > 2:
                headed.add((separator, len(names)))
    if best is None:
        hint = f"no line has the heading {chosen['content']!r}" if "content" in chosen else None
        raise Unrecognised(
            f"{reading.text.name}, line 1: this is not in a format that pgmemory reads, nor a table with a column "
            f"of text; {hint or 'if it is a table, name that column with --column content=HEADING'}"
        )
    _, separator, number, names = best
    found = _candidates(names, chosen)
    if reading.found and not (chosen or found.keys() & {"role", "author"}):
        raise Unrecognised(f"{reading.text.name} has no column of roles or authors")
    for field in chosen.keys() - found.keys():
        problem = (
            f"there is no column {chosen[field]!r} for --column {field}; there are {', '.join(names):.300}"
        )
        if chosen[field]:
            raise reading.text.error(number, problem)
    for field, positions in found.items():
        if len(positions) > 1 and field in ("content", "thread", "time", "role"):
            rivals = " and ".join(repr(names[position]) for position in positions)
            raise reading.text.error(
                number,
                f"the {field} could be in {rivals}; choose with --column {field}={names[positions[0]]}",
            )
    return Header(separator, number, names, {field: positions[0] for field, positions in found.items()})


def is_table(reading: Reading) -> bool:
    """Whether a file that could be prose is a table: it has a header that we know, or rows that are all as wide."""
    if reading.options.columns:
        return True
    lines = reading.text.head.split("\n", 4 * MAX_TITLE_LINES)[:-1] or [reading.text.head]
    try:
        header = find_header(replace(reading, found=False))
    except Unrecognised:
        return any(_is_grid(_rows(lines, separator)) for separator in _SEPARATORS)
    except Unreadable:  # two columns could be the text
        return True
    rows = _rows(lines[header.line :], header.separator)
    fitting = sum(len(row) == len(header.names) for row in rows)
    return (len(header.columns) > 1 or header.line == 1) and 2 * fitting >= len(rows)


def _rows(lines: list[str], separator: str) -> list[list[str]]:
    cut = (line[:1000] + "\n" for line in lines if line.strip())
    return list(csv.reader(cut, delimiter=separator, skipinitialspace=True))


def _is_grid(rows: list[list[str]]) -> bool:
    is_regular = len(rows) > 2 and len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    return is_regular and all(
        0 < len(name.split()) <= 3 and name.strip()[-1] not in ".!?" for name in rows[0]
    )


def _candidates(names: list[str], chosen: Mapping[str, str]) -> dict[str, list[int]]:
    folded = [_folded(name) for name in names]
    found = {
        field: [names.index(name) if name in names else folded.index(_folded(name))]
        for field, name in chosen.items()
        if name and _folded(name) in folded
    }
    taken = {position for positions in found.values() for position in positions}
    for field, ranks in HEADINGS.items():
        for rank in () if field in chosen else ranks:
            if positions := [i for i, name in enumerate(folded) if i not in taken and name in rank.split()]:
                found[field] = positions
                break
    return found


def _folded(heading: str) -> str:
    """So that "Created At (UTC)" is "createdat"."""
    return re.sub(r"\(utc\)|[ _]utc$|[\W_]", "", keyword(heading[:200])) or heading
