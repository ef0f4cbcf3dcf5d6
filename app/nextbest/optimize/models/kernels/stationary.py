"""Kernels that go by distance: the thesis's, with one lengthscale, and those with ARD.

    k(x, x') = 1 + a t + b t² + v correlation(r)

With automatic relevance determination, r has a lengthscale for each axis, and t is the inner
product, from the centre of the space, that belongs to the same distance. So a t + b t² is a
quadratic trend in the axes that matter. It carries a slope on to a bound, where the stationary term
alone falls back to the mean. The thesis's kernels have no trend.
Shapes: d axes, m and n points, b bases with k moves each.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.budget import rows_per_chunk
from nextbest.optimize.contract import Edges
from nextbest.optimize.models.kernels.base import CachingKernel, SpaceKernel, log_normal
from nextbest.optimize.space.grid import Grid, Moves

MIN_LENGTH = 0.01
"""Of an axis's range. With less, the rounding of distances could outgrow the factor's jitter."""


def rbf(squared_distance: Tensor) -> Tensor:
    return (-squared_distance / 2).exp()


def matern(squared_distance: Tensor) -> Tensor:
    """Of smoothness 5/2. The floor keeps the root's gradient finite at distance 0."""
    scaled = (5 * squared_distance).clamp_min(1e-30).sqrt()
    return torch.addcmul(1 + scaled, scaled, scaled, value=1 / 3) * (-scaled).exp()


class SquaredDistance:
    """Weighted, on a grid where every axis is 1 across, and any mismatch counts 1."""

    def __init__(self, space: Grid) -> None:
        self._spacing = space.spacing
        self._ordered = space.tensor(space.ordered)
        self._unordered_axes = space.tensor(np.flatnonzero(~space.ordered))
        self._steps = space.tensor(space.ordered / (space.sizes - 1))

    def between(self, left: Tensor, right: Tensor, weights: Tensor) -> Tensor:
        """(m, n) from (m, d) and (n, d) points, and (d,) weights on the squares."""
        spacing = self._spacing
        steps, wide = spacing.widened(self._steps), spacing.widened(weights)
        u, v = spacing.embedded(left) * steps, spacing.embedded(right) * steps
        squares = (u.square() @ wide)[:, None] + v.square() @ wide - 2 * (u * wide) @ v.T
        if len(axes := self._unordered_axes):
            mismatches = left[:, None, axes] != right[:, axes]
            squares = squares + mismatches.double() @ weights[axes]
        return squares.clamp_min(0)

    def between_alike(self, left: Tensor, axes: Tensor, right: Tensor, weights: Tensor) -> Tensor:
        """`between`, where the points on the left differ on these axes only."""
        shared = self.between(left[:1], right, weights.index_fill(0, axes, 0))
        spacing = self._spacing[axes]
        differences = (spacing(left[:, axes])[..., None] - spacing(right[:, axes]).T).double()
        return shared + weights[axes] @ self._along(axes, differences)

    def at_moves(self, moves: Moves, right: Tensor, weights: Tensor) -> Tensor:
        """(b, k, n) from the moved points to (n, d) points."""
        axes, spacing = moves.axes, self._spacing
        bases, levels = spacing(moves.bases), spacing[axes](moves.levels)
        theirs = spacing(right).T.double().contiguous()
        before = weights[:, None] * self._along(slice(None), bases[..., None] - theirs)
        after = self._along(axes, levels[..., None] - theirs.index_select(0, axes))
        without = before.sum(1, keepdim=True) - before
        return without.index_select(1, axes).addcmul(weights[axes, None], after)

    def _along(self, axes: Tensor | slice, differences: Tensor) -> Tensor:
        squares = (self._spacing[axes].chords(differences, -2) * self._steps[axes, None]).square()
        if not len(self._unordered_axes):
            return squares
        return torch.where(self._ordered[axes, None], squares, differences != 0)


class StationaryKernel(SpaceKernel):
    correlation: Callable[[Tensor], Tensor]

    def __init__(self, space: Grid, edges: Edges | None = None) -> None:
        super().__init__()
        self.work_per_pair = 4 + space.dimension // 16 + int((~space.ordered).sum())
        self.product_axes = int(space.ordered.sum())
        self._distance = SquaredDistance(space)
        self.log_variance = log_normal(self, "log_variance", 0.0, 1.5)
        # Distances between random points grow as √d, and so should the lengthscale.
        self.log_length = log_normal(
            self, "log_length", math.log(space.active_dimension / 6) / 2, 1.0
        )
        self.to(space.device)

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        weights = (-2 * self.log_length).exp().expand(left.shape[-1])
        squares = self._distance.between(left, right, weights)
        return 1 + self.log_variance.exp() * self.correlation(squares)

    def variance(self, points: Tensor) -> Tensor:
        return (1 + self.log_variance.exp()).expand(len(points))


