"""A history, sorted into what each model learns from."""

import hashlib
from dataclasses import replace
from functools import cached_property

import numpy as np
from torch import Tensor

from nextbest.optimize.arrays import Flags, Rows, Values
from nextbest.optimize.contract import History, Outcome, Point, Problem, Request
from nextbest.optimize.models.warp import brink_of
from nextbest.optimize.plateau import plateau_of
from nextbest.optimize.replicates import (
    Groups,
    group_means,
    groups_of,
    limits_of,
    shortfalls,
    uneven_noise,
)
from nextbest.optimize.space.region import Region
from nextbest.optimize.space.tasks import TaskAxis
from nextbest.optimize.space.tried import Keys, Tried

GOLDEN_RATIO = (1 + 5**0.5) / 2
NO_ROWS: Rows = np.empty(0, np.int64)
STAYING = 1 / 5
"""The share of asks that stay on a plateau whose results are not all equal."""
APPROXIMATION = 0.2
"""The error of a result at an approximate point, as a share of the results' interquartile range."""


class TrainingData:
    """Rows of the history, oldest first."""

    def __init__(
        self,
        problem: Problem,
        region: Region,
        tasks: TaskAxis,
        keys: Keys,
        request: Request,
        avoided: Rows = NO_ROWS,
    ) -> None:
        """`avoided` are complete trials that are to be taken as failures."""
        self.history = history = request.history
        self.bounds, self.guards = request.bounds, request.guards
        self.problem, self.region, self.space, self.tasks = problem, region, region.space, tasks
        self._keys, self._request = keys, request
        self.row_tasks = tasks.of_rows(history.points)
        self.avoided = avoided
        near = history.approximate
        self.is_placed = np.ones(len(history.points), np.bool_) if near is None else ~near
        """(n,) whether a row's point is the trial's own."""
        self.results = np.setdiff1d(self._having(Outcome.COMPLETE), avoided, assume_unique=True)
        self.infeasible = self._having(Outcome.INFEASIBLE)
        self.failures = np.sort(
            np.concatenate([self._having(Outcome.FAILED), self.infeasible, avoided])
        )
        self.partial = self._having(Outcome.PARTIAL)
        self.pending = self._having(Outcome.PENDING)
        self.counts: Flags = (tasks.target is None) | (self.row_tasks == tasks.target)
        """(n,) Beside a target, other trials only teach: they are never best, and take no turn."""
        self.searched = np.flatnonzero(history.searched & self.counts)
        errors = (self.told_errors(column) for column in range(problem.objectives))
        self.is_noisy = problem.noisy or any(each.any() for each in errors)
        """The user has said so, of the study or of a result. The model then says what is best."""

    @property
    def live_trials(self) -> int:
        """The trials that have told us something, or will."""
        return len(self.results) + len(self.partial) + len(self.failures) + len(self.pending)

    @property
    def turn(self) -> float:
        """From 0 to 1, for what a share of asks do. It moves in steps that fit no batch size."""
        return (len(self.results) + len(self.failures)) * GOLDEN_RATIO % 1

    @cached_property
    def excluded_digest(self) -> str:
        """Changes whenever a row is excluded or restored."""
        rows = self._having(Outcome.EXCLUDED).astype("<i8")
        return hashlib.blake2b(rows.tobytes(), digest_size=8).hexdigest()

    @cached_property
    def feasible(self) -> Rows:
        """The results that may be called the best: those that keep the rules and the bounds."""
        return np.compress(self._violations[self.results] == 0, self.results)

    @cached_property
    def brinks(self) -> Values:
        """(tasks, objectives) the values under which results are far worse than the others."""
        values = self.history.values[:, : self.problem.objectives]
        # Without the runs that were stopped, any middling result would seem far worse.
        rows = np.union1d(self.results, self.partial[np.isfinite(values[self.partial]).all(1)])
        values, tasks, count = values[rows], self.row_tasks[rows], self.tasks.count
        return np.array([[*map(brink_of, values[tasks == task].T)] for task in range(count)])

    def above_cliffs(self) -> "TrainingData":
        """The same, but the points that are far worse in every objective only say where not to go.

        No smooth model can follow such a drop and still tell the results above it apart.
        """
        if not np.isfinite(self.brinks).all(1).any():
            return self
        brinks = self.brinks[self.row_tasks[self.results]]
        is_under = (self.history.values[self.results, : brinks.shape[1]] < brinks).all(1)
        # Such results may be the price of keeping the constraints.
        if np.isin(self.feasible, self.results[is_under]).all() and len(self.feasible):
            return self
        if not is_under.any():
            return self
        brinks = self.brinks[self.row_tasks[self.partial]]
        is_too = (self.history.values[self.partial, : brinks.shape[1]] < brinks).all(1)
        return self._avoiding(np.append(self.results[is_under], self.partial[is_too]))

    @cached_property
    def plateau(self) -> Rows:
        """The results on one that is worth leaving, if there is one."""
        if self.problem.objectives > 1 or self.tasks.count > 1:
            return NO_ROWS
        firsts = plateau_of(self.space, self.history, *self.replicates())
        return self.results[np.isin(self.results[self.groups], firsts)]

    def off_plateau(self) -> "TrainingData":
        """The same, but a plateau only says where not to go, as does whatever is under a cliff.

        Results that differ a little may have a slope after all, so some trials stay among them.
        """
        values = self.history.values[self.plateau, 0]
        stays = (values != values[:1]).any() and self.turn < STAYING
        return self if stays or not len(values) else self._avoiding(self.plateau).above_cliffs()

    def _avoiding(self, rows: Rows) -> "TrainingData":
        """The same, but these results too only say where not to go."""
        return self._of(self._request, np.union1d(self.avoided, rows))

    def for_column(self, column: int) -> "TrainingData":
        """The same, but its results are all those that have this metric, partial ones too.

        Their other columns mean nothing. A metric that only has guards takes them all.
        """
        history, rows = self.history, np.union1d(self.partial, self.stand_ins)
        if not len(rows) or column in self.unknown:
            return self
        if column < history.values.shape[1]:
            is_lacking = np.isnan(history.values) if history.lacking is None else history.lacking
            rows = rows[~is_lacking[rows, column]]
        if len(rows) and column < self.problem.objectives and len(self.avoided):
            # Where results under a cliff are left out, so are these.
            brinks = self._of(self._request, NO_ROWS).brinks[self.row_tasks[rows], column]
            rows = rows[history.values[rows, column] >= brinks]
        own = self._taking(rows, history.values[self.results].min(0))
        return own if len(own.results) else self

    def or_partial(self) -> "TrainingData":
        """Until a result is whole, those stand in that have every objective that any has."""
        if len(self.results) or not len(self.partial):
            return self
        is_told = ~np.isnan(self.history.values[self.partial])
        objectives = is_told[:, : self.problem.objectives]
        rows = self.partial[(objectives == objectives.any(0)).all(1) & objectives.any(1)]
        least = np.fmin.reduce(self.history.values[self.partial])
        return self._taking(rows, np.nan_to_num(least))

    @property
    def estimated(self) -> Rows:
        """The stopped runs. Their values are the service's own guesses, and are never quoted."""
        return NO_ROWS if self.history.estimated is None else np.flatnonzero(self.history.estimated)

    @cached_property
    def stand_ins(self) -> Rows:
        """The results that are partial ones."""
        lacking = self.history.lacking
        return NO_ROWS if lacking is None else self.results[lacking[self.results].any(1)]

    @cached_property
    def unknown(self) -> list[int]:
        """The columns that nothing has measured. Their models are blank."""
        if (lacking := self.history.lacking) is None:
            return []
        rows = np.concatenate([self.results, self.partial, self.avoided])
        return [int(column) for column in np.flatnonzero(lacking[rows].all(0))]

    def _taking(self, rows: Rows, filling: Values) -> "TrainingData":
        """The same, but of the partial results just these are results, if never feasible."""
        if np.array_equal(rows, self.stand_ins):
            return self
        history = self.history
        lacking = np.isnan(history.values) if history.lacking is None else history.lacking
        outcomes, values = history.outcomes.copy(), history.values.copy()
        outcomes[self.stand_ins], outcomes[rows] = Outcome.PARTIAL, Outcome.COMPLETE
        values[rows] = np.where(lacking[rows], filling, values[rows])
        is_unfit = (self._violations == np.inf) | (history.outcomes == Outcome.PARTIAL)
        history = replace(
            history, outcomes=outcomes, values=values, breaks_rules=is_unfit, lacking=lacking
        )
        own = self._of(replace(self._request, history=history), self.avoided)
        # The error of a stopped run's estimate does not make the results noisy.
        own.is_noisy = self.is_noisy
        return own

    def _of(self, request: Request, avoided: Rows) -> "TrainingData":
        return TrainingData(self.problem, self.region, self.tasks, self._keys, request, avoided)

    def blended(self, blend: Values) -> "TrainingData":
        """As if the blend were the only task, on its first member's level. The rows stay in place.

        A setting has a result once every member has one, and is feasible if it is so on all.
        """
        if self.tasks.count == 1:
            return self
        history, members = self.history, np.flatnonzero(blend)
        points = self.tasks.rows_on(history.points, members[0])
        outcomes = np.where(blend[self.row_tasks] > 0, history.outcomes, Outcome.EXCLUDED)
        values, is_unfit = history.values.copy(), self._violations > 0
        errors = np.zeros_like(values) if history.errors is None else np.nan_to_num(history.errors)
        # What only lies near a setting is no part of its blend.
        outcomes[~self.is_placed] = Outcome.EXCLUDED
        results = np.flatnonzero(outcomes == Outcome.COMPLETE)
        settings = groups_of(points[results])
        ends = np.bincount(settings).cumsum()
        for rows in np.split(results[settings.argsort(kind="stable")], ends)[:-1]:
            by_task = [rows[self.row_tasks[rows] == task] for task in members]
            runs, is_unfit[rows] = min(map(len, by_task)), is_unfit[rows].any()
            is_refuted = is_unfit[rows[0]] and not runs
            outcomes[rows] = Outcome.INFEASIBLE if is_refuted else Outcome.EXCLUDED
            for run in zip(*(np.array_split(own, runs) for own in by_task if runs), strict=True):
                sizes, told = np.array(list(map(len, run))), np.concatenate(run)
                shares, row = (blend[members] / sizes).repeat(sizes), told.min()
                outcomes[row], values[row] = Outcome.COMPLETE, shares @ values[told]
                errors[row] = np.hypot.reduce(shares[:, None] * errors[told])
        given = points, outcomes.astype(np.int8), values, history.searched, errors, None, is_unfit
        merged = History(*given, approximate=history.approximate)
        baseline = self.problem.baseline
        problem = replace(
            self.problem, baseline=baseline and self.tasks.point_on(baseline, int(members[0]))
        )
        request = replace(self._request, history=merged, bounds=(), guards=())
        return TrainingData(
            problem, self.region, self.tasks, Keys(self.space, problem.seed), request
        )

    def limits(self, column: int) -> Values:
        return limits_of(self.bounds, column, self.tasks.count)

    def finished(self) -> Tried:
        """For a report's search. A pending point may yet bring its gain, so it is not tried."""
        keys = Keys(self.space, self.problem.seed)
        if self.problem.noisy:
            return Tried(self.region, keys).forgotten()
        is_over = ~np.isin(self.history.outcomes, (Outcome.PENDING, Outcome.ABANDONED))
        return Tried(self.region, keys, self.history.points, is_over & self.is_placed)

    def values(self, column: int = 0) -> Values:
        """Of each of `results`."""
        values: Values = self.history.values[self.results, column]
        return values

    def means(self, column: int = 0) -> Values:
        """For each of `results`, the mean of its point's replicates."""
        return group_means(self.groups, self.values(column))

    def told_errors(self, column: int = 0) -> Values:
        """The standard error of each of `results`, or 0."""
        told = self.history.errors
        if told is None:
            return np.zeros(len(self.results))
        errors: Values = np.nan_to_num(told[self.results, column])
        return errors

    def errors(self, column: int = 0, is_trusted: Flags | None = None) -> Values:
        """The same, or what trusted replicates show, if that is more than the common noise.
        A result whose point is only approximate has one too."""
        errors = self.told_errors(column)
        if not (is_placed := self.is_placed[self.results]).all():
            spread = np.ptp(np.percentile(self.values(column) / 4, [25, 75]))
            errors = np.where(is_placed, errors, np.hypot(errors, 4 * APPROXIMATION * spread))
        if not self.has_replicates:
            return errors
        groups = self.groups
        if is_trusted is not None:
            groups = np.where(is_trusted, groups, len(groups) + np.arange(len(groups)))
        uneven = uneven_noise(groups, self.values(column))
        return np.asarray(np.maximum(errors, uneven))

    @property
    def has_replicates(self) -> bool:
        return bool((self.groups < np.arange(len(self.groups))).any())

    @property
    def replicates_differ(self) -> bool:
        values = self.history.values[self.results]
        return bool((values != values[self.groups]).any())

    @cached_property
    def groups(self) -> Groups:
        """For each of `results`, the place among them of the first at its point."""
        keys = self._history_keys[self.results]
        _, by_key, counts = np.unique(keys, return_inverse=True, return_counts=True)
        # Keys can collide, so those that are shared are told apart by their points.
        shared, groups = np.flatnonzero(counts[by_key] > 1), np.arange(len(keys))
        exact = groups_of(self.history.points[row] for row in self.results[shared])
        groups[shared] = shared[np.unique(exact, return_index=True)[1][exact]]
        return groups

    def has_result(self, points: Tensor) -> Flags:
        """(m,) for (m, d) points."""
        return np.isin(self._keys(points).cpu().numpy(), self._history_keys[self.results])

    def are_at(self, points: Tensor, rows: Rows) -> Flags:
        """(m, r) whether each of (m, d) points is that of each row."""
        are_same: Flags = self._keys(points).cpu().numpy()[:, None] == self._history_keys[rows]
        return are_same

    def has_only_failed(self, points: Tensor) -> Flags:
        failed = np.isin(self._keys(points).cpu().numpy(), self._history_keys[self.failures])
        return failed & ~self.has_result(points)

    def is_open(self, points: Tensor) -> Flags:
        """(m,) where what a model takes for noise may be the function's own, and not seen yet."""
        return ~self.has_result(points) & (not self.is_noisy)

    @cached_property
    def _history_keys(self) -> Rows:
        keys = self._keys.of_history(self.history.points).cpu().numpy()
        if self.is_placed.all():
            return keys
        # A key of its own, so that it is no replicate and no point's result.
        own = np.random.default_rng(0).integers(2**63, size=len(keys))
        return np.where(self.is_placed, keys, own)

    def point(self, row: int) -> Point:
        return tuple(self.history.points[row].tolist())

    def points(self, rows: Rows) -> Tensor:
        """(m, d) on the device, without the locked axes."""
        return self.space.from_rows(self.history.points[rows])

    def first_result_at(self, point: Point) -> int | None:
        """The earliest feasible one."""
        rows = self.rows_at(point, self.feasible)
        return int(rows[0]) if len(rows) else None

    def rows_at(self, point: Point, among: Rows) -> Rows:
        among = among[self.is_placed[among]]
        for axis, level in enumerate(point):
            among = among[self.history.points[among, axis] == level]
        return among

    def best_rows(self, count: int) -> Rows:
        """The results of up to `count` different points, best first."""
        return self.best_of(self.results, self.means(), count)

    def best_of(self, among: Rows, values: Values, count: int) -> Rows:
        """The rows of up to `count` different points: the feasible by falling value, and then
        those that come nearest to being so."""
        rows: dict[bytes, int] = {}
        for row in among[np.lexsort((-values, self._violations[among]))]:
            rows.setdefault(self.history.points[row].tobytes(), row)
            if len(rows) >= count:
                break
        return np.array(list(rows.values()), dtype=np.int64)

    def replicates(self, column: int = 0) -> tuple[Rows, Values]:
        """The first feasible row of each different point, in order, and the mean of all such."""
        firsts = np.intersect1d(self.groups, self.results.searchsorted(self.feasible))
        return self.results[firsts], self.means(column)[firsts]

    @cached_property
    def _violations(self) -> Values:
        """(n,) 0 for a feasible result, infinite against a rule, and otherwise the sum of its
        ranks among those that miss each metric's bounds, and of the guards that it breaks."""
        violations = np.zeros(len(self.history.points))
        if self.history.broken_guards is not None:
            violations += self.history.broken_guards
        if self.history.breaks_rules is not None:
            violations[self.history.breaks_rules] = np.inf
        violations[~self.counts] = np.inf
        values = self.history.values[self.results]
        for misses in shortfalls(self.groups, values, self.row_tasks[self.results], self.bounds).T:
            broken = misses > 0
            violations[self.results[broken]] += 1 + misses[broken].argsort().argsort()
        return violations

    def _having(self, outcome: Outcome) -> Rows:
        return np.flatnonzero(self.history.outcomes == outcome)
