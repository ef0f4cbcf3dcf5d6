"""How `Study.optimize` calls the user's function."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from ._records import StudyRecord, TrialRecord


def caller(
    function: Callable[..., object], study: StudyRecord, task: str | None
) -> Callable[[TrialRecord], partial[Any]]:
    """Gives a trial's call: its parameters, and `task`, `follower_start` or `trial` if named."""
    named = _later_arguments(function)
    offered = {"task": study.tasks, "follower_start": study.follower}
    fields = [name for name, applies in offered.items() if applies and name in named]
    wants_trial = "trial" in named and named["trial"].default is inspect.Parameter.empty
    if study.tasks and task is None and not (wants_trial or "task" in fields):
        raise TypeError(
            f"The study {study.name} has tasks, so the function must know which one to run: "
            "define it as f(parameters, task), or give optimize one `task`."
        )

    def call_for(trial: TrialRecord) -> partial[Any]:
        extras = {name: getattr(trial, name) for name in fields}
        if wants_trial:
            extras["trial"] = trial
        return partial(function, dict(trial.parameters), **extras)

    return call_for


def _later_arguments(function: Callable[..., object]) -> dict[str, inspect.Parameter]:
    try:
        return dict(list(inspect.signature(function).parameters.items())[1:])
    except ValueError:  # Some built-in functions have no signature.
        return {}
