"""Random streams, and the initial designs that are drawn from them.

Both are functions of the study's seed and a counter, and of nothing else. So points asked one at a
time, or from different workers, add up to the same design as a batch. Numbers are drawn on the
host and then moved, so every device sees the same ones.
"""

from collections.abc import Callable, Iterator
from enum import IntEnum
from itertools import count

import numpy as np
import scipy
import torch

from nextbest.optimize.arrays import Levels, Values

Design = Callable[[int, int, int, int], Iterator[Values]]
"""(dimension, planned size, seed, start) to points of the unit cube, from number `start` on."""

MIN_LATER_BLOCK = 16
MAX_BLOCK = 1024
MAX_HYPERCUBES_COMPARED = 16
COMPARISON_WORK = 2**22


class Purpose(IntEnum):
    KEYS = 0
    DESIGN = 1
    SUGGESTION = 2


def stream(seed: int, purpose: Purpose, counter: int = 0) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, counter)))


def latin_hypercubes(dimension: int, planned: int, seed: int, start: int) -> Iterator[Values]:
    """One Latin hypercube of the planned size, followed by others for as long as needed."""
    first = min(planned, MAX_BLOCK)
    later = max(first, MIN_LATER_BLOCK)
    block, skipped = divmod(start - first, later) if start >= first else (-1, start)
    for number in count(block + 1):
        rng = stream(seed, Purpose.DESIGN, number)
        yield from _spread_hypercube(later if number else first, dimension, rng)[skipped:]
        skipped = 0


def sobol(dimension: int, planned: int, seed: int, start: int) -> Iterator[Values]:
    engine = scipy.stats.qmc.Sobol(dimension, rng=stream(seed, Purpose.DESIGN))
    if start:
        engine.fast_forward(start)
    while True:
        yield engine.random(1)[0]


def uniform(dimension: int, planned: int, seed: int, start: int) -> Iterator[Values]:
    for number in count(start):
        yield stream(seed, Purpose.DESIGN, number).random(dimension)


def _spread_hypercube(size: int, dimension: int, rng: np.random.Generator) -> Values:
    """Of a few Latin hypercubes, the one whose closest two points are furthest apart."""
    strata = np.tile(np.arange(size)[:, None], dimension)
    tries = min(MAX_HYPERCUBES_COMPARED, COMPARISON_WORK // max(1, size * size * dimension))
    cubes = [rng.permuted(strata, axis=0) for _ in range(max(1, tries))]
    best = cubes[0] if tries < 2 or size < 2 else max(cubes, key=_least_distance)
    # With one offset per axis, not per point, the counts of an axis's levels differ by 1 at most.
    shares: Values = (best + rng.random(dimension)) / size
    return shares


def _least_distance(points: Levels) -> float:
    return float(torch.pdist(torch.from_numpy(points).double()).min())
