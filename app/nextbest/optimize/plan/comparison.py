"""A plan's configuration against the baseline: the gain, and whether chance could explain it."""

import math
from dataclasses import replace

import numpy as np
import scipy.stats

from nextbest.optimize.arrays import Values, exponent_of
from nextbest.optimize.contract import Doubt, Point, Prediction
from nextbest.optimize.data import TrainingData
from nextbest.optimize.models.calibration import FLATTERY
from nextbest.optimize.models.fit import MIN_RESULTS_TO_SHOW_NOISE
from nextbest.optimize.plan.forecast import Forecast
from nextbest.optimize.predict import NOTICEABLE, as_predictions
from nextbest.optimize.replicates import SIGNIFICANCE, group_means, scatter

CLEAR_IN_SDS = 2.0
FALSE_CLAIMS = 0.1
"""A bound on the chance that luck passes for a gain. The true chance is a few times lower."""
SETTLING_IN_SDS = 3.0
"""Repeats that only just sufficed on average would leave the doubt every other time."""
MIN_REPEATS, MAX_RATIO = 3, 100.0


class Comparison:
    def __init__(
        self, forecast: Forecast, data: TrainingData, baseline: Point, target: Point
    ) -> None:
        self._forecast, self._data = forecast, data
        self._results = [
            data.history.values[data.rows_at(point, data.results), 0]
            for point in (baseline, target)
        ]
        self.ends = list(map(as_predictions, forecast.predict(np.array([baseline, target]))))
        """What is expected of the baseline, and of the target."""
        least = self._luck() / CLEAR_IN_SDS / math.sqrt(2)
        if baseline != target and not self._gain.mean > CLEAR_IN_SDS * math.sqrt(2) * least:
            self.ends = [(replace(own, sd=max(own.sd, least)), *rest) for own, *rest in self.ends]
        self._is_clear = self._gain.mean > CLEAR_IN_SDS * self._gain.sd
        if not self._is_clear and not data.told_errors().any() and _differ(*self._results):
            # Replicates outrank a model that is too smooth to follow them.
            measured = zip(map(_measured, self._results), self.ends, strict=True)
            self.ends, self._is_clear = [(own, *end[1:]) for own, end in measured], True

    def doubt(self, row: int | None) -> Doubt | None:
        """`row` is the target's result."""
        return None if self._is_clear else Doubt(row, self._gain, self._repeats())

    @property
    def _gain(self) -> Prediction:
        """The two errors are taken to be independent, which errs towards doubt."""
        before, after = (end[0] for end in self.ends)
        return Prediction(after.mean - before.mean, math.hypot(before.sd, after.sd))

    def _luck(self) -> float:
        """The lead that noise could give the best of so many results, while no replicate has shown
        whether there is any. A rough model passes through noise as it does through detail."""
        data = self._forecast.predictor.whole.data
        count = len(data.results)
        is_early = count < MIN_RESULTS_TO_SHOW_NOISE and not data.is_noisy
        if is_early or data.has_replicates or data.told_errors().any():
            return 0.0
        misfit = self._forecast.predictor.models.metrics[0].misfit
        unfitted = max(misfit.most_noise - FLATTERY * misfit.noise, 0)
        return unfitted * math.sqrt(2) * float(scipy.stats.norm.isf(FALSE_CLAIMS / count))

    def _repeats(self) -> int:
        """0 where there is no measured lead to repeat."""
        data, gain = self._data, self._gain
        if not all(map(len, self._results)):
            return 0
        before, after = (_measured(each).mean for each in self._results)
        # Where the model expects a loss, the question is whether the measured lead lasts.
        lead = gain.mean if gain.mean > 0 else after - before
        if lead <= 0:
            return 0
        models = self._forecast.predictor.models
        misfit, by_parts = models.metrics[0].misfit, models.kinds[0] == "parts"
        is_seen_to_vary = data.is_noisy or data.replicates_differ
        if not is_seen_to_vary and (by_parts or misfit.noise_share <= NOTICEABLE):
            return 1
        return _repeats_to_show(lead, max(misfit.noise, gain.sd / 2))


def doubt_without_model(data: TrainingData, baseline: Point, row: int) -> Doubt | None:
    """By the told errors, or else by how the study's replicates scatter."""
    values = data.values()
    places = [
        data.results.searchsorted(data.rows_at(point, data.results))
        for point in (baseline, data.point(row))
    ]
    if not all(map(len, places)):
        return None
    sds, counts = scatter(data.groups, values)
    common = float(np.median(sds[counts > 1])) if (counts > 1).any() else 0.0
    told = [float(data.told_errors()[own].max()) for own in places]
    noises = [each or common for each in told]
    before, after = (values[own] for own in places)
    gain = Prediction(
        _measured(after).mean - _measured(before).mean,
        math.hypot(*(sd / len(own) ** 0.5 for sd, own in zip(noises, places, strict=True))),
    )
    if not 0 < gain.mean <= CLEAR_IN_SDS * gain.sd or (not any(told) and _differ(before, after)):
        return None
    return Doubt(row, gain, _repeats_to_show(gain.mean, max(noises)))


def _repeats_to_show(lead: float, noise: float) -> int:
    ratio = min(noise / lead, MAX_RATIO)
    return max(math.ceil(2 * (SETTLING_IN_SDS * ratio) ** 2), MIN_REPEATS)


def _measured(replicates: Values) -> Prediction:
    """Their mean, and its standard error."""
    together = np.zeros(len(replicates), np.int64)
    (sd,), (count,) = scatter(together, replicates)
    return Prediction(float(group_means(together, replicates)[0]), float(sd / count**0.5))


def _differ(before: Values, after: Values) -> bool:
    """Whether two points' replicates alone show that the second is better, by Welch's test."""
    if min(len(before), len(after)) < 2:
        return False
    exponent = exponent_of(np.append(before, after))
    samples = [np.ldexp(each, -exponent) for each in (after, before)]
    if not any(map(np.ptp, samples)):
        return bool(after[0] > before[0])
    moments = [figure for each in samples for figure in (each.mean(), each.std(ddof=1), len(each))]
    test = scipy.stats.ttest_ind_from_stats(*moments, equal_var=False, alternative="greater")
    return bool(test.pvalue < SIGNIFICANCE)
