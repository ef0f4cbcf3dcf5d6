"""A change plan as CSV."""

from nextbest.spec.replies import Change, ChangePlan
from nextbest.store.database import Database
from nextbest.studies.scope import reading
from nextbest.studies.spreadsheet import csv_line, setting_cell

HEADER = ["step", "parameter", "live", "new", "predicted_gain", "predicted_total", "plan_simulated"]
STAGED = ["stage", "stage_simulated", "rollback_stage", "protects"]


def plan_csv(database: Database, name: str, plan: ChangePlan) -> str:
    with reading(database, name) as study:
        space = study.definition.space
    is_staged = "stages" in plan.model_fields_set
    lines = [csv_line(HEADER + STAGED * is_staged)]
    for change in plan.changes:
        settings = (
            None if change.becomes == lacking else setting_cell(space, change.parameter, setting)
            for setting, lacking in ((change.live, "active"), (change.new, "inactive"))
        )
        gains = change.predicted_gain, change.predicted_total
        row = [change.step, change.parameter, *settings, *gains, plan.simulated]
        lines.append(csv_line(row + _staging(plan, change) if is_staged else row))
    return "".join(lines)


def _staging(plan: ChangePlan, change: Change) -> list[object]:
    """A rollback undoes the last stage first."""
    is_simulated = plan.stages[change.stage - 1].metrics is not None
    limits = (
        limit.metric if limit.part is None else f"{limit.metric} of {limit.part}"
        for limit in change.protects
    )
    return [change.stage, is_simulated, len(plan.stages) + 1 - change.stage, "; ".join(limits)]
