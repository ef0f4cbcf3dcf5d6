"""The runs that a plan still needs before it can be signed."""

from collections.abc import Sequence

from ._replies import Best, Plan, Stage, StudyRecord, TrialRecord
from ._values import JSON, without_none

DEFAULT_ROUNDS = 10


def stops_of(plan: Plan) -> Sequence[Best | Stage]:
    """Where the work may stop: after each stage, or only at the end."""
    return plan.stages or [plan.result] * bool(plan.changes)


def unchecked_runs(study: StudyRecord, plan: Plan) -> list[JSON]:
    """As rows to queue: the live configuration and each stage, on each task that lacks them."""
    tasks: Sequence[str | None] = study.task_names if study.is_average else [plan.result.task]
    entries: list[Best | Stage] = [plan.baseline, *stops_of(plan)]
    return [
        without_none(parameters=entry.parameters, task=task)
        for entry in entries
        if entry.metrics is None
        for task in tasks
        if task not in (entry.trials or {})
    ]


def is_run(trial: TrialRecord, run: JSON) -> bool:
    return (trial.parameters, trial.task) == (run["parameters"], run.get("task"))
