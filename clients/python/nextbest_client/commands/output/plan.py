"""A plan in words and tables."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from ... import Study
from ..._replies import Best, Change, Plan, Stage, own_changes, shown_values
from ..._wording import counted
from . import views
from .printing import Table

MAX_AREAS, MAX_PROTECTED = 5, 3


def plan_text(study: Study, plan: Plan) -> list[str | Table]:
    changes, subject = plan.changes, study.name
    if study.tasks:
        subject += f" ({plan.result.task or 'the average of its tasks'})"
    if not changes:
        # Only the server knows why: the live configuration may be the best, or far from it.
        title = f"The plan for {subject} has no changes."
        return [title, _results(study, [("Live", plan.baseline)]), "\n".join(_caveats(plan))]
    is_last = [a.step != b.step for a, b in pairwise(changes)] + [True]
    # A part of a step is never in force alone, so it has no gain to show.
    ends = [change if last else None for change, last in zip(changes, is_last, strict=True)]
    steps = views.filled_columns(
        [
            ("Stage", [change.stage or "" for change in changes]),
            ("Step", [change.step for change in changes]),
            *views.naming(study, [change.parameter for change in changes]),
            ("Live", [shown_values(change)[0] for change in changes]),
            ("New", [shown_values(change)[1] for change in changes]),
            ("Turn", [_signed(change.turn) for change in changes]),
            ("Predicted gain", [_signed(end.predicted_gain) if end else "" for end in ends]),
            ("Predicted total", [_signed(end.predicted_total) if end else "" for end in ends]),
            ("Protects", [views.protected(change.protects, MAX_PROTECTED) for change in changes]),
        ]
    )
    own = [change.parameter for change in own_changes(changes)]
    cost = views.cost_of(study, own)
    size = counted(len(own), "change") + ("" if cost is None else f" that cost {cost:g}")
    size += f", in {counted(len(plan.stages), 'stage')}" if plan.stages else ""
    return [
        f"Plan for {subject}: {size}, in this order, "
        f"to {study.objectives[plan.objective]} {plan.objective}."
        + ("" if all(is_last) else "\nMake the changes that share a step together.")
        + "\nA change that protects a limit may not be skipped." * any(c.protects for c in changes),
        steps,
        *([_stages(study, plan), *_rollback(plan)] if plan.stages else []),
        *_guards(plan),
        _results(study, [("Live", plan.baseline), ("With the plan", plan.result)]),
        "\n".join([*_gain(plan), *_caveats(plan)]),
    ]


def _steps_of(stage: Stage, changes: Sequence[Change]) -> list[int]:
    return [change.step for change in changes if change.stage == stage.stage]


def _span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first} to {last}"


def _stages(study: Study, plan: Plan) -> Table:
    stages = plan.stages
    steps = [_steps_of(stage, plan.changes) for stage in stages]
    columns: list[tuple[str, Sequence[Any]]] = [
        ("Stage", [stage.stage for stage in stages]),
        ("Steps", [_span(own[0], own[-1]) for own in steps]),
        ("Cost", [f"{stage.cost:g}" for stage in stages]),
        ("Simulated", [f"trial {views.trials_of(s)}" if s.metrics else "NO" for s in stages]),
    ]
    for metric in study.required_metrics:
        told = [views.measured((stage.metrics or {}).get(metric)) for stage in stages]
        expected = [
            "" if stage.metrics else views.predicted((stage.predicted or {}).get(metric))
            for stage in stages
        ]
        columns += [(metric, told), (f"Predicted {metric}", expected)]
    return views.filled_columns(columns)


def _rollback(plan: Plan) -> list[str | Table]:
    rows = []
    for order, stage in enumerate(reversed(plan.stages), 1):
        steps = _steps_of(stage, plan.changes)
        left = f"as after stage {stage.stage - 1}" if stage.stage > 1 else "as it is now"
        rows.append([order, stage.stage, _span(steps[-1], steps[0]), left])
    return [
        "To roll back, undo whole stages from the last, each to its live values:",
        Table(["Rollback", "Undo stage", "Steps", "Leaves the network"], rows),
    ]


def _guards(plan: Plan) -> list[str | Table]:
    guarded = [part for part in plan.parts if (part.at_least, part.at_most) != (None, None)]
    if not (worst := guarded[:MAX_AREAS]):
        return []
    expected = [views.predicted(p.predicted) if p.planned is None else "" for p in worst]
    table = views.filled_columns(
        [
            ("Area", [part.part for part in worst]),
            ("Metric", [part.metric for part in worst]),
            ("Task", [part.task or "" for part in worst]),
            ("Live", [views.measured(part.live) for part in worst]),
            ("Simulated", [views.measured(part.planned) for part in worst]),
            ("Predicted", expected),
            ("At least", [views.measured(part.at_least) for part in worst]),
            ("At most", [views.measured(part.at_most) for part in worst]),
        ]
    )
    return [f"Of {counted(len(guarded), 'guard')}, these have the least room:", table]


def _results(study: Study, configurations: Sequence[tuple[str, Best]]) -> Table:
    """For each metric and configuration, what was simulated beside what is predicted."""
    rows: list[list[Any]] = []
    for metric in study.required_metrics:
        for label, entry in configurations:
            value = (entry.metrics or {}).get(metric)
            has_trial = entry.trial is not None or entry.trials
            source = f" (trial {views.trials_of(entry)})" if has_trial else ""
            simulated = "no" if value is None else views.measured(value) + source
            expected = views.predicted((entry.predicted or {}).get(metric))
            rows.append([metric, label, simulated, expected])
    headings = ["Metric", "Configuration", "Simulated", "Predicted"]
    return views.filled_columns(list(zip(headings, zip(*rows, strict=True), strict=True)))


def _gain(plan: Plan) -> list[str]:
    totals = {"simulated": plan.gain, "predicted": plan.predicted_gain}
    gains = [f"{_signed(gain)} {kind}" for kind, gain in totals.items() if gain is not None]
    lines = [f"Total gain: {', '.join(gains) or 'unknown'}."]
    if not plan.simulated:
        lines.append("This plan is only predicted: it has NOT been simulated.")
    elif unchecked := [str(stage.stage) for stage in plan.stages if stage.metrics is None]:
        lines.append(f"The whole plan was simulated, but NOT stage {', '.join(unchecked)}.")
    elif plan.stages:
        lines.append("Every stage was simulated, and keeps the limits. A step's gain is predicted.")
    elif plan.predicted_gain is None:
        lines.append("The plan was simulated as a whole. There is no model to judge its steps.")
    else:
        lines.append("The plan was simulated as a whole. The gain of each step is only predicted.")
    return lines


def _caveats(plan: Plan) -> list[str]:
    lines = [plan.message] if plan.message else []
    if plan.baseline.metrics is None:
        lines.append("The live configuration has not been simulated.")
    return lines


def _signed(gain: float | None) -> str:
    return "" if gain is None else f"{gain:+.4g}"
