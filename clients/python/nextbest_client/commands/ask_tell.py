"""`nextbest ask`, `nextbest tell` and `nextbest exclude`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from .. import Client
from .._values import JSON
from ..tables import Layout
from . import views
from .common import (
    ExitCode,
    StudyArgument,
    TaskOption,
    WorkerOption,
    client_command,
    fail,
    option,
)
from .export_tables import configuration_table
from .printing import Output, note
from .results import (
    CellColumnOption,
    CountRowOption,
    KpiColumnOption,
    MeanOption,
    ResultReader,
    SkipRowOption,
    SumOption,
)
from .table_options import DecimalOption, EncodingOption

REASONS = {
    "closed": "the study is closed",
    "pending": "what is left is out with other workers, so ask again later",
    "budget": "the budget is spent",
    "exhausted": "every configuration has been tried",
    "no_feasible_point": "no untried configuration was found that keeps the constraints",
}

TrialArgument = Annotated[str, typer.Argument(metavar="NUMBER", help="The trial's number or id.")]

app = typer.Typer()


@app.command()
@client_command
def ask(
    client: Client,
    out: Output,
    name: StudyArgument,
    count: Annotated[int, option("count", "How many trials.", min=1)] = 1,
    task: TaskOption = None,
    worker: WorkerOption = None,
    lease_seconds: Annotated[
        float | None, option("lease-seconds", "Offer the trials again if untold for this long.")
    ] = None,
) -> None:
    """Get the next configuration to try."""
    study = client.study(name)
    batch = study.ask_batch(
        count, wait_for_others=False, task=task, worker=worker, lease_seconds=lease_seconds
    )
    columns = [(f"Trial {trial.number}", trial.parameters) for trial in batch]
    facts = views.filled_columns(
        [
            ("Trial", [trial.number for trial in batch]),
            ("Task", [trial.task or "" for trial in batch]),
            ("Origin", [trial.origin for trial in batch]),
            ("Follower's start", [views.assignments(t.follower_start) for t in batch]),
        ]
    )
    values = views.configurations(study, columns, in_full=out.in_full) if batch else []
    if out.format == "csv" and len(batch) == 1 and (layout := Layout.of(study)):
        values = [configuration_table(layout, batch[0].parameters)]
    out.show(batch.raw, facts, *values)
    if batch.reason:
        got = f"Only {views.counted(len(batch), 'trial')}" if batch else "No trial"
        note(f"{got}: {REASONS.get(batch.reason, batch.reason)}.")
    if not batch:
        raise typer.Exit(ExitCode.ASK_AGAIN if batch.reason == "pending" else ExitCode.STUDY_OVER)


# A negative value looks like an option.
@app.command(context_settings={"ignore_unknown_options": True})
@client_command
def tell(
    client: Client,
    out: Output,
    name: StudyArgument,
    trial: TrialArgument,
    value: Annotated[
        str | None, typer.Argument(help="A number, a tell's JSON, or - for standard input.")
    ] = None,
    metric: Annotated[
        list[str] | None, option("metric", "May be repeated.", metavar="NAME=NUMBER")
    ] = None,
    parts: Annotated[
        Path | None, option("parts", "A table of per-cell KPIs. Without a value, their sum is it.")
    ] = None,
    failed: Annotated[bool, option("failed", "The run broke.")] = False,
    infeasible: Annotated[bool, option("infeasible", "The configuration is not allowed.")] = False,
    message: Annotated[str | None, option("message", "A remark to keep with the trial.")] = None,
    sums: SumOption = None,
    means: MeanOption = None,
    count_rows: CountRowOption = None,
    skip_rows: SkipRowOption = None,
    kpi_column: KpiColumnOption = None,
    cell_column: CellColumnOption = None,
    decimal: DecimalOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Report a trial's result."""
    if failed + infeasible + bool(value or metric or parts) != 1:
        fail("Give one of: a result, --failed, --infeasible.", ExitCode.USAGE)
    study = client.study(name)
    reader = ResultReader(
        study, kpi_column, cell_column, decimal, encoding, sums, means, count_rows, skip_rows
    )
    if value == "-":
        value = sys.stdin.buffer.read().decode("utf-8-sig")
    try:
        told = _given(reader, value, metric or [])
    except ValueError as error:
        fail(str(error), ExitCode.USAGE)
    if failed or infeasible:
        told["status"] = "failed" if failed else "infeasible"
    if parts:
        told = reader.with_table(told, parts, task=study.trial(trial).task if study.tasks else None)
    finished = study.tell(trial, told, message=message)
    out.show(finished.raw, views.outcome(study, finished))
    if objection := reader.objection_to(finished):
        note(f"Warning: {objection}")


@app.command()
@client_command
def exclude(
    client: Client,
    out: Output,
    name: StudyArgument,
    trial: TrialArgument,
    undo: Annotated[bool, option("undo", "Have it count again.")] = False,
) -> None:
    """Take a wrong result out of the model, the best and the plan. Its record stays."""
    changed = client.study(name).trial(trial).exclude(not undo)
    out.show(changed.raw, f"Trial {changed.number} {'counts again' if undo else 'is excluded'}.")


def _given(reader: ResultReader, value: str | None, metrics: list[str]) -> JSON:
    told = {} if value is None else reader.line(value)
    if told is None:
        raise ValueError(f"{value!r} is not a number, a tell's JSON or an option of this command.")
    for pair in metrics:
        name, _, text = pair.rpartition("=")
        if not name or (number := reader.number(text.strip())) is None:
            raise ValueError(f"--metric takes NAME=NUMBER, not {pair!r}.")
        told["metrics"] = {**told.get("metrics", {}), name: number}
    return told
