"""The constraints that every suggestion keeps: checked on values, and stated in levels."""

import math
import sys
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nextbest.errors import InvalidError, brief
from nextbest.optimize.constraints import RELATIVE_SLACK, Linear, Numbers, Rules
from nextbest.optimize.contract import Point
from nextbest.spec.constraints import Constraint, LinearConstraint, MaxChanges, MaxStep
from nextbest.spec.ranges import as_written
from nextbest.spec.scales import Scale
from nextbest.spec.space import Space, StoredPoint

Floats = NDArray[np.float64]


class Rulebook:
    def __init__(self, space: Space, constraints: Sequence[Constraint]) -> None:
        """Raises `InvalidError` at a constraint that does not fit the parameters."""
        self._space = space
        self._numeric = {
            name: scale
            for name, scale in space.scales.items()
            if isinstance(scale, Scale) and scale.numeric
        }
        counts = [each.count for each in constraints if isinstance(each, MaxChanges)]
        self._max_changes = min(counts, default=None)
        self._windows = {
            name: self._window(name, amount) for name, amount in self._steps(constraints).items()
        }
        self._linear = {
            index: each
            for index, each in enumerate(constraints)
            if isinstance(each, LinearConstraint)
        }
        self._summed = self._summed_parameters()
        self._sums = self._make_sums()
        if space.baseline is not None:
            if fault := self.fault_of(space.baseline):
                raise InvalidError.at("baseline", fault)
            live = self._summed_numbers(space.baseline)
            for each in self._sums:
                each.widen_to(live)

    def fault_of(self, point: StoredPoint) -> str | None:
        """How the point breaks a rule, if it does."""
        live = self._space.baseline
        if self._max_changes is not None and live is not None:
            changes = sum(ours != theirs for ours, theirs in zip(point, live, strict=True))
            if changes > self._max_changes:
                return f"changes {changes} parameters, and `max_changes` allows {self._max_changes}"
        for name, (low, high) in self._windows.items():
            if not low <= self._number(point, name) <= high:
                return f"breaks `max_step`, which keeps {brief(name)} from {low} to {high}"
        numbers = self._summed_numbers(point)
        return next(filter(None, (each.fault_of(numbers) for each in self._sums)), None)

    def levels_of(self, point: StoredPoint) -> Point:
        """Rounded so that a continuous value stays on its own side of a `max_step` limit."""
        levels = list(self._space.levels_of(point))
        for axis, (low, high), allowed in self._continuous_windows:
            if point[axis] < low:
                levels[axis] = min(levels[axis], allowed[0] - 1)
            elif point[axis] > high:
                levels[axis] = max(levels[axis], allowed[-1] + 1)
            else:
                levels[axis] = min(max(levels[axis], allowed[0]), allowed[-1])
        return tuple(levels)

    @cached_property
    def _continuous_windows(self) -> list[tuple[int, tuple[float, float], Sequence[int]]]:
        return [
            (axis, window, self._numeric[name].levels_between(*window))
            for name, window in self._windows.items()
            if self._space.axes[axis := self._space.axis_of[name]].continuous
        ]

    def in_levels(self) -> Rules:
        axis_of = self._space.axis_of
        linear = tuple(
            Linear(
                {axis_of[name]: coefficient for name, coefficient in each.coefficients.items()},
                *_bounds_of(each),
            )
            for each in self._linear.values()
        )
        numbers = {axis_of[name]: self._numbers(name) for name in self._summed}
        levels = {}
        for name, window in self._windows.items():
            allowed = self._numeric[name].levels_between(*window)
            if len(allowed) < self._numeric[name].size:
                levels[axis_of[name]] = allowed
        return Rules(linear, numbers, levels, self._max_changes)

    def _make_sums(self) -> list["_Sum"]:
        space, names = self._space, self._summed
        numbers = [self._numbers(name) for name in names]
        continuous = [space.axes[space.axis_of[name]].continuous for name in names]
        largest = np.array([max(map(abs, each.values)) for each in numbers])
        slacks = np.array(list(map(Numbers.slack, numbers, continuous)))
        return [_Sum(i, each, names, largest, slacks) for i, each in self._linear.items()]

    def _summed_numbers(self, point: StoredPoint) -> Floats:
        return np.array([self._number(point, name) for name in self._summed], np.float64)

    def _number(self, point: StoredPoint, name: str) -> float:
        number = self._space.setting_at(point, name)
        assert isinstance(number, int | float)
        return number

    def _numbers(self, name: str) -> Numbers:
        scale = self._numeric[name]
        values = tuple(float(scale.number_at(level)) for level in scale.knots)
        return Numbers(tuple(scale.knots), values, scale.log)

    def _steps(self, constraints: Sequence[Constraint]) -> dict[str, float]:
        amounts: dict[str, float] = {}
        for index, each in enumerate(constraints):
            if isinstance(each, MaxStep):
                for name in each.parameters or ():
                    self._check_numeric(name, f"constraints[{index}].parameters")
                if not self._numeric:
                    raise InvalidError.at(f"constraints[{index}]", "no parameter is numeric")
                for name in each.parameters or self._numeric:
                    amounts[name] = min(each.amount, amounts.get(name, math.inf))
        return amounts

    def _window(self, name: str, amount: float) -> tuple[float, float]:
        """In decimal arithmetic, so that 1.1 lies within 0.3 of 0.8."""
        assert self._space.baseline is not None, "`max_step` is refused without one"
        live, step = as_written(self._number(self._space.baseline, name)), as_written(amount)
        largest = Fraction(sys.float_info.max)
        return float(max(live - step, -largest)), float(min(live + step, largest))

    def _summed_parameters(self) -> dict[str, int]:
        """Those of any linear constraint, numbered."""
        places: dict[str, int] = {}
        for index, each in self._linear.items():
            for name in each.coefficients:
                self._check_numeric(name, f"constraints[{index}].coefficients")
                places.setdefault(name, len(places))
        return places

    def _check_numeric(self, name: str, field: str) -> None:
        if name not in self._space.scales:
            raise InvalidError.at(field, f"names {brief(name)}, which is no parameter")
        if name not in self._numeric:
            raise InvalidError.at(
                field,
                f"{brief(name)} is not numeric, which this constraint does not support; "
                "make it an integer, a float or an ordinal of numbers",
            )


