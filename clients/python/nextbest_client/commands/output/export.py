"""A configuration, or a plan, as a table in the columns of the study's export."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any

from ..._replies import Plan
from ...tables import Layout
from .printing import Numeral, Table
from .views import protected


def configuration_table(layout: Layout, parameters: Mapping[str, Any]) -> Table:
    rows = (layout.row(row, parameters) for row in range(len(layout.cells)))
    return Table(layout.headings, [_marked(layout, row) for row in rows], layout.separator)


def plan_table(layout: Layout, plan: Plan) -> Table:
    """A row for each change and cell that it moves, with the cell as it is after that step."""
    simulated = {stage.stage: stage.metrics is not None for stage in plan.stages}
    headings = ["step", "setting", "live", "new", "predicted_gain", "predicted_total"]
    headings += ["plan_simulated"]
    headings += ["stage", "stage_simulated", "rollback_stage", "protects"] * bool(plan.stages)
    rows, values = [], dict[str, Any]()
    for step, together in groupby(plan.changes, lambda change: change.step):
        changes = list(together)
        values |= {change.parameter: change.new for change in changes}
        for change in changes:
            place = layout.place_of(change.parameter)
            amounts = change.live, change.new, change.predicted_gain, change.predicted_total
            own = [step, place.heading, *_marked(layout, map(layout.spelt, amounts))]
            own.append(plan.simulated)
            if change.stage:
                undone = len(plan.stages) + 1 - change.stage
                own += [change.stage, simulated[change.stage], undone, protected(change.protects)]
            cells = [layout.row(row, values) for row in place.rows] or [[""] * len(layout.headings)]
            rows += [[*_marked(layout, fields), *own] for fields in cells]
    taken = {heading.strip().casefold() for heading in layout.headings}
    headings = [f"plan_{heading}" if heading in taken else heading for heading in headings]
    return Table([*layout.headings, *headings], rows, layout.separator)


def _marked(layout: Layout, fields: Iterable[str]) -> list[str]:
    return [field if layout.number(field) is None else Numeral(field) for field in fields]
