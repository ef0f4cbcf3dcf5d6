"""What a result on one task is worth to all of them (Pearce).

REVI and `kg` are one formula: the knowledge gradients of the blends, weighted and added.
Shapes: G blends, k settings of each, m candidates, d axes of a setting.
"""

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.knowledge_gradient import (
    NOTHING,
    log_expected_excess,
    log_knowledge_gradient,
)
from nextbest.optimize.acquisition.risk import tempered
from nextbest.optimize.acquisition.scorer import ELEMENTS_PER_CHUNK, DifferentiableScorer, rank
from nextbest.optimize.spaces.grid import Moves, at_most
from nextbest.optimize.tasks.peaks import Peaks

MIN_RIVALS, MAX_RIVALS, RIVALS_IN_ALL = 4, 48, 120
MIN_JUDGED, MAX_RISK_ROWS = 2, 2**15
"""A candidate's risks are judged on every task, or on a sample that takes so many covariances."""
WORK_OF_RENEWALS = 2**28
"""Once a batch has spent it, its later searches keep the peaks and rivals that they have."""
TINY = 1e-12


class KnowledgeScorer(DifferentiableScorer):
    """A blend's finite set is its peak, its *rivals* and the candidate's own setting. The rivals
    are the peak's neighbours and the tried settings that are most likely to overtake it."""

    elements_per_chunk = ELEMENTS_PER_CHUNK // 4

    def __init__(self, peaks: Peaks, shares: Tensor, starts: Tensor) -> None:
        """`shares` (G,) weigh the blends. Their peaks are sought from the (s, d) `starts`."""
        self._peaks, self._blends, self._process = peaks, peaks.blends, peaks.blends.process
        self._log_shares, self._starts = shares.log(), starts
        self._rivals = min(MAX_RIVALS, max(MIN_RIVALS, RIVALS_IN_ALL // len(shares)))
        self.leaders = starts[:1].expand(len(shares), 1, -1)
        """(G, k, d) each blend's peak and its best tried settings, once `renew` has found them."""
        self._watched = self._blends.watch(self.leaders)
        self._renewals = max(1, WORK_OF_RENEWALS // peaks.work_per_search)
        self._tasks = self._blends.weights.any(0).nonzero()[:, 0]
        self._judged = self._tasks[: max(MIN_JUDGED, MAX_RISK_ROWS // max(1, peaks.risk_rows))]

    @property
    def work_per_move(self) -> int:
        lines = len(self._blends) * (self._rivals + 2)
        return len(self._process.factor.points) + lines + len(self._judged) * self._peaks.risk_rows

    @property
    def work_per_point(self) -> int:
        return self.work_per_move * self._blends.kernel.work_per_pair

    @property
    def pending_limit(self) -> int:
        return self._process.pending_limit

    def add_pending(self, points: Tensor) -> None:
        self._process.add_pending(points)
        for risk in self._peaks.risks:
            risk.add_pending(points)
        self._watched = self._blends.updated(self._watched)

    def renew(self, elite: Tensor, rng: np.random.Generator) -> None:
        sample = at_most(len(self._judged), len(self._tasks), rng)
        self._judged = self._tasks[self._tasks.new_tensor(sample)]
        if self._renewals:
            self._renewals -= 1
            self.leaders = self._peaks.find(self._starts, rng)
            self._watched = self._blends.watch(self._contenders(rng))

    def _contenders(self, rng: np.random.Generator) -> Tensor:
        """(G, k, d) each peak and its rivals. Where those are too few, the peak stands in."""
        tops = self.leaders[:, :1]
        settings = torch.cat([self.leaders, self._peaks.around(tops[:, 0], rng)[0]], 1)
        settings = torch.where(self._peaks.qualify(settings)[..., None], settings, tops)
        watched = self._blends.watch(settings)
        gaps, sds = watched.means - watched.means[:, :1], self._blends.gap_variances(watched).sqrt()
        threats = log_expected_excess(gaps, sds).masked_fill((settings == tops).all(2), NOTHING)
        chosen = rank(threats.clamp_min(-1e6))[:, : self._rivals, None]
        return torch.cat([tops, settings.take_along_dim(chosen, 1)], 1)

    def _gains(self, means: Tensor, slopes: Tensor) -> Tensor:
        """(m, G) logarithms, from the lines."""
        return log_knowledge_gradient(means, slopes)

    def _at(self, where: Tensor | Moves) -> Tensor:
        means, slopes = self._blends.lines(where, self._watched)
        gains = self._gains(means, slopes)
        if self._peaks.risks:
            gains = self._at_risk(
                _points(where), tempered(gains, self._peaks.risks), means[..., -1] - means[..., 0]
            )
        return (gains + self._log_shares).logsumexp(1)

    def _at_risk(self, points: Tensor, gains: Tensor, leads: Tensor) -> Tensor:
        """The gains, less the risks. A setting may be known to beat a peak but not to be safe. Its
        lead then counts as a gain too, for the trial that does most to prove it safe."""
        tasks = self._blends.kernel.axis.split(points)[1]
        own, whole = self._peaks.log_chances_at(points, self._judged)
        settled = _log(-own.expm1()) - (-whole.expm1()).clamp_min(TINY).log()
        proven = (_log(leads) + whole + settled).masked_fill(
            self._blends.weights.T[tasks] == 0, NOTHING
        )
        return (gains + torch.where(leads > 0, whole.minimum(own), own)).logaddexp(proven)


class ImprovementScorer(KnowledgeScorer):
    """The expected improvement of the mean at the candidate's own setting, over the peak's now."""

    def __init__(self, peaks: Peaks, shares: Tensor, starts: Tensor, margin: float) -> None:
        super().__init__(peaks, shares, starts)
        self._rivals, self._margin = 0, margin

    def _contenders(self, rng: np.random.Generator) -> Tensor:
        return self.leaders[:, :1]

    def _gains(self, means: Tensor, slopes: Tensor) -> Tensor:
        lead = means[..., 1] - means[..., 0] - self._margin
        return log_expected_excess(lead, slopes[..., 1].abs()).logaddexp(_log(lead))


class MeanScorer(DifferentiableScorer):
    """Lets a study's own search climb the one blend of `peaks`. A point's task plays no part."""

    def __init__(self, peaks: Peaks) -> None:
        self._peaks = peaks

    @property
    def work_per_move(self) -> int:
        return self.work_per_point // self._peaks.blends.kernel.work_per_pair

    @property
    def work_per_point(self) -> int:
        return self._peaks.work_per_setting

    @property
    def pending_limit(self) -> int:
        return 0

    def add_pending(self, points: Tensor) -> None:
        """They move no mean."""

    def _at(self, where: Tensor | Moves) -> Tensor:
        blends = self._peaks.blends
        settings = blends.kernel.axis.split(_points(where))[0]
        return blends.means_at(where)[:, 0] + self._peaks.costs(settings[None])[0]


def _points(where: Tensor | Moves) -> Tensor:
    return where.points.flatten(0, 1) if isinstance(where, Moves) else where


def _log(amounts: Tensor) -> Tensor:
    """Finite, with a finite gradient, also for what is not positive."""
    return torch.where(amounts > TINY, amounts.clamp_min(TINY).log(), NOTHING)
