"""An exact Gaussian process, over a Cholesky factor that is kept from one ask to the next.

Shapes: n results, then pending points up to N; m points.
"""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Rows
from nextbest.optimize.models.base import JITTER, Marginals, Model
from nextbest.optimize.models.kernels.base import SpaceKernel
from nextbest.optimize.space.grid import Where

PriorMean = Callable[[Where], Tensor]


def add_noise(covariance: Tensor, noise: Tensor) -> Tensor:
    noisy = covariance.clone()
    noisy.diagonal().add_(noise.add(covariance.diagonal(), alpha=JITTER))
    return noisy


class Factor:
    """Valid for as long as the kernel's hyperparameters stay as they are.

    Told variances come on top of the fitted `noise`, which so covers whatever they understate.
    """

    def __init__(
        self, kernel: SpaceKernel, noise: float, points: Tensor, told_noise: Tensor | None = None
    ) -> None:
        self.kernel, self.noise = kernel, noise
        self.points = points[:0]
        """(n, d)"""
        self.told_noise = points.new_empty(0, dtype=torch.float64)
        """(n,) variances that came with the results; 0 where none did."""
        self.lower = self.told_noise.new_empty(0, 0)
        """(n, n)"""
        self._precision: Tensor | None = None
        self.update(points, told_noise)

    @property
    def nbytes(self) -> int:
        held = self.points, self.told_noise, self.lower, self._precision
        return sum(each.nbytes for each in held if each is not None)

    def precision(self, count: int) -> Tensor:
        """The inverse covariance of the first points. After a refit, several checks want it."""
        if self._precision is None or len(self._precision) != count:
            self._precision = torch.cholesky_inverse(self.lower[:count, :count])
        return self._precision

    def adopt(self, told_noise: Tensor, lower: Tensor) -> None:
        """Takes a factor of its points, and the variances that went into that."""
        self.told_noise, self.lower, self._precision = told_noise, lower, None

    def update(self, points: Tensor, told_noise: Tensor | None = None) -> None:
        """Becomes the factor of `points`, computing only the rows from the first that differs."""
        told = self.told_noise.new_zeros(len(points)) if told_noise is None else told_noise
        n = min(len(points), len(self.points))
        same = (points[:n] == self.points[:n]).all(1) & (told[:n] == self.told_noise[:n])
        kept = int(same.cumprod(0).sum())
        if kept == len(points) == len(self.points):
            return
        if kept == len(points):
            lower = self.lower[:kept, :kept]
        elif kept:
            lower = self._extended(kept, points, self.noise + told[kept:])
        else:
            lower = torch.linalg.cholesky(add_noise(self.kernel.gram(points), self.noise + told))
        self.points = points
        self.adopt(told, lower)

    def _extended(self, kept: int, points: Tensor, noise: Tensor) -> Tensor:
        rows = self.kernel.cross(points[kept:], points)
        below = self.whiten(rows[:, :kept].T).T
        corner = add_noise(rows[:, kept:], noise).addmm_(below, below.T, alpha=-1)
        # By columns, as LAPACK gives and takes it.
        lower = rows.new_empty(len(points), len(points)).T
        lower[:kept, :kept], lower[:kept, kept:] = self.lower[:kept, :kept], 0
        lower[kept:, :kept], lower[kept:, kept:] = below, torch.linalg.cholesky(corner)
        return lower

    def whiten(self, columns: Tensor) -> Tensor:
        """L⁻¹ times (j, m) `columns`, L being the factor of the first j points."""
        j = len(columns)
        lower = self.lower if j == len(self.lower) else self.lower[:j, :j]
        whitened: Tensor = torch.linalg.solve_triangular(lower, columns, upper=False)
        return whitened


