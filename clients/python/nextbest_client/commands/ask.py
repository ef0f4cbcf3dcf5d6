"""`nextbest ask` and `nextbest wait`."""

from contextlib import suppress
from typing import Annotated

import typer

from .. import Client
from .._values import JSON
from .._wording import counted
from .assignments import FixedOption, assigned
from .common import (
    ExitCode,
    StudyArgument,
    TaskOption,
    WorkerOption,
    client_command,
    option,
)
from .output import views
from .output.printing import Output, note

REASONS = {
    "closed": "the study is closed",
    "pending": "what is left is out with other workers, so ask again later",
    "budget": "the budget is spent",
    "exhausted": "every configuration has been tried",
    "no_feasible_point": "no untried configuration was found that keeps the constraints",
}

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
    if out.format == "csv" and len(batch) == 1:
        from ..tables import Layout
        from .output.export import configuration_table

        if layout := Layout.of(study):
            values = [configuration_table(layout, batch[0].parameters)]
    out.show(batch.raw, facts, *values)
    if batch.reason:
        got = f"Only {counted(len(batch), 'trial')}" if batch else "No trial"
        why = f"{got}: {REASONS.get(batch.reason, batch.reason)}."
        note(f"{got}. {batch.message}" if batch.message else why)
    if not batch:
        raise typer.Exit(ExitCode.ASK_AGAIN if batch.reason == "pending" else ExitCode.STUDY_OVER)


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
