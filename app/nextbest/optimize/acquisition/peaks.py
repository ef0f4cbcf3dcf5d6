"""Where blends of tasks have their highest posterior mean, of settings that are safe enough.

Shapes: G blends, k settings of each, d axes of a setting.
"""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.base import MIN_GAIN, Acquisition, rank
from nextbest.optimize.arrays import Values
from nextbest.optimize.budget import ELEMENTS_PER_CHUNK, within
from nextbest.optimize.models.model_list import ModelList
from nextbest.optimize.models.multitask import own_means
from nextbest.optimize.space.designs import Purpose, stream
from nextbest.optimize.space.grid import Where, points_of

MIN_MOVES, MAX_MOVES = 8, 256
MAX_ROUNDS = 12
MAX_WORK_IN_ROUNDS = 256
"""Where even `MIN_MOVES` overrun a round's work, a climb ends at so many rounds' worth."""
MAX_STARTS, RUNNERS_UP = 128, 4
CONFIDENCE = 0.9
"""That a setting is feasible on all the members of its blend."""
COST_OF_LOW_CONFIDENCE = 100.0


def confidence_costs(log_feasibility: Tensor) -> Tensor:
    """0 where that reaches `CONFIDENCE`, and far less elsewhere."""
    return COST_OF_LOW_CONFIDENCE * (log_feasibility - math.log(CONFIDENCE)).clamp_max(0)


class PosteriorMean(Acquisition):
    """Of one blend of the first objective. A point's own task plays no part."""

    def __init__(self, models: ModelList, blend: Values) -> None:
        super().__init__(models)
        self._blend, self._objective = blend, models.objectives[0]
        self._shares = models.space.tensor(self._objective.transform.shares(blend))

    @property
    def work_per_move(self) -> int:
        checks = sum(each.model.work_per_move for each in self.models.feasibility)
        return self._objective.model.work_per_move + int(np.count_nonzero(self._blend)) * checks

    def value(self, where: Where) -> Tensor:
        return self._objective.model.task_means(self.models.tasks.settings_of(where)) @ self._shares

    def score(self, where: Where) -> Tensor:
        feasibility = self.models.log_feasibility_on(points_of(where), self._blend)
        return self.value(where) + confidence_costs(feasibility)


