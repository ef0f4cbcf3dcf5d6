"""What to call the best: by the models, or else by the results alone.

With tasks it is a setting for each blend, which may be untried. An exact result then stands in
place of its prediction, so a prediction has to beat it to win.
Shapes: G blends with t members each, k settings, d axes of a setting, o objectives.
"""

import math
from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.base import Context
from nextbest.optimize.acquisition.peaks import CONFIDENCE, Peaks
from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.budget import WORK_PER_REPORT, rows_per_chunk
from nextbest.optimize.contract import Point, Recommendation
from nextbest.optimize.data import TrainingData
from nextbest.optimize.front import undominated
from nextbest.optimize.models.base import on_host
from nextbest.optimize.models.fit import MAX_MODELLED
from nextbest.optimize.models.model_list import ModelList
from nextbest.optimize.predict import Predictor, as_predictions
from nextbest.optimize.replicates import drawn_means, group_means, groups_of
from nextbest.optimize.space.designs import Purpose, stream
from nextbest.optimize.strategy import posterior_mean_for, search_for

ROUND_WORK = 2**22
MAX_SEARCHED_ROWS = 2**16
"""Each search passes through every model many times. Beyond this, one climb for all has to do."""


def recommend(
    data: TrainingData, predictor: Predictor | None, blends: Values | None = None
) -> list[Recommendation]:
    """The feasible points that no other beats: one, or a front. With tasks, for each blend."""
    if not data.problem.predicts_best:
        return _best_results(data, predictor)
    # A plan may be a prediction, but `best` must be known to keep the guards.
    results = TaskResults(data, only_tried=blends is None and bool(data.guards))
    blends = data.tasks.blends if blends is None else blends
    if predictor is None:
        best = [results.best_observed(blend) for blend in blends]
    else:
        best = _best_settings(predictor.models, results, blends)
    return [
        each if data.tasks.each_alone and blend.max() == 1 else for_all_tasks(data, each)
        for blend, own in zip(blends, best, strict=True)
        for each in own
    ]


def true_values(data: TrainingData) -> Values:
    """(r, o) for the rows of `TrainingData.replicates`, without a model."""
    places = data.results.searchsorted(data.replicates()[0])
    columns = range(data.problem.objectives)
    each = (drawn_means(data.groups, data.means(c), data.told_errors(c), places) for c in columns)
    return np.stack(list(each), 1)


def for_all_tasks(data: TrainingData, best: Recommendation) -> Recommendation:
    """The same setting, with its results on each task."""
    rows = data.rows_at(best.point[:-1], data.feasible)
    firsts = np.unique(data.row_tasks[rows], return_index=True)[1]
    return replace(best, any_task=True, task_rows=tuple(rows[firsts].tolist()))


def _best_results(data: TrainingData, predictor: Predictor | None) -> list[Recommendation]:
    """The earliest result at each point. A network that passes through them has nothing to add."""
    if not len(data.feasible):
        return []
    if predictor is None or predictor.models.kind == "radial":
        rows = data.replicates()[0][undominated(true_values(data))]
        return [Recommendation(data.point(row), int(row)) for row in rows]
    models = predictor.models
    rows = data.results[data.groups[data.results.searchsorted(models.front()[0])]]
    doubted, best = models.doubted(), []
    for row, moments in zip(rows.tolist(), models.predict(data.points(rows)), strict=True):
        point = data.point(row)
        outliers = data.rows_at(point, models.outliers).tolist() if len(models.outliers) else ()
        each = Recommendation(point, row, as_predictions(moments))
        best.append(replace(each, outliers=tuple(outliers), is_doubted=row in doubted))
    return best


class TaskResults:
    """A study's trials by their setting."""

    def __init__(self, data: TrainingData, only_tried: bool = False) -> None:
        """With `only_tried`, a setting is unfit until it has a result on every member."""
        self._data, self._only_tried, points = data, only_tried, data.history.points
        self._rows: dict[bytes, list[int]] = defaultdict(list)
        for row in data.feasible.tolist():
            self._rows[points[row].tobytes()].append(row)
        finished = np.union1d(data.results, data.failures)
        finished = finished[data.is_placed[finished]]
        self._unfit = {points[row].tobytes() for row in finished} - self._rows.keys()
        self._firsts = data.replicates()[0]
        self._tasks = data.row_tasks[self._firsts]
        halves = true_values(data).T / 2  # So that their differences can't overflow.
        self._leads = np.stack([own - group_means(self._tasks, own) for own in halves])
        self._settings = groups_of(data.tasks.rows_on(points[self._firsts], 0))

    def rows_on(self, point: Point, blend: Values) -> list[list[int]] | None:
        """A setting's feasible results on each member. None if on some it has only failed or
        broken a limit."""
        dtype, tasks = self._data.history.points.dtype, self._data.tasks
        members = np.flatnonzero(blend).tolist()
        keys = [np.array(tasks.point_on(point, task), dtype).tobytes() for task in members]
        rows = [self._rows.get(key, []) for key in keys]
        return (
            rows if self._unfit.isdisjoint(keys) and (all(rows) or not self._only_tried) else None
        )

    def means(self, rows: list[int]) -> Values:
        """(c,) of some replicates."""
        means: Values = (self._data.history.values[rows] / len(rows)).sum(0)
        return means

    def front(self, blend: Values) -> Rows:
        """Results of the settings whose blends no other beats, and that are unfit for no member.

        On a task where it has no result, a setting is taken to get that task's mean.
        """
        counted = np.flatnonzero(blend[self._tasks])
        if self._only_tried:
            own = self._settings[counted]
            counted = counted[np.bincount(own)[own] == np.count_nonzero(blend)]
        settings, leads = (
            self._settings[counted],
            blend[self._tasks[counted]] * self._leads[:, counted],
        )
        totals = np.stack([np.bincount(settings, own)[settings] for own in leads], 1)
        # Rounded, so that a tie goes to the earliest.
        shares = np.round(totals / abs(totals).max(0, initial=0).clip(1e-300), 9)
        rows = self._firsts[counted]
        while True:
            best = undominated(shares)
            unfit = [at for at in best if self.rows_on(self._data.point(rows[at]), blend) is None]
            if not unfit:
                return rows[best]
            kept = ~np.isin(settings, settings[unfit])
            rows, settings, shares = rows[kept], settings[kept], shares[kept]

    def best_observed(self, blend: Values) -> list[Recommendation]:
        best = []
        for row in self.front(blend).tolist():
            point = self._data.point(row)
            rows, mean = self.rows_on(point, blend) or [], np.empty(0)
            if not self._data.tasks.each_alone and all(rows) and not self._data.is_noisy:
                mean = blend[blend > 0] @ np.array(list(map(self.means, rows)))
            exact = as_predictions(_exactly(mean))
            best.append(Recommendation(point, row if len(rows) == 1 else None, exact))
        return best


