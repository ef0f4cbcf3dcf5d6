"""How close each method comes to the best known value, and how sure a comparison is."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from benchmarks.archive import Archive
from benchmarks.methods.base import Method
from benchmarks.runs import MATCH_TOLERANCE, Run, Trace

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """A mean over seeds, and its standard error. One seed gives no error."""

    mean: float
    error: float | None

    @classmethod
    def of(cls, values: Floats) -> Self:
        error = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else None
        return cls(float(values.mean()), error)

    def __format__(self, spec: str) -> str:
        if self.error is None:
            return format(self.mean, spec)
        return f"{self.mean:{spec}} ± {self.error:{spec.removeprefix('+')}}"


@dataclass(frozen=True)
class Outcome:
    """A method's runs on one setup. All methods' seeds start at the same one and have no gaps."""

    method: Method
    #: [seed, evaluation]. Under noise, NaN until the first recommendation.
    regret: Floats
    #: [seed] the true value of the best configuration at the end, and the best known value.
    found: Floats
    best_known: Floats

    @property
    def final(self) -> Floats:
        return self.regret[:, -1]

    @property
    def seeds(self) -> int:
        return len(self.regret)

    @property
    def matches(self) -> int:
        return int(np.count_nonzero(self.final == 0))


@dataclass(frozen=True)
class Pairing:
    """Two methods' final regrets on the seeds that both have run."""

    ours: Floats
    theirs: Floats

    @classmethod
    def of(cls, ours: Outcome, theirs: Outcome) -> Self:
        shared = min(ours.seeds, theirs.seeds)
        return cls(ours.final[:shared], theirs.final[:shared])

    @property
    def share(self) -> float:
        """Our mean regret over theirs. With no regret on either side, it is 0."""
        ours, theirs = float(self.ours.mean()), float(self.theirs.mean())
        if not theirs:
            return np.inf if ours else 0.0
        return ours / theirs

    @property
    def difference(self) -> Estimate:
        return Estimate.of(self.ours - self.theirs)

    @property
    def standing(self) -> str:
        """`level` is within two standard errors of the paired difference."""
        difference = self.difference
        if abs(difference.mean) <= 2 * (difference.error or 0):
            return "level"
        return "ahead" if difference.mean < 0 else "behind"


def outcomes(archive: Archive, runs: Sequence[Run]) -> list[Outcome]:
    """One for each method, in the order of `runs`. These share a setup, and are all kept."""
    setup = runs[0].setup
    references = {seed: archive.reference(setup.problem, seed) for seed in {r.seed for r in runs}}
    best_known = {seed: reference.best for seed, reference in references.items()}
    curves: dict[Method, dict[int, Floats]] = defaultdict(dict)
    for run in runs:
        trace = archive.trace(run)
        if trace is None:
            raise LookupError(f"{run.method.title} has not run on {setup} with seed {run.seed}")
        curves[run.method][run.seed] = _curve(trace, setup.evaluations)
        best_known[run.seed] = max(best_known[run.seed], *(value for _, value in trace))

    def outcome(method: Method) -> Outcome:
        values = np.stack(list(curves[method].values()))
        top = np.array([[best_known[seed]] for seed in curves[method]])
        bottom = np.array([[references[seed].random_mean] for seed in curves[method]])
        regret = np.where(top - values < MATCH_TOLERANCE, 0, (top - values) / (top - bottom))
        return Outcome(method, regret, values[:, -1], top[:, 0])

    return [outcome(method) for method in curves]


def regret_curves(values: Sequence[Sequence[float]], best: float, worst: float) -> Floats:
    """[run, evaluation] from each evaluation's value. A run that beats `best` raises it for all."""
    found = np.maximum.accumulate(values, axis=1)
    best = max(best, found.max())
    regrets: Floats = (best - found) / (best - worst)
    return regrets


def _curve(trace: Trace, evaluations: int) -> Floats:
    values = np.full(evaluations, np.nan)
    for used, value in trace:
        values[used - 1 :] = value
    return values


def improvements_in(values: Floats) -> list[tuple[int, float]]:
    """Each new lowest value and its place, which is all that need be kept of a run."""
    lowest = np.minimum.accumulate(values)
    return [(int(at), float(lowest[at])) for at in np.flatnonzero(np.diff(lowest, prepend=np.inf))]


def curve_of(improvements: Sequence[tuple[int, float]], evaluations: int) -> Floats:
    curve = np.empty(evaluations)
    for at, lowest in improvements:
        curve[at:] = lowest
    return curve
