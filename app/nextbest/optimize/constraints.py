"""Parameter constraints, as plain data that needs no torch."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from nextbest.optimize.arrays import Values

if TYPE_CHECKING:
    from nextbest.optimize.expressions.forms import Expressions

RELATIVE_SLACK = 1e-12
CONTINUOUS_SLACK = 1e-9


def slack_of(numbers: Values | np.float64, continuous_spans: Values | float) -> Values:
    """A rule is kept if it would be once each number had moved by so much.

    That is a share of its own size, however wide its range. A continuous number, which is often
    the end of a long computation, gets more. Any other has a span of 0.
    """
    sizes = np.abs(numbers)
    slack: Values = RELATIVE_SLACK * sizes + CONTINUOUS_SLACK * np.minimum(sizes, continuous_spans)
    return slack


@dataclass(frozen=True)
class Numbers:
    """The numbers that an axis's levels stand for: straight lines between knots."""

    levels: tuple[int, ...]
    """Rising, from 0 to the last level."""
    values: tuple[float, ...]
    """In any order, since a list of values need not be sorted."""
    log: bool = False
    """The lines are straight in the logarithm of the values."""


@dataclass(frozen=True)
class Wrapped(Sequence[int]):
    """The levels of an arc that passes the end of a circle, rising: all but those of a gap."""

    gap_start: int
    gap_stop: int
    size: int
    """Of the axis."""

    @property
    def runs(self) -> tuple[range, range]:
        return range(self.gap_start), range(self.gap_stop, self.size)

    def __len__(self) -> int:
        return self.size - (self.gap_stop - self.gap_start)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(ranks := range(len(self))[index], range):
            return [self[rank] for rank in ranks]
        return ranks if ranks < self.gap_start else ranks + self.gap_stop - self.gap_start

    def __contains__(self, level: object) -> bool:
        return any(level in run for run in self.runs)


@dataclass(frozen=True)
class Linear:
    """Limits on the sum of each coefficient times its axis's number."""

    coefficients: Mapping[int, float]
    at_least: float = -math.inf
    at_most: float = math.inf


@dataclass(frozen=True)
class ChangeBudget:
    """A limit on the total cost of the parameters that differ from the baseline."""

    most: float
    costs: Mapping[int, float] = field(default_factory=dict)
    """By each parameter's first axis. One that is left out costs 1."""

    @property
    def ceiling(self) -> float:
        """What a total is compared with, so that 0.1 fits three times into 0.3."""
        return self.most * (1 + RELATIVE_SLACK)

    def cost_of(self, axis: int) -> float:
        return self.costs.get(axis, 1)

    def by_axis(self, width: int) -> Values:
        costs = np.ones(width)
        costs[list(self.costs)] = list(self.costs.values())
        return costs


def plan_budget(budgets: Sequence[ChangeBudget], most: float = math.inf) -> ChangeBudget:
    """A plan counts in the costs of the first of a study's budgets that has any."""
    return ChangeBudget(most, next((each.costs for each in budgets if each.costs), {}))


@dataclass(frozen=True)
class ParameterConstraints:
    """What every suggestion keeps."""

    linear: tuple[Linear, ...] = ()
    """Those that always apply."""
    numbers: Mapping[int, Numbers] = field(default_factory=dict)
    """For each axis of `linear` and of `conditional`."""
    levels: Mapping[int, Sequence[int]] = field(default_factory=dict)
    """The only levels these axes may take, rising. Very many are a `range` or `Wrapped`."""
    budgets: tuple[ChangeBudget, ...] = ()
    accepts: Callable[[tuple[int, ...]], bool] | None = field(default=None, compare=False)
    """The service's slow verdict on a point's levels. Sums that can each be met between two levels
    of a continuous axis may still want different numbers there."""
    conditional: tuple[Linear, ...] = ()
    """Sums that name an axis of a branch, and so apply only where that is active."""
    expressions: "Expressions | None" = None
