"""Closing in on the border of an infeasible region, where the optimum often lies.

A smooth model takes an allowed and a refused point close together for noise, and so blurs the
border for good. Exact interpolation under an exponential kernel has no scale of its own: between
two such points it falls in a straight line from 1 to 0. Taken as the chance of being allowed, that
puts the highest expected gain half way, and the search bisects.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from nextbest.optimize.acquisition.risk import COST_OF_RISK
from nextbest.optimize.surrogates.factor import Factor
from nextbest.optimize.surrogates.gp import GaussianProcess, Marginals
from nextbest.optimize.surrogates.kernel import SpaceKernel

MIN_CHANCE = 0.35
"""Under it, no gain is worth a trial. A model of the results promises most where it has none."""
LENGTHSCALE = 4.0
"""In standard deviations of the smooth model."""
ROUNDING = 1e-10


class ExponentialKernel(SpaceKernel):
    """exp(-r), r being the distance as another kernel sees it. So it suits any kind of space."""

    def __init__(self, smooth: SpaceKernel) -> None:
        super().__init__()
        # Not as a submodule, or this one would be taken to own its hyperparameters.
        self._between, self._variance = smooth.between, smooth.variance
        self._at_positions = smooth.at_positions
        self._noise = torch.full_like(smooth.noise, 1e-6)
        self.work_per_pair = smooth.work_per_pair + 2

    @property
    def noise(self) -> Tensor:
        return self._noise

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        return self._sharpened(self._between(left, right), self._variance(left), right)

    def variance(self, points: Tensor) -> Tensor:
        return self._noise.new_ones(len(points))

    def at_positions(self, positions: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        sharp = self._sharpened(*self._at_positions(positions, right), right)
        return sharp, self.variance(positions)

    def _sharpened(self, cross: Tensor, left_variance: Tensor, right: Tensor) -> Tensor:
        total = left_variance[:, None] + self._variance(right)
        # The root would blow rounding up, so it is drowned first.
        squares = (total - 2 * cross).clamp_min(0) + ROUNDING
        return (squares.sqrt() / -LENGTHSCALE).exp()


@dataclass(frozen=True)
class InfeasibilityRisk:
    """The process interpolates ½ at allowed points and -½ at refused ones."""

    process: GaussianProcess

    @classmethod
    def of(cls, smooth: GaussianProcess) -> "InfeasibilityRisk":
        """From a fitted model whose targets are positive where a point was allowed."""
        allowed = (smooth.targets > 0).double()
        factor = Factor(
            ExponentialKernel(smooth.factor.kernel), smooth.factor.points[: len(allowed)]
        )
        return cls(GaussianProcess(factor, allowed - 0.5))

    def chance(self, at: Marginals) -> Tensor:
        return at.mean + 0.5

    def cost(self, at: Marginals) -> Tensor:
        chance = self.chance(at)
        shortfall = (chance - MIN_CHANCE).clamp_max(0)
        return chance.clamp(MIN_CHANCE, 1).log() + COST_OF_RISK * shortfall

    def add_pending(self, points: Tensor) -> Tensor:
        return self.process.at(points).mean > 0
