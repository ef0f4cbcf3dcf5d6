"""A plan's stages, the limits that depend on each change, and what a reader must know of them."""

from bisect import bisect_left

from nextbest.errors import brief
from nextbest.optimize.contract import Plan, Rollout
from nextbest.spec.replies import ChangePlan, Limit, Stage
from nextbest.studies.messages.wording import counted, ending_of, joined, listed, named, on_tasks
from nextbest.studies.plan.message import breach_of, has_limits
from nextbest.studies.results.guards import verdicts_of
from nextbest.studies.results.replicates import Task, measured_at
from nextbest.studies.results.standings import standings_of
from nextbest.studies.scope import StudyScope
from nextbest.studies.trials.records import find_trial


def add_stages(study: StudyScope, rollout: Rollout, reply: ChangePlan, task: Task) -> None:
    space, goals = study.definition.space, study.definition.goals
    assert space.baseline is not None
    ends = [each.steps for each in rollout.stages]
    metrics, parts = list(goals.part_signs), _parts(study)
    for change in reply.changes:
        change.stage = bisect_left(ends, change.step) + 1
        change.protects = [
            Limit(metric=metrics[column], part=None if node is None else parts[node])
            for column, node in rollout.protects.get(space.axis_of[change.parameter], ())
        ]
    reply.stages, settings = [], list(space.baseline)
    for number, stage in enumerate(rollout.stages, 1):
        for change in reply.changes:
            if change.stage == number and change.becomes != "inactive":
                settings[space.place_of[change.parameter]] = change.new
        reply.stages.append(
            Stage(
                **measured_at(study, settings, task).reply(),
                predicted=goals.estimates(stage.predictions),
                parameters=space.configuration_of(settings),
                stage=number,
                cost=stage.cost,
            )
        )


def stages_message(study: StudyScope, plan: Plan, reply: ChangePlan) -> str | None:
    if plan.rollout is None:
        return None
    return joined(
        _too_few(study, plan.rollout),
        _unchecked(reply) if has_limits(study) else None,
        _unmodelled(study, plan),
        _better_stage(study, reply),
    )


def _too_few(study: StudyScope, rollout: Rollout) -> str | None:
    found, wanted = counted(len(rollout.stages), "stage"), rollout.wanted
    if len(rollout.stages) == wanted:
        return None
    if rollout.is_finest:
        return f"The plan has {found}, as its changes cannot be cut into {wanted}."
    fewer = f"No safe cut into {wanted} stages is left, so the plan has {found}."
    if not rollout.refuted:
        return f"{fewer} The other cuts are expected to break a limit."
    tried = counted(len(rollout.refuted), "cut")
    return f"{fewer} {tried} turned out unsafe. {_fate(study, rollout.refuted[-1] + 1)}"


def _fate(study: StudyScope, number: int) -> str:
    row = find_trial(study, str(number))
    if row.status != "complete":
        return f"Trial {number} {ending_of(row.status)}."
    settings, spec = study.settings_of(row), study.definition.spec
    for task in spec.blend(None if spec.is_average else row.task):
        if breach := breach_of(study, settings, task):
            return f"Trial {number} breaks a constraint{on_tasks([task])}: {breach}."
    return f"The latest is trial {number}."


def _unchecked(reply: ChangePlan) -> str | None:
    """The last stage is the plan's result, of which the message has spoken."""
    numbers = [stage.stage for stage in reply.stages[:-1] if stage.metrics is None]
    if not numbers:
        return None
    subject, them = ("Stage {} is", "it") if len(numbers) == 1 else ("Stages {} are", "them")
    return f"{subject.format(listed(numbers))} not known to be safe: run {them}, and plan again."


def _unmodelled(study: StudyScope, plan: Plan) -> str | None:
    """An empty `protects` must not be taken to mean that a change can be skipped."""
    goals = study.definition.goals
    metrics = list(goals.part_signs)
    modelled = {metrics[each.column] for each in plan.parts}
    unknown = [metric for metric in goals.guards.metrics if metric not in modelled]
    if plan.account is None:
        bounded = (name for bounds in standings_of(study).bounds.values() for name in bounds or ())
        unknown = list(dict.fromkeys([*unknown, *bounded]))
    if not unknown:
        return None
    return f"No model says which changes the limits on {named(unknown)} depend on: skip none."


def _better_stage(study: StudyScope, reply: ChangePlan) -> str | None:
    """The plan keeps its result while its stages are checked, even if one of them beats it."""
    sign = study.definition.goals.signs[reply.objective]
    values = {s.stage: sign * s.metrics[reply.objective] for s in reply.stages if s.metrics}
    best = max(values, key=lambda number: (values[number], number), default=0)
    if not reply.simulated or best == len(reply.stages):
        return None
    return (
        f"Stage {best} has a better {brief(reply.objective)} than the whole plan, so the work "
        "can stop there."
    )


def _parts(study: StudyScope) -> dict[int, str]:
    """The names of the guarded ones, by node."""
    verdicts = verdicts_of(study)
    by_task = verdicts.limits.values() if verdicts else ()
    names = {name for limits in by_task for own in limits.values() for name in own}
    return {study.definition.nodes.of(name): name for name in names}
