"""What a study wants of its metrics: the objectives, and bounds on them and on others."""

import math
from collections.abc import Mapping, Sequence

from nextbest.errors import InvalidError, brief
from nextbest.optimize.contract import Bound, Predictions
from nextbest.spec.constraints import Constraint, MetricConstraint

Metrics = Mapping[str, float]
Bounds = dict[str, tuple[float, float]]
"""The least and the most that each constrained metric may be, in its own units."""


class Goals:
    def __init__(self, objectives: Mapping[str, str], constraints: Sequence[Constraint]) -> None:
        self._constraints = [each for each in constraints if isinstance(each, MetricConstraint)]
        self.objectives = list(objectives)
        self.signs = {name: 1.0 if way == "maximize" else -1.0 for name, way in objectives.items()}
        """Of each modelled metric, in the optimiser's order. Turned, objectives are maximised."""
        for each in self._constraints:
            self.signs.setdefault(each.metric, 1.0)
        self.sign = self.signs[self.objectives[0]]
        self.follow_baseline = any(each.relative for each in self._constraints)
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
            unit = baseline[each.metric] if each.relative and baseline else 1.0
            low = -math.inf if each.at_least is None else each.at_least * unit
            high = math.inf if each.at_most is None else each.at_most * unit
            # The multiples of a negative result fall, so the two ends of a band change places.
            low, high = min(low, high), max(low, high)
            floor, ceiling = bounds.get(each.metric, (-math.inf, math.inf))
            bounds[each.metric] = max(low, floor), min(high, ceiling)
        return bounds

    def in_columns(self, bounds: Bounds) -> tuple[Bound, ...]:
        turned = []
        for column, (name, sign) in enumerate(self.signs.items()):
            if name in bounds:
                low, high = bounds[name]
                turned.append(Bound(column, low, high) if sign > 0 else Bound(column, -high, -low))
        return tuple(turned)

    def columns(self, metrics: Metrics) -> list[float]:
        """The modelled metrics, turned."""
        return [sign * metrics[name] for name, sign in self.signs.items()]

    def estimates(self, predictions: Predictions) -> dict[str, dict[str, float]] | None:
        """Predictions of the columns, as those of the metrics."""
        return {
            name: {"mean": sign * guess.mean, "sd": guess.sd}
            for (name, sign), guess in zip(self.signs.items(), predictions, strict=False)
            if math.isfinite(guess.mean) and math.isfinite(guess.sd)
        } or None


def keeps(bounds: Bounds, metrics: Metrics) -> bool:
    return all(low <= metrics[name] <= high for name, (low, high) in bounds.items())
