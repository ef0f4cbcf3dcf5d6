"""An exact GP across tasks, and the posterior of its blends.

    k((x, t), (x', t')) = B[t, t'] k(x, x') + o [t = t']
    B[t, t'] = s_t s_t' (l_t l_t' + √(1 - l_t²) √(1 - l_t'²) C[t, t'])

Each task has a scale s and a loading l, from -1 to 1, on what all tasks share. The rest of it is
its own (C = I), or shared with tasks of similar features. The hyperparameters grow linearly with
the tasks, and a task without results is taken to be a typical one. The kernel factorises, so the
inner kernel is evaluated once, however many tasks there are.
Shapes: G blends of T tasks; n results, then pending points up to N; k settings of each blend;
m candidates; d axes of a setting.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextbest.optimize.budget import ELEMENTS_PER_CHUNK, rows_per_chunk
from nextbest.optimize.models.base import JITTER
from nextbest.optimize.models.exact_gp import ExactGP, Factor, PriorMean
from nextbest.optimize.models.kernels.base import CachingKernel, SpaceKernel, log_normal
from nextbest.optimize.models.kernels.stationary import matern
from nextbest.optimize.space.grid import Moves, Where, points_of
from nextbest.optimize.space.tasks import TaskAxis


class TaskKernel(CachingKernel[tuple[Tensor, Tensor]]):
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
        # A loading is the tanh of the sum of these two. A target's proxies are known to agree.
        usual = 1.2 if axis.target is None else 1.8
        self.common_loading = log_normal(self, "common_loading", usual, 0.7)
        self.own_loadings = log_normal(self, "own_loadings", 0.0, 0.6, axis.count)
        if self._features is not None:
            width = self._features.shape[1]
            typical = math.log(max(1, width)) / 2 - 0.5
            self.log_lengths = log_normal(self, "log_lengths", typical, 0.8, width)
            self.unexplained_logit = log_normal(self, "unexplained_logit", -2.0, 1.5)
        if axis.target is not None:
            self.log_proxy_noises = log_normal(self, "log_proxy_noises", -6.0, 2.0, axis.count)
        self.to(axis.settings.device)

    def with_own_noise(self, points: Tensor, variances: Tensor) -> Tensor:
        """A coarse simulator may be far rougher than its target."""
        if self.axis.target is None:
            return variances
        tasks = self.axis.of(points)
        return variances + self.log_proxy_noises.exp()[tasks] * (tasks != self.axis.target)

    def couplings(self) -> tuple[Tensor, Tensor]:
        """(T, T) B, and (T, T) the covariance of the offsets."""
        return self._coefficients()

    def _compute_coefficients(self) -> tuple[Tensor, Tensor]:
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


class MultiTaskGP(ExactGP):
    """Its prior mean, if it has one, is the same on every task."""

    def __init__(self, factor: Factor, targets: Tensor, prior_mean: PriorMean | None) -> None:
        """`prior_mean` takes settings."""
        kernel = factor.kernel
        assert isinstance(kernel, TaskKernel)
        axis = kernel.axis
        super().__init__(
            factor, targets, prior_mean and (lambda where: prior_mean(axis.settings_of(where)))
        )
        self.kernel: TaskKernel = kernel
        self._setting_mean, self.couplings = prior_mean, kernel.couplings()
        self._settings, tasks = axis.split(self.points)
        self._duals, offsets = (self.weights[:, None] * each[tasks] for each in self.couplings)
        self._constants = offsets.sum(0)

    def noise_at(self, sets: Tensor) -> Tensor:
        common = self.targets.new_full(sets.shape[:2], self.noise)
        return self.kernel.with_own_noise(sets, common)

    def task_means(self, settings: Where) -> Tensor:
        inner, known = self.kernel.inner, self._settings
        if not isinstance(settings, Moves):
            return self.means_from(inner.covariances(settings, known), settings)
        size = rows_per_chunk(self.work_per_point, 4 * ELEMENTS_PER_CHUNK)
        moves = settings.pieces(size * len(settings.axes))
        return torch.cat([self.means_from(inner.at(each, known)[0], each) for each in moves])

    def means_from(self, inner: Tensor, settings: Where) -> Tensor:
        """(m, T) from the inner kernel's (m, n or more) covariances."""
        means = torch.addmm(self._constants, inner[:, : len(self._duals)], self._duals)
        return means + self._setting_mean(settings)[:, None] if self._setting_mean else means


