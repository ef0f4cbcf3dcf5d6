"""A bowl of five parameters whose optimum is 0, with noise of sd 1 that nobody has declared."""

from dataclasses import replace

import numpy as np

from benchmarks.cases import Case, Configuration, single
from benchmarks.estimates import Floats
from nextbest.problems.streams import stream
from nextbest_client import integer, real

NAMES, HIGH = "abcde", 10
SHORT_BY, CANDIDATES = 3.0, 4000
DEPTHS = (4.0, 100.0)
"""A parameter's whole range costs from so many noise sds to so many, log-uniformly."""


def bowl(continuous: bool, is_short: bool, seed: int) -> Case:
    """Its baseline is the optimum, or 3 sd short of that."""
    rng, size = stream(seed), len(NAMES)

    def draw(low: float, high: float) -> Floats:
        numbers: Floats = rng.uniform(low, high, size)
        return numbers if continuous else numbers.round()

    def named(numbers: Floats) -> Configuration:
        return dict(zip(NAMES, numbers.tolist(), strict=True))

    mixing = np.eye(size) + rng.normal(scale=0.15, size=(size, size))
    top, curvature = draw(2, 8), np.exp(rng.uniform(*np.log(DEPTHS))) * mixing @ mixing.T

    def value(at: Configuration) -> float:
        offsets = (np.array([at[name] for name in NAMES]) - top) / HIGH
        return -float(offsets @ curvature @ offsets)

    live = named(top)
    if is_short:
        others = (named(draw(0, HIGH)) for _ in range(CANDIDATES))
        live = min(others, key=lambda each: abs(value(each) + SHORT_BY))
    parameters = [(real if continuous else integer)(name, 0, HIGH) for name in NAMES]
    return replace(single(parameters, value, baseline=live), noise_sd=1.0)
