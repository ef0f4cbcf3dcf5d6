"""A simulator's per-cell KPIs, which a tell takes as `parts`."""

from collections.abc import Iterable
from dataclasses import dataclass

from ._cells import CELL
from ._files import FilePath
from ._names import CellNames, Column
from ._report import Summary, TableError, counted, quoted, shown
from ._table import Format, Table


@dataclass(frozen=True)
class Kpis:
    """`absent` names the cells that are listed without a number."""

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
    format: Format | None = None,
) -> Kpis:
    """Read a table with a row for each cell.

    Args:
        objective: Heads the KPI's column, unless that is the only one beside the cells'.
        column: The KPI's heading, if it is another.
        cell_column: The heading of the cells' names, if it is not a usual one.
        cells: The study's parameters. A name that a spreadsheet has respelled is matched to these.
    """
    cells = set(cells)
    kpi = Column(objective, [objective], numeric=True).headed(column)
    table = Table(path, [CELL.headed(cell_column), kpi], format)
    if table.places[1] is None:
        others = table.summary.unused_columns
        if len(others) != 1:
            reason = f"there is no column {shown(objective)}, only {quoted(table.headings)}."
            advice = "Check the objective's name, or name the column of each cell's share"
            raise TableError(table.file, f"{reason} {advice} (--kpi-column).")
        table = Table(path, [CELL.headed(cell_column), kpi.headed(others[0])], format)
    cell_place, kpi_place = table.places

    rows = list(table.named_rows(cell_place, cells))
    names = CellNames(cells, (name for name, _ in rows))
    parts, absent, first_rows = {}, [], dict[str, int]()
    for name, row in rows:
        cell = table.cell(row, cell_place, names) or name
        if (first := first_rows.setdefault(cell, row.number)) != row.number:
            raise table.error(row, cell_place, f"{shown(cell)} is in row {first} already.")
        if table.is_absent(row, kpi_place):
            table.summary.leave_out(row.number, "no number")
            absent.append(cell)
        else:
            parts[cell] = table.number(row, kpi_place)
    if not parts:
        raise TableError(table.file, "no cell has a number.")
    table.summary.read = f"the KPIs of {counted(len(parts), 'cell')}"
    table.summary.notes += names.notes()
    return Kpis(parts, absent, table.summary)