class RbfKernel(StationaryKernel):
    correlation = staticmethod(rbf)


class MaternKernel(StationaryKernel):
    correlation = staticmethod(matern)


@dataclass(frozen=True)
class _Coefficients:
    origin: Tensor
    steps: Tensor
    mismatch_weights: Tensor
    linear: Tensor
    quadratic: Tensor
    variance: Tensor


class ArdKernel(CachingKernel[_Coefficients]):
    correlation: Callable[[Tensor], Tensor]
    refit_rate = 2
    # An optimum can be located no finer than the noise, so exact results must count as such.
    noise_prior = (-12.0, 3.0)

    def __init__(self, space: Grid, edges: Edges | None = None) -> None:
        super().__init__()
        self.work_per_pair = 6 + space.dimension // 16 + int((~space.ordered).sum())
        self.product_axes = int(space.ordered.sum())
        self._unordered_axes = space.tensor(np.flatnonzero(~space.ordered))
        self._steps = space.tensor(space.ordered / (space.sizes - 1))
        self._spacing = space.spacing
        # An unordered axis's levels are the corners of a simplex, all as far from its centre.
        corner = (1 - 1 / space.sizes) / 2
        self._origin = space.tensor(-np.where(space.ordered, 0.5, np.sqrt(corner)))
        line = np.where(space.circular, 1 / 4, (1 + 2 / (space.sizes - 1)) / 12)
        self._mean_squares = space.tensor(np.where(space.ordered, line, corner))

        # The mode of the dimension-scaled prior of Hvarfner, Hellsten and Nardi, as in BoTorch.
        # Part of its spread is shared by all axes, so that few results teach them together.
        mode = math.log(0.2) + math.log(space.active_dimension) / 2
        self.log_length = log_normal(self, "log_length", mode, 1.0)
        # An axis of a branch has few results, from which it would often seem not to matter.
        spread = 0.7 if space.conditions else 1.3
        self.log_stretches = log_normal(self, "log_stretches", 0.0, spread, space.dimension)
        self.log_variance = log_normal(self, "log_variance", 0.0, 1.5)
        self.log_linear = log_normal(self, "log_linear", -2.0, 2.5)
        self.log_quadratic = log_normal(self, "log_quadratic", -3.0, 2.5)
        self.to(space.device)

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        return self._between(left, right)[0]

    def variance(self, points: Tensor) -> Tensor:
        return self._combined(self._scaled(points)[1])

    def at_positions(self, positions: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        covariances, norms = self._between(positions, right)
        return covariances, self._combined(norms)

    def gram(self, points: Tensor) -> Tensor:
        if len(points) ** 2 > rows_per_chunk(2 * self.work_per_pair):
            return super().gram(points)
        # Cutting so little into strips costs more than it saves.
        return self.between(points, points)

    def _between(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        """(m, n) covariances, and the (m,) squared distances of `left` from the centre."""
        u, left_norms = scaled = self._scaled(left)
        v, right_norms = scaled if right is left else self._scaled(right)
        inner = u @ v.T
        if len(axes := self._unordered_axes):
            mismatches = left[:, None, axes] != right[:, axes]
            inner = inner - mismatches.double() @ self._coefficients().mismatch_weights
        squares = torch.add(left_norms[:, None] + right_norms, inner, alpha=-2)
        return self._combined(inner, self.correlation(squares)), left_norms

    def _scaled(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Embedded offsets from the centre in lengthscales, and the (m,) sums of their squares."""
        c = self._coefficients()
        offsets = torch.addcmul(c.origin, self._spacing.embedded(points), c.steps)
        return offsets, (offsets * offsets).sum(1)

    def _combined(self, inner: Tensor, correlation: Tensor | None = None) -> Tensor:
        c = self._coefficients()
        stationary = c.variance if correlation is None else c.variance * correlation
        return torch.addcmul(stationary + 1, inner, torch.addcmul(c.linear, c.quadratic, inner))

    def _compute_coefficients(self) -> _Coefficients:
        inverses = (MIN_LENGTH + (self.log_length + self.log_stretches).exp()).reciprocal()
        weights = inverses.square()
        typical_norm = self._mean_squares @ weights
        return _Coefficients(
            origin=self._spacing.widened(self._origin * inverses),
            steps=self._spacing.widened(self._steps * inverses),
            mismatch_weights=weights[self._unordered_axes] / 2,
            linear=self.log_linear.exp() / typical_norm,
            quadratic=self.log_quadratic.exp() / typical_norm.square(),
            variance=self.log_variance.exp(),
        )


class ArdRbf(ArdKernel):
    correlation = staticmethod(rbf)


class ArdMatern(ArdKernel):
    correlation = staticmethod(matern)