@dataclass(frozen=True)
class Watched:
    """Settings at which each blend is followed. A point added to the process needs `updated`."""

    settings: Tensor
    """(G, k, d)"""
    means: Tensor
    """(G, k)"""
    whitened: Tensor
    """(N, G k)"""

    def keeping(self, places: Tensor) -> "Watched":
        """Each blend's settings at its (G, j) places."""
        rows = torch.arange(len(places), device=places.device)[:, None]
        whitened = self.whitened.T.reshape(*self.means.shape, -1)[rows, places].flatten(0, 1)
        return Watched(self.settings[rows, places], self.means[rows, places], whitened.T)


class Blends:
    """How one more result would move the means of some blends."""

    def __init__(self, process: MultiTaskGP, shares: Tensor) -> None:
        """`shares` are (G, T)."""
        self._process, self._kernel, self._shares = process, process.kernel, shares
        self._factors, self._offsets = (matrix @ shares.T for matrix in process.couplings)
        """(T, G) the kernel's two terms, between a task and a blend."""
        self._sizes = (shares * self._factors.T).sum(1, keepdim=True)
        """(G, 1) the first of those, between a blend and itself."""
        self._noise = process.noise + process.factor.told_noise[: len(process.targets)].mean()

    def watch(self, settings: Tensor) -> Watched:
        """Each blend at its own (G, k, d) settings."""
        flat = settings.flatten(0, 1)
        inner = self._kernel.inner.cross(flat, self._known()[0])
        means = own_means(self._process.means_from(inner, flat), self._shares)
        return Watched(settings, means, self._process.factor.whiten(self._with_blends(inner)))

    def contest(self, leaders: Tensor, others: Where) -> tuple[Watched, Tensor]:
        """Watches each blend's (G, j, d) leaders, and then its part of some other settings. Also
        gives the (G, k) variances of the difference between each and the blend's first."""
        process, count = self._process, len(leaders)
        right, each = torch.cat([self._known()[0], leaders[:, 0]]), []
        for where in (leaders.flatten(0, 1), others):
            inner, own = self._kernel.inner.at(where, right)
            means = own_means(process.means_from(inner, where), self._shares)
            each.append(
                [torch.unflatten(x, 0, (count, -1)) for x in (points_of(where), inner, own)]
            )
            each[-1].append(means)
        settings, inner, own, means = (torch.cat(x, 1) for x in zip(*each, strict=True))
        shared = inner[..., -count:].diagonal(dim1=0, dim2=2).T
        whitened = process.factor.whiten(self._with_blends(inner[..., :-count].flatten(0, 1)))
        by_blend = whitened.T.reshape(*own.shape, -1)
        explained = (by_blend - by_blend[:, :1]).square_().sum(2)
        variances = (self._sizes * (own + own[:, :1] - 2 * shared) - explained).clamp_min(0)
        return Watched(settings, means, whitened), variances

    def updated(self, watched: Watched) -> Watched:
        """With a row for each point that has become pending since."""
        factor, old = self._process.factor, len(watched.whitened)
        inner = self._kernel.inner.cross(watched.settings.flatten(0, 1), self._known()[0][old:])
        left = self._with_blends(inner) - factor.lower[old:, :old] @ watched.whitened
        rows = torch.linalg.solve_triangular(factor.lower[old:, old:], left, upper=False)
        return replace(watched, whitened=torch.cat([watched.whitened, rows]))

    def lines(self, where: Where, watched: Watched) -> tuple[Tensor, Tensor]:
        """(m, G, k + 1) a and b: a result at a candidate moves a blend's mean to a + b Z.

        Z is standard normal. The settings are those watched, and last the candidate's own.
        """
        factor, kernel = self._process.factor, self._kernel
        their_tasks, tasks = kernel.axis.of(factor.points), kernel.axis.of(where)
        settings = kernel.axis.settings_of(where)
        to_known, to_watched, inner_variances = self._inner(settings, watched)

        cross, prior = kernel.combine(to_known, inner_variances, tasks, their_tasks)
        whitened = factor.whiten(cross.T)
        duals = torch.linalg.solve_triangular(factor.lower.T, whitened, upper=True).T
        own_explained = (to_known * duals) @ self._factors[their_tasks]
        own_explained = own_explained + duals @ self._offsets[their_tasks]

        shape = (len(tasks), *watched.means.shape)
        to_each = torch.cat(
            [to_watched.reshape(shape), inner_variances[:, None, None].expand(*shape[:2], 1)], 2
        )
        explained = torch.cat(
            [(whitened.T @ watched.whitened).view(shape), own_explained[..., None]], 2
        )
        priors = to_each * self._factors[tasks, :, None] + self._offsets[tasks, :, None]
        own = self._process.means_from(to_known, settings) @ self._shares.T
        means = torch.cat([watched.means.expand(shape), own[..., None]], 2)
        return means, (priors - explained) / self._spreads(prior, whitened).sqrt()[:, None, None]

    def leads(self, where: Where, watched: Watched) -> tuple[Tensor, Tensor, Tensor]:
        """(m,) of each candidate's setting over the only one watched, in the only blend: the mean
        and the variance of its lead, and the variance that a result at the candidate takes off."""
        factor, kernel, factors = self._process.factor, self._kernel, self._factors[:, 0]
        their_tasks, tasks = kernel.axis.of(factor.points), kernel.axis.of(where)
        settings = kernel.axis.settings_of(where)
        to_known, to_watched, own = self._inner(settings, watched)
        cross, prior = kernel.combine(to_known, own, tasks, their_tasks)
        to_blend = torch.addcmul(self._offsets[their_tasks, 0], to_known, factors[their_tasks])
        whitened, gaps = factor.whiten(cross.T), factor.whiten(to_blend.T) - watched.whitened

        apart = own - to_watched[:, 0]
        back = kernel.inner.variance(watched.settings[0]) - to_watched[:, 0]
        variances = self._sizes[0] * (apart + back) - gaps.square().sum(0)
        shared = apart * factors[tasks] - (whitened * gaps).sum(0)
        means = self._process.means_from(to_known, settings) @ self._shares[0] - watched.means[0]
        return means, variances, shared.square() / self._spreads(prior, whitened)

    def _spreads(self, prior: Tensor, whitened: Tensor) -> Tensor:
        """(m,) the variances of results at the candidates."""
        return (prior - whitened.square().sum(0)).clamp_min(0) + self._noise + JITTER * prior

    def _inner(self, settings: Where, watched: Watched) -> tuple[Tensor, Tensor, Tensor]:
        """The inner kernel's (m, N) and (m, G k) covariances, and its (m,) variances."""
        known = self._known()[0]
        others = torch.cat([known, watched.settings.flatten(0, 1)])
        inner, variances = self._kernel.inner.at(settings, others)
        return inner[:, : len(known)], inner[:, len(known) :], variances

    def _known(self) -> tuple[Tensor, Tensor]:
        """The (N, d) settings and (N,) tasks of the results and the pending points."""
        return self._kernel.axis.split(self._process.factor.points)

    def _with_blends(self, inner: Tensor) -> Tensor:
        """(j, G k) from the inner kernel's (G k, j) covariances with the last j of those."""
        tasks = self._known()[1][-inner.shape[1] :]
        factors, offsets = self._factors[tasks].T[:, None], self._offsets[tasks].T[:, None]
        by_blend = inner.reshape(len(factors), -1, len(tasks))
        return torch.addcmul(offsets, by_blend, factors).flatten(0, 1).T


def own_means(task_means: Tensor, shares: Tensor) -> Tensor:
    """(G, k) of each of (G, T) blends at its own k settings, from their (G k, T) means."""
    return (task_means.view(len(shares), -1, shares.shape[1]) @ shares[..., None])[..., 0]
