"""A change plan: which configuration to go to from the baseline, and in what order."""

from dataclasses import replace

import numpy as np

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.beliefs.base import Beliefs
from nextbest.optimize.changes import Changes, Forecast, first_axes
from nextbest.optimize.contract import Plan, Point, Predictions, Problem, Recommendation, Step
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.observed import best_observed

ROWS_PER_CHUNK = 1024
MAX_PREDICTED = 256
"""Of noisy results that are few enough changes away, the best so many are judged by the model."""


class Planner:
    """Without `beliefs`, a plan leads to a simulated result, and has no predictions."""

    def __init__(self, problem: Problem, evidence: Evidence, beliefs: Beliefs | None) -> None:
        assert problem.baseline is not None, "the service refuses a plan without a baseline"
        self._problem, self._evidence, self._beliefs = problem, evidence, beliefs
        self._baseline = problem.baseline

    def plan(self, max_changes: int | None, row: int | None) -> Plan:
        """Towards the result in `row`, or else the best one."""
        target = self._best() if row is None else Recommendation(self._evidence.point(row), row)
        source = None
        if max_changes is not None and len(Changes(self._problem, target.point)) > max_changes:
            whole, target = target, self._smaller(target.point, max_changes)
            source = whole.row if target.row is None else None
        target = replace(target, predictions=self._predict(target.point))
        return Plan(target, self._steps(target.point), self._predict(self._baseline), source)

    def _best(self) -> Recommendation:
        evidence = self._evidence
        rows = evidence.eligible
        if self._problem.noisy:
            beliefs = self._beliefs
            best = beliefs.recommend() if beliefs else best_observed(self._problem, evidence)
            rows = np.array([each.row for each in best], dtype=np.int64)
        return self._best_simulated(rows)[0]

    def _smaller(self, point: Point, most: int) -> Recommendation:
        """Some of the changes to `point`, unless a simulated result of that size is as good."""
        simulated, value = self._best_simulated(self._within(most))
        if self._beliefs is None:
            return simulated
        changes = Changes(self._problem, point)
        selection, mean = Forecast(changes, self._beliefs).best_selection(most)
        chosen = tuple(changes.points(selection[None])[0].tolist())
        evidence = self._evidence
        # What has been simulated has had its chance, whatever the model makes of it.
        is_known = len(evidence.rows_at(chosen, np.union1d(evidence.results, evidence.failures)))
        return Recommendation(chosen, None) if mean > value and not is_known else simulated

    def _best_simulated(self, rows: Rows) -> tuple[Recommendation, float]:
        """Of some eligible rows, with its value. The baseline, unless one of them beats it."""
        evidence = self._evidence
        own = evidence.rows_at(self._baseline, evidence.results)
        staying = Recommendation(self._baseline, int(own[0]) if len(own) else None)
        # A baseline that breaks a bound is no option, however high its result.
        value = self._values(np.intersect1d(own, evidence.eligible))[1].max(initial=-np.inf)
        rows, values = self._values(rows)
        if values.max(initial=-np.inf) <= value:
            return staying, value
        row = int(rows[values.argmax()])
        return Recommendation(evidence.point(row), row), float(values.max())

    def _values(self, rows: Rows) -> tuple[Rows, Values]:
        """The rows that count, in order, and their values as far as they are known."""
        history = self._evidence.history
        if not self._problem.noisy or not len(rows):
            return rows, history.values[rows, 0]
        if self._beliefs is None:
            firsts, means = self._evidence.replicates()
            return firsts[np.isin(firsts, rows)], means[np.isin(firsts, rows)]
        rows = np.sort(rows[np.argsort(-history.values[rows, 0], kind="stable")[:MAX_PREDICTED]])
        predicted = self._beliefs.predict(self._evidence.points(rows))
        return rows, np.array([each[0].mean for each in predicted])

    def _within(self, most: int) -> Rows:
        """The eligible results that change at most so many parameters."""
        rows, points = self._evidence.eligible, self._evidence.history.points
        starts = np.unique(first_axes(self._problem))
        counts = [
            np.logical_or.reduceat(points[chunk] != self._baseline, starts, axis=1).sum(1)
            for chunk in np.split(rows, range(ROWS_PER_CHUNK, len(rows), ROWS_PER_CHUNK))
        ]
        return np.compress(np.concatenate(counts) <= most, rows)

    def _steps(self, point: Point) -> list[Step]:
        changes = Changes(self._problem, point)
        if self._beliefs is None or not len(changes):
            return [Step(axis, None) for axis in changes.axes.tolist()]
        forecast = Forecast(changes, self._beliefs)
        order = forecast.order()
        return list(map(Step, changes.axes[order].tolist(), forecast.gains(order).tolist()))

    def _predict(self, point: Point) -> Predictions:
        if self._beliefs is None:
            return ()
        return self._beliefs.predict(self._beliefs.space.from_rows(np.array([point])))[0]
