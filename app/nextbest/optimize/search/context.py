"""What a search knows when it looks for one point."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from torch import Tensor

from nextbest.optimize.acquisition.scorer import Scored, Scorer
from nextbest.optimize.spaces.tried import Tried

MIN_CANDIDATES = 8
MAX_CANDIDATES = 2**14
MAX_LEVELS = 2**21


@dataclass(frozen=True)
class Context:
    scorer: Scorer
    tried: Tried
    elite: Tensor
    """(best_k, d) the best different points so far, best first; fewer if there aren't so many."""
    current: Tensor
    """(d,) the last point that the search chose; before there is one, the best."""
    step: int
    """How many points the search has chosen."""
    work: int
    """The tensor elements that a thorough search may compute. Large batches get less."""
    rng: np.random.Generator
    picks: int = 1
    """How many points will be chosen from the candidates."""
    pending: Sequence[Tensor] = ()
    """(d,) points under evaluation, this request's earlier picks included."""

    def affordable(self, work: int, work_each: int) -> int:
        """How many candidates fit into `work`, and into memory."""
        most = min(MAX_CANDIDATES, MAX_LEVELS // len(self.current), work // work_each)
        return max(MIN_CANDIDATES, most)

    def score(self, points: Tensor) -> Scored:
        return Scored(points, self.scorer.points(points))


class Search(Protocol):
    def __call__(self, context: Context) -> Scored:
        """One or more different untried candidates, with their scores."""
