"""The joint posterior at a few hundred points, from which whole functions can be drawn.

It needs nothing of the kernel but its covariances, so it serves every kind of space.
Shapes: a inducing points, m points, N points that the process is conditioned on.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.functions import Goal
from nextbest.optimize.acquisition.risk import Risk, add_pending_to, most_rows, with_risks
from nextbest.optimize.acquisition.scorer import ELEMENTS_PER_CHUNK, Scorer
from nextbest.optimize.surrogates.factor import JITTER
from nextbest.optimize.surrogates.gp import GaussianProcess, Marginals

MAX_INDUCING = 256


class InducingPoints:
    def __init__(self, process: GaussianProcess, points: Tensor) -> None:
        self.points = points
        self._kernel = process.factor.kernel
        self.at = process.at(points)
        prior = self._kernel.gram(points)
        explained = self.at.whitened.T @ self.at.whitened
        jitter = (10 * JITTER * prior.diagonal()).diag()
        self.lower: Tensor = torch.linalg.cholesky(prior - explained + jitter)
        """(a, a) times standard normals, it gives a draw's deviations from the mean."""

    def loadings(self, points: Tensor, at: Marginals) -> Tensor:
        """(a, m) how those normals move the draw at (m, d) points or positions."""
        cross = self._kernel.between(points, self.points).T - self.at.whitened.T @ at.whitened
        loadings: Tensor = torch.linalg.solve_triangular(self.lower, cross, upper=False)
        return loadings


class SamplingScorer(Scorer):
    """Draws anew for each search and after each pending point.

    The inducing points are the elite and the first points to be scored after that. So they are
    where the search looks, and keep the study's rules.
    """

    shares_searches = False

    def __init__(self, process: GaussianProcess, goal: Goal, risks: Sequence[Risk]) -> None:
        """A draw has no result to beat, so `goal` plays no part."""
        self.process, self._risks = process, risks
        self._is_drawn = False

    @property
    def models(self) -> int:
        return 1 + len(self._risks)

    @property
    def work_per_move(self) -> int:
        return most_rows([self.process], self._risks)

    @property
    def work_per_point(self) -> int:
        return (self.work_per_move + MAX_INDUCING) * self.process.factor.kernel.work_per_pair

    @property
    def pending_limit(self) -> int:
        return self.process.pending_limit

    def renew(self, elite: Tensor, rng: np.random.Generator) -> None:
        self._elite, self._rng, self._is_drawn = elite[: MAX_INDUCING // 16], rng, False

    def add_pending(self, points: Tensor) -> None:
        self.process.add_pending(points)
        add_pending_to(self._risks, points, [self.process])
        self._is_drawn = False

    def points(self, points: Tensor) -> Tensor:
        self._draw_if_due(points)
        size = max(1, ELEMENTS_PER_CHUNK // (self.work_per_move + MAX_INDUCING))
        return torch.cat([self._at(chunk) for chunk in torch.split(points, size)])

    def _at(self, points: Tensor) -> Tensor:
        return with_risks(self._value(points, self.process.at(points)), self._risks, points)

    def _risk_costs(self, points: Tensor) -> Tensor:
        return with_risks(self.process.targets.new_zeros(len(points)), self._risks, points)

    def _draw_if_due(self, points: Tensor) -> None:
        if not self._is_drawn:
            room = MAX_INDUCING - len(self._elite)
            others = points[:: max(1, math.ceil(len(points) / room))].detach().long()
            self._draw(InducingPoints(self.process, torch.cat([self._elite, others])))
            self._is_drawn = True

    def _normals(self, inducing: InducingPoints, count: int) -> Tensor:
        """(a, count)"""
        return inducing.lower.new_tensor(self._rng.standard_normal((len(inducing.points), count)))

    @abstractmethod
    def _draw(self, inducing: InducingPoints) -> None: ...

    @abstractmethod
    def _value(self, points: Tensor, at: Marginals) -> Tensor:
        """(m,) scores of (m, d) points, before the risks."""
