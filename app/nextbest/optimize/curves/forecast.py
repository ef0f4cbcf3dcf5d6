"""The result that a run is heading for, from its curve so far and from runs that were completed.

The curve is taken to follow one of many templates: a completed run's, at its own pace or another,
or a usual shape of learning. It may start and end higher or lower than that, and bend away from it.
Each template is thus a small Student-t process, and they are weighted by how well they fit.

Shapes: k templates, n completed runs, m points of the curve.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nextbest.optimize.arrays import Values
from nextbest.optimize.curves.curve import Curve, block_means, block_starts

# Chosen by the log score of forecasts, on real curves and ten synthetic families. Most are sds, as
# shares of what a run gains from its first report to its end.
DEGREES_OF_FREEDOM = 2.0
BEND, ROUGHNESS, DRIFT, JITTER = 0.45, 0.012, 0.008, 0.002
END_SD, END_SD_OF_SHAPES, WEIGHT_OF_END_SD = 0.3, 0.3, 0.7
END_SD_IF_STOPPED = 0.8
"""Completed runs are the better ones, and say less of where a stopped one would have ended."""
START_SD, END_SD_BY_START = 0.45, 0.6
"""These two are shares of the spread of first reports."""
SLOPE_PRECISION = 4.0
"""Of the belief that a run which starts higher ends as much higher."""
HOPE, CURIOSITY = 0.25, 3.0
"""A shape that is slower than all completed runs is expected to end so much higher, and gains so
many times its weight. Otherwise none would ever be completed, to show how such runs end."""
WEIGHT_OF_SHAPES = 0.7
"""Of all together, in completed runs."""
PACES = {1.0: 0.4, 1.2: 0.2, 0.83: 0.2, 1.45: 0.15, 0.69: 0.15, 1.8: 0.1, 0.56: 0.1, 0.43: 0.1}
"""How many times as long a completed run's rise may take, and the weight of that."""
RUNS_AT_OTHER_PACES = 6
STEADY, SLOWED = 0.8, 0.75
"""What a run has gained in the second half of its steps so far, as a share of the first."""
LATEST_START = 0.6
LATELY = 1 / 3
"""Of a run's steps so far."""
SMALLEST_WIND, STRONGER_WIND = 0.03, 3.0
"""A run's second wind may be so many times as large as a completed run's."""
FITTED_POINTS = 7
MAX_DISTANCE = 1e6


def _shapes(
    low: float, high: float, count: int, power: float, tail: float, weight: float
) -> Values:
    return np.array([(scale, power, tail, weight) for scale in np.geomspace(low, high, count)])


# Burr curves, over the share of the run: exponential, power law, S-shaped, and long delayed.
_SCALES, _POWERS, _TAILS, _WEIGHTS = np.vstack(
    [
        _shapes(0.015, 2, 11, 1, 50, 0.75 / 18),
        _shapes(0.005, 0.5, 7, 1, 0.7, 0.75 / 18),
        _shapes(0.04, 0.8, 9, 1.7, 50, 0.25 / 14),
        _shapes(0.12, 0.7, 8, 4.5, 2, 0.25 / 14),
    ]
).T[:, :, None]


@dataclass(frozen=True)
class Forecast:
    """A mixture of Student-t distributions with four degrees of freedom."""

    weights: Values
    means: Values
    scales: Values

    def chances(self, levels: Values) -> Values:
        """That the result is above each."""
        leads = ((self.means - levels[:, None]) / self.scales).clip(-MAX_DISTANCE, MAX_DISTANCE)
        chances: Values = (
            0.5 + leads * (leads**2 + 6) / (2 * (leads**2 + 4) ** 1.5)
        ) @ self.weights
        return chances

    def estimate(self) -> tuple[float, float]:
        """Its median, and half the width of its middle 68%. Remote chances move neither."""
        levels = np.sort(np.append(self.means - 1.5 * self.scales, self.means + 1.5 * self.scales))
        levels = np.linspace(levels[:-1], levels[1:], 2, axis=1).ravel()
        low, middle, high = np.interp([0.16, 0.5, 0.84], 1 - self.chances(levels), levels)
        return float(middle), float(high - low) / 2


@dataclass(frozen=True)
class _Templates:
    """Each with its start moved to the curve's."""

    values: Values
    """(k, m)"""
    progress: Values
    """(k, m) from 0 at the first report to 1 at the end."""
    ends: Values
    end_variances: Values
    log_weights: Values
    noises: Values
    """The variance of a value around it."""


