"""A region where results are far noisier than elsewhere, found from what a model fails to predict.

It is a stretch of one axis, one label, or a ball. Shapes: n results, d axes.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from nextbest.optimize.arrays import Flags, Points, Values
from nextbest.optimize.space.grid import Grid

CENTRES = 4
"""So many of the most surprising results may be its centre, as may the ends of the axes."""
MIN_SIDE = 4
"""Points inside it, and results outside."""
MIN_GAIN = 3.0
"""In the log likelihood of the misses. With less, it is not worth a fit."""


@dataclass(frozen=True)
class NoisyRegion:
    """Plain data, as it is stored with the hyperparameters."""

    axes: list[int]
    centre: list[int]
    """A level on each of them."""
    radius: float
    sd: float
    """Of the noise that it adds."""
    price: float
    """The logarithm of the count of regions that it was chosen from."""

    @classmethod
    def find(cls, space: Grid, levels: Points, misses: Values, variances: Values) -> Self | None:
        """From the results' (n, d) levels, by how much the others miss each, and the variance that
        this would have without such a region."""
        squares, n = np.square(misses) / variances + 1e-12, len(misses)
        centres = levels[np.argsort(-squares, kind="stable")[:CENTRES]]
        centres = np.concatenate([centres, [0 * space.sizes, space.sizes - 1]])
        along = _distances(space, np.arange(space.dimension), levels, centres[:, None])
        # (centres, n, d + 1) the last being the distance over all axes.
        distances = np.concatenate([along, np.linalg.norm(along, axis=2, keepdims=True)], axis=2)
        order = distances.argsort(axis=1, kind="stable")
        ranked, counts = np.take_along_axis(distances, order, axis=1), np.arange(1, n)[:, None]
        sums = squares[order].cumsum(axis=1)[:, :-1]
        inside, outside = sums / counts, (squares.sum() - sums).clip(1e-12) / (n - counts)
        losses = counts * np.log(inside) + (n - counts) * np.log(outside)
        is_cut = (np.diff(ranked, axis=1) > 0) & (np.minimum(counts, n - counts) >= MIN_SIDE)
        gains = np.where(is_cut & (inside > outside), n * math.log(squares.mean()) - losses, 0) / 2
        if gains.max() < MIN_GAIN:
            return None
        centre, last, axis = map(int, np.unravel_index(gains.argmax(), gains.shape))
        axes = [axis] if axis < space.dimension else list(range(axis))
        within = order[centre, : last + 1, axis]
        if len(np.unique(levels[within], axis=0)) < MIN_SIDE:
            return None
        excess = np.square(misses[within]) - min(1, outside[centre, last, axis]) * variances[within]
        radius = float(ranked[centre, last : last + 2, axis].mean())
        sd, price = math.sqrt(max(excess.mean(), 0)), math.log(is_cut.sum())
        return cls(axes, centres[centre, axes].tolist(), radius, sd, price)

    def holds(self, space: Grid, levels: Points) -> Flags:
        along = _distances(space, np.array(self.axes), levels[:, self.axes], np.array(self.centre))
        is_inside: Flags = np.linalg.norm(along, axis=1) < self.radius
        return is_inside


def _distances(space: Grid, axes: Points, levels: Points, centres: Points) -> Values:
    """Along each of the axes, which is 1 across."""
    steps = abs(levels.astype(np.float64) - centres)
    if ratios := space.ratios:
        steps = abs(ratios[axes].places(levels) - ratios[axes].places(centres))
    steps = np.where(space.closed[axes], np.minimum(steps, space.sizes[axes] - steps), steps)
    return np.where(space.ordered[axes], steps / (space.sizes[axes] - 1), steps > 0)
