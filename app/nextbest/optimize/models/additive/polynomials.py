"""The features of one axis's levels. Shapes: w axes, with r features each."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Values
from nextbest.optimize.contract import Axis
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.space.spacing import Spacing

MAX_ORDERED, MAX_UNORDERED = 6, 16
SMOOTHNESS = 2.3
"""On an ordered axis, the variance of a polynomial falls with this power of its degree."""
HARMONICS = MAX_ORDERED // 2
MAX_NODES = 256
"""A longer circle's features are made orthogonal over so many of its levels."""


class Polynomials:
    """A few features of a level: polynomials that are orthogonal over its axis, and to a constant.

    On a circle they are trigonometric, two of each degree.
    Their squares add up to 1 on average, except on a locked axis, where they are all 0.
    """

    def __init__(self, axes: Sequence[Axis], space: Grid) -> None:
        sizes = np.array([[axis.size] for axis in axes], dtype=np.float64)
        ordered = np.array([[axis.ordered] for axis in axes])
        counts = np.minimum(sizes - 1, np.where(ordered, MAX_ORDERED, MAX_UNORDERED))
        self.rank = int(counts.max())
        degrees = np.arange(1.0, self.rank + 1)
        used = degrees <= counts
        circular = np.array([[axis.period is not None] for axis in axes])
        orders = np.where(circular, np.ceil(degrees / 2), degrees)
        variances = used * np.where(ordered, orders**-SMOOTHNESS, 1)
        # The recurrence of Gram's polynomials, on positions from -1/2 to 1/2.
        steps = degrees**2 * (1 - (degrees / sizes) ** 2) / (16 * degrees**2 - 4)
        steps, centres = np.sqrt(np.where(used, steps, 1)), np.zeros_like(steps)
        for row, axis in enumerate(axes):
            if axis.coordinates:
                count = int(counts[row, 0])
                centres[row, :count], steps[row, :count] = _recurrence(axis.coordinates, count)
        self._steps, self._centres = space.tensor(steps), space.tensor(centres)
        self._spacing = Spacing.of(axes, space.device)
        self._mixtures = None
        if circular.any():
            self._mixtures = space.tensor(np.array([_mixture(axis, self.rank) for axis in axes]))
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
        features = torch.stack(polynomials[1:], -1)
        if self._mixtures is not None:
            mixtures, waves = self._mixtures[axes], _waves(self._spacing[axes].angles(levels))
            mixed = torch.einsum("...wh,whr->...wr", waves, mixtures)
            features = torch.where(mixtures.flatten(1).any(1)[:, None], mixed, features)
        return features * self._weights[axes] * (levels >= 0)[..., None]


def _waves(angles: Tensor) -> Tensor:
    """(..., 1 + 2 HARMONICS) a constant, and then the cosine and sine of each harmonic."""
    turned = angles[..., None] * torch.arange(1, HARMONICS + 1, device=angles.device)
    waves = torch.stack([turned.cos(), turned.sin()], -1).flatten(-2)
    return torch.nn.functional.pad(waves, (1, 0), value=1)


@lru_cache(64)
def _mixture(axis: Axis, rank: int) -> Values:
    """(waves, r) makes features of `_waves` that are orthonormal over a circle's levels, which may
    be few, uneven or only an arc. All 0 for any other axis."""
    mixture, count = np.eye(1 + 2 * HARMONICS, 1), min(axis.size - 1, MAX_ORDERED)
    if axis.period is None:
        return np.zeros((len(mixture), rank))
    nodes = min(axis.size, MAX_NODES)
    places = (np.arange(nodes) + 0.5) * (axis.size / nodes) - 0.5
    if axis.coordinates:
        places = np.array(axis.coordinates) * (axis.size - 1)
    waves = _waves(torch.tensor(places * (math.tau / axis.period))).numpy() / math.sqrt(len(places))
    for first in range(1, count + 1, 2):
        pair = np.eye(len(mixture), 2, -first)
        pair -= mixture @ ((waves @ mixture).T @ waves @ pair)
        _, sizes, directions = np.linalg.svd(waves @ pair, full_matrices=False)
        # The nearest orthonormal pair, so that a feature means the same on every circle. An even
        # number of levels has room for only one of the last pair.
        whitened = directions.T / sizes.clip(1e-9)
        mixture = np.hstack(
            [mixture, pair @ (whitened @ directions if first < count else whitened[:, :1])]
        )
    return np.pad(mixture[:, 1:], ((0, 0), (0, rank - count)))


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
