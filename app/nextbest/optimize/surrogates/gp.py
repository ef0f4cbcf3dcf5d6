"""An exact Gaussian process over a kept Cholesky factor, as a BoTorch model.

Shapes: n results, then pending points up to N; m candidates; q points of a joint draw.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from nextbest.optimize.spaces.grid import Moves
from nextbest.optimize.surrogates.factor import Factor
from nextbest.optimize.surrogates.posterior import GaussianPosterior, SingleOutput


@dataclass(frozen=True)
class Marginals:
    """The posterior at each of m points, taken alone."""

    mean: Tensor
    """(m,)"""
    variance: Tensor
    """(m,)"""
    whitened: Tensor
    """(N, m) The product of two columns is what the data take from those points' covariance."""


class GaussianProcess(SingleOutput):
    """The factor's first n points have `targets`. Any others are pending.

    A pending point is believed to return its posterior mean. That leaves every mean as it is,
    and takes the variance away around it.
    """

    def __init__(self, factor: Factor, targets: Tensor, pending_limit: int = 256) -> None:
        super().__init__()
        self.factor = factor
        self.targets = targets
        self.pending_limit = pending_limit
        self._whitened_targets = factor.whiten(targets[:, None])[:, 0]

    def add_pending(self, points: Tensor) -> Tensor:
        """Conditions on (m, d) points, and returns their (m,) believed results."""
        start, results = len(self.factor.points), len(self.targets)
        self.factor.extend(points)
        return self.factor.lower[start:, :results] @ self._whitened_targets

    def residuals(self) -> Tensor:
        """(n,) what the posterior mean leaves of each target, without evaluating the kernel."""
        n = len(self.targets)
        upper, right = self.factor.lower[:n, :n].T, self._whitened_targets[:, None]
        weights: Tensor = torch.linalg.solve_triangular(upper, right, upper=True)[:, 0]
        return (self.factor.kernel.noise + self.factor.told_noise[:n]) * weights

    def fitted_means(self) -> Tensor:
        """(n,) the posterior means at the results' own points."""
        return self.targets - self.residuals()

    def left_out(self) -> tuple[Tensor, Tensor]:
        """(n,) by how much the other results miss each target, and the variance of that."""
        n = len(self.targets)
        inverse = torch.cholesky_inverse(self.factor.lower[:n, :n])
        variances = 1 / inverse.diagonal()
        return inverse @ self.targets * variances, variances

    def at(self, where: Tensor | Moves) -> Marginals:
        """At m points, positions or moves. At positions it is differentiable."""
        return self._given(self.factor.points, where)

    def before_pending(self, points: Tensor) -> Marginals:
        """At (m, d) points, from the results alone."""
        return self._given(self.factor.points[: len(self.targets)], points)

    def condition(self, cross: Tensor, prior_variance: Tensor) -> Marginals:
        """From (m, N) covariances with the factor's points, and (m,) variances."""
        whitened = self.factor.whiten(cross.T)
        mean = self._whitened_targets @ whitened[: len(self.targets)]
        return Marginals(mean, (prior_variance - whitened.square().sum(0)).clamp_min(0), whitened)

    def _given(self, known: Tensor, where: Tensor | Moves) -> Marginals:
        return self.condition(*self.factor.kernel.at(where, known))

    def _posterior(self, X: Tensor) -> GaussianPosterior:
        points, shape = X.flatten(0, -2).long(), (*X.shape[:-1], 1)
        at = self.at(points)
        return GaussianPosterior(
            at.mean.view(shape),
            at.variance.view(shape),
            lambda: self.factor.kernel.forward(points, points) - at.whitened.T @ at.whitened,
        )
