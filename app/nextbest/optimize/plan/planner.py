"""A change plan: which configuration to go to from the baseline, and how far to believe in it."""

import math
from dataclasses import replace

import numpy as np

from nextbest.optimize.arrays import Flags, Points, Rows, Values
from nextbest.optimize.budget import rows_per_chunk
from nextbest.optimize.contract import Plan, Point, Recommendation, Stage, Step
from nextbest.optimize.data import TrainingData
from nextbest.optimize.plan.changes import Changes, count_changes
from nextbest.optimize.plan.comparison import Comparison, doubt_without_model
from nextbest.optimize.plan.forecast import MARGIN_IN_SDS, Forecast
from nextbest.optimize.predict import Predictor, as_predictions
from nextbest.optimize.recommend import for_all_tasks, recommend, true_values

MAX_PREDICTED = 256
"""Of the trials that are few enough changes away, so many are judged by the model."""


def plan(
    data: TrainingData,
    predictor: Predictor | None,
    task: int | None,
    max_changes: int | None,
    row: int | None,
    stages: int | None,
) -> Plan:
    """For one task, or else for the weighted mean of any that there are."""
    tasks = data.tasks
    blend = tasks.weights if task is None else np.eye(tasks.count)[task]
    found = Planner(data, predictor, blend).plan(max_changes, row)
    if stages:
        made = np.cumsum([0, *(len(step.axes) for step in found.steps)])
        ends = np.unique(made.searchsorted(np.linspace(0, made[-1], stages + 1)))
        costs = np.diff(made[ends]).astype(float).tolist()
        found = replace(found, stages=list(map(Stage, ends[1:].tolist(), costs)))
    if data.problem.tasks and task is None:
        return replace(found, target=for_all_tasks(data, found.target))
    return found


