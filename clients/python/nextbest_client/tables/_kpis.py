"""A simulator's per-cell KPIs, which a tell takes as `parts`."""

import copy
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from .._wording import counted, quoted, shown
from ._cells import CELL, EXPORTED_CELL
from ._export.layout import Layout
from ._reading.files import FilePath
from ._reading.names import CellNames, Column, locate
from ._reading.summary import Summary, TableError
from ._reading.table import Format, Row, Table
from ._reading.totals import KpiRows, Naming


def cell_column_of(layout: Layout | None) -> Column:
    """A tool that reads the export most likely heads its own tables alike."""
    own = [layout.name_heading] if layout else []
    return replace(CELL, headings=[*own, *CELL.headings, *EXPORTED_CELL.headings, "area", "group"])


class UnclearRowError(TableError):
    """A row may be a cell, or may sum up others. Only the user can say."""


@dataclass(frozen=True)
class Kpis:
    """`absent` names the cells that have no number, whether or not they have a row."""

    parts: dict[str, float]
    absent: list[str]
    summary: Summary


def read_kpis(
    path: FilePath,
    objective: str,
    column: str | None = None,
    *,
    cell_column: str | None = None,
    cells: Iterable[str] = (),
    count_rows: Iterable[str] = (),
    skip_rows: Iterable[str] = (),
    format: Format | None = None,
) -> Kpis:
    """Read a table with a row for each cell, and leave out its totals.

    Args:
        objective: Heads the KPI's column, unless that is the only one beside the cells'.
        column: The KPI's heading, if it is another.
        cell_column: The heading of the cells' names, if it is not a usual one.
        cells: The study's parameters. A name that a spreadsheet has respelled is matched to these.
        count_rows: Further names that are cells, whatever their numbers suggest.
        skip_rows: Names that are not. Both take patterns too, such as `Site *`.
    """
    cells = list(cells)
    table = KpiTable(
        path, {objective: column}, cell_column_of(None).headed(cell_column), cells, format
    )
    table.leave_out_totals(set(count_rows), set(skip_rows))
    kpis = table.kpis(objective)
    return Kpis(kpis.parts, [*kpis.absent, *table.lacks(cells)], kpis.summary)


