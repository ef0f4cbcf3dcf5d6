"""Figures over seeds, and the one way in which two methods are compared."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Summary = Callable[[Floats], Any]
"""Makes one number of [seed, ...] values."""
Trace = Sequence[tuple[int, float]]
"""At each change of a run's best result: the evaluations used, and that result."""

RESAMPLES = 1000
# Kept values may come from a machine that rounds differently.
MATCH_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Estimate:
    """With its standard error, by the bootstrap over seeds. One seed gives no error."""

    value: float
    error: float | None

    @classmethod
    def of(cls, values: Floats, summary: Summary = np.mean) -> Self:
        if (count := len(values)) == 1:
            return cls(float(summary(values)), None)
        draws = np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
        with np.errstate(invalid="ignore"):
            variance = np.var([summary(values[each]) for each in draws]) * count / (count - 1)
        return cls(float(summary(values)), float(np.sqrt(variance)))

    def __format__(self, spec: str) -> str:
        error = f" ± {self.error:{spec.removeprefix('+')}}" if self.error else ""
        return f"{self.value:{spec}}{error}"


@dataclass(frozen=True)
class Pairing:
    """Two methods' values, seed by seed."""

    ours: Floats
    theirs: Floats
    summary: Summary = np.mean

    @property
    def share(self) -> float:
        """Our figure over theirs. If both are 0, it is 1."""
        ours, theirs = float(self.summary(self.ours)), float(self.summary(self.theirs))
        return ours / theirs if theirs else np.inf if ours else 1.0

    @property
    def difference(self) -> Estimate:
        pairs = np.stack([self.ours, self.theirs], axis=1)
        return Estimate.of(pairs, lambda both: self.summary(both[:, 0]) - self.summary(both[:, 1]))

    @property
    def is_clear(self) -> bool:
        """Whether they differ by more than two standard errors."""
        difference = self.difference
        return difference.error is not None and abs(difference.value) > 2 * difference.error


def geometric_mean(values: Floats) -> float:
    return float(np.exp(np.log(values).mean()))


def regret(found: Any, best: float, guess: float) -> Any:
    """0 at the best known value, and 1 at a guess. Of a number or an array."""
    shortfall = best - np.asarray(found)
    return np.where(shortfall < MATCH_TOLERANCE, 0, shortfall / (best - guess))


def trace_of_highest(values: Iterable[float]) -> Trace:
    highest = np.maximum.accumulate(list(values))
    changes = np.flatnonzero(np.diff(highest, prepend=-np.inf))
    return [(int(at) + 1, float(highest[at])) for at in changes]


def trace_of_lowest(values: Iterable[float]) -> Trace:
    return [(used, -value) for used, value in trace_of_highest(-each for each in values)]


def curve(trace: Trace, evaluations: int, before: float = np.nan) -> Floats:
    """The best result after each number of evaluations, from 1."""
    values = np.full(evaluations, before)
    for used, value in trace:
        values[used - 1 :] = value
    return values
