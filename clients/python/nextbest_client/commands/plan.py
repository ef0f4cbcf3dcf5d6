"""`nextbest plan`."""

from typing import Annotated

import typer

from .. import Client, Study
from .._errors import EvaluationError, UnsafePlanError
from .._plan_runs import DEFAULT_ROUNDS, is_run, unchecked_runs
from .._replies import Plan
from .._values import JSON, simplest, without_none
from ..signoff import SUFFIXES, write_sign_off
from ..tables import Layout
from .common import ExitCode, StudyArgument, client_command, fail, option, signals_as_ctrl_c
from .evaluation.command import FolderOption, Log, ParallelOption, TimeoutOption, WithProgram
from .evaluation.program import Program
from .evaluation.results import (
    ResultOptions,
    ResultReader,
)
from .options import with_options
from .output.export import plan_table
from .output.plan import plan_text
from .output.printing import Output, note

app = typer.Typer()


@app.command(cls=WithProgram)
@client_command
@with_options(ResultOptions)
def plan(
    client: Client,
    out: Output,
    reading: ResultOptions,
    name: StudyArgument,
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[COMMAND]", help="After --, a program to simulate the stages."),
    ] = None,
    stages: Annotated[
        int | None, option("stages", "Cut it into so many, each safe to stop at.", min=1)
    ] = None,
    max_changes: Annotated[
        float | None,
        option("max-changes", "The best plan of at most so many changes, or this cost.", min=0),
    ] = None,
    trial: Annotated[
        str | None, option("trial", "Lead to this trial, not to the best.", metavar="NUMBER")
    ] = None,
    task: Annotated[str | None, option("task", "Whose plan, where each task has its own.")] = None,
    queue: Annotated[
        bool, option("queue", "Queue the runs that would check a predicted or doubted plan.")
    ] = False,
    rounds: Annotated[
        int, option("rounds", "How often to simulate and plan again, at most.", min=1)
    ] = DEFAULT_ROUNDS,
    parallel: ParallelOption = 1,
    timeout: TimeoutOption = None,
    folder: FolderOption = None,
) -> None:
    """Show the changes from the live configuration to the best one, in the order to make them.

    Given a program, as for `run`, it has whatever is only predicted simulated, and plans again
    until every stage is simulated and safe.
    """
    study = client.study(name)
    most = None if max_changes is None else simplest(max_changes)
    question = without_none(max_changes=most, stages=stages, trial=trial, task=task)
    if command:
        try:
            reader = ResultReader(study, reading)
            program = Program(study, command, reader, timeout, folder)
        except ValueError as error:
            fail(str(error), ExitCode.USAGE)
        checking = question | {"rounds": rounds, "parallel": parallel}
        found = _checked(study, program, Log(study, reader, each_trial=True), checking)
    else:
        found = study.plan(**question)
    _give(study, found, out, question)
    _advise(study, found, queue)


def _checked(study: Study, program: Program, log: Log, question: JSON) -> Plan:
    try:
        with signals_as_ctrl_c(), program:
            found = study.check_plan(program.evaluate, callback=log.add, **question)
    except EvaluationError as error:
        advice = (
            "Run this command again once the program is fixed. If the configuration is at fault, "
            f"first say so with `nextbest tell {study.name} NUMBER --failed`."
        )
        fail(f"{error.detail}\n{advice}", ExitCode.EVALUATIONS_FAILED)
    except UnsafePlanError as error:
        fail(str(error), ExitCode.UNSAFE)
    except KeyboardInterrupt:
        note(f"Interrupted. {log.summary()} To go on, run the command again.")
        raise
    note(log.summary())
    return found


def _give(study: Study, found: Plan, out: Output, question: JSON) -> None:
    is_sign_off = out.path and out.path.suffix.lower() in SUFFIXES
    if not (out.path and (is_sign_off or out.format == "csv")):
        out.show(found.raw, *plan_text(study, found))
        out.repeat(found.message)
        return
    if is_sign_off:
        write_sign_off(study, found, out.path)
    elif layout := Layout.of(study):
        out.show(None, plan_table(layout, found))
    else:
        study.export_plan(out.path, **question)
        if study.plan(**question) != found:
            note("A result came in meanwhile, so the file may differ from this plan. Ask again.")
    screen = Output(out.as_json)
    screen.show(found.raw, *plan_text(study, found))
    screen.repeat(found.message)
    note(f"Wrote {out.path}.")


def _advise(study: Study, found: Plan, queue: bool) -> None:
    """On standard error, also for a user who sees only the file."""
    unchecked = [stage.stage for stage in found.stages if stage.metrics is None]
    if found.changes and (unchecked or not found.simulated):
        what = "this plan is only predicted, and has"
        if found.simulated:
            are, have = ("are", "have") if unchecked[1:] else ("is", "has")
            what = f"{len(unchecked)} of the stages {are} only predicted, and {have}"
        advice = "Add your program after --, or --queue to have the next run simulate it."
        note(f"Warning: {what} not been simulated. {_queue(study, found) if queue else advice}")
    elif queue and "repeats" in found.raw:
        note(_queue_repeats(study, **found.raw["repeats"]))
    elif queue:
        note("Nothing was queued: this plan needs no further run.")


def _queue(study: Study, found: Plan) -> str:
    runs = [r for r in unchecked_runs(study, found) if r["parameters"] != found.baseline.parameters]
    numbers = [str(_waiting(study, run, 1)[0]) for run in runs]
    subject = "The stages are" if found.stages else "The plan is"
    if len(numbers) > 1:
        each = "" if found.stages else ", one for each task"
        return (
            f"{subject} trials {' and '.join(numbers)}{each}. "
            f"Once all {len(numbers)} have run, ask for the plan again."
        )
    subject = "The stage is" if found.stages else subject
    return f"{subject} trial {numbers[0]}. Once that has run, ask for the plan again."


def _queue_repeats(study: Study, trials: list[int], times: int) -> str:
    runs = (without_none(parameters=t.parameters, task=t.task) for t in map(study.trial, trials))
    count = sum(len(_waiting(study, run, times)) for run in runs)
    return f"{count} repeats are queued or running. Once they have run, ask for the plan again."


def _waiting(study: Study, run: JSON, count: int) -> list[int]:
    """Its unfinished trials, after queueing as many as were missing."""
    waiting = [*study.trials(status="queued"), *study.trials(status="pending")]
    same = [trial.number for trial in waiting if is_run(trial, run)]
    if missing := [run] * (count - len(same)):
        same += [trial.number for trial in study.import_trials(missing)]
    return same
