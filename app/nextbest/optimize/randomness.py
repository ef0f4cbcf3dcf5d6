"""Random streams that are functions of the study's seed and a counter, and of nothing else.

Numbers are drawn on the host and then moved, so every device sees the same ones.
"""

from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    KEYS = 0
    DESIGN = 1
    SUGGESTION = 2


def stream(seed: int, purpose: Purpose, counter: int = 0) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, counter)))
