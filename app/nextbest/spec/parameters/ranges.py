"""The scales of numbers from `low` to `high`: whole steps, decimal steps, or a continuum."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from nextbest.errors import brief
from nextbest.optimize.arrays import Levels, Values
from nextbest.optimize.contract import CONTINUOUS_LEVELS, Axis
from nextbest.spec.fields import Setting, by_value, is_number
from nextbest.spec.parameters.scales import RELATIVE_TOLERANCE, LevelFinder, Scale

# How far a number may lie from a level and still match it, as a share of the step.
STEP_TOLERANCE = Fraction(1, 10**6)
# Levels of a continuum lie so many roundings apart that a level's value leads back to it.
ROUNDINGS_PER_LEVEL = 16


def as_written(number: float) -> Fraction:
    """The decimal that the caller wrote, so that 0.8 + 0.1 is 0.9."""
    return Fraction(repr(number))


class _Range(Scale):
    ordered = numeric = True

    def __init__(self, low: float, high: float, step: float) -> None:
        self._low, self._high, self._step = low, high, step

    def _off_grid(self, value: Setting) -> ValueError:
        return ValueError(
            f"{brief(value)} is not a number from {self._low} to {self._high} "
            f"in steps of {self._step}"
        )


class WholeSteps(_Range):
    def __init__(self, low: int, high: int, step: int) -> None:
        super().__init__(low, high, step)
        self._values = range(low, high + 1, step)
        self.size = len(self._values)

    def value_at(self, level: int) -> int:
        return self._values[level]

    def level_of(self, value: Setting) -> int:
        number = by_value(value)
        if is_number(number) and isinstance(number, int) and number in self._values:
            return self._values.index(number)
        raise self._off_grid(value)

    def finder(self, room: int) -> LevelFinder:
        if self.size <= room:
            return super().finder(room)
        index = self._values.index
        return lambda value: index(value) if type(value) is int else self.level_of(value)

    def with_live(self, value: Setting) -> Scale:
        return super().with_live(by_value(value))


class WholeRatios(WholeSteps):
    """Every whole number has a level, and the optimiser measures them by their ratios."""

    @property
    def axis(self) -> Axis:
        return Axis(self.size, True, log_start=int(self._low))


class DecimalSteps(_Range):
    def __init__(self, low: float, high: float, step: float) -> None:
        super().__init__(low, high, step)
        first, stride = as_written(low), as_written(step)
        scale = math.lcm(first.denominator, stride.denominator)
        self._over_one_denominator = int(first * scale), int(stride * scale), scale
        steps = (as_written(high) - first) / stride
        self.size = math.floor(steps + STEP_TOLERANCE) + 1
        self._is_last_step_short = self.size - 1 > steps

    @property
    def knots(self) -> Sequence[int]:
        return sorted({*super().knots, self.size - 1 - self._is_last_step_short})

    def value_at(self, level: int) -> float:
        low, step, scale = self._over_one_denominator
        try:
            return min((low + level * step) / scale, self._high)
        except OverflowError:
            # The tolerance can put the last level just past the largest float.
            return self._high

    def level_of(self, value: Setting) -> int:
        if is_number(value):
            low, step, scale = self._over_one_denominator
            # In integers: fractions would take most of a minute over a large import.
            numerator, denominator = value.as_integer_ratio()
            offset, stride = numerator * scale - low * denominator, step * denominator
            level = (2 * offset + stride) // (2 * stride)
            if 0 <= level < self.size and (
                self.value_at(level) == value
                or abs(offset - level * stride) <= STEP_TOLERANCE * stride
            ):
                return level
        raise self._off_grid(value)


class Continuum(Scale):
    """Any float in a range. A level stands for the values that are nearest to its own."""

    ordered = numeric = True

    def __init__(self, low: float, high: float, log: bool, live: float | None = None) -> None:
        """`live` gets its nearest level to itself, so that staying there is no change."""
        self._low, self._high, self.log = low, high, log
        self.continuous_span = high - low
        self._start, self._end = self._warped(low), self._warped(high)
        rounding = math.ulp(max(abs(self._start), abs(self._end)))
        if log:
            rounding = max(rounding, math.ulp(low) / low, math.ulp(1.0))
        gaps = self._end / rounding - self._start / rounding
        fitting = 2 ** max(0, math.frexp(gaps / ROUNDINGS_PER_LEVEL)[1] - 1)
        self.size = 1 if low == high else min(CONTINUOUS_LEVELS, fitting + 1)
        self._pinned: dict[int, float] = {}
        self._live = live
        self._live_level = None if live is None else self._nearest(live)

    def pin(self, *numbers: float) -> dict[int, float]:
        """Their levels stand for these very numbers from now on."""
        self._pinned = {self.level_of(number): number for number in numbers}
        return self._pinned

    def with_live(self, value: Setting) -> "Continuum":
        return Continuum(self._low, self._high, self.log, self.checked(value))

    def checked(self, value: Setting, tolerance: float = RELATIVE_TOLERANCE) -> float:
        """A value past an end, by no more than `tolerance` of the range, is taken for that end."""
        slack = tolerance * self._high - tolerance * self._low
        below = min(slack, tolerance * self._low) if self.log else slack
        if not (is_number(value) and self._low - below <= value <= self._high + slack):
            raise ValueError(f"{brief(value)} is not a number from {self._low} to {self._high}")
        # Adding zero turns -0.0 into 0.0, which is the same configuration.
        return min(max(value, self._low), self._high) + 0.0

    def value_at(self, level: int) -> float:
        if self._live is not None and level == self._live_level:
            return self._live
        if level in self._pinned:
            return self._pinned[level]
        if level in (0, self.size - 1):
            return (self._high if level else self._low) + 0.0
        share = level / (self.size - 1)
        warped = (1 - share) * self._start + share * self._end
        return min(max(math.exp(warped) if self.log else warped, self._low), self._high) + 0.0

    def numbers_at(self, levels: Levels) -> Values:
        """`value_at` for (m,) levels, to the last bit, which NumPy's `exp` may not give."""
        shares = levels / max(1, self.size - 1)
        numbers: Values = (1 - shares) * self._start + shares * self._end
        if self.log:
            numbers = np.fromiter(map(math.exp, numbers.tolist()), np.float64, len(levels))
        np.clip(numbers, self._low, self._high, out=numbers)
        numbers += 0.0
        for level in (0, self.size - 1, self._live_level or 0):
            numbers[levels == level] = self.value_at(level)
        return numbers

    def level_of(self, value: Setting) -> int:
        number = self.checked(value)
        level = self._nearest(number)
        if self._live is not None and level == self._live_level and number != self._live:
            is_above = level == 0 or (number > self._live and level < self.size - 1)
            return level + 1 if is_above else level - 1
        return level

    def finder(self, room: int) -> LevelFinder:
        return self.level_of

    @property
    def knots(self) -> Sequence[int]:
        return sorted({*super().knots, self._live_level or 0})

    @property
    def axis(self) -> Axis:
        return Axis(self.size, True, continuous=True)

    def grain_at(self, level: int) -> float:
        """How far apart the values of this level and the next lie."""
        gaps = max(1, self.size - 1)
        return (self._end / gaps - self._start / gaps) * (self.value_at(level) if self.log else 1)

    def shortest_at(self, level: int) -> float:
        """Of the values that have this level, the one with the fewest digits."""
        own, grain = self.value_at(level), self.grain_at(level)
        rounded = (float(f"{own:.{digits}g}") for digits in range(1, 18))
        return next(
            each for each in (0.0, *rounded) if abs(each - own) <= grain / 2 + math.ulp(own)
        )

    def _warped(self, number: float) -> float:
        return math.log(number) if self.log else number

    def _nearest(self, number: float) -> int:
        if self.size <= 2:
            return int(number - self._low > self._high - number)
        # Halved if the range is wider than the largest float.
        unit = 1.0 if math.isfinite(self._end - self._start) else 0.5
        start, end = unit * self._start, unit * self._end
        return round((unit * self._warped(number) - start) / (end - start) * (self.size - 1))
