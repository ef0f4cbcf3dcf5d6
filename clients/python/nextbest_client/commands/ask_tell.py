"""`nextbest ask`, `nextbest tell`, `nextbest report`, `nextbest exclude` and `nextbest wait`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from .. import Client
from .._values import JSON
from .._wording import counted
from ..tables import Layout
from .assignments import FixedOption, assigned
from .common import (
    ExitCode,
    StudyArgument,
    TaskOption,
    WorkerOption,
    client_command,
    fail,
    option,
)
from .evaluation.batch import read_batch
from .evaluation.results import (
    ResultOptions,
    ResultReader,
)
from .options import with_options
from .output import views
from .output.export import configuration_table
from .output.printing import Output, note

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
    fixed: FixedOption = None,
    worker: WorkerOption = None,
    lease_seconds: Annotated[
        float | None, option("lease-seconds", "Offer the trials again if untold for this long.")
    ] = None,
) -> None:
    """Get the next configuration to try."""
    study = client.study(name)
    fields: JSON = {"task": task, "worker": worker, "lease_seconds": lease_seconds}
    fields["fixed"] = assigned(study, fixed, "--fixed")
    batch = study.ask_batch(count, wait_for_others=False, **fields)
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
        got = f"Only {counted(len(batch), 'trial')}" if batch else "No trial"
        why = f"{got}: {REASONS.get(batch.reason, batch.reason)}."
        note(f"{got}. {batch.message}" if batch.message else why)
    if not batch:
        raise typer.Exit(ExitCode.ASK_AGAIN if batch.reason == "pending" else ExitCode.STUDY_OVER)


# A negative value looks like an option.
@app.command(context_settings={"ignore_unknown_options": True})
@client_command
@with_options(ResultOptions)
def tell(
    client: Client,
    out: Output,
    reading: ResultOptions,
    name: StudyArgument,
    trial: Annotated[
        str | None, typer.Argument(metavar="NUMBER", help="The trial's number or id.")
    ] = None,
    value: Annotated[
        str | None, typer.Argument(help="A number, a tell's JSON, or - for standard input.")
    ] = None,
    metric: Annotated[
        list[str] | None,
        option("metric", "May be repeated. null if it was not measured.", metavar="NAME=NUMBER"),
    ] = None,
    parts: Annotated[
        Path | None, option("parts", "A table of per-cell KPIs. Without a value, their sum is it.")
    ] = None,
    failed: Annotated[bool, option("failed", "The run broke.")] = False,
    infeasible: Annotated[bool, option("infeasible", "The configuration is not allowed.")] = False,
    stopped: Annotated[bool, option("stopped", "The run was ended early.")] = False,
    message: Annotated[str | None, option("message", "A remark to keep with the trial.")] = None,
    ran: Annotated[
        list[str] | None,
        option("ran", "A value that was really run. Repeatable.", metavar="NAME=VALUE"),
    ] = None,
    replace: Annotated[
        # Not from the environment, where it would overwrite results unasked.
        bool, typer.Option("--replace", help="Correct the result. The earlier one stays on record.")
    ] = False,
    results: Annotated[
        Path | None,
        option("results", "Many, all or none: a tell's JSON with its `trial` on each line, or -."),
    ] = None,
) -> None:
    """Report a trial's result, or those of many."""
    flags = {"failed": failed, "infeasible": infeasible, "stopped": stopped}
    statuses = [status for status, is_given in flags.items() if is_given]
    if results:
        if trial or metric or parts or statuses or message or ran:
            fail("--results holds all that is told. Only --replace goes with it.", ExitCode.USAGE)
        study = client.study(name)
        many = study.tell_batch(read_batch(results, reading.encoding), replace=replace)
        lines = "\n".join(views.outcome(study, each) for each in many)
        out.show({"trials": [each.raw for each in many]}, lines)
        return
    if trial is None:
        fail("Give the trial's number, or --results.", ExitCode.USAGE)
    if len(statuses) + bool(value or metric or parts) != 1:
        fail("Give one of: a result, --failed, --infeasible, --stopped.", ExitCode.USAGE)
    study = client.study(name)
    reader = ResultReader(study, reading)
    if value == "-":
        value = sys.stdin.buffer.read().decode("utf-8-sig")
    try:
        told = _given(reader, value, metric or [])
    except ValueError as error:
        fail(str(error), ExitCode.USAGE)
    if really := assigned(study, ran, "--ran"):
        told["parameters"] = {**told.get("parameters", {}), **really}
    if statuses:
        (told["status"],) = statuses
    if parts:
        asked = study.trial(trial)
        reader.expect_cells_of(asked)
        told = reader.with_table(told, parts, task=asked.task)
    finished = study.tell(trial, told, message=message, replace=replace or None)
    out.show(finished.raw, views.outcome(study, finished))
    if objection := reader.objection_to(finished):
        note(f"Warning: {objection}")


@app.command(context_settings={"ignore_unknown_options": True})
@client_command
def report(
    client: Client,
    out: Output,
    name: StudyArgument,
    trial: TrialArgument,
    step: Annotated[float, typer.Argument(help="The work done so far, such as epochs.")],
    value: Annotated[float | None, typer.Argument(help="nan if the run has diverged.")] = None,
    metric: Annotated[
        list[str] | None, option("metric", "May be repeated.", metavar="NAME=NUMBER")
    ] = None,
) -> None:
    """Send a running trial's result so far. It prints `stop` or `continue`."""
    study = client.study(name)
    try:
        metrics = _given(ResultReader(study, ResultOptions()), None, metric or [])
    except ValueError as error:
        fail(str(error), ExitCode.USAGE)
    reported = study.trial(trial).report(step, value, **metrics)
    out.show(reported.raw, "stop" if reported.should_stop else "continue")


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


@app.command()
@client_command
def wait(
    client: Client,
    out: Output,
    name: StudyArgument,
    timeout: Annotated[
        float | None,
        # NEXTBEST_TIMEOUT is that of one evaluation.
        typer.Option(help="Give up after so many seconds, with exit code 6.", min=0),
    ] = None,
) -> None:
    """Wait until the study is finished: no ask can give a trial, and none is pending."""
    study = client.study(name)
    with suppress(TimeoutError):
        study.wait_until_finished(timeout)
    state = "is finished" if study.finished else "has not finished"
    out.show(study.raw, f"The study {study.name} {state}: {views.tally(study.counts)}.")
    if not study.finished:
        raise typer.Exit(ExitCode.ASK_AGAIN)


def _given(reader: ResultReader, value: str | None, metrics: list[str]) -> JSON:
    told = {} if value is None else reader.line(value)
    if told is None:
        raise ValueError(f"{value!r} is not a number, a tell's JSON or an option of this command.")
    for pair in metrics:
        name, _, text = pair.rpartition("=")
        number = reader.number(text.strip())
        if not name or (number is None and text.strip().lower() not in ("null", "none")):
            raise ValueError(f"--metric takes NAME=NUMBER, not {pair!r}.")
        told["metrics"] = {**told.get("metrics", {}), name: number}
    return told
