"""What rules count: the levels that they leave an axis, and the numbers of those.

A level's *rank* is its place among the levels that its axis may take, and in a sum its *number* is
the parameter's value there. Shapes: m points, d free axes, k axes that occur in a sum.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextbest.optimize.arrays import Levels, Values
from nextbest.optimize.constraints import Numbers, Wrapped
from nextbest.optimize.contract import Axis

Which = slice | Levels

ALL = slice(None)
FEW_BENDS = 2
"""So many are quicker to compare with than to search."""


class PiecewiseLinear:
    """`np.interp` for many columns at once, each with knots of its own."""

    def __init__(self, knots: Sequence[tuple[Values, Values]]) -> None:
        """For each column, its rising x and its y."""
        counts = np.array([len(x) for x, _ in knots], dtype=np.int64)
        self._x = np.concatenate([np.empty(0), *(x for x, _ in knots)])
        self._y = np.concatenate([np.empty(0), *(y for _, y in knots)])
        self._last = counts.cumsum() - 1
        self._first = self._last - counts + 1
        runs, rises = np.diff(self._x, append=0), np.diff(self._y, append=0)
        self._slopes = np.divide(rises, runs, out=np.zeros(len(runs)), where=runs > 0)
        # A line is followed from its smaller end, or a small y would carry a large one's rounding.
        is_shrinking = np.diff(abs(self._y), append=0) < 0
        is_shrinking[self._last] = False
        origins = np.arange(len(self._x)) + is_shrinking
        self._origin_x, self._origin_y = self._x[origins], self._y[origins]
        # Complex numbers sort by their real part first, so one search serves every column.
        self._keys = np.repeat(self._first, counts) + 1j * self._x
        self._bends = int(counts.max(initial=2)) - 2

    def __call__(self, x: NDArray[Any], which: Which = ALL) -> Values:
        """(m, j) from (m, j), for the j columns in `which`."""
        first, last = self._first[which], self._last[which]
        x = np.minimum(np.maximum(x, self._x[first]), self._x[last])
        knots = first
        for nth in range(1, min(self._bends, FEW_BENDS) + 1):
            knots = knots + ((x >= self._x[np.minimum(first + nth, last)]) & (first + nth < last))
        if self._bends > FEW_BENDS:
            bent = np.flatnonzero(last - first > FEW_BENDS + 1)
            keys = first[bent] + 1j * x[:, bent]
            knots[:, bent] = self._keys.searchsorted(keys, side="right") - 1
        y: Values = self._origin_y[knots] + (x - self._origin_x[knots]) * self._slopes[knots]
        return y


class AllowedLevels:
    def __init__(self, choices: Sequence[Sequence[int]]) -> None:
        """For each axis, its levels in the order of the ranks."""
        self.counts = np.array([len(levels) for levels in choices], dtype=np.int64)
        knots = [knots_of(levels) for levels in choices]
        self._levels = PiecewiseLinear(knots)
        inverse = [(np.sort(levels), ranks[levels.argsort()]) for ranks, levels in knots]
        self._ranks = PiecewiseLinear(inverse)

    def levels(self, ranks: NDArray[Any], which: Which = ALL) -> Levels:
        return np.rint(self._levels(ranks, which)).astype(np.int64)

    def ranks(self, levels: Levels) -> Values:
        """Where an axis's levels rise, one that is not among them gets the nearest rank."""
        return np.rint(self._ranks(levels))


def knots_of(levels: Sequence[int]) -> tuple[Values, Values]:
    """Ranks and their levels, between which the others lie on straight lines."""
    ranks = [0, len(levels) - 1] if isinstance(levels, range) else range(len(levels))
    if isinstance(levels, Wrapped):
        ranks = sorted({0, levels.gap_start - 1, levels.gap_start, len(levels) - 1})
    return np.array(ranks, dtype=np.float64), np.array([levels[i] for i in ranks], dtype=np.float64)


