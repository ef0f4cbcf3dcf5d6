"""How a study's results stand, going by what was told. Replicates count by their mean."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from nextbest.optimize.arrays import Flags, Rows, Values
from nextbest.optimize.contract import OutcomeConstraint
from nextbest.optimize.front import undominated
from nextbest.optimize.replicates import Groups, drawn_means, group_means, shortfalls
from nextbest.spec.goals import Bounds, Goals
from nextbest.spec.replies import Performance
from nextbest.store.tables import trials
from nextbest.studies.mirror import IS_FINISHED, Mirror, changed_rows
from nextbest.studies.results.guards import verdicts_of
from nextbest.studies.results.outliers import too_good
from nextbest.studies.results.replicates import Task, current_bounds
from nextbest.studies.scope import Row, StudyScope
from nextbest.studies.trials.records import numbered_trials

CACHED_BYTES = 128 * 2**20
BATCH_ROWS = 1_000

_COLUMNS = trials.c["number", "excluded", "digest", "score", "task", "standard_errors", "status"]
_SCORES = changed_rows(*_COLUMNS).where(IS_FINISHED)
_WITH_METRICS = _SCORES.add_columns(trials.c.metrics)
_TOLD = np.dtype(
    [
        ("counts", np.bool_),
        ("is_proxy", np.bool_),
        ("keeps_rules", np.bool_),
        ("keeps_guards", np.bool_),
        ("is_partial", np.bool_),
        ("is_stopped", np.bool_),
        ("task", np.int16),
        ("digest", np.uint64),
    ]
)


@dataclass(frozen=True)
class Standings:
    """The arrays that it gives are (n,) or (n, c), for the trials in `numbers`."""

    goals: Goals
    bounds: dict[Task, Bounds | None]
    """On each task in turn. None while the relative ones wait for the baseline's result there, or
    guards for its parts."""
    _told: NDArray[np.void]
    """By trial number. Only a result can keep the rules."""
    _values: Values
    _errors: Values
    """Of the objectives: the told standard errors, or 0."""

    @cached_property
    def numbers(self) -> Rows:
        """The results that are not excluded, and keep the parameter constraints."""
        return np.flatnonzero(self._told["counts"] & self._told["keeps_rules"])

    @property
    def finished(self) -> int:
        """How many trials are not excluded, those without a result too. Of a target, its own."""
        return int(self._told["counts"].sum())

    @property
    def has_partial(self) -> bool:
        """Whether a result that is not excluded lacks a modelled metric."""
        return bool(self._told["is_partial"][self._told["counts"]].any())

    @property
    def stopped(self) -> int:
        """How many of the `finished` were stopped early."""
        return int(self._told["is_stopped"][self._told["counts"]].sum())

    @property
    def has_errors(self) -> bool:
        """Whether a standard error has been told for an objective."""
        return bool(self._errors[self._told["counts"]].any())

    @cached_property
    def means(self) -> Values:
        """Of each one's replicates, turned."""
        return np.stack([group_means(self._groups, own) for own in self._values[self.numbers].T], 1)

    def results_on(self, task: int) -> tuple[Rows, Values]:
        """Their numbers and their means. A proxy's are not in `numbers`, and are as told."""
        proxied = np.flatnonzero(self._told["is_proxy"] & self._told["keeps_rules"])
        numbers = np.append(self.numbers, proxied)
        is_there = self.tasks(numbers) == task
        return numbers[is_there], np.vstack([self.means, self._values[proxied]])[is_there]

    @cached_property
    def feasible(self) -> Flags:
        """By the bounds and the guards that are known."""
        lacking = shortfalls(
            self._groups, self._values[self.numbers], self.tasks(self.numbers), self._in_columns
        )
        return np.asarray(~lacking.any(1) & self._told["keeps_guards"][self.numbers])

    @cached_property
    def candidates(self) -> Rows:
        """The trials that may be called the best."""
        is_known = np.array([bounds is not None for bounds in self.bounds.values()])
        return self.numbers.compress(self.feasible & is_known[self.tasks(self.numbers)])

    def approves(self, performance: Performance) -> bool:
        """Whether all the results that it names are candidates."""
        is_average = "trials" in performance.model_fields_set
        named = performance.trials.values() if is_average else filter(None, [performance.trial])
        return all(number in self.candidates for number in named)

    @cached_property
    def merits(self) -> Values:
        """Of the candidates, in each objective: their means, drawn together by told errors."""
        places = self.numbers.searchsorted(self.candidates)
        _, firsts, back = np.unique(self._groups[places], return_index=True, return_inverse=True)
        columns = zip(self.means.T, self._errors[self.numbers].T, strict=False)
        return np.stack([drawn_means(self._groups, *c, places[firsts]) for c in columns], 1)[back]

    @cached_property
    def leaders(self) -> list[int]:
        """The Pareto set, or the one best result. Of equal results, the earliest."""
        return self.leaders_on(None)

    def leaders_on(self, task: int | None) -> list[int]:
        """The same, among the results on the task of this level."""
        is_there = slice(None) if task is None else self.tasks(self.candidates) == task
        if not len(merits := self.merits[is_there]):
            return []
        places = undominated(merits) if merits.shape[1] > 1 else merits.argmax(0)
        return [int(number) for number in self.candidates[is_there][places]]

    @cached_property
    def outliers(self) -> "list[Outliers]":
        """Candidates so far ahead of the others of their task, as a typing error would be."""
        tasks, found = self.tasks(self.numbers), []
        for task, (column, name) in product(np.unique(tasks), enumerate(self.goals.objectives)):
            numbers = self.numbers[tasks == task]
            told = self.goals.signs[name] * self._values[numbers, column]
            for far in too_good(self._values[numbers, column]):
                if np.isin(numbers[far], self.candidates).any():
                    results = dict(zip(numbers[far].tolist(), told[far].tolist(), strict=True))
                    others = told[~far].tolist()
                    found.append(Outliers(name, results, min(others), max(others)))
        return found

    def waiting(self, tasks: Iterable[Task]) -> list[Task]:
        """Those on which nothing is known to be best, for want of the baseline's result."""
        return [task for task in tasks if self.bounds[task] is None]

    def has_unsafe_gain(self, task: Task, to_beat: float) -> bool:
        """Whether a result there would be a gain in the first objective, but for a bound."""
        is_there = self.tasks(self.numbers) == list(self.bounds).index(task)
        return bool((self.means[is_there & ~self.feasible, 0] > to_beat).any())

    def tasks(self, numbers: Rows) -> Rows:
        """Their levels, which are 0 in a study without tasks."""
        return self._told["task"][numbers].astype(np.int64)

    def keeps_constraints(self, number: int) -> bool:
        """Of a result. One that is excluded has no replicates, and goes by its own metrics."""
        if not (self._told["keeps_rules"][number] and self._told["keeps_guards"][number]):
            return False
        if self._told["counts"][number]:
            return bool(self.feasible[self.numbers.searchsorted(number)])
        return not shortfalls(
            np.zeros(1, np.int64),
            self._values[[number]],
            self.tasks(np.array([number])),
            self._in_columns,
        ).any()

    def are_replicates(self, numbers: Sequence[int], of: Sequence[int]) -> Flags:
        """For each of some trials, whether one of the others has its configuration."""
        return np.isin(self._told["digest"][list(numbers)], self._told["digest"][list(of)])

    @cached_property
    def repeated(self) -> set[int]:
        """The results that have a replicate."""
        return set(self.numbers[np.bincount(self._groups)[self._groups] > 1].tolist())

    @cached_property
    def _in_columns(self) -> tuple[OutcomeConstraint, ...]:
        return self.goals.in_columns(self.bounds.values())

    @cached_property
    def _groups(self) -> Groups:
        return np.unique(self._told["digest"][self.numbers], return_inverse=True)[1]


