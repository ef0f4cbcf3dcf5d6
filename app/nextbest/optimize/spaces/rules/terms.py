"""The numbers that the axes of linear rules stand for."""

from collections.abc import Sequence

import numpy as np

from nextbest.optimize.contract import Numbers
from nextbest.optimize.spaces.rules.ladders import ALL, Floats, Ladders, Lines, Which, knots_of


class Terms:
    """A ladder for each axis, whose numbers rise with its rungs.

    Numbers are in `units` that put them between -1 and 1, so that their squares can't overflow.
    """

    def __init__(self, numbers: Sequence[Numbers], choices: Sequence[Sequence[int]]) -> None:
        self.units = np.array([max(map(abs, each.values)) or 1.0 for each in numbers])
        self.is_log = np.array([each.log for each in numbers], dtype=np.bool_)
        ladders = [_ladder(*axis) for axis in zip(numbers, self.units, choices, strict=True)]
        self.ladders = Ladders([levels for levels, _, _ in ladders])
        self._heights = Lines([(rungs, heights) for _, rungs, heights in ladders])
        self._rungs = Lines([(heights, rungs) for _, rungs, heights in ladders])
        self.gaps = np.array([_least_slope(rungs, heights) for _, rungs, heights in ladders])
        """(k,) the smallest difference between two rungs' numbers, or between their logarithms."""

    def numbers(self, rungs: Floats, which: Which = ALL) -> Floats:
        """(m, k) from (m, k)."""
        heights = self._heights(rungs, which)
        np.exp(heights, out=heights, where=self.is_log[which])
        return heights

    def rungs(self, numbers: Floats, which: Which = ALL) -> Floats:
        """The inverse. A number between those of two rungs gets a fraction."""
        heights, is_log = numbers.copy(), self.is_log[which]
        if is_log.any():
            heights[:, is_log] = np.log(np.maximum(numbers[:, is_log], np.finfo(np.float64).tiny))
        return self._rungs(heights, which)


def _ladder(
    numbers: Numbers, unit: float, choices: Sequence[int]
) -> tuple[Sequence[int], Floats, Floats]:
    """The levels by rising number; and knots, as rungs and as numbers or their logarithms."""
    values = np.array(numbers.values, dtype=np.float64)
    heights = np.log(values) - np.log(unit) if numbers.log else values / unit
    rises = np.diff(heights)
    if isinstance(choices, range) and ((rises >= 0).all() or (rises <= 0).all()):
        choices = choices if heights[0] <= heights[-1] else choices[::-1]
        bends = (np.array(numbers.levels) - choices.start) / choices.step
        rungs = np.union1d(knots_of(choices)[0], bends[(bends > 0) & (bends < len(choices) - 1)])
        levels = choices.start + rungs * choices.step
        return choices, rungs, np.interp(levels, numbers.levels, heights)
    listed = np.interp(choices, numbers.levels, heights)
    order = listed.argsort(kind="stable")
    return np.take(choices, order).tolist(), np.arange(len(order), dtype=np.float64), listed[order]


def _least_slope(rungs: Floats, heights: Floats) -> float:
    return float((np.diff(heights) / np.diff(rungs)).min()) if len(rungs) > 1 else 0.0
