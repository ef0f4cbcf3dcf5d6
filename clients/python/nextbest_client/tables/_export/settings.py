"""A column of an export that may change, and the values that it gives one cell or motor."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from ..._spec import ordinal
from ..._values import JSON, is_number, simplest
from ..._wording import shown
from .._cells import numeric_parameter
from .._reading.names import bare_heading

#: A number, or the heading of a column that has one for each row.
Amount = float | str | None
AMOUNTS = ("min", "max", "down", "up", "step", "cost")
# The server's limit on listed values.
MAX_LISTED_VALUES = 10_000


@dataclass(frozen=True)
class Setting:
    """Each amount is a number, or the heading of a column that has one for each row.

    Attributes:
        column: Its heading. The unit may be left out.
        min, max: The range; or, beside `within`, its hard ends.
        within: How far it may move from the live value. `down` and `up` give each side its own.
        step: 0 allows any value.
        period: 360 for an angle. The azimuth's column has that by default.
        cost: Of one change, against the budget of `max_changes`.
        tied: The heading of the motor's name, or several that name it together.
        name: Ends its parameters' names. By default, the heading in the form `max_power`.
    """

    column: str
    min: Amount = None
    max: Amount = None
    within: Amount = None
    down: Amount = None
    up: Amount = None
    step: Amount = 1
    period: float | None = None
    cost: Amount = 1
    tied: str | Sequence[str] = ()
    name: str | None = None

    def __post_init__(self) -> None:
        ties = self.ties if isinstance(self.tied, str | list | tuple) else [None]
        if not all(
            isinstance(t, str) and t.strip() for t in (self.column, self.name or "-", *ties)
        ):
            raise ValueError("A setting's `column`, `tied` and `name` must be text.")
        whose = f"of the setting {shown(self.column)}"
        for field in (*AMOUNTS, "within", "period"):
            amount = getattr(self, field)
            if amount is None or (isinstance(amount, str) and field != "period"):
                continue
            if not (is_number(amount) and math.isfinite(amount)):
                raise ValueError(f"The `{field}` {whose} must be a number, not {amount!r}.")
            if field not in ("min", "max") and (amount < 0 or (field, amount) == ("period", 0)):
                raise ValueError(f"The `{field}` {whose} must be positive, not {amount:g}.")

    @property
    def ties(self) -> list[str]:
        return [self.tied] if isinstance(self.tied, str) else list(self.tied)

    @property
    def amounts(self) -> list[Amount]:
        """In the order of `AMOUNTS`. A side that is left out beside the other is closed."""
        other = 0 if self.within is None and (self.down, self.up) != (None, None) else self.within
        down, up = (other if side is None else side for side in (self.down, self.up))
        return [self.min, self.max, down, up, self.step, self.cost]

    def ending(self, heading: str) -> str:
        return self.name or re.sub(r"\W+", "_", bare_heading(heading)).strip("_") or heading


@dataclass(frozen=True)
class Reach:
    """A setting's amounts in one row. What is not limited is infinite."""

    low: float = -math.inf
    high: float = math.inf
    down: float = math.inf
    up: float = math.inf
    step: float = 1
    cost: float = 1

    def shared_with(self, other: "Reach") -> "Reach":
        """A motor goes only where all of its cells may."""
        return Reach(
            max(self.low, other.low),
            min(self.high, other.high),
            min(self.down, other.down),
            min(self.up, other.up),
            max(self.step, other.step),
            max(self.cost, other.cost),
        )

    def parameter(self, name: str, live: float, period: float | None, signed: bool) -> JSON | None:
        """None if it cannot leave its live value. Raises `ValueError` if the amounts conflict.

        Args:
            signed: Angles are written from -180 to 180, and not from 0 to 360.
        """
        now, low, high, down, up, step = map(
            _exact, (live, self.low, self.high, self.down, self.up, self.step)
        )
        turn = _exact(period or math.inf)
        if period and low.is_finite() != high.is_finite():
            raise ValueError("an angle needs both a min and a max, or neither.")
        if period and low.is_finite():
            # Clockwise from min to max, on the turn of the circle nearest to the live value.
            high = low + (turn if high - low >= turn else _modulo(high - low, turn))
            shift = ((now - (low + high) / 2) / turn).to_integral_value() * turn
            low, high = low + shift, high + shift
            # 0 to 359 is the whole circle too, and has no stop at north.
            if turn - (high - low) <= max(step, turn / 360) and (down + up).is_finite():
                low, high = now - down, now + up
        elif low > high:
            raise ValueError(f"the min, {self.low:g}, is above the max, {self.high:g}.")
        origin = low if down.is_infinite() and low.is_finite() else now
        low, high = max(low, now - down), min(high, now + up)
        if high - low >= turn:
            low = -turn / 2 if signed else Decimal(0)
            high = low + turn
        elif (high - low).is_infinite():
            raise ValueError("has no range. Give the setting a min and a max, or `within`.")
        if step:
            low = origin + math.ceil((low - origin) / step) * step
            high = origin + math.floor((high - origin) / step) * step
            high -= step * (high - low == turn)
        if low > high or low == high == now:
            return None
        if period:
            return _angle(name, now, low, high, step, turn, signed) | {"period": simplest(period)}
        return _range(name, low, high, step)


def _angle(
    name: str, now: Decimal, low: Decimal, high: Decimal, step: Decimal, turn: Decimal, signed: bool
) -> JSON:
    """An arc that passes north is a list, so that each value is one that the export could have."""
    start = -turn / 2 if signed else Decimal(0)
    if start <= low and high < start + turn:
        return _range(name, low, high, step)
    if not step:
        if (low, high) == (start, start + turn):
            return _range(name, low, high, step)
        raise ValueError(f"an arc that passes {simplest(float(start))} needs a step above 0.")
    if (count := int((high - low) / step) + 1) > MAX_LISTED_VALUES:
        raise ValueError(f"the limit is {MAX_LISTED_VALUES:,} values. Give a larger step.")
    values = (start + _modulo(low + index * step - start, turn) for index in range(count))
    # A live 360 stays 360, and is not offered again as 0.
    spelt = (value if _modulo(value - now, turn) else now for value in values)
    return ordinal(name, sorted(simplest(float(value)) for value in spelt))


def _range(name: str, low: Decimal, high: Decimal, step: Decimal) -> JSON:
    return numeric_parameter(name, *(simplest(float(each)) for each in (low, high, step)))


def _exact(number: float) -> Decimal:
    """In decimal arithmetic, so that 43.1 less 3 is 40.1."""
    return Decimal(repr(number))


def _modulo(number: Decimal, turn: Decimal) -> Decimal:
    return number - math.floor(number / turn) * turn
