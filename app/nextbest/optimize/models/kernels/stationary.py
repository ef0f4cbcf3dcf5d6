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
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.budget import rows_per_chunk
from nextbest.optimize.contract import Edges
from nextbest.optimize.models.kernels.base import (
    CachingKernel,
    Gradients,
    Pullback,
    SpaceKernel,
    differentiable_gram,
    is_same,
    log_normal,
)
from nextbest.optimize.space.grid import Grid, Moves, Where, points_of

MIN_LENGTH = 0.01
"""Of an axis's range. With less, the rounding of distances could outgrow the factor's jitter."""


# On a CPU, exp2 and rsqrt take a third of the time of exp and sqrt, and those are most of a kernel.
LOG2_E, ROOT_5 = math.log2(math.e), math.sqrt(5)


def rbf(squared_distance: Tensor) -> Tensor:
    return (squared_distance * (-LOG2_E / 2)).exp2_()


def rbf_with_slope(squared_distance: Tensor) -> tuple[Tensor, Tensor]:
    """The correlation, and its derivative by the squared distance."""
    correlation = rbf(squared_distance)
    return correlation, correlation * -0.5


def matern(squared_distance: Tensor) -> Tensor:
    """Of smoothness 5/2."""
    linear, decay = _matern_factors(squared_distance)
    return linear.add_(squared_distance, alpha=5 / 3) * decay


def matern_with_slope(squared_distance: Tensor) -> tuple[Tensor, Tensor]:
    linear, decay = _matern_factors(squared_distance)
    first = linear * decay
    return torch.addcmul(first, squared_distance, decay, value=5 / 3), first * (-5 / 6)


def _matern_factors(squared_distance: Tensor) -> tuple[Tensor, Tensor]:
    """1 + √5 r, and exp(-√5 r). The floor keeps the root's gradient finite at distance 0."""
    floored = squared_distance.clamp_min(1e-30)
    distance = floored * floored.rsqrt()
    return torch.add(1.0, distance, alpha=ROOT_5), (distance * (-ROOT_5 * LOG2_E)).exp2_()


def mismatches(left: Tensor, right: Tensor) -> Tensor:
    """(k, m, n) 1 where (k, m) and (k, n) labels differ. Floats throughout are the fastest."""
    differ = left.new_empty((*left.shape, right.shape[1]))
    return torch.ne(left.detach()[:, :, None], right.detach()[:, None], out=differ)


def labels_of(points: Tensor, axes: Tensor) -> Tensor:
    """(k, m) as `mismatches` takes them."""
    return points.T.index_select(0, axes).double()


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
            differ = mismatches(labels_of(left, axes), labels_of(right, axes))
            squares = squares + (weights[axes] @ differ.flatten(1)).view_as(squares)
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


class _Coefficients(NamedTuple):
    inverses: Tensor
    """(d,) of the lengthscales."""
    weights: Tensor
    """Their squares, to go with the offsets."""
    typical_norm: Tensor
    linear: Tensor
    quadratic: Tensor
    variance: Tensor


class _Embedded(NamedTuple):
    """What the kernel needs of n points, whatever its hyperparameters."""

    points: Tensor
    offsets: Tensor
    """(n, d + circles) from the centre, with every axis 1 across."""
    squares: Tensor
    labels: Tensor | None
    """(k, n) on the unordered axes, if there are any."""