def _bounds_of(constraint: LinearConstraint) -> tuple[float, float]:
    low, high = constraint.at_least, constraint.at_most
    return -math.inf if low is None else low, math.inf if high is None else high


class _Sum:
    """A linear constraint, over an array of the numbers of all summed parameters."""

    def __init__(
        self,
        index: int,
        constraint: LinearConstraint,
        places: dict[str, int],
        largest: Floats,
        slacks: Floats,
    ) -> None:
        self._field = f"constraints[{index}]"
        self._stated = self._low, self._high = _bounds_of(constraint)
        self._places = np.array([places[name] for name in constraint.coefficients])
        self._coefficients = np.array(list(constraint.coefficients.values()))
        self._weights = np.abs(self._coefficients)
        with np.errstate(over="ignore"):
            reach = float(self._weights @ largest[self._places])
        if not math.isfinite(2 * reach):
            raise InvalidError.at(self._field, "its sum can be too large for a float; scale it")
        self._slack = float(self._weights @ slacks[self._places])

    def widen_to(self, live: Floats) -> None:
        """The baseline may lie a rounding past a bound, and suggestions as far out as it does."""
        total = float(self._coefficients @ live[self._places])
        self._low, self._high = min(self._low, total), max(self._high, total)

    def fault_of(self, numbers: Floats) -> str | None:
        own = numbers[self._places]
        total = float(self._coefficients @ own)
        slack = self._slack + RELATIVE_SLACK * float(self._weights @ np.abs(own))
        if self._low - slack <= total <= self._high + slack:
            return None
        low, high = self._stated
        bound = f"at least {low}" if total < low else f"at most {high}"
        return f"breaks {self._field}: the sum is {total:.12g}, and must be {bound}"
