"""`nextbest best` and `nextbest export`."""

import io
import sys
from typing import Annotated

import typer

from .. import Client, Study
from .._replies import Best, TrialStatus
from ..tables import Layout
from .common import StudyArgument, TaskOption, client_command, option
from .output import views
from .output.export import configuration_table
from .output.printing import Output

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
    if out.format == "csv" and len(entries) == 1 and (layout := Layout.of(study)):
        blocks.append(configuration_table(layout, entries[0].parameters))
    out.show(entries.raw, *blocks)
    out.repeat(entries.message)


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
