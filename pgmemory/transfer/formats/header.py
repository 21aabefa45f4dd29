"""Finding a table's separator and header, and which column is which."""

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

from pgmemory.transfer.formats.values import keyword, known_role
from pgmemory.transfer.reading import Reading
from pgmemory.transfer.text import Unreadable, Unrecognised

MAX_TITLE_LINES = 30
_SAMPLE = 100
_SEPARATORS = ",;\t|"

_SAID = (
    "message",
    "msg",
    "text",
    "question",
    "prompt",
    "query",
    "input",
    "answer",
    "response",
    "reply",
    "output",
)
_BOTS = ("assistant", "bot", "chatbot", "ai", "llm", "gpt", "chatgpt")
# These alone do not show a chat.
_VAGUE = {"value", "comment", "name", "input", "output", "q", "a"}

# For each field, the headings that mean it, the surest first. Those in one string are equally sure.
HEADINGS = {
    "content": (
        "content text messagetext messagecontent messagebody body utterance",
        "message msg",
        "value comment nachricht mensaje texte texto inhalt contenu",
    ),
    "question": (
        " ".join(who + what for who in ("user", "human", "customer") for what in _SAID)
        + " question prompt query",
        "instruction input request q",
    ),
    "answer": (
        " ".join(who + what for who in (*_BOTS, "model", "agent") for what in _SAID)
        + " answer response completion",
        f"reply output a {' '.join(_BOTS)}",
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
        wanted = chosen.get("content") or chosen.get("question")
        hint = wanted and f"no line has the heading {wanted!r}"
        raise Unrecognised(
            f"{reading.text.name}, line 1: this is not in a format that pgmemory reads, nor a table with a column "
            f"of text; {hint or 'if it is a table, name that column with --column content=HEADING'}"
        )
    _, separator, number, names = best
    found = _candidates(names, chosen)
    rows = _rows(reading.text.head.split("\n", number + _SAMPLE)[number:-1], separator)
    if "answer" in found and "answer" not in chosen and _are_counts(names, found, rows):
        del found["answer"]
    if not (
        chosen or reading.options.format or _shows_a_chat(names, found, rows, among_others=reading.found)
    ):
        raise Unrecognised(
            f"{reading.text.name}, line {number}: nothing shows that this table holds messages; "
            "if it does, pass --format csv"
        )
    for field in chosen.keys() - found.keys() - {"question"}:
        problem = (
            f"there is no column {chosen[field]!r} for --column {field}; there are {', '.join(names):.300}"
        )
        if chosen[field]:
            raise reading.text.error(number, problem)
    for field, positions in found.items():
        if len(positions) > 1 and field in ("content", "answer", "thread", "time", "role"):
            field = "question" if field == "content" and "answer" in found else field
            rivals = " and ".join(repr(names[position]) for position in positions)
            raise reading.text.error(
                number,
                f"the {field} could be in {rivals}; choose with --column {field}={names[positions[0]]}",
            )
    return Header(separator, number, names, {field: positions[0] for field, positions in found.items()})


def _column(found: Mapping[str, list[int]], field: str, rows: list[list[str]]) -> list[str]:
    return [row[at] for at in found.get(field, [])[:1] for row in rows if at < len(row)]


def _are_counts(names: list[str], found: Mapping[str, list[int]], rows: list[list[str]]) -> bool:
    """Beside a message, a column of replies or responses may hold their number, a status or a flag."""
    cells = {keyword(cell[:50]) for cell in _column(found, "answer", rows)} - {""}
    is_message = _folded(names[found["content"][0]]) in " ".join(HEADINGS["content"]).split()
    return is_message and bool(cells) and all(cell in ("true", "false") or cell.isdigit() for cell in cells)


def _shows_a_chat(
    names: list[str], found: Mapping[str, list[int]], rows: list[list[str]], *, among_others: bool
) -> bool:
    """A table of settings has a name and a value too. Among other files, it must also say who speaks."""
    if any(map(known_role, _column(found, "role", rows) + _column(found, "author", rows))):
        return True
    headings = {field: _folded(names[positions[0]]) for field, positions in found.items()}
    is_ordered = bool(found.keys() & {"thread", "time", "date"})
    if not among_others:
        return headings["content"] != "value" or "role" in found or is_ordered
    speakers = [headings[field] for field in ("role", "author", "answer") if field in found]
    is_clear = [heading not in _VAGUE for heading in (headings["content"], *speakers)]
    return bool(speakers) and is_clear[0] + any(is_clear[1:]) + is_ordered >= 2


def is_table(reading: Reading) -> bool:
    """Whether a file that could be prose is a table: it has a header that we know, and rows that fit it.

    If it may be either, it is prose among other files, and an error if it was named.
    """
    if reading.options.columns:
        return True
    lines = reading.text.head.split("\n", 4 * MAX_TITLE_LINES)[:-1] or [reading.text.head]
    try:
        header = find_header(reading)
    except Unrecognised:
        rows = _rows(lines, "\t")
        is_unclear = (
            len(rows) > 2 and len({len(row) for row in rows}) == 1 and all(rows[0]) and len(rows[0]) > 1
        )
    except Unreadable:  # two columns could be the text
        is_unclear = True
    else:
        rows = _rows(lines[header.line :], header.separator)
        fits = 2 * sum(len(row) == len(header.names) for row in rows) >= len(rows)
        if fits and len(header.columns) > 1:
            return True
        is_unclear = fits and header.line == 1
    if is_unclear and not reading.found:
        raise Unreadable(
            f"{reading.text.name} could be a table or a document; say which with --format csv or --format document, "
            "or name its column of text with --column content=HEADING"
        )
    return False


def _rows(lines: list[str], separator: str) -> list[list[str]]:
    cut = (line[:1000] + "\n" for line in lines if line.strip())
    return list(csv.reader(cut, delimiter=separator, skipinitialspace=True))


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
    # The question of a row is its content. A row with a role is one message.
    if "answer" in found and not found.keys() & {"question", "content"}:
        found["question"] = [i for i in found.pop("author", []) if folded[i] == "user"] or [
            i for i, name in enumerate(folded) if name in ("human", "customer")
        ]
    question = found.pop("question", None)
    if "answer" not in chosen and ("role" in found or not (question or "content" in found)):
        found.pop("answer", None)
    if question and "content" not in chosen and ("answer" in found or "question" in chosen):
        found["content"] = question
    return found


def _folded(heading: str) -> str:
    """So that "Created At (UTC)" is "createdat"."""
    return re.sub(r"\(utc\)|[ _]utc$|[\W_]", "", keyword(heading[:200])) or heading
