"""The reports of the latest and the best trials, thinned to what a plot can show."""

import numpy as np

from nextbest.errors import InvalidError, brief
from nextbest.optimize.arrays import Values
from nextbest.spec.replies import Reply, TrialStatus
from nextbest.spec.study import Direction
from nextbest.store.database import Database
from nextbest.store.tables import trials
from nextbest.studies.results.standings import standings_of
from nextbest.studies.scope import Row, StudyScope, reading, rows_of
from nextbest.studies.trials.allocation import count_trials
from nextbest.studies.trials.records import numbered_trials, status_of

LATEST_CURVES, BEST_CURVES = 100, 10
MAX_POINTS = 100
FAR_OUT = 3.0
"""Times the range of the better three quarters of all values."""

_IS_DRAWN = trials.c.reports.is_not(None) & ~trials.c.excluded
_NUMBERS = rows_of(trials, trials.c.number).where(_IS_DRAWN).order_by(trials.c.number.desc())
_COLUMNS = trials.c["status", "expires_at", "task", "reports"]


class TrialCurve(Reply):
    number: int
    status: TrialStatus
    task: str | None
    is_best: bool
    diverged: bool
    """At its last report."""
    steps: list[float]
    values: list[float]


class Curves(Reply):
    metric: str
    direction: Direction
    total: int
    """The trials that have reports and are not excluded. `curves` may be fewer."""
    curves: list[TrialCurve]
    """In the order in which to draw them, the best last."""
    range: tuple[float, float] | None
    """What to show at first, where some values are so poor that they would flatten the others."""


def read_curves(database: Database, name: str, metric: str | None, task: str | None) -> Curves:
    """By default of the first objective, and on every task."""
    with reading(database, name) as study:
        objectives = study.definition.spec.objectives
        metric = next(iter(objectives)) if metric is None else metric
        if metric not in objectives:
            raise InvalidError.at("metric", f"must be an objective: {brief(list(objectives))}")
        leaders = _leaders(study, study.definition.space.task_level(task))
        query = _NUMBERS if task is None else _NUMBERS.where(trials.c.task == task)
        latest = study.run(query.limit(LATEST_CURVES)).scalars()
        rows = numbered_trials(study, sorted({*latest, *leaders}), *_COLUMNS)
        curves = [_curve(study, row, metric, row.number in leaders) for row in rows if row.reports]
        total, sign = (
            count_trials(study, _IS_DRAWN, task=task),
            study.definition.goals.signs[metric],
        )
    curves.sort(key=lambda each: (each.is_best, each.status == "pending", each.status != "stopped"))
    shown = _range(sign * np.array([value for each in curves for value in each.values]), sign)
    return Curves(
        metric=metric, direction=objectives[metric], total=total, curves=curves, range=shown
    )


def _leaders(study: StudyScope, task: int | None) -> list[int]:
    """Results on different tasks do not compare."""
    if study.definition.space.tasks and task is None:
        return []
    return standings_of(study).leaders_on(task or 0)[:BEST_CURVES]


def _curve(study: StudyScope, row: Row, metric: str, is_best: bool) -> TrialCurve:
    points = [(step, told[metric]) for step, told in row.reports if told and metric in told]
    kept = np.linspace(0, len(points) - 1, min(len(points), MAX_POINTS)).round().astype(int)
    return TrialCurve(
        number=row.number,
        status=status_of(study, row),
        task=row.task,
        is_best=is_best,
        diverged=row.reports[-1][1] is None,
        steps=[points[place][0] for place in kept],
        values=[points[place][1] for place in kept],
    )


def _range(turned: Values, sign: float) -> tuple[float, float] | None:
    if not len(turned):
        return None
    worst, poor, best = np.quantile(turned, [0, 0.25, 1], method="lower").tolist()
    span = best - poor
    if not span or poor - worst <= FAR_OUT * span:
        return None
    low, high = sorted([sign * (poor - span), sign * (best + span / 10)])
    return low, high