class Peaks:
    """Climbs for all blends at once."""

    def __init__(self, models: ModelList, blends: Values, work: int) -> None:
        """`work` is for each round of neighbours."""
        self._models, self._tasks, self._work = models, models.tasks, work
        self._model = models.objectives[0].model
        self.shares = models.space.tensor(models.objectives[0].transform.shares(blends))
        """(G, T)"""
        self._members = models.space.tensor(np.array(blends.nonzero()))
        """(2, pairs) each blend with each of its tasks."""
        self.feasibility_rows = sum(each.model.work_per_move for each in models.feasibility)
        """The covariances that it takes to judge one point."""
        self._work_per_pair = self._model.work_per_point // self._model.work_per_move
        # A move of one axis is far cheaper than a whole setting, unless that has to be judged.
        self._scores_whole = bool(models.feasibility or models.problem.permutations)

    @property
    def rows_per_setting(self) -> int:
        """The covariances that it takes to score one setting of every blend."""
        rows = len(self.shares) * self._model.work_per_move
        return rows + self._members.shape[1] * self.feasibility_rows

    @property
    def work_per_search(self) -> int:
        """To find the peaks, and to score them once more among their neighbours."""
        settings = 3 * RUNNERS_UP + self._moves
        return self._rounds * self._work_per_round + settings * self._work_per_setting

    @cached_property
    def starts(self) -> Tensor:
        """(s, d) the settings of the best results, and an earlier study's; of feasible results
        only, if there are any."""
        models, data, tasks = self._models, self._models.data, self._tasks
        rows = data.best_of(data.results, models.targets[:, 0], MAX_STARTS)
        if len(data.feasible):
            rows = rows[np.isin(rows, data.feasible)]
        points = torch.cat([data.points(rows), tasks.join(models.source_settings, 0)])
        points = data.region.repair(points, stream(models.problem.seed, Purpose.SUGGESTION))
        distinct: Tensor = torch.unique(tasks.split(points)[0], dim=0)
        return distinct

    def find(self, rng: np.random.Generator) -> Tensor:
        """(G, k, d) each blend's peak, followed by its best few starts."""
        means = self.shares @ self._model.task_means(self.starts).T
        places = rank(means)[:, : 2 * RUNNERS_UP]
        leading = self.starts[places]
        scores = means.gather(1, places) + self.costs(leading)
        order, every = rank(scores), torch.arange(len(scores), device=scores.device)
        peaks, heights = leading[every, order[:, 0]], scores[every, order[:, 0]]
        for _ in range(self._rounds):
            where = self.around(peaks, rng)
            near = points_of(where).view(len(peaks), -1, peaks.shape[1])
            reached = own_means(self._model.task_means(where), self.shares) + self.costs(near)
            best = rank(reached)[:, 0]
            rises = reached[every, best] > heights + MIN_GAIN
            if not rises.any():
                break
            peaks = torch.where(rises[:, None], near[every, best], peaks)
            heights = torch.where(rises, reached[every, best], heights)
        return torch.cat([peaks[:, None], leading[every[:, None], order[:, :RUNNERS_UP]]], 1)

    def around(self, settings: Tensor, rng: np.random.Generator) -> Where:
        """Of each of (G, d) settings in turn, as many neighbours as can be scored."""
        space, count = self._tasks.settings, self._moves
        if self._models.problem.permutations:
            return torch.cat([space.neighbours(each[None], count, rng) for each in settings])
        return space.moves(settings, space.changes(count, rng))

    def log_feasibilities(self, points: Tensor, judged: Tensor) -> tuple[Tensor, Tensor]:
        """(m, 1) of each of (m, d) points, and (m, G) of its setting for each blend.

        A setting is judged on its own task and on these (j,), and gets their mean on any other.
        """
        (settings, tasks), (blends, members) = self._tasks.split(points), self._members
        every = torch.cat([points[:, None], self._tasks.join(settings[:, None], judged)], 1)
        logs = self._models.log_feasibility(every.flatten(0, 1)).view(every.shape[:2])
        own, others = logs[:, :1], logs[:, 1:]
        by_task = others.mean(1, keepdim=True).repeat(1, self._tasks.count)
        by_task = by_task.index_copy(1, judged, others).scatter(1, tasks[:, None], own)
        total = own.new_zeros(len(points), len(self.shares))
        return own, total.index_add(1, blends, by_task[:, members])

    def costs(self, settings: Tensor) -> Tensor:
        """(G, k) for (G, k, d) settings: 0 for those that keep the rules and are safe enough."""
        blends, tasks = self._members
        total = self.shares.new_zeros(settings.shape[:2])
        if self._models.feasibility:
            points = self._tasks.join(settings[blends], tasks[:, None]).flatten(0, 1)
            logs = self._models.log_feasibility(points).view(len(blends), -1)
            total = total.index_add(0, blends, logs)
        allowed = self._models.data.region.allows(self._tasks.join(settings, 0))
        return confidence_costs(total).masked_fill(~allowed, -torch.inf)

    @property
    def _work_per_setting(self) -> int:
        return self.rows_per_setting * self._work_per_pair

    @property
    def _moves(self) -> int:
        """Of each blend, in a round."""
        saving = 4 if self._scores_whole else self._work_per_pair
        most = min(MAX_MOVES, self._work * saving // self._work_per_setting)
        levels = len(self.shares) * self._tasks.settings.dimension
        return max(MIN_MOVES, min(most, ELEMENTS_PER_CHUNK // levels))

    @property
    def _work_per_round(self) -> int:
        return self._work_per_setting * (self._moves if self._scores_whole else 1)

    @property
    def _rounds(self) -> int:
        return within(MAX_WORK_IN_ROUNDS * self._work // self._work_per_round, 1, MAX_ROUNDS)
