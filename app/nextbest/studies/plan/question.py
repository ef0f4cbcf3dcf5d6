"""The change plan: from the baseline to the best configuration, one step at a time."""

from functools import partial

from nextbest.errors import InvalidError, brief
from nextbest.optimize.contract import Plan, Recommendation, Rollout
from nextbest.spec.replies import Candidate, ChangePlan, Performance
from nextbest.spec.space import Settings
from nextbest.studies.messages.caveats import awaiting_baseline
from nextbest.studies.messages.guards import guard_risk
from nextbest.studies.messages.wording import joined, on_tasks
from nextbest.studies.plan.changes import changes_of, finite_or_none
from nextbest.studies.plan.message import breach_of, message_for, repeats_for
from nextbest.studies.plan.parts import planned_parts
from nextbest.studies.plan.stages import add_stages, stages_message
from nextbest.studies.questions import Question
from nextbest.studies.results.replicates import Task, measured_at
from nextbest.studies.results.standings import standings_of
from nextbest.studies.scope import StudyScope
from nextbest.studies.trials.records import Fields, find_trial, status_of


def plan_question(
    max_changes: float | None, trial: str | None, task: Task = None, stages: int | None = None
) -> Question[ChangePlan]:
    return Question("plan", ChangePlan, partial(_look, max_changes, trial, task, stages))


def _look(
    max_changes: float | None, trial: str | None, task: Task, stages: int | None, study: StudyScope
) -> ChangePlan | Fields:
    spec, space = study.definition.spec, study.definition.space
    if space.baseline is None:
        raise InvalidError.at("baseline", "a plan starts from it, and this study has none")
    task = spec.target if task is None else task
    _check_task(study, task)
    cost_of = study.definition.validator.budgets.cost_of
    if max_changes is not None and max_changes >= sum(map(cost_of, space.scales)):
        max_changes = None
    request = {"max_changes": max_changes, "task": task, "stages": stages}
    if trial is not None:
        return request | {"row": _target_number(study, trial, task) - 1}
    if len(spec.objectives) > 1:
        raise InvalidError.at(
            "trial", "is required with several objectives: choose one of those in `best`"
        )
    standings = standings_of(study)
    if not len(standings.candidates) or standings.waiting(spec.blend(task)):
        staying = Recommendation(space.levels_of(space.baseline, task), None)
        return plan_from(
            study, Plan(staying, [], rollout=Rollout(stages) if stages else None), task
        )
    return request | {"row": None}


def _check_task(study: StudyScope, task: Task) -> None:
    tasks, space = study.definition.spec.tasks, study.definition.space
    space.task_level(task)
    if tasks and tasks.goal == "per_task" and task is None:
        raise InvalidError.at(
            "task", f"is required, as each has a plan of its own: one of {brief(space.tasks)}"
        )
    if tasks and tasks.goal == "average" and task is not None:
        raise InvalidError.at("task", "this study has one plan, for the average; leave it out")
    if tasks and not study.definition.spec.judges(task):
        raise InvalidError.at("task", f"this study's plan is for its target, {brief(tasks.target)}")


def _target_number(study: StudyScope, trial: str, task: Task) -> int:
    """It may lie on any task. Its configuration is judged on those that the plan is for."""
    row, standings = find_trial(study, trial), standings_of(study)
    if row.status != "complete" or row.excluded:
        state = "excluded" if row.excluded else status_of(study, row)
        raise InvalidError.at("trial", f"{row.number} is {state}; name one whose result counts")
    if lacking := study.definition.goals.unmeasured(row.metrics):
        raise InvalidError.at("trial", f"{row.number} did not measure {brief(lacking[0])}")
    if row.outdated:
        raise InvalidError.at("trial", f"{row.number} was run before the system changed")
    if row.outside and (fault := study.definition.validator.fault_of(study.settings_of(row))):
        raise InvalidError.at("trial", f"{row.number} {fault}")
    measured = measured_at(study, study.settings_of(row), task)
    if waiting := standings.waiting(measured.blend):
        raise InvalidError.at(
            "trial",
            "cannot be held to the relative constraints until the baseline has a result"
            f"{on_tasks(waiting)}. {awaiting_baseline(study, waiting)}",
        )
    unsafe = [on for on, number in measured.trials.items() if number not in standings.candidates]
    if unsafe or row.score is None:
        where = "" if row.score is None else on_tasks(unsafe)
        breach = row.score is not None and breach_of(study, study.settings_of(row), unsafe[0])
        fault = f"{row.number} breaks a constraint of the study{where}"
        raise InvalidError.at("trial", f"{fault}: {breach}" if breach else fault)
    return int(row.number)


def plan_from(study: StudyScope, plan: Plan, task: Task) -> ChangePlan:
    space, goals = study.definition.space, study.definition.goals
    settings = _destination(study, plan)
    before, after = (measured_at(study, each, task) for each in (space.baseline, settings))
    changes = changes_of(space, settings, plan.steps)
    gain = None
    if before.metrics and after.metrics:
        gain = finite_or_none(goals.columns(after.metrics)[0] - goals.columns(before.metrics)[0])
    reply = ChangePlan(
        objective=goals.objectives[0],
        changes=changes,
        simulated=not after.missing,
        gain=gain,
        predicted_gain=changes[-1].predicted_total if changes else 0.0,
        baseline=Performance(**before.reply(), predicted=goals.estimates(plan.baseline)),
        result=Candidate(
            **after.reply(),
            predicted=goals.estimates(plan.target.predictions),
            parameters=space.configuration_of(settings),
        ),
    )
    if plan.rollout:
        add_stages(study, plan.rollout, reply, task)
    if goals.guards.metrics:
        reply.parts = planned_parts(study, plan, settings, task)
    if repeats := repeats_for(study, plan.doubt, before, task):
        reply.repeats = repeats
    risk = guard_risk(study, settings, task, plan.parts) if changes and after.missing else None
    reply.message = joined(
        message_for(study, plan, reply, before, after),
        risk,
        stages_message(study, plan, reply) if changes else None,
    )
    return reply


def _destination(study: StudyScope, plan: Plan) -> Settings:
    definition, target = study.definition, plan.target
    space, live = definition.space, definition.space.baseline
    assert live is not None
    if not plan.steps:
        return live
    known = (*target.task_rows, target.row)
    if known[0] is not None:
        row = find_trial(study, str(known[0] + 1))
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
