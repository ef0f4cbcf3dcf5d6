"""The random streams of a problem's seed.

A method's run takes that seed too. Separate streams keep its draws from echoing the problem's.
"""

from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    INSTANCE = 1
    SHUFFLE = 2
    NOISE = 3
    TRAFFIC = 4
    CELLS = 5


def stream(seed: int, purpose: Purpose = Purpose.INSTANCE) -> np.random.Generator:
    return np.random.default_rng([seed, purpose])
