"""What to call the best by the observed results alone, without a model."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.contract import (
    Point,
    Prediction,
    Predictions,
    Problem,
    Recommendation,
    Tasks,
)
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.front import undominated
from nextbest.optimize.pooling import drawn_means
from nextbest.optimize.replicates import group_means, groups_of


def best_observed(problem: Problem, evidence: Evidence) -> list[Recommendation]:
    """The earliest result at each point whose replicates have the best means."""
    if not len(evidence.eligible):
        return []
    if problem.tasks:
        return _best_for_tasks(problem.tasks, evidence)
    rows = evidence.replicates()[0]
    values = np.stack([true_values(evidence, column) for column in range(problem.objectives)], 1)
    return [Recommendation(evidence.point(row), int(row)) for row in rows[undominated(values)]]


def true_values(evidence: Evidence, column: int = 0) -> Values:
    """For the rows of `Evidence.replicates`."""
    places = evidence.results.searchsorted(evidence.replicates()[0])
    errors = evidence.told_errors(column)
    return drawn_means(evidence.groups, evidence.means(column), errors, places)


def for_all_tasks(evidence: Evidence, best: Recommendation) -> Recommendation:
    """The same setting, with its results on each task."""
    rows = evidence.rows_at(best.point[:-1], evidence.eligible)
    firsts = np.unique(evidence.history.points[rows, -1], return_index=True)[1]
    return replace(best, any_task=True, task_rows=tuple(rows[firsts].tolist()))


def _best_for_tasks(tasks: Tasks, evidence: Evidence) -> list[Recommendation]:
    """For each task that has a result, or one for their weighted mean."""
    weights = np.array(tasks.weights)
    results = TaskResults(evidence)
    if tasks.goal == "per_task":
        rows = map(results.best, np.eye(len(weights)))
        return [Recommendation(evidence.point(row), row) for row in rows if row is not None]
    if (row := results.best(weights)) is None:
        return []
    point, members = evidence.point(row), np.flatnonzero(weights)
    by_task = [results.rows_at((*point[:-1], task)) for task in members.tolist()]
    mean: Predictions = ()
    if all(map(len, by_task)) and not evidence.is_noisy:
        values = weights[members] @ [[each.mean for each in results.exact(own)] for own in by_task]
        mean = tuple(Prediction(value, 0.0) for value in values.tolist())
    return [for_all_tasks(evidence, Recommendation(point, None, mean))]


class TaskResults:
    """A study's trials by their setting, which is a point without its task."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        points = evidence.history.points
        self._rows: dict[bytes, list[int]] = defaultdict(list)
        for row in evidence.eligible.tolist():
            self._rows[points[row].tobytes()].append(row)
        finished = np.union1d(evidence.results, evidence.failures)
        self._unfit = {points[row].tobytes() for row in finished} - self._rows.keys()
        self._firsts, means = evidence.replicates()[0], true_values(evidence)
        self._tasks = points[self._firsts, -1].astype(np.int64)
        halves = means / 2  # So that their differences can't overflow.
        self._leads = halves - group_means(self._tasks, halves)
        self._settings = groups_of(points[row, :-1] for row in self._firsts)

    def rows_at(self, point: Point) -> Rows:
        """The eligible results."""
        return np.array(self._rows.get(self._key(point), []), dtype=np.int64)

    def is_unfit(self, point: Point) -> bool:
        """Whether it has been evaluated, and has only failed or broken a limit."""
        return self._key(point) in self._unfit

    def exact(self, rows: Rows) -> Predictions:
        """The means of some replicates."""
        means = (self._evidence.history.values[rows] / len(rows)).sum(0)
        return tuple(Prediction(mean, 0.0) for mean in means.tolist())

    def best(self, weights: Values) -> int | None:
        """A result of the setting with the best weighted mean that is unfit for no weighted task.

        On a task where it has no result, a setting is taken to get that task's mean.
        """
        counted = np.flatnonzero(weights[self._tasks])
        leads = weights[self._tasks[counted]] * self._leads[counted]
        totals = np.bincount(self._settings[counted], leads)[self._settings[counted]]
        # Rounded, so that a tie goes to the earliest.
        shares = np.round(totals / (abs(totals).max(initial=0) or 1), 9)
        tasks = np.flatnonzero(weights).tolist()
        for row in self._firsts[counted[np.argsort(-shares, kind="stable")]].tolist():
            setting = self._evidence.point(row)[:-1]
            if not any(self.is_unfit((*setting, task)) for task in tasks):
                return int(row)
        return None

    def _key(self, point: Point) -> bytes:
        return np.array(point, dtype=self._evidence.history.points.dtype).tobytes()
