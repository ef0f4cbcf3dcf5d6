"""The best configurations: by their results or, with noise or tasks, by a worker's model."""

from collections.abc import Sequence

from nextbest.optimize.contract import Predictions, Recommendation
from nextbest.spec.replies import Best, BestEntry
from nextbest.spec.space import StoredPoint
from nextbest.studies.baseline import current_bounds
from nextbest.studies.leaders import has_candidates, is_eligible, leading_trials
from nextbest.studies.records import Values, find_trial, follower_reply, numbered_trials
from nextbest.studies.reports import Question
from nextbest.studies.scope import Row, StudyScope


def _look(study: StudyScope) -> Best | Values:
    spec, bounds = study.definition.spec, current_bounds(study)
    if bounds is None:
        return Best(best=[])
    if spec.noisy or spec.tasks:
        return {} if has_candidates(study) else Best(best=[])
    rows = numbered_trials(study, leading_trials(study, bounds))
    return Best(best=[_entry(study, row.point, row) for row in rows])


BEST = Question("best", Best, _look)


def best_from(study: StudyScope, recommendations: Sequence[Recommendation]) -> Best:
    definition, bounds = study.definition, current_bounds(study)
    tasks, entries = definition.space.tasks, []
    for each in recommendations:
        task = {"task": tasks[each.point[-1]]} if tasks and not each.any_task else {}
        if each.row is None or each.any_task:
            point = definition.checked_point(each.point)
            entries.append(_entry(study, point, None, each.predictions, **task))
            continue
        row = find_trial(study, str(each.row + 1))
        if bounds is not None and is_eligible(row, bounds):
            entries.append(_entry(study, row.point, row, each.predictions, **task))
    return Best(best=entries)


def _entry(
    study: StudyScope,
    point: StoredPoint,
    row: Row | None,
    predictions: Predictions = (),
    **task: str,
) -> BestEntry:
    return BestEntry(
        parameters=study.definition.space.configuration_at(point),
        trial=None if row is None else row.number,
        metrics=None if row is None else row.metrics,
        predicted=study.definition.goals.estimates(predictions),
        **task,
        **follower_reply(study, row),
    )
