"""A transfer prior: an earlier study's posterior, as far as that proves right.

    f(x) = offset + slope m(x) + what the earlier study left open + what has changed since

m is the earlier posterior mean. The slope is normal and is integrated out, so two or three results
already move it. The variances of the last two terms are fitted. With a slope of 0 and a large
change, this is the model of a cold start.
Shapes: m points, n points on the right, N earlier results.
"""

import math
import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Levels, Rows, Values
from nextbest.optimize.data import TrainingData
from nextbest.optimize.models.base import Marginals, on_host
from nextbest.optimize.models.exact_gp import ExactGP, PriorMean
from nextbest.optimize.models.fit import choose_rows
from nextbest.optimize.models.kernels.base import SpaceKernel, is_same, log_normal
from nextbest.optimize.models.transforms import TaskScale
from nextbest.optimize.models.warp import EARLY_RESULTS, Warp, without_cliffs
from nextbest.optimize.space.grid import Where

OFFSET_VARIANCE = 9.0
MAX_SOURCE_RESULTS = 512
"""So many earlier results are used, until the study has so many of its own."""
EXPECTED_SLOPE = 0.8
SOURCE_NOISE = 0.01
"""What this study lacks of the earlier one's parameters and ranges comes out as noise."""
SAME_UNITS = 4.0
"""Results are taken to be in the earlier units while their spread is within this factor of what
the earlier model expects. Two results can be close by chance, so they get its cube."""


