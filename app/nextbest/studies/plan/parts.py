"""What a plan does to each part, against its guard."""

import math
from collections.abc import Iterator

from nextbest.optimize.contract import Plan
from nextbest.spec.constraints.guards import Amounts, amounts_of, mean_amounts
from nextbest.spec.constraints.types import UNBOUNDED
from nextbest.spec.replies import Estimate, PlannedPart
from nextbest.spec.space import Settings
from nextbest.studies.results.guards import parts_of, verdicts_of
from nextbest.studies.results.replicates import Task, result_numbers
from nextbest.studies.scope import StudyScope


def planned_parts(
    study: StudyScope, plan: Plan, settings: Settings, task: Task
) -> list[PlannedPart]:
    """The worst first. For an average, each on the task where it fares worst."""
    spec, signs = study.definition.spec, study.definition.goals.part_signs
    every = []
    for member in spec.blend(task):
        for part in _on_task(study, plan, settings, member):
            if member != task:
                part.task = str(member)
            every.append(part)
    worst: dict[tuple[str, str], PlannedPart] = {}
    for part in sorted(every, key=lambda part: _standing(part, signs[part.metric])):
        worst.setdefault((part.metric, part.part), part)
    return list(worst.values())


def _on_task(
    study: StudyScope, plan: Plan, settings: Settings, task: Task
) -> Iterator[PlannedPart]:
    definition, verdicts = study.definition, verdicts_of(study)
    assert verdicts is not None
    goals, level = definition.goals, definition.space.task_level(task) or 0
    live, planned = (_amounts(study, each, task) for each in (definition.space.baseline, settings))
    for column, (metric, sign) in enumerate(goals.part_signs.items()):
        limits = verdicts.limits[task].get(metric, {})
        if column == 0:
            limits = dict.fromkeys([*live[metric], *planned[metric]], UNBOUNDED) | limits
        predicted = {
            node: Estimate(mean=sign * mean, sd=sd)
            for each in plan.parts
            if (each.column, each.task) == (column, level)
            for node, (mean, sd) in zip(each.nodes.tolist(), each.moments.tolist(), strict=True)
        }
        for name, (low, high) in limits.items():
            yield PlannedPart(
                part=name,
                metric=metric,
                live=live[metric].get(name),
                planned=planned[metric].get(name),
                predicted=predicted.get(definition.nodes.of(name)),
                at_least=low if math.isfinite(low) else None,
                at_most=high if math.isfinite(high) else None,
            )


def _amounts(study: StudyScope, settings: Settings | None, task: Task) -> Amounts:
    """Of the first objective and the guarded metrics."""
    goals = study.definition.goals
    first, told = goals.objectives[0], parts_of(study, result_numbers(study, settings, task))
    replicates = [parts for parts in told if parts]
    amounts = mean_amounts([amounts_of(parts, first, first) for parts in replicates])
    return {first: amounts} | goals.guards.amounts(replicates)


def _standing(part: PlannedPart, sign: float) -> tuple[bool, float]:
    """Whether it has no limit; and its room to the nearest, or else its gain, for its size."""
    ends = [(1.0, part.at_least), (-1.0, part.at_most)]
    is_free = part.at_least is None and part.at_most is None
    amount = part.predicted.mean if part.planned is None and part.predicted else part.planned
    rooms = [
        side * (amount - end) / (max(abs(end), abs(part.live or 0)) or 1)
        for side, end in ([(sign, part.live)] if is_free else ends)
        if amount is not None and end is not None
    ]
    return is_free, min(rooms, default=math.inf)
