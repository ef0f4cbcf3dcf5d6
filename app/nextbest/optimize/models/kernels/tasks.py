"""A kernel across tasks:  k((x, t), (x', t')) = B[t, t'] k(x, x') + o [t = t'].

    B[t, t'] = s_t s_t' (l_t l_t' + √(1 - l_t²) √(1 - l_t'²) C[t, t'])

Each task has a scale s and a loading l, from -1 to 1, on what all tasks share. The rest of it is
its own (C = I), or shared with tasks of similar features. The hyperparameters grow linearly with
the tasks, and a task without results is taken to be a typical one.
Shapes: T tasks, m and n points.
"""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextbest.optimize.models.kernels.base import SpaceKernel, log_normal
from nextbest.optimize.models.kernels.stationary import matern
from nextbest.optimize.space.grid import Moves, Where
from nextbest.optimize.space.tasks import TaskAxis


class TaskKernel(SpaceKernel):
    flattery = 1.25
    """Each task has a centre, a unit, a scale and a loading, all taken from its few results."""

    def __init__(
        self, axis: TaskAxis, inner: SpaceKernel, features: NDArray[np.float64] | None
    ) -> None:
        """`inner` is over the settings."""
        super().__init__()
        self.axis, self.inner, self.noise_prior = axis, inner, inner.noise_prior
        self.work_per_pair = inner.work_per_pair + 2
        self._identity = axis.settings.tensor(np.eye(axis.count))
        self._features = None if features is None else axis.settings.tensor(_unit_range(features))

        self.log_offset = log_normal(self, "log_offset", -1.5, 2.0)
        self.log_scales = log_normal(self, "log_scales", 0.0, 0.3, axis.count)
        # A loading is the tanh of the sum of these two.
        self.common_loading = log_normal(self, "common_loading", 1.2, 0.7)
        self.own_loadings = log_normal(self, "own_loadings", 0.0, 0.6, axis.count)
        if self._features is not None:
            width = self._features.shape[1]
            typical = math.log(max(1, width)) / 2 - 0.5
            self.log_lengths = log_normal(self, "log_lengths", typical, 0.8, width)
            self.unexplained_logit = log_normal(self, "unexplained_logit", -2.0, 1.5)
        self.to(axis.settings.device)

    def couplings(self) -> tuple[Tensor, Tensor]:
        """(T, T) B, and (T, T) the covariance of the offsets."""
        similarity, scales = self._similarity(), self.log_scales.exp()
        # Smoothed, so that a task without results takes its loading from those like it.
        loadings = self.common_loading + similarity @ self.own_loadings / similarity.norm(dim=1)
        shared, own = scales * loadings.tanh(), scales / loadings.cosh()
        factors = shared[:, None] * shared + own[:, None] * own * similarity
        return factors, self.log_offset.exp() * self._identity

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        (settings, tasks), (others, theirs) = self.axis.split(left), self.axis.split(right)
        return self._across(self.inner.between(settings, others), tasks, theirs)

    def gram(self, points: Tensor) -> Tensor:
        settings, tasks = self.axis.split(points)
        return self._across(self.inner.gram(settings), tasks, tasks)

    def variance(self, points: Tensor) -> Tensor:
        settings, tasks = self.axis.split(points)
        return self._within(self.inner.variance(settings), tasks)

    def at(self, where: Where, right: Tensor) -> tuple[Tensor, Tensor]:
        if not isinstance(where, Moves) and not where.is_floating_point():
            return super().at(where, right)
        others, theirs = self.axis.split(right)
        cross, variances = self.inner.at(self.axis.settings_of(where), others)
        return self.combine(cross, variances, self.axis.of(where), theirs)

    def combine(
        self, cross: Tensor, variances: Tensor, tasks: Tensor, theirs: Tensor
    ) -> tuple[Tensor, Tensor]:
        """This kernel's covariances and variances, from the inner kernel's and the tasks."""
        return self._across(cross, tasks, theirs), self._within(variances, tasks)

    def cross(self, left: Tensor, right: Tensor) -> Tensor:
        """A setting often comes once for each task. The inner kernel cuts up its own work."""
        (settings, tasks), (others, theirs) = self.axis.split(left), self.axis.split(right)
        distinct, places = torch.unique(settings, dim=0, return_inverse=True)
        factors, offsets = (matrix[:, theirs][tasks] for matrix in self.couplings())
        return offsets.addcmul_(factors, self.inner.cross(distinct, others)[places])

    def _across(self, inner: Tensor, tasks: Tensor, theirs: Tensor) -> Tensor:
        # Products with one-hot rows, because their gradient is much faster than indexing's.
        left, right = self._identity[tasks], self._identity[theirs].T
        factors, offsets = self.couplings()
        return torch.addcmul(left @ offsets @ right, inner, left @ factors @ right)

    def _within(self, inner: Tensor, tasks: Tensor) -> Tensor:
        return inner * (2 * self.log_scales).exp()[tasks] + self.log_offset.exp()

    def _similarity(self) -> Tensor:
        """(T, T) C."""
        if self._features is None:
            return self._identity
        places = self._features / self.log_lengths.exp()
        norms = places.square().sum(1)
        similar = matern(norms[:, None] + norms - 2 * places @ places.T)
        return torch.lerp(similar, self._identity, self.unexplained_logit.sigmoid())


def _unit_range(features: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each column from 0 to 1. Halves are taken, so that differences can't overflow."""
    above = features / 2 - features.min(axis=0) / 2
    spans = above.max(axis=0)
    scaled: NDArray[np.float64] = above / np.where(spans > 0, spans, 1)
    return scaled
