"""A planning tool's export, with a row for each cell: the parameters and groups of a study."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..._spec import ordinal
from ..._values import JSON
from ..._wording import counted, quoted, shown
from .._cells import EXPORTED_CELL, rows_of_cells
from .._reading.files import FilePath
from .._reading.names import Column, folded
from .._reading.summary import Summary, TableError
from .._reading.table import Attempt, Format, Row, Table
from .layout import layout_of
from .motors import Cell, Motor, SettingReader
from .positions import AZIMUTH, LATITUDE, LONGITUDE, bearing, coordinate, position
from .selection import Selection
from .settings import Setting


@dataclass(frozen=True)
class Export:
    """The first four are as `Client.create_study` takes them; `costs` is for `max_changes`.

    `endings` has, for each setting, what its parameters' names end in.
    """

    parameters: list[JSON]
    baseline: dict[str, float]
    groups: list[JSON]
    layout: JSON
    costs: dict[str, float]
    summary: Summary
    endings: list[str]

    @property
    def names(self) -> list[str]:
        return [group["name"] for group in self.groups]


def read_export(
    path: FilePath,
    settings: Sequence[Setting],
    *,
    only: Sequence[str] = (),
    lock: Sequence[str] = (),
    out_of_service: Sequence[str] = (),
    cell_column: str | None = None,
    latitude_column: str | None = None,
    longitude_column: str | None = None,
    azimuth_column: str | None = None,
    locked_column: str | None = None,
    active_column: str | None = None,
    format: Format | None = None,
) -> Export:
    """Read a table with a row for each cell, and a column for each of `settings`.

    `only`, `lock` and `out_of_service` pick rows, as in `Frequency Band=L18` or `Site=MAN1*`.
    The `*_column` arguments name columns that have no usual heading.
    """
    if not settings or len({folded(each.column) for each in settings}) < len(settings):
        raise ValueError("Give one or more settings, and each column once.")
    columns = [Column(each.column, [each.column], True, True) for each in settings]
    table = Table(path, [EXPORTED_CELL.headed(cell_column), *columns], format)
    table.summary.columns = {EXPORTED_CELL.role: table.summary.columns[EXPORTED_CELL.role]}
    latitude = table.find(LATITUDE.headed(latitude_column))
    longitude = table.find(LONGITUDE.headed(longitude_column))
    azimuth = table.find(AZIMUTH.headed(azimuth_column))
    if (latitude is None) != (longitude is None):
        lacking = LATITUDE if latitude is None else LONGITUDE
        reason = f"there is no column {shown(lacking.role)}. Name yours with {lacking.option}."
        raise TableError(table.file, reason)
    selection = Selection(table, only, lock, out_of_service, locked_column, active_column)
    readers = [
        SettingReader(table, setting, place or 0, place == azimuth)
        for setting, place in zip(settings, table.places[1:], strict=True)
    ]
    if len({reader.ending for reader in readers}) < len(readers):
        raise ValueError("Two settings would name their parameters alike. Give one a `name`.")

    with table.gathering() as attempt:
        rows = rows_of_cells(table, attempt, range(len(table.headings)))
        cells = _in_service(table, rows, selection, attempt)
        for cell in cells:
            _place(table, cell, (latitude, longitude, azimuth), attempt)
        motors = [reader.motors(cells, attempt) for reader in readers]
    if not any(motor.parameter for own in motors for motor in own):
        reason = "no setting of any cell can change. Check the ranges, and which rows are picked."
        raise TableError(table.file, reason)

    _describe(table, [name for name, _ in rows], cells)
    table.summary.notes += [
        line for reader, own in zip(readers, motors, strict=True) for line in reader.describe(own)
    ]
    return _export(table, [row for _, row in rows], cells, motors, [r.ending for r in readers])


def _in_service(
    table: Table, rows: list[tuple[str, Row]], selection: Selection, attempt: Attempt
) -> list[Cell]:
    cells = []
    for name, row in rows:
        with attempt():
            if selection.is_in_service(row):
                cells.append(cell := Cell(name, row))
                cell.may_change = selection.may_change(row)
    return cells


def _place(table: Table, cell: Cell, places: Sequence[int | None], attempt: Attempt) -> None:
    row, angles = cell.row, list[float | None]((None, None, None))
    for index, most in enumerate((90, 180)):
        with attempt():
            angles[index] = coordinate(table, row, places[index], most)
            if angles[index] is None and not table.is_absent(row, places[1 - index]):
                raise table.error(
                    row, places[index], "has no value. Give both coordinates, or neither."
                )
    with attempt():
        angles[2] = bearing(table, row, places[2])
    cell.position = position(*angles)


def _describe(table: Table, names: list[str], cells: list[Cell]) -> None:
    summary, serving = table.summary, {cell.name for cell in cells}
    placed = sum("latitude" in cell.position for cell in cells)
    summary.read = counted(len(cells), "cell") + (", with positions" if placed else "")
    kinds = {
        "Out of service, and kept as they are": [name for name in names if name not in serving],
        "Watched, and not changed": [cell.name for cell in cells if not cell.may_change],
        "Without a position": [c.name for c in cells if placed and "latitude" not in c.position],
    }
    summary.notes += [
        f"{kind}, {counted(len(own), 'cell')}: {quoted(own)}." for kind, own in kinds.items() if own
    ]


def _export(
    table: Table, rows: list[Row], cells: list[Cell], motors: list[list[Motor]], endings: list[str]
) -> Export:
    by_row = [{cell.row.number: motor for motor in own for cell in motor.cells} for own in motors]
    groups, used = [], dict[str, Motor]()
    for cell in cells:
        own = [each[cell.row.number] for each in by_row] if cell.may_change else []
        # The model knows a setting by its place in the group, so one that is held keeps its place.
        while own and not own[-1].parameter:
            own.pop()
        used |= {motor.name: motor for motor in own}
        groups.append({"name": cell.name, "parameters": [m.name for m in own], **cell.position})
    columns = {
        place: [
            motor.name if (motor := each.get(row.number)) and motor.name in used else None
            for row in rows
        ]
        for place, each in zip(table.places[1:], by_row, strict=True)
    }
    return Export(
        [motor.parameter or ordinal(name, [motor.live]) for name, motor in used.items()],
        {name: motor.live for name, motor in used.items()},
        groups,
        layout_of(table, rows, columns),
        {name: motor.cost for name, motor in used.items() if motor.parameter and motor.cost != 1},
        table.summary,
        endings,
    )