def stretch_around(level: int, allowed: Sequence[int], axis: Axis) -> Sequence[int]:
    """The allowed levels, in the order in which steps from that one pass them.

    Where they go round a circle, they go on below 0 or past the last: take them modulo its size.
    """
    if isinstance(allowed, Wrapped):
        shift = axis.size * (level >= allowed.gap_start)
        return range(allowed.gap_stop - axis.size + shift, allowed.gap_start + shift)
    if axis.is_closed and len(allowed) == axis.size:
        return range(level - axis.size // 2, level - axis.size // 2 + axis.size)
    return allowed


def ranks_at(shares: Values, lowest: Values | int, highest: NDArray[Any]) -> Values:
    """From numbers in [0, 1), each rank between the two owning an equal slice."""
    ranks: Values = np.minimum(lowest + np.floor(shares * (highest - lowest + 1)), highest)
    return ranks


class Terms:
    """Each axis's levels are ranked by their numbers.

    Numbers are in `units` that put them between -1 and 1, so that their squares can't overflow.
    """

    def __init__(self, numbers: Sequence[Numbers], choices: Sequence[Sequence[int]]) -> None:
        self.units = np.array([max(map(abs, each.values)) or 1.0 for each in numbers])
        self.is_log = np.array([each.log for each in numbers], dtype=np.bool_)
        ranked = [_ranked(*axis) for axis in zip(numbers, self.units, choices, strict=True)]
        self.allowed = AllowedLevels([levels for levels, _, _ in ranked])
        self._warped = PiecewiseLinear([(ranks, warped) for _, ranks, warped in ranked])
        self._ranks = PiecewiseLinear([(warped, ranks) for _, ranks, warped in ranked])
        self.gaps = np.array([_least_slope(ranks, warped) for _, ranks, warped in ranked])
        """(k,) the smallest difference between two ranks' numbers, or between their logarithms."""

    def numbers(self, ranks: Values, which: Which = ALL) -> Values:
        """(m, k) from (m, k)."""
        warped = self._warped(ranks, which)
        np.exp(warped, out=warped, where=self.is_log[which])
        return warped

    def grains(self, numbers: Values, which: Which = ALL) -> Values:
        """How far the next rank lies from each of these numbers, at least."""
        grains: Values = self.gaps[which] * np.where(self.is_log[which], numbers, 1)
        return grains

    def ranks(self, numbers: Values, which: Which = ALL) -> Values:
        """The inverse. A number between those of two ranks gets a fraction."""
        warped, is_log = numbers.copy(), self.is_log[which]
        if is_log.any():
            warped[:, is_log] = np.log(np.maximum(numbers[:, is_log], np.finfo(np.float64).tiny))
        return self._ranks(warped, which)


def _ranked(
    numbers: Numbers, unit: float, choices: Sequence[int]
) -> tuple[Sequence[int], Values, Values]:
    """The levels by rising number; and knots, as ranks and as numbers or their logarithms."""
    if isinstance(choices, Wrapped):
        (_, *below), (_, *above) = (_ranked(numbers, unit, run) for run in choices.runs)
        ranks = np.append(below[0], above[0] + choices.gap_start)
        return choices, ranks, np.append(below[1], above[1])
    values = np.array(numbers.values, dtype=np.float64)
    warped = np.log(values) - np.log(unit) if numbers.log else values / unit
    rises, line = np.diff(warped), PiecewiseLinear([(np.array(numbers.levels, float), warped)])
    if isinstance(choices, range) and ((rises >= 0).all() or (rises <= 0).all()):
        choices = choices if warped[0] <= warped[-1] else choices[::-1]
        bends = (np.array(numbers.levels) - choices.start) / choices.step
        ranks = np.union1d(knots_of(choices)[0], bends[(bends > 0) & (bends < len(choices) - 1)])
        levels = choices.start + ranks * choices.step
        return choices, ranks, line(levels[:, None])[:, 0]
    listed = line(np.array(choices)[:, None])[:, 0]
    order = listed.argsort(kind="stable")
    return np.take(choices, order).tolist(), np.arange(len(order), dtype=np.float64), listed[order]


def _least_slope(ranks: Values, warped: Values) -> float:
    return float((np.diff(warped) / np.diff(ranks)).min()) if len(ranks) > 1 else 0.0
