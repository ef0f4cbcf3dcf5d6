"""Changes a study's spec to an inferred space."""

from collections.abc import Mapping, Sequence
from typing import Any

from optuna.trial import TrialState

from .._blocking.study import Study
from .._values import JSON
from ._distributions import middle_of
from ._runs import Goals, Run
from ._space import Space

LATE_RUNS = 10
"""A parameter that first shows after so many results comes from an edit of the program."""


def restate(study: Study, space: Space, goals: Goals, runs: Sequence[Run]) -> None:
    """If it differs. Raises `ConflictError` if it has changed since `study` was read."""
    stated = {each["name"]: _essence(each) for each in study.parameters}
    changed = [
        name for name, each in space.parameters.items() if _essence(each) != stated.get(name)
    ]
    constraints = space.constraints(study.constraints, goals.limits)
    has_same_rules = list(map(_essence, constraints)) == list(map(_essence, study.constraints))
    if not changed and len(stated) == len(space.parameters) and has_same_rules:
        return
    early = [run for run in runs if run.trial.state == TrialState.COMPLETE][:LATE_RUNS]
    new = [name for name in changed if name not in stated]
    late = [n for n in new if len(early) == LATE_RUNS and all(n not in r.values for r in early)]
    # A trial that did not ask for one would have had the same result with any value.
    earlier = {
        name: middle_of(parameter)
        for name in changed
        if name not in late
        and _may_be_lacking(parameter := space.parameters[name], stated.get(name))
    }
    study.update(
        parameters=list(space.parameters.values()),
        constraints=constraints,
        earlier_values=earlier,
        earlier_unknown=late,
        spec_revision=study.spec_revision,
    )


def _may_be_lacking(parameter: JSON, stated: Mapping[str, Any] | None) -> bool:
    return stated is None or _essence(parameter).get("when") != stated.get("when")


def _essence(fields: JSON) -> JSON:
    """Without the defaults, which the server fills in, and with `when` in no order."""
    essence = {k: v for k, v in fields.items() if not (v is None or v is False or v == {})}
    if "when" in essence:
        essence["when"] = {parent: set(values) for parent, values in essence["when"].items()}
    return essence
