"""Scores candidates: the acquisition value, less a cost for the risk that the trial fails."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from botorch.acquisition.analytic import LogProbabilityOfImprovement
from botorch.models.model import Model
from torch import Tensor

from nextbest.optimize.acquisition.functions import Acquisition, Goal
from nextbest.optimize.spaces.grid import Moves
from nextbest.optimize.spaces.tried import Tried
from nextbest.optimize.surrogates.gp import GaussianProcess

RESOLUTION = 1e-6
"""Scores closer than this are tied, so that rounding decides nothing."""

ELEMENTS_PER_CHUNK = 2**21
SAFE_ODDS = 0.6
COST_OF_RISK = 1e3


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
        self._process = process
        self._goal = goal
        self._safety = safety

    @property
    def rows(self) -> int:
        """How many points the models hold. Scoring a move takes work in proportion."""
        held = len(self._process.factor.points)
        return max(held, len(self._safety.process.factor.points)) if self._safety else held

    @property
    def work_per_point(self) -> int:
        return self.rows * self._process.factor.kernel.work_per_pair

    def add_pending(self, points: Tensor) -> None:
        """Conditions on (m, d) points, whose believed results then have to be beaten too."""
        believed = self._process.add_pending(points)
        self._goal = replace(self._goal, to_beat=self._goal.to_beat.maximum(believed.max()))

    def points(self, points: Tensor) -> Tensor:
        """(m,) scores of (m, d) points."""
        chunks = torch.split(points, max(1, ELEMENTS_PER_CHUNK // self.rows))
        return torch.cat([self._score(lambda process: process, chunk) for chunk in chunks])

    def moves(self, moves: Moves) -> Tensor:
        """(b, k) scores of the moved points."""
        shape = moves.points.shape[:2]
        numbers = torch.arange(shape.numel(), device=moves.points.device)[:, None]
        return self._score(lambda process: process.over(moves), numbers).view(shape)

    def choose(self, candidates: Scored, rng: np.random.Generator) -> Tensor:
        """The (d,) point to suggest."""
        if not (candidates.scores < torch.inf).all():
            raise FloatingPointError("The acquisition function is not finite.")
        best = candidates.best(self._acquisition.shortlist)
        allowed = best.scores > best.scores[0] - COST_OF_RISK / 100
        return self._acquisition.take(self._process, best.points[allowed], rng)

    def _score(self, view: Callable[[GaussianProcess], Model], inputs: Tensor) -> Tensor:
        X = inputs.double()[:, None]
        scores: Tensor = self._acquisition.score(view(self._process), self._goal)(X)
        if self._safety is None:
            return scores
        safety = self._safety
        log_odds: Tensor = LogProbabilityOfImprovement(view(safety.process), safety.threshold)(X)
        # Weighting by the chance of success is not enough. Once the safe region holds little
        # more promise, a large gain at a tiny chance would win every time.
        return scores + log_odds + COST_OF_RISK * (log_odds.exp() - SAFE_ODDS).clamp_max(0)
