"""What the parts' fitted processes predict: at points, and in the slopes around one.

The mixing M enters by *duals*, Mᵀ M times the trials' features. So weights come out in terms of the
plain features, and none of the many (R, R) tables has to be converted.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from nextbest.optimize.models.additive.factors import Factors, solved_anew
from nextbest.optimize.models.additive.local import (
    CONSTANT_VARIANCE,
    LocalGPs,
    LocalParameters,
    Solution,
    of_slots,
)
from nextbest.optimize.models.additive.parts_data import PartsData


class Expansion(NamedTuple):
    """Around a point, while the other blocks stay there. Of m², only the slope is kept."""

    slopes: Tensor
    """(c, K, R) by the slots' features."""
    pairs: Tensor
    """(c, K, R, R) a slot's features by the part's own."""
    covariances: Tensor
    """(c, K, R, R) of a slot's slopes."""


class LocalPosterior:
    """Of a chunk, in the parts' units. It keeps little more than their factors."""

    def __init__(
        self, processes: LocalGPs, solution: Solution, duals: Tensor, metric: Tensor
    ) -> None:
        """`duals` are (B, R, n), and `metric` is Mᵀ M."""
        self.parts, self.hyperparameters = processes.parts, processes.hyperparameters
        self._sample, self._present, self._solution = processes.sample, processes.present, solution
        self._duals, self._metric = duals, metric
        own = self.hyperparameters
        self._p, self._q, self._weights = own.p, own.q, solution.weights
        self._means = processes.means @ own.mixing[0] if own.mixing.numel() else processes.means

    def slopes(self, anchor: Tensor, task: int) -> Tensor:
        """Those of `expand`, which take a small part of its time."""
        at, seen = self._of_slots(anchor), self._of_slots(self._duals)
        by_trial = self._derivatives(at, seen) * (self._correlations(task) * self._weights.mT)
        slopes = seen.mul_(by_trial[:, :, None]).sum(3) + self._means
        return slopes * self._size(task)[:, None, None]

    def expand(self, anchor: Tensor, task: int, units: Tensor | float = 1.0) -> Expansion:
        """Around a point with (B, R) features, and multiplied by (c,) units."""
        at, seen = self._of_slots(anchor), self._of_slots(self._duals)
        size = (self._size(task) * units)[:, None, None]
        amplitudes, correlations = self.hyperparameters.effects[..., None], self._correlations(task)
        paired = seen[:, 0] * (self._p * size * correlations * self._weights.mT)
        pairs = (seen.flatten(1, 2) @ paired.mT).view(*at.shape, -1).mul_(amplitudes[..., None])
        pairs[:, 0] = 0

        by_trial = self._derivatives(at, seen) * (correlations * size)
        cross = seen.mul_(by_trial[:, :, None]).flatten(1, 2)
        known = torch.linalg.solve_triangular(self._solution.lower, cross.mT, upper=False)
        slopes = (self._solution.whitened.mT @ known).view_as(at) + self._means * size

        dual = at @ self._metric
        sizes = (at * dual).sum(2, keepdim=True)
        prior = self._factors(sizes[:, :1], (sizes * amplitudes)[:, 1:].sum(1, keepdim=True))
        covariances = (prior * size.square())[..., None] * self._metric
        with_itself = (dual * amplitudes * size * (2 * self._q).sqrt())[:, 1:, :, None]
        covariances[:, 1:].addcmul_(with_itself, with_itself.mT)
        known = known.mT.reshape(-1, *seen.shape[2:])
        covariances.flatten(0, 1).baddbmm_(known, known.mT, alpha=-1)
        return Expansion(slopes, pairs, covariances)

    def at(self, features: Tensor, sizes: Tensor, task: int) -> tuple[Tensor, Tensor]:
        """(c, m) means and variances at points with (B, R, m) features. `sizes` are (B, m): each
        block's kernel between a point and itself."""
        effects, solution, sample = self.hyperparameters.effects, self._solution, self._sample
        at, seen, sizes = map(self._of_slots, (features, self._duals, sizes))
        seen[:, 1:] *= effects[:, 1:, None, None]
        cross = self._kernel(
            at[:, 0].mT @ seen[:, 0], at[:, 1:].flatten(1, 2).mT @ seen[:, 1:].flatten(1, 2)
        )
        shares_constant = (self._present * sample.studies[1] * sample.by_task[task])[:, None]
        cross = cross * self._correlations(task) + CONSTANT_VARIANCE * shares_constant
        prior = self._kernel(sizes[:, :1], effects[:, None, 1:] @ sizes[:, 1:])[:, 0]
        known = torch.linalg.solve_triangular(solution.lower, cross.mT, upper=False)
        means = self._means.flatten(1)[:, None] @ at.flatten(1, 2) + solution.whitened.mT @ known
        variances = (prior + CONSTANT_VARIANCE - known.square().sum(1)).clamp_min(0)
        size = self._size(task)[:, None]
        return means[:, 0] * size, variances * size.square()

    def noise(self, task: int) -> Tensor:
        """(c,) the variance that each leaves unexplained."""
        is_own = self._sample.target in (None, task)
        return self.hyperparameters.noise[:, int(is_own)] * self._size(task).square()

    def _of_slots(self, by_block: Tensor) -> Tensor:
        return of_slots(by_block, self.hyperparameters.slots)

    def _kernel(self, by_own: Tensor, by_others: Tensor) -> Tensor:
        """Less its constant, from b_0 and m."""
        first = self.hyperparameters.effects[:, :1, None]
        return first * by_own + by_others * (1 + self._p * by_own + self._q * by_others)

    def _factors(self, by_own: Tensor, by_others: Tensor) -> Tensor:
        """(c, K, j) the derivatives of that by each b_k, from (c, 1, j)."""
        amplitudes = self.hyperparameters.effects[..., None]
        factors = amplitudes * (1 + self._p * by_own + 2 * self._q * by_others)
        factors[:, :1] = amplitudes[:, :1] + self._p * by_others
        return factors

    def _derivatives(self, at: Tensor, seen: Tensor) -> Tensor:
        """(c, K, n) those between a point with (c, K, R) features and the trials."""
        others = (at * self.hyperparameters.effects[..., None])[:, 1:].flatten(1)[:, None]
        return self._factors(at[:, :1] @ seen[:, 0], others @ seen[:, 1:].flatten(1, 2))

    def _correlations(self, task: int) -> Tensor:
        """(c, 1, n) of this study on a task, with that of each trial; 0 where a part is missing."""
        own, sample = self.hyperparameters, self._sample
        correlations = torch.where(sample.tasks == task, 1, own.task_correlation[:, None, None])
        correlations[..., : sample.source] *= own.correlation[:, None, None]
        return correlations * self._present[:, None]

    def _size(self, task: int) -> Tensor:
        """(c,) of this study's parts on a task, for each unit of the processes."""
        own = self.hyperparameters
        return 1 / (own.correlation * self._solution.stretch * own.task_scales[:, task])


def posteriors(
    sample: PartsData,
    fitted: LocalParameters,
    parts: Tensor | None = None,
    factors: Factors | None = None,
) -> Iterator[LocalPosterior]:
    """Of some parts, or of all that were told. Any kept `factors` are brought up to date."""
    metric = metric_of(fitted)
    duals = metric @ sample.features if fitted.mixing.numel() else sample.features
    solved = (
        factors.solved(sample, fitted, parts) if factors else solved_anew(sample, fitted, parts)
    )
    return (LocalPosterior(*each, duals, metric) for each in solved)


def metric_of(fitted: LocalParameters) -> Tensor:
    """(R, R) Mᵀ M."""
    mixing = fitted.mixing[0]
    return mixing.T @ mixing if len(mixing) else mixing.new_ones(fitted.shapes.shape[2]).diag()
