"""What to call the best without a model."""

import numpy as np

from nextbest.optimize.contract import Problem, Recommendation
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.front import undominated


def best_on_average(problem: Problem, evidence: Evidence) -> list[Recommendation]:
    """The earliest result at each point whose replicates have the best means."""
    if not len(evidence.eligible):
        return []
    rows, means = evidence.replicates()
    if problem.objectives > 1:
        columns = [evidence.replicates(column)[1] for column in range(problem.objectives)]
        best = rows[undominated(np.stack(columns, 1))]
    else:
        best = rows[[means.argmax()]]
    return [Recommendation(evidence.point(row), int(row)) for row in best]
