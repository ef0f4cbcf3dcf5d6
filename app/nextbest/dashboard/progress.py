"""Results against trial numbers, thinned to what a plot can show."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from nextbest.dashboard.ledger import Line, lines_of, parameter_columns
from nextbest.spec.goals import Bounds, Goals
from nextbest.spec.replies import Reply
from nextbest.store.database import Database
from nextbest.studies.baseline import current_bounds
from nextbest.studies.scope import reading

DOTS = 1_500
# These are never thinned away, since a wrong result is likely to be among them.
EXTREMES = 10


class Dot(Reply):
    number: int
    values: list[float]
    """Of each objective."""
    task: int | None
    feasible: bool
    parameters: dict[str, Any]
    """Empty, unless the study has few enough for a plot of its posterior."""


class Records(Reply):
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
    records: list[Records]


def read_progress(database: Database, name: str) -> Progress:
    with reading(database, name) as study:
        goals, bounds = study.definition.goals, current_bounds(study)
        space = study.definition.space
        results = [line for line in lines_of(study) if line.metrics and not line.excluded]
    records = list(_records(results, goals, bounds))
    free = [name for name in parameter_columns(space) if space.scales[name].size > 1]
    plotted = free if len(free) <= 2 else []
    dots = [
        Dot(
            number=line.number,
            values=[line.metrics[metric] for metric in goals.objectives],
            task=line.task,
            feasible=line.is_feasible(bounds),
            parameters={name: space.setting_at(line.point, name) for name in plotted},
        )
        for line in _sample(results, goals.objectives)
    ]
    last = results[-1].number if results else None
    return Progress(results=len(results), last=last, dots=dots, records=records)


def _records(results: Sequence[Line], goals: Goals, bounds: Bounds | None) -> Iterator[Records]:
    by_task: dict[int | None, list[Line]] = defaultdict(list)
    for line in results:
        if line.is_feasible(bounds):
            by_task[line.task].append(line)
    for place, metric in enumerate(goals.objectives):
        for task, lines in by_task.items():
            steps = _improvements(lines, metric, goals.signs[metric])
            steps = [*_thinned(steps[:-1], DOTS // len(by_task)), steps[-1]]
            numbers, values = [s.number for s in steps], [s.metrics[metric] for s in steps]
            yield Records(objective=place, task=task, numbers=numbers, values=values)


def _improvements(lines: Sequence[Line], metric: str, sign: float) -> list[Line]:
    best, improvements = -math.inf, []
    for line in lines:
        if (turned := sign * line.metrics[metric]) > best:
            best = turned
            improvements.append(line)
    return improvements


def _sample(lines: Sequence[Line], objectives: Sequence[str]) -> list[Line]:
    kept = {line.number: line for line in _thinned(lines, DOTS)}
    for metric in objectives:
        ranked = [(line.metrics[metric], line) for line in lines]
        for _, line in (*heapq.nlargest(EXTREMES, ranked), *heapq.nsmallest(EXTREMES, ranked)):
            kept[line.number] = line
    return sorted(kept.values())


def _thinned(lines: Sequence[Line], most: int) -> Sequence[Line]:
    """The stride is odd, so that it does not keep step with results that alternate."""
    return lines[:: math.ceil(len(lines) / most) | 1]
