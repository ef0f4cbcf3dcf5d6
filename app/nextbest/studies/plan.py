"""The change plan: from the baseline to the best configuration, one step at a time."""

import math
from collections.abc import Sequence
from functools import partial

from nextbest.errors import InvalidError
from nextbest.optimize.contract import Plan, Predictions, Recommendation, Step
from nextbest.spec.replies import Candidate, Change, ChangePlan, Performance
from nextbest.spec.space import Settings, Space
from nextbest.studies.baseline import Measured, measured_at
from nextbest.studies.plan_message import message_for, repeats_for
from nextbest.studies.records import Fields, find_trial, status_of
from nextbest.studies.reports import Question
from nextbest.studies.scope import StudyScope
from nextbest.studies.standings import standings_of


def plan_question(max_changes: int | None, trial: str | None) -> Question[ChangePlan]:
    return Question("plan", ChangePlan, partial(_look, max_changes, trial))


def _look(max_changes: int | None, trial: str | None, study: StudyScope) -> ChangePlan | Fields:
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
    if not len(standings_of(study).candidates):
        return plan_from(study, Plan(Recommendation(space.levels_of(space.baseline), None), []))
    return {"max_changes": max_changes, "row": None}


def _target_number(study: StudyScope, trial: str) -> int:
    row, standings = find_trial(study, trial), standings_of(study)
    if row.status != "complete" or row.excluded:
        state = "excluded" if row.excluded else status_of(study, row)
        raise InvalidError.at("trial", f"{row.number} is {state}; name one whose result counts")
    if standings.bounds is None:
        raise InvalidError.at(
            "trial", "cannot be held to the relative constraints until the baseline has a result"
        )
    if row.number not in standings.candidates:
        raise InvalidError.at("trial", f"{row.number} breaks a constraint of the study")
    return int(row.number)


def plan_from(study: StudyScope, plan: Plan) -> ChangePlan:
    definition = study.definition
    space, goals = definition.space, definition.goals
    before = measured_at(study, space.baseline)
    settings = _destination(study, plan)
    after = measured_at(study, settings)
    changes = _changes(space, settings, plan.steps)
    gain = None
    if before and after:
        gain = _finite_or_none(goals.columns(after.metrics)[0] - goals.columns(before.metrics)[0])

    def performance(measured: Measured | None, predictions: Predictions) -> Fields:
        told = vars(measured) if measured else {"trial": None, "metrics": None}
        return told | {"predicted": goals.estimates(predictions)}

    reply = ChangePlan(
        objective=goals.objectives[0],
        changes=changes,
        simulated=after is not None,
        gain=gain,
        predicted_gain=changes[-1].predicted_total if changes else 0.0,
        baseline=Performance(**performance(before, plan.baseline)),
        result=Candidate(
            parameters=space.configuration_of(settings),
            **performance(after, plan.target.predictions),
        ),
    )
    if repeats := repeats_for(plan.doubt, before):
        reply.repeats = repeats
    reply.message = message_for(study, plan, reply)
    return reply


def _destination(study: StudyScope, plan: Plan) -> Settings:
    definition, target = study.definition, plan.target
    space, live = definition.space, definition.space.baseline
    assert live is not None
    if not plan.steps:
        return live
    if target.row is not None:
        row = find_trial(study, str(target.row + 1))
        if row.score is None:
            raise RuntimeError("the optimiser planned towards a result that breaks a constraint")
        return study.settings_of(row)
    settings = list(definition.checked_settings(target.point))
    # A continuous value as it was told, and not as its level rounds it.
    rows = [] if plan.source is None else [find_trial(study, str(plan.source + 1))]
    for told in (*map(study.settings_of, rows), live):
        for name, scale in space.continua.items():
            if scale.level_of(told[space.place_of[name]]) == target.point[space.axis_of[name]]:
                settings[space.place_of[name]] = told[space.place_of[name]]
    return settings


def _changes(space: Space, settings: Settings, steps: Sequence[Step]) -> list[Change]:
    """What a step gains is put on its last change."""
    assert space.baseline is not None
    changes, total = [], None if any(step.total is None for step in steps) else 0.0
    for number, step in enumerate(steps, 1):
        for axis in step.axes:
            name, gain = space.name_at[axis], None if step.gain is None else 0.0
            if axis == step.axes[-1]:
                gain, total = step.gain, step.total
            changes.append(
                Change(
                    step=number,
                    parameter=name,
                    live=space.setting_of(space.baseline, name),
                    new=space.setting_of(settings, name),
                    predicted_gain=_finite_or_none(gain),
                    predicted_total=_finite_or_none(total),
                )
            )
    return changes


def _finite_or_none(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None
