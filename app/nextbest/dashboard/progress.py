"""Results against trial numbers, thinned to what a plot can show."""

import heapq
import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from nextbest.dashboard.trial_cache import CachedTrial, cached_trials, values_of
from nextbest.spec.replies import Reply
from nextbest.store.database import Database
from nextbest.studies.results.standings import Standings, standings_of
from nextbest.studies.scope import reading

MAX_DOTS = 1_500
# So many at each end are never thinned away, since a wrong result is likely to be among them.
EXTREMES = 10
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2

Kind = Literal["result", "breach", "outside"]
"""It may be the best; it breaks a constraint; or it lies outside the present space."""


class Dot(Reply):
    number: int
    values: list[float]
    """Of each objective."""
    task: int | None
    kind: Kind
    parameters: dict[str, Any]
    """Empty, unless the study has few enough for a plot of its posterior, and the trial
    lies in its space."""


class BestSoFar(Reply):
    """The results that beat all before them in one objective, and may be the best."""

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
        goals, standings = study.definition.goals, standings_of(study)
        space = study.definition.space
        whole = (trial for trial in cached_trials(study) if not goals.unmeasured(trial.metrics))
        results = [trial for trial in whole if not trial.excluded]
    is_plotted = sum(scale.size > 1 for scale in space.scales.values()) <= 2
    dots = [
        Dot(
            number=trial.number,
            values=[trial.metrics[metric] for metric in goals.objectives],
            task=trial.task,
            kind=_kind_of(trial, standings),
            parameters=values_of(trial, space) if is_plotted and not trial.outside else {},
        )
        for trial in _sample_with_extremes(results, goals.objectives)
    ]
    return Progress(
        results=len(results),
        last=results[-1].number if results else None,
        dots=dots,
        best_so_far=list(_best_so_far(standings)),
    )


def _kind_of(trial: CachedTrial, standings: Standings) -> Kind:
    if trial.outside:
        return "outside"
    return "result" if standings.keeps_constraints(trial.number) else "breach"


def _best_so_far(standings: Standings) -> Iterator[BestSoFar]:
    """Each by the mean that its replicates have now, so that the line ends at the best."""
    goals, numbers = standings.goals, standings.candidates
    means, tasks = (
        standings.means[standings.numbers.searchsorted(numbers)],
        standings.tasks(numbers),
    )
    for place, metric in enumerate(goals.objectives):
        for task in (distinct := np.unique(tasks).tolist()):
            own = means[tasks == task, place]
            records = np.maximum.accumulate(standings.merits[tasks == task, place])
            steps = np.flatnonzero(np.append(True, records[1:] > records[:-1]))
            shown = min(len(steps), MAX_DOTS // len(distinct))
            steps = steps[np.linspace(0, len(steps) - 1, shown).round().astype(int)]
            yield BestSoFar(
                objective=place,
                task=None if None in standings.bounds else task,
                numbers=numbers[tasks == task][steps].tolist(),
                values=(goals.signs[metric] * own[steps]).tolist(),
            )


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
