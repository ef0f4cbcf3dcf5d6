"""How bold expected improvement is among permutations.

Left to itself it settles for the smallest moves, whose gains are sure but slight. On a plateau,
such as a schedule has away from its bottleneck, those gain nothing at all.
"""

import numpy as np
from numpy.typing import NDArray

MIN_BOLDNESS, MAX_BOLDNESS = 1.3, 3.0
PATIENCE = 6
"""Results without a new best, before it starts to grow."""
GROWTH = 0.2


def permutation_boldness(targets: NDArray[np.float64]) -> float:
    """The factor on standard deviations, given the results so far, oldest first."""
    waited = len(targets) - 1 - int(targets.argmax())
    return min(MAX_BOLDNESS, MIN_BOLDNESS + GROWTH * max(0, waited - PATIENCE))
