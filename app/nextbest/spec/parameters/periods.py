"""Numbers that go round, as an azimuth does: those that lie a period apart are the same."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np

from nextbest.optimize.constraints import Wrapped
from nextbest.optimize.contract import Axis
from nextbest.spec.fields import Setting, Value, by_value, is_quantity
from nextbest.spec.parameters.ranges import as_written
from nextbest.spec.parameters.scales import RELATIVE_TOLERANCE, LevelFinder, Scale
from nextbest.spec.parameters.spacing import ROUNDING


def turn(start: float, end: float, period: float) -> float:
    """The shortest way from one to the other, in decimal arithmetic. Half a period is upwards."""
    whole = as_written(period)
    upwards = (as_written(end) - as_written(start)) % whole
    return _plain(upwards - whole * (2 * upwards > whole))


def distinct(numbers: Sequence[float], period: float) -> Sequence[float]:
    """Of those that lie a period apart, only the lowest."""
    if max(numbers) - min(numbers) < period * (1 - RELATIVE_TOLERANCE):
        return numbers
    whole = as_written(period)
    return list({as_written(each) % whole: each for each in sorted(numbers, reverse=True)}.values())


class Periodic(Scale):
    """A `line` of numbers that lie within one period, which also stand for those periods away.

    Listed ones are numbered from the end of their widest gap, so that 350 comes before 0 and 10.
    """

    ordered = numeric = True

    def __init__(self, line: Scale, period: float, stated: Scale | None = None) -> None:
        """`stated` is the line as it was before it got a live value."""
        self.line, self.period, self._stated = line, period, stated or line
        self.size, self.continuous_span = line.size, line.continuous_span
        self._low, self._high = line.ends
        numbers = line.listed_numbers
        self._first, self._axis = _arc_of(numbers, period) if numbers else (0, self._even_axis())

    def value_at(self, level: int) -> Value:
        return self.line.value_at((level + self._first) % self.size)

    def level_of(self, value: Setting) -> int:
        return self._from_line(self.line.level_of(self.checked(value)))

    def finder(self, room: int) -> LevelFinder:
        return super().finder(room) if self._first else self.line.finder(room)

    def checked(self, value: Setting, tolerance: float = RELATIVE_TOLERANCE) -> Setting:
        try:
            return self.line.checked(self._reduced(value), tolerance)
        except ValueError:
            # Fails too, and names the value as it was given.
            return self.line.checked(value, tolerance)

    def with_live(self, value: Setting) -> "Periodic":
        line = self.line.with_live(self._reduced(value))
        return self if line is self.line else Periodic(line, self.period, self.line)

    @property
    def axis(self) -> Axis:
        return self._axis

    @property
    def knots(self) -> Sequence[int]:
        return range(self.size) if self._first else self.line.knots

    @property
    def ends(self) -> tuple[float, float]:
        return self._low, self._high

    def window(self, centre: Fraction, reach: Fraction) -> tuple[float, float]:
        """From the first to the last of the numbers within reach. If that passes the highest
        number and goes on from the lowest, the first is above the last."""
        low, high, whole = centre - reach, centre + reach, as_written(self.period)
        if 2 * reach >= whole:
            return self.ends
        if float(low + whole) <= self._high:
            low += whole
        elif float(high - whole) >= self._low:
            high -= whole
        return float(low), float(high)

    def levels_between(self, low: float, high: float) -> Sequence[int]:
        """Of a `window`."""
        pieces = [(low, high)] if low <= high else [(-math.inf, high), (low, math.inf)]
        runs = [run for piece in pieces if (run := self.line.levels_between(*piece))]
        if self._first:
            return tuple(sorted(self._from_line(level) for run in runs for level in run))
        return runs[0] if len(runs) == 1 else Wrapped(len(runs[0]), runs[1][0], self.size)

    def level_like(self, value: Setting) -> int | None:
        if not is_quantity(value):
            return None
        level = self.line.level_like(number := self._reduced(value))
        assert level is not None
        if not (is_quantity(number) and self._low <= number <= self._high):
            ends = 0, self.size - 1
            level = min(
                ends, key=lambda end: abs(turn(value, self.line.number_at(end), self.period))
            )
        return self._from_line(level)

    def _from_line(self, level: int) -> int:
        return (level - self._first) % self.size

    @cached_property
    def _origin(self) -> Fraction:
        """Where the period starts that holds its numbers: at 0, if one that does so holds them."""
        low, high, whole = as_written(self._low), as_written(self._high), as_written(self.period)
        origin = Fraction(0) if 0 <= low <= high < whole else (low + high - whole) / 2
        return origin - whole * Fraction(RELATIVE_TOLERANCE)

    def _reduced(self, value: Setting) -> Setting:
        """The same point of the circle, within that period."""
        if not is_quantity(value) or self._low <= value <= self._high:
            return value
        reduced = self._origin + (as_written(value) - self._origin) % as_written(self.period)
        return value if reduced == as_written(value) else _plain(reduced)

    def _even_axis(self) -> Axis:
        """A live value off the grid counts as one more step."""
        (low, high), steps = self._stated.ends, self._stated.size - 1
        period = None
        if self.size > 2 and high - low > self.period / 2:
            period = self.period / (high - low) * steps + (self.size - 1 - steps)
        return replace(self.line.axis, period=period)


@lru_cache(64)  # The cells of a network mostly share their values.
def _arc_of(numbers: tuple[float, ...], period: float) -> tuple[int, Axis]:
    """Which of some rising numbers the shortest arc that holds them starts with, and its axis.

    Up to half a circle, no way round is shorter than that along the arc, so it is a plain line.
    """
    count = len(numbers)
    gaps = np.diff(numbers, prepend=numbers[-1] - period)
    first = int((gaps >= (1 - ROUNDING) * gaps.max()).argmax())
    if count < 3:
        return first, Axis(count, True)
    steps = np.roll(gaps, -first)[1:]
    span, coordinates = float(steps.sum()), None
    if np.ptp(steps) > ROUNDING * steps.max():
        coordinates = (0.0, *(steps[:-1].cumsum() / span).tolist(), 1.0)
    around = period / span * (count - 1) if span > period / 2 else None
    return first, Axis(count, True, coordinates=coordinates, period=around)


def _plain(number: Fraction) -> float:
    plain: float = by_value(float(number))
    return plain
