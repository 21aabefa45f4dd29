"""CSV and TSV: a row a message, or a question with its answer."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import chain, islice, starmap

from pgmemory.errors import InvalidInput, logger
from pgmemory.models.message import MessageFields
from pgmemory.transfer.chats import Chat, Turn
from pgmemory.transfer.formats import sessions, values
from pgmemory.transfer.formats.cells import Number, decimal_marks, is_total, is_units, number
from pgmemory.transfer.formats.header import Header, find_header
from pgmemory.transfer.formats.interleaved import Interleaved
from pgmemory.transfer.reading import Reading
from pgmemory.transfer.text import MAX_HELD
from pgmemory.transfer.times import DateOrder, is_start, order_shown, read_time

_CLOCK = re.compile(r"\d\d?:\d\d")


class Table:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._header: Header = find_header(reading)
        self._order: DateOrder | None = reading.options.date_order
        self._rows = Interleaved()
        self._marks: dict[int, str] = {}
        self._shared_roles: set[str | None] = set()

    def chats(self) -> Iterator[Chat]:
        """The whole file is read first: a thread's rows can be anywhere, and any date may settle the rest."""
        reading, rows = self._reading, self._rows
        reading.format = "csv"
        data = list(self._data())
        not_messages = self._units_and_totals(data)
        reading.skip("rows of totals or units", len(not_messages))
        data = [(line, cells) for line, cells in data if line not in not_messages]
        for line, cells in data:
            if (problem := self._misshapen(cells)) and not reading.options.skip_invalid:
                reading.refuse(line, problem)
            time = self._written_time(cells)
            self._order = self._order or order_shown(time or self._other_time(cells))
            rows.add(line, self._cell(cells, "thread"), time, cells)
        messages = [cells for _, cells in data]
        self._marks = self._number_columns(messages)
        self._shared_roles = self._roles_of_several(messages)
        rows.sort(self._sorting_time)
        for thread, line in rows.threads():
            with reading.record(line):
                yield from self._chats(thread, line)

    def _data(self) -> Iterator[tuple[int, list[str]]]:
        reading, header = self._reading, self._header
        reading.skip("lines above the header", sum(map(self._has_text, self._lines_above())))
        # The limit is the process's, and by default far below a message's.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_HELD))
        rows = csv.reader(
            islice(reading.text.lines(), header.line, None),
            delimiter=header.separator,
            skipinitialspace=True,
            strict=True,
            quoting=csv.QUOTE_NONE if reading.options.literal_quotes else csv.QUOTE_MINIMAL,
        )
        while True:
            line = header.line + rows.line_num + 1
            try:
                cells = next(rows)
            except StopIteration:
                return
            except csv.Error as error:
                raise reading.text.error(
                    line,
                    f"a quoted cell does not end properly ({error}); if quotes are just text in this file, "
                    "pass --literal-quotes",
                ) from None
            filled = [cell.strip() for cell in cells if cell.strip()]
            if not filled or (filled == ["```"] and len(cells) < len(header.names)):
                continue
            if [cell.strip(" \ufeff") for cell in cells] == header.names:
                reading.skip("repeats of the header")
                continue
            yield line, cells

    def _units_and_totals(self, data: list[tuple[int, list[str]]]) -> set[int]:
        """Their lines."""
        columns = self._header.columns
        lines = {line for line, cells in data[:1] if is_units(cells, columns)}
        above = [cells for _, cells in data]
        at_end = True
        for line, cells in reversed(data):
            above.pop()
            if is_total(cells, columns, above if at_end else None):
                lines.add(line)
            else:
                at_end = False
        return lines

    def _number_columns(self, rows: list[list[str]]) -> dict[int, str]:
        """The decimal mark of each column of metadata that holds numbers, by position."""
        header = self._header
        columns = {
            position: {cells[position].strip() for cells in rows if position < len(cells)}
            for position in range(len(header.names))
            if position not in header.columns.values()
        }
        marks = decimal_marks(columns, "." if header.separator == "," else None)
        for position in (position for position, mark in marks.items() if mark is None):
            logger.warning(
                "%s: the column %r is kept as text, since numbers such as 1.234 or 1,234 can be read in two "
                "ways; for numbers, save it without thousands separators and with commas between the cells",
                self._reading.text.name,
                header.names[position],
            )
        return {position: mark for position, mark in marks.items() if mark}

    def _roles_of_several(self, rows: list[list[str]]) -> set[str | None]:
        """The roles that several speakers stand for, as "Me" and "You" do, or "Bot" and "Agent"."""
        speakers = {values.keyword(self._speaker(cells)[:50]) for cells in rows}
        return {
            role for role, count in Counter(map(values.known_role, speakers)).items() if role and count > 1
        }

    def _speaker(self, cells: list[str]) -> str:
        return self._cell(cells, "role") or self._cell(cells, "author")

    def _lines_above(self) -> list[str]:
        return self._reading.text.head.split("\n")[: self._header.line - 1]

    def _has_text(self, line: str) -> bool:
        return bool(line.strip(f' "{self._header.separator}'))

    def _misshapen(self, cells: list[str]) -> str | None:
        width = len(self._header.names)
        # Some programs leave out a row's last cells when they are empty.
        if any(cell.strip() for cell in cells[width:]) or len(cells) < min(2, width):
            return (
                f"the row has {len(cells)} cell(s) and the header {width}; put quotes around a cell that holds "
                f"{self._header.separator!r} or a line break"
            )
        return None

    def _cell(self, cells: list[str], field: str) -> str:
        position = self._header.columns.get(field, len(cells))
        cell = cells[position] if position < len(cells) else ""
        if field == "role" and cell.strip() and values.kind(self._header.names[position]) == values.BY_USER:
            return values.speaker({values.BY_USER: cell})[0]
        # Around one line, spaces are padding. In several, they may be a program's indentation.
        return cell if field in ("content", "answer") and "\n" in cell else cell.strip()

    def _written_time(self, cells: list[str]) -> str:
        date, time = self._cell(cells, "date"), self._cell(cells, "time")
        return f"{date} {time}".strip() if _CLOCK.match(time) else time or date

    def _other_time(self, cells: list[str]) -> str:
        """In a table with no column of times that we know. It stays in the metadata too, and sorts nothing."""
        if {"time", "date"} & {*self._header.columns, *self._reading.options.columns}:
            return ""
        used = self._header.columns.values()
        named = enumerate(zip(self._header.names, cells, strict=False))
        return next((cell for at, (name, cell) in named if at not in used and is_start(name, cell)), "")

    def _sorting_time(self, line: int, written: str, fold: int) -> datetime | None:
        try:
            return read_time(written, self._order, self._reading.options.zone, fold)
        except InvalidInput as error:
            if not self._reading.options.skip_invalid:
                raise self._reading.text.error(line, error) from None
            return None  # its thread is refused when it is built

    def _chats(self, thread: str, line: int) -> Iterator[Chat]:
        position = self._header.columns.get("thread")
        is_session = position is not None and "session" in self._header.names[position].lower()

        rows = list(self._rows.rows(thread))
        return sessions.chats(
            self._reading,
            line,
            thread,
            lambda: chain.from_iterable(starmap(self._turns, rows)),
            is_session=is_session,
        )

    def _value(self, position: int, cell: str) -> str | Number:
        found = number(cell, self._marks[position]) if position in self._marks else None
        return cell if found is None else found

    def _turns(self, line: int, cells: list[str]) -> list[Turn]:
        turn = self._turn(line, cells)
        if "answer" not in self._header.columns:
            return [turn]
        more: MessageFields = turn.more.copy()
        more.pop("sent_from", None)
        answer = replace(
            turn,
            role="assistant",
            content=self._cell(cells, "answer"),
            id=turn.id and f"{turn.id}.1",
            name=None,
            more=more,
        )
        return [each for each in (turn, answer) if each.content.strip()] or [turn]

    def _turn(self, line: int, cells: list[str]) -> Turn:
        header = self._header
        try:
            if problem := self._misshapen(cells):
                raise InvalidInput(problem)
            time, other = (
                read_time(written, self._order, self._reading.options.zone)
                for written in (self._written_time(cells), self._other_time(cells))
            )
        except InvalidInput as error:
            raise InvalidInput(f"on line {line}, {error}") from None
        role, author = self._cell(cells, "role"), self._cell(cells, "author")
        if not role and values.known_role(author):
            role, author = author, ""
        used = header.columns.values()
        others = {
            (name if name and header.names.index(name) == i else f"column {i + 1}"): self._value(
                i, cell.strip()
            )
            for i, (name, cell) in enumerate(zip(header.names, cells, strict=False))
            if i not in used and cell.strip()
        }
        turn = Turn(
            values.role(role or "user"),
            self._cell(cells, "content"),
            id=self._cell(cells, "id") or None,
            time=time,
            said_at=self._rows.repeated.get(line) or other,
            name=author or None,
            user_id=self._cell(cells, "user") or None,
            title=self._cell(cells, "title"),
            more={"metadata": others},
        )
        speaker = self._speaker(cells)
        if not author and turn.role in self._shared_roles and values.kind(speaker) not in ("", turn.role):
            turn.more["sent_from"] = speaker  # not its `name`, which is part of its id
        if agent := self._cell(cells, "agent"):
            turn.more["agent_id"] = agent
        return turn