class ExactGP(Model):
    """The factor's first n points have results. Any others are pending."""

    def __init__(
        self, factor: Factor, targets: Tensor, prior_mean: PriorMean | None = None
    ) -> None:
        """`targets` are (n,) what the prior mean leaves of the results."""
        super().__init__()
        self.factor, self.targets, self.prior_mean = factor, targets, prior_mean
        self.noise, self.points = factor.noise, factor.points[: len(targets)]
        self.whitened_targets = factor.whiten(targets[:, None])[:, 0]

    @property
    def typical_noise(self) -> float:
        return self.noise + float(self.factor.told_noise[: len(self.targets)].median())

    @property
    def work_per_move(self) -> int:
        return len(self.factor.points)

    @property
    def work_per_point(self) -> int:
        return self.work_per_move * self.factor.kernel.work_per_pair

    @cached_property
    def weights(self) -> Tensor:
        """(n,) K⁻¹ targets."""
        upper = self.factor.lower[: len(self.targets), : len(self.targets)].T
        right = self.whitened_targets[:, None]
        weights: Tensor = torch.linalg.solve_triangular(upper, right, upper=True)[:, 0]
        return weights

    def at(self, where: Where, pending: bool = True) -> Marginals:
        known = self.factor.points if pending else self.points
        at = self.condition(*self.factor.kernel.at(where, known))
        return replace(at, mean=at.mean + self.prior_mean(where)) if self.prior_mean else at

    def condition(self, cross: Tensor, prior_variance: Tensor) -> Marginals:
        """From (m, N) covariances with the factor's points, and (m,) variances."""
        whitened = self.factor.whiten(cross.T)
        mean = self.whitened_targets @ whitened[: len(self.targets)]
        explained = torch.linalg.vector_norm(whitened, dim=0)
        variance = torch.addcmul(prior_variance, explained, explained, value=-1)
        return Marginals(mean, variance.clamp_min(0), whitened)

    def prior(self, where: Where, right: Tensor) -> Tensor:
        return self.factor.kernel.covariances(where, right)

    def mean(self, where: Where) -> Tensor:
        means = self.prior(where, self.points) @ self.weights
        return means + self.prior_mean(where) if self.prior_mean else means

    def add_pending(self, points: Tensor) -> Tensor:
        factor, start = self.factor, len(self.factor.points)
        told = torch.nn.functional.pad(factor.told_noise, (0, len(points)))
        factor.update(torch.cat([factor.points, points]), told)
        means = factor.lower[start:, : len(self.targets)] @ self.whitened_targets
        return means + self.prior_mean(points) if self.prior_mean else means

    def residuals(self) -> Tensor:
        return (self.noise + self.factor.told_noise[: len(self.targets)]) * self.weights

    def leave_one_out(self) -> tuple[Tensor, Tensor]:
        """In closed form, with the hyperparameters as they are."""
        variances = 1 / self.factor.precision(len(self.targets)).diagonal()
        return self.weights * variances, variances

    def surprises(self, places: Rows) -> Tensor:
        """Each takes the square of the count of results, where all together take the cube."""
        units = self.targets.new_tensor(np.arange(len(self.targets))[:, None] == places)
        columns = self.factor.whiten(units)
        surprises: Tensor = self.whitened_targets @ columns / columns.norm(dim=0)
        return surprises

    @property
    def train_inputs(self) -> tuple[Tensor]:
        """As BoTorch's entropy searches look them up."""
        return (self.points.double(),)

    def condition_on_observations(
        self, X: Tensor, Y: Tensor, noise: Tensor | None = None, **options: Any
    ) -> "ExactGP":
        """A new process, with (m, 1) results at (m, d) levels, and without the pending points.

        Their (m, 1) `noise` comes on top of the fitted one, like any that is told.
        """
        if X.dim() != 2 or Y.shape != (len(X), 1) or not torch.equal(X, X.round()):
            raise ValueError("It takes (m, d) whole levels and (m, 1) results, without a batch.")
        points, factor = X.long(), copy.copy(self.factor)
        told = [factor.told_noise[: len(self.points)], (0 * Y if noise is None else noise)[:, 0]]
        factor.update(torch.cat([self.points, points]), torch.cat(told))
        left = Y[:, 0] - self.prior_mean(points) if self.prior_mean else Y[:, 0]
        return ExactGP(factor, torch.cat([self.targets, left]), self.prior_mean)
