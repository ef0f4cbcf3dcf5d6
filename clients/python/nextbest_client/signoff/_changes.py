"""The changes by stage, and the way back."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from .._plan_runs import stops_of
from .._replies import Change, Limit, Plan, StudyRecord, own_changes, shown_values
from .._wording import counted
from ..tables import Layout
from ._document import Block, Column, Row, Section, text_of
from ._evidence import evidence_for, has_costs

MAX_PROTECTED = 30
"""Of the areas that one change protects, so many are named."""


class Names:
    """What an operator calls each parameter: a setting of some cells, by the export if any."""

    def __init__(self, study: StudyRecord) -> None:
        layout, self._groups = Layout.of(study), defaultdict(list)
        self._places = layout.places if layout else {}
        for group in study.groups:
            for parameter in group["parameters"]:
                self._groups[parameter].append(group["name"])
        self.columns = [Column("Group"), Column("Parameter"), Column("Parameter", on_page=False)]
        if layout:
            self.columns[:2] = Column(layout.name_heading or "Cell"), Column("Setting")

    def cells(self, parameter: str) -> list[str | None]:
        if place := self._places.get(parameter):
            return [", ".join(place.cells), place.heading, parameter]
        return [", ".join(self._groups[parameter]), parameter, None]


def changes_section(study: StudyRecord, plan: Plan, names: Names) -> Section:
    columns = [
        Column("Stage", "count", on_page=False),
        Column("Step", "count"),
        *names.columns,
        Column("Live", "setting"),
        Column("New", "setting"),
        Column("Turn", "gain"),
        Column("Predicted gain", "gain", on_page=not plan.stages),
        Column("Protects"),
        Column("Evidence", on_page=False),
        Column("Done", "box"),
    ]
    last_of_step = {change.step: change for change in plan.changes}
    blocks = []
    for number, (stop, changes) in enumerate(zip(stops_of(plan), _staged(plan), strict=True), 1):
        evidence, tone = evidence_for(stop)
        rows = []
        for change in changes:
            # A part of a step is never in force alone, so it has no gain to show.
            gain = change.predicted_gain if last_of_step[change.step] is change else None
            what = [*names.cells(change.parameter), *_values(change), change.turn]
            cells = [change.stage, change.step, *what, gain, _protected(change.protects)]
            rows.append(Row([*cells, evidence, None]))
        size = _size(changes)
        if plan.stages and has_costs(study):
            size += f", costing {text_of(plan.stages[number - 1].cost, 'count')}"
        title = f"Stage {number} of {len(plan.stages)}" if plan.stages else "The whole plan"
        blocks.append(Block(rows, title, f"{size}. {evidence}.", tone))
    note = "In the order to make them."
    if len(last_of_step) < len(plan.changes):
        note += " Make those that share a step together."
    if any(change.protects for change in plan.changes):
        note += " Never skip one that protects a limit: without it, that is expected to break."
    title = "The changes, by stage" if plan.stages else "The changes"
    return Section("Changes", title, note, columns, blocks)


def rollback_section(plan: Plan, names: Names) -> Section:
    """Backwards through the same configurations, so that each stop has the evidence it had."""
    columns = [
        Column("Rollback stage", "count", on_page=False),
        Column("Undoes stage", "count", on_page=False),
        Column("Undoes step", "count"),
        *names.columns,
        Column("From", "setting"),
        Column("Back to", "setting"),
        Column("Turn", "gain"),
        Column("Evidence", on_page=False),
        Column("Done", "box"),
    ]
    stops, blocks = [plan.baseline, *stops_of(plan)], []
    for order, changes in enumerate(reversed(_staged(plan)), 1):
        left = len(stops) - 1 - order
        evidence, tone = evidence_for(stops[left])
        opening: list[Any] = [order, left + 1] if plan.stages else [None, None]
        rows = []
        for change in reversed(changes):
            back = [*reversed(_values(change)), change.turn and -change.turn]
            what = [change.step, *names.cells(change.parameter), *back]
            rows.append(Row([*opening, *what, evidence, None]))
        title = f"Undo stage {left + 1}" if plan.stages else "Undo the whole plan"
        state = f"that of stage {left}" if left else "the live one"
        note = f"{_size(changes)}. The configuration is then {state}. {evidence}."
        blocks.append(Block(rows, title, note, tone))
    note = "In the reverse order."
    if plan.stages:
        note = "Begin with the last stage that was made, and undo each one whole."
    return Section("Rollback", "The rollback", note, columns, blocks)


def _size(changes: Sequence[Change]) -> str:
    return counted(len(own_changes(changes)), "change")


def _values(change: Change) -> list[Any]:
    """An empty cell would not say that the value is null."""
    return ["null" if value is None else value for value in shown_values(change)]


def _staged(plan: Plan) -> list[list[Change]]:
    stages: list[list[Change]] = [[] for _ in stops_of(plan)]
    for change in plan.changes:
        stages[(change.stage or 1) - 1].append(change)
    return stages


def _protected(limits: Sequence[Limit]) -> str:
    by_metric = defaultdict(list)
    for limit in limits[:MAX_PROTECTED]:
        by_metric[limit.metric].append("the total" if limit.part is None else limit.part)
    named = "; ".join(f"{metric} of {', '.join(parts)}" for metric, parts in by_metric.items())
    more = len(limits) - MAX_PROTECTED
    return f"{named} and {more:,} more" if more > 0 else named
