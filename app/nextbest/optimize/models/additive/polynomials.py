"""The features of one axis's levels. Shapes: w axes, with r features each."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Values
from nextbest.optimize.contract import Axis
from nextbest.optimize.space.grid import Grid, Spacing

MAX_ORDERED, MAX_UNORDERED = 6, 16
SMOOTHNESS = 2.3
"""On an ordered axis, the variance of a polynomial falls with this power of its degree."""


class Polynomials:
    """A few features of a level: polynomials that are orthogonal over its axis, and to a constant.

    Their squares add up to 1 on average, except on a locked axis, where they are all 0.
    """

    def __init__(self, axes: Sequence[Axis], space: Grid) -> None:
        sizes = np.array([[axis.size] for axis in axes], dtype=np.float64)
        ordered = np.array([[axis.ordered] for axis in axes])
        counts = np.minimum(sizes - 1, np.where(ordered, MAX_ORDERED, MAX_UNORDERED))
        self.rank = int(counts.max())
        degrees = np.arange(1.0, self.rank + 1)
        used = degrees <= counts
        variances = used * np.where(ordered, degrees**-SMOOTHNESS, 1)
        # The recurrence of Gram's polynomials, on positions from -1/2 to 1/2.
        steps = degrees**2 * (1 - (degrees / sizes) ** 2) / (16 * degrees**2 - 4)
        steps, centres = np.sqrt(np.where(used, steps, 1)), np.zeros_like(steps)
        for row, axis in enumerate(axes):
            if axis.coordinates:
                count = int(counts[row, 0])
                centres[row, :count], steps[row, :count] = _recurrence(axis.coordinates, count)
        self._steps, self._centres = space.tensor(steps), space.tensor(centres)
        self._spacing = Spacing.of(axes, space.device)
        self.variances: Values = variances / variances.sum(1, keepdims=True).clip(1)
        """(w, r)"""
        self._weights = space.tensor(np.sqrt(self.variances))
        self._sizes = space.tensor(sizes[:, 0])
        # Short axes are looked up, in a table that starts at level -1.
        self._table, self._longest = None, int(sizes.max())
        if self._longest <= MAX_UNORDERED + 1:
            every = space.tensor(np.arange(-1, self._longest))[:, None].expand(-1, len(axes))
            self._table = self._by_formula(every, slice(None)).transpose(0, 1).flatten(0, 1)
        self._zeros = space.tensor(np.arange(len(axes)) * (self._longest + 1) + 1)

    def __call__(self, levels: Tensor, axes: Tensor | slice = slice(None)) -> Tensor:
        """(..., w, r) from (..., w) levels, or from those of some axes. Level -1 gives zeros."""
        if self._table is None or levels.is_floating_point():
            return self._by_formula(levels, axes)
        # The task's axis counts as locked here, but may have any level.
        rows = levels.clamp_max(self._longest - 1) + self._zeros[axes]
        return torch.nn.functional.embedding(rows, self._table)

    def _by_formula(self, levels: Tensor, axes: Tensor | slice) -> Tensor:
        positions = (self._spacing[axes](levels).double() + 0.5) / self._sizes[axes] - 0.5
        before, polynomials = torch.zeros_like(positions), [torch.ones_like(positions)]
        for centre, step in zip(self._centres[axes].T, self._steps[axes].T, strict=True):
            polynomials.append(((positions - centre) * polynomials[-1] - before) / step)
            before = step * polynomials[-2]
        return torch.stack(polynomials[1:], -1) * self._weights[axes] * (levels >= 0)[..., None]


def _recurrence(coordinates: Sequence[float], count: int) -> tuple[Values, Values]:
    """The centres and steps of so many polynomials on an uneven axis, by Stieltjes's procedure."""
    positions = (np.array(coordinates) - 0.5) * (1 - 1 / len(coordinates))
    centres, steps = np.empty((2, count))
    before, last = np.zeros_like(positions), np.ones_like(positions)
    for degree in range(count):
        centres[degree] = (positions * last) @ last / len(last)
        following = (positions - centres[degree]) * last - before
        steps[degree] = np.sqrt(following @ following / len(last))
        before, last = steps[degree] * last, following / steps[degree]
    return centres, steps
