"""A study's ordered axes taken as continuous: their ranges, and the linear rules between levels.

Shapes: b points, d axes, k linear rules.
"""

import numpy as np

from nextbest.optimize.arrays import Flags, Values
from nextbest.optimize.constraints import Numbers
from nextbest.optimize.contract import Problem
from nextbest.optimize.defaults import MANY_LEVELS
from nextbest.optimize.spaces.grid import Grid


class Relaxation:
    def __init__(self, space: Grid, problem: Problem) -> None:
        rules, axes = problem.rules, space.free.tolist()
        allowed = [rules.levels.get(axis, range(problem.axes[axis].size)) for axis in axes]
        self.low = np.array([levels[0] for levels in allowed], dtype=np.float64)
        self.high = np.array([levels[-1] for levels in allowed], dtype=np.float64)
        self.spans = self.high - self.low
        # Two levels count as ordered, but may be a permutation's or the tasks'.
        self.relaxed: Flags = space.ordered & (space.sizes > 2) & (self.spans > 0)
        self.wide: Flags = self.relaxed & (self.spans >= MANY_LEVELS)
        """Relaxed axes of so many levels that rounding to one loses nothing."""
        self._baseline = None
        if rules.max_changes is not None and problem.baseline is not None:
            self._baseline = np.array(problem.baseline)[space.free]

        self._numbers = {p: rules.numbers[a] for p, a in enumerate(axes) if a in rules.numbers}
        coefficients = np.zeros((len(rules.linear), space.width))
        for row, rule in zip(coefficients, rules.linear, strict=True):
            row[list(rule.coefficients)] = list(rule.coefficients.values())
        first, largest = np.zeros((2, space.width))
        for axis, numbers in rules.numbers.items():
            first[axis], largest[axis] = numbers.values[0], np.abs(numbers.values).max()
        first[space.free] = 0
        scales = np.maximum(np.abs(coefficients) @ largest, np.finfo(np.float64).tiny)
        limits = np.array([(rule.at_least, rule.at_most) for rule in rules.linear]).reshape(-1, 2)
        self.coefficients: Values = coefficients[:, space.free] / scales[:, None]
        """(k, d) scaled so that no sum is larger than 1."""
        self.at_least, self.at_most = (limits.T - coefficients @ first) / scales

    def moving(self, points: Values, among: Flags) -> Flags:
        """(b, d) which of the (d,) axes may move without making one more change."""
        if self._baseline is None:
            return np.tile(among, (len(points), 1))
        changed: Flags = among & (points != self._baseline)
        return changed

    def numbers(self, positions: Values) -> tuple[Values, Values]:
        """(b, d) what the positions stand for in the linear rules, and its slope for each level."""
        numbers, slopes = np.zeros((2, *positions.shape))
        for axis, knots in self._numbers.items():
            numbers[:, axis], slopes[:, axis] = _along(knots, positions[:, axis])
        return numbers, slopes


def _along(knots: Numbers, positions: Values) -> tuple[Values, Values]:
    levels = np.array(knots.levels, dtype=np.float64)
    values = np.log(knots.values) if knots.log else np.array(knots.values, dtype=np.float64)
    line = levels[1:-1].searchsorted(positions, side="right")
    slopes = (values[line + 1] - values[line]) / (levels[line + 1] - levels[line])
    numbers = values[line] + slopes * (positions - levels[line])
    return (np.exp(numbers), np.exp(numbers) * slopes) if knots.log else (numbers, slopes)
