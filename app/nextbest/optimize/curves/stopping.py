"""Whether a run is worth its remaining steps, and what a stopped one would have come to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.curves.curve import LARGEST, Curve
from nextbest.optimize.curves.forecast import Forecast, Forecaster

RISK = 0.3
"""The chance of beating the best under which a run is stopped, when it is half done."""
SHARE_OF_A_NEW_RUN = 0.7
"""Never is it stopped with this share of the chance that a new run has."""
LEAP, WORTH_OF_A_LEAP = 0.1, 3.0
"""A lead of this share of what a run gains counts for so much more than a narrow one."""
BEST_RUNS, LATEST_RUNS = 8, 8
FAR_BEHIND = 5.0
MAX_RIVALS = 32
STARTING_REPORTS = 3
"""So many may be infinite before a run counts as diverged."""


@dataclass(frozen=True)
class Run:
    curves: Sequence[Curve | None]
    """Of each objective, if it has been reported."""
    diverged: Sequence[float] = ()
    """The steps at which it reported that, rising."""

    @property
    def step(self) -> float:
        """Its latest with a value."""
        return max((float(each.steps[-1]) for each in self.curves if each), default=-np.inf)

    @property
    def has_diverged(self) -> bool:
        return bool(self.diverged and self.diverged[-1] > self.step)


def examples_among(results: Values) -> Rows:
    """Which of n completed runs, oldest first, to learn from: by their (n, o) results."""
    each = max(2, BEST_RUNS // results.shape[1])
    best = np.argsort(-results, axis=0, kind="stable")[:each]
    return np.union1d(best, np.arange(len(results))[-LATEST_RUNS:])


class Experience:
    """What one task's completed runs say of others."""

    def __init__(self, runs: Sequence[Run], results: Values, rivals: Values) -> None:
        """`rivals` are the (r, o) results that a run has to beat, each in some objective."""
        columns = enumerate(results.clip(-LARGEST, LARGEST).T)
        self._runs = runs
        self._forecasters = [_forecaster([r.curves[c] for r in runs], own) for c, own in columns]
        self._rivals = rivals[:: 1 + len(rivals) // MAX_RIVALS].clip(-LARGEST, LARGEST)

    def should_stop(self, run: Run) -> bool:
        if run.has_diverged:
            has_begun = any(run.curves) or len(run.diverged) >= STARTING_REPORTS
            return has_begun and run.diverged[-1] > self._latest_recovery
        pairs = zip(self._forecasters, run.curves, strict=True)
        known = [(each, curve) for each, curve in pairs if each and curve and each.is_of_use]
        if len(known) < len(run.curves) or not len(self._rivals):
            return False
        if not (risk := self._risk(known[0][0].lengths, run.step)):
            return False
        known = [(each, each.steadied(curve, may_recover=True)) for each, curve in known]
        if any(each.may_surprise(curve) for each, curve in known):
            return False
        forecasts = [each.forecast(curve) for each, curve in known]
        leaps = LEAP * np.array([each.gain() for each, _ in known])
        chance, of_a_leap = self._chance(forecasts), self._chance(forecasts, leaps)
        is_poor = chance < SHARE_OF_A_NEW_RUN * self._chance_of_a_new_run
        return is_poor and chance + WORTH_OF_A_LEAP * of_a_leap < risk

    def estimates(self, run: Run) -> Values:
        """(o, 2) the result that it would have had and the error of that, or NaN."""
        return np.array([*map(_estimate, self._forecasters, run.curves)])

    def _risk(self, lengths: Values, step: float) -> float:
        """Early on, a few more steps tell much. Near the end, there are few left to save."""
        longer = np.sort(lengths[lengths >= step])
        done = step / (longer[len(longer) // 2] or 1) if len(longer) else 0.5
        caution = len(self._runs) / (len(self._runs) + 1)
        return float(RISK * caution * min((2 * done) ** 0.5, 2 * (1 - done)))

    def _chance(self, forecasts: Sequence[Forecast], margins: Values | float = 0.0) -> float:
        """At most this, that no rival is as good in every objective."""
        levels = zip(forecasts, (self._rivals + margins).T, strict=True)
        return 1 - float(np.prod([1 - each.chances(own) for each, own in levels], axis=0).max())

    @cached_property
    def _chance_of_a_new_run(self) -> float:
        return self._chance([each.prior for each in self._forecasters if each])

    @cached_property
    def _latest_recovery(self) -> float:
        recovered = (each for each in self._runs if each.diverged and not each.has_diverged)
        return max((each.diverged[-1] for each in recovered), default=-np.inf)


def _estimate(forecaster: Forecaster | None, curve: Curve | None) -> tuple[float, float]:
    if curve is None:
        return np.nan, np.nan
    if forecaster is None:
        # With no run to go by, it may move as much again.
        return float(curve.values[-1]), float(np.ptp(curve.values))
    return forecaster.forecast(forecaster.steadied(curve, False), is_stopped=True).estimate()


def _forecaster(curves: Sequence[Curve | None], results: Values) -> Forecaster | None:
    """Without runs that are on another scale than the best, as one that has blown up is."""
    known = [(each, results[n]) for n in results.argsort(kind="stable") if (each := curves[n])]
    if not known:
        return None
    (leader, best), (_, typical) = known[-1], known[len(known) // 2]
    reach = FAR_BEHIND * (np.ptp(leader.values) + best - typical)
    near = [(curve, result) for curve, result in known if best - result <= reach]
    return Forecaster([curve for curve, _ in near], np.array([result for _, result in near]))
