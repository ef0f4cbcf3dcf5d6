"""What a result on one task is worth to all of them (Pearce).

REVI and `kg` are one formula: the knowledge gradients of the blends, weighted and added. That of a
finite set is exact (Frazier, Powell and Dayanik 2009):

    KG(a, b) = E[max_i (a_i + b_i Z)] - max_i a_i = Σ_corners (rise in slope) f(-|z|)

The corners are those of the lines' upper envelope, at z, and f(z) = φ(z) + z Φ(z).
Shapes: G blends, k settings of each, m candidates, d axes of a setting.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.analytic import log_expected_improvement
from nextbest.optimize.acquisition.base import Acquisition, Context, Scored, Search, rank
from nextbest.optimize.acquisition.peaks import Peaks
from nextbest.optimize.arrays import RESOLUTION
from nextbest.optimize.budget import within
from nextbest.optimize.models.model_list import ModelList
from nextbest.optimize.models.multitask import Blends, MultiTaskGP, Watched
from nextbest.optimize.space.grid import Where, at_most, points_of

MIN_RIVALS, MAX_RIVALS, RIVALS_IN_ALL = 4, 48, 120
MIN_JUDGED, MAX_JUDGED_ROWS = 2, 2**15
"""A candidate's feasibility is judged on every task, or on a sample with so many covariances."""
ROUND_WORK, WORK_OF_RENEWALS = 2**20, 2**28
"""Once a batch has spent the second, its later searches keep the peaks and rivals they have."""
MIN_SCORE = -300.0
"""The logarithm that stands for no gain."""
FAR_CORNER = 25.0
"""One beyond this adds less than `MIN_SCORE`."""
HORIZON = 40.0
"""Nor does one count whose z² exceeds the first corner's by this: its density is 2e-9 of that."""
MIN_RISE = 1e-9
"""Slopes that differ by less are one and the same, but for rounding."""
NOTHING, TINY = -1e30, 1e-12


