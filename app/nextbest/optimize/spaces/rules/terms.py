"""The numbers that the axes of linear rules stand for."""

from collections.abc import Sequence

import numpy as np

from nextbest.optimize.arrays import Values
from nextbest.optimize.constraints import Numbers
from nextbest.optimize.spaces.rules.ranks import (
    ALL,
    AllowedLevels,
    PiecewiseLinear,
    Which,
    knots_of,
)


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
