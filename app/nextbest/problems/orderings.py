"""Problems whose configuration is one permutation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nextbest.problems.streams import stream

#: The item at each position, numbered from 0.
Order = NDArray[np.int64]


@dataclass(frozen=True)
class Ordering:
    size: int
    #: To be minimised.
    cost: Callable[[Order], float]


def hamming_cone(seed: int, size: int = 30) -> Ordering:
    """The number of items that are not where a hidden order has them."""
    hidden = stream(seed).permutation(size)
    return Ordering(size, lambda order: float((order != hidden).sum()))


def swap_cone(seed: int, size: int = 30) -> Ordering:
    """The fewest swaps that lead to a hidden order."""
    homes = stream(seed).permutation(size)

    def cost(order: Order) -> float:
        bound_for, swaps = homes[order].tolist(), 0
        for position in range(size):
            while (home := bound_for[position]) != position:
                bound_for[position], bound_for[home] = bound_for[home], home
                swaps += 1
        return float(swaps)

    return Ordering(size, cost)


def tour(seed: int, size: int = 30) -> Ordering:
    """The length of a round trip through random points of a square, 1,000 across."""
    cities = 1000 * stream(seed).random((size, 2))

    def cost(order: Order) -> float:
        return float(np.linalg.norm(cities[order] - cities[np.roll(order, 1)], axis=1).sum())

    return Ordering(size, cost)


def flow_shop(seed: int, jobs: int = 20, machines: int = 10) -> Ordering:
    """Jobs take from 1 to 99 minutes on each machine, as in Taillard's instances."""
    minutes = stream(seed).integers(1, 100, size=(jobs, machines))
    return Ordering(jobs, lambda order: makespan(minutes[order]))


def makespan(minutes: NDArray[np.int64]) -> float:
    """When the last of the (jobs, machines) tasks ends, if each job visits each machine in turn."""
    ends = np.zeros(len(minutes))
    for tasks in minutes.T:
        worked = tasks.cumsum()
        idled = np.maximum.accumulate(ends - (worked - tasks))
        ends = worked + idled
    return float(ends[-1])
