"""Results against trial numbers, thinned to what a plot can show."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from nextbest.dashboard.trial_cache import CachedTrial, cached_trials, parameter_columns
from nextbest.spec.goals import Goals
from nextbest.spec.replies import Reply
from nextbest.store.database import Database
from nextbest.studies.baseline import current_bounds
from nextbest.studies.scope import reading

MAX_DOTS = 1_500
# So many at each end are never thinned away, since a wrong result is likely to be among them.
EXTREMES = 10
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class Dot(Reply):
    number: int
    values: list[float]
    """Of each objective."""
    task: int | None
    breaks_constraint: bool
    parameters: dict[str, Any]
    """Empty, unless the study has few enough for a plot of its posterior."""


class BestSoFar(Reply):
    """The results that beat all before them in one objective, and keep the constraints."""

    objective: int
    task: int | None
    numbers: list[int]
    values: list[float]


class Progress(Reply):
    results: int
    """Those that are not excluded. `dots` may be a sample of them."""
    last: int | None
    dots: list[Dot]
    best_so_far: list[BestSoFar]


def read_progress(database: Database, name: str) -> Progress:
    with reading(database, name) as study:
        goals, bounds = study.definition.goals, current_bounds(study)
        space = study.definition.space
        results = [trial for trial in cached_trials(study) if trial.metrics and not trial.excluded]
    feasible = [trial for trial in results if not trial.breaks_constraint(bounds)]
    free = [name for name in parameter_columns(space) if space.scales[name].size > 1]
    plotted = free if len(free) <= 2 else []
    dots = [
        Dot(
            number=trial.number,
            values=[trial.metrics[metric] for metric in goals.objectives],
            task=trial.task,
            breaks_constraint=trial.breaks_constraint(bounds),
            parameters={name: space.setting_at(trial.point, name) for name in plotted},
        )
        for trial in _sample_with_extremes(results, goals.objectives)
    ]
    return Progress(
        results=len(results),
        last=results[-1].number if results else None,
        dots=dots,
        best_so_far=[] if bounds is None else list(_best_so_far(feasible, goals)),
    )


def _best_so_far(feasible: Sequence[CachedTrial], goals: Goals) -> Iterator[BestSoFar]:
    by_task: dict[int | None, list[CachedTrial]] = defaultdict(list)
    for trial in feasible:
        by_task[trial.task].append(trial)
    for place, metric in enumerate(goals.objectives):
        for task, results in by_task.items():
            steps = _improvements(results, metric, goals.signs[metric])
            steps = [*_sample(steps[:-1], MAX_DOTS // len(by_task)), steps[-1]]
            numbers, values = [s.number for s in steps], [s.metrics[metric] for s in steps]
            yield BestSoFar(objective=place, task=task, numbers=numbers, values=values)


def _improvements(results: Sequence[CachedTrial], metric: str, sign: float) -> list[CachedTrial]:
    best, improvements = -math.inf, []
    for trial in results:
        if (value := sign * trial.metrics[metric]) > best:
            best = value
            improvements.append(trial)
    return improvements


def _sample_with_extremes(
    results: Sequence[CachedTrial], objectives: Sequence[str]
) -> list[CachedTrial]:
    kept = {trial.number: trial for trial in _sample(results, MAX_DOTS)}
    for metric in objectives:
        ranked = [(trial.metrics[metric], trial) for trial in results]
        for _, trial in (*heapq.nlargest(EXTREMES, ranked), *heapq.nsmallest(EXTREMES, ranked)):
            kept[trial.number] = trial
    return sorted(kept.values())


def _sample(results: Sequence[CachedTrial], size: int) -> list[CachedTrial]:
    """Evenly spread. Unlike every n-th, it cannot keep step with tasks that take turns."""
    return sorted(heapq.nsmallest(size, results, lambda trial: trial.number * _GOLDEN_RATIO % 1))
