"""The runs that a plan still needs before it can be signed."""

from collections.abc import Sequence

from ._replies import Best, Plan, Stage, StudyRecord, TrialRecord
from ._values import JSON, without_none

DEFAULT_ROUNDS = 10


def unchecked_runs(study: StudyRecord, plan: Plan) -> list[JSON]:
    """As rows to queue: the live configuration and each stage, on each task that lacks them."""
    ends: Sequence[Best | Stage] = plan.stages or ([plan.result] if plan.changes else [])
    tasks: Sequence[str | None] = study.task_names if study.is_average else [plan.result.task]
    entries: list[Best | Stage] = [plan.baseline, *ends]
    return [
        without_none(parameters=entry.parameters, task=task)
        for entry in entries
        if entry.metrics is None
        for task in tasks
        if task not in (entry.trials or {})
    ]


def is_run(trial: TrialRecord, run: JSON) -> bool:
    return (trial.parameters, trial.task) == (run["parameters"], run.get("task"))
