"""The additive model as an exact GP."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Values
from nextbest.optimize.budget import rows_per_chunk
from nextbest.optimize.models.additive.tables import Tables, weighted_sum
from nextbest.optimize.models.additive.total import Results, Total
from nextbest.optimize.models.base import Surrogate
from nextbest.optimize.models.exact_gp import ExactGP, Factor
from nextbest.optimize.models.kernels.base import SpaceKernel, is_same
from nextbest.optimize.space.grid import Moves, Where, points_of
from nextbest.optimize.space.tasks import TaskAxis

MAX_FOLDS = 8


class EffectsKernel(SpaceKernel):
    """Of a sum of effects of single blocks, apart for each task. Shapes: f free blocks."""

    def __init__(self, tasks: TaskAxis, totals: Sequence[Total]) -> None:
        super().__init__()
        self._tasks, self._basis = tasks, totals[0].mean.basis
        self._origin = self._basis(totals[0].mean.anchor, self._basis.free)
        self._covariances = torch.stack([each.covariances[self._basis.free] for each in totals])
        self._constants = torch.stack([each.constant for each in totals])
        self._right: list[Tensor] = []
        self.work_per_pair = tasks.settings.dimension

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        return self.at(left, right)[0]

    cross = between

    def gram(self, points: Tensor) -> Tensor:
        return self.between(points, points)

    def variance(self, points: Tensor) -> Tensor:
        return self.at(points, points[:1])[1]

    def at(self, where: Where, right: Tensor) -> tuple[Tensor, Tensor]:
        if right.is_floating_point() or not (self._right and is_same(self._right[0], right)):
            _, places, own, shared = self._offsets(right)
            self._right[:] = right, shared.expand(len(right), -1, -1).index_copy(1, places, own)
        seen, theirs = self._right[1], self._tasks.of(right)
        if isinstance(where, Moves) and where.axes.max() < len(self._basis.free_axes):
            return self._at_moves(where, seen, theirs)
        chunks = torch.split(points_of(where), rows_per_chunk(self._origin.numel() + len(right)))
        crosses, variances = zip(*(self._at(each, seen, theirs) for each in chunks), strict=True)
        return torch.cat(crosses), torch.cat(variances)

    def _offsets(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Their tasks, and their features less the anchor's: the a blocks in which they differ, the
        (m, a, R) there, and the (f, R) that they share. A plan's points differ in very few."""
        (settings, tasks), basis = self._tasks.split(points), self._basis
        wide = basis.space.widen(settings)
        differs = basis.any_in_blocks((wide != wide[0]).any(0) | points.requires_grad)[basis.free]
        places = differs.nonzero()[:, 0]
        shared = (basis(wide[0], basis.free) - self._origin) * ~differs[:, None]
        return tasks, places, basis(wide, basis.free[places]) - self._origin[places], shared

    def _at(self, points: Tensor, seen: Tensor, theirs: Tensor) -> tuple[Tensor, Tensor]:
        tasks, places, own, shared = self._offsets(points)
        cross, variances = seen.new_zeros(len(points), len(seen)), seen.new_zeros(len(points))
        varied = (seen if len(places) == len(shared) else seen[:, places]).flatten(1)
        for task in torch.unique(tasks).tolist():
            rows, covariances = (tasks == task).nonzero()[:, 0], self._covariances[task]
            weighted = torch.einsum("mar,ars->mas", own[rows], covariances[places]).flatten(1)
            common, constant = (covariances @ shared[..., None]).flatten(), self._constants[task]
            block = torch.addmm(seen.flatten(1) @ common + constant, weighted, varied.T)
            cross = cross.index_copy(0, rows, block * (theirs == task))
            sizes = (weighted * own[rows].flatten(1)).sum(1) + shared.flatten() @ common
            variances = variances.index_copy(0, rows, sizes + constant)
        return cross, variances

    def _at_moves(self, moves: Moves, seen: Tensor, theirs: Tensor) -> tuple[Tensor, Tensor]:
        cross, variances = self._at(moves.bases, seen, theirs)
        (settings, tasks), basis = self._tasks.split(moves.bases), self._basis
        wide, axes = basis.space.widen(settings), basis.free_axes[moves.axes]
        blocks = basis.block_of[axes]
        places = torch.searchsorted(basis.free, blocks)
        before = basis(wide, blocks) - self._origin[places]
        after = basis.moved(wide, axes, moves.levels) - self._origin[places]
        covariances = self._covariances[tasks[:, None], places]
        weighted = ((after - before)[:, :, None] @ covariances)[:, :, 0]
        changes = torch.einsum("bkr,nkr->bkn", weighted, seen[:, places])
        cross = cross[:, None] + changes * (tasks[:, None] == theirs)[:, None]
        variances = variances[:, None] + (weighted * (after + before)).sum(2)
        return cross.flatten(0, 1), variances.flatten()


