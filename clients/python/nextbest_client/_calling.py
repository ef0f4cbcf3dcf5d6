"""How `Study.optimize` calls the user's function."""

import inspect
from collections.abc import Callable

from ._records import StudyRecord
from ._results import Result
from ._trial import Trial


def evaluator(
    function: Callable[..., Result], study: StudyRecord, task: str | None
) -> Callable[[Trial], Result]:
    """Pass the parameters, and whichever of `task`, `follower_start` and `trial` is named."""
    named = _later_arguments(function)
    offered = {"task": study.tasks, "follower_start": study.follower}
    fields = [name for name, applies in offered.items() if applies and name in named]
    wants_trial = "trial" in named and named["trial"].default is inspect.Parameter.empty
    if study.tasks and task is None and not (wants_trial or "task" in fields):
        raise TypeError(
            f"The study {study.name} has tasks, so the function must know which one to run: "
            "define it as f(parameters, task), or give optimize one `task`."
        )

    def evaluate(trial: Trial) -> Result:
        extras = {name: getattr(trial, name) for name in fields}
        if wants_trial:
            extras["trial"] = trial
        return function(dict(trial.parameters), **extras)

    return evaluate


def _later_arguments(function: Callable[..., Result]) -> dict[str, inspect.Parameter]:
    try:
        return dict(list(inspect.signature(function).parameters.items())[1:])
    except ValueError:  # Some built-in functions have no signature.
        return {}
