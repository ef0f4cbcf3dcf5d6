"""How schemas up to 0004 stored a configuration: as each value's position among its parameter's.

Migrations use this frozen reading, and nothing of the application, whose code moves on.
"""

import math
from bisect import bisect
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice, pairwise
from typing import Any

import sqlalchemy as sa

# Few, because a row can take megabytes.
ROWS_AT_ONCE = 64


def batches(connection: sa.Connection, query: sa.Select, after: int = 0) -> Iterator[list[sa.Row]]:
    """Of one study's rows, by number. They may be updated in between."""
    number = query.selected_columns.number
    query = query.where(number > sa.bindparam("after")).order_by(number).limit(ROWS_AT_ONCE)
    while rows := connection.execute(query, {"after": after}).all():
        yield rows
        after = rows[-1].number


def is_same(one: Any, other: Any) -> bool:
    """To Python, true is 1."""
    if isinstance(one, list) and isinstance(other, list):
        return all(map(is_same, one, other))
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def _is_quantity(value: Any) -> bool:
    return type(value) is float or (type(value) is int and abs(value) <= 2**53)


class Scale:
    """One parameter's values. The baseline's, if it was not among them, had a level of its own."""

    def __init__(self, parameter: dict[str, Any], baseline: dict[str, Any] | None) -> None:
        self.parameter, self.name, self.kind = parameter, parameter["name"], parameter["type"]
        self.is_continuous = self.kind == "float" and parameter.get("step") is None
        self._values, self._extra_level = self._regular_values(), None
        self.live = None
        """The baseline's value, as a trial has it."""
        if baseline is not None:
            self.live = self._placed(baseline.get(self.name, self._first()))

    def read(self, point: Iterator[Any]) -> Any:
        """Takes its entries off a trial's point, in which a continuous value stood for itself."""
        if self.kind == "permutation":
            return [self._values[level] for level in islice(point, len(self._values))]
        return next(point) if self.is_continuous else self.value_at(next(point))

    def value_at(self, level: int) -> Any:
        if level == self._extra_level:
            return self.live
        is_shifted = self._extra_level is not None and level > self._extra_level
        return self._values[level - (is_shifted and not self.is_continuous)]

    @property
    def ends(self) -> tuple[float, float]:
        """Of a numeric one."""
        values = self._values if self.kind == "ordinal" else [self._values[0], self._values[-1]]
        values = values if self._extra_level is None else [*values, self.live]
        return min(values), max(values)

    @property
    def is_numeric(self) -> bool:
        if self.kind == "ordinal":
            return all(map(_is_quantity, self._values))
        return self.kind in ("integer", "float")

    def _first(self) -> Any:
        return self._values if self.kind == "permutation" else self._values[0]

    def _regular_values(self) -> Any:
        each = self.parameter
        if self.kind == "integer":
            return range(each["low"], each["high"] + 1, each["step"])
        if self.kind == "float":
            return _Continuum(each) if self.is_continuous else _DecimalSteps(each)
        return each.get("values") or each.get("items") or [False, True]

    def _placed(self, live: Any) -> Any:
        values = self._values
        if self.kind == "permutation":
            return [_matches(values, item)[0] for item in live]
        if self.is_continuous:
            live = min(max(live, values[0]), values[-1]) + 0.0
            self._extra_level = values.nearest(live)
        elif isinstance(values, list):
            if matches := _matches(values, live):
                return matches[0]
            self._extra_level = _place_among(values, live) if self.is_numeric else len(values)
        else:
            live = int(live) if self.kind == "integer" and live == int(live) else live
            place = bisect(range(len(values)), live, key=values.__getitem__)
            for level in range(max(0, place - 1), min(place + 1, len(values))):
                if values[level] == live or (self.kind == "float" and values.is_near(level, live)):
                    return values[level]
            self._extra_level = place
        return live


def _matches(values: list[Any], value: Any) -> list[Any]:
    """The same value, or else the numbers that a float may be a rounding of, the nearest first."""
    same = [each for each in values if is_same(each, value)]
    if same or type(value) is not float:
        return same
    numbers = (n for n in filter(_is_quantity, values) if type(n) is float or value % 1)
    close = (number for number in numbers if math.isclose(number, value, rel_tol=1e-9))
    return sorted(close, key=lambda number: abs(number - value))


def _place_among(numbers: list[float], extra: float) -> int:
    enclosing = (i for i, pair in enumerate(pairwise(numbers), 1) if min(pair) < extra < max(pair))
    is_first = (extra < numbers[0]) == (numbers[0] <= numbers[-1])
    return next(enclosing, 0 if is_first else len(numbers))


class _DecimalSteps:
    TOLERANCE = Fraction(1, 10**6)

    def __init__(self, parameter: dict[str, Any]) -> None:
        low, high, step = (Fraction(repr(parameter[key])) for key in ("low", "high", "step"))
        self._levels = range(math.floor((high - low) / step + self.TOLERANCE) + 1)
        self._unit = math.lcm(low.denominator, step.denominator, high.denominator)
        self._low, self._high, self._step = (int(each * self._unit) for each in (low, high, step))

    def __len__(self) -> int:
        return len(self._levels)

    def __getitem__(self, level: int) -> float:
        return min(self._low + self._levels[level] * self._step, self._high) / self._unit

    def is_near(self, level: int, number: float) -> bool:
        gap = Fraction(number) * self._unit - self._low - level * self._step
        return abs(gap) <= self.TOLERANCE * self._step


class _Continuum:
    """Only a warm start's results were stored at these levels."""

    def __init__(self, parameter: dict[str, Any]) -> None:
        self._ends, self._log = (parameter["low"], parameter["high"]), parameter.get("log")
        self._start, self._end = map(math.log, self._ends) if self._log else self._ends
        rounding = math.ulp(max(abs(self._start), abs(self._end)))
        if self._log:
            rounding = max(rounding, math.ulp(self._ends[0]) / self._ends[0], math.ulp(1.0))
        exponent = math.frexp((self._end / rounding - self._start / rounding) / 16)[1] - 1
        self._last = 2 ** min(max(0, exponent), 40)

    def __getitem__(self, level: int) -> float:
        if level in (0, -1, self._last):
            return self._ends[level != 0] + 0.0
        warped = (1 - level / self._last) * self._start + level / self._last * self._end
        low, high = self._ends
        return min(max(math.exp(warped) if self._log else warped, low), high) + 0.0

    def nearest(self, number: float) -> int:
        if self._last == 1:
            return int(number - self._ends[0] > self._ends[1] - number)
        # In halves, as the range may be wider than the largest float.
        half = (math.log(number) if self._log else number) / 2
        return round((half - self._start / 2) / (self._end / 2 - self._start / 2) * self._last)


def scales_of(spec: dict[str, Any]) -> list[Scale]:
    """Of a stored spec, or of its `follower`."""
    return [Scale(parameter, spec.get("baseline")) for parameter in spec["parameters"]]


def settings_at(scales: list[Scale], point: list[Any]) -> list[Any]:
    entries = iter(point)
    return [scale.read(entries) for scale in scales]
