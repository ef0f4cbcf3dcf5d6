"""A change plan: which configuration to go to from the baseline, and how far to believe in it."""

import math
from dataclasses import replace

import numpy as np
import scipy.stats

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.changes import Changes, count_changes
from nextbest.optimize.contract import Doubt, Plan, Point, Prediction, Problem, Recommendation, Step
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.forecast import MARGIN_IN_SDS, Forecast
from nextbest.optimize.observed import best_observed, true_values
from nextbest.optimize.pooling import SIGNIFICANCE
from nextbest.optimize.predictor import Predictor
from nextbest.optimize.surrogates.transform import exponent_of

ROWS_PER_CHUNK = 1024
MAX_PREDICTED = 256
"""Of the trials that are few enough changes away, so many are judged by the model."""
CLEAR_IN_SDS = 2.0
MIN_REPEATS, MAX_REPEATS = 3, 30


class Planner:
    """Without a `predictor`, a plan leads to a simulated result, and has no predictions."""

    def __init__(self, problem: Problem, evidence: Evidence, predictor: Predictor | None) -> None:
        assert problem.baseline is not None, "the service refuses a plan without a baseline"
        self._problem, self._evidence, self._baseline = problem, evidence, problem.baseline
        self._forecast = Forecast(predictor) if predictor else None
        own = evidence.rows_at(self._baseline, evidence.results)
        self._staying = Recommendation(self._baseline, int(own[0]) if len(own) else None)
        refused = evidence.rows_at(self._baseline, evidence.infeasible)
        self._must_move = not np.isin(own, evidence.eligible).any() and len(own) + len(refused) > 0
        """The baseline breaks a constraint, and so is no option, however high its result."""

    def plan(self, max_changes: int | None, row: int | None) -> Plan:
        """Towards the result in `row`, or else the best one."""
        best = self._best() if row is None else Recommendation(self._evidence.point(row), row)
        plan = Plan(best, [])
        if max_changes is not None and len(self._changes(best.point)) > max_changes:
            plan = self._smaller(best, max_changes)
        if self._forecast is None:
            return replace(plan, steps=self._steps(plan.target.point))
        if plan.target.point != self._baseline and not self._must_move:
            gain = self._gain(plan.target.point)
            is_chosen = row is not None and plan.target is best
            if not is_chosen or gain.mean > 0:
                plan = replace(plan, doubt=self._doubt(plan.target, gain))
            if not is_chosen and gain.mean <= 0:
                plan = replace(plan, target=self._staying)
        before, after = self._forecast.predict(np.array([self._baseline, plan.target.point]))
        return replace(
            plan,
            target=replace(plan.target, predictions=after),
            steps=self._steps(plan.target.point),
            baseline=before,
            account=self._forecast.predictor.account(),
        )

    def _best(self) -> Recommendation:
        """What `best` names, unless the baseline is as good."""
        if self._forecast and self._evidence.is_noisy:
            best = self._forecast.predictor.beliefs.recommend()
        else:
            best = best_observed(self._problem, self._evidence)
        return self._best_simulated(np.array([each.row for each in best], np.int64))[0]

    def _smaller(self, whole: Recommendation, most: int) -> Plan:
        """The best point within so many changes: a simulated one, unless the model knows better."""
        evidence, forecast = self._evidence, self._forecast
        rows = self._within(evidence.replicates()[0], most)
        if forecast is None or not most:
            return Plan(self._best_simulated(rows)[0], [])
        live = forecast.means(np.array([self._baseline]))[0] if not self._must_move else -np.inf
        rows = np.sort(evidence.best_of(rows, self._observed(rows), MAX_PREDICTED))
        rows = rows[forecast.means(evidence.history.points[rows]) > live]
        target, value = self._best_simulated(rows)
        value = max(value, live) if target is self._staying else value

        changes = self._changes(whole.point)
        made = changes.steps(forecast.judge, forecast.affordable).cumsum(0) > 0
        starts = [self._baseline, target.point, *changes.points(made[made.sum(1) <= most][-1:])]
        found = forecast.best_untried(np.array(starts), most)
        if found is not None:
            expected = forecast.predict(np.array([found]))[0][0]
            # A gain that has been measured is not given up for a guess.
            margin = 0 if target is self._staying else MARGIN_IN_SDS * expected.sd
            if expected.mean - margin > value:
                target, value = Recommendation(found, None), expected.mean

        failed = self._within(evidence.failures, most)[-MAX_PREDICTED:]
        failed = failed[~evidence.has_result(evidence.points(failed))]
        means, keeps = forecast.judge(evidence.history.points[failed])
        if not (promising := np.flatnonzero(keeps & (means > value))).size:
            return Plan(target, [], source=whole.row)
        check = int(failed[promising[means[promising].argmax()]])
        # A run can break by chance, so it is still better than no plan at all.
        if target is self._staying and not len(
            evidence.rows_at(evidence.point(check), evidence.infeasible)
        ):
            return Plan(
                Recommendation(evidence.point(check), None), [], source=check, failed_check=check
            )
        return Plan(target, [], source=whole.row, failed_check=check)

    def _best_simulated(self, rows: Rows) -> tuple[Recommendation, float]:
        """Of some rows of `replicates`, with its value. The baseline, unless one beats it."""
        own = [] if self._must_move or self._staying.row is None else [self._staying.row]
        every = np.array([*own, *rows], np.int64)
        if not len(every):
            return self._staying, -math.inf
        if self._forecast and self._evidence.is_noisy:
            values = self._forecast.means(self._evidence.history.points[every])
        else:
            values = self._observed(every)
        row = int(every[values.argmax()])
        best = self._staying if row in own else Recommendation(self._evidence.point(row), row)
        return best, float(values.max())

    def _observed(self, rows: Rows) -> Values:
        return true_values(self._evidence)[self._evidence.replicates()[0].searchsorted(rows)]

    def _within(self, rows: Rows, most: int) -> Rows:
        """Those that change at most so many parameters."""
        chunks = np.split(rows, range(ROWS_PER_CHUNK, len(rows), ROWS_PER_CHUNK))
        counts = [count_changes(self._problem, self._evidence.history.points[c]) for c in chunks]
        return np.compress(np.concatenate(counts) <= most, rows)

    def _gain(self, point: Point) -> Prediction:
        """Over the baseline. Their errors are taken to be independent, which errs towards doubt."""
        assert self._forecast is not None
        before, after = (
            each[0] for each in self._forecast.predict(np.array([self._baseline, point]))
        )
        return Prediction(after.mean - before.mean, math.hypot(before.sd, after.sd))

    def _doubt(self, target: Recommendation, gain: Prediction) -> Doubt | None:
        assert self._forecast is not None
        if gain.mean > CLEAR_IN_SDS * gain.sd:
            return None
        evidence = self._evidence
        before, after = (
            evidence.history.values[evidence.rows_at(point, evidence.results), 0]
            for point in (self._baseline, target.point)
        )
        if gain.mean > 0 and _differ(before, after):
            return None
        noise = max(self._forecast.predictor.beliefs.misfit(0).noise, gain.sd / 2)
        ratio = min(noise / gain.mean, MAX_REPEATS) if gain.mean > 0 else MAX_REPEATS
        repeats = math.ceil(2 * (CLEAR_IN_SDS * ratio) ** 2)
        return Doubt(target.row, gain, min(max(repeats, MIN_REPEATS), MAX_REPEATS))

    def _changes(self, point: Point) -> Changes:
        return Changes(self._problem, self._evidence.region, point)

    def _steps(self, point: Point) -> list[Step]:
        changes, forecast = self._changes(point), self._forecast
        if forecast is None:
            steps = changes.steps(None, 0)
            return [Step(tuple(changes.axes[step].tolist()), None, None) for step in steps]
        steps = changes.steps(forecast.judge, forecast.affordable)
        made = np.vstack([np.zeros(len(changes), np.bool_), steps.cumsum(0) > 0])
        means = forecast.means(changes.points(made)).tolist()
        return [
            Step(tuple(changes.axes[step].tolist()), after - before, after - means[0])
            for step, before, after in zip(steps, means, means[1:], strict=False)
        ]


def _differ(before: Values, after: Values) -> bool:
    """Whether two points' replicates alone show that the second is better, by Welch's test."""
    if min(len(before), len(after)) < 2:
        return False
    exponent = exponent_of(np.append(before, after))
    samples = [np.ldexp(each, -exponent) for each in (after, before)]
    if not any(map(np.ptp, samples)):
        return bool(after[0] > before[0])
    moments = [figure for each in samples for figure in (each.mean(), each.std(ddof=1), len(each))]
    test = scipy.stats.ttest_ind_from_stats(*moments, equal_var=False, alternative="greater")
    return bool(test.pvalue < SIGNIFICANCE)
