"""What to do once a continuous search has converged.

A grid runs out of points near its best result. A continuous range never does, and a model that is
wrongly sure of its surroundings would polish a local optimum for ever. Aiming higher only sends
the search to the corners, where the variance is largest. So small variances are doubted instead.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nextbest.optimize.acquisition.functions import Goal

TIE, TIES_TO_STALL = 3e-4, 3
MIN_POWER = 0.4
POLISHING = 1 / 3
"""The share of a stalled search's trials that trust the model."""
SD_AT_RESULTS = 2e-5
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


def unstalled(goal: Goal, targets: NDArray[np.float64], trials: int) -> Goal:
    """The same goal, until several of the standardised results tie for best.

    From then on the doubt varies with the count of trials, in steps that fit no batch size.
    """
    if np.count_nonzero(targets > targets.max(initial=-np.inf) - TIE) < TIES_TO_STALL:
        return goal
    share = trials * GOLDEN_RATIO % 1
    power = min(1.0, MIN_POWER + (1 - MIN_POWER) * share / (1 - POLISHING))
    # Without a margin, the doubt would make the best result itself worth another trial.
    return replace(goal, power=power, to_beat=goal.to_beat + 2 * SD_AT_RESULTS**power)
