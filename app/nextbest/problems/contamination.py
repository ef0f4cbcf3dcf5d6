"""Contamination of a food chain: at each of 25 stages, pay for a clean-up or let it spread."""

import numpy as np
from numpy.typing import NDArray

from nextbest.problems.problem import Levels, Problem, numbered

STAGES = 25
SCENARIOS = 100
CLEAN_UP_PRICE = 1.01
SAFE_LIMIT = 0.1
REQUIRED_SAFE_SHARE = 0.95
# The best of coordinate search from 400 starts. It costs what the best in the literature does.
BEST_KNOWN_PLAN = tuple(map(int, "1101101011010110101101010"))


def contamination() -> Problem:
    at_first = _shares(30, SCENARIOS)
    growth = _shares(17 / 3, STAGES, SCENARIOS)
    removal = _shares(3 / 7, STAGES, SCENARIOS)

    def evaluate(clean_ups: Levels) -> float:
        spoiled, cost = at_first, 0.0
        for cleans, grown, removed in zip(clean_ups, growth, removal, strict=True):
            spoiled = spoiled * (1 - removed) if cleans else spoiled + grown * (1 - spoiled)
            safe_share = np.count_nonzero(spoiled < SAFE_LIMIT) / SCENARIOS
            cost += CLEAN_UP_PRICE * cleans + REQUIRED_SAFE_SHARE - safe_share
        return -float(cost)

    return Problem(
        numbered("stage", STAGES, 2), evaluate, best_known=lambda: evaluate(BEST_KNOWN_PLAN)
    )


def _shares(b: float, *shape: int) -> NDArray[np.float64]:
    """Beta(1, b) draws. The literature's deterministic form seeds every array anew."""
    return np.random.RandomState(42).beta(1, b, shape)
