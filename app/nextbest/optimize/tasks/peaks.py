"""Where each blend of tasks has its highest posterior mean, found for all of them at once.

Shapes: G blends, k settings of each, d axes of a setting.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.risk import Risk, with_risks
from nextbest.optimize.acquisition.scorer import MIN_GAIN, RESOLUTION, rank
from nextbest.optimize.spaces.region import Region
from nextbest.optimize.surrogates.blends import Blends

MIN_MOVES, MAX_MOVES, MAX_LEVELS = 8, 256, 2**21
MAX_ROUNDS = 12
MAX_WORK_IN_ROUNDS = 256
"""Where even `MIN_MOVES` overrun a round's work, a climb ends at so many rounds' worth."""
RUNNERS_UP = 4
CONFIDENCE = 0.9
COST_OF_LOW_CONFIDENCE = 100.0


class Peaks:
    """A setting qualifies for a blend if it lies in the region, and is safe for all the blend's
    tasks with a chance of `CONFIDENCE`."""

    def __init__(self, blends: Blends, region: Region, risks: Sequence[Risk], work: int) -> None:
        """`work` is for each round of neighbours."""
        self.blends, self.risks, self._region, self._work = blends, risks, region, work
        self._axis = blends.kernel.axis
        self._members = blends.weights.nonzero().T
        """(2, pairs) each blend with each of its tasks."""
        # A move of one axis is far cheaper than a whole setting, unless risks have to judge it.
        self._scores_whole = bool(risks) or self._axis.has_permutations

    @property
    def risk_rows(self) -> int:
        """The covariances that it takes to judge one point."""
        return sum(len(risk.process.factor.points) for risk in self.risks)

    @property
    def rows_per_setting(self) -> int:
        """The covariances that it takes to score one setting of every blend."""
        rows = len(self.blends) * len(self.blends.process.factor.points)
        return rows + self._members.shape[1] * self.risk_rows

    @property
    def work_per_setting(self) -> int:
        return self.rows_per_setting * self.blends.kernel.work_per_pair

    @property
    def work_per_search(self) -> int:
        """To find the peaks, and to score them once more among their neighbours."""
        settings = 3 * RUNNERS_UP + self._moves
        return self._rounds * self._work_per_round + settings * self.work_per_setting

    def find(self, starts: Tensor, rng: np.random.Generator) -> Tensor:
        """(G, k, d) each blend's peak, followed by its best few of the (s, d) starts."""
        means = self.blends.means(starts).T
        places = rank(means)[:, : 2 * RUNNERS_UP]
        leading = starts[places]
        scores = means.gather(1, places) + self.costs(leading)
        order, every = rank(scores), torch.arange(len(scores), device=scores.device)
        peaks, heights = leading[every, order[:, 0]], scores[every, order[:, 0]]
        for _ in range(self._rounds):
            near, means = self.around(peaks, rng)
            reached = means + self.costs(near)
            best = rank(reached)[:, 0]
            rises = reached[every, best] > heights + MIN_GAIN
            if not rises.any():
                break
            peaks = torch.where(rises[:, None], near[every, best], peaks)
            heights = torch.where(rises, reached[every, best], heights)
        return torch.cat([peaks[:, None], leading[every[:, None], order[:, :RUNNERS_UP]]], 1)

    def around(self, settings: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """(G, k, d) as many neighbours of (G, d) settings as can be scored, and (G, k) means."""
        space, count = self._axis.settings, self._moves
        if self._axis.has_permutations:
            near = torch.stack([space.neighbours(each[None], count, rng) for each in settings])
            return near, self.blends.own_means(near)
        moves = space.moves(settings, space.changes(count, rng))
        return moves.points, self.blends.own_means(moves)

    def log_chance(self, settings: Tensor) -> Tensor:
        """(G, k) that each of (G, k, d) settings is safe for all the tasks of its blend."""
        blends, tasks = self._members
        total = self.blends.weights.new_zeros(settings.shape[:2])
        if not self.risks:
            return total
        points = self._axis.join(settings[blends], tasks[:, None]).flatten(0, 1)
        return total.index_add(0, blends, self.risk_costs(points).view(len(blends), -1))

    def log_chances_at(self, points: Tensor, judged: Tensor) -> tuple[Tensor, Tensor]:
        """(m, 1) that each of (m, d) points is safe, and (m, G) its setting for each blend.

        A setting is judged on its own task and on these (j,), and gets their mean on any other.
        """
        (settings, tasks), (blends, members) = self._axis.split(points), self._members
        on_judged = self._axis.join(settings[:, None], judged)
        every = torch.cat([points[:, None], on_judged], 1)
        costs = self.risk_costs(every.flatten(0, 1)).view(every.shape[:2])
        own, others = costs[:, :1], costs[:, 1:]
        by_task = others.mean(1, keepdim=True).repeat(1, self._axis.count)
        by_task = by_task.index_copy(1, judged, others).scatter(1, tasks[:, None], own)
        total = own.new_zeros(len(points), len(self.blends))
        return own, total.index_add(1, blends, by_task[:, members])

    def risk_costs(self, points: Tensor) -> Tensor:
        """(m,) of all the risks at whole points or positions, each on its own task."""
        return with_risks(self.blends.weights.new_zeros(len(points)), self.risks, points)

    def costs(self, settings: Tensor) -> Tensor:
        """(G, k) for (G, k, d) settings: 0 for those that qualify, and far less for the others."""
        costs = COST_OF_LOW_CONFIDENCE * (
            self.log_chance(settings) - math.log(CONFIDENCE)
        ).clamp_max(0)
        if settings.is_floating_point():
            return costs
        allowed = self._region.allows(self._axis.join(settings, self._members[1, 0]))
        return costs.masked_fill(~allowed, -torch.inf)

    def qualify(self, settings: Tensor) -> Tensor:
        """(G, k) whether each of (G, k, d) settings qualifies."""
        return self.costs(settings) > -RESOLUTION

    @property
    def _moves(self) -> int:
        """Of each blend, in a round."""
        saving = 4 if self._scores_whole else self.blends.kernel.work_per_pair
        most = min(MAX_MOVES, self._work * saving // self.work_per_setting)
        levels = len(self.blends) * self._axis.settings.dimension
        return max(MIN_MOVES, min(most, MAX_LEVELS // levels))

    @property
    def _work_per_round(self) -> int:
        return self.work_per_setting * (self._moves if self._scores_whole else 1)

    @property
    def _rounds(self) -> int:
        return min(MAX_ROUNDS, max(1, MAX_WORK_IN_ROUNDS * self._work // self._work_per_round))
