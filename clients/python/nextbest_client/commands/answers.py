"""`nextbest best`, `nextbest plan` and `nextbest export`."""

import io
import sys
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Annotated, Any

import typer

from .. import Client, Study
from .._replies import Best, Plan, TrialStatus
from .._values import without_none
from . import views
from .common import StudyArgument, TaskOption, client_command, option
from .printing import Output, Table, note

MAX_SIDE_BY_SIDE = 6

app = typer.Typer()


@app.command()
@client_command
def best(
    client: Client,
    out: Output,
    name: StudyArgument,
    task: TaskOption = None,
) -> None:
    """Show the best configuration, the Pareto set, or the best of each task."""
    study = client.study(name)
    entries = study.all_best(task)
    blocks = views.best_summary(study, entries)
    if len(entries) > MAX_SIDE_BY_SIDE and not out.in_full:
        is_one_each = study.is_per_task and len(study.objectives) == 1
        one = "--task TASK" if is_one_each else f"`show {name} NUMBER`"
        blocks.append(f"{one} gives the values of one, and --output FILE those of all.")
    elif entries:
        columns = [(_heading(study, n, e), e.parameters) for n, e in enumerate(entries, 1)]
        blocks += views.configurations(study, columns, in_full=out.in_full)
    out.show(entries.raw, *blocks)
    out.repeat(entries.message)


@app.command()
@client_command
def plan(
    client: Client,
    out: Output,
    name: StudyArgument,
    max_changes: Annotated[
        int | None, option("max-changes", "The best plan of at most this many changes.", min=0)
    ] = None,
    trial: Annotated[
        str | None, option("trial", "Lead to this trial, not to the best.", metavar="NUMBER")
    ] = None,
    task: Annotated[str | None, option("task", "Whose plan, where each task has its own.")] = None,
    queue: Annotated[
        bool, option("queue", "Queue the runs that would check a predicted or doubted plan.")
    ] = False,
) -> None:
    """Show the changes from the live configuration to the best one, in the order to make them."""
    study = client.study(name)
    found = study.plan(max_changes, trial=trial, task=task)
    if out.path and out.format == "csv":
        study.export_plan(out.path, max_changes, trial=trial, task=task)
        screen = Output(out.as_json)
        screen.show(found.raw, *_plan_text(study, found))
        screen.repeat(found.message)
        note(f"Wrote {out.path}.")
        if study.plan(max_changes, trial=trial, task=task) != found:
            note("A result came in meanwhile, so the file may differ from this plan. Ask again.")
    else:
        out.show(found.raw, *_plan_text(study, found))
        out.repeat(found.message)
    if found.changes and not found.simulated:
        # Also for a user who sees only the file, or nothing of standard output.
        advice = _queue(study, found) if queue else "Add --queue to have the next run simulate it."
        note(f"Warning: this plan is only predicted, and has not been simulated. {advice}")
    elif queue and "repeats" in found.raw:
        note(_queue_repeats(study, **found.raw["repeats"]))
    elif queue:
        note("Nothing was queued: this plan needs no further run.")


def _queue(study: Study, plan: Plan) -> str:
    result = plan.result
    # An average counts as simulated once each task has run it.
    lacking = [task for task in study.task_names if task not in (result.trials or {})]
    tasks: Sequence[str | None] = lacking if lacking and not study.is_per_task else [result.task]
    numbers = [str(_waiting(study, result.parameters, task, 1)[0]) for task in tasks]
    if len(numbers) > 1:
        return (
            f"The plan is trials {' and '.join(numbers)}, one for each task. "
            f"Once all {len(numbers)} have run, ask for the plan again."
        )
    return f"The plan is trial {numbers[0]}. Once that has run, ask for the plan again."


def _queue_repeats(study: Study, trials: Sequence[int], times: int) -> str:
    repeated = map(study.trial, trials)
    count = sum(len(_waiting(study, each.parameters, each.task, times)) for each in repeated)
    return f"{count} repeats are queued or running. Once they have run, ask for the plan again."


def _waiting(
    study: Study, configuration: Mapping[str, Any], task: str | None, count: int
) -> list[int]:
    """Its unfinished trials on this task, after queueing as many as were missing."""
    waiting = [*study.trials(status="queued"), *study.trials(status="pending")]
    same = [t.number for t in waiting if (t.parameters, t.task) == (configuration, task)]
    if missing := [without_none(parameters=configuration, task=task)] * (count - len(same)):
        same += [trial.number for trial in study.import_trials(missing)]
    return same


@app.command()
@client_command
def export(
    client: Client,
    out: Output,
    name: StudyArgument,
    status: Annotated[TrialStatus | None, option("status", "Only trials like this.")] = None,
) -> None:
    """Write the trials as CSV, which `import` reads back."""
    study = client.study(name)
    if out.format == "json":
        out.show({"items": [trial.raw for trial in study.trials(status=status)]})
    elif out.path:
        study.export(out.path, status=status)
    elif sys.stdout.isatty():
        study.export(table := io.BytesIO(), status=status)
        out.show(None, table.getvalue().decode("utf-8-sig").replace("\r\n", "\n").rstrip())
    else:
        study.export(sys.stdout.buffer, status=status)
        sys.stdout.buffer.flush()


def _heading(study: Study, place: int, entry: Best) -> str:
    if len(study.objectives) == 1:
        return entry.task or "Value"
    numbers = list((entry.trials or {}).values()) if entry.trial is None else [entry.trial]
    label = f"Trial {', '.join(map(str, numbers))}" if numbers else f"Row {place}"
    return f"{label} ({entry.task})" if entry.task else label


def _plan_text(study: Study, plan: Plan) -> list[str | Table]:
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
            ("Step", [change.step for change in changes]),
            ("Parameter", [change.parameter for change in changes]),
            ("Live", [change.live for change in changes]),
            ("New", [change.new for change in changes]),
            ("Predicted gain", [_signed(end.predicted_gain) if end else "" for end in ends]),
            ("Predicted total", [_signed(end.predicted_total) if end else "" for end in ends]),
        ]
    )
    return [
        f"Plan for {subject}: {views.counted(len(changes), 'change')}, in this order, "
        f"to {study.objectives[plan.objective]} {plan.objective}."
        + ("" if all(is_last) else "\nMake the changes that share a step together."),
        steps,
        _results(study, [("Live", plan.baseline), ("With the plan", plan.result)]),
        "\n".join([*_gain(plan), *_caveats(plan)]),
    ]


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
