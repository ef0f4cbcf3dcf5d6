"""A table of cells: the parameters of a study, and its baseline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from .._spec import integer, ordinal, real
from .._values import JSON, simplest
from .._wording import counted, quoted, shown
from ._reading.files import FilePath
from ._reading.names import Column
from ._reading.numbers import DEGREES
from ._reading.summary import Summary, TableError
from ._reading.table import Attempt, Format, Row, Table
from ._reading.totals import edge_totals


def _setting(role: str, *words: str, also: Sequence[str] = ()) -> Column:
    forms = ("{}", "{} tilt", "tilt {}", "{} value")
    headings = [form.format(word) for word in (role, *words) for form in forms]
    return Column(role, [*headings, *also], numeric=True, option=f"--{role}-column")


CELL = Column(
    "cell",
    ["cell", "cell name", "cell id", "sector", "parameter", "name"],
    required=True,
    option="--cell-column",
)
# A number for a cell or a sector is often its own only within a site, so those come last.
EXPORTED_CELL = Column(
    "cell",
    [
        *("cell name", "cell", "transmitter", "transmitter name", "eutrancell", "eutrancellfdd"),
        *("nrcell", "sector name", "name", "transmitter id", "tx id", "cell id", "sector id"),
        "sector",
    ],
    required=True,
    option="--cell-column",
)
CURRENT = _setting("current", "live", "baseline", also=["tilt"])
RANGE = [_setting("min", "minimum", "low"), _setting("max", "maximum", "high"), _setting("step")]
LOCKED = Column("locked", ["locked", "lock", "fixed", "frozen"], option="--locked-column")

NO_LIVE_VALUE = "a locked cell needs its live value. Name that with --current-column."


@dataclass(frozen=True)
class Cells:
    """`parameters` and `baseline` are as `Client.create_study` takes them."""

    parameters: list[JSON]
    baseline: dict[str, float] | None
    summary: Summary

    @property
    def names(self) -> list[str]:
        return [parameter["name"] for parameter in self.parameters]


def read_cells(
    path: FilePath,
    *,
    cell_column: str | None = None,
    current_column: str | None = None,
    min_column: str | None = None,
    max_column: str | None = None,
    step_column: str | None = None,
    locked_column: str | None = None,
    low: float | None = None,
    high: float | None = None,
    step: float | None = None,
    format: Format | None = None,
) -> Cells:
    """Read a table with the columns `cell`, `current`, `min`, `max`, `step` and `locked`.

    The `*_column` arguments name columns that are headed otherwise. `low`, `high` and `step`
    serve the cells for which the table has none. Without `current` there is no baseline.
    """
    if not all(math.isfinite(each) for each in (low, high, step) if each is not None):
        raise ValueError("The min, max and step for all cells must be finite numbers.")
    columns = [CELL, CURRENT, LOCKED, *RANGE]
    given = [cell_column, current_column, locked_column, min_column, max_column, step_column]
    table = Table(path, [c.headed(name) for c, name in zip(columns, given, strict=True)], format)
    cell_place, current_place, locked_place, *range_places = table.places

    parameters, baseline = [], {}
    locked, off_grid = [], []
    with table.gathering() as attempt:
        for name, row in rows_of_cells(table, attempt, table.places):
            with attempt():
                if current_place is not None:
                    baseline[name] = simplest(table.number(row, current_place, DEGREES))
                if table.flag(row, locked_place):
                    if name not in baseline:
                        raise table.error(row, locked_place, NO_LIVE_VALUE)
                    parameters.append(ordinal(name, [baseline[name]]))
                    locked.append(name)
                    continue
                grid = _range(table, row, range_places, [low, high, step])
                parameters.append(numeric_parameter(name, *grid))
                if name in baseline and not _is_on_grid(baseline[name], *grid):
                    off_grid.append(name)

    if not parameters:
        raise TableError(table.file, "there are no cells in it.")
    summary = table.summary
    summary.read = counted(len(parameters), "cell") + (", with live values" if baseline else "")
    if locked:
        summary.notes.append(f"Locked: {quoted(locked)}.")
    if off_grid:
        summary.notes.append(f"Live values outside min, max and step: {quoted(off_grid)}.")
    if not baseline:
        summary.notes.append("No live values, so no baseline and no plan: see --current-column.")
    if cell_place is not None and any(isinstance(r.fields[cell_place], float) for r in table.rows):
        summary.notes.append("Some names are stored as numbers, which have no leading zeros.")
    return Cells(parameters, baseline or None, summary)


def numeric_parameter(name: str, low: float, high: float, step: float) -> JSON:
    """Of integers, if all three are such. A step of 0 allows any value."""
    whole = [number for number in (low, high, step) if isinstance(number, int)]
    return (
        integer(name, *whole) if step and len(whole) == 3 else real(name, low, high, step or None)
    )


def rows_of_cells(
    table: Table, attempt: Attempt, compared: Sequence[int | None]
) -> list[tuple[str, Row]]:
    """Each cell's name and row, once. A name may recur only with the same `compared` fields."""
    first_rows = dict[str, Row]()
    for name, row in _without_totals(table):
        with attempt():
            table.check_name(row, table.places[0])
            if (first := first_rows.setdefault(name, row)) is row:
                continue
            if any(table.text(row, each) != table.text(first, each) for each in compared):
                reason = f"{shown(name)} is in row {first.number} already, with other values."
                raise table.error(row, table.places[0], reason)
            table.summary.leave_out(row.number, "the same as an earlier row")
    return list(first_rows.items())


def _without_totals(table: Table) -> list[tuple[str, Row]]:
    cell_place, *places = table.places
    named = list(table.named_rows(cell_place))
    rows = [row for _, row in named]
    columns = [table.numbers(rows, at) for at in (*places, *table.others)]
    totals = edge_totals([name for name, _ in named], columns)
    for index in sorted(totals):
        table.summary.leave_out(rows[index].number, "a total or a mean, not a cell")
    return [each for index, each in enumerate(named) if index not in totals]


def _range(
    table: Table, row: Row, places: list[int | None], defaults: list[float | None]
) -> list[float]:
    numbers: list[float] = []
    for column, place, default in zip(RANGE, places, defaults, strict=True):
        if table.text(row, place):
            numbers.append(table.number(row, place, DEGREES))
        elif default is not None:
            numbers.append(default)
        elif len(numbers) == 2 and numbers[0] == numbers[1]:
            numbers.append(1)
        elif place is None:
            reason = f"there is no column {shown(column.role)}, only {quoted(table.headings)}."
            advice = f"Name yours with {column.option}, or give all cells one with --{column.role}."
            raise TableError(table.file, f"{reason} {advice}")
        else:
            raise table.error(row, place, f"is empty. Fill it, or give --{column.role}.")
    low, high, step = numbers
    if low > high:
        raise table.error(row, places[0], f"the min, {low:g}, is above the max, {high:g}.")
    if low < high and not 0 < step <= high - low + 1e-9:
        reason = f"a step of {step:g} leads nowhere between {low:g} and {high:g}."
        raise table.error(row, places[2], reason)
    # A workbook's formulas leave 0.30000000000000004, and Excel itself shows 15 digits.
    return [simplest(float(f"{each:.15g}")) for each in (low, high, step if low < high else 1)]


def _is_on_grid(value: float, low: float, high: float, step: float) -> bool:
    steps = (Fraction(str(value)) - Fraction(str(low))) / Fraction(str(step))
    return low <= value <= high and steps.denominator == 1
