"""A space as a gradient or an evolution sees it, with its ordered axes made continuous.

Shapes: m points, d axes, j limits of linear rules.
"""

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Flags, Levels, Rows, Values
from nextbest.optimize.constraints import Numbers, Wrapped
from nextbest.optimize.contract import Problem
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.strategy import MANY_LEVELS


class Relaxation:
    """Ordered axes taken as continuous: their ranges, and the linear rules.

    A *place* is a position, but by ratios where an axis goes by them, and unrolled on a circle.
    """

    def __init__(self, space: Grid, problem: Problem) -> None:
        rules, axes = problem.rules, space.free.tolist()
        allowed = [rules.levels.get(axis, range(problem.axes[axis].size)) for axis in axes]
        self.low = np.array([levels[0] for levels in allowed], dtype=np.float64)
        self.high = np.array([levels[-1] for levels in allowed], dtype=np.float64)
        self.periods = np.zeros(len(axes))
        """(d,) of the axes on which a position may pass the last level, and come to the first."""
        self.is_endless = np.zeros(len(axes), np.bool_)
        for place in np.flatnonzero(space.circular):
            own, levels = problem.axes[axes[place]], allowed[place]
            # A sum would jump there.
            if axes[place] in rules.numbers:
                continue
            if isinstance(levels, Wrapped):
                self.periods[place], self.low[place] = own.period, levels.gap_stop
                self.high[place] = self.periods[place] + levels.gap_start - 1
            elif own.is_closed and len(levels) == own.size:
                self.periods[place], self.is_endless[place] = own.period, True
        self.spans = self.high - self.low
        # Two levels count as ordered, but may be a permutation's or the tasks'.
        self.relaxed: Flags = space.ordered & (space.sizes > 2) & (self.spans > 0)
        # Between two levels of a parent, nothing says which of its children are active.
        self.relaxed &= ~space.conditions.is_parent
        self._conditions, self._sizes = space.conditions, space.sizes
        self.wide: Flags = self.relaxed & (self.spans >= MANY_LEVELS)
        """Relaxed axes of so many levels that rounding to one loses nothing."""
        self.ratios = space.ratios
        if self.ratios:
            self.low, self.high = self.ratios.places(np.stack([self.low, self.high]))
            self.spans = self.high - self.low
        self._baseline = None
        if rules.budgets and problem.baseline is not None:
            self._baseline = self.unrolled(torch.tensor(problem.baseline)[space.free])
            self._is_free = ~np.any([b.by_axis(space.width) for b in rules.budgets], 0)[space.free]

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
        at_least, at_most = (limits.T - coefficients @ first) / scales
        floors = np.append(at_least, -at_most)
        scaled = coefficients[:, space.free] / scales[:, None]
        self.coefficients: Values = np.vstack([scaled, -scaled])[np.isfinite(floors)]
        """(j, d) a row for each limit, as a floor. No sum is larger than 1."""
        self._floors = floors[np.isfinite(floors)]

    def unrolled(self, points: Tensor) -> Values:
        """(..., d) their places, from `low` to `high`."""
        levels = points.cpu().numpy()
        levels = self.ratios.places(levels) if self.ratios else levels
        places: Values = levels + self.periods * (levels < self.low - 0.5)
        return places

    def rounded(self, places: Values) -> Levels:
        """(m, d) points. Relaxed axes stop at their ends, which is how an end gets hit."""
        clipped = places.clip(self.low, self.high)
        stopped = np.where(self.relaxed & ~self.is_endless, clipped, places)
        if (circles := self.periods > 0).any():
            periods, last = self.periods[circles], self._sizes[circles] - 1
            # What falls between the last level and the first goes to the nearer one.
            half_gaps = (periods - last) / 2
            turned = (stopped[:, circles] + half_gaps) % periods - half_gaps
            stopped[:, circles] = turned.clip(0, last)
        if self.ratios:
            stopped = self.ratios.positions(stopped).clip(0, self._sizes - 1)
        points: Levels = stopped.round().astype(np.int64)
        return points

    def positions(self, places: Values) -> Values:
        """(m, d) where a model is asked about them."""
        positions = self.ratios.positions(places) if self.ratios else places
        if self.periods.any():
            positions = positions - self.periods * (positions // self.periods.clip(1))
        return positions

    def moving(self, points: Values, among: Flags) -> Flags:
        """(b, d) which of the (d,) axes may move at no further cost."""
        moving: Flags = among & self._conditions.active(points.round().astype(np.int64))
        if self._baseline is not None:
            moving &= (points != self._baseline) | self._is_free
        return moving

    def margins(self, places: Values, axes: Rows) -> tuple[Values, Values]:
        """(m, j) by which they keep each limit of the linear rules on some (a,) axes, and the
        (m, j, a) slopes of those."""
        positions = self.ratios.positions(places) if self.ratios else places
        numbers, slopes = np.zeros((2, *places.shape))
        for axis, knots in self._numbers.items():
            numbers[:, axis], slopes[:, axis] = _along(knots, positions[:, axis])
        slopes = slopes * self.ratios.slopes(positions) if self.ratios else slopes
        touched = self.coefficients[:, axes].any(1)
        own = self.coefficients[touched]
        return numbers @ own.T - self._floors[touched], own[:, axes] * slopes[:, None, axes]


def _along(knots: Numbers, positions: Values) -> tuple[Values, Values]:
    levels = np.array(knots.levels, dtype=np.float64)
    values = np.log(knots.values) if knots.log else np.array(knots.values, dtype=np.float64)
    line = levels[1:-1].searchsorted(positions, side="right")
    slopes = (values[line + 1] - values[line]) / (levels[line + 1] - levels[line])
    numbers = values[line] + slopes * (positions - levels[line])
    return (np.exp(numbers), np.exp(numbers) * slopes) if knots.log else (numbers, slopes)
