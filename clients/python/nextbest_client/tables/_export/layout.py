"""The export that a study was made from, with other values in its settings."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ..._replies import StudyRecord
from ..._values import JSON, is_number, simplest, without_none
from .._reading.files import FilePath
from .._reading.names import bare_heading, tidy
from .._reading.numbers import DEGREES, readings
from .._reading.table import Row, Table
from .._reading.workbooks import Field


@dataclass(frozen=True)
class Place:
    """Where a parameter stands in the export: under one heading, in the rows of these cells."""

    heading: str
    cells: list[str]
    rows: list[int]


class Spot(NamedTuple):
    """A field of the export: its number, if it has one, and the parameter that sets it, if any."""

    row: int
    column: int
    number: float | None
    parameter: str | None


def layout_of(
    table: Table, rows: Sequence[Row], parameters: Mapping[int | None, list[str | None]]
) -> JSON:
    """What a study keeps of these rows. `parameters` has each setting's, by its column's place."""

    def text(field: Field) -> str:
        return str(field) if isinstance(field, str) else _spelt(field, table.decimal)

    columns = [
        without_none(
            heading=heading,
            fields=[text(row.fields[place]) for row in rows],
            parameters=parameters.get(place),
        )
        for place, heading in enumerate(table.headings)
    ]
    return {
        "columns": columns,
        "name_column": table.places[0],
        "separator": table.grid.separator or ",",
        "decimal": table.decimal,
        "encoding": table.grid.encoding,
    }


def _spelt(number: float, decimal: str) -> str:
    return f"{Decimal(repr(simplest(number))):f}".replace(".", decimal)


class Layout:
    """A study's `layout`. Rows and columns are counted from 0, without the header."""

    def __init__(self, layout: JSON, baseline: Mapping[str, Any] | None) -> None:
        self._columns: list[JSON] = layout["columns"]
        self._live, self._encoding = baseline or {}, layout["encoding"]
        self.separator: str = layout["separator"]
        self.decimal: str = layout["decimal"]
        self.headings: list[str] = [column["heading"] for column in self._columns]
        self.name_heading = self.headings[layout["name_column"]]
        self.cells = [tidy(name) for name in self._columns[layout["name_column"]]["fields"]]
        #: The columns that are settings, each with `heading`, `fields` and `parameters`.
        self.settings = [column for column in self._columns if column.get("parameters")]
        #: By parameter.
        self.places: dict[str, Place] = {}
        for column in self.settings:
            rows = defaultdict(list)
            for row, name in enumerate(column["parameters"]):
                rows[name].append(row)
            rows.pop(None, None)
            for name, own in rows.items():
                self.places[name] = Place(column["heading"], [self.cells[r] for r in own], own)

    @classmethod
    def of(cls, study: StudyRecord) -> "Layout | None":
        """None unless the study was made from an export."""
        layout = study.raw.get("layout")
        return cls(layout, study.baseline) if layout else None

    def place_of(self, parameter: str) -> Place:
        """One that the export lacks stands under its own name, in no row."""
        return self.places.get(parameter) or Place(parameter, [], [])

    def spot(self, cell: str, heading: str) -> Spot | None:
        """None if there is no such field. Another export may write the heading's unit otherwise."""
        rows, columns = self._indices
        row, place = rows.get(cell), columns.get(heading, columns.get(bare_heading(heading)))
        if row is None or place is None:
            return None
        column = self._columns[place]
        number = self.number(column["fields"][row].strip())
        parameter = column["parameters"][row] if column.get("parameters") else None
        return Spot(row, place, None if number is None else simplest(number), parameter)

    @cached_property
    def _indices(self) -> tuple[dict[str, int], dict[str, int]]:
        columns = {
            form(h): at for form in (bare_heading, str) for at, h in enumerate(self.headings)
        }
        return {cell: row for row, cell in enumerate(self.cells)}, columns

    def idle(self, groups: Iterable[str]) -> set[str]:
        """The cells that are out of service, and so are none of the study's `groups`."""
        return set(self.cells).difference(groups)

    def number(self, field: str) -> float | None:
        return readings(field.removesuffix(DEGREES)).get(self.decimal)

    def row(self, row: int, parameters: Mapping[str, Any]) -> list[str]:
        """Its fields with these values. One that is live, or not given, stays as exported."""
        fields = []
        for column in self._columns:
            name = column["parameters"][row] if column.get("parameters") else ""
            is_moved = name in parameters and parameters[name] != self._live.get(name)
            fields.append(self.spelt(parameters[name]) if is_moved else column["fields"][row])
        return fields

    def spelt(self, value: Any) -> str:
        """A number has the export's decimal mark, and no exponent."""
        if not is_number(value):
            return "" if value is None else str(value)
        return _spelt(value, self.decimal)

    def write(self, path: FilePath, parameters: Mapping[str, Any]) -> None:
        """The whole export with these values, in its own separator and encoding."""
        rows = (self.row(row, parameters) for row in range(len(self.cells)))
        with Path(path).open("w", encoding=self._encoding, newline="") as file:
            csv.writer(file, delimiter=self.separator).writerows([self.headings, *rows])