class KnowledgeGradient(Acquisition):
    """A blend's finite set is its peak, its *rivals* and the candidate's own setting. The rivals
    are the peak's neighbours and the tried settings that are most likely to overtake it."""

    def __init__(self, models: ModelList) -> None:
        super().__init__(models)
        tasks, objective = models.tasks, models.objectives[0]
        assert isinstance(objective.model, MultiTaskGP)
        blends = tasks.blends[tasks.blends @ tasks.weights > 0]
        self._peaks = peaks = Peaks(models, blends, ROUND_WORK)
        self._blends = Blends(objective.model, peaks.shares)
        self._log_worths = models.space.tensor(
            np.log((blends > 0) @ objective.transform.shares(tasks.weights))
        )
        self._rivals = within(RIVALS_IN_ALL // len(blends), MIN_RIVALS, MAX_RIVALS)
        self._leaders = peaks.starts[:1].expand(len(blends), 1, -1)
        """(G, k, d) each blend's peak and its best tried settings, once they have been sought."""
        self._watched = self._blends.watch(self._leaders)
        self._renewals = max(1, WORK_OF_RENEWALS // peaks.work_per_search)
        self._tasks = models.space.tensor(np.flatnonzero(tasks.weights))
        affordable = MAX_JUDGED_ROWS // max(1, peaks.feasibility_rows)
        self._judged = self._tasks[: max(MIN_JUDGED, affordable)]

    @property
    def work_per_move(self) -> int:
        rows = self.models.objectives[0].model.work_per_move
        lines = len(self._leaders) * (self._rivals + 2)
        return rows + lines + len(self._judged) * self._peaks.feasibility_rows

    def starts(self, count: int) -> Tensor:
        """Only a stand-in: each search starts from the peaks."""
        return self.models.tasks.join(self._peaks.starts[:1], 0)

    def expect(self, points: Tensor, fantasies: Tensor) -> None:
        self._watched = self._blends.updated(self._watched)

    def maximize(self, search: Search, context: Context) -> Scored:
        """From the peaks, each on its most promising tasks."""
        tasks, tried, rng = self.models.tasks, context.tried, context.rng
        sample = at_most(len(self._judged), len(self._tasks), rng)
        self._judged = self._tasks[self._tasks.new_tensor(sample)]
        if self._renewals:
            self._renewals -= 1
            self._leaders = self._peaks.find(rng)
            self._watched = self._contenders(rng)
        starts = tasks.join(self._leaders.transpose(0, 1), self._tasks)
        # Where not all can be scored, a task that is asked for comes first, and then any.
        starts = starts[:, self._tasks.new_tensor(rng.permutation(len(self._tasks)))].flatten(0, 1)
        most = context.affordable(context.work // 8, self.work_per_point)
        wanted = rank(tried.region.allows(starts).double())[:most]
        scored = context.score(torch.unique(tried.region.repair(starts[wanted], rng), dim=0))
        starts = scored.best(self.models.problem.options.best_k).points
        found = search(replace(context, starts=starts, current=starts[0]))
        return Scored.join(found, scored).untried(tried)

    def value(self, where: Where) -> Tensor:
        return self._total(self._gains(where)[0], where)

    def score(self, where: Where) -> Tensor:
        """A setting may be known to beat a peak, but not to be feasible. Its lead then counts as a
        gain too, for the trial that does most to prove that."""
        if not self.models.feasibility:
            return self.value(where)
        gains, leads = self._gains(where)
        gains = self.models.tempered(gains)
        own, whole = self._peaks.log_feasibilities(points_of(where), self._judged)
        settled = _log(-own.expm1()) - (-whole.expm1()).clamp_min(TINY).log()
        is_outsider = self._peaks.shares.T[self.models.tasks.of(where)] == 0
        proven = (_log(leads) + whole + settled).masked_fill(is_outsider, NOTHING)
        gains = (gains + torch.where(leads > 0, whole.minimum(own), own)).logaddexp(proven)
        return self._total(gains, where)

    def _total(self, gains: Tensor, where: Where) -> Tensor:
        """(m,) of (m, G) gains, for the cost."""
        return self.models.tasks.per_cost((gains + self._log_worths).logsumexp(1), where)

    def _contenders(self, rng: np.random.Generator) -> Watched:
        """Each peak and its rivals. Where those are too few, the peak stands in."""
        tops = self._leaders[:, :1]
        every, variances = self._blends.contest(self._leaders, self._peaks.around(tops[:, 0], rng))
        is_rival = (self._peaks.costs(every.settings) > -RESOLUTION) & (every.settings != tops).any(
            2
        )
        threats = _log_excess(every.means - every.means[:, :1], variances.sqrt())
        chosen = rank(threats.masked_fill(~is_rival, NOTHING).clamp_min(-1e6))[:, : self._rivals]
        return every.keeping(torch.nn.functional.pad(chosen * is_rival.gather(1, chosen), (1, 0)))

    def _gains(self, where: Where) -> tuple[Tensor, Tensor]:
        """(m, G) their logarithms, and by how much each candidate's setting leads the peak."""
        means, slopes = self._blends.lines(where, self._watched)
        return log_knowledge_gradient(means, slopes), means[..., -1] - means[..., 0]


class AverageImprovement(KnowledgeGradient):
    """The expected improvement of the mean at the candidate's own setting, over the peak's now.

    Searches take turns at two horizons. The near one is what the next result can change. That
    suits few tasks, but one result of many moves the mean so little that the search would only
    take its peak from task to task. The far one is all that is unknown of the setting's lead,
    weighted by the share of that which the result settles.
    """

    def __init__(self, models: ModelList) -> None:
        super().__init__(models)
        self._rivals, self._margin = 0, self.margin
        self._looks_far = False

    def maximize(self, search: Search, context: Context) -> Scored:
        self._looks_far = bool(context.step // context.picks % 2)
        return super().maximize(search, context)

    def _contenders(self, rng: np.random.Generator) -> Watched:
        return self._blends.watch(self._leaders[:, :1])

    def _gains(self, where: Where) -> tuple[Tensor, Tensor]:
        if self._looks_far:
            leads, unknown, settled = (x[:, None] for x in self._blends.leads(where, self._watched))
            unknown = unknown.clamp_min(TINY)
            sds, weights = unknown.sqrt(), (settled / unknown).clamp(TINY, 1).log() / 2
            return self._improvements(leads, sds) + weights, leads
        means, slopes = self._blends.lines(where, self._watched)
        leads = means[..., 1] - means[..., 0]
        return self._improvements(leads, slopes[..., 1].abs()), leads

    def _improvements(self, leads: Tensor, sds: Tensor) -> Tensor:
        gains = leads - self._margin
        return _log_excess(gains, sds).logaddexp(_log(gains))


def log_knowledge_gradient(intercepts: Tensor, slopes: Tensor) -> Tensor:
    """(...) from (..., lines). Differentiable."""
    # The corners to the left of 0 are those to the right of it, with the lines mirrored.
    a, b = torch.stack([intercepts, intercepts], -2), torch.stack([slopes, -slopes], -2)
    path = _envelope(a.detach(), b.detach())
    terms = _log_excess(-a.gather(-1, path).diff(), b.gather(-1, path).diff())
    total = terms.flatten(-2).logsumexp(-1)
    return total.logaddexp(total.new_tensor(MIN_SCORE))


def _log_excess(gaps: Tensor, sds: Tensor) -> Tensor:
    """log E[max(0, sd Z - |gap|)]"""
    safe = sds.clamp_min(MIN_RISE)
    logs = log_expected_improvement(-gaps.abs().minimum(2 * FAR_CORNER * safe), safe)
    return torch.where(sds > MIN_RISE, logs, NOTHING)


def _envelope(a: Tensor, b: Tensor) -> Tensor:
    """(..., steps) the lines that are highest in turn as z rises from 0. The last may repeat."""
    path, least = [a.argmax(-1, keepdim=True)], None
    while True:
        # By 1 / z, which is 0 for a line that never crosses, and so needs no mask.
        rises = torch.threshold_(b - b.gather(-1, path[-1]), MIN_RISE, 0)
        gaps = (a.gather(-1, path[-1]) - a).clamp_min_(1e-100)
        nearness, line = rises.div_(gaps).max(-1, keepdim=True)
        if least is None:
            least = (nearness**-2 + HORIZON).rsqrt().clamp_min(1 / FAR_CORNER)
        if not (goes_on := nearness > least).any():
            return torch.cat(path, -1)
        path.append(torch.where(goes_on, line, path[-1]))


def _log(amounts: Tensor) -> Tensor:
    """Finite, with a finite gradient, also for what is not positive."""
    return torch.where(amounts > TINY, amounts.clamp_min(TINY).log(), NOTHING)
