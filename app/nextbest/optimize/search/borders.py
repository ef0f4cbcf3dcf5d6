"""The clauses on continuous axes, as margins with slopes, so that an ascent can follow a border.

Shapes: m points, d axes, a of them moving, j margins.
"""

import numpy as np

from nextbest.optimize.arrays import Flags, Levels, Rows, Values
from nextbest.optimize.space.clauses import Clauses, Gaps
from nextbest.optimize.space.grid import Grid

PROBE = 2**12
"""In levels: the step of a finite difference."""


def curved_axes(clauses: Clauses, space: Grid) -> Flags:
    """(d,) those that share a clause with a continuous axis, and those axes themselves."""
    own = clauses.rows < clauses.count
    rows, columns = clauses.rows[own], clauses.columns[clauses.axes[own]]
    is_curved = np.bincount(rows, space.continuous[columns])[rows] > 0
    return np.bincount(columns[is_curved], minlength=space.dimension) > 0


class Borders:
    def __init__(self, clauses: Clauses, space: Grid, axes: Rows) -> None:
        """Of the clauses that have a continuous one among the (a,) rising axes."""
        self._clauses, self._sizes, self._axes = clauses, space.sizes, axes
        self._steps = np.zeros_like(space.sizes)
        self._steps[axes] = (np.clip(space.sizes // 2, 1, PROBE) * space.continuous)[axes]
        columns = clauses.columns[clauses.axes]
        self._entries = np.flatnonzero((clauses.rows < clauses.count) & (self._steps[columns] > 0))
        self._columns = columns[self._entries]
        self._rows, self._places = np.unique(clauses.rows[self._entries], return_inverse=True)

    def margins(self, points: Levels) -> tuple[Values, Values]:
        """(m, j) by which they keep each side of each clause, and the (m, j, a) slopes of those.

        Only an equality has a second side. A clause that can't be computed is infinitely far off.
        """
        steps = np.where(points + self._steps < self._sizes, self._steps, -self._steps)
        own = Gaps._make(each[:, self._rows] for each in self._clauses.gaps(points))
        broken, gaps, is_equality = own
        probed = self._clauses.probed(points, points + steps, 1.0 * (steps != 0))[:, self._entries]
        with np.errstate(all="ignore"):
            rates = (probed - gaps[:, self._places]) / steps[:, self._columns]
        slopes = np.zeros((*gaps.shape, len(self._axes)))
        at = slice(None), self._places, self._axes.searchsorted(self._columns)
        slopes[at] = np.where(np.isfinite(rates), rates, 0)
        is_smooth = slopes.any(2)
        inner = np.where(is_smooth, gaps, np.where(broken, -np.inf, np.inf))
        outer = np.where(is_smooth & is_equality, -gaps, np.inf)
        return np.hstack([inner, outer]), np.hstack([slopes, -slopes])