class Planner:
    """Without a `predictor`, a plan leads to a simulated result, and has no predictions."""

    def __init__(self, whole: TrainingData, predictor: Predictor | None, blend: Values) -> None:
        self._whole, self._blend = whole, blend
        self._data = data = whole.blended(blend)
        assert data.problem.baseline is not None, "the service refuses a plan without a baseline"
        self._problem, self._baseline = data.problem, data.problem.baseline
        self._forecast = Forecast(predictor, blend, data) if predictor else None
        own = data.rows_at(self._baseline, data.results)
        self._staying = Recommendation(self._baseline, int(own[0]) if len(own) else None)
        refused = data.rows_at(self._baseline, data.infeasible)
        self._must_move = not np.isin(own, data.feasible).any() and len(own) + len(refused) > 0
        """The baseline breaks a constraint, and so is no option, however high its result."""

    def plan(self, max_changes: int | None, row: int | None) -> Plan:
        """Towards the result in `row`, or else the best one."""
        whole = self._best() if row is None else self._at(self._data.point(row), row)
        plan, most = Plan(whole, [], source=row if whole.row is None else None), max_changes
        if most is not None and len(self._changes(whole.point)) > most:
            plan = self._smaller(whole, most, is_chosen=row is not None)
            plan = replace(
                plan, is_cut_short=True, source=row if plan.source is None else plan.source
            )
        if self._forecast is None:
            if plan.target.row is not None and not self._must_move:
                doubt = doubt_without_model(self._data, self._baseline, plan.target.row)
                plan = replace(plan, doubt=doubt)
            return replace(plan, steps=self._steps(plan.target.point))
        comparison = Comparison(self._forecast, self._data, self._baseline, plan.target.point)
        before, after = comparison.ends
        if plan.target.point != self._baseline and not self._must_move:
            plan = replace(plan, doubt=comparison.doubt(plan.target.row))
            is_chosen = row is not None and plan.target is whole
            if not is_chosen and after[0].mean <= before[0].mean:
                plan, after = replace(plan, target=self._staying), before
        return replace(
            plan,
            target=replace(plan.target, predictions=after),
            steps=self._steps(plan.target.point, (before[0].mean, after[0].mean)),
            baseline=before,
            account=self._forecast.predictor.account(),
        )

    def _best(self) -> Recommendation:
        """What `best` names, unless the baseline is as good.

        With tasks that may be untried. A measured gain is not given up for it, unless it is
        clearly better, or a plan that has been checked would never stand.
        """
        data, forecast = self._data, self._forecast
        if not self._problem.tasks:
            best = recommend(data, forecast.predictor if forecast and data.is_noisy else None)
            return self._best_simulated(np.array([each.row for each in best], np.int64))[0]
        simulated, value = self._best_simulated(self._most_promising(data.replicates()[0]))
        if forecast is None:
            return simulated
        for top in recommend(self._whole, forecast.predictor, self._blend[None])[:1]:
            expected, guess = top.predictions[0], self._at(top.point)
            margin = MARGIN_IN_SDS * expected.sd * (simulated is not self._staying)
            if guess.row is None and expected.mean - margin > value:
                return guess
        return simulated

    def _at(self, point: Point, row: int | None = None) -> Recommendation:
        """A setting in the blend, with its result if it has one there: `row`, or the earliest."""
        point = self._data.tasks.point_on(point, int(np.flatnonzero(self._blend)[0]))
        return Recommendation(
            point, row if row in self._data.results else self._data.first_result_at(point)
        )

    def _most_promising(self, rows: Rows) -> Rows:
        return np.sort(self._data.best_of(rows, self._observed(rows), MAX_PREDICTED))

    def _smaller(self, whole: Recommendation, most: int, is_chosen: bool) -> Plan:
        """The best point within so many changes: a simulated one, unless the model knows better.

        Towards a result that `is_chosen`, it makes no changes but that result's.
        """
        data, forecast = self._data, self._forecast
        towards = whole.point if is_chosen else None
        rows = self._within(data.replicates()[0], most, towards)
        if forecast is None or not most:
            return Plan(self._best_simulated(rows)[0], [], source=whole.row)
        live = forecast.means(np.array([self._baseline]))[0] if not self._must_move else -np.inf
        rows = self._most_promising(rows)
        rows = rows[forecast.means(data.history.points[rows]) > live]
        target, value = self._best_simulated(rows)
        measured = value
        if target is self._staying:
            measured, value = -math.inf, max(value, live)
        for guess in self._guesses(whole.point, target.point, most, is_chosen):
            expected = as_predictions(forecast.predict(np.array([guess]))[0])[0]
            # A gain that has been measured is not given up for a guess.
            if expected.mean > value and expected.mean - MARGIN_IN_SDS * expected.sd > measured:
                target, value = Recommendation(guess, None), expected.mean

        check = self._failed_check(self._within(data.failures, most, towards), value)
        if check is not None and target is self._staying:
            point = data.point(check)
            # A run can break by chance, so it is still better than no plan at all.
            if not len(data.rows_at(point, data.infeasible)):
                return Plan(Recommendation(point, None), [], source=check, failed_check=check)
        return Plan(target, [], source=whole.row, failed_check=check)

    def _guesses(self, whole: Point, simulated: Point, most: int, is_chosen: bool) -> list[Point]:
        """Untried points: one that lies on the way to `whole`, and one that is searched for."""
        forecast, changes = self._forecast, self._changes(whole)
        assert forecast is not None
        steps = changes.steps(forecast.judge, forecast.affordable, most)
        passed = changes.points(steps.cumsum(0) > 0)
        guesses = [forecast.best_among(passed)]
        if not is_chosen:
            starts = np.array([self._baseline, simulated, *passed[-1:]])
            guesses.append(forecast.best_untried(starts, most))
        return list(filter(None, guesses))

    def _failed_check(self, failures: Rows, incumbent: float) -> int | None:
        """The most promising of some trials without a result, if it would have been the plan."""
        assert self._forecast is not None
        data, failures = self._data, failures[-MAX_PREDICTED:]
        points = data.history.points[failures]
        means, keeps = self._forecast.judge(points)
        keeps &= data.region.allows_rows(points) & (points != self._baseline).any(1)
        keeps &= ~data.has_result(data.points(failures)) & (means > incumbent)
        return int(failures[keeps][means[keeps].argmax()]) if keeps.any() else None

    def _best_simulated(self, rows: Rows) -> tuple[Recommendation, float]:
        """Of some rows of `replicates`, with its value. The baseline, unless one beats it."""
        own = [] if self._must_move or self._staying.row is None else [self._staying.row]
        every = np.array([*own, *rows], np.int64)
        if not len(every):
            return self._staying, -math.inf
        if self._forecast and self._data.is_noisy:
            values = self._forecast.means(self._data.history.points[every])
        else:
            values = self._observed(every)
        row = int(every[values.argmax()])
        best = self._staying if row in own else Recommendation(self._data.point(row), row)
        return best, float(values.max())

    def _observed(self, rows: Rows) -> Values:
        return true_values(self._data)[:, 0].take(self._data.replicates()[0].searchsorted(rows))

    def _within(self, rows: Rows, most: int, towards: Point | None) -> Rows:
        """Those that change at most so many parameters, and only to the values of `towards`."""

        def fits(points: Points) -> Flags:
            counts = count_changes(self._problem, points)
            is_small: Flags = counts <= most
            if towards is not None:
                left = count_changes(self._problem, points, towards)
                is_small &= counts + left == count_changes(self._problem, np.array([towards]))
            return is_small

        size = rows_per_chunk(self._data.space.width)
        chunks = np.split(rows, range(size, len(rows), size))
        points = self._data.history.points
        return np.compress(np.concatenate([fits(points[chunk]) for chunk in chunks]), rows)

    def _changes(self, point: Point) -> Changes:
        return Changes(self._problem, self._data.region, point)

    def _steps(self, point: Point, ends: tuple[float, float] | None = None) -> list[Step]:
        """`ends` are what is expected of the baseline and of the point."""
        changes, forecast = self._changes(point), self._forecast
        if forecast is None or ends is None:
            steps = changes.steps(None, 0)
            return [Step(tuple(changes.axes[step].tolist()), None, None) for step in steps]
        steps = changes.steps(forecast.judge, forecast.affordable)
        between = forecast.means(changes.points(steps[:-1].cumsum(0) > 0)).tolist()
        means = [ends[0], *between, ends[1]]
        return [
            Step(tuple(changes.axes[step].tolist()), after - before, after - means[0])
            for step, before, after in zip(steps, means, means[1:], strict=False)
        ]
