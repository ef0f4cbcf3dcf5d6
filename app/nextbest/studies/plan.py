"""The change plan: from the baseline to the best configuration, one parameter at a time."""

import math
from collections.abc import Sequence
from functools import partial

from nextbest.errors import InvalidError, brief
from nextbest.optimize.contract import Plan, Predictions, Recommendation, Step
from nextbest.spec.goals import Goals, keeps
from nextbest.spec.replies import Candidate, Change, ChangePlan, Performance
from nextbest.spec.space import Space, StoredPoint
from nextbest.studies.baseline import Measured, bounds_given, current_bounds, measured_at
from nextbest.studies.leaders import has_candidates, is_eligible, scores_without
from nextbest.studies.records import Values, find_trial, status_of
from nextbest.studies.reports import Question
from nextbest.studies.scope import StudyScope

DOUBTFUL_SPANS = 3
"""A result is doubted when it leads the others by this many times their whole range."""
MIN_RESULTS_TO_DOUBT = 8


def plan_question(max_changes: int | None, trial: str | None) -> Question[ChangePlan]:
    return Question("plan", ChangePlan, partial(_look, max_changes, trial))


def _look(max_changes: int | None, trial: str | None, study: StudyScope) -> ChangePlan | Values:
    space = study.definition.space
    if space.baseline is None:
        raise InvalidError.at("baseline", "a plan starts from it, and this study has none")
    if max_changes is not None and max_changes >= len(space.scales):
        max_changes = None
    if trial is not None:
        return {"max_changes": max_changes, "row": _target_number(study, trial) - 1}
    if len(study.definition.goals.objectives) > 1:
        raise InvalidError.at(
            "trial", "is required with several objectives: choose one of those in `best`"
        )
    if current_bounds(study) is None or not has_candidates(study):
        return plan_from(study, Plan(Recommendation(space.levels_of(space.baseline), None), []))
    return {"max_changes": max_changes, "row": None}


def _target_number(study: StudyScope, trial: str) -> int:
    row, bounds = find_trial(study, trial), current_bounds(study)
    if row.status != "complete" or row.excluded:
        state = "excluded" if row.excluded else status_of(study, row)
        raise InvalidError.at("trial", f"{row.number} is {state}; name one whose result counts")
    if bounds is None:
        raise InvalidError.at(
            "trial", "cannot be held to the relative constraints until the baseline has a result"
        )
    if not is_eligible(row, bounds):
        raise InvalidError.at("trial", f"{row.number} breaks a constraint of the study")
    return int(row.number)


def plan_from(study: StudyScope, plan: Plan) -> ChangePlan:
    definition = study.definition
    space, goals = definition.space, definition.goals
    before = measured_at(study, space.baseline)
    point, after = _destination(study, plan)
    changes = _changes(space, point, plan.steps)
    gain = None
    if before and after:
        gain = _finite_or_none(goals.columns(after.metrics)[0] - goals.columns(before.metrics)[0])

    def performance(measured: Measured | None, predictions: Predictions) -> Values:
        told = vars(measured) if measured else {"trial": None, "metrics": None}
        return told | {"predicted": goals.estimates(predictions)}

    warnings = _warning(goals, before), _doubt(study, after) if changes and after else None
    return ChangePlan(
        objective=goals.objectives[0],
        changes=changes,
        simulated=after is not None,
        gain=gain,
        predicted_gain=changes[-1].predicted_total if changes else 0.0,
        message=" ".join(filter(None, warnings)) or None,
        baseline=Performance(**performance(before, plan.baseline)),
        result=Candidate(
            parameters=space.configuration_at(point), **performance(after, plan.target.predictions)
        ),
    )


def _destination(study: StudyScope, plan: Plan) -> tuple[StoredPoint, Measured | None]:
    definition, target = study.definition, plan.target
    if target.row is None or not plan.steps:
        point = definition.checked_point(target.point)
        if plan.source is not None:
            # A continuous value as it was told, and not as its level rounds it.
            told, live = find_trial(study, str(plan.source + 1)).point, definition.space.baseline
            assert live is not None
            sides = zip(target.point, definition.rules.levels_of(live), live, told, strict=True)
            point = [old if level == own else new for level, own, old, new in sides]
        return point, measured_at(study, point)
    row = find_trial(study, str(target.row + 1))
    if row.score is None:
        raise RuntimeError("the optimiser planned towards a result that breaks a constraint")
    if definition.spec.noisy:
        return row.point, measured_at(study, row.point)
    return row.point, Measured(row.number, row.metrics)


def _changes(space: Space, point: StoredPoint, steps: Sequence[Step]) -> list[Change]:
    assert space.baseline is not None
    changes, total = [], 0.0
    for step in steps:
        name, gain = space.name_at[step.axis], math.nan if step.gain is None else step.gain
        total += gain
        changes.append(
            Change(
                parameter=name,
                live=space.setting_at(space.baseline, name),
                new=space.setting_at(point, name),
                predicted_gain=_finite_or_none(gain),
                predicted_total=_finite_or_none(total),
            )
        )
    return changes


def _finite_or_none(number: float) -> float | None:
    return number if math.isfinite(number) else None


def _warning(goals: Goals, live: Measured | None) -> str | None:
    """What keeps an empty plan from meaning that the live configuration is fine."""
    bounds = bounds_given(goals, live)
    if bounds is None:
        return (
            "The relative constraints need the baseline's result, and the baseline has none. "
            "Run the study; or if its trial failed, tell that trial a result or import one."
        )
    for name, ends in bounds.items():
        if live and not keeps({name: ends}, live.metrics):
            value, (low, high) = live.metrics[name], ends
            limit = f"at least {low:.6g}" if value < low else f"at most {high:.6g}"
            return (
                f"The live configuration breaks a constraint: its {brief(name)} is {value:.6g}, "
                f"and must be {limit}."
            )
    return None


def _doubt(study: StudyScope, after: Measured) -> str | None:
    """A mistyped result becomes the best, and the model may well fit it."""
    goals, others = study.definition.goals, scores_without(study, after.trial)
    if others.results < MIN_RESULTS_TO_DOUBT:
        return None
    lead, span = goals.columns(after.metrics)[0] - others.high, others.high - others.low
    if not 0 < DOUBTFUL_SPANS * span < lead:
        return None
    objective = goals.objectives[0]
    low, high = sorted((goals.sign * others.low, goals.sign * others.high))
    return (
        f"This plan rests on trial {after.trial}, whose {brief(objective)} of "
        f"{after.metrics[objective]:.6g} is far from the others ({low:.6g} to {high:.6g}). "
        "Check it, and exclude it if it is wrong."
    )