class KpiTable:
    """Some columns of a table of KPIs.

    Args:
        headings: By metric, those that must be there. None for one that may be the only column.
        optional: Further metrics, which are read if they head a column with numbers.
    """

    def __init__(
        self,
        path: FilePath,
        headings: Mapping[str, str | None],
        cell_column: Column,
        cells: Collection[str],
        format: Format | None,
        optional: Sequence[str] = (),
    ) -> None:
        self._cells = set(cells)
        self._table = table = _find(path, dict(headings), optional, cell_column, format)
        cell_place, *places = table.places
        self._places = dict(zip(headings, places, strict=True)) | _spare_columns(table, optional)
        #: The metrics that it has.
        self.metrics = list(self._places)
        # A total need not be one in the columns that could be missing as well.
        self._deciding = places or list(self._places.values())
        self._cell_place = cell_place
        spellings = CellNames(cells, (table.text(row, cell_place) for row in table.rows))
        self._rows = [
            (table.cell(row, cell_place, spellings) or name, row)
            for name, row in table.named_rows(cell_place)
        ]
        table.summary.notes += spellings.notes()
        self.summary = table.summary
        self.ends_its_last_line = table.grid.ends_its_last_line
        if not self.ends_its_last_line:
            self._refuse_a_cut_row()

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self._rows]

    def lacks(self, cells: Iterable[str]) -> list[str]:
        present = set(self.names)
        return [cell for cell in cells if cell not in present]

    def split(self, columns: Sequence[Column]) -> "dict[tuple[str, ...], KpiTable]":
        """A table for each run, by what the run's rows have in these columns."""
        places, runs = list(map(self._table.find, columns)), defaultdict(list)
        for name, row in self._rows:
            runs[self._table.key(row, places)].append((name, row))
        tables = {key: copy.copy(self) for key in runs}
        for key, table in tables.items():
            table._rows = runs[key]
        return tables

    def is_blank(self) -> bool:
        places = self._places.values()
        return all(self._table.is_absent(row, at) for _, row in self._rows for at in places)

    def leave_out_idle(self, names: Collection[str]) -> None:
        """These cells are out of service, so a row of blanks or zeros is no area's figure."""
        places, named = self._places.values(), (row for name, row in self._rows if name in names)
        idle = [row for row in named if not any(self._table.numbers([row], at)[0] for at in places)]
        self._leave_out(idle, "out of service")

    def leave_out_totals(
        self, count: Collection[str], skip: Collection[str], earlier: Collection[str] = ()
    ) -> None:
        """`earlier` names the rows that were cells in earlier tables.

        A pattern can match more than was meant, so it overrules neither those nor the numbers.
        """
        table, names = self._table, self.names
        known = self._cells.intersection(names)
        naming = Naming(known) if known else Naming.of_codes(names)
        sure = {*known, *count, *earlier}
        labels = []
        for name, row in self._rows:
            is_bare = all(table.is_absent(row, place) for place in self._deciding)
            is_label = _matches(name, skip) or (is_bare and naming.rules_out(name))
            if name in skip or (is_label and name not in sure):
                labels.append(row)
        self._leave_out(labels, "not a cell")

        rows, names = [row for _, row in self._rows], self.names
        if sure.issuperset(names):
            return
        verdict = KpiRows(
            names,
            [table.numbers(rows, place) for place in self._deciding],
            [table.numbers(rows, place) for place in table.others if place not in self._deciding],
            naming,
            {index for index, name in enumerate(names) if name in sure},
            all_known=bool(earlier),
        )
        self._leave_out(
            [rows[at] for at in sorted(verdict.totals)], "a total or a mean, not a cell"
        )
        named = (index for index in sorted(verdict.doubtful) if names[index])
        if doubtful := [index for index in named if not _matches(names[index], count)]:
            reason = (
                f"{quoted([names[index] for index in doubtful])} may be a cell that is not tuned, "
                "or a total or a mean. Say which, with --count-row NAME or --skip-row NAME. "
                "A * in a name stands for any text."
            )
            raise UnclearRowError(table.file, reason, rows[doubtful[0]].number)

    def kpis(self, metric: str) -> Kpis:
        table, place = self._table, self._places[metric]
        parts, absent, first_rows = {}, [], dict[str, int]()
        with table.gathering() as attempt:
            for cell, row in self._rows:
                with attempt():
                    table.check_name(row, self._cell_place)
                    if (first := first_rows.setdefault(cell, row.number)) != row.number:
                        reason = f"{shown(cell)} is in row {first} already."
                        raise table.error(row, self._cell_place, reason)
                    if table.is_absent(row, place):
                        table.summary.leave_out(row.number, "no number")
                        absent.append(cell)
                    else:
                        parts[cell] = table.number(row, place)
        if not parts:
            raise TableError(table.file, "no cell has a number.")
        table.summary.read = f"the KPIs of {counted(len(parts), 'cell')}"
        return Kpis(parts, absent, table.summary)

    def _leave_out(self, rows: Sequence[Row], reason: str) -> None:
        numbers = {row.number for row in rows}
        self._rows = [(name, row) for name, row in self._rows if row.number not in numbers]
        for row in rows:
            self._table.summary.leave_out(row.number, reason)

    def _refuse_a_cut_row(self) -> None:
        """Without its line break, the last row has to look as whole as those above it."""
        table = self._table
        *above, last = table.rows
        width = min((row.width for row in above), default=len(table.headings))
        is_cut = last.width < width
        if above and last.width == width and width - 1 in self._places.values():
            *whole, own = (_decimals(table.text(row, width - 1)) for row in table.rows)
            # Only a fixed format pads with zeros, so only that promises as many digits again.
            is_fixed = len(set(map(len, whole))) == 1 and any(d[1:].endswith("0") for d in whole)
            is_cut = is_fixed and len(own) < len(whole[0])
        name = table.text(last, self._cell_place)
        if is_cut and (last.width > 1 or any(cell.startswith(name) for cell in self._cells)):
            lacking = self.lacks(sorted(self._cells))
            rest = f" It has no row for {quoted(lacking)}." if lacking else ""
            reason = f"the file is cut off in the row of {shown(name)}.{rest}"
            raise TableError(table.file, reason, last.number)


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _decimals(text: str) -> str:
    found = re.search(r"[.,]([0-9]+)$", text)
    return found[1] if found else ""


def _spare_columns(table: Table, metrics: Sequence[str]) -> dict[str, int]:
    """The places of these metrics, among the columns of numbers that are not otherwise used."""
    columns = [Column(metric, [metric]) for metric in metrics]
    spare = [heading if at in table.others else "" for at, heading in enumerate(table.headings)]
    return {
        metrics[index]: place
        for index, (place, *rivals) in sorted(locate(columns, spare).items())
        if not rivals and any(number is not None for number in table.numbers(table.rows, place))
    }


def _find(
    path: FilePath,
    headings: dict[str, str | None],
    optional: Sequence[str],
    cell_column: Column,
    format: Format | None,
) -> Table:
    columns = [Column(name, [name], numeric=True).headed(headings[name]) for name in headings]
    table = Table(path, [cell_column, *columns], format)
    for metric, place in zip(headings, table.places[1:], strict=True):
        if place is None:
            others = table.summary.unused_columns
            if len(others) != 1 or len(headings) > 1 or _spare_columns(table, optional):
                reason = f"there is no column {shown(metric)}, only {quoted(table.headings)}."
                advice = "Check the objective's name, or name the column of each cell's share"
                raise TableError(table.file, f"{reason} {advice} (--kpi-column).")
            return _find(path, {metric: others[0]}, (), cell_column, format)
    return table
