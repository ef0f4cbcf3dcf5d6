"""Pest control: at each of 25 stages, spray one of four pesticides or do nothing."""

from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextbest.problems.problem import Levels, Problem, numbered

STAGES = 25
SCENARIOS = 100
TOLERATED_SHARE = 0.1
# Every random share is Beta(1, b); the greater b, the smaller the share.
FIRST_INFESTATION_B = 30
SPREAD_B = 17 / 3


class Pesticide(NamedTuple):
    price: float
    #: The part of the price that is waived if every stage uses it.
    discount: float
    first_b: float
    #: What b would gain if every stage used it.
    resistance: float


NO_ACTION = 0
PESTICIDES = {
    1: Pesticide(1.0, 0.2, 2 / 7, 1 / 7),
    2: Pesticide(0.8, 0.3, 3 / 7, 2.5 / 7),
    3: Pesticide(0.7, 0.3, 3 / 7, 2 / 7),
    4: Pesticide(0.5, 0.0, 5 / 7, 0.5 / 7),
}
# Spraying at the last stage comes too late to count.
BEST_KNOWN_PLAN = (3,) * (STAGES - 1) + (NO_ACTION,)


def pest_control() -> Problem:
    return Problem(
        numbered("stage", STAGES, 1 + len(PESTICIDES)),
        evaluate=lambda plan: -cost(plan),
        best_known=lambda: -cost(BEST_KNOWN_PLAN),
    )


def cost(plan: Levels) -> float:
    """The price of the sprays, plus at each stage the share of scenarios with too many pests."""
    infested = _shares(FIRST_INFESTATION_B)
    uses: Counter[int] = Counter()
    total = 0.0
    for choice in plan:
        total += np.count_nonzero(infested > TOLERATED_SHARE) / SCENARIOS
        if choice == NO_ACTION:
            infested = infested + _shares(SPREAD_B) * (1 - infested)
            continue
        pesticide = PESTICIDES[choice]
        killed = _shares(pesticide.first_b + pesticide.resistance * uses[choice] / STAGES)
        infested = infested * (1 - killed)
        uses[choice] += 1
        total += pesticide.price * (1 - pesticide.discount * plan.count(choice) / STAGES)
    return float(total)


@cache
def _shares(b: float) -> NDArray[np.float64]:
    """One for each scenario. The literature's deterministic form seeds every draw anew."""
    return np.random.RandomState(0).beta(1, b, SCENARIOS)