@dataclass(frozen=True)
class SourceResults:
    """The earlier results of one metric that are modelled."""

    points: Levels
    values: Values
    """With their tasks brought to one scale and their cliffs narrowed: only the shape carries
    over, and what the tasks don't share comes out as noise."""

    @classmethod
    def of(cls, data: TrainingData, column: int, sign: float) -> Self:
        """An axis that a result lacks is put at the baseline's level, or else in the middle.

        The model then knows nothing of the axis's other levels, which is as it should be.
        """
        problem, source = data.problem, data.problem.source
        assert source is not None
        rows, lacking = np.flatnonzero(~np.isnan(source.values[:, column])), source.points < 0
        usual = np.array([axis.size // 2 for axis in problem.axes])
        for positions in problem.permutations:
            usual[positions] = range(len(positions))
        points, free = np.where(lacking, problem.baseline or usual, source.points), data.space.free
        if conditions := data.space.conditions:
            lacking[:, free] &= conditions.active(points[:, free])
            points[:, free] = conditions.rested(points[:, free])
        # A result at a level that is gone would be credited to another, so it is a last resort.
        is_whole = ~(lacking & ~lacking.all(0))[rows].any(1)
        if is_whole.sum() >= min(EARLY_RESULTS, len(rows) / 2):
            rows = rows[is_whole]
        values = across_tasks(sign * source.values[rows, column], source.tasks[rows])
        chosen = choose_rows(values, MAX_SOURCE_RESULTS)
        return cls(points[rows[chosen]], without_cliffs(values[chosen]))

    @property
    def nbytes(self) -> int:
        return self.points.nbytes + self.values.nbytes

    def best(self, count: int) -> Levels:
        return self.points[np.argsort(-self.values, kind="stable")[:count]]


def across_tasks(values: Values, tasks: Rows) -> Values:
    """Each result, as it would be on the mean of its study's tasks."""
    labels, places = np.unique(tasks, return_inverse=True)
    if len(labels) < 2:
        return values
    scale, mean = TaskScale(values, places, len(labels)), np.full(len(labels), 1 / len(labels))
    return scale.in_units(np.stack([scale.deviations] * 2), mean)[:, 0]


@dataclass(frozen=True)
class SourceModel:
    results: SourceResults
    warp: Warp
    process: ExactGP
    shares_units: bool
    """Whether the present results may be in its units. Deviations of tasks never are."""

    def prior_for(
        self, values: Values, settings: Tensor, kernel: "TransferKernel"
    ) -> tuple[Warp, PriorMean]:
        """One warp for both studies: a few results, all near the top, would not show the spread."""
        warp = Warp(values, beside=self._in_present_units(values, settings))
        slope = EXPECTED_SLOPE * warp.spread_beside
        return warp, lambda where: slope * kernel.source_mean(where)

    def _in_present_units(self, values: Values, settings: Tensor) -> Values:
        """The earlier values, with their best moved to the best of the present ones."""
        # Quarters, so that differences can't overflow.
        before, now = self.results.values / 4, without_cliffs(values) / 4
        plain = self.warp.plain(on_host(self.process.mean(settings[:EARLY_RESULTS])))
        expected, change = self.warp.in_units(plain, plain)[0] / 4, self.warp.amount(0.5) / 4
        found, foreseen = np.ptp(now[:EARLY_RESULTS]), np.hypot(np.ptp(expected), change)
        shortfalls, least = before.max() - before, SAME_UNITS ** (-3 if len(now) == 2 else -1)
        with np.errstate(over="ignore"):
            is_alike = self.shares_units and least * foreseen < found < SAME_UNITS * foreseen
            if found and not is_alike:
                shortfalls = shortfalls / foreseen * found
            moved: Values = np.maximum(4 * (now.max() - shortfalls), -sys.float_info.max)
        return moved


@dataclass(frozen=True)
class _SourcePosterior:
    points: Tensor
    at: Marginals
    kernel: SpaceKernel

    @cached_property
    def prior(self) -> Tensor:
        """(n, n)"""
        return self.kernel.gram(self.points)


class TransferKernel(SpaceKernel):
    """A change is partly like the earlier function, and partly under a kernel fitted anew."""

    def __init__(self, source: ExactGP, fresh: SpaceKernel) -> None:
        super().__init__()
        self.work_per_pair, self.refit_rate = 2 * fresh.work_per_pair, fresh.refit_rate
        self.fresh, self.noise_prior = fresh, fresh.noise_prior
        self.log_slope_variance = log_normal(self, "log_slope_variance", math.log(0.2), 1.0)
        self.log_left_open = log_normal(self, "log_left_open", math.log(0.7), 1.0)
        self.log_like_change = log_normal(self, "log_like_change", math.log(0.1), 1.5)
        self.log_fresh_change = log_normal(self, "log_fresh_change", math.log(0.1), 1.5)
        self.to(source.targets.device)
        self.source = source
        self._right: _SourcePosterior | None = None
        self._left: list[Any] = [None, None]

    def source_mean(self, where: Where) -> Tensor:
        """(m,) m(x). It is mostly asked for right after the covariances, which compute it."""
        mean: Tensor = self._left[1] if self._left[0] is where else self.source.mean(where)
        return mean

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        return self.at(left, right)[0]

    def cross(self, left: Tensor, right: Tensor) -> Tensor:
        """The two kernels inside cut up their own work."""
        return self.between(left, right)

    def variance(self, points: Tensor) -> Tensor:
        at, prior = self.source.at(points), self.source.factor.kernel.variance(points)
        return self._sum(at.mean.square(), prior, prior - at.variance, self.fresh.variance(points))

    def gram(self, points: Tensor) -> Tensor:
        with torch.no_grad():
            source = self._source_at(points)
            at, prior = source.at, source.prior
        explained = at.whitened.T @ at.whitened
        return self._sum(at.mean[:, None] * at.mean, prior, explained, self.fresh.gram(points))

    def at(self, where: Where, right: Tensor) -> tuple[Tensor, Tensor]:
        source, theirs = self.source, self._source_at(right).at
        known = source.factor.points
        cross, prior = source.factor.kernel.at(where, torch.cat([known, right]))
        at = source.condition(cross[:, : len(known)], prior)
        self._left[:] = where, at.mean
        fresh_cross, fresh_prior = self.fresh.at(where, right)
        explained, means = at.whitened.T @ theirs.whitened, at.mean[:, None] * theirs.mean
        covariances = self._sum(means, cross[:, len(known) :], explained, fresh_cross)
        return covariances, self._sum(at.mean.square(), prior, prior - at.variance, fresh_prior)

    def _sum(self, means: Tensor, prior: Tensor, explained: Tensor, fresh: Tensor) -> Tensor:
        """From products of m(x), the two kernels, and what the earlier results explain."""
        return (
            OFFSET_VARIANCE
            + self.log_slope_variance.exp() * means
            + self.log_left_open.exp() * (prior - explained)
            + self.log_like_change.exp() * prior
            + self.log_fresh_change.exp() * fresh
        )

    def _source_at(self, points: Tensor) -> _SourcePosterior:
        """A fit, and then a search, ask about the same points again and again."""
        kept = self._right
        if kept is None or points.is_floating_point() or not is_same(kept.points, points):
            with torch.set_grad_enabled(points.requires_grad):
                kept = _SourcePosterior(points, self.source.at(points), self.source.factor.kernel)
            self._right = None if points.is_floating_point() else kept
        return kept
