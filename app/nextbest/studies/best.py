"""The best configurations: by their results or, with noise or tasks, by a worker's model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nextbest.errors import brief
from nextbest.optimize.contract import Predictions, Recommendation
from nextbest.spec.goals import measured
from nextbest.spec.replies import Best, BestEntry
from nextbest.spec.space import Settings
from nextbest.store.tables import trials
from nextbest.studies.messages.caveats import (
    awaiting_baseline,
    outlier_doubt,
    seems_spoilt,
    unsafe_trials,
)
from nextbest.studies.messages.guards import beside_the_best, nearest_miss
from nextbest.studies.messages.wording import counted, joined, named, trials_named
from nextbest.studies.questions import Question
from nextbest.studies.results.guards import fullest_replicate
from nextbest.studies.results.replicates import Task, measured_at, measured_like
from nextbest.studies.results.standings import Standings, standings_of
from nextbest.studies.scope import Row, StudyScope
from nextbest.studies.trials.allocation import count_trials
from nextbest.studies.trials.records import Fields, follower_reply, numbered_trials


def _look(study: StudyScope) -> Best | Fields:
    spec, standings = study.definition.spec, standings_of(study)
    needs_model = spec.noisy or (spec.tasks and not spec.target) or standings.has_errors
    if len(standings.candidates) and needs_model:
        return {}
    task: Fields = {"task": spec.target} if spec.target else {}
    rows = numbered_trials(study, standings.leaders)
    return _best(study, standings, [_simulated(study, standings, row, **task) for row in rows])


BEST = Question("best", Best, _look)


def best_from(study: StudyScope, recommendations: Sequence[Recommendation]) -> Best:
    definition, standings = study.definition, standings_of(study)
    space, entries = definition.space, list[BestEntry]()
    numbers = [each.row + 1 for each in recommendations if each.row is not None]
    # A result may have been excluded, or have broken a limit, while the worker was ranking.
    numbers = np.intersect1d(numbers, standings.candidates).astype(int).tolist()
    rows = {row.number: row for row in numbered_trials(study, numbers)}
    for each in recommendations:
        task = {"task": space.task_at(each.point)} if space.tasks else {}
        if standings.waiting(definition.spec.blend(None if each.any_task else task.get("task"))):
            continue
        if each.any_task:
            entries += filter(standings.approves, [_on_average(study, each)])
        elif each.row is None:
            settings = definition.checked_settings(each.point)
            entries.append(_entry(study, settings, None, each.predictions, **task))
        elif row := rows.get(each.row + 1):
            entries.append(_simulated(study, standings, row, each.predictions, **task))
    best = _best(study, standings, entries)
    best.message = joined(best.message or _on_luck(recommendations), _on_spoilt(recommendations))
    return best


def _on_luck(recommendations: Sequence[Recommendation]) -> str | None:
    rows = [each.row + 1 for each in recommendations if each.is_doubted and each.row is not None]
    advice = "which the other results do not bear out. The next ask repeats it."
    return f"This rests on a single run in {trials_named(rows)}, {advice}" if rows else None


def _on_spoilt(recommendations: Sequence[Recommendation]) -> str | None:
    rows = sorted(row for each in recommendations for row in each.outliers)
    return seems_spoilt(rows, "and `metrics` still counts {them}: go by `predicted`.")


def _best(study: StudyScope, standings: Standings, entries: list[BestEntry]) -> Best:
    spec, message = study.definition.spec, None
    waiting = standings.waiting(standings.bounds)
    awaiting = awaiting_baseline(study, waiting) if waiting and standings.finished else None
    if entries:
        is_per_task = spec.tasks is not None and spec.tasks.goal == "per_task"
        message = joined(
            outlier_doubt(study, "This", [entry.trial for entry in entries]),
            _tasks_without(standings, {entry.task for entry in entries}) if is_per_task else None,
            *beside_the_best(study, standings),
        )
    elif standings.finished and not waiting:
        message = joined(
            f"Nothing safe has been found yet: {unsafe_trials(study, standings)}.",
            *beside_the_best(study, standings)
            if len(standings.candidates)
            else [nearest_miss(study, standings)],
            "Go on with the study.",
        )
    elif spec.target and not standings.finished:
        message = f"The target, {brief(spec.target)}, has no result yet."
    if not entries and study.spec_revision > 1:
        message = joined(_on_outside(study), message)
    return Best(best=entries, message=joined(message, awaiting))


def _on_outside(study: StudyScope) -> str | None:
    count = count_trials(study, trials.c.outside, trials.c.status == "complete")
    return f"A change of the spec has ruled out {counted(count, 'result')}." if count else None


def _tasks_without(standings: Standings, served: set[Task]) -> str | None:
    known = (task for task, bounds in standings.bounds.items() if bounds is not None)
    left = [task for task in known if task not in served]
    return f"Nothing safe is known yet for {named(left)}. Go on with the study." if left else None


def _on_average(study: StudyScope, best: Recommendation) -> BestEntry:
    row = next(numbered_trials(study, [row + 1 for row in best.task_rows[:1]]), None)
    settings = study.settings_of(row) if row else study.definition.checked_settings(best.point)
    entry = _entry(study, settings, None, best.predictions)
    return entry.model_copy(update=measured_at(study, settings).reply())


def _simulated(
    study: StudyScope, standings: Standings, row: Row, predictions: Predictions = (), **extras: Any
) -> BestEntry:
    entry = _entry(study, study.settings_of(row), row, predictions, **extras)
    if row.number in standings.repeated:
        entry.metrics = measured_like(study, row).metrics
        entry.trial = fullest_replicate(study, row)
    return entry


def _entry(
    study: StudyScope,
    settings: Settings,
    row: Row | None,
    predictions: Predictions = (),
    **extras: Any,
) -> BestEntry:
    return BestEntry(
        parameters=study.definition.space.configuration_of(settings),
        trial=None if row is None else row.number,
        metrics=None if row is None else measured(row.metrics),
        predicted=study.definition.goals.estimates(predictions),
        **extras,
        **follower_reply(study, row),
    )
