"""A table found in a file: its header, its rows, and their fields as text or numbers."""

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..._wording import shown
from .files import FilePath, Grid
from .header import find_header, missing, refuse_rivals, text_of
from .names import CellNames, Column, folded, locate, tidy
from .numbers import ABSENT, readings
from .summary import Summary, TableError, as_one
from .workbooks import DateText, Field

# With what Excel calls TRUE and FALSE in Italian, German, French and Spanish.
YES = {"yes", "y", "x", "1", "true", "vero", "wahr", "vrai", "verdadero", "sì", "sí", "si", "ja"}
NO = {"no", "n", "0", "false", "falso", "falsch", "faux", "nein"}
REMARK_STARTS = ("#", "```")
# Excel's way with a long number, once it has been saved as text.
_SHORTENED = re.compile(r"[0-9]([.,][0-9]+)?E\+[0-9]{2}")

#: Gives a context in which an error in a row is noted, and the reading goes on.
Attempt = Callable[[], AbstractContextManager[None]]


@dataclass(frozen=True)
class Format:
    """What a file may leave open. None of it is needed until an error asks for it.

    Attributes:
        encoding: For text that is not UTF-8, UTF-16 or Windows-1252, such as "cp1250".
        decimal: "." or ",", for a file in which nothing says what 1.234 means.
        sheet: For a workbook in which several sheets have the columns.
    """

    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}.")


class Row(NamedTuple):
    """`fields` has one for each heading, and `width` says how many the file had."""

    number: int
    fields: list[Field]
    width: int


