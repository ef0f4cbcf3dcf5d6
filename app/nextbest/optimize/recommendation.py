"""Which result to call the best, when results are noisy."""

import numpy as np

from nextbest.optimize.acquisition.scorer import rank
from nextbest.optimize.contract import Recommendation
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.guide import Models

MAX_UNMODELLED = 256
"""Of the results that the model has no room for, the best so many are considered."""


def best_by_model(models: Models) -> Recommendation:
    """The earliest result at the point with the highest posterior mean."""
    evidence, process = models.evidence, models.objective.process
    points, space = evidence.history.points, models.guide.space
    rows, means = models.objective.rows, process.fitted_means()
    if len(rows) < len(evidence.results):
        rows = np.append(rows[int(rank(means)[0])], evidence.best_rows(MAX_UNMODELLED))
        rows.sort()
        means = process.at_points(space.from_rows(points[rows])).mean
    if not means.isfinite().all():
        raise FloatingPointError("The posterior mean is not finite.")

    best = points[rows[int(rank(means)[0])]]
    row = next(row for row in evidence.results if np.array_equal(points[row], best))
    at = process.at_points(space.from_rows(best[None]))
    prediction = models.scale.prediction(float(at.mean), float(at.variance.sqrt()))
    return Recommendation(int(row), prediction)


def best_on_average(evidence: Evidence) -> Recommendation:
    """The earliest result at the point whose replicates have the highest mean."""
    rows, means = evidence.replicates()
    return Recommendation(int(rows[means.argmax()]), None)
