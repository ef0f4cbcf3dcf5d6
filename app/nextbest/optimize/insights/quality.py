"""How far a model can be trusted: at its results, away from them, and by its record."""

from dataclasses import dataclass

import numpy as np

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.contract import Prediction
from nextbest.optimize.insights.findings import Check, Quality, Record, Trust
from nextbest.optimize.insights.landscape import Landscape, on_host
from nextbest.optimize.replicates import group_means
from nextbest.optimize.surrogates.calibration import LeftOut
from nextbest.optimize.surrogates.transform import exponent_of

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
    landscape: Landscape
    left_out: LeftOut
    quality: Quality
    predicts_well: bool


def validate(landscape: Landscape, column: int, rng: np.random.Generator) -> Validated:
    left_out, evidence = landscape.left_out(), landscape.beliefs.evidence
    known, record = _known(landscape, rng), _record(landscape, column)
    sds = left_out.sds * landscape.calibration.at(np.square(left_out.sds))
    if not (np.isfinite([left_out.means, sds]).all() and np.isfinite(known)):
        raise FloatingPointError("The posterior is not finite.")
    rows, results = left_out.rows, evidence.history.values[left_out.rows, column]
    predictions = landscape.in_units_of(rows, *landscape.plain_moments(left_out.means, sds))
    r_squared, coverage = _fit(
        results, predictions, evidence.tasks_of(evidence.history.points[rows])
    )

    predicts_well = r_squared >= (MIN_NOISY_R_SQUARED if evidence.is_noisy else MIN_R_SQUARED)
    predicts_well &= record is None or record.coverage >= MIN_COVERAGE
    trust: Trust = "medium"
    if min(r_squared, known) < MIN_TO_EXPLAIN or (record and record.is_poor):
        trust = "low"
    elif predicts_well and known >= MIN_KNOWN and record and record.worst < MAX_ERROR_IN_SDS:
        trust = "high"
    shown = np.linspace(0, len(rows) - 1, min(len(rows), MAX_CHECKS)).round().astype(int)
    checks = [Check(int(rows[at]), float(results[at]), predictions[at]) for at in shown]
    quality = Quality(checks, r_squared, coverage, known, record, trust)
    return Validated(landscape, left_out, quality, predicts_well)


def _fit(results: Values, predictions: list[Prediction], tasks: Rows) -> tuple[float, float]:
    """R² against each task's own average, and the share within two sd. Equal results have no
    variance to explain, so their R² is 0."""
    with np.errstate(over="ignore"):
        moments = np.array([(each.mean, each.sd) for each in predictions]).T
        told, means, sds = np.ldexp([results, *moments], -exponent_of(results))
        variance = float(np.square(told - group_means(tasks, told)).mean())
        r_squared = 1 - float(np.square(told - means).mean()) / variance if variance else 0.0
        return max(r_squared, MIN_R_SQUARED_AT_ALL), float((abs(told - means) / 2 <= sds).mean())


def _known(landscape: Landscape, rng: np.random.Generator) -> float:
    """The R² that the model expects at random points, by the law of total variance.

    Leave-one-out can't tell it, as a search's results cluster and so predict each other well.
    """
    means, variances = map(on_host, landscape.moments(landscape.backgrounds(BACKGROUNDS, rng)))
    is_open = not landscape.beliefs.evidence.is_noisy
    sds = landscape.calibration.typical_errors(variances, landscape.noise, is_open)
    worse, better = (landscape.plain(means + sign * sds) for sign in (-1, 1))
    explained = float(landscape.plain(means).var())
    return (
        explained / (explained + float(np.square((better - worse) / 2).mean()))
        if explained
        else 0.0
    )


def _record(landscape: Landscape, column: int) -> Record | None:
    """Unlike anything worked out afterwards, these predictions can't have seen their results."""
    beliefs = landscape.beliefs
    evidence, forecasts = beliefs.evidence, beliefs.evidence.history.forecasts
    if forecasts is None:
        return None
    places = np.flatnonzero(~np.isnan(forecasts[evidence.results, column, 0]))[-MAX_RECORD:]
    if len(places) < MIN_RECORD:
        return None
    means, sds = forecasts[evidence.results[places], column].T
    # Unless the results are said to be noisy, a prediction covers its own noise.
    noise = beliefs.misfit(column).noise * evidence.is_noisy
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        sds = np.hypot(np.hypot(sds, noise), evidence.told_errors(column)[places])
        errors = np.nan_to_num(abs(evidence.values(column)[places] - means) / sds)
    return Record(len(places), float((errors <= 2).mean()), float(errors.max()))
