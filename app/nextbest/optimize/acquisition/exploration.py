"""How far posterior standard deviations are widened, where the search would explore too little."""

import math
from dataclasses import replace

import numpy as np

from nextbest.optimize.acquisition.functions import Goal
from nextbest.optimize.arrays import Values

NOISY_SD_FACTOR = 2.0
"""Expected improvement takes the next result to be exact. Under noise it then stays so near
the best point that the differences drown."""

MIN_SD_FACTOR, MAX_SD_FACTOR = 1.3, 3.0
PATIENCE, GROWTH = 6, 0.2
"""After so many results without a new best, the factor grows by so much with each."""

TIE, TIES_TO_STALL = 3e-4, 3
MIN_POWER = 0.4
POLISHING = 1 / 3
"""The share of a stalled search's trials that trust the model."""
SD_AT_RESULTS = 2e-5
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


def permutation_sd_factor(targets: Values) -> float:
    """Given the results so far, oldest first.

    Among permutations, expected improvement settles for the smallest moves, whose gains are sure
    but slight. On a plateau, such as a schedule has away from its bottleneck, those gain nothing.
    """
    waited = len(targets) - 1 - int(targets.argmax())
    return min(MAX_SD_FACTOR, MIN_SD_FACTOR + GROWTH * max(0, waited - PATIENCE))


def widened_if_stalled(goal: Goal, targets: Values, trials: int) -> Goal:
    """For a continuous search, once several of the standardised results tie for best.

    It never runs out of points near its best result, and would polish a local optimum for ever.
    Aiming higher only sends it to the corners, so small standard deviations are widened instead:
    by a power that varies with the count of trials, in steps that fit no batch size.
    """
    if np.count_nonzero(targets > targets.max(initial=-np.inf) - TIE) < TIES_TO_STALL:
        return goal
    share = trials * GOLDEN_RATIO % 1
    power = min(1.0, MIN_POWER + (1 - MIN_POWER) * share / (1 - POLISHING))
    # Without a margin, the widening would make the best result itself worth another trial.
    return replace(goal, sd_power=power, to_beat=goal.to_beat + 2 * SD_AT_RESULTS**power)
