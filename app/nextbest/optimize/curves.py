"""Where a run will end, going by how others went on from the same step. It needs no torch.

Values are sign-flipped, so more is better.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nextbest.optimize.arrays import Values

FIRST_RUNS = 5


@dataclass(frozen=True)
class Curve:
    steps: Values
    values: Values
    result: float = np.nan


def is_hopeless(curve: Curve, complete: Sequence[Curve], to_beat: float) -> bool:
    """Whether it would fall short even with the largest gain that a run has made from there."""
    step = curve.steps[-1]
    gains = [
        each.result - each.values[each.steps <= step].max()
        for each in complete
        if each.steps[0] <= step < each.steps[-1]
    ]
    return len(gains) >= FIRST_RUNS and bool(curve.values.max() + max(gains) < to_beat)
