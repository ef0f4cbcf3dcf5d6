"""The joint posterior at a few hundred points, from which whole functions can be drawn.

It needs nothing of the kernel but its covariances, so it serves every kind of space.
Shapes: a anchors, m points, N points that the process is conditioned on.
"""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition import functions
from nextbest.optimize.acquisition.functions import Acquisition, Goal
from nextbest.optimize.acquisition.gp_scorer import ELEMENTS_PER_CHUNK, GpScorer
from nextbest.optimize.acquisition.risk import Risk
from nextbest.optimize.acquisition.scorer import Pool, Scored, Scorer
from nextbest.optimize.spaces.grid import Moves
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


class SamplingScorer(GpScorer):
    """Draws anew for each search and after each pending point.

    The anchors are the elite and the first points to be scored after that. So they are where the
    search looks, and keep the study's rules.
    """

    shares_searches = False

    def __init__(self, process: GaussianProcess, goal: Goal, risks: Sequence[Risk]) -> None:
        super().__init__(Acquisition(functions.expected_improvement), process, goal, risks)
        self._is_drawn = False

    @property
    def work_per_point(self) -> int:
        return super().work_per_point + MAX_INDUCING * self.process.factor.kernel.work_per_pair

    def renew(self, elite: Tensor, rng: np.random.Generator) -> None:
        self._elite, self._rng, self._is_drawn = elite[: MAX_INDUCING // 16], rng, False

    def add_pending(self, points: Tensor) -> None:
        super().add_pending(points)
        self._is_drawn = False

    def points(self, points: Tensor) -> Tensor:
        self._draw_if_due(points)
        chunks = torch.split(
            points, max(1, ELEMENTS_PER_CHUNK // (self.work_per_move + MAX_INDUCING))
        )
        return torch.cat([self._value(c, self.process.at(c)) + self.risk(c) for c in chunks])

    def moves(self, moves: Moves) -> Tensor:
        return Scorer.moves(self, moves)

    def pool(self, candidates: Scored, picks: int, repeats: bool) -> Pool:
        return Pool(self, candidates, picks, repeats)

    def risk(self, points: Tensor) -> Tensor:
        """(m,) the costs of the risks at (m, d) points or positions."""
        total = self.process.targets.new_zeros(len(points))
        for risk in self.risks:
            total = total + risk.cost(risk.process.at(points))
        return total

    def _draw_if_due(self, points: Tensor) -> None:
        if not self._is_drawn:
            room = MAX_INDUCING - len(self._elite)
            others = points[:: max(1, -(-len(points) // room))].detach().long()
            self._draw(InducingPoints(self.process, torch.cat([self._elite, others])))
            self._is_drawn = True

    def _normals(self, anchors: InducingPoints, count: int) -> Tensor:
        """(a, count)"""
        return anchors.lower.new_tensor(self._rng.standard_normal((len(anchors.points), count)))

    @abstractmethod
    def _draw(self, anchors: InducingPoints) -> None: ...

    @abstractmethod
    def _value(self, points: Tensor, at: Marginals) -> Tensor:
        """(m,) scores of (m, d) points, before the risks."""
