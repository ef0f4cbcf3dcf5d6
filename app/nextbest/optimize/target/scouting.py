"""Picks the task of each trial as well as its setting, in a study with a target.

Any acquisition function serves, on the target's posterior. A proxy's trial is worth the target's at
the same setting, times the part of its standard deviation that the result would settle, and is
taken if that is more for the cost. The target is run otherwise, and whenever it is due.
Shapes: m candidates, d axes, T tasks of which the target is the first.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.base import Acquisition, Context, Pool, Scored, Search
from nextbest.optimize.contract import Outcome
from nextbest.optimize.front import undominated
from nextbest.optimize.models.base import MIN_VARIANCE, on_host
from nextbest.optimize.models.fit import choose_rows
from nextbest.optimize.models.model_list import ModelList
from nextbest.optimize.space.grid import Where, points_of
from nextbest.optimize.space.tried import NothingLeftError
from nextbest.optimize.target.proxies import Gap

TARGET = 0
CANDIDATES_PER_PICK = 12
MAX_JUDGED, MAX_LEADERS = 256, 32
"""Of the results on any task, so many are predicted on the target, and so many of those are judged
for feasibility too."""


class Scouting(Acquisition):
    """The target's trials must beat its best result. A proxy's must beat the best that is expected
    of it, or they would only go on confirming that."""

    def __init__(self, models: ModelList, build: Callable[[ModelList], Acquisition]) -> None:
        super().__init__(models)
        data, tasks = models.data, models.tasks
        assert tasks.target == TARGET
        self._own = self._latest = own = build(models)
        self._scout = build(models)
        self._scout.scout()
        self._leaders = own.starts(1)[:0]
        if models.kind != "parts":  # Whose search climbs the whole model.
            self._leaders, means = self._expected_best()
            self._scout.expect(self._leaders, means)
        is_run = data.history.outcomes != Outcome.ABANDONED
        self._gap = Gap(data.row_tasks[is_run], TARGET, tasks.prices)
        self._log_prices = models.space.tensor(np.log(tasks.prices))
        self._is_due = False
        self.shortlist, self.shares_searches = own.shortlist, own.shares_searches
        self.work_besides_scores = own.work_besides_scores

    @property
    def work_per_move(self) -> int:
        return self._own.work_per_move

    @property
    def work_per_point(self) -> int:
        return self._own.work_per_point

    def value(self, where: Where) -> Tensor:
        return self._latest.value(self._on_target(points_of(where)))

    def score(self, where: Where) -> Tensor:
        return self._latest.score(self._on_target(points_of(where)))

    def add_pending(self, points: Tensor) -> None:
        is_own = self.models.tasks.of(points) == TARGET
        for acquisition, some in ((self._own, points[is_own]), (self._scout, points[~is_own])):
            if len(some):
                acquisition.add_pending(some)

    def settle_for(self, points: Tensor) -> None:
        for acquisition in (self._own, self._scout):
            acquisition.settle_for(self._on_target(points))

    def starts(self, count: int) -> Tensor:
        return self._on_target(self._own.starts(count))

    def maximize(self, search: Search, context: Context) -> Scored:
        asked, tasks = context.tried.region.task, range(1, self.models.tasks.count)
        proxies = [
            task for task in tasks if task == asked or (asked is None and self._gap.room(task))
        ]
        self._is_due = asked is None and not proxies
        if proxies and len(found := self._scouted(search, context, proxies)):
            return found
        return self._search(self._own, search, context)

    def pool(self, candidates: Scored, picks: int, rescored: int) -> Pool:
        task = int(self.models.tasks.of(candidates.points[:1]))
        if task == TARGET:
            self._gap.add(TARGET)
            return self._own.pool(candidates, 1 if self._is_due else picks, rescored)
        picks = min(picks, len(candidates), max(1, self._gap.room(task)))
        for _ in range(picks):
            self._gap.add(task)
        return Pool(self, candidates, picks, rescored)

    def _scouted(self, search: Search, context: Context, proxies: list[int]) -> Scored:
        """Trials of the proxies that are worth their cost, or of one that is asked for."""
        tasks, tried, is_asked = self.models.tasks, context.tried, context.tried.region.task
        count = CANDIDATES_PER_PICK * context.picks
        try:
            found = self._search(self._scout, search, context).best(count)
        except NothingLeftError:
            if not is_asked:
                raise
            return context.score(tried.sample_untried(count, context.rng))
        sets = tasks.on_members(found.points, np.bincount([TARGET, *proxies]).astype(float))
        shares = self._shares(sets).clamp(1e-12, 1)
        worths = found.scores[:, None] + shares.log() / 2 - self._log_prices[proxies]
        found, to_beat = Scored(sets[:, 1:].flatten(0, 1), worths.flatten()), found.scores[0]
        found = (found if is_asked else found[found.scores > to_beat]).untried(tried)
        if is_asked and not len(found):
            return context.score(tried.sample_untried(count, context.rng))
        return found

    def _shares(self, sets: Tensor) -> Tensor:
        """(m, t - 1) what a result at each proxy's point settles about the target's, over what one
        there does."""
        settled = torch.stack([each.model.settled(sets) for each in self.models.objectives])
        return (settled[..., 1:] / settled[..., :1].clamp_min(MIN_VARIANCE)).mean(0)

    def _search(self, acquisition: Acquisition, search: Search, context: Context) -> Scored:
        """On the target, from its best results and from what is expected to beat them."""
        self._latest, kept = acquisition, (len(context.starts) + 1) // 2
        tried = context.tried.on_task(TARGET)
        leaders = self._leaders[tried.region.allows(self._leaders)]
        both = self._on_target(context.starts[:kept]), leaders[:kept]
        starts = torch.cat(both if acquisition is self._own else both[::-1])
        acquisition.take_turn()
        return replace(
            context,
            acquisition=acquisition,
            tried=tried,
            starts=starts,
            current=self._on_target(context.current),
        ).maximize(search)

    def _expected_best(self) -> tuple[Tensor, Tensor]:
        """(k, d) settings that are likely to be feasible, and their (k, objectives) means."""
        models, first = self.models, self.models.objectives[0]
        rows = first.rows[choose_rows(first.targets, MAX_JUDGED, models.training.favours_best(0))]
        points: Tensor = torch.unique(self._on_target(models.data.points(rows)), dim=0)
        means = np.stack([on_host(each.model.mean(points)) for each in models.objectives], 1)
        merits = means.sum(1)
        merits[undominated(means)] += np.ptp(merits)
        best = np.argsort(-merits, kind="stable")[:MAX_LEADERS]
        points = points[best]
        is_fit = models.log_feasibility(points) > math.log(0.5)
        is_fit &= models.data.region.allows(points)
        return points[is_fit], models.space.tensor(means[best])[is_fit]

    def _on_target(self, points: Tensor) -> Tensor:
        return self.models.tasks.join(self.models.tasks.split(points)[0], TARGET)
