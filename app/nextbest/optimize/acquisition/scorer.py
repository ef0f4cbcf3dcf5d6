"""Scores candidates: the acquisition value, less a cost for the risk that the trial fails."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import torch
from botorch.acquisition.analytic import LogProbabilityOfImprovement
from torch import Tensor

from nextbest.optimize.acquisition.functions import Acquisition, Goal
from nextbest.optimize.spaces.grid import Moves
from nextbest.optimize.spaces.tried import Tried
from nextbest.optimize.surrogates.gp import GaussianProcess, Marginals
from nextbest.optimize.surrogates.posterior import GivenMoments

RESOLUTION = 1e-6
"""Scores closer than this are tied, so that rounding decides nothing."""

ELEMENTS_PER_CHUNK = 2**21
SAFE_ODDS = 0.6
COST_OF_RISK = 1e3

Where = TypeVar("Where", Tensor, Moves)


@dataclass(frozen=True)
class Safety:
    """A model of which trials succeed: those where it is over `threshold`."""

    process: GaussianProcess
    threshold: Tensor


@dataclass(frozen=True)
class Scored:
    points: Tensor
    """(m, d)"""
    scores: Tensor
    """(m,) minus infinity where a point must not be suggested."""

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: Tensor) -> "Scored":
        return Scored(self.points[rows], self.scores[rows])

    @staticmethod
    def join(*parts: "Scored") -> "Scored":
        return Scored(torch.cat([p.points for p in parts]), torch.cat([p.scores for p in parts]))

    def best(self, count: int) -> "Scored":
        return self[rank(self.scores)[:count]]

    def untried(self, tried: Tried) -> "Scored":
        return self[tried.first_untried(self.points)]


def rank(scores: Tensor) -> Tensor:
    """Positions along the last dimension, best first. Ties keep their order."""
    return (scores / RESOLUTION).round().argsort(dim=-1, descending=True, stable=True)


class Scorer:
    def __init__(
        self, acquisition: Acquisition, process: GaussianProcess, goal: Goal, safety: Safety | None
    ) -> None:
        self._acquisition = acquisition
        self.process = process
        self._goal = goal
        self._safety = safety
        self._moments = GivenMoments()
        self._score = acquisition.score(self._moments, goal)

    @property
    def rows(self) -> int:
        """How many points the models hold. Scoring a move takes work in proportion."""
        held = len(self.process.factor.points)
        return max(held, len(self._safety.process.factor.points)) if self._safety else held

    @property
    def shortlist(self) -> int:
        return self._acquisition.shortlist

    @property
    def work_per_point(self) -> int:
        return self.rows * self.process.factor.kernel.work_per_pair

    def add_pending(self, points: Tensor) -> None:
        """Conditions on (m, d) points, whose believed results then have to be beaten too."""
        self.expect(self.process.add_pending(points).max())

    def expect(self, result: Tensor) -> None:
        """Raises the result to beat to this one, if it is higher."""
        if result > self._goal.to_beat:
            self._goal = replace(self._goal, to_beat=result)
            self._score = self._acquisition.score(self._moments, self._goal)

    def points(self, points: Tensor) -> Tensor:
        """(m,) scores of (m, d) points."""
        chunks = torch.split(points, max(1, ELEMENTS_PER_CHUNK // self.rows))
        return torch.cat([self._at(GaussianProcess.at_points, chunk) for chunk in chunks])

    def moves(self, moves: Moves) -> Tensor:
        """(b, k) scores of the moved points."""
        return self._at(GaussianProcess.at_moves, moves).view(moves.levels.shape)

    def positions(self, positions: Tensor) -> Tensor:
        """(m,) differentiable scores of (m, d) positions between levels."""
        return self._at(GaussianProcess.at_positions, positions)

    def promise(self, mean: Tensor, variance: Tensor) -> Tensor:
        """(m,) acquisition values of (m,) moments of the objective."""
        scores: Tensor = self._score(_as_input(mean, self._goal.boldness**2 * variance))
        return scores

    def choose(self, candidates: Scored, rng: np.random.Generator) -> int:
        """The position of the candidate to suggest."""
        if not (candidates.scores < torch.inf).all():
            raise FloatingPointError("The acquisition function is not finite.")
        best = rank(candidates.scores)[: self._acquisition.shortlist]
        scores = candidates.scores[best]
        allowed = best[scores > scores[0] - COST_OF_RISK / 100]
        return int(allowed[self._acquisition.take(self.process, candidates.points[allowed], rng)])

    def _at(self, marginals: Callable[[GaussianProcess, Where], Marginals], where: Where) -> Tensor:
        objective = marginals(self.process, where)
        scores = self.promise(objective.mean, objective.variance)
        if self._safety is None:
            return scores
        success = marginals(self._safety.process, where)
        safe = LogProbabilityOfImprovement(self._moments, self._safety.threshold)
        log_odds: Tensor = safe(_as_input(success.mean, success.variance))
        # Weighting by the chance of success is not enough. Once the safe region holds little
        # more promise, a large gain at a tiny chance would win every time.
        return scores + log_odds + COST_OF_RISK * (log_odds.exp() - SAFE_ODDS).clamp_max(0)


def _as_input(mean: Tensor, variance: Tensor) -> Tensor:
    """(m, 1, 2) for `GivenMoments`."""
    return torch.stack([mean, variance], 1)[:, None]