class Forecaster:
    """For one objective on one task. It works in units in which the completed curves span 1."""

    def __init__(self, curves: Sequence[Curve], results: Values) -> None:
        """Of completed runs, the best last."""
        lasts, peaks = np.array([(each.values[-1], each.peaks[-1]) for each in curves]).T
        # Many programs return the best value that they have seen, and not the last.
        self._goes_by_peaks = abs(results - peaks).sum() < abs(results - lasts).sum() / 2
        curves = curves if self._goes_by_peaks else [each.without_dips() for each in curves]
        self._centre = float(results[-1])
        self._unit = float(np.ptp(np.concatenate([c.values for c in curves]))) or 1.0
        results, count = self._scaled(results), len(curves)
        self._ends = self._scaled(peaks if self._goes_by_peaks else lasts)
        # A result need not be a point of its curve, as when it is measured on other data.
        self._offset = float((results - self._ends).mean())
        self._offset_variance = float((results - self._ends).var()) + (self._offset / count) ** 2
        self.is_of_use = count < 3 or self._offset_variance <= results.var()
        """Whether whole curves say anything of their results."""
        self._noise = float(np.median([each.noise for each in curves[count // 2 :]])) / self._unit
        self.lengths = np.array([each.steps[-1] for each in curves])
        self._runs = [(each.steps, self._followed(each)) for each in curves]
        winds = np.vstack([each.second_winds for each in curves]) / (1, self._unit)
        self._winds = winds[winds[:, 1] > SMALLEST_WIND]
        self._slowest_half = max(map(_half_way, curves))
        paced = [
            (_at_pace(*self._runs[run], pace), run, weight)
            for pace, weight in PACES.items()
            for run in range(0 if pace == 1 else max(0, count - RUNS_AT_OTHER_PACES), count)
        ]
        self._paced = [each for each, _, _ in paced]
        self._paced_runs = np.array([run for _, run, _ in paced])
        self._paced_weights = np.array([weight for _, _, weight in paced])
        spread = max(float(results.std()), 1 / MAX_DISTANCE)
        self.prior = self._in_units(np.ones(1), results.mean(keepdims=True), np.array([spread]))
        """For a run that has reported nothing."""

    def gain(self) -> float:
        """What the best run gained on its way, in the objective's units."""
        return self._unit * abs(float(self._ends[-1] - self._runs[-1][1][0]))

    def steadied(self, curve: Curve, may_recover: bool) -> Curve:
        """One bad report must not decide. Peaks are steady as they are."""
        noise = self._noise * self._unit
        return curve if self._goes_by_peaks else curve.without_dips(noise, may_recover)

    def may_surprise(self, curve: Curve) -> bool:
        """Whether to let it go on, whatever its forecast."""
        signs = self._is_late_starter, self._is_overtaking, self._awaits_second_wind
        return any(sign(curve) for sign in signs)

    def _is_late_starter(self, curve: Curve) -> bool:
        """It is rising and has not slowed down, at a step where every completed run had."""
        steps, values = curve.steps, self._followed(curve)
        if len(steps) < 3 or steps[-1] > LATEST_START * self.lengths.max():
            return False
        marks = np.array([steps[0], (steps[0] + steps[-1]) / 2, steps[-1]])
        first, second = np.diff(np.interp(marks, steps, values))
        noise = max(self._noise if len(steps) < 5 else 0.0, curve.noise / self._unit)
        if first + second <= 3 * noise or second + noise < STEADY * first:
            return False
        firsts, seconds = np.diff([np.interp(marks, *each) for each in self._runs]).T
        # At this pace it would pass the best run, which ends at 0.
        is_worth_it = values[-1] + second * (self.lengths.max() / (marks[2] - marks[1])) > 0
        return bool((is_worth_it or second > first + noise) and (seconds < SLOWED * firsts).all())

    def _is_overtaking(self, curve: Curve) -> bool:
        """It is ahead of where the best run was, and passes its end if it gains as much again as
        it has lately. A few completed runs make forecasts too sure of which shapes end where."""
        steps, values = curve.steps, self._followed(curve)
        earlier = np.interp(steps[-1] - LATELY * (steps[-1] - steps[0]), steps, values)
        is_ahead = values[-1] > np.interp(steps[-1], *self._runs[-1])
        return bool(is_ahead and 2 * values[-1] - earlier > self._ends[-1])

    def _awaits_second_wind(self, curve: Curve) -> bool:
        """Those that trail before it often gain the most by it, and few of them are completed."""
        to_come = self._winds[self._winds[:, 0] > curve.steps[-1], 1]
        if not len(to_come):
            return False
        return bool(self._followed(curve)[-1] + STRONGER_WIND * to_come.max() > self._ends[-1])

    def forecast(self, curve: Curve, is_stopped: bool = False) -> Forecast:
        steps, values = curve.steps, self._followed(curve)
        trust = max(0, len(steps) - 4) / (len(steps) + 4)
        own_noise = min(curve.noise / self._unit, MAX_DISTANCE) if trust else 0.0
        noise = (1 - trust) * self._noise**2 + trust * own_noise**2
        horizon = float(self.lengths.max() + np.ptp(self.lengths) / len(self.lengths))
        if steps[-1] > self.lengths.max():
            horizon = max(horizon, 1.5 * steps[-1])
        times = steps / horizon if horizon else steps
        templates = self._templates(steps, horizon or 1.0, values[0], noise, is_stopped)
        weights, means, variances = _posterior(templates, times, values)
        variances += noise / 4 if self._goes_by_peaks else noise
        if self._goes_by_peaks:
            # A run that has fallen back, as by overfitting, has that to make up first.
            fall = values[-1] - self._scaled(curve.values[-1:]) - 2 * self._noise
            shares = 1 / (1 + fall.clip(0) / np.sqrt(variances + MAX_DISTANCE**-2)) ** 2
            means = values[-1] + shares * (means - values[-1]).clip(0)
            variances *= shares**2
        scales = np.sqrt(variances + self._offset_variance + MAX_DISTANCE**-2)
        return self._in_units(weights, means + self._offset, scales)

    def _templates(
        self, steps: Values, horizon: float, start: float, noise: float, is_stopped: bool
    ) -> _Templates:
        count, runs, shapes = len(self._ends), self._paced_runs, len(_WEIGHTS)
        paths = np.array([np.interp(steps, *each) for each in self._paced])
        starts, ends = paths[:count, 0], self._ends
        mean_start, mean_end = starts.sum() / count, ends.sum() / count
        by_start, by_end, gains = starts - mean_start, ends - mean_end, ends - starts
        gain = gains @ gains / count
        spread = (by_start @ by_start + (start - mean_start) ** 2 / 2) / count
        size = gain + END_SD_BY_START**2 * spread + noise + MAX_DISTANCE**-2

        # How the end follows the start, and how much of it that leaves open.
        assumed = (END_SD_IF_STOPPED if is_stopped else END_SD) ** 2 * size
        precision = by_start @ by_start / (assumed + noise) + SLOPE_PRECISION
        slope = (by_start @ by_end / (assumed + noise) + SLOPE_PRECISION) / precision
        slope = min(max(slope, 0.0), 1.0)
        misses = by_end - slope * by_start
        left = (WEIGHT_OF_END_SD * assumed + misses @ misses) / (WEIGHT_OF_END_SD + count - 1)

        is_shape = np.arange(shapes + len(runs)) < shapes
        own_ends = np.append(np.full(shapes, mean_end), ends[runs])
        leads = start - np.append(np.full(shapes, mean_start), paths[:, 0])
        expected = own_ends + slope * leads
        variances = np.where(is_shape, left * (1 + 1 / count) + END_SD_OF_SHAPES**2 * gain, left)
        variances += leads**2 / precision * min(left / assumed, 1.0)

        rises = _rises(np.append(steps, (self._slowest_half, horizon)) / horizon)
        rises, is_slower = rises[:, :-2], (2 - 4 * rises[:, -2]).clip(0, 1)
        expected[:shapes] += HOPE * gain**0.5 * is_slower
        rest = ends[runs, None] - paths[:, :1]
        followed = np.maximum.accumulate(paths - paths[:, :1], 1) / rest.clip(1 / MAX_DISTANCE)
        progress = np.vstack([rises, np.where(rest > 0, followed.clip(0, 1), steps > steps[0])])
        values = np.vstack([mean_start + (mean_end - mean_start) * rises, paths])
        values += leads[:, None] * (1 - progress) + (expected - own_ends)[:, None] * progress

        # A run that had ended by now says little of one that has not.
        weights = self._paced_weights * np.where(self.lengths[runs] >= steps[-1], 1, 0.01)
        widths = (START_SD**2 + is_shape) * spread + 2 * noise + 1e-4 * size
        usual = WEIGHT_OF_SHAPES * _WEIGHTS[:, 0] * (1 + CURIOSITY * is_slower)
        log_weights = np.log(np.append(usual, weights) / np.sqrt(widths))
        log_weights -= 2.5 * np.log1p(leads**2 / widths / 4)
        return _Templates(
            values, progress, expected, variances, log_weights, noise * (2 - is_shape)
        )

    def _followed(self, curve: Curve) -> Values:
        return self._scaled(curve.peaks if self._goes_by_peaks else curve.values)

    def _scaled(self, values: Values) -> Values:
        reach = MAX_DISTANCE * self._unit
        scaled: Values = (values - self._centre).clip(-reach, reach) / self._unit
        return scaled

    def _in_units(self, weights: Values, means: Values, scales: Values) -> Forecast:
        return Forecast(weights, self._centre + self._unit * means, self._unit * scales)


def _posterior(templates: _Templates, times: Values, values: Values) -> tuple[Values, ...]:
    """(k,) each template's weight, and the mean and variance of the end under it."""
    starts = block_starts(len(times), FITTED_POINTS)
    elapsed = (times - times[0]) / max(1 - times[0], 1 / MAX_DISTANCE)
    misses, progress = values - templates.values, templates.progress
    counts = np.ones(len(times))
    if len(starts) < len(times):
        misses, progress, elapsed = (block_means(v, starts) for v in (misses, progress, elapsed))
        counts = np.diff(starts, append=len(times)).astype(np.float64)
    opens = templates.end_variances
    gains = (templates.ends - values[0]) ** 2 + opens
    noises = templates.noises + JITTER**2 * gains
    moves = np.stack([progress, 1 - progress, progress * (1 - progress)], 2)
    moves *= np.sqrt([opens, 4 * noises, BEND**2 * gains]).T[:, None]
    wander = ROUGHNESS**2 * _bridge(progress) + DRIFT**2 * _bridge(elapsed)
    covariances = moves @ moves.transpose(0, 2, 1) + gains[:, None, None] * wander
    lower = np.linalg.cholesky(covariances + noises[:, None, None] * np.diag(1 / counts))
    whitened = np.linalg.solve(lower, np.stack([misses, progress * opens[:, None]], 2))
    (surprises, shifts), (_, explained) = np.einsum("kmi,kmj->ijk", whitened, whitened)
    freedom = DEGREES_OF_FREEDOM + len(starts) - 1
    variances = (opens - explained).clip(0) * (DEGREES_OF_FREEDOM + surprises) / freedom
    # The first value has been weighed already.
    logs = templates.log_weights - np.log(lower.diagonal(axis1=1, axis2=2)[:, 1:]).sum(1)
    logs -= freedom / 2 * np.log1p(surprises / DEGREES_OF_FREEDOM)
    weights = np.exp(logs - logs.max())
    return weights / weights.sum(), templates.ends + shifts, variances


def _bridge(shares: Values) -> Values:
    """The covariance of a random walk that is held at 0 and at 1."""
    rows, columns = shares[..., None], shares[..., None, :]
    covariances: Values = np.minimum(rows, columns) - rows * columns
    return covariances


def _rises(times: Values) -> Values:
    """Of each shape: from 0 at the first of the times to 1 at the last."""
    left = (1 + (times / _SCALES) ** _POWERS / _TAILS) ** -_TAILS
    rises: Values = (left[:, :1] - left) / (left[:, :1] - left[:, -1:]).clip(1e-300)
    return rises.clip(0, 1)


def _half_way(curve: Curve) -> float:
    """The step by which it had made half of its gain."""
    return float(curve.steps[curve.peaks.searchsorted(curve.peaks[0] / 2 + curve.peaks[-1] / 2)])


def _at_pace(steps: Values, values: Values, pace: float) -> tuple[Values, Values]:
    """Stretched in time, and then in height so that it gains as much by the same last step."""
    rises = np.interp(steps[0] + (steps - steps[0]) / pace, steps, values) - values[0]
    gain = values[-1] - values[0]
    return steps, values[0] + rises * gain / rises[-1] if 0 < 0.3 * gain < rises[-1] else values
