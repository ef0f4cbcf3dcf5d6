"""A planning tool's export, with a row for each cell: the parameters and groups of a study."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

from .._spec import ordinal
from .._values import JSON
from ._cells import rows_of_cells
from ._files import FilePath
from ._layout import layout_of
from ._names import Column, folded
from ._numbers import simplest
from ._positions import AZIMUTH, DEGREES, LATITUDE, LONGITUDE, bearing, coordinate, position
from ._report import Summary, TableError, counted, quoted, shown
from ._selection import Selection
from ._settings import AMOUNTS, Reach, Setting
from ._table import Attempt, Format, Row, Table

# A number for a cell or a sector is often its own only within a site, so those come last.
NAME = Column(
    "cell",
    [
        *("cell name", "cell", "transmitter", "transmitter name", "eutrancell", "eutrancellfdd"),
        *("nrcell", "sector name", "name", "transmitter id", "tx id", "cell id", "sector id"),
        "sector",
    ],
    required=True,
    option="--cell-column",
)
FULL_TURN = 360


@dataclass(frozen=True)
class Export:
    """The first four are as `Client.create_study` takes them; `costs` is for `max_changes`."""

    parameters: list[JSON]
    baseline: dict[str, float]
    groups: list[JSON]
    layout: JSON
    costs: dict[str, float]
    summary: Summary

    @property
    def names(self) -> list[str]:
        return [group["name"] for group in self.groups]


@dataclass
class _Cell:
    name: str
    row: Row
    may_change: bool = False
    position: JSON = field(default_factory=dict)


@dataclass
class _Motor:
    """What moves one setting of one or more cells. Without a `parameter`, it stays as it is."""

    name: str
    cells: list[_Cell] = field(default_factory=list)
    live: float = 0
    cost: float = 1
    parameter: JSON | None = None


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
    table = Table(path, [NAME.headed(cell_column), *columns], format)
    table.summary.columns = {NAME.role: table.summary.columns[NAME.role]}
    latitude = table.find(LATITUDE.headed(latitude_column))
    longitude = table.find(LONGITUDE.headed(longitude_column))
    azimuth = table.find(AZIMUTH.headed(azimuth_column))
    if (latitude is None) != (longitude is None):
        lacking = LATITUDE if latitude is None else LONGITUDE
        reason = f"there is no column {shown(lacking.role)}. Name yours with {lacking.option}."
        raise TableError(table.file, reason)
    selection = Selection(table, only, lock, out_of_service, locked_column, active_column)
    readers = [
        _SettingReader(table, setting, place or 0, place == azimuth)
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
    return _export(table, [row for _, row in rows], cells, motors)


def _in_service(
    table: Table, rows: list[tuple[str, Row]], selection: Selection, attempt: Attempt
) -> list[_Cell]:
    cells = []
    for name, row in rows:
        with attempt():
            if selection.is_in_service(row):
                cells.append(cell := _Cell(name, row))
                cell.may_change = selection.may_change(row)
    return cells


def _place(table: Table, cell: _Cell, places: Sequence[int | None], attempt: Attempt) -> None:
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


class _SettingReader:
    def __init__(self, table: Table, setting: Setting, place: int, is_azimuth: bool) -> None:
        self._table, self._setting, self._place = table, setting, place
        self._period = setting.period or (FULL_TURN if is_azimuth else None)
        self.ending = setting.ending(table.heading(place))
        self._ties = [self._column(heading) for heading in setting.ties]
        self._places = [self._column(a) if isinstance(a, str) else None for a in setting.amounts]
        low, high, down, *_ = setting.amounts
        if down is None and None in (low, high) and not self._period:
            raise ValueError(
                f"The setting {shown(setting.column)} has no range. "
                "Give it `min` and `max`, or `within`, or all three."
            )

    def _column(self, heading: str) -> int | None:
        return self._table.find(Column(heading, [heading], required=True))

    def motors(self, cells: list[_Cell], attempt: Attempt) -> list[_Motor]:
        """Those of the cells that may change."""
        table, motors = self._table, dict[tuple[bool, str], _Motor]()
        for cell in cells:
            is_tied = bool(self._ties) and not any(table.is_absent(cell.row, t) for t in self._ties)
            name = cell.name
            if is_tied:
                with attempt():
                    name = " ".join(table.name(cell.row, place) for place in self._ties)
            key = is_tied, folded(name) if is_tied else name
            motors.setdefault(key, _Motor(name)).cells.append(cell)
        # A motor may be named like a cell that it does not move.
        taken = Counter(motor.name for motor in motors.values())
        for (is_tied, _), motor in motors.items():
            motor.name += f"{'.motor' * (is_tied and taken[motor.name] > 1)}.{self.ending}"

        lives = table.numbers([cell.row for cell in cells], self._place) if self._period else []
        signed = any(live is not None and live < 0 for live in lives)
        wanted = [m for m in motors.values() if any(cell.may_change for cell in m.cells)]
        for motor in wanted:
            self._read(motor, signed, attempt)
        return wanted

    def _read(self, motor: _Motor, signed: bool, attempt: Attempt) -> None:
        table, lives, reaches = self._table, [], []
        for cell in motor.cells:
            with attempt():
                if table.is_absent(cell.row, self._place):
                    reason = "has no value. Fill it in, or keep the cell as it is with --lock."
                    raise table.error(cell.row, self._place, reason)
                lives.append((cell, simplest(table.number(cell.row, self._place, DEGREES))))
            with attempt():
                reaches.append(self._reach(cell.row))
        if len({live % self._period if self._period else live for _, live in lives}) > 1:
            some = ", ".join(f"{shown(cell.name)} has {live}" for cell, live in lives[:8])
            under = " and ".join(shown(table.heading(place or 0)) for place in self._ties)
            reason = f"tied under {under}, but the live values differ: {some}."
            for cell, _ in lives:
                with attempt():
                    raise table.error(cell.row, self._place, reason)
        elif len(lives) == len(reaches) == len(motor.cells):
            reach = reduce(Reach.shared_with, reaches)
            motor.live, motor.cost = lives[0][1], simplest(reach.cost)
            if all(cell.may_change for cell in motor.cells):
                with attempt():
                    try:
                        parameter = reach.parameter(motor.name, motor.live, self._period, signed)
                    except ValueError as error:
                        raise table.error(motor.cells[0].row, self._place, str(error)) from None
                    motor.parameter = parameter

    def _reach(self, row: Row) -> Reach:
        amounts = []
        given = zip(
            AMOUNTS, self._setting.amounts, self._places, vars(Reach()).values(), strict=True
        )
        for kind, amount, place, default in given:
            if isinstance(amount, str):
                amount = self._table.number(row, place, DEGREES)
                if amount < 0 and kind not in ("min", "max"):
                    raise self._table.error(row, place, f"{amount:g} is below 0.")
            amounts.append(default if amount is None else amount)
        return Reach(*amounts)

    def describe(self, motors: list[_Motor]) -> list[str]:
        table = self._table
        words = [
            shown(amount)
            if isinstance(amount, str)
            else None
            if amount is None
            else simplest(amount)
            for amount in self._setting.amounts
        ]
        low, high, down, up, step, cost = words
        free = [motor for motor in motors if motor.parameter]
        shared = [motor for motor in free if len(motor.cells) > 1]
        ties = " and ".join(shown(table.heading(place or 0)) for place in self._ties)
        facts = [
            counted(len(free), "parameter"),
            down is not None and f"from {down} below the live value to {up} above",
            low is not None and f"at least {low}",
            high is not None and f"at most {high}",
            f"in steps of {step}" if step else "any value",
            self._period and f"period {simplest(self._period)}",
            f"cost {cost}",
        ]
        lines = [f"{shown(table.heading(self._place))}: {', '.join(f for f in facts if f)}."]
        if ties:
            count = sum(len(motor.cells) for motor in shared)
            lines.append(f"  Tied by {ties}: {count:,} cells on {counted(len(shared), 'motor')}.")
        remarks = defaultdict(list)
        for motor in motors:
            places = {
                (c.position.get("latitude"), c.position.get("longitude")) for c in motor.cells
            }
            if not all(cell.may_change for cell in motor.cells):
                remarks["Held by a tied cell that may not change"].append(motor.name)
            elif not motor.parameter:
                remarks["Held, as no other value is in reach"].append(motor.name)
            elif (
                not motor.parameter.get("low", motor.live)
                <= motor.live
                <= (motor.parameter.get("high", motor.live))
            ):
                remarks["Live values outside the range"].append(motor.name)
            if len(places) > 1:
                remarks["Tied, though at different positions"].append(motor.name)
        return lines + [f"  {remark}: {quoted(names)}." for remark, names in remarks.items()]


def _describe(table: Table, names: list[str], cells: list[_Cell]) -> None:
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
    table: Table, rows: list[Row], cells: list[_Cell], motors: list[list[_Motor]]
) -> Export:
    by_row = [{cell.row.number: motor for motor in own for cell in motor.cells} for own in motors]
    groups, used = [], dict[str, _Motor]()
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
    )
