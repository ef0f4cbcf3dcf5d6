"""Several picks from one search's candidates, each made as if the earlier ones were pending."""

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.scorer import Scored, Scorer
from nextbest.optimize.surrogates.factor import JITTER


class Pool:
    """A pick changes the covariance of the m candidates by rank one, so it costs one kernel row."""

    def __init__(self, scorer: Scorer, candidates: Scored, picks: int, repeats: bool) -> None:
        self.picked: list[Tensor] = []
        self._scorer = scorer
        self._points, self._scores = candidates.points, candidates.scores
        self._picks = picks if repeats else min(picks, len(candidates))
        self._repeats = repeats
        at = scorer.process.at_points(self._points)
        self._mean, self._variance = at.mean, at.variance
        self._whitened = at.whitened
        """(N, m) by the model's points."""
        self._updates = at.mean.new_zeros(self._picks - 1, len(candidates))
        """The further rows of `_whitened`, one for each pick."""
        if self._picks > 1:
            self._rest = self._scores - scorer.promise(self._mean, self._variance)
            """(m,) the part of each score that no pick changes: the cost of its risk."""

    @property
    def is_spent(self) -> bool:
        return len(self.picked) >= self._picks

    def pick(self, rng: np.random.Generator) -> tuple[Tensor, float, float]:
        """The (d,) point to suggest next, with its posterior mean and standard deviation."""
        place = self._scorer.choose(Scored(self._points, self._scores), rng)
        point, mean, variance = self._points[place], self._mean[place], self._variance[place]
        self.picked.append(point)
        if not self.is_spent:
            self._condition_on(place)
        return point, float(mean), float(variance.sqrt())

    def _condition_on(self, place: int) -> None:
        scorer, kernel = self._scorer, self._scorer.process.factor.kernel
        prior = kernel.between(self._points[place, None], self._points)[0]
        explained = sum(rows[:, place] @ rows for rows in (self._whitened, self._updates))
        spread = self._variance[place] + kernel.noise + JITTER * prior[place]
        update = self._updates[len(self.picked) - 1] = (prior - explained) / spread.sqrt()
        self._variance = (self._variance - update.square()).clamp_min(0)
        if not self._repeats:
            self._rest[place] = -torch.inf
        scorer.expect(self._mean[place])
        self._scores = scorer.promise(self._mean, self._variance) + self._rest
