"""The probability that a trial is of use: that it runs, is allowed, and keeps the bounds."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from botorch.utils.probability.utils import log_ndtr, log_prob_normal_in
from torch import Tensor

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.models.base import JITTER, Surrogate, Training
from nextbest.optimize.models.exact_gp import ExactGP, Factor
from nextbest.optimize.models.fit import Fitter, Observations
from nextbest.optimize.models.gp import study_kernel, train_plainly
from nextbest.optimize.models.kernels.base import SpaceKernel
from nextbest.optimize.models.transforms import FAR
from nextbest.optimize.space.grid import Where

SUCCESS_NOISE = 0.5
"""Unlike results, failures are often down to chance. A few together mustn't close off a region."""
SAFE_SHARE = 0.7
"""A point is safe where its success rate is at least this much of the study's."""
MIN_SAFE_CHANCE = 0.6
MIN_ALLOWED_CHANCE = 0.35
"""Under it, no gain is worth a trial. A model of the results promises most where it has none."""
INFEASIBILITY_COST = 1e3
MIN_BAND = 1e-6
BORDER_LENGTHSCALE = 4.0
"""In standard deviations of the smooth model."""
BORDER_NOISE = 1e-6


class WithinBounds:
    """That a metric lies between its limits, which may differ by task."""

    def __init__(self, surrogate: Surrogate, limits: Values) -> None:
        self.model, self._tasks = surrogate.model, surrogate.data.tasks
        self.limits = surrogate.transform.limits(limits)
        """(2, T) as targets."""
        self._has_low, self._has_high = map(np.any, np.isfinite(self.limits))
        low, high = self.limits.clip(-FAR, FAR)
        self._limits = surrogate.data.space.tensor(np.stack([low, high.clip(low + MIN_BAND)]))

    def log_probability(self, where: Where) -> Tensor:
        at = self.model.at(where)
        low, high = (self._limits_at(where) - at.mean) / at.sd
        logs: Tensor
        if self._has_low and self._has_high:
            logs = log_prob_normal_in(low, high)
        else:
            logs = log_ndtr(-low if self._has_low else high)
        return logs

    def keeps(self, points: Tensor, fantasies: Tensor) -> Tensor:
        low, high = self._limits_at(points).unbind()
        return (fantasies >= low) & (fantasies <= high)

    def _limits_at(self, where: Where) -> Tensor:
        return self._limits if self._tasks.count == 1 else self._limits[:, self._tasks.of(where)]


@dataclass(frozen=True)
class Success:
    """Regresses on success as 1 and failure as 0. Failures at random come out as noise."""

    model: ExactGP
    rate: float
    sd: float

    @classmethod
    def of(cls, training: Training, name: str, failures: Rows) -> Self:
        data = training.data
        rows = np.union1d(data.results, failures)
        succeeded = np.isin(rows, data.results)
        rate, sd = float(succeeded.mean()), float(succeeded.std())
        seen = Observations(data.history.points, rows, (succeeded - rate) / sd, np.zeros(len(rows)))
        model = train_plainly(
            training, name, seen, lambda: Fitter(data.space, study_kernel(data), SUCCESS_NOISE)
        )
        return cls(model, rate, sd)

    def chance(self, points: Tensor) -> Tensor:
        return self.rate + self.sd * self.model.mean(points)

    def log_probability(self, where: Where) -> Tensor:
        at, threshold = self.model.at(where), (SAFE_SHARE - 1) * self.rate / self.sd
        logs: Tensor = log_ndtr((at.mean - threshold) / at.sd)
        # Weighting by the chance of success is not enough. Once the safe region holds little
        # more to gain, a large gain at a tiny chance would win every time.
        return logs + INFEASIBILITY_COST * (logs.exp() - MIN_SAFE_CHANCE).clamp_max(0)


class Allowed:
    """Closes in on the border of an infeasible region, where a continuous optimum often lies.

    A smooth model takes an allowed and a refused point close together for noise, and so blurs the
    border for good. Exact interpolation under an exponential kernel has no scale of its own:
    between two such points it falls in a straight line from 1 to 0. Taken as the chance of being
    allowed, that puts the highest expected gain half way, and the search bisects.
    """

    def __init__(self, smooth: ExactGP) -> None:
        """From a fitted model whose targets are positive where a point was allowed."""
        factor = Factor(ExponentialKernel(smooth.factor.kernel), BORDER_NOISE, smooth.points)
        self.model = ExactGP(factor, (smooth.targets > 0).double() - 0.5)

    def chance(self, where: Where) -> Tensor:
        return self.model.mean(where) + 0.5

    def log_probability(self, where: Where) -> Tensor:
        chance = self.chance(where)
        shortfall = (chance - MIN_ALLOWED_CHANCE).clamp_max(0)
        return chance.clamp(MIN_ALLOWED_CHANCE, 1).log() + INFEASIBILITY_COST * shortfall


Feasibility = WithinBounds | Success | Allowed
"""Where a trial is hopeless, their `log_probability` may fall faster than a logarithm."""


def failure_models(training: Training) -> list[Success | Allowed]:
    data, models = training.data, list[Success | Allowed]()
    failures = data.failures
    if len(data.infeasible) and data.space.continuous.any():
        models.append(Allowed(Success.of(training, "allowed", data.infeasible).model))
        failures = np.setdiff1d(failures, data.infeasible)
    if len(failures):
        models.append(Success.of(training, "success", failures))
    return models


class ExponentialKernel(SpaceKernel):
    """exp(-r), r being the distance as another kernel sees it. So it suits any kind of space."""

    def __init__(self, smooth: SpaceKernel) -> None:
        super().__init__()
        self.smooth, self.work_per_pair = smooth, smooth.work_per_pair + 2

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        return self._sharpened(self.smooth.between(left, right), self.smooth.variance(left), right)

    def variance(self, points: Tensor) -> Tensor:
        return points.new_ones(len(points), dtype=torch.float64)

    def at_positions(self, positions: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        sharp = self._sharpened(*self.smooth.at(positions, right), right)
        return sharp, self.variance(positions)

    def _sharpened(self, cross: Tensor, left_variance: Tensor, right: Tensor) -> Tensor:
        total = left_variance[:, None] + self.smooth.variance(right)
        # The root would blow rounding up, so it is drowned first.
        squares = (total - 2 * cross).clamp_min(0) + JITTER
        return (squares.sqrt() / -BORDER_LENGTHSCALE).exp()