class Table:
    """Columns are addressed by their place in the header; None is a column that the file lacks."""

    def __init__(self, path: FilePath, columns: Sequence[Column], format: Format | None) -> None:
        format = format or Format()
        self.file = os.fspath(path)
        self._header = header = find_header(path, columns, format.encoding, format.sheet)
        self.headings = header.headings
        #: For each of `columns` in turn, its place.
        self.places = list(map(header.place_of, range(len(columns))))
        self._decimal = format.decimal
        self.grid = header.grid
        found = list(zip(columns, self.places, strict=True))
        self._numeric = [place for column, place in found if column.numeric and place is not None]
        self.summary = Summary(self.file, header.grid.format)
        self.summary.columns = {
            column.role: self.heading(place) for column, place in found if place is not None
        }
        self.rows = self._body(header.grid, header.row)
        claimed = set(self.places)
        #: The places of the columns that nobody looked for, if they hold anything.
        self.others = [
            place
            for place in range(len(self.headings))
            if place not in claimed and any(self.text(row, place) for row in self.rows)
        ]
        self.summary.unused_columns = [self.heading(place) for place in self.others]

    def find(self, column: Column) -> int | None:
        """The place of a further column, which may also serve as another."""
        places = locate([column], self.headings).get(0, [])
        if column.required and not places:
            raise missing(self.file, self._header, [column])
        refuse_rivals(self.file, self._header, column, places)
        for place in places:
            if column.option:
                self.summary.columns[column.role] = self.heading(place)
            with suppress(ValueError):
                self.summary.unused_columns.remove(self.heading(place))
        return next(iter(places), None)

    @property
    def decimal(self) -> str:
        """The mark that its numbers have, if they show one."""
        return self._decimal or ("," if self._marks == {","} else ".")

    def heading(self, place: int) -> str:
        return self.headings[place].strip() or f"column {place + 1}"

    def error(self, row: Row, place: int | None, reason: str) -> TableError:
        if row is self.rows[0] and not re.search("[0-9]", "".join(map(str, row.fields))):
            reason += " If this row holds units, delete it."
        column = None if place is None else self.heading(place)
        return TableError(self.file, reason, row.number, column)

    @contextmanager
    def gathering(self) -> Iterator[Attempt]:
        """Gives a context for reading one row. The errors of all rows are raised at the end."""
        errors: dict[tuple[int, str | None], TableError] = {}

        @contextmanager
        def attempt() -> Iterator[None]:
            try:
                yield
            except TableError as error:
                # One without a row is about the whole file.
                if error.row is None:
                    raise
                errors.setdefault((error.row, error.column), error)

        yield attempt
        if errors:
            raise as_one(list(errors.values()))

    def verbatim(self, row: Row, place: int | None) -> str:
        return "" if place is None else text_of(row.fields[place])

    def text(self, row: Row, place: int | None) -> str:
        return tidy(self.verbatim(row, place))

    def key(self, row: Row, places: Sequence[int | None]) -> tuple[str, ...]:
        """What rows share if they have the same in these columns, in any letter case."""
        return tuple(folded(self.text(row, place)) for place in places)

    def name(self, row: Row, place: int | None) -> str:
        """A cell's name, unless a spreadsheet has damaged it beyond repair."""
        name = self.text(row, place)
        if place is not None and (
            isinstance(row.fields[place], DateText) or _SHORTENED.fullmatch(name)
        ):
            reason = f"a spreadsheet has turned a name into {shown(name)}."
            raise self.error(row, place, f"{reason} Format the column as text and fill it again.")
        return name

    def check_name(self, row: Row, place: int | None) -> None:
        if not (name := self.name(row, place)):
            raise self.error(row, place, "is empty.")
        if re.search(r"[\x00-\x1f\x7f]", name):
            raise self.error(row, place, f"{shown(name)} has a control character in it.")

    def cell(self, row: Row, place: int | None, names: CellNames) -> str | None:
        """The study's cell that a field names, if it names one."""
        try:
            return names.find(self.text(row, place))
        except ValueError as error:
            raise self.error(row, place, str(error)) from None

    def is_absent(self, row: Row, place: int | None) -> bool:
        return self.text(row, place).casefold() in ABSENT

    def number(self, row: Row, place: int | None, unit: str = "", most: float = math.inf) -> float:
        """The number in a field, which may have `unit` after it. `most` settles a doubt, as a
        latitude of 45.071 is no 45071."""
        if place is not None and isinstance(field := row.fields[place], float):
            return field
        text = self.text(row, place)
        options = readings(text.removesuffix(unit))
        if self._decimal:
            options = {mark: options[mark] for mark in options if mark == self._decimal}
        if not options:
            mark = f" with the decimal mark {self._decimal!r}" if self._decimal else ""
            reason = f"{shown(text)} is not a number{mark}." if text else "is empty."
            raise self.error(row, place, reason)
        if len(set(options.values())) == 1:
            return next(iter(options.values()))
        if len(possible := [mark for mark in options if abs(options[mark]) <= most]) == 1:
            self._marks.update(() if self._marks else possible)
            return options[possible[0]]
        if len(self._marks) == 1:
            return options[next(iter(self._marks))]
        if self.grid.separator == "," and "." in text and not self._marks:
            return options["."]
        low, high = sorted(options.values(), key=abs)
        reason = f"{shown(text)} could be {low:g} or {high:g}."
        raise self.error(row, place, f"{reason} Say which with --decimal point or --decimal comma.")

    def numbers(self, rows: Sequence[Row], place: int | None) -> list[float | None]:
        """A column's numbers, with None for whatever else it holds."""
        found: list[float | None] = [None] * len(rows)
        for index, row in enumerate(rows):
            with suppress(TableError):
                found[index] = self.number(row, place)
        return found

    def flag(self, row: Row, place: int | None) -> bool:
        """A yes or a no. An empty field is a no."""
        word = folded(self.text(row, place)).removesuffix(".0")
        if word and word not in YES and word not in NO:
            raise self.error(row, place, f"{shown(self.text(row, place))} is neither yes nor no.")
        return word in YES

    def holds_numbers(self, place: int) -> bool:
        """Whether a column has numbers and nothing else. 007 is taken for a label."""
        filled = [row for row in self.rows if not self.is_absent(row, place)]
        with suppress(TableError):
            for row in filled:
                self.number(row, place)
            return bool(filled) and not any(re.match("0[0-9]", self.text(r, place)) for r in filled)
        return False

    def named_rows(self, place: int | None) -> Iterator[tuple[str, Row]]:
        """The rows that have anything in the wanted columns, each with its name, if it has one."""
        for row in self.rows:
            if any(self.text(row, each) for each in self.places):
                yield self.text(row, place), row
            else:
                self.summary.leave_out(row.number, "a remark")

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that unambiguous numbers show, first of all in the wanted columns."""
        if marks := _marks_of([row.fields[at] for row in self.rows for at in self._numeric]):
            return marks
        for place in self.others:
            texts = [self.text(row, place) for row in self.rows if not self.is_absent(row, place)]
            if all(map(readings, texts)):
                marks |= _marks_of([row.fields[place] for row in self.rows])
        return marks

    def _body(self, grid: Grid, header_row: int) -> list[Row]:
        rows = []
        for number, fields in enumerate(grid.rows(), start=1):
            filled = [text for text in map(text_of, fields) if text.strip()]
            if not filled or number == header_row:
                continue
            if number < header_row:
                self.summary.leave_out(number, "above the header")
            elif len(fields) == 1 < len(self.headings) and filled[0].startswith(REMARK_STARTS):
                self.summary.leave_out(number, "a remark")
            elif fields == self.headings:
                self.summary.leave_out(number, "the header again")
            else:
                rows.append(Row(number, fields, len(fields)))
        if not rows:
            raise TableError(self.file, "there are no rows below the header.", header_row)
        self._check_widths(rows)
        width = len(self.headings)
        return [row._replace(fields=(row.fields + [""] * width)[:width]) for row in rows]

    def _check_widths(self, rows: list[Row]) -> None:
        """A separator inside a value shifts the rest of its row into the wrong columns."""
        commas = self.grid.separator == ","
        width = len(self.headings)
        named = max(place + 1 for place in range(width) if self.headings[place].strip())
        usual = max(width, min(len(row.fields) for row in rows))
        errors = []
        for number, fields, _ in rows:
            beyond = fields[named if commas else width :]
            if any(text_of(field).strip() for field in beyond) or (commas and len(fields) > usual):
                reason = f"has {len(fields)} fields for {named} headings. Quote a value with a "
                cause = "comma in it, such as a decimal comma" if commas else "separator in it"
                errors.append(TableError(self.file, f"{reason}{cause}.", number))
        if errors:
            raise as_one(errors)


def _marks_of(fields: Sequence[Field]) -> set[str]:
    options = (readings(field) for field in set(fields) if isinstance(field, str))
    return {mark for each in options if len(each) == 1 for mark in each}
