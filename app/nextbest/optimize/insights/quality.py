"""How far a model can be trusted: at its results, and away from them."""

from dataclasses import dataclass

import numpy as np

from nextbest.optimize.insights.findings import Check, Quality
from nextbest.optimize.insights.landscape import Landscape, LeftOut

MAX_CHECKS = 256
BACKGROUNDS = 128


@dataclass(frozen=True)
class Validated:
    landscape: Landscape
    left_out: LeftOut
    quality: Quality


def validate(landscape: Landscape, column: int, rng: np.random.Generator) -> Validated:
    """Equal results have no variance to explain, so their R² is 0."""
    left_out, known = landscape.left_out(), _known(landscape, rng)
    misses, variance = left_out.targets - left_out.means, float(left_out.targets.var())
    if not (np.isfinite([misses, left_out.sds]).all() and np.isfinite(known)):
        raise FloatingPointError("The posterior is not finite.")
    quality = Quality(
        _checks(landscape, left_out, column),
        r_squared=1 - float(np.square(misses).mean()) / variance if variance else 0.0,
        coverage=float((abs(misses) <= 2 * left_out.sds).mean()),
        known=known,
    )
    return Validated(landscape, left_out, quality)


def _checks(landscape: Landscape, left_out: LeftOut, column: int) -> list[Check]:
    values, count, checks = landscape.beliefs.evidence.history.values, len(left_out.rows), []
    for place in np.linspace(0, count - 1, min(count, MAX_CHECKS)).round().astype(int):
        row, mean, sd = int(left_out.rows[place]), left_out.means[place], left_out.sds[place]
        prediction = landscape.prediction_for(row, float(mean), float(sd))
        checks.append(Check(row, float(values[row, column]), prediction))
    return checks


def _known(landscape: Landscape, rng: np.random.Generator) -> float:
    """The R² that the model expects at random points, by the law of total variance.

    Leave-one-out can't tell it, as a search's results cluster and so predict each other well.
    """
    means, variances = landscape.moments(landscape.backgrounds(BACKGROUNDS, rng))
    explained = float(means.var())
    return explained / (explained + float(variances.mean())) if explained else 0.0
