"""`nextbest run`."""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from .. import Client, Study, Trial
from .._errors import EvaluationError, NextbestError
from .._messages import FALLBACK
from .._replies import Plan
from . import views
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
from .printing import Output, note
from .program import Program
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

RETRY_ADVICE = (
    "Failed configurations count as tried. Once the command is fixed, add --retry-failed to "
    "evaluate them again. --folder DIR keeps each trial's files and output."
)

app = typer.Typer()


def _positive(seconds: float | None) -> float | None:
    if seconds is not None and not seconds > 0:
        raise typer.BadParameter("must be more than 0.")
    return seconds


class _RunCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Without `--`, an option after the program's name could be its own or one of `run`."""
        given, is_separated = list(args), "--" in args
        ctx.ignore_unknown_options = not is_separated
        rest = super().parse_args(ctx, args)
        command = list(ctx.params["command"])
        if is_separated:
            is_clear = len(command) < len(given) - given.index("--")
        else:
            for word in (ctx.params["name"], command[0]):
                if word.startswith("-"):
                    ctx.fail(f"No such option: {word}")
            is_clear = given[-len(command) :] == command and not any(w[:1] == "-" for w in command)
        if not is_clear:
            ctx.fail(
                "Put -- before the program, to set its options apart from those of `run`:\n"
                "run STUDY --trials 10 -- python simulate.py --fast"
            )
        return rest


@app.command(cls=_RunCommand)
@client_command
def run(
    client: Client,
    out: Output,
    name: StudyArgument,
    command: Annotated[
        list[str],
        typer.Argument(metavar="COMMAND", help="After --, the program and its arguments."),
    ],
    trials: Annotated[
        int | None, option("trials", "How many more to run.", min=1, show_default="to the end")
    ] = None,
    parallel: Annotated[int, option("parallel", "How many at once.", min=1, max=1024)] = 1,
    timeout: Annotated[
        float | None, option("timeout", "Seconds after which a run fails.", callback=_positive)
    ] = None,
    folder: Annotated[
        Path | None, option("folder", "Keep each trial's files in here.", file_okay=False)
    ] = None,
    retry_failed: Annotated[bool, option("retry-failed", "Start with the failed trials.")] = False,
    task: TaskOption = None,
    worker: WorkerOption = None,
    no_parts: Annotated[bool, option("no-parts", "Tell the result without its parts.")] = False,
    sums: SumOption = None,
    means: MeanOption = None,
    count_rows: CountRowOption = None,
    skip_rows: SkipRowOption = None,
    kpi_column: KpiColumnOption = None,
    cell_column: CellColumnOption = None,
    decimal: DecimalOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Run a program for each trial, and tell its results.

    It gets the trial as JSON on standard input. Its last line is a number or a tell's JSON.

    In its arguments, these are filled in:
      {NAME}    a parameter's value
      {input}   a CSV file of cell and value
      {output}  where it writes a table of per-cell KPIs
      {folder}, {number}, {task}
    """
    study = client.study(name)
    try:
        options = kpi_column, cell_column, decimal, encoding, sums, means, count_rows, skip_rows
        reader = ResultReader(study, *options, with_parts=not no_parts)
        program = Program(study, command, reader, timeout, folder)
    except ValueError as error:
        fail(str(error), ExitCode.USAGE)
    _warn_before_starting(study, trials, retry_failed)
    log = _Log(study, reader)
    try:
        with signals_as_ctrl_c(), program:
            study.optimize(
                program.evaluate,
                trials,
                parallel=parallel,
                task=task,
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
        "counts": {status: log.counts[status] for status in ("complete", "infeasible", "failed")},
        "fallbacks": log.fallbacks,
        "model": study.model,
        "best": [entry.raw for entry in best],
        "message": best.message,
        "plan": plan and plan.raw,
    }
    # The best result may be luck, or out of reach by safe steps, which only the plan says.
    caveat = plan.message if plan and plan.message != best.message else None
    asked = f"plan {study.name}" + (f" --task {task}" if task else "")
    changes = f"`{asked}` has {views.counted(len(plan.changes), 'change')}." if plan else ""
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


class _Log:
    """Counts the finished trials, and gives each a line where there is no progress bar.

    It stops the run, with the result stored, where further trials would be wasted.
    """

    def __init__(self, study: Study, reader: ResultReader) -> None:
        self._study, self._reader = study, reader
        self.counts = Counter[str]()
        self.fallbacks = 0

    def add(self, trial: Trial) -> None:
        self.counts[trial.status] += 1
        # A failure has had its line, with the reason.
        if trial.status != "failed" and not sys.stderr.isatty():
            note(views.outcome(self._study, trial))
        self.fallbacks += trial.origin == "fallback"
        if objection := self._reader.objection_to(trial):
            raise NextbestError(f"Stopped, with trial {trial.number} stored. {objection}")

    def __len__(self) -> int:
        return self.counts.total()

    def summary(self) -> str:
        detail = f": {views.tally(self.counts)}" if self.counts else ""
        summary = f"Evaluated {views.counted(len(self), 'trial')}{detail}."
        if self.fallbacks:
            summary += f" Among them, {views.counted(self.fallbacks, 'fallback')}: {FALLBACK}"
        return summary


def _warn_before_starting(study: Study, trials: int | None, retry_failed: bool) -> None:
    if trials is None and study.budget is None and study.state == "open":
        note("There is no --trials and no budget, so this may go on until Ctrl-C.")
    if study.baseline and study.counts["failed"] and not retry_failed:
        failed = study.trials(status="failed")
        if any(trial.origin == "baseline" and not trial.excluded for trial in failed):
            note("The trial of the live configuration failed. --retry-failed runs it again.")
