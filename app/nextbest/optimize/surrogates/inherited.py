"""A Gaussian process whose prior is an earlier study's posterior, as far as that proves right.

    f(x) = offset + slope m(x) + what the earlier study left open + what has changed since

m is the earlier posterior mean. The slope is normal and is integrated out, so two or three results
already move it. The variances of the last two terms are fitted. With a slope of 0 and a large
change, this is the model of a cold start.
Shapes: m points, n points on the right, N earlier results.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from nextbest.optimize.spaces.grid import Moves
from nextbest.optimize.surrogates.gp import GaussianProcess, Marginals
from nextbest.optimize.surrogates.kernel import SpaceKernel, log_normal

OFFSET_VARIANCE = 9.0


@dataclass(frozen=True)
class _EarlierPosterior:
    """What the earlier study says of some points."""

    points: Tensor
    at: Marginals
    kernel: SpaceKernel

    @cached_property
    def prior(self) -> Tensor:
        """(n, n)"""
        return self.kernel.gram(self.points)


class InheritedKernel(SpaceKernel):
    """A change is partly like the earlier function, and partly under a kernel fitted anew."""

    def __init__(self, earlier: GaussianProcess, fresh: SpaceKernel) -> None:
        super().__init__(fresh.noise_prior)
        self.work_per_pair, self.refit_rate = 2 * fresh.work_per_pair, fresh.refit_rate
        self.fresh = fresh
        self.log_slope_variance = log_normal(self, "log_slope_variance", math.log(0.2), 1.0)
        self.log_left_open = log_normal(self, "log_left_open", math.log(0.7), 1.0)
        self.log_like_change = log_normal(self, "log_like_change", math.log(0.1), 1.5)
        self.log_fresh_change = log_normal(self, "log_fresh_change", math.log(0.1), 1.5)
        self.to(earlier.targets.device)
        self.earlier = earlier
        self._latest: _EarlierPosterior | None = None

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        return self.moments(left, right)[0]

    def variance(self, points: Tensor) -> Tensor:
        return self.moments(points, self.earlier.factor.points[:1])[1]

    def gram(self, points: Tensor) -> Tensor:
        with torch.no_grad():
            earlier = self._earlier_at(points)
            at, prior = earlier.at, earlier.prior
        explained = at.whitened.T @ at.whitened
        return self._sum(at.mean[:, None] * at.mean, prior, explained, self.fresh.gram(points))

    def at_moves(self, moves: Moves, right: Tensor) -> tuple[Tensor, Tensor]:
        return self.moments(moves, right)[:2]

    def at_positions(self, positions: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        return self.moments(positions, right)[:2]

    def moments(self, where: Tensor | Moves, right: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Of m points, positions or moves: (m, n) covariances, (m,) variances and (m,) m(x)."""
        earlier, theirs = self.earlier, self._earlier_at(right).at
        known = earlier.factor.points
        cross, prior = earlier.factor.kernel.at(where, torch.cat([known, right]))
        at = earlier.condition(cross[:, : len(known)], prior)
        fresh_cross, fresh_prior = self.fresh.at(where, right)
        explained, means = at.whitened.T @ theirs.whitened, at.mean[:, None] * theirs.mean
        covariances = self._sum(means, cross[:, len(known) :], explained, fresh_cross)
        variances = self._sum(at.mean.square(), prior, prior - at.variance, fresh_prior)
        return covariances, variances, at.mean

    def _in_chunks(self, left: Tensor, right: Tensor) -> Tensor:
        """The two kernels inside cut up their own work."""
        return self.between(left, right)

    def _sum(self, means: Tensor, prior: Tensor, explained: Tensor, fresh: Tensor) -> Tensor:
        """From products of m(x), the two kernels, and what the earlier results explain."""
        return (
            OFFSET_VARIANCE
            + self.log_slope_variance.exp() * means
            + self.log_left_open.exp() * (prior - explained)
            + self.log_like_change.exp() * prior
            + self.log_fresh_change.exp() * fresh
        )

    def _earlier_at(self, points: Tensor) -> _EarlierPosterior:
        """A fit, and then a search, ask about the same points again and again."""
        if self._latest is None or self._latest.points is not points:
            with torch.no_grad():
                at = self.earlier.at(points)
            self._latest = _EarlierPosterior(points, at, self.earlier.factor.kernel)
        return self._latest


class InheritedProcess(GaussianProcess):
    """Adds the prior mean, `slope` times m(x), to a process of what that mean leaves over."""

    def __init__(self, residuals: GaussianProcess, slope: float) -> None:
        super().__init__(residuals.factor, residuals.targets, residuals.pending_limit)
        self._slope = slope

    def add_pending(self, points: Tensor) -> Tensor:
        return super().add_pending(points) + self._prior_mean(points)

    def fitted_means(self) -> Tensor:
        return super().fitted_means() + self._prior_mean(self.factor.points[: len(self.targets)])

    def _given(self, known: Tensor, where: Tensor | Moves) -> Marginals:
        cross, variances, earlier_means = self._kernel.moments(where, known)
        at = self.condition(cross, variances)
        return replace(at, mean=at.mean + self._slope * earlier_means)

    def _prior_mean(self, points: Tensor) -> Tensor:
        return self._slope * self._kernel.earlier.at(points).mean

    @property
    def _kernel(self) -> InheritedKernel:
        assert isinstance(self.factor.kernel, InheritedKernel)
        return self.factor.kernel
