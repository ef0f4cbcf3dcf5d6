"""What `run` and `plan` share to have a user's program evaluate trials."""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from ... import Study, Trial
from ..._errors import NextbestError
from ..._messages import FALLBACK
from ..._wording import counted
from ..common import option
from ..output import views
from ..output.printing import note
from .results import ResultReader


def _positive(seconds: float | None) -> float | None:
    if seconds is not None and not seconds > 0:
        raise typer.BadParameter("must be more than 0.")
    return seconds


ParallelOption = Annotated[int, option("parallel", "How many at once.", min=1, max=1024)]
TimeoutOption = Annotated[
    float | None, option("timeout", "Seconds after which a run fails.", callback=_positive)
]
FolderOption = Annotated[
    Path | None, option("folder", "Keep each trial's files in here.", file_okay=False)
]


class WithProgram(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Without `--`, an option after the program's name could be its own or the command's."""
        given, is_separated = list(args), "--" in args
        ctx.ignore_unknown_options = not is_separated
        rest = super().parse_args(ctx, args)
        command = list(ctx.params["command"] or ())
        if is_separated:
            is_clear = len(command) < len(given) - given.index("--")
        else:
            for word in (ctx.params["name"], *command[:1]):
                if word.startswith("-"):
                    ctx.fail(f"No such option: {word}")
            is_clear = given[-len(command) :] == command and not any(w[:1] == "-" for w in command)
        if command and not is_clear:
            ctx.fail(
                "Put -- before the program, to set its options apart from the others:\n"
                f"{self.name} STUDY --parallel 2 -- python simulate.py --fast"
            )
        return rest


class Log:
    """Counts the finished trials, and gives each a line where there is no progress bar.

    It stops the run, with the result stored, where further trials would be wasted.
    """

    def __init__(self, study: Study, reader: ResultReader, each_trial: bool = False) -> None:
        self._study, self._reader = study, reader
        self._has_lines = each_trial or not sys.stderr.isatty()
        self.counts = Counter[str]()
        self.fallbacks = 0

    def add(self, trial: Trial) -> None:
        self.counts[trial.status] += 1
        # A failure has had its line, with the reason.
        if trial.status != "failed" and self._has_lines:
            note(views.outcome(self._study, trial))
        self.fallbacks += trial.origin == "fallback"
        if objection := self._reader.objection_to(trial):
            raise NextbestError(f"Stopped, with trial {trial.number} stored. {objection}")

    def __len__(self) -> int:
        return self.counts.total()

    def summary(self) -> str:
        detail = f": {views.tally(self.counts)}" if self.counts else ""
        summary = f"Evaluated {counted(len(self), 'trial')}{detail}."
        if self.fallbacks:
            summary += f" Among them, {counted(self.fallbacks, 'fallback')}: {FALLBACK}"
        return summary
