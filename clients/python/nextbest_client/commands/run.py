"""`nextbest run`."""

from typing import Annotated

import typer

from .. import Client, Study
from .._errors import EvaluationError, NextbestError
from .._replies import Plan
from .._wording import counted, listed
from .assignments import FixedOption, assigned
from .common import (
    ExitCode,
    StudyArgument,
    TaskOption,
    WorkerOption,
    client_command,
    fail,
    option,
    signals_as_ctrl_c,
)
from .evaluation.command import FolderOption, Log, ParallelOption, TimeoutOption, WithProgram
from .evaluation.program import Program
from .evaluation.results import (
    ResultOptions,
    ResultReader,
)
from .options import with_options
from .output import views
from .output.printing import Output, note

STATUSES = ("complete", "stopped", "infeasible", "failed")
RETRY_ADVICE = (
    "Failed configurations count as tried. Once the command is fixed, add --retry-failed to "
    "evaluate them again. --folder DIR keeps each trial's files and output."
)

app = typer.Typer()


@app.command(cls=WithProgram)
@client_command
@with_options(ResultOptions)
def run(
    client: Client,
    out: Output,
    reading: ResultOptions,
    name: StudyArgument,
    command: Annotated[
        list[str],
        typer.Argument(metavar="COMMAND", help="After --, the program and its arguments."),
    ],
    trials: Annotated[
        int | None, option("trials", "How many more to run.", min=1, show_default="to the end")
    ] = None,
    parallel: ParallelOption = 1,
    timeout: TimeoutOption = None,
    folder: FolderOption = None,
    retry_failed: Annotated[bool, option("retry-failed", "Start with the failed trials.")] = False,
    task: TaskOption = None,
    fixed: FixedOption = None,
    worker: WorkerOption = None,
    no_parts: Annotated[bool, option("no-parts", "Tell the result without its parts.")] = False,
) -> None:
    """Run a program for each trial, and tell its results.

    It gets the trial as JSON on standard input. Its last line is a number or a tell's JSON.
    A line such as {"step": 3, "value": 0.4} is a report, by which a poor run is ended early.

    In its arguments, these are filled in:
      {NAME}    a parameter's value
      {input}   a CSV file: the study's export, or cell and value
      {output}  where it writes a table of per-cell KPIs
      {folder}, {number}, {task}
    """
    study = client.study(name)
    try:
        reader = ResultReader(study, reading, with_parts=not no_parts)
        program = Program(study, command, reader, timeout, folder)
    except ValueError as error:
        fail(str(error), ExitCode.USAGE)
    _warn_before_starting(study, trials, retry_failed)
    if task is None and program.seems_to_ignore_task:
        note(
            "Warning: the command has no {task}. Unless the program reads it on standard input, "
            f"it runs the same for {listed(study.task_names)}."
        )
    log = Log(study, reader)
    try:
        with signals_as_ctrl_c(), program:
            study.optimize(
                program.evaluate,
                trials,
                parallel=parallel,
                task=task,
                fixed=assigned(study, fixed, "--fixed"),
                retry_failed=retry_failed,
                callback=log.add,
                worker=worker,
            )
    except EvaluationError as error:
        fail(f"{error.detail}\n{RETRY_ADVICE}", ExitCode.EVALUATIONS_FAILED)
    except KeyboardInterrupt:
        left = f", with --trials {trials - len(log)}" if trials and trials > len(log) else ""
        note(f"Interrupted. {log.summary()} To go on, run the command again{left}.")
        raise
    best = study.all_best()
    task = task if study.is_per_task else None
    plan = _plan(study, task) if best else None
    data = {
        "study": study.name,
        "evaluated": len(log),
        "counts": {status: log.counts[status] for status in STATUSES},
        "fallbacks": log.fallbacks,
        "model": study.model,
        "best": [entry.raw for entry in best],
        "message": best.message,
        "plan": plan and plan.raw,
    }
    # The best result may be luck, or out of reach by safe steps, which only the plan says.
    caveat = plan.message if plan and plan.message != best.message else None
    asked = f"plan {study.name}" + (f" --task {task}" if task else "")
    changes = f"`{asked}` has {counted(len(plan.changes), 'change')}." if plan else ""
    ending = " ".join(filter(None, [changes, caveat]))
    out.show(data, log.summary(), study.model or "", *views.best_summary(study, best), ending)
    out.repeat(best.message)
    out.repeat(caveat)
    if 0 < len(log) == log.counts["failed"]:
        fail(f"Every evaluation failed.\n{RETRY_ADVICE}", ExitCode.EVALUATIONS_FAILED)


def _plan(study: Study, task: str | None) -> Plan | None:
    """None also where there are several, among which only the user can choose."""
    if not study.baseline or len(study.objectives) > 1 or (study.is_per_task and not task):
        return None
    try:
        return study.plan(task=task)
    except NextbestError as error:
        note(f"Warning: every result is stored, but there is no plan: {error}")
        return None


def _warn_before_starting(study: Study, trials: int | None, retry_failed: bool) -> None:
    if trials is None and study.budget is None and study.state == "open":
        note("There is no --trials and no budget, so this may go on until Ctrl-C.")
    if study.baseline and study.counts["failed"] and not retry_failed:
        failed = study.trials(status="failed")
        if any(trial.origin == "baseline" and not trial.excluded for trial in failed):
            note("The trial of the live configuration failed. --retry-failed runs it again.")
