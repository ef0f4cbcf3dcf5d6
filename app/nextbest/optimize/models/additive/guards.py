"""The model of a metric that has limits for each part: the parts' processes, kept apart.

Shapes: g guarded parts; j limits, of which a part has one or two; k changes.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.budget import rows_per_chunk
from nextbest.optimize.contract import Guard
from nextbest.optimize.models.additive.local import LocalParameters
from nextbest.optimize.models.additive.parts_data import PartsData
from nextbest.optimize.models.additive.posterior import (
    Expansion,
    LocalPosterior,
    metric_of,
    posteriors,
)
from nextbest.optimize.models.additive.records import ToldParts, told_now_and_before
from nextbest.optimize.models.additive.structure import (
    MIN_RESULTS_TO_JUDGE,
    factors_of,
    fitted_parts,
    structure_of,
)
from nextbest.optimize.models.additive.tables import paired_slopes
from nextbest.optimize.models.base import Model, Training, on_host
from nextbest.optimize.models.warp import FAR
from nextbest.optimize.space.grid import Where, points_of

LATEST = 12
STEEPNESS = 1.7
"""A logistic function is then like the normal distribution's, but has the longer tails that these
models' errors have."""


def logistic_risks(margins: Tensor, sds: Tensor) -> Tensor:
    """Minus the logarithm of the chance that each limit is kept."""
    return torch.nn.functional.softplus(-STEEPNESS * margins / sds)


@dataclass(frozen=True)
class Margins:
    """By how much each limit is kept near a point, in its part's own unit."""

    origin: Tensor
    """(B, R) the features there."""
    slots: Tensor
    """(j, K)"""
    levels: Tensor
    """(j,) the margins there."""
    slopes: Tensor
    """(j, K, R)"""
    pairs: Tensor
    """(j, K, R, R)"""
    covariances: Tensor
    """(j, K, R, R) of the slopes."""
    noises: Tensor
    """(j,) variances."""
    sizes: Tensor
    """(j,) each one's unit, against the typical one of its metric."""
    misses: Tensor
    """(j,) the share of the latest results that broke its part's guard."""

    @classmethod
    def join(cls, several: list[Self]) -> Self:
        several = [each for each in several if len(each.levels)] or several
        columns = ([getattr(each, field.name) for each in several] for field in fields(cls)[1:])
        return cls(several[0].origin, *map(torch.cat, columns)) if several[1:] else several[0]

    def mirrored(self) -> Self:
        """Those of ceilings, from what they would be for floors."""
        return replace(self, levels=-self.levels, slopes=-self.slopes, pairs=-self.pairs)

    def changes(self, features: Tensor) -> Tensor:
        """(j, K, R) from the (B, R) features of a point."""
        return (features - self.origin)[self.slots]

    def means(self, changes: Tensor, slopes: Tensor) -> Tensor:
        """(j,) for (j, K, R) changes and the slopes there. A quadratic rises by its mean slope."""
        return self.levels + (changes * (self.slopes + slopes)).sum((1, 2)) / 2

    def slopes_at(self, changes: Tensor) -> Tensor:
        return self.slopes + paired_slopes(self.pairs, changes)


