"""What a search needs of an acquisition function, whatever models lie behind it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.spaces.grid import Moves
from nextbest.optimize.spaces.tried import Tried

RESOLUTION = 1e-6
"""Scores closer than this are tied, so that rounding decides nothing."""
MIN_GAIN = 1e-3
"""A climb goes on while its score rises by this much."""
ELEMENTS_PER_CHUNK = 2**21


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

    def check_finite(self) -> None:
        if not (self.scores < torch.inf).all():
            raise FloatingPointError("The acquisition function is not finite.")


def rank(scores: Tensor) -> Tensor:
    """Positions along the last dimension, best first. Ties keep their order."""
    return (scores / RESOLUTION).round().argsort(dim=-1, descending=True, stable=True)


class Scorer(ABC):
    """Higher scores are better. `MIN_GAIN` is absolute, so logarithms suit climbs best."""

    shortlist = 1
    """How many of the best candidates a pick looks at."""
    shares_searches = True
    """Whether several points of a large batch may come from one search."""

    @property
    def models(self) -> int:
        """How many judge each point, where the work below is that of the largest alone."""
        return 1

    @property
    @abstractmethod
    def work_per_move(self) -> int:
        """The tensor elements that scoring one move takes."""

    @property
    @abstractmethod
    def work_per_point(self) -> int:
        """The same for a whole point."""

    @property
    @abstractmethod
    def pending_limit(self) -> int:
        """How many pending points it has room for."""

    @abstractmethod
    def add_pending(self, points: Tensor) -> None:
        """Takes (m, d) points to be under evaluation, so that others like them lose worth."""

    @abstractmethod
    def points(self, points: Tensor) -> Tensor:
        """(m,) scores of (m, d) points."""

    def moves(self, moves: Moves) -> Tensor:
        """(b, k) scores of the moved points."""
        return self.points(moves.points.flatten(0, 1)).view(moves.levels.shape)

    def positions(self, positions: Tensor) -> Tensor:
        """(m,) differentiable scores of (m, d) positions between levels."""
        raise NotImplementedError(f"{type(self).__name__} scores whole levels only.")

    def renew(self, elite: Tensor, rng: np.random.Generator) -> None:  # noqa: B027
        """Called before each search, for whatever a scorer draws at random."""

    def pool(self, candidates: Scored, picks: int, repeats: bool, rescored: int) -> "Pool":
        """After a pick, it can afford to score `rescored` points again."""
        return Pool(self, candidates, picks, repeats, rescored)


class DifferentiableScorer(Scorer):
    """Has one formula for points, moves and positions, as a Gaussian process does."""

    elements_per_chunk = ELEMENTS_PER_CHUNK

    @abstractmethod
    def _at(self, where: Tensor | Moves) -> Tensor:
        """(m,) scores, those of moves flattened."""

    def points(self, points: Tensor) -> Tensor:
        chunks = torch.split(points, max(1, self.elements_per_chunk // self.work_per_move))
        return torch.cat([self._at(chunk) for chunk in chunks])

    def moves(self, moves: Moves) -> Tensor:
        return self._at(moves).view(moves.levels.shape)

    def positions(self, positions: Tensor) -> Tensor:
        return self._at(positions)


class Pool:
    """Several picks from one search's candidates, each made as if the earlier ones were pending."""

    def __init__(
        self, scorer: Scorer, candidates: Scored, picks: int, repeats: bool, rescored: int
    ) -> None:
        self._scorer = scorer
        self._candidates = candidates
        self._rescored = rescored
        self._stale = Scored(candidates.points[:0], candidates.scores[:0])
        """Those that have not been scored since the last pick."""
        self._picks = picks if repeats else min(picks, len(candidates))
        self._repeats = repeats
        self._picked: list[Tensor] = []

    @property
    def is_spent(self) -> bool:
        return len(self._picked) >= self._picks

    def pick(self, rng: np.random.Generator) -> Tensor:
        """The (d,) point to suggest next."""
        self._candidates.check_finite()
        place = self._choose(rng)
        self._picked.append(self._candidates.points[place])
        if not self.is_spent:
            self._rescore_after(place)
        return self._picked[-1]

    def flush(self) -> None:
        """Tells the scorer of the picks that it doesn't know yet."""
        self._scorer.add_pending(self._picked[-1][None])

    def _choose(self, rng: np.random.Generator) -> int:
        return int(rank(self._candidates.scores)[0])

    def _rescore_after(self, place: int) -> None:
        """Pending points mostly lower scores, so those that were highest are scored again."""
        left = self._candidates
        self._scorer.add_pending(left.points[place, None])
        if not self._repeats:
            left = left[torch.arange(len(left), device=left.points.device) != place]
        left = Scored.join(left, self._stale)
        order = rank(left.scores)
        points = left.points[order[: self._rescored].sort().values]
        self._stale = left[order[self._rescored :]]
        self._candidates = Scored(points, self._scorer.points(points))