class AdditiveGP(ExactGP):
    """Its mean is its tables, which have seen the results. The factor gives the covariances."""

    def __init__(
        self,
        tasks: TaskAxis,
        results: Results,
        train: Callable[[Results], list[Total]],
        folds: int = MAX_FOLDS,
    ) -> None:
        """`train` gives each task's total from these results, or from some of them."""
        totals = train(results)
        basis = totals[0].mean.basis
        points = tasks.join(results.points[:, basis.free_axes], results.tasks)
        noise = sum(each.noise for each in totals) / len(totals)
        factor = Factor(EffectsKernel(tasks, totals), noise, points, results.told_noise)
        super().__init__(factor, torch.zeros_like(results.totals), partial(_mean, tasks, totals))
        self.totals, self._tasks, self._results, self._train = totals, tasks, results, train
        self._folds = folds

    def mean(self, where: Where) -> Tensor:
        return _mean(self._tasks, self.totals, where)

    def joint(self, sets: Tensor, pending: bool = True) -> tuple[Tensor, Tensor]:
        """The means in one pass through the tables, which costs much the same for few points."""
        covariances = ExactGP(self.factor, self.targets).joint(sets, pending)[1]
        return self.mean(sets.flatten(0, 1)).view(sets.shape[:2]), covariances

    def settled(self, sets: Tensor) -> Tensor:
        """The kernel keeps the tasks apart. So the first is taken to be another times their parts'
        correlation, plus something of its own."""
        tasks = self._tasks.split(sets)[1]
        variances = self.at(sets.flatten(0, 1)).variance.view_as(tasks)
        each = [(total.unit, total.noise, total.correlation) for total in self.totals]
        units, noises, correlations = variances.new_tensor(each)[tasks].unbind(2)
        factors = torch.where(tasks == tasks[:, :1], 1, correlations) * units[:, :1] / units
        return (factors * variances).square() / (variances + noises)

    def task_means(self, settings: Where) -> Tensor:
        return torch.stack([total.mean.values(settings) for total in self.totals], 1)

    def residuals(self) -> Tensor:
        by_task = torch.cat([total.residuals for total in self.totals])
        return by_task[self._results.tasks.argsort(stable=True).argsort()]

    def leave_one_out(self) -> tuple[Tensor, Tensor]:
        return self._cross_validated

    @cached_property
    def _cross_validated(self) -> tuple[Tensor, Tensor]:
        """A fold at a time. No closed form covers the parts' processes, the tables made of them
        and the correction of those."""
        results = self._results
        folds = results.tasks.argsort(stable=True).argsort() % self._folds
        misses, variances = torch.zeros_like(results.totals), torch.zeros_like(results.totals)
        for held_out in (folds == fold for fold in range(min(self._folds, len(folds)))):
            model, left = self, results.tasks[~held_out & results.has_parts]
            if left.bincount(minlength=self._tasks.count).min() > 1:
                model = AdditiveGP(self._tasks, results.keeping(~held_out), self._train)
            at = model.at(self.points[held_out], pending=False)
            misses[held_out] = results.totals[held_out] - at.mean
            variances[held_out] = at.variance + model.noise
        return misses, variances + results.told_noise


def totals_in(metric: Surrogate) -> list[Total]:
    """Of an additive metric, on each task."""
    assert isinstance(metric.model, AdditiveGP)
    return metric.model.totals


def blended(metric: Surrogate, blend: Values) -> tuple[Tables, Tensor]:
    """An additive metric's mean on a blend, and (B, R, R) factors of each block's covariance.

    The tasks' errors go together, as most of what is known of them is shared.
    """
    shares, totals = metric.transform.shares(blend).tolist(), totals_in(metric)
    members = [(shares[task], totals[task]) for task in np.flatnonzero(blend)]
    roots = reduce(torch.add, (share * total.roots for share, total in members))
    return weighted_sum([(share, total.mean) for share, total in members]), roots


def _mean(tasks: TaskAxis, totals: Sequence[Total], where: Where) -> Tensor:
    settings = tasks.settings_of(where)
    if len(totals) == 1:
        return totals[0].mean.values(settings)
    used, places = torch.unique(tasks.of(where), return_inverse=True)
    if not isinstance(settings, Moves):
        own = [totals[task].mean.values(settings[used[places] == task]) for task in used.tolist()]
        return torch.cat(own)[places.argsort(stable=True).argsort()]
    means = torch.stack([totals[task].mean.values(settings) for task in used.tolist()], 1)
    return means.gather(1, places[:, None])[:, 0]