def _exactly(means: Values) -> Values:
    """(c, 2) as predictions without error."""
    return np.stack([means, np.zeros_like(means)], 1)


def _best_settings(
    models: ModelList, results: TaskResults, blends: Values
) -> list[list[Recommendation]]:
    """Of each blend's best results and best predictions, those that are fit and unbeaten."""
    data, tasks = models.data, models.tasks
    if len(models.objectives) > 1:
        leaders = [tasks.split(data.points(models.front(blend)[0]))[0] for blend in blends]
    else:
        leaders = list(_peaks(models, blends))
    candidates = []
    for blend, settings in zip(blends, leaders, strict=True):
        points = torch.cat([data.points(results.front(blend)), tasks.join(settings, 0)])
        candidates.append(tasks.on_members(points, blend))
    # All at once, as a pass through a model costs much the same for one point as for many.
    every = torch.cat([each.flatten(0, 1) for each in candidates])
    if not len(every):
        return [[] for _ in blends]
    chunks = torch.split(every, rows_per_chunk(2 * MAX_MODELLED))
    ends = np.cumsum([each.shape[:2].numel() for each in candidates])[:-1]
    predictions = np.split(np.concatenate([*map(models.predict, chunks)]), ends)
    chances = np.split(on_host(torch.cat([*map(models.log_feasibility, chunks)])), ends)
    return list(map(partial(_unbeaten, models, results), blends, candidates, predictions, chances))


def _unbeaten(
    models: ModelList,
    results: TaskResults,
    blend: Values,
    sets: Tensor,
    predictions: Values,
    chances: Values,
) -> list[Recommendation]:
    """Of (k, t, d) candidates, given what is predicted of each point and its log feasibility."""
    data, fit, found = models.data, [], []
    predictions = predictions.reshape(*sets.shape[:2], *predictions.shape[1:])
    is_allowed = data.region.allows(sets[:, 0]).tolist()
    for place, own_chances in enumerate(chances.reshape(sets.shape[:2])):
        point = models.space.to_point(sets[place, 0])
        rows = results.rows_on(point, blend)
        # A told value that keeps the rules may lie on a level that just misses them.
        if rows is None or not (any(rows) or is_allowed[place]):
            continue
        if own_chances[[not own for own in rows]].sum() >= math.log(CONFIDENCE):
            for member, own in enumerate(rows):
                if own and not data.is_noisy:
                    predictions[place, member] = _exactly(results.means(own))
            fit.append(place)
            found.append(Recommendation(point, rows[0][0] if len(rows) == 1 and rows[0] else None))
    if not fit:
        return []
    blended = models.blend_of(sets[fit], predictions[fit], blend)
    # Of equals, the first is taken, which is the one with results.
    best = undominated(blended[:, : len(models.objectives), 0])
    return [replace(found[place], predictions=as_predictions(blended[place])) for place in best]


def _peaks(models: ModelList, blends: Values) -> Tensor:
    """(G, k, d) from one climb for all blends, and then from the study's own search for each."""
    data, tasks = models.data, models.tasks
    rng = stream(models.problem.seed, Purpose.SUGGESTION, len(data.history.points))
    peaks = Peaks(models, blends, ROUND_WORK)
    leaders = peaks.find(rng)
    if peaks.rows_per_setting > MAX_SEARCHED_ROWS:
        return leaders
    anywhere, tops = data.finished().forgotten(), []
    for blend, settings in zip(blends, leaders, strict=True):
        starts, work = (
            tasks.join(settings, int(blend.argmax())),
            WORK_PER_REPORT // max(4, len(blends)),
        )
        context = Context(
            posterior_mean_for(models, blend), anywhere, starts, starts[0], rng, 0, work
        )
        tops.append(tasks.split(context.maximize(search_for(models)).best(1).points)[0])
    return torch.cat([leaders, torch.stack(tops)], 1)
