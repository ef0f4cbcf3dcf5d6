"""A change plan: which configuration to go to from the baseline, and how far to believe in it."""

import math
from dataclasses import replace

import numpy as np

from nextbest.optimize.arrays import Flags, Points, Rows, Values
from nextbest.optimize.budget import rows_per_chunk
from nextbest.optimize.constraints import ChangeBudget
from nextbest.optimize.contract import Plan, Point, Recommendation, Rollout
from nextbest.optimize.data import TrainingData
from nextbest.optimize.plan.changes import Changes, budget_of, costs_of
from nextbest.optimize.plan.checks import latest_requests, run_towards
from nextbest.optimize.plan.comparison import CLEAR_IN_SDS, Comparison, doubt_without_model
from nextbest.optimize.plan.cuts import within_budget
from nextbest.optimize.plan.forecast import MARGIN_IN_SDS, Forecast
from nextbest.optimize.plan.layout import laid_out
from nextbest.optimize.plan.order import ordered, passed
from nextbest.optimize.plan.switches import dormant_axes
from nextbest.optimize.plan.way import Way
from nextbest.optimize.predict import Predictor, as_predictions
from nextbest.optimize.recommend import for_all_tasks, recommend, true_values

MAX_PREDICTED = 256
"""Of the trials that are few enough changes away, so many are judged by the model."""
FAR_BETTER = 0.25
"""The share of a checked plan's gain by which a guess must beat it, to be checked in its place."""


