"""A history, sorted into what each model learns from."""

import hashlib
from functools import cached_property

import numpy as np
from torch import Tensor

from nextbest.optimize.arrays import Flags, Rows, Values
from nextbest.optimize.contract import Outcome, Point, Problem, Request
from nextbest.optimize.grouping import Groups, group_means, groups_of
from nextbest.optimize.spaces.region import Region
from nextbest.optimize.surrogates.targets import find_penalties

MEAN_ROUNDING = 1e-12
"""The baseline's replicates must keep a bound of 1 times their own mean."""


class Evidence:
    """Rows of the history, oldest first. A result that is a huge penalty counts as a failure."""

    def __init__(self, problem: Problem, region: Region, request: Request) -> None:
        self.history = history = request.history
        self.bounds = request.bounds
        self.region = region
        self._noisy = problem.noisy
        complete = self._having(Outcome.COMPLETE)
        penalised = _penalised(problem, request, complete)
        self.results = complete[~penalised]
        self.infeasible = self._having(Outcome.INFEASIBLE)
        broken = np.union1d(self._having(Outcome.FAILED), complete[penalised])
        self.failures = np.union1d(broken, self.infeasible)
        self.pending = self._having(Outcome.PENDING)
        self.searched = np.flatnonzero(history.searched)

    @property
    def live_trials(self) -> int:
        """The trials that have told us something, or will."""
        return len(self.results) + len(self.failures) + len(self.pending)

    @cached_property
    def excluded_digest(self) -> str:
        """Changes whenever a row is excluded or restored."""
        rows = self._having(Outcome.EXCLUDED).astype("<i8")
        return hashlib.blake2b(rows.tobytes(), digest_size=8).hexdigest()

    @cached_property
    def eligible(self) -> Rows:
        """The results that may be called the best: those that keep the rules and the bounds."""
        return np.compress(self._violations[self.results] == 0, self.results)

    def values(self, column: int = 0) -> Values:
        """Of each of `results`."""
        values: Values = self.history.values[self.results, column]
        return values

    def errors(self, column: int = 0) -> Values:
        """The standard error of each of `results`, or NaN."""
        told = self.history.errors
        return np.full(len(self.results), np.nan) if told is None else told[self.results, column]

    def point(self, row: int) -> Point:
        return tuple(self.history.points[row].tolist())

    def points(self, rows: Rows) -> Tensor:
        """(m, d) on the device, without the locked axes."""
        return self.region.space.from_rows(self.history.points[rows])

    def first_result_at(self, point: Point) -> int | None:
        """The earliest eligible one."""
        rows = self.rows_at(point, self.eligible)
        return int(rows[0]) if len(rows) else None

    def rows_at(self, point: Point, among: Rows) -> Rows:
        for axis, level in enumerate(point):
            among = among[self.history.points[among, axis] == level]
        return among

    def best_rows(self, count: int) -> Rows:
        """The results of up to `count` different points, best first."""
        return self.best_of(self.results, self.values(), count)

    def best_of(self, among: Rows, values: Values, count: int) -> Rows:
        """The rows of up to `count` different points: the eligible by falling value, and then
        those that come nearest to being so."""
        rows: dict[bytes, int] = {}
        for row in among[np.lexsort((-values, self._violations[among]))]:
            rows.setdefault(self.history.points[row].tobytes(), row)
            if len(rows) >= count:
                break
        return np.array(list(rows.values()), dtype=np.int64)

    def replicates(self, column: int = 0) -> tuple[Rows, Values]:
        """The first eligible row of each different point, in order, and the mean of all such."""
        groups = self._by_point(self.eligible)
        firsts = self.eligible[np.unique(groups, return_index=True)[1]]
        return firsts, group_means(groups, self.history.values[self.eligible, column])

    @cached_property
    def _violations(self) -> Values:
        """(n,) 0 for an eligible result, infinite against a rule, and otherwise the sum of its
        ranks among those that miss each bound."""
        violations = np.zeros(len(self.history.points))
        if self.history.breaks_rules is not None:
            violations[self.history.breaks_rules] = np.inf
        groups = self._by_point(self.results) if self._noisy and self.bounds else None
        for bound in self.bounds:
            values = self.values(bound.column)
            broken = (values < bound.at_least) | (values > bound.at_most)
            if groups is not None:  # One lucky replicate doesn't speak for its point.
                means = group_means(groups, values)[groups]
                slack = MEAN_ROUNDING * abs(means)
                broken |= (means + slack < bound.at_least) | (means - slack > bound.at_most)
            misses = np.maximum(bound.at_least / 2 - values / 2, values / 2 - bound.at_most / 2)
            violations[self.results[broken]] += 1 + misses[broken].argsort().argsort()
        return violations

    def _by_point(self, rows: Rows) -> Groups:
        return groups_of(self.history.points[row] for row in rows)

    def _having(self, outcome: Outcome) -> Rows:
        return np.flatnonzero(self.history.outcomes == outcome)


def _penalised(problem: Problem, request: Request, complete: Rows) -> Flags:
    """Judged task by task, as one task's results may all lie far under another's."""
    history, penalised = request.history, np.zeros(len(complete), dtype=np.bool_)
    # A far worse result may then be one end of a front, the price of a bound, or the live one.
    only_huge = problem.objectives > 1 or bool(request.bounds) or problem.baseline is not None
    tasks = history.points[complete, -1] if problem.tasks else np.zeros(len(complete))
    for own in (tasks == task for task in np.unique(tasks)):
        for column in history.values[complete[own], : problem.objectives].T:
            penalised[own] |= find_penalties(column, only_huge=only_huge)
    return penalised
