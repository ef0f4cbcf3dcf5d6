"""The baseline's result, and the bounds on metrics that follow from it."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from nextbest.spec.goals import Bounds, Goals, Metrics
from nextbest.spec.space import Settings
from nextbest.store.tables import trials
from nextbest.studies.records import FINISHED, trial_digest
from nextbest.studies.scope import Row, StudyScope, rows_of

# The rest is sorted out in Python, so that the planner is not tempted by another index.
_REPLICATES = rows_of(trials, *trials.c["number", "excluded", "metrics", "status"]).where(
    trials.c.digest == sa.bindparam("digest")
)


@dataclass(frozen=True)
class Measured:
    """What the results of one configuration say together."""

    trial: int
    """The earliest."""
    metrics: dict[str, float]
    """The mean of each metric that all of them have."""


def measured_at(
    study: StudyScope, settings: Settings | None, task: str | None = None
) -> Measured | None:
    rows = _replicates(study, settings, task)
    results = {row.number: row.metrics for row in rows if row.metrics and not row.excluded}
    return Measured(min(results), _means(list(results.values()))) if results else None


def baseline_trials(study: StudyScope) -> list[Row]:
    """Those that are finished, oldest first."""
    rows = _replicates(study, study.definition.space.baseline, None)
    return sorted((row for row in rows if row.status in FINISHED), key=lambda row: row.number)


def _replicates(study: StudyScope, settings: Settings | None, task: str | None) -> Iterable[Row]:
    if settings is None:
        return ()
    return study.run(_REPLICATES, digest=trial_digest(study.definition.space, settings, task))


def measured_like(study: StudyScope, trial: Row) -> Measured | None:
    """Of the trial and its replicates."""
    return measured_at(study, study.settings_of(trial), trial.task)


def _means(replicates: Sequence[Metrics]) -> dict[str, float]:
    shared = (name for name in replicates[0] if all(name in each for each in replicates))
    # Exact, so that equal replicates keep a bound of 1 times their mean.
    return {name: statistics.mean(each[name] for each in replicates) for name in shared}


def current_bounds(study: StudyScope) -> Bounds | None:
    goals, live = study.definition.goals, study.definition.space.baseline
    return bounds_given(goals, measured_at(study, live) if goals.follow_baseline else None)


def bounds_given(goals: Goals, baseline: Measured | None) -> Bounds | None:
    """None while some wait for the baseline's result. Until then, nothing is known to be best."""
    if not goals.follow_baseline:
        return goals.fixed_bounds
    return None if baseline is None else goals.bounds(baseline.metrics)
