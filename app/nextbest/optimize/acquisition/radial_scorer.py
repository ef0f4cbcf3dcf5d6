"""Scores by a radial-basis network's prediction alone, less the costs of the risks."""

from collections.abc import Sequence

import torch
from torch import Tensor

from nextbest.optimize.acquisition.risk import Risk, with_risks
from nextbest.optimize.acquisition.scorer import Pool, Scored, Scorer
from nextbest.optimize.spaces.orders import Shuffles
from nextbest.optimize.surrogates.radial_basis import MAX_CENTRES, RadialBasis

COST_OF_REPEAT = 1e6
"""The network has no doubt to resolve, so even under noise it would ask for its peak for ever."""


class RadialScorer(Scorer):
    def __init__(self, network: RadialBasis, risks: Sequence[Risk]) -> None:
        self._network, self._risks = network, risks
        self._pending = network.centres[:0]

    @property
    def work_per_move(self) -> int:
        return len(self._network.centres)

    @property
    def work_per_point(self) -> int:
        factors = [risk.process.factor for risk in self._risks]
        risks = sum(len(factor.points) * factor.kernel.work_per_pair for factor in factors)
        return self.work_per_move * self._network.distance.work_per_pair + risks

    @property
    def pending_limit(self) -> int:
        return MAX_CENTRES

    def add_pending(self, points: Tensor) -> None:
        """They are not repeated. Points near them lose nothing."""
        self._pending = torch.cat([self._pending, points])[-MAX_CENTRES:]

    def points(self, points: Tensor) -> Tensor:
        scores = self._score(self._network.distance.between(points, self._network.centres))
        if len(self._pending):
            nearest = torch.cdist(points.double(), self._pending.double(), p=0).amin(1)
            scores = scores - COST_OF_REPEAT * (nearest == 0)
        return with_risks(scores, self._risks, points)

    def pool(self, candidates: Scored, picks: int, repeats: bool, rescored: int) -> Pool:
        """A pick changes no score but its own, so the next one is among the best two."""
        return Pool(self, candidates, picks, repeats, 2)

    def swaps(self, bases: Tensor, swaps: Shuffles) -> Tensor:
        """(b, k) scores of each swap of each of (b, d) bases, by the network alone."""
        return self._score(self._network.distance.after_swaps(bases, swaps, self._network.centres))

    def _score(self, distances: Tensor) -> Tensor:
        return self._network.at(distances) - COST_OF_REPEAT * (distances.amin(-1) == 0)
