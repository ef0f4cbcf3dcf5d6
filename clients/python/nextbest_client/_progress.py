"""The progress bar of `Study.optimize`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ._messages import printable
from ._replies import StudyRecord, TrialRecord


@contextmanager
def progress_bar(
    study: StudyRecord, trials: int | None, *, enabled: bool
) -> Iterator[Callable[[TrialRecord], None]]:
    """Draw on standard error if it is a terminal, and yield what to call with each told trial."""
    if not (enabled and sys.stderr and sys.stderr.isatty()):
        yield lambda trial: None
        return

    # Imported late, since most short-lived clients never draw.
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[summary]}", markup=False),
        console=Console(stderr=True),
        # Rich moves prints above the bar, onto its own stream. Output bound for a file stays put.
        redirect_stdout=bool(sys.stdout and sys.stdout.isatty()),
    )
    task = bar.add_task(study.name, total=trials, summary="")
    objective, direction = next(iter(study.objectives.items()))
    # Not "best": that rests on replicates, errors and earlier runs, and is the server's to say.
    extreme, better = ("highest", max) if direction == "maximize" else ("lowest", min)
    is_ranked = len(study.objectives) == 1 and not (study.tasks or study.constraints or study.noisy)
    label = printable(objective, bar.console.encoding)
    best: float | None = None
    stops = failures = fallbacks = 0

    def advance(trial: TrialRecord) -> None:
        nonlocal best, stops, failures, fallbacks
        if is_ranked and (value := trial.metrics.get(objective)) is not None:
            best = value if best is None else better(best, value)
        stops += trial.status == "stopped"
        failures += trial.status == "failed"
        fallbacks += trial.origin == "fallback"
        notes = [] if best is None else [f"{extreme} {label} {best:.6g}"]
        if stops:
            notes.append(f"{stops} stopped")
        if failures:
            notes.append(f"{failures} failed")
        if fallbacks:
            notes.append(f"{fallbacks} fell back")
        bar.update(task, advance=1, summary=", ".join(notes))

    with bar:
        yield advance
