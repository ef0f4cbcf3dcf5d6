"""The posterior of *blends*: weighted sums of the tasks' functions, each a function of the setting.

A best setting for each task takes one blend for each; a best setting for all takes just one.
The kernel factorises, so the inner kernel is evaluated once, however many tasks there are.
Shapes: G blends of T tasks; n results, then pending points up to N; k settings of each blend;
m candidates; d axes of a setting.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from nextbest.optimize.spaces.grid import Moves
from nextbest.optimize.surrogates.factor import JITTER
from nextbest.optimize.surrogates.gp import GaussianProcess
from nextbest.optimize.surrogates.task_kernel import TaskKernel

WORK_PER_CHUNK = 2**23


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
    def __init__(self, process: GaussianProcess, weights: Tensor) -> None:
        """`weights` is (G, T)."""
        kernel, results = process.factor.kernel, len(process.targets)
        assert isinstance(kernel, TaskKernel)
        self.process, self.kernel, self.weights = process, kernel, weights
        self._factors, self._offsets = (matrix @ weights.T for matrix in kernel.couplings())
        """(T, G) the kernel's two terms, between a task and a blend."""
        self._tried, tasks = kernel.axis.split(process.factor.points[:results])
        lower = process.factor.lower[:results, :results]
        duals = torch.cholesky_solve(process.targets[:, None], lower)
        self._duals = duals * self._factors[tasks]
        self._constants = (duals * self._offsets[tasks]).sum(0)
        self._noise = kernel.noise + process.factor.told_noise[:results].mean()

    def __len__(self) -> int:
        return len(self.weights)

    def means(self, settings: Tensor) -> Tensor:
        """(m, G) of every blend, at (m, d) settings."""
        return self.kernel.inner.forward(settings, self._tried) @ self._duals + self._constants

    def means_at(self, where: Tensor | Moves) -> Tensor:
        """(m, G) the same at points, positions or moves, whose own tasks are ignored."""
        return self.kernel.inner_at(where, self._tried)[0] @ self._duals + self._constants

    def own_means(self, where: Tensor | Moves) -> Tensor:
        """(G, k) of each blend, at its own (G, k, d) settings or after the moves of its own."""
        inner = self.kernel.inner
        if not isinstance(where, Moves):
            return self._means_from(inner.forward(where.flatten(0, 1), self._tried))
        size = max(1, WORK_PER_CHUNK // (inner.work_per_pair * len(self._tried)))
        chunks = zip(torch.split(where.bases, size), torch.split(where.levels, size), strict=True)
        moves = (Moves(bases, where.axes, levels) for bases, levels in chunks)
        return self._means_from(torch.cat([inner.at_moves(m, self._tried)[0] for m in moves]))

    def watch(self, settings: Tensor) -> Watched:
        """Each blend at its own (G, k, d) settings."""
        factor = self.process.factor
        inner, cross = self._covariances(settings, factor.points)
        return Watched(settings, self._means_from(inner), factor.whiten(cross))

    def updated(self, watched: Watched) -> Watched:
        """With a row for each point that has become pending since."""
        factor, old = self.process.factor, len(watched.whitened)
        cross = self._covariances(watched.settings, factor.points[old:])[1]
        left = cross - factor.lower[old:, :old] @ watched.whitened
        rows = torch.linalg.solve_triangular(factor.lower[old:, old:], left, upper=False)
        return replace(watched, whitened=torch.cat([watched.whitened, rows]))

    def gap_variances(self, watched: Watched) -> Tensor:
        """(G, k) of the difference between each blend's first setting and each of its others."""
        inner, settings = self.kernel.inner, watched.settings
        own = inner.variance(settings.flatten(0, 1)).view(len(self), -1)
        shared = torch.cat([inner.forward(each[:1], each) for each in settings])
        sizes = (self.weights * self._factors.T).sum(1, keepdim=True)
        whitened = watched.whitened.view(-1, *own.shape)
        explained = (whitened - whitened[..., :1]).square().sum(0)
        return (sizes * (own + own[:, :1] - 2 * shared) - explained).clamp_min(0)

    def lines(self, where: Tensor | Moves, watched: Watched) -> tuple[Tensor, Tensor]:
        """(m, G, k + 1) a and b: a result at a candidate moves a blend's mean to a + b Z.

        Z is standard normal. The settings are those watched, and last the candidate's own.
        """
        factor, kernel = self.process.factor, self.kernel
        known, their_tasks = kernel.axis.split(factor.points)
        others = torch.cat([known, watched.settings.flatten(0, 1)])
        inner, inner_variances, tasks = kernel.inner_at(where, others)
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
        own_means = to_known[:, : len(self._tried)] @ self._duals + self._constants
        means = torch.cat([watched.means.expand(shape), own_means[..., None]], 2)
        return means, (priors - explained) / spreads.sqrt()[:, None, None]

    def _covariances(self, settings: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """Of (G, k, d) settings with j points: the inner kernel's (G k, j), and (j, G k)."""
        known, tasks = self.kernel.axis.split(points)
        inner = self.kernel.inner.forward(settings.flatten(0, 1), known)
        factors, offsets = self._factors[tasks].T[:, None], self._offsets[tasks].T[:, None]
        cross = torch.addcmul(offsets, inner.view(len(self), -1, len(known)), factors)
        return inner, cross.flatten(0, 1).T

    def _means_from(self, inner: Tensor) -> Tensor:
        """(G, k) from the inner kernel's (G k, n or more) covariances."""
        by_blend = inner[:, : len(self._tried)].reshape(len(self), -1, len(self._tried))
        return (by_blend @ self._duals.T[..., None])[..., 0] + self._constants[:, None]