class ArdKernel(CachingKernel[_Coefficients]):
    correlation: Callable[[Tensor], Tensor]
    correlation_with_slope: Callable[[Tensor], tuple[Tensor, Tensor]]
    refit_rate = 2
    # An optimum can be located no finer than the noise, so exact results must count as such.
    noise_prior = (-12.0, 3.0)

    def __init__(self, space: Grid, edges: Edges | None = None) -> None:
        super().__init__()
        self.work_per_pair = 6 + space.dimension // 16 + int((~space.ordered).sum())
        self.product_axes = int(space.ordered.sum())
        self._unordered_axes = space.tensor(np.flatnonzero(~space.ordered))
        self._spacing = spacing = space.spacing
        self._steps = spacing.widened(space.tensor(space.ordered / (space.sizes - 1)))
        self._axes = spacing.widened(space.tensor(np.arange(space.dimension)))
        self._right: _Embedded | None = None
        # An unordered axis's levels are the corners of a simplex, all as far from its centre.
        corner = (1 - 1 / space.sizes) / 2
        self._origin = spacing.widened(space.tensor(-np.where(space.ordered, 0.5, corner**0.5)))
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
        return self._between(self._embedded(left), self._kept(right), self._coefficients())[0]

    def variance(self, points: Tensor) -> Tensor:
        c = self._coefficients()
        return _with_trend(c, self._embedded(points).squares @ c.weights, c.variance)

    def at_positions(self, positions: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        c = self._coefficients()
        covariances, norms = self._between(self._embedded(positions), self._kept(right), c)
        return covariances, _with_trend(c, norms, c.variance)

    def at(self, where: Where, right: Tensor) -> tuple[Tensor, Tensor]:
        points = points_of(where)
        if len(points) <= self._rows_per_chunk(len(right)):
            return self.at_positions(points, right)
        return self.cross(points, right), self.variance(points)

    def gram(self, points: Tensor) -> Tensor:
        if len(points) ** 2 > rows_per_chunk(self.work_per_pair):
            return super().gram(points)
        if torch.is_grad_enabled() and not points.is_floating_point():
            return differentiable_gram(self, points)
        # Cutting so little into strips costs more than it saves.
        return self.between(points, points)

    def gram_with_gradient(self, points: Tensor) -> tuple[Tensor, Pullback]:
        """In closed form, which takes a third of the time."""
        c, own = self._compute_coefficients(), self._kept(points)
        inner, differ = self._inner(own, own, c)
        norms = inner.diagonal()
        correlation, slopes = self.correlation_with_slope(_squares(norms, norms, inner))

        def pullback(by_gram: Tensor) -> Gradients:
            by_squares, trend = slopes * by_gram, by_gram * inner
            by_linear = c.linear * trend.sum()
            by_quadratic = c.quadratic * trend.flatten().dot(inner.flatten())
            # Half of that by the inner products, through the trend and through the distances.
            by_inner = (by_gram * (c.linear / 2)).addcmul_(trend, c.quadratic)
            by_inner.addcmul_(by_squares, c.variance, value=-1)
            by_inner.diagonal().addcmul_(by_squares.sum(1), c.variance)
            by_typical = by_quadratic.add(by_linear, alpha=0.5) / c.typical_norm
            by_offsets = (by_inner @ own.offsets).mul_(own.offsets).sum(0)
            falls = (by_typical * self._mean_squares).index_add_(
                0, self._axes, by_offsets, alpha=-1
            )
            if differ is not None:
                falls.index_add_(0, self._unordered_axes, differ @ by_inner.flatten(), alpha=0.5)
            # A weight falls by twice itself for a step in the logarithm of its lengthscale.
            by_logs = falls * c.inverses.square() * torch.rsub(c.inverses, 4, alpha=4 * MIN_LENGTH)
            return {
                self.log_length: by_logs.sum(0, keepdim=True),
                self.log_stretches: by_logs,
                self.log_variance: c.variance * by_gram.flatten().dot(correlation.flatten()),
                self.log_linear: by_linear,
                self.log_quadratic: by_quadratic,
            }

        return _with_trend(c, inner, correlation * c.variance), pullback

    def _between(
        self, left: _Embedded, right: _Embedded, c: _Coefficients
    ) -> tuple[Tensor, Tensor]:
        """(m, n) covariances, and the (m,) squared distances of `left` from the centre."""
        inner, norms = self._inner(left, right, c)[0], left.squares @ c.weights
        correlation = self.correlation(_squares(norms, right.squares @ c.weights, inner))
        return _with_trend(c, inner, correlation * c.variance), norms

    def _inner(
        self, left: _Embedded, right: _Embedded, c: _Coefficients
    ) -> tuple[Tensor, Tensor | None]:
        """(m, n) products in lengthscales, and the (k, m n) mismatches that went into them."""
        inner = (left.offsets * c.weights) @ right.offsets.T
        if left.labels is None or right.labels is None:
            return inner, None
        differ = mismatches(left.labels, right.labels).flatten(1)
        apart = c.weights.index_select(0, self._unordered_axes) @ differ
        return inner.sub_(apart.view_as(inner), alpha=0.5), differ

    def _embedded(self, points: Tensor) -> _Embedded:
        offsets = torch.addcmul(self._origin, self._spacing.embedded(points), self._steps)
        labels = labels_of(points, self._unordered_axes) if len(self._unordered_axes) else None
        return _Embedded(points, offsets, offsets * offsets, labels)

    def _kept(self, points: Tensor) -> _Embedded:
        """A fit, and then a search, ask about the same points again and again."""
        if points.is_floating_point():
            return self._embedded(points)
        if self._right is None or not is_same(self._right.points, points):
            self._right = self._embedded(points)
        return self._right

    def _compute_coefficients(self) -> _Coefficients:
        inverses = (MIN_LENGTH + (self.log_length + self.log_stretches).exp()).reciprocal()
        weights = inverses * inverses
        typical_norm = self._mean_squares.dot(weights)
        return _Coefficients(
            inverses=inverses,
            weights=self._spacing.widened(weights),
            typical_norm=typical_norm,
            linear=self.log_linear.exp() / typical_norm,
            quadratic=self.log_quadratic.exp() / (typical_norm * typical_norm),
            variance=self.log_variance.exp(),
        )


def _squares(left_norms: Tensor, right_norms: Tensor, inner: Tensor) -> Tensor:
    return (left_norms.unsqueeze(1) + right_norms).sub_(inner, alpha=2)


def _with_trend(c: _Coefficients, inner: Tensor, stationary: Tensor) -> Tensor:
    return torch.addcmul(stationary, inner, (inner * c.quadratic).add_(c.linear)).add_(1.0)


class ArdRbf(ArdKernel):
    correlation = staticmethod(rbf)
    correlation_with_slope = staticmethod(rbf_with_slope)


class ArdMatern(ArdKernel):
    correlation = staticmethod(matern)
    correlation_with_slope = staticmethod(matern_with_slope)
