"""Scores by the mean and variance of one Gaussian process, less the costs of the risks."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.functions import Acquisition, Goal
from nextbest.optimize.acquisition.risk import (
    COST_OF_RISK,
    BoundRisk,
    Risk,
    add_pending_to,
    most_rows,
    tempered,
    with_risks,
)
from nextbest.optimize.acquisition.scorer import DifferentiableScorer, Pool, Scored, rank
from nextbest.optimize.spaces.grid import Moves
from nextbest.optimize.surrogates.factor import JITTER
from nextbest.optimize.surrogates.gp import GaussianProcess
from nextbest.optimize.surrogates.posterior import GivenMoments

MAX_SHORTFALL = COST_OF_RISK / 100
"""A candidate that scores this far under the best is too risky for a shortlist."""


class GpScorer(DifferentiableScorer):
    def __init__(
        self, acquisition: Acquisition, process: GaussianProcess, goal: Goal, risks: Sequence[Risk]
    ) -> None:
        self.acquisition = acquisition
        self.shortlist = acquisition.shortlist
        self.process = process
        self.risks = risks
        self._goal = goal
        self._moments = GivenMoments()
        self._score = acquisition.score(self._moments, goal)

    @property
    def models(self) -> int:
        return 1 + len(self.risks)

    @property
    def work_per_move(self) -> int:
        return most_rows([self.process], self.risks)

    @property
    def work_per_point(self) -> int:
        return self.work_per_move * self.process.factor.kernel.work_per_pair

    @property
    def pending_limit(self) -> int:
        return self.process.pending_limit

    def add_pending(self, points: Tensor) -> None:
        """Their believed results then have to be beaten too."""
        believed = self.process.add_pending(points)
        counts = add_pending_to(self.risks, points, [self.process])
        self.raise_goal(believed.masked_fill(~counts, -torch.inf).max())

    def raise_goal(self, result: Tensor) -> None:
        """Raises the result to beat to this one, if it is higher."""
        if result > self._goal.to_beat:
            self._goal = replace(self._goal, to_beat=result)
            self._score = self.acquisition.score(self._moments, self._goal)

    def of_moments(self, mean: Tensor, variance: Tensor) -> Tensor:
        """(m,) acquisition values of (m,) moments of the objective."""
        moments = torch.stack([mean, self._goal.widened(variance)], 1)
        scores: Tensor = self._score(moments[:, None])
        return scores

    def pool(self, candidates: Scored, picks: int, repeats: bool, rescored: int) -> Pool:
        return GpPool(self, candidates, picks, repeats)

    def _at(self, where: Tensor | Moves) -> Tensor:
        objective = self.process.at(where)
        return with_risks(self.of_moments(objective.mean, objective.variance), self.risks, where)


class GpPool(Pool):
    """A pick changes the covariance of the m candidates by rank one, so it costs one kernel row."""

    _scorer: GpScorer

    def __init__(self, scorer: GpScorer, candidates: Scored, picks: int, repeats: bool) -> None:
        super().__init__(scorer, candidates, picks, repeats, len(candidates))
        if self._picks == 1:
            return
        at = scorer.process.at(candidates.points)
        self._mean, self._variance = at.mean, at.variance
        self._whitened = at.whitened
        """(N, m) by the model's points."""
        self._updates = at.mean.new_zeros(self._picks - 1, len(candidates))
        """The further rows of `_whitened`, one for each pick."""
        self._risk_costs = candidates.scores - self._worths()
        """(m,) the part of each score that no pick changes."""
        self._has_bounds = any(isinstance(risk, BoundRisk) for risk in scorer.risks)

    def flush(self) -> None:
        self._scorer.add_pending(torch.stack(self._picked))

    def _choose(self, rng: np.random.Generator) -> int:
        scorer, candidates = self._scorer, self._candidates
        best = rank(candidates.scores)[: scorer.shortlist]
        scores = candidates.scores[best]
        shortlist = best[scores >= scores[0] - MAX_SHORTFALL]
        taken = scorer.acquisition.take(scorer.process, candidates.points[shortlist], rng)
        return int(shortlist[taken])

    def _rescore_after(self, place: int) -> None:
        scorer, points = self._scorer, self._candidates.points
        kernel = scorer.process.factor.kernel
        prior = kernel.between(points[place, None], points)[0]
        explained = sum(rows[:, place] @ rows for rows in (self._whitened, self._updates))
        spread = self._variance[place] + kernel.noise + JITTER * prior[place]
        update = self._updates[len(self._picked) - 1] = (prior - explained) / spread.sqrt()
        self._variance = (self._variance - update.square()).clamp_min(0)
        if not self._has_bounds or self._risk_costs[place] > math.log(0.5):
            scorer.raise_goal(self._mean[place])
        if not self._repeats:
            self._risk_costs[place] = -torch.inf
        self._candidates = Scored(points, self._worths() + self._risk_costs)

    def _worths(self) -> Tensor:
        return tempered(self._scorer.of_moments(self._mean, self._variance), self._scorer.risks)
