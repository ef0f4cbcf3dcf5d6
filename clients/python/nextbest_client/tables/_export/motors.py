"""One setting's column of an export: which cells share a motor, and where each may go."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import reduce

from ..._values import JSON, simplest
from ..._wording import counted, quoted, shown
from .._reading.names import Column, folded
from .._reading.numbers import DEGREES
from .._reading.table import Attempt, Row, Table
from .settings import AMOUNTS, Reach, Setting

FULL_TURN = 360


@dataclass
class Cell:
    name: str
    row: Row
    may_change: bool = False
    position: JSON = field(default_factory=dict)


@dataclass
class Motor:
    """What moves one setting of one or more cells. Without a `parameter`, it stays as it is."""

    name: str
    cells: list[Cell] = field(default_factory=list)
    live: float = 0
    cost: float = 1
    parameter: JSON | None = None


class SettingReader:
    def __init__(self, table: Table, setting: Setting, place: int, is_azimuth: bool) -> None:
        self._table, self._setting, self._place = table, setting, place
        self._period = setting.period or (FULL_TURN if is_azimuth else None)
        self.ending = setting.ending(table.heading(place))
        self._aims_antenna = is_azimuth or "tilt" in folded(table.heading(place))
        self._ties = [self._column(heading) for heading in setting.ties]
        self._tied_by = " and ".join(shown(table.heading(tie or 0)) for tie in self._ties)
        self._places = [self._column(a) if isinstance(a, str) else None for a in setting.amounts]
        low, high, down, *_ = setting.amounts
        if down is None and None in (low, high) and not self._period:
            raise ValueError(
                f"The setting {shown(setting.column)} has no range. "
                "Give it `min` and `max`, or `within`, or all three."
            )

    def _column(self, heading: str) -> int | None:
        return self._table.find(Column(heading, [heading], required=True))

    def motors(self, cells: list[Cell], attempt: Attempt) -> list[Motor]:
        """Those of the cells that may change."""
        table, motors = self._table, dict[tuple[bool, str], Motor]()
        for cell in cells:
            is_tied = bool(self._ties) and not any(table.is_absent(cell.row, t) for t in self._ties)
            name = cell.name
            if is_tied:
                with attempt():
                    name = " ".join(table.name(cell.row, place) for place in self._ties)
            key = is_tied, folded(name) if is_tied else name
            motors.setdefault(key, Motor(name)).cells.append(cell)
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

    def _read(self, motor: Motor, signed: bool, attempt: Attempt) -> None:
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
            reason = f"tied under {self._tied_by}, but the live values differ: {some}."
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

    def describe(self, motors: list[Motor]) -> list[str]:
        table = self._table
        low, high, down, up, step, cost = (
            shown(each) if isinstance(each, str) else None if each is None else simplest(each)
            for each in self._setting.amounts
        )
        free = [motor for motor in motors if motor.parameter]
        shared = [motor for motor in free if len(motor.cells) > 1]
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
        if self._ties:
            count = sum(len(motor.cells) for motor in shared)
            on = counted(len(shared), "motor")
            lines.append(f"  Tied by {self._tied_by}: {count:,} cells on {on}.")
        elif self._aims_antenna and (count := _aimed_alike(motors)):
            lines.append(
                f"  Not tied, though {count:,} cells have another's position and azimuth. "
                "If they move together, add tied=COLUMN."
            )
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


def _aimed_alike(motors: list[Motor]) -> int:
    """How many of the cells may be bands of one antenna."""
    aims = Counter(
        tuple(cell.position.get(key) for key in ("latitude", "longitude", "azimuth"))
        for motor in motors
        for cell in motor.cells
    )
    return sum(count for aim, count in aims.items() if count > 1 and None not in aim)
