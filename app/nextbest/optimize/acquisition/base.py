"""What an acquisition function offers a search, and what a search is given.

Shapes: m points, b bases with k moves each, d axes.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import RESOLUTION
from nextbest.optimize.budget import (
    ELEMENTS_PER_CHUNK,
    MAX_CANDIDATES,
    MIN_CANDIDATES,
    WORK_PER_SEARCH,
    rows_per_chunk,
)
from nextbest.optimize.models.warp import FAR
from nextbest.optimize.space.designs import Purpose, stream
from nextbest.optimize.space.grid import Moves, Where
from nextbest.optimize.space.tried import Tried

if TYPE_CHECKING:
    from nextbest.optimize.models.model_list import ModelList

MIN_GAIN = 1e-3
"""A climb goes on while its score rises by this much."""


@dataclass(frozen=True)
class Scored:
    points: Tensor
    """(m, d)"""
    scores: Tensor
    """(m,) minus infinity where a point must not be suggested."""

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: Tensor) -> Scored:
        return Scored(self.points[rows], self.scores[rows])

    @staticmethod
    def join(*parts: Scored) -> Scored:
        return Scored(torch.cat([p.points for p in parts]), torch.cat([p.scores for p in parts]))

    def best(self, count: int) -> Scored:
        return self[rank(self.scores)[:count]]

    def untried(self, tried: Tried) -> Scored:
        return self[tried.first_untried(self.points)]

    def check_finite(self) -> None:
        if not (self.scores < torch.inf).all():
            raise FloatingPointError("The acquisition function is not finite.")


def rank(scores: Tensor) -> Tensor:
    """Positions along the last dimension, best first. Ties keep their order."""
    return (scores / RESOLUTION).round().argsort(dim=-1, descending=True, stable=True)


class Acquisition(ABC):
    """Higher scores are better. `MIN_GAIN` is absolute, so logarithms suit climbs best."""

    shortlist = 1
    """How many of the best candidates a pick looks at."""
    shares_searches = True
    """Whether several points of a large batch may come from one search."""
    work_besides_scores = 0
    """What one search takes, however few points it scores."""
    is_differentiable = True

    def __init__(self, models: ModelList) -> None:
        self.models = models

    @abstractmethod
    def value(self, where: Where) -> Tensor:
        """(m,) what trials there are worth, should they be feasible."""

    def score(self, where: Where) -> Tensor:
        """(m,) the same, weighted by the probability that they are."""
        if not self.models.feasibility:
            return self.value(where)
        return self.models.tempered(self.value(where)) + self.log_feasibility(where)

    def log_feasibility(self, where: Where) -> Tensor:
        return self.models.log_feasibility(where)

    def points(self, points: Tensor) -> Tensor:
        """`score`, in bounded memory."""
        chunks = torch.split(points, rows_per_chunk(self.work_per_move, ELEMENTS_PER_CHUNK // 2))
        return torch.cat([self.score(chunk) for chunk in chunks])

    def moves(self, moves: Moves) -> Tensor:
        """(b, k)"""
        return self.score(moves).view(moves.levels.shape)

    @property
    def work_per_move(self) -> int:
        """The tensor elements that scoring one move takes, in the largest of the models."""
        return max(model.work_per_move for model in self.models.in_use)

    @property
    def work_per_point(self) -> int:
        """As many times that as a whole point takes in the models."""
        moves, points = zip(
            *((m.work_per_move, m.work_per_point) for m in self.models.in_use), strict=True
        )
        return int(max(points) * self.work_per_move // max(moves))

    @property
    def pending_limit(self) -> int:
        return min(model.pending_limit for model in self.models.in_use)

    def add_pending(self, points: Tensor) -> None:
        """Takes (m, d) points to be under evaluation, so that others like them lose worth."""
        fantasies, counts = self.models.add_pending(points)
        self.expect(points[counts], fantasies[counts])

    def expect(self, points: Tensor, fantasies: Tensor) -> None:  # noqa: B027
        """Takes note of pending points that will be feasible, and their (m, objectives) results."""

    def settle_for(self, points: Tensor) -> None:  # noqa: B027
        """In a slice, what counts is a gain over these (m, d) points of its own. Against the best
        of the whole space, a poor slice would only be worth a trial where least is known."""

    def scout(self) -> None:  # noqa: B027
        """From now on its picks are only to teach. None needs to be a good or a safe result."""

    @property
    def margin(self) -> float:
        """What an improvement must exceed: `xi`, as a target."""
        models = self.models
        transform, xi = models.objectives[0].transform, models.problem.options.xi
        return min(transform.distance(xi, models.tasks.weights), FAR)

    def starts(self, count: int) -> Tensor:
        return self.models.starts(count)

    def take_turn(self) -> None:  # noqa: B027
        """Comes before each search for a trial, which need not all have the same aim."""

    def maximize(self, search: Search, context: Context) -> Scored:
        """Runs one search. Whatever it draws at random for that, it draws here.

        An earlier study's best points are candidates, and starts too while the models favour them.
        """
        models, starts, tried = self.models, context.starts, context.tried
        if not len(models.source_settings):
            return search(context)
        theirs = models.tasks.join(models.source_settings, models.tasks.of(starts[:1]))
        theirs = tried.region.repair(theirs, context.rng)
        others = torch.unique(torch.cat([starts[1:], theirs]), dim=0)
        means = torch.stack([each.model.mean(others) for each in models.objectives]).sum(0)
        count = max(2, models.problem.options.best_k) * len(models.objectives)
        starts = torch.cat([starts[:1], others[rank(means)]])[:count]
        found = search(replace(context, starts=starts))
        return Scored.join(found, context.score(theirs)).untried(tried)

    def pool(self, candidates: Scored, picks: int, rescored: int) -> Pool:
        """After a pick, it can afford to score `rescored` points again."""
        return Pool(self, candidates, picks, rescored)


@dataclass(frozen=True)
class Context:
    """What a search knows when it looks for one point."""

    acquisition: Acquisition
    tried: Tried
    starts: Tensor
    """(best_k, d) the best different points so far, best first; fewer if there aren't so many."""
    current: Tensor
    """(d,) the last point that the search chose; before there is one, the best."""
    rng: np.random.Generator
    step: int = 0
    """How many points the search has chosen."""
    work: int = WORK_PER_SEARCH
    """The tensor elements that it may compute. Large batches get less."""
    picks: int = 1
    """How many points will be chosen from the candidates."""
    pending: Sequence[Tensor] = ()
    """(d,) points under evaluation, this request's earlier picks included."""

    @classmethod
    def of_next_ask(cls, acquisition: Acquisition, tried: Tried, drawn: int) -> Self:
        data, problem = acquisition.models.data, acquisition.models.problem
        starts = acquisition.starts(problem.options.best_k)
        rng = stream(problem.seed, Purpose.SUGGESTION, drawn)
        current = torch.cat([data.points(data.searched[-1:]), starts])[0]
        return cls(acquisition, tried, starts, current, rng, len(data.searched))

    def in_slice(self, pending: Sequence[Tensor]) -> Self:
        """For a region with fixed values. Its own best results are starts, beside the others' moved
        into it, and the acquisition function settles for them."""
        models, region = self.acquisition.models, self.tried.region
        data, count = models.data, models.problem.options.best_k
        is_own = region.allows_rows(data.history.points[data.results])
        own = data.best_of(data.results[is_own], models.targets[is_own].sum(1), count)
        moved = region.repair(torch.cat([self.starts, models.starts(count)]), self.rng)
        points = torch.unique(torch.cat([data.points(own), moved]), dim=0)
        if (is_inside := region.allows(points)).any():
            points = points[is_inside]
        is_likely = models.log_feasibility(points) > math.log(0.5)
        if is_likely.any():
            points = points[is_likely]
        means = torch.stack([each.model.mean(points) for each in models.objectives]).sum(0)
        starts = points[rank(means)[:count]]
        settled = torch.cat([points, *(each[None] for each in pending)])
        self.acquisition.settle_for(torch.cat([starts, settled[region.allows(settled)]]))
        return replace(self, starts=starts, current=starts[0])

    def affordable(self, work: int, work_each: int) -> int:
        """How many candidates fit into `work`, and into memory."""
        most = min(MAX_CANDIDATES, ELEMENTS_PER_CHUNK // len(self.current))
        return max(MIN_CANDIDATES, min(most, work // work_each))

    def score(self, points: Tensor) -> Scored:
        return Scored(points, self.acquisition.points(points))

    def maximize(self, search: Search) -> Scored:
        found = self.acquisition.maximize(search, self)
        found.check_finite()
        return found


class Search(Protocol):
    """An acquisition optimiser. It is built once for a study, from its space and problem."""

    def __call__(self, context: Context) -> Scored:
        """One or more different untried candidates, with their scores."""


class Pool:
    """Several picks from one search's candidates, each made as if the earlier ones were pending."""

    def __init__(
        self, acquisition: Acquisition, candidates: Scored, picks: int, rescored: int
    ) -> None:
        self._acquisition = acquisition
        self._candidates = candidates
        self._rescored = rescored
        self._stale = Scored(candidates.points[:0], candidates.scores[:0])
        """Those that have not been scored since the last pick."""
        self._repeats = acquisition.models.problem.noisy
        self._picks = picks if self._repeats else min(picks, len(candidates))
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
        """Tells the acquisition of the picks that it doesn't know yet."""
        self._acquisition.add_pending(self._picked[-1][None])

    def _choose(self, rng: np.random.Generator) -> int:
        return int(rank(self._candidates.scores)[0])

    def _rescore_after(self, place: int) -> None:
        """Pending points mostly lower scores, so those that were highest are scored again."""
        left = self._candidates
        self._acquisition.add_pending(left.points[place, None])
        if not self._repeats:
            left = left[torch.arange(len(left), device=left.points.device) != place]
        left = Scored.join(left, self._stale)
        order = rank(left.scores)
        points = left.points[order[: self._rescored].sort().values]
        self._stale = left[order[self._rescored :]]
        self._candidates = Scored(points, self._acquisition.points(points))
