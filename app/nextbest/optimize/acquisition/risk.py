"""What a candidate's score loses for the chance that its trial is of no use."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from botorch.utils.probability.utils import log_ndtr, log_prob_normal_in
from torch import Tensor

from nextbest.optimize.acquisition.functions import MIN_VARIANCE
from nextbest.optimize.spaces.grid import Moves
from nextbest.optimize.surrogates.gp import GaussianProcess, Marginals

SAFE_SHARE = 0.7
"""A point is safe where its success rate is at least this much of the study's."""
MIN_SAFE_CHANCE = 0.6
COST_OF_RISK = 1e3
MIN_BAND = 1e-6
HOPELESS = -20.0


class Risk(Protocol):
    @property
    def process(self) -> GaussianProcess: ...

    def cost(self, at: Marginals) -> Tensor:
        """(m,) to be added to logarithmic scores, from the process's marginals. At most 0."""

    def add_pending(self, points: Tensor) -> Tensor:
        """Takes note of (m, d) points, and says which are expected to count as results."""


def with_risks(scores: Tensor, risks: Sequence[Risk], where: Tensor | Moves) -> Tensor:
    """(m,) scores, and the costs of the risks at their points, positions or moves."""
    return sum((risk.cost(risk.process.at(where)) for risk in risks), tempered(scores, risks))


def tempered(scores: Tensor, risks: Sequence[Risk]) -> Tensor:
    """In the same order. Once the search has converged, the logarithm of a safe point's gain falls
    without limit, and would come to outweigh any risk."""
    if not risks:
        return scores
    return scores.clamp_min(HOPELESS) - (HOPELESS - scores).clamp_min(0).log1p()


def add_pending_to(
    risks: Sequence[Risk], points: Tensor, objectives: Sequence[GaussianProcess]
) -> Tensor:
    """(m,) which of (m, d) pending points are expected to count as results.

    A bound on an objective shares its process, which must not get the points twice.
    """
    counts = torch.ones(len(points), dtype=torch.bool, device=points.device)
    for risk in risks:
        if risk.process not in objectives:
            counts &= risk.add_pending(points)
    return counts


def most_rows(objectives: Sequence[GaussianProcess], risks: Sequence[Risk]) -> int:
    """The points in the largest of the processes."""
    return max(len(each.factor.points) for each in (*objectives, *(r.process for r in risks)))


@dataclass(frozen=True)
class FailureRisk:
    """The process models success as 1 and failure as 0, less their mean and over their sd."""

    process: GaussianProcess
    rate: float
    sd: float

    def chance(self, at: Marginals) -> Tensor:
        """Of success."""
        return self.rate + self.sd * at.mean

    def cost(self, at: Marginals) -> Tensor:
        threshold = (SAFE_SHARE - 1) * self.rate / self.sd
        log_chance: Tensor = log_ndtr((at.mean - threshold) / _sd(at))
        # Weighting by the chance of success is not enough. Once the safe region holds little
        # more to gain, a large gain at a tiny chance would win every time.
        return log_chance + COST_OF_RISK * (log_chance.exp() - MIN_SAFE_CHANCE).clamp_max(0)

    def add_pending(self, points: Tensor) -> Tensor:
        return points.new_ones(len(points)).bool()


@dataclass(frozen=True)
class BoundRisk:
    """A result is eligible where the process lies between two limits, one perhaps infinite."""

    process: GaussianProcess
    low: float
    high: float

    def cost(self, at: Marginals) -> Tensor:
        sd = _sd(at)
        log_chance: Tensor
        if math.isinf(self.high):
            log_chance = log_ndtr((at.mean - self.low) / sd)
        elif math.isinf(self.low):
            log_chance = log_ndtr((self.high - at.mean) / sd)
        else:
            high = max(self.high, self.low + MIN_BAND)
            log_chance = log_prob_normal_in((self.low - at.mean) / sd, (high - at.mean) / sd)
        return log_chance

    def add_pending(self, points: Tensor) -> Tensor:
        believed = self.process.add_pending(points)
        return (believed >= self.low) & (believed <= self.high)


def _sd(at: Marginals) -> Tensor:
    return at.variance.clamp_min(MIN_VARIANCE).sqrt()
