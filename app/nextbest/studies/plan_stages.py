"""A plan's stages, and the limits that depend on each change."""

from bisect import bisect_left

from nextbest.optimize.contract import Plan
from nextbest.spec.replies import ChangePlan, Limit, Stage
from nextbest.studies.baseline import Task, measured_at
from nextbest.studies.guards import verdicts_of
from nextbest.studies.scope import StudyScope


def add_stages(study: StudyScope, plan: Plan, reply: ChangePlan, task: Task) -> None:
    space, goals = study.definition.space, study.definition.goals
    assert plan.stages is not None
    assert space.baseline is not None
    ends, metrics, parts = [each.steps for each in plan.stages], [*goals.part_signs], _parts(study)
    for change in reply.changes:
        change.stage = bisect_left(ends, change.step) + 1
        change.protects = [
            Limit(metric=metrics[column], part=None if node is None else parts[node])
            for column, node in plan.steps[change.step - 1].protects
        ]
    reply.stages, settings = [], list(space.baseline)
    for number, stage in enumerate(plan.stages, 1):
        for change in reply.changes:
            if change.stage == number:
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


def _parts(study: StudyScope) -> dict[int, str]:
    """The names of the guarded ones, by node."""
    verdicts = verdicts_of(study)
    by_task = verdicts.limits.values() if verdicts else ()
    names = {name for limits in by_task for own in limits.values() for name in own}
    return {study.definition.nodes.of(name): name for name in names}
