"""Spreads random points over where their clauses hold: by drawing again, or by a random walk.

A *cluster* is a set of rows that shares no axis with the others. Each is treated by itself.
Shapes: m points, d free axes, k of them in some row, c clusters.
"""

from collections.abc import Callable, Sequence

import numpy as np
import scipy

from nextbest.optimize.arrays import Flags, Levels
from nextbest.optimize.budget import within
from nextbest.optimize.space.clauses import Clauses
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.space.terms import AllowedLevels

DRAWS = (16, 1024)
WORK_PER_DRAWS = 2**18
STEPS_PER_AXIS, MIN_STEPS, MAX_STEPS = 12, 32, 128
WORK_PER_WALK = 2**21
SHORTEST_STEP = 1e-3
"""As a share of an axis."""


class Scatter:
    def __init__(self, clauses: Clauses, space: Grid, choices: Sequence[Sequence[int]]) -> None:
        self._clauses, self._columns = clauses, (columns := clauses.columns)
        self._allowed = AllowedLevels([choices[column] for column in columns.tolist()])
        self._is_line, self._is_fine = space.ordered[columns], space.continuous[columns]
        self._ratios = space.ratios and space.ratios[columns]
        self._work = clauses.work_per_point + space.dimension
        pattern = clauses.pattern
        links = scipy.sparse.block_array([[None, pattern], [pattern.T, None]])
        count, labels = scipy.sparse.csgraph.connected_components(links, directed=False)
        of_rows, self._clusters = np.split(labels, [pattern.shape[0]])
        """(k,)"""
        rows = np.arange(len(of_rows))
        self._members = scipy.sparse.csr_array(
            (np.ones(len(rows)), (of_rows, rows)), (count, len(rows))
        )
        self._sizes = np.bincount(self._clusters)[self._clusters]

    def redrawn(self, points: Levels, mobile: Flags, draw: Callable[[int], Levels]) -> Levels:
        """(m, d) the (m, d) mobile axes of a broken cluster take the first draw that fits."""
        points, columns = points.copy(), self._columns
        for most in DRAWS:
            broken = self._in_clusters(self._clauses.gaps(points).broken)
            left = np.flatnonzero(broken.any(axis=1))
            if not len(left) or not (draws := min(most, WORK_PER_DRAWS // len(left) // self._work)):
                break
            drawn = np.tile(points[left], (draws, 1))
            is_drawn = np.tile((mobile[:, columns] & broken)[left], (draws, 1))
            drawn[:, columns] = np.where(is_drawn, draw(len(drawn))[:, columns], drawn[:, columns])
            fits = ~self._in_clusters(self._clauses.gaps(drawn).broken)
            firsts = fits.reshape(draws, len(left), -1).argmax(axis=0)
            picked = firsts * len(left) + np.arange(len(left))[:, None]
            points[np.ix_(left, columns)] = drawn[picked, columns]
        return points

    def walked(self, points: Levels, mobile: Flags, rng: np.random.Generator) -> Levels:
        """(m, d) after Metropolis steps along the (m, d) mobile axes, which take repaired points
        off the border. A cluster that is broken stays, as does one on a continuous equality."""
        gaps, columns, tops = self._clauses.gaps(points), self._columns, self._allowed.counts - 1
        is_thin = gaps.is_equality & (self._clauses.pattern @ self._is_fine > 0)
        mobile = mobile[:, columns] & ~self._in_clusters(gaps.broken | is_thin)
        if not mobile.any():
            return points
        points, ranks = points.copy(), self._allowed.ranks(points[:, columns])
        steps = within(STEPS_PER_AXIS * int(self._sizes.max()), MIN_STEPS, MAX_STEPS)
        for _ in range(min(steps, WORK_PER_WALK // (len(points) * self._work))):
            picks, lengths, ways, lots = rng.random((4, *ranks.shape))
            reach = np.where(self._is_line, SHORTEST_STEP**lengths, lengths)
            wanted = ranks + np.ceil(reach * tops) * np.where(ways < 0.5, -1, 1)
            moves = mobile & (picks * self._sizes < 1.5) & (wanted >= 0) & (wanted <= tops)
            before, after = points[:, columns], self._allowed.levels(wanted)
            if self._ratios:
                moves &= lots * self._ratios.slopes(after) < self._ratios.slopes(before)
            points[:, columns] = np.where(moves, after, before)
            moves &= ~self._in_clusters(self._clauses.gaps(points).broken)
            points[:, columns], ranks = (
                np.where(moves, after, before),
                np.where(moves, wanted, ranks),
            )
        return points

    def _in_clusters(self, rows: Flags) -> Flags:
        """(m, k) whether any row of each axis's cluster is among these (m, r)."""
        flags: Flags = (self._members @ rows.T).T[:, self._clusters] > 0
        return flags
