"""A change plan as CSV."""

from nextbest.spec.replies import ChangePlan
from nextbest.store.database import Database
from nextbest.studies.scope import reading
from nextbest.studies.spreadsheet import csv_line, setting_cell

HEADER = ["step", "parameter", "live", "new", "predicted_gain", "predicted_total", "plan_simulated"]


def plan_csv(database: Database, name: str, plan: ChangePlan) -> str:
    with reading(database, name) as study:
        space = study.definition.space
    lines = [csv_line(HEADER)]
    for change in plan.changes:
        settings = (setting_cell(space, change.parameter, s) for s in (change.live, change.new))
        gains = change.predicted_gain, change.predicted_total
        lines.append(csv_line([change.step, change.parameter, *settings, *gains, plan.simulated]))
    return "".join(lines)
