"""A few numbers that stand for a level. Any effect of an axis is a weighted sum of them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.contract import Axis
from nextbest.optimize.spaces.grid import Grid

MAX_ORDERED, MAX_UNORDERED = 6, 16
SMOOTHNESS = 2.3
"""On an ordered axis, the variance of a polynomial falls with this power of its degree."""


class Basis:
    """Polynomials that are orthogonal over each axis's levels, and to a constant.

    Their squares add up to 1 on average, except on a locked axis, where they are all 0.
    """

    def __init__(self, axes: Sequence[Axis], space: Grid) -> None:
        self.space = space
        sizes = np.array([[axis.size] for axis in axes], dtype=np.float64)
        ordered = np.array([[axis.ordered] for axis in axes])
        counts = np.minimum(sizes - 1, np.where(ordered, MAX_ORDERED, MAX_UNORDERED))
        self.rank = int(counts.max())
        degrees = np.arange(1.0, self.rank + 1)
        used = degrees <= counts
        variances = used * np.where(ordered, degrees**-SMOOTHNESS, 1)
        # The recurrence of Gram's polynomials, on positions from -1/2 to 1/2.
        steps = degrees**2 * (1 - (degrees / sizes) ** 2) / (16 * degrees**2 - 4)
        self._steps = space.tensor(np.sqrt(np.where(used, steps, 1)))
        self._weights = space.tensor(np.sqrt(variances / variances.sum(1, keepdims=True).clip(1)))
        self._sizes = space.tensor(sizes[:, 0])
        self.free = space.tensor(space.free)

    def __call__(self, levels: Tensor, axes: Tensor | slice = slice(None)) -> Tensor:
        """(..., w, R) from (..., w) levels, or from those of some axes. Level -1 gives zeros."""
        steps, positions = self._steps[axes], (levels.double() + 0.5) / self._sizes[axes] - 0.5
        before, polynomials = torch.zeros_like(positions), [torch.ones_like(positions)]
        for step in steps.T:
            polynomials.append((positions * polynomials[-1] - before) / step)
            before = step * polynomials[-2]
        return torch.stack(polynomials[1:], -1) * self._weights[axes] * (levels >= 0)[..., None]

    def widen(self, points: Tensor) -> Tensor:
        """(..., w) from the (..., d) levels of the free axes."""
        wide = points.new_zeros((*points.shape[:-1], self.space.width))
        return wide.index_copy_(-1, self.free, points)
