"""What was simulated and what only predicted: the live configuration, and each stage's."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from .._plan_runs import stops_of
from .._replies import Best, Plan, Stage, StudyRecord, own_changes
from ._document import Block, Column, Row, Section, Tone, share_of

_COLUMNS = (
    Column("Configuration"),
    Column("Changes", "count"),
    Column("Cost", "count"),
    Column("Evidence"),
    Column("Metric"),
    Column("Simulated", "amount"),
    Column("Against live", "share"),
    Column("Predicted", "amount"),
    Column("± sd", "sd"),
)


def evidence_for(configuration: Best | Stage) -> tuple[str, Tone]:
    on_tasks = ", ".join(f"{n} ({task})" for task, n in (configuration.trials or {}).items())
    trials = f"trial{'s' * (len(configuration.trials or ()) > 1)} {on_tasks or configuration.trial}"
    if configuration.metrics is not None:
        return f"Simulated in {trials}", "plain"
    if on_tasks:
        return f"Not simulated on every task, only in {trials}", "bad"
    return "Only predicted" if configuration.predicted else "Not simulated", "bad"


def has_costs(study: StudyRecord) -> bool:
    return any(constraint.get("costs") for constraint in study.constraints)


def evidence_section(study: StudyRecord, plan: Plan) -> Section:
    note = "Each stage's figures are for the network as that stage leaves it." * bool(plan.stages)
    if plan.result.trials is not None:
        note += " The figures are weighted means over the tasks."
    title = "What was simulated, and what only predicted"
    return Section("Evidence", title, note.strip(), _COLUMNS, [Block([*_rows(study, plan)])])


def _rows(study: StudyRecord, plan: Plan) -> Iterator[Row]:
    changes, live = own_changes(plan.changes), plan.baseline
    counts = Counter(change.stage for change in changes)
    configurations = [live, *stops_of(plan)]
    needs_model = study.noisy or any(each.metrics is None for each in configurations)
    guarded = (metric for metric in study.guarded_metrics if metric in (live.metrics or ()))
    metrics = dict.fromkeys([*study.required_metrics, *guarded])
    for each in configurations:
        evidence, tone = evidence_for(each)
        opening: list[Any] = ["Live", None, None, evidence]
        if isinstance(each, Stage):
            cost = each.cost if has_costs(study) else None
            opening = [f"After stage {each.stage}", counts[each.stage], cost, evidence]
        elif each is not live:
            opening = ["With the plan", len(changes), None, evidence]
        for metric in metrics:
            told, guess = (each.metrics or {}).get(metric), (each.predicted or {}).get(metric)
            share = None if each is live else share_of(told, (live.metrics or {}).get(metric))
            expected = (guess.mean, guess.sd) if guess and needs_model else (None, None)
            if opening[0] or told is not None or guess:
                yield Row([*opening, metric, told, share, *expected], tone)
            opening = [None] * len(opening)