class GuardModel:
    """Parts that have never varied are left out, as nothing is known that would move them."""

    pending_limit = Model.pending_limit

    def __init__(
        self,
        training: Training,
        guard: Guard,
        told: ToldParts,
        sample: PartsData,
        fitted: LocalParameters,
    ) -> None:
        structure, self._tasks = structure_of(training), training.data.tasks
        self.basis, self._sample, self._fitted = structure.basis, sample, fitted
        self._data, self._factors = training.data, factors_of(training, f"guard {guard.column}")
        tensor = self.basis.space.tensor
        has_varied = on_host(sample.targets.any(1) * sample.units) > 0
        _, own, places = np.intersect1d(guard.nodes, structure.nodes, True, True)
        is_used = has_varied[places] & np.isfinite(guard.limits[..., own]).any((0, 1))
        own, places = own[is_used], places[is_used]
        self.column, self.nodes = guard.column, guard.nodes[own]
        self.limits: Values = guard.limits[..., own]
        """(2, T, g) in the metric's units."""
        self._places, self._parts, self._exponent = places, tensor(places), told.exponent
        self._centres = told.centres[:, places]
        self._units = on_host(
            sample.task_units[: self._tasks.count, None] * sample.units[self._parts]
        )
        self._limits = tensor(self._standardised(self.limits))
        slots, rank, trials = fitted.slots.shape[1], self.basis.rank, sample.targets.shape[1]
        self.work_per_move = self.work_per_point = len(own) * (slots * rank + trials) * trials // 16

    @property
    def model(self) -> Self:
        """Like the other models of feasibility, it says what its work is."""
        return self

    def predict(self, points: Tensor) -> Values:
        """(m, g, 2) means and sds in the metric's units, at (m, d) points."""
        means, sds = map(on_host, self._moments(points))
        tasks = self._tasks.of_rows(points.cpu().numpy())
        scaled = self._centres[tasks] + self._units[tasks] * means, self._units[tasks] * sds
        with np.errstate(over="ignore"):
            return np.nan_to_num(np.ldexp(np.stack(scaled, 2), self._exponent))

    def log_probability(self, where: Where) -> Tensor:
        """(m,) that all the limits are kept."""
        points = points_of(where)
        (means, sds), (low, high) = self._moments(points), self._limits[:, self._tasks.of(points)]
        return -(logistic_risks(means - low, sds) + logistic_risks(high - means, sds)).sum(1)

    def effects(self, point: Tensor, axes: Rows, levels: Rows) -> scipy.sparse.csr_array:
        """(k, g) in the metric's units, of each change alone to a (d,) point. `axes` are among
        all. These are slopes: far quicker than predictions, and a little off for large effects."""
        basis, tensor = self.basis, self.basis.space.tensor
        setting, task = self._tasks.split(point)
        wide, blocks = basis.space.widen(setting), basis.blocks[axes]
        features = basis(wide)
        changes = basis.moved(wide[None], tensor(axes), tensor(levels)[None])[0] - features[blocks]
        slopes = torch.cat([each.slopes(features, int(task)) for each in self._processes])
        slopes = on_host(slopes) * np.ldexp(self._units[int(task)], self._exponent)[:, None, None]
        by_change = _in_blocks(on_host(changes)[:, None], blocks[:, None], basis.count)
        slots = self._fitted.slots[self._parts].cpu().numpy()
        return scipy.sparse.csr_array(by_change @ _in_blocks(slopes, slots, basis.count).T)

    def margins(self, row: int, task: int) -> Margins:
        """Around the setting of a result. What was told there counts for more than the model."""
        basis, data, slots = self.basis, self._data, self._fitted.slots[self._parts]
        point = self._tasks.join(self._tasks.split(data.points(np.array([row])))[0], task)
        features = basis(basis.space.widen(self._tasks.split(point)[0][0]))
        levels, parts = self._moments(point)[0][0], data.history.parts
        assert parts is not None
        if task == data.row_tasks[row] and row in parts.rows and not data.is_noisy:
            told = parts.values[parts.rows.searchsorted(row), self._places, self.column]
            told = basis.space.tensor(self._standardised(told)[task])
            levels = torch.where(told.isnan(), levels, told)
        slopes, pairs, covariances = self._expansion(features, task)
        noises = torch.cat([each.noise(task) for each in self._processes])
        sizes = basis.space.tensor(self._units[task] / np.sqrt(np.square(self._units[task]).mean()))
        misses = basis.space.tensor((self._lacking[data.counts[parts.rows]][-LATEST:] > 0).mean(0))
        sides = []
        for sign, limits in zip((1, -1), self._limits[:, task], strict=True):
            has = limits.abs() < FAR
            every = slots, levels - limits, slopes, pairs, covariances, noises, sizes, misses
            side = Margins(features, *(each if has.all() else each[has] for each in every))
            sides.append(side if sign > 0 else side.mirrored())
        return Margins.join(sides)

    def shortfalls(self) -> Values:
        """(r,) for each row of the history's parts: their sum, in the unit of a typical part."""
        shortfalls: Values = self._lacking.sum(1)
        return shortfalls

    @cached_property
    def _lacking(self) -> Values:
        """(r, g)"""
        parts = self._data.history.parts
        assert parts is not None
        tasks, told = self._data.row_tasks[parts.rows], parts.values[:, self._places, self.column]
        low, high, told = (np.ldexp(x, -self._exponent) for x in (*self.limits[:, tasks], told))
        typical = np.sqrt(np.square(self._units).mean(1))[tasks, None]
        return np.asarray(np.nan_to_num(np.maximum(low - told, told - high).clip(0) / typical))

    @cached_property
    def _processes(self) -> list[LocalPosterior]:
        return list(posteriors(self._sample, self._fitted, self._parts, self._factors))

    def _standardised(self, amounts: Values) -> Values:
        """(..., T, g) in the processes' units."""
        with np.errstate(over="ignore"):
            scaled = (np.ldexp(amounts, -self._exponent) - self._centres) / self._units
        return np.asarray(scaled.clip(-FAR, FAR))

    def _moments(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """(m, g) means and sds in the processes' units."""
        basis, (settings, tasks) = self.basis, self._tasks.split(points)
        means, variances, order = [], [], tasks.argsort(stable=True).argsort()
        for task in torch.unique(tasks).tolist():
            size = rows_per_chunk(max(basis.count * basis.rank, 2**13))
            for chunk in torch.split(settings[tasks == task], size):
                features = basis(basis.space.widen(chunk)).permute(1, 2, 0).contiguous()
                sizes = (metric_of(self._fitted) @ features * features).sum(1)
                own = [(*x.at(features, sizes, task), x.noise(task)) for x in self._processes]
                mean, variance, noise = map(torch.cat, zip(*own, strict=True))
                means.append(mean.T)
                variances.append(variance.T + noise)
        return torch.cat(means)[order], torch.cat(variances)[order].sqrt()

    def _expansion(self, features: Tensor, task: int) -> Expansion:
        """Filled in chunk by chunk, as joining the chunks would take twice the memory."""
        shape = len(self._parts), self._fitted.slots.shape[1], self.basis.rank
        tables = (features.new_empty(*shape, shape[2]) for _ in range(2))
        whole = Expansion(features.new_empty(shape), *tables)
        sizes = [len(each.parts) for each in self._processes]
        for each, *places in zip(
            self._processes, *(torch.split(x, sizes) for x in whole), strict=True
        ):
            for place, own in zip(places, each.expand(features, task), strict=True):
                place.copy_(own)
        return whole


def train_guard(training: Training, guard: Guard) -> GuardModel | None:
    """None while there is nothing to learn from."""
    if training.data.history.parts is None:
        return None
    now, source, _ = told_now_and_before(training, guard.column)
    source = source if source and source.parts.any() else None
    if now is None or not now.covers(training.data.tasks.count, 1):
        return None
    # An earlier study says what will move the parts, until enough results show that nothing does.
    if not (now.parts.any() or (source and now.count < MIN_RESULTS_TO_JUDGE)):
        return None
    sample, fitted = fitted_parts(training, f"guard {guard.column}", now, source, must=True)
    assert fitted is not None
    model = GuardModel(training, guard, now, sample, fitted)
    return model if len(model.nodes) else None


def _in_blocks(weights: Values, blocks: Rows, count: int) -> scipy.sparse.csr_array:
    """(rows, B R) from (rows, K, R) weights of the features of (rows, K) blocks."""
    rows, slots, rank = weights.shape
    columns = blocks[..., None] * rank + np.arange(rank)
    entries = weights.ravel(), (np.arange(rows).repeat(slots * rank), columns.ravel())
    return scipy.sparse.csr_array(entries, (rows, count * rank))
