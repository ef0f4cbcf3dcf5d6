"""Optuna's trials, in Nextbest's terms."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from statistics import median
from typing import Any

from optuna.trial import FrozenTrial, TrialState

from .._values import JSON
from ._distributions import parameter_of, to_nextbest

MAX_CONSTRAINED_METRICS = 16
CONSTRAINT_PREFIX = "constraint "
OTHER_CONSTRAINTS = "other constraints"


def key_of(trial: FrozenTrial) -> str:
    """Tells it from the same number in another study. Hours and minutes go by the time zone."""
    return f"{trial.number}@{trial.datetime_start:%S.%f}"


@dataclass(frozen=True)
class Run:
    """A trial that has started, with the values that it has taken so far, in that order."""

    trial: FrozenTrial
    key: str
    values: JSON
    parameters: dict[str, JSON]
    """The distribution of each value."""

    @classmethod
    def of(cls, trial: FrozenTrial) -> "Run":
        values, parameters = {}, {}
        # Another thread may be adding to them.
        for name, value in list(trial.params.items()):
            with suppress(KeyError, ValueError):
                values[name] = to_nextbest(trial.distributions[name], value)
                parameters[name] = parameter_of(trial.distributions[name])
        return cls(trial, key_of(trial), values, parameters)

    @cached_property
    def is_finished(self) -> bool:
        return self.trial.state.is_finished()

    @property
    def is_whole(self) -> bool:
        """Whether it got as far as its evaluation, so that what it lacks was not needed."""
        is_pruned = self.trial.state == TrialState.PRUNED and bool(self.trial.intermediate_values)
        return is_pruned or self.trial.state == TrialState.COMPLETE

    @cached_property
    def constraints(self) -> dict[str, float]:
        """Of one that is complete."""
        if self.trial.state != TrialState.COMPLETE:
            return {}
        return {CONSTRAINT_PREFIX + key: value for key, value in self.trial.constraints.items()}


class Goals:
    """The metrics of a study's results."""

    def __init__(
        self, objectives: Sequence[str], runs: Sequence[Run], required: Sequence[str] = ()
    ) -> None:
        """`required` are the metrics of the spec, which other Optuna studies may have added to."""
        self._objectives = objectives
        self._told = [run.constraints for run in runs if run.constraints]
        stated = (name for name in required if name.startswith(CONSTRAINT_PREFIX))
        self._names = list(dict.fromkeys(chain(stated, *self._told)))
        self._others: list[str] = []
        if len(self._names) >= MAX_CONSTRAINED_METRICS:
            cut = MAX_CONSTRAINED_METRICS - 1
            self._names, self._others = self._names[:cut], self._names[cut:]

    @property
    def limits(self) -> list[JSON]:
        names = [*self._names, OTHER_CONSTRAINTS] if self._others else self._names
        return [{"type": "metric", "metric": name, "at_most": 0} for name in names]

    def result_of(self, run: Run) -> JSON:
        """The fields of its tell."""
        trial = run.trial
        if trial.state == TrialState.FAIL:
            return {"status": "failed"}
        if trial.state == TrialState.PRUNED:
            if trial.intermediate_values:
                return {"status": "stopped"}
            # That is how a program turns a configuration down.
            return {"status": "infeasible", "message": "It was pruned before its first report."}
        metrics = dict(zip(self._objectives, trial.values, strict=True))
        metrics |= {name: self._amount(run, name) for name in self._names}
        if self._others:
            metrics[OTHER_CONSTRAINTS] = max(self._amount(run, name) for name in self._others)
        if lost := [f"{name} is {x}" for name, x in metrics.items() if not math.isfinite(x)]:
            return {"status": "infeasible", "message": f"Not finite: {', '.join(lost)}."}
        return {"metrics": metrics}

    def _amount(self, run: Run, name: str) -> float:
        """To Optuna, a constraint that is not set is kept. It gets a typical margin."""
        amount = run.constraints.get(name, -math.inf)
        return -self._margins[name] if amount == -math.inf else float(amount)

    @cached_property
    def _margins(self) -> dict[str, float]:
        def margin(name: str) -> float:
            sizes: list[Any] = [abs(each.get(name, 0)) for each in self._told]
            return float(median([size for size in sizes if 0 < size < math.inf] or [1]))

        return {name: margin(name) for name in [*self._names, *self._others]}
