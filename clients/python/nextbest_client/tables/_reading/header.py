"""Finding a table in a file. The columns that are wanted pick the sheet, separator and row."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from ..._values import simplest
from ..._wording import quoted, shown
from .files import FilePath, Grid, grids_of
from .names import Column, Locator
from .summary import TableError
from .workbooks import Field

MAX_HEADER_ROW = 50
# A row that has so many of the columns is no title, so the rows below need not be tried.
SURE_MATCHES = 20
MAX_HEADINGS_LISTED = 40


@dataclass(frozen=True)
class Header:
    grid: Grid
    row: int
    headings: list[str]
    #: For each column found, by its index, every place that is headed like it.
    matches: dict[int, list[int]]

    def place_of(self, index: int) -> int | None:
        return self.matches[index][0] if index in self.matches else None

    @property
    def merit(self) -> tuple[int, int]:
        return len(self.matches), sum(1 for heading in self.headings if heading.strip())

    def lacks(self, columns: Sequence[Column]) -> list[Column]:
        return [c for index, c in enumerate(columns) if c.required and index not in self.matches]


def text_of(field: Field) -> str:
    return field if isinstance(field, str) else str(simplest(field))


def find_header(
    path: FilePath, columns: Sequence[Column], encoding: str | None, sheet: str | None
) -> Header:
    file = os.fspath(path)
    candidates, faults, locator = [], [], Locator(columns)
    for grid in grids_of(path, encoding, sheet):
        rows = []
        try:
            for number, fields in enumerate(islice(grid.rows(), MAX_HEADER_ROW), start=1):
                headings = list(map(text_of, fields))
                rows.append(Header(grid, number, headings, locator.locate(headings)))
                if len(rows[-1].matches) >= min(len(columns), SURE_MATCHES):
                    break
        except TableError as fault:
            # Most likely from a separator that is not the file's.
            faults.append(fault)
        candidates += [max(rows, key=lambda each: each.merit)] if rows else []

    complete = [header for header in candidates if not header.lacks(columns)]
    best = max(complete or candidates, key=lambda each: each.merit, default=None)
    if best is None or not best.merit[1]:
        raise faults[0] if faults else TableError(file, "there is no table in it.")
    if not complete:
        raise missing(file, best, best.lacks(columns))
    # Another sheet may well name the cells; it is a rival only if it has more than that.
    rivals = [each for each in complete if len(each.matches) >= min(len(best.matches), 3)]
    if len(sheets := [each.grid.sheet for each in rivals if each.grid.sheet]) > 1:
        raise TableError(file, f"the sheets {quoted(sheets)} all have the columns. Name a sheet.")
    for index, places in best.matches.items():
        refuse_rivals(file, best, columns[index], places)
    return best


def refuse_rivals(file: str, header: Header, column: Column, places: Sequence[int]) -> None:
    if len(places) > 1:
        both = f"column {places[0] + 1} and column {places[1] + 1}"
        reason = f"both {both} are headed like {shown(column.role)}. Rename one."
        raise TableError(file, reason, header.row, header.headings[places[0]])


def missing(file: str, header: Header, columns: list[Column]) -> TableError:
    names = [c.role if c.role in c.headings else c.headings[0] for c in columns]
    reason = f"there is no column {quoted(names)}."
    headings = [each for each in header.headings if each.strip()]
    reason += f" The header has {quoted(headings, MAX_HEADINGS_LISTED)}"
    reason += f" (sheet {shown(header.grid.sheet)})." if header.grid.sheet else "."
    if options := [column.option for column in columns if column.option]:
        reason += f" Name yours with {' and '.join(options)}."
    return TableError(file, reason, header.row)
