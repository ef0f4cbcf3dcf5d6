"""An exact GP across tasks, and the posterior of its blends.

The kernel factorises, so the inner kernel is evaluated once, however many tasks there are.
Shapes: G blends of T tasks; n results, then pending points up to N; k settings of each blend;
m candidates; d axes of a setting.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from nextbest.optimize.budget import ELEMENTS_PER_CHUNK, rows_per_chunk
from nextbest.optimize.models.base import JITTER
from nextbest.optimize.models.exact_gp import ExactGP, Factor, PriorMean
from nextbest.optimize.models.kernels.tasks import TaskKernel
from nextbest.optimize.space.grid import Moves, Where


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

    def task_means(self, settings: Where) -> Tensor:
        inner, known = self.kernel.inner, self._settings
        if not isinstance(settings, Moves):
            return self.means_from(inner.covariances(settings, known), settings)
        size = rows_per_chunk(self.work_per_point, 4 * ELEMENTS_PER_CHUNK)
        chunks = zip(
            torch.split(settings.bases, size), torch.split(settings.levels, size), strict=True
        )
        moves = (Moves(bases, settings.axes, levels) for bases, levels in chunks)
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


class Blends:
    """How one more result would move the means of some blends."""

    def __init__(self, process: MultiTaskGP, shares: Tensor) -> None:
        """`shares` are (G, T)."""
        self._process, self._kernel, self._shares = process, process.kernel, shares
        self._factors, self._offsets = (matrix @ shares.T for matrix in process.couplings)
        """(T, G) the kernel's two terms, between a task and a blend."""
        self._noise = process.noise + process.factor.told_noise[: len(process.targets)].mean()

    def watch(self, settings: Tensor) -> Watched:
        """Each blend at its own (G, k, d) settings."""
        process = self._process
        inner, cross = self._covariances(settings, process.factor.points)
        means = own_means(process.means_from(inner, settings.flatten(0, 1)), self._shares)
        return Watched(settings, means, process.factor.whiten(cross))

    def updated(self, watched: Watched) -> Watched:
        """With a row for each point that has become pending since."""
        factor, old = self._process.factor, len(watched.whitened)
        cross = self._covariances(watched.settings, factor.points[old:])[1]
        left = cross - factor.lower[old:, :old] @ watched.whitened
        rows = torch.linalg.solve_triangular(factor.lower[old:, old:], left, upper=False)
        return replace(watched, whitened=torch.cat([watched.whitened, rows]))

    def gap_variances(self, watched: Watched) -> Tensor:
        """(G, k) of the difference between each blend's first setting and each of its others."""
        inner, settings = self._kernel.inner, watched.settings
        own = inner.variance(settings.flatten(0, 1)).view(len(settings), -1)
        shared = torch.cat([inner.cross(each[:1], each) for each in settings])
        sizes = (self._shares * self._factors.T).sum(1, keepdim=True)
        whitened = watched.whitened.view(-1, *own.shape)
        explained = (whitened - whitened[..., :1]).square().sum(0)
        return (sizes * (own + own[:, :1] - 2 * shared) - explained).clamp_min(0)

    def lines(self, where: Where, watched: Watched) -> tuple[Tensor, Tensor]:
        """(m, G, k + 1) a and b: a result at a candidate moves a blend's mean to a + b Z.

        Z is standard normal. The settings are those watched, and last the candidate's own.
        """
        factor, kernel = self._process.factor, self._kernel
        known, their_tasks = kernel.axis.split(factor.points)
        others = torch.cat([known, watched.settings.flatten(0, 1)])
        settings, tasks = kernel.axis.settings_of(where), kernel.axis.of(where)
        inner, inner_variances = kernel.inner.at(settings, others)
        to_known, to_watched = inner[:, : len(known)], inner[:, len(known) :]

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
        spreads = (prior - whitened.square().sum(0)).clamp_min(0) + self._noise + JITTER * prior
        own = self._process.means_from(to_known, settings) @ self._shares.T
        means = torch.cat([watched.means.expand(shape), own[..., None]], 2)
        return means, (priors - explained) / spreads.sqrt()[:, None, None]

    def _covariances(self, settings: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """Of (G, k, d) settings with j points: the inner kernel's (G k, j), and (j, G k)."""
        known, tasks = self._kernel.axis.split(points)
        inner = self._kernel.inner.cross(settings.flatten(0, 1), known)
        factors, offsets = self._factors[tasks].T[:, None], self._offsets[tasks].T[:, None]
        cross = torch.addcmul(offsets, inner.view(len(settings), -1, len(known)), factors)
        return inner, cross.flatten(0, 1).T


def own_means(task_means: Tensor, shares: Tensor) -> Tensor:
    """(G, k) of each of (G, T) blends at its own k settings, from their (G k, T) means."""
    return (task_means.view(len(shares), -1, shares.shape[1]) @ shares[..., None])[..., 0]
