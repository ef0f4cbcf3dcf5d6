"""How well a model predicts a result that it is not given."""

import numpy as np

from nextbest.optimize.insights.findings import Check, Quality
from nextbest.optimize.insights.landscape import Landscape, LeftOut

MAX_CHECKS = 256


def quality_of(landscape: Landscape, left_out: LeftOut, column: int) -> Quality:
    """Equal results have no variance to explain, so their R² is 0."""
    misses, variance = left_out.targets - left_out.means, float(left_out.targets.var())
    if not np.isfinite([misses, left_out.sds]).all():
        raise FloatingPointError("The posterior is not finite.")
    values, checks = landscape.beliefs.evidence.history.values, []
    for place in np.linspace(0, len(misses) - 1, min(len(misses), MAX_CHECKS)).round().astype(int):
        row, mean, sd = int(left_out.rows[place]), left_out.means[place], left_out.sds[place]
        prediction = landscape.prediction_for(row, float(mean), float(sd))
        checks.append(Check(row, float(values[row, column]), prediction))
    return Quality(
        checks,
        r_squared=1 - float(np.square(misses).mean()) / variance if variance else 0.0,
        coverage=float((abs(misses) <= 2 * left_out.sds).mean()),
    )
