"""The clauses on continuous axes, as SLSQP's constraints, so that it can follow a curved border.

Shapes: b ascents, d axes, v variables that move in all of them together, j constraints.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from nextbest.optimize.arrays import Flags, Levels, Rows, Values
from nextbest.optimize.space.clauses import Clauses
from nextbest.optimize.space.grid import Grid

SlsqpConstraint = dict[str, Any]
"""As SLSQP takes them."""

PROBE = 2**12
"""In levels: the step of a finite difference."""


def curved_axes(clauses: Clauses, space: Grid) -> Flags:
    """(d,) those that share a clause with a continuous axis, and those axes themselves."""
    own = clauses.pattern[: clauses.count]
    shared = own.T @ (own @ space.continuous[clauses.columns]) > 0
    return np.isin(np.arange(space.dimension), clauses.columns[shared])


class Borders:
    def __init__(
        self,
        clauses: Clauses,
        space: Grid,
        points_at: Callable[[Values], Levels],
        moving: Flags,
        units: Values,
    ) -> None:
        """`points_at` gives (b, d) levels for the variables, which count the (b, d) `units`."""
        self._clauses, self._points_at, self._moving = clauses, points_at, moving
        self._sizes, self._units = space.sizes, units
        self._steps = np.clip(space.sizes // 2, 1, PROBE) * (moving & space.continuous)
        self._entry_columns = clauses.columns[clauses.axes]

    def __call__(self) -> Iterator[SlsqpConstraint]:
        """Each in units of its steepest slope at the start. A flat one would be singular."""
        clauses, start = self._clauses, np.zeros(np.count_nonzero(self._moving))
        gaps = clauses.gaps(self._points_at(start))
        scales = np.zeros(gaps.gap.shape)
        np.maximum.at(scales.T, clauses.rows, abs(self._entry_slopes(start)).T)
        scales[:, clauses.count :] = 0
        for kind, among in (("eq", gaps.is_equality), ("ineq", ~gaps.is_equality)):
            if (chosen := among & (scales > 0)).any():
                ascents, rows = chosen.nonzero()
                own = ascents, rows, scales[chosen]
                margins, slopes = partial(self._margins, *own), partial(self._slopes, *own)
                yield {"type": kind, "fun": margins, "jac": slopes}

    def _margins(self, ascents: Rows, rows: Rows, scales: Values, variables: Values) -> Values:
        """(j,) Where a clause can't be computed, it counts as well past its border."""
        gaps = self._clauses.gaps(self._points_at(variables)).gap[ascents, rows]
        with np.errstate(over="ignore"):
            return np.nan_to_num(gaps / scales, nan=-1).clip(-1e12, 1e12)

    def _slopes(self, ascents: Rows, rows: Rows, scales: Values, variables: Values) -> Values:
        """(j, v)"""
        own, entries = np.nonzero(rows[:, None] == self._clauses.rows)
        places = np.where(self._moving, self._moving.cumsum().reshape(self._moving.shape), 0)
        slopes = np.zeros((len(rows), 1 + len(variables)))
        at = places[ascents[own], self._entry_columns[entries]]
        slopes[own, at] = self._entry_slopes(variables)[ascents[own], entries] / scales[own]
        return slopes[:, 1:]

    def _entry_slopes(self, variables: Values) -> Values:
        """(b, e) for one unit."""
        clauses, points = self._clauses, self._points_at(variables)
        steps = np.where(points + self._steps < self._sizes, self._steps, -self._steps)
        probed = clauses.probed(points, points + steps, 1.0 * (steps != 0))
        with np.errstate(all="ignore"):
            changes = probed - clauses.gaps(points).gap[:, clauses.rows]
            slopes = changes * (self._units / steps)[:, self._entry_columns]
        return np.where(np.isfinite(slopes), slopes, 0)