def plan(
    data: TrainingData,
    predictor: Predictor | None,
    task: int | None,
    max_changes: float | None,
    row: int | None,
    stages: int | None,
) -> Plan:
    """For one task, or else for the weighted mean of any that there are."""
    tasks = data.tasks
    blend = tasks.weights if task is None else np.eye(tasks.count)[task]
    found = Planner(data, predictor, blend).plan(max_changes, row, stages)
    if data.problem.predicts_best and task is None:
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

    def plan(self, max_changes: float | None, row: int | None, stages: int | None) -> Plan:
        """Towards the result in `row`, or else the best one."""
        data, forecast = self._data, self._forecast
        whole = self._best() if row is None else self._at(data.point(row), row)
        plan = Plan(whole, [], source=row if whole.row is None else None)
        most = math.inf if max_changes is None else max_changes
        is_cut_short = not self._fit(np.array([whole.point]), most)[0]
        towards = None if row is None else whole.point
        if is_cut_short:
            plan = self._smaller(whole, most, is_chosen=row is not None)
        kept = self._under_way(most, towards) if stages and (is_cut_short or row is None) else None
        if kept and not self._outgrows(plan.target, kept):
            plan = Plan(kept, [], source=whole.row)
        if is_cut_short:
            source = row if plan.source is None else plan.source
            plan = replace(plan, is_cut_short=True, source=source)
        if forecast is None:
            if plan.target.row is not None and not self._must_move:
                doubt = doubt_without_model(data, self._baseline, plan.target.row)
                plan = replace(plan, doubt=doubt)
            return self._laid_out(plan, stages)
        comparison = Comparison(forecast, data, self._baseline, plan.target.point)
        before, after = comparison.ends
        if plan.target.point != self._baseline and not self._must_move:
            plan = replace(plan, doubt=comparison.doubt(plan.target.row))
            is_chosen = row is not None and plan.target is whole
            if not is_chosen and after[0].mean <= before[0].mean:
                plan, after = replace(plan, target=self._staying), before
        point = data.space.from_rows(np.array([plan.target.point]))[0]
        plan = replace(
            plan,
            target=replace(plan.target, predictions=after),
            baseline=before,
            account=forecast.predictor.account(),
            parts=forecast.predictor.parts(point, self._blend),
        )
        return self._laid_out(plan, stages)

    def _laid_out(self, plan: Plan, stages: int | None) -> Plan:
        if plan.target.point == self._baseline:
            return replace(plan, rollout=Rollout(stages) if stages else None)
        is_guess = plan.is_cut_short or self._problem.predicts_best
        return laid_out(self._way(plan.target, is_guess), plan, stages)

    def _under_way(self, most: float, towards: Point | None) -> Recommendation | None:
        """The result whose stages the latest trials have checked, unless another has beaten it.

        It is not given up for one of its own stages, for a guess, or for what noise could explain,
        or the checks might never end.
        """
        data, requests = self._data, latest_requests(self._data)
        rows = self._most_promising(self._within(data.replicates()[0], most, towards))
        points = data.history.points
        if not len(rows) or not len(requests):
            return None
        latest, values, slack = points[requests[-1]], self._values(rows), np.zeros(len(rows))
        if self._forecast and data.is_noisy:
            slack = CLEAR_IN_SDS * math.sqrt(2) * self._forecast.predict(points[rows])[:, 0, 1]
        offers = []
        for place in np.flatnonzero(((points[rows] == latest) | (latest == self._baseline)).all(1)):
            row, changes = int(rows[place]), self._changes(data.point(rows[place]))
            run = run_towards(data, changes, requests)
            made = changes.selections_at(points[run])[0]
            rivals = values[~np.isin(rows, run[run > row])]
            if (made.any(1) & ~made.all(1)).any() and values[place] + slack[place] >= rivals.max():
                offers.append((len(run), row < run[0], values[place], row))
        return Recommendation(data.point(max(offers)[-1]), max(offers)[-1]) if offers else None

    def _outgrows(self, guess: Recommendation, kept: Recommendation) -> bool:
        """Whether it spends more, and to far better effect, as when the budget has been raised."""
        if self._forecast is None or guess.row is not None:
            return False
        points = np.array([self._baseline, kept.point, guess.point])
        (live, old, new), costs = self._forecast.means(points) / 4, costs_of(self._problem, points)
        return bool(costs[2] > costs[1] and new - old > FAR_BETTER * abs(old - live))

    def _best(self) -> Recommendation:
        """What `best` names, unless the baseline is as good.

        With tasks that may be untried. A measured gain is not given up for it, unless it is
        clearly better, or a plan that has been checked would never stand.
        """
        data, forecast = self._data, self._forecast
        if not self._problem.predicts_best:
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

    def _smaller(self, whole: Recommendation, most: float, is_chosen: bool) -> Plan:
        """The best point within a budget: a simulated one, unless the model knows better.

        Towards a result that `is_chosen`, it makes no changes but that result's.
        """
        data, forecast = self._data, self._forecast
        towards = whole.point if is_chosen else None
        rows = self._within(data.replicates()[0], most, towards)
        if forecast is None or not self._affords_any(most):
            return Plan(self._best_simulated(rows)[0], [], source=whole.row)
        live = forecast.means(np.array([self._baseline]))[0] if not self._must_move else -np.inf
        rows = self._most_promising(rows)
        rows = rows[forecast.means(data.history.points[rows]) > live]
        target, value = self._best_simulated(rows)
        measured = value
        if target is self._staying:
            measured, value = -math.inf, max(value, live)
        for guess in self._guesses(whole, target.point, most, is_chosen):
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

    def _guesses(
        self, whole: Recommendation, simulated: Point, most: float, is_chosen: bool
    ) -> list[Point]:
        """Untried points: one that lies on the way to `whole`, and one that is searched for."""
        forecast, way, ceiling = self._forecast, self._way(whole), ChangeBudget(most).ceiling
        assert forecast is not None
        points = passed(way, ordered(way, [way.changes.all], ceiling)[0])[1]
        starts = [self._baseline, simulated, *points[-1:]]
        if forecast.guards:
            points = np.vstack([points, way.changes.points(within_budget(way, ceiling))])
        guesses = [forecast.best_among(points)]
        if not is_chosen:
            starts += filter(None, guesses) if forecast.guards else ()
            guesses.append(forecast.best_untried(np.array(starts), most))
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
        values = self._values(every)
        row = int(every[values.argmax()])
        best = self._staying if row in own else Recommendation(self._data.point(row), row)
        return best, float(values.max())

    def _values(self, rows: Rows) -> Values:
        if self._forecast and self._data.is_noisy:
            return self._forecast.means(self._data.history.points[rows])
        return self._observed(rows)

    def _observed(self, rows: Rows) -> Values:
        return true_values(self._data)[:, 0].take(self._data.replicates()[0].searchsorted(rows))

    def _within(self, rows: Rows, most: float, towards: Point | None) -> Rows:
        """Those within a budget, that make no changes but those of `towards`."""
        size, points = rows_per_chunk(self._data.space.width), self._data.history.points
        chunks = np.split(rows, range(size, len(rows), size))
        rows = np.compress(np.concatenate([self._fit(points[own], most) for own in chunks]), rows)
        if towards is None:
            return rows
        return np.compress(self._changes(towards).selections_at(points[rows])[1], rows)

    def _affords_any(self, most: float) -> bool:
        budget = budget_of(self._problem, most)
        costs = np.delete(budget.by_axis(len(self._baseline)), dormant_axes(self._problem))
        return bool(costs.min() <= budget.ceiling)

    def _fit(self, points: Points, most: float) -> Flags:
        return costs_of(self._problem, points) <= ChangeBudget(most).ceiling

    def _changes(self, point: Point) -> Changes:
        return Changes(self._problem, self._data.region, point)

    def _way(self, target: Recommendation, is_guess: bool = False) -> Way:
        return Way(self._data, self._forecast, self._changes(target.point), target.row, is_guess)
