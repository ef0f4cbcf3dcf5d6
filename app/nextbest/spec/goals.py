"""What a study wants of its metrics: the objectives, and bounds on them and on others."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from nextbest.errors import InvalidError, brief
from nextbest.optimize.contract import OutcomeConstraint, Predictions
from nextbest.spec.constraints.guards import Guards
from nextbest.spec.constraints.types import UNBOUNDED, Constraint, MetricConstraint, relative_to

Metrics = Mapping[str, float]
Told = TypeVar("Told", float, float | None)
ToldMetrics = Mapping[str, float | None]
"""None was not measured."""
Bounds = dict[str, tuple[float, float]]
"""The least and the most that each constrained metric may be, in its own units."""


class Goals:
    def __init__(self, objectives: Mapping[str, str], constraints: Sequence[Constraint]) -> None:
        self._constraints = [
            each for each in constraints if isinstance(each, MetricConstraint) and not each.each
        ]
        self.objectives = list(objectives)
        self.guards = Guards(constraints, self.objectives[0])
        self.signs = {name: 1.0 if way == "maximize" else -1.0 for name, way in objectives.items()}
        """Of each modelled metric, in the optimiser's order: -1 for a minimised objective."""
        for each in self._constraints:
            self.signs.setdefault(each.metric, 1.0)
        self.part_signs = self.signs | {n: self.signs.get(n, 1.0) for n in self.guards.metrics}
        """The same for parts, where the metrics that only have guards come last."""
        self.relative = {each.metric for each in self._constraints if each.relative}
        """The metrics whose bounds follow the baseline's."""
        self.follow_baseline = bool(self.relative) or self.guards.follow_baseline
        self.fixed_bounds = self.bounds(None)
        for name, (low, high) in self.fixed_bounds.items():
            if low > high:
                raise InvalidError.at(
                    "constraints", f"{brief(name)} cannot be at least {low} and at most {high}"
                )

    def bounds(self, baseline: Metrics | None) -> Bounds:
        """Without the baseline's result, those that are relative to it are left out."""
        bounds: Bounds = {}
        for each in self._constraints:
            if each.relative and baseline is None:
                continue
            low, high = each.limits
            if each.relative and baseline:
                low, high = (relative_to(baseline[each.metric], end) for end in each.limits)
            floor, ceiling = bounds.get(each.metric, UNBOUNDED)
            bounds[each.metric] = max(low, floor), min(high, ceiling)
        return bounds

    def in_columns(self, by_task: Iterable[Bounds | None]) -> tuple[OutcomeConstraint, ...]:
        """From those of each task in turn. Where they are not known yet, the fixed ones hold."""
        known, flipped = [self.fixed_bounds if own is None else own for own in by_task], []
        for column, (name, sign) in enumerate(self.signs.items()):
            ends = [bounds.get(name) for bounds in known]
            for task, own in [(None, ends[0])] if len(set(ends)) == 1 else enumerate(ends):
                if own:
                    low, high = own if sign > 0 else (-own[1], -own[0])
                    flipped.append(OutcomeConstraint(column, low, high, task))
        return tuple(flipped)

    def with_value(
        self, metrics: Mapping[str, Told], value: float | None, field: str = "value"
    ) -> dict[str, Told | float]:
        """The metrics, and `value` under the name of the only objective."""
        objective, *others = self.objectives
        if value is None:
            return dict(metrics)
        if others:
            raise InvalidError.at(
                field,
                f"the study has several objectives; give {brief(self.objectives)} in `metrics`",
            )
        if metrics.get(objective, value) != value:
            raise InvalidError.at(field, f"differs from {brief(objective)} in `metrics`")
        return {**metrics, objective: value}

    def unmeasured(self, metrics: ToldMetrics) -> list[str]:
        """The modelled metrics that a result has no number for. With any, it is *partial*."""
        return [name for name in self.signs if metrics.get(name) is None]

    def columns(self, metrics: ToldMetrics) -> list[float]:
        """The modelled metrics, sign-flipped. NaN for one that was not measured."""
        told = ((sign, metrics.get(name)) for name, sign in self.signs.items())
        return [math.nan if number is None else sign * number for sign, number in told]

    def estimates(self, predictions: Predictions) -> dict[str, dict[str, float]] | None:
        """Predictions of the columns, as those of the metrics."""
        return {
            name: {"mean": sign * guess.mean, "sd": guess.sd}
            for (name, sign), guess in zip(self.signs.items(), predictions, strict=False)
            if math.isfinite(guess.mean) and math.isfinite(guess.sd)
        } or None


def measured(metrics: ToldMetrics) -> dict[str, float]:
    return {name: number for name, number in metrics.items() if number is not None}


def keeps(bounds: Bounds, metrics: Metrics) -> bool:
    return all(low <= metrics[name] <= high for name, (low, high) in bounds.items())
