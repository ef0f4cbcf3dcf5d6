"""What the results of a configuration say together, and the bounds that follow the baseline's."""

import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from nextbest.spec.goals import Bounds, Metrics, measured
from nextbest.spec.space import Settings
from nextbest.store.tables import trials
from nextbest.studies.scope import Row, StudyScope, rows_of
from nextbest.studies.trials.records import FINISHED, Fields, trial_digest

Task = str | None
"""None in a study without tasks."""

# The rest is sorted out in Python, so that the planner is not tempted by another index.
_REPLICATES = rows_of(
    trials, *trials.c["number", "excluded", "metrics", "status", "task", "origin"]
).where(trials.c.digest.in_(sa.bindparam("digests")))


@dataclass(frozen=True)
class Measured:
    """One configuration, on the tasks of a blend."""

    blend: Mapping[Task, float]
    trials: dict[Task, int]
    """The earliest result on each that has one."""
    by_task: dict[Task, dict[str, float]]
    """There, the mean of each metric that all its replicates have."""
    is_average: bool

    @property
    def missing(self) -> list[Task]:
        return [task for task in self.blend if task not in self.trials]

    @property
    def metrics(self) -> dict[str, float] | None:
        """The weighted means, once no task is missing."""
        if self.missing:
            return None
        return {
            name: sum(share * self.by_task[task][name] for task, share in self.blend.items())
            for name in _shared(list(self.by_task.values()))
        }

    def reply(self) -> Fields:
        """Its part of a `Performance`."""
        if self.is_average:
            return {"trial": None, "metrics": self.metrics, "trials": self.trials}
        (task,) = self.blend
        told: Fields = {"trial": self.trials.get(task), "metrics": self.by_task.get(task)}
        return told if task is None else told | {"task": task}


def measured_at(study: StudyScope, settings: Settings | None, task: Task = None) -> Measured:
    """In a study with tasks, on their target or their average unless one is named."""
    spec = study.definition.spec
    task = spec.target if task is None else task
    return _measured(study, settings, spec.blend(task), task is None and spec.tasks is not None)


def measured_like(study: StudyScope, trial: Row) -> Measured:
    """Of the trial and its replicates."""
    return measured_at(study, study.settings_of(trial), trial.task)


def baseline_trials(study: StudyScope, tasks: Iterable[Task]) -> list[Row]:
    """Those that are finished, oldest first."""
    rows = replicates(study, study.definition.space.baseline, tasks)
    return [row for row in rows if row.status in FINISHED]


def result_numbers(
    study: StudyScope, settings: Settings | None, task: Task, needed: Collection[str] = ()
) -> list[int]:
    """A configuration's results on a task, but for those that are excluded or lack a metric."""
    return [
        row.number for row in _by_task(replicates(study, settings, [task]), needed).get(task, ())
    ]


def current_bounds(study: StudyScope) -> dict[Task, Bounds | None]:
    """On each task in turn. None while some wait for the baseline's result there."""
    goals, space = study.definition.goals, study.definition.space
    tasks: list[Task] = [*space.tasks] or [None]
    # Beside a target, a task may be on any scale, so no bound means anything there.
    free: dict[Task, Bounds | None] = {task: {} for task in tasks}
    tasks = list(filter(study.definition.spec.judges, tasks))
    if not goals.follow_baseline:
        return free | dict.fromkeys(tasks, goals.fixed_bounds)
    rows = replicates(study, space.baseline, tasks)
    # A partial result will do if it has what the bounds need, until there is a whole one.
    live = _by_task(rows, goals.relative) | _by_task(rows, goals.signs)
    return free | {t: goals.bounds(_means(live[t])) if t in live else None for t in tasks}


def _measured(
    study: StudyScope, settings: Settings | None, blend: Mapping[Task, float], is_average: bool
) -> Measured:
    results = _by_task(replicates(study, settings, blend), study.definition.goals.signs)
    tasks = [task for task in blend if task in results]
    means = {task: _means(results[task]) for task in tasks}
    return Measured(blend, {task: results[task][0].number for task in tasks}, means, is_average)


def replicates(study: StudyScope, settings: Settings | None, tasks: Iterable[Task]) -> list[Row]:
    """Oldest first."""
    if settings is None:
        return []
    digests = [trial_digest(study.definition.space, settings, task) for task in tasks]
    return sorted(study.run(_REPLICATES, digests=digests), key=lambda row: row.number)


def _by_task(rows: Sequence[Row], needed: Collection[str]) -> dict[Task, list[Row]]:
    """The results that count, and have a number for these metrics."""
    results = defaultdict(list)
    for row in rows:
        if row.metrics and not row.excluded and all(row.metrics.get(m) is not None for m in needed):
            results[row.task].append(row)
    return dict(results)


def _means(rows: Sequence[Row]) -> dict[str, float]:
    replicates = [measured(row.metrics) for row in rows]
    # Exact, so that equal replicates keep a bound of 1 times their mean.
    return {name: statistics.mean(r[name] for r in replicates) for name in _shared(replicates)}


def _shared(results: Sequence[Metrics]) -> list[str]:
    return [name for name in results[0] if all(name in each for each in results)]
