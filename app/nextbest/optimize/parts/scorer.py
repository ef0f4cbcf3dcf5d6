"""Thompson sampling on tables: a point's score is what it gains under one random draw of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.risk import Risk, with_risks
from nextbest.optimize.acquisition.scorer import Scorer
from nextbest.optimize.parts.total import Total

DRAW_SCALE = 1.1
"""A draw's spread, against the posterior's. It fades as the posterior narrows."""
EXPLOIT_EVERY = 5
"""Among hundreds of axes a draw always errs in some, so no result would show what has been
learnt. Every so often, then, the mean itself is climbed."""
INCUMBENT_BONUS = 0.7
"""Exploiting favours the best point's levels by so many standard deviations. That it is the best
is evidence too, and of many changes that just seem to gain, most lose."""
MAX_PENDING = 256
HEAD_START_IN_SDS = 1e3
"""Until a result keeps the bounds, every gain is raised by this, so that the risks decide."""


class DrawScorer(Scorer):
    """Draws are independent, which spreads a batch out by itself."""

    shares_searches = False

    def __init__(
        self, total: Total, risks: Sequence[Risk], step: int, pending: int, has_eligible: bool
    ) -> None:
        """`step` counts the points that the search has chosen before."""
        self.risks, self.tables = risks, total.mean
        self._total, self._basis = total, total.mean.basis
        self._typical_sd = total.roots[self._basis.free].square().sum((1, 2)).mean().sqrt()
        self._head_start = 0 if has_eligible else HEAD_START_IN_SDS
        # Trials that are out together would all climb the same mean.
        self._until_exploit = -step % max(EXPLOIT_EVERY, pending + 1)

    @property
    def work_per_move(self) -> int:
        return self._basis.rank

    @property
    def work_per_point(self) -> int:
        return self.tables.slots.numel()

    @property
    def pending_limit(self) -> int:
        return min([MAX_PENDING, *(risk.process.pending_limit for risk in self.risks)])

    def add_pending(self, points: Tensor) -> None:
        for risk in self.risks:
            risk.add_pending(points)

    def renew(self, elite: Tensor, rng: np.random.Generator) -> None:
        self._to_beat = self._basis.widen(elite[0])
        mean, roots = self._total.mean, self._total.roots
        if self._until_exploit:
            draw = rng.standard_normal((*roots.shape[:2], 1))
            deviations = DRAW_SCALE * self._basis.space.tensor(draw)
        else:
            towards_best = roots.mT @ self._basis(self._to_beat)[..., None]
            deviations = INCUMBENT_BONUS * torch.nn.functional.normalize(towards_best, eps=1e-300)
        self.tables = replace(mean, effects=mean.effects + (roots @ deviations)[..., 0])
        self._until_exploit -= 1

    def points(self, points: Tensor) -> Tensor:
        """Like the logarithm of the gain over the best result, but finite for a loss."""
        gains = self.tables.gains(self._basis.widen(points), self._to_beat)
        return (gains / self._typical_sd + self._head_start).asinh() + self.costs(points)

    def costs(self, points: Tensor) -> Tensor:
        """(m,) of the risks of (m, d) points."""
        return with_risks(points.new_zeros(len(points), dtype=torch.float64), self.risks, points)