@dataclass(frozen=True)
class Outliers:
    metric: str
    results: dict[int, float]
    """By trial."""
    low: float
    """Of the others."""
    high: float

    def is_far(self, value: float | None) -> bool:
        """Whether it lies beyond the others by more than their range."""
        span = self.high - self.low
        return value is not None and not self.low - span <= value <= self.high + span


_mirror: Mirror[Standings] = Mirror(CACHED_BYTES, lambda kept: 10 * kept._values.nbytes + 2_000)


def standings_of(study: StudyScope) -> Standings:
    return _mirror.read(study, partial(_updated, study))


def _partial_among(study: StudyScope, rows: Sequence[Row]) -> set[int]:
    unscored = [row.number for row in rows if row.score is None and row.status == "complete"]
    told = numbered_trials(study, unscored, trials.c.metrics)
    return {row.number for row in told if study.definition.goals.unmeasured(row.metrics)}


def _updated(study: StudyScope, known: Standings | None, since: int) -> Standings:
    goals, count = study.definition.goals, study.row.last_number + 1
    is_single = len(goals.signs) == 1
    batches = study.run(_SCORES if is_single else _WITH_METRICS, since=since).partitions(BATCH_ROWS)
    told, values = np.zeros(count, _TOLD), np.zeros((count, len(goals.signs)))
    errors = np.zeros((count, len(goals.objectives)))
    if known:
        old = slice(len(known._told))
        told[old], values[old], errors[old] = known._told, known._values, known._errors
    task_levels = {task: level for level, task in enumerate(study.definition.space.tasks)}
    spec, is_same = study.definition.spec, True
    for rows in batches:
        is_same = False
        partial_ones = _partial_among(study, rows)
        told[[row.number for row in rows]] = [
            (
                not row.excluded and spec.judges(row.task),
                not row.excluded and not spec.judges(row.task),
                row.score is not None,
                True,
                row.number in partial_ones,
                row.status == "stopped",
                task_levels.get(row.task, 0),
                int(row.digest[:16], 16),
            )
            for row in rows
        ]
        for row in (row for row in rows if row.score is not None):
            values[row.number] = row.score if is_single else goals.columns(row.metrics)
        for row in (row for row in rows if row.standard_errors):
            errors[row.number] = [row.standard_errors.get(name, 0) for name in goals.objectives]
    if known and is_same:
        return known
    bounds = current_bounds(study)
    if verdicts := verdicts_of(study):
        told["keeps_guards"] = verdicts.broken == 0
        gaps = (task for task, each in verdicts.by_task.items() if each.gaps)
        bounds |= dict.fromkeys(filter(spec.judges, gaps))
    return Standings(goals, bounds, told, values, errors)
