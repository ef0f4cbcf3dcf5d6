"""`nextbest tell`, `nextbest report` and `nextbest exclude`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from .. import Client
from .._values import JSON
from .assignments import assigned
from .common import (
    ExitCode,
    StudyArgument,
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
from .output.printing import Output, note

TrialArgument = Annotated[str, typer.Argument(metavar="NUMBER", help="The trial's number or id.")]

app = typer.Typer()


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
