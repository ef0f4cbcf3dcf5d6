"""How far a model can be trusted: at its results, away from them, and by its record."""

from dataclasses import dataclass

import numpy as np

from nextbest.optimize.arrays import Rows, Values, exponent_of
from nextbest.optimize.contract import Prediction
from nextbest.optimize.diagnostics.dependence import PartialDependence
from nextbest.optimize.diagnostics.findings import Check, Quality, Record, Trust
from nextbest.optimize.models.base import Surrogate
from nextbest.optimize.models.calibration import LeaveOneOut
from nextbest.optimize.replicates import group_means

MAX_CHECKS = 256
BACKGROUNDS = 128
MIN_RECORD, MAX_RECORD = 5, 20
MIN_R_SQUARED_AT_ALL = -1e6

MIN_TO_EXPLAIN = 0.3
"""Under it, trust is low."""
# High trust takes all of these.
MIN_R_SQUARED, MIN_NOISY_R_SQUARED = 0.9, 0.5
"""What a model can't explain of exact results is no noise: it may hide better ones."""
MIN_KNOWN, MIN_COVERAGE, MAX_ERROR_IN_SDS = 0.7, 0.75, 10.0


@dataclass(frozen=True)
class Validated:
    leave_one_out: LeaveOneOut
    quality: Quality
    predicts_well: bool


def validate(metric: Surrogate, column: int, rng: np.random.Generator) -> Validated:
    loo, data, transform = metric.leave_one_out(), metric.data, metric.transform
    loo = LeaveOneOut(*(each[data.counts[loo.rows]] for each in vars(loo).values()))
    known, record = _known(metric, rng), _record(metric, column)
    sds = loo.sds * metric.calibration.at(np.square(loo.sds))
    if not (np.isfinite([loo.means, sds]).all() and np.isfinite(known)):
        raise FloatingPointError("The posterior is not finite.")
    rows, results = loo.rows, data.history.values[loo.rows, column]
    own_tasks = np.eye(data.tasks.count)[data.row_tasks[rows]]
    moments = transform.in_units(*transform.warp.plain_moments(loo.means, sds), own_tasks)
    r_squared, coverage = _fit(results, moments, data.row_tasks[rows])

    predicts_well = r_squared >= (MIN_NOISY_R_SQUARED if data.is_noisy else MIN_R_SQUARED)
    predicts_well &= record is None or record.coverage >= MIN_COVERAGE
    trust: Trust = "medium"
    if min(r_squared, known) < MIN_TO_EXPLAIN or (record and record.is_poor):
        trust = "low"
    elif predicts_well and known >= MIN_KNOWN and record and record.worst < MAX_ERROR_IN_SDS:
        trust = "high"
    told = np.flatnonzero(~np.isin(rows, data.estimated))
    shown = told[np.linspace(0, len(told) - 1, min(len(told), MAX_CHECKS)).round().astype(int)]
    checks = [
        Check(int(rows[at]), float(results[at]), Prediction(*moments[at].tolist())) for at in shown
    ]
    quality = Quality(checks, r_squared, coverage, known, record, trust)
    return Validated(loo, quality, predicts_well)


def _fit(results: Values, moments: Values, tasks: Rows) -> tuple[float, float]:
    """R² against each task's own average, and the share within two sd. Equal results have no
    variance to explain, so their R² is 0."""
    with np.errstate(over="ignore"):
        told, means, sds = np.ldexp([results, *moments.T], -exponent_of(results))
        variance = float(np.square(told - group_means(tasks, told)).mean())
        r_squared = 1 - float(np.square(told - means).mean()) / variance if variance else 0.0
        return max(r_squared, MIN_R_SQUARED_AT_ALL), float((abs(told - means) / 2 <= sds).mean())


def _known(metric: Surrogate, rng: np.random.Generator) -> float:
    """The R² that the model expects at random points, by the law of total variance.

    Leave-one-out can't tell it, as a search's results cluster and so predict each other well.
    """
    dependence = PartialDependence(metric)
    means, variances = dependence.moments(dependence.backgrounds(BACKGROUNDS, rng))
    sds = metric.calibration.typical_errors(variances, metric.model.noise, not metric.data.is_noisy)
    worse, better = (dependence.plain(means + sign * sds) for sign in (-1, 1))
    explained = float(dependence.plain(means).var())
    unexplained = float(np.square((better - worse) / 2).mean())
    return explained / (explained + unexplained) if explained else 0.0


def _record(metric: Surrogate, column: int) -> Record | None:
    """Unlike anything worked out afterwards, these predictions can't have seen their results."""
    data, forecasts = metric.data, metric.data.history.forecasts
    if forecasts is None:
        return None
    has_forecast = data.counts & ~np.isnan(forecasts[:, column, 0])
    places = np.flatnonzero(has_forecast[data.results])[-MAX_RECORD:]
    if len(places) < MIN_RECORD:
        return None
    means, sds = forecasts[data.results[places], column].T
    # Unless the results are said to be noisy, a prediction covers its own noise.
    noise = metric.misfit.noise * data.is_noisy
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        sds = np.hypot(np.hypot(sds, noise), data.told_errors(column)[places])
        errors = np.nan_to_num(abs(data.values(column)[places] - means) / sds)
    return Record(len(places), float((errors <= 2).mean()), float(errors.max()))
