"""Guards: bounds that hold for each part of a metric, and not for its total."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nextbest.errors import InvalidError, brief
from nextbest.optimize.contract import Guard
from nextbest.spec.constraints.types import UNBOUNDED, Constraint, MetricConstraint, relative_to
from nextbest.spec.groups import Nodes
from nextbest.spec.requests import Parts

Amounts = dict[str, dict[str, float]]
"""By metric, and then by part."""
Limits = dict[str, dict[str, tuple[float, float]]]
"""By metric, the least and the most that each part may be. No result keeps those of a metric that
has no parts, as none has been told."""
Names = Mapping[str, Iterable[str]]
"""Of parts, by metric."""


class Breach(NamedTuple):
    metric: str
    part: str | None
    """None if no part of the metric is known."""
    amount: float | None
    """None if the result lacks it."""


class Guards:
    def __init__(self, constraints: Sequence[Constraint], first_objective: str) -> None:
        """Raises `InvalidError` if they contradict each other."""
        self._constraints = [c for c in constraints if isinstance(c, MetricConstraint) and c.each]
        self._first = first_objective
        self.metrics = list(dict.fromkeys(each.metric for each in self._constraints))
        self.follow_baseline = any(each.relative for each in self._constraints)
        on_all = [each for each in self._constraints if each.each is True]
        self.follow_names = {each.metric for each in on_all if not each.relative}
        """The metrics of which a part that any result has must be in all of them."""
        self.follow_live_names = {each.metric for each in on_all if each.relative}
        """Those of which only the baseline's parts can be held to their limits."""
        lists = (each.each for each in self._constraints if isinstance(each.each, list))
        self._listed = {name for names in lists for name in names}
        self._check_possible()

    def watch(self, part: str) -> bool:
        return bool(self.follow_names or self.follow_live_names) or part in self._listed

    def amounts(self, replicates: Iterable[Parts | None]) -> Amounts:
        """Of the guarded metrics. Each is the mean over those of the replicates that have it."""
        told = [parts for parts in replicates if parts]
        return {
            metric: mean_amounts([amounts_of(parts, metric, self._first) for parts in told])
            for metric in self.metrics
        }

    def limits(self, live: Amounts | None, names: Names) -> Limits:
        """`names` are the parts that have been told. Limits that follow an amount of the baseline
        are left out until it is known."""
        limits: Limits = {}
        for each in self._constraints:
            base = (live or {}).get(each.metric, {})
            every = base if each.relative else names.get(each.metric, ())
            parts = each.each if isinstance(each.each, list) else every
            if each.relative and not (parts := [part for part in parts if part in base]):
                continue
            own, ends = limits.setdefault(each.metric, {}), each.limits
            for part in parts:
                low, high = (relative_to(base[part], e) for e in ends) if each.relative else ends
                floor, ceiling = own.get(part, UNBOUNDED)
                own[part] = max(low, floor), min(high, ceiling)
        return limits

    def gaps(self, live: Amounts) -> list[Breach]:
        """What the baseline's result lacks, of the parts that limits follow."""
        gaps: dict[Breach, None] = {}
        for each in (each for each in self._constraints if each.relative):
            told, listed = live[each.metric], each.each if isinstance(each.each, list) else ()
            lacking = [part for part in listed if part not in told] if told else [None]
            gaps |= dict.fromkeys(Breach(each.metric, part, None) for part in lacking)
        return list(gaps)

    def _check_possible(self) -> None:
        # No part has an empty name, so that stands for those that are not listed.
        names = dict.fromkeys(self.metrics, ("", *sorted(self._listed)))
        for metric, own in self.limits(None, names).items():
            for part, (low, high) in own.items():
                if low > high:
                    raise InvalidError.at(
                        "constraints",
                        f"{brief(metric)} cannot be at least {low} and at most {high} in "
                        f"{brief(part) if part else 'each part'}",
                    )


def amounts_of(parts: Parts, metric: str, first_objective: str) -> dict[str, float]:
    """By part. A plain number is an amount of the first objective."""
    is_first = metric == first_objective
    return {
        name: part[metric] if isinstance(part, dict) else part
        for name, part in parts.items()
        if (metric in part if isinstance(part, dict) else is_first)
    }


def mean_amounts(replicates: Sequence[dict[str, float]]) -> dict[str, float]:
    if len(replicates) == 1:
        return replicates[0]
    by_part = defaultdict(list)
    for amounts in replicates:
        for part, amount in amounts.items():
            by_part[part].append(amount)
    # Exact, so that equal replicates keep a bound of 1 times their mean.
    return {
        part: own[0] if len(set(own)) == 1 else statistics.mean(own)
        for part, own in by_part.items()
    }


def breaches(limits: Limits, amounts: Amounts) -> Iterator[Breach]:
    for metric, own in limits.items():
        if not own:
            yield Breach(metric, None, None)
        told = amounts[metric]
        for part, (low, high) in own.items():
            if not low <= told.get(part, math.nan) <= high:
                yield Breach(metric, part, told.get(part))


def guards_in_columns(
    by_task: Sequence[Limits], signs: Mapping[str, float], nodes: Nodes
) -> tuple[Guard, ...]:
    """For the optimiser, from the limits of each task in turn. `signs` are the parts' columns."""
    guards = []
    for column, (metric, sign) in enumerate(signs.items()):
        limits = [each.get(metric, {}) for each in by_task]
        parts = sorted((nodes.of(part), part) for part in set().union(*limits))
        if parts:
            ends = np.array([[own.get(part, UNBOUNDED) for _, part in parts] for own in limits])
            ends = ends.transpose(2, 0, 1)
            numbers = np.array([node for node, _ in parts], np.int64)
            guards.append(Guard(column, numbers, ends if sign > 0 else -ends[::-1]))
    return tuple(guards)
