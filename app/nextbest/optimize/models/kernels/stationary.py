"""Kernels that go by distance: the thesis's, with one lengthscale, and those with ARD.

    k(x, x') = 1 + a t + b t² + v correlation(r)

With automatic relevance determination, r has a lengthscale for each axis, and t is the inner
product, from the centre of the space, that belongs to the same distance. So a t + b t² is a
quadratic trend in the axes that matter. It carries a slope on to a bound, where the stationary term
alone falls back to the mean. The thesis's kernels have no trend.
Shapes: d axes, m and n points.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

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
    is_for_a_fit,
    log_normal,
)
from nextbest.optimize.models.kernels.distance import (
    SquaredDistance,
    by_products_from,
    squares_from,
)
from nextbest.optimize.space.grid import Grid, Where, points_of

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
    typical_norm: Tensor
    linear: Tensor
    quadratic: Tensor
    variance: Tensor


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
        self._distance = SquaredDistance(space)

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
        c, distance = self._coefficients(), self._distance
        return _with_trend(c, distance.norms(distance.embedded(points), c.weights), c.variance)

    def at_positions(self, positions: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        c, (covariances, norms) = self._coefficients(), self._between(positions, right)
        return covariances, _with_trend(c, norms, c.variance)

    def at(self, where: Where, right: Tensor) -> tuple[Tensor, Tensor]:
        points = points_of(where)
        if len(points) <= self._rows_per_chunk(len(right)):
            return self.at_positions(points, right)
        return self.cross(points, right), self.variance(points)

    def gram(self, points: Tensor) -> Tensor:
        if is_for_a_fit(points):
            return differentiable_gram(self, points)
        if len(points) ** 2 > rows_per_chunk(2 * self.work_per_pair):
            return super().gram(points)
        # Cutting so little into strips costs more than it saves.
        return self.between(points, points)

    def gram_with_gradient(self, points: Tensor) -> tuple[Tensor, Pullback]:
        """In closed form, which takes a third of the time."""
        c, distance = self._compute_coefficients(), self._distance
        own = distance.kept(points)
        inner = distance.products(own, own, c.weights)
        norms = inner.diagonal()
        correlation, slopes = self.correlation_with_slope(squares_from(inner, norms, norms))

        def pullback(by_gram: Tensor) -> Gradients:
            trend = by_gram * inner
            by_linear = c.linear * trend.sum()
            by_quadratic = c.quadratic * trend.flatten().dot(inner.flatten())
            by_inner = by_products_from((slopes * by_gram).mul_(c.variance))
            by_inner.addcmul_(by_gram, c.linear).addcmul_(trend, c.quadratic, value=2)
            by_typical = by_linear.add(by_quadratic, alpha=2) / c.typical_norm
            falls = by_typical * distance.mean_squares - distance.by_weights(own, by_inner)
            # How fast each weight falls with the logarithm of its lengthscale.
            by_logs = falls * c.weights * torch.rsub(c.inverses, 2, alpha=2 * MIN_LENGTH)
            return {
                self.log_length: by_logs.sum(0, keepdim=True),
                self.log_stretches: by_logs,
                self.log_variance: c.variance * by_gram.flatten().dot(correlation.flatten()),
                self.log_linear: by_linear,
                self.log_quadratic: by_quadratic,
            }

        return _with_trend(c, inner, correlation * c.variance), pullback

    def _between(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        """(m, n) covariances, and the (m,) squared distances of `left` from the centre."""
        c, distance = self._coefficients(), self._distance
        ours, theirs = distance.embedded(left), distance.kept(right)
        inner, norms = distance.products(ours, theirs, c.weights), distance.norms(ours, c.weights)
        squares = squares_from(inner, norms, distance.norms(theirs, c.weights))
        return _with_trend(c, inner, self.correlation(squares) * c.variance), norms

    def _compute_coefficients(self) -> _Coefficients:
        inverses = (MIN_LENGTH + (self.log_length + self.log_stretches).exp()).reciprocal()
        weights = inverses * inverses
        typical_norm = self._distance.mean_squares.dot(weights)
        return _Coefficients(
            inverses=inverses,
            weights=weights,
            typical_norm=typical_norm,
            linear=self.log_linear.exp() / typical_norm,
            quadratic=self.log_quadratic.exp() / (typical_norm * typical_norm),
            variance=self.log_variance.exp(),
        )


def _with_trend(c: _Coefficients, inner: Tensor, stationary: Tensor) -> Tensor:
    return torch.addcmul(stationary, inner, (inner * c.quadratic).add_(c.linear)).add_(1.0)


class ArdRbf(ArdKernel):
    correlation = staticmethod(rbf)
    correlation_with_slope = staticmethod(rbf_with_slope)


class ArdMatern(ArdKernel):
    correlation = staticmethod(matern)
    correlation_with_slope = staticmethod(matern_with_slope)
